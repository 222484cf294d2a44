"""How far a genome's test statistics exceed the chi-squared that they should follow."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.alignment import align, positions
from genestats.core.checks import Array, as_mask, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, notice

FEWEST_LOCI = 100
_KEPT = 0.9  # the largest tenth may be selected; this has half the variance of the median
_NULL_MEAN = special.chdtr(3, special.chdtri(1, 1 - _KEPT)) / _KEPT
_SPREAD = 1.6  # the standard deviation of the inflation of n neutral loci, times sqrt(n)
_TOLERATED = 1.1
_CLASS_SIZE, _MOST_CLASSES = 500, 10


def neutral_mask(neutral: Any, loci: pd.Index) -> Array:
    """Return the loci to calibrate on, from a mask or ids. None is the whole genome."""
    if neutral is None:
        return np.ones(len(loci), bool)
    if np.ndim(neutral) != 1:
        raise InputError("neutral must be a list of variant ids, or a mask of the loci.")
    if pd.api.types.is_bool_dtype(pd.Series(neutral).infer_objects()):
        return as_mask(align(neutral, loci, "neutral"), "neutral")
    at = positions(pd.Index(neutral), loci)
    if (at < 0).all():
        raise InputError(f"No neutral locus ({listing(neutral, 3)}) is among {listing(loci, 3)}.")
    return np.isin(np.arange(len(loci)), at)


def inflation_of(statistic: Array) -> float:
    """Return the trimmed mean of chi-squared statistics over its null value; NaN if too few."""
    known = statistic[np.isfinite(statistic)]
    if len(known) < FEWEST_LOCI:
        return np.nan
    kept = round(_KEPT * len(known))
    return float(np.partition(known, kept)[:kept].mean() / _NULL_MEAN)


def find_inflation(statistic: pd.Series, neutral: Any, cause: str) -> tuple[float, list[Finding]]:
    """Measure inflation, and warn where it passes 1.1 by more than chance explains at 1%."""
    known = statistic[neutral_mask(neutral, statistic.index)].dropna().to_numpy()
    if neutral is not None:
        _require_enough(len(known))
    inflation = inflation_of(known)
    if not inflation > _TOLERATED * (1 + 2.33 * _SPREAD / np.sqrt(max(len(known), 1))):
        return inflation, []
    message = (
        f"At {len(known):,} {'' if neutral is None else 'neutral '}loci, the test statistics are "
        f"{inflation:.2f} times what chance should give, so the p-values are too small. {cause} "
        "Use the result's calibrated(), or --calibrate."
    )
    return inflation, [notice("inflated_scan", message, doubtful=True, inflation=inflation)]


def inflation_by_frequency(statistic: Array, frequency: Array, neutral: Array) -> Array:
    """Return each locus's inflation, at least 1, from neutral loci of like minor frequency."""
    minor, usable = np.minimum(frequency, 1 - frequency), neutral & np.isfinite(statistic)
    _require_enough(int(usable.sum()))
    n_classes = int(np.clip(usable.sum() // _CLASS_SIZE, 1, _MOST_CLASSES))
    edges = np.unique(np.quantile(minor[usable], np.arange(1, n_classes) / n_classes))
    classes = np.searchsorted(edges, minor)
    each = np.array([inflation_of(statistic[usable & (classes == k)]) for k in range(n_classes)])
    return np.maximum(np.nan_to_num(each, nan=inflation_of(statistic[usable])), 1)[classes]


def _require_enough(n: int) -> None:
    if n < FEWEST_LOCI:
        raise EstimationError(f"Calibration needs {FEWEST_LOCI} tested neutral loci, not {n}.")
