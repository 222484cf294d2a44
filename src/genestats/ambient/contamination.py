"""The estimated ambient share of cells, however it was obtained."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.ambient.counts import CountMatrix
from genestats.core.checks import Array, as_fractions
from genestats.core.plotting import BLUE, Axes, axes, forest
from genestats.core.results import Estimate

_MAX_FOREST_ROWS = 40


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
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
    _own_se: pd.Series | None = None  # without the ambient profile's error, which units share

    @property
    def per_cell(self) -> pd.Series:
        """Each cell's estimate, by barcode."""
        return self.estimate.reindex(self.unit).set_axis(self.unit.index).rename("contamination")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each unit with its interval, or a histogram of many."""
        if len(self.estimate) <= _MAX_FOREST_ROWS:
            return forest(self.to_frame().sort_values("estimate"), ax, label=self.scale)
        ax = axes(ax)
        ax.hist(self.estimate, bins=40, color=BLUE)
        ax.set(xlabel=self.scale, ylabel="count")
        return ax

    def _bounds(self, level: float) -> tuple[Any, Any]:
        lower, upper = super()._bounds(level)
        return lower.clip(0, 1), upper.clip(0, 1)


def shares_of(contamination: Any, cells: CountMatrix) -> Array:
    """Return each cell's ambient share, from a Contamination, a number or a value per cell."""
    if isinstance(contamination, Contamination):
        return cells.labels(contamination.per_cell, "contamination").to_numpy(float)
    if np.ndim(contamination):
        contamination = cells.labels(contamination, "contamination")
    return np.broadcast_to(as_fractions(contamination, "contamination"), len(cells.cells))
