"""Compiled steps of the hidden Markov model.

A banded matrix is stored as dense blocks of `ROWS` rows. Block ``b`` covers the columns
``first[b]:last[b]`` and starts at ``values[offset[b]]``, so BLAS does the products.
"""

import math

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit

ROWS = 32
MATRIX_FLOOR = 1e-100  # the two floors keep every product a normal number, and so fast
STATE_FLOOR = 1e-200


@jit
def binomial_reach(p: Array, copies: Array, constant: Array, cut: float, reach: Array) -> None:
    """Find, for each frequency, the range of nodes whose log probability is above ``-cut``."""
    n, size = len(copies), copies[-1]
    middle = 0
    for i in range(len(p)):
        if p[i] <= 0 or p[i] >= 1:
            reach[i, 0] = 0 if p[i] <= 0 else n - 1
            reach[i, 1] = reach[i, 0] + 1
            continue
        while middle < n - 1 and copies[middle] < p[i] * size:
            middle += 1
        up, down = math.log(p[i]), math.log1p(-p[i])
        lo, hi = max(middle - 1, 0), middle + 1
        while lo and constant[lo - 1] + copies[lo - 1] * up + copies[n - lo] * down > -cut:
            lo -= 1
        while hi < n and constant[hi] + copies[hi] * up + copies[n - 1 - hi] * down > -cut:
            hi += 1
        reach[i, 0], reach[i, 1] = lo, hi


@jit
def binomial_fill(
    p: Array,
    copies: Array,
    constant: Array,
    reach: Array,
    values: Array,
    first: Array,
    last: Array,
    offset: Array,
) -> None:
    """Write the weighted binomial probabilities of each row's nodes."""
    n = len(copies)
    for i in range(len(p)):
        b = i // ROWS
        row = offset[b] + (i % ROWS) * (last[b] - first[b]) - first[b]
        if p[i] <= 0 or p[i] >= 1:
            values[row + reach[i, 0]] = 1.0
            continue
        up, down = math.log(p[i]), math.log1p(-p[i])
        for j in range(reach[i, 0], reach[i, 1]):
            value = math.exp(constant[j] + copies[j] * up + copies[n - 1 - j] * down)
            values[row + j] = value if value > MATRIX_FLOOR else 0.0


@jit
def widen(piece: Array, row: int, column: int, first: Array, last: Array) -> None:
    """Extend the blocks' ranges over the non-zero entries of a piece with this top left corner."""
    for i in range(piece.shape[0]):
        b = (row + i) // ROWS
        for j in range(piece.shape[1]):
            if piece[i, j] > 0:
                first[b] = min(first[b], column + j)
                last[b] = max(last[b], column + j + 1)


@jit
def place(
    piece: Array, row: int, column: int, values: Array, first: Array, last: Array, offset: Array
) -> None:
    """Copy the non-zero entries of a piece into the blocks."""
    for i in range(piece.shape[0]):
        b = (row + i) // ROWS
        at = offset[b] + ((row + i) % ROWS) * (last[b] - first[b]) - first[b] + column
        for j in range(piece.shape[1]):
            if piece[i, j] > 0:
                values[at + j] = piece[i, j]


@jit
def multiply(
    values: Array, first: Array, last: Array, offset: Array, n_rows: int, state: Array, top: int
) -> tuple[Array, int]:
    """Multiply into the rows ``top:top + len(state)`` of a matrix that is zero elsewhere.

    Returns the rows of the product that can be non-zero, and the number of the first.
    """
    bottom, lanes = top + state.shape[0], state.shape[1]
    begin, end, lo, hi = len(first), 0, top, bottom
    for b in range(len(first)):
        if first[b] < bottom and last[b] > top:
            begin, end = min(begin, b), b + 1
    begin = min(begin, end)
    for b in range(begin, end):
        lo, hi = min(lo, first[b]), max(hi, last[b])
    if lo < top or hi > bottom:
        padded = np.zeros((hi - lo, lanes))
        for i in range(top, bottom):
            for lane in range(lanes):
                padded[i - lo, lane] = state[i - top, lane]
        state = padded
    product = np.empty((min(end * ROWS, n_rows) - begin * ROWS, lanes))
    for b in range(begin, end):
        rows = product[(b - begin) * ROWS : (b - begin + 1) * ROWS]
        block = values[offset[b] : offset[b + 1]].reshape((len(rows), last[b] - first[b]))
        np.dot(block, state[first[b] - lo : last[b] - lo], rows)
    return product, begin * ROWS


@jit(reorder=True)
def trim(state: Array, top: int, floor: float) -> tuple[Array, int]:
    """Zero the entries under `floor`, and drop the empty rows at both ends."""
    flat, lanes = state.reshape(-1), state.shape[1]
    for i in range(len(flat)):
        flat[i] = flat[i] if flat[i] > floor else 0.0
    lo, hi = 0, len(flat)
    while lo < hi and flat[lo] == 0:
        lo += 1
    while hi > lo and flat[hi - 1] == 0:
        hi -= 1
    return state[lo // lanes : (hi + lanes - 1) // lanes], top + lo // lanes


@jit
def advance(
    values: Array,
    first: Array,
    last: Array,
    offset: Array,
    n_rows: int,
    state: Array,
    top: int,
    repeats: int,
    floor: float,
) -> tuple[Array, int]:
    """Apply `multiply` several times. A `floor` of zero skips the trimming."""
    for _ in range(repeats):
        state, top = multiply(values, first, last, offset, n_rows, state, top)
        if floor > 0:
            state, top = trim(state, top, floor)
    return state, top


@jit
def emissions(frequency: Array, samples: Array, peak: Array) -> Array:
    """Return nodes x samples of q^k (1 - q)^(n - k) / exp(peak).

    A sample is k, n, the rate of focal read as other, and the reverse rate.
    """
    table = np.empty((len(frequency), len(samples)))
    for j in range(len(frequency)):
        previous, up, down = -1.0, 0.0, 0.0
        for u in range(len(samples)):
            k, n = samples[u, 0], samples[u, 1]
            q = frequency[j] * (1 - samples[u, 2]) + (1 - frequency[j]) * samples[u, 3]
            if q != previous:
                previous = q
                up = math.log(q) if q > 0 else -1e290
                down = math.log1p(-q) if q < 1 else -1e290
            exponent = k * up + (n - k) * down - peak[u]
            table[j, u] = math.exp(exponent) if exponent > -690 else 0.0
    return table


@jit(reorder=True)
def observe(state: Array, top: int, table: Array, which: Array, loglik: Array) -> None:
    """Weigh each column by its sample's emission, scale it to sum 1, and add the log scale."""
    lanes = state.shape[1]
    total = np.zeros(lanes)
    for j in range(state.shape[0]):
        row, weights = state[j], table[top + j]
        for lane in range(lanes):
            row[lane] *= weights[which[lane]]
            total[lane] += row[lane]
    for lane in range(lanes):
        possible = total[lane] > 1e-300
        loglik[lane] += math.log(total[lane]) if possible else -math.inf
        total[lane] = 1 / total[lane] if possible else 0.0
    for j in range(state.shape[0]):
        row = state[j]
        for lane in range(lanes):
            value = row[lane] * total[lane]
            row[lane] = value if value > STATE_FLOOR else 0.0
