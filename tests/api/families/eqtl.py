"""Ordinary calls of `eqtl`."""

from functools import cache

import numpy as np

import genestats as gs
from tests.api.studies import call


@cache
def _scan(s):
    return gs.eqtl.scan_cis(*s.cohort, n_permutations=50)


@cache
def _cells():
    return gs.eqtl.simulate_cells(n_donors=20, n_genes=40, cells_per_donor=20, contamination=[0.1])


def _few_genes(**options):
    cells, genotypes, genes, empty = _cells()
    return call(cells, genotypes, genes[:2], empty=empty, **options)


EXAMPLES = {
    "eqtl.NormalisedExpression": lambda s: call(values=np.log1p(s.cohort[0].counts)),
    "eqtl.finemap_genes": lambda s: call(_scan(s)),
    "eqtl.independent_signals": lambda s: call(_scan(s)),
    "eqtl.read_genes": lambda s: call(s.phenotype_bed.iloc[:, :4]),
    "eqtl.scan_cells": lambda s: _few_genes(cell_type=None, markers=["gene40"], n_permutations=0),
    "eqtl.scan_cis/linear": lambda s: call(
        np.log1p(s.cohort[0].counts), *s.cohort[1:], n_permutations=0
    ),
    "eqtl.scan_interactions": lambda s: call(*s.cohort, modifier=s.cohort_covariates["age"]),
    "eqtl.scan_trans": lambda s: call(*s.cohort[:2], max_pvalue=0.01),
    "eqtl.simulate_cells": lambda s: call(n_donors=6, n_genes=40, cells_per_donor=3),
    "eqtl.Pseudobulk": lambda s: call(counts=s.cohort[0].counts, depth=s.cohort[0].depth),
    "eqtl.call_states": lambda s: call(s.monocytes.cells, high=["IFI6", "ISG15"], low=["LST1"]),
    "eqtl.expression_pcs": lambda s: call(s.cohort[0], 2),
    "eqtl.find_technical_group": lambda s: call(
        s.donors["age"] / 1000 + (s.donors["g"] > 0), s.donors["g"]
    ),
    "eqtl.fit": lambda s: call(
        gs.eqtl.pseudobulk(s.monocytes.cells),
        "CXCL10",
        s.donors["g"],
        covariates=s.donors[["age", "sex"]],
    ),
    "eqtl.fit_interaction": lambda s: call(
        gs.eqtl.pseudobulk(s.monocytes.cells, state=s.activated),
        "CXCL10",
        s.donors["g"],
        covariates=s.donors[["age"]],
    ),
    "eqtl.pseudobulk": lambda s: call(
        s.monocytes.cells, s.monocytes.cells.cells["donor"], where=s.activated
    ),
    "eqtl.read_expression": lambda s: call(s.phenotype_bed, depth=s.cohort[0].depth),
    "eqtl.scan_cis": lambda s: call(*s.cohort, covariates=s.cohort_covariates, n_permutations=50),
    "eqtl.simulate": lambda s: call(n_donors=5, cells_per_donor=(8, 12)),
    "eqtl.simulate_cohort": lambda s: call(n_donors=20, n_genes=2, variants_per_gene=3),
}

COMMANDS = {
    "eqtl scan": lambda s: [s.file("counts.bed", s.phenotype_bed), s.vcf, "--n-permutations", 50],
}

RESTORING_OPTIONS = {"eqtl.scan_cis": {"method": "score"}}
RESTORING_FLAGS = {"eqtl scan": ["--method", "score"]}
