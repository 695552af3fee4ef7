"""The keys `reference` and `expected` of a study file."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from psyfold.evaluation.dataset import join, measured
from psyfold.features import Features
from psyfold.knowledge.expected import Effects
from psyfold.knowledge.gather import Request, informed
from psyfold.knowledge.leaks import earlier_subjects
from psyfold.reading.table import read_table
from psyfold.sources.base import Source, SourceInputs
from psyfold.study.cohort import Cohort
from psyfold.study.target import target_of

if TYPE_CHECKING:
    from psyfold.study.schema import Study


def requests_of(study: "Study", name: str) -> dict[str, Request]:
    """List what an analysis asks for, by part."""
    analysis, requests = study.analyses[name], {}
    for part, settings in (analysis.parts or {"": analysis}).items():
        # The built-in reference is of the measures themselves, and not of how they change.
        changes = getattr(settings, "timepoint", None) in ("change", "slope")
        known = settings.source == "morphometry" and not changes
        reference = "none" if settings.reference == "auto" and not known else settings.reference
        if analysis.uses_knowledge and (reference != "none" or settings.expected):
            site = study.cohort.site if isinstance(reference, Path) else None
            requests[part] = Request(reference, settings.expected, site)
    return requests


def files_of(requests: Mapping[str, Request]) -> Iterator[Path]:
    """List every file that the requests will have read."""
    for request in requests.values():
        yield from [request.reference] if isinstance(request.reference, Path) else []
        yield from request.expected
        yield from filter(Path.is_file, map(earlier_subjects, request.expected))


def problems_with(requests: Mapping[str, Request], results: Path) -> Iterator[str]:
    for path in files_of(requests):
        if path.resolve().is_relative_to(results.resolve()):
            yield (
                f"{path} is among this study's own results. `reference` and `expected` must come "
                "from other people, or they would leak the test subjects into training."
            )
            return
        if not path.is_file():
            yield f"{path} does not exist. Correct `reference` or `expected`."


def refuse_leaks(table: Features, cohort: Cohort, requests: Mapping[str, Request]) -> None:
    """Raise if a request's files came from these subjects, where enough have labels to test on."""
    target, labels = target_of(cohort), np.array(measured(cohort, table)["labels"])
    table = table.of(target.known(labels))
    if min(target.counts(labels[target.known(labels)]).values()) >= target.fewest:
        informed(table, requests, join(table, measured(cohort, table)))


def check_knowledge(requests: Mapping[str, Request], source: Source, inputs: SourceInputs) -> None:
    """Raise what the features' job would, as far as that can be known without measuring anyone."""
    if not any(files_of(requests)):
        return
    if source.name == "morphometry":
        table = source.gather(inputs.subjects, inputs.recipe, inputs.limits)[0]
        refuse_leaks(table, inputs.cohort, requests)
        return
    for request in requests.values():
        if isinstance(request.reference, Path):
            read_table(request.reference)
        for path in request.expected:
            Effects.read(path)
