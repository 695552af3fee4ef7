"""fALFF needs a whole spectrum: every frequency, from evenly spaced volumes."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from psyfold.bands import Bands, band_bins
from psyfold.errors import InputError, some
from psyfold.sources.fmri.series_diagnostics import Diagnostics
from psyfold.study.input_log import InputLog

if TYPE_CHECKING:
    from psyfold.study.schema import Fmri

_USUAL_PASSBAND = (0.01, 0.08)  # Hz: what resting-state filters keep
_ALWAYS_TESTED, _STEEP_UNTIL = 0.16, 0.25  # Hz; above the second, unfiltered spectra level off
# Amplitudes relative to that passband. A low-pass filter leaves up to 0.05 once values are rounded
# to integers. Unfiltered regions have 0.3 or more, a lone global signal as little as 0.05.
_EMPTY_AMONG_MANY, _EMPTY_AMONG_FEW, _MANY_SERIES = 0.06, 0.02, 20
_INSTEAD = "or use `measure: connectivity`"
_FEWEST_LENGTHS, _NEAR = 5, 0.03  # protocols differ by more of a run than censoring does
_SAME_TR = 1.005  # scanners round differently


def refuse_gaps(name: object, evidence: str) -> InputError:
    return InputError(
        f"{name} has gaps in time: {evidence}. A spectrum needs every volume, evenly spaced. "
        f"Give data that was not censored, {_INSTEAD}."
    )


def refuse_filter(name: object, evidence: str) -> InputError:
    return InputError(
        f"{name} seems to be band-passed: {evidence}. fALFF compares each band with the whole "
        f"spectrum. Give data that was not filtered, {_INSTEAD}."
    )


def check_records(name: object, sidecar: Mapping[str, Any], tr: float, top: float | None) -> None:
    """Refuse a run whose sidecars record gaps or a filter. `top` is `max_frequency`."""
    if gaps := sidecar.get("Gaps"):
        raise refuse_gaps(name, gaps)
    filters = sidecar.get("SoftwareFilters")
    for title, settings in filters.items() if isinstance(filters, dict) else ():
        for key, hertz in settings.items() if isinstance(settings, dict) else ():
            words = f"{title} {key}".lower().replace("-", "").replace(" ", "")
            if "cutoff" in words and type(hertz) in (int, float) and hertz > 0:
                lowpass, highpass = "lowpass" in words, "highpass" in words
                if (lowpass and hertz < _top(tr, top)) or (highpass and hertz > _USUAL_PASSBAND[0]):
                    raise refuse_filter(name, f"its sidecar lists a filter at {hertz:g} Hz")


def check_lengths(name: object, volumes: set[int]) -> None:
    """Ask about runs of many lengths close together, which is all that deleted volumes leave."""
    lengths = np.sort([*volumes])
    if len(lengths) >= _FEWEST_LENGTHS and np.median(np.diff(lengths) / lengths[1:]) <= _NEAR:
        raise InputError(
            f"The runs {name} have {len(lengths)} lengths, from {lengths[0]} to {lengths[-1]} "
            "volumes, as if censored volumes were deleted. A spectrum needs every volume. Set "
            f"`uncensored: true` if none is missing within a run, {_INSTEAD}."
        )


def check_series(
    name: object, diagnostics: Diagnostics, tr: float, bands: Bands, top: float | None
) -> None:
    """Refuse a run whose series show gaps or a filter."""
    if censored := diagnostics["censored"]:
        numbers = some((volume + 1 for volume in censored), 5)
        raise refuse_gaps(name, f"censoring removed, zeroed or filled in volume {numbers}")
    spectrum, frequencies = (
        np.array(diagnostics["spectrum"]),
        np.fft.rfftfreq(diagnostics["volumes"], tr),
    )

    def level(low: float, high: float, quantile: float = 0.5) -> float:
        inside = np.sort(spectrum[(low <= frequencies) & (frequencies <= high)])
        return inside[int(quantile * len(inside))] if len(inside) else math.nan

    share = _EMPTY_AMONG_MANY if diagnostics["series"] >= _MANY_SERIES else _EMPTY_AMONG_FEW
    least = share * np.fmax(level(*_USUAL_PASSBAND), level(0, math.inf))
    empty = [
        f"in {band} ({low:g} to {high:g} Hz)"
        for band, (low, high) in bands.items()
        if level(low, high, 0.75) < least
    ]
    # The denominator can be cut although every band is there.
    top = _top(tr, top)
    knee = min(top, _STEEP_UNTIL)
    for high, floor in [(0.027, least), (knee, least), (top, share * level(0.85 * knee, knee))]:
        low = min(0.85 * high, _USUAL_PASSBAND[0]) if high < knee else 0.85 * high
        if not empty and level(low, high, 0.75) < floor:
            empty.append(f"from {low:.2g} to {high:.2g} Hz")
    if empty:
        raise refuse_filter(name, f"it holds almost nothing {' and '.join(empty)}")


def _top(tr: float, max_frequency: float | None) -> float:
    return min(0.5 / tr, max(max_frequency or math.inf, _ALWAYS_TESTED))


def check_frequencies(
    analysis: "Fmri", trs: dict[str, set[float]], length: int, log: InputLog
) -> None:
    """Refuse TRs, given by subject, that cannot measure the bands at this padded `length`."""
    counts = Counter(tr for subject_trs in trs.values() for tr in subject_trs)
    nyquist = 0.5 / max(counts)
    if max(counts) > _SAME_TR * min(counts):
        groups = some(
            (
                f"{tr:g} s ({some((subject for subject in trs if tr in trs[subject]), 2)})"
                for tr in sorted(counts)
            ),
            6,
        )
        if analysis.max_frequency is None:
            log.refuse(
                f"The runs have different TRs, which shifts fALFF: {groups}. Set "
                f"`max_frequency: {_rounded_down(nyquist):g}` to give all the same denominator."
            )
        log.note(f"The runs have different TRs: {groups}")
    top = min(nyquist, analysis.max_frequency or nyquist)
    limit = f"the Nyquist frequency, {nyquist:.4g} Hz at a TR of {max(counts):g} s"
    if (analysis.max_frequency or 0) > nyquist * _SAME_TR:
        log.refuse(f"`max_frequency` is above {limit}. Set it to {_rounded_down(top):g}.")
    if top < nyquist:
        limit = f"`max_frequency`, {top:g} Hz"

    def measurable(low: float, high: float) -> bool:
        return all(len(band_bins(low, high, length, tr)) >= 2 for tr in counts)

    reachable = bands_below(analysis.bands, top)
    faults = [
        f"{name} ({low:g} to {high:g} Hz) "
        + (f"reaches above {limit}" if cut else "has fewer than two frequency bins")
        for name, (low, high) in analysis.bands.items()
        if (cut := reachable.get(name) != (low, high)) or not measurable(low, high)
    ]
    if faults:
        working = [f"{n}: [{b[0]:g}, {b[1]:g}]" for n, b in reachable.items() if measurable(*b)]
        choice = ", ".join(working) or f"low: [0.01, {_rounded_down(top / 2):g}]"
        log.refuse(f"The band {'; '.join(faults)}. This would work: `bands: {{{choice}}}`.")


def bands_below(bands: Bands, top: float) -> dict[str, tuple[float, float]]:
    """Each band cut off at `top`, without those of which next to nothing would be left."""
    return {
        name: (low, high if high <= top * _SAME_TR else _rounded_down(top))
        for name, (low, high) in bands.items()
        if high <= top * _SAME_TR or low < 0.9 * top
    }


def _rounded_down(frequency: float) -> float:
    return math.floor(frequency * 1e4 + 1e-6) / 1e4
