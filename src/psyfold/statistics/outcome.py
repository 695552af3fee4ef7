"""The metrics of a predicted number.

Pooled predictions correlate negatively with the outcome by chance, since holding out a high value
lowers its fold's mean. So r is that of the scores, which owe nothing to that mean or to a site's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import ndtr

from psyfold.arrays import Floats, Integers
from psyfold.evaluation.dataset import Dataset
from psyfold.evaluation.folds import HeldOut
from psyfold.statistics import intervals
from psyfold.statistics.confound_model import ConfoundModel
from psyfold.statistics.confound_terms import linear_terms
from psyfold.statistics.intervals import UNKNOWN
from psyfold.statistics.metrics import Metrics, Words
from psyfold.statistics.summary import Estimate, Ranking, Scatter, TargetDescription
from psyfold.study.target import OUTCOME

LEAST_FREEDOM = 3  # that the confounds must leave
LEAST_LEFT = 1e-6  # of the outcome's variance; less is rounding error


@dataclass(frozen=True)
class OutcomeMetrics(Metrics):
    about: ClassVar[TargetDescription] = {
        "name": OUTCOME.name,
        "titles": {"r": "r", "r2": "R²", "mae": "Mean absolute error"},
        "tabulated": ["r", "r2", "mae"],
        "compared": ["r", "r2"],
        "by_subgroup": ["r", "mae"],
        "main": "r",
        "chance": 0.0,
        "figure": "scatter",
    }
    words = Words(
        subject="{outcome}",
        succeeds="predicts {outcome}",
        explained="{outcome} can be predicted",
        main="an r",
        too_few="the confounds leave too little of {outcome}",
        counted="has a spread of outcomes",
    )

    predictions: Floats = field(default_factory=lambda: np.empty((0, 0)))
    training_means: Floats = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def of(cls, subjects: Dataset, held_out: HeldOut, outer: str | int) -> Self:
        """At one site, R² is against the mean outside each fold, or without folds everyone's."""
        order, y = held_out.by_repeat(len(subjects)), subjects.labels
        means = []
        for folds in held_out.folds[order] + 1:
            outside = len(y) - np.bincount(folds)[folds]
            sums = y.sum() - np.bincount(folds, y)[folds]
            means.append(sums / outside if outside.all() else np.full(len(y), y.mean()))
        metrics = super().of(subjects, held_out, outer)
        return replace(
            metrics, predictions=held_out.predictions[order], training_means=np.array(means)
        )

    @staticmethod
    def choose_strata(
        labels: Integers, sites: Integers, folds: Integers, outer: str | int
    ) -> tuple[Ranking, Integers]:
        """Correlate within sites, where a score that only recognises the site earns nothing."""
        return "site" if sites.any() else "pooled", np.broadcast_to(sites, folds.shape)

    def value(self, metric: str) -> float | None:
        if metric == "r":
            scores, outcomes = self._directions
            known = self._freedom > 0 and outcomes.any()
            return float((scores * outcomes).sum(axis=1).mean().clip(-1, 1)) if known else None
        losses, usual = (parts.sum() for parts in self._losses(metric))
        if usual < 1e-30:
            return None
        return float(losses / usual if metric == "mae" else 1 - losses / usual)

    @property
    def counted(self) -> int:
        strata = self.strata[0]
        spreads = np.bincount(strata, np.abs(self._directions[1][0]))
        return int(np.count_nonzero(self.weights * spreads[strata]))

    def estimate(self, metric: str) -> Estimate:
        if (value := self.value(metric)) is None:
            return UNKNOWN.copy()
        influence = self._influence(metric, value)
        margin = self._margin_over_sites(metric, influence)
        if metric == "r":
            # A sample of a long-tailed outcome mostly lacks the tail, which would raise its r.
            z, error = self._fisher(value)
            kurtosis = np.count_nonzero(self.weights) * (self._directions[1][0] ** 4).sum()
            reach = intervals.Z * error * np.array([-1, max(kurtosis / 3, 1) ** 0.5])
            low, high = np.tanh(z + reach).tolist()
            low, high = max(min(low, value - margin), -1.0), min(max(high, value + margin), 1.0)
            return {"value": value, "low": low, "high": high, "p": None}
        if (count := np.count_nonzero(self.weights)) <= LEAST_FREEDOM:
            return UNKNOWN | {"value": value}
        # Both are ratios of sums, and closer to normal on a log scale.
        ratio = value if metric == "mae" else 1 - value
        error = np.sqrt(self.dependence * self._sum_of_squares(influence) * count / (count - 1))
        ends = ratio * np.exp(np.array([-1, 1]) * max(intervals.Z * error, margin) / (ratio or 1))
        low, high = (ends if metric == "mae" else 1 - ends[::-1]).tolist()
        if metric == "r2" and (r := self.estimate("r"))["value"] is not None:
            # It could gain as much as r could of the variance that is left.
            left = (1 - max(r["high"] or 0, 0) ** 2) / (1 - max(r["value"], 0) ** 2 + 1e-12)
            high = max(high, 1 - ratio * left)
            if r["value"] < 0 and self.dependence > 1 and not self.new_sites:
                high = max(high, 0.0)  # the final model then predicts little but the mean
        return {"value": value, "low": low, "high": high, "p": None}

    @classmethod
    def without_confounds(cls, methods: Sequence[Self], confounds: Floats) -> list[Self]:
        """Keep the residuals of scores and outcome, among those who have every confound."""
        if not confounds.size:
            return list(methods)
        if (complete := ~np.isnan(confounds).any(axis=1)).sum() <= LEAST_FREEDOM:
            return []
        given = [methods[0].labels, *(m.scores.mean(axis=0) for m in methods)]
        columns = linear_terms(np.transpose([OUTCOME.coded(x[complete]) for x in given]))
        model = ConfoundModel.for_scores(confounds[complete], columns[:, 0], columns[:, 1:])
        rests = np.zeros((columns.shape[1], len(confounds)))
        rests[:, complete] = model.residuals(columns).T.round(9)
        freedom = len(columns) - model.basis.shape[1]
        if freedom < LEAST_FREEDOM or rests[0].var() < LEAST_LEFT:
            return []
        kept = {"labels": rests[0], "weights": 1.0 * complete, "inflation": len(columns) / freedom}
        return [
            replace(m, scores=rest[None], strata=m.strata[:1], **kept).pooled()
            for m, rest in zip(methods, rests[1:], strict=True)
        ]

    def adjusted(self, confounds: Floats) -> Estimate:
        """Correlate the residuals of score and outcome: a generalised covariance test."""
        together = self.without_confounds([self], confounds)
        if not together or (r := together[0].value("r")) is None:
            return UNKNOWN.copy()
        z, error = together[0]._fisher(r)
        low, high = np.tanh(z + intervals.ONE_SIDED_Z * error * np.array([-1, 1])).tolist()
        return {"value": r, "low": low, "high": high, "p": float(ndtr(-z / error))}

    def statistic(self, metric: str) -> float | None:
        """Shrink r where the spread is uneven, which shuffled outcomes would not show."""
        if (value := self.value(metric)) is None or metric == "r2":
            return value
        return -value if metric == "mae" else value / self._unevenness(value) ** 0.5

    def curve(self) -> Scatter:
        predicted = self.predictions.mean(axis=0)
        return {"observed": self.labels.tolist(), "predicted": predicted.tolist()}

    @cached_property
    def _directions(self) -> Floats:
        """The scores and the outcomes, centred in each stratum, at a length of 1 in each repeat."""
        both = np.array(np.broadcast_arrays(self.scores, self.labels), float) * self.weights
        sizes = np.linalg.norm(both, axis=2, keepdims=True)
        for values in both:
            for row, strata in zip(values, self.strata, strict=True):
                means = np.bincount(strata, row) / np.bincount(strata, self.weights).clip(1)
                row -= means[strata] * self.weights
        lengths = np.linalg.norm(both, axis=2, keepdims=True)
        return both / np.where(lengths > 1e-9 * sizes, lengths, np.inf)

    @cached_property
    def _freedom(self) -> float:
        """Of Fisher's z: n − 3, less one for each further stratum."""
        strata = self.strata[0, self.weights > 0]
        return len(strata) - len(np.unique(strata)) - 2.0

    def _fisher(self, r: float) -> tuple[float, float]:
        """Give Fisher's z and its error, which relatives and uneven spread can only widen."""
        variance = self.dependence * self.inflation * self._unevenness(r) / self._freedom
        return np.arctanh(np.clip(r, -1 + 1e-9, 1 - 1e-9)), variance**0.5

    def _unevenness(self, r: float) -> float:
        """Give r's sandwich variance over its textbook one, and at least 1."""
        sandwich = self._sum_of_squares(self._influence("r", r)) * np.count_nonzero(self.weights)
        return max(float(sandwich) / (1 - r * r + 1e-9) ** 2, 1.0)

    def _losses(self, metric: str) -> tuple[Floats, Floats]:
        """Give each subject's part in the numerator and the denominator of `mae`, or of 1 − R²."""
        errors = self.predictions - self.labels
        if metric == "mae":
            return self.weights * np.abs(errors).mean(axis=0), self.weights
        weights, usual = self.weights, ((self.training_means - self.labels) ** 2).mean(axis=0)
        if self.ranking == "site":  # each site's own variance, so recognising it earns nothing
            sizes = np.bincount(self.sites, weights)[self.sites].clip(1)
            means = np.bincount(self.sites, weights * self.labels)[self.sites] / sizes
            usual = weights * (self.labels - means) ** 2 * sizes / (sizes - 1).clip(1)
            weights = weights * (np.bincount(self.sites, usual)[self.sites] > 1e-18 * means**2)
        return weights * (errors**2).mean(axis=0), weights * usual

    def _influence(self, metric: str, value: float) -> Floats:
        if metric == "r":
            a, b = self._directions
            return (a * b - value * (a * a + b * b) / 2).mean(axis=0)
        losses, usual = self._losses(metric)
        parts = losses - value * usual if metric == "mae" else (1 - value) * usual - losses
        return parts / usual.sum()

    def _sum_of_squares(self, parts: Floats) -> float:
        return float((np.bincount(self.families, parts) ** 2).sum())

    def _margin_over_sites(self, metric: str, influence: Floats) -> float:
        if not self.new_sites:
            return 0.0
        by_site = np.bincount(self.sites, influence)[np.bincount(self.sites, self.weights) > 0]
        within = self.dependence * self._sum_of_squares(influence)
        return intervals.margin_over_sites(by_site.astype(float), within)
