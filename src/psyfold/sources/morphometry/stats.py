"""FreeSurfer's stats files, under the names that aparcstats2table and asegstats2table print."""

import math
import re
from functools import lru_cache
from pathlib import Path
from typing import TypedDict

from psyfold.errors import InputError
from psyfold.reading.opening import MEGABYTE, read_text
from psyfold.sources.morphometry.spellings import modern_name, selects

MAX_STATS_BYTES = 10 * MEGABYTE
_CORTICAL = {
    "ThickAvg": "thickness",
    "SurfArea": "area",
    "GrayVol": "volume",
    "ThickStd": "thicknessstd",
    "MeanCurv": "meancurv",
    "GausCurv": "gauscurv",
    "FoldInd": "foldind",
    "CurvInd": "curvind",
}
_WHOLE_CORTEX = {"MeanThickness": "thickness", "WhiteSurfArea": "area"}
# Version 6 leaves out the comma after the second name.
_MEASURE = re.compile(r"# *Measure +[^,]+, *([^\s,]+).*,([^,]+),[^,]+")


class Stats(TypedDict):
    version: str
    values: dict[str, float]


def read_stats(path: Path, patterns: tuple[str, ...] = ("*",)) -> Stats:
    """The measures that any of the patterns asks for."""
    text = read_text(path, MAX_STATS_BYTES)
    hemisphere = path.name[:2] if path.name.startswith(("lh.", "rh.")) else None
    cells: dict[str, tuple[int, str]] = {}
    columns: list[str] = []
    rows: list[tuple[int, list[str]]] = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line.startswith("#"):
            if row := line.split():
                if len(row) != len(columns) or "StructName" not in columns:
                    raise _damaged(path, f", line {number}")
                rows.append((number, row))
        elif line.startswith("# ColHeaders") and not rows:
            columns = line.split()[2:]
        elif measure := _MEASURE.fullmatch(line):
            name, value = measure.groups()
            if hemisphere and name in _WHOLE_CORTEX:
                cells[f"{hemisphere}_{name}_{_WHOLE_CORTEX[name]}"] = number, value
            elif path.name.startswith("aseg"):  # the other files repeat some of these
                cells[name] = number, value
    promised = re.search(r"^# NRows +(\d{1,9})", text, re.MULTILINE)
    if not rows or (promised and int(promised[1]) > len(rows)):
        raise _damaged(path, "")
    cells = {name: cells[name] for name in cells if any(selects(p, name) for p in patterns)}
    position = columns.index("StructName")
    regions = tuple(row[position] for _, row in rows)
    for name, row_number, column in _wanted(hemisphere, regions, tuple(columns), patterns):
        cells[name] = rows[row_number][0], rows[row_number][1][column]
    values = {modern_name(name): _number(path, *cells[name]) for name in sorted(cells)}
    return Stats(version=_version(path, text), values=values)


@lru_cache(64)  # most subjects' files have the same names
def _wanted(
    hemisphere: str | None,
    regions: tuple[str, ...],
    columns: tuple[str, ...],
    patterns: tuple[str, ...],
) -> list[tuple[str, int, int]]:
    """List the name, row and column of each cell that a pattern asks for."""
    cells = (
        (f"{hemisphere}_{region}_{_CORTICAL[heading]}" if hemisphere else region, row, column)
        for column, heading in enumerate(columns)
        if heading in (_CORTICAL if hemisphere else ("Volume_mm3",))
        for row, region in enumerate(regions)
    )
    return [cell for cell in cells if any(selects(pattern, cell[0]) for pattern in patterns)]


def _number(path: Path, line: int, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise _damaged(path, f", line {line}") from None
    return value if math.isfinite(value) else math.nan


def _damaged(path: Path, place: str) -> InputError:
    return InputError(
        f"{path}{place}: this is not a whole FreeSurfer stats file. "
        "Copy it again, or rerun recon-all for this subject."
    )


def _version(path: Path, text: str) -> str:
    if ".mapped." in path.name:
        return "FastSurfer"
    if "+DKT" in path.name:  # the surfaces, which it lacks, would have corrected the volumes
        return "FastSurfer without surfaces"
    if release := re.search(r"^# cvs_version +v?(\d[\w.-]*)", text, re.MULTILINE):
        return f"FreeSurfer {release[1]}"
    # Before version 7 there is only the date of the program's source.
    if year := re.search(r"^# cvs_version .* (\d{4})/", text, re.MULTILINE):
        return "FreeSurfer 5" if int(year[1]) < 2015 else "FreeSurfer 6"
    return "an unknown version"
