"""Removing ambient counts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.ambient.correction.kernels import share_within_clusters, subtract_within_rows
from genestats.ambient.data.counts import CountMatrix, sum_rows
from genestats.ambient.data.profile import AmbientProfile
from genestats.ambient.estimation.results import shares_of
from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice
from genestats.core.findings import notice
from genestats.core.jit import in_threads, kernel_array


@public
def correct_counts(
    cells: CountMatrix,
    profile: AmbientProfile,
    contamination: Any,
    *,
    clusters: Any = None,
    method: str = "subtraction",
) -> CountMatrix:
    """Return the counts less their ambient part, unrounded.

    Corrected counts suit markers, clustering and pictures. To estimate an effect, model the raw
    counts with `genestats.eqtl.fit`: a floor at zero biases weakly expressed genes.

    Parameters
    ----------
    cells, profile
        Raw counts, and the ambient profile of their libraries.
    contamination
        A `Contamination`, one share for all cells, or a share per cell.
    clusters
        With them, the removal is worked out on each cluster's sums within a library and then
        shared among its cells, which is more accurate for sparse counts.
    method
        "subtraction" removes exactly ``share * total`` UMIs in proportion to the profile, taking
        from other genes what one cannot supply, as SoupX does. "floor" is
        ``max(0, count - share * total * fraction)``, gene by gene.

    Returns
    -------
    CountMatrix
        The corrected counts, marked as no longer raw.

    References
    ----------
    Young and Behjati (2020). GigaScience 9, giaa151.
    """
    cells.require_raw("Correcting counts")
    spill = check_choice(method, ("subtraction", "floor"), "method") == "subtraction"
    fractions, library = profile.for_cells(cells)
    amounts, counts = shares_of(contamination, cells) * cells.totals, cells.counts
    if clusters is None:
        data = _subtract(counts, fractions, library, amounts, spill)
    else:
        cluster = pd.factorize(cells.labels(clusters, "clusters"))[0]
        _, first, block = np.unique(
            cluster * len(fractions) + library, return_index=True, return_inverse=True
        )
        sums = sparse.csr_array(sum_rows(counts, block, len(first)))
        left = _subtract(sums, fractions, library[first], np.bincount(block, amounts), spill)
        sums.data -= left
        data = np.empty(counts.nnz)
        order, edges = np.argsort(block, kind="stable"), np.r_[0, np.bincount(block).cumsum()]
        matrix = counts.indptr, counts.indices, counts.data
        in_threads(
            share_within_clusters, len(first), *matrix, order, edges, sums.toarray(), amounts, data
        )
    removed = 1 - data.sum() / max(counts.data.sum(dtype=float), 1)
    message = f"Removed {removed:.1%} of the listed genes' UMIs as ambient."
    return replace(
        cells,
        counts=sparse.csr_array((data, counts.indices.copy(), counts.indptr.copy()), counts.shape),
        corrected=True,
        findings=cells.findings
        + profile.findings
        + getattr(contamination, "findings", ())
        + [notice("ambient_removed", message, "adjusted", share=removed)],
    )


def _subtract(counts: Any, fractions: Array, library: Array, amounts: Array, spill: bool) -> Array:
    data = np.empty(counts.nnz)
    matrix = counts.indptr, counts.indices, counts.data
    inputs = fractions, library, kernel_array(amounts), spill
    in_threads(subtract_within_rows, counts.shape[0], *matrix, *inputs, data)
    return data
