"""Confidence limits for one binomial proportion."""

import numpy as np
from scipy import special

from genestats.core.intervals import Interval, critical_value, wilson_limits

METHODS = ("wilson", "clopper-pearson", "blaker", "sterne", "wald")

_GRID_POINTS = 64
_ZOOMS = 5
_SPAN_SD = 12


def binomial_interval(successes: int, n: int, level: float, method: str = "wilson") -> Interval:
    """Return the limits by one of `METHODS`. Wald's may lie outside 0 to 1.

    >>> [round(limit, 4) for limit in binomial_interval(23, 150, 0.95)]
    [0.1044, 0.2196]
    """
    rate, z = successes / n, critical_value(level)
    if method == "wald":
        half = z * np.sqrt(rate * (1 - rate) / n)
        return Interval(float(rate - half), float(rate + half))
    lower, upper = (_lower_limit(k, n, level, method) for k in (successes, n - successes))
    return Interval(lower, 1 - upper)


def _lower_limit(k: int, n: int, level: float, method: str) -> float:
    if k == 0:
        return 0.0
    if method == "wilson":
        return float(wilson_limits(k / n, n, level)[0])
    if method == "clopper-pearson":
        return float(special.betaincinv(k, n - k + 1, (1 - level) / 2))
    # These p-values are not monotone in the rate, so each zoom keeps the first rate accepted.
    low, high = special.betaincinv(k, n - k + 1, (1 - level) / 50), k / n
    for _ in range(_ZOOMS):
        grid = np.linspace(low, high, _GRID_POINTS)
        accepted = (i for i, rate in enumerate(grid) if _pvalue(k, n, rate, method) > 1 - level)
        first = max(next(accepted, _GRID_POINTS - 1), 1)
        low, high = grid[first - 1], grid[first]
    return float(high)


def _pvalue(k: int, n: int, rate: float, method: str) -> float:
    """Sum the outcomes no likelier than `k` (Sterne), or with no heavier a tail (Blaker)."""
    if rate >= 1:
        return 1.0
    reach = _SPAN_SD * (np.sqrt(n * rate * (1 - rate)) + 1)
    x = np.arange(max(int(min(n * rate - reach, k)), 0), min(int(max(n * rate + reach, k)), n) + 1)
    log_ways = -np.log(n + 1) - special.betaln(x + 1, n - x + 1)
    mass = np.exp(log_ways + x * np.log(rate) + (n - x) * np.log1p(-rate))
    score = mass if method == "sterne" else np.minimum(mass.cumsum(), mass[::-1].cumsum()[::-1])
    return float(mass[score <= score[k - x[0]] * (1 + 1e-9)].sum())
