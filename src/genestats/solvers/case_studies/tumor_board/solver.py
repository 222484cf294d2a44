"""Benefit, toxicity and net utility of a targeted drug, in tumours that an SV has activated."""

from functools import partial

import pandas as pd

from genestats import causal, stats, structural
from genestats.core import EstimationError
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.case_studies.tumor_board.inputs import (
    BASELINE,
    MAPPING,
    labelled,
    read_alleles,
    read_patients,
)
from genestats.solvers.case_studies.tumor_board.look_alike import simulate
from genestats.solvers.study import Study
from genestats.structural import Gate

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
    patients = read_patients(study, gene, covariates)
    target = _target_population(study, patients, gene, topology, thresholds)

    calls, activities = read_alleles(study, pharmacogene, target.index)
    scores = structural.activity_scores(
        calls[["hap1", "hap2"]],
        activities,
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

    target["treated"] = labelled(target["therapy_class"], drug, "drug").where(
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


def _target_population(
    study: Study, patients: pd.DataFrame, gene: str, topology: str, thresholds: tuple[str, ...]
) -> pd.DataFrame:
    """Keep the patients whose gene is activated by a credible, clonal structural variant."""
    facing = labelled(patients["topology"], topology, "topology")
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
    return target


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
    handled=("odd_depth longread*",),
    caution="For research, not for the care of a patient.",
)
