"""Searches in one dimension: a minimum, a root, and the ends of a profile interval."""

from collections.abc import Callable

import numpy as np

from genestats.core.checks import Array

PRECISION = 1e-7
# Densest at the ends, where a curve is steep. A point just inside each shows whether it is best.
GRID = np.sort(np.r_[np.sin(np.linspace(0, np.pi / 2, 21)) ** 2, PRECISION, 1 - PRECISION])
_ZOOM = np.linspace(0, 1, 21)[:, None]


def minimum(
    cost: Callable[[float], float], bounds: tuple[float, float], tolerance: float = 1.5e-8
) -> float:
    """Return where a function with one valley is lowest, by Brent's method."""
    from scipy.optimize import minimize_scalar

    return float(minimize_scalar(cost, bounds=bounds, options={"xatol": tolerance}).x)


def crossing(
    excess: Callable[[float], float],
    start: float,
    edge: float,
    *,
    steps: int = 1,
    tolerance: float = 2e-12,
) -> float:
    """Return the first place from `start` where `excess` rises past zero, or else `edge`.

    With `excess` a deviance less its critical value, that is one end of a profile interval. A
    curve that may cross more than once is looked at in several `steps`.

    >>> round(crossing(lambda x: x**2 - 4, 0, 10), 6), crossing(lambda x: x**2 - 4, 0, -1)
    (2.0, -1.0)
    """
    from scipy.optimize import brentq

    outside = next((x for x in np.linspace(start, edge, steps + 1)[1:] if excess(x) > 0), None)
    if outside is None:
        return float(edge)
    return float(start) if excess(start) >= 0 else brentq(excess, start, outside, xtol=tolerance)


def grid_minimum(cost: Callable[[Array], Array], upper: float, *, pole: bool) -> Array:
    """Minimise many curves from 0 to `upper` at once, on finer and finer grids.

    `cost` maps points by curves to their heights. With `pole`, a fall that goes on to `upper` is
    taken for a singularity, not a minimum.
    """
    points = GRID[:, None] * upper
    heights = cost(points)
    if pole:
        falling = np.diff(heights, axis=0) < 0
        to_pole = np.logical_and.accumulate(falling[::-1])[::-1]
        heights[1:][to_pole & ~falling.all(axis=0)] = np.inf
    while True:
        near = (heights.argmin(axis=0) + np.array([[-1], [0], [1]])).clip(0, len(points) - 1)
        low, best, high = np.take_along_axis(points, near, axis=0)
        if (high - low).max() < 2 * PRECISION:
            return np.where(best < PRECISION, 0, np.where(high == upper, high, best))
        points = low * (1 - _ZOOM) + high * _ZOOM
        heights = cost(points)
