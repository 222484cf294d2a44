"""Benefit, toxicity and net utility of a targeted drug, in tumours that an SV has activated."""

from dataclasses import replace
from functools import partial

import pandas as pd

from genestats import causal, stats, structural
from genestats.core import ColumnError, EstimationError, InputError
from genestats.core.checks import listing
from genestats.io import Role
from genestats.io.roles import name_key
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.lookalikes.tumor_board import simulate
from genestats.solvers.study import Study
from genestats.structural import Gate
from genestats.structural.long_reads import ROLES as METRICS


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
ACTIVATION = {
    "distance": [Gate("distance_kb", "low", "far from the promoter")],
    "expression": [
        Gate("ase_fraction", "high", "no allelic imbalance", fallback=0.5),
        Gate("phase_consistency", "high", "not in phase", fallback=0.5),
        Gate("expression_residual", "high", "not overexpressed"),
    ],
    "clonality": [
        Gate("ccf", "high", "subclonal", fallback=0.5),
        Gate("ccf", "low", "amplified junction", fallback=1.5),
    ],
}


def solve(
    study: Study,
    *,
    gene: str = "TXR1",
    drug: str = "TXR1i",
    topology: str = "P2T",
    pharmacogene: str = "DLR1",
    reduced_activity: float = 1.0,
    toxicity_weight: float = 0.35,
    covariates: tuple[str, ...] = tuple(BASELINE),
    thresholds: tuple[str, ...] = (),
) -> Conclusion:
    """Find the tumours that the SV has activated, then weigh the drug's benefit and harm."""
    baseline = [BASELINE.get(name, Role(name, "any", missing=True)) for name in covariates]
    registry = study.table("clinical_registry", PATIENT, *REGISTRY, *baseline)
    patients = registry.set_index("patient_id").sort_index()
    patients = patients[[role.name for role in REGISTRY + baseline]].join(_assays(study, gene))

    facing = _is(patients["topology"], topology, "topology")
    any_sv = patients["distance_kb"].notna() | facing
    patients["sv_call"] = facing if study.repairs("topology") else any_sv
    ccf = structural.cancer_cell_fraction(
        *(patients[name] for name in ("alt_molecule_fraction", "purity", "local_copy")),
        depth=patients.get("molecule_depth"),
    )
    patients["ccf"] = ccf.estimate
    measured = patients.loc[patients["analysis_set"] == 1].dropna(
        subset=["expression", "lineage_marker", "expression_batch"]
    )
    expected = stats.fit_glm("expression ~ lineage_marker + C(expression_batch)", measured)
    patients["expression_residual"] = measured["expression"] - expected.fitted
    groups = {"artefacts": structural.long_read_gates(MAPPING), **ACTIVATION}
    gates = [
        Gate("analysis_set", "true", "outside the analysis set"),
        Gate("sv_call", "true", "no promoter-facing SV"),
        *(gate for name, group in groups.items() if study.repairs(name) for gate in group),
    ]
    skipped = [g.column for name, group in groups.items() if not study.repairs(name) for g in group]
    flow = structural.find_failures(
        patients,
        gates,
        among=patients["sv_call"] & (patients["analysis_set"] == 1),
        thresholds=[rule for rule in thresholds if not rule.strip().startswith(tuple(skipped))],
    )
    target = patients[flow.passed]
    if not len(target):
        raise EstimationError(f"No patient passes every gate:\n{flow.table.to_string()}")
    study.decide(
        "The target population",
        f"{len(target):,} of {len(patients):,} patients have a {gene} activated by a credible, "
        "clonal SV. Each limit sits in a gap between the calls, where there is one; expression "
        "is judged after allowing for lineage and batch.",
        flow,
        table=flow.table,
        plot=flow.plot,
    )
    if study.repairs("clonality"):
        study.decide(
            "Clonality",
            "Junction fractions were converted to cancer-cell fractions with purity and local copy "
            f"number; those kept span {target['ccf'].min():.2f} to {target['ccf'].max():.2f}.",
            plot=lambda ax: flow.plot_metric("ccf", ax),
        )

    calls = study.table("germline_pgx", PATIENT, *PGX).set_index("patient_id")
    calls = calls.reindex(calls.index.union(target.index))
    alleles = study.table(f"{pharmacogene}_allele_table", *ALLELES).set_index("allele")
    scores = structural.activity_scores(
        calls[["hap1", "hap2"]],
        alleles["activity"],
        confidence=calls["call_confidence"] if study.repairs("confidence") else None,
    )
    reduced = scores.at_most(reduced_activity).loc[target.index]
    target = target.assign(reduced=reduced.fillna(False).astype(int))
    study.decide(
        f"{pharmacogene} activity",
        f"{reduced.sum():,} target patients have a confident activity of at most "
        f"{reduced_activity:g}. The {reduced.isna().sum():,} with a doubtful call stay in, as not "
        "reduced.",
        scores,
        plot=scores.plot,
    )

    target["treated"] = _is(target["therapy_class"], drug, "drug").where(
        target.therapy_class.notna()
    )
    terms = [*covariates, "reduced"] if study.repairs("confounding") else []
    method = "aipw" if study.alternative else "ipw"
    effect = partial(causal.effect, target, treatment="treated", covariates=terms, method=method)
    model = None if study.repairs("assessment") else "treated"
    benefit = effect(outcome="benefit16", assessed="assessed16", assessment_model=model)
    toxicity = effect(outcome="tox_stop_8wk").arm("treated")
    balance, points = benefit.balance, (100, "percentage points")
    largest = balance.differences.abs().max().fillna(0)
    study.decide(
        "Weighting",
        "Treatment and assessment were modelled on baseline covariates; toxicity follows "
        "treatment, so it is in neither model. Weighting takes the largest standardised difference "
        f"from {largest['before']:.2f} to {largest['after']:.2f}.",
        benefit,
        toxicity,
        evidence={"effective_n": balance.effective_n.set_axis(["treated", "control"])},
        plot=balance.plot,
    )
    estimates = {
        "benefit_rd_pp": benefit.scaled(*points),
        "toxicity_dropout_risk_pp": toxicity.scaled(*points),
        "net_clinical_utility_pp": causal.net_utility(
            benefit, toxicity, weight=toxicity_weight
        ).scaled(*points),
    }
    gain, harm, net = estimates.values()
    study.decide(
        "Benefit against toxicity",
        f"{drug} changes the chance of benefit by {gain.estimate:+.1f} points, at a toxicity risk "
        f"of {harm.estimate:.1f}: a net utility of {net.estimate:.1f} (95% interval "
        f"{net.conf_int().lower:.1f} to {net.conf_int().upper:.1f}). The plot shows the overlap "
        "that this rests on.",
        table=benefit.summary(),
        plot=balance.plot_overlap,
    )
    answer = {key: estimate.estimate for key, estimate in estimates.items()}
    return Conclusion(answer | {"therapy_class_code": int(net.estimate > 0)}, estimates)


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


def _is(labels: pd.Series, wanted: str, parameter: str) -> pd.Series:
    """Flag the rows with this label, in any case; some must have it."""
    flags = labels.map(name_key) == name_key(wanted)
    if not flags.any():
        raise InputError(
            f"No row has the {labels.name} '{wanted}'; the labels are "
            f"{listing(labels.dropna().unique(), 8)}. Choose one with --set {parameter}=LABEL."
        )
    return flags


CASE = Case(
    name="tumor-board",
    question=(
        "Among tumours whose target gene is activated by a structural variant, how much does the "
        "targeted drug change week-16 benefit, at what risk of toxicity, and is the net positive?"
    ),
    method=(
        "Normalised inverse-probability weighting for treatment and, for benefit, assessment, from "
        "unpenalised logistic models fitted to the target patients. Intervals account for fitting "
        "both models, and take the target population as given."
    ),
    solve=solve,
    repairs={
        "topology": "Keep only promoter-facing junctions",
        "artefacts": "Remove mapping artefacts and thinly supported calls",
        "distance": "Remove distal breakpoints",
        "expression": "Require phased overexpression",
        "clonality": "Keep clonal, single-copy junctions",
        "confidence": "Distrust doubtful pharmacogene calls",
        "confounding": "Adjust for baseline covariates",
        "assessment": "Weight for missed assessments",
    },
    alternative="Augmented inverse-probability weighting, with logistic outcome models",
    simulate=simulate,
    caution="For research, not for the care of a patient.",
)
