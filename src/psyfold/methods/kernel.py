"""CO-MKL (Squarcina et al.) and its comparators: SVMs on weighted sums of RBF kernels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from psyfold import solvers
from psyfold.arrays import Flags, Floats
from psyfold.methods.base import Explanation, Method, Options, Point, Predictors, axis
from psyfold.solvers.logistic import with_intercept

COSTS = (1.0, 4.0, 16.0, 64.0)
GAMMAS = (1 / 64, 1 / 16, 1 / 4)
# J falls as the gate piles onto any one kernel, which wastes the others. Shrinking the column of
# ones to a quarter makes the penalty on the gate's intercepts 16 times that on its slopes.
INTERCEPT_SCALE = 0.25
_GATE_TEXT = (
    "Multiple kernel learning with covariates (CO-MKL; [@comkl]) has a kernel for each feature "
    "set, and weighs the kernels for each participant by a softmax gate on the covariates, learned "
    "together with the SVM."
)
_COMPARATOR_TEXTS = {
    ("single", "ignored"): "has one kernel on all measures and ignores the covariates",
    ("single", "residuals"): "has one kernel on the measures' residuals from the covariates",
    ("single", "features"): "has one kernel on measures and covariates together",
    ("mixed", "residuals"): "is SimpleMKL ([@simplemkl]) on residuals from the covariates, with a "
    "kernel for each feature set",
    ("mixed", "features"): "is SimpleMKL ([@simplemkl]) with a kernel for each feature set and "
    "each covariate",
    ("gated", "gate"): "has no penalty on the gate and no overlap weights on the covariates",
}


@dataclass(frozen=True)
class KernelOptions(Options):
    costs: Sequence[float] | None = axis()
    gammas: Sequence[float] | None = axis()
    tuning: Literal["average", "nested"] = "nested"
    balance: bool = True
    gate_penalty: float = 1.0
    residuals: Literal["all", "controls"] = "all"

    def __post_init__(self) -> None:
        if not self.gate_penalty >= 0:
            raise ValueError("gate_penalty must be at least 0")


@dataclass(frozen=True)
class KernelModel:
    """A subject's score is Σ_m η_m(c)·(Σ_i duals[m, i]·k_m(x, x_i) + biases[m])."""

    slopes: Floats  # of the features on [1, covariates], which are subtracted
    scales: Floats
    members: Flags  # kernels by columns; the columns are the features, then the covariates
    training: Floats  # subjects by columns
    gammas: Floats
    gates: Floats  # θ: points, kernels, 1 + covariates
    duals: Floats  # points, kernels, training subjects
    biases: Floats  # points, kernels

    def scores(self, subjects: Predictors) -> Floats:
        columns = _columns(subjects, self.slopes, self.scales)
        distances = solvers.linalg.mean_squares(columns, self.training, self.members)
        etas = self._etas(subjects.covariates)
        outputs = np.empty(etas.shape)
        for gamma in set(self.gammas.tolist()):
            points, kernels = self.gammas == gamma, solvers.linalg.gaussians(distances, gamma)
            outputs[points] = (kernels @ self.duals[points].transpose(1, 2, 0)).transpose(2, 0, 1)
        return (etas * (outputs + self.biases[..., None])).sum(axis=1)

    def mean_gates(self, covariates: Floats) -> Floats:
        return self._etas(covariates).mean(axis=0).T

    def _etas(self, covariates: Floats) -> Floats:
        """Compute the gate's weights: points by kernels by subjects."""
        logits = self.gates @ with_intercept(covariates).T
        etas = np.exp(logits - logits.max(axis=1, keepdims=True))
        return etas / etas.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class KernelMethod(Method):
    title: str
    kernels: Literal["gated", "mixed", "single"]
    covariates: Literal["ignored", "gate", "residuals", "features"]
    published: bool = False  # no overlap weights and no penalty on the gate

    model = KernelModel
    options = KernelOptions

    def effective_keys(self, covariates: bool) -> list[str]:
        applies = {
            "balance": covariates and self.balances_covariates(KernelOptions()),
            "gate_penalty": self.kernels == "gated" and not self.published,
            "residuals": covariates and self.covariates == "residuals",
        }
        return [key for key in self.keys if applies.get(key, True)]

    def balances_covariates(self, options: KernelOptions) -> bool:
        return options.balance and self.covariates != "ignored" and not self.published

    def grid(self, options: KernelOptions, subjects: int) -> list[Point]:
        return [
            {"gamma": gamma, "cost": cost}
            for gamma in sorted(options.gammas or GAMMAS)
            for cost in sorted(options.costs or COSTS)
        ]

    def fit(
        self,
        subjects: Predictors,
        y: Floats,
        weights: Floats,
        points: list[Point],
        options: KernelOptions,
    ) -> KernelModel:
        design = with_intercept(subjects.covariates)
        slopes, scales = self._adjustment(subjects.features, design, y, options)
        training, members = _columns(subjects, slopes, scales), self._members(subjects)
        twinned = self.kernels == "gated" and len(members) == 1 and design.shape[1] > 1
        if twinned:  # a softmax over one kernel is 1, and would ignore the covariates
            members = np.repeat(members, 2, axis=0)
        distances = solvers.linalg.mean_squares(training, training, members)
        penalty = 0.0 if self.published else float(options.gate_penalty)
        design[:, 0] = INTERCEPT_SCALE if penalty else 1.0

        gammas, costs = np.array([[point["gamma"], point["cost"]] for point in points], float).T
        gates = np.zeros((len(points), len(members), design.shape[1]))
        biases, bounds = np.empty(gates.shape[:2]), costs[:, None] * weights
        alphas = y * bounds  # most subjects end at their bounds, and the classes' totals are equal
        etas, similarities = np.empty((2, *biases.shape, len(y)))
        for k, (gamma, cost) in enumerate(zip(gammas.tolist(), costs.tolist(), strict=True)):
            if k == 0 or gamma != gammas[k - 1]:
                kernels = solvers.linalg.gaussians(distances, gamma)
                similarities[k:] = kernels @ weights / len(y)
            if k:  # and mostly the same ones as at the point before
                alphas[k] = alphas[k - 1] / bounds[k - 1] * bounds[k]
            if twinned:
                gates[k] = solvers.gate.opposite_slopes(kernels[0], design, y, bounds[k])
            if self.kernels == "gated":
                etas[k], biases[k] = solvers.gate.fit_gate(
                    kernels, design, y, bounds[k], cost, penalty, gates[k], alphas[k]
                )
            else:
                mix, _, biases[k] = solvers.simplemkl.fit_mix(kernels, y, bounds[k], alphas[k])
                etas[k] = len(mix) * mix[:, None]  # an idle gate gives each kernel 1/len(mix)
        duals = etas * alphas[:, None]
        if self.kernels == "gated" and self.balances_covariates(options):
            # Kernels whose mean outputs differ let the gate score on the covariates alone.
            means = _imbalance(subjects, y) * (similarities * duals).sum(axis=2)
            biases += (means * (etas @ weights)).sum(axis=1, keepdims=True) / len(y) - means
        gates[..., 0] *= design[0, 0]
        return KernelModel(slopes, scales, members, training, gammas, gates, duals, biases)

    def explain(self, model: KernelModel) -> Explanation:
        gated = self.kernels == "gated" and model.gates.shape[2] > 1  # by a covariate
        return Explanation(gates=model.mean_gates if gated else None)

    def text(self, options: KernelOptions, covariates: bool) -> list[str]:
        gated = self.kernels == "gated"
        sentences = {
            "Support vector machines (SVMs) with cost C used Gaussian kernels exp(−γd), d being "
            "the mean squared difference over a kernel's measures.": True,
            _GATE_TEXT: gated,
            "Where there was a single feature set, the gate weighed two copies of its kernel, "
            "which extends the original.": gated and covariates,
            "Unlike the original, CO-MKL was fitted with a quadratic penalty of weight "
            f"{options.gate_penalty:g} on the gate's slopes, and 16 times that on its "
            "intercepts.": gated and not self.published,
            f'"{self.title}" {_COMPARATOR_TEXTS[self.kernels, self.covariates]}.': not gated
            or self.published,
            "Residuals came from a linear regression on the covariates in the training "
            f"{'controls' if options.residuals == 'controls' else 'participants'}.": covariates
            and self.covariates == "residuals",
            "Each kernel's mean output was subtracted from CO-MKL's score, in proportion to the "
            "groups' largest standardised difference in a covariate, up to 1.": gated
            and covariates
            and self.balances_covariates(options),
        }
        return [sentence for sentence, applies in sentences.items() if applies]

    def _adjustment(
        self, features: Floats, design: Floats, y: Floats, options: KernelOptions
    ) -> tuple[Floats, Floats]:
        if self.covariates != "residuals":
            return np.zeros((design.shape[1], features.shape[1])), np.ones(features.shape[1])
        rows = y < 0 if options.residuals == "controls" else slice(None)
        slopes = np.linalg.lstsq(design[rows], features[rows])[0]
        spread = (features - design @ slopes).std(axis=0, ddof=1)
        return slopes, np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-8)

    def _members(self, subjects: Predictors) -> Flags:
        count, extra = subjects.blocks[-1] + 1, subjects.covariates.shape[1]
        owners = np.concatenate([subjects.blocks, count + np.arange(extra)])
        if self.covariates == "features":
            count += extra
        members = owners == np.arange(count)[:, None]
        return members.any(axis=0, keepdims=True) if self.kernels == "single" else members


def _imbalance(subjects: Predictors, y: Floats) -> float:
    """Measure the groups' largest difference in a covariate, in SDs, up to 1."""
    class_sizes = (len(y) + y * y.sum()) / 2
    gaps = (y / class_sizes) @ subjects.covariates
    return min(np.abs(gaps).max(initial=0.0), 1.0)


def _columns(subjects: Predictors, slopes: Floats, scales: Floats) -> Floats:
    residuals = subjects.features - (slopes[0] + subjects.covariates @ slopes[1:])
    return np.concatenate([residuals * scales, subjects.covariates], axis=1)
