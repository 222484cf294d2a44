"""The estimated ambient share of cells, however it was obtained."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.ambient import plots
from genestats.ambient.data.counts import CountMatrix
from genestats.core.checks import Array, as_fractions
from genestats.core.intervals import IntervalRule, Wald
from genestats.core.plotting import Axes
from genestats.core.results import Estimate

_WALD_SHARE = Wald(within=(0, 1))


class Contamination(Estimate[pd.Series]):
    """The share of UMIs that is ambient, by unit: library, donor or cell.

    Attributes
    ----------
    unit
        The unit of each cell, by barcode.
    markers
        The genes that the estimate rests on.
    by_marker
        The estimate from each of them alone, to show how far they agree.
    """

    unit: pd.Series
    markers: tuple[str, ...] = ()
    by_marker: pd.DataFrame | None = None
    scale: str = "ambient share of UMIs"
    _interval: IntervalRule = _WALD_SHARE
    _own_se: pd.Series | None = None  # without the ambient profile's error, which units share

    @property
    def per_cell(self) -> pd.Series:
        """Each cell's estimate, by barcode."""
        return self.estimate.reindex(self.unit).set_axis(self.unit.index).rename("contamination")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each unit with its interval, or a histogram of many."""
        return plots.shares(self, ax)


def shares_of(contamination: Any, cells: CountMatrix) -> Array:
    """Return each cell's ambient share, from a Contamination, a number or a value per cell."""
    if isinstance(contamination, Contamination):
        return cells.labels(contamination.per_cell, "contamination").to_numpy(float)
    if np.ndim(contamination):
        contamination = cells.labels(contamination, "contamination")
    return np.broadcast_to(as_fractions(contamination, "contamination"), len(cells.cells))
