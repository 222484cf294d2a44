"""Putting the signs of a PLINK matrix on the alleles that its .bim or .pvar lists.

``plink --r`` counts each variant's minor allele unless it is given ``--keep-allele-order``, and
``plink2 --r-unphased`` the major one unless given ``ref-based``. The matrix does not say which.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from genestats.core.checks import Array, counted
from genestats.core.errors import FileFormatError, MissingExtraError
from genestats.core.findings import Finding, notice
from genestats.genetics.genotypes.file import name_of, open_genotypes, read_block


def signs_from_fileset(r: Array, ids: pd.Series, sites: Path) -> tuple[Array, list[Finding]]:
    """Return the matrix with the signs of the genotypes beside `sites`, or warn if it has none."""
    try:
        file = open_genotypes(sites)
        block = read_block(file, ids=ids)
    except (FileFormatError, MissingExtraError):
        message = (
            f"The LD is taken to count the alleles listed in {sites.name}, but PLINK counts the "
            "minor allele unless run with --keep-allele-order. Put the genotypes beside that file "
            "to have the signs checked, or vouch for them with counted_allele='listed'."
        )
        return r, [notice("ld_allele_order", message, doubtful=True)]
    at = pd.Index(block.variants["variant_id"]).get_indexer(ids)
    if not len(block):
        return r, []
    scale = (at >= 0) / np.sqrt(np.maximum(block.sum_squares[at], 1e-12))
    signs = _signs(r, block.centred(at, np.float32, scale), block.mean[at])
    if not (n := int(min((signs < 0).sum(), (signs > 0).sum()))):
        return r, []
    message = (
        f"The LD counts the minor or major allele, not the one in {sites.name}: reversed the signs "
        f"of {counted(n, 'variant')}, to agree with {name_of(file)}."
    )
    return r * np.outer(signs, signs), [notice("ld_signs_reversed", message, "flipped", n=n)]


def _signs(r: Array, standardised: Array, mean: Array) -> Array:
    """Return the signs, for the listed or the minor alleles, that agree best with the genotypes."""
    agreement = np.nan_to_num(r) * (standardised @ standardised.T)
    np.fill_diagonal(agreement, 0)
    choices = np.ones(len(r)), np.where(mean > 1, -1.0, 1.0)
    signs = max(choices, key=lambda each: each @ agreement @ each)
    if signs is choices[1]:  # PLINK counts founders only, so it may differ near one half
        signs = np.where(
            (np.abs(mean - 1) < 0.1) & (signs * (agreement @ signs) < 0), -signs, signs
        )
    return signs
