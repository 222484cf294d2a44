"""Estimators that are one generalised least-squares fit."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_level, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, notice
from genestats.core.intervals import critical_value
from genestats.core.plotting import GREY, Axes, forest
from genestats.core.results import Estimate, Result
from genestats.mr.data import MRData
from genestats.mr.estimators.results import MRFit, make_fit, overdispersion_factor
from genestats.mr.estimators.strength import (
    WEAK_F,
    check_collinearity,
    check_count,
    conditional_f,
    contrast_sd,
    weakness_findings,
)
from genestats.mr.instruments import is_independent

DISAGREEMENT = 1e-3
_FOREST_ROWS = 30


@public
def ivw(
    data: MRData, *, model: str = "auto", weights: str = "first_order", distribution: str = "normal"
) -> MRFit:
    """Estimate each exposure's direct effect by inverse-variance weighting, with LD if given.

    This is generalised least squares of `beta_y` on `beta_x` through the origin, with covariance
    diag(se_y) R diag(se_y) (Burgess, Dudbridge and Thompson 2016). It assumes that the variants
    affect the outcome only through the exposures, and that `beta_x` is known well: see the
    conditional F. One variant gives the Wald ratio.

    Parameters
    ----------
    data
        From `harmonise`, or built from arrays.
    model
        "random" multiplies the variances by max(1, Q / df), and "fixed" does not. "auto" is
        random from four variants up.
    weights
        "delta" adds each ratio's share of the error in `beta_x` to its variance. For one exposure.
    distribution
        "normal", or "t" on p - K degrees of freedom, for both intervals and p-values.

    Returns
    -------
    MRFit
        Each exposure's effect, with heterogeneity and instrument strength.

    References
    ----------
    Burgess, Dudbridge and Thompson (2016). Statistics in Medicine 35, 1880.

    Examples
    --------
    >>> data = MRData(
    ...     beta_x=[0.2, 0.3], se_x=[0.01, 0.01], beta_y=[0.1, 0.15], se_y=[0.02, 0.02],
    ...     ld=[[1, 0.4], [0.4, 1]],
    ... )
    >>> ivw(data).estimate.round(3).item()
    0.5
    """
    check_choice(weights, ("first_order", "delta"), "weights")
    check_count(data, len(data))
    sd = data.se_y if weights == "first_order" else delta_sd(data, "weights='delta'")
    estimate, inverse, q = _least_squares(data, data.beta_x, sd)
    q_df = len(data) - len(estimate)
    factor, f = overdispersion_factor(model, q, q_df, len(data)), conditional_f(data)
    return make_fit(
        data,
        estimate,
        inverse * factor,
        q,
        q_df,
        bias_findings(data, f) + _ivw_findings(data, f, estimate, np.diag(inverse) * factor, q),
        method="IVW" if len(data) > 1 else "Wald ratio",
        df=_degrees(distribution, q_df),
        overdispersion=factor,
        conditional_f=f,
    )


@public
def egger(data: MRData, *, orient: str | None = None, distribution: str = "normal") -> MRFit:
    """Fit IVW with an intercept, which absorbs directional pleiotropy.

    Each variant, and its LD, is first coded by the allele that raises the exposure `orient`
    (Bowden, Davey Smith and Burgess 2015; Rees, Wood and Burgess 2017). The direct effects must be
    unrelated to the instruments' strength. The covariance is (X' Ω^-1 X)^-1 max(1, Q / df), so
    heterogeneity counts once.

    Parameters
    ----------
    data
        With at least two more variants than exposures.
    orient
        By default the first exposure.
    distribution
        "normal", or "t" on p - K - 1 degrees of freedom.

    Returns
    -------
    MRFit
        Each exposure's effect, and the intercept.

    References
    ----------
    Bowden, Davey Smith and Burgess (2015). International Journal of Epidemiology 44, 512.
    Rees, Wood and Burgess (2017). Statistics in Medicine 36, 4705.
    """
    check_count(data, len(data), 2, "Egger regression")
    name = check_choice(orient or data.exposures[0], data.exposures, "orient")
    signs = np.sign(data.beta_x[:, data.exposures.index(name)])
    for tie_break in (*data.beta_x.T, data.beta_y):  # so that a zero does not depend on the coding
        signs = np.where(signs == 0, np.sign(tie_break), signs)
    estimate, inverse, q = _least_squares(data, np.column_stack([data.beta_x, signs]), data.se_y)
    q_df, f = len(data) - len(estimate), conditional_f(data)
    factor, df = overdispersion_factor("random", q, q_df, len(data)), _degrees(distribution, q_df)
    intercept = Estimate(
        estimate=float(estimate[-1]),
        se=float(np.sqrt(inverse[-1, -1] * factor)),
        df=df,
        scale=data.scale,
        units=f"per allele that raises {name}",
    )
    findings = bias_findings(data, f) + _dilution_findings(data, signs)
    if intercept.pvalue < 0.05:
        message = f"The intercept is {intercept.estimate:.3g} (p = {intercept.pvalue:.2g})."
        findings.append(
            notice("directional_pleiotropy", message, "adjusted", pvalue=intercept.pvalue)
        )
    return make_fit(
        data,
        estimate[:-1],
        inverse[:-1, :-1] * factor,
        q,
        q_df,
        findings,
        method="Egger",
        df=df,
        overdispersion=factor,
        intercept=intercept,
        conditional_f=f,
    )


@public
def wald_ratio(data: MRData, *, weights: str = "first_order") -> Estimate[pd.Series]:
    """Return each variant's own estimate, beta_y / beta_x, for one exposure.

    Its standard error is se_y / |beta_x|; with ``weights="delta"`` it includes the error in
    `beta_x`. For a weak variant, `confidence_sets` gives Fieller's exact set.

    Returns
    -------
    Estimate
        The ratio and its error, by variant.

    Examples
    --------
    >>> data = MRData(beta_x=[0.2], se_x=[0.01], beta_y=[0.1], se_y=[0.02], variants=["rs1"])
    >>> wald_ratio(data).to_frame().loc["rs1", ["estimate", "se"]].round(2).tolist()
    [0.5, 0.1]
    """
    check_choice(weights, ("first_order", "delta"), "weights")
    ratio, ids = ratios(data, "The Wald ratio"), data.variants.index
    sd = data.se_y if weights == "first_order" else delta_sd(data, "The Wald ratio")
    return Estimate(
        estimate=pd.Series(ratio, ids),
        se=pd.Series(sd / np.abs(data.beta_x[:, 0]), ids),
        method="Wald ratio",
        scale=data.scale,
        units=f"per {data.units or 'unit of exposure'}",
        findings=data.findings,
    )


class LeaveOneOut(Result):
    """IVW without each variant in turn.

    Attributes
    ----------
    estimate, se
        Variants by exposures. NaN where the other variants do not identify the effects.
    fit
        The fit with all variants.
    """

    estimate: pd.DataFrame
    se: pd.DataFrame
    fit: MRFit

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each variant left out and each exposure."""
        table = pd.DataFrame({"estimate": self.estimate.unstack(), "se": self.se.unstack()})
        half_width = critical_value(check_level(level)) * table["se"]
        return table.assign(
            lower=table["estimate"] - half_width, upper=table["estimate"] + half_width
        )

    def _derived(self) -> dict[str, Any]:
        table = self.to_frame()
        return {end: table[end].unstack(0) for end in ("lower", "upper")} | {"level": 0.95}

    def plot(self, ax: Axes | None = None, *, exposure: str | None = None) -> Axes:
        """Draw one exposure's estimates, without each of the 30 most influential variants."""
        name = check_choice(exposure or self.estimate.columns[0], self.estimate.columns, "exposure")
        table, whole = self.to_frame().loc[name], self.fit.estimate[name]
        shown = table.loc[(table["estimate"] - whole).abs().nlargest(_FOREST_ROWS).index]
        ax = forest(shown, ax, label=f"effect of {name} without the variant", null=None)
        ax.axvline(whole, color=GREY, linewidth=0.8)
        ax.tick_params(axis="y", labelsize="x-small" if len(shown) > 15 else "medium")
        return ax


@public
def leave_one_out(data: MRData, *, model: str = "auto") -> LeaveOneOut:
    """Refit `ivw` without each variant, from one factorisation of the LD.

    With LD, a variant's neighbours still carry most of its signal: `find_pleiotropy` is the
    sharper check there.

    Returns
    -------
    LeaveOneOut
        The estimates and errors without each variant, and the whole fit.
    """
    check_count(data, len(data), 1, "Leaving one out")
    fit, z = ivw(data, model=model), data._betas / data.se_y[:, None]
    own = (
        z
        if data.ld is None
        else data._precision() @ z / np.sqrt(np.diag(data._precision()))[:, None]
    )
    white = data._whiten(z)
    whole = white.T @ white
    gram = whole - own[:, :, None] * own[:, None, :]
    leverage = np.sum(own[:, 1:] * np.linalg.solve(whole[1:, 1:], own[:, 1:].T).T, axis=1)
    known = leverage < 1 - 1e-9
    inverse = np.full_like(gram[:, 1:, 1:], np.nan)
    inverse[known] = np.linalg.inv(gram[known, 1:, 1:])
    estimate = np.einsum("jkl,jl->jk", inverse, gram[:, 1:, 0])
    q = gram[:, 0, 0] - np.sum(estimate * gram[:, 1:, 0], axis=1)
    factor = [[overdispersion_factor(model, value, fit.q_df - 1, len(data) - 1)] for value in q]
    variance = np.diagonal(inverse, axis1=1, axis2=2) * factor + (estimate * data.unit_error) ** 2
    labels: Any = (data.variants.index, fit.estimate.index)
    shift = np.abs(estimate - fit.estimate.to_numpy()) / fit.se.to_numpy()
    findings, ids = fit.findings, data.variants.index[~known | (shift > 1).any(axis=1)]
    if len(ids):
        message = f"Leaving out {listing(ids)} moves an estimate by more than its standard error."
        findings += [notice("influential_variants", message, variants=ids)]
    return LeaveOneOut(
        estimate=pd.DataFrame(estimate, *labels),
        se=pd.DataFrame(np.sqrt(variance), *labels),
        fit=fit,
        findings=findings,
    )


def ratios(data: MRData, method: str) -> Array:
    """Return beta_y / beta_x, for the methods that need one exposure and no zero."""
    if len(data.exposures) > 1:
        raise InputError(f"{method} is for one exposure, not {len(data.exposures)}: use ivw.")
    if not data.beta_x.all():
        null = listing(data.variants.index[data.beta_x[:, 0] == 0])
        raise EstimationError(f"{method} divides by beta_x, which is 0 at {null}: drop those.")
    return data.beta_y / data.beta_x[:, 0]


def bias_findings(data: MRData, f: pd.Series) -> list[Finding]:
    """Report what biases an estimator that takes beta_x as known."""
    findings = weakness_findings(f, "Expect bias: use max_likelihood and confidence_sets.")
    if data.overlap.any():
        message = (
            "The samples overlap, which draws this estimator towards the confounded association "
            "by about 1 / F. max_likelihood, gmm, pc_gmm and confidence_sets allow for it."
        )
        findings.append(notice("overlap_ignored", message, overlap=data.overlap))
    return findings


def is_diluted(f: Any, estimate: Any, variance: Any, n_spare: Any) -> Any:
    """Say whether IVW's bias, about 1 / F of the estimate, passes its standard error."""
    return (f >= WEAK_F) & (n_spare > 2) & ((estimate / f) ** 2 > variance)


def _ivw_findings(
    data: MRData, f: pd.Series, estimate: Array, variance: Array, q: float
) -> list[Finding]:
    findings, spare = [], len(data) - len(estimate)
    if (diluted := is_diluted(f.to_numpy(), estimate, variance, spare)).any():
        message = (
            f"Error in the exposure effects shrinks the estimate for {listing(f.index[diluted])} "
            "by more than its standard error. Use mr.fit, which allows for that."
        )
        findings.append(notice("ivw_diluted", message, doubtful=True))
    if spare and special.chdtrc(spare, q) < DISAGREEMENT and not is_independent(data):
        findings.append(correlated_pleiotropy())
    return findings


def correlated_pleiotropy() -> Finding:
    """Warn that this interval does not hold under pleiotropy among variants in LD."""
    message = (
        "With pleiotropy among variants in LD, this interval is too narrow. Use mr.fit or "
        "constrained_ml."
    )
    return notice("pleiotropy_in_ld", message, doubtful=True)


def _least_squares(data: MRData, design: Array, sd: Array) -> tuple[Array, Array, float]:
    white = data._whiten(np.column_stack([data.beta_y, design]) / sd[:, None])
    y, x = white[:, 0], white[:, 1:]
    check_collinearity(data, x)
    basis, triangle = np.linalg.qr(x)
    half = np.linalg.inv(triangle)
    estimate = half @ (basis.T @ y)
    return estimate, half @ half.T, float(np.sum((y - x @ estimate) ** 2))


def delta_sd(data: MRData, method: str) -> Array:
    """Return the spread of each variant's outcome effect about its ratio, with both errors."""
    errors = np.column_stack([data.se_y, data.se_x[:, 0] * ratios(data, method)])
    return contrast_sd(errors, data._error_correlation, np.array([[1.0, -1.0]]))[:, 0]


def _degrees(distribution: str, q_df: int) -> int | None:
    if check_choice(distribution, ("normal", "t"), "distribution") == "normal":
        return None
    if not q_df:
        raise EstimationError("A t distribution needs more variants than exposures.")
    return q_df


def _dilution_findings(data: MRData, signs: Array) -> list[Finding]:
    """Report I squared of the exposure effects (Bowden et al. 2016), where it is defined."""
    if data.ld is not None or len(data.exposures) > 1:
        return []
    x, weights = signs * data.beta_x[:, 0] / data.se_y, (data.se_y / data.se_x[:, 0]) ** 2
    spread = np.sum(weights * (x - np.average(x, weights=weights)) ** 2)
    i_squared = 1 - (len(x) - 1) / max(spread, len(x) - 1)
    message = f"Error in beta_x dilutes the slope to about {i_squared:.0%} of its size (I squared)."
    return [notice("egger_dilution", message, doubtful=bool(i_squared < 0.9), i_squared=i_squared)]
