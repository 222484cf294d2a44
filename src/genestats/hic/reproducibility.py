"""How alike two maps are: the stratum-adjusted correlation of HiCRep."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_integer, check_size
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.hic import plots
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.pixels import Pixels
from genestats.hic.data.regions import find_regions

_SMOOTHING = {10_000: 20, 25_000: 10, 40_000: 5, 100_000: 3, 500_000: 1, 1_000_000: 0}  # Yang's
_MAX_VALUES = 400_000_000


class Concordance(Result):
    """The stratum-adjusted correlation of each pair of replicates.

    Attributes
    ----------
    scc
        Replicates x replicates: the mean over the regions.
    by_region
        replicate1, replicate2, region and scc.
    """

    scc: pd.DataFrame
    by_region: pd.DataFrame
    smoothing: int

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the matrix."""
        return plots.similarity(self.scc, ax)


@public
def concordance(
    contacts: Contacts,
    *,
    smoothing: int | None = None,
    max_distance_bp: int = 5_000_000,
    regions: Any = None,
) -> Concordance:
    """Correlate raw counts on each diagonal, and average with weights that follow their pixels.

    It rises with depth, so `downsample` maps that differ much. A replicate that agrees better with
    another condition than with its own draws a warning.

    Parameters
    ----------
    smoothing
        Average over this many bins on each side first. By default HiCRep's advice for the bin size.
    max_distance_bp, regions
        The diagonals and the regions to use; see `expected_cis`.

    Returns
    -------
    Concordance
        For each pair of replicates.

    References
    ----------
    Yang et al. (2017). Genome Research 27, 1939.
    """
    check_contacts(contacts)
    size, names = contacts._require_resolution("Concordance"), contacts.conditions.index
    if len(names) < 2:
        raise InputError("Concordance needs two maps or more: give read_contacts a list of them.")
    if smoothing is None:
        smoothing = round(np.interp(np.log(size), np.log([*_SMOOTHING]), [*_SMOOTHING.values()]))
    h = check_integer(smoothing, "smoothing", minimum=0)
    reach = check_integer(max_distance_bp, "max_distance_bp", minimum=size) // size
    found, rows = find_regions(contacts.bins, regions), []
    for region, start, stop in zip(found.names, found.starts, found.stops, strict=True):
        band = min(reach, stop - start - 1)
        check_size(len(names) * band * (stop - start), _MAX_VALUES, "pixels", "coarsen the maps")
        maps = [_smoothed(pixels, start, stop, band, h) for pixels in contacts._maps]
        for (a, x), (b, y) in combinations(zip(names, maps, strict=True), 2):
            rows.append((a, b, region, _correlation(x, y)))
    table = pd.DataFrame(rows, columns=["replicate1", "replicate2", "region", "scc"])
    scc = pd.DataFrame(1.0, names, names)
    for (a, b), value in table.groupby(["replicate1", "replicate2"])["scc"].mean().items():
        scc.loc[a, b] = scc.loc[b, a] = value
    findings = contacts.findings + found.findings + _strays(scc, contacts.conditions)
    return Concordance(scc=scc, by_region=table, smoothing=h, findings=findings)


def _smoothed(pixels: Pixels, start: int, stop: int, band: int, h: int) -> Array:
    """Return diagonals 1 to `band` x rows, each pixel the mean of the square around it."""
    n = stop - start
    padded = np.zeros((band + 4 * h, n + 2 * h))
    for low in range(start, stop, 1024):
        rows = pixels.rows(low, min(low + 1024, stop))
        i, j = rows.row_ids(), rows.columns
        kept = (j > i) & (j - i <= band) & (j < stop)
        padded[(j - i)[kept] - 1 + 2 * h, i[kept] - start + h] = rows.counts[kept]
    across: Any = sum(padded[b : b + band + 2 * h] for b in range(2 * h + 1))
    sums: Any = sum(across[2 * h - a : 2 * h - a + band, a : a + n] for a in range(2 * h + 1))
    i = np.arange(n)
    j, width = i + np.arange(1, band + 1)[:, None], np.minimum(i, h) + np.minimum(n - 1 - i, h) + 1
    return np.where(j < n, sums / (width * width.take(j, mode="clip")), 0)


def _correlation(x: Array, y: Array) -> float:
    used = (x != 0) | (y != 0)
    n = used.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        x, y = (used * (v - (v.sum(axis=1) / n)[:, None]) for v in (x, y))
        r = (x * y).sum(axis=1) / np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1))
        weights = (n + 1.0) * (n > 2)
        return float(np.nan_to_num(r, posinf=0, neginf=0) @ weights / weights.sum())


def _strays(scc: pd.DataFrame, conditions: pd.Series) -> list[Finding]:
    findings = []
    for name, own in conditions.items():
        others = scc[name].drop(name)
        means = others.groupby(conditions[others.index]).mean().dropna()
        if own in means and 1 - means[own] > 2 * (1 - means[best := means.idxmax()]) + 0.005:
            message = (
                f"{name} agrees better with {best} ({means[best]:.3f}) than with the rest of "
                f"{own} ({means[own]:.3f}). Check its label, and its depth."
            )
            findings.append(notice("replicate_disagrees", message, doubtful=True, replicate=name))
    return findings
