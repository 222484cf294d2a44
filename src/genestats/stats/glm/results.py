"""Fitted generalised linear models, and the tests that follow from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.alignment import align_columns
from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, check_choice, check_level
from genestats.core.errors import EstimationError, InputError
from genestats.core.intervals import critical_value, wald_pvalue
from genestats.core.results import Estimate, Result
from genestats.stats.design import Design, new_row_values
from genestats.stats.glm.engine import Fits


class HypothesisTest(Result):
    """A test statistic with its degrees of freedom and p-value."""

    statistic: float
    df: float
    pvalue: float
    method: str


class GLMFit(Estimate[pd.Series]):
    """One fitted generalised linear model.

    Attributes
    ----------
    covariance
        Of the coefficients, terms by terms.
    dispersion
        The negative binomial's dispersion, the Gaussian's residual variance, or 1.
    loglik
        With all its constants.
    n
        Observations with weight.
    status
        "ok", "separated", "all_zero", "singular" or "not_converged".
    """

    covariance: pd.DataFrame
    family: str
    dispersion: float
    loglik: float
    n: int
    status: str
    _response: Array
    _design: Design
    _fits: Fits

    @property
    def converged(self) -> bool:
        """Whether the likelihood has a finite maximum and the fit reached it."""
        return self.status == "ok"

    @property
    def fitted(self) -> pd.Series:
        """The fitted mean of each observation, background included."""
        return pd.Series(self._moments()[0], index=self._design.rows, name="fitted")

    def predict(self, design: Any, *, offset: Any = 0.0, background: Any = 0.0) -> Array:
        """Return the mean at new rows: a matrix, or new data for a model fitted by formula."""
        self._require_estimates()
        eta = self._design.new_rows(design) @ self._fits.raw[0]
        eta = eta + new_row_values(offset, design, "offset")
        return _mean_and_slope(self.family, eta, new_row_values(background, design, "background"))[
            0
        ]

    def contrast(self, weights: Mapping[str, float]) -> Estimate[float]:
        """Return a weighted sum of terms, with its standard error."""
        return weighted_sum(self, self.covariance, weights)

    def wald_test(self, terms: Sequence[str] | str) -> HypothesisTest:
        """Test that all these terms are zero: chi-square, or F where the fit uses Student's t."""
        terms = self._known([terms] if isinstance(terms, str) else list(terms))
        beta, block = self.estimate[terms].to_numpy(), self.covariance.loc[terms, terms].to_numpy()
        q = len(terms)
        if not np.isfinite(block).all() or np.linalg.matrix_rank(block) < q:
            raise EstimationError(f"The terms {terms} are not all estimable: see the findings.")
        statistic = float(beta @ np.linalg.solve(block, beta))
        tail = (
            special.chdtrc(q, statistic)
            if self.df is None
            else special.fdtrc(q, self.df, statistic / q)
        )
        return HypothesisTest(statistic=statistic, df=q, pvalue=float(tail), method="Wald test")

    def score_test(self, candidates: Any) -> Estimate[pd.Series]:
        """Test each column of `candidates` as one more term, without refitting.

        This is Rao's test with the model-based variance. The estimate is the first Newton step
        from zero, so ``estimate / se`` is the score statistic. A column that the design already
        explains is NaN.
        """
        candidates = pd.DataFrame(self._design.align(candidates, "candidates"))
        standardised, residual, _ = score_parts(self, as_floats(candidates, "candidates"))
        precision = (residual**2).sum(axis=0)
        variance = self.dispersion if self.family == "gaussian" else 1.0
        return Estimate(
            estimate=pd.Series(standardised @ residual / precision, index=candidates.columns),
            se=pd.Series(np.sqrt(variance / precision), index=candidates.columns),
            method="score test",
            scale=self.scale,
            findings=self.findings,
        )

    def influence(self) -> pd.DataFrame:
        """Return each observation's first-order pull on the estimates, observations by terms.

        Its cross-product is the plain sandwich covariance (HC0).
        """
        _, score, information = self._moments()
        known = self.estimate.notna().to_numpy()
        matrix = self._design.matrix[:, known]
        inverse = np.linalg.inv(np.linalg.qr(matrix * np.sqrt(information)[:, None], mode="r"))
        pull = (matrix * score[:, None]) @ (inverse @ inverse.T)
        frame = pd.DataFrame(pull, index=self._design.rows, columns=self._design.terms[known])
        return frame.reindex(columns=self._design.terms)

    def _moments(self) -> tuple[Array, Array, Array]:
        """Return each observation's mean, and its score and information for the predictor."""
        self._require_estimates()
        fits = self._fits
        eta = self._design.matrix @ fits.raw[0] + fits.offset[0]
        mean, slope = _mean_and_slope(self.family, eta, fits.background[0])
        variance = {
            "gaussian": np.ones(len(mean)),
            "binomial": mean * (1 - mean),
            "poisson": mean,
            "negbin": mean * (1 + self.dispersion * mean),
        }[self.family]
        gain = fits.weights[0] * slope / np.maximum(variance, np.maximum(1e-3 * slope, 1e-300))
        return mean, gain * (self._response - mean), gain * slope

    def _known(self, terms: list[str]) -> list[str]:
        return [check_choice(term, self.estimate.index, "The term") for term in terms]

    def _require_estimates(self) -> None:
        if self.status not in ("ok", "separated"):
            raise EstimationError(f"This fit has no estimates: its status is '{self.status}'.")


class GLMBatch(Result):
    """One model fitted to many responses.

    Attributes
    ----------
    estimate, se
        Responses by terms.
    df, dispersion, loglik, n, status
        By response, as in `GLMFit`. The status "invalid" marks values outside the family's range.
    """

    estimate: pd.DataFrame
    se: pd.DataFrame
    df: pd.Series | None
    scale: str
    family: str
    dispersion: pd.Series
    loglik: pd.Series
    n: pd.Series
    status: pd.Series
    _design: Design
    _fits: Fits

    @property
    def pvalue(self) -> pd.DataFrame:
        """Wald p-values, responses by terms."""
        return wald_pvalue(self.estimate, self.se, self._df_column())

    @property
    def fitted(self) -> pd.DataFrame:
        """The fitted means, observations by responses; NaN where the fit failed."""
        fits = self._fits
        eta = fits.raw @ self._design.matrix.T + fits.offset
        eta[np.isnan(fits.loglik)] = np.nan
        mean = _mean_and_slope(self.family, eta, fits.background)[0]
        return pd.DataFrame(mean.T, index=self._design.rows, columns=self.estimate.index)

    def predict(self, design: Any, *, offset: Any = 0.0) -> Array:
        """Return the mean at new rows, rows by responses; NaN where the fit failed."""
        offset = new_row_values(
            align_columns(offset, self.estimate.index, "offset"), design, "offset"
        )
        eta = self._fits.raw @ self._design.new_rows(design).T + offset.T
        eta[np.isnan(self._fits.loglik)] = np.nan
        return _mean_and_slope(self.family, eta, np.zeros(1))[0].T

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Return lower and upper bounds, indexed by response and term."""
        return self.to_frame(level)[["lower", "upper"]]

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each response and term."""
        half_width = critical_value(check_level(level), self._df_column()) * self.se
        blocks = {
            "estimate": self.estimate,
            "se": self.se,
            "lower": self.estimate - half_width,
            "upper": self.estimate + half_width,
            "pvalue": self.pvalue,
        }
        labels = [self.estimate.index, self.estimate.columns]
        frame = pd.DataFrame(
            {name: block.to_numpy().ravel() for name, block in blocks.items()},
            index=pd.MultiIndex.from_product(labels, names=["response", "term"]),
        )
        return frame.assign(status=self.status.to_numpy().repeat(len(labels[1])))

    def _derived(self) -> dict[str, Any]:
        limits = self.conf_int()
        return {end: limits[end].unstack() for end in limits} | {"level": 0.95}

    def _df_column(self) -> Array | None:
        return None if self.df is None else self.df.to_numpy()[:, None]


def weighted_sum(
    fit: Estimate[pd.Series], covariance: pd.DataFrame, weights: Mapping[Any, float]
) -> Estimate[float]:
    """Return a weighted sum of a fit's terms, with its standard error."""
    if not isinstance(weights, Mapping | pd.Series):
        raise InputError("weights must be {term: weight}; for one term, use term().")
    terms, pairs = list(fit.estimate.index), dict(weights)
    at = [terms.index(check_choice(term, terms, "The term")) for term in pairs]
    vector = as_floats(list(pairs.values()), "weights")
    return Estimate(
        estimate=float(vector @ fit.estimate.iloc[at]),
        se=float(np.sqrt(vector @ covariance.to_numpy()[np.ix_(at, at)] @ vector)),
        df=fit.df,
        method=fit.method,
        scale=fit.scale,
        findings=fit.findings,
    )


def score_parts(fit: GLMFit, candidates: Array) -> tuple[Array, Array, Array]:
    """Return Pearson residuals, weighted candidates less the design, and the design's basis.

    A candidate that the design explains becomes NaN.
    """
    _, score, information = fit._moments()
    root = np.sqrt(information)
    basis = np.linalg.qr(root[:, None] * fit._design.matrix[:, fit._fits.raw[0] != 0])[0]
    weighted = root[:, None] * candidates
    residual = weighted - basis @ (basis.T @ weighted)
    residual[:, (residual**2).sum(axis=0) <= 1e-12 * (weighted**2).sum(axis=0)] = np.nan
    return np.divide(score, root, out=np.zeros(len(root)), where=root > 0), residual, basis


@public
def likelihood_ratio_test(full: Any, reduced: Any) -> HypothesisTest:
    """Compare two nested fits of the same observations, GLMs or Poisson mixed models.

    Returns
    -------
    HypothesisTest
        The chi-square statistic, its degrees of freedom and its p-value.
    """
    if not (hasattr(full, "loglik") and hasattr(reduced, "loglik")):
        raise InputError("full and reduced must come from fit_glm or fit_poisson_glmm.")
    if full.method != reduced.method or full.n != reduced.n:
        raise InputError("The two fits must have the same family and the same observations.")
    df = full.estimate.count() - reduced.estimate.count()
    if isinstance(full, GLMFit):
        df = reduced._fits.df_resid[0] - np.nan_to_num(full._fits.df_resid[0])
    statistic = 2 * (full.loglik - reduced.loglik)
    if not (df > 0 and statistic > -1e-6):
        raise InputError("The first fit must be the larger model, and both must have converged.")
    statistic = max(statistic, 0.0)
    return HypothesisTest(
        statistic=statistic,
        df=int(df),
        pvalue=float(special.chdtrc(df, statistic)),
        method="likelihood-ratio test",
        findings=full.findings + reduced.findings,
    )


def _mean_and_slope(family: str, eta: Array, background: Array) -> tuple[Array, Array]:
    if family == "gaussian":
        return eta + background, np.ones(eta.shape)
    if family == "binomial":
        signal = (1 - background) * special.expit(eta)
        return background + signal, signal * special.expit(-eta)
    signal = np.exp(eta)
    return background + signal, signal
