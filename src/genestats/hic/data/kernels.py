"""Compiled loops over blocks of sparse rows. A block is ``first, indptr, columns, counts``."""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit


@jit
def is_upper_triangle(first: int, indptr: Array, columns: Array, n_bins: int) -> bool:
    """Say whether each row's columns rise, from the diagonal at the least, within the map."""
    for row in range(len(indptr) - 1):
        own = columns[indptr[row] : indptr[row + 1]]
        if len(own) and (own[0] < first + row or own[-1] >= n_bins):
            return False
        disorder = 0
        later = own[1:]
        for k in range(len(later)):
            disorder += later[k] <= own[k]
        if disorder:
            return False
    return True


@jit
def _first_from(columns: Array, low: int, high: int, column: int) -> int:
    """Return the first place in ``columns[low:high]`` that holds `column` or more."""
    if low == high or columns[high - 1] < column:
        return high
    while low < high:
        middle = (low + high) // 2
        if columns[middle] < column:
            low = middle + 1
        else:
            high = middle
    return low


@jit
def add_products(
    first: int,
    indptr: Array,
    columns: Array,
    counts: Array,
    low: Array,
    high: Array,
    weights: Array,
    out: Array,
) -> None:
    """Add ``A @ weights`` for the symmetric A whose row i has the columns low[i] to high[i].

    Rows of weight zero are skipped, so their own totals are incomplete.
    """
    for row in range(len(indptr) - 1):
        i = first + row
        weight = weights[i]
        if weight == 0:
            continue
        start = indptr[row]
        while start < indptr[row + 1] and columns[start] < low[i]:
            start += 1
        stop = _first_from(columns, start, indptr[row + 1], high[i])
        total = 0.0
        if start < stop and columns[start] == i:
            total, start = counts[start] * weight, start + 1
        for k in range(np.uint64(start), np.uint64(stop)):
            j, count = np.uint32(columns[k]), np.float64(counts[k])
            total += count * weights[j]
            out[j] += count * weight
        out[i] += total


@jit
def add_diagonals(
    first: int,
    indptr: Array,
    columns: Array,
    counts: Array,
    start: Array,
    stop: Array,
    weights: Array,
    out: Array,
) -> None:
    """Add raw and weighted counts to ``out[start[i] + j - i]``, for j in the region of i."""
    for row in range(len(indptr) - 1):
        i = first + row
        weight, shift = weights[i], start[i] - i
        if weight == 0:
            continue
        end = _first_from(columns, indptr[row], indptr[row + 1], stop[i])
        for k in range(np.uint64(indptr[row]), np.uint64(end)):
            j = np.uint32(columns[k])
            at, count = np.uint64(j + shift), np.float64(counts[k])
            out[at, 0] += count * (weights[j] != 0)
            out[at, 1] += count * weight * weights[j]


@jit
def fill_windows(
    first: int, indptr: Array, columns: Array, counts: Array, top: Array, left: Array, out: Array
) -> None:
    """Copy into each ``out[n]`` the counts from the corner ``top[n], left[n]`` onwards."""
    for n in range(out.shape[0]):
        for a in range(out.shape[1]):
            row = top[n] + a - first
            if 0 <= row < len(indptr) - 1:
                k = _first_from(columns, indptr[row], indptr[row + 1], left[n])
                while k < indptr[row + 1] and columns[k] < left[n] + out.shape[2]:
                    out[n, a, columns[k] - left[n]] = counts[k]
                    k += 1
