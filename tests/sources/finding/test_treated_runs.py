"""Runs that were filtered, censored or copied before they reached us."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import signal

from psyfold.errors import InputError
from psyfold.sources.duplicates import same_scans, trace_of
from psyfold.sources.fmri.formats import format_named
from psyfold.sources.registry import source_named
from psyfold.workflow.plan import check_contents, plan_study

SERIES = {"format": "timeseries", "path": "{subject}/*_timeseries.tsv", "tr": 2}
IMAGES = {"format": "preprocessed", "path": "scans/{subject}.nii*"}
CENSORED = [30, 31, 32, 70]


def rest(seed, volumes=100, regions=24):
    """Simulated: slow noise and a global signal, on a baseline for each region."""
    random = np.random.default_rng(seed)
    noise = random.normal(size=(volumes, regions)) + 0.5 * random.normal(size=(volumes, 1))
    return 8 * signal.lfilter([1], [1, -0.4], noise, axis=0) + random.uniform(700, 900, regions)


def save_series(folder, subject, values, index=False):
    frame = pd.DataFrame(values).add_prefix("parcel")
    name = f"{subject}/{subject}_task-rest_seg-A_timeseries.tsv"
    return folder.write(name, frame.to_csv(sep="\t", index=index))


def save_scan(folder, subject, values, ending=".nii"):
    image = nib.Nifti1Image(values.T.reshape(4, 3, 2, -1), np.diag([3, 3, 3, 1]))
    image.header["pixdim"][4] = 2
    image.to_filename(folder.write(f"scans/{subject}{ending}", ""))


def cohort(folder, save=save_series):
    for seed, subject in enumerate(folder.ids):
        save(folder, subject, rest(seed))


def checked(folder, **settings):
    """What `psyfold check` refuses."""
    try:
        check_contents(plan_study(folder.study(**settings)))
    except InputError as error:
        return error.problems
    return []


def censor(values, how):
    kept = np.delete(np.arange(len(values)), CENSORED)
    values[CENSORED] = {
        "zero": 0,
        "nan": np.nan,
        "constant": 1000,
        "mean": values[kept].mean(axis=0),
        "repeat": values[[29, 29, 29, 69]],
        "linear": np.transpose([np.interp(CENSORED, kept, own[kept]) for own in values.T]),
    }[how]
    return values.round(2)


@pytest.mark.parametrize("how", ["zero", "nan", "constant", "mean", "repeat", "linear"])
@pytest.mark.parametrize(("save", "settings"), [(save_series, SERIES), (save_scan, IMAGES)])
def test_censored_volumes_are_refused_by_number(folder, how, save, settings):
    cohort(folder, save)
    save(folder, "sub-04", censor(rest(9), how))
    [problem] = checked(folder, **settings)
    assert "sub-04" in problem
    assert "volume 31, 32, 33, 71." in problem
    assert "`measure: connectivity`" in problem


@pytest.mark.parametrize("how", ["zero", "nan", "deleted"])
def test_connectivity_is_given_the_censored_volumes(folder, how):
    cohort(folder)
    values = pd.DataFrame(rest(9)).drop(CENSORED) if how == "deleted" else censor(rest(9), how)
    save_series(folder, "sub-04", values, index=True)
    assert "gaps in time" in folder.problem(**SERIES)
    plan = folder.plan(measure="connectivity", drop_volumes=2, **SERIES)
    series = format_named("timeseries").series(plan["scans"]["sub-04"]["runs"][0], plan["recipe"])
    assert (np.flatnonzero(series.censored) + 2).tolist() == CENSORED


def test_blank_leading_volumes_can_be_dropped(folder):
    cohort(folder)
    save_series(folder, "sub-01", rest(9) * (np.arange(100) >= 2)[:, None])
    assert "volume 1, 2." in folder.problem(**SERIES)
    assert checked(folder, drop_volumes=2, **SERIES) == []


@pytest.mark.parametrize(
    ("tr", "passband", "settings"),
    [
        (2, (0.01, 0.1), {"bands": {"low": [0.01, 0.08]}}),
        (2, (0.01, 0.1), {"bands": {"low": [0.01, 0.05]}, "max_frequency": 0.1}),
        (3, (0.01, 0.1), {"bands": {"slow4": [0.027, 0.073], "slow3": [0.073, 0.1666]}}),
        (0.72, (0.009, 0.25), {}),
        (2, (0.06, 0.24), {"bands": {"slow3": [0.073, 0.198]}}),
    ],
)
def test_a_filter_is_found_whatever_the_bands(folder, tr, passband, settings):
    settings = SERIES | {"tr": tr} | settings
    for seed, subject in enumerate(folder.ids):
        save_series(folder, subject, rest(seed, 300))
    assert checked(folder, **settings) == []
    band_pass = signal.butter(2, passband, "band", fs=1 / tr)
    save_series(folder, "sub-05", signal.filtfilt(*band_pass, rest(9, 300), axis=0))
    assert "sub-05_task-rest_seg-A_timeseries.tsv seems to be band-passed" in folder.problem(
        **settings
    )


def test_what_xcp_d_records_is_believed(folder):
    cohort(folder)
    stem, series = "sub-02/sub-02_task-rest", SERIES | {"tr": None}
    for subject in folder.ids:
        name = f"{subject}/{subject}_task-rest_space-MNI_desc-denoised_bold.json"
        folder.write(name, {"RepetitionTime": 2})
    folder.table(f"{stem}_outliers.tsv", framewise_displacement=[0] * 100)
    assert checked(folder, **series) == []
    folder.table(f"{stem}_outliers.tsv", framewise_displacement=[0] * 100 + [1] * 7)
    assert "has 107 volumes, of which 100 are left" in folder.problem(**series)
    folder.table(f"{stem}_outliers.tsv", framewise_displacement=[0] * 98 + [1] * 2)
    assert "marks 2 volumes as censored" in folder.problem(**series)
    run = folder.plan(measure="connectivity", **series)["scans"]["sub-02"]["runs"][0]
    assert run["interpolated"] == [98, 99]
    (folder.root / f"{stem}_outliers.tsv").unlink()
    filters = {"Bandpass filter": {"Low-pass cutoff (Hz)": 0.08, "High-pass cutoff (Hz)": 0.01}}
    folder.write(f"{stem}_space-MNI_desc-denoised_bold.json", {"SoftwareFilters": filters})
    assert "a filter at 0.08 Hz" in folder.problem(**SERIES)


def test_volume_timing_must_be_even(folder):
    cohort(folder, save_scan)
    folder.write("scans/sub-01.json", {"VolumeTiming": list(range(0, 200, 2))})
    assert checked(folder, **IMAGES) == []
    folder.write("scans/sub-01.json", {"VolumeTiming": [2 * n + 4 * (n // 9) for n in range(100)]})
    assert "VolumeTiming has steps of 2 to 6 s" in folder.problem(**IMAGES)


def test_lengths_that_vary_as_after_censoring_are_asked_about(folder):
    for seed, subject in enumerate(folder.ids):
        save_series(folder, subject, rest(seed, 100 - 2 * seed))
    assert "6 lengths, from 90 to 100" in folder.problem(**SERIES)
    assert len(folder.plan(uncensored=True, **SERIES)["scans"]) == 6
    for seed, subject in enumerate(folder.ids):  # as from six sites
        save_series(folder, subject, rest(seed, [120, 146, 150, 176, 196, 236][seed]))
    assert len(folder.plan(**SERIES)["scans"]) == 6


COPIES = {
    "exact": lambda x: x,
    "rounded": np.round,
    "rescaled": lambda x: (0.37 * x + 5).round(1),
    "z-scored": lambda x: ((x - x.mean(axis=0)) / x.std(axis=0)).round(2),
    "reordered": lambda x: x[:, ::-1],
    "trimmed": lambda x: x[10:],
}


@pytest.mark.parametrize("form", COPIES)
@pytest.mark.parametrize(("save", "settings"), [(save_series, SERIES), (save_scan, IMAGES)])
def test_a_scan_under_two_ids_is_refused(folder, form, save, settings):
    folder.enrol([*folder.ids, "sub-07", "sub-08"])
    cohort(folder, save)
    save(folder, "sub-06", COPIES[form](rest(1)))
    [problem] = checked(folder, **settings)
    assert "two ids: 'sub-02' and 'sub-06'." in problem
    assert checked(folder, cohort={"exclude": {"participant_id": "sub-06"}}, **settings) == []


@pytest.mark.parametrize("ending", [".nii", ".nii.gz"])
@pytest.mark.parametrize(("format", "volumes"), [("preprocessed", 60), ("maps", 1)])
def test_exact_copies_show_while_planning(folder, ending, format, volumes):
    paths = [folder.image(f"scans/{subject}{ending}", volumes) for subject in folder.ids]
    paths[4].write_bytes(paths[0].read_bytes())
    assert "'sub-01' and 'sub-05'" in folder.problem(**IMAGES | {"format": format})


@pytest.mark.parametrize("format", ["preprocessed", "maps"])
def test_gathering_finds_copies_that_checking_did_not_read(folder, format):
    shape = (12, 12, 12, 60) if format == "preprocessed" else (12, 12, 12)
    for seed, subject in enumerate(folder.ids):
        values = np.random.default_rng(seed % 5).normal(900, 90, shape) * (seed + 1)
        image = nib.Nifti1Image(
            values.astype(np.int16), nib.affines.from_matvec(3 * np.eye(3), -15)
        )
        image.to_filename(folder.write(f"scans/{subject}.nii", ""))
    settings = IMAGES | {"format": format, "tr": 2 if shape[3:] else None}
    assert "'sub-01' and 'sub-06'" in checked(folder, **settings)[0]
    plan = plan_study(folder.study(**settings))["a"]
    source, found = source_named(plan.settings.source), plan.found
    for subject, entry in found.subjects.items():
        source.measure(folder.root / subject, entry, found.recipe)
    paths = {subject: folder.root / subject / "measurement.npz" for subject in folder.ids}
    with pytest.raises(InputError, match=r"two ids: 'sub-01' and 'sub-06'\."):
        source.gather(paths, found.recipe, found.limits)


@pytest.mark.parametrize("regions", [1, 3, 60])
def test_twins_and_a_shared_task_are_no_copies(regions):
    """Twins here share four fifths of their variance at every moment, which real ones do not."""
    task = 40 * np.sin(np.arange(100) / 2)[:, None] * np.linspace(0.5, 1.5, regions)
    twins = [2 * rest(n // 2, 100, regions) + rest(999 + n, 100, regions) for n in range(200)]
    tasks = [task + rest(n, 100, regions) / 2 for n in range(200)]
    for runs in (twins, tasks):
        assert same_scans(list(map(str, range(200))), np.array(list(map(trace_of, runs)))) == set()


def test_real_series_raise_no_alarm(folder, shared):
    for path in (shared / "data/cnp/series", shared / "data/abide/series"):
        files = sorted(path.iterdir())
        folder.enrol([file.stem for file in files])
        series = {"format": "timeseries", "path": path / f"{{subject}}{files[0].suffix}", "tr": 2}
        assert len(folder.plan(**series)["scans"]) == len(files)
