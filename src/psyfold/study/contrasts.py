"""The study as one analysis sees it, with its own label, groups or outcome."""

from psyfold.reading.table import level_key, name_key
from psyfold.study.schema import Analysis, CohortSettings, Study


def study_of(study: Study, name: str) -> Study:
    """Return the study with this analysis's own contrast and validation."""
    analysis, cohort = study.analyses[name], study.cohort
    settings = _with_contrast(cohort, analysis) if analysis.contrast else cohort.model_copy()
    named = (section.outcome or section.label for section in (cohort, *study.analyses.values()))
    settings._all_predicted = cohort.all_predicted.union(filter(None, named))
    return study.model_copy(update={"cohort": settings, "validation": study.validation_of(name)})


def _with_contrast(cohort: CohortSettings, analysis: Analysis) -> CohortSettings:
    """What is predicted is no confound of itself, and its groups are not among the others."""
    own = analysis.contrast | {"outcome": analysis.outcome_in(cohort)}
    if analysis.outcome:
        own |= {"label": None, "positive": [], "negative": []}
    changed = cohort.model_copy(update=own)
    predicted = name_key(changed.predicted)
    if changed.outcome and cohort.label and name_key(cohort.label) != predicted:
        changed._replaced_label = cohort.label
    groups = set(map(level_key, changed.positive + changed.negative))
    others = cohort.others if name_key(changed.label or "") == name_key(cohort.label or "") else []
    return changed.model_copy(
        update={
            "others": [group for group in others if level_key(group) not in groups],
            "confounds": [name for name in cohort.confounds if name_key(name) != predicted],
            "correlates": [name for name in cohort.correlates if name_key(name) != predicted],
        }
    )
