"""Whether these subjects can support the validation that the study asks for."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import count

import numpy as np

from psyfold.errors import LimitError, listed, some
from psyfold.study.cohort import Cohort, Names
from psyfold.study.cohort_table import CohortTable
from psyfold.study.ids import id_key
from psyfold.study.input_log import InputLog
from psyfold.study.schema import Analysis, Study, Validation
from psyfold.study.target import OUTCOME, TWO_GROUPS, target_of

MAX_ANALYSED = 10_000  # kernels hold every pair of subjects
_TOO_MANY = f"One analysis can hold {MAX_ANALYSED:,} subjects. Choose some with `include`."
MOST_LEFT_OUT_SINGLY, AUTO_FOLDS = 200, 10  # `outer: auto`
LARGE_LOSS, _LARGE_SHARE = "A large part of a group is left out", 0.2
_COPIED = 0.9999  # a correlation that only rounding keeps from 1
_BEYOND_CHANCE = 12  # subjects, above which a column does not mirror the label by accident


def check_settings(study: Study, analysis: Analysis, log: InputLog) -> None:
    cohort = study.cohort
    if "combat" in analysis.remedies and not cohort.site:
        log.refuse("The remedy `combat` needs sites. Name their column in `cohort.site`.")
    tuned = any(other.is_nested for other in study.analyses.values())
    if study.validation.inner != Validation.model_fields["inner"].default and not tuned:
        log.note("`validation.inner` has no effect, since no method has `tuning: nested`")
    adjustable = cohort.confounds or cohort.motion or cohort.site or analysis.covariates
    for remedy in ("regress", "overlap"):
        if remedy in analysis.remedies and not adjustable:
            log.refuse(f"The remedy `{remedy}` has nothing to adjust for. Set `cohort.confounds`.")


def with_folds_chosen(validation: Validation, people: Cohort) -> Validation:
    """Resolves `outer: auto`. A small group gets fewer folds, so that each holds one of it."""
    if validation.outer != "auto":
        return validation
    folds = min(AUTO_FOLDS, *map(len, _families_by_stratum(people).values()))
    few = len(people["ids"]) <= MOST_LEFT_OUT_SINGLY
    return validation.model_copy(update={"outer": "loo" if few else max(folds, 2)})


def _families_by_stratum(people: Cohort) -> dict[str, set[str]]:
    units, target = people["families"] or people["ids"], target_of(people)
    strata = target.strata(people["labels"]).tolist()
    return {
        name: {unit for unit, given in zip(units, strata, strict=True) if given == stratum}
        for stratum, name in reversed([*enumerate(target.stratum_names)])
    }


def check_sizes(
    people: Cohort, validation: Validation, nested: bool, log: InputLog, names: Names | None = None
) -> None:
    """Refuse groups too small for the folds. Relatives stay together, so a family counts once."""
    contrast = names.get("contrast", {}) if names else {}
    shown = {"patients": contrast.get("positive"), "controls": contrast.get("negative")}
    validation = with_folds_chosen(validation, people)
    fewest = target_of(people).fewest
    training = _enough(validation.inner, fewest) if nested else fewest
    if len(people["ids"]) > MAX_ANALYSED:
        log.refuse(_TOO_MANY)
    by_stratum = _families_by_stratum(people)
    needed = _enough(validation.outer, training)
    if (smallest := min(map(len, by_stratum.values()))) < needed:
        have = " and ".join(f"{len(by_stratum[k])} {shown.get(k) or k}" for k in by_stratum)
        fixes = ["set `outer: loo`"] * (smallest > training)
        fixes += ["set `tuning: average`"] * (smallest >= _enough(validation.outer, fewest))
        each = " of each" if len(by_stratum) > 1 else ""
        inner = f" with nested tuning (`inner: {validation.inner}`)" if nested else ""
        log.refuse(
            f"There are {have}{', counting each family once' if people['families'] else ''}, but "
            f"`outer: {validation.outer}`{inner} needs at least {needed}{each}. "
            f"{listed(['Add subjects', *fixes], 'or')}." + describe_exclusions(log.exclusions)
        )
    elif validation.outer == "site" and people["sites"]:
        _check_held_out_sites(people["sites"], people, training, shown, log)


def _enough(folds: int | str, training: int) -> int:
    """The smallest class that is in every test fold and leaves `training` subjects to train on."""
    if isinstance(folds, str):
        return training + 1
    return next(n for n in count(folds) if n - math.ceil(n / folds) >= training)


def _check_held_out_sites(
    sites: list[str], people: Cohort, training: int, shown: Mapping[str, str | None], log: InputLog
) -> None:
    if len(set(sites)) < 2:
        log.refuse(f"`outer: site` needs two or more sites, but all are from '{sites[0]}'.")
        return
    units, target = people["families"] or people["ids"], target_of(people)
    rows = set(zip(sites, units, target.strata(people["labels"]).tolist(), strict=True))
    for site in sorted(set(sites)):
        held_out = {unit for place, unit, _ in rows if place == site}
        left = Counter(label for _, label in {row[1:] for row in rows if row[1] not in held_out})
        for label, name in reversed([*enumerate(target.stratum_names)]):
            if left[label] < training:
                log.refuse(
                    f"With `outer: site`, holding out '{site}' leaves {left[label]} "
                    f"{shown.get(name) or name} to train on, and at least {training} are needed. "
                    "Choose another `outer`."
                )
    unmixed = len({(site, label) for site, _, label in rows}) == len(set(sites))
    if unmixed and target is TWO_GROUPS:
        log.refuse("`outer: site` needs a site that has both groups.")


def refuse_too_many(measured: Sequence[str], cohort_table: CohortTable) -> None:
    """Refuse, before their measures are read, more subjects than an analysis can hold."""
    if cohort_table.labelled and min(len(measured), len(cohort_table.visits)) > MAX_ANALYSED:
        ids = set(map(id_key, cohort_table.visits)).intersection(map(id_key, measured))
        if len(ids) > MAX_ANALYSED:
            raise LimitError(_TOO_MANY)


def note_losses(cohort_table: CohortTable, kept: Collection[str], log: InputLog) -> None:
    """Warn if a fifth of a group is lost other than by the user's rules."""
    cells = {
        subject: next((visit.label for visit in visits if visit.label), "")
        for subject, visits in cohort_table.visits.items()
    }
    usable, target = set(filter(cohort_table.is_label, set(cells.values()))), cohort_table.target
    labels = {s: cohort_table.label_in(cell) for s, cell in cells.items() if cell in usable}
    strata, kept = target.strata([*labels.values()]).tolist(), set(kept)
    sizes = Counter(strata)
    lost = Counter(k for subject, k in zip(labels, strata, strict=True) if subject not in kept)
    if any(lost[k] >= max(2, _LARGE_SHARE * sizes[k]) for k in sizes):
        counts = [f"{lost[k]} of {sizes[k]} {name}" for k, name in enumerate(target.stratum_names)]
        log.note(f"{LARGE_LOSS} ({listed(counts[::-1])}), so those who remain may not be typical")


def describe_exclusions(exclusions: dict[str, str]) -> str:
    reasons = Counter(sorted(exclusions.values())).most_common()
    counts = some(f"{reason} ({number})" for reason, number in reasons)
    return f" Left out: {counts}." if reasons else ""


def check_columns(people: Cohort, features: Mapping[str, Sequence[object]], log: InputLog) -> None:
    """Refuses the label under another name, and notes what cannot inform a model."""
    columns: dict[str, Sequence[object]] = {**people["covariates"], **features}
    labels, continuous = people["labels"], target_of(people) is OUTCOME
    if continuous and len(set(labels)) == 1:
        log.refuse(f"The outcome is {labels[0]:g} for every subject, so it cannot be predicted.")
    elif continuous and len(set(labels)) == 2:
        log.note("The outcome has only two values; as a `label` they would be classified")
    for name, values in columns.items():
        known = [pair for pair in zip(values, labels, strict=True) if pair[0] is not None]
        levels, pairs = len({value for value, _ in known}), set(known)
        if levels == 1:
            log.note("The same for every subject", name)
        mirrors = levels == len(pairs) == len({label for _, label in pairs}) == 2
        if len(known) < _BEYOND_CHANCE:
            continue
        if continuous and _on_a_line(known):
            log.refuse(
                f"'{name}' is the outcome under another name or in other units. Remove it from "
                "the features and covariates."
            )
        elif mirrors and not continuous:
            log.refuse(
                f"'{name}' has one value in each group, so it is the label under another name. "
                "Remove it from the features and covariates."
            )
    sizes = Counter(people["sites"] or [])
    kinds = Counter(site for site, _ in set(zip(people["sites"] or [], labels, strict=False)))
    for site, size in sizes.items():
        if size == 1:
            log.note("Sites with one subject", site)
        elif kinds[site] == 1:
            alike = "one value of the outcome" if continuous else "one of the groups"
            log.note(f"Sites with only {alike}", site)


def _on_a_line(pairs: Sequence[tuple[object, float]]) -> bool:
    if isinstance(pairs[0][0], str):
        return False
    both = np.ma.compress_rows(np.ma.masked_invalid(np.array(pairs, float))).T
    varies = both.shape[1] >= _BEYOND_CHANCE and np.ptp(both, axis=1).all()
    return bool(varies and abs(np.corrcoef(both)[0, 1]) > _COPIED)
