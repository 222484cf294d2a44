"""The association kernel: a block of variants against many responses, less their covariates.

The covariates are taken out of the responses once. A variant then needs only its products with
those residuals and with an orthonormal basis of the covariates, which is one matrix product.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from genestats.core.batch import spans
from genestats.core.checks import Array
from genestats.core.jit import in_threads
from genestats.genetics.association import kernels
from genestats.genetics.genotypes.block import Block
from genestats.genetics.genotypes.kernels import DOSAGE_OF_CODE

_CACHED_CALLS = 1 << 16
_WIDEST_FOR_TABLES, _FEWEST_FOR_TABLES = 40, 256
_EXPLAINED = 1e-9  # a variant that the covariates leave less of is not tested


class Scores(NamedTuple):
    """What a block's variants share with the residuals.

    Attributes
    ----------
    products
        Variants by responses.
    information
        Each variant's sum of squares after the covariates; NaN if they leave nothing of it.
    projections
        Variants by the columns of the basis.
    """

    products: Array
    information: Array
    projections: Array


def score_block(block: Block, basis: Array, residuals: Array, root: Array | None = None) -> Scores:
    """Multiply a block by residuals that are orthogonal to `basis`, which spans the intercept.

    In a weighted model, `root` is the square root of each sample's weight, and both the basis and
    the residuals are on the weighted scale. A missing call takes its variant's mean.
    """
    rank, both = basis.shape[1], np.column_stack([basis, residuals])
    both = both if root is None else both * root[:, None]
    products, squares = _multiply(block, both, None if root is None else root**2)
    left = squares - np.einsum("ij,ij->i", products[:, :rank], products[:, :rank])
    varies = (left > _EXPLAINED * squares) & (block.sum_squares > 1e-12)
    return Scores(products[:, rank:], np.where(varies, left, np.nan), products[:, :rank])


def products_with(block: Block, matrix: Array) -> Array:
    """Return the centred dosages times a matrix that has a row for each sample."""
    return _multiply(block, matrix, None)[0]


def _multiply(block: Block, matrix: Array, weights: Array | None) -> tuple[Array, Array]:
    narrow = matrix.shape[1] <= _WIDEST_FOR_TABLES and len(block) >= _FEWEST_FOR_TABLES
    return (_by_tables if block.is_packed and narrow else _by_blas)(block, matrix, weights)


def missing_calls(block: Block) -> Any:
    """Return a sparse matrix of variants by samples, with a one at each missing call."""
    edges = np.r_[0, np.cumsum(block.n_samples - block.n_called)]
    if block.is_packed:
        samples = np.empty(edges[-1], np.int64)
        if edges[-1]:
            kernels.missing_samples(block.calls.view(np.uint64), samples)
    else:
        samples = np.nonzero(np.isnan(block.calls))[1]
    return sparse.csr_array((np.ones(len(samples)), samples, edges), (len(block), block.n_samples))


def _by_blas(block: Block, matrix: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return the centred dosages' products with a matrix, and their weighted sums of squares."""
    products = np.empty((len(block), matrix.shape[1]))
    squares = block.sum_squares if weights is None else np.empty(len(block))
    for span in slices(block, matrix.shape[1]):
        centred = block.centred(span)
        np.matmul(centred, matrix, out=products[span])
        if weights is not None:
            squares[span] = np.square(centred, out=centred) @ weights
    return products, squares


def _by_tables(block: Block, matrix: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return the same without unpacking, by centring the sums afterwards."""
    n_columns = matrix.shape[1]
    matrix = matrix if weights is None else np.column_stack([matrix, weights, weights])
    used, mean = matrix.shape[1], block.mean[:, None]
    padded = np.zeros((4 * block.calls.shape[1], -(-used // kernels.LANES) * kernels.LANES))
    padded[: len(matrix), :used] = matrix
    values = np.repeat(np.nan_to_num(DOSAGE_OF_CODE)[:, None], padded.shape[1], axis=1)
    values[:, n_columns + 1 :] **= 2
    sums = np.zeros((len(block), padded.shape[1]))
    arguments = block.calls, padded, values, sums
    in_threads(kernels.add_products, len(block), *arguments, grain=_FEWEST_FOR_TABLES * 4)
    called = matrix.sum(axis=0, keepdims=True)
    if (block.n_called < block.n_samples).any():
        called = called - missing_calls(block) @ matrix
    products = sums[:, :n_columns] - mean * called[:, :n_columns]
    if weights is None:
        return products, block.sum_squares
    first, second = sums[:, n_columns], sums[:, n_columns + 1]
    return products, second - block.mean * (2 * first - block.mean * called[:, -1])


def slices(block: Block, n_columns: int) -> list[slice]:
    """Cut a block into pieces that stay in the cache, yet keep a matrix product efficient."""
    return spans(len(block), max(_CACHED_CALLS // block.n_samples, min(8 * n_columns, 512), 32))


def least_squares(products: Any, information: Any, total: Any, df: Any) -> tuple[Any, Any]:
    """Return slopes and their errors, given each response's residual sum of squares, `total`."""
    with np.errstate(invalid="ignore", divide="ignore"):
        beta = products / information
        return beta, np.sqrt(np.maximum(total - beta * products, 1e-14 * total) / df / information)
