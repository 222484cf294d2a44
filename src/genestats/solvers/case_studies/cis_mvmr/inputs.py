"""The files of the case cis-mvmr."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from genestats import genetics
from genestats.core import InputError
from genestats.io import Role, name_key, name_words, roles_of
from genestats.solvers.study import Study

_HIGHEST_LOG10 = 9
BATCH = Role(
    "batch",
    "text",
    ["batch_id", "plate", "plate_id", "run", "assay_run"],
    content=lambda values: values.str.match("batch|plate|run", case=False).all(),
)
CONTROL_CV = Role("control_cv", "number", ["cv", "qc_cv", "cv_control"], missing=True)
CONCENTRATION = Role(
    "log10_concentration",
    "number",
    ["log10_conc", "log_concentration", "concentration_log10", "log10_ng_per_ml", "value"],
    required=False,
    missing=True,
)
LINEAR = Role("concentration", "number", ["conc", "ng_per_ml"], required=False, missing=True)
PROTEIN = Role("protein_id", "text", ["protein", "analyte", "target"], required=False)
DATASET = Role("dataset_id", "text", ["dataset", "file", "file_name", "name"], required=False)
UNIT = Role("unit", "text", ["units", "beta_unit", "scale"], required=False, missing=True)


def read_phase(
    study: Study, proteins: Sequence[str], phase: int
) -> dict[str, genetics.SummaryStats]:
    """Read each protein's statistics from one phase."""
    stems = {protein: f"protein_{protein}_phase{phase}" for protein in proteins}
    return {p: study.read(stem, genetics.read_sumstats) for p, stem in stems.items()}


def read_disease(study: Study) -> genetics.SummaryStats:
    """Read the disease's statistics, which are log odds."""
    reader = partial(genetics.read_sumstats, scale="log odds")
    disease = study.read("disease_association", reader)
    if "se_from_pvalue" in disease.findings:
        study.expect(
            "disease_association", roles_of(reader).values(), se="p-values stand in for it"
        )
    return disease


def read_ld(study: Study) -> genetics.LDMatrix:
    """Read the LD, whose signs refer to the alleles of the variant metadata."""
    reader = partial(genetics.read_ld, study.path("locus_correlation_EUR"), signed=True)
    return study.read("variant_metadata", reader)


def read_measurements(study: Study) -> pd.DataFrame:
    """Read the assay's rows, long or wide."""
    rows = study.table("protein_measurements", BATCH, CONTROL_CV, CONCENTRATION, PROTEIN)
    if "log10_concentration" not in rows:
        rows = study.table("protein_measurements", BATCH, CONTROL_CV, LINEAR, PROTEIN)
        if "concentration" in rows:
            logs = np.log10(rows["concentration"].where(rows["concentration"] > 0))
            rows = rows.assign(log10_concentration=logs)
    return rows


def by_protein(rows: pd.DataFrame, proteins: Sequence[str]) -> Mapping[str, pd.DataFrame]:
    """Split a long table by the column that names the proteins, or a wide one by its columns."""
    parts = {}
    for protein in proteins:
        key = name_key(protein)
        wide = [
            c
            for c in rows.select_dtypes("number")
            if key in name_key(c) and "cv" not in name_words(c)
        ]
        texts = (
            rows[["protein_id"]] if "protein_id" in rows else rows.select_dtypes(exclude="number")
        )
        named = texts.map(lambda cell, key=key: key in (name_key(cell), *name_words(cell))).any(
            axis=1
        )
        if "log10_concentration" in rows and named.any():
            parts[protein] = rows[named]
        elif len(wide) == 1:
            parts[protein] = rows.assign(log10_concentration=rows[wide[0]])
        else:
            raise InputError(
                f"protein_measurements has no log10 concentrations of {protein}. Name the columns "
                "with --column protein_id=NAME and --column log10_concentration=NAME, or for a "
                "linear scale --column concentration=NAME."
            )
        if (level := parts[protein]["log10_concentration"].median()) > _HIGHEST_LOG10:
            raise InputError(
                f"The log10 concentrations of {protein} are about {level:.3g}, which no assay "
                "reads. If they are on a linear scale, name them with --column concentration=NAME."
            )
    return parts


def already_per_sd(study: Study, proteins: Sequence[str]) -> list[str]:
    """List the proteins whose effects the metadata give in standard deviations."""
    if not study.has("dataset_metadata"):
        return []
    table = study.table("dataset_metadata", DATASET, UNIT)
    if not {"dataset_id", "unit"} <= set(table):
        return []
    per_sd = table["dataset_id"][
        table["unit"].map(lambda unit: "sd" in name_words(unit)).astype(bool)
    ]
    return [p for p in proteins if any(name_key(f"{p}phase2") in name_key(d) for d in per_sd)]


def relabelled(stats: genetics.SummaryStats, ld: genetics.LDMatrix) -> genetics.SummaryStats:
    """Ignore a file's alleles, as an analysis that only joins on the variant does."""
    alleles = ld.variants.filter(["variant_id", "effect_allele", "other_allele"])
    table = stats.table.drop(columns=["effect_allele", "other_allele"], errors="ignore")
    return replace(stats, table=table.merge(alleles, on="variant_id"))
