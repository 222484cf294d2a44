"""The matrices that carry the chain from one sampled generation to the next."""

import math
from typing import NamedTuple

import numpy as np

from genestats.core.checks import Array
from genestats.selection.hmm import kernels
from genestats.selection.hmm.kernels import MATRIX_FLOOR, ROWS, STATE_FLOOR
from genestats.selection.hmm.lattice import Banded, Lattice, binomial_matrix, from_pieces

Fitness = tuple[float, float]
"""The advantages of the heterozygote and of the focal homozygote; for haploids, s twice."""

FULL_CUT = -math.log(MATRIX_FLOOR)
_CACHED_VALUES = 40_000_000
_MAX_SQUARED_NODES = 1500
_NARROW_PENALTY = 6  # a product with one column runs about this much below BLAS's full speed


class Step(NamedTuple):
    """Generations that share one matrix."""

    source: Lattice
    target: Lattice
    fitness: Fitness
    cut: float
    repeats: int


Gap = tuple[Step, ...]


def next_frequency(p: Array, fitness: Fitness, ploidy: int, mutation: tuple[float, float]) -> Array:
    """Return the expected frequency after selection and then mutation."""
    q, (one, two) = 1 - p, fitness
    if ploidy == 1:
        focal, other = p * (1 + two), q
    else:
        focal, other = p * (p * (1 + two) + q * (1 + one)), q * (p * (1 + one) + q)
    return (focal * (1 - mutation[0]) + other * mutation[1]) / (focal + other)


class Transitions:
    """Builds matrices on demand, and multiplies a gap's together where that saves work."""

    def __init__(self, ploidy: int, mutation: tuple[float, float]) -> None:
        self._ploidy, self._mutation = ploidy, mutation
        self._single: dict[tuple[object, ...], Banded] = {}
        self._joined: dict[Gap, Banded] = {}
        self._room = _CACHED_VALUES

    def matrix(self, step: Step) -> Banded:
        """Return the matrix of one generation: sources x targets."""
        matrix = self._single.get(step[:4])
        if matrix is None:
            p = next_frequency(step.source.frequency, step.fitness, self._ploidy, self._mutation)
            matrix = binomial_matrix(p, step.target, step.cut)
            if self._room > 0:
                self._single[step[:4]] = matrix
                self._room -= len(matrix.values)
        return matrix

    def prepare(self, gap: Gap, n_loci: int, uses: int) -> None:
        """Join the gap into one matrix if `uses` passes of so many loci repay it."""
        n_rows, n_columns = len(gap[0].source), len(gap[-1].target)
        if self._room <= 0 or (len(gap) == 1 and gap[0].repeats == 1):
            return
        if len(gap) > 3 and n_loci * uses < ROWS:
            return
        stepwise = sum(len(self.matrix(step).values) * step.repeats for step in gap)
        drift = math.sqrt(sum(step.repeats / step.target.size for step in gap))
        joined = n_rows * min(n_columns, ROWS + 2 * math.sqrt(2 * FULL_CUT) * drift * n_columns / 2)
        columns = (n_loci + _NARROW_PENALTY) * uses
        costs = {
            "stepwise": columns * stepwise,
            "pushed": joined / n_rows * stepwise + columns * joined,
        }
        if len(gap) == 1 and gap[0].source is gap[0].target and n_rows <= _MAX_SQUARED_NODES:
            costs["squared"] = 1.5 * math.log2(gap[0].repeats) * n_rows**3 + columns * joined
        choice = min(costs, key=costs.__getitem__)
        if choice != "stepwise" and joined < self._room:
            self._joined[gap] = self._squared(gap[0]) if choice == "squared" else self._pushed(gap)
            self._room -= len(self._joined[gap].values)

    def back(self, gap: Gap, state: Array, top: int) -> tuple[Array, int]:
        """Carry likelihoods from the end of a gap to its start."""
        if gap in self._joined:
            return kernels.advance(*self._joined[gap], state, top, 1, 0.0)
        return self._stepwise(gap, state, top, STATE_FLOOR)

    def _stepwise(self, gap: Gap, state: Array, top: int, floor: float) -> tuple[Array, int]:
        for step in reversed(gap):
            state, top = kernels.advance(*self.matrix(step), state, top, step.repeats, floor)
        return state, top

    def _pushed(self, gap: Gap) -> Banded:
        n = len(gap[-1].target)
        pieces = (
            (*self._stepwise(gap, np.eye(min(ROWS, n - column)), column, MATRIX_FLOOR), column)
            for column in range(0, n, ROWS)
        )
        return from_pieces(pieces, len(gap[0].source))

    def _squared(self, step: Step) -> Banded:
        n = len(step.source)
        power = single = kernels.advance(*self.matrix(step), np.eye(n), 0, 1, 0.0)[0]
        for bit in f"{step.repeats:b}"[1:]:
            for factor in (power, single)[: 1 + int(bit)]:
                power = power @ factor
                power[power < MATRIX_FLOOR] = 0
        return from_pieces([(power, 0, 0)], n)
