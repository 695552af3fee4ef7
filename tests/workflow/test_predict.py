import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import roc_auc_score

from psyfold.commands.predict import predict
from psyfold.errors import InputError
from psyfold.evaluation.dataset import Dataset
from psyfold.evaluation.procedure import Procedure
from psyfold.evaluation.recognition import hashed
from psyfold.evaluation.saved import FORMAT_VERSION, SavedModel
from psyfold.features import Features
from psyfold.files import read_arrays, write_arrays

pytestmark = pytest.mark.xdist_group("predict")
MODEL, SITES_MODEL = "results/rest/models/mlmt-ts.npz", "results/a/models/ridge.npz"


@pytest.fixture(scope="module")
def study(small):
    study = small(analyses__rest__methods=["mlmt-ts"])
    study.run("rest/models/mlmt-ts.npz")
    return study


@pytest.fixture(scope="module")
def sites(study_at, tmp_path_factory):
    """Trained on sites a and b. Site c is older, and its scanner shifts every measure."""
    study, random = study_at(tmp_path_factory.mktemp("sites")), np.random.default_rng(0)
    labels, site = np.arange(120) % 2, np.repeat([*"abc"], 40)
    table = pd.DataFrame({"participant_id": [f"s{k:03}" for k in range(120)], "dx": labels})
    table["site"], table["age"] = site, random.normal(30 + 10 * (site == "c"), 5).round(1)
    table["sex"] = random.choice(["F", "M"], 120)
    measures = random.normal(20 + labels + 3 * (site == "c"), 1, (10, 120))
    study.subjects = table.assign(**{f"m{k}": own for k, own in enumerate(measures)})
    study.subjects[:80].to_csv(study.folder / "all.csv", index=False)
    cohort = {"table": "all.csv", "label": "dx", "positive": 1, "negative": 0, "site": "site"}
    analysis = {"kind": "morphometry", "format": "table", "path": "all.csv", "methods": "ridge"}
    settings = {
        "cohort": cohort | {"confounds": ["age", "sex"]},
        "analyses": {"a": analysis | {"features": {"m": "m?"}, "remedies": "combat"}},
        "validation": {"outer": 2},
    }
    (study.folder / "config.yaml").write_text(yaml.safe_dump(settings))
    study.run("a/metrics.tsv")
    return study


def score(sites, subjects, out, harmonise=False, model=SITES_MODEL, anchors=0):
    subjects.to_csv(sites.folder / "new.csv", index=False)
    sites.configure("new.yaml", cohort__table="new.csv", analyses__a__path="new.csv")
    predict(sites.folder / model, sites.folder / "new.yaml", out, 1, harmonise, anchors)
    return sites.table(out / "predictions.tsv"), (out / "report.html").read_text()


def test_the_report_is_about_the_new_subjects_alone(sites, tmp_path):
    subjects = sites.subjects.round(2).replace({"s000": "renamed", "F": "female"})
    predictions, page = score(sites, subjects, tmp_path)
    assert predictions.trained_on.tolist() == [1] * 80 + [0] * 40
    new, metrics = predictions[80:], sites.table(tmp_path / "metrics.tsv")
    auc = metrics.query("method == 'ridge' and metric == 'auc'").value.item()
    assert auc == pytest.approx(roc_auc_score(new.label, new.score))
    shifts = sites.table(tmp_path / "differences.tsv").set_index("name")
    assert shifts.training_mean["age"] == pytest.approx(subjects.age[:80].mean())
    assert shifts.new_mean["age"] == pytest.approx(subjects.age[80:].mean())
    assert (shifts.level["sex"], shifts.difference["m"] > 2) == ("M", True)
    for text in ("ROC curves", "confounds taken out", "It has not seen c.", "Cross-validated"):
        assert text in page


def test_a_new_site_is_harmonised_without_its_labels(sites, tmp_path):
    new = sites.subjects[80:]
    plain, _ = score(sites, new, tmp_path)
    assert plain.predicted.all()
    harmonised, page = score(sites, sites.subjects[60:], tmp_path, harmonise=True)
    assert (harmonised.predicted == harmonised.label)[20:].mean() > 0.8
    assert "the features of c were harmonised" in page
    unlabelled, _ = score(sites, new.drop(columns="dx"), tmp_path, harmonise=True)
    assert unlabelled.score.tolist() == pytest.approx(harmonised.score[20:].tolist())
    assert not (tmp_path / "roc.png").exists()


def test_a_site_with_few_patients_is_refused_unless_its_controls_anchor_it(sites, tmp_path):
    labels = (np.arange(200) % 10 == 0).astype(int)
    measures = np.random.default_rng(2).normal(23 + labels, 1, (10, 200))
    new = pd.DataFrame({f"m{k}": row for k, row in enumerate(measures)})
    new = new.assign(participant_id=new.index, dx=labels, site="c", age=30 + new.index % 7, sex="F")
    with pytest.raises(InputError, match=r"20 patients and 180 controls.*Use --anchor"):
        score(sites, new, tmp_path, harmonise=True)
    with pytest.raises(InputError, match="has 180 labelled controls"):
        score(sites, new, tmp_path, anchors=181)

    predictions, page = score(sites, new, tmp_path, anchors=20)
    anchors, rest = (predictions[predictions.anchor == k] for k in (1, 0))
    assert anchors.label.tolist() == [0] * 20 and "20 dx=0 are anchors" in page
    metrics = sites.table(tmp_path / "metrics.tsv").query("method == 'ridge'").set_index("metric")
    assert metrics.value["specificity"] == pytest.approx(
        1 - rest.query("label == 0").predicted.mean()
    )
    assert min(metrics.value["specificity"], metrics.value["sensitivity"]) > 0.8


def test_one_subject_and_a_model_without_its_profile(sites, tmp_path):
    model = shutil.copy(sites.folder / SITES_MODEL, tmp_path)
    namesake = sites.subjects[-1:].assign(participant_id="s000", dx=None)
    predictions, page = score(sites, namesake, tmp_path / "out", True, model)
    assert predictions.trained_on.tolist() == [0]
    for text in ("is not beside the model", "but other measures", "Not harmonised"):
        assert text in page


@pytest.mark.parametrize("same_people", [True, False])
def test_later_scans_of_the_training_subjects_count_in_no_metric(sites, tmp_path, same_people):
    """Strangers with the same ids, diagnoses, sites and ages still count."""
    later, random = sites.subjects.copy(), np.random.default_rng(1)
    for name in later.filter(regex=r"^m\d"):
        own = later[name] if same_people else random.normal(20 + 2 * later.dx, 1)
        later[name] = own + random.normal(0.3, 0.7, len(later))
    predictions, page = score(sites, later, tmp_path)
    assert predictions.trained_on.tolist() == [same_people] * 80 + [False] * 40
    assert ("taken for later scans" in page) == same_people


@pytest.mark.parametrize("shared", [1, 6])
def test_a_few_later_scans_count_in_no_metric(sites, tmp_path, shared):
    later, random = sites.subjects[80 - shared :].copy(), np.random.default_rng(1)
    later[[f"m{k}" for k in range(10)]] += random.normal(0, 0.7, (len(later), 10))
    predictions, _ = score(sites, later, tmp_path)
    assert predictions.trained_on.tolist() == [1] * shared + [0] * 40


def test_relatives_of_the_training_subjects_count_in_no_metric(sites, tmp_path):
    saved = SavedModel.load(sites.folder / SITES_MODEL)
    replace(saved, trainees=replace(saved.trainees, families=hashed(["f1"]))).save(
        tmp_path / "m.npz"
    )
    sites.subjects[80:].assign(home=np.repeat(["f1", "f2"], [2, 38])).to_csv(tmp_path / "new.csv")
    new = dict.fromkeys(["cohort__table", "analyses__a__path"], str(tmp_path / "new.csv"))
    sites.configure("new.yaml", cohort__family="home", **new)
    predict(tmp_path / "m.npz", sites.folder / "new.yaml", tmp_path / "out", 1)
    assert sites.table(tmp_path / "out/predictions.tsv").trained_on.tolist() == [1] * 2 + [0] * 38


def test_a_model_of_format_1_says_what_it_lacks(study, tmp_path):
    model = Path(__file__).parents[1] / "stored/format-1-series.npz"
    predict(model, study.folder / "config.yaml", tmp_path, 1)
    assert "this model is from psyfold 0.1" in (tmp_path / "report.html").read_text()


def test_a_studys_results_are_no_place_for_predictions(sites):
    for folder in ("results", "results/a"):
        with pytest.raises(InputError, match="another --out"):
            score(sites, sites.subjects, sites.folder / folder)


def refusal(study, **changes):
    study.configure("new.yaml", **changes)
    with pytest.raises(InputError) as error:
        predict(study.folder / MODEL, study.folder / "new.yaml", None, workers=1)
    return str(error.value)


def test_a_new_process_gives_the_scores_of_the_model_before_saving(study):
    table = Features.load(next(study.folder.rglob("_work/features/*/features.npz")))
    diagnoses = study.table("participants.tsv").groupby("participant_id").diagnosis.first()
    subjects = Dataset.of(table.values, (diagnoses == "SCHZ").to_numpy(int), table.block_of_column)
    classifier, _ = Procedure("mlmt-ts").fit(subjects, [0])

    study.configure("new.yaml", cohort__label=None, cohort__positive=None, cohort__negative=None)
    study.psyfold("predict", MODEL, "new.yaml")
    folder = "results/predict/new/rest-mlmt-ts"
    predictions = study.table(f"{folder}/predictions.tsv")
    assert predictions.score.to_numpy() == pytest.approx(classifier.scores(subjects), abs=1e-6)
    assert predictions.label.isna().all()
    assert not (study.folder / folder / "metrics.tsv").exists()


def test_training_subjects_count_in_no_metric(study, tmp_path):
    message = predict(study.folder / MODEL, study.folder / "config.yaml", tmp_path, workers=2)
    assert "12 have a training subject's data" in message
    assert study.table(tmp_path / "metrics.tsv").value.isna().all()


def test_a_model_with_remedies_survives_saving(study, tmp_path):
    noise = np.random.default_rng(0).normal(size=(30, 6))
    known = {
        "covariates": noise[:, 4:],
        "confounds": noise[:, 4:],
        "sites": np.repeat([*"abc"], 10),
    }
    subjects = Dataset.of(noise[:, :4], np.arange(30) % 2, np.arange(4) // 2, **known)
    classifier, _ = Procedure("co-mkl", remedies=["combat", "regress"]).fit(subjects, [0])
    description = SavedModel.load(study.folder / MODEL).description
    description["procedure"] = {"method": "co-mkl"}
    description["names"] = description["blocks"] = [*"abcd"]
    SavedModel(description, classifier).save(tmp_path / "model.npz")
    loaded = SavedModel.load(tmp_path / "model.npz").classifier
    assert loaded.scores(subjects).tolist() == classifier.scores(subjects).tolist()


def test_data_that_does_not_fit_is_refused(study):
    assert "bands" in refusal(study, analyses__rest__bands={"low": [0.01, 0.08]})
    for sidecar in (study.folder / "series").glob("*.json"):
        sidecar.unlink()
    assert "fitted at TR [2.0]" in refusal(study, analyses__rest__tr=1.5)
    for series in (study.folder / "series").glob("*.tsv"):
        series.with_suffix(".txt").write_text(series.read_text().replace("lh_", "another_"))
    assert "regions" in refusal(
        study, analyses__rest__path="series/{subject}.txt", analyses__rest__tr=2
    )


def test_other_files_and_newer_formats_are_refused(study, tmp_path):
    write_arrays(
        tmp_path / "new.npz",
        read_arrays(study.folder / MODEL) | {"format_version": FORMAT_VERSION + 1},
    )
    with pytest.raises(InputError, match="upgrade psyfold"):
        SavedModel.load(tmp_path / "new.npz")
    with pytest.raises(InputError, match="not a psyfold model"):
        SavedModel.load(study.folder / "participants.tsv")


@pytest.mark.parametrize("part", ["origin", "coding", "names", "procedure"])
def test_a_damaged_model_gives_a_message(study, tmp_path, part):
    arrays = read_arrays(study.folder / MODEL)
    description = json.loads(arrays["description"].item()) | {part: {}}
    write_arrays(tmp_path / "edited.npz", arrays | {"description": json.dumps(description)})
    (tmp_path / "cut.npz").write_bytes((study.folder / MODEL).read_bytes()[:-500])
    for name in ("edited.npz", "cut.npz"):
        with pytest.raises(InputError, match="damaged"):
            SavedModel.load(tmp_path / name)


def test_fold_jobs_import_nothing_heavy():
    code = (
        "import sys, psyfold.workflow.steps.fold, psyfold.workflow.steps.model; print(*sys.modules)"
    )
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "numpy" in modules
    assert not modules & {"sklearn", "pandas", "pydantic", "scipy.stats", "matplotlib"}
