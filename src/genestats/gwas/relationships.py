"""The genomic relationship matrix."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import blas

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_size
from genestats.core.errors import InputError
from genestats.genetics.association.linear import missing_calls
from genestats.genetics.genotypes.block import Block
from genestats.genetics.genotypes.file import (
    GenotypeFile,
    GenotypeSource,
    as_cohort,
    name_of,
    stream,
)
from genestats.genetics.regions import Region

MOST_SAMPLES = 30_000
NOT_AUTOSOMES = ("X", "Y", "XY", "MT", "M", "PAR1", "PAR2")


class Products(NamedTuple):
    """Sums over variants for each pair of samples, in the lower triangle."""

    sums: Array
    both_missing: Array | None
    n_variants: int

    def matrix(self) -> Array:
        """Return the mean over the variants; over those that both have, if that is known."""
        sums, called = self.sums + np.tril(self.sums, -1).T, np.array(self.n_variants)
        if self.both_missing is not None:
            missing = np.diag(self.both_missing)
            called = called - missing - missing[:, None] + self.both_missing
        return sums / np.maximum(called, 1)


@public
def kinship(
    genotypes: GenotypeSource, *, scale: str = "expected", pairwise: bool = False
) -> pd.DataFrame:
    """Return the mean product of two samples' standardised dosages, over the autosomes.

    Parameters
    ----------
    scale
        Divide by the "expected" deviation under Hardy-Weinberg, as PLINK and GCTA do; by the
        "observed" one; or by "none", as GEMMA does.
    pairwise
        Average over the variants that both samples have. By default a missing call takes the
        mean, which keeps the matrix a covariance.

    Returns
    -------
    DataFrame
        Samples by samples, up to 30,000. It is about twice the kinship coefficient.

    References
    ----------
    Yang et al. (2010). Nature Genetics 42, 565.
    """
    file = as_cohort(genotypes)
    check_choice(scale, ("expected", "observed", "none"), "scale")
    matrix = sum_products(file, scale=scale, pairwise=pairwise).matrix()
    return pd.DataFrame(matrix, file.samples, file.samples, copy=False)


def autosomes(
    file: GenotypeFile, where: Region | None = None, tally: Counter[str] | None = None
) -> Iterator[Block]:
    """Yield the autosomal variants that vary. A whole file must have some."""
    n_variants = 0
    for block in stream(file, where):
        if tally is not None:
            tally.update(block.tally)
        keep = ~block.variants["chrom"].isin(NOT_AUTOSOMES).to_numpy() & (block.maf > 0)
        if keep.any():
            n_variants += keep.sum()
            yield block if keep.all() else block.take(keep)
    if where is None and not n_variants:
        raise InputError(f"{name_of(file)} has no autosomal variant that varies.")


def standardised(block: Block, dtype: Any = np.float64, scale: str = "expected") -> Array:
    """Return centred dosages over their standard deviation."""
    variance = 2 * block.maf * (1 - block.maf) if scale == "expected" else np.ones(len(block))
    if scale == "observed":
        variance = np.maximum(block.sum_squares / block.n_samples, 1e-12)
    return block.centred(dtype=dtype, scale=variance**-0.5)


def sum_products(
    file: GenotypeFile,
    where: Region | None = None,
    *,
    scale: str = "expected",
    pairwise: bool = False,
    dtype: Any = np.float64,
) -> Products:
    """Add up the products of standardised dosages."""
    n, n_variants, both = len(file.samples), 0, None
    check_size(n, MOST_SAMPLES, "samples of a relationship matrix", "use find_relatives or pca")
    sums = np.zeros((n, n), dtype, order="F")
    add = blas.get_blas_funcs("syrk", [sums])
    for block in autosomes(file, where):
        z = standardised(block, dtype, scale).T
        sums, n_variants = add(1.0, z, 1.0, sums, lower=1, overwrite_c=1), n_variants + len(block)
        if pairwise and (block.n_called < n).any():
            missing = missing_calls(block).astype(np.float32)
            both = (missing.T @ missing).toarray() + (0 if both is None else both)
    return Products(sums, both, n_variants)
