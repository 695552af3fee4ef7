"""The whole learning procedure. It is given training subjects, and can reach no others."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from psyfold.arrays import Floats, Integers, weight_below
from psyfold.errors import InputError
from psyfold.evaluation.calibration import Calibration
from psyfold.evaluation.dataset import Dataset
from psyfold.evaluation.outcome_scale import OutcomeScale
from psyfold.evaluation.preparation import Preparation, Scaler
from psyfold.evaluation.splits import Splits
from psyfold.methods.base import Model, Point
from psyfold.methods.registry import METHODS
from psyfold.study.target import OUTCOME

# For a method without held-out scores of its own. Two folds cost 0.6 times as much as three, but
# their models are too unlike the whole one; five cost 1.9 times as much, and gain little.
CALIBRATION_FOLDS = 3
ENOUGH_TO_CALIBRATE = 100  # of each group; once as many are scored, no further fold is fitted

# Freeing one large block tells glibc to keep freed memory up to about that size. Otherwise it hands
# each fold's arrays back to the system, and fetching them again takes a third of a fit.
np.empty(31 * 2**20, np.uint8)


@dataclass(frozen=True)
class Classifier:
    preparation: Preparation
    model: Model
    scale: OutcomeScale | None = None  # if it predicts an outcome
    calibration: Calibration | None = None  # if it gives probabilities

    def point_scores(self, subjects: Dataset) -> Floats:
        return self.model.scores(self.preparation.apply(subjects))

    def scores(self, subjects: Dataset) -> Floats:
        """Score subjects without reading their labels. Positive means patient."""
        return self.point_scores(subjects).mean(axis=0)

    def predictions(self, scores: Floats) -> Floats:
        """Turn scores into the outcome or, for groups, log likelihood ratios; NaN if it cannot."""
        if self.scale:
            return self.scale.apply(scores)
        return self.calibration.log_ratios(scores) if self.calibration else scores * np.nan


@dataclass(frozen=True)
class Search:
    """How each grid point did in the inner loop."""

    points: list[Point]
    accuracies: Floats  # balanced
    aucs: Floats
    scores: Floats  # held out: points by subjects

    @property
    def merits(self) -> Floats:
        # Accuracy alone ties often in small cohorts, and AUC alone ignores the threshold.
        return np.round(self.accuracies + self.aucs, 12)


@dataclass(frozen=True)
class Procedure:
    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)  # the method takes its options
    remedies: Sequence[str] = ()
    inner: str | int = 5
    rebalance: bool = True

    @cached_property
    def options(self) -> Any:
        return METHODS[self.method].options_from(self.settings)

    def grid(self, subjects: int) -> list[Point]:
        return METHODS[self.method].grid(self.options, subjects)

    def fit(
        self, train: Dataset, seed: Sequence[int], calibrate: bool = False
    ) -> tuple[Classifier, Search | None]:
        """Fit a classifier, and return it with the inner loop's search if there was one.

        With `calibrate`, a classifier of two groups also gives probabilities. No score changes.
        """
        if train.target.name not in (method := METHODS[self.method]).targets:
            raise InputError(
                f"{method.title} can only classify. Predict an outcome with 'adaptive' or 'ridge'."
            )
        train, points = train.transformed(), self.grid(len(train))
        if method.is_nested(self.options) and len(points) > 1:
            search = self._search(train, points, seed)
            best = search.merits.argmax()
            classifier, held_out = self._fit_points(train, [points[best]])[0], search.scores[best]
        else:
            search, (classifier, held_out) = None, self._fit_points(train, points)
        if train.target is not OUTCOME and not calibrate:
            return classifier, search
        held_out = self._held_out(train, points, seed) if held_out is None else held_out
        if train.target is OUTCOME:
            return replace(classifier, scale=OutcomeScale.fit(held_out, train.labels)), search
        scored = ~np.isnan(held_out)
        calibration = Calibration.fit(held_out[scored], train.labels[scored], train.sites[scored])
        return replace(classifier, calibration=calibration), search

    def _fit_points(self, train: Dataset, points: list[Point]) -> tuple[Classifier, Floats | None]:
        method = METHODS[self.method]
        preparation, predictors = Preparation.fit_apply(train, self.remedies, method.least_known)
        y = train.target.coded(train.labels)
        if "overlap" in self.remedies:
            balanced = Scaler.fit_apply(train.confounds)[1]
        elif method.balances_covariates(self.options):
            balanced = predictors.covariates
        else:
            balanced = np.empty((len(y), 0))
        weights = train.target.weights(y, balanced)
        model, held_out = method.fit_and_hold_out(predictors, y, weights, points, self.options)
        return Classifier(preparation, model), held_out

    def _inner_folds(
        self, train: Dataset, points: list[Point], scheme: str | int, seed: Sequence[int]
    ) -> Iterator[tuple[Integers, Floats]]:
        """Yield each inner fold's test subjects, and their scores at each point."""
        for folds in Splits(train, scheme, self.rebalance, seed).by_training_set():
            splits = list(folds.values())
            classifier, _ = self._fit_points(train[splits[0].train], points)
            tested = np.concatenate([split.test for split in splits])
            yield tested, classifier.point_scores(train[tested])

    def _held_out(self, train: Dataset, points: list[Point], seed: Sequence[int]) -> Floats:
        """Score enough subjects to calibrate, by folds of their own. The rest get NaN."""
        held_out = np.full(len(train), np.nan)
        with suppress(InputError):  # too few for a fold, which costs no score
            for rows, scores in self._inner_folds(train, points, CALIBRATION_FOLDS, seed):
                held_out[rows] = scores.mean(axis=0)
                if np.bincount(train.labels, ~np.isnan(held_out)).min() >= ENOUGH_TO_CALIBRATE:
                    break
        return held_out

    def _search(self, train: Dataset, points: list[Point], seed: Sequence[int]) -> Search:
        scores = np.empty((len(points), len(train)))
        for rows, tested in self._inner_folds(train, points, self.inner, seed):
            scores[:, rows] = tested
        patients, controls = scores[:, train.labels == 1], scores[:, train.labels == 0]
        accuracies = ((patients > 0).mean(axis=1) + (controls <= 0).mean(axis=1)) / 2
        wins = [weight_below(*pair).sum() for pair in zip(patients, controls, strict=True)]
        aucs = np.divide(wins, patients.shape[1] * controls.shape[1])
        return Search(points, accuracies, aucs, scores)
