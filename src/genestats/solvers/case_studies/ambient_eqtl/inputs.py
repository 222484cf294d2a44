"""The files of the ambient-eqtl case."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from genestats import ambient
from genestats.io import Role
from genestats.solvers.study import Study

BARCODE = Role("barcode", "id", ["cell_id", "cell", "cell_barcode", "droplet", "droplet_id", "id"])
TOTAL = Role("total_umi", "count", ["total_umis", "total_counts", "n_umi", "umi", "umis", "total"])
DONOR = Role("donor", "text", ["donor_id", "individual", "subject", "sample", "sample_id"])
GENOTYPE = Role("g", "number", ["genotype", "dosage", "allele_count", "gt"])


def read_inputs(
    study: Study, genes: list[str], covariates: Sequence[str]
) -> tuple[ambient.CountMatrix, ambient.CountMatrix, pd.DataFrame]:
    """Return the cells, the empty droplets, and the donors with ``g`` and their covariates."""
    counts = [Role(gene, "count") for gene in genes]
    table = study.table("cells", BARCODE, DONOR, TOTAL, *counts)
    cells = ambient.read_counts(table[["barcode", "donor", "total_umi", *genes]], genes=genes)
    table = study.table("empty_drops", BARCODE, TOTAL, *counts)
    empty = ambient.read_counts(table[["barcode", "total_umi", *genes]], genes=genes)
    traits = [Role(name, "any", ["gender"] if name == "sex" else []) for name in covariates]
    donors = study.table("donors", replace(DONOR, kind="id"), GENOTYPE, *traits).set_index("donor")
    return cells, empty, donors
