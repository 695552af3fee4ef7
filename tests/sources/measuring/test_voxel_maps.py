"""Grey matter and other single maps, on the grids and in the types that real tools write."""

import nibabel as nib
import numpy as np
import pytest
from nilearn.datasets import load_mni152_brain_mask, load_mni152_gm_template
from nilearn.image import resample_img, smooth_img

from psyfold.features import Block
from psyfold.sources.images.grids import rest_grid, spans_mni_brain
from psyfold.sources.maps.one_subject import is_mni, measure_maps, spills_over

GRIDS = {  # shape, and the first voxel's place
    "SPM": ((121, 145, 121), 1.5, (90, -126, -72)),
    "CAT12": ((113, 137, 113), 1.5, (84, -120, -72)),
    "FSL": ((91, 109, 91), 2, (90, -126, -72)),
    "DPABI": ((61, 73, 61), 3, (90, -126, -72)),
}


@pytest.fixture(scope="module")
def grey():
    """Smoothed, and brighter on the right."""
    smoothed, images = (
        smooth_img(load_mni152_gm_template(resolution=1).slicer[::2, ::2, ::2], 8),
        {},
    )
    values = smoothed.get_fdata() * np.linspace(0.7, 1, smoothed.shape[0])[:, None, None]
    for tool, (shape, size, first) in GRIDS.items():
        affine = nib.affines.from_matvec(np.diag([-size, size, size]), first)
        image = nib.Nifti1Image(values.astype(np.float32), smoothed.affine)
        images[tool] = resample_img(image, affine, shape, interpolation="linear")
    return images


@pytest.fixture
def patches(tmp_path):
    def measure(image, values=None, content="grey", dtype=np.float32):
        values = image.get_fdata() if values is None else values
        nib.Nifti1Image(values, image.affine, dtype=dtype).to_filename(tmp_path / "map.nii")
        recipe = {"content": content, "bands": {}, "smoothing": 0, "brain": True}
        files = {"maps": {content: str(tmp_path / "map.nii")}, "mask": None}
        found = measure_maps(files, recipe | {"grid": rest_grid()})
        return found.failure or dict(zip(found.patches.tolist(), found.values[0], strict=True))

    return measure


def assert_alike(found, expected, atol):
    shared = sorted(found.keys() & expected.keys())
    assert len(shared) > 0.97 * max(len(found), len(expected))
    assert np.percentile([abs(found[patch] - expected[patch]) for patch in shared], 95) < atol


def test_only_the_brain_is_used_though_the_map_spills_over(grey, patches):
    found = patches(grey["SPM"], grey["SPM"].get_fdata() + 0.01)
    places = Block("", list(map(str, found)), "grid", rest_grid()).places
    centres = nib.affines.apply_affine(rest_grid()["affine"], 3 * places + 1)
    brain = load_mni152_brain_mask(resolution=1)
    voxels = nib.affines.apply_affine(np.linalg.inv(brain.affine), centres).round().astype(int)
    assert brain.get_fdata()[*voxels.T].mean() > 0.97
    assert 0.9 < len(found) * 9**3 / brain.get_fdata().sum() < 1.05


def test_every_grid_gives_the_same_patches(grey, patches):
    expected = patches(grey["SPM"])
    for tool in ("CAT12", "FSL", "DPABI"):
        assert_alike(patches(grey[tool]), expected, 0.02)


def test_integers_and_nan_give_the_same_patches(grey, patches):
    image, expected = grey["DPABI"], patches(grey["DPABI"])
    assert_alike(patches(image, dtype=np.uint8), expected, 0.002)
    assert_alike(patches(image, dtype=np.int16), expected, 1e-4)
    values = image.get_fdata().copy()
    values[(values < 1e-3) | (np.random.default_rng(0).random(values.shape) < 0.002)] = np.nan
    assert_alike(patches(image, values), expected, 0.01)


def test_grey_matter_keeps_its_scale_and_a_functional_map_does_not(grey, patches):
    image, values = grey["DPABI"], grey["DPABI"].get_fdata()
    half = {patch: value / 2 for patch, value in patches(image).items()}
    assert_alike(patches(image, values / 2), half, 1e-6)
    relative = patches(image, content="map")
    assert np.mean([*relative.values()]) == pytest.approx(1, abs=0.05)
    assert_alike(patches(image, values * 50, "map"), relative, 1e-5)
    scores = np.array([*patches(image, (values - 0.5) / 0.2, "map").values()])
    assert 0.8 < np.abs(scores).mean() < 1.1 and scores.min() < 0 < scores.max()


def test_every_voxel_of_a_fine_map_counts(grey, patches):
    noise = np.random.default_rng(0).normal(5, 1, grey["SPM"].shape)
    assert np.std([*patches(grey["SPM"], noise).values()]) < 1.2 / np.sqrt(6**3)


def test_empty_parts_are_missing(grey, patches):
    image, values = grey["DPABI"], grey["DPABI"].get_fdata().copy()
    values[:, :, 30:] = 0
    assert 0.3 < len(patches(image, values, dtype=np.int16)) / len(patches(image)) < 0.7
    assert patches(image, 0 * values).startswith("no signal: map.nii")


@pytest.mark.parametrize(("size", "forward"), [(1, 0), (1.15, 0), (1, 30)])
def test_another_template_shows_in_the_grey_matter(grey, tmp_path, size, forward):
    moved = nib.affines.from_matvec(size * np.eye(3), (0, forward, 0)) @ grey["DPABI"].affine
    nib.Nifti1Image(grey["DPABI"].get_fdata(), moved).to_filename(tmp_path / "map.nii")
    assert spills_over(tmp_path / "map.nii") == (size > 1 or forward > 0)


@pytest.mark.parametrize("tool", GRIDS)
@pytest.mark.parametrize(("size", "forward"), [(1, 0), (0.87, 0), (0.7, 0), (1, 18)])
def test_a_smaller_or_shifted_template_is_not_mni(grey, tmp_path, tool, size, forward):
    moved = nib.affines.from_matvec(size * np.eye(3), (0, forward, 0)) @ grey[tool].affine
    nib.Nifti1Image(grey[tool].get_fdata(dtype="f4"), moved).to_filename(tmp_path / "map.nii")
    assert spans_mni_brain(tmp_path / "map.nii") == ((size, forward) == (1, 0))


def test_mni_coordinates_are_known_from_the_header(grey):
    assert all(is_mni({"shape": each.shape, "affine": each.affine}) for each in grey.values())
    assert not is_mni({"shape": [91, 109, 91], "affine": np.diag([2, 2, 2, 1])})
