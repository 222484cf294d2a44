"""The small regression at each position of a scan."""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit


@jit(reorder=True)
def gather(low: int, high: int, probs: Array, rows: Array, out: Array) -> None:
    """Copy these individuals' probabilities, less each position's commonest state.

    The intercept stands in for that state. Leaving out a rare one would make the rest nearly
    collinear with the intercept.
    """
    everyone = len(rows) == probs.shape[2]
    for at in range(low, high):
        commonest, largest = 0, -1.0
        for s in range(probs.shape[1]):
            total = 0.0
            for i in range(probs.shape[2]):
                total += probs[at, s, i]
            if total > largest:
                commonest, largest = s, total
        for column in range(out.shape[1]):
            source, target = probs[at, column + (column >= commonest)], out[at, column]
            if everyone:
                for i in range(len(target)):
                    target[i] = source[i]
            else:
                for i in range(len(target)):
                    target[i] = source[rows[i]]


@jit(reorder=True)
def orthonormalise(
    low: int, high: int, columns: Array, weights: Array, basis: Array, floor: float, out: Array
) -> None:
    """Write an orthonormal basis of each position's weighted columns, orthogonal to `basis`.

    This is modified Gram-Schmidt with pivoting. Normal equations would be faster, but lose
    founders that the markers barely separate. A column whose squared length falls to `floor`
    becomes zero.
    """
    _, n_columns, n = columns.shape
    lengths = np.empty(n_columns)
    for at in range(low, high):
        block = out[at]
        for c in range(n_columns):
            source, column = columns[at, c], block[c]
            for i in range(n):
                column[i] = source[i] * weights[i]
            for b in range(len(basis)):
                lengths[c] = _remove(basis[b], column)
        for _ in range(n_columns):
            pivot = 0
            for c in range(n_columns):
                pivot = c if lengths[c] > lengths[pivot] else pivot
            unit = block[pivot]
            scale = lengths[pivot] ** -0.5 if lengths[pivot] > floor else 0.0
            lengths[pivot] = -1.0
            for i in range(n):
                unit[i] *= scale
            for c in range(n_columns):
                if lengths[c] >= 0 and scale > 0:
                    lengths[c] = _remove(unit, block[c])


@jit(reorder=True)
def _remove(unit: Array, column: Array) -> float:
    """Take a unit vector's direction out of a column, and return the squared length left."""
    overlap = length = 0.0
    for i in range(len(column)):
        overlap += unit[i] * column[i]
    for i in range(len(column)):
        value = column[i] - overlap * unit[i]
        column[i] = value
        length += value * value
    return length
