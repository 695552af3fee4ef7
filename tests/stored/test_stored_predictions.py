"""Models of each released format, through `psyfold predict`, from the new subjects' files on.

The scores are those that the release which saved the model gave for the same simulated subjects.
"""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from psyfold.commands.export import export
from psyfold.commands.predict import predict
from psyfold.evaluation.saved import FORMAT_VERSION, SavedModel
from psyfold.prediction.comparing import cautions
from psyfold.simulate.study import simulate

HERE = Path(__file__).parent
# Simulated scans depend on the BLAS kernel, so they are stored.
SCANS, SERIES = HERE / "simulated-scans.tar.xz", {"format": "timeseries"}
MAPS = {"format": "maps", "voxel_size": 12}
CASES = {
    "format-1-maps": (MAPS, [0.02289887918, -0.2084798469, -0.2384737237, 0.1694258776]),
    "format-1-scans": (SCANS, [6.059493314, -1.577499693, -2.276353103, -2.259652165]),
    "format-1-series": (SERIES, [-0.4859706895, -0.2030804814, -1.377850842, -0.3434820563]),
    "format-1-freesurfer": (SERIES, [-0.1129102551, 0.06371097982, -0.1261362082, -0.03361457165]),
    "format-2-series": (SERIES, [-0.8174258941, 0.01624465496, -0.980595438, 0.2124639578]),
    "format-2-freesurfer": (SERIES, [-0.1139830757, 0.0924994626, -0.1591617019, -0.01472285409]),
    "format-2-fusion": (SERIES, [-0.9501276156, 0.3519489923, -2.349386973, -0.3030297814]),
    "format-3-reference": (SERIES, [0.04230858935, 1.535465976, -1.593831321, 0.5140350066]),
}
# Analyses that models need, besides those that the simulator writes.
FUSION = """\
  links: {kind: fmri, format: timeseries, path: "series/{subject}.tsv", measure: connectivity}
  sizes:
    kind: morphometry
    format: freesurfer
    path: derivatives/freesurfer
    features: {volume: "*-Hippocampus"}
    adjust: {volume: eTIV}
    covariates: age
  both: {kind: fusion, of: [rest, links, sizes], remedies: regress}
"""
REFERENCE = """\
  anatomy:
    kind: morphometry
    format: freesurfer
    path: derivatives/freesurfer
    features: {thickness: "?h_*temporal_thickness", volume: "*-Hippocampus"}
"""


def test_every_format_has_stored_models():
    assert {int(name.split("-")[1]) for name in CASES} == set(range(1, FORMAT_VERSION + 1))


def test_a_model_of_raw_scans_in_format_1_says_that_its_scores_have_changed():
    saved = SavedModel.load(HERE / "format-1-scans.npz")
    new = {"ids": ["x"], "families": None}, np.array([False])
    assert not list(cautions(saved, *new))
    saved.description["origin"]["recipe"]["format"] = "raw"
    assert "registered raw scans in another way" in next(cautions(saved, *new))


@pytest.mark.parametrize("model", CASES)
def test_stored_models_give_the_scores_that_they_gave(model, tmp_path):
    settings, scores = CASES[model]
    if settings == SCANS:
        with tarfile.open(SCANS) as archive:
            archive.extractall(tmp_path, filter="data")
    else:
        simulate(tmp_path, subjects=4, seed=1, **settings)
    with (tmp_path / "config.yaml").open("a") as config:
        config.write({"fusion": FUSION, "reference": REFERENCE}.get(model.split("-")[-1], ""))
    said = predict(HERE / f"{model}.npz", tmp_path / "config.yaml", tmp_path / "scored", workers=1)
    predictions = pd.read_csv(tmp_path / "scored/predictions.tsv", sep="\t")
    assert predictions.score.tolist() == pytest.approx(scores, abs=1e-4)
    assert predictions.probability.isna().all() and "`probability` is n/a, because" in said
    if model in ("format-1-series", "format-2-fusion", "format-3-reference"):
        export(HERE / f"{model}.npz", public := tmp_path / "public.npz")
        said = predict(public, tmp_path / "config.yaml", tmp_path / "public", workers=1)
        assert "can no longer recognise its training subjects" in said
        assert pd.read_csv(tmp_path / "public/predictions.tsv", sep="\t").equals(predictions)


@pytest.mark.parametrize(
    ("model", "column", "values"),
    [
        ("format-3-calibrated", "probability", [0.40342874, 0.70608113, 0.26964547, 0.79786306]),
        ("format-3-outcome", "predicted", [35.72538051, 35.02959975, 34.60312991, 37.2790023]),
    ],
)
def test_stored_models_give_their_probabilities_and_outcomes(model, column, values, tmp_path):
    simulate(tmp_path, subjects=4, seed=1, **SERIES)
    predict(HERE / f"{model}.npz", tmp_path / "config.yaml", tmp_path / "scored", workers=1)
    predictions = pd.read_csv(tmp_path / "scored/predictions.tsv", sep="\t")
    assert predictions[column].tolist() == pytest.approx(values, abs=1e-4)
