"""The work of a cis scan on one chunk of genes."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array
from genestats.eqtl.cis.permutations import permutation_pvalues
from genestats.eqtl.cis.windows import windows
from genestats.eqtl.models import CountModel, LinearModel, Tests, fit_null
from genestats.eqtl.study import Cohort, Gene
from genestats.genetics.genotypes.block import SITE_COLUMNS, Block
from genestats.stats import acat

GENE_COLUMNS = [
    *("status", "n", "n_variants", *SITE_COLUMNS, "estimate", "se", "dispersion"),
    *("nominal_pvalue", "permutation_pvalue", "acat_pvalue", "pvalue"),
]
TEST_COLUMNS = [*SITE_COLUMNS, "effect_allele_frequency", "beta", "se", "neg_log10_pvalue", "n"]


@dataclass(frozen=True)
class Plan:
    """A cohort, and how to scan it."""

    cohort: Cohort
    window_bp: int
    permutations: Array
    method: str
    max_pvalue: float


def scan_genes(genes: list[Gene], plan: Plan) -> pd.DataFrame:
    """Return a row for each test. A gene's first row also holds its summary, as JSON.

    A gene without tests has one row, with no variant.
    """
    tally: Counter[str] = Counter()
    parts = []
    for gene, block in windows(genes, plan.cohort, plan.window_bp, tally):
        summary, tests = _scan_gene(gene, block, plan)
        summary["tally"], n_rows = dict(tally), len(tests["beta"])
        tally.clear()
        summaries = np.full(n_rows, None)
        summaries[0] = json.dumps(summary, default=lambda value: value.item())
        parts.append(tests | {"gene": np.full(n_rows, gene.number), "summary": summaries})
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return pd.DataFrame(columns, copy=False)


def lead_summary(model: LinearModel, block: Block, tests: Tests, plan: Plan) -> dict[str, Any]:
    """Return the lead variant, its effect, and the p-values of the gene."""
    lead, heights = tests.lead, tests.height
    summary = {name: block.variants[name].iat[tests.rows[lead]] for name in SITE_COLUMNS}
    estimate, se = tests.beta[lead], tests.se[lead]
    if isinstance(model, CountModel):
        summary["dispersion"] = model.dispersion
        if plan.method == "score":
            (estimate,), (se,) = model.refitted(block.centred(tests.rows[[lead]]))
            heights = model.correlation_height(tests.score)
    summary |= {"estimate": estimate, "se": se, "nominal_pvalue": 10 ** -tests.height[lead]}
    summary["pvalue"] = summary["acat_pvalue"] = acat(10**-heights)
    if len(plan.permutations):
        pvalues = permutation_pvalues(model, block, tests, plan.permutations)
        summary["permutation_pvalue"], summary["pvalue"] = pvalues
    return summary


def run_tests(model: LinearModel, block: Block, plan: Plan) -> Tests:
    """Test a block by the plan's method."""
    plain = isinstance(model, CountModel) and plan.method == "score"
    return model.score_tests(block) if plain else model.tests(block)  # type: ignore[attr-defined]


def _scan_gene(gene: Gene, block: Block, plan: Plan) -> tuple[dict[str, Any], dict[str, Array]]:
    n = int((~np.isnan(gene.values)).sum())
    summary: dict[str, Any] = {"n": n, "n_variants": 0, "n_in_window": len(block)}
    model = fit_null(gene, plan.cohort) if len(block) else "no_variants"
    if isinstance(model, str):
        return summary | {"status": model}, _no_tests()
    block = model.by_row(block)
    tests = run_tests(model, block, plan)
    if not len(tests.rows):
        return summary | {"status": "no_variants"}, _no_tests()
    summary |= {"status": "ok", "n_variants": len(tests.rows)}
    kept = 10**-tests.height <= plan.max_pvalue
    kept[tests.lead] = True
    rows = tests.rows[kept]
    table = {name: block.variants[name].to_numpy()[rows] for name in SITE_COLUMNS}
    numbers = block.mean[rows] / 2, tests.beta[kept], tests.se[kept], tests.height[kept]
    table |= dict(zip(TEST_COLUMNS[-5:], (*numbers, np.full(len(rows), n)), strict=True))
    return summary | lead_summary(model, block, tests, plan), table


def _no_tests() -> dict[str, Array]:
    row = {name: np.array([None]) for name in SITE_COLUMNS}
    row |= {name: np.array([np.nan]) for name in TEST_COLUMNS[-5:]}
    return row | {"position_bp": np.array([-1]), "n": np.array([0])}
