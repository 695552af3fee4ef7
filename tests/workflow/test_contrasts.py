"""Each analysis may compare groups of its own."""

import json
from unittest.mock import Mock

import pandas as pd
import pytest
import yaml

from psyfold.errors import InputError
from psyfold.simulate.study import simulate
from psyfold.study.loading import study_from
from psyfold.workflow import costs, runner
from psyfold.workflow.graph import add_jobs
from psyfold.workflow.plan import plan_study
from psyfold.workflow.planner import Planner
from psyfold.workflow.steps import subject

REST = {"kind": "fmri", "format": "timeseries", "path": "series/{subject}.tsv"}


@pytest.fixture(scope="module")
def study_with(tmp_path_factory):
    """Six people a group. One with bipolar disorder ran longer, which changes the padding."""
    simulate(folder := tmp_path_factory.mktemp("contrasts"), subjects=18, format="timeseries")
    people = pd.read_csv(folder / "participants.tsv", sep="\t")
    number = people.participant_id.str[4:].astype(int)
    people["diagnosis"] = number.mod(3).map({0: "BD", 1: "SCHZ", 2: "CONTROL"})
    people["sex"] = number.mod(2).map({0: "F", 1: "M"})
    people.to_csv(folder / "participants.tsv", sep="\t", index=False)
    series = [pd.read_csv(folder / f"series/sub-00{n}.tsv", sep="\t") for n in (3, 4)]
    pd.concat([series[0], series[1][::-1]]).to_csv(
        folder / "series/sub-003.tsv", sep="\t", index=False
    )
    settings = yaml.safe_load((folder / "config.yaml").read_text())

    def study(cohort={}, **analyses):  # noqa: B006
        full = {name: own if "kind" in own else REST | own for name, own in analyses.items()}
        changes = {"analyses": full, "cohort": settings["cohort"] | cohort}
        return study_from(settings | changes, folder / "config.yaml")

    return study


def patients(plan):
    return {int(s[4:]) for s, y in zip(plan.cohort["ids"], plan.cohort["labels"], strict=True) if y}


def test_three_groups_are_three_analyses_that_measure_nobody_twice(study_with):
    study = study_with(a={}, b={"positive": "BD"}, c={"negative": "BD"})
    add_jobs(planner := Planner(study.results), study, plans := plan_study(study))
    assert [{n % 3 for n in patients(plan)} for plan in plans.values()] == [{1}, {0}, {1}]
    assert [len(plan.cohort["ids"]) for plan in plans.values()] == [12, 12, 12]
    assert sum(job.step == "subject" for job in planner.jobs.values()) == 18


def test_another_label_is_no_confound_of_itself_and_has_no_others(study_with):
    sex = {"label": "sex", "positive": "F", "negative": "M"}
    plans = plan_study(study_with({"others": "BD"}, a={}, sex=sex, b={"positive": "BD"}))
    assert patients(plans["sex"]) == set(range(2, 19, 2))
    assert "sex" not in plans["sex"].cohort["confounds"] and "sex" in plans["a"].cohort["confounds"]
    assert [bool(plan.others) for plan in plans.values()] == [True, False, False]


def test_validation_is_the_studys_but_for_the_keys_given(study_with):
    study = study_with(a={}, b={"validation": {"outer": 3}})
    study = study.model_copy(update={"validation": study.validation.model_copy(update={"seed": 4})})
    for each in (study, study_from(study.resolved(), None)):
        found = [plan.validation for plan in plan_study(each).values()]
        assert [(own.outer, own.seed) for own in found] == [("loo", 4), (3, 4)]


def test_a_fusion_takes_its_parts_contrast(study_with):
    both, bipolar = {"kind": "fusion", "of": ["a", "b"]}, {"positive": "BD"}
    study = study_with(a=bipolar, b=bipolar | {"measure": "connectivity"}, both=both)
    assert {n % 3 for n in patients(plan_study(study)["both"])} == {0}
    with pytest.raises(InputError, match="its parts predict different things"):
        study_with(a={}, b=bipolar, both=both)


def test_mistakes_name_the_analysis(study_with):
    with pytest.raises(InputError, match=r"In b: .* is 'BP', which `positive` names"):
        plan_study(study_with(a={}, b={"positive": "BP"}))
    with pytest.raises(InputError, match=r"analyses\.a\.validation\.outer: write auto"):
        study_with(a={"validation": {"outer": "ten"}})


def test_many_brief_subjects_share_jobs_and_are_still_measured_once(study_with, monkeypatch):
    monkeypatch.setattr(costs, "_MOST_SINGLY", 10)
    monkeypatch.setattr(costs, "_IN_A_SHARE", 6)
    study = study_with(a={}, b={"positive": "BD"})
    add_jobs(planner := Planner(study.results), study, plan_study(study))
    shares = [job.settings["scans"] for job in planner.jobs.values() if job.step == "subject"]
    assert len(shares) == 3 and sum(map(len, shares)) == 18
    for key, path in planner.measurements.items():
        *_, name, number, _ = path.split("/")
        assert planner.jobs[name].settings["scans"][int(number)] == json.loads(key)[-1]


def test_a_warm_process_gets_a_steps_own_arguments(monkeypatch):
    calls = []
    monkeypatch.setattr(subject, "warm_up", lambda source: calls.append(source))
    monkeypatch.setattr(runner, "gc", Mock())
    runner.warm_up([".", "subject", "a", "--given", "{}", "--destination", "null", "--source", "1"])
    assert calls == [1]
