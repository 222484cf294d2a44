"""Cell states from marker genes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from genestats.ambient import CountMatrix
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.plotting import BLUE, GREY, Axes, axes
from genestats.core.results import Result

_ONE_GROUP_SEPARATION = 0.7  # splitting a single normal group explains 2 / pi = 0.64


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StateCalls(Result):
    """Which cells are in a state.

    Attributes
    ----------
    in_state, score
        By barcode.
    threshold
        The score that divides the cells.
    separation
        The share of the score's variance that the split explains.
    """

    in_state: pd.Series
    score: pd.Series
    threshold: float
    separation: float

    def to_frame(self) -> pd.DataFrame:
        """Return each cell's score and call."""
        return pd.DataFrame({"score": self.score, "in_state": self.in_state})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the scores on each side of the threshold."""
        ax = axes(ax)
        sides = [self.score[~self.in_state], self.score[self.in_state]]
        ax.hist(sides, 50, stacked=True, color=[GREY, BLUE], label=["other cells", "in the state"])
        ax.axvline(self.threshold, color=GREY, linestyle="--")
        ax.set(xlabel="marker score", ylabel="cells")
        ax.legend(frameon=False)
        return ax


def call_states(cells: CountMatrix, *, high: Sequence[str], low: Sequence[str] = ()) -> StateCalls:
    """Split cells in two on the sum of log1p of the `high` markers less that of the `low` ones.

    The split is the exact two-means one. Use corrected counts, since ambient RNA adds markers to
    every cell, and never use the gene under test, which would select cells on the outcome.
    """
    if not len(high):
        raise InputError("high is empty: name at least one marker of the state.")
    score = np.log1p(cells.to_frame(high)).sum(axis=1)
    if len(low):
        score -= np.log1p(cells.to_frame(low)).sum(axis=1)
    ordered, n = np.sort(score.to_numpy()), len(score)
    if ordered[0] == ordered[-1]:
        raise EstimationError("Every cell has the same marker score, so there are no states.")
    centred, below = ordered - ordered.mean(), np.arange(1, n)
    explained = centred.cumsum()[:-1] ** 2 * n / (below * (n - below)) / (centred**2).sum()
    at = int(explained.argmax())
    threshold, separation = float(ordered[at : at + 2].mean()), float(explained[at])
    findings = cells.findings
    if separation < _ONE_GROUP_SEPARATION:
        message = (
            f"The marker score does not show two states: the split explains {separation:.0%} of "
            "its variance, about what it would in one group."
        )
        findings += [notice("states_overlap", message, doubtful=True, separation=separation)]
    return StateCalls(
        in_state=(score > threshold).rename("in_state"),
        score=score.rename("score"),
        threshold=threshold,
        separation=separation,
        findings=findings,
    )
