"""Cell states from marker genes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from genestats.ambient import CountMatrix
from genestats.core.arguments import public
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.eqtl import plots
from genestats.stats.thresholds.gaps import two_means_split

_ONE_GROUP_SEPARATION = 0.7  # splitting a single normal group explains 2 / pi = 0.64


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
        return plots.state_scores(self, ax)


@public
def call_states(cells: CountMatrix, *, high: Sequence[str], low: Sequence[str] = ()) -> StateCalls:
    """Split cells in two on the sum of log1p of the `high` markers less that of the `low` ones.

    The split is the exact two-means one. Use corrected counts, since ambient RNA adds markers to
    every cell, and never use the gene under test, which would select cells on the outcome.

    Returns
    -------
    StateCalls
        Each cell's score and state, and how well the states separate.

    References
    ----------
    Otsu (1979). IEEE Transactions on Systems, Man, and Cybernetics 9, 62.
    """
    if not len(high):
        raise InputError("high is empty: name at least one marker of the state.")
    score = np.log1p(cells.to_frame(high)).sum(axis=1)
    if len(low):
        score -= np.log1p(cells.to_frame(low)).sum(axis=1)
    if score.nunique() == 1:
        raise EstimationError("Every cell has the same marker score, so there are no states.")
    threshold, separation = two_means_split(score.to_numpy())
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
