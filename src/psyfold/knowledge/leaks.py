"""Refusing knowledge that came from the cohort's own subjects, and so has seen every test fold."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from psyfold.arrays import Flags, Floats
from psyfold.errors import InputError, some
from psyfold.evaluation.dataset import Dataset
from psyfold.evaluation.preparation import Scaler
from psyfold.evaluation.recognition import TrainingSubjects
from psyfold.features import Features
from psyfold.knowledge.columns import Key, keys_of, located
from psyfold.knowledge.expected import Effects
from psyfold.knowledge.reference import People

# Effects are too close to the cohort's own within this share of its sampling noise, if chance
# would hardly ever bring them there.
CLOSEST, FALSE_ALARMS = 0.3, 1e-6
MOST_COLUMNS = 2000


def refuse_shared_people(people: People, table: Features) -> None:
    if (shared := _recognised(table, people.keys, people.ids, people.values)).any():
        raise InputError(
            f"The reference, {people.title}, has subjects of this cohort: "
            f"{some(table.ids[shared])}. Nothing may be learned from a test subject, so remove "
            "their rows from it."
        )


def earlier_subjects(path: Path) -> Path:
    """Name the file in which the results around a regions.tsv keep their subjects."""
    return path.with_name("features.npz")


def refuse_shared_subjects(effects: Effects, table: Features) -> None:
    """Raise if the results that the effects belong to were made from any of these subjects."""
    if not (effects.path and (path := earlier_subjects(effects.path)).is_file()):
        return
    earlier = Features.load(path)
    if not set(effects.keys) <= set(keys_of(earlier.blocks, by_position=True)):
        return  # the effects were only put in that folder
    shared = _recognised(table, keys_of(earlier.blocks), earlier.ids.tolist(), earlier.values)
    if shared.any():
        raise InputError(
            f"{effects.place} came from subjects of this cohort: {some(table.ids[shared])}. "
            "That would leak their labels into their own tests. Take `expected` from other people."
        )


def refuse_close_effects(effects: Effects, keys: Sequence[Key], subjects: Dataset) -> None:
    """Raise if the effects repeat this cohort's sampling noise, which not even the truth would."""
    from psyfold.statistics.regions import Differences  # which planning should not wait for

    rows = located(keys, effects.keys)
    columns = np.flatnonzero(rows >= 0)
    columns = columns[:: len(columns) // MOST_COLUMNS + 1]
    labels = subjects.labels[:, None].astype(float)
    y, features = (Scaler.fit_apply(x)[1] for x in (labels, subjects.features))
    slopes = y[:, 0] @ features[:, columns] / (len(y) - 1)
    errors = features[:, columns] - y * slopes
    scales = Scaler.fit(errors).scales
    versions = [slopes * scales]
    if subjects.confounds.size:  # as regions.tsv has them, whatever its units
        adjusted = np.nan_to_num(Differences.of(subjects, 0).difference[columns])
        versions.append(adjusted * np.linalg.norm(versions[0]) / (np.linalg.norm(adjusted) or 1))
    given = effects.sizes[rows[columns]] * (scales > 0)
    if any(_too_close(given, version, errors * scales) for version in versions if version.any()):
        raise InputError(
            f"{effects.place} matches this cohort's own differences more closely than effects "
            "from other people could, so it was computed from these subjects. That would leak "
            "their labels into their own tests. Take `expected` from other people."
        )


def _too_close(given: Floats, slopes: Floats, errors: Floats) -> bool:
    """Test the distance from the cohort's slopes on a z-scored label to a multiple of `given`.

    If `given` owes nothing to the cohort, the distance is at least that from the true slopes
    (Anderson's inequality), which is a weighted sum of χ² variables. `errors` are z-scored.
    """
    from scipy.special import chdtr

    _, roots, axes = np.linalg.svd(errors, full_matrices=False)
    variances, pair = roots**2 / (len(errors) - 1), np.array([slopes, given])
    # Damping the largest components gives the sum more degrees of freedom.
    slopes, given = pair + (pair @ axes.T * ((1 + variances) ** -0.5 - 1)) @ axes
    distance = len(errors) * (slopes @ slopes - (slopes @ given) ** 2 / (given @ given or 1))
    terms = (variances / (1 + variances))[1:]  # the multiple can absorb one
    if np.count_nonzero(terms > 1e-6) < 2:
        return False
    share, degrees = max(distance, 0) / terms.sum(), terms.sum() ** 2 / (terms @ terms)
    return bool(share < CLOSEST and chdtr(degrees, share * degrees) < FALSE_ALARMS)


def _recognised(table: Features, keys: Sequence[Key], ids: list[str], values: Floats) -> Flags:
    """Flag the subjects who are among other people too, by the columns that both have."""
    places = located(keys_of(table.blocks), keys)
    if not (shared := places >= 0).any():
        return np.zeros(len(table.ids), bool)
    no_families: Any = {"families": None}
    theirs = Features(np.array(ids), values[:, places[shared]], [])
    others = TrainingSubjects.of(theirs, no_families)
    return others.recognise(Features(table.ids, table.values[:, shared], []))
