"""What a data folder's files are (series, runs, maps or matrices), and which of them to analyse."""

import re
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from psyfold.bands import DEFAULT_BANDS
from psyfold.commands.guesses.choice import Choice, Suggestion, best_of, only_one
from psyfold.commands.guesses.layouts import (
    GREY_MATTER,
    IMAGES,
    MOST_SUBJECTS,
    SERIES,
    Key,
    Layouts,
    Listing,
    find_layouts,
)
from psyfold.commands.guesses.repetition import has_whole_spectrum, stated_tr, timing_keys
from psyfold.errors import InputError
from psyfold.sources.fmri.formats.bids import BidsFile, functional_files
from psyfold.sources.fmri.formats.format import Format
from psyfold.sources.fmri.formats.timeseries import summarise_series
from psyfold.sources.fmri.matrices.files import read_matrix
from psyfold.sources.fmri.matrices.values import COUNTS, recognise
from psyfold.sources.images.headers import read_header
from psyfold.sources.sidecars import entities
from psyfold.study.ids import grouped

_ENOUGH = 0.5  # of the subjects that the most complete candidate has
_MOST_PATTERNS = 200
_BAND = re.compile(r"(?i)slow[-_]?([2-5])(?!\d)")
_USERS_LABELS = re.compile(r"(?<![^\W_])(feature|setting|reg|atlas|seg|task)-[^\W_]+")
_NOT_SIGNALS = re.compile(
    r"(?i)confound|regressor|covariable|motion|movement|mixing|outlier|design|censor|events|physio"
    r"|displacement|params|coverage|orderkey|mask|^rp_|^fd_|desc-(voxel|spatreg)"
)
_MAPS = re.compile(r"(?i)alff|reho")
_FSL_VBM = r"_GM_to_template_GM_mod\."  # its modulated maps
_FEW_SERIES = 6  # as many as the motion parameters
# After `FunImg`, DPABI adds a letter for each step: W for normalised, F for filtered, and so on.
_DPABI = re.compile(r"Fun(?:Img|Raw)([A-Za-z]*)")


class Kind(IntEnum):
    """The most useful first."""

    SERIES = 0
    FILTERED_SERIES = 1
    RUNS = 2
    BAND_MAPS = 3
    MAP = 4
    MATRICES = 5
    FILTERED_RUNS = 6  # they need an atlas
    DOUBTFUL = 7  # a few series, or runs in a folder that DPABI would use before normalising
    GREY = 8


class Candidate(NamedTuple):
    kind: Kind
    settings: Suggestion
    subjects: int


def suggest_scans(root: Path, folders: Listing, ids: set[Key]) -> dict[str, Suggestion | None]:
    """Propose analyses: fMRIPrep's output first, as it is not filtered, and raw scans last."""
    candidates = list(_candidates(find_layouts(root, ids), root))
    grey = [c for c in candidates if c.kind == Kind.GREY]
    functional = [c for c in candidates if c.kind != Kind.GREY]
    return {
        "rest": _bids(folders, "fmriprep") or _choose(functional) or _bids(folders, "raw"),
        "grey": _choose(grey),
    }


def _choose(candidates: list[Candidate]) -> Suggestion | None:
    """Take the most useful kind, at rest. Between several of it, the user must choose."""
    if not candidates:
        return None
    most = max(candidate.subjects for candidate in candidates)

    def rank(candidate: Candidate) -> tuple[bool, bool, Kind]:
        task = entities(candidate.settings["path"].name).get("task", "rest")
        return "rest" not in task.lower(), candidate.subjects < _ENOUGH * most, candidate.kind

    first, *equals = best_of(candidates, rank)
    paths = [candidate.settings["path"] for candidate in sorted(candidates, key=rank)]
    choice = Choice(None, paths[: 1 + len(equals)]) if equals else Choice(paths[0], paths[1:])
    return first.settings | {"path": choice}


def _bids(folders: Listing, format: str) -> Suggestion | None:
    for folder, names in folders:
        subjects = [name for name in names if name.startswith("sub-")][:MOST_SUBJECTS]
        files = [file for name in subjects for file in functional_files(folder / name)]
        bolds = [file for file in files if file.is_bold(format == "fmriprep")]
        bolds = [file for file in bolds if format == "raw" or file.in_template]
        # C-PAC names its images as fMRIPrep does, but has no such tables.
        has_confounds = any("confounds" in (f.get("desc"), f.get("suffix")) for f in files)
        if not bolds or (format == "fmriprep" and not has_confounds):
            continue
        analysis: Suggestion = {"kind": "fmri", "format": format, "path": folder}
        at_rest = [file for file in bolds if "rest" in file.get("task").lower()] or bolds
        by_subject = grouped(at_rest, lambda file: file.get("sub")).values()
        for key, entity in (("task", "task"), ("space", "space"), ("session", "ses")):
            scopes = by_subject if key == "session" else [bolds]  # each may have their own session
            if any(len({file.get(entity) for file in files}) > 1 for files in scopes):
                analysis[key] = only_one(sorted({file.get(entity) for file in at_rest}))
        first, step = at_rest[0].path, None
        with suppress(InputError):
            step = read_header(first).time_step
        return analysis | timing_keys(first, stated_tr(first, step))
    return None


def _candidates(layouts: Layouts, root: Path) -> Iterator[Candidate]:
    usable = (
        pattern
        for pattern in layouts
        if not _NOT_SIGNALS.search(_USERS_LABELS.sub("", pattern.name))
        and not (pattern.suffix == ".mat" and pattern.with_suffix(".txt") in layouts)  # DPABI's
    )
    likely = sorted(usable, key=lambda p: (-len(layouts[p]), "timeseries" not in p.name, p))
    maps = []
    for pattern in likely[:_MOST_PATTERNS]:
        files, name = list(layouts[pattern].values()), pattern.relative_to(root).as_posix()
        with suppress(InputError):
            if pattern.name.endswith(SERIES) and _holds_connectivity(files[0]):
                settings = {"kind": "fmri", "format": "matrices", "path": pattern}
                yield Candidate(Kind.MATRICES, settings, len(files))
            elif pattern.name.endswith(SERIES):
                yield from _series(pattern, name, files)
            elif read_header(files[0]).volumes > 1 or _are_volumes(pattern, files[0]):
                yield from _runs(pattern, name, files)
            else:
                maps.append(name)
    for name, alike in grouped(maps, lambda name: _BAND.sub("{band}", name)).items():
        bands = {band[0]: band[1] for spelt in alike for band in _BAND.finditer(spelt)}
        yield from _maps(root / name, name, bands, min(len(layouts[root / n]) for n in alike))


def _holds_connectivity(path: Path) -> bool:
    with suppress(InputError):
        return recognise(read_matrix(path).values)[1] != COUNTS
    return False


def _series(pattern: Path, name: str, files: list[Path]) -> Iterator[Candidate]:
    summary = summarise_series(files[0], "time-by-regions")[0]
    layout = {"layout": "regions-by-time"} if summary["transposed"] else {}
    summary = summarise_series(files[0], layout["layout"])[0] if layout else summary
    regions = summary["regions"].count("\n") + 1
    if summary["volumes"] < Format.fewest_volumes or regions < 2:
        return
    tr = stated_tr(files[0], summary["step"])
    # ABIDE's series do not state their TR, which differs between its sites.
    whole = not (_is_filtered(name) or (tr is None and "_rois_" in pattern.name))
    whole = whole and has_whole_spectrum(files, tr, layout.get("layout", "time-by-regions"))
    settings = {"kind": "fmri", "format": "timeseries", "path": pattern} | layout
    settings |= timing_keys(files[0], tr) if whole else {"measure": "connectivity"}
    kind = Kind.SERIES if whole else Kind.FILTERED_SERIES
    yield Candidate(kind if regions > _FEW_SERIES else Kind.DOUBTFUL, settings, len(files))


def _runs(pattern: Path, name: str, files: list[Path]) -> Iterator[Candidate]:
    file = BidsFile.at(files[0])
    is_bids = "func" in pattern.parts[-3:] and file.get("sub")
    # HALFpipe names no space; C-PAC keeps native images beside normalised ones.
    if is_bids and not (file.get("suffix") == "bold" and (file.in_template or file.get("setting"))):
        return
    tr = stated_tr(files[0], read_header(files[0]).time_step)
    whole = not _is_filtered(name) and has_whole_spectrum(files, tr, None)
    settings = {"kind": "fmri", "format": "preprocessed", "path": pattern}
    settings |= timing_keys(files[0], tr)
    if not whole:
        settings.pop("bands", None)
        settings |= {"measure": "connectivity", "atlas": None}
    native = (steps := _DPABI.search(name)) and "W" not in steps[1]
    kind = Kind.DOUBTFUL if native else Kind.RUNS if whole else Kind.FILTERED_RUNS
    yield Candidate(kind, settings, len(files))


def _maps(path: Path, name: str, bands: dict[str, str], subjects: int) -> Iterator[Candidate]:
    """Propose maps that their names explain. `bands` has each slow band's number, by spelling."""
    settings: Suggestion = {"kind": "fmri", "format": "maps", "path": path}
    if len(bands) != len(set(bands.values())):
        return  # one pattern cannot spell a band in two ways
    if bands:
        edges = {key: DEFAULT_BANDS[f"slow{bands[key]}"] for key in sorted(bands, reverse=True)}
        settings |= {} if edges == DEFAULT_BANDS else {"bands": edges}
        if not path.name.startswith(("z", "sz")):  # z-scored bands would be refused
            yield Candidate(Kind.BAND_MAPS, settings, subjects)
    elif re.search(rf"(^|[_*-]){GREY_MATTER}|{_FSL_VBM}", path.name):
        yield Candidate(Kind.GREY, settings | {"kind": "morphometry"}, subjects)
    elif _MAPS.search(_USERS_LABELS.sub("", name)):
        yield Candidate(Kind.MAP, settings, subjects)


def _are_volumes(pattern: Path, first: Path) -> bool:
    is_image = pattern.name.endswith(IMAGES) and "*" in pattern.name and "{" not in pattern.name
    return is_image and len(list(first.parent.glob(pattern.name))) >= Format.fewest_volumes


def _is_filtered(name: str) -> bool:
    """By the folders of DPABI and of ABIDE's download."""
    return bool(re.search(r"Fun(Img|Raw)[A-Za-z]*F|(?<!no)filt_(no)?global", name))
