"""Where the good values of a metric end, judged from the values alone. High is good here."""

from typing import NamedTuple

import numpy as np

from genestats.core.checks import Array
from genestats.stats import find_gap

_LEAST_GOOD_SHARE = 0.15  # of the records, for a majority to be failed
_LEAST_WIDTH = 0.1  # of the good values' interquartile range
_CLIFF_LOG_P = -30.0  # far past what a heavy tail gives
_CLIFF_NEIGHBOURS, _CLIFF_FAILURES, _CLIFF_SPACINGS = 20, 5, 3


class Edge(NamedTuple):
    """The best failing value and the worst passing one."""

    bad: float
    good: float


def find_edge(quality: Array, alpha: float, *, majority: bool) -> Edge | None:
    """Return the gap next to the good values, or None.

    The search repeats, since failures can be of two kinds. With `majority`, most may have failed.
    """
    values, edge = np.sort(quality[~np.isnan(quality)]), None
    while found := _gap(values, "low", 2, alpha) or _cliff(values):
        values, edge = values[values >= found.good], found
    if edge is None and majority:
        return _gap(values, "high", max(2, int(_LEAST_GOOD_SHARE * len(values))), alpha)
    return edge


def _gap(values: Array, side: str, min_size: int, alpha: float) -> Edge | None:
    gap = find_gap(values, side=side, min_size=min_size, alpha=alpha)
    return _if_wide(Edge(gap.lower, gap.upper), values) if gap.found else None


def _cliff(values: Array) -> Edge | None:
    """Find failures too scattered for `find_gap`, below good values that start abruptly.

    The gap must dwarf the spacing of the good values next to it, and be several times the mean
    spacing of the failures, which a tail that merely thins out is not.
    """
    n, spacings = len(values), np.diff(values)
    n_bad = np.arange(_CLIFF_FAILURES, min(n // 2, n - 2 * _CLIFF_NEIGHBOURS))
    if not (len(n_bad) and spacings.any()):
        return None
    step = spacings[spacings > 0].min()  # of rounding
    width = spacings[n_bad - 1] - step
    neighbours = np.clip(n_bad, _CLIFF_NEIGHBOURS, (n - n_bad) // 2)
    span = values[n_bad + neighbours] - values[n_bad] + step
    log_p = -neighbours * np.log1p(np.maximum(width, 0) / span)
    log_p[width < _CLIFF_SPACINGS * (values[n_bad - 1] - values[0]) / (n_bad - 1)] = 0
    at = n_bad[log_p.argmin()]
    return (
        _if_wide(Edge(values[at - 1], values[at]), values) if log_p.min() < _CLIFF_LOG_P else None
    )


def _if_wide(edge: Edge, values: Array) -> Edge | None:
    """Pass over a gap that is clear only because there are very many records."""
    spread = np.ptp(np.quantile(values[values >= edge.good], [0.25, 0.75]))
    return edge if edge.good - edge.bad >= _LEAST_WIDTH * spread else None
