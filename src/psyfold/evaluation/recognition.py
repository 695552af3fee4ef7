"""Knowing a model's training subjects again, without keeping their ids or all their measures."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

import numpy as np

from psyfold.arrays import Flags, Floats, Texts
from psyfold.evaluation.preparation import Scaler
from psyfold.features import Features
from psyfold.solvers.logistic import with_intercept
from psyfold.study.cohort import Cohort

MIXES = 8
# Distances between sketches, in SDs. Strangers lie about 1.4 apart, and twins about 0.4.
_EXACT, _ROUNDED, _REMEASURED = 1e-4, 0.02, 0.2
# Namesakes' sketches correlate below the first if they are strangers, and else at least the second.
_BY_COINCIDENCE, _LEAST_RELIABILITY = 0.3, 0.5


@dataclass(frozen=True)
class TrainingSubjects:
    ids: Texts  # hashed
    families: Texts  # hashed; empty if the study named none
    scaler: Scaler
    sketches: Floats  # a few fixed mixes of each subject's z-scores

    @classmethod
    def of(cls, table: Features, cohort: Cohort) -> Self:
        scaler, families = Scaler.fit(table.values), hashed(cohort["families"] or [])
        return cls(hashed(table.ids.tolist()), families, scaler, _sketches(table, scaler))

    def recognise(self, table: Features) -> Flags:
        """Find training subjects by id and measures together: many cohorts have a sub-01."""
        telling = np.count_nonzero(self.scaler.scales) >= MIXES
        with_id, without = (_REMEASURED, _ROUNDED) if telling else (_EXACT, 0)
        recognised = []
        for name, sketch in zip(
            hashed(table.ids.tolist()), _sketches(table, self.scaler), strict=True
        ):
            distances = np.sqrt(((self.sketches - sketch) ** 2).mean(axis=1))
            recognised.append((distances < np.where(self.ids == name, with_id, without)).any())
        return np.array(recognised, bool)

    def are_measured_again(self, table: Features, traits: Floats, presumed: bool) -> bool:
        """Whether these subjects, who all have a trainee's id, are together those trainees.

        Strangers with one id may share `traits` such as diagnosis and site, so those do not count.
        Where the measures cannot tell, the answer is what was `presumed`.
        """
        row_of = {name: row for row, name in enumerate(self.ids)}
        earlier = self.sketches[[row_of[name] for name in hashed(table.ids.tolist())]]
        design, both = with_intercept(traits), np.hstack([earlier, _sketches(table, self.scaler)])
        slopes, _, rank, _ = np.linalg.lstsq(design, both)
        if (freedom := len(both) - rank) < 2:
            return presumed
        before, after = np.hsplit(both - design @ slopes, 2)
        agreement = np.vdot(before, after)
        by_chance = np.sqrt(np.vdot(before.T @ before, after.T @ after) / freedom)
        most = np.linalg.norm(before) * np.linalg.norm(after)
        if agreement >= _BY_COINCIDENCE * most:
            return presumed or bool(agreement > 3 * by_chance)
        return presumed and bool(agreement >= _LEAST_RELIABILITY * most - 2 * by_chance)


def recognise_by_mix(table: Features, mixes: dict[str, float]) -> Flags:
    """Find training subjects by the one mix of their features that format 1 kept."""
    mix = np.nan_to_num(table.values) @ (2 + np.cos(np.arange(table.values.shape[1])))
    return np.isclose(mix, [mixes.get(key, np.nan) for key in hashed(table.ids.tolist())], 1e-6, 0)


def hashed(names: Iterable[str]) -> Texts:
    return np.array([sha256(name.encode()).hexdigest()[:16] for name in names], str)


def _sketches(table: Features, scaler: Scaler) -> Floats:
    """Mix the z-scores by cosines, which no version of NumPy will draw differently."""
    columns = np.arange(1, table.values.shape[1] + 1)
    mixes = np.cos(np.outer(columns**2, np.arange(1, MIXES + 1)))
    return (
        scaler.apply(table.values)
        @ mixes
        / np.sqrt(max(int(np.count_nonzero(scaler.scales)), 1) / 2)
    )
