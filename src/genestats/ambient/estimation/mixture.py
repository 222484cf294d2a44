"""Contamination of each cell, from a mixture of its cluster's profile and an ambient one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.ambient.data.counts import CountMatrix
from genestats.ambient.data.profile import AmbientProfile
from genestats.ambient.estimation.kernels import native_counts
from genestats.ambient.estimation.results import Contamination
from genestats.core.arguments import public
from genestats.core.checks import Array, as_fractions, as_positive, check_integer
from genestats.core.errors import EstimationError
from genestats.core.findings import notice
from genestats.core.jit import in_threads
from genestats.stats.beta import fit_beta

_PSEUDOCOUNT = 1e-20


class MixtureFit(Contamination):
    """Contamination by cell. Its errors take the fitted profiles as known.

    Attributes
    ----------
    corrected
        The expected native part of each count.
    prior
        The shapes of the beta distribution of native shares.
    n_iterations, status
        The EM steps taken, and "ok" or "not_converged".
    """

    corrected: CountMatrix
    prior: tuple[float, float]
    n_iterations: int
    status: str


@public
def contamination_from_mixture(
    cells: CountMatrix,
    clusters: Any,
    *,
    profile: AmbientProfile | None = None,
    prior: tuple[float, float] | None = None,
    start: Any = 0.5,
    tolerance: float = 1e-3,
    max_iterations: int = 500,
) -> MixtureFit:
    """Estimate each cell's contamination by the mixture model of decontX (Yang et al. 2020).

    A cell's UMIs come from its cluster's native profile or from a contaminating one. Native
    profiles are shared by all libraries, so a library may lack some cell types.

    Parameters
    ----------
    cells
        Raw counts of all genes.
    clusters
        A column of the cell annotation, or a label per cell.
    profile
        The contaminating profile of each library. Without it, a cluster is contaminated by the
        native counts of its library's other clusters.
    prior
        Fixes the beta shapes of the native share, which are otherwise estimated.
    start
        The contamination to start from: a number, or a value per cell.
    tolerance, max_iterations
        EM stops when no cell's share moves by `tolerance`.

    Returns
    -------
    MixtureFit
        Each cell's ambient share, and the corrected counts.

    References
    ----------
    Yang et al. (2020). Genome Biology 21, 57.
    """
    cells.require_raw("Estimating contamination")
    cluster = pd.factorize(cells.labels(clusters, "clusters"))[0]
    if cluster.max() == 0:
        raise EstimationError("The mixture needs at least two clusters, and there is one.")
    if np.ndim(start):
        start = cells.labels(start, "start")
    theta = 1 - np.broadcast_to(as_fractions(start, "start"), len(cluster)).clip(1e-9, 1 - 1e-9)
    shapes = None if prior is None else tuple(as_positive(prior, "prior", ndim=1))
    model = _Model(cells, cluster, profile)
    depth = cells.counts.sum(axis=1).astype(float)
    occupied = depth > 0
    model.expect(theta)
    model.update_profiles()
    change, iteration = np.inf, 0
    while change >= tolerance and iteration < check_integer(max_iterations, "max_iterations"):
        native = model.expect(theta)
        model.update_profiles()
        a, b = shapes or fit_beta((native[occupied] / depth[occupied]).clip(1e-9, 1 - 1e-9))
        updated = (native + a) / (depth + a + b)
        change, theta, iteration = np.abs(updated - theta).max(), updated, iteration + 1
    share = 1 - np.divide(native, depth, out=theta.copy(), where=occupied)
    counts, data = cells.counts, np.empty(cells.counts.nnz)
    kept = model.expect(theta, data)
    own = sparse.csr_array((data, counts.indices.copy(), counts.indptr.copy()), counts.shape)
    squares = np.divide(data**2, counts.data, out=np.zeros(len(data)), where=counts.data > 0)
    squares = sparse.csr_array((squares, counts.indices, counts.indptr), counts.shape).sum(axis=1)
    spread = theta * (1 - theta)
    information = (squares - 2 * theta * kept + theta**2 * depth) / spread**2
    se = _shrunken_se(theta, information, (a + b) / spread)
    findings = cells.findings + (profile.findings if profile else ())
    if change >= tolerance:
        message = f"The mixture still moved by {change:.2g} after {iteration} iterations."
        findings += [notice("not_converged", message, doubtful=True, change=change)]
    message = (
        f"Removed the {1 - data.sum() / depth.sum():.1%} of UMIs that the mixture calls ambient."
    )
    removed = notice("ambient_removed", message, "adjusted")
    barcodes = cells.cells.index
    return MixtureFit(
        estimate=pd.Series(share, barcodes),
        se=pd.Series(se, barcodes),
        method="per-cell mixture",
        unit=barcodes.to_series(),
        corrected=replace(cells, counts=own, corrected=True, findings=findings + [removed]),
        prior=(float(a), float(b)),
        n_iterations=iteration,
        status="ok" if change < tolerance else "not_converged",
        findings=findings,
    )


def _shrunken_se(theta: Array, information: Array, precision: Array) -> Array:
    """Return the error of shares shrunk by a prior of this `precision`.

    The prior is fitted to shares that it has already shrunk, so it is too narrow. The true
    variance between cells is the one that would leave the spread seen after shrinking.
    """
    total = information + precision
    noise, kept = np.mean(information / total**2), np.mean((information / total) ** 2)
    between = np.maximum((theta.var() - noise) / max(kept, _PSEUDOCOUNT), 1 / precision)
    return np.sqrt(information + precision**2 * between) / total


class _Model:
    """The profiles of each block of cells with one cluster and one library."""

    def __init__(self, cells: CountMatrix, cluster: Array, profile: AmbientProfile | None) -> None:
        library = pd.factorize(cells.libraries)[0]
        _, first, block = np.unique(
            cluster * (library.max() + 1) + library, return_index=True, return_inverse=True
        )
        self.cluster, self.library = cluster[first], library[first]
        self.order, self.edges = (
            np.argsort(block, kind="stable"),
            np.r_[0, np.bincount(block).cumsum()],
        )
        counts = cells.counts
        seen = np.bincount(counts.indices, minlength=counts.shape[1]) > 0
        compact = (seen.cumsum() - 1).astype(np.int32)[counts.indices]  # most genes are never seen
        self.matrix = counts.indptr, compact, counts.data
        self.odds = np.ones((len(first), seen.sum()))
        self.by_gene = np.empty_like(self.odds)
        self.ambient = None
        if profile is not None:
            fractions, rows = profile.for_cells(cells)
            fractions = fractions / fractions.sum(axis=1, keepdims=True)
            self.ambient = fractions[rows[first]][:, seen] + _PSEUDOCOUNT
        self.same_cluster = sparse.csr_array(self.cluster[:, None] == self.cluster, dtype=float)
        others = (self.cluster[:, None] != self.cluster) & (self.library[:, None] == self.library)
        alone = ~others.any(axis=1)  # a library of one cell type borrows the other libraries' types
        others[alone] = (self.cluster[:, None] != self.cluster)[alone]
        self.others = others.astype(float)

    def expect(self, theta: Array, out: Array | None = None) -> Array:
        """Return each cell's expected native count."""
        by_cell = np.empty(len(theta))
        outputs = by_cell, self.by_gene, np.empty(0) if out is None else out
        inputs = *self.matrix, self.order, self.edges, np.ascontiguousarray(theta), self.odds
        in_threads(native_counts, len(self.odds), *inputs, *outputs)
        return by_cell

    def update_profiles(self) -> None:
        """Re-estimate the profiles from the last expected counts."""
        ambient = self.ambient
        if ambient is None:
            ambient = _normalise(self.others @ self.by_gene)
        np.divide(ambient, _normalise(self.same_cluster @ self.by_gene), out=self.odds)


def _normalise(sums: Array) -> Array:
    sums *= 1 / np.maximum(sums.sum(axis=1, keepdims=True), _PSEUDOCOUNT)
    sums += _PSEUDOCOUNT
    return sums
