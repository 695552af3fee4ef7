"""Finding scans, and the recipe for their features."""

import re
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import yaml

PREP = {"format": "fmriprep", "path": "prep"}
IMAGES = {"format": "preprocessed", "path": "scans/{subject}.nii"}
RAW = {"format": "raw", "path": "raw"}


def names(plan, key="bold", subject="sub-01"):
    return [Path(run[key]).name for run in plan["scans"][subject]["runs"]]


def images(folder, **image):
    return [folder.image(f"scans/{subject}.nii", **image) for subject in folder.ids]


def affine(voxel, origin):
    return nib.affines.from_matvec(np.diag(voxel) * 1.0, origin)


def test_fmriprep_defaults(folder):
    for subject in folder.ids:
        folder.fmriprep(subject, volumes=152, tr=1)
        folder.fmriprep(subject, volumes=152, space="space-T1w")
    folder.write("prep/task-rest_bold.json", {"RepetitionTime": 2})
    table = folder.confounds(
        "prep/sub-01/func/sub-01_task-rest_desc-confounds_timeseries.tsv", 152, 3
    )
    plan = folder.plan(**PREP)
    stem = str(table).replace("desc-confounds_timeseries.tsv", "space-MNI152NLin6Asym_desc")
    assert plan["scans"]["sub-01"]["runs"] == [
        {
            "bold": f"{stem}-preproc_bold.nii.gz",
            "mask": f"{stem}-brain_mask.nii.gz",
            "confounds": str(table),
            "tr": 2,
            "volumes": 152,
            "drop": 3,
            "slice_times": None,
            "slice_axis": 2,
        }
    ]
    assert (plan["recipe"]["padded_length"], plan["recipe"]["smoothing"]) == (160, 6)
    assert plan["notes"][0].startswith("A TR of 2 s was taken from the sidecar; the header says 1")
    assert len(plan["sources"]) == 6 * 3 + 2
    assert folder.plan(drop_volumes=30, **PREP)["recipe"]["padded_length"] == 128


def test_files_are_matched_by_entity(folder):
    for subject in folder.ids:
        folder.fmriprep(subject, space="space-MNI_res-2", session="ses-a")
    runs = ["task-rest_dir-AP_run-1_part-mag", "task-rest_dir-PA_run-10"]
    for path in folder.root.glob("prep/sub-01/ses-a/func/*"):
        path.unlink()
    for run in [*runs, "task-rest_dir-AP_run-1_part-phase"]:
        folder.fmriprep("sub-01", run, "space-MNI_res-2", "ses-a")
    folder.fmriprep("sub-01", runs[0], "space-MNI_res-1", "ses-a")
    for path in folder.root.glob("prep/sub-01/ses-a/func/*run-10_desc-confounds*"):
        path.rename(str(path).replace("timeseries", "regressors"))
    (folder.root / "out").mkdir()
    (folder.root / "prep").rename(folder.root / "out/fmriprep")
    plan = folder.plan(format="fmriprep", path="out")
    stems = [f"sub-01_ses-a_{run}" for run in runs]
    assert names(plan) == [f"{stem}_space-MNI_res-2_desc-preproc_bold.nii.gz" for stem in stems]
    assert names(plan, "mask") == [f"{s}_space-MNI_res-2_desc-brain_mask.nii.gz" for s in stems]
    assert names(plan, "confounds") == [
        f"{stems[0]}_desc-confounds_timeseries.tsv",
        f"{stems[1]}_desc-confounds_regressors.tsv",
    ]


@pytest.mark.parametrize(
    ("key", "argument"), [("task", "run"), ("space", "space"), ("session", "session")]
)
def test_an_ambiguous_choice_is_refused_with_the_choices(folder, key, argument):
    entity = key.replace("session", "ses")
    for subject in folder.ids:
        for value in ("one", "two"):
            folder.fmriprep(subject, **{argument: f"{entity}-{value}"})
    assert f"Set `{key}` to one of: one, two." in folder.problems(**PREP)[0]
    assert "Choose from: one, two." in folder.problems(**PREP, **{key: "three"})[0]
    (name,) = names(folder.plan(**PREP, **{key: "two"}))
    assert f"{entity}-two" in name


def test_a_table_with_visits_picks_the_session_and_its_columns(folder):
    folder.enrol_visits(["ses-10", "ses-2"], age=[31, 30])
    for subject in folder.ids:
        for session in ("ses-2", "ses-10"):
            folder.fmriprep(subject, session=session)
    cohort = {"visit": "visit", "confounds": "age"}
    for session, name, age in [(None, "ses-2", 30), ("10", "ses-10", 31)]:
        plan = folder.plan(cohort=cohort, session=session, **PREP)
        assert (name in names(plan)[0], plan["people"]["confounds"]["age"]) == (True, [age] * 6)


def test_missing_and_aborted_scans_are_left_out(folder):
    for subject in [*folder.ids, "sub-stranger"]:
        folder.fmriprep(subject)
    folder.enrol([*folder.ids, "sub-absent", "sub-anat", "sub-short"])
    folder.write("prep/sub-anat/anat/x.json", {})
    folder.fmriprep("sub-short", volumes=20)
    folder.fmriprep("sub-01", "task-rest_run-2", volumes=20)
    plan = folder.plan(**PREP)
    assert list(plan["exclusions"]) == ["sub-absent", "sub-anat", "sub-short"]
    assert (list(plan["scans"]), len(names(plan))) == (folder.ids[:6], 1)
    assert "not in the cohort table: sub-stranger" in str(plan["notes"])


def test_confounds_must_be_there_and_fit_the_run(folder):
    bolds = [folder.fmriprep(subject) for subject in folder.ids]
    table = folder.confounds("prep/sub-02/func/sub-02_task-rest_desc-confounds_timeseries.tsv", 61)
    next(folder.root.glob("prep/sub-03/func/*.tsv")).unlink()
    absent, longer = folder.problems(**PREP)
    assert f"{bolds[2]} has no *_desc-confounds" in absent
    assert f"{table} has 61 rows, but {bolds[1]} has 60 volumes" in longer


@pytest.mark.parametrize(
    ("image", "message", "remaining"),
    [
        ({"tr": 2.5}, "slow2 (0.198 to 0.25 Hz) reaches above the Nyquist", 3),
        ({"tr": 3}, "slow3 (0.073 to 0.198 Hz) reaches above the Nyquist", 3),
        ({"volumes": 20}, "slow5 (0.01 to 0.027 Hz) has fewer than two", 2),
    ],
)
def test_unmeasurable_bands_are_refused_with_ones_that_work(folder, image, message, remaining):
    images(folder, **image)
    problem = folder.problem(**IMAGES)
    assert message in problem
    suggested = yaml.safe_load(re.search("`(bands: .*)`", problem)[1])
    assert len(folder.plan(**IMAGES, **suggested)["recipe"]["bands"]) == remaining


def test_different_trs_need_one_upper_frequency(folder):
    images(folder, volumes=120)
    folder.image("scans/sub-04.nii", volumes=240, tr=0.8)
    problem = folder.problem(**IMAGES)
    assert "0.8 s (sub-04)" in problem
    assert "`max_frequency: 0.25`" in problem
    assert folder.plan(max_frequency=0.25, **IMAGES)["recipe"]["max_frequency"] == 0.25
    assert "`max_frequency` is above" in folder.problem(max_frequency=0.5, **IMAGES)
    assert "reaches above `max_frequency`" in folder.problem(max_frequency=0.2, **IMAGES)


@pytest.mark.parametrize(
    ("shape", "given"),
    [
        ((5, 7, 5), affine([3, 3, 3], [-6, -9, -6])),
        ((5, 7, 5), affine([-3, 3, 3], [6, -9, -6])),
        ((7, 10, 7), affine([-2, 2, 2], [6, -9, -6])),
        ((7, 5, 5), affine([3, 3, 3], [-6, -9, -6])[:, [1, 2, 0, 3]]),
    ],
)
def test_the_grid_is_3_mm_ras_over_the_same_field(folder, shape, given):
    images(folder, shape=shape, affine=given)
    expected = {"shape": [5, 7, 5], "affine": affine([3, 3, 3], [-6, -9, -6]).tolist()}
    assert folder.plan(**IMAGES)["recipe"]["grid"] == expected | {"template": "unknown space"}


def test_another_grid_is_resampled_and_another_space_is_named(folder):
    folder.enrol([*folder.ids, "sub-07", "sub-08"])
    images(folder)
    folder.image("scans/sub-01.nii", shape=(6, 8, 6), affine=np.diag([2, 2, 2, 1]))
    folder.image("scans/sub-07.nii", affine=affine([3, 3, 3], [0, 9, 0]))
    tilted = nib.affines.from_matvec(3 * nib.eulerangles.euler2mat(x=0.1))
    folder.image("scans/sub-08.nii", affine=tilted)
    plan = folder.plan(**IMAGES)
    assert plan["recipe"]["grid"]["shape"] == [4, 5, 4]
    assert list(plan["exclusions"]) == ["sub-07", "sub-08"]
    assert plan["notes"][0] == "On another grid than the others, so resampled: sub-01."


def test_images_in_native_space_are_refused(folder):
    for n, subject in enumerate(folder.ids):
        folder.image(f"scans/{subject}.nii", affine=affine([3, 3, 3], [n / 3, 0, 0]))
    assert "not in one template space" in folder.problem(**IMAGES)


def test_images_of_the_wrong_kind_are_refused(folder):
    images(folder)
    folder.image("scans/sub-01.nii", volumes=1)
    nib.Nifti1Image(np.zeros((4, 5, 4, 60), "f4"), None).to_filename(
        folder.root / "scans/sub-02.nii"
    )
    mask, single, unoriented = folder.problems(mask="scans/sub-03.nii", **IMAGES)
    assert "Give a 3D image" in mask
    assert "sub-01.nii holds one volume" in single
    assert "left and right are unknown" in unoriented


def test_raw_runs(folder):
    for subject in folder.ids:
        folder.image(f"raw/{subject}/func/{subject}_task-rest_bold.nii.gz")
    folder.write("raw/task-rest_bold.json", {"RepetitionTime": 2, "SliceTiming": [0, 1, 0.5, 1.5]})
    own = "raw/sub-02/func/sub-02_task-rest_bold.json"
    folder.write(own, {"SliceTiming": [0, 400, 800, 1200, 1600], "SliceEncodingDirection": "j-"})
    plan = folder.plan(**RAW)
    first, second = (plan["scans"][subject]["runs"][0] for subject in folder.ids[:2])
    assert (first["drop"], first["slice_times"], first["slice_axis"]) == (5, [0, 1, 0.5, 1.5], 2)
    assert (second["slice_times"], second["slice_axis"]) == ([1.6, 1.2, 0.8, 0.4, 0], 1)
    rest = {"shape": [61, 73, 61], "affine": affine([3, 3, 3], [-90, -126, -72]).tolist()}
    assert (plan["recipe"]["grid"], plan["recipe"]["smoothing"]) == (rest, 6)
    folder.write(own, {"SliceTiming": [0, 1]})
    assert "has 4 slices" in folder.problem(**RAW)
    folder.write(own, {"SliceTiming": [1, 3, 2, 4]})
    assert "but a SliceTiming of up to 4 s" in folder.problem(**RAW)
    assert "must be in seconds" in folder.problem(tr=2, **RAW)
    assert "desc-preproc_bold" in folder.problem(format="fmriprep", path="raw")


def test_maps_and_masks(folder):
    for subject in folder.ids:
        folder.image(f"masks/{subject}.nii", volumes=1)
        for band in ("low", "high"):
            folder.image(f"{band}/fALFFMap_{subject[4:]}.nii", volumes=1)
    folder.enrol([*folder.ids, "sub-07"])
    folder.image("low/fALFFMap_07.nii", volumes=1)
    maps = {"format": "maps", "path": "{band}/fALFFMap_{subject}.nii"}
    maps["bands"] = {"low": [0.01, 0.1], "high": [0.1, 0.2]}
    assert folder.plan(**maps)["exclusions"] == {"sub-07": "no high map"}
    own = ("low/fALFFMap_02.nii", "high/fALFFMap_02.nii", "masks/sub-02.nii")
    assert folder.plan(mask="masks/{subject}.nii", **maps)["scans"]["sub-02"] == {
        "maps": {band: str(folder.root / band / "fALFFMap_02.nii") for band in ("low", "high")},
        "mask": str(folder.root / "masks/sub-02.nii"),
        "files": [str(folder.root / name) for name in own],
        "regressors": {},
    }


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("{0}/{0}_rest.nii", "{subject}/{subject}_rest.nii"),
        ("{0}_rest_2.nii", "{subject}*.nii"),
        ("9_NYU_{0}.nii", "*{subject}.nii"),
        ("x/sub-{0}/rest.nii", "*/sub-{subject}/*.nii"),
    ],
)
def test_patterns_give_each_subject_their_own_file(folder, name, pattern):
    folder.enrol(["1", "10", "11", "a_1", "a_10", "a b"])
    paths = {subject: folder.image(name.format(subject)) for subject in [*folder.ids, "111"]}
    scans = folder.plan(format="preprocessed", path=pattern)["scans"]
    found = {subject: [run["bold"] for run in scan["runs"]] for subject, scan in scans.items()}
    assert found == {subject: [str(paths[subject])] for subject in folder.ids}


def test_an_id_cannot_lead_out_of_the_folder(folder):
    images(folder)
    folder.enrol([*folder.ids, "../x", "*"])
    folder.image("x.nii")
    assert folder.plan(**IMAGES)["exclusions"] == {"*": "no scan", "../x": "no scan"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (IMAGES | {"path": "scans"}, "has no {subject}"),
        (IMAGES | {"path": "scans/{subject}.nii.gz"}, "No file fits"),
        (IMAGES | {"format": "maps", "bands": {"a": [0, 1], "b": [1, 2]}}, "has no {band}"),
        (IMAGES | {"tr": 2000}, "Give it in seconds"),
        (IMAGES | {"atlas": "atlas.nii"}, "atlas.nii does not exist"),
        (PREP, "prep is not a folder"),
        (RAW | {"path": "scans"}, "has no sub-* folders"),
    ],
)
def test_wrong_settings_name_their_fix(folder, settings, message):
    images(folder)
    assert message in folder.problem(**settings)


def test_the_number_of_a_run_is_not_taken_for_an_id(folder):
    folder.enrol(list("123456"))
    paths = {subject: folder.image(f"sub-{subject}_run-1.nii") for subject in "1234567"}
    scans = folder.plan(format="preprocessed", path="*{subject}*.nii")["scans"]
    assert [run["bold"] for run in scans["1"]["runs"]] == [str(paths["1"])]


@pytest.mark.parametrize(
    "endings",
    [
        ("_task-rest.nii", "_task-nback.nii"),
        ("_ses-1.nii", "_ses-2.nii"),
        ("_rest.nii", "_rest_smooth.nii"),
        (".nii", ".nii.gz"),
    ],
)
def test_files_that_are_not_runs_are_not_averaged(folder, endings):
    for subject in folder.ids:
        for ending in endings:
            folder.image(subject + ending)
    assert "may not be runs" in folder.problem(format="preprocessed", path="{subject}*")


@pytest.mark.parametrize("marks", [("run-1", "run-2"), ("REST1_LR", "REST2_RL")])
def test_runs_that_fit_a_pattern_are_averaged(folder, marks):
    for subject in folder.ids:
        for mark in marks:
            folder.image(f"{subject}_{mark}.nii")
    scans = folder.plan(format="preprocessed", path="{subject}_*.nii")["scans"]
    assert [len(scan["runs"]) for scan in scans.values()] == [2] * 6


def test_a_pattern_does_not_ignore_the_choice_of_task(folder):
    for subject in folder.ids:
        folder.image(f"{subject}_task-nback.nii")
    problem = folder.problem(format="preprocessed", path="{subject}_*.nii", task="rest")
    assert "write the task into the pattern" in problem


def test_columns_come_from_the_session_in_a_pattern(folder):
    folder.enrol_visits(["ses-1", "ses-2"], age=[30, 32])
    for subject in folder.ids:
        folder.image(f"{subject}_ses-2_bold.nii")
    cohort = {"visit": "visit", "confounds": "age"}
    plan = folder.plan(cohort=cohort, format="preprocessed", path="{subject}_ses-2_bold.nii")
    assert plan["people"]["confounds"] == {"age": [32] * 6}


def test_a_header_tr_of_one_second_is_asked_for(folder):
    for subject in folder.ids:
        folder.image(f"{subject}.nii", 150, tr=1)
    scans = {"format": "preprocessed", "path": "{subject}.nii"}
    assert "only its header gives a TR, of 1 s" in folder.problem(**scans)
    assert "TR" not in str(folder.plan(tr=1, **scans)["notes"])
    for subject in folder.ids:
        folder.write(f"{subject}.json", {"RepetitionTime": 1})
    assert folder.plan(**scans)["scans"]["sub-01"]["runs"][0]["tr"] == 1
