"""`psyfold predict`: a saved model on new subjects, through the same preprocessing."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from psyfold import __version__
from psyfold.errors import InputError
from psyfold.evaluation.saved import Description, SavedModel
from psyfold.features import Features, Quality
from psyfold.ownership import checksum, publishing
from psyfold.prediction.assess import assess_new, gather_for
from psyfold.prediction.comparing import read_profile
from psyfold.prediction.scoring import Misfit
from psyfold.report.prediction_report import write_prediction
from psyfold.sources.base import MEASUREMENT, Source
from psyfold.sources.refusals import measure_or_save_refusal
from psyfold.statistics.assess import Context
from psyfold.study.loading import load_study
from psyfold.study.renaming import names_for
from psyfold.study.schema import Study
from psyfold.workflow import fingerprints
from psyfold.workflow.plan import Plan, for_a_saved_model, plan_study
from psyfold.workflow.results_folder import holds_a_study
from psyfold.workflow.terminal import new_subjects


def predict(
    model_file: Path,
    study_file: Path,
    out: Path | None,
    workers: int,
    harmonise: bool = False,
    anchors: int = 0,
) -> str:
    saved, study = SavedModel.load(model_file), load_study(study_file)
    origin, procedure = saved.description["origin"], saved.procedure
    name, method = _analysis_for(saved.description, study, study_file), procedure.method
    folder = out or study.results / "predict" / study_file.stem / f"{name}-{method}"
    if holds_a_study(folder):
        raise InputError(
            f"{folder} holds the cross-validated results of a study, whose files this would "
            "replace. Give another --out."
        )
    outcome, given = saved.description.get("outcome"), study.analyses[name].outcome_in(study.cohort)
    if given and not outcome:
        raise _misfit(model_file, study_file, ["the model classifies, so remove `outcome`"])
    plan = plan_study(for_a_saved_model(study, name, given or outcome), labelled=False)[name]
    if reasons := list(
        plan.source.incompatibilities(origin["recipe"], origin["scope"], plan.found)
    ):
        raise _misfit(model_file, study_file, reasons)

    table, quality = _measure(saved, plan, workers)
    exclusions = plan.exclusions | quality["exclusions"]
    simulated, names = origin["simulated"] or plan.simulated, names_for(plan.study, plan.cohort)
    profile, site = read_profile(model_file, model_file.parent), study.cohort.site
    if profile and "contrast" in profile:  # for new subjects who have no labels
        names.setdefault("contrast", profile["contrast"])
    known = plan.about, exclusions, plan.notes, quality["outliers"], simulated, names
    context = Context(*known, prevalence=plan.prevalence)
    try:
        result = assess_new([saved], profile, table, plan.cohort, site, context, harmonise, anchors)
    except Misfit as error:
        raise _misfit(model_file, study_file, error.problems) from None
    with ThreadPoolExecutor(workers) as pool:
        paths = sorted({*plan.inputs, *_scans(plan)})
        checksums = dict(zip(paths, pool.map(checksum, map(Path, paths)), strict=True))
    provenance = {
        "models": {str(model_file.absolute()): checksum(model_file)},
        "harmonise": harmonise or bool(anchors),
        "anchor": anchors,
        "settings": study.resolved(),
        "sha256": checksums,
    }
    with publishing(folder, "predict") as drafts:
        sources = model_file.name, study_file.name
        versions = {"psyfold": __version__} | fingerprints.versions()
        write_prediction(drafts, folder.name, result, sources, versions, provenance)
    lines = ["SIMULATED DATA"] * simulated + new_subjects(name, result.summary)
    lines += [f"Predictions: {folder / 'predictions.tsv'}", f"Report: {folder / 'report.html'}"]
    return "\n".join(lines)


def _scans(plan: Plan) -> list[str]:
    """List the files that are measured, in every part of a fusion."""
    paths: list[str] = []
    for entry in plan.found.subjects.values():
        plan.source.measured(
            entry, plan.found.recipe, lambda part, scan, _: paths.extend(part.files(scan))
        )
    return paths


def _analysis_for(about: Description, study: Study, study_file: Path) -> str:
    name, kind = about["origin"]["analysis"], about["origin"]["source"]
    candidates = [key for key, analysis in study.analyses.items() if analysis.source == kind]
    if name not in candidates and len(candidates) != 1:
        raise InputError(f"{study_file}: this model needs a {kind} analysis named '{name}'.")
    return name if name in candidates else candidates[0]


def _misfit(model_file: Path, study_file: Path, reasons: Iterable[str]) -> InputError:
    return InputError(*(f"{study_file} does not fit {model_file}: {why}." for why in reasons))


def _measure(saved: SavedModel, plan: Plan, workers: int) -> tuple[Features, Quality]:
    """Measure the new subjects by the model's recipe, and in its columns."""
    source, found, about = plan.source, plan.found, saved.description
    recipe = source.recipe_for(about["origin"]["recipe"], found)
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(workers) as pool:

        def measure(part: Source, entry: Any, own: Any) -> str:
            measure_or_save_refusal(part, folder := Path(mkdtemp(dir=scratch)), entry, own)
            return str(folder / MEASUREMENT)

        entries = pool.map(
            lambda each: source.measured(each, recipe, measure), found.subjects.values()
        )
        subjects = dict(zip(found.subjects, entries, strict=True))
        return gather_for(saved, subjects, recipe, found.limits)
