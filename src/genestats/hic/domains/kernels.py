"""Compiled loops over blocks of sparse rows, for domains and compartments."""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit


@jit
def add_diamonds(
    first: int,
    indptr: Array,
    columns: Array,
    counts: Array,
    stop: Array,
    weights: Array,
    nearest: int,
    window: int,
    out: Array,
) -> None:
    """Add raw and weighted counts to each bin whose diamond holds them, as steps to be summed."""
    for row in range(len(indptr) - 1):
        i = first + row
        end = min(stop[i], i + 2 * window - 1)
        for k in range(indptr[row], indptr[row + 1]):
            j = columns[k]
            if j >= end:
                break
            weight = weights[i] * weights[j]
            if j - i >= nearest and weight > 0:
                low, high = max(i, j - window + 1), min(j, i + window - 1) + 1
                for column, value in enumerate((counts[k] * 1.0, counts[k] * weight)):
                    out[low, column] += value
                    out[high, column] -= value


@jit
def divide_by_curve(
    first: int,
    indptr: Array,
    columns: Array,
    counts: Array,
    weights: Array,
    inverse: Array,
    out: Array,
) -> None:
    """Write each balanced pixel times the `inverse` of the expected at its distance."""
    for row in range(len(indptr) - 1):
        i = first + row
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            j = np.uint32(columns[k])
            out[k] = counts[k] * weights[i] * weights[j] * inverse[np.uint32(j - i)]


@jit
def add_by_group(
    first: int, indptr: Array, columns: Array, values: Array, groups: Array, out: Array
) -> None:
    """Add each value to the cell of its two bins' groups."""
    for row in range(len(indptr) - 1):
        own = out[groups[first + row]]
        for k in range(indptr[row], indptr[row + 1]):
            own[groups[columns[k]]] += values[k]


@jit
def count_pairs(groups: Array, distances: Array, out: Array) -> None:
    """Count the pairs of bins at these distances, by their groups."""
    for distance in distances:
        for i in range(len(groups) - distance):
            out[groups[i], groups[i + distance]] += 1
