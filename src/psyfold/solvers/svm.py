"""The SVM solver, on a precomputed kernel with a bound per subject, and linear SVMs from it.

With a = α∘y it maximises  y·a − ½ aᵀKa  subject to  Σa = 0  and  0 ≤ a_i·y_i ≤ bound_i.
The decision value of a subject x is  Σ a_i k(x_i, x) + bias.

K may be a weighted sum Σ_m η_mi k_m(i, j) η_mj. Only the rows of subjects who move are formed.
"""

import numpy as np

from psyfold.arrays import Flags, Floats, Integers
from psyfold.errors import ConvergenceError
from psyfold.solvers.jit import compiled, in_place
from psyfold.solvers.linalg import add_rows, add_scaled, aligned, dot

TOLERANCE = 1e-4  # on the largest violation of the optimality conditions; LIBSVM's is 1e-3
MAX_STEPS = 10_000_000
VECTOR = 16  # loops over a multiple of this many subjects have no slow remainder
STATE = 6  # the rows of a solve's work space that come before its two matrices
NOBODY, PLACES = -(2**63), 2**20 - 1  # see `_ranked`


@compiled
def solve_svm(
    gram: Floats, y: Floats, bounds: Floats, a: Floats, tolerance: float
) -> tuple[float, float]:
    """Improve the feasible `a` in place, by SMO. Returns the dual optimum and the bias."""
    n = len(y)
    return solve_weighted(gram.reshape(1, n, n), np.ones((1, n)), y, bounds, a, tolerance)[:2]


@compiled
def solve_weighted(
    kernels: Floats, eta: Floats, y: Floats, bounds: Floats, a: Floats, tolerance: float
) -> tuple[float, float, Floats]:
    """As `solve_svm`, for weighted kernels. Also returns their outputs, Σ_j k_m(i, j) η_mj a_j."""
    n = len(y)
    width = n + -n % VECTOR  # the added subjects have no room to move
    work = aligned((STATE + 2 * n + 1, width), np.float64)
    work[:STATE] = 0
    lists, outputs = np.zeros((3, n), np.uint32), np.zeros(eta.shape)
    objective, bias = _solve(kernels, eta, y, bounds, a, tolerance, outputs, work, lists)
    if objective == np.inf:
        raise ConvergenceError("An SVM did not converge. Use smaller `costs` under `grid`.")
    return objective, bias, outputs


def linear_svms(X: Floats, subsets: Flags, y: Floats, bounds: Floats) -> tuple[Floats, Floats]:
    """Fit an SVM to each subset (by bands by features) of X (bands by subjects by features).

    The weights have the shape of `subsets`. An empty subset abstains: its weights and bias are 0.
    """
    by_band = subsets.swapaxes(0, 1).copy()
    slopes, biases = np.zeros(by_band.shape), np.zeros(by_band.shape[:2])
    for band in zip(X.mT.copy(), by_band, slopes, biases, strict=True):
        _fit_in_turn(*band, y, bounds)
    return slopes.swapaxes(0, 1), biases.T


def mean_linear_svm(X: Floats, y: Floats, weights: Floats, costs: Floats) -> tuple[Floats, float]:
    """Average the weights and bias of an SVM at each of the rising `costs`."""
    gram, a = X @ X.T, np.zeros(len(y))
    duals, biases = [], []
    for cost in costs:
        biases.append(solve_svm(gram, y, cost * weights, a, TOLERANCE)[1])
        duals.append(a.copy())
    return np.mean(duals, axis=0) @ X, float(np.mean(biases))


@compiled
def _fit_in_turn(
    columns: Floats, subsets: Flags, slopes: Floats, biases: Floats, y: Floats, bounds: Floats
) -> None:
    """Fit the subsets in turn, each by updating the Gram matrix and solution of the one before."""
    width, n = columns.shape
    gram, a, included = np.zeros((n, n)), np.zeros(n), np.zeros(width, np.bool_)
    changed, signed = np.empty((width, n)), np.empty((width, n))
    solved = 0
    for s in range(len(subsets)):
        changes = size = 0
        for j in range(width):
            changes += subsets[s, j] != included[j]
            size += subsets[s, j]
        if size and changes:
            changes = 0
            for j in range(width):
                if subsets[s, j] != included[j]:
                    included[j] = subsets[s, j]
                    for i in range(n):
                        changed[changes, i] = columns[j, i]
                        signed[changes, i] = columns[j, i] if included[j] else -columns[j, i]
                    changes += 1
            add_scaled(gram.ravel(), 1.0, np.dot(signed[:changes].T, changed[:changes]).ravel())
            biases[s], solved = solve_svm(gram, y, bounds, a, TOLERANCE)[1], s
            for j in range(width):
                if included[j]:
                    slopes[s, j] = dot(columns[j], a)
        elif size:
            biases[s] = biases[solved]
            add_scaled(slopes[s], 1.0, slopes[solved])


@in_place
def _solve(
    kernels: Floats,
    eta: Floats,
    y: Floats,
    bounds: Floats,
    start: Floats,
    tolerance: float,
    outputs: Floats,
    work: Floats,
    lists: Integers,
) -> tuple[float, float]:
    """Alternate steps of SMO with Newton steps on the subjects who are off their bounds."""
    n = len(y)
    a, low, high, gradient, diagonal, spare = work[0], work[1], work[2], work[3], work[4], work[5]
    gram, factor = work[STATE : STATE + n], work[STATE + n :]
    moved, formed, free, count = lists[0], lists[1], lists[2], 0
    for i in range(n):
        free[count] = i
        count += start[i] != 0
    _add_outputs(kernels, eta, start, free[:count], outputs, spare)
    for i in range(n):
        low[i], high[i] = min(0.0, y[i] * bounds[i]), max(0.0, y[i] * bounds[i])
        a[i], gradient[i] = start[i], y[i]
    for m in range(len(kernels)):
        for i in range(n):
            diagonal[i] += eta[m, i] ** 2 * kernels[m, i, i]
            gradient[i] -= eta[m, i] * outputs[m, i]
    size = next_newton = 0  # the subjects in `moved[:size]` have their rows of `gram`
    for k in range(_find_free(a, low, high, free[:count], free)):
        size = _form_row(kernels, eta, np.int64(free[k]), gram, formed, moved, size)

    for step in range(MAX_STEPS):
        if step >= next_newton:
            count = _find_free(a, low, high, moved[:size], free)
            effort = count**3 // (64 * n)  # in steps of SMO
            # A cheap step that a bound cuts short is taken again, without that subject.
            while _newton_step(gram, a, gradient, low, high, free[:count], factor) and not effort:
                count -= 1
            # Wait until SMO has done about as much work as that step took.
            next_newton = step + 2 + count // 8 + effort
        up = _place(_steepest(a, gradient, high))
        if up < 0:
            break
        if not formed[up]:
            size = _form_row(kernels, eta, up, gram, formed, moved, size)
        down = _place(_best_partner(up, gram[up], diagonal, a, gradient, low, tolerance))
        if down < 0:
            break
        if not formed[down]:
            size = _form_row(kernels, eta, down, gram, formed, moved, size)

        curvature = max(diagonal[up] + diagonal[down] - 2.0 * gram[up, down], 1e-12)
        room_up, room_down = high[up] - a[up], a[down] - low[down]
        move = min((gradient[up] - gradient[down]) / curvature, room_up, room_down)
        a[up] = high[up] if move == room_up else a[up] + move
        a[down] = low[down] if move == room_down else a[down] - move
        for k in range(len(a)):
            gradient[k] -= move * (gram[up, k] - gram[down, k])
    else:
        return np.inf, 0.0

    objective, moves = 0.0, factor[0]
    for i in range(n):
        moves[i], start[i] = a[i] - start[i], a[i]
        objective += 0.5 * a[i] * (y[i] + gradient[i])
    _add_outputs(kernels, eta, moves, moved[:size], outputs, spare)
    return objective, _bias(a, gradient, low, high)


@in_place
def _steepest(a: Floats, gradient: Floats, high: Floats) -> int:
    """Rank the subject with the largest gradient among those who can rise."""
    best = NOBODY
    for i in range(len(a)):
        best = max(best, _ranked(gradient[i], i, a[i] < high[i]))
    return best


@in_place
def _best_partner(
    up: int, row: Floats, diagonal: Floats, a: Floats, gradient: Floats, low: Floats, least: float
) -> int:
    """Rank the one whose fall gains most as `up` rises (Fan, Chen and Lin 2005)."""
    best, top, norm = NOBODY, gradient[up], diagonal[up]
    for j in range(len(a)):
        slope, curvature = top - gradient[j], max(norm + diagonal[j] - 2.0 * row[j], 1e-12)
        gain = np.float32(slope * slope) / np.float32(curvature)  # which divides sooner
        best = max(best, _ranked(gain, j, (slope > least) & (a[j] > low[j])))
    return best


@in_place
def _form_row(
    kernels: Floats, eta: Floats, i: int, gram: Floats, formed: Integers, moved: Integers, size: int
) -> int:
    """Form a row of K, and return the new size of the list `moved`."""
    row, weight, formed[i], moved[size] = gram[i], eta[0, i], 1, i
    for j in range(len(row) - VECTOR, len(row)):
        row[j] = 0.0
    for j in range(len(formed)):
        row[j] = weight * kernels[0, i, j] * eta[0, j]
    for m in range(1, len(kernels)):
        weight = eta[m, i]
        for j in range(len(formed)):
            row[j] += weight * kernels[m, i, j] * eta[m, j]
    return size + 1


@in_place
def _add_outputs(
    kernels: Floats, eta: Floats, a: Floats, rows: Integers, outputs: Floats, scales: Floats
) -> None:
    """outputs[m] += kernels[m] @ (eta[m] * a), where `a` is 0 outside `rows`."""
    for m in range(len(kernels)):
        for k, i in enumerate(rows):
            scales[k] = a[i] * eta[m, i]
        add_rows(outputs[m], kernels[m], rows, scales)


@compiled
def _ranked(value: float, place: int, eligible: bool) -> int:
    """Encode `value` as an integer that sorts alike, with `place` inverted in its last bits.

    The largest of these can be found several at a time, which a value with its place cannot.
    """
    bits = int(np.float64(value).view(np.int64))
    rank = ((bits if bits >= 0 else bits ^ ~NOBODY) | PLACES) - place
    return rank if eligible else NOBODY


@compiled
def _place(rank: int) -> int:
    return -1 if rank == NOBODY else ~rank & PLACES


@in_place
def _find_free(a: Floats, low: Floats, high: Floats, among: Integers, free: Integers) -> int:
    count = 0
    for i in among:
        free[count] = i
        count += (low[i] < a[i]) & (a[i] < high[i])
    return count


@in_place
def _newton_step(
    gram: Floats,
    a: Floats,
    gradient: Floats,
    low: Floats,
    high: Floats,
    free: Integers,
    factor: Floats,
) -> bool:
    """Jump towards the optimum over the free subjects, as far as their bounds allow.

    Returns whether one of them reached a bound, and puts that one last in `free`.
    """
    m = len(free) - 1
    if m < 2:
        return False
    # The last free subject absorbs the others' moves, which keeps Σa = 0.
    # `factor` takes their Hessian as LDLᵀ, with 1/D on its diagonal. The ridge allows low rank.
    last, move, scaled = free[m], factor[m], factor[m + 1]
    for i in range(m):
        p = free[i]
        slope, shift = gradient[p] - gradient[last], gram[last, last] - gram[last, p]
        pivot = gram[p, p] - gram[last, p] + shift
        for j in range(i):
            value = gram[p, free[j]] - gram[last, free[j]] + shift
            for k in range(j):
                value -= factor[j, k] * scaled[k]
            scaled[j], factor[i, j] = value, value * factor[j, j]
            pivot -= value * factor[i, j]
            slope -= value * move[j]
        factor[i, i] = 1.0 / (max(pivot, 0.0) + 1e-10 * (1.0 + gram[p, p]))
        move[i] = slope * factor[i, i]
    move[m] = 0.0
    for i in range(m - 1, -1, -1):
        move[m] -= move[i]
        for k in range(i):
            move[k] -= factor[i, k] * move[i]

    size, blocker = 1.0, -1
    for i in range(m + 1):
        p = free[i]
        room = high[p] - a[p] if move[i] > 0 else a[p] - low[p]
        if size * abs(move[i]) > room:
            size, blocker = room / abs(move[i]), i
    for i in range(m + 1):
        p, change = free[i], size * move[i]
        a[p] = (high[p] if move[i] > 0 else low[p]) if i == blocker else a[p] + change
        move[i] = -change
    add_rows(gradient, gram, free, move)
    free[blocker], free[m] = free[m], free[blocker]
    return blocker >= 0


@in_place
def _bias(a: Floats, gradient: Floats, low: Floats, high: Floats) -> float:
    """Average the bias over subjects clearly off both bounds, else halve the feasible interval.

    A subject that only rounding keeps off its bound would put the bias at one end of that
    interval, and leave-one-out would then read the held-out label from the class sizes.
    """
    total, count, floor, ceiling = 0.0, 0, -np.inf, np.inf
    for i in range(len(a)):
        free = min(high[i] - a[i], a[i] - low[i]) > 1e-6 * (high[i] - low[i])
        total += gradient[i] * free
        count += free
    if count:
        return total / count
    for i in range(len(a)):
        if high[i] - a[i] > a[i] - low[i]:
            floor = max(floor, gradient[i])
        elif high[i] > low[i]:
            ceiling = min(ceiling, gradient[i])
    return 0.5 * (floor + ceiling)
