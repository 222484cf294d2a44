"""Beta-binomial tests of the balance between two alleles' reads."""

from typing import Any

import numpy as np
from scipy import special

from genestats.core.checks import Array

FEWEST_SITES = 20
_MAX_OVERDISPERSION = 0.1
_MAX_EXACT_DEPTH = 2000


def _log_pmf(k: Array, n: Any, mean: Any, overdispersion: float) -> Array:
    a, b = mean * (1 / overdispersion - 1), (1 - mean) * (1 / overdispersion - 1)
    ways = -np.log1p(n) - special.betaln(k + 1, n - k + 1)
    return ways + special.betaln(k + a, n - k + b) - special.betaln(a, b)


def fit_overdispersion(alt: Array, total: Array, null: Array) -> float:
    """Fit a mixture of balanced sites, nearly monoallelic ones, and others of any fraction."""
    from scipy.optimize import minimize

    anywhere = 1 / (total + 1)
    one_allele = sum(np.exp(_log_pmf(alt, total, mean, 0.08)) for mean in (0.08, 0.92)) / 2

    def loss(parameters: Array) -> float:
        log_overdispersion, loose, extreme = parameters
        balanced = np.exp(_log_pmf(alt, total, null, np.exp(log_overdispersion)))
        chance = (1 - extreme) * ((1 - loose) * balanced + loose * anywhere) + extreme * one_allele
        return -np.log(chance).mean()

    bounds = [(np.log(1e-5), np.log(_MAX_OVERDISPERSION)), (1e-6, 0.9), (1e-6, 0.9)]
    best = minimize(loss, [np.log(0.01), 0.1, 0.05], method="Nelder-Mead", bounds=bounds)
    return float(np.exp(best.x[0]))


def two_sided(alt: Array, total: Array, null: Array, overdispersion: float) -> Array:
    """Return twice the smaller tail."""
    if overdispersion < 1e-9:
        low, high = special.bdtr(alt, total.astype(int), null), np.ones(len(alt))
        high[alt > 0] = special.bdtrc(alt - 1, total.astype(int), null)[alt > 0]
        return np.minimum(1, 2 * np.minimum(low, high))
    size = total / (1 + (total - 1) * overdispersion) - 1
    a, b = null * size, (1 - null) * size
    low = special.betainc(a, b, np.minimum((alt + 0.5) / total, 1))
    high = special.betainc(b, a, np.minimum((total - alt + 0.5) / total, 1))
    for n in np.unique(total[total <= _MAX_EXACT_DEPTH]):
        at = np.flatnonzero(total == n)
        means, which = np.unique(null[at], return_inverse=True)
        pmf = np.exp(_log_pmf(np.arange(n + 1), n, means[:, None], overdispersion))
        count = alt[at].astype(int)
        low[at] = pmf.cumsum(axis=1)[which, count]
        high[at] = pmf[:, ::-1].cumsum(axis=1)[which, int(n) - count]
    return np.minimum(1, 2 * np.minimum(low, high))
