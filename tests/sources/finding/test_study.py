"""The study as a whole: its design, all its problems at once, and the cache."""

import json
import os
import subprocess
import sys

import pytest
from plans import read_plans

from psyfold.errors import InputError
from psyfold.reading import opening

FMRIPREP = {"format": "fmriprep", "path": "prep"}


@pytest.mark.parametrize(
    ("validation", "tuning", "needed"),
    [
        ({}, "average", 3),
        ({"outer": 10}, "average", 10),
        ({"outer": 2}, "average", 4),
        ({}, "nested", 6),
        ({"inner": "loo"}, "nested", 4),
        ({"outer": 5}, "nested", 7),
    ],
)
def test_too_small_a_class_is_refused_with_the_number_needed(folder, validation, tuning, needed):
    folder.enrol([f"s{n}" for n in range(2 * needed)])
    assert len(folder.plan(validation=validation, tuning=tuning)["people"]["ids"]) == 2 * needed
    folder.edit("measures.tsv", "s0\t10.5\n", "")
    problem = folder.problem(validation=validation, tuning=tuning)
    assert f"{needed - 1} FEP and {needed} HC" in problem
    assert f"at least {needed} of each" in problem
    assert "Left out: no row of measures (1)" in problem


def test_the_advice_for_a_small_group_works(folder):
    folder.enrol([f"s{n}" for n in range(12)])
    problem = folder.problem(validation={"outer": 3}, tuning="nested")
    assert problem.endswith("set `outer: loo` or set `tuning: average`.")
    assert folder.plan(validation={"outer": "loo"}, tuning="nested")
    assert folder.plan(validation={"outer": 3}, tuning="average")


def test_a_family_counts_once(folder):
    folder.enrol(folder.ids, family="abacde")
    assert "2 FEP and 3 HC, counting" in folder.problem(cohort={"family": "family"})


@pytest.mark.parametrize(
    ("sites", "message"),
    [
        ("aaaaaaaa", "two or more sites"),
        ("abababab", "holding out 'a' leaves 0 FEP"),
        ("aaaaaabb", "holding out 'a' leaves 1 FEP"),
        ("ababcdcd", "a site that has both"),
    ],
)
def test_holding_out_sites_needs_usable_sites(folder, sites, message):
    folder.enrol([f"s{n}" for n in range(8)], site=sites, good="aaaabbbb")
    assert message in folder.problems(cohort={"site": "site"}, validation={"outer": "site"})[0]
    assert folder.plan(cohort={"site": "good"}, validation={"outer": "site"})["people"]["sites"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"validation": {"outer": "site"}}, "`cohort.site`"),
        ({"remedies": "combat"}, "`cohort.site`"),
        ({"remedies": "regress"}, "`cohort.confounds`"),
        ({"remedies": "overlap"}, "`cohort.confounds`"),
        ({"covariates": "interval"}, "`cohort.time`"),
    ],
)
def test_a_setting_without_its_column_is_refused(folder, settings, message):
    assert message in folder.problem(**settings)


def test_problems_of_every_kind_are_listed_at_once(folder):
    bolds = [folder.fmriprep(subject) for subject in folder.ids]
    bolds[0].write_bytes(b"")
    bolds[1].write_bytes(bolds[1].read_bytes()[:-50])
    folder.confounds("prep/sub-03/func/sub-03_task-rest_desc-confounds_timeseries.tsv", 61)
    folder.fmriprep("sub-04", tr=1.5)
    folder.edit("cohort.tsv", "sub-06\tHC\n", "sub-06\tHC\nsub-06\tHC\n")
    study = folder.study(cohort={"label": "grop", "confounds": "agee"}, **FMRIPREP)
    study.analyses["b"] = folder.study(features={"a": "sise"}).analyses["a"]
    with pytest.raises(InputError) as refusal:
        read_plans(study)
    causes = ["'grop'", "repeated", "empty", "cut short", "61 rows", "TRs", "In a, b:", "'sise'"]
    problems = refusal.value.problems
    assert all(cause in problem for cause, problem in zip(causes, problems, strict=True))


def test_scans_are_checked_without_a_cohort_table(folder):
    for subject in folder.ids:
        folder.fmriprep(subject).write_bytes(b"")
    table, scans = folder.problems(cohort={"table": "absent.tsv"}, **FMRIPREP)
    assert "absent.tsv does not exist" in table
    assert ("sub-01" in scans, "is empty" in scans, "and 3 more" in scans) == (True, True, True)


def test_a_plan_ignores_what_its_analysis_does_not_use(folder):
    folder.enrol(folder.ids, age=range(6))
    before = folder.plan()
    folder.enrol(folder.ids, age=range(1, 7), remarks="abcdef")
    assert folder.plan() == before


def test_the_cache_reads_only_what_changed(folder, monkeypatch):
    bolds = [folder.fmriprep(subject) for subject in folder.ids]
    study, cache = folder.study(**FMRIPREP), folder.root / "work" / "cache"
    fresh = read_plans(study, cache=cache)
    assert json.loads(json.dumps(fresh)) == fresh == read_plans(study)
    reads, real = [], opening.Path.open
    monkeypatch.setattr(
        opening.Path, "open", lambda p, *a, **k: reads.append(p) or real(p, *a, **k)
    )
    os.utime(bolds[2], ns=(0, 0))
    assert read_plans(study, cache=cache) == fresh
    assert [path for path in reads if path.is_relative_to(folder.root / "prep")] == [bolds[2]]
    folder.fmriprep("sub-01", volumes=80)
    assert read_plans(study, cache=cache)["a"]["scans"]["sub-01"]["runs"][0]["volumes"] == 80


@pytest.mark.parametrize("content", ["", "[1]", '{"other readers": {}}'])
def test_a_useless_cache_is_replaced(folder, content):
    study = folder.study()
    assert read_plans(study, cache=folder.write("cache", content)) == read_plans(study)


def test_the_readers_that_jobs_use_are_light():
    modules = ", ".join(
        f"psyfold.sources.{name}"
        for name in ("fmri.formats.series", "fmri.confounds_table", "images.headers")
    )
    code = f"import sys, {modules}; print({{'pydantic', 'pandas', 'nibabel'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_analysis_may_spell_its_contrast_as_the_table_may(folder):
    folder.enrol([f"s{n}" for n in range(9)], group=[0, 1, 2] * 3, drug_arm=[*"aabbaabba"])
    cohort = {"positive": 1, "negative": 0, "others": 2, "confounds": "drug_arm"}
    assert folder.plan(cohort=cohort, positive="2.0")["people"]["labels"] == [0, 1] * 3
    arms = folder.plan(cohort=cohort, label="Drug arm", positive="a", negative="b")
    assert arms["people"]["confounds"] == {}
