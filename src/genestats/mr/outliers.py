"""Tests for invalid instruments among independent variants: MR-PRESSO, and Steiger's."""

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.batch import spans
from genestats.core.checks import Array, Seed, check_integer, check_level, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.results import Detection
from genestats.mr.data import MRData
from genestats.mr.estimators.linear import ivw
from genestats.mr.estimators.results import MRFit
from genestats.mr.estimators.strength import check_count, dominant_findings
from genestats.mr.instruments import check_independent

_VALUES_AT_ONCE = 1_000_000


class Presso(Detection):
    """MR-PRESSO's three tests.

    Attributes
    ----------
    table
        The outlier test, by variant: ``residual`` from the fit without it, in standard errors;
        ``pvalue`` after Bonferroni's correction; and ``flagged``.
    global_pvalue
        Of the test for any pleiotropy.
    fit, corrected
        IVW with all variants, and without the outliers; None if there are none, or too many.
    distortion, distortion_pvalue
        By exposure, the first estimate less the second as a share of the second, and its test.
    """

    table: pd.DataFrame
    global_pvalue: float
    fit: MRFit
    corrected: MRFit | None
    distortion: pd.Series
    distortion_pvalue: pd.Series


class Steiger(Detection):
    """The variants that explain more of the outcome than of any exposure.

    Attributes
    ----------
    table
        By variant: ``r2_exposure``, ``r2_outcome``, the ``pvalue`` of their difference, and
        ``flagged``.
    """

    table: pd.DataFrame


@public
def presso(
    data: MRData, *, alpha: float = 0.05, n_draws: int | None = None, rng: Seed = 0
) -> Presso:
    """Test for pleiotropy, for outlying variants, and for their distortion of the estimate.

    Each variant's residual from the fit without it is compared with those of data drawn without
    pleiotropy. Outliers are flagged only if the sum over all variants is significant. Distortion
    is compared with that of samples of the outliers and of other variants drawn at random.

    Parameters
    ----------
    data
        Independent variants, at least three more than exposures.
    alpha
        The level of the global and the outlier test.
    n_draws, rng
        By default enough for the smallest corrected p-value to be half of `alpha`, and 1,000.

    Returns
    -------
    Presso
        The three tests, and the estimate without the outliers.

    References
    ----------
    Verbanck, Chen, Neale and Do (2018). Nature Genetics 50, 693.
    """
    check_count(data, len(data), 3, "MR-PRESSO")
    check_independent(data, "MR-PRESSO")
    (p, k), alpha, fit = data.beta_x.shape, check_level(alpha, "alpha"), ivw(data)
    size = max(1000, int(2 * p / alpha)) if n_draws is None else check_integer(n_draws, "n_draws")
    order = np.lexsort(np.abs(data._betas / data._ses).round(9).T)
    unit = (np.where(data.beta_x[:, 0] < 0, -1, 1) / data.se_y)[order]
    x, y = data.beta_x[order] * unit[:, None], data.beta_y[order] * unit
    se_x, generator = (data.se_x / data.se_y[:, None])[order], np.random.default_rng(rng)
    residual, slopes = _leave_one_out(x, y)
    beyond, total = np.zeros(p), 0
    for span in spans(size, max(_VALUES_AT_ONCE // (p * k * k), 1)):
        shape = span.stop - span.start, p
        new_x, new_y = (
            generator.normal(x, se_x, (*shape, k)),
            generator.normal(y - residual, 1, shape),
        )
        total += ((_leave_one_out(new_x, new_y)[0] ** 2).sum(axis=1) >= residual @ residual).sum()
        beyond += (np.abs(new_y - (new_x * slopes).sum(axis=2)) >= np.abs(residual)).sum(axis=0)
    global_pvalue, pvalue = (total + 1) / (size + 1), np.minimum(p * (beyond + 1) / (size + 1), 1)
    flagged, back = (pvalue <= alpha) & (global_pvalue < alpha), np.argsort(order)
    columns = {"residual": residual * np.sign(unit), "pvalue": pvalue, "flagged": flagged}
    table = pd.DataFrame({name: each[back] for name, each in columns.items()}, data.variants.index)
    distortion = distortion_pvalue = fit.estimate * np.nan
    corrected, findings, outliers = None, data.findings, table.index[table["flagged"]]
    if len(outliers):
        message = f"MR-PRESSO flags {counted(len(outliers), 'outlier')}: {listing(outliers, 3)}."
        findings += [notice("outliers", message, variants=outliers[:50])]
    if 0 < len(outliers) < p - k:
        dominant = dominant_findings(data, outliers, "was dropped as an outlier")
        corrected, findings = ivw(data.drop(outliers)._with(*dominant)), findings + dominant
        distortion = (fit.estimate - corrected.estimate) / corrected.estimate.abs()
        valid, size = np.flatnonzero(~flagged), max(p - 2 * len(outliers), k)
        rows = np.c_[
            np.tile(np.flatnonzero(flagged), (1000, 1)), generator.choice(valid, (1000, size))
        ]
        products = x[rows].transpose(0, 2, 1)
        refits = (np.linalg.pinv(products @ x[rows]) @ products @ y[rows, None])[..., 0]
        larger = (np.abs(fit.estimate.to_numpy() / refits - 1) >= distortion.abs().to_numpy()).sum(
            axis=0
        )
        distortion_pvalue = pd.Series((larger + 1) / 1001, fit.estimate.index)
    return Presso(
        table=table,
        global_pvalue=float(global_pvalue),
        fit=fit,
        corrected=corrected,
        distortion=distortion,
        distortion_pvalue=distortion_pvalue,
        findings=findings,
    )


@public
def find_reversed(data: MRData, *, alpha: float | None = None) -> Steiger:
    """Find instruments that are closer to the outcome than to any exposure, by Steiger's test.

    The share of a trait that a variant explains comes from its z-score and sample size. For a
    binary trait that is on the observed scale, and understates the share of liability. Error in
    measuring the exposure can make a valid variant look reversed.

    Parameters
    ----------
    data
        With sample sizes.
    alpha
        Flag only differences with a p-value under this. By default any, as TwoSampleMR does.

    Returns
    -------
    Steiger
        Each variant's two shares. `remove_reversed` drops those flagged.

    References
    ----------
    Hemani, Tilling and Davey Smith (2017). PLoS Genetics 13, e1007081.
    """
    n = np.column_stack([data.n_y, data.n_x])
    if np.isnan(n).all(axis=0).any():
        raise InputError("Steiger's test needs the sample sizes: give each table a column n.")
    n, squares = np.where(np.isnan(n), np.nanmedian(n, axis=0), n), (data._betas / data._ses) ** 2
    r2, rows = squares / (squares + n - 2), np.arange(len(data))
    best = r2[:, 1:].argmax(axis=1) + 1
    difference = np.arctanh(np.sqrt(r2[rows, best])) - np.arctanh(np.sqrt(r2[:, 0]))
    spread = np.sqrt(1 / np.maximum(n[rows, best] - 3, 1) + 1 / np.maximum(n[:, 0] - 3, 1))
    pvalue = 2 * special.ndtr(-np.abs(difference) / spread)
    flagged = (difference < 0) & (pvalue <= (1 if alpha is None else check_level(alpha, "alpha")))
    columns = {"r2_exposure": r2[rows, best], "r2_outcome": r2[:, 0], "pvalue": pvalue}
    findings, ids = data.findings, data.variants.index[flagged]
    if len(ids):
        message = f"{counted(len(ids), 'variant')} explain more of the outcome: {listing(ids, 3)}."
        findings += [notice("reversed_instruments", message, variants=ids[:50])]
    table = pd.DataFrame(columns | {"flagged": flagged}, data.variants.index)
    return Steiger(table=table, findings=findings)


@public
def remove_reversed(data: MRData, found: Steiger) -> MRData:
    """Drop the variants that `find_reversed` flagged.

    Returns
    -------
    MRData
        The remaining variants.
    """
    kept = np.flatnonzero(~data.variants.index.isin(found.flagged))
    message = f"Dropped {counted(len(data) - len(kept), 'variant')} by Steiger filtering."
    finding = notice("steiger_filtered", message, "dropped", n=len(data) - len(kept))
    dominant = dominant_findings(data, found.flagged, "was dropped by Steiger filtering")
    return data._take(kept, *found.findings, finding, *dominant, step="Steiger filtering")


def _leave_one_out(x: Array, y: Array) -> tuple[Array, Array]:
    """Return each row's residual from, and the slopes of, least squares without that row."""
    influence = x @ np.linalg.inv(np.swapaxes(x, -1, -2) @ x)
    slopes = (influence * y[..., None]).sum(axis=-2, keepdims=True)
    residual = (y - (x * slopes).sum(axis=-1)) / np.maximum(1 - (influence * x).sum(axis=-1), 1e-12)
    return residual, slopes - influence * residual[..., None]
