"""The founders' alleles at sequenced variants, from a table or a file of genotypes."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, as_counts, as_floats, counted, listing, reject
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.genetics import GenotypeFile, Genotypes
from genestats.genetics.chromosomes import CHROM, chromosome_names
from genestats.genetics.genotypes.file import as_genotype_file
from genestats.genetics.regions import parse_region
from genestats.io import Role, read_table
from genestats.qtl.read.calls import encode

ROLES = (
    Role(
        "variant_id",
        "text",
        ["snp", "snp_id", "rsid", "marker", "id"],
        required=False,
        missing=True,
    ),
    CHROM,
    Role("position_bp", "number", ["pos", "position", "bp", "pos_bp"]),
)
_GENOTYPE_FILES = (".vcf", ".vcf.gz", ".vcf.bgz", ".bcf", ".bed", ".pgen")
_LONGEST_MB = 5_000


def read_founder_variants(
    source: Any,
    founders: list[str],
    region: str | None,
    columns: Mapping[str, str] | None,
    findings: list[Finding],
) -> tuple[pd.DataFrame, Array]:
    """Return variant_id, chrom and position_mb, and which founders carry the second allele."""
    is_path = isinstance(source, str | os.PathLike)
    if isinstance(source, Genotypes | GenotypeFile) or (
        is_path and str(source).endswith(_GENOTYPE_FILES)
    ):
        file = as_genotype_file(source, "variants")
        _check_founders(founders, file.samples)
        genotypes = file.select(samples=founders).read(region)
        findings += genotypes.findings
        table, calls = genotypes.variants.reset_index(), np.asarray(genotypes.dosage).T
    else:
        table, calls = _from_table(source, founders, columns, findings)
    table = table.assign(position_mb=table["position_bp"] / 1e6)
    inside = np.ones(len(table), bool)
    if region is not None:
        chrom, start, end = parse_region(region)
        inside = ((table["chrom"] == chrom) & table["position_bp"].between(start, end)).to_numpy()
    usable = np.isin(calls, (0, 2)).all(axis=1) & (np.ptp(calls, axis=1) > 0)
    if n := int((inside & ~usable).sum()):
        message = (
            f"Left out {counted(n, 'variant')} at which a founder is missing or heterozygous, or "
            "all are alike."
        )
        findings.append(notice("unusable_variants", message, "dropped", n=n))
    kept = inside & usable
    return table.loc[kept, ["variant_id", "chrom", "position_mb"]], calls[kept] == 2


def _from_table(
    source: Any, founders: list[str], columns: Mapping[str, str] | None, findings: list[Finding]
) -> tuple[pd.DataFrame, Array]:
    bound = read_table(source).bind(*ROLES, columns=columns)
    table = bound.frame.assign(chrom=chromosome_names(bound.frame["chrom"]))
    findings += bound.findings
    place = as_floats(table["position_bp"], "position_bp")
    if place.max() < _LONGEST_MB and (place % 1 > 0).any():
        message = "The variants' positions are fractional and small, so they were read as Mb."
        findings.append(notice("positions_in_mb", message, "converted"))
        table["position_bp"] = place * 1e6
    if "variant_id" not in table:
        table["variant_id"] = table["chrom"] + ":" + table["position_bp"].map("{:.0f}".format)
    if "sdp" in table and not set(founders) <= set(table):
        patterns = as_counts(table["sdp"], "sdp").astype(np.int64)
        reject(patterns >> len(founders) > 0, table["sdp"], "sdp", "it has a bit for each founder")
        return table, 2 * (patterns[:, None] >> np.arange(len(founders)) & 1)
    _check_founders(founders, table.columns)
    cells = table[founders]
    if cells.isin([3, "3"]).any(axis=None):  # R/qtl2's codes
        codes = {"0": "missing", "1": "AA", "2": "AB", "3": "BB"}
        return table, encode(cells, codes, "variants", findings, inbred=True).to_numpy()
    if cells.isin([*"CGT"]).any(axis=None):
        bases = cells.where(cells.isin([*"ACGT"]))
        usable = bases.notna().all(axis=1) & (bases.nunique(axis=1) == 2)
        return table, 2 * bases.ne(bases.iloc[:, 0], axis=0).to_numpy() * usable.to_numpy()[:, None]
    return table, encode(cells, None, "variants", findings, inbred=True).to_numpy()


def _check_founders(founders: list[str], known: pd.Index) -> None:
    if absent := [name for name in founders if name not in known]:
        raise InputError(
            f"variants has no calls of the founders {listing(absent)}, only {listing(known, 12)}. "
            "Give their names there, in the order of the cross's founders, as founders=."
        )
