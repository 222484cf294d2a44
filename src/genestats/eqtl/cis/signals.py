"""After a cis scan: each eGene's independent signals, and its credible sets."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.batch import run_scan
from genestats.core.checks import Array, as_fractions, check_integer, check_level, listing
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.results import Result
from genestats.eqtl.cis.genes import Plan, lead_summary, run_tests
from genestats.eqtl.cis.scanning import CisScan
from genestats.eqtl.cis.windows import windows
from genestats.eqtl.models import CountModel, fit_null
from genestats.eqtl.study import Gene
from genestats.finemap.sweeps import FactoredLD, credible_sets, fit_effects
from genestats.genetics.genotypes.block import SITE_COLUMNS, Block

_SIGNAL_COLUMNS = ["gene", "rank", *SITE_COLUMNS, "estimate", "se", "nominal_pvalue", "pvalue"]
_SET_COLUMNS = ["gene", "credible_set", *SITE_COLUMNS, "pip", "size", "purity", "converged"]
_GENES_PER_TASK = 10


class IndependentSignals(Result):
    """The conditionally independent signals of each eGene.

    Attributes
    ----------
    table
        A row per signal: ``gene``, ``rank``, its lead variant, and that variant's ``estimate``,
        ``se`` and ``nominal_pvalue`` given the gene's other signals. ``pvalue`` allows for the
        search of the window.
    threshold
        The ``pvalue`` that makes a gene an eGene, which every signal passes.
    """

    table: pd.DataFrame
    threshold: float


class CredibleSets(Result):
    """The credible sets of each eGene.

    Attributes
    ----------
    table
        A row per variant of a set: ``gene``, ``credible_set``, the variant, its ``pip``, and the
        set's ``size`` and ``purity``.
    n_sets
        By eGene, those without a set included.
    """

    table: pd.DataFrame
    n_sets: pd.Series


@public
def independent_signals(
    scan: CisScan, *, fdr: float = 0.05, max_signals: int = 10, executor: Any = None
) -> IndependentSignals:
    """Find each eGene's independent signals, by forward and then backward regression.

    Lead variants join the covariates while the gene would still count as an eGene.
    Each is then sought again given all the others. The model and the permutations are the scan's.

    Returns
    -------
    IndependentSignals
        A row for each signal.

    References
    ----------
    Delaneau et al. (2017). Nature Communications 8, 15452.
    """
    passing = scan.egenes(fdr)["pvalue"]
    threshold = float(np.max([*passing, fdr * len(passing) / max(scan.genes["pvalue"].count(), 1)]))
    options = threshold, check_integer(max_signals, "max_signals")
    table = _for_egenes(_signals, scan, fdr, options, executor).reindex(columns=_SIGNAL_COLUMNS)
    return IndependentSignals(table=table, threshold=threshold, findings=scan.findings)


@public
def finemap_genes(
    scan: CisScan,
    *,
    fdr: float = 0.05,
    max_signals: int = 10,
    level: float = 0.95,
    min_purity: float = 0.5,
    executor: Any = None,
) -> CredibleSets:
    """Run SuSiE on the donors' own data, for every eGene of a scan.

    Counts are made linear around the fit with the lead variant. The options are those of
    `finemap.susie`.

    Returns
    -------
    CredibleSets
        A row for each variant of each set.

    References
    ----------
    Wang, Sarkar, Carbonetto and Stephens (2020). Journal of the Royal Statistical Society B 82,
    1273.
    """
    purity = float(as_fractions(min_purity, "min_purity"))
    options = check_integer(max_signals, "max_signals"), check_level(level), purity
    table = _for_egenes(_sets, scan, fdr, options, executor).reindex(columns=_SET_COLUMNS)
    findings = scan.findings
    if len(unsettled := table["gene"][~table.pop("converged").astype(bool)].unique()):
        message = f"SuSiE did not converge for {listing(unsettled)}."
        findings += [notice("not_converged", message, doubtful=True, genes=unsettled)]
    n_sets = table.groupby("gene")["credible_set"].nunique()
    n_sets = n_sets.reindex(scan.egenes(fdr).index, fill_value=0).rename("n_sets")
    return CredibleSets(table=table, n_sets=n_sets, findings=findings)


def _for_egenes(
    work: Callable[..., list[dict[str, Any]]],
    scan: CisScan,
    fdr: float,
    options: Any,
    executor: Any,
) -> pd.DataFrame:
    if scan._study is None:
        raise InputError("scan does not hold its inputs: pass the result of scan_cis itself.")
    chosen = scan.genes.index.isin(scan.egenes(fdr).index)
    chunks = scan._study.chunks(scan._places, _GENES_PER_TASK, chosen)
    shared = work, scan._plan, options
    table = run_scan(_each_gene, chunks, shared, executor=executor, label="eGenes")
    if table.empty:
        return table
    table = table.sort_values("gene", kind="stable", ignore_index=True)
    return table.assign(gene=scan.genes.index[table["gene"]])


def _each_gene(genes: list[Gene], shared: Any) -> pd.DataFrame:
    work, plan, options = shared
    return pd.DataFrame(
        {"gene": gene.number} | row
        for gene, block in windows(genes, plan.cohort, plan.window_bp)
        for row in work(
            gene, block.of_samples(plan.cohort.donor[~np.isnan(gene.values)]), plan, *options
        )
    )


def _signals(
    gene: Gene, block: Block, plan: Plan, threshold: float, most: int
) -> list[dict[str, Any]]:
    def best_given(rows: list[int]) -> dict[str, Any] | None:
        model = fit_null(gene, plan.cohort, block.centred(rows).T if rows else None)
        if isinstance(model, str) or not len((tests := run_tests(model, block, plan)).rows):
            return None
        summary = lead_summary(model, block, tests, plan) | {"row": tests.rows[tests.lead]}
        return summary if not rows or summary["pvalue"] <= threshold else None

    found: list[dict[str, Any]] = []
    while len(found) < most and (signal := best_given([each["row"] for each in found])):
        found.append(signal)
    rows = [each["row"] for each in found]
    again = [best_given(rows[:at] + rows[at + 1 :]) for at in range(len(rows) - 1)] + found[-1:]
    distinct = {each["row"]: each for each in again if each}
    return [each | {"rank": rank} for rank, each in enumerate(distinct.values(), 1)]


def _sets(
    gene: Gene, block: Block, plan: Plan, most: int, level: float, min_purity: float
) -> list[dict[str, Any]]:
    rows, genotypes, response, n = _linearised(gene, block, plan)
    unit = genotypes / np.linalg.norm(genotypes, axis=1, keepdims=True)
    z = unit @ response * np.sqrt((n - 1) / (response @ response))
    effects = fit_effects(
        z, FactoredLD(unit), np.full(len(z), -np.log(len(z))), n, min(most, len(z)), in_sample=True
    )
    sets = credible_sets(effects, FactoredLD(unit), pd.RangeIndex(len(z)), level, min_purity)
    pip = effects.pip
    return [
        block.variants.iloc[rows[at]].to_dict()
        | {"credible_set": number, "pip": pip[at], "size": each.size, "purity": each.purity}
        | {"converged": effects.converged}
        for number, each in enumerate(sets.itertuples(), 1)
        for at in each.variants
    ]


def _linearised(gene: Gene, block: Block, plan: Plan) -> tuple[Array, Array, Array, int]:
    """Return the testable rows, their adjusted dosages, the response, and the sample size left."""
    model: Any = fit_null(gene, plan.cohort)
    tests = run_tests(model, block, plan)
    if isinstance(model, CountModel):
        model = model.linearised_with(gene, block.centred(tests.rows[[tests.lead]])[0])
    return tests.rows, model.adjusted(block.centred(tests.rows)), model.residual, model.df + 2
