"""A gene's p-value, from its best variant under permutations of the residuals."""

import numpy as np
from scipy import special

from genestats.core.batch import spans
from genestats.core.checks import Array, Seed, check_integer
from genestats.eqtl.models import LinearModel, Tests
from genestats.genetics.genotypes.block import Block
from genestats.stats.beta import fit_beta

_FEWEST = 20
_VARIANTS_AT_ONCE = 512


def draw_permutations(n_permutations: int, n_donors: int, rng: Seed) -> Array:
    """Return the orders that all genes share."""
    if check_integer(n_permutations, "n_permutations", minimum=0):
        check_integer(n_permutations, "n_permutations", minimum=_FEWEST)
    order = np.tile(np.arange(n_donors, dtype=np.int32), (n_permutations, 1))
    return np.random.default_rng(rng).permuted(order, axis=1)


def permutation_pvalues(
    model: LinearModel, block: Block, tests: Tests, orders: Array
) -> tuple[float, float]:
    """Return the share of permutations with as strong a partial correlation, and its beta fit.

    The products are in single precision, which is twice as fast and ample for a maximum.
    """
    if not model.measured.all():
        orders = (model.measured.cumsum() - 1)[orders[model.measured[orders]]]
    basis = model.basis.astype(np.float32)
    shuffled = model.residual.astype(np.float32).take(orders).reshape(-1, len(model.y))
    shuffled -= shuffled @ basis @ basis.T
    lengths = np.einsum("ij,ij->i", shuffled, shuffled)
    shuffled *= model.root.astype(np.float32)
    # Variants in perfect LD have the same score, and one stands for all.
    distinct = np.sort(np.unique(np.abs(tests.score).round(11), return_index=True)[1])
    best = np.zeros(len(shuffled), np.float32)
    for span in spans(len(distinct), _VARIANTS_AT_ONCE):
        at = distinct[span]
        products = (
            block.centred(tests.rows[at], np.float32, tests.information[at] ** -0.5) @ shuffled.T
        )
        best = np.maximum(best, np.maximum(products.max(axis=0), -products.min(axis=0)))
    permuted = best.astype(float) ** 2 / lengths
    observed = (tests.score**2).max() / (model.residual @ model.residual)
    tails = special.betainc(model.df / 2, 0.5, np.clip(1 - np.r_[observed, permuted], 0, 1))
    share = (1 + (permuted >= observed * (1 - 1e-6)).sum()) / (1 + len(permuted))
    return float(share), float(special.betainc(*fit_beta(tails[1:]), tails[0]))
