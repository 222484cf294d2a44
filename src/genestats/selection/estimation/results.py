"""Estimates of selection: one locus, or a scan of many."""

from dataclasses import field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import as_floats, check_integer, check_level
from genestats.core.errors import EstimationError
from genestats.core.plotting import Axes
from genestats.core.results import Estimate
from genestats.genetics import SummaryStats
from genestats.selection import plots
from genestats.selection.data.series import TimeSeries
from genestats.selection.estimation.age import AlleleAge, posterior_age
from genestats.selection.estimation.dominance import Dominance, fit_dominance
from genestats.selection.estimation.epochs import EpochFit, fit_epochs
from genestats.selection.estimation.samples import OddSamples, find_odd_samples
from genestats.selection.estimation.trajectory import Trajectory, posterior_trajectory
from genestats.selection.genome.results import AlongGenome
from genestats.selection.hmm.chain import Chain
from genestats.stats import HypothesisTest
from genestats.stats.profiles.batch import ProfileLimits

ABOUT = {
    "method": "Wright-Fisher maximum likelihood, profile interval",
    "scale": "selection coefficient",
    "units": "per generation, forward in time",
}


class SelectionFit(Estimate[float]):
    """Selection at one locus. Intervals and p-values come from the likelihood ratio.

    An estimate above zero favours the counted allele. `se` is from the curvature at the maximum,
    and NaN on a bound.

    Attributes
    ----------
    s_per_copy
        The same estimate for one copy: s for haploids, and sqrt(1 + s) - 1 for diploids.
    scheme
        The fitnesses, by copies of the counted allele.
    approximation
        "exact" or "lattice"; see `loglik`.
    loglik, null_loglik
        At the estimate, and at s = 0.
    statistic
        Twice their difference; for a rare allele it may be less, see `rare_start` in `fit`.
    status
        "ok"; "at_bound"; "flat", if no s in the range can be rejected at 5%; "impossible", if the
        data have no likelihood at any s; or "not_converged".
    n
        The copies seen, over all samples.
    profile
        The log-likelihood at each s that was tried.
    """

    s_per_copy: float
    scheme: str
    approximation: str
    loglik: float
    null_loglik: float
    statistic: float
    status: str
    n: int
    profile: pd.Series
    _interval: ProfileLimits = field()
    _data: TimeSeries
    _chain: Chain
    _range: tuple[float, float]

    def test(self, s: float) -> HypothesisTest:
        """Test a value of s by the likelihood ratio."""
        value = float(self._chain.model.check_s(as_floats(s, "s", ndim=0), "s"))
        self._require_estimate()
        statistic = max(2 * (self.loglik - self._loglik_at(value)), 0.0)
        pvalue = float(special.chdtrc(1, statistic))
        return HypothesisTest(statistic=statistic, df=1, pvalue=pvalue, method="likelihood ratio")

    def trajectory(self, *, s: float | None = None, level: float = 0.95) -> Trajectory:
        """Return the posterior frequency in every generation, given `s` or else the estimate."""
        if s is None:
            self._require_estimate()
        value = self._chain.model.check_s(
            as_floats(self.estimate if s is None else s, "s", ndim=0), "s"
        )
        return posterior_trajectory(self._chain, self._data, float(value), level, self.findings)

    def by_epoch(self, breaks: Any) -> EpochFit:
        """Fit one s for each epoch. An epoch ends, and the next begins, at each of `breaks`."""
        self._require_estimate()
        return fit_epochs(self, breaks)

    def find_odd_samples(self, *, alpha: float = 0.005) -> OddSamples:
        """Find samples that drift and sampling cannot explain; `alpha` bounds any false alarm."""
        self._require_estimate()
        return find_odd_samples(self, check_level(alpha, "alpha"))

    def dominance(self) -> Dominance:
        """Estimate h, with s free. It takes a sweep that is seen while both rare and common."""
        self._require_estimate()
        return fit_dominance(self)

    def age(self, *, max_generations: int = 20_000) -> AlleleAge:
        """Date the one mutation that gave the counted allele, which must be the derived one.

        The first population size and s are taken to hold before the first sample too.
        """
        self._require_estimate()
        return posterior_age(self, check_integer(max_generations, "max_generations", minimum=2))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the likelihood near its maximum, with the 95% interval."""
        self._require_estimate()
        lower, upper = self.conf_int(0.999)
        grid = np.linspace(lower, upper, 41)
        drop = np.array([self._loglik_at(s) for s in grid]) - self.loglik
        return plots.likelihood(grid, drop, self.conf_int(), self.scheme, self._data, ax)

    def _loglik_at(self, s: float) -> float:
        return float(self._chain.loglik([self._chain.model.fitness(s)])[0])

    def _require_estimate(self) -> None:
        if np.isnan(self.estimate):
            raise EstimationError(f"There is no estimate of s: the likelihood is {self.status}.")

    def _describe(self) -> str:
        return (
            f"{super()._describe()}\nFitnesses {self.scheme}; s per copy {self.s_per_copy:.4g}; "
            f"{self.approximation} likelihood; status {self.status}"
        )


class SelectionScan(AlongGenome, Estimate[pd.Series]):
    """Selection at many loci. The fields of `SelectionFit` are Series by locus here.

    Attributes
    ----------
    qvalue
        Benjamini and Hochberg's false discovery rate, over the loci that have a p-value.
    variants
        What is known of each locus, and ``effect_allele_frequency`` over all its samples.
    inflation
        The statistics of the neutral loci over what chance should give; NaN under 100 loci.
    """

    qvalue: pd.Series
    s_per_copy: pd.Series
    scheme: str
    approximation: str
    loglik: pd.Series
    null_loglik: pd.Series
    statistic: pd.Series
    status: pd.Series
    n: pd.Series
    variants: pd.DataFrame
    inflation: float = np.nan
    _interval: ProfileLimits = field()

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row per locus: its description, the estimate, the test and the status."""
        names = ("qvalue", "statistic", "s_per_copy", "loglik", "null_loglik", "n", "status")
        numbers = super().to_frame(level).assign(**{name: getattr(self, name) for name in names})
        described = self.variants.drop(columns=numbers.columns, errors="ignore")
        return pd.concat([described, numbers], axis=1)

    @property
    def sumstats(self) -> SummaryStats:
        """The loci with status "ok": ``beta`` is s, with the likelihood ratio's p-value."""
        table = self.to_frame()[self.status == "ok"].drop(columns=["loglik", "null_loglik"])
        log_p = np.log(2) + special.log_ndtr(-np.sqrt(table["statistic"]))
        table = table.rename(columns={"estimate": "beta"}).assign(
            neg_log10_pvalue=-log_p / np.log(10)
        )
        scale = f"{self.scale}; fitnesses {self.scheme}"
        return SummaryStats(table=table.reset_index(), scale=scale, findings=self.findings)

    def _describe(self) -> str:
        columns = ["estimate", "se", "lower", "upper", "pvalue", "qvalue", "status"]
        rows = self.to_frame()[columns].to_string(float_format="{:.4g}".format, max_rows=10)
        return f"SelectionScan (fitnesses {self.scheme}; {self.approximation} likelihood)\n{rows}"
