"""The result of every MR estimator."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import Array, check_choice, counted
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import Axes, literal
from genestats.core.results import Estimate
from genestats.mr import plots
from genestats.mr.assumptions import design_findings
from genestats.mr.data import MRData, exposure_index

GROSS_HETEROGENEITY = 1e-6


class MRFit(Estimate[pd.Series]):
    """The direct effect of each exposure on the outcome. `plot` draws a forest plot.

    Attributes
    ----------
    covariance
        Of the estimates.
    n
        The number of variants.
    q, q_df, q_pvalue
        The test of heterogeneity between instruments; NaN with none to spare.
    overdispersion
        The factor, at least 1, by which the variances were multiplied.
    extra_variance
        In GMM, the variance that was added to each moment for balanced pleiotropy.
    conditional_f
        Each exposure's instrument strength; see `conditional_f`.
    intercept
        In Egger regression, the mean direct effect of the exposure-raising alleles.
    n_components
        In principal-component GMM, the number of components.
    weights
        In a robust fit or a median, the weight of each variant.
    status
        "ok" or "not_converged".
    """

    covariance: pd.DataFrame
    n: int
    q: float
    q_df: int
    q_pvalue: float
    conditional_f: pd.Series
    overdispersion: float = 1.0
    extra_variance: float = 0.0
    intercept: Estimate[float] | None = None
    n_components: int | None = None
    weights: pd.Series | None = None
    status: str = "ok"
    _data: MRData

    @property
    def data(self) -> MRData:
        """The instruments that were fitted."""
        return self._data

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each exposure: estimate, se, lower, upper, pvalue, conditional_f."""
        return super().to_frame(level).assign(conditional_f=self.conditional_f)

    def odds_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """Return estimate, lower and upper as odds ratios, if the outcome is in log odds."""
        if self.scale != "log odds":
            raise InputError(
                f"The outcome's scale is '{self.scale or 'unknown'}', and only log odds give odds "
                "ratios. If they are log odds, read the outcome with scale='log odds'."
            )
        return np.exp(self.to_frame(level)[["estimate", "lower", "upper"]])

    def plot_scatter(self, ax: Axes | None = None, *, exposure: str | None = None) -> Axes:
        """Draw outcome effects, less the other exposures' part, against one exposure's effects."""
        data = self._data
        name = check_choice(exposure or data.exposures[0], data.exposures, "exposure")
        at, theta = data.exposures.index(name), self.estimate.to_numpy()
        x = data.beta_x[:, at]
        y = data.beta_y - data.beta_x @ theta + x * theta[at]
        line = (0.0 if self.intercept is None else self.intercept.estimate, theta[at])
        ax = plots.scatter(x, y, data.se_x[:, at], data.se_y, line, ax)
        net = ",\nnet of the other exposures" if len(theta) > 1 else ""
        ax.set(
            xlabel=literal(f"effect on {name}"), ylabel=literal(f"effect on {data.outcome}{net}")
        )
        return ax

    def plot_variants(self, ax: Axes | None = None) -> Axes:
        """Draw the Wald ratios of the 40 most precise variants, and this estimate."""
        return plots.single_variants(self._ratios(), self.to_frame().iloc[0], ax)

    def plot_funnel(self, ax: Axes | None = None) -> Axes:
        """Draw each variant's precision against its ratio. Directional pleiotropy skews it."""
        return plots.funnel(self._ratios(), float(self.estimate.iloc[0]), ax)

    def _ratios(self) -> pd.DataFrame:
        data = self._data
        if len(data.exposures) > 1:
            raise InputError("Ratios are for one exposure: use plot_scatter.")
        x = np.where(data.beta_x[:, 0] == 0, np.nan, data.beta_x[:, 0])
        columns = {"estimate": data.beta_y / x, "se": data.se_y / np.abs(x)}
        return pd.DataFrame(columns, data.variants.index).dropna()

    def _describe(self) -> str:
        spread = f"Q = {self.q:.4g} on {self.q_df} df" if self.q_df else "no test of heterogeneity"
        law = "normal" if self.df is None else f"t({self.df})"
        return f"{super()._describe()}\n{counted(self.n, 'variant')}; {spread}; {law} intervals"


def make_fit(
    data: MRData,
    estimate: Array,
    covariance: Array,
    q: float,
    q_df: int,
    findings: Iterable[Finding],
    **fields: Any,
) -> MRFit:
    """Label an estimate, add the uncertainty of the exposures' units, and test heterogeneity."""
    names = exposure_index(tuple(data.exposures), "exposure").view()
    covariance = covariance + np.diag((estimate * data.unit_error) ** 2)
    q, findings = float(q) if q_df else np.nan, data.findings + [*design_findings(data), *findings]
    q_pvalue = float(special.chdtrc(q_df, q))
    if q_pvalue < 0.05:
        message = (
            f"The instruments disagree: Q = {q:,.1f} on {q_df:,} df (p = {q_pvalue:.2g}). "
            "Pleiotropy or a mismatch with the LD can cause that."
        )
        findings += [
            notice("heterogeneity", message, doubtful=q_pvalue < GROSS_HETEROGENEITY, q=q, df=q_df)
        ]
    return MRFit(
        estimate=pd.Series(estimate, names),
        se=pd.Series(np.sqrt(np.diag(covariance)), names),
        covariance=pd.DataFrame(covariance, names, names),
        n=len(data),
        q=q,
        q_df=q_df,
        q_pvalue=q_pvalue,
        scale=data.scale,
        units=f"per {data.units or 'unit of exposure'}",
        findings=findings,
        _data=data,
        **fields,
    )


def overdispersion_factor(model: str, q: float, q_df: int, n: int) -> float:
    """Return what a model multiplies the variances by."""
    check_choice(model, ("auto", "fixed", "random"), "model")
    random = model == "random" or (model == "auto" and n >= 4)
    return max(1.0, float(q) / q_df) if random and q_df else 1.0
