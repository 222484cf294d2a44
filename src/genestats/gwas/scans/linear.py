"""Least squares, among the samples that have each variant's call."""

from dataclasses import dataclass

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import in_threads, jit, kernel_array
from genestats.genetics.association.linear import least_squares, missing_calls, score_block
from genestats.genetics.association.scanning import status_of
from genestats.genetics.genotypes.block import Block
from genestats.stats.tails import neg_log10_from_t


@dataclass(eq=False)
class Linear:
    """Traits that are known for the same samples, less their covariates."""

    traits: list[str]
    samples: Array
    basis: Array
    residuals: Array

    def test(self, block: Block) -> dict[str, Array]:
        """Return what `Model.test` does."""
        scores = score_block(block, self.basis, self.residuals)
        products, information = kernel_array(scores.products), scores.information
        total = np.tile(np.einsum("ij,ij->j", self.residuals, self.residuals), (len(block), 1))
        df = block.n_called - self.basis.shape[1] - 1.0
        if (block.n_called < block.n_samples).any():
            missing = missing_calls(block)
            where = (kernel_array(a, np.int64) for a in (missing.indptr, missing.indices))
            model = map(kernel_array, (self.basis, self.residuals, scores.projections))
            in_threads(
                _leave_out, len(block), *where, *model, products, information, total, df, grain=256
            )
        usable = (information > 1e-9 * block.sum_squares) & (df > 0)
        information = np.where(usable, information, np.nan)
        beta, se = least_squares(products, information[:, None], total, df[:, None])
        return {
            "beta": beta,
            "se": se,
            "neg_log10_pvalue": neg_log10_from_t(beta / se, df[:, None]),
            "n": block.n_called,
            "status": status_of(block, information, "ok"),
        }


@jit(reorder=True)
def _leave_out(
    start: int,
    stop: int,
    edges: Array,
    missing: Array,
    basis: Array,
    residuals: Array,
    projections: Array,
    products: Array,
    information: Array,
    total: Array,
    df: Array,
) -> None:
    """Correct each variant's sums for its missing samples: sweep out the basis without them."""
    k, n_traits = basis.shape[1], residuals.shape[1]
    gram, cross, own = np.empty((k, k)), np.empty((k, n_traits)), np.empty(k)
    for v in range(start, stop):
        if edges[v] == edges[v + 1]:
            continue
        gram[:], cross[:] = 0.0, 0.0
        for a in range(k):
            gram[a, a], own[a] = 1.0, projections[v, a]
            information[v] += own[a] ** 2
        for i in missing[edges[v] : edges[v + 1]]:
            for t in range(n_traits):
                total[v, t] -= residuals[i, t] ** 2
            for a in range(k):
                for b in range(k):
                    gram[a, b] -= basis[i, a] * basis[i, b]
                for t in range(n_traits):
                    cross[a, t] -= basis[i, a] * residuals[i, t]
        for a in range(k):
            if gram[a, a] < 1e-9:  # only the missing samples had this covariate
                df[v] += 1
                continue
            scale = 1 / gram[a, a]
            information[v] -= own[a] ** 2 * scale
            for t in range(n_traits):
                products[v, t] -= own[a] * cross[a, t] * scale
                total[v, t] -= cross[a, t] ** 2 * scale
            for b in range(a + 1, k):
                factor = gram[a, b] * scale
                own[b] -= factor * own[a]
                for c in range(b, k):
                    gram[b, c] -= factor * gram[a, c]
                for t in range(n_traits):
                    cross[b, t] -= factor * cross[a, t]
