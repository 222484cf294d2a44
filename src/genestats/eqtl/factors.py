"""Hidden factors of expression."""

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_integer
from genestats.core.errors import InputError
from genestats.eqtl.data import NormalisedExpression, Pseudobulk

_FEWEST_GENES = 100
_DONORS_PER_FACTOR = 10


@public
def expression_pcs(
    bulk: Pseudobulk | NormalisedExpression, n_components: int | None
) -> pd.DataFrame:
    """Return principal components of log expression, donors by components, as hidden factors.

    Genes with a mean count of at least 1 are standardised, after ambient counts are taken off.
    With few genes, a component can absorb a true eQTL.

    Parameters
    ----------
    bulk
        Counts, or normalised values, which are only standardised.
    n_components
        With None, those that explain more than the first does once each gene is shuffled, up to
        one for ten donors; and none from fewer than 100 genes.

    Returns
    -------
    DataFrame
        Donors by components, each of unit length.

    References
    ----------
    Buja and Eyuboglu (1992). Multivariate Behavioral Research 27, 509.
    """
    if isinstance(bulk, Pseudobulk):
        native = (bulk.counts - bulk.ambient()).clip(lower=0).loc[:, bulk.counts.mean() >= 1]
        logs = np.log1p(native.div(bulk.native_depth / bulk.native_depth.mean(), axis=0))
    else:
        logs = bulk.values
    scores = ((logs - logs.mean()) / logs.std()).fillna(0).to_numpy()
    sizes, vectors = np.linalg.eigh(scores @ scores.T)
    if n_components is None:
        n_components = _above_noise(scores[np.argsort(bulk.donors, kind="stable")], sizes)
    elif (n_components := check_integer(n_components, "n_components")) >= min(scores.shape):
        raise InputError(
            f"{n_components} expression PCs are too many for {scores.shape[0]} donors and "
            f"{scores.shape[1]} expressed genes."
        )
    vectors = vectors[:, ::-1][:, :n_components]
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(n_components)])
    return pd.DataFrame(vectors, logs.index, [f"expression_pc{k + 1}" for k in range(n_components)])


def _above_noise(scores: Array, sizes: Array) -> int:
    if scores.shape[1] < _FEWEST_GENES:
        return 0
    shuffled = np.random.default_rng(0).permuted(scores, axis=0)
    noise = 1.05 * np.linalg.eigvalsh(shuffled @ shuffled.T)[-1]
    return min(int((sizes > noise).sum()), len(scores) // _DONORS_PER_FACTOR)
