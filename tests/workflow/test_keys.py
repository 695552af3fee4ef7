"""Every key of the study file reaches the job that it is for."""

import copy

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import yaml

from psyfold.errors import InputError
from psyfold.simulate.study import simulate
from psyfold.study import schema
from psyfold.study.loading import study_from
from psyfold.workflow.graph import add_jobs
from psyfold.workflow.plan import plan_study
from psyfold.workflow.planner import Planner
from psyfold.workflow.steps import simulate as simulation

pytestmark = pytest.mark.xdist_group("keys")
# A key, another value for it, and the step whose jobs that must change.
REACHES = [
    ("paper", True, "paper"),
    ("names", {"age": "Age"}, "report"),
    ("cohort.table", "fewer.tsv", "fold"),
    ("cohort.label", "other_diagnosis", "fold"),
    ("cohort.positive", ["SCHZ", "SIBLING"], "fold"),
    ("cohort.negative", ["CONTROL", "SIBLING"], "fold"),
    ("cohort.others", "SIBLING", "fold"),
    ("analyses.sizes.reference", "none", "features"),
    ("cohort.prevalence", 0.1, "summary"),
    ("cohort.external", {"scanner": 1}, "external"),
    ("analyses.glm.prevalence", 0.1, "summary"),
    ("cohort.confounds", "age", "summary"),
    ("cohort.correlates", "dose", "summary"),
    ("cohort.site", "scanner", "fold"),
    ("cohort.family", "family", "fold"),
    ("cohort.sex", "scanner", "summary"),
    ("cohort.time.column", "twice", "fold"),
    ("cohort.time.unit", "months", "fold"),
    ("cohort.motion", "dose", "summary"),
    ("cohort.include", {"age": {"max": 45}}, "fold"),
    ("cohort.exclude", {"participant_id": "sub-002"}, "fold"),
    ("cohort.decimal", ",", "summary"),
    ("cohort.categories", "dose", "summary"),
    ("cohort.quantities", "scanner", "summary"),
    ("analyses.series.label", "other_diagnosis", "fold"),
    ("analyses.glm.positive", ["SCHZ", "SIBLING"], "fold"),
    ("analyses.glm.negative", ["CONTROL", "SIBLING"], "fold"),
    ("analyses.glm.prevalence", 0.1, "model"),
    ("analyses.glm.validation", {"outer": 2}, "fold"),
    ("analyses.rest.methods", "lasso", "fold"),
    ("analyses.rest.covariates", "age", "fold"),
    ("analyses.rest.include", {"age": {"max": 45}}, "fold"),
    ("analyses.rest.exclude", {"participant_id": "sub-002"}, "fold"),
    ("analyses.rest.remedies", "regress", "fold"),
    ("analyses.rest.fold_jobs", 2, "fold"),
    ("analyses.rest.tuning", "nested", "fold"),
    ("analyses.rest.solver", "spg", "fold"),
    ("analyses.rest.ensemble", "vote", "fold"),
    ("analyses.rest.whole_brain", 0.5, "fold"),
    *((f"analyses.rest.grid.{axis}", 3, "fold") for axis in ("lambdas", "betas", "levels")),
    ("analyses.rest.mask", "half.nii.gz", "subject"),
    ("analyses.rest.bands", {"low": [0.01, 0.08]}, "subject"),
    ("analyses.rest.max_frequency", 0.25, "subject"),
    ("analyses.rest.drop_volumes", 7, "subject"),
    ("analyses.rest.smoothing", 4, "subject"),
    ("analyses.rest.nuisance", "motion6", "subject"),
    ("analyses.rest.max_mean_fd", 0.3, "features"),
    ("analyses.rest.min_coverage", 0.5, "features"),
    ("analyses.rest.atlas", "mask.nii.gz", "summary"),
    ("analyses.named.atlas_labels", "labels.txt", "summary"),
    ("analyses.series.measure", "connectivity", "subject"),
    ("analyses.series.tr", 1.9, "subject"),
    ("analyses.atrophy.features", {"thickness": "lh_insula_thickness"}, "features"),
    ("analyses.atrophy.timepoint", "baseline", "features"),
    ("analyses.tabled.zeros", "missing", "features"),
    ("analyses.atrophy.adjust", {"volume": "dose"}, "features"),
    ("analyses.atrophy.balance", False, "fold"),
    ("analyses.atrophy.gate_penalty", 2, "fold"),
    ("analyses.glm.residuals", "controls", "fold"),
    *((f"analyses.atrophy.grid.{axis}", 3, "fold") for axis in ("costs", "gammas")),
    ("analyses.both.of", ["series", "atrophy"], "features"),
    ("validation.outer", 4, "fold"),
    ("validation.inner", 2, "fold"),
    ("validation.repeats", 2, "fold"),
    ("validation.rebalance", False, "fold"),
    ("validation.permutations", 10, "summary"),
    ("validation.seed", 1, "fold"),
    ("simulate.folder", "there", "simulate"),
    ("simulate.format", "maps", "simulate"),
    *((f"simulate.{key}", 8, "simulate") for key in ("subjects", "seed", "effect", "voxel_size")),
    ("simulate.volumes", 99, "simulate"),
]
# Keys that say how to find or read the input, with a value under which it cannot be.
READS = [
    ("cohort.outcome", "dose", "outcome"),
    ("analyses.glm.outcome", "dose", "classif"),
    ("analyses.atrophy.expected", "nowhere.tsv", "nowhere.tsv"),
    ("cohort.id", "nobody", "no column 'nobody'"),
    ("cohort.visit", "never", "no column 'never'"),
    ("cohort.folder", "nowhere", "no column 'nowhere'"),
    ("cohort.sheets", "none", "sheet"),
    ("cohort.label_visit", "never", "at 'never'"),
    ("analyses.glm.label_visit", "never", "never"),
    ("analyses.series.values", "covariance", "`values` has no effect"),
    ("analyses.series.uncensored", "perhaps", "boolean"),
    ("analyses.rest.kind", "morphometry", "format"),
    ("analyses.rest.format", "raw", "raw BIDS"),
    ("analyses.rest.path", "nowhere", "nowhere"),
    ("analyses.rest.task", "nback", "nback"),
    ("analyses.rest.space", "MNIInfant", "MNIInfant"),
    ("analyses.rest.session", "9", "'9'"),
    ("analyses.rest.entities", {"acq": "mb8"}, "mb8"),
    ("analyses.series.layout", "regions-by-time", "a region in each column"),
]
# The workflow's tests cover `results`; the others hold further keys.
SECTIONS = {"results", "cohort", "analyses", "validation", "simulate", "time", "grid"}


@pytest.fixture(scope="module")
def fingerprints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    simulate(folder, subjects=22, voxel_size=12, volumes=60)
    simulate(folder / "regional", subjects=22, format="timeseries")
    for sidecar in folder.glob("regional/series/*.json"):
        sidecar.unlink()
    (folder / "mask.nii.gz").write_bytes(next(folder.rglob("*_mask.nii.gz")).read_bytes())
    brain = nib.load(folder / "mask.nii.gz")
    half = np.asarray(brain.dataobj) * (np.indices(brain.shape)[0] < 8).astype(np.uint8)
    nib.Nifti1Image(half, brain.affine).to_filename(folder / "half.nii.gz")
    (folder / "labels.txt").write_text("1 Brain\n")
    people = pd.read_csv(folder / "participants.tsv", sep="\t")
    number = people.participant_id.str[4:].astype(int)
    people["diagnosis"] = people.diagnosis.where(number > 1, "SIBLING")
    people["other_diagnosis"] = people.diagnosis.replace({"SCHZ": "CONTROL", "CONTROL": "SCHZ"})
    people = people.assign(
        dose=number % 4 / 10 + 0.1,
        scanner=number % 3 + 1,
        either=[f"1.{n:02}1" for n in number],
        family=number // 2,
        load=number % 12 / 7,
        twice=2 * people.days,
    )
    people.to_csv(folder / "participants.tsv", sep="\t", index=False)
    people[number != 3].to_csv(folder / "fewer.tsv", sep="\t", index=False)

    settings = yaml.safe_load((folder / "config.yaml").read_text())
    settings["cohort"]["confounds"] += ["dose", "scanner", "either"]
    analyses = settings["analyses"]
    analyses["named"] = analyses["rest"] | {"atlas": "mask.nii.gz"}
    analyses["glm"] = analyses["atrophy"] | {"methods": "svm-glm"}
    table = {"format": "table", "path": "participants.tsv", "features": {"a": ["dose", "load"]}}
    analyses["tabled"] = {"kind": "morphometry", "methods": "ridge"} | table
    analyses["sizes"] = analyses["atrophy"] | {"timepoint": "baseline", "covariates": []}
    analyses["both"] = {"kind": "fusion", "of": ["rest", "atrophy"]}
    analyses["series"] = {"kind": "fmri", "format": "timeseries", "tr": 2}
    analyses["series"]["path"] = "regional/series/{subject}.tsv"
    settings |= {"validation": {"outer": 3, "inner": 3}, "simulate": {"folder": "here"}}

    def of(key=None, value=None):
        section = changed = copy.deepcopy(settings)
        *parents, last = (key or "paper").split(".")
        for parent in parents:
            section = section.setdefault(parent, {})
        section[last] = value
        study = study_from(changed, folder / "config.yaml")
        planner = Planner(study.results)
        simulation.add(planner, study.simulate)
        add_jobs(planner, study, plan_study(study, cache=folder / "cache.json"))
        planner.remember_digests()
        [provenance] = (job for job in planner.jobs.values() if job.step == "provenance")
        of.recorded = (study.results / provenance.inputs["digests"][0]).read_text()
        return {(job.step, job.name) for job in planner.jobs.values()}

    of.unchanged = of()
    return of


@pytest.mark.parametrize(("key", "value", "step"), REACHES, ids=[row[0] for row in REACHES])
def test_a_key_reaches_its_job(fingerprints, key, value, step):
    assert step in {name for name, _ in fingerprints(key, value) - fingerprints.unchanged}


@pytest.mark.parametrize(("key", "value", "words"), READS, ids=[row[0] for row in READS])
def test_a_key_reaches_its_reader(fingerprints, key, value, words):
    with pytest.raises(InputError, match=words):
        fingerprints(key, value)


def test_the_prevalence_refits_no_fold(fingerprints):
    assert "fold" not in dict(fingerprints("cohort.prevalence", 0.1) - fingerprints.unchanged)


def test_provenance_records_an_atlas_and_its_names(fingerprints):
    fingerprints("analyses.named.atlas_labels", "labels.txt")
    assert "/mask.nii.gz" in fingerprints.recorded and "/labels.txt" in fingerprints.recorded


def test_every_key_is_tried():
    tried = {tuple(key.split(".")) for key, *_ in REACHES + READS}
    sections = {
        (): [schema.Study],
        ("cohort",): [schema.CohortSettings, schema.Time],
        ("validation",): [schema.Validation],
        ("simulate",): [schema.Simulation],
        ("analyses",): [*schema.Analysis.__subclasses__(), schema.GridSettings],
    }
    for place, models in sections.items():
        keys = {key for model in models for key in model.model_fields} - SECTIONS
        assert keys <= {path[-1] for path in tried if path[:-1][:1] == place}
