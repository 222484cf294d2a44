"""The sparse upper triangle of one map, as blocks of rows held in memory or read on demand."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from genestats.core.checks import Array
from genestats.core.jit import kernel_array
from genestats.hic.data import kernels

BLOCK_PIXELS = 1_200_000  # arrays from 4 MiB get huge pages, which are quicker to fill


class Block(NamedTuple):
    """Compressed sparse rows, from row `first` on. Counts are float32 where that loses nothing."""

    first: int
    indptr: Array
    columns: Array
    counts: Array

    @classmethod
    def of(cls, first: int, indptr: Any, columns: Any, counts: Any) -> "Block":
        """Put the arrays in the kernels' types."""
        with np.errstate(over="ignore"):
            narrow = kernel_array(counts, np.float32)
        lossless = counts.dtype == np.float32 or np.array_equal(narrow, counts)
        return cls(
            int(first),
            kernel_array(indptr, np.int64),
            kernel_array(columns, np.int32),
            narrow if lossless else kernel_array(counts),
        )

    @classmethod
    def from_sparse(cls, first: int, matrix: Any) -> "Block":
        """Take the rows of a sparse matrix."""
        rows = matrix.tocsr()
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return cls.of(first, rows.indptr, rows.indices, rows.data)

    @property
    def stop(self) -> int:
        """The row after the last."""
        return self.first + len(self.indptr) - 1

    def row_ids(self) -> Array:
        """Return the row of each pixel."""
        return np.arange(self.first, self.stop).repeat(np.diff(self.indptr))

    def between(self, low: int, high: int) -> "Block":
        """Return a view of the rows that lie from `low` to `high`."""
        low = max(low, self.first)
        edges = self.indptr[low - self.first : min(high, self.stop) - self.first + 1]
        span = slice(edges[0], edges[-1])
        return Block(low, edges - edges[0], self.columns[span], self.counts[span])

    def where(self, keep: Array) -> "Block":
        """Return the chosen pixels."""
        indptr = np.r_[0, keep.cumsum()][self.indptr]
        return Block(self.first, indptr, self.columns[keep], self.counts[keep])

    def to_sparse(self, n_bins: int) -> Any:
        """Return the rows as a float64 sparse array."""
        arrays = self.counts.astype(float), self.columns, self.indptr
        return sparse.csr_array(arrays, shape=(self.stop - self.first, n_bins))

    def windows(self, top: Any, left: Any, height: int, width: int) -> Array:
        """Return a dense window for each corner; what lies outside the block is zero."""
        top, left = kernel_array(top, np.int64), kernel_array(left, np.int64)
        out = np.zeros((len(top), height, width))
        kernels.fill_windows(*self, top, left, out)
        return out


class Pixels:
    """Block k holds the rows from ``edges[k]`` to ``edges[k + 1]``, and ``load(k)`` gives it.

    A streamed map has the same blocks as one in memory, so sums over them agree to the last bit.
    """

    def __init__(self, edges: Any, load: Callable[[int], Block], *, streamed: bool) -> None:
        self.edges, self.streamed = np.asarray(edges, np.int64), streamed
        self.n_bins = int(self.edges[-1])
        self._load = load
        self._held: dict[int, Block] = {}

    @classmethod
    def from_sparse(cls, upper: Any) -> "Pixels":
        """Hold a sparse upper triangle."""
        whole = Block.from_sparse(0, upper)
        edges = block_edges(whole.indptr)
        blocks = [whole.between(int(low), int(high)) for low, high in pairwise(edges)]
        return cls(edges, blocks.__getitem__, streamed=False)

    def block(self, k: int) -> Block:
        """Return one block. A streamed map keeps the last two, for windows that straddle them."""
        held = self._held
        if k not in held:
            kept = list(held.items())[-1:] if self.streamed else held.items()
            self._held = held = {**dict(kept), k: self._load(k)}
        return held[k]

    def __iter__(self) -> Iterator[Block]:
        return map(self.block, range(len(self.edges) - 1))

    def hold(self, budget_bytes: float) -> "Pixels":
        """Read every block now, or turn to streaming as soon as they pass the budget."""
        for block in self:
            budget_bytes -= block.columns.nbytes + block.counts.nbytes
            if budget_bytes < 0:
                return Pixels(self.edges, self._load, streamed=True)
        return self

    def rows(self, low: int, high: int) -> Block:
        """Return the rows from `low` to `high`, clipped to the map."""
        low, high = max(int(low), 0), min(int(high), self.n_bins)
        first, last = np.searchsorted(self.edges, [low, high - 1], "right") - 1
        parts = [self.block(k).between(low, high) for k in range(first, last + 1)]
        if len(parts) == 1:
            return parts[0]
        return Block(
            low,
            np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]).cumsum(),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.counts for part in parts]),
        )

    def groups(self, rows: Array, size: int) -> list[Array]:
        """Split the places of `rows` into groups of at most `size`, each within one block."""
        order = np.argsort(rows, kind="stable")
        parts = np.split(order, np.searchsorted(rows[order], self.edges[1:-1]))
        return [part[at : at + size] for part in parts for at in range(0, len(part), size)]

    def at(self, i: Array, j: Array) -> Array:
        """Return the counts of pixels in the upper triangle."""
        counts = np.zeros(len(i))
        for group in self.groups(i, max(len(i), 1)):
            rows = self.rows(i[group[0]], i[group[-1]] + 1)
            counts[group] = rows.windows(i[group], j[group], 1, 1).ravel()
        return counts

    def products(self, weights: Array, low: Array, high: Array) -> Array:
        """Return the weighted row sums, over the columns low[i] to high[i] and their mirror."""
        totals = np.zeros(self.n_bins)
        for block in self:
            kernels.add_products(*block, low, high, weights, totals)
        return totals * weights

    def without(self, keys: Array) -> "Pixels":
        """Leave out the pixels whose ``i * n_bins + j`` is among the sorted keys."""
        if not len(keys):
            return self
        return Pixels(self.edges, partial(_without, self, keys), streamed=self.streamed)

    @cached_property
    def fraction(self) -> float | None:
        """The first value that is not a whole number, if there is one."""
        for block in self:
            if len(odd := block.counts[block.counts != np.rint(block.counts)]):
                return float(odd[0])
        return None


def block_edges(indptr: Array) -> Array:
    """Cut the rows into blocks of about `BLOCK_PIXELS`."""
    cuts = np.searchsorted(indptr, np.arange(BLOCK_PIXELS, indptr[-1], BLOCK_PIXELS))
    return np.unique(np.r_[0, cuts, len(indptr) - 1])


def add_maps(maps: Sequence[Pixels]) -> Pixels:
    """Return the sum of maps on the same bins."""
    if len(maps) == 1:
        return maps[0]
    edges = max((each.edges for each in maps), key=len)
    return Pixels(edges, partial(_sum, maps, edges), streamed=any(m.streamed for m in maps))


def among(keys: Array, wanted: Array) -> Array:
    """Say which of `wanted` are among the sorted keys."""
    if not len(keys):
        return np.zeros(np.shape(wanted), bool)
    return keys[np.searchsorted(keys, wanted).clip(max=len(keys) - 1)] == wanted


def _sum(maps: Sequence[Pixels], edges: Array, k: int) -> Block:
    parts = [each.rows(edges[k], edges[k + 1]).to_sparse(each.n_bins) for each in maps]
    return Block.from_sparse(edges[k], sum(parts[1:], parts[0]))


def _without(pixels: Pixels, keys: Array, k: int) -> Block:
    block, n = pixels.block(k), pixels.n_bins
    near = keys[slice(*np.searchsorted(keys, [block.first * n, block.stop * n]))]
    return block.where(~among(near, block.row_ids() * n + block.columns)) if len(near) else block
