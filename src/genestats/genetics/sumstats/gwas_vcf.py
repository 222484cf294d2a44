"""GWAS-VCF: summary statistics for the ALT allele, with a trait in each sample column."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from genestats.core.checks import Array, counted
from genestats.core.errors import FileFormatError
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics.regions import Region
from genestats.genetics.vcf.file import VcfFile
from genestats.genetics.vcf.records import Records
from genestats.io import Table

# Version 1.0 of the format has the sample size in SS, and 1.2 in NS.
_FIELDS = {
    "beta": ["ES"],
    "se": ["SE"],
    "neg_log10_pvalue": ["LP"],
    "effect_allele_frequency": ["AF"],
    "n": ["SS", "NS"],
}
_SITE = {"chrom": "chrom", "position_bp": "position_bp"}
_SITE |= {"other_allele": "ref", "effect_allele": "alt"}


def read_gwas_vcf(file: VcfFile, span: Region | None, ids: Collection[str] | None) -> Table:
    """Return a row for each variant and trait, under the standard names."""
    findings: list[Finding] = []
    parts, n_multiallelic = [], 0
    for records in file.blocks(span, findings):
        if not (whole := records.has("ES")).all():
            raise FileFormatError(
                f"{file.path.name} is not a whole GWAS-VCF: a record of chromosome "
                f"{records.sites['chrom'][whole.argmin()]} lacks the field ES."
            )
        names, keep = _ids(records), records.is_biallelic()
        n_multiallelic += int((~keep).sum())
        if ids is not None:
            keep &= np.array([any(n in ids for n in name.split(",")) for name in names], bool)
        parts.append(_rows(records.take(keep), names[keep], file.samples))
    if n_multiallelic:
        left_out = f"left out {counted(n_multiallelic, 'variant')} without exactly one ALT allele."
        message = f"{file.path.name}: {left_out} Split them to keep them."
        findings.append(notice("multiallelic", message, "dropped", n=n_multiallelic))
    empty = pd.DataFrame(columns=["trait", "variant_id", *_SITE, *_FIELDS], dtype=object)
    frame = pd.concat(parts, ignore_index=True) if parts else empty
    return Table(frame=frame, source=file.path.name, findings=Findings(findings))


def _ids(records: Records) -> Array:
    """Return the rsids: from INFO, as in version 1.2, or else from ID."""
    listed, own = records.info("RSID"), records.sites["id"].to_numpy(object)
    names = np.where((listed == "") | (listed == "."), own, listed)
    return np.array([name.replace(";rs", ",rs") for name in names], object)


def _rows(records: Records, names: Array, traits: list[str]) -> pd.DataFrame:
    columns = {"trait": np.tile(np.array(traits, object), len(records))}
    columns["variant_id"] = names.repeat(len(traits))
    columns |= {n: records.sites[c].to_numpy().repeat(len(traits)) for n, c in _SITE.items()}
    for name, keys in _FIELDS.items():
        columns[name] = np.fmax.reduce([records.numbers(key).ravel() for key in keys])
    return pd.DataFrame(columns)
