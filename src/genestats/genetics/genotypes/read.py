"""Reading PLINK 1, PLINK 2 and VCF genotypes into memory."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, check_choice, counted
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics.genotypes import plink
from genestats.genetics.genotypes.data import Genotypes
from genestats.genetics.regions import Region, parse_region
from genestats.genetics.vcf.dosages import dosages
from genestats.genetics.vcf.file import open_vcf

_VCF_NAMES = {"id": "variant_id", "alt": "effect_allele", "ref": "other_allele"}
_COLUMNS = ["variant_id", "chrom", "position_bp", "effect_allele", "other_allele"]


@public
def read_genotypes(
    path: PathLike, *, region: str | None = None, haploid_dosage: int = 2
) -> Genotypes:
    """Read PLINK 1 (``.bed``), PLINK 2 (``.pgen``), VCF or BCF. A PLINK prefix is enough.

    The counted allele is column 5 of a ``.bim``, and ALT elsewhere. A VCF's DS field is preferred
    to its calls. A man's X dosage is 0 or 2 in every format. Variants with several ALT alleles are
    left out, and reported.

    Parameters
    ----------
    path
        The file. All but a text VCF need the ``genotypes`` extra.
    region
        Such as "22" or "22:1000000-2000000", to hold only those variants in memory. A VCF's
        ``.tbi`` or ``.csi`` index is used.
    haploid_dosage
        What a haploid ALT call of a VCF counts as: 2, as in PLINK's files, or 1.

    Returns
    -------
    Genotypes
        Dosages of samples by variants, with the allele that they count.
    """
    path, span = plink.genotype_path(path), None if region is None else parse_region(region)
    check_choice(haploid_dosage, (1, 2), "haploid_dosage")
    findings: list[Finding] = []
    if path.suffix in (".bed", ".pgen"):
        dosage, samples, variants, n_multiallelic = _read_plink(path, span)
    else:
        dosage, samples, variants, n_multiallelic = _read_vcf(path, span, haploid_dosage, findings)
    if not len(variants):
        where = f" in {region}; check its chromosome and build" if region else ""
        raise InputError(f"{path} has no biallelic variants{where}.")
    unnamed = variants["variant_id"].isin([".", ""])
    if unnamed.any():
        parts = variants.loc[unnamed, ["chrom", "position_bp", "other_allele", "effect_allele"]]
        variants.loc[unnamed, "variant_id"] = [":".join(map(str, row)) for row in parts.to_numpy()]
    if n_multiallelic:
        message = (
            f"{path.name}: left out {counted(n_multiallelic, 'variant')} without exactly one ALT "
            "allele. Split them to keep them."
        )
        findings.append(notice("multiallelic", message, "dropped", n=n_multiallelic))
    return Genotypes(dosage=dosage, samples=samples, variants=variants, findings=Findings(findings))


def _read_plink(path: Path, span: Region | None) -> tuple[Array, Any, pd.DataFrame, int]:
    variants = plink.read_sites(plink.companion(path, "variants"))
    samples = plink.read_samples(plink.companion(path, "samples"))
    wanted = np.ones(len(variants), bool) if span is None else span.holds(variants)
    multiallelic = wanted & variants["effect_allele"].str.contains(",").to_numpy(bool)
    chosen = np.flatnonzero(wanted & ~multiallelic)
    dosage = plink.read_dosages(path, len(samples), variants["effect_allele"], chosen)
    return dosage, samples, variants.iloc[chosen].copy(), int(multiallelic.sum())


def _read_vcf(
    path: Path, span: Region | None, haploid_dosage: int, findings: list[Finding]
) -> tuple[Array, Any, pd.DataFrame, int]:
    file = open_vcf(path)
    blocks, sites, n_multiallelic, n_haploid = [], [], 0, 0
    for block in file.blocks(span, findings):
        records = block.take(block.is_biallelic())
        n_multiallelic += len(block) - len(records)
        if len(records):
            values, haploid = dosages(records, haploid_dosage)
            blocks.append(values)
            sites.append(records.sites.rename(columns=_VCF_NAMES))
            n_haploid += haploid
    if not blocks:
        return np.empty((0, 0)), file.samples, pd.DataFrame(), n_multiallelic
    variants = pd.concat(sites, ignore_index=True)
    if not any({"GT", "DS", "GP"} & set(keys.split(":")) for keys in variants["format"].unique()):
        raise FileFormatError(f"{path} has no genotypes: its records lack GT, DS and GP.")
    if n_haploid:
        message = (
            f"{path.name}: counted {counted(n_haploid, 'haploid call')} as 0 or {haploid_dosage}."
        )
        findings.append(notice("haploid_calls", message, "converted", n=n_haploid))
    return np.concatenate(blocks).T, file.samples, variants[_COLUMNS].copy(), n_multiallelic
