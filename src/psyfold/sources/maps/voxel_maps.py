"""`format: maps` as a source, for both kinds of analysis."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from psyfold.arrays import Floats
from psyfold.errors import InputError
from psyfold.features import Block, Features, Quality
from psyfold.files import read_json, write_json
from psyfold.sources.acquisition import audit_acquisition
from psyfold.sources.base import MEASUREMENT, Cost, Enrol, Source, SourceDescription, SourceInputs
from psyfold.sources.images import patches
from psyfold.sources.images.gather import (
    exclusion_sentences,
    gather_measurements,
    load_measurements,
)
from psyfold.sources.images.grids import UNKNOWN_SPACE, differences, is_mni_template
from psyfold.sources.images.headers import Header, read_header
from psyfold.sources.images.measurement import Measurement
from psyfold.sources.images.nifti import Image, refuse_empty_mask, with_companions
from psyfold.sources.images.patches import FEWEST_VOXELS
from psyfold.sources.images.search import FileSearch
from psyfold.sources.images.spatial import smoothing_sentences
from psyfold.sources.maps.one_subject import (
    MapFiles,
    MapRecipe,
    is_mni,
    measure_maps,
    spills_over,
    template_brain,
)
from psyfold.sources.regressors import adjust_sentences, cohort_regressors
from psyfold.study.cohort import GRID, audit_if_mixed
from psyfold.study.input_log import InputLog
from psyfold.study.mixed_units import refuse_mixed_units

if TYPE_CHECKING:
    from psyfold.study.cohort_table import CohortTable
    from psyfold.study.schema import Fmri, Morphometry

_PREVIEWED_VOXELS, _VOXELS_PER_FILE = 15_000_000, 150_000  # in all, and what opening one costs
_FEWEST_FOR_LIKENESS = 3  # subjects
_REGRESSORS = "regressors.json"
_MEASURES = {"reho": "ReHo", "falff": "fALFF", "alff": "ALFF", "vmhc": "VMHC"}


class MapsSource(Source):
    name = "maps"

    def find(
        self,
        settings: "Fmri | Morphometry",
        cohort_table: "CohortTable",
        log: InputLog,
        enrol: Enrol,
    ) -> SourceInputs:
        search, recipe = FileSearch(settings, cohort_table, log), _recipe(settings)
        search.refuse_other_keys(("bands", "adjust", "mask", "smoothing", "atlas", "atlas_labels"))
        search.check_atlas()
        files: dict[str, MapFiles] = {}
        with log.catching():
            if headers := _add_files(search, recipe, files):
                recipe["grid"] = grid = search.place_images(headers)
                template = grid.get("template")  # a smaller brain still lies within the MNI one
                fits = template == UNKNOWN_SPACE or is_mni_template(template)
                recipe["brain"] = fits and is_mni(grid)
                # A model that was fitted on every voxel takes new maps without a mask.
                if not (recipe["brain"] or settings.mask) and cohort_table.labelled:
                    log.refuse(
                        f"The maps {_pattern(settings)} are not in adult MNI space, so it is "
                        "unknown where the brain is. Set `mask` to an image of it in their space."
                    )
        occasions = {name: visit for name, visit in search.occasions.items() if name in files}
        known = cohort_regressors(recipe["adjust"], cohort_table, occasions, log)
        by_column = search.exclude_by_motion()
        cohort = enrol(search.occasions)
        audit_if_mixed(cohort, GRID, search.grids)
        subjects = {name: files[name] for name in cohort["ids"] if name in files}
        for name, entry in subjects.items():
            entry["files"] = with_companions([*entry["maps"].values(), entry["mask"]])
            entry["regressors"] = {column: values[name] for column, values in known.items()}
        paths = {name: entry["maps"].values() for name, entry in subjects.items()}
        audit_acquisition(cohort, paths, search.sidecars, log)
        limits = {"max_mean_fd": 0.5} | settings.model_dump(include={"max_mean_fd", "min_coverage"})
        scope = {"masked": bool(settings.mask), "motion_column": by_column}
        return SourceInputs(cohort, recipe, subjects, limits, scope)

    def check_contents(self, inputs: SourceInputs) -> list[str]:
        """Measure and gather as many subjects as take about a second."""
        subjects, recipe = inputs.subjects, inputs.recipe
        measured, left = {}, _PREVIEWED_VOXELS
        try:
            refuse_empty_mask([files["mask"] for files in subjects.values()], recipe["grid"])
            if recipe["content"] == "grey" and recipe["brain"] and not inputs.scope["masked"]:
                _require_template_brain([files["maps"]["grey"] for files in subjects.values()])
            for name, files in subjects.items():
                if left > 0:
                    measured[name] = measure_maps(files, recipe)
                    shapes = (read_header(Path(path)).shape for path in files["maps"].values())
                    left -= sum(math.prod(shape) + _VOXELS_PER_FILE for shape in shapes)
            self._table(measured, recipe, inputs.limits)
        except InputError as error:
            return error.problems
        return []

    def _table(
        self, measured: dict[str, Measurement], recipe: MapRecipe, limits: Mapping[str, float]
    ) -> tuple[Features, Quality]:
        table, quality = gather_measurements(measured, self.blocks(recipe), limits)
        if recipe["content"] == "grey":
            _refuse_mixed_scales(table.ids.tolist(), table.values)
        return table, quality

    def files(self, subject: MapFiles) -> list[str]:
        return subject["files"]

    def cost(self, subject: MapFiles, recipe: MapRecipe) -> Cost:
        return Cost(0.1, 400)  # the memory is that of a map of 1 mm

    def blocks(self, recipe: MapRecipe) -> list[Block]:
        single = Block(recipe["content"], [], "grid", recipe["grid"], adjust=recipe["adjust"])
        return patches.band_blocks(recipe["bands"], recipe["grid"]) or [single]

    def width(self, recipe: MapRecipe) -> int:
        return 2500 * (len(recipe["bands"]) or 1)

    def warm_up(self, subject: MapFiles, recipe: MapRecipe) -> None:
        if recipe["brain"] and not subject["mask"]:
            template_brain(Image(Path(next(iter(subject["maps"].values())))).grid)

    def measure(self, folder: Path, subject: MapFiles, recipe: MapRecipe) -> None:
        measure_maps(subject, recipe).save(folder / MEASUREMENT)
        if recipe["adjust"]:
            write_json(folder / _REGRESSORS, subject["regressors"])

    def gather(
        self, subjects: Mapping[str, Any], recipe: MapRecipe, limits: Mapping[str, float]
    ) -> tuple[Features, Quality]:
        adjust = recipe["adjust"]
        table, quality = self._table(measured := load_measurements(subjects), recipe, limits)
        for subject, likeness in _likeness(measured, table).items():
            quality["measures"][subject]["likeness"] = likeness
        rows = [read_json(Path(subjects[s]).with_name(_REGRESSORS)) for s in table.ids if adjust]
        return replace(table, regressors={n: [row[n] for row in rows] for n in adjust}), quality

    def describe(self, settings: "Fmri | Morphometry", inputs: SourceInputs) -> SourceDescription:
        return _describe(settings, inputs.recipe, inputs.scope.get("motion_column"))

    def incompatibilities(
        self, recipe: MapRecipe, scope: Mapping[str, Any], new: SourceInputs
    ) -> Iterator[str]:
        keys = ("content", "bands", "smoothing", "grid", "adjust")
        yield from differences(recipe, new.recipe, keys)
        if scope.get("masked", new.scope["masked"]) != new.scope["masked"]:
            yield f"the model was fitted {'with' if scope['masked'] else 'without'} a `mask`"

    def recipe_for(self, recipe: MapRecipe, new: SourceInputs) -> MapRecipe:
        return recipe


def _recipe(settings: "Fmri | Morphometry") -> MapRecipe:
    recipe = MapRecipe(
        content="map", bands={}, smoothing=settings.smoothing or 0, grid=None, brain=True, adjust=[]
    )
    if settings.kind == "morphometry":
        recipe["content"] = "grey"
        recipe["adjust"] = settings.regressors
    elif settings.has_bands:
        recipe["content"] = "bands"
        recipe["bands"] = {name: list(band) for name, band in settings.bands.items()}
    return recipe


def _pattern(settings: "Fmri | Morphometry") -> Path:
    return settings.path[0] if isinstance(settings.path, list) else settings.path


def _add_files(
    search: FileSearch, recipe: MapRecipe, files: dict[str, MapFiles]
) -> dict[str, list[tuple[Path, Header]]]:
    """Put each subject's maps and mask into `files`, and return the maps' headers."""
    pattern, bands, masks = _pattern(search.settings), recipe["bands"], search.masks()
    if "{band}" not in str(pattern) and len(bands) > 1:
        raise InputError(
            f"{pattern} has no {{band}}. Write it where each map has its band or, for one map a "
            "subject, remove `bands`."
        )
    headers: dict[str, list[tuple[Path, Header]]] = {}
    for block in bands or [recipe["content"]]:
        absent = f"no {block} map" if bands else "no map"
        for subject, file in search.file_per_subject(pattern, absent, block).items():
            entry = files.setdefault(subject, MapFiles(maps={}, mask=None, regressors={}))
            entry["maps"][block] = str(file)
            if header := search.image(file):
                headers.setdefault(subject, []).append((file, header))
    for subject in masks.keys() & files.keys():
        search.image(masks[subject])
        files[subject]["mask"] = str(masks[subject])
    return headers


def _describe(settings: Any, recipe: MapRecipe, by_motion: bool | None) -> SourceDescription:
    """Put the maps in the reader's words. Only their paths tell what functional maps measure."""
    bands, grey = recipe["bands"], recipe["content"] == "grey"
    # The file's name says more than its folder's, and those further up may be called anything.
    named = (
        [] if grey else re.findall("|".join(_MEASURES), "/".join(settings.path.parts[-2:]).lower())
    )
    maps = f"{_MEASURES[named[-1]]} maps" if named else "maps"
    where = "the mask" if settings.mask else "the brain of the MNI template"
    scale = (
        "kept its scale" if grey else f"was divided by its mean{'' if bands else ' absolute value'}"
    )
    return SourceDescription(
        title="Morphometry, voxel maps" if grey else f"Resting-state {maps}",
        outline=[f"features: {', '.join(bands) or 'one map'} in 3×3×3 patches"],
        sentences=[
            f"The input was {'voxel-based morphometry' if grey else 'resting-state'} {maps} that "
            "had been computed elsewhere.",
            *([f"Only voxels within {where} were used."] * bool(settings.mask or recipe["brain"])),
            *smoothing_sentences(recipe["smoothing"]),
            *([patches.bands_sentence(bands)] if bands else []),
            f"Each map {scale} and, on a grid of 3 mm, was averaged in patches of 3×3×3 voxels. "
            f"A patch needed at least {FEWEST_VOXELS} voxels with data.",
            *adjust_sentences({"each patch": recipe["adjust"]}),
            *exclusion_sentences(settings, by_motion, "patches"),
        ],
        limits={"coverage": settings.min_coverage}
        | ({} if grey else {"mean_fd": settings.max_mean_fd}),
        bands=bands,
        grid=recipe["grid"],
    )


def _likeness(measured: dict[str, Measurement], table: Features) -> dict[str, float]:
    """Correlate each subject's patches with the mean of the others who are kept, band by band."""
    if len(table.ids) < _FEWEST_FOR_LIKENESS:
        return {}
    columns, kept = np.array(table.blocks[0].columns, int), set(table.ids.tolist())
    values = table.values.reshape(len(kept), len(table.blocks), -1)
    totals, counts = np.nansum(values, axis=0, dtype=float), np.isfinite(values[:, 0]).sum(axis=0)
    usual = np.flatnonzero(2 * counts > len(kept))
    likeness = {}
    for subject, maps in measured.items():
        _, mine, shared = np.intersect1d(maps.patches, columns[usual], return_indices=True)
        if len(mine) > 2:
            rows, places, counted = maps.values[:, mine], usual[shared], subject in kept
            means = (totals[:, places] - counted * rows) / (counts[places] - counted)
            with np.errstate(invalid="ignore"):  # a flat map is like nothing
                bands = [np.corrcoef(pair)[0, 1] for pair in zip(rows, means, strict=True)]
            likeness[subject] = float(np.nan_to_num(bands).mean())
    return likeness


def _require_template_brain(paths: list[str]) -> None:
    """Refuse an unnamed template that the default mask would cut. One map may only have failed."""
    if paths and all(spills_over(Path(path)) for path in paths[:3]):
        raise InputError(
            f"Much of the grey matter in {paths[0]} and others lies outside the MNI brain, so they "
            "seem to be in another space. Set `mask` to an image of the brain in their space."
        )


def _refuse_mixed_scales(ids: list[str], values: Floats) -> None:
    """Refuse a map from 0 to 255 beside ones from 0 to 1, since grey matter keeps its scale."""
    log, filled = InputLog(), np.flatnonzero(np.nansum(values, axis=1) > 0)
    means = np.nanmean(values[filled], axis=1, keepdims=True)
    refuse_mixed_units([ids[row] for row in filled], ["mean"], means, "Among the maps", log)
    if log.problems:
        raise InputError(*log.problems)


SOURCE = MapsSource()
