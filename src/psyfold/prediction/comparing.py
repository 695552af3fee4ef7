"""What is known of a model's training cohort, set beside the new one."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from psyfold.arrays import Flags, Floats
from psyfold.errors import some
from psyfold.evaluation.dataset import join
from psyfold.evaluation.preparation import Scaler
from psyfold.evaluation.recognition import hashed
from psyfold.evaluation.saved import SavedModel
from psyfold.features import Features
from psyfold.files import read_json
from psyfold.ownership import checksum
from psyfold.reading.table import name_key
from psyfold.sources.duplicates import find_copies, same_scans
from psyfold.statistics.audit import demographics
from psyfold.statistics.shift import PROFILE, ColumnShift, Profile, column_shifts
from psyfold.study.cohort import Cohort
from psyfold.study.target import target_of
from psyfold.study.values import recoded

EXPORTED = (
    "An exported model can no longer recognise its training subjects. Make sure that none of "
    "them, and no relative, is among the subjects that it scores, or its metrics will be too good."
)


def read_profile(model_file: Path, folder: Path) -> Profile | None:
    """Read the training cohort's profile, with this model alone among its `models`."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        profile, key = read_json(folder / PROFILE), checksum(model_file)
        return profile | {"models": {key: profile["models"][key]}}
    return None


def compare_columns(profile: Profile, people: Cohort) -> Iterator[ColumnShift]:
    columns = {name_key(name): column for name, column in demographics(people).items()}
    for name, moments in profile["columns"].items():
        column = recoded(columns.get(name_key(name), []), None if "" in moments else list(moments))
        yield from column_shifts(name, moments, column)


def scanned_before(saved: SavedModel, table: Features, people: Cohort, seen: Flags) -> Flags:
    """Find labelled subjects with a training subject's id who seem to be that subject.

    Cohorts that are only numbered alike share most ids, so a few shared ones are presumed true.
    """
    counted = target_of(people).known(people["labels"]) & ~seen
    rows = np.isin(hashed(people["ids"]), saved.hashed_ids) & counted
    if not (saved.trainees and rows.any()):
        return np.zeros_like(seen)
    subjects = join(table, people)[np.flatnonzero(rows)]
    traits = np.column_stack([subjects.labels, subjects.confounds])
    return rows & saved.trainees.are_measured_again(
        table.of(rows), Scaler.fit_apply(traits)[1], bool(2 * rows.sum() <= counted.sum())
    )


def relatives(saved: SavedModel, people: Cohort) -> Flags:
    """Find those who have a training subject's family id, but no such subject's own id."""
    known = saved.trainees.families if saved.trainees else hashed([])
    families = hashed(people["families"] or [""] * len(people["ids"]))
    return np.isin(families, known) & ~np.isin(hashed(people["ids"]), saved.hashed_ids)


def copies_among(
    new: Features, training: Features, measurements: Mapping[str, list[str]]
) -> list[str]:
    """Find the new subjects who have a training subject's data, rounded or rescaled or not.

    `measurements` has the files that each subject's jobs wrote, on both sides.
    """
    ids = [*training.ids.tolist(), *new.ids.tolist()]
    values, blocks = np.vstack([training.values, new.values]), training.block_of_column
    tables = [values, *(values[:, blocks == k] for k in set(blocks) if blocks.any())]
    pairs = {(ids[a], ids[b]) for table in tables for a, b in find_copies(table)}
    runs = [(s, run) for s in ids for path in measurements.get(s, []) for run in _traces(path)]
    pairs |= same_scans([s for s, _ in runs], np.array([run for _, run in runs]))
    theirs = set(new.ids.tolist())
    return sorted({s for pair in pairs if not theirs.issuperset(pair) for s in theirs & {*pair}})


def _traces(measurement: str) -> list[Floats]:
    with np.load(measurement) as arrays:
        return list(arrays.get("traces", []))


def cautions(saved: SavedModel, people: Cohort, seen: Flags) -> Iterator[str]:
    """Warn of ids and family ids that the model knows, which may be a coincidence."""
    if saved.is_exported:
        yield EXPORTED
    if saved.registered_otherwise:
        yield (
            "This model is from psyfold 0.1, which registered raw scans in another way, so its "
            "scores differ from those that it gave there"
            + ", and it knows its training subjects by their ids alone" * (not saved.is_exported)
            + ". Run its study again."
        )
    ids = np.array(people["ids"])
    namesakes = np.isin(hashed(people["ids"]), saved.hashed_ids) & ~seen
    if namesakes.any():
        yield (
            f"{namesakes.sum()} have a training subject's id but other measures, and count as new "
            f"({some(ids[namesakes])}). If they are the same people, leave them out."
        )
    if (related := relatives(saved, people)).any():
        yield (
            f"{related.sum()} have a training subject's family id ({some(ids[related])}), so their "
            "labels count in no metric. If they are relatives, score them with `cohort.others` in "
            "the training study; if not, give them other family ids."
        )
