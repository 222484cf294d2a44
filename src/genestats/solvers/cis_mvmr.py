"""The direct effects on a disease of two proteins that share a locus."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from genestats import genetics, mr
from genestats.core.checks import counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import notice, quietly
from genestats.genetics.dialect_table import SUMSTATS_ROLES
from genestats.genetics.ld_files import LD_ROLES
from genestats.io import Role
from genestats.io.roles import name_key, words
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.lookalikes.cis_mvmr import simulate
from genestats.solvers.study import Study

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
PROTEIN = Role("protein_id", "text", ["protein", "analyte", "target"], required=False)
DATASET = Role("dataset_id", "text", ["dataset", "file", "file_name", "name"], required=False)
UNIT = Role("unit", "text", ["units", "beta_unit", "scale"], required=False, missing=True)


def solve(
    study: Study,
    *,
    proteins: Sequence[str] = ("PROTA", "PROTB"),
    threshold: float = 5e-8,
    selection_phase: int = 1,
) -> Conclusion:
    """Estimate each protein's direct effect on the disease, in log odds per SD."""
    proteins = [p.strip() for p in proteins.split(",")] if isinstance(proteins, str) else proteins

    def statistics(stem: str) -> genetics.SummaryStats:
        return study.read(stem, genetics.read_sumstats, SUMSTATS_ROLES)

    screening, holdout = ({p: statistics(f"protein_{p}_phase{n}") for p in proteins} for n in "12")
    disease = replace(statistics("disease_association"), scale="log odds")
    read_ld = partial(genetics.read_ld, study.path("locus_correlation_EUR"), signed=True)
    ld = study.read("variant_metadata", read_ld, LD_ROLES)
    effects = holdout if study.repairs("holdout") else screening
    if not study.repairs("alleles"):
        effects = {p: _relabelled(stats, ld) for p, stats in effects.items()}
        disease = _relabelled(disease, ld)
    data = mr.harmonise(effects, disease, ld, palindromic="same_strand", outcome_name="disease")
    differ = int((data.status == "swapped").any(axis=1).sum()) if data.status is not None else 0
    summary = (
        f"Put the proteins, the disease and the LD on the effect alleles of {proteins[0]} at "
        f"{len(data):,} variants. The files disagreed on the counted allele at {differ:,}."
    )
    study.decide("Alleles", summary, data, plot=data.plot)

    selected_on = {1: screening, 2: holdout}.get(selection_phase)
    if selected_on is None:
        raise InputError(f"selection_phase must be 1 or 2, not {selection_phase!r}.")
    data = mr.select_instruments(data, threshold=threshold, screening=selected_on)
    with quietly():  # inflated screening effects put nothing in doubt unless they are used
        checks = [
            genetics.find_pvalue_mismatch(screening[p], name=f"{p}, phase 1") for p in proteins
        ]
    inflated = sum(int(check.table["flagged"].sum()) for check in checks)
    study.decide(
        "Instruments",
        f"Selected the {len(data):,} variants with a phase-{selection_phase} p < {threshold:g} for "
        f"either protein, unclumped. In phase 1, {inflated:,} effects disagree with their own "
        f"p-values. The effects used are from phase {2 if study.repairs('holdout') else 1}.",
        data,
        plot=checks[0].plot,
    )

    data = mr.rescale(data, _standard_deviations(study, proteins, data))

    if study.repairs("pleiotropy") and not study.alternative:
        outliers = mr.find_pleiotropy(data, kinds=["isolated"])
        data = mr.remove_pleiotropy(data, outliers)
        summary = (
            f"Dropped {counted(len(outliers.flagged), 'variant')} with a disease effect that "
            "neither the proteins nor LD explain: worst first, refitting after each, and then the "
            "shoulders of their peaks."
        )
        study.decide("Local pleiotropy", summary, data, plot=outliers.plot)

    if not study.repairs("ld"):
        data = replace(data, ld=None)
    fit = mr.robust_ivw(data) if study.alternative and study.repairs("pleiotropy") else mr.ivw(data)
    values = " and ".join(f"{fit.estimate[p]:.3f} for {p}" for p in proteins)
    summary = f"{fit.method} on {fit.n:,} variants gives {values}, in log odds per SD."
    study.decide("Joint fit", summary, fit, table=fit.to_frame(), plot=fit.plot)
    estimates = {f"theta_{p}": fit.effect(p) for p in proteins}
    return Conclusion({key: value.estimate for key, value in estimates.items()}, estimates)


def _standard_deviations(study: Study, proteins: Sequence[str], data: mr.MRData) -> dict[str, Any]:
    """Pool each protein's SD within the usable batches, unless its effects are already per SD."""
    rows = study.table("protein_measurements", BATCH, CONTROL_CV, CONCENTRATION, PROTEIN)
    findings = []
    if study.repairs("batches") and (repeated := int(rows.duplicated().sum())):
        rows, message = (
            rows.drop_duplicates(),
            f"Dropped {counted(repeated, 'repeated measurement')}.",
        )
        findings.append(notice("duplicate_rows", message, "dropped", n=repeated))
    sds: dict[str, Any] = {}
    checks = []
    for protein, own in _by_protein(rows, proteins).items():
        checks.append(mr.find_failed_batches(own["control_cv"], own["batch"]))
        usable = own[~own["batch"].isin(checks[-1].failed)]
        sds[protein] = (
            mr.within_batch_sd(usable["log10_concentration"], usable["batch"])
            if study.repairs("batches")
            else mr.within_batch_sd(own["log10_concentration"])
        )
    values = " and ".join(f"{sd.estimate:.4f} for {p}" for p, sd in sds.items())
    how = "within the usable batches" if study.repairs("batches") else "over all rows"
    summary = f"The SD of log10 concentration {how} is {values}."
    failed = sorted({batch for check in checks for batch in check.failed})
    if failed and study.repairs("batches"):
        summary += f" That leaves out {listing(failed)}, with at least twice the usual control CV."
    if standardised := _already_per_sd(study, data.exposures):
        sds |= dict.fromkeys(standardised, 1.0)
        summary += f" The effects on {listing(standardised)} are already per SD."
    shown = max(checks, key=lambda check: len(check.failed))
    study.decide("Scale", summary, *findings, *checks, plot=shown.plot)
    return sds


def _by_protein(rows: pd.DataFrame, proteins: Sequence[str]) -> Mapping[str, pd.DataFrame]:
    """Split a long table by the column that names the proteins, or a wide one by its columns."""
    parts = {}
    for protein in proteins:
        key = name_key(protein)
        wide = [
            c for c in rows.select_dtypes("number") if key in name_key(c) and "cv" not in words(c)
        ]
        texts = (
            rows[["protein_id"]] if "protein_id" in rows else rows.select_dtypes(exclude="number")
        )
        named = texts.map(lambda cell, key=key: key in (name_key(cell), *words(cell))).any(axis=1)
        if "log10_concentration" in rows and named.any():
            parts[protein] = rows[named]
        elif len(wide) == 1:
            parts[protein] = rows.assign(log10_concentration=rows[wide[0]])
        else:
            raise InputError(
                f"protein_measurements has no log10 concentrations of {protein}. Name the columns "
                "with --column protein_id=NAME and --column log10_concentration=NAME."
            )
    return parts


def _already_per_sd(study: Study, proteins: Sequence[str]) -> list[str]:
    if not study.has("dataset_metadata"):
        return []
    table = study.table("dataset_metadata", DATASET, UNIT)
    if not {"dataset_id", "unit"} <= set(table):
        return []
    per_sd = table["dataset_id"][table["unit"].map(lambda unit: "sd" in words(unit)).astype(bool)]
    return [p for p in proteins if any(name_key(f"{p}phase2") in name_key(d) for d in per_sd)]


def _relabelled(stats: genetics.SummaryStats, ld: genetics.LDMatrix) -> genetics.SummaryStats:
    """Ignore a file's alleles, as an analysis that only joins on the variant does."""
    alleles = ld.variants.filter(["variant_id", "effect_allele", "other_allele"])
    table = stats.table.drop(columns=["effect_allele", "other_allele"], errors="ignore")
    return replace(stats, table=table.merge(alleles, on="variant_id"))


CASE = Case(
    name="cis-mvmr",
    question="What is each protein's direct effect on the disease, in log odds per SD?",
    method=(
        "Multivariable IVW with LD, on the holdout effects of all variants that pass the screen "
        "for either protein, per within-batch SD, after dropping outlying variants one at a time."
    ),
    solve=solve,
    repairs={
        "alleles": "Align the alleles",
        "holdout": "Take the effects from the holdout sample",
        "batches": "Pool the SD within usable batches",
        "ld": "Allow for LD in the fit",
        "pleiotropy": "Drop pleiotropic variants",
    },
    alternative="Tukey's biweight on the whitened residuals, with no variant dropped",
    simulate=simulate,
)
