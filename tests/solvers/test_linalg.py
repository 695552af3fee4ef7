import numpy as np
import pytest

from psyfold.solvers.linalg import add_product, add_rows, gaussians, project


@pytest.mark.parametrize(("vectors", "rows", "width"), [(4, 4, 1), (8, 44, 48), (16, 12, 37)])
def test_tiled_products_match_numpy(vectors, rows, width):
    random = np.random.default_rng(0)
    long = random.standard_normal((vectors, width), np.float32)
    matrix = random.standard_normal((rows, width), np.float32)
    short = np.full((vectors, rows), np.nan, np.float32)
    project(long, matrix, short)
    assert short == pytest.approx(long @ matrix.T, abs=1e-4)
    expected = long + short @ matrix
    add_product(short, matrix, long)
    assert long == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("count", range(10))
def test_added_rows_match_numpy(count):
    random = np.random.default_rng(count)
    matrix, scales, target = random.normal(size=(12, 37)), random.normal(size=12), np.ones(37)
    rows = random.permutation(12)[:count].astype(np.uint32)
    add_rows(target, matrix, rows, scales)
    assert target == pytest.approx(1 + scales[:count] @ matrix[rows])


def test_gaussians_match_numpy():
    distances = np.append(0, np.geomspace(1e-9, 1e9, 999)).reshape(2, 20, 25)
    assert gaussians(distances, 0.25) == pytest.approx(np.exp(-distances / 4), rel=1e-12, abs=1e-27)
