"""Sums over risk sets, in one pass over the rows."""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit


@jit
def risk_sums(
    first: Array, stop: Array, died: Array, restart: Array, risk: Array, x: Array
) -> tuple[Array, Array]:
    """Return event times x (1, columns of `x`): the sums of `risk` at risk, and among the events.

    A row is at risk at the times `first` to ``stop - 1``. `restart` marks a stratum's first time.
    """
    n_times, p = len(restart), x.shape[1]
    at_risk, events = np.zeros((n_times, p + 1)), np.zeros((n_times, p + 1))
    for i in range(len(risk)):
        if first[i] < stop[i]:
            last, late = stop[i] - 1, not restart[first[i]]
            for k in range(p + 1):
                value = risk[i] * (x[i, k - 1] if k else 1.0)
                at_risk[last, k] += value
                if late:
                    at_risk[first[i] - 1, k] -= value
                if died[i]:
                    events[last, k] += value
    for time in range(n_times - 1, 0, -1):
        if not restart[time]:
            for k in range(p + 1):
                at_risk[time - 1, k] += at_risk[time, k]
    return at_risk, events
