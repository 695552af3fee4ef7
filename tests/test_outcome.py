"""A continuous outcome, from Python. All data are simulated."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error
from sklearn.utils.estimator_checks import check_estimator

import psyfold
from psyfold.errors import InputError
from psyfold.evaluation.dataset import Dataset
from psyfold.evaluation.folds import Design, HeldOut, fit_folds
from psyfold.evaluation.procedure import Procedure
from psyfold.methods.weights import decorrelating_weights
from psyfold.prediction.harmonising import _shifted
from psyfold.statistics.targets import metrics_of
from psyfold.study.target import OUTCOME


def cohort(seed, n=40, effect=1.0, width=6):
    random = np.random.default_rng(seed)
    z, age = random.normal(size=(2, n))
    X = random.normal(size=(n, width))
    X[:, 0] += effect * z
    return X, 70 + 12 * z, age


def rows_of(result, method="adaptive"):
    return result.predictions.query("method == @method").sort_values("participant_id")


def figures(result, method="adaptive"):
    return result.metrics.query("method == @method").set_index("metric").value


def test_the_metrics_follow_from_the_predictions():
    X, y, _ = cohort(0, effect=3)
    result = psyfold.evaluate(X, y, continuous=True, outer=5)
    rows, metrics = rows_of(result), figures(result)
    assert sorted(rows.observed) == sorted(y)
    means = [rows.observed[rows.fold != fold].mean() for fold in rows.fold]
    squares = [((rows.observed - guess) ** 2).sum() for guess in (rows.predicted, means)]
    assert metrics.r == pytest.approx(pearsonr(rows.observed, rows.score)[0])
    assert metrics.r2 == pytest.approx(1 - squares[0] / squares[1]) and metrics.r2 > 0.7
    assert metrics.mae == pytest.approx(mean_absolute_error(rows.observed, rows.predicted))
    assert result.finding == "unaudited"


@pytest.mark.parametrize("unit", [1e-7, 1e5])
def test_the_outcomes_unit_changes_nothing_else(unit):
    X, y, age = cohort(1)
    y += 8 * age
    plain, scaled = (psyfold.evaluate(X, k * y, age, continuous=True, outer=4) for k in (1, unit))
    for method in ("adaptive", "confounds", "combined"):
        np.testing.assert_allclose(
            figures(scaled, method) / [1, 1, unit], figures(plain, method), rtol=1e-4
        )
    np.testing.assert_allclose(scaled.regions.difference, plain.regions.difference, rtol=1e-5)
    assert scaled.verdict == plain.verdict


def test_regions_are_slopes_for_one_sd_of_the_outcome():
    X, y, age = cohort(2, n=80)
    regions = psyfold.evaluate(X, y, age, continuous=True, outer=4).regions
    design = np.column_stack([y / y.std(), age, np.ones(80)])
    slopes, squares = np.linalg.lstsq(design, X)[:2]
    np.testing.assert_allclose(regions.difference, slopes[0] / np.sqrt(squares / 77), atol=1e-6)
    assert (regions.p < 0.05).tolist() == [True] + [False] * 5


def test_imaging_that_only_follows_a_curve_in_age_or_the_site_adds_nothing():
    X, y, age = cohort(3, n=120, effect=0)
    site = np.arange(120) % 3
    X, y = X + (age**2 + site)[:, None], y + 12 * (age**2 + site)
    result = psyfold.evaluate(X, y, age, site, continuous=True, outer=5)
    assert result.finding == "confounded" and figures(result).r > 0.4
    X[:, 0] += (y - 12 * (age**2 + site)) / 4
    result = psyfold.evaluate(X, y, age, site, continuous=True, outer=5)
    assert result.finding == "adds"
    assert figures(result, "combined").r2 > figures(result, "confounds").r2 + 0.1


@pytest.mark.parametrize("outer", [5, "site"])
def test_recognising_the_site_earns_no_r2(outer):
    X, y, age = cohort(3, n=121, effect=0)
    site = np.append(np.arange(120) % 4, 4)
    X, y = X + 3 * site[:, None], y + 20 * site
    result = psyfold.evaluate(X, y, age, site, outer=outer, continuous=True)
    rows = rows_of(result).query("site != '4'")  # a site of one has no spread to explain
    spreads = rows.groupby("site")["observed"].transform("var")
    expected = 1 - ((rows.observed - rows.predicted) ** 2).sum() / spreads.sum()
    assert figures(result).r2 == pytest.approx(expected)
    assert result.metrics.query("metric == 'r2'").value.max() < 0.05


@pytest.mark.parametrize("sites", [1, 5])
def test_r_on_noise_is_not_dragged_below_zero(sites):
    def r(seed):
        (X, y, _), site = cohort(seed, n=20, effect=0), np.arange(20) % sites
        known = {"target": OUTCOME, "sites": site.astype(str)}
        subjects = Dataset.of(X + 5 * np.eye(6)[site], y, np.zeros(6, int), **known)
        held_out = HeldOut.of(fit_folds(subjects, Procedure("ridge"), Design()))
        return metrics_of(subjects, held_out, "loo").value("r")

    assert abs(np.mean([r(seed) for seed in range(40)])) < 0.1


@pytest.mark.parametrize("method", ["adaptive", "ridge"])
@pytest.mark.parametrize("remedies", [(), ("combat", "regress", "overlap")])
def test_nothing_about_a_held_out_subject_reaches_the_model(method, remedies):
    X, y, age = cohort(4)
    known = {"covariates": age[:, None], "confounds": age[:, None], "target": OUTCOME}
    subjects = Dataset.of(X, y, np.zeros(6, int), sites=np.array(["a", "b"] * 20), **known)

    def first_fold(people):
        return next(fit_folds(people, Procedure(method, remedies=remedies), Design(5)))

    before, changed = first_fold(subjects), subjects[np.arange(40)]
    changed.labels[before.test] = 1e4
    np.testing.assert_equal(asdict(HeldOut.of([first_fold(changed)])), asdict(HeldOut.of([before])))
    for table in (changed.features, changed.covariates, changed.confounds):
        table[before.test] = 50
    np.testing.assert_equal(asdict(first_fold(changed).classifier), asdict(before.classifier))


def test_a_permutation_test_counts_a_small_error_as_good():
    X, y, _ = cohort(5)
    subjects = Dataset.of(X, y, np.zeros(6, int), target=OUTCOME)
    good, bad = (metrics_of(subjects, HeldOut.without_folds(s), "loo") for s in (y + X[:, 1], -y))
    assert all(good.statistic(metric) > bad.statistic(metric) for metric in ("r", "r2", "mae"))


def test_predictions_bend_only_for_a_curved_outcome():
    X, y, _ = cohort(9, n=1200, effect=4)
    straight = psyfold.AdaptiveRegressor().fit(X[:200], y[:200])
    assert straight.classifier_.model.bend is None
    skewed = np.exp((y - 70) / 20)
    line = LinearRegression().fit(X[:200], skewed[:200]).score(X[200:], skewed[200:])
    bent = psyfold.AdaptiveRegressor().fit(X[:200], skewed[:200])
    assert bent.score(X[200:], skewed[200:]) > line + 0.05


@pytest.mark.filterwarnings("error")
def test_an_outcome_that_is_constant_in_a_fold_is_predicted_as_that_constant():
    X, _, age = cohort(10)
    rows = rows_of(psyfold.evaluate(X, np.eye(40)[3], covariates=age, continuous=True, outer=4))
    assert rows.query("observed == 1").predicted.tolist() == [0] and rows.score.notna().all()


def test_a_site_with_another_mean_outcome_is_not_harmonised():
    outcomes = np.append(np.arange(20.0), np.nan)
    assert _shifted("a", outcomes, 11) is None
    assert "has a mean outcome of 9.5" in _shifted("a", outcomes, 20)


def test_relatives_widen_the_interval():
    X, y, _ = cohort(5, n=30)
    twins = Dataset.of(np.tile(X, (3, 1)), np.tile(y, 3), np.zeros(6, int), target=OUTCOME)
    scores = HeldOut.without_folds(twins.features[:, 1])
    apart, related = (
        metrics_of(people, scores, "loo").estimate("r")
        for people in (twins, replace(twins, families=np.arange(90) % 30))
    )
    assert related["high"] - related["low"] > 1.4 * (apart["high"] - apart["low"])


def test_weights_take_the_correlation_out():
    random = np.random.default_rng(6)
    y = OUTCOME.coded(random.exponential(size=200))
    columns = random.normal(size=(200, 2)) + 0.6 * y[:, None]
    weights = decorrelating_weights(y, columns)
    assert np.abs(np.cov(y, columns.T, aweights=weights)[0, 1:]).max() < 0.01


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": "svm"}, "SVM can only classify"),
        ({"y": ["a", "b"] * 20}, "y must hold only numbers"),
        ({"y": np.ones(40)}, "is 1 for every subject"),
        ({"y": 3 - 2 * cohort(7)[0][:, 4]}, "'4' is the outcome under another name"),
        ({"continuous": False}, "set continuous=True"),
    ],
)
def test_mistakes_are_named(change, message):
    X, y, _ = cohort(7)
    with pytest.raises(InputError, match=message):
        psyfold.evaluate(**{"X": X, "y": y, "continuous": True} | change)


def test_the_regressor_follows_scikit_learns_rules():
    results = check_estimator(psyfold.AdaptiveRegressor(), on_skip=None)
    assert "passed" in {result["status"] for result in results}


def test_the_regressor_reads_a_reference_by_column_name():
    random, names = np.random.default_rng(8), [f"m{k}" for k in range(12)]
    frame = pd.DataFrame(random.normal(size=(500, 12)) + 2 * random.normal(size=(500, 1)))
    frame.columns = names
    y = 50 + 10 * (frame.m0 - frame.m1)
    model = psyfold.AdaptiveRegressor(reference=frame[200:][names[::-1]]).fit(frame[:60], y[:60])
    assert model.classifier_.model.referenced.all()
    assert model.score(frame[60:200], y[60:200]) > 0.7
