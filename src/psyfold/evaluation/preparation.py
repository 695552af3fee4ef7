"""What is learned from the training subjects before a method sees them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from psyfold.arrays import Floats
from psyfold.evaluation.combat import Combat
from psyfold.evaluation.dataset import Dataset
from psyfold.evaluation.fold_transforms import FoldTransforms
from psyfold.methods.base import Predictors


@dataclass(frozen=True)
class Scaler:
    """z-scores. A missing value becomes the mean; a constant or rarely known column becomes 0."""

    means: Floats
    scales: Floats

    @classmethod
    def fit(cls, columns: Floats, min_known: float = 0.0) -> Self:
        return cls.fit_apply(columns, min_known)[0]

    @classmethod
    def fit_apply(cls, columns: Floats, min_known: float = 0.0) -> tuple[Self, Floats]:
        """Also return these columns' z-scores, which fitting has half computed."""
        centred = columns.astype(float)
        counts: Any = len(columns)
        means = np.ones(len(columns)) @ centred / max(counts, 1)
        if np.isnan(means).any():
            gaps = np.isnan(columns).ravel().nonzero()[0]  # usually few, so visited by number
            counts -= np.bincount(gaps % columns.shape[1], minlength=columns.shape[1])
            centred.put(gaps, 0)
            means = np.ones(len(columns)) @ centred / np.maximum(counts, 1)
            centred.put(gaps, means[gaps % columns.shape[1]])
        centred -= means
        spreads = np.sqrt(np.einsum("ij,ij->j", centred, centred) / np.maximum(counts - 1, 1))
        usable = (spreads > 1e-10 * np.abs(means)) & (counts >= min_known * len(columns))
        scales = usable / np.where(usable, spreads, 1)
        centred *= scales
        return cls(means, scales), centred

    def apply(self, columns: Floats) -> Floats:
        scaled = columns.astype(float)  # apart from the subtraction, which is then much faster
        scaled -= self.means
        scaled *= self.scales
        scaled[np.isnan(scaled)] = 0
        return scaled


@dataclass(frozen=True)
class Remedies:
    confounds: Scaler
    combat: Combat | None
    slopes: Floats | None
    rescaler: Scaler

    @classmethod
    def fit(cls, features: Floats, train: Dataset, names: Collection[str]) -> Self:
        (scaler, confounds), combat, slopes = Scaler.fit_apply(train.confounds), None, None
        if "combat" in names:
            training = features, train.sites, confounds
            combat = Combat.fit(*training).centred(*training)
            features = combat.apply(*training)
        if "regress" in names:
            slopes = np.linalg.lstsq(confounds, features, rcond=1e-8)[0]
            features = features - confounds @ slopes
        rescaler = Scaler.fit(features)
        rescaler.scales[rescaler.scales > 1e6] = 0  # only rounding error is left of this feature
        return cls(scaler, combat, slopes, rescaler)

    def apply(self, features: Floats, subjects: Dataset) -> Floats:
        confounds = self.confounds.apply(subjects.confounds)
        if self.combat is not None:
            features = self.combat.apply(features, subjects.sites, confounds)
        if self.slopes is not None:
            features = features - confounds @ self.slopes
        return self.rescaler.apply(features)


@dataclass(frozen=True)
class Preparation:
    features: Scaler
    covariates: Scaler
    remedies: Remedies | None
    conversion: FoldTransforms | None = None  # comes first

    @classmethod
    def fit_apply(
        cls, train: Dataset, remedies: Collection[str], min_known: float
    ) -> tuple[Self, Predictors]:
        """Learn scaling and remedies from subjects who have been `transformed`, and apply them."""
        (scaler, features), fitted = Scaler.fit_apply(train.features, min_known), None
        if "combat" in remedies or "regress" in remedies:
            fitted = Remedies.fit(features, train, remedies)
        covariate_scaler, covariates = Scaler.fit_apply(train.covariates)
        preparation = cls(scaler, covariate_scaler, fitted, train.conversion)
        return preparation, preparation._after_scaling(features, covariates, train)

    def apply(self, subjects: Dataset) -> Predictors:
        subjects = subjects.through(self.conversion)
        features = self.features.apply(subjects.features)
        return self._after_scaling(features, self.covariates.apply(subjects.covariates), subjects)

    def _after_scaling(self, features: Floats, covariates: Floats, subjects: Dataset) -> Predictors:
        if self.remedies is not None:
            features = self.remedies.apply(features, subjects)
        about = subjects.families, subjects.layout, subjects.knowledge
        return Predictors(features, subjects.blocks, covariates, *about)
