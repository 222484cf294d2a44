"""Estimators that need only the largest group of agreeing instruments to be valid."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.batch import spans
from genestats.core.checks import Array, Seed, as_positive, check_choice, check_integer
from genestats.core.errors import EstimationError
from genestats.core.findings import notice
from genestats.core.intervals import Limits, critical_value
from genestats.mr.data import MRData
from genestats.mr.estimators.linear import bias_findings, delta_sd, ratios
from genestats.mr.estimators.results import MRFit, make_fit
from genestats.mr.estimators.strength import check_count, conditional_f
from genestats.mr.instruments import check_independent

_MAD_TO_SD = 1.4826
_GRID = 512
_VALUES_AT_ONCE = 2_000_000


@public
def weighted_mode(
    data: MRData,
    *,
    weights: str = "delta",
    bandwidth: float = 1.0,
    n_bootstrap: int = 1000,
    rng: Seed = 0,
) -> MRFit:
    """Estimate one exposure's effect as the peak of the smoothed density of the variants' ratios.

    The variants must be independent. The standard error is the median absolute deviation over
    normal redraws of the ratios.

    Parameters
    ----------
    data
        One exposure, and at least three variants.
    weights
        Each ratio's precision with the error in `beta_x` ("delta") or without ("first_order"); or
        "equal", for the simple mode.
    bandwidth
        A multiple of Silverman's rule.
    n_bootstrap, rng
        The number of redraws, and their seed.

    Returns
    -------
    MRFit
        The effect, with each variant's weight.

    References
    ----------
    Hartwig, Davey Smith and Bowden (2017). International Journal of Epidemiology 46, 1985.
    """
    check_choice(weights, ("delta", "first_order", "equal"), "weights")
    ratio, se, order = _sorted_ratios(data, "The weighted mode", weights != "first_order")
    used = np.ones(len(se)) if weights == "equal" else se**-2
    factor, size = (
        float(as_positive(bandwidth, "bandwidth")),
        check_integer(n_bootstrap, "n_bootstrap", minimum=2),
    )
    draws = _modes(np.random.default_rng(rng).normal(ratio, se, (size, len(se))), used, factor)
    f = conditional_f(data)
    return make_fit(
        data,
        _grid_mode(ratio, used, factor),
        np.full((1, 1), _mad(draws) ** 2),
        np.nan,
        0,
        bias_findings(data, f),
        method="simple mode" if weights == "equal" else "weighted mode",
        conditional_f=f,
        weights=pd.Series((used / used.sum())[np.argsort(order)], data.variants.index),
    )


@public
def contamination_mixture(data: MRData, *, invalid_sd: float | None = None) -> MRFit:
    """Estimate one exposure's effect, letting each variant be valid or not, whichever is likelier.

    A valid variant's ratio is normal around the effect, and an invalid one's around zero. The
    interval is the likelihood's, widened for heterogeneity among the valid ones. It spans every
    effect that is not rejected, with a warning if those fall in separate ranges.

    Parameters
    ----------
    data
        One exposure, and at least three independent variants.
    invalid_sd
        The spread of the invalid ratios. By default 1.5 times that of all ratios.

    Returns
    -------
    MRFit
        The effect. ``weights`` is 1 for the valid variants and 0 for the others.

    References
    ----------
    Burgess, Foley, Allara, Staley and Howson (2020). Nature Communications 11, 376.
    """
    ratio, se, order = _sorted_ratios(data, "The contamination mixture", delta=False)
    sd = 1.5 * ratio.std(ddof=1) if invalid_sd is None else as_positive(invalid_sd, "invalid_sd")
    invalid = ratio**2 / (sd**2 + se**2) + np.log1p(sd**2 / se**2)
    # A variant is valid over one range of effects, so the deviance is a quadratic between the ends.
    reach = se * np.sqrt(invalid)
    ends = np.r_[ratio - reach, ratio + reach]
    turn = np.argsort(ends, kind="stable")
    terms = np.array([se**-2, ratio / se**2, ratio**2 / se**2 - invalid])
    profile = _Profile(ends[turn], np.c_[terms, -terms][:, turn].cumsum(axis=1)[:, :-1])
    estimate, least = profile.minimum()
    residual = ((ratio - estimate) / se) ** 2
    valid = residual <= invalid
    factor = max(residual[valid].sum() / max(valid.sum() - 1, 1), 1.0)
    interval = _Ranges(profile, least, factor)
    f, (starts, stops) = conditional_f(data), interval.ranges(0.95)
    findings = bias_findings(data, f)
    if (starts[1:] > stops[:-1]).any():
        message = "The likelihood has separate peaks, and the interval spans them all."
        findings.append(notice("several_modes", message, doubtful=True))
    at_zero = np.minimum((ratio / se) ** 2 - invalid, 0).sum()
    width = stops[-1] - starts[0]
    return make_fit(
        data,
        np.array([estimate]),
        np.full((1, 1), (width / (2 * critical_value(0.95))) ** 2),
        np.nan,
        0,
        findings,
        method="contamination mixture",
        pvalue=pd.Series(special.chdtrc(1, max(at_zero - least, 0) / factor), f.index),
        overdispersion=factor,
        conditional_f=f,
        weights=pd.Series(1.0 * valid[np.argsort(order)], data.variants.index),
        _interval=interval,
    )


@dataclass(frozen=True, eq=False)
class _Profile:
    """A deviance that is ``a x**2 - 2 b x + c`` between consecutive `edges`, and 0 outside them."""

    edges: Array
    coefficients: Array

    def parabolas(self) -> tuple[Array, Array, Array]:
        """Return each piece's curvature, centre and lowest value."""
        a, b, c = self.coefficients
        a = np.maximum(a, 1e-12 * a.max())
        return a, b / a, c - b * b / a

    def minimum(self) -> tuple[float, float]:
        a, centre, lowest = self.parabolas()
        best = np.clip(centre, self.edges[:-1], self.edges[1:])
        values = lowest + a * (best - centre) ** 2
        return float(best[values.argmin()]), float(values.min())


@dataclass(frozen=True, eq=False)
class _Ranges:
    profile: _Profile
    least: float
    factor: float

    def ranges(self, level: float) -> tuple[Array, Array]:
        height = self.least + self.factor * special.chdtri(1, 1 - level)
        if height >= 0:
            return np.array([-np.inf]), np.array([np.inf])
        (a, centre, lowest), edges = self.profile.parabolas(), self.profile.edges
        half = np.sqrt(np.maximum(height - lowest, 0) / a)
        starts, stops = np.maximum(centre - half, edges[:-1]), np.minimum(centre + half, edges[1:])
        kept = (starts <= stops) & (half > 0)
        return starts[kept], stops[kept]

    def __call__(self, fit: Any, level: float) -> Limits:
        starts, stops = self.ranges(level)
        return starts[:1], stops[-1:]


def _sorted_ratios(data: MRData, method: str, delta: bool) -> tuple[Array, Array, Array]:
    """Return the ratios and their errors, in an order that no shuffling or recoding changes."""
    ratio = ratios(data, method)
    check_count(data, len(data), 2, method)
    check_independent(data, method)
    se = (delta_sd(data, method) if delta else data.se_y) / np.abs(data.beta_x[:, 0])
    if not np.ptp(ratio):
        raise EstimationError(f"{method} needs ratios that differ, and all are equal: use ivw.")
    order = np.lexsort([se, ratio])
    return ratio[order], se[order], order


def _mad(values: Array) -> Any:
    return _MAD_TO_SD * np.median(np.abs(values - np.median(values, -1, keepdims=True)), -1)


def _bandwidths(values: Array, factor: float) -> Any:
    sd, mad = values.std(axis=-1, ddof=1), _mad(values)
    return factor * 0.9 * np.where(mad > 0, np.minimum(sd, mad), sd) * values.shape[-1] ** -0.2


def _grid_mode(ratio: Array, weights: Array, factor: float) -> Array:
    """Search the grid of R's ``density``, as the published method does, unless that is coarse."""
    width = _bandwidths(ratio, factor)
    grid = np.linspace(ratio.min() - 3 * width, ratio.max() + 3 * width, _GRID)
    if grid[1] - grid[0] > width / 4:
        return _modes(ratio[None], weights, factor)
    return grid[[(np.exp(-(((grid[:, None] - ratio) / width) ** 2) / 2) @ weights).argmax()]]


def _modes(values: Array, weights: Array, factor: float) -> Array:
    """Return each row's mode, by mean shift from the densest of some weighted quantiles."""
    modes, n_starts = np.empty(len(values)), 40
    for span in spans(len(values), max(_VALUES_AT_ONCE // (n_starts * len(weights)), 1)):
        width = _bandwidths(values[span], factor)[:, None]
        x = values[span] / width
        starts = x
        if x.shape[1] > n_starts:
            shares = np.linspace(0.02, 0.98, n_starts)
            starts = np.quantile(x, shares, 1, weights=weights, method="inverted_cdf").T
        density = np.exp(-((starts[:, :, None] - x[:, None]) ** 2) / 2) @ weights
        mode = np.take_along_axis(starts, density.argmax(axis=1)[:, None], 1)
        for _ in range(25):
            pull = np.exp(-((mode - x) ** 2) / 2) * weights
            mode = (pull * x).sum(axis=1, keepdims=True) / pull.sum(axis=1, keepdims=True)
        modes[span] = (mode * width)[:, 0]
    return modes
