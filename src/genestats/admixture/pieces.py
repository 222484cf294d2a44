"""Tracts as plain arrays in Morgans, and drawing them from the model."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.admixture.data import KEYS, codes, starts_of
from genestats.core.checks import Array

_ALWAYS_CLOSED = 0.05
_UNLINKED = 10.0


class Pieces(NamedTuple):
    """Sorted tracts. Each belongs to a unit, by which statistics are summed and resampled.

    `first` marks the first tract of a chromosome copy, and `surveyed` is that copy's map length.
    """

    unit: Array
    first: Array
    start: Array
    end: Array
    ancestry: Array
    surveyed: Array

    @classmethod
    def of(cls, frame: pd.DataFrame, lengths_cm: pd.Series, unit: Array) -> "Pieces":
        """Convert rows of `Tracts.frame`."""
        lengths = lengths_cm.reindex(frame["chrom"].cat.categories).to_numpy()
        start, end = (frame[name].to_numpy() / 100 for name in ("start_cm", "end_cm"))
        surveyed = lengths[codes(frame, "chrom")] / 100
        return cls(unit, starts_of(frame, KEYS), start, end, codes(frame, "ancestry"), surveyed)

    @property
    def last(self) -> Array:
        """Marks the last tract of each copy."""
        return np.roll(self.first, -1)

    @property
    def length(self) -> Array:
        """The length of each tract."""
        return self.end - self.start

    @property
    def gap(self) -> Array:
        """The uncalled length before each tract, within its copy."""
        return np.where(self.first, 0, np.maximum(self.start - np.roll(self.end, 1), 0))

    @property
    def switch(self) -> Array:
        """Marks each tract whose ancestry differs from that before it, across a gap or not."""
        return ~self.first & (self.ancestry != np.roll(self.ancestry, 1))

    @property
    def extents(self) -> Array:
        """The distance from the first call to the last, for each copy."""
        return self.end[self.last] - self.start[self.first]

    def take(self, rows: Array | slice) -> "Pieces":
        """Return some rows."""
        return Pieces(*(values[rows] for values in self))

    def joined(self) -> "Pieces":
        """Join like neighbours."""
        rows = np.flatnonzero(self.first | self.switch)
        return self.take(rows)._replace(end=self.end[np.roll(rows, -1) - 1])

    def closed(self, shortest: float) -> "Pieces":
        """Close gaps at their middle; one too long for that splits its copy in two."""
        first = self.first | (self.gap > max(shortest, _ALWAYS_CLOSED))
        half = np.where(first, 0, self.gap / 2)
        ends = {"start": self.start - half, "end": self.end + np.roll(half, -1)}
        return self._replace(first=first, **ends).joined()

    def total(
        self, values: Array, n_ancestries: int, bins: Array | int = 0, n_bins: int = 1
    ) -> Array:
        """Sum values into units x ancestries x bins."""
        shape = (int(self.unit.max()) + 1, n_ancestries, n_bins)
        cell = (self.unit * n_ancestries + self.ancestry) * n_bins + bins
        return np.bincount(cell, values, np.prod(shape)).reshape(shape)

    def spread(self, weight: Array, at: Array, nodes: Array, n_ancestries: int) -> Array:
        """Share each weight between the two nodes around it, so that smooth sums interpolate."""
        below = np.clip(np.searchsorted(nodes, at) - 1, 0, len(nodes) - 2)
        above = (at - nodes[below]) / np.diff(nodes)[below]
        lower = self.total(weight * (1 - above), n_ancestries, below, len(nodes))
        return lower + self.total(weight * above, n_ancestries, below + 1, len(nodes))


def draw(
    rng: np.random.Generator,
    lengths: Array,
    t: float,
    shares: Array,
    second: tuple[float, float, int] | None = None,
) -> Pieces:
    """Draw a copy of each length, as its own unit. `second` is a later pulse: t2, m2 and source.

    Each crossover draws an ancestry afresh. Only the recent ones can reach or leave a migrant.
    """
    copy, first, start, end = _cut(rng, np.zeros(len(lengths)), lengths, t)
    ancestry = np.searchsorted(np.cumsum(shares)[:-1], rng.random(len(copy)))
    if second is not None:
        recent = first | (rng.random(len(copy)) < second[0] / t)
        migrant = (rng.random(recent.sum()) < second[1])[np.cumsum(recent) - 1]
        ancestry[migrant] = second[2]
    return Pieces(copy, first, start, end, ancestry, lengths[copy]).joined()


def draw_pedigrees(
    rng: np.random.Generator, lengths: Array, n: int, t: float, shares: Array
) -> Pieces:
    """Draw `n` haplotypes, each a unit, by following them up their own pedigrees to founders.

    Unlike the Markov chain, a crossover can return to an ancestor just left, which makes more very
    short and very long tracts. With a fractional t, some founders are a generation further back.
    """
    origins = np.cumsum(lengths + _UNLINKED) - lengths
    copy = np.arange(n * len(lengths))
    start, end = np.tile(origins, n), np.tile(origins + lengths, n)
    ancestor = copy // len(lengths)
    for generation in range(int(np.ceil(t))):  # segments stay grouped by ancestor, then in order
        new = np.diff(ancestor, prepend=-1) != 0
        ancestor = np.cumsum(new) - 1
        mixed = (rng.random(ancestor[-1] + 1) < t - generation)[ancestor]
        apart = np.where(new, _UNLINKED, start - np.roll(end, 1))
        crossed = mixed & (rng.random(len(new)) < -np.expm1(-2 * apart) / 2)
        whole, first, start, end = _cut(rng, start, end, mixed)
        side = np.cumsum(~first | crossed[whole]) % 2 == 1
        order = np.r_[np.flatnonzero(side), np.flatnonzero(~side)]
        ancestor = (2 * ancestor[whole] + side)[order]
        copy, start, end = copy[whole[order]], start[order], end[order]
    founder = np.cumsum(np.diff(ancestor, prepend=-1) != 0) - 1
    ancestry = np.searchsorted(np.cumsum(shares)[:-1], rng.random(founder[-1] + 1))[founder]
    order = np.argsort(copy // len(lengths) * (origins[-1] + lengths[-1]) + start)
    haplotype, chrom = np.divmod(copy[order], len(lengths))
    first = np.diff(copy[order], prepend=-1) != 0
    start, end = start[order] - origins[chrom], end[order] - origins[chrom]
    return Pieces(haplotype, first, start, end, ancestry[order], lengths[chrom]).joined()


def _cut(rng: np.random.Generator, start: Array, end: Array, rate: Any) -> tuple[Array, ...]:
    """Cut segments at Poisson points; return each part's segment, whether it is first, and ends."""
    whole = np.repeat(np.arange(len(start)), 1 + rng.poisson(rate * (end - start)))
    first, spacing = np.diff(whole, prepend=-1) > 0, rng.standard_exponential(len(whole))
    spacing *= ((end - start) / np.bincount(whole, spacing))[whole]
    offset = np.cumsum(spacing) - spacing
    begin = start[whole] + (offset - offset[first][whole])
    return whole, first, begin, np.where(np.roll(first, -1), end[whole], np.roll(begin, -1))


def replicate(rng: np.random.Generator, lengths: Array, t: float, shares: Array, n: int) -> Pieces:
    """Draw `n` data sets with copies of these lengths, each data set a unit."""
    pieces = draw(rng, np.tile(lengths, n), t, shares)
    return pieces._replace(unit=pieces.unit // len(lengths))
