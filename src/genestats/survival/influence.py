"""The infinitesimal jackknife of a whole curve, in time linear in the rows."""

import numpy as np

from genestats.core.checks import Array
from genestats.stats.hazards.records import RiskSets


def variance_of_sums(
    sets: RiskSets, weights: Array, at_event: Array, at_risk: Array, mix: Array
) -> Array:
    """Return the sum over rows of their squared pull on the estimate, at each event time.

    A row has a vector that gains `at_event` at its event and loses `at_risk` at each time at which
    it is at risk. Its pull is its weight times the product of that vector with the time's `mix`.
    """
    total = np.vstack([np.zeros(at_risk.shape[1]), at_risk.cumsum(axis=0)])
    entered, squares, n_times = total[sets.first], weights**2, len(at_risk)
    final = entered - total[sets.stop]
    final[sets.died] += at_event

    def running(from_time: Array, values: Array) -> Array:
        sums = np.zeros((n_times + 1, *values.shape[1:]))
        np.add.at(sums, from_time, (values.T * squares).T)
        return sums.cumsum(axis=0)[:-1]

    def outer(vectors: Array) -> Array:
        return vectors[:, :, None] * vectors[:, None]

    def while_at_risk(values: Array) -> Array:
        return running(sets.first, values) - running(settled, values)

    settled, now = sets.stop - sets.died, np.einsum("tk,tk->t", total[1:], mix)
    second = while_at_risk(outer(entered)) + running(settled, outer(final))
    variance = np.einsum("tk,tkl,tl->t", mix, second, mix) + now**2 * while_at_risk(
        np.ones(len(squares))
    )
    return np.maximum(variance - 2 * now * np.einsum("tk,tk->t", while_at_risk(entered), mix), 0)
