"""report.html: one file that needs no network, with the overview first."""

import csv
from base64 import b64encode
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined

from psyfold.errors import listed
from psyfold.files import write_text
from psyfold.report import names
from psyfold.report.analysis_report import AnalysisReport
from psyfold.report.contents import with_contents
from psyfold.report.manuscript.draft import write_manuscript
from psyfold.report.prose import markdown
from psyfold.sources.images.atlas import atlas_files
from psyfold.sources.morphometry.region_names import readable
from psyfold.statistics import regions, wording
from psyfold.statistics.multiplicity import after_correction, overview
from psyfold.statistics.naming import column_name

# Pixels on the page for each pixel of a 300 dpi figure.
_ZOOM = 0.4
_MOST_REASONS = 4


def write_report(
    report: Path,
    methods: Path,
    *,
    manuscript: Path | None = None,
    analyses: list[AnalysisReport],
    cohort: dict[str, Any],
    versions: dict[str, str],
) -> None:
    rows = overview({analysis.name: analysis.summary for analysis in analyses})
    study = {
        "overview": {row.analysis: row for row in rows},
        "after_correction": partial(after_correction, rows),
        "folder": report.parent,
        "analyses": analyses,
        "cohort": cohort,
        "title": _title(analyses),
        "simulated": any(analysis.simulated for analysis in analyses),
        "versions": versions,
    }
    write_text(methods, markdown(page_environment(escape=False), "methods.md", study))
    if manuscript:
        write_manuscript(manuscript, page_environment(escape=False), study)
    page = page_environment(escape=True).get_template("report.html").render(study)
    write_text(report, with_contents(page))


def page_environment(escape: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader("psyfold.report"),
        autoescape=escape,
        bytecode_cache=FileSystemBytecodeCache(pattern=f"psyfold-{escape}-%s"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": wording.number,
        "capital": wording.capital,
        "with_interval": wording.with_interval,
        "metric_format": wording.metric_format,
        "metric_with_interval": wording.metric_with_interval,
        "p_value": wording.p_value,
        "p_is": wording.p_is,
        "share": wording.share,
        "named_in": lambda key, table: table[key],
        "measure": lambda name: names.MEASURE_NAMES.get(name, name),
        "column": lambda name, chapter: column_name(chapter.summary["names"], name),
        "group": lambda key, chapter: chapter.contrast.group(key),
        "readable": readable,
        "and_list": listed,
        "figure_of": _readable,
    }
    environment.globals |= {
        "names": names,
        "level": regions.LEVEL,
        "shuffles": regions.SHUFFLES,
        "uses_aal": lambda chapter: (
            chapter.template == "MNI"
            and not chapter.settings.get("atlas")
            and atlas_files(None, None)
        ),
        "picture": _picture,
        "rows_of": _rows,
        "commonest_reasons": _commonest_reasons,
    }
    return environment


def _title(analyses: list[AnalysisReport]) -> str:
    first, *rest = dict.fromkeys(analysis.contrast.title for analysis in analyses)
    return wording.capital(first) + (
        f", and {len(rest)} more comparisons"
        if rest[1:]
        else "".join(f", and {title}" for title in rest)
    )


def _picture(folder: Path, stem: str) -> dict[str, Any] | None:
    """A PNG of the analysis as a data address and a width, if it was drawn."""
    path = Path(folder, f"{stem}.png")
    if not path.exists():
        return None
    content = path.read_bytes()
    pixels = int.from_bytes(content[16:20])
    return {
        "source": f"data:image/png;base64,{b64encode(content).decode()}",
        "width": round(pixels * _ZOOM),
    }


def _rows(folder: Path, stem: str) -> list[dict[str, str]]:
    if not (path := Path(folder, f"{stem}.tsv")).exists():
        return []
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def _commonest_reasons(
    exclusions: dict[str, str], worded: Callable[[str], str] = str
) -> list[tuple[str, int]]:
    """Reasons are counted without the details after their colon."""
    counts = Counter(worded(reason.split(": ")[0]) for reason in exclusions.values())
    commonest = counts.most_common(_MOST_REASONS)
    rest = counts.total() - sum(count for _, count in commonest)
    return commonest + [("other reasons", rest)] * (rest > 0)


def _readable(value: float) -> str:
    """Three significant figures, without an exponent for large values."""
    return wording.number(value, ",.0f" if abs(value) >= 99.95 else "#.3g" if value else ".0f")
