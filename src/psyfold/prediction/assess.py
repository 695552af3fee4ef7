"""From a saved model and measured subjects to tables and a summary, for a command or a job."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

import numpy as np

from psyfold.errors import InputError, some
from psyfold.evaluation.dataset import measured
from psyfold.evaluation.folds import HeldOut
from psyfold.evaluation.saved import SavedModel
from psyfold.features import Features, Quality
from psyfold.files import Rows
from psyfold.methods.registry import METHODS
from psyfold.prediction.comparing import cautions, compare_columns, relatives, scanned_before
from psyfold.prediction.harmonising import FEWEST_TO_HARMONISE, Harmonised
from psyfold.prediction.probabilities import calibration_cautions, check_calibration
from psyfold.prediction.scoring import Prediction
from psyfold.sources.alignment import gather_like
from psyfold.sources.refusals import raise_refusals
from psyfold.sources.registry import source_named
from psyfold.statistics.assess import Context, MethodRun, assess
from psyfold.statistics.intervals import UNKNOWN
from psyfold.statistics.naming import name_summary
from psyfold.statistics.probabilities import with_probabilities
from psyfold.statistics.result import Result, exclusions_table, metrics_table, predictions_table
from psyfold.statistics.shift import Profile, block_shifts, shift_table
from psyfold.statistics.summary import Summary
from psyfold.study.cohort import Cohort, only
from psyfold.study.target import target_of


def gather_for(
    saved: SavedModel, subjects: Mapping[str, Any], recipe: Any, limits: Mapping[str, float]
) -> tuple[Features, Quality]:
    """Gather measured subjects into the model's columns."""
    raise_refusals(subjects)
    about, needed = saved.description, saved.classifier.preparation.features.scales > 0
    keys = list(zip(about["blocks"], about["names"], strict=True))
    source = source_named(about["origin"]["source"])
    return gather_like(source, subjects, recipe, limits, keys, needed)


def assess_new(
    models: Sequence[SavedModel],
    profile: Profile | None,
    table: Features,
    cohort: Cohort,
    site: str | None,
    context: Context,
    harmonise: bool = False,
    anchors: int = 0,
    copies: Collection[str] = (),
) -> Result:
    """Score new subjects with the models of one analysis, and judge the first.

    `site` names the sites' column, and `copies` are known to have a training subject's data.
    """
    if not len(table.ids):
        reasons = context.exclusions.items()
        raise InputError(*(f"No subject can be scored. {k}: {why}." for k, why in reasons))
    people, saved = measured(cohort, table), models[0]
    seen = saved.was_trained_on(table) | np.isin(table.ids, list(copies))
    again = scanned_before(saved, table, people, seen)
    seen |= again | (relatives(saved, people) & target_of(people).known(people["labels"]))
    scored = {}
    for model in models:
        scoring = Prediction.of(model, table, people, site, seen)
        scored[model.procedure.method] = (
            Harmonised.of(scoring, model, people, profile, anchors)
            if harmonise or anchors
            else Harmonised(scoring, [], [], np.zeros_like(seen))
        )
    # Those whom the model knows, and its anchors, are in `predictions` and in no metric.
    counted = ~(seen | scored[saved.procedure.method].anchors)
    runs = {
        method: MethodRun.of_new_subjects(model, harmonised.prediction.scores[counted])
        for model, (method, harmonised) in zip(models, scored.items(), strict=True)
    }
    result = assess(table.of(counted), people, runs, None, context)
    summary, tables = _beside_training(result, profile, models, people, scored)
    if "probabilities" in summary:
        scores = runs[saved.procedure.method].fits.held_out.scores
        check_calibration(result.summary, saved.classifier.calibration, scores)
        summary["cautions"] += calibration_cautions(result.summary)
    if again.any():
        summary["cautions"].append(
            f"{again.sum()} have a training subject's id, and their measures do not rule out the "
            "same people, so they are taken for later scans. If they are not, give them other ids."
        )
    tables["exclusions"] = exclusions_table(context.exclusions)
    return Result(cast(Summary, summary), tables, measured=table)


def _described(saved: SavedModel) -> dict[str, Any]:
    method, options = METHODS[saved.procedure.method], saved.procedure.options
    text = method.text(options, bool(saved.description["coding"]["covariates"]))
    return {"name": method.name(options), "text": text + saved.description.get("knowledge", [])}


def _beside_training(
    result: Result,
    profile: Profile | None,
    models: Sequence[SavedModel],
    people: Cohort,
    scored: Mapping[str, Harmonised],
) -> tuple[dict[str, Any], dict[str, Rows]]:
    """Add what is known of the model, and how the new subjects differ from those it learned on."""
    saved, harmonised = models[0], next(iter(scored.values()))
    procedure, scoring = saved.procedure, harmonised.prediction
    method, seen = procedure.method, scoring.seen
    summary: dict[str, Any] = {
        **result.summary,
        "method": method,
        "name": METHODS[method].name(procedure.options),
        "models": list(map(_described, models)),
        "remedies": procedure.remedies,
        "scored": len(seen),
        "seen": int(seen.sum()),
        "trained_on": saved.trained_on,
        "profile": profile,
        "old_format": saved.is_format_1,
        "exported": saved.is_exported,
        "sites": sorted(set(people["sites"] or [])),
        "harmonised": harmonised.sites,
        "anchors": int(harmonised.anchors.sum()),
        "cautions": list(cautions(saved, people, seen)),
    }
    if harmonised.too_small:
        summary["cautions"].append(
            f"Not harmonised, for having under {FEWEST_TO_HARMONISE} new subjects: "
            f"{some(harmonised.too_small, 10) or 'the cohort'}."
        )
    held_out = {
        key: HeldOut.without_folds(harmonised.prediction.scores, model.classifier)
        for model, (key, harmonised) in zip(models, scored.items(), strict=True)
    }
    header, rows = predictions_table(people, held_out, people["sites"])
    marks = {"trained_on": seen} | ({"anchor": harmonised.anchors} if summary["anchors"] else {})
    flags = np.tile(list(marks.values()), len(scored)).T.astype(int).tolist()
    marked = [(*row, *cells) for row, cells in zip(rows, flags, strict=True)]
    tables = result.tables | {"predictions": Rows((*header, *marks), marked)}
    if about := summary.get("probabilities"):
        tables["predictions"] = with_probabilities(
            tables["predictions"], held_out, about["prevalence"]
        )
    if "metrics" not in tables and target_of(people).known(people["labels"]).any():
        unknown = dict.fromkeys(summary["target"]["tabulated"], UNKNOWN)
        tables["metrics"] = metrics_table(dict.fromkeys(scored, unknown))
    if "group_scores" in summary:
        new = only(people, np.array(people["ids"])[~seen])
        summary["columns"] = list(compare_columns(profile, new)) if profile else []
        compared = {row["name"] for row in summary["columns"]}
        summary["lacking"] = [c for c in profile["columns"] if c not in compared] if profile else []
        name_summary({"balance": summary["columns"]}, summary["names"])
        summary["shifts"] = list(block_shifts(scoring.before, ~seen, summary["trained_on"]))
        tables["differences"] = shift_table(summary["columns"], summary["shifts"])
    return summary, tables
