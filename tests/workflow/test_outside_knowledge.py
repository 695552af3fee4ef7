"""`reference` and `expected`, from the study file to the jobs and the result. Data is simulated."""

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import roc_auc_score

import psyfold
from psyfold.errors import InputError
from psyfold.knowledge.reference import built_in
from psyfold.knowledge.study_file import requests_of
from psyfold.study.loading import load_study
from psyfold.workflow.graph import add_jobs
from psyfold.workflow.plan import check_contents, plan_study
from psyfold.workflow.planner import Planner

NAMES = [key.name for key in built_in().keys[:30]]
EFFECT = pd.Series(np.linspace(-0.8, 0.4, 30), NAMES)
Y = np.arange(40) % 2


def people(seed):
    noise = np.random.default_rng(seed).normal(size=(40, 232)) @ built_in().loadings[:30].T
    ids = pd.Index([f"sub-{k:02}" for k in range(40)], name="participant_id")
    return pd.DataFrame(2.5 + 0.1 * (noise + np.outer(Y, EFFECT)), ids, NAMES).round(4)


@pytest.fixture
def study(tmp_path):
    people(0).assign(group=np.where(Y, "P", "C")).to_csv(tmp_path / "cohort.csv")
    people(1).to_csv(tmp_path / "others.csv")
    EFFECT.rename("difference").to_csv(tmp_path / "effects.csv", index_label="feature")

    def load(external=None, **keys):
        analysis = {"kind": "morphometry", "format": "table", "path": "cohort.csv"}
        analysis |= {"features": {"thickness": "lh_*"}, "methods": "adaptive"} | keys
        cohort = {"table": "cohort.csv", "label": "group", "positive": "P", "negative": "C"}
        content = {
            "cohort": cohort | {"external": external or {}},
            "analyses": {"anatomy": analysis},
        }
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(content))
        return load_study(tmp_path / "study.yaml")

    return load


@pytest.mark.parametrize("file", ["others.csv", "effects.csv"])
def test_the_content_of_each_file_is_in_the_folds_fingerprint_and_the_provenance(
    study, tmp_path, file
):
    def jobs():
        planner = Planner(tmp_path / "results")
        settings = study(reference="others.csv", expected="effects.csv")
        add_jobs(planner, settings, plan_study(settings))
        return {job.step: job for job in planner.jobs.values()}

    before = jobs()
    assert str(tmp_path / file) in before["features"].given
    (tmp_path / file).write_text((tmp_path / file).read_text().replace("4", "5"))
    after = jobs()
    assert all(before[step].name != after[step].name for step in ("fold", "model", "provenance"))


def test_the_methods_name_no_visit_where_there_are_none(study):
    assert plan_study(study())["anatomy"].about["sentences"][0].endswith("from a table.")


def test_the_built_in_reference_is_the_default_but_not_for_a_change(study):
    assert requests_of(study(), "anatomy")[""].reference == "auto"
    for keys in ({"timepoint": "change"}, {"reference": "none"}, {"methods": "ridge"}):
        assert not requests_of(study(**keys), "anatomy")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"expected": "results/anatomy/regions.tsv"}, "among this study's own results"),
        ({"expected": "efects.csv"}, "efects.csv does not exist"),
        ({"expected": "effects.csv", "methods": "ridge"}, "no effect without `adaptive`"),
        ({"expected": "others.csv"}, "cannot give expected effects"),
        ({"reference": "cohort.csv"}, "has subjects of this cohort: sub-00"),
    ],
)
def test_check_names_each_mistake(study, keys, message):
    with pytest.raises(InputError, match=message):
        check_contents(plan_study(study(**keys)))


@pytest.mark.parametrize("key", ["reference", "expected"])
def test_nothing_may_be_known_from_the_external_subjects(study, tmp_path, key):
    theirs = people(3).rename(index=lambda name: name.replace("sub", "new"))
    both = pd.concat([people(0).assign(wave=1), theirs.assign(wave=2)])
    both.assign(group=[*"CP"] * 40).to_csv(tmp_path / "cohort.csv")
    check_contents(plan_study(study({"wave": 2}, reference="others.csv", expected="effects.csv")))
    effects = (theirs[Y == 1].mean() - theirs[Y == 0].mean()) / theirs.std()
    given = theirs if key == "reference" else effects.rename("difference").rename_axis("feature")
    given.to_csv(tmp_path / "theirs.csv")
    with pytest.raises(InputError, match=r"cohort.external.*this cohort"):
        check_contents(plan_study(study({"wave": 2}, **{key: "theirs.csv"})))


def test_a_result_says_what_was_known_and_cannot_be_its_own_expected_effects():
    X, age = people(0), np.random.default_rng(2).normal(size=40) + Y
    X = X.add(0.05 * age**2, axis=0)
    settings = {"confounds": pd.DataFrame({"age": age}), "outer": 2}
    result = psyfold.evaluate(X, Y, expected=EFFECT, reference="none", **settings)
    alone = roc_auc_score(Y, (X / X.std()) @ EFFECT)
    assert result.metrics.query("method == 'expected'").value.item() == pytest.approx(alone)
    assert "effects expected from other" in result.summary["methods"]["adaptive"]["text"][-1]
    with pytest.raises(InputError, match="computed from these subjects"):
        psyfold.evaluate(X, Y, expected=result.regions, **settings)


def test_evaluate_uses_the_built_in_reference_by_name():
    knowledge = psyfold.evaluate(people(0), Y, outer=2).summary["knowledge"]
    assert "all 30 features in 2,103 unlabelled people" in knowledge["sentences"][0]
    assert not knowledge["reference_unused"]
