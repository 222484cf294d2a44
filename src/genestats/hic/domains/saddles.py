"""Contacts between bins of like and unlike compartment score."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, as_fractions, check_integer, check_size
from genestats.core.errors import InputError
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.hic import plots
from genestats.hic.background.decay import ExpectedCis, expected_cis
from genestats.hic.balancing import replicate_weights
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.regions import Regions
from genestats.hic.domains import kernels
from genestats.hic.domains.eigenvectors import Compartments
from genestats.hic.domains.ratios import masked_pixels, ratio_blocks
from genestats.hic.read.tracks import track_values
from genestats.hic.replication import Measured, Replicated

_NEAREST = 3
_CORNER = 0.2  # of the bins


class Saddle(Replicated, Result):
    """Observed over expected, by groups of rising score. The first and last groups are the tails.

    Attributes
    ----------
    mean, n
        Groups x groups: the mean, and the pixels behind it in the symmetric map.
    edges
        The scores between the groups.
    strength
        The mean of the two like corners over that of the two unlike ones, each a fifth of the bins
        wide. `by_condition` and `compare` work on its log2.
    strength_by_extent
        The same for corners of each number of groups.
    """

    mean: pd.DataFrame
    n: pd.DataFrame
    edges: Array
    strength: float
    strength_by_extent: pd.Series
    _contacts: Contacts
    _groups: Array
    _regions: Regions
    _extent: int

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the groups between the tails as a heat map."""
        return plots.saddle(self.mean.iloc[1:-1, 1:-1], self.strength, ax)

    def _measure(self, contacts: Contacts) -> Measured:
        values = []
        for k, weights in enumerate(replicate_weights(contacts, "auto")[0]):
            one = contacts._take([k])
            decay = expected_cis(one, weights=weights, regions=self._regions)
            values.append(_strength(*_add_up(one, decay, self._groups, len(self.n)), self._extent))
        places = pd.DataFrame(index=["strength"])
        return Measured(places, np.log2([values]), np.zeros((1, len(values))), "log2 strength")


@public
def saddle(
    contacts: Contacts,
    scores: Any,
    *,
    n_groups: int = 18,
    quantiles: tuple[float, float] = (0.025, 0.975),
    weights: Any = "auto",
    regions: Any = None,
) -> Saddle:
    """Average observed over expected within regions, between quantile groups of a score.

    Parameters
    ----------
    scores
        The result of `compartments`, whose regions then are the default, or a track as its
        `phasing` takes.
    n_groups, quantiles
        How many equal groups lie between these quantiles.
    weights, regions
        As in `expected_cis`. Pixels within two bins of the diagonal are left out.

    Returns
    -------
    Saddle
        The means, and the strength of compartmentalisation.

    References
    ----------
    Imakaev et al. (2012). Nature Methods 9, 999.
    """
    check_contacts(contacts)
    ends, size = (
        as_fractions(quantiles, "quantiles"),
        check_integer(n_groups, "n_groups", minimum=2) + 2,
    )
    check_size(size, 1000, "groups", "a few dozen show the saddle")
    if ends.shape != (2,) or ends[0] >= ends[1]:
        raise InputError(f"quantiles must be two rising shares, not {quantiles!r}.")
    findings = contacts.findings
    if isinstance(scores, Compartments):
        if regions is None and scores._contacts.bins.equals(contacts.bins):
            regions = scores._decay._regions
        scores, findings = scores.table, findings + scores.findings
    decay = expected_cis(contacts, weights=weights, regions=regions)
    values = track_values(contacts.bins, scores, "scores")
    values = np.where(np.isnan(decay.weights) | (decay._regions.by_bin()[0] < 0), np.nan, values)
    if np.unique(values[~np.isnan(values)]).size < 2:
        raise InputError("scores has no variation on the unmasked bins of the regions.")
    shares = np.linspace(ends[0], ends[1], size - 1)
    edges = np.nanquantile(values, shares)
    groups = np.where(np.isnan(values), size, np.digitize(values, edges))
    sums, counts = _add_up(contacts, decay, groups, size)
    extents = pd.RangeIndex(1, size // 2 + 1, name="groups")
    strengths = pd.Series([_strength(sums, counts, k) for k in extents], extents, name="strength")
    extent = min(int(np.abs(shares - _CORNER).argmin()) + 1, size // 2)
    return Saddle(
        mean=pd.DataFrame(sums) / counts,
        n=pd.DataFrame(counts.astype(np.int64)),
        edges=edges,
        strength=float(strengths[extent]),
        strength_by_extent=strengths,
        findings=findings + decay.findings,
        _contacts=contacts,
        _groups=groups,
        _regions=decay._regions,
        _extent=extent,
    )


def _add_up(
    contacts: Contacts, decay: ExpectedCis, groups: Array, size: int
) -> tuple[Array, Array]:
    """Return sums and numbers of pixels. Bins without a score are in a spare last group."""
    groups, means = np.where(np.isnan(decay.weights), size, groups), decay._curve("mean")
    sums, counts, left_out = np.zeros((3, size + 1, size + 1))
    for start, stop in zip(decay._regions.starts, decay._regions.stops, strict=True):
        own, curve = groups[start:stop], means[start:stop]
        curve[:_NEAREST] = np.nan
        for block in ratio_blocks(contacts, decay.weights, curve, start, stop):
            kernels.add_by_group(*block, own, sums)
        members = np.bincount(own, minlength=size + 1)
        counts += np.outer(members, members) - np.diag(members)
        kernels.count_pairs(own, np.flatnonzero(~(curve > 0))[1:], left_out)
        i, j = masked_pixels(contacts, decay.weights, start, stop)
        np.add.at(left_out, (own[i], own[j]), curve[j - i] > 0)
    return (sums + sums.T)[:-1, :-1], (counts - left_out - left_out.T)[:-1, :-1]


def _strength(sums: Array, counts: Array, k: int) -> float:
    like, unlike = (
        np.array([table[:k, :k].sum() + table[-k:, -k:].sum() for table in tables])
        for tables in ((sums, counts), (sums[::-1], counts[::-1]))
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(like[0] / like[1] / (unlike[0] / unlike[1]))
