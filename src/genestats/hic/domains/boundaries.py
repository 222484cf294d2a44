"""Insulation scores, and the boundaries at their minima."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, check_integer, counted
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.hic import plots
from genestats.hic.balancing import replicate_weights, resolve_weights
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.pixels import Block
from genestats.hic.data.regions import Regions, find_regions, region_bins
from genestats.hic.domains import kernels
from genestats.hic.replication import Measured, Replicated

_LEAST_VALID = 0.66  # of the fullest diamond's pixels


class Insulation(Replicated, Result):
    """How few contacts cross each bin.

    Attributes
    ----------
    table
        A row per bin of the regions: ``log2_insulation`` relative to the region's median,
        ``n_valid_pixels``, ``boundary_strength`` at each minimum, and ``is_boundary``.
    threshold
        The strength from which a minimum is a boundary.
    """

    table: pd.DataFrame
    threshold: float
    window_bp: int
    _contacts: Contacts
    _diamond: tuple[Regions, int, int]
    _raw: bool

    @property
    def boundaries(self) -> pd.DataFrame:
        """The rows of the boundaries."""
        return self.table[self.table["is_boundary"]]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the score along the map, with a mark at each boundary."""
        return plots.track(self.table, "log2_insulation", ax)

    def _measure(self, contacts: Contacts) -> Measured:
        weights = replicate_weights(contacts, None if self._raw else "auto")[0]
        each = [_scores(contacts._take([k]), w, *self._diamond) for k, w in enumerate(weights)]
        scores, pixels, counts = np.array(each)[:, :, self.table.index].transpose(1, 2, 0)
        scores[
            (pixels[:, 0] < _LEAST_VALID * pixels.max()) | np.isnan(weights[0, self.table.index])
        ] = np.nan
        noise = 1 / np.maximum(counts, 1) / np.log(2) ** 2
        return Measured(self.table[["chrom", "start", "end"]], scores, noise, "log2 insulation")


@public
def insulation(
    contacts: Contacts,
    *,
    window_bp: int,
    weights: Any = "auto",
    regions: Any = None,
    ignore_diags: int = 2,
    threshold: float | None = None,
) -> Insulation:
    """Average the contacts that cross each bin, and call boundaries at the deep minima.

    A minimum's strength is its prominence, among bins whose diamond has two thirds of its pixels.
    A masked bin has a score, but is never a boundary.

    Parameters
    ----------
    window_bp
        How far the diamond reaches on each side: a whole number of bins.
    weights, regions, ignore_diags
        As in `expected_cis`. For `by_condition` and `compare`, each replicate has its own weights.
    threshold
        The least strength of a boundary. By default Li's minimum cross-entropy threshold.

    Returns
    -------
    Insulation
        The scores and boundaries of the sum of the replicates.

    References
    ----------
    Crane et al. (2015). Nature 523, 240.
    Li and Tam (1998). Pattern Recognition Letters 19, 771.
    """
    check_contacts(contacts)
    size = contacts._require_resolution("Insulation")
    nearest = check_integer(ignore_diags, "ignore_diags", minimum=0)
    window, rest = divmod(check_integer(window_bp, "window_bp"), size)
    if rest or 2 * window - 2 < max(nearest, 1):
        raise InputError(
            f"window_bp must be a multiple of the bins' {size:,} bp, from "
            f"{(max(nearest, 1) + 3) // 2 * size:,}, not {window_bp:,}."
        )
    found = find_regions(contacts.bins, regions)
    values, findings = resolve_weights(contacts, weights)
    scores, pixels, _ = _scores(contacts, values, found, window, nearest)
    if np.isnan(scores).all():
        raise EstimationError("No diamond has contacts: widen window_bp, or use wider bins.")
    strength = np.full(len(scores), np.nan)
    for start, stop in zip(found.starts, found.stops, strict=True):
        full = pixels[start:stop] >= _LEAST_VALID * pixels[start:stop].max()
        rows = start + np.flatnonzero(full & np.isfinite(scores[start:stop]))
        at, depth = _minima(scores[rows])
        strength[rows[at]] = depth
    least = _li_threshold(strength) if threshold is None else threshold
    least = float(as_floats(least, "threshold", ndim=0, allow_nan=True))
    if n := int(((strength >= least) & np.isnan(values)).sum()):
        message = f"Left out {counted(n, 'boundary', 'boundaries')} on masked bins."
        findings += [notice("boundary_on_masked_bin", message, "dropped", n=n)]
    table = region_bins(
        contacts.bins,
        found,
        log2_insulation=scores,
        n_valid_pixels=pixels.astype(int),
        boundary_strength=strength,
        is_boundary=(strength >= least) & ~np.isnan(values),
    )
    return Insulation(
        table=table,
        threshold=least,
        window_bp=window * size,
        findings=contacts.findings + found.findings + findings,
        _contacts=contacts,
        _diamond=(found, window, nearest),
        _raw=weights is None,
    )


def _scores(
    contacts: Contacts, weights: Array, regions: Regions, window: int, nearest: int
) -> tuple[Array, Array, Array]:
    """Return each bin's log2 score, and its diamond's valid pixels and raw contacts."""
    n, (_, starts, stops) = len(weights), regions.by_bin()
    valid, bins = 1.0 * ~np.isnan(weights), np.arange(n)

    def diamonds(blocks: Any, factors: Array) -> Array:
        steps = np.zeros((n + 1, 2))
        for block in blocks:
            kernels.add_diamonds(*block, stops, factors, nearest, window, steps)
        return steps.cumsum(axis=0)[:-1].T

    counts, sums = diamonds(contacts._pooled, np.nan_to_num(weights))
    before = np.r_[0, valid.cumsum()]
    left = before[bins + 1] - before[np.maximum(bins - window + 1, starts)]
    pixels = left * (before[np.minimum(bins + window, stops)] - before[bins])
    for a in range(min(nearest, window)):
        for b in range(min(nearest - a, window)):
            inside = (bins - a >= starts) & (bins + b < stops)
            pixels -= inside * valid.take(bins - a, mode="clip") * valid.take(bins + b, mode="clip")
    if len(keys := contacts.mask._keys):
        indptr = np.searchsorted(keys, np.arange(n + 1) * n)
        pixels -= diamonds([Block.of(0, indptr, keys % n, np.ones(len(keys)))], valid)[0]
    scores = np.full(n, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.where(counts > 1e-9, sums, 0) / pixels
        for start, stop in zip(regions.starts, regions.stops, strict=True):
            scores[start:stop] = np.log2(mean[start:stop] / pd.Series(mean[start:stop]).median())
    return np.where(np.isfinite(scores), scores, np.nan), np.maximum(pixels, 0), counts


def _minima(scores: Array) -> tuple[Array, Array]:
    """Return the strict minima, and the lesser of the climbs from each to a lower value."""
    from scipy.signal import argrelmax, argrelmin, peak_prominences

    (at,) = argrelmin(scores) if len(scores) > 2 else (np.zeros(0, int),)
    if not len(at):
        return at, np.zeros(0)
    climbs = scores[np.array(peak_prominences(-scores, at)[1:])] - scores[at]
    lowest = np.minimum.accumulate(scores)[at], np.minimum.accumulate(scores[::-1])[::-1][at]
    depth = np.where(lowest < scores[at], climbs, np.inf).min(axis=0)
    tops = scores[argrelmax(scores)]
    return at, np.where(np.isinf(depth), (tops if len(tops) else scores).max() - scores[at], depth)


def _li_threshold(strength: Array) -> float:
    values = np.sort(strength[~np.isnan(strength)])
    if not len(values) or values[0] == values[-1]:
        return values[0] if len(values) else np.nan
    lowest, values = values[0], values - values[0]
    cut, previous = values.mean(), -np.inf
    while abs(cut - previous) > np.diff(np.unique(values)).min() / 2:
        high, low = values[values > cut].mean(), values[values <= cut].mean()
        if low == 0:
            break
        previous, cut = cut, (low - high) / (np.log(low) - np.log(high))
    return float(cut + lowest)
