"""The dominance of a selected allele, with s profiled out."""

from dataclasses import field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.intervals import IntervalRule, drop_limits
from genestats.core.plotting import Axes, profile_curve
from genestats.core.results import Estimate

if TYPE_CHECKING:
    from genestats.selection.estimation.results import SelectionFit

_RANGE = (-0.25, 1.25)


class Dominance(Estimate[float]):
    """h in the fitnesses 1, 1+hs, 1+s, from -0.25 to 1.25. The p-value is against h = 0.5.

    Attributes
    ----------
    s
        The best s at that h.
    profile
        The log-likelihood by h.
    """

    s: float
    profile: pd.Series
    _interval: IntervalRule = field(default=drop_limits)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the profile likelihood, with the 95% interval."""
        return profile_curve(self.profile, self.conf_int(), ax)


def fit_dominance(fit: "SelectionFit") -> Dominance:
    """Maximise over s on a grid of h, and interpolate."""
    from scipy.interpolate import CubicSpline
    from scipy.optimize import minimize

    chain = fit._chain
    if chain.model.ploidy == 1:
        raise InputError("Haploids have no dominance: fit with ploidy=2.")
    lower, upper = fit.conf_int()
    unit = (upper - lower) / 4
    bounds = max(fit._range[0], -0.75) / unit, min(fit._range[1], 3) / unit

    def loss(h: float, x: np.ndarray) -> float:
        return min(-float(chain.loglik([(h * x[0] * unit, x[0] * unit)])[0]), 1e12)

    knots, found, x = np.linspace(*_RANGE, 19), {}, np.clip([fit.estimate / unit], *bounds)
    for half in (knots[9:], knots[8::-1]):
        at = x
        for h in half:
            options = {"eps": 1e-3, "ftol": 1e-7, "gtol": 1e-2}
            best = minimize(partial(loss, h), at, bounds=[bounds], options=options)
            at, found[h] = best.x, (-best.fun, best.x[0] * unit)
    logliks, s = np.array([found[h] for h in knots]).T
    spline = CubicSpline(knots, np.maximum(logliks, logliks.max() - 100))
    grid = pd.Index(np.linspace(*_RANGE, 1501), name="dominance")
    profile = pd.Series(spline(grid), grid, name="loglik")
    h, findings = float(profile.idxmax()), fit.findings
    if profile.loc[0:1].min() > profile.max() - 1.92:
        message = "The data cannot tell a recessive allele from a dominant one."
        findings += [notice("dominance_unknown", message, doubtful=True)]
    bend = -float(spline(h, 2))
    return Dominance(
        estimate=h,
        se=bend**-0.5 if bend > 0 and h not in _RANGE else np.nan,
        pvalue=float(special.chdtrc(1, max(2 * (profile.max() - spline(0.5)), 0))),
        s=float(np.interp(h, knots, s)),
        profile=profile,
        method="Wright-Fisher profile likelihood",
        scale="dominance",
        effect_allele=fit.effect_allele,
        findings=findings,
    )
