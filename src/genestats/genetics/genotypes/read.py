"""Readers of PLINK 1, PLINK 2 and VCF genotypes."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, counted
from genestats.core.errors import FileFormatError, InputError
from genestats.core.extras import require
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics.chromosomes import chromosome_name, chromosome_names
from genestats.genetics.genotypes.data import Genotypes
from genestats.io.text import existing_file, open_bytes, read_text

Region = tuple[str, float, float]
_VARIANT_COLUMNS = ["variant_id", "chrom", "position_bp", "effect_allele", "other_allele"]
_BIM_COLUMNS = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]


def parse_region(region: str) -> Region:
    """Split "chr22:1,000-2,000" into chromosome, start and end: 1-based, both ends included.

    >>> parse_region("chr22:1,000-2,000"), parse_region("X")
    (('22', 1000, 2000), ('X', 0, inf))
    """
    match = re.fullmatch(r"([^:]+)(?::(\d+)-(\d+))?", re.sub(r"[,\s]", "", region))
    if not match or (match[2] and int(match[2]) > int(match[3])):
        raise InputError(f"region must look like 'chr22:1000-2000' or '22', not '{region}'.")
    return chromosome_name(match[1]), int(match[2] or 0), int(match[3]) if match[3] else np.inf


@public
def read_genotypes(path: PathLike, *, region: str | None = None) -> Genotypes:
    """Read PLINK 1 (``.bed``), PLINK 2 (``.pgen``), VCF or BCF. A PLINK prefix is enough.

    The counted allele is column 5 of a ``.bim``, and ALT elsewhere. A VCF's DS field is preferred
    to its calls. Variants with several ALT alleles are left out, and reported.

    Parameters
    ----------
    path
        The file. Needs the ``genotypes`` extra.
    region
        Such as "22" or "22:1000000-2000000", to hold only those variants in memory.

    Returns
    -------
    Genotypes
        Dosages of samples by variants, with the allele that they count.
    """
    path = Path(path)
    if path.suffix in (".bim", ".fam", ".pvar", ".psam"):
        path = path.with_suffix(".bed" if path.suffix in (".bim", ".fam") else ".pgen")
    prefixed = (Path(f"{path}{suffix}") for suffix in (".bed", ".pgen"))
    path = existing_file(path if path.is_file() else next(filter(Path.is_file, prefixed), path))
    span = None if region is None else parse_region(region)
    read = _read_plink if path.suffix in (".bed", ".pgen") else _read_vcf
    dosage, samples, variants, n_multiallelic = read(path, span)
    if not len(variants):
        where = f" in {region}; check its chromosome and build" if region else ""
        raise InputError(f"{path} has no biallelic variants{where}.")
    unnamed = variants["variant_id"].isin([".", ""])
    if unnamed.any():
        parts = variants.loc[unnamed, ["chrom", "position_bp", "other_allele", "effect_allele"]]
        variants.loc[unnamed, "variant_id"] = parts.astype(str).agg(":".join, axis=1)
    findings: list[Finding] = []
    if n_multiallelic:
        message = (
            f"{path.name}: left out {counted(n_multiallelic, 'variant')} without exactly one ALT "
            "allele. Split them to keep them."
        )
        findings.append(notice("multiallelic", message, "dropped", n=n_multiallelic))
    return Genotypes(dosage=dosage, samples=samples, variants=variants, findings=Findings(findings))


def _read_plink(path: Path, span: Region | None) -> tuple[Array, Any, pd.DataFrame, int]:
    first = path.suffix == ".bed"
    sites = _plink_table(path.with_suffix(".bim" if first else ".pvar"), _BIM_COLUMNS)
    samples = _plink_table(path.with_suffix(".fam" if first else ".psam"), ["FID", "IID"])
    try:
        variants = sites[["ID", "CHROM", "POS", "ALT", "REF"]].set_axis(_VARIANT_COLUMNS, axis=1)
        variants["position_bp"] = variants["position_bp"].astype(np.int64)
        ids = samples["IID"]
    except (KeyError, ValueError) as error:
        raise FileFormatError(f"The variant or sample file of {path} is bad: {error}.") from None
    if not ids.is_unique and "FID" in samples:
        ids = samples["FID"] + "_" + ids
    wanted = np.ones(len(variants), bool)
    if span is not None:
        wanted = chromosome_names(variants["chrom"]) == span[0]
        wanted &= variants["position_bp"].between(*span[1:]).to_numpy()
    multiallelic = wanted & variants["effect_allele"].str.contains(",").to_numpy(bool)
    chosen = np.flatnonzero(wanted & ~multiallelic)
    library = require("bed_reader" if first else "pgenlib", f"Reading {path.name}")
    try:
        if first:
            with library.open_bed(path, iid_count=len(ids), sid_count=len(variants)) as bed:
                dosage = bed.read(np.s_[:, chosen], dtype="float32")
        else:
            dosage = _pgen_dosage(library, path, len(ids), variants["effect_allele"], chosen)
    except (ValueError, RuntimeError, OSError) as error:
        raise FileFormatError(
            f"{path} is damaged, or does not match its variant and sample files ({error})."
        ) from None
    return dosage, ids, variants.iloc[chosen].copy(), int(multiallelic.sum())


def _pgen_dosage(pgenlib: Any, path: Path, n_samples: int, alts: pd.Series, chosen: Array) -> Array:
    offsets = np.r_[0, (alts.str.count(",") + 2).cumsum()].astype(np.uintp)
    dosage = np.empty((len(chosen), n_samples), np.float32)
    with pgenlib.PgenReader(
        bytes(path), raw_sample_ct=n_samples, variant_ct=len(alts), allele_idx_offsets=offsets
    ) as reader:
        for row, variant in zip(dosage, chosen, strict=True):
            reader.read_dosages(variant, row)
    dosage[dosage < 0] = np.nan
    return dosage.T


def _plink_table(path: Path, default_names: list[str]) -> pd.DataFrame:
    text = re.sub(r"\A(##.*\n)+", "", read_text(path))
    has_header = text.startswith("#")
    try:
        frame = pd.read_csv(
            io.StringIO(text.removeprefix("#")),
            sep=r"\s+",
            header=0 if has_header else None,
            dtype=object,
            na_filter=False,
        )
    except ValueError as error:
        raise FileFormatError(f"{path} is not a PLINK table ({str(error).strip()}).") from None
    return frame if has_header else frame.rename(columns=dict(enumerate(default_names)))


def open_vcf(path: Path) -> Any:
    """Open a local VCF or BCF that has samples."""
    with open_bytes(path) as handle:
        if not handle.read(16).startswith((b"##fileformat=VCF", b"BCF")):
            raise FileFormatError(f"{path} is not a VCF or BCF file.")
    cyvcf2 = require("cyvcf2", f"Reading {path.name}")
    try:
        reader = cyvcf2.VCF(str(path.resolve()))  # an absolute path is never taken for a URL
        if reader.samples:
            return reader
    except Exception as error:  # cyvcf2 raises a bare Exception on a bad header
        raise FileFormatError(f"{path} has a damaged header: {error}") from None
    raise FileFormatError(f"{path} lists sites but no samples: use the file with genotypes.")


def _read_vcf(path: Path, span: Region | None) -> tuple[Array, Any, pd.DataFrame, int]:
    reader = open_vcf(path)
    rows, sites, n_multiallelic = [], [], 0
    try:
        for site in reader:
            if span and not (span[1] <= site.POS <= span[2]):
                continue
            if span and chromosome_name(site.CHROM) != span[0]:
                continue
            if len(site.ALT) != 1:
                n_multiallelic += 1
            else:
                rows.append(_vcf_dosage(site))
                sites.append((site.ID or ".", site.CHROM, site.POS, site.ALT[0], site.REF))
    except Exception as error:  # cyvcf2 raises a bare Exception on a bad record
        raise FileFormatError(f"{path} is damaged after {len(sites):,} variants: {error}") from None
    variants = pd.DataFrame(sites, columns=_VARIANT_COLUMNS)
    return np.array(rows, np.float32).T, reader.samples, variants, n_multiallelic


def _vcf_dosage(site: Any) -> Array:
    if "DS" in site.FORMAT:
        return site.format("DS")[:, 0].copy()
    alleles = site.genotype.array()[:, :-1]  # -1 is a missing call, -2 pads a haploid one
    return np.where((alleles == -1).any(axis=1), np.nan, (alleles == 1).sum(axis=1))
