"""Simulated droplets with known contamination."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.ambient.data.counts import CountMatrix
from genestats.core.arguments import public
from genestats.core.checks import Array, Seed, check_integer, check_level

_CONCENTRATION = 30.0  # of the beta distribution of the cells' shares
_EMPTY_UMIS = 30
_BLOCK = 1000


@dataclass(frozen=True, eq=False)
class SimulatedDroplets:
    """Cells with a ``cluster`` annotation, empty droplets, and each cell's true ambient share.

    The genes named ``marker<k>_<i>`` are native to cluster k alone.
    """

    cells: CountMatrix
    empty: CountMatrix
    contamination: pd.Series


@public
def simulate(
    *,
    n_cells: int = 600,
    n_genes: int = 500,
    n_clusters: int = 4,
    n_empty: int = 2000,
    mean_umis: float = 1500.0,
    contamination: float = 0.1,
    rng: Seed = 0,
) -> SimulatedDroplets:
    """Simulate one library whose ambient RNA is the average of its cell types.

    Returns
    -------
    SimulatedDroplets
        The cells, the empty droplets and each cell's true contamination.

    Examples
    --------
    >>> simulate(n_cells=50).cells.counts.shape
    (50, 500)
    """
    generator, mean = np.random.default_rng(rng), check_level(contamination, "contamination")
    per_cluster = check_integer(n_genes, "n_genes", minimum=20 * n_clusters) // (20 * n_clusters)
    native = generator.lognormal(0, 1, n_genes) * generator.lognormal(0, 0.3, (n_clusters, n_genes))
    owner = np.arange(n_clusters).repeat(per_cluster)
    native[:, : len(owner)] = (owner == np.arange(n_clusters)[:, None]) * 8.0 * n_clusters
    native /= native.sum(axis=1, keepdims=True)
    ambient = native.mean(axis=0)
    names = [f"marker{k}_{i % per_cluster}" for i, k in enumerate(owner)]
    genes = pd.Index(names + [f"gene{i}" for i in range(len(owner), n_genes)])

    def draw(depth: Array, cluster: Array, share: Array, prefix: str) -> CountMatrix:
        blocks = []
        for start in range(0, len(depth), _BLOCK):
            rows = slice(start, start + _BLOCK)
            mix = share[rows, None] * ambient + (1 - share[rows, None]) * native[cluster[rows]]
            blocks.append(
                sparse.csr_array(generator.multinomial(depth[rows], mix), dtype=np.float32)
            )
        barcodes = pd.Index([f"{prefix}{i}" for i in range(len(depth))], name="barcode")
        annotation = pd.DataFrame({"cluster": cluster} if prefix == "cell" else {}, barcodes)
        return CountMatrix(counts=sparse.vstack(blocks), cells=annotation, genes=genes)

    share = generator.beta(mean * _CONCENTRATION, (1 - mean) * _CONCENTRATION, n_cells)
    depth = generator.poisson(mean_umis * generator.lognormal(-0.045, 0.3, n_cells))
    cells = draw(depth, generator.integers(n_clusters, size=n_cells), share, "cell")
    empty = draw(
        generator.poisson(_EMPTY_UMIS, n_empty), np.zeros(n_empty, int), np.ones(n_empty), "empty"
    )
    return SimulatedDroplets(cells, empty, pd.Series(share, cells.cells.index))
