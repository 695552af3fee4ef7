"""`cohort.others`: subjects who are scored but never trained on."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from psyfold.reading.table import level_key
from psyfold.study.cohort_table import CohortTable, read_cohort
from psyfold.study.input_log import InputLog
from psyfold.study.schema import CohortSettings


def read_others(
    settings: CohortSettings, analysed: CohortTable, log: InputLog, apart: Collection[str] = ()
) -> CohortTable:
    """Their rows alone, so that no cell of theirs changes how a patient's or control's is read."""
    wider = settings.model_copy(
        update={"positive": [*settings.positive, *settings.others], "others": []}
    )
    others = read_cohort(wider, True, log, apart)
    # Someone whose label changes may be among them at one visit, and a patient at another.
    groups = zip(analysed.visits, groups_of(analysed, analysed.visits), strict=True)
    others = others.without({subject: "" for subject, group in groups if not group})
    return replace(
        others,
        settings=analysed.settings,
        labels=None,
        exclusions={},
        labelled=False,
        of_others=True,
        may_lack_data=True,
    )


def groups_of(cohort_table: CohortTable, ids: Iterable[str]) -> list[str | None]:
    """Give each subject's label as `cohort.others` spells it, if it names it."""
    names = {level_key(name): name for name in cohort_table.settings.others}
    keys = ([level_key(v.label) for v in cohort_table.visits.get(subject, [])] for subject in ids)
    return [next((names[key] for key in labels if key in names), None) for labels in keys]
