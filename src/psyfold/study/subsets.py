"""`include` and `exclude`: the part of the cohort that a study or an analysis is about."""

import math

from psyfold.errors import InputError, did_you_mean, some
from psyfold.reading.table import Table, name_key
from psyfold.study.cohort_table import CohortTable
from psyfold.study.ids import match_ids
from psyfold.study.input_log import InputLog
from psyfold.study.quantities import read_quantities
from psyfold.study.schema import Analysis, CohortSettings, Range, Rule
from psyfold.study.values import category_key

Verdicts = list[bool | None]  # whether each row meets a rule; None where its cell is empty


def choose(
    cohort_table: CohortTable, rules: CohortSettings | Analysis, section: str, log: InputLog
) -> CohortTable:
    """Leave out those whom the rules reject. `section` goes before the keys in messages."""
    steps = [("exclude", column, rule) for column, rule in rules.exclude.items()]
    steps += [("include", column, rule) for column, rule in rules.include.items()]
    return _apply(cohort_table, steps, section, log)


def meeting_external(cohort_table: CohortTable, log: InputLog) -> set[str]:
    """Find those who meet every rule of `cohort.external`."""
    steps = [("external", column, rule) for column, rule in cohort_table.settings.external.items()]
    return set(_apply(cohort_table, steps, "cohort.", log).visits) if steps else set()


def _apply(
    cohort_table: CohortTable, steps: list[tuple[str, str, Rule]], section: str, log: InputLog
) -> CohortTable:
    # Ranges go last, so that a subject whose cell is no number can be left out by id.
    for key, column, rule in sorted(steps, key=lambda step: isinstance(step[2], Range)):
        if (table := cohort_table.table) is None:
            break
        name = f"{section}{key}"
        try:
            if isinstance(rule, Range):
                verdicts = _within(table, column, rule, cohort_table.settings.quantities, log)
            else:
                verdicts = _among(cohort_table, table, column, rule, log)
        except InputError as error:
            log.refuse(f"`{name}`: {error}")
            continue
        reasons = {}
        for subject, visits in cohort_table.visits.items():
            known = [verdicts[visit.row] for visit in visits if verdicts[visit.row] is not None]
            if key == "exclude" and any(known):
                reasons[subject] = f"{name}: {column} is {_wording(rule, column, cohort_table)}"
            elif key != "exclude" and not any(known[:1]):
                fault = f"not {_wording(rule, column, cohort_table)}" if known else "missing"
                reasons[subject] = f"{name}: {column} is {fault}"
        if not reasons and isinstance(rule, Range):
            log.note(f"`{name}` leaves nobody out by", column)
        cohort_table = cohort_table.without(reasons)
    return cohort_table


def _within(table: Table, column: str, rule: Range, amounts: list[str], log: InputLog) -> Verdicts:
    low = -math.inf if rule.min is None else rule.min
    high = math.inf if rule.max is None else rule.max
    values = read_quantities(table, column, amounts, log)
    return [None if value is None else low <= value <= high for value in values]


def _among(
    cohort_table: CohortTable, table: Table, column: str, wanted: list[str], log: InputLog
) -> Verdicts:
    """Match rows to values. One that nobody has is a typo, except among a model's new subjects."""
    present = sorted(set((table.whole or table).texts(column)) - {""})
    wanted = table.spelled(column, wanted)
    if _is_id(column, cohort_table):
        matches = match_ids(wanted, cohort_table.ids, table.path, log)
        absent = [value for value in wanted if value not in matches]
        named = set(matches.values())
        rows = {v.row for s, visits in cohort_table.visits.items() if s in named for v in visits}
        verdicts: Verdicts = [row in rows for row in range(len(table.lines))]
    else:
        known, keys = set(map(category_key, present)), set(map(category_key, wanted))
        absent = [value for value in wanted if category_key(value) not in known]
        texts = table.texts(column)
        verdicts = [category_key(t) in keys if t or "" in keys else None for t in texts]
    if (absent := [value for value in absent if value]) and cohort_table.labelled:
        hint = did_you_mean(absent[0], present) or f" It has {some(present, 8) or 'no values'}."
        raise InputError(f"in {table.path}, no '{column}' is {some(map(repr, absent))}.{hint}")
    return verdicts


def _is_id(column: str, cohort_table: CohortTable) -> bool:
    return name_key(column) == name_key(cohort_table.settings.id)


def _wording(rule: Range | list[str], column: str, cohort_table: CohortTable) -> str:
    if not isinstance(rule, Range):
        return "listed" if _is_id(column, cohort_table) or rule[5:] else " or ".join(rule)
    if rule.min is None or rule.max is None:
        return f"at most {rule.max:g}" if rule.min is None else f"at least {rule.min:g}"
    return f"from {rule.min:g} to {rule.max:g}"
