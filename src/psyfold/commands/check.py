"""`psyfold check`: every problem with a study, found before anything is computed."""

from collections import Counter
from pathlib import Path
from statistics import mean, stdev

from psyfold.errors import listed
from psyfold.statistics.naming import Contrast
from psyfold.study.design import LARGE_LOSS
from psyfold.study.loading import StudyFileError, load_study
from psyfold.study.renaming import names_for
from psyfold.study.target import target_of
from psyfold.workflow.costs import study_seconds
from psyfold.workflow.plan import Plan, check_contents, is_simulated, plan_study, with_data_problems


def check(study_file: Path) -> str:
    """Describe the study, or raise all of its problems."""
    try:
        study = load_study(study_file)
    except StudyFileError as error:
        raise with_data_problems(error) from None
    if study.simulate and not is_simulated(study):
        return f"{study_file} is valid. Its data will be simulated when it runs."
    plans = plan_study(study)
    check_contents(plans)
    lines = ["SIMULATED DATA", ""] if is_simulated(study) else []
    for plan in plans.values():
        lines += [*_describe(plan), ""]
    seconds = study_seconds(plans.values())
    losing = [name for name, plan in plans.items() if any(LARGE_LOSS in n for n in plan.notes)]
    verdict = (
        f"Warning for {listed(losing)}: {LARGE_LOSS.lower()}" if losing else "No problems found"
    )
    return "\n".join([*lines, f"{verdict}. Expect about {_duration(seconds)} on one core."])


def _describe(plan: Plan) -> list[str]:
    cohort, exclusions = plan.cohort, plan.exclusions
    contrast = Contrast.of(names_for(plan.study, cohort))
    lines = [f"{plan.name}: {contrast.sizes(target_of(cohort).counts(cohort['labels']), ', ')}"]
    if contrast.outcome:
        y = cohort["labels"]
        lines.append(
            f"  predicts {contrast.outcome}: mean {mean(y):.4g}, SD {stdev(y):.4g}, "
            f"from {min(y):g} to {max(y):g}"
        )
    lines += [f"  {line}" for line in plan.about["outline"]]
    if plan.others:
        groups = sorted(Counter(filter(None, plan.others.cohort["groups"])).items())
        lines.append(f"  scored, never trained on: {', '.join(f'{g} {n}' for g, n in groups)}")
    if external := plan.external:
        labels, target = external.cohort["labels"], target_of(external.cohort)
        known = [label for label in labels if target.known(label)]
        counts = contrast.sizes(target.counts(known), ", ")
        unlabelled = f", {len(labels) - len(known)} unlabelled" * (known != labels)
        lines.append(f"  external, scored once by the final model: {counts}{unlabelled}")
        exclusions = exclusions | {s: f"external, {why}" for s, why in external.exclusions.items()}
    if cohort["sites"]:
        sizes = sorted(Counter(cohort["sites"]).items())
        lines.append(f"  subjects per site: {', '.join(f'{key} {size}' for key, size in sizes)}")
    for reason in dict.fromkeys(exclusions.values()):
        ids = [subject for subject in exclusions if exclusions[subject] == reason]
        lines.append(f"  left out ({reason}): {', '.join(ids)}")
    notes = [*plan.notes, *(f"external: {note}" for note in (external.notes if external else []))]
    return lines + [f"  note: {contrast.worded(note)}" for note in notes]


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(round(seconds, -1), 10):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} hours"
