"""Join the subjects' rows into one table, less those whom quality control leaves out.

The table also carries what `reference` and `expected` say of its columns.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from psyfold.errors import InputError
from psyfold.evaluation.dataset import join, measured
from psyfold.evaluation.units import incompatibilities_with
from psyfold.features import QUALITY, Features, quality_of
from psyfold.files import read_json, write_json
from psyfold.knowledge.gather import Request, informed
from psyfold.knowledge.study_file import files_of, requests_of
from psyfold.sources.alignment import gather_like
from psyfold.sources.refusals import raise_refusals
from psyfold.sources.registry import source_named
from psyfold.workflow.costs import table_cost

if TYPE_CHECKING:
    from psyfold.workflow.plan import Plan
    from psyfold.workflow.planner import Planner

TABLE = "features.npz"


def add(
    planner: "Planner",
    plan: "Plan",
    subjects: dict[str, Any],
    measurements: list[str],
    like: str | None = None,
) -> str:
    """The others' table is made `like` the analysis's, and its quality data covers both."""
    requests = {} if like else requests_of(plan.study, plan.name)
    expects = any(request.expected for request in requests.values())
    inputs = {
        "measurements": measurements,
        "subjects": planner.stored("subjects", subjects),
        "recipe": planner.stored("recipe", plan.found.recipe),
        "like": like,
        # Labels serve only to refuse expected effects that came from these subjects.
        "cohort": planner.stored("cohort", plan.cohort) if expects else None,
    }
    settings = {
        "source": plan.settings.source,
        "limits": plan.found.limits,
        "knowledge": as_setting(planner, requests),
    }
    modules = plan.source.modules(plan.found.recipe)
    unused = [] if expects else ["psyfold.statistics.regions"]  # which checks expected effects
    job = planner.add(
        "features", "", inputs, settings, table_cost(plan), modules=modules, unused=unused
    )
    return job.file(TABLE)


def as_setting(planner: "Planner", requests: dict[str, Request]) -> dict[str, Any]:
    def given(value: Any) -> Any:
        return planner.given(value) if isinstance(value, Path) else value

    parts = {
        part: [given(reference), [*map(given, expected)], site]
        for part, (reference, expected, site) in requests.items()
    }
    return {"parts": parts, "files": [*map(given, files_of(requests))]}


def run(
    folder: Path,
    subjects: Path,
    recipe: Path,
    like: Path | None,
    cohort: Path | None,
    source: str,
    limits: dict[str, float],
    knowledge: dict[str, Any],
) -> None:
    entries, made = read_json(subjects), read_json(recipe)
    raise_refusals(entries)
    if like:
        analysed, theirs = Features.load(like), quality_of(like)
        usual = 2 * np.isfinite(analysed.values).sum(axis=0) >= len(analysed.ids)
        features, quality = gather_like(
            source_named(source), entries, made, limits, analysed.keys, usual
        )
        if reasons := list(incompatibilities_with(features, analysed)):
            raise InputError(*(f"Among `cohort.others`, {why}." for why in reasons))
        quality["exclusions"] |= theirs["exclusions"]
        quality["measures"] |= theirs["measures"]
        quality["outliers"] |= theirs["outliers"]
    else:
        features, quality = source_named(source).gather(entries, made, limits)
    if knowledge["parts"] and len(features.ids):
        labelled = join(features, measured(read_json(cohort), features)) if cohort else None
        requests = {part: Request(*values) for part, values in knowledge["parts"].items()}
        features = informed(features, requests, labelled)
    features.save(folder / TABLE)
    write_json(folder / QUALITY, quality)
