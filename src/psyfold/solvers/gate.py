"""CO-MKL's gate: a softmax of the covariates weighs each subject's kernels.

With η(c) = softmax_m(θ_m·[1, c]) and K = Σ_m η_m(c) k_m η_m(c′), the gate minimises
J(θ)/C + ½·penalty·‖θ‖², where J is the dual optimum of the SVM on K.
"""

import numpy as np

from psyfold.arrays import Floats
from psyfold.solvers.jit import compiled
from psyfold.solvers.linalg import add_scaled, decay, dot
from psyfold.solvers.svm import TOLERANCE, solve_svm, solve_weighted

RELATIVE_CHANGE = 1e-4
MAX_ITERATIONS = 200


@compiled
def gate_values(theta: Floats, terms: Floats) -> Floats:
    """Compute η, kernels by subjects. A column of `terms` is [1, c]."""
    kernels, n = len(theta), terms.shape[1]
    eta, tops, totals = np.zeros((kernels, n)), np.full(n, -np.inf), np.zeros(n)
    for m in range(kernels):
        for k in range(len(terms)):
            for i in range(n):
                eta[m, i] += theta[m, k] * terms[k, i]
        for i in range(n):
            tops[i] = max(tops[i], eta[m, i])
    for m in range(kernels):
        for i in range(n):
            eta[m, i] = decay(tops[i] - eta[m, i])
            totals[i] += eta[m, i]
    for m in range(kernels):
        for i in range(n):
            eta[m, i] /= totals[i]
    return eta


@compiled
def gate_gradient(outputs: Floats, eta: Floats, terms: Floats, a: Floats) -> Floats:
    """∂J/∂θ_m = −Σ_i a_i η_mi (o_mi − Σ_h η_hi o_hi)·[1, c_i], for the kernels' `outputs` o."""
    count, n = eta.shape
    gradient, totals = np.empty((count, len(terms))), np.zeros(n)
    for m in range(count):
        for i in range(n):
            totals[i] += eta[m, i] * outputs[m, i]
    for m in range(count):
        for k in range(len(terms)):
            total = 0.0
            for i in range(n):
                total += a[i] * eta[m, i] * (totals[i] - outputs[m, i]) * terms[k, i]
            gradient[m, k] = total
    return gradient


@compiled
def fit_gate(
    kernels: Floats,
    design: Floats,
    y: Floats,
    bounds: Floats,
    cost: float,
    penalty: float,
    theta: Floats,
    a: Floats,
) -> tuple[Floats, float]:
    """Run BFGS on `theta`, in place, with `a` following it. Returns η and the bias."""
    flat, size, terms = theta.reshape(-1), theta.size, design.T.copy()
    inverse = np.zeros((size, size))
    gradient, change, direction = np.zeros(size), np.zeros(size), np.zeros(size)
    value, slope, length = np.inf, 0.0, 0.0
    iteration, accepted = 0, a.copy()
    while True:
        eta = gate_values(theta, terms)
        objective, bias, outputs = solve_weighted(kernels, eta, y, bounds, a, TOLERANCE)
        trial = objective / cost + 0.5 * penalty * dot(flat, flat)
        if trial > value + 1e-4 * length * slope and length > 1e-3:
            # Back off to the lowest point of the parabola through what is known.
            shorter = max(0.1 * length, -0.5 * slope * length**2 / (trial - value - slope * length))
            add_scaled(flat, shorter - length, direction)
            length = shorter
            for i in range(len(a)):  # that solution is now the nearer one
                a[i] = accepted[i]
            continue
        if value - trial <= RELATIVE_CHANGE * trial or iteration == MAX_ITERATIONS:
            return eta, bias
        value, accepted = trial, a.copy()

        raw = gate_gradient(outputs, eta, terms, a).reshape(-1)
        for k in range(size):
            current = raw[k] / cost + penalty * flat[k]
            change[k], gradient[k] = current - gradient[k], current
            direction[k] *= length
        if iteration == 0:
            for k in range(size):
                inverse[k, k] = 1.0 / max(1.0, np.sqrt(dot(gradient, gradient)))
        else:
            _update_inverse(inverse, direction, change)
        for k in range(size):
            direction[k] = -dot(inverse[k], gradient)
        slope, length = dot(direction, gradient), 1.0
        add_scaled(flat, length, direction)
        iteration += 1


def opposite_slopes(gram: Floats, design: Floats, y: Floats, bounds: Floats) -> Floats:
    """Find J's steepest way down from θ = 0, which is stationary for two copies of one kernel."""
    a = np.zeros(len(y))
    solve_svm(gram / 2, y, bounds, a, TOLERANCE)
    pulls = a[:, None] * design[:, 1:]
    slopes = np.linalg.eigh(pulls.T @ gram @ pulls).eigenvectors[:, -1]
    slopes *= np.sign(slopes[np.abs(slopes).argmax()])  # the same kernel comes first in every fit
    return np.array([[0.0, *slopes], [0.0, *-slopes]])


@compiled
def _update_inverse(inverse: Floats, step: Floats, change: Floats) -> None:
    curvature = dot(step, change)
    if curvature <= 1e-10:  # J is not convex in θ
        return
    image = np.empty(len(step))
    for k in range(len(step)):
        image[k] = dot(inverse[k], change) / curvature
    stretch = (1.0 + dot(image, change)) / curvature
    for j in range(len(step)):
        for k in range(len(step)):
            inverse[j, k] += stretch * step[j] * step[k] - image[j] * step[k] - step[j] * image[k]
