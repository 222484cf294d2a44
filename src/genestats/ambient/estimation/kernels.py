"""The mixture's pass over a CSR matrix of cells by genes."""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit


@jit(reorder=True)
def native_counts(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    data: Array,
    order: Array,
    edges: Array,
    theta: Array,
    odds: Array,
    by_cell: Array,
    by_gene: Array,
    out: Array,
) -> None:
    """Run the mixture's E step on blocks of cells that share `odds`, ambient over native by gene.

    It sums the native counts by cell and by block and gene, and writes them if `out` has room.
    """
    buffer = np.empty(odds.shape[1])
    for block in range(start, stop):
        ratio, sums = odds[block], by_gene[block]
        sums[:] = 0.0
        for row in order[edges[block] : edges[block + 1]]:
            genes = indices[indptr[row] : indptr[row + 1]]
            counts = data[indptr[row] : indptr[row + 1]]
            prior, total = (1 - theta[row]) / theta[row], 0.0
            for k in range(len(genes)):  # gathering first lets the division vectorise
                buffer[k] = ratio[np.uint32(genes[k])]
            for k in range(len(genes)):
                buffer[k] = counts[k] / (1 + prior * buffer[k])
                total += buffer[k]
            for k in range(len(genes)):
                sums[np.uint32(genes[k])] += buffer[k]
            by_cell[row] = total
            for k in range(len(genes) if len(out) else 0):
                out[indptr[row] + k] = buffer[k]
