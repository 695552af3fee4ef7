"""`measure: falff`: the share of each voxel's or region's spectrum that lies in each band."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from psyfold.arrays import Floats
from psyfold.bands import band_bins, padded_length
from psyfold.errors import InputError
from psyfold.features import Block
from psyfold.sources.base import SourceDescription, SourceInputs
from psyfold.sources.fmri.clean import CleanSeries, nuisance_basis
from psyfold.sources.fmri.falff import band_shares, bins_of_bands
from psyfold.sources.fmri.formats.format import CheckedRun
from psyfold.sources.fmri.measures import spectrum
from psyfold.sources.fmri.measures.measure import Measure
from psyfold.sources.fmri.recipe import Recipe, Run
from psyfold.sources.fmri.series_diagnostics import Diagnostics, diagnose_series
from psyfold.sources.images import patches
from psyfold.sources.images.grids import differences
from psyfold.sources.images.measurement import Measurement
from psyfold.sources.images.nifti import write_map
from psyfold.sources.images.search import FileSearch
from psyfold.sources.images.spatial import smooth

if TYPE_CHECKING:
    from psyfold.study.schema import Fmri

_MAPS = "falff"


class RunMaps(NamedTuple):
    maps: patches.Stack  # fALFF before standardisation, on the run's own grid
    frequencies: Floats
    spectrum: Floats


class Falff(Measure):
    keys = ("bands", "max_frequency", "uncensored")

    def plan(self, search: FileSearch, runs: dict[str, list[CheckedRun]], recipe: Recipe) -> None:
        every = [checked for scan in runs.values() for checked in scan]
        longest = max(checked.run["volumes"] - checked.run["drop"] for checked in every)
        recipe["padded_length"] = length = padded_length(longest)
        trs = {subject: {c.run["tr"] for c in scan} for subject, scan in runs.items()}
        spectrum.check_frequencies(search.settings, trs, length, search.log)
        for run, _, sidecar, diagnostics in every:
            with search.log.catching(run["bold"]):
                spectrum.check_records(run["bold"], sidecar, run["tr"], recipe["max_frequency"])
                if diagnostics:
                    self.check_series(run, diagnostics, recipe)
        if recipe["format"] in ("preprocessed", "timeseries") and not search.settings.uncensored:
            spectrum.check_lengths(search.settings.path, {c.run["volumes"] for c in every})

    def check_series(self, run: Run, diagnostics: Diagnostics, recipe: Recipe) -> None:
        used = diagnostics.copy()
        used["censored"] = [volume for volume in diagnostics["censored"] if volume >= run["drop"]]
        spectrum.check_series(
            run["bold"], used, run["tr"], recipe["bands"], recipe["max_frequency"]
        )

    def of_run(self, series: CleanSeries, recipe: Recipe) -> RunMaps:
        run, voxels, grid = series.run, series.voxels, series.grid
        tr, volumes = run["tr"], len(voxels.changes)
        length = recipe["padded_length"] or padded_length(volumes)
        if volumes > length:
            raise InputError(
                f"{run['bold']} has {volumes} volumes, but these features are defined for at most "
                f"{length}. Set `drop_volumes` to shorten it."
            )
        self.check_series(run, diagnose_series(voxels, run["drop"]), recipe)
        if recipe["smoothing"] and recipe["grid"]:
            smooth(voxels.changes, voxels.indices, grid, recipe["smoothing"])
        basis = nuisance_basis(volumes, series.regressors).astype(np.float32)
        ceiling = recipe["max_frequency"]
        total = band_bins(0, ceiling, length, tr)[1:] if ceiling else None
        bins = bins_of_bands(recipe["bands"], length, tr)
        shares = band_shares(voxels.changes, basis, bins, length, total)
        values = voxels.place(shares.falff, grid["shape"])
        maps = patches.Stack(values, values.sum(axis=0) > 0, grid, series.space)
        return RunMaps(maps, np.fft.rfftfreq(length, tr)[1:], shares.spectrum)

    def of_subject(self, runs: list[RunMaps], recipe: Recipe, folder: Path) -> Measurement:
        """Average the runs' maps and spectra, and save the maps."""
        maps, first = patches.side_by_side([run.maps for run in runs]), runs[0]
        by_run = maps.values.reshape(len(runs), *first.maps.values.shape)
        maps = maps._replace(values=by_run.mean(axis=0))
        for band, values in zip(recipe["bands"], maps.values, strict=True):
            if recipe["grid"]:
                path = folder / _MAPS / f"desc-{band}_falff.nii.gz"
                write_map(path, values, maps.grid, maps.space)
        spectra = [np.interp(first.frequencies, run.frequencies, run.spectrum) for run in runs]
        measurement = patches.measure_patches(maps, recipe["grid"])
        return replace(measurement, frequencies=first.frequencies, spectrum=np.mean(spectra, 0))

    def blocks(self, recipe: Recipe) -> list[Block]:
        return patches.band_blocks(recipe["bands"], recipe["grid"], recipe["regions"])

    def describe(self, settings: "Fmri", recipe: Recipe) -> SourceDescription:
        where = f"{len(recipe['regions'])} regions" if recipe["regions"] else "3×3×3 patches"
        top = recipe["max_frequency"]
        sentences = [
            "The fractional amplitude of low-frequency fluctuations (fALFF; [@falff]) was computed "
            f"as in REST ([@rest]), from series padded with zeros to {recipe['padded_length']} "
            f"samples, relative to the amplitude up to "
            f"{f'{top:g} Hz' if top else 'the Nyquist frequency'}.",
            patches.bands_sentence(recipe["bands"]),
            "Where a participant had several runs, their maps were averaged.",
        ]
        return SourceDescription(
            title="Resting-state fALFF",
            outline=[f"features: {', '.join(recipe['bands'])} in {where}"],
            sentences=[*sentences, patches.PATCHES_SENTENCE] if recipe["grid"] else sentences[:2],
            bands=recipe["bands"],
            maps=_MAPS if recipe["grid"] else "",
        )

    def incompatibilities(
        self, recipe: Recipe, scope: Mapping[str, Any], new: SourceInputs
    ) -> Iterator[str]:
        yield from differences(recipe, new.recipe, ("bands", "max_frequency"))
        if not set(trs := new.scope["trs"]) <= set(scope["trs"]):
            yield f"the model was fitted at TR {scope['trs']} s, and the study has {trs}"
        if (new.recipe["padded_length"] or 0) > (recipe["padded_length"] or 0) > 0:
            yield (
                f"the model takes runs of up to {recipe['padded_length']} volumes, since fALFF "
                "shifts with run length; shorten these, or raise `drop_volumes`"
            )


MEASURE = Falff()
