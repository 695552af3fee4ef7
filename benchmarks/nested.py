"""Nested searches beside their textbook implementations, around scikit-learn's SVC."""

from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy.special import softmax
from sklearn.svm import SVC

from benchmarks import mlmt
from benchmarks.cohorts import default, measures, patches
from benchmarks.timing import seconds
from psyfold.evaluation.dataset import Dataset
from psyfold.evaluation.folds import Design, HeldOut, fit_folds
from psyfold.evaluation.preparation import Preparation
from psyfold.evaluation.procedure import Procedure
from psyfold.methods import selection
from psyfold.solvers import gate
from psyfold.solvers.mlmt import mlmt_path


def textbook_gate(kernels, design, y, bounds, cost, penalty, theta, a):
    """`fit_gate`'s BFGS, step for step, in NumPy."""

    def evaluate():
        eta = softmax(theta @ design.T, axis=0)
        gram = np.einsum("mi,mij,mj->ij", eta, kernels, eta)
        svm = SVC(kernel="precomputed").fit(gram, y, sample_weight=bounds)
        a[:] = 0
        a[svm.support_] = svm.dual_coef_[0]
        q = a * eta * (kernels @ (a * eta)[..., None])[..., 0]
        value = (a @ y - q.sum() / 2) / cost + penalty * (theta**2).sum() / 2
        gradient = -(q - eta * q.sum(axis=0)) @ design / cost + penalty * theta
        return value, gradient.ravel(), eta, svm.intercept_[0]

    value, gradient, eta, bias = evaluate()
    identity = np.eye(theta.size)
    inverse = identity / max(1, np.linalg.norm(gradient))
    while True:
        start, direction, length = theta.copy(), -inverse @ gradient, 1.0
        slope = direction @ gradient
        while True:
            theta[:] = start + length * direction.reshape(theta.shape)
            trial, new_gradient, eta, bias = evaluate()
            if trial <= value + 1e-4 * length * slope or length <= 1e-3:
                break
            length = max(0.1 * length, -0.5 * slope * length**2 / (trial - value - slope * length))
        if value - trial <= gate.RELATIVE_CHANGE * trial:
            return eta, bias
        step, change = length * direction, new_gradient - gradient
        if (curvature := step @ change) > 1e-10:
            left = identity - np.outer(step, change) / curvature
            inverse = left @ inverse @ left.T + np.outer(step, step) / curvature
        value, gradient = trial, new_gradient


def co_mkl(n: int, folds: int) -> dict[str, str | float]:
    cohorts = [
        measures(seed, n, effect) for seed, effect in enumerate(("none", "plain", "switching"), 50)
    ]

    def scores() -> np.ndarray:
        controls = slice(0, 2 * folds, 2)  # whose folds share no fit
        runs = (fit_folds(each, default("co-mkl"), Design(), controls) for each in cohorts)
        return np.concatenate([HeldOut.of(run).scores for run in runs])

    ours, mine = seconds(scores, 3)
    with patch.object(gate, "fit_gate", textbook_gate):
        textbook, theirs = seconds(scores)
    return {
        "nested CO-MKL": f"n = {n}",
        "ms a fold": 1000 * ours / len(mine),
        "with SVC": 1000 * textbook / len(mine),
        "ratio": textbook / ours,
        "median score difference": np.median(np.abs(mine - theirs)),
    }


def paper_search(seed: int) -> dict[str, str | float]:
    """One outer fold is timed for psyfold, and one of its 22 training sets for the textbook."""
    values, depth = mlmt.PAPER
    options = {"lambdas": values.tolist(), "betas": values.tolist(), "levels": range(1, depth + 1)}
    subjects, procedure = (
        patches(seed, 46, "sparse"),
        Procedure("mlmt-ts", options | {"tuning": "nested"}, inner="loo"),
    )
    Procedure("mlmt-ts").fit(subjects, [0])
    ours, _ = seconds(lambda: next(fit_folds(subjects, procedure, Design())))

    train = subjects[np.arange(42)]
    sample, y = Preparation.fit_apply(train, (), 0)[1], 2.0 * train.labels - 1
    data, solving = selection.screen(sample, y, np.ones(42)), []

    def by_spg(X, target, lambdas, betas, solver):
        least = mlmt.objectives(X, target, mlmt_path(X, target, lambdas, betas), lambdas, betas)
        time, path = seconds(
            partial(mlmt.stopped_spg, X, target, lambdas, betas, least, len(values) ** 2)
        )
        solving.append(time)
        return path

    with patch("psyfold.solvers.mlmt.mlmt_path", by_spg):
        selected = selection.by_sparse_levels(data, procedure.grid(42), "spg")
    svm, bands = (
        SVC(kernel="linear"),
        [(X, c) for point in selected for X, c in zip(data.X, point, strict=True)],
    )
    svms, _ = seconds(
        lambda: [svm.fit(X[:, c], y).decision_function(X[:1, c]) for X, c in bands if c.any()]
    )
    textbook = 22 * (solving[0] + svms)
    # Two folds share each training set, inner or outer, and the textbook is given that too.
    return {
        "the paper's nested search": f"{len(data.patches)} screened patches",
        "CPU min for 46 folds": 23 * ours / 60,
        "SPG with SVC": 23 * textbook / 60,
        "ratio": textbook / ours,
    }


def permuted_fold(method: str, name: str, subjects: Dataset) -> dict[str, str | float]:
    """Permutations are leave-one-out folds on noise, thousands of times over."""
    time, _ = seconds(lambda: HeldOut.of(fit_folds(subjects, Procedure(method), Design())), 5)
    return {"a fold on noise": method, "features": name, "ms": 1000 * time / len(subjects)}


def run() -> Iterator[dict[str, str | float]]:
    for paper, name, subjects in (
        ("mlmt-ts", "4 × 2,464 patches", patches(3, 46, "none")),
        ("co-mkl", "2 measures", measures(3, 44, "none")),
    ):
        yield from (
            permuted_fold(method, name, subjects) for method in (paper, "adaptive", "ridge")
        )
    yield from (co_mkl(44, 8), co_mkl(200, 2))
    yield paper_search(60)
