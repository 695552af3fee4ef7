"""Regional series or matrices as text or in a workbook, with or without names."""

import math
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from psyfold.arrays import Floats
from psyfold.errors import InputError
from psyfold.reading.cells import MAX_CELLS, WORKBOOKS, Line, Sheet, read_sheets
from psyfold.reading.numbers import decimal_marks, is_missing, readings, to_number
from psyfold.reading.opening import read_text
from psyfold.reading.table import tidy

ROW_PER_VOLUME, ROW_PER_REGION = "time-by-regions", "regions-by-time"
_REGION_WORDS = re.compile(r"roi|region|parcel|node|net|label|area|mean_", re.IGNORECASE)


class Labelled(NamedTuple):
    """A rectangle of numbers, and any words above and beside it. Numeric labels stay in."""

    top: list[str]
    side: list[str]
    lines: list[Line]
    delimiter: str

    def values(self, path: Path) -> Floats:
        with suppress(ValueError):
            return np.array([list(map(float, line.cells)) for line in self.lines])
        texts = [cell for line in self.lines for cell in line.cells]
        marks = decimal_marks(texts, self.delimiter) if "," in "".join(texts) else {"."}
        return np.array([[_value(path, n, c, marks) for c in cells] for n, cells in self.lines])


def read_text_series(path: Path, layout: str) -> tuple[list[str], Floats]:
    """Read the names, if any are words, and the values as regions by time."""
    by_time = layout == ROW_PER_VOLUME
    if plain := _plain_numbers(path, by_time):
        return plain[0], plain[1].T if by_time else plain[1]
    block = find_block(path, read_sheets(path)[0])
    names, times = (block.top, block.side) if by_time else (block.side, block.top)
    if _name_regions(times) and not (names and set(times) <= set(names)):
        other = ROW_PER_REGION if by_time else ROW_PER_VOLUME
        raise InputError(
            f"{path} seems to name a region in each {'row' if by_time else 'column'}, such as "
            f"'{times[0]}'. Set `layout` to `{other}`."
        )
    return names, block.values(path).T if by_time else block.values(path)


def _plain_numbers(path: Path, by_time: bool) -> tuple[list[str], Floats] | None:
    """Read a text of numbers, under any plain names, several times faster than cell by cell."""
    text = "" if path.suffix.lower() in WORKBOOKS else read_text(path).strip(" \n")
    mark = next((mark for mark in "\t," if mark in text), None)
    names = text.partition("\n")[0].split(mark)
    if not (by_time and all(map(_is_plain_name, names)) and "\n\n" not in text):
        names = []
    if text.count("\n") > bool(names) and len(text) < 2 * MAX_CELLS:
        with suppress(ValueError):
            rows = text.split("\n")[bool(names) :]
            values = np.loadtxt(rows, comments=None, delimiter=mark, ndmin=2)
            return (names, values) if len(names) in (0, values.shape[1]) else None
    return None


@lru_cache(4096)
def _is_plain_name(cell: str) -> bool:
    return bool(re.fullmatch(r"(?!(NZ)?Mean_)[\w.-]+", cell, re.ASCII)) and _is_word(cell)


def find_block(path: Path, sheet: Sheet) -> Labelled:
    """Find the numbers among a sheet's titles, comments and labels."""
    lines = _rectangle(path, _without_afni_labels(path, sheet.lines))
    # This is how pandas writes a censored volume, or a region with no signal.
    empty = [n for n in sheet.gaps if lines[0].number < n < lines[-1].number]
    top, side = lines[0].cells, [line.cells[0] for line in lines]
    has_side = len(top) > 1 and _are_labels(side[1:])
    has_top = _are_labels(top[has_side:]) or (is_missing(top[0]) and _is_count(top[1:]))
    body = [Line(number, cells[has_side:]) for number, cells in lines[has_top:]]
    if not has_side and not (has_top and is_missing(top[0])):
        body = sorted(body + [Line(number, [""] * len(top)) for number in empty])
    top, side = (
        [tidy(label).lstrip("# ") for label in labels]
        for labels in (top[has_side:] * has_top, side[has_top:] * has_side)
    )
    return Labelled(top, side, body, sheet.delimiter)


def _without_afni_labels(path: Path, lines: list[Line]) -> list[Line]:
    """Keep only the means of 3dROIstats, which adds a file, a sub-brick and other statistics."""
    for start, (number, cells) in enumerate(lines[:5]):
        header = [cell.strip("# ") for cell in cells]
        means = [n for n, name in enumerate(header) if name.startswith(("Mean_", "NZMean_"))]
        if means and set(header[: means[0]]) <= {"File", "Sub-brick", "name", ""}:
            kind = header[means[0]].partition("_")[0]
            kept = [n - len(header) for n in means if header[n].startswith(kind)]
            rows = [line for line in lines[start + 1 :] if not _is_comment(line)]
            if "Sub-brick" in header and 1 < len({row.cells[0] for row in rows}) < len(rows):
                raise InputError(f"{path} lists several runs. Run 3dROIstats on one at a time.")
            if all(len(row.cells) == len(rows[0].cells) >= -kept[0] for row in rows):
                rows = [Line(number, header), *rows]
                return [Line(number, [cells[n] for n in kept]) for number, cells in rows]
    return lines


def _rectangle(path: Path, lines: list[Line]) -> list[Line]:
    """The rectangle of cells, without titles, comments and empty columns at the edges."""
    first, last = (
        next((n for n in order if _holds_values(lines[n])), 0)
        for order in (range(len(lines)), reversed(range(len(lines))))
    )
    if first == last:
        raise InputError(f"{path} holds no series or matrix. Give a row for each volume or region.")
    body = [line for line in lines[first : last + 1] if not _is_comment(line)]
    width = max(map(_extent, body))
    for number, cells in lines[:first][-1:]:
        cells = cells[1:] if cells[0].strip() == "#" else cells
        extent = _extent(Line(number, cells))
        if extent == width - 1 > 1 and len(cells) == extent:
            body.insert(0, Line(number, ["", *cells]))  # R gives its row names no heading
        elif extent >= width and (extent <= len(body[0].cells) or cells[0][:1] != "#"):
            body.insert(0, Line(number, cells))
            width = extent
    for number, cells in body:
        if len(cells) < width:
            raise InputError(
                f"{path}, line {number}: {len(cells)} values where other lines have {width}. "
                "The file may be cut short: copy or export it again."
            )
    start = next(n for n in range(width) if any(line.cells[n].strip() for line in body))
    return [Line(number, cells[start:width]) for number, cells in body]


def _extent(line: Line) -> int:
    return next((n for n in range(len(line.cells), 0, -1) if line.cells[n - 1].strip()), 0)


def _is_comment(line: Line) -> bool:
    return line.cells[0].startswith("#") and not is_missing(line.cells[0])


def _holds_values(line: Line) -> bool:
    """Whether it is no title, header of words or footnote."""
    cells = (cell for cell in line.cells if cell.strip())
    return not _is_comment(line) and not all(map(_is_word, cells))


@lru_cache(4096)  # every file has the same header
def _is_word(cell: str) -> bool:
    return not (readings(cell) or is_missing(cell) or _is_infinite(cell))


def _is_infinite(cell: str) -> bool:
    """Whether it is Inf, as on the diagonal of a matrix of Fisher's z."""
    return cell.strip().lstrip("+-").lower() == "inf"


def _are_labels(cells: list[str]) -> bool:
    """Whether they are words, perhaps among an atlas's numbers, and not values with a unit."""
    if all(re.match(r" *-?\d+[.,]\d+ *[^\W\d]", cell) for cell in cells):
        return False
    labels = (_is_word(cell) or is_missing(cell) or cell.strip().isdecimal() for cell in cells)
    return all(labels) and any(map(_is_word, cells))


def _is_count(cells: list[str]) -> bool:
    """Whether they are distinct whole numbers, as pandas labels a table without names."""
    return len(set(cells)) == len(cells) > 1 and all(cell.strip().isdecimal() for cell in cells)


def _name_regions(labels: list[str]) -> bool:
    """Whether they are unlike labels of volumes, such as t1 and t2 or a repeated condition."""
    stems = {re.sub(r"[\d.]+", "", label) for label in labels}
    distinct = len(set(labels)) == len(labels) > 1
    return distinct and (len(stems) > 2 or any(map(_REGION_WORDS.search, stems)))


def _value(path: Path, number: int, cell: str, marks: set[str]) -> float:
    try:
        return math.inf if _is_infinite(cell) else to_number(cell, marks)
    except ValueError as error:
        raise InputError(
            f"{path}, line {number}: '{tidy(cell)}' {error}. If it names a region, check `layout`."
        ) from None
