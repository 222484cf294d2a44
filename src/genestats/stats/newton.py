"""Many small maximisations at once. A bootstrap is too many fits for an optimiser's overhead."""

from collections.abc import Callable

import numpy as np

from genestats.core.checks import Array

_H = 1e-3
_MAX_STEP = 1.5
_STEP_SIZES = np.array([1.0, 0.3, 0.05])[:, None, None]


def maximise(
    objective: Callable[[Array, Array], Array],
    start: Array,
    *,
    tolerance: float = 1e-7,
    max_iterations: int = 80,
) -> tuple[Array, Array, Array]:
    """Run Newton's method on each row of `start`; return the points, values and convergence.

    ``objective(x, rows)`` takes points x rows x parameters, and returns points x rows.
    """
    x, (n, size) = start.copy(), start.shape
    i, j = np.triu_indices(size, 1)
    basis = np.eye(size) * _H
    diagonals = basis[i] + basis[j]
    offsets = np.r_[np.zeros((1, size)), basis, -basis, diagonals, -diagonals][:, None]
    value, converged, rows = np.full(n, np.nan), np.zeros(n, bool), np.arange(n)
    for _ in range(max_iterations):
        if not len(rows):
            break
        with np.errstate(all="ignore"):
            values = objective(x[rows] + offsets, rows).T
        finite = np.isfinite(values).all(axis=1)
        rows, values = rows[finite], values[finite]
        value[rows] = values[:, 0]
        up, down, both_up, both_down = np.split(
            values[:, 1:] - values[:, :1], np.cumsum([size, size, len(i)]), axis=1
        )
        gradient, bend = (up - down) / (2 * _H), up + down
        hessian = bend[:, None] * np.eye(size)
        hessian[:, i, j] = hessian[:, j, i] = (both_up + both_down - bend[:, i] - bend[:, j]) / 2
        curvature, axes = np.linalg.eigh(hessian / _H**2)
        slope = np.einsum("rpa,rp->ra", axes, gradient)
        along = np.clip(slope / np.maximum(np.abs(curvature), 1e-9), -_MAX_STEP, _MAX_STEP)
        trials = x[rows] + _STEP_SIZES * np.einsum("rpa,ra->rp", axes, along)
        with np.errstate(all="ignore"):
            gains = np.nan_to_num(objective(trials, rows) - value[rows], nan=-np.inf)
        best, gain = gains.argmax(axis=0), gains.max(axis=0)
        x[rows[gain > 0]] = trials[best, np.arange(len(rows))][gain > 0]
        value[rows] += np.maximum(gain, 0)
        done = gain < tolerance
        converged[rows[done]] = (slope * along).sum(axis=1)[done] < 0.01
        rows = rows[~done]
    return x, value, converged
