"""The allele counts at which one generation is evaluated, and banded matrices between them.

The likelihood is a sum over each generation's count, 0 to M. Away from the ends the summand is
smooth, so the sum equals an integral, and the trapezoid rule on a smoothly stretched lattice gives
that with an error that falls like ``exp(-2 pi^2 (width / spacing)^2)``. The lattice has every whole
count near loss and fixation, which stay absorbing, and is evenly spaced on the arcsine scale in
between, where drift and sampling have constant width. Transitions are the exact binomial ones.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from genestats.core.checks import Array
from genestats.selection.hmm import kernels
from genestats.selection.hmm.kernels import ROWS

_SPACING = 1.5  # in units of the narrowest width that the summand can have
_RAMP = 2.5  # nodes over which the spacing starts to grow
_RUNGS_PER_OCTAVE = 4  # precisions are rounded up to a ladder, so that lattices are shared


@dataclass(frozen=True, eq=False)
class Lattice:
    """Counts among `size` chromosomes, symmetric about the middle, with quadrature weights."""

    size: int
    copies: Array
    weights: Array
    log_constant: Array

    def __len__(self) -> int:
        return len(self.copies)

    @property
    def frequency(self) -> Array:
        """The allele frequency at each node."""
        return self.copies / self.size


def point(size: int, frequency: float) -> Lattice:
    """Return the single node of a known frequency, which can only start a chain."""
    return Lattice(size, np.array([frequency * size]), np.ones(1), np.zeros(1))


@lru_cache(maxsize=256)
def every_count(size: int) -> Lattice:
    """Return the states of the full chain."""
    return _lattice(size, np.arange(size + 1.0), np.ones(size + 1))


def thinned(size: int, precision: float) -> Lattice:
    """Return nodes that resolve a peak with this inverse variance on the arcsine scale."""
    return _thinned(size, math.ceil(_RUNGS_PER_OCTAVE * math.log2(max(precision, 256))))


@lru_cache(maxsize=1024)
def _thinned(size: int, rung: int) -> Lattice:
    step = _SPACING * 2 ** (-rung / _RUNGS_PER_OCTAVE / 2)
    stretch = step**2 * size  # the squared spacing at x copies is about stretch * x
    margin = _RAMP / 2 * math.log(1 + 400 * stretch * _RAMP**2) + 3 / stretch
    n = math.ceil(math.pi / step + 2 * margin)
    if n >= size:
        return every_count(size)
    u = np.arange(n + 1.0)
    inside, outside = (u - margin) / _RAMP, (u - n + margin) / _RAMP
    ramp = _RAMP * (np.logaddexp(0, inside) - np.logaddexp(0, outside))
    scale = math.pi / (ramp[-1] - ramp[0])
    angle = scale * (ramp - ramp[0])
    slope = scale * (special.expit(inside) - special.expit(outside))
    copies = u + (size - n) * np.sin(angle / 2) ** 2
    copies[-1] = size
    return _lattice(size, copies, 1 + (size - n) * np.sin(angle) / 2 * slope)


def _lattice(size: int, copies: Array, weights: Array) -> Lattice:
    log_choose = -math.log(size + 1) - special.betaln(copies + 1, copies[::-1] + 1)
    return Lattice(size, copies, weights, log_choose + np.log(weights))


class Banded(NamedTuple):
    """A matrix in the block layout of the kernels."""

    values: Array
    first: Array
    last: Array
    offset: Array
    n_rows: int

    def transposed_times(self, vector: Array, n_columns: int) -> Array:
        """Return ``vector @ matrix``."""
        product = np.zeros(n_columns)
        for b, (first, last) in enumerate(zip(self.first, self.last, strict=True)):
            block = self.values[self.offset[b] : self.offset[b + 1]].reshape(-1, last - first)
            product[first:last] += vector[b * ROWS : (b + 1) * ROWS] @ block
        return product


def binomial_matrix(p: Array, target: Lattice, cut: float) -> Banded:
    """Return the draw of the next generation from rising frequencies `p`, down to ``exp(-cut)``."""
    reach = np.empty((len(p), 2), np.int64)
    kernels.binomial_reach(p, target.copies, target.log_constant, cut, reach)
    starts = np.arange(0, len(p), ROWS)
    first, last = np.minimum.reduceat(reach[:, 0], starts), np.maximum.reduceat(reach[:, 1], starts)
    matrix = _zeros(first, last, len(p))
    kernels.binomial_fill(p, target.copies, target.log_constant, reach, *matrix[:4])
    return matrix


def from_pieces(pieces: Iterable[tuple[Array, int, int]], n_rows: int) -> Banded:
    """Assemble dense pieces, each given with the row and column of its top left corner."""
    pieces = list(pieces)
    n_blocks = -(-n_rows // ROWS)
    first, last = np.full(n_blocks, np.iinfo(np.int64).max), np.zeros(n_blocks, np.int64)
    for piece in pieces:
        kernels.widen(*piece, first, last)
    first[last == 0], last[last == 0] = 0, 1
    matrix = _zeros(first, last, n_rows)
    for piece in pieces:
        kernels.place(*piece, *matrix[:4])
    return matrix


def _zeros(first: Array, last: Array, n_rows: int) -> Banded:
    heights = np.minimum(ROWS, n_rows - ROWS * np.arange(len(first)))
    offset = np.concatenate([[0], np.cumsum(heights * (last - first))])
    return Banded(np.zeros(offset[-1]), first, last, offset, n_rows)
