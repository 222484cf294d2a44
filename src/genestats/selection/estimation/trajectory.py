"""The posterior of the true allele frequency through time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from genestats.core.checks import Array, check_level, check_size
from genestats.core.errors import EstimationError
from genestats.core.findings import Findings
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.selection import plots
from genestats.selection.data.series import TimeSeries
from genestats.selection.hmm import kernels
from genestats.selection.hmm.chain import Chain, Course
from genestats.selection.hmm.emissions import Sample
from genestats.selection.hmm.lattice import Lattice
from genestats.selection.hmm.transitions import Transitions

_MAX_VALUES = 200_000_000


class Trajectory(Result):
    """The frequency of the counted allele given all samples, at one value of s.

    Attributes
    ----------
    table
        By generation, up to the last sample with data: the posterior mean ``estimate``, the
        pointwise ``lower`` and ``upper``, and the chances that the allele is ``lost`` or ``fixed``.
        With replicates, a column names each.
    s
        The coefficient, whose own uncertainty the band leaves out.
    level
        Of the band.
    """

    table: pd.DataFrame
    s: float
    level: float
    _data: TimeSeries

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the posterior mean and band, over the samples corrected for miscalls."""
        return plots.trajectory(self.table, self._data, ax)


def posterior_trajectory(
    chain: Chain, data: TimeSeries, s: float, level: float, findings: Findings
) -> Trajectory:
    """Run the forward-backward algorithm on one locus."""
    level, tables = check_level(level), []
    for course, rows in zip(chain.courses, data._replicate_rows(), strict=True):
        summaries = [_summary(*pair, level) for pair in _posteriors(chain, course, s)]
        index = pd.RangeIndex(course.generations[0], course.generations[-1] + 1, name="generation")
        table = pd.DataFrame(summaries, index, ["estimate", "lower", "upper", "lost", "fixed"])
        if data.replicates is not None:
            table["replicate"] = data.replicates[rows[0]]
        tables.append(table)
    return Trajectory(table=pd.concat(tables), s=s, level=level, findings=findings, _data=data)


def _posteriors(chain: Chain, course: Course, s: float) -> Iterator[tuple[Lattice, Array]]:
    ends, gaps = chain.plan(course, [chain.model.fitness(s)], fine=True)
    steps = [step for gap in gaps for step in gap for _ in range(step.repeats)]
    lattices = [ends[0], *(step.target for step in steps)]
    advice = "fit a shorter series, or a smaller population"
    check_size(sum(map(len, lattices)), _MAX_VALUES, "posterior probabilities", advice)
    samples = dict(
        zip(np.subtract(course.generations, course.generations[0]), course.samples, strict=True)
    )
    transitions = Transitions(chain.model.ploidy, chain.model.mutation)
    later = [np.ones(len(lattices[-1]))]
    for at in range(len(steps), 0, -1):
        seen = _weigh(later[-1], samples.get(at, []), lattices[at])
        matrix = transitions.matrix(steps[at - 1])
        state, top = kernels.advance(*matrix, seen[:, None].copy(), 0, 1, kernels.STATE_FLOOR)
        later.append(np.pad(state[:, 0], (top, matrix.n_rows - top - len(state))))
    earlier = chain.model.start_weights(lattices[0])[0]
    for at, lattice in enumerate(lattices):
        if at:
            earlier = transitions.matrix(steps[at - 1]).transposed_times(earlier, len(lattice))
        earlier = _weigh(earlier, samples.get(at, []), lattice)
        yield lattice, _scaled(earlier * later.pop())


def _weigh(state: Array, samples: list[Sample], lattice: Lattice) -> Array:
    for sample in samples:
        state = _scaled(state * sample.table(lattice)[:, 0])
    return state


def _scaled(state: Array) -> Array:
    if not state.sum() > 0:
        raise EstimationError("The data have no likelihood at this s, so there is no trajectory.")
    return state / state.sum()


def _summary(lattice: Lattice, mass: Array, level: float) -> list[float]:
    """Return the mean, quantiles and end masses. A node's mass is spread over its own counts."""
    p, total, tails = lattice.frequency, mass.cumsum(), np.array([0.5 - level / 2, 0.5 + level / 2])
    at = np.minimum(np.searchsorted(total, tails), len(p) - 1)
    within = 0.5 - (total[at] - tails) / mass[at]
    lower, upper = np.clip(p[at] + within * (lattice.weights[at] - 1) / lattice.size, 0, 1)
    return [float(mass @ p), lower, upper, mass[0] * (p[0] == 0), mass[-1] * (p[-1] == 1)]
