import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from psyfold.errors import InputError
from psyfold.solvers.logistic import fit_logistic, with_intercept
from psyfold.solvers.svm import TOLERANCE, linear_svms, solve_svm


def problem(seed, n, width):
    random = np.random.default_rng(seed)
    y = np.where(np.arange(n) % 3 == 0, 1.0, -1.0)
    return random.normal(size=(n, width)) + 0.4 * y[:, None], y, random.uniform(0.2, 2, n)


@given(
    seed=st.integers(0, 999),
    n=st.integers(4, 120),
    width=st.sampled_from([1, 3, 60]),
    cost=st.sampled_from([1 / 32, 1, 16]),
    linear=st.booleans(),
)
def test_matches_scikit_learn(seed, n, width, cost, linear):
    X, y, weights = problem(seed, n, width)
    gram, a = X @ X.T if linear else rbf_kernel(X), np.zeros(n)
    objective, bias = solve_svm(gram, y, cost * weights, a, 1e-8)

    peer = SVC(C=cost, kernel="precomputed", tol=1e-8).fit(gram, y, sample_weight=weights)
    theirs = np.zeros(n)
    theirs[peer.support_] = peer.dual_coef_[0]
    assert objective == pytest.approx(y @ theirs - theirs @ gram @ theirs / 2, rel=1e-6)
    assert gram @ a + bias == pytest.approx(peer.decision_function(gram), abs=5e-3)
    assert abs(a.sum()) < 1e-9
    assert np.all((a * y >= 0) & (a * y <= cost * weights + 1e-12))


def test_repeated_subjects_with_both_labels_are_solved():
    X, y, _ = problem(0, 30, 1)
    X = np.sign(X)
    a = np.zeros(30)
    bias = solve_svm(X @ X.T, y, np.full(30, 4.0), a, 1e-6)[1]
    peer = SVC(C=4, kernel="linear", tol=1e-8).fit(X, y)
    assert X @ X.T @ a + bias == pytest.approx(peer.decision_function(X), abs=1e-4)


def test_each_subset_gets_the_svm_of_its_own_features():
    X, y, weights = problem(1, 40, 30)
    subsets = np.random.default_rng(1).random((8, 30)) < 0.5
    subsets[3], subsets[5] = False, subsets[4]
    slopes, biases = (each[:, 0] for each in linear_svms(X[None], subsets[:, None], y, weights))
    assert not slopes[3].any()
    assert biases[3] == 0
    for k in (0, 1, 2, 4, 5, 6, 7):
        columns = X[:, subsets[k]]
        peer = SVC(kernel="linear", tol=1e-7).fit(columns, y, sample_weight=weights)
        assert X @ slopes[k] + biases[k] == pytest.approx(peer.decision_function(columns), abs=5e-3)


@pytest.mark.parametrize(("width", "ridge"), [(2, 1.0), (25, 0.01)])
def test_logistic_regression_matches_scikit_learn(width, ridge):
    X, y, weights = problem(2, 40, width)
    peer = LogisticRegression(C=1 / ridge, tol=1e-12, solver="newton-cg").fit(X, y, weights)
    expected = [*peer.intercept_, *peer.coef_[0]]
    assert fit_logistic(with_intercept(X), y, weights, ridge) == pytest.approx(expected, abs=1e-4)


def test_a_problem_that_cannot_be_solved_gives_a_message():
    y = np.array([1.0, -1.0, 1.0, -1.0])
    with pytest.raises(InputError, match="did not converge"):
        solve_svm(np.zeros((4, 4)), y, np.full(4, 1e300), np.zeros(4), TOLERANCE)


def test_subjects_who_reach_their_bounds_together_stay_feasible():
    """Far-apart subjects with equal bounds all tie. Strong duality then checks the optimum."""
    random = np.random.default_rng(0)
    for _ in range(1500):
        n = random.integers(10, 80)
        y = np.where(random.permutation(n) < random.integers(2, n // 2), 1.0, -1.0)
        bounds = random.choice([0.01, 0.3, 1]) * n / (n + y * y.sum())
        a = y * bounds * random.integers(2)
        objective, bias = solve_svm(np.eye(n), y, bounds, a, 1e-8)
        assert abs(a.sum()) < 1e-9
        primal = a @ a / 2 + bounds @ np.maximum(1 - y * (a + bias), 0)
        assert primal == pytest.approx(objective)
