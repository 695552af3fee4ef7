import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime, minimize, minimize_scalar
from scipy.special import softmax
from sklearn.svm import SVC

from psyfold.solvers.gate import fit_gate, gate_gradient, gate_values
from psyfold.solvers.logistic import with_intercept
from psyfold.solvers.simplemkl import fit_mix
from psyfold.solvers.svm import solve_weighted


def kernels_of(left, right):
    return np.ascontiguousarray(np.exp(-0.25 * (left.T[:, :, None] - right.T[:, None, :]) ** 2))


def dual_optimum(gram, y):
    peer = SVC(C=4, kernel="precomputed", tol=1e-10).fit(gram, y)
    a, rows = peer.dual_coef_[0], peer.support_
    return np.abs(a).sum() - a @ gram[np.ix_(rows, rows)] @ a / 2


@pytest.fixture
def simulated():
    random = np.random.default_rng(3)
    y, covariates = np.tile([1.0, -1.0], 22), random.normal(size=(44, 2))
    informative = np.column_stack([covariates[:, 0] > 0, covariates[:, 0] <= 0])
    features = random.normal(size=(44, 2)) + y[:, None] * informative
    return kernels_of(features, features), with_intercept(covariates), y


def textbook_objective(theta, kernels, design, y):
    eta = softmax(theta.reshape(2, 3) @ design.T, axis=0)
    return dual_optimum(sum(np.outer(e, e) * k for e, k in zip(eta, kernels, strict=True)), y)


def test_gradient_matches_finite_differences(simulated):
    kernels, design, y = simulated
    theta, a = np.random.default_rng(0).normal(size=(2, 3)) / 2, np.zeros(44)
    eta = gate_values(theta, design.T.copy())
    objective, _, outputs = solve_weighted(kernels, eta, y, np.full(44, 4.0), a, 1e-10)
    assert objective == pytest.approx(textbook_objective(theta, *simulated), rel=1e-7)
    numerical = approx_fprime(theta.ravel(), textbook_objective, 1e-5, *simulated)
    assert gate_gradient(outputs, eta, design.T.copy(), a).ravel() == pytest.approx(
        numerical, abs=2e-3
    )


def test_gate_reaches_the_optimum_that_scipy_finds(simulated):
    def penalised(theta):
        return textbook_objective(theta, *simulated) / 4 + (theta**2).sum() / 2

    theta = np.zeros((2, 3))
    fit_gate(*simulated, np.full(44, 4.0), 4.0, 1.0, theta, np.zeros(44))
    best = minimize(penalised, np.zeros(6), options={"eps": 1e-5, "gtol": 1e-2})
    assert penalised(theta) <= best.fun * 1.001
    assert theta[0, 1] > 0.3  # the first feature is informative where the first covariate is high


def test_mix_reaches_the_optimum_that_scipy_finds(simulated):
    kernels, _, y = simulated
    mix, objective, _ = fit_mix(kernels, y, np.full(44, 4.0), np.zeros(44))
    best = minimize_scalar(
        lambda d: dual_optimum(d * kernels[0] + (1 - d) * kernels[1], y), bounds=(0, 1)
    )
    assert objective == pytest.approx(best.fun, rel=1e-4)
    assert mix == pytest.approx([best.x, 1 - best.x], abs=5e-3)


@pytest.fixture
def reference(shared):
    return lambda name: pd.read_csv(shared / f"reference/comkl/{name}.tsv", sep="\t", index_col=0)


def z_scored(reference, n):
    train, test = reference(f"train_n{n}"), reference("test")
    columns = ["thickness", "volume", "age", "interval"]
    scaled = [(t[columns] - train[columns].mean()) / train[columns].std() for t in (train, test)]
    return *(table.to_numpy() for table in scaled), train.y.to_numpy(float, copy=True)


def test_objective_and_gradient_match_lmkl(reference):
    train, _, y = z_scored(reference, 44)
    kernels, design = kernels_of(train[:, :2], train[:, :2]), with_intercept(train[:, 2:])
    eta, a = (
        gate_values(np.ascontiguousarray(reference("gate_fixed")), design.T.copy()),
        np.zeros(44),
    )
    objective, _, outputs = solve_weighted(kernels, eta, y, np.full(44, 4.0), a, 1e-10)
    assert objective == pytest.approx(reference("summary").objective["fixed_softmax_n44"], abs=1e-9)
    assert a * y == pytest.approx(reference("fixed_softmax_n44.alpha").alpha.to_numpy(), abs=1e-5)
    expected = reference("fixed_softmax_n44.gradient").to_numpy()
    assert gate_gradient(outputs, eta, design.T.copy(), a) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("n", [44, 200])
def test_mix_matches_simplemkl(reference, n):
    train, test, y = z_scored(reference, n)
    a = np.zeros(n)
    mix, objective, bias = fit_mix(kernels_of(train[:, :2], train[:, :2]), y, np.full(n, 4.0), a)
    final = reference(f"simplemkl_p2_n{n}.objective").iloc[-1]
    assert objective == pytest.approx(final.objective, rel=1e-5)
    assert mix == pytest.approx([final.weight_thickness, final.weight_volume], abs=1e-3)
    scores = mix @ (kernels_of(test[:, :2], train[:, :2]) @ a) + bias
    assert scores == pytest.approx(reference(f"simplemkl_p2_n{n}.decision").decision, abs=5e-3)
