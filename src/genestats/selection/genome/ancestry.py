"""Change in frequency that a change in ancestry does not explain."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, notice
from genestats.selection.data.series import TimeSeries, as_chunks
from genestats.selection.genome.results import LocusTests, run_tests
from genestats.stats.linear import column_basis

_TREND_ALPHA = 0.01


@public
def trend_given_ancestry(
    data: TimeSeries | Iterable[TimeSeries], *, neutral: Any = None
) -> LocusTests:
    """Test each locus for a trend in time, with the series' `ancestry` as covariates.

    Admixture mixes frequencies linearly, so the regression is linear in the frequency. It has no
    term for drift: measure that on `neutral` loci, a mask or ids, and use ``calibrated()``.

    Returns
    -------
    LocusTests
        With the ``slope`` of the frequency per generation, its ``se``, and ``s_per_copy``, which
        is the slope over p(1 - p).

    References
    ----------
    Mathieson et al. (2015). Nature 528, 499.
    """
    first, chunks = as_chunks(data)
    if first.ancestry is None:
        raise InputError("The series has no ancestry: name its columns with ancestry= on reading.")
    if not _time_left(first) > 1e-8:
        raise EstimationError(
            "Ancestry accounts for every date, so selection cannot be told from it. That needs "
            "samples of one age that differ in ancestry."
        )
    cause = "The regression has no term for drift, or for ancestry that it was not given."
    return run_tests(_test, chunks, neutral, "linear trend given ancestry", cause)


def find_ancestry_change(data: TimeSeries) -> list[Finding]:
    """Warn if ancestry predicts the samples' dates, by an F test at 1%."""
    if data.ancestry is None or np.ptp(data.generations) == 0:
        return []
    (n, k), left = _basis(data).shape, _time_left(data)
    if k < 2 or (n > k and special.betainc((n - k) / 2, (k - 1) / 2, left) > _TREND_ALPHA):
        return []
    message = (
        f"Ancestry changes over time: it explains {1 - left:.0%} of the variance of the dates. "
        "That mimics selection at any allele whose frequency differs between the sources. "
        "selection.trend_given_ancestry tests for change beyond it."
    )
    return [notice("ancestry_changes", message, doubtful=True, explained=1 - left)]


def _basis(data: TimeSeries) -> Array:
    return column_basis(np.column_stack([np.ones(len(data.ancestry)), data.ancestry]))


def _time_left(data: TimeSeries) -> float:
    """Return the share of the dates' variance that ancestry leaves."""
    time, basis = data.generations - data.generations.mean(), _basis(data)
    return float(np.clip(1 - np.square(time @ basis).sum() / max(time @ time, 1e-300), 0, 1))


def _test(data: TimeSeries) -> dict[str, Array]:
    basis, n = _basis(data), data.totals.T.astype(float)
    time, k = data.generations - data.generations.mean(), basis.shape[1]
    y = np.nan_to_num(data.frequencies().to_numpy().T)
    gram = n @ (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
    inverse = np.linalg.pinv(gram.reshape(-1, k, k), 1e-10, hermitian=True)

    def fitted(values: Array) -> Array:
        return np.einsum("lij,lj->li", inverse, (n * values) @ basis) @ basis.T

    x, expected = time - fitted(time), fitted(y)
    information, p = (n * x**2).sum(axis=1), (n * y).sum(axis=1) / n.sum(axis=1)
    information[(information < 1e-8 * (n @ time**2)) | (p * (1 - p) == 0)] = np.nan
    floor = 1 / (n.sum(axis=1, keepdims=True) + 1)
    variance = (n * x**2 * np.maximum(expected * (1 - expected), floor)).sum(axis=1)
    slope, se = (n * x * y).sum(axis=1) / information, np.sqrt(variance) / information
    per_copy = slope / (p * (1 - p))
    return {"slope": slope, "se": se, "s_per_copy": per_copy, "statistic": (slope / se) ** 2}
