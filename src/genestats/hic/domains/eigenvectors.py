"""Compartments: the leading eigenvectors of observed over expected."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, check_integer, listing, reject
from genestats.core.errors import EstimationError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.hic import plots
from genestats.hic.background.decay import ExpectedCis, expected_cis
from genestats.hic.balancing import replicate_weights
from genestats.hic.data import kernels
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.pixels import Block
from genestats.hic.data.regions import region_bins
from genestats.hic.domains.ratios import masked_pixels, ratio_blocks
from genestats.hic.read.tracks import track_values
from genestats.hic.replication import Measured, Replicated

_BAND_GROWTH = 1.03
_NARROW_FROM_BINS = 5_000  # single precision keeps a whole chromosome at 10 kb within memory
_WEAK_CORRELATION = 0.1


class Compartments(Replicated, Result):
    """Compartment scores. With a phasing track, E1 is positive where that is high.

    Attributes
    ----------
    table
        A row per bin of the regions, with E1, E2 and so on; NaN where masked.
    eigenvalues, correlations
        By region and eigenvector. The second is Spearman's, with the phasing track.
    """

    table: pd.DataFrame
    eigenvalues: pd.DataFrame
    correlations: pd.DataFrame
    _contacts: Contacts
    _decay: ExpectedCis
    _clip: float

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw E1 along the map."""
        return plots.track(self.table, "E1", ax)

    def _measure(self, contacts: Contacts) -> Measured:
        """Project each map on the common E1, so that no replicate's vectors can swap or flip."""
        regions, weights = self._decay._regions, replicate_weights(contacts, "auto")[0]
        common = self.table["E1"].reindex(range(regions.n_bins)).to_numpy()
        values, noise = np.full((2, regions.n_bins, len(weights)), np.nan)
        for k, own in enumerate(np.where(np.isnan(common), np.nan, weights)):
            one = contacts._take([k])
            options: dict[str, Any] = {
                "regions": regions,
                "ignore_diags": self._decay._ignore_diags,
            }
            decay = expected_cis(one, weights=own, **options)
            for start, stop in zip(regions.starts, regions.stops, strict=True):
                if (valid := start + np.flatnonzero(~np.isnan(own[start:stop]))).size > 1:
                    matrix = _Deviations(one, decay, start, stop, self._clip)
                    score = matrix.times(common[valid])
                    factor = np.linalg.norm(common[valid]) / np.linalg.norm(score)
                    values[valid, k] = score * factor
                    noise[valid, k] = matrix.noise(common[valid]) * factor**2
        rows = self.table.index
        return Measured(self.table[["chrom", "start", "end"]], values[rows], noise[rows], "E1")


@public
def compartments(
    contacts: Contacts,
    *,
    phasing: Any = None,
    weights: Any = "auto",
    regions: Any = None,
    n_vectors: int = 3,
    ignore_diags: int = 2,
    clip_percentile: float = 99.9,
) -> Compartments:
    """Find the eigenvectors of each region's observed over expected, less one.

    They come in order of their eigenvalues' size, each with the square root of that as its length,
    as in cooltools. The map stays sparse throughout.

    Parameters
    ----------
    phasing
        Gene density or GC content, to orient the vectors: a bedGraph, a table of chrom, start, end
        and a value, or a value per bin. By default the bins' gc, if they have it.
    weights, regions, ignore_diags
        As in `expected_cis`.
    clip_percentile
        Cap the ratios at this percentile; 0 or 100 does not.

    Returns
    -------
    Compartments
        The scores of the sum of the replicates.

    References
    ----------
    Imakaev et al. (2012). Nature Methods 9, 999.
    """
    from scipy.sparse.linalg import LinearOperator, eigsh

    check_contacts(contacts)
    names = [f"E{k + 1}" for k in range(check_integer(n_vectors, "n_vectors"))]
    clip = as_floats(clip_percentile, "clip_percentile", ndim=0)
    reject((clip != 0) & ((clip < 50) | (clip > 100)), clip, "clip_percentile", "give 50 to 100")
    phasing = contacts.bins.get("gc") if phasing is None else phasing
    track = None if phasing is None else track_values(contacts.bins, phasing, "phasing")
    decay = expected_cis(contacts, weights=weights, regions=regions, ignore_diags=ignore_diags)
    found, vectors = decay._regions, np.full((len(contacts.bins), len(names)), np.nan)
    eigenvalues, correlations = (pd.DataFrame(np.nan, found.names, names) for _ in range(2))
    for region, start, stop in zip(found.names, found.starts, found.stops, strict=True):
        valid = start + np.flatnonzero(~np.isnan(decay.weights[start:stop]))
        if len(valid) <= ignore_diags + max(3, len(names)):
            continue
        matrix, n = _Deviations(contacts, decay, start, stop, float(clip)), len(valid)
        first = np.random.default_rng(0).normal(size=n)
        operator = LinearOperator((n, n), matrix.times, dtype=float)
        sizes, columns = eigsh(operator, len(names), v0=first, tol=1e-8)
        order = np.argsort(-np.abs(sizes))
        columns = columns[:, order] * np.sqrt(np.abs(sizes[order]))
        signs = np.sign(np.sum(columns**3, axis=0))
        if track is not None and np.unique(track[valid][~np.isnan(track[valid])]).size > 1:
            ranks = pd.DataFrame(np.c_[track[valid], columns]).dropna().rank().to_numpy()
            rho = np.corrcoef(ranks.T)[0, 1:]
            signs, correlations.loc[region] = np.where(rho < 0, -1, 1), np.abs(rho)
        vectors[valid], eigenvalues.loc[region] = columns * signs, sizes[order]
    if np.isnan(vectors).all():
        raise EstimationError("No region has enough unmasked bins for compartments.")
    return Compartments(
        table=region_bins(contacts.bins, found, **dict(zip(names, vectors.T, strict=True))),
        eigenvalues=eigenvalues.rename_axis("region"),
        correlations=correlations.rename_axis("region"),
        findings=decay.findings + _doubts(correlations[eigenvalues["E1"].notna()]),
        _contacts=contacts,
        _decay=decay,
        _clip=float(clip),
    )


def _doubts(correlations: pd.DataFrame) -> list[Finding]:
    findings, first = [], correlations["E1"]
    if len(weak := first.index[~(first >= _WEAK_CORRELATION)]):
        message = (
            f"On {listing(weak)} nothing says which sign of E1 is the active compartment. Give "
            "phasing= a track that does, such as gene density or GC content."
        )
        findings.append(notice("compartments_unphased", message, doubtful=True, regions=[*weak]))
    if len(other := first.index[correlations.max(axis=1) > np.maximum(2 * first, 0.3)]):
        message = (
            f"On {listing(other)} a later eigenvector follows the track much better than E1, which "
            "may show the chromosome's arms or a rearrangement. Give each arm as a region."
        )
        findings.append(notice("compartments_not_first", message, doubtful=True, regions=[*other]))
    return findings


class _Deviations:
    """A region's capped observed over expected, less one, among its valid bins.

    The expected is the mean in bands of distance. Ignored and masked pixels are as expected.
    """

    def __init__(
        self, contacts: Contacts, decay: ExpectedCis, start: int, stop: int, percentile: float
    ) -> None:
        n, self.weights = int(stop - start), decay.weights[start:stop]
        steps = np.geomspace(1, n, max(int(np.log(n) / np.log(_BAND_GROWTH)), 2))
        band = np.searchsorted(np.unique(steps.round()), np.arange(n), "right")
        sums, pairs = (decay._curve(column)[start:stop] for column in ("sum", "n_valid"))
        used = np.arange(n) >= decay._ignore_diags
        total, size = (np.bincount(band, np.where(used, v, 0)) for v in (sums, pairs))
        self.curve = np.where(used, (total / np.maximum(size, 1))[band], 0)
        self.valid = ~np.isnan(self.weights)
        narrow = n >= _NARROW_FROM_BINS
        self.blocks = list(ratio_blocks(contacts, decay.weights, self.curve, start, stop, narrow))
        i, j = masked_pixels(contacts, decay.weights, start, stop)
        rows, apart = np.nonzero(np.arange(n)[:, None] + np.flatnonzero(~used) < n)
        i, j = np.r_[i[used[j - i]], rows], np.r_[j[used[j - i]], rows + apart]
        ones = sparse.coo_array((1.0 * (self.valid[i] & self.valid[j]), (i, j)), (n, n))
        self.blocks.append(Block.from_sparse(0, ones))
        if 0 < percentile < 100 and (cap := self._percentile(percentile)) > 1:
            for block in self.blocks:
                np.minimum(block.counts, cap, out=block.counts)

    def times(self, vector: Array) -> Array:
        """Multiply a vector of the valid bins."""
        n = len(self.valid)
        full, out = np.zeros(n), np.zeros(n)
        full[self.valid] = np.where(vector == 0, 1e-300, vector).ravel()  # zeros are skipped
        limits = np.arange(n), np.full(n, n)
        for block in self.blocks:
            kernels.add_products(*block, *limits, full, out)
        return out[self.valid] - full.sum()

    def noise(self, vector: Array) -> Array:
        """Return the variance that Poisson counts give to `times`."""
        from scipy.signal import fftconvolve

        full, weights = np.zeros(len(self.valid)), self.weights[self.valid]
        full[self.valid] = vector**2 * weights
        inverse = np.divide(1, self.curve, out=np.zeros(len(full)), where=self.curve > 0)
        return fftconvolve(full, np.r_[inverse[:0:-1], inverse], "same")[self.valid] * weights

    def _percentile(self, percentile: float) -> float:
        """Take it over the whole square, zeros included, where each pixel stands twice."""
        rank = (int(self.valid.sum()) ** 2 - 1) * (1 - percentile / 100)  # from the largest
        needed, top = int(rank) // 2 + 2, np.zeros(0)
        for block in self.blocks:
            top = np.r_[top, block.counts[block.counts > (top[0] if len(top) == needed else 0)]]
            if len(top) >= needed:
                top = np.partition(top, -needed)[-needed:]
        ordered = np.sort(np.r_[top, np.zeros(needed - len(top))])[::-1].repeat(2)
        return float(np.interp(rank, np.arange(len(ordered)), ordered))
