"""Measure a subject's files."""

import json
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zlib import crc32

from psyfold.files import file_stem, read_json
from psyfold.sources.base import MEASUREMENT, Cost, Source
from psyfold.sources.refusals import forget_refusals, measure_or_save_refusal
from psyfold.sources.registry import source_named
from psyfold.workflow.costs import subject_jobs

if TYPE_CHECKING:
    from psyfold.workflow.plan import Plan
    from psyfold.workflow.planner import Planner


DONE = "done"


def add_everyone(planner: "Planner", plans: Iterable["Plan"]) -> None:
    """Add a job for each measurement that these analyses need, however many of them need it."""
    wanted: dict[tuple[Source, str], dict[str, tuple[str, Any, Any]]] = {}

    def note(name: str, source: Source, entry: Any, recipe: Any) -> None:
        if (key := _key(planner, name, source, entry, recipe)) not in planner.measurements:
            wanted.setdefault((source, planner.stored("recipe", recipe)), {})[key] = (
                name,
                entry,
                recipe,
            )

    for plan in plans:
        for name, entry in plan.found.subjects.items():
            plan.source.measured(entry, plan.found.recipe, partial(note, name))
    for (source, recipe), subjects in wanted.items():
        costs = {key: source.cost(*rest) for key, (_, *rest) in subjects.items()}
        count = subject_jobs(costs.values())
        shares: dict[object, list[str]] = {}
        for key, (name, *_) in subjects.items():  # by id, so that a new subject changes one share
            share = crc32(name.encode()) % count if count < len(subjects) else key
            shares.setdefault(share, []).append(key)
        for keys in map(sorted, shares.values()):
            name, _, made = subjects[keys[0]]
            scans = [_with_given_files(planner, source, subjects[key][1]) for key in keys]
            job = planner.add(
                "subject",
                file_stem(name),
                {"recipe": recipe},
                {"source": source.name, "scans": scans},
                Cost(sum(costs[key].seconds for key in keys), costs[keys[0]].megabytes),
                modules=source.modules(made),
            )
            if forget_refusals(planner.results / job.folder):
                (planner.results / job.file(DONE)).unlink(missing_ok=True)
            for number, key in enumerate(keys):
                planner.measurements[key] = job.file(f"{number}/{MEASUREMENT}")


def add(planner: "Planner", plan: "Plan") -> tuple[dict[str, Any], list[str]]:
    """Return each subject by id as the source's `gather` takes it, and their jobs' outputs."""
    add_everyone(planner, [plan])
    paths = []

    def measured(*subject: Any) -> str:
        paths.append(planner.measurements[_key(planner, *subject)])
        return paths[-1]

    subjects = {
        name: plan.source.measured(entry, plan.found.recipe, partial(measured, name))
        for name, entry in plan.found.subjects.items()
    }
    return subjects, outputs_of(paths)


def outputs_of(measurements: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(f"{path.rsplit('/', 2)[0]}/{DONE}" for path in measurements))


def run(folder: Path, recipe: Path, source: str, scans: list[Any]) -> None:
    made = read_json(recipe)
    for number, scan in enumerate(scans):
        (place := folder / str(number)).mkdir(parents=True, exist_ok=True)
        measure_or_save_refusal(source_named(source), place, scan, made)
    (folder / DONE).touch()


def warm_up(recipe: Path, source: str, scans: list[Any]) -> None:
    made = read_json(recipe)
    libraries = ("nibabel", "numpy.fft", "numpy.ma", "charset_normalizer")
    for module in (*libraries, *source_named(source).modules(made)):
        import_module(module)
    source_named(source).warm_up(scans[0], made)


def _key(planner: "Planner", name: str, source: Source, entry: Any, recipe: Any) -> str:
    return json.dumps([name, source.name, planner.stored("recipe", recipe), entry])


def _with_given_files(planner: "Planner", source: Source, entry: Any) -> Any:
    return _with_files(entry, {path: planner.given(path) for path in source.files(entry)})


def _with_files(value: Any, files: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _with_files(part, files) for key, part in value.items()}
    if isinstance(value, list):
        return [_with_files(part, files) for part in value]
    return files.get(value, value)
