"""An exact active-set solver for the lasso (Osborne, Presnell and Turlach 2000).

With far more features than samples, coordinate descent crawls at small penalties. This solver
keeps a Cholesky factor of the active features, never more than there are samples, and ends at the
minimum.
"""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit

_DEPENDENT = 1e-11


@jit(reorder=True)
def _dot(a: Array, b: Array, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total


@jit
def _forward(factor: Array, k: int, vector: Array) -> None:
    for i in range(k):
        vector[i] = (vector[i] - _dot(factor[i], vector, i)) / factor[i, i]


@jit
def _backward(factor: Array, k: int, vector: Array) -> None:
    for i in range(k - 1, -1, -1):
        vector[i] /= factor[i, i]
        for j in range(i):
            vector[j] -= factor[i, j] * vector[i]


@jit
def _advance(
    factor: Array, active: Array, signs: Array, beta: Array, k: int, step: Array, reach: float
) -> tuple[float, int]:
    """Move up to `reach` along `step`, and drop the first coefficient that reaches zero."""
    leaving = -1
    for i in range(k):
        if step[i] * signs[i] < 0 and -beta[i] / step[i] < reach:
            reach, leaving = -beta[i] / step[i], i
    if np.isinf(reach):
        return reach, k
    for i in range(k):
        beta[i] += reach * step[i]
    if leaving < 0:
        return reach, k
    for i in range(leaving, k - 1):
        active[i], signs[i], beta[i] = active[i + 1], signs[i + 1], beta[i + 1]
        for j in range(i + 2):
            factor[i, j] = factor[i + 1, j]
    for i in range(leaving, k - 1):  # Givens rotations make the factor triangular again
        length = np.hypot(factor[i, i], factor[i, i + 1])
        c, s = factor[i, i] / length, factor[i, i + 1] / length
        for j in range(i, k - 1):
            a, b = factor[j, i], factor[j, i + 1]
            factor[j, i], factor[j, i + 1] = c * a + s * b, c * b - s * a
    return reach, k - 1


@jit
def _project(features: Array, factor: Array, active: Array, k: int, new: int, out: Array) -> float:
    """Put a feature's row of the factor in `out`, and return the squared length that is left."""
    n = features.shape[1]
    for i in range(k):
        out[i] = _dot(features[active[i]], features[new], n)
    _forward(factor, k, out)
    return _dot(features[new], features[new], n) - _dot(out, out, k)


@jit
def descend(
    features: Array,
    y: Array,
    penalty: float,
    limit: float,
    candidates: Array,
    factor: Array,
    active: Array,
    signs: Array,
    beta: Array,
    k: int,
    residual: Array,
) -> int:
    """Minimise ``|y - features.T @ b|^2 / 2 + penalty * |b|_1`` over the candidate rows.

    It starts from the `k` coefficients in `active`, `signs`, `beta` and `factor`, updates those
    and `residual`, and returns the new k. A feature enters while its correlation exceeds `limit`.
    """
    n = len(y)
    work = np.empty(len(active))
    for _ in range(50 * n + 1000):
        for j in range(n):
            residual[j] = y[j]
        for i in range(k):
            for j in range(n):
                residual[j] -= beta[i] * features[active[i], j]
        for i in range(k):
            work[i] = _dot(features[active[i]], residual, n) - penalty * signs[i]
        _forward(factor, k, work)
        _backward(factor, k, work)
        before = k
        k = _advance(factor, active, signs, beta, k, work, 1.0)[1]
        if k < before:
            continue
        for i in range(k):
            for j in range(n):
                residual[j] -= work[i] * features[active[i], j]
        new, strongest = -1, limit
        for feature in candidates:
            correlation = _dot(features[feature], residual, n)
            if abs(correlation) > abs(strongest):
                new, strongest = feature, correlation
        if new < 0:
            break
        sign, size = np.sign(strongest), 0.0
        left = _project(features, factor, active, k, new, work)
        if left <= _DEPENDENT * _dot(features[new], features[new], n) or k == len(active):
            # The active features span the new one: trade them for it, at no change in the fit.
            _backward(factor, k, work)
            for i in range(k):
                work[i] *= -sign
            size, k = _advance(factor, active, signs, beta, k, work, np.inf)
            left = _project(features, factor, active, k, new, work)
            if np.isinf(size) or left <= 0:
                break
        for i in range(k):
            factor[k, i] = work[i]
        factor[k, k] = np.sqrt(left)
        active[k], signs[k], beta[k] = new, sign, sign * size
        k += 1
    return k
