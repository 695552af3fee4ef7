"""The two papers' methods as estimators."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from psyfold.arrays import Flags, Floats, Integers
from psyfold.estimators.base import (
    BinaryEstimator,
    ProcedureClassifier,
    band_of_column,
    column_numbers,
)
from psyfold.evaluation.dataset import Dataset
from psyfold.evaluation.preparation import Scaler
from psyfold.evaluation.procedure import Procedure
from psyfold.methods.base import Predictors
from psyfold.methods.selection import screen, summed_levels

Axis = float | Sequence[float] | None


class MLMTSelector(SelectorMixin, BinaryEstimator):
    """Select features by MLMT-TS.

    Parameters
    ----------
    n_bands : int
        X holds this many bands of one width, side by side.
    lambda1, beta1 : float
        The first level's penalties on the distance between bands' weights, and on their ℓ1 norm.
    levels : int
        How many levels are summed.
    solver : {"admm", "spg"}
        "spg" is the paper's far slower method.

    Attributes
    ----------
    coef_ : ndarray of shape (n_bands, features of one band)
        W, for z-scored features.
    """

    def __init__(
        self,
        n_bands: int = 1,
        *,
        lambda1: float = 0.5,
        beta1: float = 2.0,
        levels: int = 5,
        solver: str = "admm",
    ) -> None:
        self.n_bands = n_bands
        self.lambda1 = lambda1
        self.beta1 = beta1
        self.levels = levels
        self.solver = solver

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, labels = self._training_data(X, y)
        sample = Predictors(Scaler.fit_apply(X)[1], band_of_column(X, self.n_bands), X[:, :0])
        data = screen(sample, 2.0 * labels - 1, np.ones(len(X)))
        _axis("levels", self.levels, least=1)
        point = {"lambda": self.lambda1, "beta": self.beta1, "levels": self.levels}
        self.coef_ = np.zeros((self.n_bands, X.shape[1] // self.n_bands))
        self.coef_[:, data.patches] = summed_levels(data, [point], self.solver)[0]
        return self

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.coef_.ravel() != 0


class _TunedClassifier(ProcedureClassifier):
    tuning: str
    inner: int | str
    random_state: int

    def _learn(self, subjects: Dataset) -> None:
        _choice("tuning", self.tuning, "average", "nested")
        method, options = self._method()
        procedure = Procedure(method, options | {"tuning": self.tuning}, inner=self.inner)
        self.classifier_, search = procedure.fit(subjects, [self.random_state or 0], calibrate=True)
        self.best_params_ = search.points[search.merits.argmax()] if search else None

    def _method(self) -> tuple[str, dict[str, Any]]:
        raise NotImplementedError


class MLMTClassifier(_TunedClassifier):
    """Classify by screening, MLMT-TS and a linear SVM for each band.

    Parameters
    ----------
    n_bands, solver
        As in `MLMTSelector`.
    lambda1, beta1, levels : number, list of numbers or None
        The grid; see `MLMTSelector`. None takes the workflow's default.
    ensemble : {"mean", "vote"}
        How the bands' SVMs are combined.
    whole_brain : float
        The share of the score from an SVM on all features. The published method has none.
    tuning : {"average", "nested"}
        Whether the grid's scores are averaged, or an inner cross-validation chooses one point.
    inner : int or "loo"
        The inner folds.
    random_state : int
        Seeds the inner folds.

    Attributes
    ----------
    best_params_ : dict or None
        The grid point that the inner loop chose.
    """

    def __init__(
        self,
        n_bands: int = 1,
        *,
        lambda1: Axis = None,
        beta1: Axis = None,
        levels: int | Sequence[int] | None = None,
        solver: str = "admm",
        ensemble: str = "mean",
        whole_brain: float | None = 0.0,
        tuning: str = "average",
        inner: int | str = 5,
        random_state: int = 0,
    ) -> None:
        self.n_bands = n_bands
        self.lambda1 = lambda1
        self.beta1 = beta1
        self.levels = levels
        self.solver = solver
        self.ensemble = ensemble
        self.whole_brain = whole_brain
        self.tuning = tuning
        self.inner = inner
        self.random_state = random_state

    def _subjects(self, X: Floats, labels: Integers) -> Dataset:
        return Dataset.of(X, labels, band_of_column(X, self.n_bands))

    def _method(self) -> tuple[str, dict[str, Any]]:
        return "mlmt-ts", {
            "lambdas": _axis("lambda1", self.lambda1, least=0),
            "betas": _axis("beta1", self.beta1, least=0),
            "levels": _axis("levels", self.levels, least=1),
            "solver": self.solver,
            "ensemble": _choice("ensemble", self.ensemble, "mean", "vote"),
            "whole_brain": self.whole_brain,
        }


class _KernelClassifier(_TunedClassifier):
    covariates: Sequence[int]
    kernels: Sequence[Sequence[int]] | None
    C: Axis
    gamma: Axis
    balance: bool

    def _subjects(self, X: Floats, labels: Integers) -> Dataset:
        (covariates,) = column_numbers(X, "covariates", [self.covariates])
        kernels = column_numbers(X, "kernels", self.kernels or [])
        kernels = kernels or list(np.setdiff1d(np.arange(X.shape[1]), covariates)[:, None])
        if not kernels or not all(map(len, kernels)):
            raise ValueError(f"A kernel is left without a column; X has {X.shape[1]} feature(s).")
        blocks = np.repeat(np.arange(len(kernels)), list(map(len, kernels)))
        return Dataset.of(
            X[:, np.concatenate(kernels)], labels, blocks, covariates=X[:, covariates]
        )

    def _options(self, **more: Any) -> dict[str, Any]:
        costs, gammas = _axis("C", self.C, least=1e-12), _axis("gamma", self.gamma, least=1e-12)
        return {"costs": costs, "gammas": gammas, "balance": self.balance, **more}


class COMKLClassifier(_KernelClassifier):
    """Classify by CO-MKL, in which covariates weigh each subject's kernels.

    Parameters
    ----------
    covariates : list of int
        The columns that feed the gate.
    kernels : list of lists of int, optional
        The columns of each RBF kernel. By default every other column has its own.
    C, gamma : float, list of floats or None
        The grid of costs and kernel widths. None takes the workflow's default.
    balance : bool
        Whether subjects have overlap weights on the covariates.
    gate_penalty : float
        The ridge penalty on the gate. With `balance=False`, 0 is the published method.
    tuning : {"average", "nested"}
        Whether the grid's scores are averaged, or an inner cross-validation chooses one point.
    inner : int or "loo"
        The inner folds.
    random_state : int
        Seeds the inner folds.

    Attributes
    ----------
    best_params_ : dict or None
        The grid point that the inner loop chose.
    """

    def __init__(
        self,
        covariates: Sequence[int] = (),
        *,
        kernels: Sequence[Sequence[int]] | None = None,
        C: Axis = None,
        gamma: Axis = None,
        balance: bool = True,
        gate_penalty: float = 1.0,
        tuning: str = "nested",
        inner: int | str = 5,
        random_state: int = 0,
    ) -> None:
        self.covariates = covariates
        self.kernels = kernels
        self.C = C
        self.gamma = gamma
        self.balance = balance
        self.gate_penalty = gate_penalty
        self.tuning = tuning
        self.inner = inner
        self.random_state = random_state

    def _method(self) -> tuple[str, dict[str, Any]]:
        _axis("gate_penalty", self.gate_penalty, least=0)
        return "co-mkl", self._options(gate_penalty=self.gate_penalty)


class SimpleMKLClassifier(_KernelClassifier):
    """Classify by SimpleMKL, an SVM on the best mix of RBF kernels.

    Parameters
    ----------
    covariates : list of int
        The columns that are regressed out of the others.
    kernels, C, gamma, balance, tuning, inner, random_state
        As in `COMKLClassifier`, which also describes `best_params_`.
    """

    def __init__(
        self,
        covariates: Sequence[int] = (),
        *,
        kernels: Sequence[Sequence[int]] | None = None,
        C: Axis = None,
        gamma: Axis = None,
        balance: bool = True,
        tuning: str = "nested",
        inner: int | str = 5,
        random_state: int = 0,
    ) -> None:
        self.covariates = covariates
        self.kernels = kernels
        self.C = C
        self.gamma = gamma
        self.balance = balance
        self.tuning = tuning
        self.inner = inner
        self.random_state = random_state

    def _method(self) -> tuple[str, dict[str, Any]]:
        return "mkl", self._options()


def _axis(name: str, given: Axis, least: float) -> list[Any] | None:
    if given is None:
        return None
    values = np.ravel(given)
    if not (len(values) and np.isfinite(values).all() and values.min() >= least):
        raise ValueError(f"{name} must be at least {least:g}, not {given!r}.")
    return values.tolist()


def _choice(name: str, given: str, *choices: str) -> str:
    if given not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {given!r}.")
    return given
