"""Effects, and the contrasts that follow from them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.causal.diagnostics import Balance
from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, as_positive, check_choice
from genestats.core.errors import EstimationError, InputError
from genestats.core.intervals import Wald, wald_pvalue
from genestats.core.plotting import Axes, forest
from genestats.core.results import Estimate

_ARMS = ("treated", "control")
_WALD = Wald()


@dataclass(frozen=True)
class Uncertainty:
    """Each independent unit's pull on some estimates, and any bootstrap replicates of them."""

    influence: Array
    units: pd.Index
    clustered: bool
    replicates: Array | None = None
    seed: int | None = None

    @property
    def df(self) -> float | None:
        """Student's t for clusters, otherwise the normal."""
        return len(self.units) - 1.0 if self.clustered else None

    @property
    def se(self) -> float:
        """The standard error, for the uncertainty of a single estimate."""
        if self.replicates is not None:
            finite = self.replicates[np.isfinite(self.replicates)]
            return float(finite.std(ddof=1)) if len(finite) > 1 else np.nan
        n = len(self.units)
        return float(np.sqrt((self.influence**2).sum() * (n / (n - 1) if self.clustered else 1)))

    def of(self, gradient: Any, function: Any) -> "Uncertainty":
        """Return the uncertainty of a function of the estimates."""
        with np.errstate(divide="ignore", invalid="ignore"):
            replicates = None if self.replicates is None else function(self.replicates)
        return replace(self, influence=np.dot(self.influence, gradient), replicates=replicates)


class Contrast(Estimate[float]):
    """A function of the arms' means, which can be combined with others from the same rows.

    Intervals are Wald's, from the sandwich or the bootstrap standard error. Those of ratios are
    made on the log scale and those of risks on the logit scale. A ratio's p-value is against 1.
    """

    _uncertainty: Uncertainty
    _interval: Wald = _WALD

    def scaled(self, factor: float, units: str) -> "Contrast":
        """Return the contrast in other units, as in ``scaled(100, "percentage points")``."""
        factor = float(as_positive(factor, "factor", ndim=0))
        return Contrast(
            estimate=self.estimate * factor,
            se=self.se * factor,
            units=units,
            _uncertainty=self._uncertainty.of(factor, lambda values: values * factor),
            _interval=replace(self._interval, unit=self._interval.unit * factor),
            **{
                name: getattr(self, name)
                for name in ("pvalue", "df", "method", "scale", "findings")
            },
        )


class Effect(Contrast):
    """The mean outcome under treatment less that under control, in one population.

    Attributes
    ----------
    means
        The two means, "treated" and "control". For an outcome of 0 and 1 they are risks.
    population
        Whom the effect is about, any trimming included.
    n, n_assessed
        The rows used, and those of them with an outcome.
    balance
        Overlap, balance and effective sample size, with their plots.
    """

    means: pd.Series
    population: str
    n: int
    n_assessed: int
    balance: Balance
    _arms: Uncertainty
    _binary: bool

    def arm(self, which: str) -> Contrast:
        """Return the mean or risk had everyone been in one arm: "treated" or "control"."""
        at = _ARMS.index(check_choice(which, _ARMS, "which"))
        mean = float(self.means.iloc[at])
        own = self._arms.of(np.eye(2)[at], lambda means: means[:, at])
        logit = self._binary and 0 < mean < 1
        return self._contrast(
            mean,
            own,
            f"{'risk' if self._binary else 'mean'} if {which}",
            _interval=Wald("logit" if logit else "identity"),
        )

    def ratio(self) -> Contrast:
        """Return the treated mean over the control mean."""
        if not (self.means > 0).all():
            raise EstimationError(f"A ratio needs two positive means, not {self.means.tolist()}.")
        return self._ratio(np.log, 1 / self.means, "risk ratio" if self._binary else "mean ratio")

    def odds_ratio(self) -> Contrast:
        """Return the marginal odds ratio, for an outcome of 0 and 1."""
        if not (self._binary and self.means.between(0, 1, inclusive="neither").all()):
            raise EstimationError(
                f"Odds need two risks between 0 and 1, not {self.means.tolist()}."
            )
        return self._ratio(special.logit, 1 / (self.means * (1 - self.means)), "odds ratio")

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each arm, the difference, and for risks the two ratios."""
        rows = {name: self.arm(name) for name in _ARMS} | {"difference": self}
        if self._binary and self.means.between(0, 1, inclusive="neither").all():
            rows |= {"risk ratio": self.ratio(), "odds ratio": self.odds_ratio()}
        table = pd.concat([row.to_frame(level) for row in rows.values()])
        table.index = pd.Index(list(rows), name="quantity")
        table.loc[list(_ARMS), "pvalue"] = np.nan
        return table

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each arm's mean and their difference, with 95% intervals."""
        return forest(self.summary().iloc[:3], ax, label="risk" if self._binary else "mean outcome")

    def _ratio(self, link: Any, slopes: pd.Series, scale: str) -> Contrast:
        def logarithm(means: Array) -> Array:
            return link(means[..., 0]) - link(means[..., 1])

        value = float(logarithm(self.means.to_numpy()))
        logs, ratio = self._arms.of(slopes.to_numpy() * [1, -1], logarithm), float(np.exp(value))
        return self._contrast(
            ratio,
            logs.of(ratio, lambda values: ratio * (1 + values - value)),
            scale,
            pvalue=wald_pvalue(value, logs.se, logs.df),
            _interval=Wald("log"),
        )

    def _contrast(self, estimate: float, own: Uncertainty, scale: str, **more: Any) -> Contrast:
        shared = {"df": self.df, "method": self.method, "findings": self.findings}
        return Contrast(
            estimate=estimate, se=own.se, scale=scale, _uncertainty=own, **shared | more
        )


@public
def net_utility(benefit: Contrast, harm: Contrast, *, weight: float) -> Contrast:
    """Return ``benefit - weight * harm``, with an interval that allows for their correlation.

    Both come from `effect` on the same rows, matched by label: an `Effect`, or one `Effect.arm`.
    With the bootstrap, give both calls the same `rng` and `n_bootstrap`.

    Returns
    -------
    Contrast
        The net utility, in the units of `benefit`.

    Examples
    --------
    >>> from genestats.causal import effect, simulate
    >>> frame = simulate(2000)
    >>> options = {"treatment": "treated", "covariates": "age + severity + site"}
    >>> benefit = effect(frame, outcome="benefit", **options)
    >>> toxicity = effect(frame, outcome="toxicity", **options).arm("treated")
    >>> net_utility(benefit, toxicity, weight=0.35).conf_int().lower > 0
    True
    """
    if not (isinstance(benefit, Contrast) and isinstance(harm, Contrast)):
        raise InputError("benefit and harm must be results of effect(), or their arms.")
    weight = float(as_floats(weight, "weight", ndim=0))
    unit = benefit._interval.unit
    if "log" in (benefit._interval.link, harm._interval.link) or unit != harm._interval.unit:
        raise InputError("benefit and harm must be differences or means in the same units.")
    first, second = benefit._uncertainty, harm._uncertainty
    same = first.units.equals(second.units)
    if not (same or (first.units.is_unique and _same_set(first.units, second.units))):
        raise InputError("benefit and harm must come from the same rows and the same clusters.")
    order = slice(None) if same else second.units.get_indexer(first.units)
    joint = replace(first, influence=first.influence - weight * second.influence[order])
    if first.replicates is not None or second.replicates is not None:
        paired = same and first.seed == second.seed
        if not paired or np.shape(first.replicates) != np.shape(second.replicates):  # type: ignore[arg-type]
            raise InputError("Bootstrap both with the same row order, rng and n_bootstrap.")
        joint = replace(joint, replicates=first.replicates - weight * np.asarray(second.replicates))
    return Contrast(
        estimate=benefit.estimate - weight * harm.estimate,
        se=joint.se,
        df=joint.df,
        method=benefit.method,
        scale="net utility",
        units=benefit.units,
        findings=benefit.findings + harm.findings,
        _uncertainty=joint,
        _interval=Wald(unit=unit),
    )


def _same_set(first: pd.Index, second: pd.Index) -> bool:
    return len(first) == len(second) and bool(first.isin(second).all())
