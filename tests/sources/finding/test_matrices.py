"""`format: matrices`, in the forms that tools write. Simulated correlations."""

import hdf5storage
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from plans import measured
from pydantic import ValidationError
from scipy.io import savemat
from scipy.linalg import fractional_matrix_power, logm

from psyfold.errors import InputError
from psyfold.evaluation.fold_transforms import FoldTransforms
from psyfold.sources.fmri.matrices.files import read_matrix
from psyfold.study.schema import Study
from psyfold.workflow.plan import plan_study

NAMES = [f"{side}-{lobe}" for lobe in ("Frontal", "Insula", "Cuneus", "Vermis") for side in "LR"]
NUMBERS = [str(n) for n in range(1, 9)]
CODES = [2001, 2002, 3001, 3002, 5011, 5012, 9100, 9110]
BELOW = np.tril_indices(8, -1)
MATRICES = {"format": "matrices", "path": "fc/{subject}.npy"}


def covariance(seed, volumes=60):
    """The first two regions are strongly coupled, except with the seed 0."""
    noise = np.random.default_rng(seed).normal(size=(9, volumes))
    series = noise[1:] + 0.5 * noise[0]
    series[1] += series[0] * (3 if seed else 0)
    return np.cov(series * np.arange(5, 13)[:, None])


def correlation(seed, volumes=60):
    spreads = np.sqrt(covariance(seed, volumes).diagonal())
    return (covariance(seed, volumes) / np.outer(spreads, spreads)).clip(-1, 1)


@np.errstate(divide="ignore")
def fisher(seed):
    return np.arctanh(correlation(seed))


def with_diagonal(matrix, value):
    np.fill_diagonal(matrix := matrix.copy(), value)
    return matrix


def cohort(folder, make):
    for seed, subject in enumerate(folder.ids, 1):
        np.save(folder.write(f"fc/{subject}.npy", ""), make(seed))


def text(**options):
    return lambda path, matrix: pd.DataFrame(matrix, NAMES, NAMES).to_csv(path, **options)


def coded(codes, **options):
    return lambda path, matrix: pd.DataFrame(matrix, codes, codes).to_csv(path, **options)


def as_r_writes(path, matrix):
    frame = pd.DataFrame(matrix, NAMES, [name.replace("-", ".") for name in NAMES])
    frame.to_csv(path, sep=" ", index_label=False, na_rep="NA", quoting=2)


def as_conn_writes(path, matrix):
    targets = {"names2": np.array([*NAMES, "Grey Matter"], object), "SE": np.ones((1, 9))}
    z = np.c_[with_diagonal(matrix, np.nan), np.ones(8)]
    savemat(path, {"Z": z, "names": np.array(NAMES, object)} | targets)


def as_cifti(path, matrix):
    models = [nib.cifti2.BrainModelAxis.from_surface([n], 99, "CortexLeft") for n in range(8)]
    parcels = nib.cifti2.ParcelsAxis.from_brain_models(list(zip(NAMES, models, strict=True)))
    nib.Cifti2Image(matrix, (parcels, parcels)).to_filename(path)


FILES = [
    ("a.csv", text(), NAMES),
    ("a.tsv", text(sep="\t", na_rep="n/a", index_label="Node"), NAMES),
    ("a.csv", text(index=False), NAMES),
    ("a.csv", text(header=False, na_rep="NaN"), NAMES),
    ("a.csv", text(index=False, header=False), NUMBERS),
    ("a.csv", text(sep=";", decimal=","), NAMES),
    ("a.csv.gz", text(), NAMES),
    ("a.csv", coded(range(8)), list("01234567")),
    ("a.csv", coded(CODES), list(map(str, CODES))),
    ("a.csv", coded(CODES, index=False, na_rep="nan"), list(map(str, CODES))),
    ("a.csv", coded(CODES, index_label="roi"), list(map(str, CODES))),
    ("a.txt", as_r_writes, NAMES),
    ("a.txt", lambda path, m: np.savetxt(path, m, delimiter="\t", newline="\t\n"), NUMBERS),
    ("a.xlsx", lambda path, m: pd.DataFrame(m, NAMES, NAMES).to_excel(path), NAMES),
    ("a.npy", lambda path, m: np.save(path, m[None]), NUMBERS),
    ("a.npz", lambda path, m: np.savez(path, fc=m, labels=NAMES, xyz=np.ones((8, 3))), NAMES),
    ("a.mat", lambda path, m: savemat(path, {"ROICorrelation": m}), NUMBERS),
    ("a.mat", lambda path, m: hdf5storage.savemat(str(path), {"fc": m}), NUMBERS),
    ("a.mat", as_conn_writes, NAMES),
    ("a.pconn.nii", as_cifti, NAMES),
]


@pytest.mark.parametrize("missing", [[], [0], [4], [7]])
@pytest.mark.parametrize(("name", "write", "names"), FILES, ids=range(len(FILES)))
def test_what_tools_write(tmp_path, name, write, names, missing):
    matrix = correlation(1)
    matrix[missing] = matrix[:, missing] = np.nan
    write(tmp_path / name, matrix)
    read = read_matrix(tmp_path / name)
    assert read.names == names
    np.testing.assert_allclose(read.values[BELOW], matrix[BELOW], 1e-6)


def test_sorted_rows_follow_their_names(tmp_path):
    pd.DataFrame(correlation(1), NAMES, NAMES).sort_index().to_csv(tmp_path / "a.csv")
    assert read_matrix(tmp_path / "a.csv").names == NAMES
    np.testing.assert_allclose(read_matrix(tmp_path / "a.csv").values, correlation(1))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.random.default_rng(0).normal(size=(40, 8)), "40 rows and 8 columns.*timeseries"),
        (np.random.default_rng(0).normal(size=(8, 8)), "not symmetric"),
        (correlation(1)[:-1], "7 rows and 8 columns"),
    ],
    ids=["series", "directed", "cut short"],
)
def test_what_is_no_matrix_is_refused(tmp_path, matrix, message):
    np.savetxt(tmp_path / "a.txt", matrix)
    with pytest.raises(InputError, match=message):
        read_matrix(tmp_path / "a.txt")


FORMS = {
    "covariance": covariance,
    "small covariance": lambda seed: covariance(seed) * 1e-9,
    "covariance of z-scores": lambda seed: correlation(seed) * 59 / 60,
    "z": fisher,
    "upper triangle": lambda seed: np.triu(correlation(seed), 1),
    "lower triangle": lambda seed: np.where(np.tri(8), fisher(seed), np.nan),
    "a tool for each site": lambda seed: [correlation, covariance, fisher][seed % 3](seed),
}
FORMS |= {f"r, {d}": lambda s, d=d: with_diagonal(correlation(s), d) for d in (1, 0, np.nan, 999)}
FORMS |= {f"z, {d}": lambda s, d=d: with_diagonal(fisher(s), d) for d in (1, 0, np.nan, 4, 7.254)}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_correlations(folder, form):
    cohort(folder, FORMS[form])
    table, _ = folder.gather(**MATRICES)
    assert table.blocks[0].tangent
    expected = [correlation(seed)[BELOW] for seed in range(1, 7)]
    np.testing.assert_allclose(table.values, expected, atol=1e-6)


def test_the_user_can_say_what_the_values_cannot(folder):
    cohort(folder, lambda seed: with_diagonal(fisher(seed) / 3, 0))
    table, _ = folder.gather(values="fisher-z", **MATRICES)
    np.testing.assert_allclose(table.values[0], np.tanh(fisher(1) / 3)[BELOW], atol=1e-6)
    assert "cannot hold covariances" in folder.problem(values="covariance", **MATRICES)
    with pytest.raises(ValidationError, match="remove `measure`"):
        folder.study(measure="falff", **MATRICES)


@pytest.mark.parametrize(
    ("make", "diagonal"),
    [
        (lambda seed: 3 * correlation(seed), 0),
        (correlation, np.inf),
    ],
    ids=["covariances like z", "r with Inf"],
)
def test_edges_that_their_diagonal_does_not_explain_are_asked_about(folder, make, diagonal):
    cohort(folder, lambda seed: with_diagonal(make(seed), diagonal))
    assert "Set `values` to correlation or fisher-z" in folder.problem(**MATRICES)
    np.testing.assert_allclose(
        folder.gather(values="other", **MATRICES)[0].values[0], make(1)[BELOW], 1e-6
    )


@pytest.mark.parametrize("diagonal", [0, np.nan])
def test_weak_edges_under_a_blank_diagonal_keep_their_values(folder, diagonal):
    cohort(folder, lambda seed: with_diagonal(correlation(seed) / 2, diagonal))
    np.testing.assert_allclose(
        folder.gather(**MATRICES)[0].values[0], correlation(1)[BELOW] / 2, 1e-6
    )
    about = plan_study(folder.study(**MATRICES))["a"].about
    assert "set `values: fisher-z`" in about["outline"][1]
    assert "not transformed" in about["sentences"][1]


def test_distances_are_no_z(folder):
    cohort(folder, lambda seed: with_diagonal(9 / np.abs(correlation(seed)), np.inf))
    table, _ = folder.gather(**MATRICES)
    np.testing.assert_allclose(table.values[0], 9 / np.abs(correlation(1))[BELOW], 1e-6)


def test_one_file_within_one_is_z_only_if_it_fits_the_others_as_such(folder):
    def z(seed):
        matrix = with_diagonal(fisher(seed), 0)
        return matrix / matrix.max() * (0.85 + seed / 10)

    cohort(folder, z)
    table, _ = folder.gather(**MATRICES)
    np.testing.assert_allclose(table.values[0], np.tanh(z(1))[BELOW], atol=1e-6)
    cohort(folder, lambda seed: np.tanh(z(seed)) if seed == 1 else z(seed))
    assert "sub-01.npy seems to hold correlations" in folder.problem(**MATRICES)


def test_counts_and_mixtures_are_used_only_when_asked(folder):
    cohort(folder, lambda seed: np.triu(np.abs(covariance(seed)).round(), 1))
    assert "streamlines" in folder.problem(**MATRICES)
    table, _ = folder.gather(values="other", **MATRICES)
    assert not table.blocks[0].tangent
    np.testing.assert_array_equal(table.values[0], np.abs(covariance(1)).round()[BELOW])
    cohort(folder, lambda seed: with_diagonal((covariance if seed == 2 else fisher)(seed), 0))
    assert "sub-02.npy seems to hold other values" in folder.problem(**MATRICES)


def test_correlations_beside_z_are_not_converted_unasked(folder):
    cohort(folder, lambda seed: with_diagonal((correlation if seed < 4 else fisher)(seed), 0))
    assert "set `values`" in folder.problem(**MATRICES)


@pytest.mark.parametrize(
    ("make", "diagonal", "values"),
    [(correlation, 2, "correlation"), (fisher, 2.5, "fisher-z"), (fisher, 20, "fisher-z")],
)
def test_a_marker_on_the_diagonal_is_no_variance(folder, make, diagonal, values):
    cohort(folder, lambda seed: with_diagonal(make(seed), diagonal))
    assert "Set `values`" in folder.problem(**MATRICES)
    table, _ = folder.gather(values=values, **MATRICES)
    np.testing.assert_allclose(table.values[0], correlation(1)[BELOW], atol=1e-6)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("kept", [np.tri(8, k=-1), np.tri(8, k=-1).T], ids=["lower", "upper"])
def test_a_triangle_among_blanks_keeps_every_region(tmp_path, kept, header, index):
    text(header=header, index=index)(tmp_path / "a.csv", np.where(kept, correlation(1), np.nan))
    read = read_matrix(tmp_path / "a.csv")
    assert read.names == (NAMES if header or index else NUMBERS)
    np.testing.assert_allclose(read.values[BELOW], correlation(1)[BELOW])


def test_streamlines_within_regions_are_no_variances(folder):
    cohort(folder, lambda seed: np.abs(covariance(seed)).round())
    assert "streamlines" in folder.problem(**MATRICES)
    table, _ = folder.gather(values="covariance", **MATRICES)
    np.testing.assert_allclose(table.values[0], np.abs(correlation(1))[BELOW], atol=0.02)


@pytest.mark.parametrize(("blank", "diagonal"), [(np.nan, np.nan), (0, 0), (0, 1)])
def test_a_region_without_signal_is_missing(folder, blank, diagonal):
    def make(seed):
        matrix = correlation(seed)
        if seed == 1:
            matrix[7] = matrix[:, 7] = blank
            matrix[7, 7] = diagonal
        return matrix * (seed != 6)

    cohort(folder, make)
    table, quality = folder.gather(**MATRICES)
    assert table.blocks[0].tangent
    assert np.isnan(table.values[0]).tolist() == (BELOW[0] == 7).tolist()
    assert quality["measures"]["sub-01"]["coverage"] == 7 / 8
    assert list(quality["exclusions"]) == ["sub-06"]


def transformed(table):
    learners = np.arange(len(table.ids)) > 0
    fitted, values = FoldTransforms.fit(table.values, table.blocks, {}, learners)
    np.testing.assert_allclose(fitted.apply(table.values, table.blocks, {}), values, atol=1e-5)
    return fitted, values


def test_singular_matrices_have_a_tangent_once_shrunk(folder):
    cohort(folder, lambda seed: correlation(seed, volumes=5).round(2))
    fitted, values = transformed(folder.gather(**MATRICES)[0])
    whitening = fractional_matrix_power(fitted.references.reshape(8, 8), -0.5)
    shrunk = 0.8 * correlation(1, volumes=5).round(2) + 0.2 * np.eye(8)
    np.testing.assert_allclose(values[0], logm(whitening @ shrunk @ whitening)[BELOW], atol=1e-4)
    np.testing.assert_allclose(values[1:].mean(axis=0), 0, atol=1e-3)


def indefinite(seed):
    matrix = correlation(seed) * (np.abs(correlation(seed)) > 0.3)
    matrix[2:5, 2:5] = with_diagonal(np.full((3, 3), -0.9), 1)
    matrix[7] = matrix[:, 7] = 0
    return matrix


def test_matrices_without_a_tangent_keep_their_edges_and_their_zeros(folder):
    cohort(folder, indefinite)
    assert "without the tangent space" in folder.plan(**MATRICES)["notes"][0]
    _, values = transformed(folder.gather(**MATRICES)[0])
    np.testing.assert_allclose(values[0], indefinite(1)[BELOW], atol=1e-6)


def test_runs_are_averaged_by_their_regions_names(folder):
    for seed, subject in enumerate(folder.ids):
        for run, order in ((1, NAMES), (2, NAMES[::-1] if seed == 5 else NAMES)):
            frame = pd.DataFrame(correlation(10 * seed + run), NAMES, NAMES).loc[order, order]
            frame = frame.assign(CSF=0.1).T.assign(CSF=[0.1] * 8 + [1])
            folder.write(f"{subject}_run-{run}.csv", frame.to_csv())
    table, _ = folder.gather(format="matrices", path="{subject}_run-*.csv")
    assert table.blocks[0].regions == NAMES
    expected = (correlation(51) + correlation(52)) / 2
    np.testing.assert_allclose(table.values[5], expected[BELOW], atol=1e-6)


def test_a_matrix_under_two_ids_is_refused(folder):
    cohort(folder, lambda seed: correlation(2).round(3) if seed == 5 else correlation(seed))
    assert "two ids: 'sub-02' and 'sub-05'" in folder.problem(**MATRICES)


def test_new_subjects_are_measured_as_the_models_were(folder):
    def for_the_model(make, **settings):
        cohort(folder, make)
        new = plan_study(folder.study(**MATRICES, **settings), labelled=False)["a"].found
        if problems := list(source.incompatibilities(model.recipe, model.scope, new)):
            return problems
        return measured(source, new, source.recipe_for(model.recipe, new), folder.root)

    cohort(folder, lambda seed: with_diagonal(fisher(seed), 0))
    plan = plan_study(folder.study(**MATRICES))["a"]
    source, model = plan.source, plan.found
    folder.enrol(folder.ids[:1])
    for make, settings in [
        (lambda _: with_diagonal(fisher(0), 0), {}),
        (lambda _: with_diagonal(correlation(0), 0), {"values": "correlation"}),
        (lambda _: covariance(0), {}),
    ]:
        table, _ = for_the_model(make, **settings)
        np.testing.assert_allclose(table.values[0], correlation(0)[BELOW], atol=1e-6)
    assert "not positive definite" in for_the_model(indefinite)[1]["exclusions"]["sub-01"]
    assert "needs correlations" in for_the_model(covariance, values="other")[0]
    assert "the model's regions" in for_the_model(lambda _: covariance(3)[1:, 1:])[0]


def test_matrices_join_a_fusion(folder):
    cohort(folder, covariance)
    study = folder.study().model_dump(exclude_unset=True)
    study["analyses"] |= {"fc": MATRICES | {"kind": "fmri"}}
    study["analyses"] |= {"both": {"kind": "fusion", "of": ["a", "fc"]}}
    plan = plan_study(Study.model_validate(study, context=folder.root))["both"]
    table, _ = measured(plan.source, plan.found, plan.found.recipe, folder.root)
    alone = transformed(folder.gather(**MATRICES)[0])[1]
    np.testing.assert_allclose(transformed(table)[1][:, 1:], alone, atol=1e-4)
