"""The 3 mm grid that a cohort's images are brought to."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from psyfold.arrays import Floats
from psyfold.errors import InputError, brief
from psyfold.features import Block, Grid
from psyfold.sources.images.headers import Header
from psyfold.sources.images.nifti import Image
from psyfold.study.input_log import InputLog

VOXEL_MM = 3.0
MAX_FIELD_MM = 600
NATIVE_SPACES = ("T1w", "T2w", "anat", "func", "boldref", "orig", "scanner", "individual", "native")
UNKNOWN_SPACE = "unknown space"
# In mm: 1% of the MNI brain lies to the left of and behind the first, and beyond the second.
_MNI_ENDS, _MOST_SHORT = np.array([[-64, -96], [64, 64]]), 6
_TALAIRACH = 3  # NIfTI's code
_ADULT_MNI = re.compile(r"mni(?!pediatric|infant)|icbm(?!452)|ixi549|colin|standard", re.IGNORECASE)


class Box(NamedTuple):
    """A grid in RAS terms, whatever the order and direction of the file's axes."""

    low: tuple[float, ...]  # the outermost voxel centres
    high: tuple[float, ...]
    voxel: tuple[float, ...]
    oblique: bool


def grid_over(low: Floats | tuple[float, ...], high: Floats | tuple[float, ...]) -> Grid:
    affine = np.diag([VOXEL_MM, VOXEL_MM, VOXEL_MM, 1])
    affine[:3, 3] = low
    shape = np.floor(np.subtract(high, low) / VOXEL_MM + 1e-3).astype(int) + 1
    return Grid(shape=shape.tolist(), affine=affine.tolist())


def rest_grid() -> Grid:
    return grid_over((-90, -126, -72), (90, 90, 108))


def common_grid(headers: dict[str, list[Header]], log: InputLog) -> Grid:
    """Choose the grid over the usual field of view, and leave out images in another space."""
    boxes = {subject: {_box(h.shape, h.affine) for h in scan} for subject, scan in headers.items()}
    counts = Counter(sorted(box for scan in boxes.values() for box in scan))
    usual = counts.most_common(1)[0][0]
    if len(counts) > max(3, counts.total() / 2):
        raise InputError(
            f"The images of {len(boxes)} subjects lie on {len(counts)} different grids, so they "
            "are not in one template space. Normalise them first, or use `format: raw`."
        )
    if (field := np.subtract(usual.high, usual.low).max()) > MAX_FIELD_MM:
        raise InputError(
            f"The images span {field:.0f} mm, beyond the limit of {MAX_FIELD_MM}. "
            "Check the voxel size in their headers."
        )
    for subject, scan in boxes.items():
        if not all(_same_space(box, usual) for box in scan):
            log.exclude(subject, "the image is not in the same space as the others")
        elif scan != {usual}:
            log.note("On another grid than the others, so resampled", subject)
    return grid_over(usual.low, usual.high)


def grid_name(header: Header) -> str:
    """Name a grid so that images of one name are resampled alike, whatever their axes' order."""
    box = _box(header.shape, header.affine)
    sizes, corner = ([f"{mm:zg}" for mm in np.round(axes, 2)] for axes in (box.voxel, box.low))
    return f"{'×'.join(sizes)} mm from ({', '.join(corner)})"


def template_of(images: list[tuple[Path, Header]]) -> str | None:
    """The template that the files' names give, or else their headers."""
    examples: dict[str, Path] = {}
    for path, _ in images:
        named = dict(re.findall(r"(?<![^_])(space|cohort)-([^_.]+)", path.name))
        if space := named.get("space"):
            cohort = f" cohort-{named['cohort']}" if "cohort" in named else ""
            examples.setdefault(space + cohort, path)
    for template, path in examples.items():
        if template in NATIVE_SPACES:
            raise InputError(f"{path} is in the subject's own space. Give images in a template's.")
    if len(examples) > 1:
        (one, first), (other, second), *_ = examples.items()
        raise InputError(
            f"{first} is in the template {one} and {second} in {other}, so their voxels do not "
            "correspond. Bring all to one template, or choose one with `entities`."
        )
    talairach = all(header.space == _TALAIRACH for _, header in images)
    return next(iter(examples), "Talairach" if talairach else None)


def spans_mni_brain(path: Path) -> bool | None:
    """Whether the signal reaches that brain's sides, front and back; None without any signal."""
    image = Image(path)
    step = max(1, round(np.cbrt(np.prod(image.grid["shape"]) / 300_000)))
    stored = next(image.stored_volumes())[::step, ::step, ::step]
    sizes = np.abs(np.nan_to_num(stored * image.slope + image.intercept, posinf=0, neginf=0))
    if not sizes.any():
        return None
    signal = sizes > sizes[sizes >= sizes.mean() / 2].mean() / 4
    axes, origin = np.hsplit(np.array(image.grid["affine"])[:2], [3])
    ends = np.quantile(step * np.argwhere(signal) @ axes.T + origin.T, [0.01, 0.99], axis=0)
    short = (_MNI_ENDS - ends) * np.sign(_MNI_ENDS)
    return bool((short <= _MOST_SHORT + step * np.abs(axes).max() / 2).all())


def is_mni_template(template: str | None) -> bool:
    """Whether adult MNI coordinates and atlases apply. None is an unnamed one that fits."""
    return template is None or bool(_ADULT_MNI.match(template))


def other_template(blocks: Iterable[Block]) -> str | None:
    """The name of the blocks' template, unless it is an adult MNI one."""
    names = (block.grid.get("template") for block in blocks if block.grid)
    return next((name for name in names if not is_mni_template(name)), None)


def differences(
    model: Mapping[str, Any], study: Mapping[str, Any], keys: Iterable[str]
) -> Iterator[str]:
    """Where a study's recipe is not that of a saved model. Another grid is only resampled."""
    for key in keys:
        theirs, mine = model[key], study[key]
        if key == "grid" and theirs and mine:
            yield from _other_space(theirs, mine)
        elif mine != theirs:
            yield f"the model's {key} is {brief(theirs)}, and the study's is {brief(mine)}"


def _other_space(model: Grid, study: Grid) -> Iterator[str]:
    # Earlier models, and a few new subjects, cannot show whether an unnamed template is MNI.
    names = (grid.get("template") for grid in (model, study))
    theirs, mine = (None if name == UNKNOWN_SPACE else name for name in names)
    boxes = (_box(g["shape"], g["affine"]) for g in (model, study))
    if theirs != mine and ((theirs and mine) or not is_mni_template(theirs or mine)):
        yield (
            f"the model's template is {theirs or 'MNI'}, and the study's is {mine or 'MNI'}; "
            "give images in the model's space"
        )
    elif not _same_space(*boxes):
        yield "the study's image grid lies elsewhere than the model's; give images in its space"


def _box(shape: list[int], affine: list[list[float]]) -> Box:
    return _known_box(tuple(shape), tuple(map(tuple, affine)))


@cache
def _known_box(shape: tuple[int, ...], rows: tuple[tuple[float, ...], ...]) -> Box:
    axes, origin = np.array(rows)[:3, :3], np.array(rows)[:3, 3]
    corners = np.array(list(product(*((0, n - 1) for n in shape)))) @ axes.T + origin
    voxel = np.linalg.norm(axes, axis=1)
    low, high, size = (
        tuple((values.round(4) + 0.0).tolist())
        for values in (corners.min(axis=0), corners.max(axis=0), voxel)
    )
    return Box(low, high, size, bool((np.abs(axes).max(axis=1) < 0.9999 * voxel).any()))


def _same_space(box: Box, usual: Box) -> bool:
    """Whether both are tilted or neither, and the smaller lies almost wholly in the larger."""
    pair = (box, usual)
    lows = np.array([np.subtract(b.low, np.divide(b.voxel, 2)) for b in pair])
    highs = np.array([np.add(b.high, np.divide(b.voxel, 2)) for b in pair])
    shared = np.clip(highs.min(axis=0) - lows.max(axis=0), 0, None).prod()
    return box.oblique == usual.oblique and shared >= 0.75 * (highs - lows).prod(axis=1).min()
