"""The backward pass of the Wright-Fisher hidden Markov model, for many loci at once."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import in_threads
from genestats.selection.data.series import TimeSeries
from genestats.selection.hmm import kernels
from genestats.selection.hmm.emissions import Emission, GenotypeEmission, Sample
from genestats.selection.hmm.lattice import Lattice, every_count, point, thinned
from genestats.selection.hmm.model import Model
from genestats.selection.hmm.transitions import FULL_CUT, Fitness, Gap, Step, Transitions

_LANES = 128
_TABLE_VALUES = 30_000_000  # bounds the emission tables of one group of loci
_MAX_GROUP = 20_000


class Run(NamedTuple):
    """Successive generations with one number of chromosomes and one selection epoch."""

    size: int
    epoch: int
    length: int


class Course(NamedTuple):
    """One replicate: its start and sampled generations, their samples, and the runs between."""

    generations: list[int]
    samples: list[list[Sample]]
    runs: list[list[Run]]


def groups(data: TimeSeries, model: Model) -> Iterator[tuple[Array, "Chain"]]:
    """Yield loci of like depth with their chain, so that one deep locus does not slow the rest."""
    sums = (
        data.totals[data.generations == generation].sum(axis=0)
        for generation in np.unique(data.generations)
    )
    deepest = np.full(data.n_loci, 64)
    for depth in sums:
        deepest = np.maximum(deepest, depth)
    tiers = 4 ** np.ceil(np.log2(deepest) / 2) if not model.exact else np.zeros(data.n_loci)
    for tier in np.unique(tiers):
        largest = int(model.sizes.max())
        nodes = largest if model.exact else min(largest, 3 * math.sqrt(largest + tier))
        size = int(np.clip(_TABLE_VALUES / (nodes * len(data.generations)), _LANES, _MAX_GROUP))
        loci = np.flatnonzero(tiers == tier)
        for part in np.array_split(loci, -(-len(loci) // size)):
            yield part, Chain(data, model, part, float(tier))


class Chain:
    """The likelihood of some loci, as a function of the fitnesses in each epoch.

    The step into generation g has that generation's size, and the epoch ``breaks < g``.
    """

    def __init__(
        self,
        data: TimeSeries,
        model: Model,
        loci: Array,
        depth: float,
        breaks: Sequence[int] = (),
    ) -> None:
        self.model, self.n_loci, self.depth = model, len(loci), depth
        self.courses = [self._course(data, rows, loci, breaks) for rows in data._replicate_rows()]
        self._point = model.start_frequency()

    def loglik(self, fitness: Sequence[Fitness], loci: Array | None = None) -> Array:
        """Return the log-likelihood of each locus, summed over replicates."""
        return self.by_start(fitness, self.model.start_weights, loci)[:, 0].sum(axis=0)

    def by_start(
        self,
        fitness: Sequence[Fitness],
        weights: Callable[[Lattice], Array],
        loci: Array | None = None,
    ) -> Array:
        """Return replicates x starts x loci, starting from each row of ``weights(lattice)``."""
        loci = np.arange(self.n_loci) if loci is None else loci
        plans = [self.plan(course, fitness) for course in self.courses]
        transitions = Transitions(self.model.ploidy, self.model.mutation)
        for gap, uses in Counter(gap for _, gaps in plans for gap in gaps).items():
            transitions.prepare(gap, len(loci), uses)
        starts = [weights(lattices[0]) for lattices, _ in plans]
        result = np.empty((len(plans), len(starts[0]), len(loci)))

        def work(begin: int, end: int) -> None:
            for block in range(begin, end):
                lanes = slice(block * _LANES, (block + 1) * _LANES)
                for number, (course, plan) in enumerate(zip(self.courses, plans, strict=True)):
                    state, top, scale = _backward(course, *plan, transitions, loci[lanes])
                    with np.errstate(divide="ignore"):
                        start = np.log(starts[number][:, top : top + len(state)] @ state)
                    result[number, :, lanes] = scale + start

        in_threads(work, -(-len(loci) // _LANES))
        return result

    def plan(
        self, course: Course, fitness: Sequence[Fitness], *, fine: bool = False
    ) -> tuple[list[Lattice], list[Gap]]:
        """Return the lattice at each of a course's generations, and the steps between them."""
        rate = max(self.model.fastest_rate(pair) for pair in fitness)
        lengths = [b - a for a, b in pairwise(course.generations)]
        precisions = [0.0]
        for runs, length in zip(course.runs, lengths, strict=True):
            size = max(run.size for run in runs)
            precisions.append(_precision(size, 1 if fine else length, rate))
        sizes = [int(self.model.sizes[0]), *(runs[-1].size for runs in course.runs)]
        lattices = [
            self._lattice(size, max(precisions[at : at + 2]) + self.depth)
            for at, size in enumerate(sizes)
        ]
        if self._point is not None:
            lattices[0] = point(sizes[0], self._point)
        gaps = [
            self._gap(*ends, runs, fitness, rate, self._cut(length))
            for ends, runs, length in zip(pairwise(lattices), course.runs, lengths, strict=True)
        ]
        return lattices, gaps

    def _gap(
        self,
        source: Lattice,
        target: Lattice,
        runs: list[Run],
        fitness: Sequence[Fitness],
        rate: float,
        cut: float,
    ) -> Gap:
        steps: list[Step] = []
        for at, (size, epoch, length) in enumerate(runs):
            inner, end = self._lattice(size, _precision(size, 1, rate)), target
            if at + 1 < len(runs):
                end = self._lattice(size, _precision(max(size, runs[at + 1].size), 1, rate))
            route = [(source, inner, 1), (inner, inner, length - 2), (inner, end, 1)]
            for a, b, repeats in route if length > 1 else [(source, end, 1)]:
                step = Step(a, b, fitness[epoch], cut, repeats)
                if steps and steps[-1][:4] == step[:4]:
                    steps[-1] = step._replace(repeats=steps[-1].repeats + repeats)
                elif repeats:
                    steps.append(step)
            source = end
        return tuple(steps)

    def _lattice(self, size: int, precision: float) -> Lattice:
        return every_count(size) if self.model.exact else thinned(size, precision)

    def _cut(self, length: int) -> float:
        """Return the log probability at which a generation's matrix ends.

        A long gap makes an unlikely change in small steps, so each needs a shorter reach.
        """
        if self.model.exact:
            return FULL_CUT
        rarest = min((rate for rate in self.model.mutation if rate), default=1.0)
        reach = 8 + 14 / 2 ** int(math.log2(length) / 2)
        return min(FULL_CUT, reach**2 / 2 + max(0.0, -math.log(rarest * self.model.sizes[0])))

    def _course(self, data: TimeSeries, rows: Array, loci: Array, breaks: Sequence[int]) -> Course:
        start = self.model.start_generation
        samples: dict[int, list[Sample]] = {start: []}
        for row in rows:
            if (totals := data.totals[row, loci]).any():
                lost, gained = (rate[row, loci] for rate in data._miscalls())
                pool = None if data.pool_chromosomes is None else int(data.pool_chromosomes[row])
                emission: Sample = (
                    Emission(data.counts[row, loci], totals, lost, gained, pool)
                    if data.likelihoods is None
                    else GenotypeEmission(data.likelihoods[row, loci], lost, gained)
                )
                samples.setdefault(int(data.generations[row]), []).append(emission)
        runs = []
        for a, b in pairwise(samples):
            sizes = self.model.sizes[a + 1 - start : b + 1 - start].tolist()
            epochs = np.searchsorted(breaks, np.arange(a + 1, b + 1)).tolist()
            same = groupby(zip(sizes, epochs, strict=True))
            runs.append([Run(size, epoch, len(list(run))) for (size, epoch), run in same])
        return Course(list(samples), list(samples.values()), runs)


def _precision(size: int, length: int, rate: float) -> float:
    """Bound the inverse variance, on the arcsine scale, between two gaps of this length.

    Selection at `rate` per copy narrows the one side or the other as it moves an allele.
    """
    half = rate * length / 2
    narrowing = half / math.tanh(half) if half else 1.0
    return size / length * narrowing * (1 + math.exp(min(rate, 3.0)))


def _backward(
    course: Course, lattices: list[Lattice], gaps: list[Gap], transitions: Transitions, loci: Array
) -> tuple[Array, int, Array]:
    """Return the scaled likelihood from each starting node, its first row, and the log scale."""
    state, top, scale = np.ones((len(lattices[-1]), len(loci))), 0, np.zeros(len(loci))
    for at in reversed(range(len(lattices))):
        for sample in course.samples[at]:
            kernels.observe(state, top, sample.table(lattices[at]), sample.which[loci], scale)
            scale += sample.constant[loci]
        if at:
            state, top = transitions.back(gaps[at - 1], state, top)
    return state, top, scale
