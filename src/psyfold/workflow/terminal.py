"""What a run prints: its progress, then its headline figures."""

import logging
import signal
import socket
import sys
import textwrap
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from psyfold.files import read_json
from psyfold.statistics.multiplicity import after_correction, overview
from psyfold.statistics.naming import Contrast
from psyfold.statistics.result import EXTERNAL, SUMMARY
from psyfold.statistics.summary import Estimate, Ranking, Summary
from psyfold.statistics.wording import p_is, share, with_interval
from psyfold.study.schema import Study
from psyfold.workflow.job import STAMPS

_SHOWN = ("run_info", "job_error", "group_error", "shellcmd")  # of Snakemake's log events
_TITLES = {"auc": "AUC", "balanced_accuracy": "balanced accuracy", "r": "r", "r2": "R²"}
_PROGRESS_LINES = 20
_GRACE = 0.5  # seconds; a job can die of Ctrl-C before this process has been told of it


class Interruption:
    """Tells Ctrl-C from a fault: it reaches the jobs too, and Snakemake reports them as failed.

    Signals are read from the wake-up file, which leaves Snakemake's handling of them as it is.
    """

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)
        self._writer.setblocking(False)
        self._grace = _GRACE

    def watch(self) -> None:
        with suppress(ValueError):  # Snakemake was started in a thread, which gets no signals
            signal.set_wakeup_fd(self._writer.fileno())

    def filter(self, record: logging.LogRecord) -> bool:
        """For a log handler: nothing after Ctrl-C is news."""
        if record.levelno >= logging.ERROR:
            time.sleep(self._grace)
            self._grace = 0
        return not self._happened()

    def explain(self) -> None:
        if self._happened():
            print("psyfold: interrupted. Run the same command to go on.", file=sys.stderr)

    def _happened(self) -> bool:
        with suppress(BlockingIOError):
            return signal.SIGINT in self._reader.recv(64, socket.MSG_PEEK)
        return False


def show_only_progress(interruption: Interruption) -> None:
    """Hide the lines of single jobs. `--quiet rules` would hide their errors as well."""

    def worth_showing(record: logging.LogRecord) -> bool:
        if str(getattr(record, "event", "")) == "progress":
            done, total = vars(record)["done"], vars(record)["total"]
            return _PROGRESS_LINES * done // total > _PROGRESS_LINES * (done - 1) // total
        return record.levelno >= logging.WARNING or str(getattr(record, "event", "")) in _SHOWN

    interruption.watch()
    for handler in logging.getLogger("snakemake.logging").handlers:
        if isinstance(handler, logging.StreamHandler) and not isinstance(
            handler, logging.FileHandler
        ):
            handler.addFilter(worth_showing)
            handler.addFilter(interruption)


def print_headline(study: Study) -> None:
    """Print the main figures, unless the run was for a single file and so left no report."""
    paths = {name: study.results / name / SUMMARY for name in study.analyses}
    if any((study.results / STAMPS).glob("report/*")) and all(map(Path.exists, paths.values())):
        summaries = {name: read_json(path) for name, path in paths.items()}
        theirs = {name: path.parent / EXTERNAL / SUMMARY for name, path in paths.items()}
        external = {name: read_json(path) for name, path in theirs.items() if path.exists()}
        print(headline(summaries, study.results / "report.html", external))


def headline(summaries: Mapping[str, Summary], report: Path, external: Mapping[str, Any]) -> str:
    simulated = any(summary["simulated"] for summary in summaries.values())
    lines = ["", "SIMULATED DATA", ""] if simulated else [""]
    for name, summary in summaries.items():
        contrast = Contrast.of(summary["names"])
        sizes = f"{contrast.outcome} in " * bool(contrast.outcome) + contrast.sizes(summary, ", ")
        lines.append(f"{name}: {sizes}, {len(summary['exclusions'])} left out")
        lines += [
            figures(result["name"], result["metrics"], result["ranking"])
            for result in summary["methods"].values()
        ]
        lines += [textwrap.indent(textwrap.fill(summary["verdict"], 96), "  "), ""]
        if name in external:
            lines += [*new_subjects(f"{name}, external", external[name]), ""]
    if corrected := after_correction(overview(summaries)):
        lines += [textwrap.fill(" ".join(corrected), 98), ""]
    return "\n".join([*lines, f"Report: {report}"])


def new_subjects(name: str, summary: Any) -> list[str]:
    """Sum up how saved models did on subjects who were new to them."""
    lines = [f"{name}: scored {summary['scored']} subjects, {len(summary['exclusions'])} left out"]
    if summary["seen"]:
        lines.append(
            f"  {summary['seen']} have a training subject's data, id or family, and count in no "
            "metric."
        )
    if summary["anchors"]:
        lines.append(
            f"  {summary['anchors']} {Contrast.of(summary['names']).negative} anchored the scores, "
            "and count in no metric."
        )
    for result in list(summary["methods"].values())[: len(summary["models"])]:
        lines.append(figures(result["name"], result["metrics"], result["ranking"]))
    if (about := summary.get("probabilities")) and about["calibrated"] and not about["faults"]:
        tested = "" if summary["method"] in about["methods"] else ", and could not be tested here"
        lines.append(
            f"  Probabilities are for a prevalence of {share(about['prevalence'])}{tested}."
        )
    for text in filter(None, [summary.get("verdict"), *summary["cautions"]]):
        lines.append(textwrap.indent(textwrap.fill(text, 96), "  "))
    return lines


def figures(method: str, metrics: Mapping[str, Estimate], ranking: Ranking = "pooled") -> str:
    shown = "   ".join(
        f"{title} {_shown(metrics[key])}" for key, title in _TITLES.items() if key in metrics
    )
    main = next(title for key, title in _TITLES.items() if key in metrics)
    also = ", and accuracy too" * (ranking == "site" and "accuracy" in metrics)
    note = "" if ranking == "pooled" else f"   ({main} within {ranking}s{also})"
    return f"  {method:<17} {shown}{note}"


def _shown(estimate: Estimate) -> str:
    return with_interval(estimate) + ("" if estimate["p"] is None else f" {p_is(estimate['p'])}")
