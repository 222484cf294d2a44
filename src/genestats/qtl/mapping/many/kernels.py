"""The mixed model of many traits, in the basis where their covariances are diagonal.

A missing value is fitted by a covariate of its own, which is the same as leaving the individual
out, so all traits share one decomposition. `covariates` has a row for each real covariate and each
individual's indicator, and ``chosen[trait, :count[trait]]`` are a trait's rows of it.
"""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit

_PRECISION = 1e-7
_GOLDEN = 0.381966
_SINGULAR = 1e-6  # a pivot under this share of its column's length is left to the exact method


@jit(reorder=True)
def fit_nulls(
    low: int,
    high: int,
    spectrum: Array,
    grid: Array,
    covariates: Array,
    n_shared: int,
    chosen: Array,
    count: Array,
    traits: Array,
    heritability: Array,
    factors: Array,
    rss: Array,
) -> None:
    """Find each trait's REML heritability, and turn its row of `traits` into weighted residuals.

    The `grid` is searched with missing values filled in, and the exact likelihood from there.
    `factors` gets the Cholesky factors of the covariates' information. `rss` is NaN on failure.
    """
    n = traits.shape[1]
    factor, work = np.empty((chosen.shape[1] + 1, chosen.shape[1] + 1)), np.empty((2, n))
    for t in range(low, high):
        y, own = traits[t], chosen[t, : count[t]]
        best, lowest = 0, np.inf
        for g in range(len(grid)):
            cost = _cost(grid[g], spectrum, covariates, own[:n_shared], y, factor, work)
            if cost < lowest:
                best, lowest = g, cost
        h = _descend(best, grid, spectrum, covariates, own, y, factor, work)
        cost, q = _cost(h, spectrum, covariates, own, y, factor, work), len(own)
        heritability[t], rss[t] = h, factor[q, q] ** 2 if np.isfinite(cost) else np.nan
        beta = factor[q]
        for a in range(q - 1, -1, -1):
            for b in range(a + 1, q):
                beta[a] -= factor[b, a] * beta[b]
            beta[a] /= factor[a, a]
            for b in range(a + 1):
                factors[t, a, b] = factor[a, b]
            for i in range(n):
                y[i] -= beta[a] * covariates[own[a], i]
        for i in range(n):
            y[i] *= work[0, i]


@jit
def _descend(
    at: int,
    grid: Array,
    spectrum: Array,
    covariates: Array,
    own: Array,
    y: Array,
    factor: Array,
    work: Array,
) -> float:
    """Walk down the grid from a point, then close in on the minimum by parabolas."""
    if len(grid) == 1:
        return grid[0]
    costs = np.full(len(grid), np.nan)
    while True:
        left, right, best = max(at - 1, 0), min(at + 1, len(grid) - 1), at
        for g in range(left, right + 1):
            if np.isnan(costs[g]):
                costs[g] = _cost(grid[g], spectrum, covariates, own, y, factor, work)
        for g in range(left, right + 1):
            best = g if costs[g] < costs[best] else best
        if best == at:
            break
        at = best
    if at in (left, right) or not np.isfinite(costs[at]):
        return grid[at]
    lower, upper = grid[left], grid[right]
    x, v, w, fx, fv, fw = grid[at], lower, upper, costs[at], costs[left], costs[right]
    for _ in range(60):  # x is the best point so far, and v and w the next best
        p, q = (x - v) * (fx - fw), (x - w) * (fx - fv)
        new = x - ((x - v) * p - (x - w) * q) / (2 * (p - q))
        if abs(new - x) < _PRECISION or upper - lower < _PRECISION:
            return new if lower < new < upper else x
        if not lower < new < upper:
            new = x + _GOLDEN * (upper - x if upper - x > x - lower else lower - x)
        cost = _cost(new, spectrum, covariates, own, y, factor, work)
        if cost < fx:
            x, fx, new, cost = new, cost, x, fx
        lower, upper = (new, upper) if new < x else (lower, new)
        if fv > fw:
            v, fv = new, cost
        else:
            w, fw = new, cost
    return x


@jit(reorder=True)
def _cost(
    h: float, spectrum: Array, covariates: Array, own: Array, y: Array, factor: Array, work: Array
) -> float:
    """Return minus twice the REML log-likelihood, and factor the products of covariates and y."""
    n, q, weights, weighted, cost = len(y), len(own), work[0], work[1], 0.0
    for i in range(n):
        weights[i] = 1 / (h * spectrum[i] + 1 - h)
    for first in range(0, n, 32):
        product = 1.0
        for weight in weights[first : first + 32]:
            product *= weight
        cost -= np.log(product)
    for a in range(q + 1):
        row = y if a == q else covariates[own[a]]
        for i in range(n):
            weighted[i] = weights[i] * row[i]
        for b in range(a + 1):
            other, whole = y if b == q else covariates[own[b]], 0.0
            for i in range(n):
                whole += weighted[i] * other[i]
            left = whole
            for c in range(b):
                left -= factor[a, c] * factor[b, c]
            if b == a and not left > _SINGULAR * whole:
                return np.inf
            factor[a, b] = left / factor[b, b] if b < a else np.sqrt(left)
        cost += 2 * np.log(factor[a, a]) * (n - q if a == q else 1)
    return cost


@jit(reorder=True)
def explained(
    low: int,
    high: int,
    scores: Array,
    products: Array,
    overlaps: Array,
    mixture: Array,
    chosen: Array,
    count: Array,
    factors: Array,
    out: Array,
) -> None:
    """Write the sum of squares that each position explains of each trait; NaN if ill-conditioned.

    A trait's weights are a `mixture` of a few patterns. Under each pattern, `products` has those
    among a position's columns, and `overlaps` those with each covariate. Positions are the last
    axis throughout, so that the small factorisations run side by side.
    """
    width, size = scores.shape[1:]
    negated = np.empty(chosen.shape[1])
    removed = np.empty((chosen.shape[1], width * size))
    flat, floor = np.empty(products.shape[1]), np.empty(size)
    gram = flat.reshape(-1, size)
    for t in range(low, high):
        q = count[t]
        for j in range(q):
            removed[j].fill(0.0)
            _add_rows(removed[j], mixture[t], overlaps[chosen[t, j]])
            for k in range(j):
                negated[k] = -factors[t, j, k]
            _add_rows(removed[j], negated[:j], removed)
            scale = 1 / factors[t, j, j]
            for i in range(width * size):
                removed[j, i] *= scale
        flat.fill(0.0)
        _add_rows(flat, mixture[t], products)
        total = out[t]
        total.fill(0.0)
        for a in range(width):
            base, score = a * (a + 1) // 2, scores[t, a]
            for i in range(size):
                floor[i] = _SINGULAR * gram[base + a, i]
            for b in range(a + 1):
                entry, above = gram[base + b], b * (b + 1) // 2
                for j in range(q):
                    one, other = removed[j, a * size : (a + 1) * size], removed[j, b * size :]
                    for i in range(size):
                        entry[i] -= one[i] * other[i]
                for c in range(b):
                    one, other = gram[base + c], gram[above + c]
                    for i in range(size):
                        entry[i] -= one[i] * other[i]
                if b < a:
                    inverse, solved = gram[above + b], scores[t, b]
                    for i in range(size):
                        entry[i] *= inverse[i]
                        score[i] -= entry[i] * solved[i]
            pivot = gram[base + a]
            for i in range(size):
                unusable = np.nan if floor[i] > 0 else 0.0  # a column of zeros adds nothing
                pivot[i] = 1 / np.sqrt(pivot[i]) if pivot[i] > floor[i] else unusable
                score[i] *= pivot[i]
                total[i] += score[i] * score[i]


@jit(reorder=True)
def _add_rows(target: Array, weights: Array, matrix: Array) -> None:
    """Add a matrix's first rows, weighted, to `target`: four at a time, to save passes over it."""
    whole = len(weights) // 4 * 4
    for k in range(0, whole, 4):
        a, b, c, d = matrix[k], matrix[k + 1], matrix[k + 2], matrix[k + 3]
        wa, wb, wc, wd = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for i in range(len(target)):
            target[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
    for k in range(whole, len(weights)):
        a, wa = matrix[k], weights[k]
        for i in range(len(target)):
            target[i] += wa * a[i]
