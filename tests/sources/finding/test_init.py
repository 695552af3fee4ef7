"""`psyfold init` writes a study file that needs only its labels."""

import re
import shutil

import numpy as np
import pytest
import yaml
from plans import read_plans
from scipy.io import savemat

from psyfold.commands.init import write_study
from psyfold.errors import InputError
from psyfold.simulate.study import simulate
from psyfold.study.loading import load_study
from psyfold.workflow.plan import check_contents, plan_study


def filled_in(data, target, **blanks):
    told = write_study(data, target)
    text = target.read_text()
    for key, value in ({"positive": "FEP", "negative": "HC"} | blanks).items():
        assert f"`{key}:`" in told
        text = text.replace(f" {key}:", f" {key}: {value}")
    target.write_text(text)
    study = load_study(target)
    return study, read_plans(study)


def test_a_simulated_study(tmp_path):
    simulate(tmp_path / "data", subjects=12, voxel_size=12, volumes=60)
    target = tmp_path / "elsewhere" / "study.yaml"
    study, plans = filled_in(tmp_path / "data", target, positive="SCHZ", negative="CONTROL")
    assert [len(plan["people"]["ids"]) for plan in plans.values()] == [12, 12]
    assert (study.cohort.visit, study.cohort.time.unit) == ("session", "days")
    assert "CONTROL (6), SCHZ (6)" in target.read_text()
    assert "table: ../data/participants.tsv" in target.read_text()


def test_rest_is_chosen_among_tasks_and_the_space_is_left_open(folder):
    for subject in folder.ids:
        for task in ("task-nback", "task-rest"):
            folder.fmriprep(subject, task, tr=2.5)
        folder.fmriprep(subject, space="space-MNI152NLin2009cAsym", tr=2.5)
    study, _ = filled_in(folder.root, folder.root / "study.yaml", space="MNI152NLin2009cAsym")
    assert "#   MNI152NLin6Asym\n" in (folder.root / "study.yaml").read_text()
    rest = study.analyses["rest"]
    assert (rest.task, rest.space, len(rest.bands)) == ("rest", "MNI152NLin2009cAsym", 3)


@pytest.mark.parametrize(
    ("format", "name", "volumes"),
    [
        ("raw", "{0}/func/{0}_task-rest_bold.nii", 60),
        ("preprocessed", "scans/site{2}_{0}.nii.gz", 60),
        ("maps", "maps/{1}_{0}.nii", 1),
    ],
)
def test_other_kinds_of_image(folder, format, name, volumes):
    for n, subject in enumerate(folder.ids):
        for band in ("slow2", "slow3", "slow4", "slow5"):
            folder.image(name.format(subject, band, n % 2), volumes)
    study, plans = filled_in(folder.root, folder.root / "study.yaml")
    assert (study.analyses["rest"].format, len(plans["rest"]["scans"])) == (format, 6)


def test_a_spreadsheet_with_series_and_exported_measures(folder):
    ids = [f"{n:03}" for n in range(12)]
    columns = {"Subject #": ids, "Dx": ["FEP", "HC"] * 6, "Age (y): #1": range(12)}
    (folder.root / "cohort.tsv").unlink()
    folder.table("our data: all.tsv", **columns)
    folder.table("lh.tsv", **{"lh.aparc.thickness": ids, "lh_insula_thickness": range(1, 13)})
    for subject in ids:
        folder.table(f"roi/ROISignals_{subject}.txt", a=[1.5, 2.5] * 30, b=[2.5, 1.5] * 30)
    study, plans = filled_in(folder.root, folder.root / "study.yaml", tr=2)
    assert (study.cohort.id, study.cohort.confounds) == ("Subject #", ["Age (y): #1"])
    assert plans["rest"]["recipe"]["regions"] == ["a", "b"]
    assert plans["anatomy"]["measures"]["names"] == ["lh_insula_thickness"]


def test_nothing_is_overwritten(folder):
    target = folder.write("study.yaml", "mine")
    with pytest.raises(InputError, match="already exists"):
        write_study(folder.root, target)
    assert target.read_text() == "mine"


def test_what_is_lacking_is_named(folder, tmp_path):
    assert "`analyses:`" in write_study(folder.root, tmp_path / "study.yaml")
    (tmp_path / "empty").mkdir()
    for name, message in [("empty", "has no cohort table"), ("absent", "is not a folder")]:
        with pytest.raises(InputError, match=message):
            write_study(tmp_path / name, tmp_path / "other.yaml")
    assert not (tmp_path / "other.yaml").exists()


@pytest.mark.parametrize("name", ["FunImg/{subject}/rest.nii", "{subject}/{subject}_rest.nii"])
def test_scans_in_a_folder_for_each_subject(folder, name):
    for subject in folder.ids:
        folder.image(name.format(subject=subject))
    study, plans = filled_in(folder.root, folder.root / "study.yaml")
    assert study.analyses["rest"].path == folder.root.resolve() / name
    assert len(plans["rest"]["scans"]) == 6


def test_the_subjects_dir_that_holds_the_cohort_is_chosen(folder):
    folder.freesurfer("bert")
    (folder.root / "fs").rename(folder.root / "example")
    for subject in folder.ids:
        folder.freesurfer(subject)
    write_study(folder.root, folder.root / "study.yaml")
    anatomy = yaml.safe_load((folder.root / "study.yaml").read_text())["analyses"]["anatomy"]
    assert anatomy["path"] == "fs"
    assert anatomy["features"] == {
        "thickness": ["?h_*_thickness"],
        "area": ["?h_*_area"],
        "subcortical": ["*-Thalamus", "*-Hippocampus"],
    }


def series(folder, name, regions=20, filtered=False, header=None, separator="\t"):
    """As text, or as the .mat file that DPABI writes. Each name gets other values."""
    values = np.random.default_rng(list(name.encode())).normal(size=(120, regions))
    if filtered:
        values = np.fft.irfft(np.fft.rfft(values, axis=0) * (np.arange(61) < 20)[:, None], axis=0)
    if name.endswith(".mat"):
        return savemat(folder.write(name, ""), {"ROISignals": values})
    names = separator.join(f"{header}{n + 1}" for n in range(regions)) if header else ""
    return np.savetxt(folder.write(name, ""), values, "%.6f", separator, header=names, comments="")


def matrix(folder, name):
    values = np.random.default_rng(list(name.encode())).normal(size=(20, 50))
    np.savetxt(folder.write(name, ""), np.corrcoef(values))


def proposed(folder, **blanks):
    """The fMRI analysis with its path from the data folder, once every check has passed."""
    study, plans = filled_in(folder.root, folder.root / "study.yaml", **blanks)
    check_contents(plan_study(study))
    assert len(plans["rest"]["people"]["ids"]) == 6
    rest = study.analyses["rest"]
    return rest, rest.path.relative_to(folder.root.resolve()).as_posix()


def offered(folder):
    """The analysis, and the paths that it leaves to the user."""
    write_study(folder.root, folder.root / "offer.yaml")
    text = (folder.root / "offer.yaml").read_text()
    rest = yaml.safe_load(text)["analyses"]["rest"]
    assert rest["path"] is None
    return rest, re.findall(r'#   "(.*)"', text)


def test_xcp_d(folder):
    filters = {"Bandpass filter": {"High-pass cutoff (Hz)": 0.01, "Low-pass cutoff (Hz)": 0.08}}
    for n, subject in enumerate(folder.ids):
        for task, run in [("nback", 1), ("rest", 1), ("rest", 2)][: 2 + n % 2]:
            stem = f"xcp_d/{subject}/ses-{n}/func/{subject}_ses-{n}_task-{task}_run-{run}"
            folder.confounds(f"{stem}_motion.tsv", 120)
            folder.image(f"{stem}_space-MNI152NLin6Asym_desc-denoised_bold.nii.gz")
            sidecar = {"RepetitionTime": 2, "SoftwareFilters": filters}
            folder.write(f"{stem}_space-MNI152NLin6Asym_desc-denoised_bold.json", sidecar)
            for atlas, regions in [("Tian", 20), ("4S156Parcels", 40)]:
                name = f"{stem}_space-MNI152NLin6Asym_seg-{atlas}_stat"
                series(folder, f"{name}-mean_timeseries.tsv", regions, True, "parcel")
                matrix(folder, f"{name}-pearsoncorrelation_relmat.tsv")
    _, paths = offered(folder)
    assert "ses-*_task-rest_run-*_space-MNI152NLin6Asym_seg-4S156Parcels_stat-mean" in paths[0]
    assert "task-rest_run-*_space-MNI152NLin6Asym_seg-Tian_stat-mean" in paths[1]
    assert proposed(folder, path=repr(paths[0]))[0].measure == "connectivity"


def test_halfpipe(folder):
    for subject in folder.ids:
        stem = f"derivatives/halfpipe/{subject}/func/task-rest/{subject}_task-rest_feature"
        for feature in ("motionParameters", "motionParametersGSR"):
            series(folder, f"{stem}-{feature}_atlas-schaefer_timeseries.tsv")
            folder.write(f"{stem}-{feature}_atlas-schaefer_timeseries.json", {"RepetitionTime": 2})
            matrix(folder, f"{stem}-{feature}_atlas-schaefer_desc-correlation_matrix.tsv")
        folder.image(f"{stem}-fALFF_falff.nii.gz", 1)
    rest, path = proposed(folder, path=repr(offered(folder)[1][1]))
    assert rest.measure == "falff"
    assert path.endswith("feature-motionParameters_atlas-schaefer_timeseries.tsv")


def test_c_pac(folder):
    for subject in folder.ids:
        stem = f"cpac/output/pipeline_default/{subject}/ses-1/func/{subject}_ses-1_task-rest"
        series(folder, f"{stem}_desc-movementParameters_motion.1D", 6)
        for strategy in ("default", "defaultNoGSR"):
            place = f"space-MNI152NLin6ASym_reg-{strategy}"
            folder.image(f"{stem}_{place}_desc-preproc_bold.nii.gz")
            name = f"{stem}_atlas-AAL_{place}_desc-Mean_timeseries.1D"
            series(folder, name, 20, True, "#Mean_", ",")
    rest, path = proposed(folder, path=repr(offered(folder)[1][0]))
    assert (rest.format, rest.measure) == ("timeseries", "connectivity")
    assert "reg-defaultNoGSR_desc-Mean" in path


@pytest.mark.parametrize(("steps", "measure"), [("ARCWF", "connectivity"), ("ARCW", "falff")])
def test_dpabi_series(folder, steps, measure):
    folder.enrol([f"Sub_{n:03}" for n in range(1, 7)])
    folder.table("TRInfo.tsv", **{"Subject ID": folder.ids, "TR": [2.5] * 6})
    for subject in folder.ids:
        results = f"Results/ROISignals_FunImg{steps}"
        for suffix in (".mat", ".txt"):
            series(folder, f"{results}/ROISignals_{subject}{suffix}", filtered="F" in steps)
        matrix(folder, f"{results}/ROICorrelation_{subject}.txt")
        series(folder, f"RealignParameter/{subject}/rp_arest.txt", 6)
        folder.image(f"FunImgAR/{subject}/rarest.nii")
    rest, path = proposed(folder)
    assert (rest.measure, path) == (measure, f"{results}/ROISignals_{{subject}}.txt")
    assert rest.tr == (2.5 if measure == "falff" else None)


def test_dpabi_images_are_the_normalised_and_unfiltered_ones(folder):
    for n, subject in enumerate(folder.ids):
        for steps in ("", "AR", "ARCWF"):
            folder.image(f"FunImg{steps}/{subject}/rest.nii")
        for volume in range(40):
            folder.image(f"FunImgARCW/{subject}/wra{n}_{volume:03}.nii", 1, tr=1)
    assert proposed(folder, tr=2)[1] == "FunImgARCW/{subject}/wra*.nii"


@pytest.mark.parametrize("strategy", ["filt_noglobal", "nofilt_noglobal"])
def test_the_abide_download(folder, strategy):
    (folder.root / "cohort.tsv").unlink()
    ids, sites = range(50002, 50009), ["Pitt", "CMU_a", "UM_1"] * 3
    files = [f"{site}_{n:07}" for n, site in zip(ids[:6], sites, strict=False)]
    columns = {"SUB_ID": ids, "FILE_ID": [*files, "no_filename"], "DX_GROUP": [1, 2] * 3 + [1]}
    folder.table("Phenotypic_V1_0b_preprocessed1.csv", **columns, DSM_IV_TR=[1, 0] * 3 + [2])
    for file in files:
        name = f"Outputs/cpac/{strategy}/rois_aal/{file}_rois_aal.1D"
        series(folder, name, filtered=strategy.startswith("filt"), header="#200")
    rest, path = proposed(folder, positive=1, negative=2)
    assert rest.measure == "connectivity"
    assert path == f"Outputs/cpac/{strategy}/rois_aal/*{{subject}}_rois_aal.1D"


@pytest.mark.parametrize("bands", [["slow5", "slow4", "slow3", "slow2"], ["Slow-5", "Slow-4"]])
def test_maps_in_a_folder_for_each_band(folder, bands):
    for subject in folder.ids:
        for band in bands:
            for prefix in ("", "m", "z"):
                folder.image(f"fALFF_{band}/{prefix}fALFFMap_{subject}.nii", 1)
    _, paths = offered(folder)
    assert paths == [f"fALFF_{{band}}/{prefix}fALFFMap_{{subject}}.nii" for prefix in ("", "m")]
    assert list(proposed(folder, path=repr(paths[0]))[0].bands) == bands


def test_grey_matter_and_a_single_map(folder):
    for subject in folder.ids:
        for name in (f"mri/mwp1{subject}_T1w.nii", f"mri/mwp2{subject}_T1w.nii"):
            folder.image(name, 1)
        folder.image(f"ReHo/ReHoMap_{subject}.nii", 1)
    study, _ = filled_in(folder.root, folder.root / "study.yaml")
    paths = study.analyses["grey"].path[0].name, study.analyses["rest"].path.name
    assert paths == ("mwp1{subject}_T1w.nii", "ReHoMap_{subject}.nii")


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("vbm/{0}_swc{1}anat.nii", "vbm/{subject}_swc1anat.nii"),
        ("vbm/{0}_smwc{1}{0}_T1.nii", "vbm/{subject}_smwc1*.nii"),
        ("vbm/smwrc{1}{0}.nii.gz", "vbm/smwrc1{subject}.nii.gz"),
        ("{0}/mwc{1}s2013{2}-0004.nii", "{subject}/mwc1*.nii"),
    ],
)
def test_grey_matter_as_spm_names_it(folder, name, path):
    folder.enrol([f"0{n}" for n in range(31, 37)])
    for n, subject in enumerate(folder.ids):
        for tissue in (1, 2):
            folder.image(name.format(subject, tissue, n), 1)
    study, plans = filled_in(folder.root, folder.root / "study.yaml")
    assert study.analyses["grey"].path == [folder.root.resolve() / path]
    assert len(plans["grey"]["scans"]) == 6


def test_fsl_vbm(folder):
    steps = ["", "_brain", "_GM", "_GM_to_T", "_GM_to_template_GM", "_JAC_nl"]
    for subject in folder.ids:
        folder.image(f"vbm/{subject}.nii.gz", 1)
        for step in [*steps, "_GM_to_template_GM_mod"]:
            folder.image(f"vbm/struc/{subject}_struc{step}.nii.gz", 1)
    folder.image("vbm/stats/GM_mod_merg_s3.nii.gz", 6)
    study, plans = filled_in(folder.root, folder.root / "study.yaml")
    assert study.analyses["grey"].path[0].name == "{subject}_struc_GM_to_template_GM_mod.nii.gz"
    assert (list(plans), len(plans["grey"]["scans"])) == (["grey"], 6)


@pytest.mark.parametrize("covariates", ["FunImgARCovs", "S2_FunImgARglobalCovs", "nuisance"])
def test_nuisance_signals_are_not_taken_for_regions(folder, covariates):
    for subject in folder.ids:
        series(folder, f"{covariates}/ROISignals_{subject}.txt", 3)
        series(folder, f"Results/ROISignals_FunImgARCWF/ROISignals_{subject}.txt", filtered=True)
    assert proposed(folder)[1] == "Results/ROISignals_FunImgARCWF/ROISignals_{subject}.txt"


def test_matrices_are_proposed_and_streamline_counts_are_not(folder):
    for subject in folder.ids:
        counts = np.random.default_rng(int(subject[-1])).poisson(2, (30, 30))
        np.savetxt(folder.write(f"tracts/{subject}.csv", ""), np.triu(counts), "%d", ",")
    assert "`analyses:`" in write_study(folder.root, folder.root / "first.yaml")
    for subject in folder.ids:
        matrix(folder, f"fc/{subject}_relmat.tsv")
    rest, path = proposed(folder)
    assert (rest.format, path) == ("matrices", "fc/{subject}_relmat.tsv")


def test_dicom_points_to_dcm2niix(folder):
    folder.write("sourcedata/sub-01/20240101/0004_rest/MR.1.3.12", bytes(128) + b"DICM")
    assert "dcm2niix" in write_study(folder.root, folder.root / "study.yaml")
    with pytest.raises(InputError, match=r"(?s)no cohort table.*dcm2niix"):
        write_study(folder.root / "sourcedata", folder.root / "other.yaml")


def test_a_folder_of_freesurfer_tables_called_stats(folder):
    folder.enrol([f"sub-{n:02}" for n in range(14)])
    values = np.random.default_rng(0).uniform(2, 3, (5, 14)).round(3)
    for name, own in zip(("lh.aparc", "lh.aparc.DKTatlas"), values, strict=False):
        folder.table(f"stats/{name}.thickness.txt", lh=folder.ids, lh_insula_thickness=own)
    transposed = dict(zip(folder.ids, values[2:4].T, strict=True))
    regions = ["rh_cuneus_thickness", "rh_insula_thickness"]
    folder.table("stats/rh.aparc.thickness.txt", rh=regions, **transposed)
    study, plans = filled_in(folder.root, folder.root / "study.yaml")
    assert study.cohort.table[0].name == "cohort.tsv"
    assert plans["anatomy"]["measures"]["values"] == values[[0, 2, 3]].T.tolist()


@pytest.mark.parametrize(
    ("columns", "label", "listed"),
    [
        (["ethnicity", "adhd_diagnosis", "age_at_diagnosis"], "adhd_diagnosis", []),
        (["ethnicity", "hand"], None, ["ethnicity", "hand"]),
        (["ethnicity"], None, ["ethnicity"]),
        (["hand", "adhd_diagnosis", "asd_diagnosis"], None, ["adhd_diagnosis", "asd_diagnosis"]),
    ],
)
def test_the_label_is_chosen_only_where_its_name_tells(folder, columns, label, listed):
    ages = {"age_ses-2": range(11, 17), "age_ses-1": range(9, 15)}
    folder.table(
        "cohort.tsv", participant_id=folder.ids, **ages, **dict.fromkeys(columns, [0, 1] * 3)
    )
    told = write_study(folder.root, folder.root / "study.yaml")
    text = (folder.root / "study.yaml").read_text()
    cohort = yaml.safe_load(text)["cohort"]
    assert (cohort["label"], cohort["confounds"]) == (label, ["age_ses-1"])
    assert [name for name in columns if f"#   {name}\n" in text] == listed
    assert ("`label:` could be" in told) == bool(listed)


def test_between_equal_candidates_none_is_chosen(folder):
    shutil.copy(folder.root / "cohort.tsv", folder.root / "cohort-old.tsv")
    for subject in folder.ids:
        for place in ("first", "second"):
            series(folder, f"{place}/{subject}.tsv")
    told = write_study(folder.root, folder.root / "study.yaml")
    study = yaml.safe_load((folder.root / "study.yaml").read_text())
    assert (study["cohort"]["table"], study["analyses"]["rest"]["path"]) == (None, None)
    for name in ("cohort-old.tsv", "first/{subject}.tsv", "second/{subject}.tsv"):
        assert name in told


def test_a_link_to_nowhere_is_not_written_through(folder):
    (folder.root / "study.yaml").symlink_to("elsewhere.yaml")
    with pytest.raises(InputError, match="already exists"):
        write_study(folder.root, folder.root / "study.yaml")
    assert not (folder.root / "elsewhere.yaml").exists()
