"""A study that predicts a number. All data are simulated."""

import re
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import yaml

from psyfold.commands.check import check
from psyfold.errors import InputError
from psyfold.study.loading import load_study
from psyfold.workflow.plan import plan_study

PANSS = ["61,5", "n/a", "999", "unknown", *(f"{40 + 7 * k % 31},0" for k in range(16))]


@pytest.fixture
def study_file(tmp_path):
    """Two visits of 20 people. At the second, only every other one has a PANSS."""
    people = pd.DataFrame({"participant_id": [f"s{k:02}" for k in range(20)] * 2})
    people["visit"], people["group"] = np.repeat([1, 2], 20), [*"AABB"] * 10
    people["PANSS"] = [*PANSS, *("" if k % 2 else f"{30 + k},0" for k in range(20))]
    people[["left", "right", "response"]] = np.random.default_rng(0).normal(9, 1, (40, 3))
    people.to_csv(tmp_path / "people.csv", sep=";", decimal=",", index=False)
    table = {"kind": "morphometry", "format": "table", "path": "people.csv"}

    def write(cohort, **analyses):
        settings = {
            "cohort": {"table": "people.csv", "visit": "visit"} | cohort,
            "analyses": {
                name: keys if "kind" in keys else table | {"features": {"all": "left"}} | keys
                for name, keys in analyses.items()
            },
        }
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
        return tmp_path / "study.yaml"

    return write


def plans(file):
    return plan_study(load_study(file))


def outcomes(plan):
    return dict(zip(plan.cohort["ids"], plan.cohort["labels"], strict=True))


GROUPS = {"label": "group", "positive": "A", "negative": "B"}


def test_an_outcome_is_read_at_one_visit_and_never_borrowed_from_another(study_file):
    file = study_file({"outcome": "panss"}, a={}, b={"label_visit": 2}, c={"timepoint": "followup"})
    first, second, measured = plans(file).values()
    assert outcomes(first)["s00"] == 61.5 and outcomes(first)["s05"] == 47
    assert first.exclusions == {
        "s01": "no outcome",
        "s02": "no outcome at the visit that was measured",
        "s03": "no outcome",
    }
    assert outcomes(second) == outcomes(measured) == {f"s{k:02}": 30 + k for k in range(0, 20, 2)}
    assert "predicts panss: mean 39, SD 6.055, from 30 to 48" in check(file)


@pytest.mark.parametrize(
    ("cohort", "number", "groups"),
    [(GROUPS, {"outcome": "PANSS"}, {}), ({"outcome": "PANSS"}, {}, GROUPS)],
)
def test_an_analysis_overrides_what_the_cohort_predicts(study_file, cohort, number, groups):
    fusion = {"kind": "fusion", "of": ["a", "c"]}
    right = number | {"features": {"all": "right"}}
    a, b, _, both = plans(study_file(cohort, a=number, b=groups, c=right, both=fusion)).values()
    assert outcomes(a) == outcomes(both) and outcomes(a)["s00"] == 61.5
    assert set(b.cohort["labels"]) == {0, 1} and len(b.cohort["ids"]) == 20
    assert (a.settings.methods, b.settings.methods) == (["adaptive"], ["adaptive", "co-mkl"])


@pytest.mark.parametrize(
    ("cohort", "analysis", "audited"),
    [
        (GROUPS, {}, ["group"]),
        (GROUPS | {"confounds": "Group"}, {}, ["Group"]),
        (GROUPS, {"include": {"group": "A"}}, []),
        ({"label": "PANSS"}, {}, []),
    ],
)
def test_an_outcome_across_groups_is_audited_for_them(study_file, cohort, analysis, audited):
    people = plans(study_file(cohort, a={"outcome": "PANSS"} | analysis))["a"].cohort
    groups = ["AABB"[int(subject[1:]) % 4] for subject in people["ids"]]
    assert people["confounds"] == dict.fromkeys(audited, groups)


def test_a_wildcard_takes_nothing_that_the_study_predicts(study_file):
    everything = {"features": {"all": "*"}}
    analyses = {"a": everything | {"outcome": "PANSS"}, "b": {"outcome": "right"}}
    file = study_file({"label": "response"}, **analyses)
    assert plans(file)["a"].found.recipe["names"] == ["left"]


@pytest.mark.parametrize(
    ("cohort", "analysis", "message"),
    [
        (GROUPS | {"outcome": "PANSS"}, {}, "cannot go with `label`, `positive` and `negative`"),
        (GROUPS, {"outcome": "PANSS", "positive": "B"}, "cannot go with `positive`"),
        ({"outcome": "PANSS"}, {"methods": ["ridge", "svm"]}, "`svm` can only classify"),
        ({"outcome": "group"}, {}, "'A'.*number"),
        ({"outcome": "PANS"}, {}, "Did you mean 'PANSS'"),
        ({"outcome": "left"}, {}, "'left' is the outcome, so it cannot be a feature"),
        ({"outcome": "PANSS", "confounds": "PANSS"}, {}, "is the outcome, so it cannot be a conf"),
        ({"outcome": "PANSS"}, {"validation": {"outer": 18}}, "There are 17 subjects"),
        ({"outcome": "PANSS"}, {"prevalence": 0.1}, "`prevalence`"),
    ],
)
def test_mistakes_are_named(study_file, cohort, analysis, message):
    with pytest.raises(InputError, match=message):
        plans(study_file(cohort, a=analysis))


def words_of(path):
    text = ZipFile(path).read("word/document.xml").decode() if path.suffix == ".docx" else None
    return re.sub(r'(?s)<style.*?</style>|src="[^"]*"|<w:[^>]*>', "", text or path.read_text())


@pytest.mark.slow
def test_a_whole_study_and_its_model_on_new_subjects(simulated):
    study = simulated("--subjects", 36, "--format", "timeseries", "--effect", 4)
    people = study.table("participants.tsv")
    number = people.participant_id.str[4:].astype(int)
    people["severity"] = 40 + 30 * (people.diagnosis == "SCHZ") + number % 7
    people["centre"], people["dose"], people["wave"] = "c" + (number % 2).astype(str), number, "x"
    people.loc[number > 24, "wave"] = "y"
    people.to_csv(study.folder / "participants.tsv", sep="\t", index=False)
    cohort = {"table": "participants.tsv", "visit": "session", "confounds": ["age", "sex"]}
    cohort |= {"time": {"column": "days", "unit": "days"}, "site": "centre", "correlates": "dose"}
    study.configure(
        cohort=cohort | {"outcome": "severity", "external": {"wave": "y"}},
        validation={"outer": 3, "permutations": 10},
        analyses__atrophy__remedies=["combat", "overlap"],
        analyses__both={"kind": "fusion", "of": ["rest", "atrophy"], "covariates": []},
    )
    assert "rest: severity in 24 participants" in study.run()
    metrics = study.table("results/rest/metrics.tsv").query("method == 'adaptive'")
    assert list(metrics.metric) == ["r", "r2", "mae"] and (metrics.p < 0.1).all()

    model = "results/rest/models/adaptive.npz"
    people.drop(columns="severity").to_csv(study.folder / "new.tsv", sep="\t", index=False)
    study.configure("new.yaml", cohort=cohort | {"table": "new.tsv", "include": {"wave": "y"}})
    study.psyfold("predict", model, "new.yaml", "--out", "new", "--harmonise")
    folders = ("results/rest/external", "new")
    known, unknown = (study.table(f"{folder}/predictions.tsv") for folder in folders)
    assert (known.observed - known.predicted).abs().mean() < 10
    assert known.predicted.equals(unknown.predicted) and unknown.observed.isna().all()

    pages = ["results/report.html", "results/methods.md", "results/manuscript.docx"]
    for page in pages + [f"{f}/{name}" for f in folders for name in ("report.html", "methods.md")]:
        text = words_of(study.folder / page).replace("patients and the public", "")
        assert not re.findall(r"(?i).{0,50}\b(?:patients|controls|AUC|ROC|classifier)\b", text)
