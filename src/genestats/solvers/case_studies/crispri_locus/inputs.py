"""The files of the crispri-locus case."""

import pandas as pd

from genestats import screens
from genestats.io import Role, roles_of
from genestats.solvers.study import Study


def _few_labels(values: pd.Series) -> bool:
    return values.dtype.kind not in "iuf" and 1 < values.nunique() <= len(values) / 2


def _guide_labels(values: pd.Series) -> bool:
    return values.dtype.kind not in "iuf" and values.nunique() > len(values) / 2


def _expression(role: str, gene: str) -> Role:
    return Role(role, "number", [f"expr_rel_{gene}", f"{gene}_rel_expr", gene], missing=True)


_GUIDE_NAMES = roles_of(screens.read_time_course)["guide"].synonyms
_GUIDE = Role("guide", "id", _GUIDE_NAMES, content=_guide_labels)
_RETESTED = Role("guide", "text", _GUIDE_NAMES, content=_guide_labels)
_TARGET = Role("target", "text", ["nominal_target", "target_gene", "gene"], missing=True)
_GC = Role("gc", "fraction", ["guide_gc_frac", "gc_frac", "gc_fraction"], missing=True)
_DISTANCE = Role("distance_bp", "number", ["dist_lnc_tss_bp", "dist_lnc", "lnc_tss"], missing=True)
_PLATE = Role("plate", "text", ["plate_id", "assay_plate", "batch", "run"], content=_few_labels)
_GROWTH = Role(
    "growth",
    "number",
    ["growth_lfc", "lfc", "log2fc", "logfc", "l2fc", "log2_fold_change", "fold_change", "fitness"],
    content=lambda values: (values % 1 != 0).any() and (values < 0).any(),
    missing=True,
)
_OVERLAP = Role("overlap", "fraction", ["major_isoform_overlap"], missing=True)
_EFFICIENCY = Role("efficiency", "fraction", ["knockdown_efficiency", "knockdown"], missing=True)


def read_inputs(
    study: Study, lncrna: str, neighbour: str
) -> tuple[pd.DataFrame, screens.TimeCourse, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the guides, their counts, their knockdown, their retests and the CasRx guides."""
    guides = study.table("guide_map", _GUIDE, _TARGET, _GC, _DISTANCE).set_index("guide")
    course = study.read("crispri_counts", screens.read_time_course)
    roles = _expression("lncrna_expression", lncrna), _expression("neighbour_expression", neighbour)
    expression = study.table("local_expression", _GUIDE, *roles).set_index("guide")
    retests = study.table("guide_followup", _RETESTED, _PLATE, _GROWTH).set_index("guide")
    casrx = study.table("casrx_followup", _PLATE, _OVERLAP, _EFFICIENCY, _GROWTH)

    # Non-targeting guides are known by their label, or by all having the same placeholder site.
    sites = guides.groupby("target", dropna=False)["distance_bp"]
    placeless = (sites.transform("nunique") <= 1) & (sites.transform("size") > 2)
    is_control = screens.find_controls(guides["target"]) | placeless
    return guides.assign(is_control=is_control), course, expression, retests, casrx
