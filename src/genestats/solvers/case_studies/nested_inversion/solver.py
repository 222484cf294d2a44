"""The effect of a segment nested in an inversion on disease and on expression, per copy."""

from dataclasses import replace
from typing import Any

from genestats import stats, structural
from genestats.core import counted, notice
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.case_studies.nested_inversion.inputs import (
    CELL,
    RELIABILITY,
    read_design,
    read_expression,
    read_markers,
    read_samples,
)
from genestats.solvers.case_studies.nested_inversion.look_alike import simulate
from genestats.solvers.study import Study
from genestats.structural import Gate

LIBRARY_GATES = [
    Gate("assay_depth", "high", "shallow library"),
    Gate("unique_fraction", "high", "few unique reads"),
    Gate("multimapper_fraction", "low", "multimapping reads"),
]
PERSONAL = "age + sex + pc1 + pc2 + pc3 + ancestry_group"
ASSAY = "assay_depth + unique_fraction + multimapper_fraction + gc_metric + expr_batch"


def solve(
    study: Study,
    *,
    carrier_copies: float = 0.5,
    min_samples: int = 100,
    risk_covariates: str = f"{PERSONAL} + clinic_stratum",
    expression_covariates: str = f"{PERSONAL} + {ASSAY} + tissue_source",
    panel_thresholds: tuple[str, ...] = (),
    library_thresholds: tuple[str, ...] = (),
) -> Conclusion:
    """Calibrate both dosages on the reliable panel, then relate the segment to risk and genes."""
    cohort, panel = read_samples(study)
    checked = study.repairs("reliability")
    gates = structural.long_read_gates(RELIABILITY if checked else [])
    flow = structural.find_failures(panel, gates, thresholds=panel_thresholds if checked else ())
    reliable = panel[flow.passed]
    n_carriers = int((reliable["copy_index"] >= carrier_copies).sum())
    study.decide(
        "Reliable panel samples",
        f"{len(reliable):,} of {len(panel):,} breakpoint samples lie on the good side of every gap "
        f"in the assay's metrics, and {n_carriers:,} of them carry the segment.",
        flow,
        table=flow.table,
        plot=flow.plot,
    )

    tags, blocks = read_markers(study, cohort)
    calibration = structural.calibrate_nested(
        tags,
        segment=reliable["copy_index"],
        outer=2 * reliable["bp_alt_fraction"],
        ancestry=cohort["ancestry_group"] if study.repairs("ancestry") else None,
        blocks=blocks,
    )
    r2 = calibration.accuracy.loc["segment", "r2"]
    study.decide(
        "Calibrated dosages",
        "Segment copies and outer orientation were each predicted from the tag markers, as "
        f"continuous dosages. The segment's held-out r2 is {r2.min():.2f} to {r2.max():.2f}.",
        calibration,
        table=calibration.accuracy,
        plot=calibration.plot,
    )

    variants = ["segment", "outer"] if study.repairs("orientation") else ["segment"]
    model: dict[str, Any] = {"variants": variants, "recalibrate": study.alternative}
    sampling = stats.sampling_weights(cohort, read_design(study), by=[role.name for role in CELL])
    weights = sampling.weights if study.repairs("sampling") else None
    risk = structural.associate(
        calibration,
        cohort,
        outcome="case",
        covariates=risk_covariates,
        family="binomial",
        weights=weights,
        **model,
    )
    share = (cohort["case"] * sampling.weights).sum() / sampling.weights.sum()
    study.decide(
        "Risk in the source population",
        f"Cases are {cohort['case'].mean():.0%} of the cohort and {share:.0%} of the source "
        f"population. A segment copy changes the log odds by {risk.estimate['segment']:+.3f}.",
        sampling,
        risk,
        table=risk.to_frame().assign(se_fixed_dosage=risk.se_fixed_dosage),
        plot=risk.plot,
    )

    rows, checked = read_expression(study, cohort), study.repairs("libraries")
    libraries = structural.find_failures(
        rows, LIBRARY_GATES if checked else [], thresholds=library_thresholds if checked else ()
    )
    study.decide(
        "Expression quality",
        f"{libraries.passed.sum():,} of {counted(len(rows), 'measurement')} come from deep "
        "libraries and uniquely mapped reads.",
        libraries,
        table=libraries.table,
        plot=libraries.plot,
    )
    genes = structural.scan(
        calibration,
        rows[libraries.passed.to_numpy()],
        outcome="log_expr",
        by="gene_id",
        covariates=expression_covariates,
        min_samples=min_samples,
        **model,
    )
    expression = replace(genes.fits[genes.best].term("segment"), scale="log fold change")
    own = rows[libraries.passed.to_numpy() & (rows["gene_id"] == genes.best)]
    own = own.join(calibration.dosage).dropna(subset=["segment", "age", "gc_metric"]).reset_index()
    design = stats.design_matrix(f"{expression_covariates} + outer + segment", own)
    misfit = stats.find_misfit(own["log_expr"], design, "segment", groups=own["expr_batch"])
    doubts = list(misfit.findings)
    if (n := int(genes.table["significant"].sum())) != 1:
        message = (
            f"{counted(n, 'gene')} passed Bonferroni's test, so the choice of one is in doubt."
        )
        doubts.append(notice("no_single_gene", message, doubtful=True, n=n))
    study.decide(
        "The supported gene",
        f"Of {counted(len(genes.fits), 'gene')} tested, {genes.best} follows the segment most "
        f"clearly: {expression.estimate:+.3f} per copy, on the log scale.",
        genes,
        doubts,
        table=genes.table,
        plot=genes.plot,
    )
    estimates = {"subhap_log_or": risk.term("segment"), "expression_log_fc": expression}
    code = int(expression.estimate > 0 and risk.estimate["segment"] < 0)
    answer = {key: estimate.estimate for key, estimate in estimates.items()}
    answer |= {"n_calibrated_carriers": n_carriers, "target_support_code": code}
    return Conclusion(answer, estimates)


CASE = Case(
    name="nested-inversion",
    question=(
        "Per calibrated copy of a segment nested in an inversion, and apart from the outer "
        "orientation, how do the odds of disease and the expression of the supported gene change?"
    ),
    method=(
        "Ridge calibration of each dosage on the marker block that tags it, within ancestry; then "
        "a logistic regression weighted by the inverse sampling fractions, and least squares for "
        "each gene. Intervals include the uncertainty of the calibration, but not the dosages' "
        "shrinkage, which makes effects somewhat too large."
    ),
    solve=solve,
    repairs={
        "reliability": "Keep only reliable breakpoint samples",
        "ancestry": "Calibrate within ancestry",
        "orientation": "Adjust for the outer orientation",
        "sampling": "Weight by the sampling design",
        "libraries": "Remove shallow and multimapping expression measurements",
    },
    alternative="Dosages rescaled on held-out predictions, which undoes their shrinkage",
    simulate=simulate,
    handled=("odd_depth expression_panel.*",),
)
