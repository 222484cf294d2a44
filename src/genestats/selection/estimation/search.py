"""Where to look for the selection coefficient."""

from typing import Any

import numpy as np
from scipy import special

from genestats.core.checks import Array
from genestats.core.errors import InputError
from genestats.selection.data.series import TimeSeries
from genestats.selection.hmm.model import Model
from genestats.stats.profiles.batch import Grid


def check_bounds(bounds: Any, model: Model) -> tuple[float, float]:
    """Return the range of s to search."""
    values = model.check_s(bounds, "s_bounds")
    if values.shape != (2,) or not values[0] <= 0 <= values[1] or values[0] == values[1]:
        raise InputError(f"s_bounds must be (lowest, highest), with 0 included, not {bounds!r}.")
    return float(values[0]), float(values[1])


def logit_slopes(data: TimeSeries, ploidy: int) -> Array:
    """Guess log(1 + s) from the trend of the log odds, for peaks too narrow for the first grid."""
    n = data.totals
    p = (np.nan_to_num(data.frequencies().to_numpy()) * n + 0.5) / (n + 1)
    weights, time = n * p * (1 - p) + 1e-12, data.generations[:, None]
    time = time - np.average(np.broadcast_to(time, n.shape), 0, weights)
    spread = (weights * time**2).sum(0) + 1e-12
    return ploidy * (weights * time * special.logit(p)).sum(0) / spread


def search_grid(bounds: tuple[float, float], model: Model) -> Grid:
    """Return a grid that is even while s is too weak to carry an allele far within the series."""
    return Grid(bounds, min(0.2, 2 * model.ploidy / max(len(model.sizes) - 1, 1)))
