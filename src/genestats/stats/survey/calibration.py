"""Weights that reproduce known totals (Deville and Särndal 1992)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, as_positive, check_columns, check_unique, listing
from genestats.core.errors import EstimationError, InputError

_MAX_ITERATIONS = 100
_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Cells:
    """Post-stratification: each row's cell, and each cell's size in the population."""

    cell: Array
    totals: Array

    def adjust(self, weights: Array) -> Array:
        """Return the weights scaled to each cell's total."""
        present = np.bincount(self.cell, weights, len(self.totals))
        if (present <= 0).any():
            raise EstimationError("A post-stratum has no weight left: merge the small cells.")
        return weights * (self.totals / present)[self.cell]

    def explained(self, values: Array, weights: Array) -> Array:
        """Return the weighted mean of each row's cell."""
        present = np.bincount(self.cell, weights)
        means = [np.bincount(self.cell, weights * column) / present for column in values.T]
        return np.column_stack(means)[self.cell]


@dataclass(frozen=True)
class Margins:
    """Calibration to the totals of a matrix's columns, by a linear or an exponential factor."""

    matrix: Array
    totals: Array
    raking: bool

    def adjust(self, weights: Array) -> Array:
        """Solve the calibration equations by Newton's method, with bounded steps."""
        size = np.maximum(np.abs(self.matrix).T @ np.abs(weights), 1e-300)
        matrix, totals = self.matrix / size, self.totals / size
        shift, adjusted = np.zeros(len(weights)), weights
        for _ in range(_MAX_ITERATIONS):
            miss = totals - matrix.T @ adjusted
            if np.abs(miss).max() <= _TOLERANCE * max(1, np.abs(totals).max()):
                return adjusted
            slope = (matrix.T * (adjusted if self.raking else weights)) @ matrix
            step = matrix @ np.linalg.lstsq(slope, miss, rcond=1e-12)[0]
            shift += step / max(1, np.abs(step).max()) if self.raking else step
            adjusted = weights * (np.exp(shift) if self.raking else 1 + shift)
        raise EstimationError(
            "No weights reproduce these totals: they contradict each other, or ask for a "
            "combination that the sample lacks. Check the totals, or merge sparse levels."
        )

    def explained(self, values: Array, weights: Array) -> Array:
        """Return the fitted values of a weighted regression on the matrix."""
        matrix = self.matrix / np.maximum(np.abs(self.matrix).max(axis=0), 1e-300)
        weighted = matrix.T * weights
        return matrix @ np.linalg.lstsq(weighted @ matrix, weighted @ values, rcond=1e-12)[0]


def cell_labels(data: pd.DataFrame, columns: list[str], name: str) -> pd.Index:
    """Return each row's combination of these columns, which must be complete."""
    check_columns(data, columns, name)
    for column in columns:
        if (blank := data[column].isna()).any():
            raise InputError(
                f"{name}: '{column}' is missing in row '{data.index[blank.argmax()]}'; fill it in."
            )
    if len(columns) == 1:
        return pd.Index(data[columns[0]])
    return pd.MultiIndex.from_frame(data[columns])


def match_cells(data: pd.DataFrame, by: list[str], totals: Mapping[Any, float]) -> Cells:
    """Find each row's cell among the population's, and insist that the two sets are the same."""
    known = pd.Series(totals)
    if set(known.index.names) == set(by) and len(by) > 1:
        known = known.reorder_levels(by)
    if known.index.nlevels != len(by):
        raise InputError(f"The totals need one label for each of {listing(by)}: key them by tuple.")
    check_unique(known.index, f"The cells of {listing(by)}")
    sizes = as_positive(known, f"The population total of {listing(by)}")
    labels = cell_labels(data, by, "The data")
    cell = known.index.get_indexer(labels)
    if (cell < 0).any():
        raise InputError(
            f"The totals for {listing(by)} lack {listing(labels[cell < 0].unique())}, which the "
            "sample has: add the cell, or correct its spelling."
        )
    if len(empty := known.index[np.bincount(cell, minlength=len(known)) == 0]):
        raise InputError(
            f"The cell {listing(empty)} of {listing(by)} matches no row, so no weight can stand "
            "for it: merge it with a neighbour."
        )
    return Cells(cell, sizes)
