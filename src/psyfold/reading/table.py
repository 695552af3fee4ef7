"""A table with a header, whose columns are found by name."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from psyfold.errors import InputError, did_you_mean, some
from psyfold.reading.cells import Line, Sheet, read_sheets
from psyfold.reading.numbers import (
    decimal_marks,
    doubtful_signs,
    is_missing,
    plain_numbers,
    readings,
    to_number,
)
from psyfold.reading.opening import read_text

_TITLE_LINES = 50


def tidy(text: str) -> str:
    """Without invisible characters, doubled spaces or spaces at either end."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", re.sub("[\u200b-\u200f\ufeff]", "", text))
    return " ".join(text.split())


@cache
def name_key(name: str) -> str:
    """What is left of a column's name when letter case and spacing are ignored."""
    return re.sub(r"[\s_-]", "", tidy(name)).casefold()


@cache
def level_key(text: str) -> str:
    """`fep` is `FEP`, and `1.0` is `1`."""
    text = unicodedata.normalize("NFKC", text).strip().casefold()
    return re.sub(r"^\+?(-?)0*(\d+)([.,]0+)?$", r"\1\2", text)


class Row(NamedTuple):
    number: int
    cells: list[str]
    sheet: str = ""
    part: int = 0  # among the parts of a stacked table

    @property
    def place(self) -> str:
        return f"{self.number} of '{self.sheet}'" if self.sheet else str(self.number)


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    lines: list[Row]
    delimiter: str
    decimal: str | None = None  # the mark that the user gave for cells that leave it in doubt
    whole: "Table | None" = None  # that these rows were taken from
    parts: Sequence["Table"] = ()  # that were stacked
    codes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # of value labels
    faults: Mapping[str, str] = field(default_factory=dict)  # raised if the column is read
    has_more: bool = False  # lines beyond the `head` that was read

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.header):
            positions.setdefault(name_key(name), []).append(position)
        return positions

    def has(self, name: str) -> bool:
        return name_key(name) in self._positions

    def position(self, name: str) -> int:
        if not self.has(name):
            hint = did_you_mean(name, self.header) or f" It has {some(self.header, 12)}."
            raise InputError(f"{self.path} has no column '{name}'.{hint}")
        if fault := self.faults.get(name_key(name)):
            raise InputError(fault)
        positions = self._positions[name_key(name)]
        if len(positions) == 1:
            return positions[0]
        positions = [
            position for position in positions if self.header[position] == name
        ] or positions
        positions = [position for position in positions if any(self._cells(position))] or positions
        if len({tuple(self._cells(position)) for position in positions}) > 1:
            raise InputError(
                f"{self.path} has {len(positions)} different columns called '{name}'. Rename one."
            )
        return positions[0]

    def _cells(self, position: int) -> list[str]:
        return [line.cells[position] for line in self.lines]

    def texts(self, name: str) -> list[str]:
        return [tidy(cell) for cell in self._cells(self.position(name))]

    def spelled(self, name: str, values: Sequence[str]) -> list[str]:
        """Write values as the column has them: a code that has a value label becomes that label."""
        labels = {f"{c:g}": tidy(text) for text, c in self.codes.get(name_key(name), {}).items()}
        return [value if value in labels.values() else labels.get(value, value) for value in values]

    def first_column(self) -> str:
        """Name the first column, passing over the row numbers that pandas and R write."""
        counts = self._cells(0) in ([str(n + k) for n in range(len(self.lines))] for k in (0, 1))
        return next(filter(None, self.header), "") if counts else self.header[0]

    def subset(self, rows: list[int]) -> "Table":
        return replace(self, lines=[self.lines[row] for row in rows], whole=self.whole or self)

    def place(self, rows: list[int]) -> str:
        """For a message: the file and these rows' lines in it."""
        by_file: dict[Path, list[str]] = {}
        for line in (self.lines[row] for row in rows):
            by_file.setdefault((self.parts or [self])[line.part].path, []).append(line.place)
        return " and ".join(
            f"{path}, line{'s' * (len(lines) > 1)} {some(lines, 5)}"
            for path, lines in by_file.items()
        )

    def parsed(self, name: str, parse: Callable[[str, Row], float]) -> list[float]:
        """Parse a column. `parse` raises a ValueError that says what is wrong with a cell."""
        values, faults = [], {}
        for row, (line, text) in enumerate(zip(self.lines, self.texts(name), strict=True)):
            try:
                values.append(parse(text, line))
            except ValueError as error:
                faults[row] = f"column '{name}': '{text}' {error}."
        if faults:
            first, *others = faults
            also = f" See also line {some(self.lines[r].place for r in others)}." if others else ""
            raise InputError(f"{self.place([first])}, {faults[first]}{also}")
        return values

    def numbers(self, name: str, words: Mapping[str, float] | None = None) -> list[float]:
        """Read a column, with NaN where missing. `words` gives values to cells of text."""
        whole, cells = self.whole or self, self._cells(self.position(name))
        plain = not whole.has_commas and self.decimal != ","
        if plain and (values := plain_numbers(cells)):
            return values
        gaps = set(filter(is_missing, set(cells)))
        if plain and plain_numbers([cell for cell in cells if cell not in gaps]):
            return [math.nan if cell in gaps else float(cell) for cell in cells]
        parts = whole.parts or [whole]  # each may come from a country of its own
        marks = [{"."} if plain or not part.has(name) else part._marks(name) for part in parts]
        known = {**self.codes.get(name_key(name), {}), **(words or {})}
        fix = ", or set `cohort.decimal` to '.' or ','"
        return self.parsed(
            name, lambda t, line: known[t] if t in known else to_number(t, marks[line.part], fix)
        )

    def measurements(self, name: str, words: Mapping[str, float] | None = None) -> list[float]:
        """Numbers, where the customary codes -999 and -9999 are missing too."""
        return [math.nan if v in (-999, -9999) else v for v in self.numbers(name, words)]

    def _marks(self, name: str) -> set[str]:
        """What the decimal mark may be in this column's cells such as 1,234 and 1.234."""
        cells = self.texts(name)
        signs = doubtful_signs(cells)
        if (proven := decimal_marks(c for c in cells if signs & set(c))) and len(proven) == 1:
            return proven
        if self.decimal or not signs:
            return {self.decimal or "."}
        if len(signs) > 1 or decimal_marks(cells):  # the column mixes both marks
            return {".", ","}
        if signs == {"."}:  # another column never makes thousands of a point
            return {".", ","} if self._measured_with == {","} else {"."}
        return self._measured_with or ({","} if self.delimiter == ";" else set())

    @cached_property
    def has_commas(self) -> bool:
        return any("," in "".join(line.cells) for line in self.lines)

    @cached_property
    def _measured_with(self) -> set[str]:
        """The decimal marks of columns with many values; a few, like 1,2, may be lists or codes."""
        columns = (set(self._cells(position)) for position in range(len(self.header)))
        varied = (cells for cells in columns if len(cells) > min(10, len(self.lines) / 2))
        return decimal_marks(cell for cells in varied for cell in cells)


def read_table(path: Path, expected: Sequence[str] = (), head: int | None = None) -> Table:
    """Read a table. The `expected` column names help to find its header and its sheet."""

    def most_matches(sheet: Sheet) -> int:
        return max(_matches(line, expected) for line in sheet.lines[:_TITLE_LINES])

    return table_in(path, max(read_sheets(path, head), key=most_matches), expected)


def skim_column(head: Table, name: str) -> list[str]:
    """Pick one column from the whole file of `head`, far sooner than all cells could be split."""
    if head.delimiter == " " or not head.has(name):
        return []
    mark = re.escape(head.delimiter)
    row = rf'(?m)^(?:(?:"[^"\n]*")*+[^{mark}\n]*+{mark}){{{head.position(name)}}}([^{mark}\n]*).*'
    return re.findall(row, read_text(head.path).split("\n", head.lines[0].number - 1)[-1])


def header_line(sheet: Sheet, expected: Sequence[str] = ()) -> Line:
    """The first that is as wide as the table and has the most of the `expected` names."""
    top = sheet.lines[:_TITLE_LINES]
    widest = max(map(_filled, top))
    return max(top, key=lambda line: (2 * _filled(line) > widest, _matches(line, expected)))


def table_in(path: Path, sheet: Sheet, expected: Sequence[str] = ()) -> Table:
    first = header_line(sheet, expected)
    header = [tidy(cell) for cell in first.cells]
    if all(readings(name) for name in header[1:] or header):
        raise InputError(f"{path} has no header. Add a first line that names the columns.")
    header[0] = header[0].removeprefix("#").strip()
    comment = "#" if sheet.delimiter == " " else "# "  # elsewhere, #12 may be an id
    body = [line for line in sheet.lines if line.number > first.number]
    body = [
        row for row in body if row.cells != first.cells and not row.cells[0].startswith(comment)
    ]
    if not body:
        raise InputError(f"{path} has a header but no rows. Copy or export it again.")
    return _aligned(path, header, sheet._replace(lines=body))


def _matches(line: Line, names: Sequence[str]) -> int:
    return len(set(map(name_key, names)) & set(map(name_key, line.cells))) if names else 0


def _filled(line: Line) -> int:
    return sum(map(bool, map(str.strip, line.cells)))


def _aligned(path: Path, header: list[str], sheet: Sheet) -> Table:
    body = sheet.lines
    numbered = all(line.cells[0] == str(n) for n, line in enumerate(body, 1))
    longer = all(any(map(str.strip, line.cells[len(header) :])) for line in body)
    if numbered and longer and sheet.delimiter != ",":
        header = ["", *header]  # R's write.table gives its row numbers no heading
    elif longer and sheet.delimiter != ",":
        raise InputError(
            f"{path}: every row has more cells than there are headings. Give each column a "
            "heading; in R, write the table with row.names = FALSE."
        )
    width = len(header)
    for line in (line for line in body if len(line.cells) != width):
        place = f"{path}, line {line.number}: {len(line.cells)} cells under {width} headings."
        if any(map(str.strip, line.cells[width:])):
            raise InputError(f"{place} Put quotation marks around cells that hold the separator.")
        # Elsewhere, a short line is one whose last cells are empty.
        if len(line.cells) < width and sheet.delimiter == " ":
            raise InputError(f"{place} Write n/a for each missing value.")
    cut = not sheet.ends_in_newline and 1 < len(body[-1].cells) < width
    if cut and all(len(line.cells) >= width for line in body[:-1]):
        raise InputError(f"{place} The file may be cut short: copy or export it again.")
    lines = [
        Row(n, cells if len(cells) == width else (cells + [""] * width)[:width], sheet.name)
        for n, cells in body
    ]
    codes = {name_key(name): labels for name, labels in sheet.codes.items()}
    return Table(path, header, lines, sheet.delimiter, codes=codes, has_more=sheet.has_more)
