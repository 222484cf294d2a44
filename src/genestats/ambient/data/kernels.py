"""Sums over a CSR matrix of cells by genes."""

from genestats.core.checks import Array
from genestats.core.jit import jit


@jit
def add_rows(indptr: Array, indices: Array, data: Array, codes: Array, sums: Array) -> None:
    """Add each row to its group's sums."""
    for row in range(len(codes)):
        if codes[row] >= 0:
            for at in range(indptr[row], indptr[row + 1]):
                sums[codes[row], indices[at]] += data[at]
