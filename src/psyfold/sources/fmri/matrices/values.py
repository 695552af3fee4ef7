"""What a matrix holds, and its values as correlations."""

import numpy as np

from psyfold.arrays import Floats

CORRELATION, FISHER, COVARIANCE, OTHER = "correlation", "fisher-z", "covariance", "other"
COUNTS, UNCLEAR = "counts", "unclear"  # only the user can say how to read these
# Matrices from fewer volumes than regions are singular, and have no tangent until they are shrunk.
SHRINKAGE = 0.2
_MOST_NEGATIVE = 0.1  # eigenvalue, as rounding or averaging can leave it
_LARGEST_Z = 4  # a correlation of 0.9993
_CAPPED_Z = (2.6, 19.1)  # for Inf, AFNI writes 4, Workbench 7.25, and rounding leaves up to 19


def recognise(matrix: Floats) -> tuple[str, str]:
    """Name the form of a matrix's diagonal, and what it holds by its own evidence.

    Values within ±1 are called correlations unless the diagonal shows otherwise.
    """
    diagonal = matrix.diagonal()[~np.isnan(matrix.diagonal())]
    edges = np.abs(edges_of(matrix))
    edges = edges[np.isfinite(edges)]
    largest = edges.max(initial=0)
    like_z = largest <= _LARGEST_Z or np.mean(edges > _LARGEST_Z) < 0.01
    by_size = CORRELATION if largest <= 1.001 else FISHER if like_z else OTHER
    # Streamlines within a region can pass for its variance, but counts are never negative.
    if largest > 1 and not (edges % 1).any() and not (matrix < 0).any():
        return "any", COUNTS
    if not diagonal.any():
        return "blank", by_size
    if np.allclose(diagonal, 1, atol=1e-4):
        return "ones", by_size
    if np.isinf(diagonal).any():  # a matrix of distances has that too
        return "infinite", FISHER if like_z else OTHER
    uniform = len(set(diagonal.round(2))) <= min(4, len(diagonal) / 2)
    capped = _CAPPED_Z[0] < diagonal.min() and diagonal.max() < _CAPPED_Z[1]
    if uniform and capped and like_z and has_tangent(np.tanh(matrix)):
        return "infinite", FISHER
    if is_covariance(matrix):
        # One value throughout, well above the variance of z-scores, may be a mere marker.
        marked = uniform and like_z and diagonal.min() > 1.1
        return ("marked", UNCLEAR) if marked else ("positive", COVARIANCE)
    if uniform:
        return "blank", by_size
    return "positive", CORRELATION if by_size == CORRELATION else OTHER


def converted(matrix: Floats, kind: str) -> Floats:
    """Turn a matrix into correlations, or leave `other` values as they are."""
    if kind == COVARIANCE:
        spreads = np.sqrt(matrix.diagonal())
        return matrix / np.outer(spreads, spreads)
    return np.tanh(matrix) if kind == FISHER else np.where(np.isinf(matrix), np.nan, matrix)


def has_tangent(correlations: Floats) -> bool:
    """Whether they are about positive definite, with no gaps but whole regions."""
    matrix = correlations.copy()
    np.fill_diagonal(matrix, 1 + _MOST_NEGATIVE)
    present = np.isfinite(matrix).sum(axis=1) > 1
    try:
        return bool(np.isfinite(np.linalg.cholesky(matrix[np.ix_(present, present)])).all())
    except np.linalg.LinAlgError:
        return False


def edges_of(matrix: Floats) -> Floats:
    return matrix[np.tri(len(matrix), k=-1, dtype=bool)]


def is_covariance(matrix: Floats) -> bool:
    """Whether the diagonal holds variances that bound the rest, and not some large marker."""
    present = ~np.isnan(matrix).all(axis=1)
    if not (np.isfinite(variances := matrix.diagonal()[present]) & (variances > 0)).all():
        return False
    sizes = np.abs(edges_of(converted(matrix[np.ix_(present, present)], COVARIANCE)))
    return bool(0.02 < np.fmax.reduce(sizes, initial=0) <= 1.01)
