"""From a study file to a checked plan for each analysis."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from psyfold.errors import InputError
from psyfold.evaluation.dataset import coding_of
from psyfold.knowledge.study_file import check_knowledge, problems_with, requests_of
from psyfold.methods.registry import METHODS
from psyfold.prediction.scoring import as_in_training
from psyfold.reading.cache import Cache
from psyfold.sources.base import Source, SourceDescription, SourceInputs
from psyfold.sources.registry import source_named
from psyfold.study import design
from psyfold.study.cohort import Cohort, only
from psyfold.study.cohort_table import CohortTable, read_cohort
from psyfold.study.columns import SelectedVisit, gather_people
from psyfold.study.contrasts import study_of
from psyfold.study.external import (
    among_external,
    read_external,
    refuse_shared_people,
    without_relatives,
)
from psyfold.study.input_log import InputLog
from psyfold.study.loading import StudyFileError
from psyfold.study.other_labels import groups_of, read_others
from psyfold.study.renaming import check_names, names_for
from psyfold.study.schema import Analysis, CohortSettings, Study, Validation
from psyfold.study.subsets import choose
from psyfold.study.values import is_known, recoded


@dataclass(frozen=True)
class Plan:
    """One analysis, checked and ready to compute."""

    name: str
    study: Study  # with this analysis's own contrast and validation
    found: SourceInputs
    exclusions: dict[str, str]  # id -> reason
    notes: list[str]  # what was read in a way that the user should know about
    inputs: list[str]  # every file that was read or will be
    others: "Plan | None" = None  # the same analysis of those whom `cohort.others` names
    external: "Plan | None" = None  # of `cohort.external`, as `psyfold predict` would plan it

    @property
    def prevalence(self) -> float | None:
        return self.settings.prevalence or self.study.cohort.prevalence

    @property
    def settings(self) -> Analysis:
        return self.study.analyses[self.name]

    @property
    def source(self) -> Source:
        return source_named(self.settings.source)

    @property
    def cohort(self) -> Cohort:
        return self.found.cohort

    @cached_property
    def validation(self) -> Validation:
        return design.with_folds_chosen(self.study.validation, self.cohort)

    @cached_property
    def about(self) -> SourceDescription:
        return self.source.describe(self.settings, self.found)

    @cached_property
    def simulated(self) -> bool:
        return bool(self.study.simulate) or is_simulated(self.study)


class _Contrast(NamedTuple):
    everyone: CohortTable  # who has one of its labels
    chosen: CohortTable  # by the cohort's `include` and `exclude`
    others: CohortTable | None
    external: CohortTable | None = None  # they are in none of the tables above


def plan_study(
    study: Study, *, labelled: bool = True, cache: Path | None = None
) -> dict[str, Plan]:
    """Plans by analysis name, or one InputError with every problem that can be found.

    Without `labelled`, subjects need no label and any number of them will do. `cache` is a file
    in which to keep what was read, for next time.
    """
    known = Cache(cache)
    general = InputLog(known)
    studies = {name: study_of(study, name) for name in study.analyses}
    contrasts: dict[str, _Contrast] = {}
    contrast_of: dict[str, _Contrast] = {}
    analyses_by_problem: dict[str, list[str]] = {}
    for name, own in studies.items():
        if (key := own.cohort.model_dump_json()) not in contrasts:
            is_own = bool(study.analyses[name].contrast)
            log = InputLog(known) if is_own else general
            contrasts[key] = _read_contrast(own.cohort, labelled, log)
            for problem in log.problems if is_own else ():
                analyses_by_problem[_for_an_analysis(problem, study.analyses[name])] = [name]
        contrast_of[name] = contrasts[key]
        if labelled and own.validation.outer == "site" and not study.cohort.site:
            general.refuse("`outer: site` needs sites. Name their column in `cohort.site`.")
    everyone = _everyone(list(contrasts.values()), general.aside())
    plans = {}
    for name, (_, chosen, others, external) in contrast_of.items():
        log = InputLog(known)
        subset = choose(chosen, study.analyses[name], "", log)
        plans[name] = _plan(studies[name], name, subset, labelled, log)
        if subset.visits.keys() != everyone.visits.keys():
            _share_recipe(plans[name], everyone, log.aside())
        if others and not log.problems:
            plans[name] = _with_others(plans[name], others, log)
        if external and not (log.problems or general.problems):
            plans[name] = _with_external(plans[name], external, log)
        for problem in log.problems:
            analyses_by_problem.setdefault(problem, []).append(name)
    if labelled:  # a model's new subjects may lack some of what is named
        complete = not (general.problems or analyses_by_problem)
        blocks = (b for plan in plans.values() for b in plan.source.blocks(plan.found.recipe))
        check_names(study, everyone, blocks if complete else None, general)
    known.save()
    if problems := general.problems + [
        f"In {', '.join(names)}: {problem}" for problem, names in analyses_by_problem.items()
    ]:
        raise InputError(*problems)
    return plans


def _read_contrast(settings: CohortSettings, labelled: bool, log: InputLog) -> _Contrast:
    external = read_external(settings, log) if labelled and settings.external else None
    apart = {*external.visits, *external.exclusions} if external else set()
    everyone = read_cohort(settings, labelled, log, apart)
    chosen = choose(everyone, settings, "cohort.", log)
    log.forgive(chosen.exclusions.keys() - everyone.exclusions.keys())
    others = None
    if labelled and settings.others and not log.problems:
        others = read_others(settings, everyone, log, apart)
        log.forgive(chosen.exclusions.keys() - everyone.exclusions.keys())
        others = choose(others, settings, "cohort.", log)
        log.forgive(others.exclusions)
    return _Contrast(everyone, chosen, others, external)


def _for_an_analysis(problem: str, analysis: Analysis) -> str:
    for key in analysis.contrast:
        problem = problem.replace(f"`cohort.{key}`", f"`{key}`")
    return problem


def _everyone(contrasts: list[_Contrast], log: InputLog) -> CohortTable:
    """Return all who have a label in some contrast."""
    if len(contrasts) == 1:
        return contrasts[0].everyone
    table = read_cohort(contrasts[0].everyone.settings, False, log)
    labelled = {subject for contrast in contrasts for subject in contrast.everyone.visits}
    return table.without(dict.fromkeys(table.visits.keys() - labelled, ""))


def check_contents(plans: dict[str, Plan]) -> None:
    """The checks that read voxels, and so are too slow to repeat for a run with nothing to do."""
    problems = []
    for plan in plans.values():
        for each in filter(None, (plan, plan.others, plan.external)):
            problems += each.source.check_contents(each.found)
        try:
            check_knowledge(requests := requests_of(plan.study, plan.name), plan.source, plan.found)
            if plan.external:
                with among_external():
                    check_knowledge(requests, plan.source, plan.external.found)
            if atlas := getattr(plan.settings, "atlas", None):
                from psyfold.sources.images.atlas import load_atlas

                load_atlas(atlas, plan.settings.atlas_labels)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)


def with_data_problems(error: StudyFileError) -> InputError:
    """A typo in the study file should not hide the problems in the data."""
    try:
        if error.remainder and not error.remainder.simulate:
            # The analyses that were dropped may hold the features that `names` speaks of.
            plan_study(error.remainder.model_copy(update={"names": {}}))
    except InputError as more:
        return InputError(*error.problems, *more.problems)
    return error


def is_simulated(study: Study) -> bool:
    truth = study.cohort.table[0].with_name("truth.json")
    return truth.is_file() and b'"simulated": true' in truth.read_bytes()


def _share_recipe(plan: Plan, everyone: CohortTable, log: InputLog) -> None:
    """Measure a subset as the whole cohort would be, so that no subject is computed again."""
    source, found = plan.source, plan.found
    if not (plan.settings.parts or any(map(source.files, found.subjects.values()))):
        return

    def enrol(occasions: dict[str, SelectedVisit]) -> Cohort:
        return gather_people(everyone, occasions, [], False, log)

    whole = source.find(plan.settings, everyone, log, enrol)
    covers = whole.subjects.keys() >= found.subjects.keys()
    if covers and not any(source.incompatibilities(whole.recipe, whole.scope, found)):
        found.recipe = source.recipe_for(whole.recipe, found)


def _with_others(plan: Plan, others: CohortTable, log: InputLog) -> Plan:
    """They are no longer left out for their label, though they may be for another reason."""
    for subject in (*others.visits, *others.exclusions):
        log.exclusions.pop(subject, None)
    others = choose(others, plan.settings, "", log.aside())
    log.exclusions |= others.exclusions
    found = _find_others(plan, others, log)
    return replace(
        plan,
        exclusions=dict(sorted(log.exclusions.items())),
        notes=log.notes,
        inputs=sorted(log.sources),
        others=replace(plan, found=found) if found else None,
    )


def _with_external(plan: Plan, external: CohortTable, log: InputLog) -> Plan:
    """Plan the external subjects with a log of their own, and refuse what no model could score."""
    study, theirs = for_a_saved_model(plan.study, plan.name), log.aside()
    external = choose(without_relatives(external, plan.cohort, theirs), plan.settings, "", theirs)
    new = _plan(study, plan.name, external, False, theirs)
    if new.found.subjects and not theirs.problems:
        for reason in plan.source.incompatibilities(plan.found.recipe, plan.found.scope, new.found):
            theirs.refuse(f"{reason}.")
        with theirs.catching():
            adjusted = {"combat", "regress"} & set(plan.settings.remedies)
            coding = {
                "covariates": coding_of(plan.cohort["covariates"]),
                "confounds": coding_of(plan.cohort["confounds"] if adjusted else {}),
            }
            as_in_training(coding, new.cohort, study.cohort.site)
        refuse_shared_people(external.settings, plan.cohort, new.cohort, theirs)
    for problem in theirs.problems:
        log.refuse(f"Among `cohort.external`, {problem.removesuffix('.')}.")
    plan = replace(plan, inputs=sorted({*plan.inputs, *new.inputs}))
    if theirs.problems or not new.found.subjects:
        note = "Nobody in `cohort.external` can be scored in this analysis."
        return replace(plan, exclusions=plan.exclusions | new.exclusions, notes=[*plan.notes, note])
    found = replace(new.found, recipe=plan.source.recipe_for(plan.found.recipe, new.found))
    return replace(plan, external=replace(new, found=found))


def for_a_saved_model(study: Study, name: str, outcome: str | None = None) -> Study:
    """Keep the one analysis, without remedies, since the model brings its own."""
    predicted = {"outcome": outcome} if outcome else {}
    settings = study.analyses[name].model_copy(update={"remedies": [], **predicted})
    return study.model_copy(update={"analyses": {name: settings}})


def _plan(
    study: Study, name: str, cohort_table: CohortTable, labelled: bool, log: InputLog
) -> Plan:
    analysis = study.analyses[name]
    log.exclusions |= cohort_table.exclusions
    log.sources.update(map(str, study.cohort.table))
    needs_site = "combat" in analysis.remedies or (labelled and study.validation.outer == "site")

    def enrol(occasions: dict[str, SelectedVisit]) -> Cohort:
        return gather_people(cohort_table, occasions, analysis.covariates, needs_site, log)

    found = source_named(analysis.source).find(analysis, cohort_table, log, enrol)
    design.check_settings(study, analysis, log)
    for problem in problems_with(requests_of(study, name), study.results) if labelled else ():
        log.refuse(problem)
    for method in analysis.methods:
        if METHODS[method].needs_aligned_blocks and not analysis.has_aligned_blocks:
            log.refuse(
                f"The method `{method}` compares the same patches or regions across bands, which "
                "this analysis does not have. Remove it from `methods`."
            )
    if labelled and cohort_table.labels is not None:
        names = names_for(study, found.cohort)
        design.check_sizes(found.cohort, study.validation, analysis.is_nested, log, names)
        design.check_columns(found.cohort, found.known, log)
    elif cohort_table.table and not (labelled or cohort_table.may_lack_data or found.cohort["ids"]):
        log.refuse("No subject is left." + design.describe_exclusions(log.exclusions))
    if not labelled:
        found.cohort["groups"] = groups_of(cohort_table, found.cohort["ids"])
    exclusions = dict(sorted(log.exclusions.items()))
    return Plan(name, study, found, exclusions, log.notes, sorted(log.sources))


def _find_others(plan: Plan, others: CohortTable, log: InputLog) -> SourceInputs | None:
    """Find the others apart, so that they have no say in anything that is decided from a cohort.

    Whom the models cannot score is left out, with the reason. None if nobody is left.
    """
    for subject, reason in _incompatibilities(plan, others, list(others.visits), log).items():
        log.exclude(subject, f"not measured like those who are trained on: {reason}")
    others = others.without(log.exclusions)
    if not others.visits or not (found := _find_alike(plan, others, log)).subjects:
        return None
    found.cohort["groups"] = groups_of(others, found.cohort["ids"])
    return replace(found, recipe=plan.source.recipe_for(plan.found.recipe, found))


def _find_alike(plan: Plan, others: CohortTable, log: InputLog) -> SourceInputs:
    def enrol(occasions: dict[str, SelectedVisit]) -> Cohort:
        needs_site = "combat" in plan.settings.remedies
        people = gather_people(others, occasions, plan.settings.covariates, needs_site, log)
        people = _written_like(people, plan.cohort)
        for name, levels in coding_of(plan.cohort["covariates"]).items():
            for subject, value in zip(
                people["ids"], people["covariates"].get(name, []), strict=False
            ):
                if not is_known(value, levels):
                    log.exclude(subject, f"nobody who is trained on has this {name}: {value}")
        return only(people, (s for s in people["ids"] if s not in log.exclusions))

    return plan.source.find(plan.settings, others, log, enrol)


def _incompatibilities(
    plan: Plan, others: CohortTable, ids: Collection[str], log: InputLog
) -> dict[str, str]:
    """Return why each subject does not fit. A source judges them together, so this bisects."""
    aside, ids = log.aside(), list(ids)
    found = _find_alike(plan, others.without(dict.fromkeys(others.visits.keys() - ids, "")), aside)
    reasons = (
        found.subjects
        and not aside.problems
        and list(plan.source.incompatibilities(plan.found.recipe, plan.found.scope, found))
    )
    if not reasons:
        return {}
    if len(ids) == 1:
        return {ids[0]: reasons[0]}
    return _incompatibilities(plan, others, ids[::2], log) | _incompatibilities(
        plan, others, ids[1::2], log
    )


def _written_like(people: Any, analysed: Any) -> Cohort:
    """Spell levels as the analysed cohort does. A confound's level that it lacks is missing."""
    for key in ("sites", "families", "sexes"):
        if people[key] and analysed[key]:
            people[key] = recoded(people[key], list(filter(None, analysed[key])))
    for key in ("covariates", "confounds"):
        for name, levels in coding_of(analysed[key]).items():
            if name in people[key]:
                column = recoded(people[key][name], levels)
                people[key][name] = [
                    v if key == "covariates" or is_known(v, levels) else None for v in column
                ]
    return people
