"""Logistic regression at each position of a scan."""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit

_MOST_STEPS = 100
_GAIN_LEFT = 1e-6  # in log-likelihood; Newton's own estimate of it is then added
_COLLINEAR = 1e-13


@jit(reorder=True)
def best_logliks(
    low: int,
    high: int,
    units: Array,
    basis: Array,
    y: Array,
    weights: Array,
    start: Array,
    out: Array,
) -> None:
    """Write the highest log-likelihood with each position's `units` beside the covariates' `basis`.

    Newton's method begins at the linear predictor `start`. Where a genotype separates the trait,
    the coefficients diverge while the log-likelihood converges.
    """
    n, p = len(y), len(basis) + units.shape[1]
    x, information, score = np.empty((p, n)), np.empty((p, p)), np.empty(p)
    eta, step, scaled = np.empty(n), np.empty(n), np.empty(n)
    residual, variance = np.empty(n), np.empty(n)
    residual0, variance0 = np.empty(n), np.empty(n)
    loglik0 = _evaluate(start, y, weights, residual0, variance0)
    for at in range(low, high):
        for a in range(p):
            source = basis[a] if a < len(basis) else units[at, a - len(basis)]
            for i in range(n):
                x[a, i] = source[i]
        for i in range(n):
            eta[i], residual[i], variance[i] = start[i], residual0[i], variance0[i]
        loglik = loglik0
        for _ in range(_MOST_STEPS):
            for a in range(p):
                total = 0.0
                for i in range(n):
                    scaled[i] = x[a, i] * variance[i]
                    total += x[a, i] * residual[i]
                score[a] = total
                for b in range(a + 1):
                    total = 0.0
                    for i in range(n):
                        total += scaled[i] * x[b, i]
                    information[a, b] = total
            gain = _solve(information, score)
            if gain < _GAIN_LEFT:
                loglik += gain
                break
            step.fill(0.0)
            for a in range(p):
                for i in range(n):
                    step[i] += score[a] * x[a, i]
            size, before = 1.0, loglik
            for _ in range(40):
                for i in range(n):
                    scaled[i] = eta[i] + size * step[i]
                loglik = _evaluate(scaled, y, weights, residual, variance)
                if loglik >= before:
                    break
                size /= 2
            if not loglik > before:
                loglik = before
                break
            eta, scaled = scaled, eta
        out[at] = loglik


@jit(reorder=True)
def _evaluate(eta: Array, y: Array, weights: Array, residual: Array, variance: Array) -> float:
    """Return the log-likelihood, and write its derivatives. No weights means equal ones."""
    for i in range(len(y)):
        variance[i] = np.exp(-abs(eta[i]))
    loglik = 0.0
    if len(weights):
        for i in range(len(y)):
            loglik -= weights[i] * np.log1p(variance[i])
    else:  # one logarithm serves many factors, each from 1 to 2
        for first in range(0, len(y), 512):
            product = 1.0
            for odds in variance[first : first + 512]:
                product *= 1 + odds
            loglik -= np.log(product)
    for i in range(len(y)):
        weight = weights[i] if len(weights) else 1.0
        larger = 1 / (1 + variance[i])
        smaller = variance[i] * larger
        loglik += weight * (y[i] * eta[i] - max(eta[i], 0.0))
        residual[i] = weight * (y[i] - (larger if eta[i] > 0 else smaller))
        variance[i] = weight * larger * smaller
    return loglik


@jit(reorder=True)
def _solve(matrix: Array, vector: Array) -> float:
    """Turn a score into Newton's step by Cholesky's method, and return the gain promised."""
    p, gain = len(vector), 0.0
    for a in range(p):
        floor = _COLLINEAR * matrix[a, a]
        for b in range(a + 1):
            value = matrix[a, b]
            for c in range(b):
                value -= matrix[a, c] * matrix[b, c]
            if b < a:
                matrix[a, b] = value * matrix[b, b]
                vector[a] -= matrix[a, b] * vector[b]
            else:  # the diagonal holds the pivot's inverse, or 0 for a redundant column
                matrix[a, a] = value**-0.5 if value > floor else 0.0
        vector[a] *= matrix[a, a]
        gain += vector[a] ** 2 / 2
    for a in range(p - 1, -1, -1):
        for b in range(a + 1, p):
            vector[a] -= matrix[b, a] * vector[b]
        vector[a] *= matrix[a, a]
    return gain
