"""`format: raw`: a BIDS folder of runs as the scanner made them."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from psyfold.errors import InputError
from psyfold.sources.base import Cost
from psyfold.sources.fmri.clean import CleanSeries, RunQuality
from psyfold.sources.fmri.confounds_table import FEWEST_TO_DENOISE
from psyfold.sources.fmri.formats import bids
from psyfold.sources.fmri.formats.format import CheckedRun, RunFiles
from psyfold.sources.fmri.formats.preprocessed import PreprocessedFormat, images_of
from psyfold.sources.fmri.raw.limits import LEAST_IN_VIEW, LEAST_SCORE
from psyfold.sources.fmri.recipe import Recipe, Run
from psyfold.sources.images.grids import rest_grid
from psyfold.sources.images.headers import Header
from psyfold.sources.images.search import FileSearch
from psyfold.sources.images.voxels import collect

if TYPE_CHECKING:
    from psyfold.study.schema import Fmri

SETTLING_SECONDS = 10


class RawFormat(PreprocessedFormat):
    keys = (*bids.KEYS, "smoothing", "nuisance", "max_mean_fd", "atlas", "atlas_labels")
    smoothing = 6.0
    fewest_volumes = FEWEST_TO_DENOISE

    def find(self, search: FileSearch) -> dict[str, list[RunFiles]]:
        files = bids.files_by_subject(search)
        bolds = {s: [file for file in listed if file.is_bold(False)] for s, listed in files.items()}
        if files and not any(bolds.values()):
            raise InputError(
                f"{search.settings.path} has no sub-*/func/*_bold.nii.gz. "
                "Give a raw BIDS folder, or change `format`."
            )
        chosen = bids.choose_runs(search, bolds)
        return {s: [RunFiles(b.path, session=b.get("ses")) for b in chosen[s]] for s in chosen}

    def check(self, search: FileSearch, subject: str, files: RunFiles) -> CheckedRun | None:
        if checked := super().check(search, subject, files):
            run, header, sidecar, _ = checked
            run["drop"] = math.ceil(SETTLING_SECONDS / run["tr"])
            run["slice_times"], run["slice_axis"] = _slice_timing(
                files.bold, sidecar, header, run["tr"]
            )
            if run["slice_times"] is None:
                search.log.note("No SliceTiming in the sidecar, so it was not corrected", subject)
        return checked

    def place(self, search: FileSearch, runs: dict[str, list[CheckedRun]], recipe: Recipe) -> None:
        search.refuse_copies(images_of(runs))
        recipe["grid"] = rest_grid()

    def series(self, run: Run, recipe: Recipe) -> CleanSeries:
        from psyfold.sources.fmri.raw.pipeline import preprocess  # planning should not wait for it

        grid = recipe["grid"]
        assert grid is not None
        done = preprocess(run, grid)
        volumes = [np.zeros(grid["shape"])] if done.failure else done.volumes
        return CleanSeries(
            run,
            collect(volumes, 1 if done.failure else run["volumes"] - run["drop"], done.mask),
            grid,
            regressors=done.regressors,
            quality=RunQuality(done.framewise_displacement, done.registration, done.mean),
            failure=done.failure,
        )

    def sentences(self, settings: "Fmri", recipe: Recipe) -> Iterator[str]:
        yield (
            "Resting-state runs were corrected for slice timing by Fourier interpolation, where "
            "it was recorded, and then for rigid head motion, of whole volumes and of single "
            "slices. After removal of coil shading and of tissue outside the brain, each mean "
            "image was fitted to the ICBM 2009 tissue maps with an affine transform, and the run "
            "was resampled once. A participant was left out if the brain had an implausible size "
            f"or orientation, if under {LEAST_IN_VIEW:.0%} of it was in view, or if its edges "
            f"correlated with the template's by under {LEAST_SCORE:g}."
        )
        if settings.drop_volumes is None:
            yield f"The volumes of the first {SETTLING_SECONDS} s were discarded."

    def cost(self, runs: list[Run]) -> Cost:
        volumes, reading = [run["volumes"] for run in runs], super().cost(runs)
        seconds = len(runs) + 0.015 * sum(volumes) + 3 * reading.seconds
        return Cost(seconds, 3 * reading.megabytes + 0.5 * max(volumes))

    def limits(self) -> dict[str, float]:
        return {"registration": LEAST_SCORE}


def _slice_timing(
    path: Path, sidecar: dict[str, Any], header: Header, tr: float
) -> tuple[list[float] | None, int]:
    in_header = "ijk"[2 if header.slice_axis is None else header.slice_axis]
    direction = sidecar.get("SliceEncodingDirection", in_header)
    if direction not in ("i", "j", "k", "i-", "j-", "k-"):
        raise InputError(
            f"{path}: its SliceEncodingDirection must be i, j or k, with or without -."
        )
    axis = "ijk".index(direction[0])
    times = sidecar.get("SliceTiming")
    if not times:
        return None, axis
    slices = header.shape[axis]
    if not isinstance(times, list) or [type(t) in (int, float) for t in times] != [True] * slices:
        raise InputError(f"{path} has {slices} slices. Give its SliceTiming a number for each.")
    if max(times) > 100 * tr:
        times = [time / 1000 for time in times]
    if not all(0 <= time <= tr for time in times):
        raise InputError(f"{path}: its SliceTiming must be in seconds, from 0 to the TR of {tr:g}.")
    return [float(time) for time in times[:: -1 if direction.endswith("-") else 1]], axis


FORMAT = RawFormat()
