"""The files of the founder-qtl case."""

import re
from dataclasses import replace

import pandas as pd

from genestats import qtl
from genestats.io import Role, roles_of
from genestats.solvers.study import Study

MAP_ROLES = roles_of(qtl.make_cross)
FOUNDER_ROLES = (
    replace(MAP_ROLES["marker_id"], kind="text", required=False),
    Role("founder", "text", ["founder_id", "parent", "strain", "haplotype"], required=False),
    Role("allele", "any", ["genotype", "geno", "call", "value"], required=False, missing=True),
)
PHENOTYPE_ROLES = (
    Role(
        "sample_id",
        "id",
        ["sample", "id", "line", "line_id", "ril", "ril_id", "individual", "strain", "iid"],
        content=lambda column: column.dtype.kind == "O" and column.is_unique,
    ),
    Role(
        "y",
        "number",
        ["trait", "phenotype", "pheno", "value", "response", "outcome", "measurement"],
        content=lambda column: (column % 1 > 0).mean() > 0.5,
        missing=True,
    ),
    Role(
        "batch",
        "text",
        ["batch_id", "block", "plate", "run", "cohort", "group", "site", "experiment"],
        content=lambda column: 1 < column.nunique() <= len(column) / 10,
        missing=True,
    ),
)
# Such as F3, founder_F3, parent3 and F3_allele.
_NUMBERED = re.compile(r"(?i)(?:.*[\W_])?(?:f|founder|parent|p|allele|hap|)(\d+)(?:[\W_]\D*)?")


def read_inputs(study: Study, switch_rate: float) -> tuple[qtl.Cross, pd.Series, pd.Series]:
    """Return the cross, and each line's trait and batch."""
    markers, founders = study.table("markers", *MAP_ROLES.values()), _founders(study)
    lines = study.table("phenotypes", *PHENOTYPE_ROLES).set_index("sample_id")
    trait, batch = lines["y"], lines["batch"].astype("category")
    cross = qtl.make_cross(
        study.path("ril_genotypes"),
        markers,
        founders=founders,
        design="general",
        switch_rate=switch_rate,
    )
    return cross, trait, batch


def _founders(study: Study) -> pd.DataFrame:
    """Return the founders' calls. Numbered founders become F1, F2 and so on, as in the task."""
    table = study.table("founders", *FOUNDER_ROLES)
    long = {"marker_id", "founder", "allele"} <= set(table)
    if long and not table.duplicated(["marker_id", "founder"]).any():
        table = table.pivot(index="marker_id", columns="founder", values="allele").reset_index()
    numbers = {name: int(found[1]) for name in table if (found := _NUMBERED.fullmatch(name))}
    first = min(numbers.values(), default=1)
    if first <= 1 and sorted(numbers.values()) == list(range(first, first + len(numbers))):
        table = table.rename(columns={name: f"F{n - first + 1}" for name, n in numbers.items()})
    return table.sort_index(axis=1)
