import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import psyfold

N = 120
RANDOM = np.random.default_rng(0)
Y, IDS = np.arange(N) % 2, [f"sub-{k}" for k in range(N)]
PEOPLE = pd.DataFrame({"age": RANDOM.normal(Y), "sex": [*"FFMM" * (N // 4)]}, IDS)
X = pd.DataFrame(RANDOM.normal(size=(N, 6)) + Y[:, None], IDS)


def auc_of(result, method):
    return result.metrics.set_index(["method", "metric"]).value[method, "auc"]


def test_it_writes_nothing_and_its_auc_follows_from_its_predictions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = psyfold.evaluate(X[:60], Y[:60], PEOPLE[:60], methods=["ridge", "co-mkl"])
    assert result.finding == "adds"
    assert list(result.metrics.method.unique()) == ["ridge", "co-mkl", "confounds", "combined"]
    for method, rows in result.predictions.query("method in ['ridge', 'co-mkl']").groupby("method"):
        assert auc_of(result, method) == pytest.approx(roc_auc_score(rows.label, rows.score))
    assert not list(tmp_path.iterdir())


def test_rows_are_matched_by_index_or_else_by_position():
    plain = psyfold.evaluate(X.to_numpy(), Y, PEOPLE, outer=3)
    shuffled = psyfold.evaluate(
        X, pd.Series(Y, IDS)[::-1], PEOPLE.sample(frac=1, random_state=0), outer=3
    )
    assert shuffled.verdict == plain.verdict
    assert set(shuffled.predictions.participant_id) == set(IDS)


def test_controls_are_not_taken_for_the_patients_by_the_alphabet():
    with pytest.raises(ValueError, match="positive='ASD'"):
        psyfold.evaluate(X, np.where(Y, "ASD", "TD"))


@pytest.mark.parametrize(
    ("patients", "controls", "positive"),
    [("ASD", "TD", "ASD"), (1, 2, 1), ("SCZ", "HC", None), (2, 1, None)],
)
def test_the_patients_have_the_named_label_or_else_the_greater(patients, controls, positive):
    y = np.where(Y, patients, controls)
    result = psyfold.evaluate(X, y, positive=positive, methods="ridge", outer=2)
    assert (result.regions.difference > 0).all()
    assert result.summary["names"]["contrast"]["positive"].endswith(str(patients))


@pytest.mark.parametrize(
    ("subjects", "patients", "folds"), [(200, 100, 200), (201, 100, 10), (201, 6, 6)]
)
def test_folds_are_chosen_by_size(subjects, patients, folds):
    features = np.random.default_rng(0).normal(size=(subjects, 2))
    result = psyfold.evaluate(features, np.arange(subjects) < patients, methods="ridge")
    assert result.predictions.fold.nunique() == folds


def test_site_effects_alone_leave_the_auc_at_chance():
    aucs = []
    for seed in range(12):
        random, site = np.random.default_rng(seed), np.arange(60) % 3
        labels = np.arange(60) // 3 < 4 + 6 * site
        features = random.normal(size=(60, 20)) + random.normal(size=(3, 20))[site]
        result = psyfold.evaluate(features, labels, site=site, methods="ridge")
        rows = result.predictions.query("method == 'ridge'")
        sites = [own for _, own in rows.groupby("site")]
        within = np.average(
            [roc_auc_score(own.label, own.score) for own in sites],
            weights=[len(own) * own.label.var(ddof=0) for own in sites],
        )
        assert auc_of(result, "ridge") == pytest.approx(within)
        assert "within sites" in result.verdict
        aucs.append([within, roc_auc_score(rows.label, rows.score)])
    within, pooled = np.mean(aucs, axis=0)
    assert 0.43 < within < 0.57 and pooled > 0.65


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"y": Y[1:]}, "120 rows, but y has 119"),
        ({"y": np.arange(N) % 3}, "two values"),
        ({"y": np.where(Y, 1, np.nan)}, "y has a missing value"),
        ({"X": PEOPLE}, "only numbers"),
        ({"X": np.tile(X[:60], (2, 1))}, "hold the same data.*0 and 60"),
        ({"X": X.assign(group=Y)}, "the label under another name"),
        ({"confounds": PEOPLE.rename(index=str.upper)}, "same subjects"),
        ({"methods": ["rigde"]}, "Did you mean 'ridge'"),
        ({"outer": "site"}, "needs `site`"),
        ({"outer": 1}, "number of folds from 2"),
        ({"outer": 70}, "at least 70 of each"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        psyfold.evaluate(**{"X": X, "y": Y} | mistake)


@pytest.mark.parametrize("case", ["age-by-sex", "age-of-999", "scanners-coded-1-to-8"])
def test_cases_in_which_imaging_adds_nothing(shared, case):
    people, measures = (
        pd.read_csv(shared / "cases" / case / f"{name}.tsv", sep="\t", index_col=0)
        for name in ("participants", "measures")
    )
    result = psyfold.evaluate(measures, people.pop("group") == "PAT", people, outer=3)
    assert result.finding != "adds"
