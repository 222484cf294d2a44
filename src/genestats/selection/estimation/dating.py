"""What the errors of the samples' dates add to the interval of s."""

import numpy as np

from genestats.core.checks import Array
from genestats.selection.data.series import TimeSeries
from genestats.selection.hmm.model import Model
from genestats.stats.profiles.batch import ROOTS


def relative_error(data: TimeSeries, model: Model) -> Array:
    """Return each locus's standard deviation of s from the dates, as a share of s.

    To first order s is the slope of a line through the log odds, so a wrong date moves it in
    proportion to s and to that sample's weight in the slope. A sample weighs by its information,
    up to the limit that drift over the series sets.
    """
    n, time = data.totals.astype(float), data.generations[:, None]
    weights = n / (1 + n * np.sum(1 / model.sizes[1:]) / len(n))
    with np.errstate(divide="ignore", invalid="ignore"):
        time = time - (weights * time).sum(axis=0) / weights.sum(axis=0)
        shares = weights * time / (weights * time**2).sum(axis=0)
    return np.nan_to_num(np.sqrt(data.generation_sd**2 @ shares**2))


def widened(limits: Array, estimate: Array, error: Array, bounds: tuple[float, float]) -> Array:
    """Move each limit to where its distance from the estimate also covers `error` times itself.

    As in Fieller's interval, whether zero is inside does not change: dates cannot make a trend.
    """
    side, estimate = np.repeat([-1, 1], len(ROOTS)), estimate[:, None]
    share, reach = (np.tile(ROOTS, 2) * error[:, None]) ** 2, (limits - estimate) ** 2
    # The roots of (x - estimate)^2 = reach + share x^2, in a form that is stable at share = 1.
    with np.errstate(divide="ignore", invalid="ignore"):
        root = np.sqrt(reach + share * (estimate**2 - reach))
        moved = (estimate**2 - reach) / (estimate - side * root)
    moved = np.where(side * (moved - limits) >= -1e-12, moved, side * np.inf)
    return np.where(np.isnan(estimate) | (share == 0), limits, np.clip(moved, *bounds))
