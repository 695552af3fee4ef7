"""A wildcard takes measures, and nothing else."""

import numpy as np
import pytest

IDS = [f"s{n + 101}" for n in range(40)]
RANDOM = np.random.default_rng(0)
REGIONS = {f"roi{n}": RANDOM.normal(5, 0.4, 40).round(3) for n in range(4)}
EVERYTHING = {"features": {"all": "*"}}


def sheet(folder, **columns):
    folder.enrol(IDS, age=range(20, 100, 2))
    folder.table("measures.tsv", participant_id=IDS, **REGIONS, **columns)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("Unnamed: 0.1", RANDOM.integers(0, 900, 40), "counts rows"),
        ("X", range(1, 41), "counts rows"),
        ("stacked", [*range(20), *range(20)], "counts rows"),
        ("filtered", np.cumsum(RANDOM.integers(1, 5, 40)), "counts rows"),
        ("sorted", RANDOM.permutation(40), "counts rows"),
        ("notes", ["", "moved"] * 20, "holds text"),
        ("seen", ["2024-02-01", "2024-03-01"] * 20, "holds text"),
        ("AGE", RANDOM.normal(50, 9, 40), "is in `cohort.confounds`"),
        ("Group", [1, 0] * 20, "is the label"),
        ("SurfaceHoles", RANDOM.integers(5, 90, 40), "is audited"),
    ],
)
def test_what_is_no_measure_is_passed_over_and_named(folder, name, cells, reason):
    sheet(folder, **{name: cells})
    plan = folder.plan(cohort={"confounds": "age"}, **EVERYTHING)
    assert plan["measures"]["names"] == list(REGIONS)
    assert f"'{name}' {reason}" in str(plan["notes"])
    assert "The features 'all' are roi0, roi1, roi2, roi3." in plan["notes"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *((name, RANDOM.normal(50, 9, 40)) for name in ("MoCA", "CDRSB", "AgeAtScan", "IQR")),
        ("lh_euler", RANDOM.integers(-400, -9, 40)),
        ("mean_fd", RANDOM.uniform(0, 1, 40)),
        *((name, RANDOM.normal(5, 0.4, 40)) for name in ("olz_equiv", "wm_span", "R_grip")),
        ("cortex_check", RANDOM.integers(1, 4, 40)),
        ("lh_en", RANDOM.integers(-900, -300, 40)),
        ("MRN", RANDOM.integers(1e6, 9e6, 40)),
        ("obscure", RANDOM.integers(0, 60, 40)),
        ("global", RANDOM.choice([0, 0.5, 1, 999], 40)),
    ],
)
def test_what_may_be_a_score_stops_until_it_is_named(folder, name, cells):
    sheet(folder, **{name: cells})
    problem = folder.problem(**EVERYTHING)
    assert f'Add "!{name}"' in problem
    assert folder.plan(features={"a": ["*", f"!{name}"]})["measures"]["names"] == list(REGIONS)
    assert name in folder.plan(features={"a": ["*", name]})["measures"]["names"]


@pytest.mark.parametrize(
    "columns",
    [
        {"lesion_count": RANDOM.poisson(3, 40), "lh_insula_foldind": RANDOM.poisson(20, 40)},
        {"Left-Putamen_z_score": RANDOM.normal(size=40), "AverageFA": RANDOM.random(40)},
        {f"degree{n}": RANDOM.poisson(9, 40) for n in range(30)},
    ],
)
def test_true_measures_raise_no_alarm(folder, columns):
    sheet(folder, **columns)
    assert set(folder.plan(**EVERYTHING)["measures"]["names"]) == {*REGIONS, *columns}


@pytest.mark.parametrize(
    "names",
    [
        ["ACR", "ACR-L", "ACR-R", "AverageFA", "BCC", "CC", "FX", "FX/ST", "FX/ST-L", "FX/ST-R"],
        ["ALIC", "CGC", "CST", "GCC", "SLF", "UNC", "AverageFA"],
        ["lbankssts", "rbankssts", "lunknown", "runknown"],
        ["lHip", "rHip", "l3thVen", "bBst", "TIV", "GM", "WM", "CSF"],
        ["Precuneus_L", "Precuneus_R", "Heschl_L", "Heschl_R", "Vermis_3"],
        [*(f"f{n}" for n in range(9)), "ICV"],
        ["7Networks_LH_Vis_1", "7Networks_LH_Cont_OFC_1", "7Networks_RH_Default_PFCv_2"],
    ],
)
def test_an_unknown_score_stands_out_from_any_atlas(folder, names):
    folder.enrol(IDS)
    columns = {name: RANDOM.normal(0.5, 0.04, 40) for name in names}
    folder.table("measures.tsv", id=IDS, **columns)
    assert set(folder.plan(**EVERYTHING)["measures"]["names"]) == set(names)
    folder.table("measures.tsv", id=IDS, **columns, dprime=RANDOM.normal(0.5, 0.04, 40))
    assert 'Add "!dprime" to' in folder.problem(**EVERYTHING)
    assert "dprime" in folder.plan(features={"a": "**"})["measures"]["names"]


@pytest.mark.parametrize("pattern", ["*", "*_mean"])
def test_a_score_is_not_trusted_for_a_word_that_it_shares(folder, pattern):
    folder.enrol(IDS)
    names = [*(f"c{n}_mean" for n in range(9)), "recall_mean"]
    folder.table("measures.tsv", id=IDS, **{name: RANDOM.normal(size=40) for name in names})
    assert 'Add "!recall_mean" to' in folder.problem(features={"a": pattern})
    assert folder.plan(features={"a": "c*"})["measures"]["names"] == names[:-1]


def test_scores_of_both_hands_are_no_twins(folder):
    sheet(folder, grip_L=RANDOM.normal(30, 5, 40), grip_R=RANDOM.normal(32, 5, 40))
    assert 'Add "!grip_L", "!grip_R" to' in folder.problem(**EVERYTHING)


def test_many_items_of_a_scale_are_no_series(folder):
    sheet(folder, **{f"G{n}": RANDOM.integers(1, 8, 40) for n in range(16)})
    assert '"!G15"' in folder.problem(**EVERYTHING)


@pytest.mark.parametrize("entry", ["*", ["*", "!group"], ["*", "!group", "!sex", "!age"]])
def test_one_spreadsheet(folder, entry):
    folder.enrol(IDS, sex="MMFF" * 10, age=range(20, 100, 2), **REGIONS)
    plan = folder.plan(cohort={"confounds": "age"}, path="cohort.tsv", features={"a": entry})
    assert plan["measures"]["names"] == list(REGIONS)


def test_a_mistyped_measure_is_not_taken_for_text(folder):
    sheet(folder, roi9=["4,5.2", *REGIONS["roi0"][1:]])
    assert "'4,5.2' is not a number" in folder.problem(**EVERYTHING)


def test_new_subjects_offer_a_model_what_a_wildcard_passes_over(folder):
    folder.enrol_visits(["screening", "scan"], age=[40, ""], iq=["89+", ""], size=["", 2.5])
    cohort = {"visit": "visit", "confounds": ["age", "iq"]}
    measures = folder.plan(False, cohort=cohort, path="cohort.tsv", **EVERYTHING)["measures"]
    assert (measures["names"], measures["values"][0]) == (["size", "age"], [2.5, None])
