"""Rough time and memory of fitting, for schedulers and for `psyfold check`."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from psyfold.methods.registry import METHODS
from psyfold.sources.base import Cost
from psyfold.study.target import target_of

if TYPE_CHECKING:
    from psyfold.workflow.plan import Plan

_LOCAL_JOB_SECONDS = 0.05  # Snakemake's work for a job, and the fork
_STUDY_SECONDS = 4  # starting Snakemake, loading the libraries, and writing the report
# Starting a job takes longer than reading a file of series, so many such subjects share jobs.
_BRIEF_SECONDS, _MOST_SINGLY, _IN_A_SHARE = 0.05, 100, 25


def fold_count(plan: "Plan") -> int:
    cohort, validation = plan.cohort, plan.validation
    if isinstance(validation.outer, int):
        return validation.outer * validation.repeats
    groups = cohort["sites"] if validation.outer == "site" else cohort["families"]
    return len(set(groups or cohort["ids"]))


def subject_jobs(costs: Collection[Cost]) -> int:
    """Count the jobs that measure subjects of these costs."""
    shared = len(costs) > _MOST_SINGLY and max(costs).seconds <= _BRIEF_SECONDS
    return len(costs) // (_IN_A_SHARE if shared else 1)


def table_cost(plan: "Plan") -> Cost:
    """Of handling an analysis's features and its pairs of subjects."""
    subjects, width = len(plan.cohort["ids"]), plan.source.width(plan.found.recipe)
    megabytes = 300 + 1e-6 * _bytes_a_value(plan) * subjects * width + 2e-5 * subjects**2
    return Cost(1 + subjects / 200 + _conversion_seconds(plan), megabytes)


def fits_cost(plan: "Plan", methods: list[str], fits: float, batch: int = 1) -> Cost:
    subjects, width = len(plan.cohort["ids"]), plan.source.width(plan.found.recipe)
    inner, size, seconds = plan.study.validation.inner, subjects / 45, 0.0
    for name in methods:
        method, options = METHODS[name], plan.settings.options(name)
        solves = len(method.grid(options, subjects))
        one = 5e-4 + (5e-4 / solves + 5e-7 * width + solves * (1e-5 + 4e-9 * width)) * size**1.35
        one *= 100 if getattr(options, "solver", None) == "spg" else 1
        # Three smaller fits calibrate a method that has no held-out scores; permutations skip them.
        refits = 2.5 * (batch == 1 and name not in ("adaptive", "ridge"))
        if method.is_nested(options):
            refits = subjects * _share_fitted(plan) if inner == "loo" else inner
        seconds += one * (1 + refits)
    # All permutations of a batch share a conversion, unless the labels shape the folds.
    conversions = fits if isinstance(plan.validation.outer, int) else fits / batch
    seconds = fits * seconds + conversions * _conversion_seconds(plan)
    return Cost(seconds, table_cost(plan).megabytes + 2e-4 * subjects**2)


def study_seconds(plans: Iterable["Plan"]) -> float:
    """CPU time of a whole study, once the solvers are compiled."""
    return _STUDY_SECONDS + sum(map(_analysis_seconds, plans))


def _analysis_seconds(plan: "Plan") -> float:
    folds, permutations = fold_count(plan), plan.study.validation.permutations
    methods, found = plan.settings.methods, plan.found
    jobs = min(folds, plan.settings.fold_jobs) + len(methods) * (1 + permutations / 10)
    seconds = jobs * _LOCAL_JOB_SECONDS + 2 * table_cost(plan).seconds
    seconds += fits_cost(plan, methods, (folds + 1) * (2 if plan.settings.parts else 1)).seconds
    paired = plan.validation.outer == "loo" and not _conversion_seconds(plan)
    permuted = folds * permutations * (_share_fitted(plan) if paired else 1)
    seconds += sum(fits_cost(plan, [method], permuted, 10).seconds for method in methods)
    everyone = filter(None, (plan, plan.others, plan.external))
    scans = [s for each in everyone for s in each.found.subjects.values() if plan.source.files(s)]
    costs = [plan.source.cost(scan, found.recipe) for scan in scans]
    return seconds + _LOCAL_JOB_SECONDS * subject_jobs(costs) + sum(c.seconds for c in costs)


def _share_fitted(plan: "Plan") -> float:
    """The fits that a leave-one-out fold needs, since a patient and a control can share one."""
    sizes = target_of(plan.cohort).counts(plan.cohort["labels"]).values()
    return max(sizes) / sum(sizes) if plan.validation.rebalance else 1


def _conversion_seconds(plan: "Plan") -> float:
    return len(plan.cohort["ids"]) * plan.source.conversion_seconds(plan.found.recipe)


def _bytes_a_value(plan: "Plan") -> int:
    """Half of what a fit holds at its peak, since jobs ask for twice their cost."""
    if not set(plan.settings.methods) <= {"adaptive", "ridge"}:
        return 60
    return 12 + 10 * bool(plan.settings.remedies) + 6 * bool(plan.settings.parts)
