"""P-values of score statistics that hold far into the tail, for counts and for binary outcomes.

A score is a weighted sum of independent outcomes. Where a few of them carry most of the weight, as
the carriers of a rare allele do, it is far from normal.
"""

import math

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import in_threads, jit, kernel_array

BINARY = -1.0
"""The dispersion that makes the variance ``mean + dispersion * mean**2`` a Bernoulli's."""

NORMAL_WITHIN = 2.0
"""Scores within this many standard deviations keep the normal p-value."""

_SMALL_CORRECTION = 0.1


def saddlepoint_log_pvalues(
    weights: Array, y: Array, mean: Array, dispersion: float, *, series: bool = True
) -> Array:
    """Return log two-sided p-values of the scores ``weights @ (y - mean)``, one for each row.

    The outcomes are negative binomial, Poisson at a dispersion of 0, or `BINARY`. Each tail is
    Barndorff-Nielsen's approximation. With `series`, a score that is nearly normal gets the far
    cheaper Edgeworth series, which then agrees with it to about 1%.
    """
    out = np.empty(len(weights))
    arrays = map(kernel_array, (weights, y - mean, mean))
    in_threads(
        _log_pvalues,
        len(out),
        *arrays,
        float(dispersion),
        _SMALL_CORRECTION * series,
        out,
        grain=256,
    )
    return out


@jit(reorder=True)
def _log_pvalues(
    start: int,
    stop: int,
    weights: Array,
    residual: Array,
    mean: Array,
    alpha: float,
    small: float,
    out: Array,
) -> None:
    for row in range(start, stop):
        a = weights[row]
        score = k2 = k3 = k4 = 0.0
        for i in range(len(a)):
            variance = mean[i] * (1 + alpha * mean[i])
            term = a[i] * a[i] * variance
            score += a[i] * residual[i]
            k2 += term
            k3 += term * a[i] * (1 + 2 * alpha * mean[i])
            k4 += term * a[i] * a[i] * (1 + 6 * alpha * variance)
        z, skew, kurtosis = abs(score) / math.sqrt(k2), k3 * k3 / k2**3, k4 / k2**2
        out[row] = math.log(2) + _log_upper_tail(z)
        if abs(kurtosis) * z**4 / 24 + skew * z**6 / 72 < small:
            terms = kurtosis / 24 * (z**3 - 3 * z) + skew / 72 * (z**5 - 10 * z**3 + 15 * z)
            hazard = math.exp(-z * z / 2 - _log_upper_tail(z)) / math.sqrt(2 * math.pi)
            out[row] += math.log1p(terms * hazard)
        elif z > 0.1:
            upper = _log_tail(a, 1.0, mean, alpha, abs(score), k2)
            lower = _log_tail(a, -1.0, mean, alpha, abs(score), k2)
            if max(upper, lower) > -np.inf:
                out[row] = min(max(upper, lower) + math.log1p(math.exp(-abs(upper - lower))), 0.0)


@jit
def _log_tail(a: Array, sign: float, mean: Array, alpha: float, score: float, k2: float) -> float:
    """Return the log chance that the score with the weights ``sign * a`` reaches `score`."""
    high, most, log_chance = np.inf, 0.0, 0.0  # the largest score possible, and its chance
    for i in range(len(a)):
        weight = sign * a[i]
        most -= weight * mean[i]
        if weight > 0:
            most += weight if alpha < 0 else np.inf
            if alpha > 0:
                high = min(high, math.log1p(1 / (alpha * mean[i])) / weight)
            high = min(high, 300 / weight)
    if score >= most * (1 - 1e-9):
        for i in range(len(a)):
            if sign * a[i] > 0:
                log_chance += math.log(mean[i])
            elif a[i] != 0:
                log_chance -= math.log1p(alpha * mean[i]) / alpha if alpha else mean[i]
        return log_chance if score <= most * (1 + 1e-9) else -np.inf
    low, t, second = 0.0, min(score / k2, high / 2), k2
    for _ in range(200):
        first = second = 0.0
        for i in range(len(a)):
            weight = sign * a[i]
            grown = mean[i] * math.exp(weight * t)
            tilted = grown / (1 - alpha * (grown - mean[i]))
            first += weight * (tilted - mean[i])
            second += weight * weight * tilted * (1 + alpha * tilted)
        if abs(first - score) < 1e-4 * math.sqrt(second):
            break
        low, high = (t, high) if first < score else (low, t)
        t += (score - first) / second
        if not low < t < high:
            t = (low + high) / 2 if high < np.inf else 2 * low
    cumulant = 0.0
    for i in range(len(a)):
        growth = mean[i] * math.expm1(sign * a[i] * t)
        cumulant += -math.log1p(-alpha * growth) / alpha if alpha else growth
        cumulant -= sign * a[i] * t * mean[i]
    w = math.sqrt(max(2 * (t * score - cumulant), 1e-300))
    # Near the largest score the correction diverges; Chernoff's bound holds everywhere.
    return min(_log_upper_tail(w + math.log(t * math.sqrt(second) / w) / w), -w * w / 2)


@jit
def _log_upper_tail(z: float) -> float:
    if z < 30:
        return math.log(math.erfc(z / math.sqrt(2)) / 2)
    return -z * z / 2 - math.log(z * math.sqrt(2 * math.pi)) + math.log1p(3 / z**4 - 1 / z**2)
