"""Compiled linear algebra, for sizes at which a BLAS call or a temporary array costs too much.

BLAS copies a matrix on every call, which takes longer than multiplying a few vectors by it. So
`project` and `add_product` work in tiles, on arguments with a multiple of `TILE` rows.
"""

import math

import numpy as np

from psyfold.arrays import Flags, Floats, Integers
from psyfold.solvers.jit import compiled, in_place

TILE = 4
LINE = 64  # bytes in a cache line
EXPONENTIAL_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))


@compiled
def aligned(shape: tuple[int, ...], real: type) -> Floats:
    """Make an empty array that starts on a cache line, since a vector across two loads slowly."""
    size = 1
    for length in shape:
        size *= length
    room: Floats = np.empty(size + LINE, real)
    start = -np.int64(room.ctypes.data) % LINE // room.itemsize
    return room[start : start + size].reshape(shape)


@in_place
def add_scaled(target: Floats, scale: float, source: Floats) -> None:
    for j in range(len(target)):
        target[j] += scale * source[j]


@in_place
def add_rows(target: Floats, matrix: Floats, rows: Integers, scales: Floats) -> None:
    """target += scales @ matrix[rows], four rows to a pass; `scales` may be longer."""
    last = len(rows) - 1
    for k in range(0, len(rows), TILE):
        p, q, r, s = rows[k], rows[min(k + 1, last)], rows[min(k + 2, last)], rows[min(k + 3, last)]
        t = scales[k]
        u = scales[k + 1] if k + 1 <= last else 0.0
        v = scales[k + 2] if k + 2 <= last else 0.0
        w = scales[k + 3] if k + 3 <= last else 0.0
        for j in range(len(target)):
            target[j] += t * matrix[p, j] + u * matrix[q, j] + v * matrix[r, j] + w * matrix[s, j]


@in_place
def dot(left: Floats, right: Floats) -> float:
    """Return the inner product over the length of `left`; `right` may be longer."""
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@compiled
def paired_dots(rows: Floats, others: Floats, partners: Integers) -> Floats:
    """Multiply each row with its partner among the `others`."""
    dots = np.empty(len(rows))
    for i in range(len(rows)):
        dots[i] = dot(rows[i], others[partners[i]])
    return dots


@compiled
def weighted_squares(rows: Floats, weights: Floats) -> Floats:
    """weights @ rows**2"""
    sums = np.zeros(rows.shape[1], rows.dtype)
    for i in range(len(rows)):
        for j in range(len(sums)):
            sums[j] += weights[i] * rows[i, j] ** 2
    return sums


@compiled
def weighted_moments(rows: Floats, weights: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """weights @ rows, weights @ rows**2 and (weights * y) @ rows, in one pass."""
    width = rows.shape[1]
    sums, squares, products = np.zeros(width), np.zeros(width), np.zeros(width)
    for i in range(len(rows)):
        weight, label = weights[i], y[i]
        for j in range(width):
            weighted = weight * rows[i, j]
            sums[j] += weighted
            squares[j] += weighted * rows[i, j]
            products[j] += weighted * label
    return sums, squares, products


@compiled
def mean_squares(left: Floats, right: Floats, members: Flags) -> Floats:
    """Compute the mean squared difference over each kernel's columns: kernels, left, right."""
    distances = np.empty((len(members), len(left), len(right)))
    for m in range(len(members)):
        (u, u_squares), (v, v_squares) = _columns(left, members[m]), _columns(right, members[m])
        np.dot(u, v.T, distances[m])
        for i in range(len(u)):
            for j in range(len(v)):
                squares = u_squares[i] + v_squares[j] - 2 * distances[m, i, j]
                distances[m, i, j] = squares / u.shape[1]
    return distances


@compiled
def gaussians(distances: Floats, gamma: float) -> Floats:
    """Compute exp(−γ·distances)."""
    flat, kernels = distances.ravel(), aligned((distances.size,), np.float64)
    for i in range(len(flat)):
        kernels[i] = decay(gamma * flat[i])
    return kernels.reshape(distances.shape)


@compiled
def decay(x: float) -> float:
    """Compute exp(−x) to 1e-13 for x from 0 to 64. Unlike `exp`, it runs on many values at once."""
    small, value = min(x, 64.0) / -256, 0.0
    for coefficient in EXPONENTIAL_SERIES:
        value = coefficient + value * small
    for _ in range(8):
        value *= value
    return value


@compiled
def _columns(rows: Floats, chosen: Flags) -> tuple[Floats, Floats]:
    """Return the chosen columns, and each row's sum of squares over them."""
    places = np.nonzero(chosen)[0]
    taken, squares = np.empty((len(rows), len(places))), np.empty(len(rows))
    for i in range(len(rows)):
        for k in range(len(places)):
            taken[i, k] = rows[i, places[k]]
        squares[i] = dot(taken[i], taken[i])
    return taken, squares


@in_place
def project(vectors: Floats, rows: Floats, out: Floats) -> None:
    """out = vectors @ rows.T"""
    zero = rows.dtype.type(0)
    for k in range(0, len(rows), TILE):
        for i in range(0, len(vectors), TILE):
            p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = r0 = r1 = r2 = r3 = s0 = s1 = s2 = s3 = zero
            for j in range(rows.shape[1]):
                a, b, c, d = _column(rows, k, j)
                p, q, r, s = _column(vectors, i, j)
                p0, p1, p2, p3 = p0 + p * a, p1 + p * b, p2 + p * c, p3 + p * d
                q0, q1, q2, q3 = q0 + q * a, q1 + q * b, q2 + q * c, q3 + q * d
                r0, r1, r2, r3 = r0 + r * a, r1 + r * b, r2 + r * c, r3 + r * d
                s0, s1, s2, s3 = s0 + s * a, s1 + s * b, s2 + s * c, s3 + s * d
            for lane, sums in enumerate(
                ((p0, p1, p2, p3), (q0, q1, q2, q3), (r0, r1, r2, r3), (s0, s1, s2, s3))
            ):
                for row in range(TILE):
                    out[i + lane, k + row] = sums[row]


@in_place
def add_product(vectors: Floats, rows: Floats, out: Floats) -> None:
    """out += vectors @ rows"""
    for i in range(0, len(vectors), TILE):
        first, second, third, fourth = out[i], out[i + 1], out[i + 2], out[i + 3]
        for k in range(0, len(rows), TILE):
            p, q, r, s = (
                _row(vectors, i, k),
                _row(vectors, i + 1, k),
                _row(vectors, i + 2, k),
                _row(vectors, i + 3, k),
            )
            for j in range(rows.shape[1]):
                a, b, c, d = _column(rows, k, j)
                first[j] += p[0] * a + p[1] * b + p[2] * c + p[3] * d
                second[j] += q[0] * a + q[1] * b + q[2] * c + q[3] * d
                third[j] += r[0] * a + r[1] * b + r[2] * c + r[3] * d
                fourth[j] += s[0] * a + s[1] * b + s[2] * c + s[3] * d


@in_place
def _column(matrix: Floats, i: int, j: int) -> tuple[float, float, float, float]:
    return matrix[i, j], matrix[i + 1, j], matrix[i + 2, j], matrix[i + 3, j]


@in_place
def _row(matrix: Floats, i: int, j: int) -> tuple[float, float, float, float]:
    return matrix[i, j], matrix[i, j + 1], matrix[i, j + 2], matrix[i, j + 3]
