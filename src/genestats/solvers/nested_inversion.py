"""The effect of a segment nested in an inversion on disease and on expression, per copy."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from genestats import stats, structural
from genestats.core import ColumnError, InputError, notice
from genestats.core.checks import counted, listing
from genestats.io import Role
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.lookalikes.nested_inversion import simulate
from genestats.solvers.study import Study
from genestats.structural import Gate
from genestats.structural.long_reads import ROLES as METRICS
from genestats.structural.readers import MARKER_NAMES, SAMPLE_NAMES, TAG_ROLES

SAMPLE = Role("sample_id", "id", SAMPLE_NAMES)
CELL = [
    Role("clinic_stratum", "text", ["stratum", "clinic_type", "clinic_level", "clinic"]),
    Role("recruitment_stream", "text", ["stream", "recruitment", "source"]),
    Role("ancestry_group", "text", ["ancestry", "population", "superpop", "pop"]),
    Role("age_band", "text", ["age_group", "age_bin", "age_category", "band"]),
    Role("case", "flag", ["case_status", "is_case", "status", "affected", "disease"]),
]
PERSON = [
    Role("age", "number", ["age_years", "age_yrs"]),
    Role("sex", "text", ["gender", "male", "female"]),
    *(Role(f"pc{k}", "number", [f"pc_{k}", f"ancestry_pc{k}", f"ev{k}"]) for k in (1, 2, 3)),
]
FRACTION = Role(
    "sample_fraction",
    "number",
    ["sampling_fraction", "fraction", "inclusion_prob", "probability", "sampling_prob"],
    content=lambda values: values.between(0, 1, inclusive="right").all(),
)
MARKERS = [
    Role("marker_id", "id", MARKER_NAMES),
    Role("panel_block", "text", ["block", "interval"]),
]
RELIABILITY = ["molecule_count", "mapq", "alignment_entropy", "pair_balance", "low_complexity"]
PANEL = [
    *(METRICS[name] for name in RELIABILITY),
    Role(
        "bp_alt_fraction",
        "number",
        ["alt_fraction", "alt_frac", "breakpoint_fraction"],
        missing=True,
    ),
    Role("copy_index", "number", ["copy_number", "copies", "segment_copy", "cn"], missing=True),
]
EXPRESSION = [
    Role("sample_id", "text", SAMPLE_NAMES),
    Role("gene_id", "text", ["gene", "gene_name", "symbol", "feature"], required=False),
    Role("log_expr", "number", ["expression", "expr", "value"], required=False, missing=True),
    Role("tissue_source", "text", ["tissue", "specimen"]),
    Role("expr_batch", "text", ["batch"]),
    Role("assay_depth", "number", ["depth", "library_size", "reads_millions"], missing=True),
    Role("unique_fraction", "number", ["unique", "uniquely_mapped", "uniq"], missing=True),
    Role("multimapper_fraction", "number", ["multimapper", "multimap", "multi"], missing=True),
    Role("gc_metric", "number", ["gc_content", "gc_bias", "gc_fraction", "gc"]),
]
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
    cohort = study.table("cohort", SAMPLE, *CELL, *PERSON).set_index("sample_id").sort_index()
    panel = study.table("breakpoint_panel", SAMPLE, *PANEL).set_index("sample_id").sort_index()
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

    blocks = study.table("marker_info", *MARKERS).set_index("marker_id")["panel_block"].sort_index()
    tags = study.read("tag_markers", partial(structural.read_tags, markers=blocks.index), TAG_ROLES)
    if len(untagged := cohort.index.difference(tags.dosage.index)):
        raise InputError(f"tag_markers lacks {listing(untagged)}: add them, or leave them out.")
    calibration = structural.calibrate_nested(
        tags.dosage.loc[cohort.index].sort_index(axis=1),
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
    cells = study.table("sampling_design", *CELL, FRACTION)
    sampling = stats.sampling_weights(cohort, cells, by=[role.name for role in CELL])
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

    rows, checked = _expression(study, cohort), study.repairs("libraries")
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
    expression = replace(genes.fits[genes.best].variant("segment"), scale="log fold change")
    doubts = []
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
    estimates = {"subhap_log_or": risk.variant("segment"), "expression_log_fc": expression}
    code = int(expression.estimate > 0 and risk.estimate["segment"] < 0)
    answer = {key: estimate.estimate for key, estimate in estimates.items()}
    answer |= {"n_calibrated_carriers": n_carriers, "target_support_code": code}
    return Conclusion(answer, estimates)


def _expression(study: Study, cohort: pd.DataFrame) -> pd.DataFrame:
    """Return a row per sample and gene, with the sample's covariates, from either layout."""
    table = study.table("expression_panel", *EXPRESSION)
    if "gene_id" not in table:
        known = [role.name for role in EXPRESSION if role.name in table and role.required]
        genes = table.drop(columns=known).select_dtypes("number").columns.difference(cohort.columns)
        if len(genes) > 1:
            table = table.rename(columns={"log_expr": "log_expr_unused"})
            table = table.melt(known, genes, "gene_id", "log_expr")
    if absent := [name for name in ("gene_id", "log_expr") if name not in table]:
        raise ColumnError(
            f"expression_panel needs a column for '{absent[0]}', or a column for each gene. "
            f"Name it with --column {absent[0]}=NAME."
        )
    table = table.dropna(subset="log_expr").sort_values(["gene_id", "sample_id"])
    table = table.set_index("sample_id")
    return table.join(cohort[cohort.columns.difference(table.columns)])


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
)
