"""Variances shrunk towards those of many like things, by empirical Bayes (Smyth 2004)."""

import numpy as np
from scipy import special

from genestats.core.checks import Array
from genestats.stats.search import crossing

_FEWEST_FOR_PRIOR = 20
_FEWEST_FOR_TREND = 500


def moderate(
    variance: Array, df: float, level: Array, most_df: float = np.inf
) -> tuple[Array, float]:
    """Return posterior variances and the prior's degrees of freedom.

    The prior follows a cubic in the ranks of `level`, where there are enough variances for that.
    """
    n = int((variance > 0).sum())
    if n < _FEWEST_FOR_PRIOR:
        return variance, 0.0
    ordered = np.sort(level)
    rank = np.searchsorted(ordered, level - 1e-9 * np.ptp(ordered)) / len(level) - 0.5
    prior, prior_df = fit_prior(variance, df, np.vander(rank, 4 if n >= _FEWEST_FOR_TREND else 1))
    prior_df = min(prior_df, most_df)
    return (prior_df * prior + df * variance) / (prior_df + df), prior_df


def fit_prior(variance: Array, df: float, basis: Array) -> tuple[Array, float]:
    """Fit a scaled inverse chi-square by the moments of the logs, with its scale on `basis`."""
    known = variance > 0
    n, floor = int(known.sum()), 1e-5 * np.median(variance[known])
    logs = np.log(np.maximum(variance[known], floor)) - special.digamma(df / 2) + np.log(df / 2)
    trend = basis @ np.linalg.lstsq(basis[known], logs)[0]
    spread = np.sum((logs - trend[known]) ** 2) / (n - basis.shape[1])
    excess = spread - special.polygamma(1, df / 2)
    # The prior cannot know more than all the variances together.
    half = crossing(lambda x: excess - special.polygamma(1, x), 1e-8, n * df / 2)
    return np.exp(trend + special.digamma(half) - np.log(half)), float(2 * half)
