"""Compiled reading of likelihood curves that are known at a few points each.

Row ``i`` of `z` and `values` holds ``used[i]`` points in rising order. Between two points the curve
is the polynomial through the six nearest, and its distance from the cubic bounds its error.
"""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit

DEPTH = 9.0  # the curve is resolved this far below its maximum
TOLERANCE = 0.01
_CLIFF = 1e4  # stands in for the distance down to a likelihood of zero


@jit
def _local(z: Array, values: Array, n: int, at: int, top: float, poly: Array) -> None:
    """Fill `poly` with nodes and Newton coefficients, nearest the interval after `at` first."""
    lo, hi, middle = at, at + 1, (z[at] + z[at + 1]) / 2
    for m in range(6):
        pick = at + m
        if m >= 2:
            if hi == n - 1 or (lo > 0 and middle - z[lo - 1] < z[hi + 1] - middle):
                pick = lo = lo - 1
            else:
                pick = hi = hi + 1
        poly[0, m] = z[pick]
        poly[1, m] = values[pick] - top if values[pick] > -np.inf else -_CLIFF
    for order in range(1, 6):
        for m in range(5, order - 1, -1):
            poly[1, m] = (poly[1, m] - poly[1, m - 1]) / (poly[0, m] - poly[0, m - order])


@jit
def _at(poly: Array, terms: int, x: float) -> float:
    value = poly[1, terms - 1]
    for m in range(terms - 2, -1, -1):
        value = value * (x - poly[0, m]) + poly[1, m]
    return value


@jit
def unresolved(z: Array, values: Array, used: Array) -> Array:
    """Mark the intervals that matter and whose interpolation is in doubt."""
    marks, poly = np.zeros(z.shape, np.bool_), np.empty((2, 6))
    for i in range(len(z)):
        top = -np.inf
        for at in range(used[i]):
            top = max(top, values[i, at])
        for at in range(used[i] - 1):
            if top == -np.inf:
                marks[i, at] = used[i] < 40
                continue
            ends = max(values[i, at], values[i, at + 1]) - top
            if ends == -np.inf:
                continue
            _local(z[i], values[i], used[i], at, top, poly)
            middle = (z[i, at] + z[i, at + 1]) / 2
            fine, rough = _at(poly, 6, middle), _at(poly, 4, middle)
            height = max(ends, min(fine, rough))
            if height > -DEPTH:
                error = max(abs(fine - rough), abs(fine - _at(poly, 5, middle)))
                marks[i, at] = error > TOLERANCE * (1 - min(height, 0.0))
    return marks


@jit
def summarise(z: Array, values: Array, used: Array, drops: Array) -> Array:
    """Return each curve's maximiser, maximum, curvature, and lower and upper ends by drop."""
    out, poly = np.full((len(z), 3 + 2 * len(drops)), np.nan), np.empty((2, 6))
    for i in range(len(z)):
        x, y, n, best = z[i], values[i], used[i], 0
        for at in range(n):
            best = at if y[at] > y[best] else best
        top = y[best]
        out[i, 1] = top
        if top == -np.inf:
            continue
        peak, gain, home = x[best], 0.0, min(best, n - 2)
        for at in range(max(best - 1, 0), min(best + 1, n - 1)):
            _local(x, y, n, at, top, poly)
            a, b = x[at], x[at + 1]
            for _ in range(45):
                third = (b - a) * 0.4
                if _at(poly, 6, a + third) < _at(poly, 6, b - third):
                    a += third
                else:
                    b -= third
            if _at(poly, 6, a) > gain:
                peak, gain, home = a, _at(poly, 6, a), at
        _local(x, y, n, home, top, poly)
        h = (x[home + 1] - x[home]) * 1e-2
        out[i, 0], out[i, 1] = peak, top + gain
        out[i, 2] = (2 * gain - _at(poly, 6, peak - h) - _at(poly, 6, peak + h)) / h**2
        for column in range(2 * len(drops)):
            level, upward = gain - drops[column % len(drops)], column >= len(drops)
            inside, at = peak, home
            for j in range(n):
                if y[j] - top >= level and (x[j] >= inside if upward else x[j] <= inside):
                    inside, at = x[j], j if upward else j - 1
            if 0 <= at < n - 1:
                _local(x, y, n, at, top, poly)
                outside = x[at + 1] if upward else x[at]
                for _ in range(30):
                    middle = (inside + outside) / 2
                    if _at(poly, 6, middle) >= level:
                        inside = middle
                    else:
                        outside = middle
            out[i, 3 + column] = inside
    return out
