"""People who are in both the exposure and the outcome samples."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, check_level, listing, reject
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.results import Detection
from genestats.mr.data import MRData, by_exposure, check_error_correlation

_MIN_VARIANTS = 100


class Overlap(Detection):
    """The correlation between the traits' estimates at variants without an effect.

    Attributes
    ----------
    correlation
        Between the outcome and the exposures.
    pvalue
        By exposure, against no correlation with the outcome.
    found
        Whether any is significant, after correcting for their number.
    n
        The number of variants used.
    """

    correlation: pd.DataFrame
    pvalue: pd.Series
    found: bool = field()
    n: int
    _overlapping: Sequence[str] = ()

    def to_frame(self) -> pd.DataFrame:
        """Return, by exposure, the correlation with the outcome and its p-value."""
        return pd.DataFrame({"estimate": self.correlation.iloc[1:, 0], "pvalue": self.pvalue})

    def _flagged(self) -> Any:
        return self._overlapping


@public
def find_overlap(data: MRData, *, alpha: float = 0.01) -> Overlap:
    """Estimate how the traits' errors are correlated, from variants that affect none of them.

    Signals are taken out one at a time, each with what it explains through LD, while any is
    significant after a Bonferroni correction. What remains is whitened and correlated. Many small
    true effects, or LD that does not fit, also correlate the z-scores.

    Parameters
    ----------
    data
        At least 100 variants that were not selected by their p-values, most of them null.
    alpha
        The chance of finding overlap where there is none.

    Returns
    -------
    Overlap
        The correlations between the traits' errors, with tests.

    References
    ----------
    Burgess, Davies and Thompson (2016). Genetic Epidemiology 40, 597.
    """
    alpha, size = check_level(alpha, "alpha"), len(data.exposures) + 1
    covariance = np.eye(size)
    for _ in range(2):  # the second pass judges signals by the first one's correlation
        covariance, n = _null_covariance(data, covariance)
    names, sd = [data.outcome, *data.exposures], np.sqrt(np.diag(covariance))
    correlation = pd.DataFrame(covariance / sd / sd[:, None], names, names)
    statistic = np.arctanh(correlation.iloc[1:, 0]) * np.sqrt(n - 2)
    pvalue = 2 * special.ndtr(-statistic.abs())
    overlapping, findings = pvalue.index[pvalue < alpha / (size - 1)], data.findings
    if len(overlapping):
        values = ", ".join(f"{correlation.loc[name, data.outcome]:.2f}" for name in overlapping)
        message = (
            f"Null z-scores of {listing(overlapping)} correlate with the outcome's ({values})."
        )
        findings += [notice("overlap", message, correlation=correlation.iloc[1:, 0])]
    return Overlap(
        correlation=correlation,
        pvalue=pvalue,
        found=len(overlapping) > 0,
        n=n,
        findings=findings,
        _overlapping=overlapping,
    )


def _null_covariance(data: MRData, covariance: Array) -> tuple[Array, int]:
    """Return the covariance of the z-scores given the signals, and its degrees of freedom."""
    z, p = data._betas / data._ses, len(data)
    limit, precision = special.chdtri(len(covariance), 0.05 / p), np.linalg.inv(covariance)
    if data.ld is None:
        z = z[np.sum((z @ precision) * z, axis=1) < limit]
        gram, n = z.T @ z, len(z)
    else:
        white, variance, pivots = data._whiten(z), np.ones(p), np.empty((0, p))
        gram = white.T @ white
        while len(pivots) <= p / 2:
            sizes = np.sum((z @ precision) * z, axis=1) / np.maximum(variance, 1e-9)
            if sizes.max() < limit:
                break
            best = sizes.argmax()
            pivot = (data.ld[best] - pivots[:, best] @ pivots) / np.sqrt(variance[best])
            row = z[best] / np.sqrt(variance[best])
            gram, z = gram - np.outer(row, row), z - np.outer(pivot, row)
            variance, pivots = variance - pivot**2, np.vstack([pivots, pivot])
        n = p - len(pivots)
    if n < max(_MIN_VARIANTS, p / 2):
        raise EstimationError(
            f"Only {n:,} of {p:,} variants look null, and overlap is estimated from at least "
            f"{_MIN_VARIANTS} unselected ones. Give adjust_for_overlap the counts instead."
        )
    if np.linalg.eigvalsh(gram / n)[0] < 1e-8:
        raise EstimationError("Two traits have the same z-scores: drop one.")
    return gram / n, n


@public
def adjust_for_overlap(data: MRData, correlation: Any, *, n_shared: Any = None) -> MRData:
    """Record how the errors of the exposures and the outcome are correlated.

    `max_likelihood`, `gmm`, `pc_gmm` and `confidence_sets` then allow for it.

    Parameters
    ----------
    data
        The instruments.
    correlation
        The result of `find_overlap`, which also sets `exposure_correlation`; or by exposure, the
        correlation of its estimates with the outcome's.
    n_shared
        The number of people in both samples, by exposure. `correlation` is then that of the traits
        themselves, and is multiplied by n_shared / sqrt(n_x n_y).

    Returns
    -------
    MRData
        The data, with the correlations for the estimators to use.

    References
    ----------
    Burgess, Davies and Thompson (2016). Genetic Epidemiology 40, 597.

    Examples
    --------
    >>> data = MRData(beta_x=[0.2], se_x=[0.01], beta_y=[0.1], se_y=[0.02], n_x=1e4, n_y=4e4)
    >>> adjust_for_overlap(data, 0.4, n_shared=5000).overlap
    array([0.1])
    """
    names, between, earlier = list(data.exposures), data.exposure_correlation, data.findings
    if isinstance(correlation, Overlap):
        table = correlation.correlation
        if n_shared is not None or not {*names, data.outcome} <= set(table):
            raise InputError("An Overlap must be of the same traits, and takes no n_shared.")
        between, earlier = table.loc[names, names].to_numpy(), correlation.findings
        correlation = table.loc[names, data.outcome]
    overlap = by_exposure(correlation, names, "correlation")
    reject(np.abs(overlap) >= 1, overlap, "correlation", "it must lie between -1 and 1")
    if n_shared is not None:
        if np.isnan(data.n_x).all(axis=0).any() or np.isnan(data.n_y).all():
            raise InputError("n_shared needs the sample sizes: give each table a column n.")
        n_x, n_y = np.nanmedian(data.n_x, axis=0), np.nanmedian(data.n_y)
        shared = by_exposure(n_shared, names, "n_shared")
        impossible = (shared < 0) | (shared > np.minimum(n_x, n_y))
        reject(impossible, shared, "n_shared", "it lies between 0 and the smaller sample's size")
        overlap = overlap * shared / np.sqrt(n_x * n_y)
    values = ", ".join(
        f"{value:.3g} for {name}" for name, value in zip(names, overlap, strict=True)
    )
    message = f"Set the correlation with the outcome's estimates to {values}."
    finding = notice("overlap_adjusted", message, "adjusted", overlap=overlap)
    adjusted = data._with(*earlier, finding, overlap=overlap, exposure_correlation=between)
    return check_error_correlation(adjusted)
