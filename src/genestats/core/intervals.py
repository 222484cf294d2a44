"""The kinds of interval. A rule maps an estimate and a level to the lower and the upper limits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import Array

Limits: TypeAlias = tuple[Any, Any]
IntervalRule: TypeAlias = Callable[[Any, float], Limits]
"""One of the classes here, or a module-level function, so that the result can be pickled."""


class Interval(NamedTuple):
    """The two ends of an interval."""

    lower: float
    upper: float


@dataclass(frozen=True)
class Wald:
    """A multiple of the standard error on each side, on the scale of `link`.

    Attributes
    ----------
    link
        "log" suits a positive quantity, and "logit" a probability.
    unit
        What 1 is in the estimate's units, such as 100 for a percentage.
    within
        The range to which the limits are held.
    """

    link: Literal["identity", "log", "logit"] = "identity"
    unit: float = 1.0
    within: tuple[float, float] | None = None

    def __call__(self, fit: Any, level: float) -> Limits:
        """Return the limits."""
        centre, margin = fit.estimate, critical_value(level, fit.df) * fit.se
        if self.link == "log":
            lower, upper = centre * np.exp(-margin / centre), centre * np.exp(margin / centre)
        elif self.link == "logit":
            share = centre / self.unit
            margin = margin / (centre * (1 - share))
            lower, upper = (
                self.unit * special.expit(special.logit(share) + step) for step in (-margin, margin)
            )
        else:
            lower, upper = centre - margin, centre + margin
        if self.within is None:
            return lower, upper
        return np.clip(lower, *self.within), np.clip(upper, *self.within)


@dataclass(frozen=True, eq=False)
class Percentile:
    """Quantiles of posterior or bootstrap draws, stretched to include the estimate.

    Attributes
    ----------
    draws
        In the last axis. Those that are not finite are left out; None gives no interval.
    expanded
        Widen the tails to those of Student's t, for a bootstrap of few units (Hesterberg 2015).
    """

    draws: Array | None
    expanded: bool = False

    def __call__(self, fit: Any, level: float) -> Limits:
        """Return the limits."""
        if self.draws is None:
            return np.nan, np.nan
        tail: Any = 0.5 - level / 2
        if self.expanded:
            tail = special.ndtr(-np.sqrt(1 + 1 / fit.df) * critical_value(level, fit.df))
        rows = np.atleast_2d(self.draws)
        limits = np.full((len(rows), 2), np.nan)
        for at, (draws, share) in enumerate(
            zip(rows, np.broadcast_to(tail, len(rows)), strict=True)
        ):
            if len(draws := draws[np.isfinite(draws)]):
                limits[at] = np.quantile(draws, [share, 1 - share])
        lower, upper = limits.T if self.draws.ndim > 1 else limits[0]
        return np.minimum(lower, fit.estimate), np.maximum(upper, fit.estimate)


@dataclass(frozen=True, eq=False)
class Wilson:
    """The score interval of a proportion among `n` trials, which may be an effective number.

    The estimate is the proportion times `factor`.
    """

    n: Any
    factor: Any = 1.0

    def __call__(self, fit: Any, level: float) -> Limits:
        """Return the limits."""
        lower, upper = wilson_limits(fit.estimate / self.factor, self.n, level)
        return lower * self.factor, upper * self.factor


@dataclass(frozen=True, eq=False)
class Widened:
    """An interval of a positive quantity with one more, normal error (Zou and Donner 2008)."""

    rule: IntervalRule
    se: Any

    def __call__(self, fit: Any, level: float) -> Limits:
        """Return the limits."""
        margin = critical_value(level) * self.se
        below, above = (np.hypot(limit - fit.estimate, margin) for limit in self.rule(fit, level))
        return np.maximum(fit.estimate - below, 0), fit.estimate + above


def wilson_limits(rate: Any, n: Any, level: float) -> Limits:
    """Return Wilson's score limits, for numbers or arrays."""
    z = critical_value(level)
    centre, shrink = rate + z**2 / (2 * n), 1 + z**2 / n
    half_width = z * np.sqrt(rate * (1 - rate) / n + (z / (2 * n)) ** 2)
    lower, upper = (centre - half_width) / shrink, (centre + half_width) / shrink
    return np.maximum(lower, 0), np.minimum(upper, 1)


def critical_value(level: float, df: Any = None) -> Any:
    """Return the two-sided quantile of Student's t, or of the normal when `df` is None."""
    return special.ndtri(0.5 + level / 2) if df is None else special.stdtrit(df, 0.5 + level / 2)


def wald_pvalue(estimate: Any, se: Any, df: Any = None) -> Any:
    """Return the two-sided p-value of ``estimate / se``, with the labels of `estimate`."""
    if type(estimate) is type(se) is pd.Series and estimate.index is se.index and np.ndim(df) == 0:
        values = wald_pvalue(estimate.to_numpy(), se.to_numpy(), df)  # pandas costs ten times this
        name = estimate.name if estimate.name == se.name else None
        return pd.Series(values, estimate.index, name=name, copy=False)
    with np.errstate(divide="ignore", invalid="ignore"):
        lower_tail = -np.abs(np.divide(estimate, se))
    pvalue = 2 * (special.ndtr(lower_tail) if df is None else special.stdtr(df, lower_tail))
    return float(pvalue) if np.ndim(pvalue) == 0 else pvalue


def drop_limits(fit: Any, level: float) -> Limits:
    """Return the profile interval of a fit whose `profile` is a log-likelihood on a fine grid."""
    kept = fit.profile.index[fit.profile >= fit.profile.max() - critical_value(level) ** 2 / 2]
    return kept[0], kept[-1]
