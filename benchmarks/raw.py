"""One simulated raw run, from its file to fALFF, beside ANTs' motion correction and affine fit."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import nibabel as nib
import numpy as np

from benchmarks.timing import cpu_process
from psyfold.bands import DEFAULT_BANDS
from psyfold.files import read_json
from psyfold.simulate.activity import TR
from psyfold.simulate.images import write_image
from psyfold.simulate.study import simulate
from psyfold.sources.fmri.raw.template import mni_grid, tissues

GRID = mni_grid(3)
RECIPE = {
    "format": "raw",
    "measure": "falff",
    "bands": DEFAULT_BANDS,
    "padded_length": None,
    "max_frequency": None,
    "smoothing": 6,
    "nuisance": "motion24",
    "grid": GRID,
    "regions": None,
}
CASES = [(3, 200, 8), (2, 1200, 4)]  # voxel size, volumes, and how many of them ANTs corrects
OURS = """
from pathlib import Path
from psyfold.sources.fmri.subject_job import measure_subject
assert not measure_subject(Path({folder!r}), {scan!r}, {recipe!r}).failure
"""
# It leaves the CPU seconds that the volumes it skipped would have taken.
ANTS = """
import pathlib, sys, time
import ants
bold, target, count, skipped = sys.argv[1:]
run, count = ants.image_read(bold), int(count)
some = ants.from_numpy(run.view()[..., :count], run.origin, run.spacing, run.direction)
start = time.process_time()
still = ants.motion_correction(some)["motion_corrected"]
pathlib.Path(skipped).write_text(str((time.process_time() - start) * (run.shape[3] / count - 1)))
mean = ants.get_average_of_timeseries(still)
mask = ants.get_mask(mean)
brain = ants.n4_bias_field_correction(mean, mask) * mask
ants.registration(ants.image_read(target), brain, "Affine")
"""


def run() -> Iterator[dict[str, str | float]]:
    os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["TMPDIR"] = name  # ANTs leaves a file for each volume
        python, target, skipped = folder / "ants/bin/python", folder / "mni.nii", folder / "skipped"
        subprocess.run(["uv", "venv", "-q", "-p", sys.executable, folder / "ants"], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "-p", python, "antspyx==0.6.3"], check=True)
        nib.Nifti1Image(tissues(GRID).epi, np.array(GRID["affine"])).to_filename(target)
        for size, volumes, corrected in CASES:
            scan = {"runs": [long_run(folder / f"{size}mm", size, volumes)]}
            job = OURS.format(folder=name, scan=scan, recipe=RECIPE)
            ours, our_memory = cpu_process([sys.executable, "-c", job])
            arguments = [scan["runs"][0]["bold"], target, str(corrected), skipped]
            theirs, their_memory = cpu_process([python, "-c", ANTS, *arguments])
            theirs += float(skipped.read_text())
            yield {
                "run": f"{size} mm × {volumes:,}",
                "psyfold s": ours,
                "ANTs s": theirs,
                "speed over ANTs": theirs / ours,
                "psyfold MiB": our_memory,
                "ANTs MiB": their_memory,
                "volumes that ANTs corrected": corrected,
            }
        del os.environ["TMPDIR"]


def long_run(folder: Path, voxel_size: float, volumes: int) -> dict:
    """A short simulated run, played forwards and backwards until it is long enough."""
    simulate(folder, subjects=1, format="raw", voxel_size=voxel_size, volumes=60)
    described = raw_run(folder, volumes, drop=0)
    image = nib.load(described["bold"])
    settled = list(np.moveaxis(image.dataobj[..., 5:], 3, 0))
    played = islice(cycle(settled + settled[::-1]), volumes)
    grid = {"shape": image.shape[:3], "affine": image.affine}
    write_image(Path(described["bold"]), grid, played, np.int16, timing=(volumes, TR))
    return described


def raw_run(folder: Path, volumes: int, drop: int) -> dict:
    """The only run in a folder, as a subject's job is given it."""
    slice_times = read_json(next(folder.rglob("*_bold.json")))["SliceTiming"]
    files = {"bold": str(next(folder.rglob("*_bold.nii.gz"))), "mask": None, "confounds": None}
    timing = {"tr": TR, "slice_times": slice_times, "slice_axis": 2}
    return files | timing | {"volumes": volumes, "drop": drop}
