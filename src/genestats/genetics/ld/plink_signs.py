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
from genestats.genetics.genotypes import plink


def signs_from_fileset(r: Array, ids: pd.Series, sites: Path) -> tuple[Array, list[Finding]]:
    """Return the matrix with the signs of the genotypes beside `sites`, or warn if it has none."""
    try:
        path = plink.genotype_path(sites)
        variants = plink.read_sites(sites)
        n_samples = len(plink.read_samples(plink.companion(path, "samples")))
        rows = pd.Index(variants["variant_id"]).get_indexer(ids)
        dosage = plink.read_dosages(path, n_samples, variants["effect_allele"], rows)
    except (FileFormatError, MissingExtraError):
        message = (
            f"The LD is taken to count the alleles listed in {sites.name}, but PLINK counts the "
            "minor allele unless run with --keep-allele-order. Put the genotypes beside that file "
            "to have the signs checked, or vouch for them with counted_allele='listed'."
        )
        return r, [notice("ld_allele_order", message, doubtful=True)]
    signs = _signs(r, dosage)
    if not (n := int(min((signs < 0).sum(), (signs > 0).sum()))):
        return r, []
    message = (
        f"The LD counts the minor or major allele, not the one in {sites.name}: reversed the signs "
        f"of {counted(n, 'variant')}, to agree with {path.name}."
    )
    return r * np.outer(signs, signs), [notice("ld_signs_reversed", message, "flipped", n=n)]


def _signs(r: Array, dosage: Array) -> Array:
    """Return the signs, for the listed or the minor alleles, that agree best with the genotypes."""
    known = np.isfinite(dosage)
    mean = np.where(known, dosage, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, dosage - mean, 0).astype(np.float32)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    agreement = np.nan_to_num(r) * (centred.T @ centred)
    np.fill_diagonal(agreement, 0)
    choices = np.ones(len(r)), np.where(mean > 1, -1.0, 1.0)
    signs = max(choices, key=lambda each: each @ agreement @ each)
    if signs is choices[1]:  # PLINK counts founders only, so it may differ near one half
        signs = np.where(
            (np.abs(mean - 1) < 0.1) & (signs * (agreement @ signs) < 0), -signs, signs
        )
    return signs
