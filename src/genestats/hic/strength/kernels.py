"""The negative-binomial likelihood of a ratio of observed to expected counts.

The first k replicates have the log ratio delta. The others, if there are any, are the
reference: then all share a further log ratio, which is profiled out.
"""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit


@jit
def _maximum(y: Array, e: Array, alpha: float) -> tuple[float, float]:
    """Return the best common log ratio, and the log-likelihood there."""
    observed = expected = 0.0
    for r in range(len(y)):
        observed, expected = observed + y[r], expected + e[r]
    if observed == 0:
        return -np.inf, 0.0
    theta = np.log(observed / expected)
    for _ in range(100):
        score = curvature = 0.0
        for r in range(len(y)):
            mean = e[r] * np.exp(theta)
            score += (y[r] - mean) / (1 + alpha * mean)
            curvature += mean * (1 + alpha * y[r]) / (1 + alpha * mean) ** 2
        step = score / curvature
        theta += step / (1 + abs(step))
        if abs(step) < 1e-9:
            break
    return theta, _loglik(y, e, alpha, theta)


@jit
def _loglik(y: Array, e: Array, alpha: float, theta: float) -> float:
    total = 0.0
    for r in range(len(y)):
        mean = e[r] * np.exp(theta)
        total += y[r] * np.log(mean) - (y[r] + 1 / alpha) * np.log1p(alpha * mean)
    return total


@jit
def _root(y: Array, e: Array, k: int, alpha: float, delta: float, top: float, work: Array) -> float:
    """Return the root of the likelihood-ratio statistic at `delta`; the first k are raised."""
    if k == len(y):
        return np.sqrt(max(2 * (top - _loglik(y, e, alpha, delta)), 0.0))
    for r in range(len(y)):
        work[r] = e[r] * np.exp(delta) if r < k else e[r]
    return np.sqrt(max(2 * (top - _maximum(y, work, alpha)[1]), 0.0))


@jit
def fit_ratios(start: int, stop: int, y: Array, e: Array, k: int, alpha: Array, out: Array) -> None:
    """Fill `out` with delta, its variance, the top log-likelihood and the root at delta = 0."""
    work = np.empty(y.shape[1])
    for n in range(start, stop):
        delta = variance = top = 0.0
        for low, high, sign in ((0, k, 1), (k, y.shape[1], -1)):
            if low < high:
                theta, loglik = _maximum(y[n, low:high], e[n, low:high], alpha[n])
                information = 0.0
                for r in range(low, high):
                    information += 1 / (np.exp(-theta) / e[n, r] + alpha[n])
                delta, variance, top = (
                    delta + sign * theta,
                    variance + 1 / information,
                    top + loglik,
                )
        out[n, 0], out[n, 1], out[n, 2] = delta, variance, top
        out[n, 3] = _root(y[n], e[n], k, alpha[n], 0.0, top, work)


@jit
def find_bounds(
    start: int,
    stop: int,
    y: Array,
    e: Array,
    k: int,
    alpha: Array,
    fits: Array,
    critical: Array,
    out: Array,
) -> None:
    """Fill `out` with the two values of delta at which the root reaches `critical`."""
    work = np.empty(y.shape[1])
    for n in range(start, stop):
        delta, top = fits[n, 0], fits[n, 2]
        for end in range(2):
            side = 2.0 * end - 1
            out[n, end] = side * np.inf
            if np.isnan(delta) or delta == side * np.inf:
                continue
            near, step = (delta, np.sqrt(fits[n, 1])) if np.isfinite(delta) else (-40 * side, 2.0)
            far, below, above = near, -critical[n], -critical[n]
            while above < 0 and abs(far) < 200:
                near, below, far = far, above, far + side * step * critical[n]
                above = _root(y[n], e[n], k, alpha[n], far, top, work) - critical[n]
            if above < 0:
                continue
            for _ in range(100):  # the Illinois form of false position
                guess = (near * above - far * below) / (above - below)
                miss = _root(y[n], e[n], k, alpha[n], guess, top, work) - critical[n]
                near, below = (far, above) if miss * above < 0 else (near, below / 2)
                far, above = guess, miss
                if abs(miss) < 1e-7:
                    break
            out[n, end] = far
