"""The four local backgrounds of every pixel in a tile of the band."""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit


@jit
def summed_tables(
    counts: Array, rows: Array, columns: Array, curve: Array, hidden: Array, out: Array
) -> None:
    """Fill summed-area tables of balanced values, expected values and missing pixels.

    `rows` and `columns` are weights, `curve` is by distance, and NaN in any of them is missing.
    """
    for a in range(counts.shape[0]):
        balanced = expected = missing = 0.0
        for b in range(counts.shape[1]):
            factor = rows[a] * columns[b]
            if b < a or hidden[a, b] or np.isnan(factor * curve[b - a]):
                missing += 1
            else:
                balanced += counts[a, b] * factor
                expected += curve[b - a]
            out[0, a + 1, b + 1] = out[0, a, b + 1] + balanced
            out[1, a + 1, b + 1] = out[1, a, b + 1] + expected
            out[2, a + 1, b + 1] = out[2, a, b + 1] + missing


@jit
def footprints(table: Array, boxes: Array, outer: int, out: Array) -> None:
    """Add up signed corners of a table into kernels x rows x distances.

    A row of `boxes` is a kernel, a corner's two offsets from the pixel, and its sign.
    """
    out[:] = 0
    for a in range(out.shape[1]):
        for kernel, down, along, sign in boxes:
            source = table[a + outer + down, a + outer + along :]
            target = out[kernel, a]
            for d in range(len(target)):
                target[d] += sign * source[d]
