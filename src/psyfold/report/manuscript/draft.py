"""The manuscript's text, from the same results and methods text as the report."""

import csv
import math
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from jinja2 import Environment

from psyfold.report.analysis_report import AnalysisReport
from psyfold.report.clusters import Row, clusters, covered, surviving
from psyfold.report.manuscript.word import write_docx
from psyfold.report.prose import markdown
from psyfold.sources.morphometry.region_names import in_sentence, readable, region_named
from psyfold.statistics.naming import Contrast
from psyfold.statistics.result import EXTERNAL
from psyfold.statistics.summary import Characteristic

MOST_REGIONS = 15  # of one analysis, in the table
_ANATOMY = ("regions/brain", "regions/surface", "regions/edges")


class Cohort(NamedTuple):
    """The analyses that have the same participants, and so share a Table 1."""

    analyses: list[str]
    contrast: Contrast
    sizes: dict[str, int]  # by group
    columns: dict[tuple[str, str], list[Characteristic]]  # by name and, if it recurs, analysis


def write_manuscript(path: Path, environment: Environment, study: dict[str, Any]) -> None:
    analyses = study["analyses"]
    has_overview = len(analyses) > 1 and (study["folder"] / "overview.png").exists()
    parts = {
        "cohorts": _cohorts([*analyses, *(a.external for a in analyses if a.external)]),
        "findings": {analysis.name: _findings(analysis) for analysis in analyses},
        "figures": [(None, "overview")] * has_overview
        + [(a, stem) for k, a in enumerate(analyses) for stem in _figures(a, analyses[:k])],
        "most_regions": MOST_REGIONS,
        "indent": "\u2060\u2003",  # an em space, behind a joiner so that Markdown keeps it
        "checklist": _checklist(),
        "address": lambda folder, stem: quote(str(folder / f"{stem}.png")),
        "atlases": _atlases,
        "digits": _digits,
        "in_sentence": in_sentence,
    }
    text = markdown(environment, "manuscript/manuscript.md", study | parts)
    # No line may break inside an interval or a p-value.
    text = re.sub(
        r"(?<=\d,) (?=[−+]?[\d.]+\\?\])|(?<=\b[pn]) (?=[=<>] )|(?<=\b[pn] [=<>]) ", "\u00a0", text
    )
    write_docx(path, text)


def _cohorts(analyses: list[AnalysisReport]) -> list[Cohort]:
    cohorts: dict[str, Cohort] = {}
    for analysis in analyses:
        summary = analysis.summary
        groups = summary["group_scores"]["groups"] if "group_scores" in summary else []
        members = {group["name"]: group["ids"] for group in reversed(groups)}
        order = sorted(members, key=lambda name: name not in ("patients", "controls"))
        columns = defaultdict(list)
        for row in summary.get("characteristics", []):
            columns[row["column"]].append(row)
        sizes = {name: len(members[name]) for name in order}
        cohort = cohorts.setdefault(
            f"{analysis.contrast}{members}", Cohort([], analysis.contrast, sizes, {})
        )
        cohort.analyses.append(analysis.name)
        for name, rows in columns.items():  # a column may differ between analyses, as age does
            if rows not in cohort.columns.values():
                cohort.columns[name, analysis.name if (name, "") in cohort.columns else ""] = rows
    return [cohort for cohort in cohorts.values() if cohort.columns]


def _digits(rows: list[Characteristic]) -> str:
    """Give a format for a row of means, in which the largest SD has two significant figures."""
    spread = max(row["sd"] or 0 for row in rows) or 1
    return f",.{max(0, 1 - math.floor(math.log10(spread)))}f"


def _findings(analysis: AnalysisReport) -> list[Row]:
    """List what survives correction, the largest first. A cluster stands for its patches."""
    findings = []
    for block, rows in analysis.regions:
        if not block.grid:
            findings += [row | {"cluster": None} for row in surviving(rows)]
            continue
        for cluster in clusters(surviving(rows), "difference", block):
            name = readable(cluster[0]["region"] or "Unnamed region")
            several = len({row["region"] for row in cluster}) > 1
            about = {"name": name, "cluster": len(cluster), "covers": several and covered(cluster)}
            findings.append(cluster[0] | about)
    return sorted(findings, key=lambda row: -abs(row["difference"]))


def _figures(analysis: AnalysisReport, earlier: list[AnalysisReport]) -> list[str]:
    """Choose the main figures. A fusion's regions are its parts', which have their own.

    A variant of an earlier analysis, such as one in women, is left to the overview and tables.
    """
    first = not earlier
    main = analysis.summary["target"]["figure"]
    is_new = _topic(analysis) not in map(_topic, earlier)
    stems = [main, "sites"] * is_new + ["calibration", "decision_curve"] * first
    stems += [f"{EXTERNAL}/{main}"]
    is_fusion = any(block.part for block in analysis.blocks)
    if is_new and analysis.summary["regions"]["surviving"] and not is_fusion:
        stems += [*_ANATOMY, "regions/effects"]
    stems += ["scores", "correlations"] * first
    return [stem for stem in stems if (analysis.folder / f"{stem}.png").exists()]


def _topic(analysis: AnalysisReport) -> tuple[Contrast, str, list[str]]:
    return analysis.contrast, analysis.summary["about"]["title"], [b.name for b in analysis.blocks]


def _atlases(findings: list[Row]) -> set[str]:
    return {region.atlas for row in findings if (region := region_named(row["feature"]))}


def _checklist() -> list[dict[str, str]]:
    with Path(__file__).with_name("tripod.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))
