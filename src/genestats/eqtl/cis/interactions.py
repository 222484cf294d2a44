"""Scans for variants whose effect depends on a covariate, or on the state of the cells."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.batch import run_scan, spans
from genestats.core.checks import Array, as_fractions, check_integer
from genestats.core.errors import InputError
from genestats.core.plotting import Axes, manhattan
from genestats.core.results import Result
from genestats.eqtl.cis.scanning import no_variants_near, scan_findings
from genestats.eqtl.cis.windows import windows
from genestats.eqtl.donors import donor_design
from genestats.eqtl.models import CountModel, LinearModel, fit_null
from genestats.eqtl.study import Cohort, Expression, Gene, Study, gene_places, prepare_study
from genestats.genetics.genotypes.block import SITE_COLUMNS, Block
from genestats.genetics.genotypes.file import GenotypeSource
from genestats.stats import acat, qvalues
from genestats.stats.linear import column_basis

_NUMBERS = ["genotype_estimate", "estimate", "se", "nominal_pvalue"]
_TEST_COLUMNS = ["gene", *SITE_COLUMNS, "term", *_NUMBERS]
_VARIANTS_AT_ONCE = 256


class InteractionScan(Result):
    """The results of an interaction scan.

    Attributes
    ----------
    genes
        A row per gene: its status, its best test, ACAT's ``pvalue`` over all, and a ``qvalue``.
    tests
        A row per gene, variant and ``term``. ``genotype_estimate`` is the effect per allele where
        the covariate is 0, or in the first state. ``estimate`` is its change per unit of the term.
    """

    genes: pd.DataFrame
    tests: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw every test by position."""
        tests = self.tests
        return manhattan(tests["chrom"], tests["position_bp"], tests["nominal_pvalue"], ax)


@dataclass(frozen=True)
class _Plan:
    cohort: Cohort
    modifiers: Array
    window_bp: int
    max_pvalue: float


@public
def scan_interactions(
    bulk: Expression,
    genotypes: GenotypeSource,
    genes: pd.DataFrame,
    *,
    modifier: pd.Series | None = None,
    covariates: pd.DataFrame | None = None,
    n_expression_pcs: int | None = 0,
    window_bp: int = 1_000_000,
    min_maf: float = 0.05,
    min_expressing: int = 10,
    max_pvalue: float = 1.0,
    drop_ungenotyped: bool = False,
    adjust_pools: bool = True,
    chunk_size: int = 50,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> InteractionScan:
    """Test whether each nearby variant's effect changes with a covariate or with cell state.

    Normalised expression with a row per donor gets least squares, as in tensorQTL. Counts are made
    linear around the fit with the gene's lead variant. For counts, and wherever a donor has several
    rows, the test is a score test with a variance from the donors' own contributions.

    Parameters
    ----------
    bulk
        With a row per donor and state, from ``pseudobulk(..., state=...)``, each state is compared
        with the first in sorted order.
    modifier
        Otherwise, the covariate by donor: numbers, or labels. It joins the covariates.
    genotypes, genes, covariates, n_expression_pcs, window_bp, min_maf, min_expressing
        As for `scan_cis`. Interactions of rare alleles rest on a few donors, hence the default.
    max_pvalue, drop_ungenotyped, adjust_pools, chunk_size, executor, checkpoint
        As for `scan_cis`.

    Returns
    -------
    InteractionScan
        A row for each gene, and one for each test.

    References
    ----------
    Taylor-Weiner et al. (2019). Genome Biology 20, 228.
    Boos (1992). The American Statistician 46, 327.
    """
    study = prepare_study(
        bulk,
        genotypes,
        covariates=covariates,
        n_expression_pcs=n_expression_pcs,
        adjust_pools=adjust_pools,
        min_maf=min_maf,
        min_expressing=min_expressing,
        drop_ungenotyped=drop_ungenotyped,
    )
    modifiers, findings = _modifiers(study, modifier)
    design = column_basis(np.column_stack([study.cohort.design, modifiers]))
    fields: dict[str, Any] = vars(study.cohort) | {"design": design}
    plan = _Plan(
        cohort=Cohort(**fields),
        modifiers=modifiers.to_numpy(),
        window_bp=check_integer(window_bp, "window_bp"),
        max_pvalue=float(as_fractions(max_pvalue, "max_pvalue")),
    )
    places = gene_places(genes, study.table.columns)
    running = {"executor": executor, "checkpoint": checkpoint, "label": "interaction scan"}
    rows = run_scan(_scan_genes, study.chunks(places, chunk_size), plan, **running)
    rows = rows.sort_values(["gene", "nominal_pvalue"], kind="stable", ignore_index=True)
    about = pd.DataFrame(map(json.loads, rows["summary"].dropna()), places.index.rename("gene"))
    if not about["n_in_window"].any():
        raise no_variants_near(study, window_bp)
    rows = rows.reindex(columns=_TEST_COLUMNS).astype({"position_bp": "Int64"})
    rows["term"] = rows["term"].map(dict(enumerate(modifiers.columns)))
    rows["gene"] = places.index[rows["gene"]]
    best = rows.drop_duplicates("gene").set_index("gene")
    table = about[["status", "n", "n_variants"]].join(best).join(about["pvalue"].astype(float))
    table["qvalue"] = qvalues(table["pvalue"], method="storey")
    tally = sum(map(Counter, about["tally"]), Counter[str]())
    noticed = study.findings + findings + scan_findings(study, table["status"], tally)
    tests = rows.dropna(subset="variant_id").reset_index(drop=True)
    return InteractionScan(genes=table, tests=tests, findings=noticed)


def _modifiers(study: Study, modifier: pd.Series | None) -> tuple[pd.DataFrame, list[Any]]:
    index = study.table.index[study.rows]
    if (index.nlevels > 1) == (modifier is not None):
        raise InputError("Give either modifier=, or a pseudobulk made with state=, but not both.")
    findings: list[Any] = []
    if modifier is None:
        states = pd.Series(index.get_level_values(1))
        columns = pd.get_dummies(states, dtype=float).iloc[:, 1:].rename(columns="state[{}]".format)
    else:
        named = pd.DataFrame({getattr(modifier, "name", None) or "modifier": modifier})
        columns, findings = donor_design(named, study.expression.donors[study.rows])
        columns = columns.iloc[:, 1:]
    if not columns.shape[1] or not (columns.std() > 0).all():
        raise InputError("The modifier, or the state, is the same in all donors.")
    return columns, findings


def _scan_genes(genes: list[Gene], plan: _Plan) -> pd.DataFrame:
    tally: Counter[str] = Counter()
    frames = []
    for gene, block in windows(genes, plan.cohort, plan.window_bp, tally):
        model = fit_null(gene, plan.cohort) if len(block) else "no_variants"
        tests = pd.DataFrame() if isinstance(model, str) else _tests(gene, model, block, plan)
        summary: dict[str, Any] = {"status": model if isinstance(model, str) else "no_variants"}
        summary |= {"n": len(set(plan.cohort.donor[~np.isnan(gene.values)])), "n_variants": 0}
        summary |= {"n_in_window": len(block), "tally": dict(tally), "pvalue": None}
        tally.clear()
        if len(tests):
            pvalues = tests["nominal_pvalue"]
            summary |= {
                "status": "ok",
                "n_variants": tests.index.nunique(),
                "pvalue": acat(pvalues),
            }
            tests = tests[pvalues <= max(plan.max_pvalue, pvalues.min())]
        else:
            tests = pd.DataFrame({"nominal_pvalue": [np.nan]})
        summaries = [json.dumps(summary)] + [None] * (len(tests) - 1)
        frames.append(tests.assign(gene=gene.number, summary=summaries))
    return pd.concat(frames, ignore_index=True)


def _tests(gene: Gene, model: LinearModel, block: Block, plan: _Plan) -> pd.DataFrame:
    block = model.by_row(block)
    main = model.tests(block)
    if not len(main.rows):
        return pd.DataFrame()
    donor = plan.cohort.donor[model.measured]
    robust = isinstance(model, CountModel) or len(set(donor)) < len(donor)
    by_donor = sparse.csr_array((np.ones(len(donor)), (np.arange(len(donor)), donor)))
    if isinstance(model, CountModel):
        model = model.linearised_with(gene, block.centred(main.rows[[main.lead]])[0])
    modifiers = plan.modifiers[model.measured].T
    parts = [
        _fit_terms(model, block.centred(main.rows[span]), modifiers, by_donor if robust else None)
        for span in spans(len(main.rows), _VARIANTS_AT_ONCE)
    ]
    numbers = np.concatenate(parts).reshape(-1, len(_NUMBERS))
    rows = np.repeat(main.rows, len(modifiers))
    tests = block.variants.iloc[rows].set_axis(rows)
    tests = tests.assign(term=np.resize(np.arange(len(modifiers)), len(rows)))
    return tests.assign(**dict(zip(_NUMBERS, numbers.T, strict=True))).dropna(subset="se")


def _fit_terms(model: LinearModel, dosages: Array, modifiers: Array, by_donor: Any) -> Array:
    """Return variants by terms by `_NUMBERS`."""
    design = model.adjusted(np.stack([dosages, *(dosages * each for each in modifiers)], axis=1))
    gram, size = design @ design.transpose(0, 2, 1), design.shape[1]
    scale = np.prod(np.einsum("vjj->vj", gram), axis=1)
    singular = ~(np.linalg.det(gram) > 1e-8 * scale)
    gram[singular] = np.eye(size)
    inverse = np.linalg.inv(gram)
    influence = inverse @ design  # of each row on each estimate
    beta = influence @ model.residual
    left = model.residual - np.einsum("vj,vjn->vn", beta, design)
    unit_variance, df = np.einsum("vjj->vj", inverse), model.df - size + 1
    if by_donor is None:
        se = np.sqrt(unit_variance * (left**2).sum(axis=1, keepdims=True) / df)
        pvalue = 2 * special.stdtr(df, -np.abs(beta / se))
    else:
        # Without a term, the residuals regain that term's own part of the fit.
        without = left[:, None] + (beta / unit_variance)[..., None] * influence
        shares = (influence * without).reshape(-1, len(model.y)) @ by_donor
        spare = len(model.y) / df
        se = np.sqrt((shares**2).sum(axis=1).reshape(beta.shape) * spare)
        pvalue = 2 * special.ndtr(-np.abs(beta / se))
    se[singular] = np.nan
    main = np.broadcast_to(beta[:, :1], beta.shape)
    return np.stack([main, beta, se, pvalue], axis=2)[:, 1:]
