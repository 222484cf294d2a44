"""Ordinary calls of `eqtl`."""

import genestats as gs
from tests.api.studies import call

EXAMPLES = {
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
