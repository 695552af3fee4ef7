import re
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from docx import Document
from PIL import Image

import psyfold
from psyfold.evaluation.dataset import Dataset
from psyfold.evaluation.folds import HeldOut
from psyfold.report import differences
from psyfold.report.analysis_report import AnalysisReport
from psyfold.report.manuscript.word import write_docx
from psyfold.report.overview import draw_overview
from psyfold.report.page import write_report
from psyfold.statistics.groups import SubjectScores, group_scores
from psyfold.statistics.targets import metrics_of
from psyfold.statistics.verdict import fusion_sentence
from psyfold.study import schema

MARKUP = "# <b>*a*</b> | ![x](y) [z] `\\` &amp; _u_ {{ 1 }}"


def manuscript(folder, analyses, **cohort):
    groups = {"table": "x", "label": "diagnosis", "positive": "SCHZ", "negative": "CONTROL"}
    write_report(
        folder / "report.html",
        folder / "methods.md",
        manuscript=folder / "manuscript.docx",
        analyses=analyses,
        cohort=schema.CohortSettings(**groups | cohort).model_dump(mode="json"),
        versions={"psyfold": "9.8.7"},
    )
    return Document(folder / "manuscript.docx")


def cells(table):
    return [
        [" ".join(cell.text.strip("\u2060").split()) for cell in row.cells] for row in table.rows
    ]


def prose(document, start="", end="References"):
    text = "\n".join(" ".join(paragraph.text.split()) for paragraph in document.paragraphs)
    return text[text.index(f"{start}\n") : text.index(f"\n{end}\n")]


def printed(row, *columns):
    value, low, high = (f"{row[column]:z.2f}".replace("-", "−") for column in columns)
    return f"{value} [{low}, {high}]"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A real result with its tables as files, and its manuscript."""
    folder, random = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    y = np.arange(60) % 2
    names = ["lh_insula_thickness", "Rhippo", "other"]
    X = pd.DataFrame(random.normal(size=(60, 3)) + np.outer(y, [-2, 1.5, 0]), columns=names)
    confounds = pd.DataFrame(
        {"age": random.normal(40 + 9 * y, 8), MARKUP: random.choice(["x", MARKUP], 60)}
    )
    confounds.loc[:2, "age"] = np.nan
    result = psyfold.evaluate(
        X, np.array([MARKUP, "patient"])[y], confounds, methods="ridge", outer=3, positive="patient"
    )
    result.summary["about"] = {"title": "Morphometry", "sentences": [], "limits": {}}
    for name, table in result.tables.items():
        table.save(folder / f"a/{name}.tsv")
    settings = {"kind": "morphometry", "covariates": []}
    analysis = AnalysisReport(
        "a",
        settings,
        schema.Validation().model_dump(),
        result.summary,
        {},
        result.tables["regions"],
        folder,
    )
    tables = {path.stem: pd.read_csv(path, sep="\t") for path in folder.glob("a/*.tsv")}
    return manuscript(folder, [analysis]), tables, analysis


def test_table_1_equals_its_tsv(study):
    document, tables, _ = study
    header, *rows = cells(document.tables[0])
    assert header == ["Characteristic", "Patients (n = 30)", f"{MARKUP} (n = 30)", "p"]
    table = tables["characteristics"].sort_values("group", ascending=False, kind="stable")
    ages, levels = (table[table["column"] == name] for name in ("age", MARKUP))

    def counts(level):
        rows = levels[levels["level"] == level].to_dict("records")
        return [level, *(f"{row['count']:.0f} ({row['fraction']:.0%})" for row in rows), ""]

    assert ages["p"].iloc[0] < 0.001 and ages["sd"].max() < 10
    assert rows == [
        ["Age, mean (SD)", *(f"{r.mean:.1f} ({r.sd:.1f})" for r in ages.itertuples()), "< 0.001"],
        ["Missing, n", "1", "2", ""],
        [f"{MARKUP}, n (%)", "", "", f"{levels['p'].iloc[0]:.3f}"],
        counts(MARKUP),
        counts("x"),
    ]


def test_tables_2_and_3_equal_their_tsvs(study):
    document, tables, analysis = study
    header, _, *rows = cells(document.tables[1])
    shown = {(row[0], title): cell for row in rows for title, cell in zip(header, row, strict=True)}
    titles, methods = analysis.summary["target"]["titles"], analysis.summary["methods"]
    metrics = tables["metrics"].dropna(subset="low").query("metric in @titles").to_dict("records")
    assert len(metrics) >= 10
    for row in metrics:
        cell = shown[methods[row["method"]]["name"], titles[row["metric"]]]
        assert cell == printed(row, "value", "low", "high")

    insula, hippocampus, _ = tables["regions"].to_dict("records")
    assert [[row[0], row[2].lstrip("+"), row[3]] for row in cells(document.tables[2])[2:]] == [
        [name, printed(row, "difference", "low", "high"), f"{row['p']:.3f}"]
        for name, row in (("Left insula thickness", insula), ("Right hippocampus", hippocampus))
    ]


def test_the_results_equal_their_tsvs(study):
    document, tables, _ = study
    text = prose(document, "\nResults", "Discussion").replace("+", "")
    metrics = tables["metrics"].set_index(["method", "metric"]).loc["ridge"]
    audit, comparisons = tables["audit"].iloc[0], tables["comparisons"].query("metric == 'auc'")
    intervals = [
        *(
            printed(metrics.loc[m], "value", "low", "high")
            for m in ("auc", "sensitivity", "specificity")
        ),
        "{value:.3f} [{low:.3f}, {high:.3f}]".format(**metrics.loc["brier"]),
        *(
            printed(metrics.loc[m], "value", "low", "high")
            for m in ("calibration_slope", "ppv", "npv")
        ),
        *(printed(row, "difference", "low", "high") for _, row in comparisons.iterrows()),
        printed(tables["regions"].iloc[0], "difference", "low", "high"),
    ]
    assert re.findall(r"\S+ \[\S+, \S+\]", text) == intervals
    assert (
        f"{audit['adjusted_auc']:.2f} (90% interval {audit['low']:.2f} to {audit['high']:.2f}"
        in text
    )
    assert "Of 3 features, 2 differed" in text and "for left insula thickness." in text


def test_users_text_stays_text_and_gaps_are_marked(study):
    document, *_ = study
    assert document.paragraphs[0].text.startswith(f"Patients against {MARKUP}")
    assert f"The confounds were age and {MARKUP}." in prose(document)
    runs = [run for paragraph in document.paragraphs for run in paragraph.runs]
    marked = [run.text for run in runs if run.font.highlight_color]
    assert len(marked) == prose(document).count("[Authors") > 5
    assert all(text.startswith("[Authors") for text in marked)


def test_the_checklist_has_every_item_and_names_real_sections(study):
    document, *_ = study
    rows = [row for row in cells(document.tables[-1])[1:] if row[0][0].isdigit()]
    letters = {3: 3, 5: 2, 6: 3, 8: 3, 9: 3, 12: 7, 18: 6, 20: 3, 23: 2, 27: 3}
    items = [f"{n}{x}" for n in range(1, 28) for x in "abcdefg"[: letters.get(n, 0)] or [""]]
    assert [row[0] for row in rows] == items and all(row[2] for row in rows)
    headings = {p.text for p in document.paragraphs if p.style.name.startswith("Heading")}
    places = {word for row in rows for word in re.findall(r"[A-Z][a-z]+", row[2])}
    assert places - headings == {"Authors", "Table", "Title"}


def test_shared_methods_are_said_once(make_analysis, tmp_path):
    analyses = [make_analysis(name, "table", timepoint=name) for name in ("baseline", "change")]
    text = prose(manuscript(tmp_path, analyses), "\nMethods", "Results")
    sentences = re.split(r"(?<=\.)\s(?=[A-Z])", text)
    assert len(set(sentences)) == len(sentences) > 25
    assert "for the first visit (analysis baseline)." in text
    assert (tmp_path / "methods.md").read_text(encoding="utf-8").count("softmax gate") == 1


def test_figures_are_numbered_cited_and_captioned(make_analysis, tmp_path):
    analysis = make_analysis("a (1)", "maps", simulated=True)
    for stem in ("roc", "regions/brain"):
        (analysis.folder / stem).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (3000, 100)).save(analysis.folder / f"{stem}.png")
    document = manuscript(tmp_path, [analysis])

    assert [shape.width.inches for shape in document.inline_shapes] == pytest.approx([6.5, 6.5])
    assert re.findall(r"Figure \d", prose(document)) == ["Figure 1", "Figure 2"]
    captions = [p.text for p in document.paragraphs if p.text.startswith("Figure ")]
    assert len(captions) == 2 and all(text.strip().endswith("Simulated data.") for text in captions)
    assert "axial slices" in captions[1] and "Fonov V" in prose(document, "References", "Tables")


def test_equal_text_makes_equal_files_whatever_it_holds(tmp_path, monkeypatch):
    for moment in (1e9, 2e9):
        monkeypatch.setattr("time.time", lambda moment=moment: moment)
        write_docx(tmp_path / f"{moment:.0e}.docx", "a\x07b")
    first, second = tmp_path.iterdir()
    assert first.read_bytes() == second.read_bytes()
    assert Document(first).paragraphs[0].text == "a b"


def test_the_results_say_whether_a_fusion_helps(make_analysis, tmp_path):
    analysis = make_analysis("a", "table")
    fused, part = (
        metrics_of(Dataset.of(np.eye(8), np.arange(8) % 2, []), HeldOut.without_folds(s), "loo")
        for s in (np.arange(8.0), np.arange(8.0)[::-1])
    )
    analysis.summary["fusion"] = fusion_sentence(fused, {"rest": part}, np.empty((8, 0)))
    text = prose(manuscript(tmp_path, [analysis]), "\nResults", "Discussion")
    assert "There was no clear evidence that fusion helped (p" in text
    assert "its AUC differed from that of rest alone, the best part, by +0.25." in text


def test_the_correlates_equal_their_tsv(study, tmp_path):
    scores, noise, other = np.random.default_rng(0).normal(size=(3, 60))
    ids, labels = [f"s{k}" for k in range(60)], np.arange(60) % 2
    people = dict.fromkeys(["sites", "families", "sexes"]) | {"covariates": {}, "confounds": {}}
    people |= {"ids": ids, "labels": labels.tolist()}
    people["correlates"] = {"PANSS": [*(noise - 2 * labels * scores)], "dose": [*other]}
    described, tables = group_scores(SubjectScores(people, {"ridge": scores}))
    analysis = replace(study[2], summary=study[2].summary | {"group_scores": described})
    tables["correlates"].save(tmp_path / "correlates.tsv")

    table = pd.read_csv(tmp_path / "correlates.tsv", sep="\t")
    (row,) = table.query("p_holm <= 0.05").to_dict("records")
    assert len(table) == 4 and row["p_holm"] < 0.001
    assert re.findall(r"In \w+, higher scores.*?\)\.", prose(manuscript(tmp_path, [analysis]))) == [
        f"In {row['group']}, higher scores went with lower {row['column']} "
        f"(ρ = {printed(row, 'rho', 'low', 'high')}; corrected p < 0.001)."
    ]


def test_the_clusters_equal_their_tsv(make_analysis, tmp_path, monkeypatch):
    analysis = make_analysis("a", "maps")
    monkeypatch.setattr(differences, "write_map", lambda *_: None)
    monkeypatch.setattr(differences, "draw_slices", lambda *_: None)
    differences.draw_differences(tmp_path, analysis)
    document = manuscript(tmp_path, [analysis])

    found = pd.read_csv(tmp_path / "clusters.tsv", sep="\t").to_dict("records")
    places = ["MNI {x:.0f}, {y:.0f}, {z:.0f}".format(**row).replace("-", "−") for row in found]
    effects = [printed(row, "difference", "low", "high") for row in found]
    rows = cells(document.tables[-2])[2:]
    assert len(rows) == 2
    for shown, row, place, effect in zip(rows, found, places, effects, strict=True):
        assert f"({place}; {row['patches']} patch" in shown[0]
        assert [shown[2].lstrip("+"), shown[3]] == [effect, f"{row['p']:.3f}"]
    assert f"was +{effects[0]} SD" in prose(document) and f"; {places[0]})." in prose(document)


def test_analyses_share_table_1_but_for_the_columns_that_differ(study, tmp_path):
    analyses = [replace(study[2], name=name, summary=deepcopy(study[2].summary)) for name in "abc"]
    for analysis in analyses[1:]:
        analysis.summary["characteristics"][0]["mean"] += 2
    rows = [row[0] for row in cells(manuscript(tmp_path, analyses).tables[0])]
    ages = [row for row in rows if row.startswith("Age")]
    assert ages == ["Age, mean (SD)", "Age in analysis b, mean (SD)"] and rows.count("x") == 1


def test_an_outcome_and_the_correction_equal_their_tsvs(study, tmp_path):
    random = np.random.default_rng(1)
    y = pd.Series(random.normal(0.02, 0.005, 50), name=MARKUP)
    X = np.outer(y, [1000, 0]) + random.normal(0, 6, (50, 2))
    result = psyfold.evaluate(X, y, random.normal(size=50), continuous=True, outer=3)
    summary = result.summary | {"about": study[2].summary["about"]}
    outcome = replace(study[2], name="b", summary=summary, differences=result.tables["regions"])
    draw_overview(tmp_path / "overview", [study[2], outcome])
    document = manuscript(tmp_path, [study[2], outcome])

    text, overview = prose(document), pd.read_csv(tmp_path / "overview.tsv", sep="\t")
    assert f"prediction of {MARKUP}\n" in text and "Figure 1 shows all analyses" in text
    for row in overview.to_dict("records"):
        assert f"of {printed(row, 'value', 'low', 'high')} (" in text
    shown = re.findall(r"number of analyses \(p (?:= )?(.+?)\)", text)
    assert shown == ["< 0.001" if p < 0.001 else f"{p:.3f}" for p in overview.p_holm]
    assert cells(document.tables[1])[1][1] == f"{y.mean():.4f} ({y.std():.4f})"
    header, _, first, *_ = cells(document.tables[3])
    metrics = result.metrics.query("method == 'adaptive'").to_dict("records")
    assert header == ["Method", "r", "R²", "Mean absolute error"]
    error = "{value:.5f} [{low:.5f}, {high:.5f}]".format(**metrics[2])
    assert first[1:] == [*(printed(row, "value", "low", "high") for row in metrics[:2]), error]
    assert f"error was {error}" in text
