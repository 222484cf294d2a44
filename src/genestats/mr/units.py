"""Effects per standard deviation of an exposure that was measured in batches."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align_series, labels_of
from genestats.core.arguments import public
from genestats.core.checks import as_floats, as_positive, counted, listing, reject
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice
from genestats.core.intervals import Wald
from genestats.core.plotting import Axes
from genestats.core.results import Detection, Estimate
from genestats.mr import plots
from genestats.mr.data import MRData, by_exposure


class FailedBatches(Detection):
    """The assay batches whose controls are too variable.

    Attributes
    ----------
    table
        By batch: its median ``control_cv``, its size ``n``, and ``failed``.
    threshold
        The coefficient of variation at which a batch fails.
    """

    table: pd.DataFrame
    threshold: float

    @property
    def failed(self) -> pd.Index:
        """The failed batches."""
        return self.table.index[self.table["failed"]]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each batch's control CV, and the threshold."""
        return plots.control_variation(self, ax)

    def _flagged(self) -> Any:
        return self.failed


@public
def find_failed_batches(control_cv: Any, batches: Any, *, ratio: float = 2.0) -> FailedBatches:
    """Find the batches whose control CV is at least `ratio` times the usual one.

    The usual CV is the median over the better half of the batches. This is a convention, not a
    test: batches that lie within a factor `ratio` of each other are never flagged.

    Parameters
    ----------
    control_cv, batches
        For each measurement or each batch, the controls' coefficient of variation and the batch.
    ratio
        Above 1.

    Returns
    -------
    FailedBatches
        Each batch's control CV, and whether it failed.

    Examples
    --------
    >>> find_failed_batches([0.08, 0.31, 0.09], ["a", "b", "c"]).failed.tolist()
    ['b']
    """
    if not ratio > 1:
        raise InputError(f"ratio must be above 1, not {ratio}.")
    groups = _by_batch(control_cv, batches, "control_cv").groupby(level="batch")
    cv = groups.median()
    as_positive(cv, "control_cv")
    usual = float(cv.nsmallest((len(cv) + 1) // 2).median())
    table = pd.DataFrame({"control_cv": cv, "n": groups.size(), "failed": cv >= ratio * usual})
    findings, failed = Findings(), cv[table["failed"]]
    if len(failed):
        values = ", ".join(f"{value:.3g}" for value in failed)
        message = f"{listing(failed.index)} failed: control CV {values}, against {usual:.3g}."
        findings += [notice("failed_batch", message, control_cv=failed, usual=usual)]
    return FailedBatches(table=table, threshold=ratio * usual, findings=findings)


@public
def within_batch_sd(values: Any, batches: Any = None) -> Estimate[float]:
    """Return the pooled standard deviation within batches, which leaves out their shifts.

    Missing values are skipped. The standard error allows for the kurtosis of the measurements.

    Returns
    -------
    Estimate
        The standard deviation, with its error, for `rescale`.

    Examples
    --------
    >>> within_batch_sd([1, 3, 11, 13], ["a", "a", "b", "b"]).estimate ** 2
    2.0...
    """
    measured = _by_batch(values, batches, "values")
    groups = measured.groupby(level="batch")
    residual = np.sort((measured - groups.transform("mean")).to_numpy())
    df = len(residual) - groups.ngroups
    if df < 1 or not residual.any():
        raise EstimationError("The measurements do not vary within any batch, so they give no SD.")
    sd = float(np.sqrt(np.sum(residual**2) / df))
    kurtosis = max(3.0, np.mean(residual**4) / np.mean(residual**2) ** 2)
    return Estimate(
        estimate=sd,
        se=float(sd * np.sqrt((kurtosis - 1) / (4 * df))),
        pvalue=np.nan,
        method=f"pooled over {counted(groups.ngroups, 'batch', 'batches')}",
        scale="standard deviation",
        _interval=Wald("log"),
    )


@public
def rescale(data: MRData, sd: Any) -> MRData:
    """Put the exposure effects in standard deviations, so that estimates are per SD.

    Parameters
    ----------
    data
        With effects in the units of the measurements.
    sd
        By exposure, a number or the result of `within_batch_sd`. The uncertainty of the latter
        goes into `unit_error`, and so into the standard errors of later estimates.

    Returns
    -------
    MRData
        The data, in standard deviations of the exposures.
    """
    parts = dict(sd.items()) if isinstance(sd, Mapping | pd.Series) else None
    if isinstance(sd, Estimate) and len(data.exposures) == 1:
        parts = {data.exposures[0]: sd}
    errors: Any = 0.0
    if parts is not None:
        sd = {name: getattr(part, "estimate", part) for name, part in parts.items()}
        errors = {name: getattr(part, "se", 0.0) for name, part in parts.items()}
    divisor = as_positive(by_exposure(sd, data.exposures, "sd"), "sd")
    relative = by_exposure(errors, data.exposures, "sd") / divisor
    named = dict(zip(data.exposures, divisor, strict=True))
    values = ", ".join(f"{value:.4g} for {name}" for name, value in named.items())
    return data._with(
        notice(
            "rescaled", f"Divided the exposure effects by SDs of {values}.", "converted", sd=named
        ),
        beta_x=data.beta_x / divisor,
        se_x=data.se_x / divisor,
        unit_error=np.hypot(data.unit_error, relative),
        units="SD",
    )


def _by_batch(values: Any, batches: Any, name: str) -> pd.Series:
    numbers = as_floats(values, name, ndim=1, allow_nan=True)
    labels = align_series(0 if batches is None else batches, labels_of(values, name), "batches")
    reject(labels.isna(), labels, "batches", f"each of the {name} needs a batch")
    if np.isnan(numbers).all():
        raise InputError(f"{name} holds no numbers.")
    return pd.Series(numbers, pd.Index(labels.to_numpy(), name="batch")).dropna()
