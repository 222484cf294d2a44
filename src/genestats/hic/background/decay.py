"""Expected contacts: by distance within regions, and between chromosomes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import fft

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_integer, check_size
from genestats.core.errors import InputError
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.hic import plots
from genestats.hic.balancing import resolve_weights
from genestats.hic.data import kernels
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.regions import Regions, chromosomes, find_regions

MAX_TRANS_REGIONS = 5_000
_SIGMA, _REACH, _KNOT_STEP = 0.1, 0.5, 0.01  # in log10 of the distance
_SUMS = ["n_total", "n_valid", "count_sum", "sum"]


class ExpectedCis(Result):
    """The mean contact at each distance, for each region.

    Attributes
    ----------
    table
        A row per region and distance (in bins, and distance_bp). n_total pixels lie there, and
        n_valid of them are unmasked, zeros included. Over those, count_sum adds the raw counts and
        sum the weighted ones; mean is sum / n_valid, and smoothed is its smoothed curve.
    weights
        The weights that were used: 1 for raw counts, NaN where masked.
    """

    table: pd.DataFrame
    weights: Array
    _regions: Regions
    _ignore_diags: int
    _smoothing: str

    def pooled(self) -> pd.DataFrame:
        """Return one curve for all regions together, from their summed pixels."""
        groups = self.table.groupby("distance")
        sums = groups[_SUMS].sum().join(groups["distance_bp"].first()).reset_index()
        return _with_means(sums, self._ignore_diags, self._smoothing)

    def slope(self) -> pd.DataFrame:
        """Return the pooled, smoothed curve at 20 distances a decade, and its log-log slope."""
        curve = self.pooled().query("smoothed > 0 and distance > 0")
        curve = curve[~(20 * np.log10(curve["distance"])).round().duplicated()]
        if len(curve) < 2:
            raise InputError("A slope needs contacts at two distances or more.")
        slope = np.gradient(np.log(curve["smoothed"]), np.log(curve["distance"]))
        return curve[["distance", "distance_bp", "smoothed"]].assign(slope=slope)

    def plot_slope(self, ax: Axes | None = None) -> Axes:
        """Draw the slope of the decay."""
        return plots.decay_slope(self.slope(), ax)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the decay with distance."""
        return plots.decay_curves(self.table, ax)

    def _curve(self, column: str) -> Array:
        """Lay a column out so that distance d of a region stands at the region's start + d."""
        curve = np.full(self._regions.n_bins, np.nan)
        curve[self._regions.by_bin()[0] >= 0] = self.table[column]
        return curve


@public
def expected_cis(
    contacts: Contacts,
    *,
    weights: Any = "auto",
    regions: Any = None,
    ignore_diags: int = 2,
    smoothing: str = "interior",
) -> ExpectedCis:
    """Average the contacts at each distance, over all unmasked pixels of each region.

    Parameters
    ----------
    weights
        "auto" takes the file's "weight" column, and balances a map without one. Otherwise
        "balance", the name of a stored vector such as "KR", a `Balance`, multiplying weights by
        bin, or None for raw counts.
    regions
        By default the chromosomes. Otherwise names such as ``"chr1:0-5,000,000"``, tuples of
        chrom, start and end, a frame of those, or the Path of a BED file.
    ignore_diags
        How many diagonals to leave out, from the main one.
    smoothing
        The smoother is a Gaussian mean with a standard deviation of 0.1 in log10 distance.
        "interior" leaves alone the first diagonals, whose window would be cut short. "cooltools"
        smooths those too and counts ignored diagonals as empty, which pulls them down.

    Returns
    -------
    ExpectedCis
        The mean contact at each distance, by region.

    References
    ----------
    Lieberman-Aiden et al. (2009). Science 326, 289.

    Examples
    --------
    >>> from genestats.hic import simulate
    >>> table = expected_cis(simulate(100), weights=None).table
    >>> table.loc[2:3, ["distance_bp", "n_valid"]].to_numpy().tolist()
    [[20000.0, 98.0], [30000.0, 97.0]]
    """
    check_contacts(contacts)
    check_choice(smoothing, ("interior", "cooltools"), "smoothing")
    ignore_diags = check_integer(ignore_diags, "ignore_diags", minimum=0)
    found = find_regions(contacts.bins, regions)
    values, findings = resolve_weights(contacts, weights)
    n, valid, (_, starts, stops) = len(values), ~np.isnan(values), found.by_bin()
    sums, zeroed = np.zeros((n, 2)), np.nan_to_num(values)
    for block in contacts._pooled:
        kernels.add_diagonals(*block, starts, stops, zeroed, sums)
    i, j = divmod(contacts.mask._keys, n)
    hidden = np.bincount((starts[i] + j - i)[valid[i] & valid[j] & (j < stops[i])], minlength=n)
    tables = []
    for name, start, stop in zip(found.names, found.starts, found.stops, strict=True):
        distance = np.arange(stop - start)
        table = {
            "region": name,
            "distance": distance,
            "distance_bp": distance * float(contacts.resolution or np.nan),
            "n_total": len(distance) - distance,
            "n_valid": _valid_pairs(valid[start:stop]) - hidden[start:stop],
            "count_sum": sums[start:stop, 0],
            "sum": sums[start:stop, 1],
        }
        tables.append(_with_means(pd.DataFrame(table), ignore_diags, smoothing))
    return ExpectedCis(
        table=pd.concat(tables, ignore_index=True),
        weights=values,
        findings=contacts.findings + found.findings + findings,
        _regions=found,
        _ignore_diags=ignore_diags,
        _smoothing=smoothing,
    )


def _valid_pairs(valid: Array) -> Array:
    """Count the pairs of valid bins at each distance: the autocorrelation of `valid`."""
    size = fft.next_fast_len(2 * len(valid), real=True)
    power = np.abs(fft.rfft(valid.astype(float), size)) ** 2
    return np.rint(fft.irfft(power, size)[: len(valid)]).astype(np.int64)


def _with_means(table: pd.DataFrame, ignore_diags: int, smoothing: str) -> pd.DataFrame:
    distance, n_valid = table["distance"].to_numpy(), table["n_valid"].to_numpy()
    ignored = distance < ignore_diags
    total = np.where(ignored, np.nan, table["sum"])
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = total / n_valid
        smoothed = np.divide(*_smooth(np.array([np.nan_to_num(total), n_valid])))
    if smoothing == "interior":
        smoothed = np.where(distance <= max(ignore_diags - 1, 1) * 10**_REACH, mean, smoothed)
    count_sum = table["count_sum"].mask(ignored)
    return table.assign(count_sum=count_sum, sum=total, mean=mean, smoothed=smoothed)


def _smooth(curves: Array) -> Array:
    """Take Gaussian means in log distance at a few knots, and join them by power laws."""
    last, smoothed = curves.shape[1] - 1, np.full(curves.shape, np.nan)
    if last < 1:
        return smoothed
    knots = [1]
    while knots[-1] < last:
        knots.append(min(int(knots[-1] * 10**_KNOT_STEP) + 1, last))
    logs = np.log10(np.arange(1, last + 1))
    centres, means = logs[np.array(knots) - 1], []
    lows, highs = np.searchsorted(logs, [centres - _REACH, centres + _REACH])
    for centre, low, high in zip(centres, lows, highs, strict=True):
        kernel = np.exp((logs[low:high] - centre) ** 2 * (-0.5 / _SIGMA**2))
        means.append(curves[:, low + 1 : high + 1] @ kernel / kernel.sum())
    for row, values in zip(smoothed, np.log(means).T, strict=True):
        row[1:] = np.exp(np.interp(logs, centres, values))
    return smoothed


class ExpectedTrans(Result):
    """The mean contact between regions on different chromosomes.

    Attributes
    ----------
    table
        A row per pair: region1, region2, and n_valid, count_sum, sum and mean as in `ExpectedCis`.
    """

    table: pd.DataFrame


@public
def expected_trans(
    contacts: Contacts, *, weights: Any = "auto", regions: Any = None
) -> ExpectedTrans:
    """Average the contacts between each pair of regions on different chromosomes.

    The mean is over all unmasked pixels, zeros included. The options are those of `expected_cis`.

    Returns
    -------
    ExpectedTrans
        The mean contact of each pair of regions.

    References
    ----------
    Lieberman-Aiden et al. (2009). Science 326, 289.
    """
    check_contacts(contacts)
    found = find_regions(contacts.bins, regions)
    n, codes = len(found.names), found.by_bin()[0]
    check_size(n, MAX_TRANS_REGIONS, "regions", "name the main chromosomes with regions=")
    chrom = chromosomes(contacts.bins).by_bin()[0][found.starts]
    first, second = np.nonzero(chrom[:, None] < chrom)
    if not len(first):
        raise InputError("A trans expected needs regions on at least two chromosomes.")
    values, findings = resolve_weights(contacts, weights)
    codes = np.where(np.isnan(values), -1, codes)
    sums = np.zeros((2, n * n))
    for block in contacts._pooled:
        i, j = block.row_ids(), block.columns
        used = (codes[i] >= 0) & (codes[j] > codes[i])
        i, j, counts = i[used], j[used], block.counts[used].astype(float)
        pairs = codes[i] * n + codes[j]
        np.add.at(sums[0], pairs, counts)
        np.add.at(sums[1], pairs, counts * values[i] * values[j])
    sizes = np.bincount(codes[codes >= 0], minlength=n)
    a, b = (codes[side] for side in divmod(contacts.mask._keys, len(codes)))
    hidden = np.bincount((a * n + b)[(a >= 0) & (b >= 0)], minlength=n * n)
    names, pairs = np.array(found.names, object), first * n + second
    table = pd.DataFrame(
        {
            "region1": names[first],
            "region2": names[second],
            "n_valid": sizes[first] * sizes[second] - hidden[pairs],
            "count_sum": sums[0, pairs],
            "sum": sums[1, pairs],
        }
    )
    return ExpectedTrans(
        table=table.assign(mean=table["sum"] / table["n_valid"]),
        findings=contacts.findings + found.findings + findings,
    )
