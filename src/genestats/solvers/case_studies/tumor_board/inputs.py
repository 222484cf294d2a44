"""The files of the tumor-board case."""

from dataclasses import replace

import pandas as pd

from genestats import structural
from genestats.core import ColumnError, InputError, listing
from genestats.io import Role, name_key, roles_of
from genestats.solvers.study import Study


def _number(name: str, *synonyms: str, required: bool = True) -> Role:
    return Role(name, "number", synonyms, missing=True, required=required)


PATIENT = Role("patient_id", "id", ["patient", "subject_id", "sample_id", "case_id", "pid", "id"])
REGISTRY = [
    Role("analysis_set", "flag", ["in_analysis_set", "analysis_flag", "eligible"]),
    Role("therapy_class", "text", ["therapy", "treatment", "arm", "regimen"], missing=True),
    Role(
        "assessed16", "flag", ["assessed", "assessable", "evaluable", "assessed_wk16"], missing=True
    ),
    Role("benefit16", "flag", ["benefit", "response16", "clinical_benefit"], missing=True),
    Role("tox_stop_8wk", "flag", ["toxicity", "tox", "tox_stop", "discontinued"], missing=True),
]
BASELINE = {
    role.name: role
    for role in [
        _number("age", "age_years", "age_at_baseline"),
        _number("ecog", "ecog_ps", "performance_status"),
        _number("tumor_burden", "tumour_burden", "burden"),
        _number("prior_lines", "n_prior_lines", "lines_of_therapy", "lines"),
        Role("prior_resistance", "flag", ["resistance", "resistant"], missing=True),
        Role("sex", "text", ["gender"], missing=True),
        Role("site", "text", ["centre", "center", "hospital"], missing=True),
        Role("calendar_period", "text", ["period", "era"], missing=True),
        Role("lineage_class", "text", ["lineage", "histology", "tumor_type"], missing=True),
    ]
}
METRICS = roles_of(structural.find_unreliable_calls)
MAPPING = ["segmental_dup_overlap", "mapq", "low_complexity", "homology_bp", "split_molecules"]
LONG_READS = [
    Role("topology", "text", ["junction_class", "junction_type", "sv_class"], missing=True),
    *(METRICS[name] for name in MAPPING),
    _number("distance_kb", "distance", "dist_kb", "dist", "promoter_distance"),
    _number("alt_molecule_fraction", "alt_molecule_frac", "vaf", "sv_vaf", "junction_fraction"),
    _number(
        "molecule_depth", "total_molecules", "local_depth", "molecule_coverage", required=False
    ),
    _number("phase_consistency", "phase_concordance", "phase_agreement", "phasing_consistency"),
]
TUMOURS = [
    _number("purity", "cellularity", "tumor_fraction", "tumour_fraction"),
    _number("local_copy", "total_copy", "copy_number", "local_cn", "total_cn", "tcn"),
]
RNA = [
    _number("ase_fraction", "ase_frac", "ase_alt", "ase", "allelic_fraction", "allelic_imbalance"),
    _number("lineage_marker", "lineage_log_tpm", "lineage_tpm", "lineage_expr", "lineage_score"),
    Role("expression_batch", "text", ["rna_batch", "expr_batch", "batch"], missing=True),
]
PGX = [
    Role(
        "hap1", "text", ["haplotype1", "hap_1", "haplotype_1", "allele1", "allele_1"], missing=True
    ),
    Role(
        "hap2", "text", ["haplotype2", "hap_2", "haplotype_2", "allele2", "allele_2"], missing=True
    ),
    _number("call_confidence", "confidence", "conf", "posterior", "call_quality"),
]
ALLELES = [
    Role("allele", "id", ["star", "haplotype"], content=lambda v: v.str.contains(r"\*").all()),
    Role("activity", "number", ["score", "value"], content=lambda v: v.max() < 10, missing=True),
]


def read_patients(study: Study, gene: str, covariates: tuple[str, ...]) -> pd.DataFrame:
    """Return the registry, joined with the long-read, tumour and expression assays."""
    baseline = [BASELINE.get(name, Role(name, "any", missing=True)) for name in covariates]
    registry = study.table("clinical_registry", PATIENT, *REGISTRY, *baseline)
    patients = registry.set_index("patient_id").sort_index()
    factors = {role.name: "category" for role in baseline if role.kind == "text"}
    return (
        patients[[role.name for role in REGISTRY + baseline]]
        .astype(factors)
        .join(_assays(study, gene))
    )


def read_alleles(
    study: Study, pharmacogene: str, patients: pd.Index
) -> tuple[pd.DataFrame, pd.Series]:
    """Return the star-allele calls, with a row for each of `patients`, and the activities."""
    calls = study.table("germline_pgx", PATIENT, *PGX).set_index("patient_id")
    calls = calls.reindex(calls.index.union(patients))
    alleles = study.table(f"{pharmacogene}_allele_table", *ALLELES).set_index("allele")
    return calls, alleles["activity"]


def _assays(study: Study, gene: str) -> pd.DataFrame:
    """Gather each assay column from its usual file, or else from either of the other two."""
    spellings = ("log_tpm", "tpm", "expr", "expression", "log_expression", "log2_tpm")
    synonyms = [f"{name}_{spelling}" for name in (gene, "target") for spelling in spellings]
    usual = {
        f"longread_{gene}_region": LONG_READS,
        "tumor_assay_metrics": TUMOURS,
        "expression_summary": [*RNA, _number("target_expression", *synonyms)],
    }
    needed = [role for roles in usual.values() for role in roles if role.required]
    found: dict[str, pd.Series] = {}
    for stem, roles in [*usual.items(), *((stem, needed) for stem in usual)]:
        if wanted := [replace(role, required=False) for role in roles if role.name not in found]:
            table = study.table(stem, PATIENT, *wanted).set_index("patient_id")
            found |= {role.name: table[role.name] for role in wanted if role.name in table}
    if absent := [role.name for role in needed if role.name not in found]:
        raise ColumnError(
            f"None of {listing(usual)} has one clear column for {listing(absent)}. Name it with "
            f"--column {absent[0]}=NAME, or columns={{'{absent[0]}': 'NAME'}}."
        )
    return pd.DataFrame(found).rename(columns={"target_expression": "expression"})


def labelled(labels: pd.Series, wanted: str, parameter: str) -> pd.Series:
    """Flag the rows with this label, in any case; some must have it."""
    flags = labels.map(name_key) == name_key(wanted)
    if not flags.any():
        raise InputError(
            f"No row has the {labels.name} '{wanted}'; the labels are "
            f"{listing(labels.dropna().unique(), 8)}. Choose one with --set {parameter}=LABEL."
        )
    return flags
