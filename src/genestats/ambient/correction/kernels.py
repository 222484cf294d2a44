"""Passes over a CSR matrix of cells by genes."""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit


@jit
def subtract_within_rows(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    data: Array,
    profiles: Array,
    library: Array,
    amounts: Array,
    spill: bool,
    out: Array,
) -> None:
    """Remove min(count, level * profile) from each row.

    With `spill`, the level rises until the row has lost its whole amount. The loss is concave and
    piecewise linear in the level, so Newton's method from below ends exactly.
    """
    for row in range(start, stop):
        profile, level = profiles[library[row]], amounts[row]
        if spill:
            target = amounts[row] * profile.sum()
            while True:
                taken = open_share = 0.0
                for at in range(indptr[row], indptr[row + 1]):
                    share = profile[indices[at]]
                    if data[at] <= level * share:
                        taken += data[at]
                    else:
                        open_share += share
                if open_share == 0 or (target - taken) / open_share <= level:
                    break
                level = (target - taken) / open_share
        for at in range(indptr[row], indptr[row + 1]):
            out[at] = max(data[at] - level * profile[indices[at]], 0.0)


@jit
def share_within_clusters(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    data: Array,
    order: Array,
    edges: Array,
    removals: Array,
    weights: Array,
    out: Array,
) -> None:
    """Share each cluster's removal of each gene among its cells, by the same capped rule."""
    n_genes = removals.shape[1]
    for cluster in range(start, stop):
        rows, level, rising = order[edges[cluster] : edges[cluster + 1]], np.zeros(n_genes), True
        while rising:
            taken, open_weight, rising = np.zeros(n_genes), np.zeros(n_genes), False
            for row in rows:
                for at in range(indptr[row], indptr[row + 1]):
                    gene = indices[at]
                    if data[at] <= level[gene] * weights[row]:
                        taken[gene] += data[at]
                    else:
                        open_weight[gene] += weights[row]
            for gene in range(n_genes):
                if open_weight[gene] > 0:
                    new = (removals[cluster, gene] - taken[gene]) / open_weight[gene]
                    if new > level[gene]:
                        level[gene], rising = new, True
        for row in rows:
            for at in range(indptr[row], indptr[row + 1]):
                out[at] = max(data[at] - level[indices[at]] * weights[row], 0.0)
