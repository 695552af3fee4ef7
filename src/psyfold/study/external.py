"""`cohort.external`: subjects who are set apart before anything is decided from the cohort."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from psyfold.errors import InputError
from psyfold.study.cohort import Cohort, stacked
from psyfold.study.cohort_table import CohortTable, read_cohort
from psyfold.study.columns import cohort_column, usual_occasion
from psyfold.study.input_log import InputLog
from psyfold.study.rescans import refuse_rescans
from psyfold.study.schema import CohortSettings
from psyfold.study.subsets import choose, meeting_external
from psyfold.study.values import recoded


@contextmanager
def among_external() -> Iterator[None]:
    """Say of any problem that it concerns these subjects."""
    try:
        yield
    except InputError as error:
        problems = (f"Among `cohort.external`: {why.removesuffix('.')}." for why in error.problems)
        raise InputError(*problems) from None


def read_external(settings: CohortSettings, log: InputLog) -> CohortTable | None:
    """Read their rows alone, as a saved model's new subjects, who need no label."""
    whole, theirs = read_cohort(settings, False, log.aside()), log.aside()
    if not whole.table:
        return None
    ids = meeting_external(replace(whole, labelled=True), theirs)  # so that a typo is refused
    if not (theirs.problems or 0 < len(ids) < len(whole.visits)):
        theirs.refuse(f"`cohort.external` takes {'every' if ids else 'no'} subject. Correct it.")
    external = None
    if not theirs.problems:
        external = read_cohort(settings, False, theirs, whole.visits.keys() - ids)
        external = choose(replace(external, may_lack_data=True), settings, "cohort.", theirs)
        theirs.forgive(external.exclusions)
        if not (theirs.problems or external.visits):
            theirs.refuse("`cohort.include` or `exclude` leaves out all of `cohort.external`.")
    for problem in theirs.problems:
        log.refuse(problem)
    return external


def without_relatives(external: CohortTable, training: Cohort, log: InputLog) -> CohortTable:
    """Leave out training subjects' relatives, whom the model would half know."""
    if not ((column := external.settings.family) and (known := training["families"])):
        return external
    occasions = {subject: usual_occasion(visits) for subject, visits in external.visits.items()}
    cells = cohort_column(external, occasions, column, "category", log) or {}
    families, members = (
        recoded([*cells.values()], known),
        dict(zip(known, training["ids"], strict=True)),
    )
    return external.without(
        {
            subject: f"a relative of a training participant: {members[family]}"
            for subject, family in zip(cells, families, strict=True)
            if family in members
        }
    )


def refuse_shared_people(
    settings: CohortSettings, training: Cohort, new: Cohort, log: InputLog
) -> None:
    """Refuse ids on the two sides that seem to be scans of one person."""
    refuse_rescans(read_cohort(settings, False, log.aside()), stacked(training, new), log)
