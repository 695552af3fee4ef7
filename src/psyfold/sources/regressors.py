"""`adjust`: the values that features are regressed on in each fold."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from psyfold.errors import did_you_mean, listed

if TYPE_CHECKING:
    from psyfold.study.cohort_table import CohortTable
    from psyfold.study.columns import SelectedVisit
    from psyfold.study.input_log import InputLog


def cohort_regressors(
    names: Iterable[str],
    cohort_table: "CohortTable",
    occasions: dict[str, "SelectedVisit"],
    log: "InputLog",
    measures: Iterable[str] = (),
) -> dict[str, dict[str, float]]:
    """Read regressors by name and subject, leaving out those who lack one.

    `measures` serve as hints for a mistyped name.
    """
    from psyfold.reading.table import name_key
    from psyfold.study.columns import cohort_column

    table, regressors = cohort_table.table, {}
    for name in names if table else ():
        if name_key(name) == name_key(cohort_table.settings.predicted):
            log.refuse(f"'{name}' is the {cohort_table.settings.role}, so `adjust` cannot use it.")
        elif table and not table.has(name) and name != "interval":
            hint = did_you_mean(name, [*measures, *table.header])
            neither = "neither a measure nor" if measures else "not"
            log.refuse(f"`adjust`: '{name}' is {neither} a column of {table.path}.{hint}")
        else:
            with log.catching():
                values = cohort_column(cohort_table, occasions, name, "any", log) or {}
                if any(isinstance(value, str) for value in values.values()):
                    log.refuse(
                        f"`adjust` needs numbers, and '{name}' holds categories. Put it in "
                        "`cohort.confounds`, and set `remedies: [regress]`."
                    )
                regressors[name] = values
    for name, values in regressors.items():
        for subject in (subject for subject, value in values.items() if value is None):
            log.exclude(subject, f"no value for {name}")
    return regressors


def adjust_sentences(regressors: Mapping[str, list[str]]) -> list[str]:
    """Describe the adjustment. `regressors` are keyed by what is adjusted."""
    pairs = [f"{what} on {listed(names)}" for what, names in regressors.items() if names]
    sentence = (
        f"Features were replaced by their residuals from a regression of {'; '.join(pairs)}, "
        "which each fold fitted without its held-out participants and without any label."
    )
    return [sentence] if pairs else []
