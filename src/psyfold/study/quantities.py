"""A column as numbers, without those that are no measurements, such as an age of 999."""

import math
import re
from collections.abc import Collection, Iterable
from itertools import pairwise

import numpy as np

from psyfold.arrays import Floats
from psyfold.reading.table import Table, name_key
from psyfold.study.input_log import InputLog

UNKNOWN_WORDS = re.compile(
    r"(?i)unk(nown)?|n\.?d\.?|tbd|declined|refused|prefer not.*|\?+"
    r"|not (known|available|reported|recorded|specified)"
)
_TOP_CODED = re.compile(r"(?:>=?|≥) ?(8[59]|90)|(8[59]|90) ?\+")  # to keep the oldest anonymous
_FAR = 5  # times the range of the other values
FEWEST_TO_JUDGE = 12  # subjects, among whom a value that only one has is a stray
_CODE = re.compile(r"-[1-9]|-?(9+[6-9]?|88+|77+|66+6)(\.9+)?")
_AGE = re.compile(r"(?<![a-z])[aA]ge(?![a-z])|(?<=[a-z])Age|(?<![A-Z])AGE")
_HEAD_SIZE = re.compile(r"(?i)(?<![a-z])([es]?tiv|icv|tbv)(?![a-z])|intracranial|brainseg")
_OLDEST = 120
# The `clearance` of a size, such as a thickness, and of the most skewed size or an adult's age.
TIGHT, CLEAR = 0.7, 0.25


def read_quantities(
    table: Table, name: str, amounts: Collection[str], log: InputLog
) -> list[float | None]:
    """None where missing, or where a code stands for that. `amounts` is `cohort.quantities`."""
    words = dict.fromkeys(filter(UNKNOWN_WORDS.fullmatch, table.texts(name)), math.nan)
    for top in filter(None, map(_TOP_CODED.fullmatch, set(table.texts(name)))):
        words[top[0]] = float(top[1] or top[2])
        log.note(f"In '{name}', {top[0]} was read as {words[top[0]]:g}")
    values = table.measurements(name, words)
    codes = missing_codes(name, values)
    if near := _near_the_rest(name, codes, np.array(values)):
        codes -= near
        if name_key(name) not in map(name_key, amounts):
            log.refuse(
                f"{table.path}: in '{name}', {min(near):g} could be a true value or a code for a "
                "missing one. If it is a code, empty those cells; if not, name the column in "
                "`cohort.quantities`."
            )
    if codes:
        log.note(f"In '{name}', taken for codes of a missing value", *(f"{c:g}" for c in codes))
    known = sorted(set(filter(math.isfinite, values)) - codes)
    if is_age(name) and _in_two_units(name, known):
        log.refuse(
            f"{table.path}: '{name}' runs from {known[0]:g} to {known[-1]:g} with a wide gap, as "
            "if in two units. Use one, and unless it is years, name it, as in `age_months`."
        )
    for odd, *rest in (known, known[::-1]) if len(known) >= FEWEST_TO_JUDGE else ():
        if abs(odd - rest[0]) > _FAR * abs(rest[0] - rest[-1]):
            log.note(f"In '{name}', {odd:g} is far from every other value; check it")
    return [None if math.isnan(value) or value in codes else value for value in values]


def _near_the_rest(name: str, codes: set[float], values: Floats) -> set[float]:
    """Find the codes that could be true, as a total of 99 or a change of -2 can."""
    rest = values[np.isfinite(values) & ~np.isin(values, list(codes))]
    never_negative = is_age(name) or clearance(rest) > CLEAR
    possible = (code for code in codes if code > 0 or not never_negative)
    return {code for code in possible if np.abs(rest - code).min() <= np.ptp(rest)}


def _in_two_units(name: str, ages: list[float]) -> bool:
    """Whether sorted ages leap past any lifetime, as where one site gave months."""
    leaps = any(a <= _OLDEST < b and b > 2 * a for a, b in pairwise(ages))
    return leaps and not re.search(r"(?i)mo|day|week|wk", name)


def is_age(name: str) -> bool:
    return bool(_AGE.search(name))


def is_head_size(name: str) -> bool:
    return bool(_HEAD_SIZE.search(name))


def clearance(values: Floats) -> float:
    """Measure how far the values other than 0 keep from it: their 5th percentile over the median.

    It is 0 for a signed measure, and low for loads, rates and counts, in which 0 is a true value.
    """
    others = np.sort(values[np.abs(values) > 0])
    if not len(others):
        return 1.0
    return float(others[len(others) // 20] / others[len(others) // 2]) if others[0] > 0 else 0.0


def missing_codes(name: str, column: Iterable[float]) -> set[float]:
    """Find the values of a cohort's column that stand for a missing one."""
    values = np.array([value for value in column if not math.isnan(value)])
    codes = far_codes(values[values != 0] if is_age(name) else values)
    values = values[~np.isin(values, list(codes))]
    is_size = is_head_size(name) and clearance(values) > TIGHT
    if 0 in values and (is_size or (is_age(name) and min(values[values != 0], default=0) > 5)):
        codes.add(0)
    # Such as a year of birth among ages in years. Ages in months leave no such gap.
    possible, beyond = np.unique(values[values <= _OLDEST]), np.unique(values[values > _OLDEST])
    if is_age(name) and 0 < 4 * len(beyond) < len(possible) and beyond[0] > 2 * possible[-1]:
        codes.update(beyond.tolist())
    return codes


def far_codes(values: Floats) -> set[float]:
    """Find the customary codes, such as -1 and 999, that lie far outside the other values."""
    codes: set[float] = set()
    levels = np.unique(values[~np.isnan(values)]).tolist()
    for sign in (-1, 1):  # the low end, then the high one
        ordered = [level for level in levels[::sign] if level not in codes]
        for count in range(1, min(len(ordered) - 1, 6)):
            candidate = ordered[-count]
            if candidate * sign < 0 or not _CODE.fullmatch(f"{candidate:.10g}"):
                break
            signed = sign < 0 and count > 1 and ordered[-count - 1 :][:2] == [0, -1]
            if not signed and _stands_apart(candidate, ordered[:-count]):
                codes |= set(ordered[-count:])
    return codes


def _stands_apart(candidate: float, rest: list[float]) -> bool:
    """`rest` runs towards the candidate. The likelier the code, the smaller the gap it needs."""
    gap, span = abs(candidate - rest[-1]), abs(rest[-1] - rest[0])
    if candidate < 0 <= min(rest) and len(rest) > 4:
        return True
    return gap > span * (0.5 if re.fullmatch(r"-?99+(\.9+)?", f"{candidate:.10g}") else 3)
