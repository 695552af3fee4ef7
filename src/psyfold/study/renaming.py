"""The study file's `names`: how columns and their values read in results."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from psyfold.errors import InputError, did_you_mean, some
from psyfold.features import Block
from psyfold.reading.table import Table, name_key
from psyfold.study.cohort import LABEL, Cohort, Names
from psyfold.study.cohort_table import SEX_COLUMNS, CohortTable
from psyfold.study.input_log import InputLog
from psyfold.study.schema import Study
from psyfold.study.values import category_key

_DERIVED = ("site", "sex", "interval", "mean_fd", "volumes")  # need not be in the table
CONTROL_NAMES = re.compile(r"(?i)(healthy[ _]?)?controls?|healthy|hc|ctr?l|con|nc|cn|tdc?")
_CODE = re.compile(r"[\d\W]+|.|yes|no|true|false", re.IGNORECASE)
_NOUN = re.compile(r"patient|control|case|(non-?)?(responder|converter)", re.IGNORECASE)


def check_names(
    study: Study, cohort_table: CohortTable, blocks: Iterable[Block] | None, log: InputLog
) -> None:
    """Refuse a key of `names` that is no column, value, block or feature.

    `blocks` is None if they could not all be found. Only columns have values to name.
    """
    if not (study.names and cohort_table.table):
        return
    table = cohort_table.table.whole or cohort_table.table
    known = {*_DERIVED, *(name for block in blocks or () for name in (block.name, *block.columns))}
    for key, given in study.names.items():
        if isinstance(given, dict):
            with log.catching():
                _check_values(table, key, given)
        elif blocks is not None and not table.has(key) and key not in known:
            hint = did_you_mean(key, [*table.header, *sorted(known)]) or " Remove it."
            log.refuse(
                f"`names`: '{key}' is no column of {table.path}, and no feature or block of an "
                f"analysis.{hint}"
            )


def _check_values(table: Table, column: str, given: Iterable[str]) -> None:
    present = sorted(set(table.texts(column)) - {""})
    known = set(map(category_key, present))
    for value in given:
        if category_key(value) not in known and name_key(value) != name_key(column):
            hint = did_you_mean(value, present) or f" It has {some(present, 8) or 'no values'}."
            raise InputError(f"`names`: in {table.path}, no '{column}' is '{value}'.{hint}")


def names_for(study: Study, cohort: Cohort) -> Names:
    """Key `names` as this analysis spells them, so that its jobs need only look them up."""
    settings = study.cohort
    given = {name_key(column): shown for column, shown in study.names.items()}
    sex = settings.sex or next((name for name in SEX_COLUMNS if name_key(name) in given), "sex")
    labels = [*settings.positive, *settings.negative, *settings.others]
    known = cohort["covariates"] | cohort["confounds"] | cohort.get("correlates", {})
    uses: dict[str, tuple[str | None, Iterable[Any]]] = {
        **{column: (column, ()) for column in study.names},
        "site": (settings.site or "site", cohort["sites"] or ()),
        "sex": (sex, cohort["sexes"] or ()),
        **{column: (column, values) for column, values in known.items()},
        LABEL: (settings.predicted, labels),
    }
    names = Names(columns={}, values={})
    for key, (column, values) in uses.items():
        shown = given.get(name_key(column or ""), {})
        if isinstance(shown, dict):
            names["values"][key] = _renamed(values, shown)
            shown = next((shown[k] for k in shown if name_key(k) == name_key(column or "")), "")
        if shown:
            names["columns"][key] = shown
    if settings.outcome:
        names["contrast"] = {"outcome": names["columns"].get(LABEL, settings.outcome)}
    elif settings.label and settings.positive and settings.negative:
        column, renamed = names["columns"].get(LABEL, settings.label), names["values"].get(LABEL)
        names["contrast"] = name_groups(column, settings.positive, settings.negative, renamed)
    return names


def name_groups(
    column: str,
    positive: Sequence[str],
    negative: Sequence[str],
    renamed: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Call each group by its labels. A bare code needs its column too, as in `responder=yes`."""

    def name(labels: Sequence[str]) -> str:
        words = [
            (renamed or {}).get(x, f"{x.lower()}s" if _NOUN.fullmatch(x) else x) for x in labels
        ]
        return f"{column}=" * all(map(_CODE.fullmatch, words)) + "/".join(dict.fromkeys(words))

    return {"positive": name(positive), "negative": name(negative)}


def _renamed(values: Iterable[Any], given: Mapping[str, str]) -> dict[str, str]:
    by_key = {category_key(value): name for value, name in given.items()}
    texts = {v if isinstance(v, str) else f"{v:.15g}" for v in values if v is not None}
    return {text: by_key[key] for text in sorted(texts) if (key := category_key(text)) in by_key}
