"""The files of the nested-inversion case."""

from functools import partial

import pandas as pd

from genestats import structural
from genestats.core import ColumnError, InputError, listing
from genestats.io import Role, roles_of
from genestats.solvers.study import Study

METRICS = roles_of(structural.find_unreliable_calls)
SAMPLE_NAMES, MARKER_NAMES = (
    roles_of(structural.read_tags)[name].synonyms for name in ("sample_id", "marker_id")
)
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


def read_samples(study: Study) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the cohort and the breakpoint panel, by sample."""
    cohort = study.table("cohort", SAMPLE, *CELL, *PERSON).set_index("sample_id").sort_index()
    panel = study.table("breakpoint_panel", SAMPLE, *PANEL).set_index("sample_id").sort_index()
    return cohort.astype({"sex": "category", "clinic_stratum": "category"}), panel


def read_markers(study: Study, cohort: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Return the cohort's tag dosages, and each marker's block."""
    blocks = study.table("marker_info", *MARKERS).set_index("marker_id")["panel_block"].sort_index()
    tags = study.read("tag_markers", partial(structural.read_tags, markers=blocks.index))
    if len(untagged := cohort.index.difference(tags.dosage.index)):
        raise InputError(f"tag_markers lacks {listing(untagged)}: add them, or leave them out.")
    return tags.dosage.loc[cohort.index].sort_index(axis=1), blocks


def read_design(study: Study) -> pd.DataFrame:
    """Return the sampling fraction of each cell of the design."""
    return study.table("sampling_design", *CELL, FRACTION)


def read_expression(study: Study, cohort: pd.DataFrame) -> pd.DataFrame:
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
    table = table.set_index("sample_id").astype(
        {"tissue_source": "category", "expr_batch": "category"}
    )
    return table.join(cohort[cohort.columns.difference(table.columns)])
