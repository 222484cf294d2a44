"""Robust rank aggregation (Kolde et al. 2012; Li et al. 2014), with exact p-values."""

import numpy as np
from scipy import special

from genestats.core.checks import Array

_GRID_TERMS = 2_000_000
_MAX_GRID = 1500
_MIN_GRID = 12
_TINY = 1e-300


def aggregate(u: Array, genes: Array, alpha: float) -> tuple[Array, Array]:
    """Return each gene's score and p-value, from its guides' ranks `u` between 0 and 1.

    The score is the least chance of the gene's i-th smallest rank being so small, over the ranks
    up to `alpha`; the first always counts. `genes` holds the codes 0, 1, 2 and so on.
    """
    order = np.lexsort((u, genes))
    u, genes = u[order], genes[order]
    sizes = np.bincount(genes)
    starts = np.cumsum(sizes) - sizes
    i = np.arange(len(u)) - starts[genes] + 1
    chances = np.where((u <= alpha) | (i == 1), special.betainc(i, sizes[genes] - i + 1, u), 1.0)
    score, pvalue = np.minimum.reduceat(chances, starts), np.empty(len(sizes))
    for n in np.unique(sizes):
        pvalue[sizes == n] = _pvalues(np.maximum(score[sizes == n], _TINY), int(n), alpha)
    return score, pvalue


def _pvalues(scores: Array, n: int, alpha: float) -> Array:
    """Evaluate the tail at the scores themselves, or at many of them and interpolate between."""
    known = np.unique(scores)
    limit = int(np.clip(_GRID_TERMS // n**2, _MIN_GRID, _MAX_GRID))
    if len(known) > limit:
        known = known[np.unique(np.geomspace(1, len(known), limit).round().astype(int) - 1)]
    return np.exp(np.interp(np.log(scores), np.log(known), np.log(null_tail(known, n, alpha))))


def null_tail(scores: Array, n: int, alpha: float) -> Array:
    """Return the chance that n uniform ranks score this low or lower.

    That is the chance that some i-th smallest rank lies under its bound. If the last to do so is
    the j-th, exactly j ranks lie under that bound, and are uniform there. So the chance that i
    is the last is the chance of exactly i ranks under its bound, less the share due to later j.
    """
    i = np.arange(1, n + 1)[:, None]
    bounds = special.betaincinv(i, n - i + 1, scores)
    bounds[1:] = np.minimum(bounds[1:], alpha)
    bounds = np.maximum.accumulate(np.maximum(np.nan_to_num(bounds), _TINY), axis=0)
    last = _binomial(i, n, bounds)
    for j in range(n, 1, -1):
        last[: j - 1] -= last[j - 1] * _binomial(i[: j - 1], j, bounds[: j - 1] / bounds[j - 1])
    return np.clip(last.sum(axis=0), scores * (scores < 1e-250) + _TINY, 1)


def _binomial(k: Array, n: int, p: Array) -> Array:
    ways = special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
    return np.exp(ways + special.xlogy(k, p) + special.xlog1py(n - k, -p))
