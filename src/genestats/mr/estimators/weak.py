"""Confidence sets that keep their level however weak the instruments are."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import linalg, special

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_level, listing
from genestats.core.findings import notice
from genestats.core.intervals import Interval
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.mr import plots
from genestats.mr.assumptions import design_findings
from genestats.mr.data import MRData
from genestats.mr.estimators.moments import Marginal, Moments, Point, evaluate, fit, minimise
from genestats.mr.estimators.strength import conditional_f

_METHODS = {"clr": "conditional likelihood ratio", "anderson_rubin": "Anderson-Rubin"}
_N_ANGLES = 12
_NODES, _WEIGHTS = special.roots_legendre(48)


class ConfidenceSets(Result):
    """For each exposure, the effects that the data do not reject.

    Attributes
    ----------
    sets
        By exposure, the intervals whose union is its set: one bounded interval, two rays, the
        whole line, or (for Anderson-Rubin, when the instruments disagree) none.
    estimate
        The maximum-likelihood estimate.
    pvalue
        From the same test, against an effect of zero.
    conditional_f, level, method
        The instruments' strength, the confidence level and the test.
    """

    sets: Mapping[str, tuple[Interval, ...]]
    estimate: pd.Series
    pvalue: pd.Series
    conditional_f: pd.Series
    level: float
    method: str

    def contains(self, exposure: str, value: float) -> bool:
        """Say whether an exposure's set holds a value."""
        pieces = self.sets[check_choice(exposure, self.sets, "exposure")]
        return any(lower <= value <= upper for lower, upper in pieces)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each interval. An empty set has one row, with no ends."""
        rows = [
            (name, self.estimate[name], *piece, self.pvalue[name], self.conditional_f[name])
            for name, pieces in self.sets.items()
            for piece in pieces or [Interval(np.nan, np.nan)]
        ]
        columns = ["exposure", "estimate", "lower", "upper", "pvalue", "conditional_f"]
        return pd.DataFrame(rows, columns=columns).set_index("exposure")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the sets. A ray runs off the edge."""
        return plots.confidence_sets(self, ax)

    def _describe(self) -> str:
        table = self.to_frame().to_string(float_format="{:.4g}".format)
        return f"ConfidenceSets ({self.level:.0%}, {self.method})\n{table}"


@public
def confidence_sets(data: MRData, *, method: str = "clr", level: float = 0.95) -> ConfidenceSets:
    """Invert a test of each exposure's effect that is valid under weak instruments.

    For a proposed effect, Q of `max_likelihood` is minimised over the other exposures' effects.
    "anderson_rubin" compares that with chi-squared on p - K + 1 degrees of freedom (Guggenberger,
    Kleibergen, Mavroeidis and Chen 2012). "clr" subtracts the overall minimum, and conditions on
    the instruments' strength (Moreira 2003; Kleibergen 2021); it is much shorter with many
    variants. With one variant both are Fieller's set. A set is unbounded where the data cannot
    exclude an infinite effect.

    The level is guaranteed if the traits' standard errors are proportional across variants, as
    they nearly are in one population. The sets assume no pleiotropy, and leave out `unit_error`.

    Returns
    -------
    ConfidenceSets
        For each exposure, the effects that the test does not reject.

    References
    ----------
    Moreira (2003). Econometrica 71, 1027.

    Examples
    --------
    >>> data = MRData(beta_x=[0.01], se_x=[0.01], beta_y=[0.01], se_y=[0.01])
    >>> confidence_sets(data).sets["x1"]
    (Interval(lower=-inf, upper=inf),)
    """
    from scipy.optimize import brentq

    check_choice(method, _METHODS, "method")
    level, f, moments = check_level(level), conditional_f(data), Marginal(data)
    best, converged = fit(moments)
    spare = len(data) - len(f)
    tail: Callable[[float], float] = partial(special.chdtrc, spare + 1)
    critical = special.chdtri(spare + 1, 1 - level)
    if method == "clr" and spare:
        tail = partial(_clr_tail, best.q, _second_root(moments, best), spare)
        critical = brentq(lambda q: tail(q) - (1 - level), best.q, best.q + critical + 1)
    widths = 2 * np.sqrt(np.diag(np.linalg.inv(best.signal[1:, 1:])))
    sets, pvalues = {}, {}
    for at, name in enumerate(data.exposures):
        centre, width = best.theta[at], widths[at]
        profile = cache(partial(_profile, moments, best, at, width))
        angles = _accepted_angles(profile, critical) if best.q < critical else []
        sets[name] = _as_intervals(angles, centre, width)
        pvalues[name] = float(tail(profile(float(np.arctan(-centre / width)))))
    findings = data.findings + design_findings(data)
    if best.q >= critical:
        message = f"Every effect is rejected: the instruments disagree (Q = {best.q:.1f})."
        findings += [notice("empty_set", message, doubtful=True, q=best.q)]
    elif special.chdtrc(spare, best.q) < 0.001 and spare:
        message = (
            f"The instruments disagree (Q = {best.q:.1f} on {spare} df): the sets may be too short."
        )
        findings += [notice("heterogeneity", message, doubtful=True, q=best.q, df=spare)]
    if unbounded := [name for name, pieces in sets.items() if np.isinf(pieces).any()]:
        message = f"The instruments are too weak to bound the effect of {listing(unbounded)}."
        findings += [notice("unbounded_set", message, exposures=unbounded)]
    if not converged:
        findings += [notice("not_converged", "The objective was not minimised.", doubtful=True)]
    return ConfidenceSets(
        sets=sets,
        estimate=pd.Series(best.theta, f.index),
        pvalue=pd.Series(pvalues),
        conditional_f=f,
        level=level,
        method=_METHODS[method],
        findings=findings,
    )


def _profile(moments: Moments, best: Point, at: int, width: float, angle: float) -> float:
    """Return the least Q when one effect is its estimate plus ``width * tan(angle)``."""
    basis = np.delete(np.eye(len(best.contrast)), at + 1, axis=1)
    basis[:, 0] = best.contrast * np.cos(angle)
    basis[at + 1, 0] -= width * np.sin(angle)
    return minimise(moments, basis, np.eye(basis.shape[1])[0], 1e-8)[0].q


def _accepted_angles(
    profile: Callable[[float], float], critical: float
) -> list[tuple[float, float]]:
    """Return the accepted arcs of the half circle from the estimate, through infinity, and back."""
    from scipy.optimize import brentq, minimize_scalar

    grid = np.linspace(0, np.pi, _N_ANGLES + 1).tolist()
    if max(map(profile, grid)) <= critical:  # a narrow rejected arc may hide between two angles
        peak, step = max(grid, key=profile), np.pi / _N_ANGLES
        found = minimize_scalar(lambda a: -profile(a), bounds=(peak - step, peak + step))
        grid = sorted([*grid, float(found.x) % np.pi])
    ends = [
        brentq(lambda angle: profile(angle) - critical, left, right, xtol=1e-9)
        for left, right in pairwise(grid)
        if (profile(left) > critical) != (profile(right) > critical)
    ]
    if not ends:
        return [(-np.pi / 2, np.pi / 2)]
    ends = [ends[-1] - np.pi, *ends[:-1]]
    return list(zip(ends[::2], ends[1::2], strict=True))


def _as_intervals(
    arcs: list[tuple[float, float]], centre: float, width: float
) -> tuple[Interval, ...]:
    pieces = []
    for start, stop in arcs:
        lower, upper = (float(centre + width * np.tan(angle)) for angle in (start, stop))
        if stop - start >= np.pi:
            pieces.append(Interval(-np.inf, np.inf))
        elif lower <= upper:
            pieces.append(Interval(lower, upper))
        else:
            pieces += [Interval(-np.inf, upper), Interval(lower, np.inf)]
    return tuple(sorted(pieces))


def _second_root(moments: Moments, best: Point) -> float:
    """Return the next stationary value of Q after its minimum, which measures strength."""
    noise = best.noise
    if best.q < 1e-8:  # a perfect fit leaves no residual to take the noise's shape from
        noise = evaluate(moments, np.eye(len(best.contrast))[0]).noise
    noise = noise / (best.contrast @ noise @ best.contrast)
    return float(linalg.eigvalsh(best.signal, noise)[1])


def _clr_tail(least: float, second: float, spare: int, q: float) -> float:
    """Return P(A / m + B / second > 1), with m = q - least, A on 1 df and B on `spare` df."""
    excess = max(q - least, 0.0)
    second = max(second, excess)
    angle: Array = (_NODES + 1) * np.pi / 4
    z = np.sqrt(excess) * np.sin(angle)
    density = np.sqrt(2 * excess / np.pi) * np.exp(-(z**2) / 2) * np.cos(angle)
    inside = np.pi / 4 * _WEIGHTS @ (density * special.chdtrc(spare, second * np.cos(angle) ** 2))
    return float(min(1.0, special.chdtrc(1, excess) + inside))
