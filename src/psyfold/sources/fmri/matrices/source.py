"""`format: matrices` as a source."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from psyfold.errors import InputError, listed
from psyfold.features import Block, Features, Quality
from psyfold.sources.acquisition import audit_acquisition
from psyfold.sources.base import MEASUREMENT, Cost, Enrol, Source, SourceDescription, SourceInputs
from psyfold.sources.duplicates import refuse_duplicate_rows
from psyfold.sources.fmri.formats.format import matching_runs
from psyfold.sources.fmri.matrices import values
from psyfold.sources.fmri.matrices.files import read_matrix
from psyfold.sources.fmri.matrices.values import CORRELATION, COVARIANCE, FISHER, OTHER
from psyfold.sources.fmri.measures.connectivity import (
    connectivity_block,
    require_regions,
    tangent_seconds,
    tangent_sentence,
)
from psyfold.sources.fmri.regions import cohort_regions, note_covariates, other_regions, rows_of
from psyfold.sources.images.gather import (
    exclusion_sentences,
    gather_measurements,
    load_measurements,
)
from psyfold.sources.images.measurement import Measurement
from psyfold.sources.images.search import FileSearch
from psyfold.study.ids import grouped
from psyfold.study.input_log import InputLog

if TYPE_CHECKING:
    from psyfold.study.cohort_table import CohortTable
    from psyfold.study.schema import Fmri

_SAMPLED_EDGES = 64
# The largest z differs by over 0.1 between people, so it cannot keep this near 1 and never pass it.
_NEAR_ONE, _FEWEST_NEAR_ONE = 0.9, 5
_WORDS = {
    CORRELATION: "correlations",
    FISHER: "Fisher's z",
    COVARIANCE: "covariances",
    OTHER: "other values",
}
_CHOICES = f"`values` to {CORRELATION}, {FISHER}, {COVARIANCE} or {OTHER}"
_DOUBTS = {
    values.COUNTS: "holds counts, such as of streamlines, and no correlations. To use its edges as "
    f"they are, set `values: {OTHER}`",
    values.UNCLEAR: f"has one value along its diagonal, a variance or a marker. Set {_CHOICES}",
}


class MatrixRecipe(TypedDict):
    regions: list[str]
    values: dict[str, str]  # what the matrices hold, by the form of their diagonal
    tangent: bool


class MatrixSummary(TypedDict):
    regions: str  # a line each, which keeps the cache small
    covariates: list[str]
    diagonal: str
    kind: str  # by its own evidence; empty without values
    largest: float  # edge, in size
    has_tangent: dict[str, bool]  # for each kind that it could be
    sample: list[float]  # of its edges


class MatricesSource(Source):
    name = "matrices"

    def find(
        self, settings: "Fmri", cohort_table: "CohortTable", log: InputLog, enrol: Enrol
    ) -> SourceInputs:
        search = FileSearch(settings, cohort_table, log)
        search.refuse_other_keys(("measure", "entities", "values"))
        scans: dict[str, list[str]] = {}
        summaries: dict[str, MatrixSummary] = {}
        with log.catching():
            for subject, runs in matching_runs(search).items():
                read = {str(run.bold): log.read(summarise_matrix, run.bold) for run in runs}
                if read and all(read.values()):
                    scans[subject] = list(read)
                    summaries |= read
                    search.note_session(subject, runs[0].session)
                if runs[1:]:
                    log.note("Several runs were averaged", subject)
        by_column = search.exclude_by_motion()
        cohort = enrol(search.occasions)
        scans = {subject: scans[subject] for subject in cohort["ids"] if subject in scans}
        audit_acquisition(cohort, scans, search.sidecars, log)
        recipe = MatrixRecipe(regions=[], values={}, tangent=True)
        doubts: dict[str, str] = {}
        with log.catching():
            if owners := {path: subject for subject, paths in scans.items() for path in paths}:
                files = {path: summaries[path] for path in owners}
                recipe = _recipe(settings, files, owners, log)
                doubts = {} if settings.values else dict(_doubts(files, recipe["values"]))
                for doubt in doubts.values() if cohort_table.labelled else ():
                    log.refuse(f"{doubt}.")
                _refuse_copies(
                    {s: summaries[paths[0]] for s, paths in scans.items()}, settings.path
                )
        limits = settings.model_dump(include={"max_mean_fd", "min_coverage"})
        scope: dict[str, Any] = {"motion_column": by_column, "stated": bool(settings.values)}
        scope |= {"doubts": doubts} if doubts else {}  # only of new subjects, so never in a model
        return SourceInputs(cohort, recipe, scans, limits, scope)

    def files(self, subject: list[str]) -> list[str]:
        return subject

    def cost(self, subject: list[str], recipe: MatrixRecipe) -> Cost:
        return Cost(0.01 + 1e-6 * len(subject) * self.width(recipe), 100)

    def blocks(self, recipe: MatrixRecipe) -> list[Block]:
        shrinkage = values.SHRINKAGE if recipe["tangent"] else 0
        return [connectivity_block(recipe["regions"], recipe["tangent"], shrinkage)]

    def width(self, recipe: MatrixRecipe) -> int:
        return len(recipe["regions"]) * (len(recipe["regions"]) - 1) // 2

    def conversion_seconds(self, recipe: MatrixRecipe) -> float:
        return tangent_seconds(len(recipe["regions"])) * recipe["tangent"]

    def measure(self, folder: Path, subject: list[str], recipe: MatrixRecipe) -> None:
        measure_matrices(subject, recipe).save(folder / MEASUREMENT)

    def gather(
        self, subjects: Mapping[str, Any], recipe: MatrixRecipe, limits: Mapping[str, float]
    ) -> tuple[Features, Quality]:
        return gather_measurements(load_measurements(subjects), self.blocks(recipe), limits)

    def describe(self, settings: "Fmri", inputs: SourceInputs) -> SourceDescription:
        recipe, edges = inputs.recipe, self.width(inputs.recipe)
        kinds, count = sorted(set(recipe["values"].values())), len(recipe["regions"])
        held = listed(_WORDS[kind] for kind in kinds)
        # Weak Fisher's z looks the same. No value is changed, so only the words must allow for it.
        unstated = recipe["values"].get("blank") == CORRELATION and not settings.values
        return SourceDescription(
            title="Resting-state connectivity",
            outline=[
                f"features: {edges:,} edges between {count} regions, "
                + ("in tangent space" if recipe["tangent"] else "as they are"),
                f"matrices of {held}"
                + unstated * f"; if they are Fisher's z, set `values: {FISHER}`",
            ],
            sentences=[
                f"The input was matrices of {held} between {count} regions, which had been "
                "computed elsewhere.",
                *["Values within ±1 were taken for correlations, and not transformed."] * unstated,
                *["They were converted to correlations."] * bool({FISHER, COVARIANCE} & {*kinds}),
                *["A participant's runs were averaged."]
                * any(paths[1:] for paths in inputs.subjects.values()),
                tangent_sentence(f"Correlations were shrunk by {values.SHRINKAGE:.0%}", edges)
                if recipe["tangent"]
                else f"The {edges:,} entries below the diagonal were the features.",
                *exclusion_sentences(settings, inputs.scope["motion_column"], "regions"),
            ],
            limits={"mean_fd": settings.max_mean_fd, "coverage": settings.min_coverage},
        )

    def incompatibilities(
        self, recipe: MatrixRecipe, scope: Mapping[str, Any], new: SourceInputs
    ) -> Iterator[str]:
        yield from other_regions(recipe["regions"], new.recipe["regions"])
        doubts = new.scope.get("doubts", {})  # the model settles them for z like its own
        yield from (doubts[form] for form in doubts if recipe["values"].get(form) != FISHER)
        unscaled, also_new = (OTHER in made["values"].values() for made in (recipe, new.recipe))
        if unscaled != also_new:
            yield (
                f"the model needs its own kind of matrix, with `values: {OTHER}`"
                if unscaled
                else "the model needs correlations, Fisher's z or covariances"
            )

    def recipe_for(self, recipe: MatrixRecipe, new: SourceInputs) -> MatrixRecipe:
        """Keep the model's regions and space. A few matrices may not show that they hold z."""
        kinds = new.recipe["values"].copy()
        for diagonal, kind in kinds.items():
            if kind == CORRELATION and recipe["values"].get(diagonal) == FISHER:
                kinds[diagonal] = kind if new.scope["stated"] else FISHER
        return MatrixRecipe(regions=recipe["regions"], values=kinds, tangent=recipe["tangent"])


def summarise_matrix(path: Path) -> MatrixSummary:
    names, matrix, covariates = read_matrix(path)
    diagonal, kind = values.recognise(matrix)
    edges = values.edges_of(matrix)
    largest = float(np.abs(edges[np.isfinite(edges)]).max(initial=0))
    kinds = {kind, FISHER} if (np.abs(edges) > 1.001).any() else {kind, FISHER, CORRELATION}
    kinds |= {COVARIANCE} if values.is_covariance(matrix) else set()
    return MatrixSummary(
        regions="\n".join(names),
        covariates=covariates,
        diagonal=diagonal,
        kind=kind if np.isfinite(edges).any() else "",
        largest=largest,
        has_tangent={kind: values.has_tangent(values.converted(matrix, kind)) for kind in kinds},
        sample=edges[:: 1 + len(edges) // _SAMPLED_EDGES].tolist(),
    )


def measure_matrices(paths: list[str], recipe: MatrixRecipe) -> Measurement:
    """Average a subject's runs, for the regions that all of them have."""
    runs = []
    for names, matrix, _ in map(read_matrix, map(Path, paths)):
        kind = recipe["values"].get(values.recognise(matrix)[0], OTHER)
        rows = rows_of(recipe["regions"], names)
        padded = np.pad(values.converted(matrix, kind), (0, 1), constant_values=np.nan)
        runs.append(padded[np.ix_(rows, rows)])
    mean = np.mean(runs, axis=0)
    np.fill_diagonal(mean, np.nan)
    if not len(regions := np.flatnonzero(np.isfinite(mean).any(axis=1))):
        return Measurement.failed("no signal: the matrix has no values")
    if recipe["tangent"] and not values.has_tangent(mean):
        return Measurement.failed("unsuitable matrix: it has gaps or is not positive definite")
    return Measurement(regions, values.edges_of(mean[np.ix_(regions, regions)])[None])


def _recipe(
    settings: "Fmri", summaries: dict[str, MatrixSummary], owners: dict[str, str], log: InputLog
) -> MatrixRecipe:
    regions = cohort_regions(
        {path: file["regions"] for path, file in summaries.items()}, owners, log
    )
    require_regions(len(regions), settings.path)
    note_covariates((file["covariates"] for file in summaries.values()), log)
    files = {path: file for path, file in summaries.items() if file["kind"]}
    kinds = _stated_kinds(settings.values, files) if settings.values else _kinds(files, owners, log)
    if OTHER in kinds.values():
        return MatrixRecipe(regions=regions, values=kinds, tangent=False)
    unfit = [
        path for path, file in files.items() if not file["has_tangent"][kinds[file["diagonal"]]]
    ]
    if unfit:
        note = "The edges are used without the tangent space, since these matrices have gaps or "
        log.note(
            note + "are not positive definite, as after thresholding", *(owners[p] for p in unfit)
        )
    return MatrixRecipe(regions=regions, values=kinds, tangent=not unfit)


def _refuse_copies(first_runs: dict[str, MatrixSummary], place: Path) -> None:
    """Compare some edges of files with the same regions. Gathering compares all subjects."""
    for alike in grouped(first_runs, lambda subject: first_runs[subject]["regions"]).values():
        samples = np.array([first_runs[subject]["sample"] for subject in alike])
        refuse_duplicate_rows(alike, [samples], place)


def _stated_kinds(kind: str, files: dict[str, MatrixSummary]) -> dict[str, str]:
    for path, file in files.items():
        if kind != OTHER and kind not in file["has_tangent"]:
            raise InputError(f"{path} cannot hold {_WORDS[kind]}. Correct or remove `values`.")
    return {file["diagonal"]: kind for file in files.values()}


def _kinds(
    files: dict[str, MatrixSummary], owners: dict[str, str], log: InputLog
) -> dict[str, str]:
    """Settle what the matrices hold. Those with one form of diagonal come from one tool."""
    examples = {file["kind"]: path for path, file in reversed(files.items())}
    for kind, doubt in _DOUBTS.items():
        if kind in examples:
            raise InputError(f"{examples[kind]} {doubt}.")
    seen = listed(f"{path} seems to hold {_WORDS[kind]}" for kind, path in examples.items())
    mixture = InputError(f"The matrices differ: {seen}. If all hold the same, set {_CHOICES}.")
    if OTHER in examples and len(examples) > 1:
        raise mixture
    kinds = {}
    for diagonal, paths in grouped(files, lambda path: files[path]["diagonal"]).items():
        by_kind = grouped(paths, lambda path: files[path]["kind"])
        weak, strong = (
            [files[path]["largest"] for path in by_kind.get(kind, [])]
            for kind in (CORRELATION, FISHER)
        )
        if _are_weaker_z(weak, strong):
            note = "These matrices stay within ±1, but were read as Fisher's z like the others"
            log.note(note, *(owners[path] for path in by_kind.pop(CORRELATION)))
        if len(by_kind) > 1:
            raise mixture
        [kinds[diagonal]] = by_kind
    return kinds


def _are_weaker_z(weak: list[float], strong: list[float]) -> bool:
    """Whether a few files' largest edges are more like the others' z than like its correlation."""
    if not 0 < 2 * len(weak) < len(strong):
        return False
    own, usual = np.median(weak), np.median(strong)
    return bool(usual - own < np.arctanh(min(own, 0.999)) - usual)


def _doubts(files: dict[str, MatrixSummary], kinds: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Ask about each form of diagonal whose edges would be converted from z, but are unlike it."""
    filled = (path for path in files if files[path]["kind"])
    for diagonal, paths in grouped(filled, lambda path: files[path]["diagonal"]).items():
        largest = [files[path]["largest"] for path in paths]
        if diagonal == "infinite":
            near_one = float(np.median(largest)) > _NEAR_ONE and max(largest) <= 1.001
            doubtful = near_one and len(paths) >= _FEWEST_NEAR_ONE
        else:  # covariances of this size do not turn into a matrix of correlations
            doubtful = 2 * sum(files[path]["has_tangent"][FISHER] for path in paths) < len(paths)
        if doubtful and kinds[diagonal] == FISHER:
            yield (
                diagonal,
                f"{paths[0]} has edges up to {largest[0]:.2g}, and its diagonal does not show "
                f"whether they are correlations or Fisher's z. Set `values` to {CORRELATION} or "
                f"{FISHER}, or to {OTHER} to use them as they are",
            )


SOURCE = MatricesSource()
