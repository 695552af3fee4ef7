"""`cohort.others` and `cohort.correlates`, through the commands."""

import numpy as np
import pandas as pd
import pytest
from docx import Document

from psyfold.errors import InputError
from psyfold.study.loading import load_study
from psyfold.workflow.plan import plan_study

pytestmark = pytest.mark.xdist_group("others")
SIBLINGS = ["sub-013", "sub-014", "sub-015", "sub-016"]


@pytest.fixture(scope="module")
def study(simulated):
    """sub-013 is a copy of their relative sub-001; sub-015 ran longer; sub-016 lacks regions."""
    study = simulated(
        *("--subjects", 16, "--format", "timeseries"),
        validation__outer=3,
        cohort__family="family",
        analyses__atrophy=None,
        analyses__rest__methods=["ridge"],
    )
    table = study.table("participants.tsv")
    table.loc[table.participant_id.isin(SIBLINGS), "diagnosis"] = "SIB"
    table["family"] = table.participant_id.replace({"sub-013": "SUB-001"})
    table["panss"] = table.age.where(table.diagnosis == "SCHZ") % 7
    table.loc[table.participant_id == "sub-014", "sex"] = "female"
    table.to_csv(study.folder / "participants.tsv", sep="\t", index=False)
    series = {n: study.table(f"series/sub-{n:03}.tsv") for n in (1, 14, 15, 16)}
    series[16].iloc[:, ::2] = 0
    longer = pd.concat([series[15], series[14][::-1]])
    for number, own in {13: series[1], 15: longer, 16: series[16]}.items():
        own.to_csv(study.folder / f"series/sub-{number:03}.tsv", sep="\t", index=False)
    study.run("rest/metrics.tsv", "rest/exclusions.tsv")
    study.before = study.tables()
    study.configure(cohort__others=["sib"], paper=True)
    study.due = study.pending()
    study.run()
    return study


def test_listing_others_changes_nobody_elses_scores(study):
    for name in ("rest/predictions.tsv", "rest/metrics.tsv"):
        assert study.tables()[name] == study.before[name]
    assert study.due["subject"] <= 3
    assert "model" not in study.due


def test_the_figure_of_the_workflow_has_no_loop(study):
    edges = study.table("results/paper/workflow.tsv")
    assert "features" in set(edges.to) and not (edges["from"] == edges.to).any()


def test_a_relative_is_scored_by_the_model_that_held_the_family_out(study):
    others = study.table("results/rest/others.tsv").set_index("participant_id")
    held_out = study.table("results/rest/predictions.tsv").query("method == 'ridge'")
    assert others.group.to_dict() == {"sub-013": "sib", "sub-014": "sib"}
    relative = held_out.set_index("participant_id").score["sub-001"]
    assert others.score["sub-013"] == pytest.approx(relative, abs=1e-6)
    theirs = held_out.set_index("participant_id").probability["sub-001"]
    assert others.probability["sub-013"] == pytest.approx(theirs, abs=1e-6)
    assert "trained the model: sub-013." in (study.folder / "results/report.html").read_text()


def test_others_who_cannot_be_scored_are_left_out_with_the_reason(study):
    reasons = study.table("results/rest/exclusions.tsv").set_index("participant_id").reason
    assert list(reasons.index) == ["sub-015", "sub-016"]
    assert "runs of up to" in reasons["sub-015"]
    assert "poor coverage" in reasons["sub-016"]
    assert "also scored 2 sib" in (study.folder / "results/methods.md").read_text()


def test_the_manuscripts_counts_and_other_groups_equal_their_tables(study):
    paragraphs = Document(study.folder / "results/manuscript.docx").paragraphs
    text = " ".join(" ".join(paragraph.text for paragraph in paragraphs).split())
    row = study.table("results/rest/groups.tsv").set_index("group").loc["sib"]
    auc = "{above_controls:.2f} [{above_controls_low:.2f}, {above_controls_high:.2f}]".format(**row)
    assert f"The {row.n} participants labelled sib had an AUC of {auc}" in text
    assert f"{len(study.table('results/rest/exclusions.tsv'))} of 16 participants were left" in text


def test_adding_a_correlate_refits_nothing(study):
    study.configure(cohort__correlates=["panss"], cohort__confounds=None)
    assert not study.pending().keys() & {"subject", "features", "fold", "model"}
    study.run()
    rows = study.table("results/rest/correlates.tsv").set_index("group")
    scores = study.table("results/rest/scores.tsv").query("group == 'patients'")
    panss = study.table("participants.tsv").groupby("participant_id").panss.first()
    ranks = scores.score.rank(), panss[scores.participant_id].rank()
    assert rows.rho["patients"] == pytest.approx(np.corrcoef(*ranks)[0, 1])
    assert rows.n["controls"] == 0
    assert "Correlates of the score" in (study.folder / "results/report.html").read_text()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("others", "SIBS", "which `cohort.others` names.*Did you mean 'SIB'"),
        ("others", "SCHZ", "and in `positive` or `negative`"),
        ("correlates", "pans", "Did you mean 'panss'"),
        ("correlates", "diagnosis", "'diagnosis'"),
    ],
)
def test_mistakes_are_named(study, key, value, message):
    study.configure("wrong.yaml", **{f"cohort__{key}": value})
    with pytest.raises(InputError, match=message):
        plan_study(load_study(study.folder / "wrong.yaml"))


def test_an_analysis_may_lack_the_others_data(study):
    rows = [f"sub-{n:03}\t{2 + np.sin(n):.4f}" for n in range(1, 13)]
    (study.folder / "thick.tsv").write_text("\n".join(["participant_id\tthickness", *rows]))
    table = {"kind": "morphometry", "format": "table", "path": "thick.tsv", "methods": "ridge"}
    study.configure("table.yaml", analyses={"a": table | {"features": {"t": "thickness"}}})
    plan = plan_study(load_study(study.folder / "table.yaml"))["a"]
    assert (plan.others, list(plan.exclusions)) == (None, SIBLINGS)


@pytest.mark.parametrize("column", ["volume", "TIV"])
def test_others_in_another_unit_are_refused(study_at, tmp_path, column):
    values = np.random.default_rng(0).normal([2.5, 4000, 1500], [0.1, 300, 100], (15, 3))
    table = pd.DataFrame(values, columns=["thickness", "volume", "TIV"])
    table["participant_id"], table["group"] = range(15), [*"PC" * 6, *"SSS"]
    table.loc[table.group == "S", column] /= 1000
    table.to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "config.yaml").write_text("""
        cohort: {table: table.csv, label: group, positive: P, negative: C, others: S}
        analyses:
          a: {kind: morphometry, format: table, path: table.csv, methods: ridge, adjust: TIV,
              features: {all: [thickness, volume]}}
    """)
    assert f"Among `cohort.others`, '{column}' is " in study_at(tmp_path).run(succeeds=False)
