"""Thresholds from the data: the gap between two groups of records, if there is one."""

from dataclasses import field
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_floats,
    check_choice,
    check_integer,
    check_level,
    check_size,
    reject,
)
from genestats.core.findings import Findings, notice
from genestats.core.plotting import BLUE, GREY, ORANGE, Axes, axes, legend_above, literal
from genestats.core.results import Detection

_MIN_INNER_SPACINGS = 10
_MAX_OUTER_SPACINGS = 256
_NULL_SAMPLES = 1999
_MAX_NORMAL_RECORDS = 2000


class Gap(Detection):
    """The gap in a set of values, or the lack of one.

    Attributes
    ----------
    found
        Whether there is a gap.
    threshold, lower, upper
        Its middle, and the values on its two edges. NaN without a gap.
    pvalue
        The chance of so clear a gap anywhere in one group of values.
    values
        The values examined.
    """

    found: bool = field()
    threshold: float
    lower: float
    upper: float
    pvalue: float
    values: pd.Series
    _log: bool = False

    def to_frame(self) -> pd.DataFrame:
        """Return each value, and whether it lies above and below the gap."""
        return pd.DataFrame({"value": self.values, "above": self.above, "below": self.below})

    @property
    def above(self) -> pd.Series:
        """Which values lie above the gap; none without one."""
        return self.values > self.threshold

    @property
    def below(self) -> pd.Series:
        """Which values lie below the gap; none without one."""
        return self.values < self.threshold

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the sorted values and the threshold, with the smaller group in orange."""
        ax = axes(ax)
        ordered = np.sort(self.values.dropna().to_numpy())
        fewer_above = self.above.sum() <= self.below.sum()
        apart = ordered > self.threshold if fewer_above else ordered < self.threshold
        ranks, size = np.arange(len(ordered)) + 1, 24 if len(ordered) < 200 else 5
        ax.scatter(ranks, ordered, s=size, c=np.where(apart, ORANGE, BLUE), rasterized=True)
        if self.found:
            ax.axhline(self.threshold, color=GREY, ls="--", label=f"gap at {self.threshold:.3g}")
            legend_above(ax)
        ax.set(xlabel="rank", ylabel=literal(self.values.name or "value"))
        ax.set_yscale("log" if self._log else "linear")
        return ax

    def _flagged(self) -> Any:
        return self.values.index[self.above if self.above.sum() <= self.below.sum() else self.below]


@public
def find_gap(
    values: Any,
    *,
    side: str = "either",
    log: bool = False,
    min_size: int = 2,
    within: tuple[float, float] | None = None,
    assume_normal: bool = False,
    alpha: float = 0.01,
) -> Gap:
    """Find the clearest gap between two groups of values, or say that there is none.

    In one log-concave group, a spacing times the number of values beyond it is no larger in law
    than the same product nearer the centre. A gap must beat those products by an exponential
    spacings test, corrected for the number of places tried. The smaller group must also be denser
    than the gap, which a sparse tail is not. Tied values count as spread over their rounding step.

    Parameters
    ----------
    values
        A number per record; NaN is skipped. A Series keeps its labels, and its name is used in
        the finding.
    side
        Where the smaller group may lie: "low", "high" or "either".
    log
        Work on logarithms, for positive values with multiplicative spread.
    min_size
        The fewest records in a group. A single record cannot show that it is not a heavy tail,
        so 1 suits light-tailed measures only.
    within
        Consider only thresholds in this range.
    assume_normal
        Take one group to be normal, as averages are. This finds much narrower gaps among a few
        dozen records, by the likelihood ratio of the best split against 1,999 normal samples.
    alpha
        The false-alarm rate on one log-concave group, or on one normal group.

    Returns
    -------
    Gap
        The threshold and the values on each side, or that there is no gap.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> gap = find_gap(np.r_[rng.normal(0.1, 0.01, 16), rng.normal(0.3, 0.02, 8)])
    >>> gap.found, int(gap.above.sum())
    (True, 8)
    >>> find_gap(rng.lognormal(size=500)).found
    False
    """
    check_choice(side, ("low", "high", "either"), "side")
    min_size, alpha = check_integer(min_size, "min_size"), check_level(alpha, "alpha")
    name = getattr(values, "name", None)
    numbers = as_floats(values, "values", ndim=1, allow_nan=True)
    series = pd.Series(numbers, values.index if isinstance(values, pd.Series) else None, name=name)
    if log:
        reject(numbers <= 0, series, "values", "log=True needs values above zero")
    ordered = np.sort(numbers[~np.isnan(numbers)])
    x = _spread_ties(ordered)
    x = np.log(np.maximum(x, ordered / 2)) if log else x
    middles = np.sqrt(ordered[1:] * ordered[:-1]) if log else (ordered[1:] + ordered[:-1]) / 2
    below = np.arange(1, len(x))
    smaller = {"high": len(x) - below, "low": below, "either": np.minimum(below, len(x) - below)}
    possible = (smaller[side] >= min_size) & (smaller[side] <= len(x) / 2)
    allowed = possible & (np.diff(ordered) > 0)
    if within is not None:
        allowed &= (middles >= within[0]) & (middles <= within[1])
    if not allowed.any():
        at, pvalue = 0, 1.0
    elif assume_normal:
        at, pvalue = _best_normal_split(x, possible, allowed)
    else:
        high, low = _log_pvalues(x, alpha), _log_pvalues(-x[::-1], alpha)[::-1]
        scores = {"high": high, "low": low, "either": np.minimum(high, low)}[side]
        at = int(np.where(allowed, scores, np.inf).argmin())
        tries = (len(x) - 1) / (1 if side == "either" else 2)
        pvalue = float(min(1.0, np.exp(scores[at]) * max(tries, 1)))
    label = "the values" if name is None else str(name)
    if pvalue > alpha:
        message = f"No gap in {label}: the {len(x):,} records form one group."
        edges, finding = [np.nan] * 3, notice("no_gap", message, n=len(x), pvalue=pvalue)
    else:
        edges = [float(middles[at]), float(ordered[at]), float(ordered[at + 1])]
        sizes: dict[str, Any] = {"n_below": at + 1, "n_above": len(x) - at - 1}
        message = (
            f"A gap in {label} from {edges[1]:.3g} to {edges[2]:.3g} has "
            f"{sizes['n_below']:,} records below it and {sizes['n_above']:,} above."
        )
        finding = notice("gap", message, threshold=edges[0], pvalue=pvalue, **sizes)
    return Gap(
        found=pvalue <= alpha,
        threshold=edges[0],
        lower=edges[1],
        upper=edges[2],
        pvalue=pvalue,
        values=series,
        findings=Findings([finding]),
        _log=log,
    )


def _spread_ties(ordered: Array) -> Array:
    """Spread each run of equal values evenly over the data's rounding step."""
    distinct, first, counts = np.unique(ordered, return_index=True, return_counts=True)
    if len(distinct) in (1, len(ordered)) or not len(ordered):
        return ordered
    step = np.diff(distinct).min()
    if len(distinct) == 2:
        decimals = next((d for d in range(12) if (distinct.round(d) == distinct).all()), 12)
        step = min(step, 10.0**-decimals)
    position = (np.arange(len(ordered)) - first.repeat(counts) + 0.5) / counts.repeat(counts)
    return ordered + step * (position - 0.5)


def _log_pvalues(x: Array, alpha: float) -> Array:
    """Return, for each spacing, the log p-value for a smaller group lying above it."""
    n = len(x)
    if n < 3:
        return np.zeros(max(n - 1, 0))
    at = np.arange(n - 1)
    spacing, outer = np.diff(x), n - 1 - at
    products = spacing * outer
    inner = np.minimum(at, np.maximum(_MIN_INNER_SPACINGS, np.minimum(outer, at // 2 + 1)))
    inner = np.maximum(inner, np.minimum(at // 2, _MIN_INNER_SPACINGS * 2))
    totals = np.r_[0, products.cumsum()]
    with np.errstate(divide="ignore", invalid="ignore"):
        log_p = -inner * np.log1p(products / (totals[at] - totals[at - inner]))
        dense = x[-1] - x[at + 1] <= spacing
        for k in 2 ** np.arange(1, int(np.log2(_MAX_OUTER_SPACINGS)) + 1):
            used = np.minimum(k, outer - 1)
            log_outer = -used * np.log1p(spacing / (x[at + 1 + used] - x[at + 1]))
            dense |= log_outer <= np.maximum(np.log(alpha / n), -(outer - 1) * np.log(2))
    return np.where(dense & (outer <= at + 1) & (spacing > 0), np.nan_to_num(log_p), 0.0)


def _best_normal_split(x: Array, possible: Array, allowed: Array) -> tuple[int, float]:
    """Return the best split and its Monte Carlo p-value, from a fixed stream of samples."""
    check_size(len(x), _MAX_NORMAL_RECORDS, "records", "leave assume_normal off")
    ratios = _split_likelihood(x[None])[0]
    if not allowed[ratios.argmax()]:  # any other split only borrows the evidence of the best one
        return 0, 1.0
    samples = np.sort(np.random.default_rng(0).standard_normal((_NULL_SAMPLES, len(x))))
    null = _split_likelihood(samples)[:, possible].max(axis=1)
    return int(ratios.argmax()), float((1 + (null >= ratios.max()).sum()) / (1 + _NULL_SAMPLES))


def _split_likelihood(ordered: Array) -> Array:
    """Return the log-likelihood of two normal groups at each split of each sorted row.

    Each group's variance is shrunk towards the pooled one, so that a chance pair cannot win.
    """
    n = ordered.shape[1]
    z = (ordered - ordered.mean(axis=1, keepdims=True)) / ordered.std(axis=1, keepdims=True)
    sizes = np.arange(1, n), np.arange(n - 1, 0, -1)
    sums, squares = z.cumsum(axis=1)[:, :-1], (z**2).cumsum(axis=1)[:, :-1]
    within = squares - sums**2 / sizes[0], n - squares - sums**2 / sizes[1]
    pooled = np.maximum(sum(within) / n, 1e-12)
    below, above = (
        size * (np.log(size / n) - np.log((part + 8 * pooled) / (size + 8)) / 2)
        for size, part in zip(sizes, within, strict=True)
    )
    return below + above


def two_means_split(values: Array) -> tuple[float, float]:
    """Return the cut that explains most of the variance, and the share explained (Otsu 1979)."""
    ordered, n = np.sort(values), len(values)
    centred, below = ordered - ordered.mean(), np.arange(1, n)
    explained = centred.cumsum()[:-1] ** 2 * n / (below * (n - below)) / (centred**2).sum()
    at = int(explained.argmax())
    return float(ordered[at : at + 2].mean()), float(explained[at])
