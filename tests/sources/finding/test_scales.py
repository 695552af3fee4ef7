"""Maps of one cohort that were saved on different scales."""

import nibabel as nib
import numpy as np
import pytest

from psyfold.errors import InputError
from psyfold.sources.base import MEASUREMENT
from psyfold.sources.images.grids import other_template
from psyfold.workflow.plan import check_contents, plan_study

IDS = [f"s{n}" for n in range(8)]


def planned(folder, kind, factors):
    folder.enrol(IDS)
    for subject in IDS:
        image = nib.load(path := folder.image(f"{subject}.nii.gz", 1, shape=(12, 12, 12)))
        values = image.get_fdata() / 99 * factors.get(subject, 1)
        nib.Nifti1Image(values, image.affine).to_filename(path)
    maps = {"kind": kind, "format": "maps", "path": "{subject}.nii.gz"}
    assert "not in adult MNI space" in folder.problem(**maps)
    assert len(folder.plan(labelled=False, **maps)["scans"]) == 8
    mask = nib.Nifti1Image(np.ones((12, 12, 12), np.uint8), image.affine)
    mask.to_filename(folder.root / "mask.nii")
    return plan_study(folder.study(mask="mask.nii", **maps))


def test_grey_matter_on_two_scales_is_refused_by_the_check_and_by_the_run(folder, tmp_path):
    plans = planned(folder, "morphometry", {"s2": 255, "s5": 255, "s7": 0})
    with pytest.raises(InputError, match=r"Among the maps.* for s2, s5\."):
        check_contents(plans)

    source, found = plans["a"].source, plans["a"].found
    for subject, entry in found.subjects.items():
        (tmp_path / subject).mkdir()
        source.measure(tmp_path / subject, entry, found.recipe)
    files = {subject: tmp_path / subject / MEASUREMENT for subject in IDS}
    with pytest.raises(InputError, match=r"Among the maps.* for s2, s5\."):
        source.gather(files, found.recipe, found.limits)


@pytest.mark.parametrize(("kind", "factor"), [("fmri", 255), ("morphometry", 0.5)])
def test_a_scale_that_is_divided_out_or_could_be_atrophy_passes(folder, kind, factor):
    plans = planned(folder, kind, {"s2": factor})
    check_contents(plans)
    assert plans["a"].cohort["ids"] == IDS


def test_maps_in_a_small_unnamed_template_get_no_mni_names(folder):
    def template(name, radii):
        affine = nib.affines.from_matvec(6 * np.eye(3), (-90, -126, -72))
        places = nib.affines.apply_affine(affine, np.indices((31, 37, 31)).T).T
        brain = (((places.T - (0, -17, 10)) / radii).T ** 2).sum(axis=0) < 1
        for n, subject in enumerate(folder.ids):
            values = brain * np.random.default_rng(n).uniform(1, 2, brain.shape) * (n > 0)
            nib.Nifti1Image(values, affine).to_filename(folder.root / name.format(subject=subject))
        plan = plan_study(folder.study(format="maps", path=name))["a"]
        return other_template(plan.source.blocks(plan.found.recipe))

    assert template("{subject}.nii", (72, 90, 76)) is None
    assert template("{subject}.nii", (58, 72, 60)) == "unknown space"
    assert template("{subject}_space-MNI152.nii", (58, 72, 60)) is None
