"""The tail of a weighted sum of chi-squared variables, each on one degree of freedom."""

from typing import Any

import numpy as np

from genestats.core.checks import Array

_STEP = 0.1
_NODES = np.arange(0, 20, _STEP)


def quadratic_tail(values: Any, weights: Array) -> Array:
    """Return the chance of exceeding each value, to about eight digits however small it is.

    The Laplace transform is inverted along a hyperbola through its saddlepoint, where the
    trapezoid rule converges geometrically. The weights must be positive.

    >>> np.log(quadratic_tail(200.0, np.ones(2))).round(6)
    array([-100.])
    """
    q = np.maximum(np.atleast_1d(values) / weights.max(), 1e-12)[:, None]
    weights = weights / weights.max()
    low, high = np.zeros(q.shape), np.full(q.shape, 0.5)
    for _ in range(45):
        centre = (low + high) / 2
        terms = weights / (1 - 2 * centre * weights)
        rising = terms.sum(axis=1, keepdims=True) - q - 1 / centre > 0
        low, high = np.where(rising, low, centre), np.where(rising, centre, high)
    width = (2 * np.square(terms).sum(axis=1, keepdims=True) + centre**-2) ** -0.5
    t = centre + width * ((np.cosh(_NODES) - 1) / 2 + 1j * np.sinh(_NODES))
    exponent = -t * q - sum(np.log(1 - 2 * t * weight) for weight in weights) / 2
    heights = (np.exp(exponent) / t * width * (np.sinh(_NODES) / 2 + 1j * np.cosh(_NODES))).imag
    return ((heights.sum(axis=1) - heights[:, 0] / 2) * _STEP / np.pi).clip(0, 1)
