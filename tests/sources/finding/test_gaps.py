"""True zeros stay, and a few gaps cost nobody."""

import numpy as np
import pytest
import yaml

from psyfold.commands.check import check
from psyfold.study.cohort import GAPS
from psyfold.workflow.plan import plan_study

IDS = [f"s{n:02}" for n in range(40)]
RANDOM = np.random.default_rng(0)


def features(folder, **settings):
    plan = plan_study(folder.study(**{"features": {"a": "*"}} | settings))["a"]
    return plan, plan.source.gather(plan.found.subjects, plan.found.recipe, plan.found.limits)[0]


def thickness(folder, gaps):
    values = np.where(gaps, np.nan, RANDOM.normal(2.5, 0.2, gaps.shape).round(3))
    folder.enrol(IDS)
    folder.table("measures.tsv", id=IDS, **{f"roi{n:02}": c for n, c in enumerate(values.T)})
    return values


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("lh_insula_thickness", RANDOM.normal(size=40)),
        ("lh_insula_volume", RANDOM.exponential(size=40)),
        ("Left-Hippocampus", -RANDOM.uniform(1, 2, 40)),
        ("lh_frontal_lesion_volume", RANDOM.uniform(300, 900, 40)),
        ("wmh_pct_ICV", RANDOM.uniform(0.1, 0.4, 40)),
        ("streamlines", [*RANDOM.integers(0, 3, 39), 99]),
    ],
)
@pytest.mark.parametrize("zeros", [1, 15])
def test_a_true_zero_is_kept(folder, name, others, zeros):
    column = [0.0] * zeros + np.round(others, 3).tolist()[zeros:]
    folder.enrol(IDS, **{name: column})
    assert features(folder, path="cohort.tsv")[1].values[:, 0].tolist() == column


def test_a_load_over_head_size_is_no_head_size(folder):
    loads = [0.0] * 15 + RANDOM.exponential(size=25).round(3).tolist()
    folder.enrol(IDS, lesion_ICV=loads)
    assert folder.plan(covariates="lesion_ICV")["people"]["covariates"] == {"lesion_ICV": loads}


@pytest.mark.parametrize(
    ("name", "zeros", "kept"),
    [
        ("eTIV", "auto", 30),
        ("eTIV", "measured", 40),
        ("mine", "measured", 40),
        ("mine", "missing", 30),
    ],
)
def test_a_key_settles_zeros(folder, name, zeros, kept):
    folder.enrol(IDS, **{name: [0] * 10 + RANDOM.normal(1500, 90, 30).tolist()})
    plan, table = features(folder, path="cohort.tsv", zeros=zeros)
    assert (len(table.ids), "`zeros: " in str(plan.notes)) == (kept, zeros != "measured")


@pytest.mark.parametrize("count", [1, 15])
@pytest.mark.parametrize(("name", "usual"), [("fornix_FA", 0.45), ("tract_length", 80)])
def test_zeros_far_from_the_rest_are_asked_about(folder, name, usual, count):
    column = [0] * count + (usual * RANDOM.normal(1, 0.05, 40 - count)).round(3).tolist()
    folder.enrol(IDS, **{name: column})
    assert "`zeros: missing`" in folder.problem(path="cohort.tsv", features={"a": name})
    assert features(folder, path="cohort.tsv", zeros="measured")[1].values[:, 0].tolist() == column


def test_gaps_reach_the_fold_and_the_audit(folder):
    gaps = np.eye(40, 20, dtype=bool)
    gaps[39, :5] = True
    values = thickness(folder, gaps)
    plan, table = features(folder)
    assert list(plan.exclusions) == ["s39"]
    np.testing.assert_array_equal(table.values, values[:39])
    assert table.nuisance == {GAPS: [0.05] * 20 + [0] * 19}
    assert len(features(folder, min_coverage=0.7)[1].ids) == 40
    assert len(features(folder, min_coverage=1)[1].ids) == 19


def test_a_column_that_few_have_costs_nobody(folder):
    thickness(folder, np.arange(40)[:, None] * [1, 0, 0] > 3)
    plan, table = features(folder)
    assert (table.values.shape, table.nuisance) == ((40, 2), {})
    assert "Missing for most subjects, so not used: roi00." in plan.notes


def test_losing_much_of_a_group_is_never_no_problem(folder):
    thickness(folder, np.isin(np.arange(40), range(0, 12, 2))[:, None] * [True, True, False])
    study = folder.study(features={"a": "*"}).model_dump(mode="json", exclude_unset=True)
    text = check(folder.write("study.yaml", yaml.safe_dump(study)))
    assert "6 of 20 FEP and 0 of 20 HC" in text
    assert "No problems" not in text
