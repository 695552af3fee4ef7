"""One column of the cohort table, as quantities or as categories."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from psyfold.errors import InputError
from psyfold.reading.numbers import is_missing, readings
from psyfold.reading.table import Table, level_key, name_key
from psyfold.study.cohort_table import CohortTable
from psyfold.study.ids import grouped
from psyfold.study.input_log import InputLog
from psyfold.study.quantities import FEWEST_TO_JUDGE, UNKNOWN_WORDS, is_age, read_quantities

ColumnKind = Literal["any", "category", "quantity"]

_SAME_LEVEL = {"male": "m", "man": "m", "female": "f", "woman": "f"}
_QUANTITY = re.compile(r"[<>~]? ?\d[\d.,]* ?[a-z%]*\.?", re.IGNORECASE)  # 45 y, or DICOM's 045Y
_MOST_NUMBERED_LEVELS = 4  # such as 1.5T and 3T
_NAMES_CATEGORIES = re.compile(
    r"(scanner|site|cent(er|re)|batch|coil|protocol|machine|device|race|ethnicity"
    r"|hospital|clinic|vendor|manufacturer|sequence|study|dataset|cohort)"
    r"(id|code|no|nr|num|number|type|model|serial|name)*$"
)
_NAMES_A_QUANTITY = re.compile(
    r"edu|year|yrs|month|week|day|time|durat|iq|score|scale|severity|total|count(?!ry)|dose|mmse|moca|stage"
)


def category_key(text: str) -> str:
    return _SAME_LEVEL.get(level_key(text), level_key(text))


def read_levels(table: Table, name: str) -> list[str | None]:
    """Categories, each under its most common spelling."""
    texts = [re.sub(r"^(\d+)[.,]0$", r"\1", text) for text in table.texts(name)]
    signs = {"+", "-"} if "+" in texts else set()
    counts = Counter(text for text in texts if text in signs or not is_missing(text))
    levels = grouped(sorted(counts), category_key)
    spelling = {
        text: max(same, key=counts.__getitem__) for same in levels.values() for text in same
    }
    return [spelling.get(text) for text in texts]


def read_column(
    cohort_table: CohortTable, name: str, log: InputLog, kind: ColumnKind = "any"
) -> list[Any]:
    """Numbers, or categories if the cells are words or codes; None where missing."""
    table, settings, key = cohort_table.table, cohort_table.settings, name_key(name)
    assert table
    is_sex = key == name_key(settings.sex or "")
    if kind == "quantity" or key in map(name_key, settings.quantities):
        return read_quantities(table, name, settings.quantities, log)
    cells: list[Any] = read_levels(table, name)
    cells = [None if cell and UNKNOWN_WORDS.fullmatch(cell) else cell for cell in cells]
    texts = [cell for cell in cells if cell]
    if kind == "category" or key in map(name_key, settings.categories):
        pass
    elif are_numbers(texts):
        numbers = read_quantities(table, name, settings.quantities, log)
        if is_sex:
            cells = numbers
        elif _are_codes(name, [number for number in numbers if number is not None]):
            log.note("Numbers read as categories, unless named in `cohort.quantities`", name)
            return [None if number is None else f"{number:.0f}" for number in numbers]
        else:
            return numbers
    elif len(set(texts)) > max(12, len(texts) / 2):
        raise InputError(
            f"{table.path}: '{name}' holds text that differs for most subjects, such as "
            f"'{min(texts)}'. Write plain numbers, or a few categories."
        )
    # A saved model knows its own categories, however few of the new subjects have them.
    strays = _strays(cohort_table, cells, is_sex) if cohort_table.labelled else set()
    if strays:
        shown = (f"'{stray}'" if isinstance(stray, str) else f"{stray:g}" for stray in strays)
        log.note(f"In '{name}', too rare for a category, so taken as missing", *shown)
    return [None if cell in strays else cell for cell in cells]


def are_numbers(texts: list[str]) -> bool:
    """Whether cells are meant as numbers, also if a few are mistyped or all have units."""
    quantities = set(filter(_QUANTITY.fullmatch, texts))
    has_units = len(quantities) > max(_MOST_NUMBERED_LEVELS, len(set(texts)) / 2)
    return has_units or 2 * sum(bool(readings(text)) for text in texts) >= len(texts)


def _are_codes(name: str, numbers: list[float]) -> bool:
    """Whole numbers that name scanners, or of which there are few for so many subjects."""
    levels = Counter(numbers)
    if len(levels) < 3 or not all(level.is_integer() for level in levels):
        return False  # two levels fit the same either way
    if _NAMES_CATEGORIES.search(name_key(name)):
        return True
    if is_age(name) or _NAMES_A_QUANTITY.search(name_key(name)):
        return False
    # A quantity thins out towards its ends, where codes do not.
    ends = min(levels[min(levels)], levels[max(levels)])
    return len(levels) <= min(30, len(numbers) / 8) and ends >= max(levels.values()) / 3


def _strays(cohort_table: CohortTable, cells: list[Any], is_sex: bool) -> set[Any]:
    """The levels beyond the two commonest that are too rare to learn anything from."""
    subjects = cohort_table.visits.values()
    counts = Counter(level for own in subjects for level in {cells[v.row] for v in own} - {None})
    if len(subjects) < FEWEST_TO_JUDGE or len(counts) < 3:
        return set()
    rare = max(1, len(subjects) // 20) if is_sex else 1
    second = sorted(counts.values())[-2]
    return {level for level, count in counts.items() if count <= rare and count < second}


def recoded(column: Sequence[Any], levels: Sequence[str] | None) -> list[Any]:
    """Write further subjects' values as these `levels`, or without any as numbers.

    A few subjects may spell `M` as `male`. A value that fits neither way stays as it is.
    """
    if levels is None:
        return [
            float(value) if str(value).removeprefix("-").isdecimal() else value for value in column
        ]
    spelling = {category_key(level): level for level in levels}
    texts = (f"{value:.15g}" if isinstance(value, float) else value for value in column)
    return [text and spelling.get(category_key(text), text) for text in texts]


def is_known(value: Any, levels: Sequence[str] | None) -> bool:
    return value is None or (value in levels if levels else not isinstance(value, str))
