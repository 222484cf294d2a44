"""The far tails of the normal and t distributions, as -log10 of two-sided p-values."""

from typing import Any

import numpy as np
from scipy import special

from genestats.core.checks import Array


def neg_log10_from_z(z: Array) -> Array:
    """Return -log10 of the two-sided normal p-value, without underflow."""
    return -(np.log(2) + special.log_ndtr(-np.abs(z))) / np.log(10)


def z_from_neg_log10(neg_log10_pvalue: Array) -> Array:
    """Return the size of the z-score that has this two-sided p-value."""
    return np.abs(special.ndtri_exp(-neg_log10_pvalue * np.log(10) - np.log(2)))


def neg_log10_from_t(t: Any, df: Any) -> Array:
    """Return -log10 of Student's two-sided p-value, without underflow.

    From 40 degrees of freedom, Hill's (1970) series turns t into a normal deviate. It is good to
    seven digits of the logarithm and several times faster than the incomplete beta function.

    >>> neg_log10_from_t(np.array([2.0, 300.0]), 500).round(3)
    array([  1.337, 565.866])
    """
    t, df = np.asarray(t, float), np.asarray(df, float)
    with np.errstate(divide="ignore", invalid="ignore"):
        a = df - 0.5
        b, y = 48 * a * a, a * np.log1p(t * t / df)
        series = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b)
        height = np.array(neg_log10_from_z(((series + y + 3) / b + 1) * np.sqrt(y)))
        if (exact := (df < 40) | (y > np.minimum(a, 400) / 2)).any():
            t, df = (np.broadcast_to(values, height.shape)[exact] for values in (t, df))
            height[exact] = _exact(t, df)
    return height


def _exact(t: Array, df: Array) -> Array:
    height = -np.log10(2 * special.stdtr(df, -np.abs(t)))
    far = height > 290
    a, odds = df[far] / 2, df[far] / t[far] ** 2
    logarithm = 0.5 * np.log1p(odds) - a * np.log1p(1 / odds) - np.log(a) - special.betaln(a, 0.5)
    height[far] = -(logarithm + np.log1p(-odds / (2 * a + 2))) / np.log(10)
    return height
