"""Putting the samples of a screen on one scale."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, counted, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, notice
from genestats.core.results import Result
from genestats.screens.data import ScreenCounts

METHODS = ("median", "controls", "total", "none")
_MAX_ZERO_SHARE = 0.45
_MIN_GUIDES = 10


class NormalisedCounts(Result):
    """Counts on a common scale.

    Attributes
    ----------
    counts
        Guides by samples.
    size_factors
        Pools by samples: what the raw counts were multiplied by. Without pools, one row, "all".
    method
        By pool, the method that was used.
    is_reference
        Which guides set the scale.
    """

    counts: pd.DataFrame
    size_factors: pd.DataFrame
    method: pd.Series
    is_reference: pd.Series


@public
def normalise(
    screen: ScreenCounts,
    *,
    method: str = "median",
    controls: Iterable[Any] | None = None,
    samples: Iterable[Any] | None = None,
) -> NormalisedCounts:
    """Scale each sample, within each sub-pool.

    Parameters
    ----------
    method
        "median" is the median ratio to each guide's geometric mean (Anders and Huber 2010, in
        MAGeCK's form), and takes most guides to have no effect. "controls" is the same over the
        control guides. "total" equalises the sums, and "none" leaves the counts alone.

        Where 45% or more of the guides have no reads in a sample, the median is not a scale. Then
        the controls are used, or else the guides with reads in every sample, or else the totals,
        and a warning says which.
    controls
        Guide ids or gene labels for "controls", in place of the screen's own.
    samples
        Those to normalise; by default all.

    Returns
    -------
    NormalisedCounts
        The scaled counts, and each sample's size factor.

    References
    ----------
    Anders and Huber (2010). Genome Biology 11, R106.

    Examples
    --------
    >>> counts = pd.DataFrame({"T0": [100, 200, 400], "T1": [400, 800, 100]})
    >>> factors = normalise(ScreenCounts(counts=counts, genes=list("ABC"))).size_factors
    >>> round(float(factors.loc["all", "T0"] / factors.loc["all", "T1"]), 1)
    4.0
    """
    check_choice(method, METHODS, "The normalisation")
    if controls is not None and method != "controls":
        raise InputError("Controls for the normalisation need the method 'controls'.")
    table = screen.counts if samples is None else screen.counts[screen.samples(samples)]
    flags = screen.is_control if controls is None else screen.guides(controls, "controls")
    raw, is_control = table.to_numpy(dtype=float), flags.to_numpy()
    codes, pools = pd.factorize(pool_labels(screen), sort=True)
    factors, reference = np.empty((len(pools), raw.shape[1])), np.zeros(len(raw), dtype=bool)
    used, findings = [], []
    for code, pool in enumerate(pools):
        rows, where = codes == code, "" if screen.pools is None else f" in pool '{pool}'"
        block = raw[rows]
        if len(empty := table.columns[(np.nansum(block, axis=0) == 0) & _measured(block)]):
            raise EstimationError(
                f"The sample {listing(empty)} has no reads{where}: leave it out, or write NA "
                "where a pool was not sequenced."
            )
        name, reference[rows], notes = _choose(
            block, is_control[rows], method, table.columns, where
        )
        factors[code] = _factors(block[reference[rows]], name)
        if len(lost := table.columns[~np.isfinite(factors[code]) & _measured(block)]):
            raise EstimationError(
                f"No guide that sets the scale{where} has a count in {listing(lost)}."
            )
        used.append(name)
        findings += notes
    return NormalisedCounts(
        counts=pd.DataFrame(raw * factors[codes], table.index, table.columns),
        size_factors=pd.DataFrame(factors, pd.Index(pools, name="pool"), table.columns),
        method=pd.Series(used, pools, name="method"),
        is_reference=pd.Series(reference, table.index, name="is_reference"),
        findings=screen.findings + findings,
    )


def pool_labels(screen: ScreenCounts) -> pd.Series:
    """Return each guide's pool; "all" where there are none."""
    return pd.Series("all", screen.counts.index) if screen.pools is None else screen.pools


def _measured(block: Array) -> Any:
    return ~np.isnan(block).all(axis=0)


def _choose(
    block: Array, is_control: Array, method: str, samples: pd.Index, where: str
) -> tuple[str, Array, list[Finding]]:
    """Return the method to use in one pool, and the guides to use it on."""
    seen = np.nansum(block, axis=1) > 0

    def sparse(rows: Array) -> Array:
        zeros, known = (block[rows] == 0).sum(axis=0), (~np.isnan(block[rows])).sum(axis=0)
        return (zeros >= _MAX_ZERO_SHARE * known) & (known > 0)

    controls = is_control & seen
    if method == "controls":
        if controls.sum() < _MIN_GUIDES or sparse(controls).any():
            raise EstimationError(
                f"Normalising by controls takes {_MIN_GUIDES} or more with reads in most samples; "
                f"there are {(controls & ~(block == 0).any(axis=1)).sum()}{where}. Name the "
                "controls, or normalise by the median."
            )
        return method, controls, []
    if method != "median" or not sparse(seen).any():
        return method, seen, []
    name, rows, basis = "counted", seen & ~(block == 0).any(axis=1), "with reads in every sample"
    if controls.sum() >= _MIN_GUIDES and not sparse(controls).any():
        name, rows, basis = "controls", controls, "that are controls"
    elif rows.sum() < _MIN_GUIDES:
        name, rows, basis = "total", seen, "by their total"
    message = (
        f"So many guides have no reads in {listing(samples[sparse(seen)])}{where} that their "
        f"median is no scale. Used instead the {counted(int(rows.sum()), 'guide')} {basis}."
    )
    return (
        name,
        rows,
        [notice("normalisation_changed", message, "adjusted", doubtful=True, method=name)],
    )


def _factors(block: Array, method: str) -> Array:
    measured, factors = _measured(block), np.full(block.shape[1], np.nan)
    block = block[:, measured]
    if method == "none" or not block.size:
        return np.where(measured, 1.0, np.nan)
    if method == "total":
        means = np.nanmean(block, axis=0)
        factors[measured] = means.mean() / means
        return factors
    # A guide that lacks a sample has another geometric mean, so complete guides are preferred.
    whole = ~np.isnan(block).any(axis=1)
    block = block[whole] if whole.mean() >= 0.5 else block
    ratios = np.sort(block / np.exp(np.nanmean(np.log1p(block), axis=1, keepdims=True)), axis=0)
    middle = (~np.isnan(ratios)).sum(axis=0) // 2
    with np.errstate(divide="ignore"):
        factors[measured] = 1 / ratios[middle, np.arange(len(middle))]
    return factors
