"""Score the subjects of `cohort.external` with an analysis's final models."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psyfold import __version__
from psyfold.evaluation.saved import SavedModel
from psyfold.features import Features
from psyfold.files import read_json
from psyfold.knowledge.gather import Request
from psyfold.knowledge.study_file import refuse_leaks, requests_of
from psyfold.ownership import checksum
from psyfold.statistics.result import EXTERNAL, SUMMARY
from psyfold.workflow import fingerprints
from psyfold.workflow.costs import table_cost
from psyfold.workflow.steps import subject
from psyfold.workflow.steps.features import as_setting

if TYPE_CHECKING:
    from psyfold.workflow.plan import Plan
    from psyfold.workflow.planner import Planner


def add(
    planner: "Planner",
    plan: "Plan",
    training: dict[str, Any],
    features: str,
    models: dict[str, str],
    summary: str,
) -> str:
    """`training` has the training subjects' entries, among which to look for copies."""
    from psyfold.study.renaming import names_for

    new = plan.external
    assert new
    subjects, _ = subject.add(planner, new)
    files = {name: _files(entry) for name, entry in (training | subjects).items()}
    context = {
        "about": new.about,
        "exclusions": new.exclusions,
        "notes": new.notes,
        "simulated": plan.simulated,
        "prevalence": plan.prevalence,
        "names": names_for(plan.study, new.cohort),
    }
    described = {
        "subjects": subjects,
        "recipe": new.found.recipe,
        "limits": new.found.limits,
        "cohort": new.cohort,
        "site": plan.study.cohort.site,
        "context": context,
        "measurements": files,
        "analysis": plan.name,
        "versions": {"psyfold": __version__} | fingerprints.versions(),
    }
    inputs: dict[str, str | list[str]] = {
        "measurements": subject.outputs_of(path for paths in files.values() for path in paths),
        "external": planner.stored("external", described),
        "features": features,
        "models": list(models.values()),
        "summary": summary,
    }
    return planner.add(
        "external",
        plan.name,
        inputs,
        {"knowledge": as_setting(planner, requests_of(plan.study, plan.name))},
        max(table_cost(plan), table_cost(new)),
        modules=plan.source.modules(new.found.recipe),
        destination=f"{plan.name}/{EXTERNAL}",
        results=["*"],
    ).file(SUMMARY)


def run(
    folder: Path,
    external: Path,
    features: Path,
    models: list[Path],
    summary: Path,
    knowledge: dict[str, Any],
) -> None:
    from psyfold.prediction.assess import assess_new, gather_for
    from psyfold.prediction.comparing import copies_among, read_profile
    from psyfold.report.prediction_report import write_prediction
    from psyfold.statistics.assess import Context
    from psyfold.study.external import among_external

    new, saved = read_json(external), [SavedModel.load(path) for path in models]
    table, quality = gather_for(saved[0], new["subjects"], new["recipe"], new["limits"])
    new["context"]["exclusions"] |= quality["exclusions"]
    context = Context(**new["context"], outliers=quality["outliers"])
    copies = copies_among(table, Features.load(features), new["measurements"])
    profile = read_profile(models[0], summary.with_name("models"))
    with among_external():
        if knowledge["files"]:
            requests = {part: Request(*values) for part, values in knowledge["parts"].items()}
            refuse_leaks(table, new["cohort"], requests)
        result = assess_new(
            saved, profile, table, new["cohort"], new["site"], context, copies=copies
        )
    names = [f"../models/{model.procedure.method}.npz" for model in saved]
    provenance = {
        "models": dict(zip(names, map(checksum, models), strict=True)),
        "study": "../../provenance.json",
    }
    title, sources = f"{new['analysis']}/{EXTERNAL}", (Path(names[0]).name, "cohort.external")
    write_prediction(folder, title, result, sources, new["versions"], provenance)


def warm_up(**arguments: object) -> None:
    import_module("psyfold.prediction.assess")
    import_module("psyfold.report.prediction_report")


def _files(entry: Any) -> list[str]:
    """List what jobs wrote for a subject. A fusion's entry holds that of each part."""
    parts = entry.values() if isinstance(entry, dict) else [entry]
    return [part for part in parts if isinstance(part, str)]
