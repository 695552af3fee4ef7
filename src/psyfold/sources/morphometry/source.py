"""FreeSurfer's measures as a source. They are read while planning, so subjects need no job."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

import numpy as np

from psyfold.arrays import Floats
from psyfold.errors import brief, listed, some
from psyfold.features import Block, Features, Quality
from psyfold.sources.base import Enrol, Source, SourceDescription, SourceInputs
from psyfold.sources.morphometry.region_names import in_sentence, readable
from psyfold.sources.morphometry.spellings import measure_key
from psyfold.sources.morphometry.timepoints import reduce_visits
from psyfold.sources.regressors import adjust_sentences
from psyfold.study.cohort import GAPS, HOLES, INTERVAL, VERSION, Cohort, audit_if_mixed
from psyfold.study.target import target_of

if TYPE_CHECKING:
    from psyfold.sources.morphometry.measures import Measures
    from psyfold.study.cohort_table import CohortTable
    from psyfold.study.input_log import InputLog
    from psyfold.study.schema import Morphometry

OUTLIER_SDS = 4.0
_SD_PER_MAD = 1.4826
_MOSTLY = 0.9  # of the subjects, since some tests drop those who lack a confound
_MOST_LISTED = 6  # names in a feature set
_QUANTITIES = {"change": "loss", "slope": "yearly loss"}
_TIMEPOINTS = {
    "baseline": ("baseline", ", for the first visit"),
    "followup": ("follow-up", ", for the second visit"),
    "change": (
        "change",
        ", and expressed as the relative change (A − B)/A from the first visit, A, to the "
        "second, B",
    ),
    "slope": (
        "yearly change",
        ", and expressed as the loss per year, from a least-squares line through all of a "
        "participant's visits, relative to the first visit",
    ),
}


class Selection(TypedDict):
    timepoint: str
    names: list[str]
    blocks: list[str]  # the entry of `features` that each column belongs to; "" if unused
    adjust: dict[str, list[str]]  # by entry
    # Older models have neither.
    differences: NotRequired[list[str]]  # the measures whose change is not relative
    has_gaps: NotRequired[bool]


class Visits(TypedDict):
    """One subject, with None for what is unknown."""

    values: list[list[float | None]]  # visits by columns
    years: list[float | None]
    regressors: dict[str, float]


class MorphometrySource(Source):
    name = "morphometry"

    def find(
        self,
        settings: "Morphometry",
        cohort_table: "CohortTable",
        log: "InputLog",
        enrol: Enrol,
    ) -> SourceInputs:
        from psyfold.sources.morphometry.measures import find_measures
        from psyfold.study.unused_keys import of_source

        read = ("features", "timepoint", "adjust", "min_coverage", "zeros")
        for problem in of_source(settings, read):
            log.refuse(problem)
        measures = find_measures(settings, cohort_table, log)
        cohort = enrol(measures.occasions)
        recipe = Selection(
            timepoint=settings.timepoint,
            names=[name for _, name in measures.columns],
            blocks=[entry for entry, _ in measures.columns],
            adjust=settings.adjust,
            differences=measures.differences,
        )
        limits = {"min_coverage": settings.min_coverage}
        if not (measures.values and cohort["ids"]):
            return SourceInputs(cohort, recipe, {}, limits)
        _audit(cohort, measures, settings.timepoint, cohort_table.labelled, log)
        subjects = {
            subject: Visits(
                values=_plain(measures.values[subject]),
                years=_plain(measures.years[subject]),
                regressors={name: column[subject] for name, column in measures.regressors.items()},
            )
            for subject in cohort["ids"]
        }
        values = _reduced(subjects, recipe)
        gaps = np.isnan(values)
        recipe["has_gaps"] = bool(gaps.any())
        if gaps.any() and cohort_table.labelled:
            log.note(
                f"{gaps.mean():.1%} of the values are missing, in {gaps.any(axis=1).sum()} "
                "subjects. Each fold fills them in, and each subject's share joins the audit"
            )
        if measures.differences and cohort_table.labelled:
            note = "These measures reach 0, so their change is a difference and not a ratio"
            log.note(note, *measures.differences)
        known = dict(zip(recipe["names"], _plain(values.T), strict=True))
        has_visits = bool(cohort_table.settings.visit) or settings.timepoint != "baseline"
        return SourceInputs(cohort, recipe, subjects, limits, known=known, has_visits=has_visits)

    def blocks(self, recipe: Selection) -> list[Block]:
        entries: dict[str, list[str]] = {}
        for entry, name in zip(recipe["blocks"], recipe["names"], strict=True):
            entries.setdefault(entry, []).append(name)
        entries.pop("", None)
        quantity = _QUANTITIES.get(recipe["timepoint"], "")
        return [
            Block(k, v, quantity=quantity, adjust=recipe["adjust"].get(k, []))
            for k, v in entries.items()
        ]

    def width(self, recipe: Selection) -> int:
        return len(recipe["names"])

    def gather(
        self, subjects: Mapping[str, Visits], recipe: Selection, limits: Mapping[str, float]
    ) -> tuple[Features, Quality]:
        """Reduce each subject's visits to a row. Far-out values are listed, and cost nobody."""
        blocks, entries = self.blocks(recipe), np.array(recipe["blocks"])
        order = np.concatenate([np.flatnonzero(entries == block.name) for block in blocks])
        names, values = np.array(recipe["names"])[order], _reduced(subjects, recipe)[:, order]
        regressors = {
            name: [visits["regressors"][name] for visits in subjects.values()]
            for name in sorted(set().union(*recipe["adjust"].values()))
        }
        known = np.ma.masked_invalid(values)
        distance = np.abs(known - np.ma.median(known, axis=0))
        spread = _SD_PER_MAD * np.ma.median(distance, axis=0)
        far = np.ma.filled((distance > OUTLIER_SDS * spread) & (spread > 0), False)
        outliers = {
            subject: list(dict.fromkeys(names[row].tolist()))
            for subject, row in zip(subjects, far, strict=True)
            if row.any()
        }
        quality, nuisance = Quality(exclusions={}, measures={}, outliers=outliers), {}
        if recipe.get("has_gaps"):
            nuisance[GAPS] = np.isnan(values).mean(axis=1).tolist()
            for subject, share in zip(subjects, nuisance[GAPS], strict=True):
                quality["measures"][subject] = {"coverage": 1 - share}
        return Features(np.array(list(subjects)), values, blocks, nuisance, regressors), quality

    def describe(self, settings: "Morphometry", found: SourceInputs) -> SourceDescription:
        title, when = _TIMEPOINTS[settings.timepoint]
        origin = "a table"
        if settings.format == "freesurfer":
            origin = "the output of FreeSurfer ([@freesurfer])"
        sizes = Counter(found.recipe["blocks"])
        sets = "one feature set" if len(sizes) == 1 else f"{len(sizes)} feature sets"
        members = listed(f"{b.name} ({_summarised(b.columns)})" for b in self.blocks(found.recipe))
        sentences = [
            f"Measures were read from {origin}{when * found.has_visits}.",
            f"They formed {sets}: {members}.",
        ]
        limits = {"outlier_sds": OUTLIER_SDS}
        if differences := found.recipe.get("differences"):
            sentences.append(
                f"For measures that reach 0 or below ({some(differences)}), the loss was not "
                "divided by the first value."
            )
        if found.recipe.get("has_gaps"):
            limits["coverage"] = settings.min_coverage
            sentences.append(
                f"Participants with under {100 * settings.min_coverage:g}% of the measures were "
                "left out; other missing values were replaced by the training participants' mean "
                "in each fold."
            )
        return SourceDescription(
            title=f"Morphometry, {title}",
            outline=[f"columns: {', '.join(f'{k} {n}' for k, n in sizes.items())}"],
            sentences=[*sentences, *adjust_sentences(settings.adjust)],
            limits=limits,
        )

    def incompatibilities(
        self, recipe: Selection, scope: Mapping[str, Any], new: SourceInputs
    ) -> Iterator[str]:
        if lacking := sorted(_keys(recipe) - _keys(self.recipe_for(recipe, new))):
            yield f"the model needs the features {brief([f'{e}: {name}' for e, name in lacking])}"
        if new.recipe["adjust"] != recipe["adjust"]:
            yield f"the model needs `adjust: {recipe['adjust']}`"
        if new.recipe["timepoint"] != recipe["timepoint"]:
            yield f"the model needs `timepoint: {recipe['timepoint']}`"

    def recipe_for(self, recipe: Selection, new: SourceInputs) -> Selection:
        """Spell and reduce the new columns as the model does, and mark those it does not use."""
        spelling = {measure_key(name): name for name in recipe["names"]}
        names = [spelling.get(measure_key(name), name) for name in new.recipe["names"]]
        used = _keys(recipe)
        keys = zip(new.recipe["blocks"], names, strict=True)
        return new.recipe | {
            "names": names,
            "blocks": [entry if (entry, name) in used else "" for entry, name in keys],
            "differences": recipe.get("differences", []),
            "has_gaps": recipe.get("has_gaps", False),
        }


def _keys(recipe: Selection) -> set[tuple[str, str]]:
    return set(zip(recipe["blocks"], recipe["names"], strict=True))


def _plain(values: Floats) -> list[Any]:
    return np.where(np.isnan(values), np.array(None), values).tolist()


def _reduced(subjects: Mapping[str, Visits], recipe: Selection) -> Floats:
    differences = np.isin(recipe["names"], recipe.get("differences", []))
    arrays = (
        (np.array(s["values"], float), np.array(s["years"], float)) for s in subjects.values()
    )
    rows = [reduce_visits(recipe["timepoint"], *visits, differences) for visits in arrays]
    return np.reshape(rows, (len(subjects), len(differences)))


def _audit(
    cohort: Cohort, measures: "Measures", timepoint: str, labelled: bool, log: "InputLog"
) -> None:
    """Add what is known of how the measures came about to the confounds, where it varies."""
    ids = cohort["ids"]
    audit_if_mixed(cohort, VERSION, measures.versions)
    versions = [measures.versions[subject] for subject in ids]
    if len(set(versions)) > 1:
        labels, counted = np.array(cohort["labels"]), target_of(cohort).counted
        groups = [
            f"{version} ({counted(labels[np.array(versions) == version])})"
            for version in sorted(set(versions))
        ]
        log.note(f"Versions are mixed, which shifts the measures: {', '.join(groups)}")
    known = {}
    if len(measures.holes.keys() & ids) >= _MOSTLY * len(ids):
        known[HOLES] = measures.holes
    if timepoint in ("change", "slope"):
        months = {subject: measures.occasions[subject].interval for subject in ids}
        known[INTERVAL] = {s: round(m, 8) for s, m in months.items() if not math.isnan(m)}
        if not (known[INTERVAL] or INTERVAL in {*cohort["confounds"], *cohort["covariates"]}):
            log.note("The time between the visits is unknown, and not audited. Set `cohort.time`")
    for name, values in known.items():
        audit_if_mixed(cohort, name, values)
        if values and not labelled:  # a model may need it of one subject
            cohort["confounds"].setdefault(name, [values.get(subject) for subject in ids])


def _summarised(columns: list[str]) -> str:
    """Name a set's measures in words. A paper is no place for 68 names; regions.tsv has them."""
    words = [in_sentence(readable(column)) for column in columns]
    many = len(words) > _MOST_LISTED
    return f"{len(words)} measures, such as {listed(words[:2])}" if many else listed(words)


SOURCE = MorphometrySource()
