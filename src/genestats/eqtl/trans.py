"""The trans scan: every gene against every variant, keeping only the strong pairs."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.batch import run_scan, spans
from genestats.core.checks import Array, check_integer, check_level
from genestats.core.errors import EstimationError
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.eqtl.cis.genes import TEST_COLUMNS
from genestats.eqtl.cis.scanning import scan_findings
from genestats.eqtl.models import CountModel, LinearModel, fit_null
from genestats.eqtl.study import Cohort, Expression, Gene, gene_places, prepare_study
from genestats.genetics import SummaryStats
from genestats.genetics.association.linear import score_block
from genestats.genetics.chromosomes import chromosome_names
from genestats.genetics.genotypes.block import Block
from genestats.genetics.genotypes.file import GenotypeSource, parts_of, read_block
from genestats.stats.linear import column_basis
from genestats.stats.tails import z_from_neg_log10

_PRODUCTS_AT_ONCE = 1 << 23
_SLACK = 0.8  # on the screen's z, which ignores a gene's own weights and missing donors


class TransScan(Result):
    """The pairs of a trans scan that passed its threshold.

    Attributes
    ----------
    sumstats
        A row per gene (``trait``) and variant, most significant first.
    status
        By gene.
    n_tests
        The variants times the genes that were tested, cis pairs included.
    """

    sumstats: SummaryStats
    status: pd.Series
    n_tests: int

    def to_frame(self) -> pd.DataFrame:
        """Return the pairs, with Benjamini and Hochberg's ``qvalue`` among all tests."""
        table = self.sumstats.table
        steps = table["pvalue"].to_numpy() * self.n_tests / np.arange(1, len(table) + 1)
        return table.assign(qvalue=np.minimum.accumulate(steps[::-1])[::-1].clip(max=1))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the pairs by the variant's position."""
        return self.sumstats.plot(ax)


@dataclass(frozen=True)
class _Plan:
    cohort: Cohort
    genes: list[Gene]
    fits: list[tuple[Array, float] | None]  # of counts: the native means and the dispersion
    screen: Array
    height: float
    cis_window_bp: int

    def model(self, at: int) -> LinearModel:
        model = fit_null(self.genes[at], self.cohort, known=self.fits[at])
        assert not isinstance(model, str)
        return model


@public
def scan_trans(
    bulk: Expression,
    genotypes: GenotypeSource,
    genes: pd.DataFrame | None = None,
    *,
    covariates: pd.DataFrame | None = None,
    n_expression_pcs: int | None = 0,
    max_pvalue: float = 1e-5,
    cis_window_bp: int = 5_000_000,
    min_maf: float = 0.05,
    min_expressing: int = 10,
    drop_ungenotyped: bool = False,
    adjust_pools: bool = True,
    chunk_size: int = 20_000,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> TransScan:
    """Test every variant against every gene, and keep the pairs at or under `max_pvalue`.

    All pairs are screened by one matrix product. Those near the threshold get the test of
    `scan_cis`. Reads that map to two genes make false pairs, which this does not filter.

    Parameters
    ----------
    genes, cis_window_bp
        With the genes' positions, pairs within this distance are left out.
    chunk_size
        Variants per task.
    bulk, genotypes, covariates, n_expression_pcs, min_maf, min_expressing
        As for `scan_cis`. Hidden factors can absorb a variant that moves many genes.
    drop_ungenotyped, adjust_pools, executor, checkpoint
        As for `scan_cis`.

    Returns
    -------
    TransScan
        The pairs that pass, and the number of tests.

    References
    ----------
    Shabalin (2012). Bioinformatics 28, 1353.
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
    study.require_donor_rows()
    names, cohort = study.table.columns, study.cohort
    places = None if genes is None else gene_places(genes, names)
    status, tested, fits, screen = pd.Series("ok", names, name="status"), [], [], []
    for gene in study.genes(np.arange(len(names)), places):
        if isinstance(model := fit_null(gene, cohort), str):
            status.iloc[gene.number] = model
            continue
        column = np.zeros(len(gene.values), np.float32)
        spread = np.sqrt(
            model.residual @ model.residual / (model.df + 1) * (model.root**2).sum() / len(column)
        )
        column[model.measured] = model.root * model.residual / spread
        tested.append(gene)
        screen.append(column)
        fits.append((model.native, model.dispersion) if isinstance(model, CountModel) else None)
    if not tested:
        raise EstimationError(
            f"No gene can be tested: the commonest status is '{status.mode()[0]}'."
        )
    height = -np.log10(check_level(max_pvalue, "max_pvalue"))
    width = check_integer(cis_window_bp, "cis_window_bp", minimum=0)
    plan = _Plan(cohort, tested, fits, np.array(screen), height, width)
    parts = parts_of(cohort.genotypes, check_integer(chunk_size, "chunk_size"))
    running = {"executor": executor, "checkpoint": checkpoint, "label": "trans scan"}
    rows = run_scan(_scan_part, parts, plan, **running).reindex(
        columns=["gene", "tally", *TEST_COLUMNS]
    )
    tally = sum((Counter(json.loads(text)) for text in rows["tally"].dropna()), Counter[str]())
    pairs = rows[rows["tally"].isna()].astype(dict.fromkeys(["gene", "position_bp", "n"], int))
    pairs = pairs.sort_values(["neg_log10_pvalue", "gene"], ascending=[False, True], kind="stable")
    findings = study.findings + scan_findings(study, status, tally)
    table = pairs[TEST_COLUMNS].assign(trait=names[pairs["gene"]])
    sumstats = SummaryStats(table=table, scale=study.scale, findings=findings)
    n_tests = tally["variants"] * len(tested)
    return TransScan(sumstats=sumstats, status=status, n_tests=n_tests, findings=findings)


def _scan_part(part: Any, plan: _Plan) -> pd.DataFrame:
    """Return a row with the part's tally, and then one for each pair that passes."""
    block = read_block(plan.cohort.genotypes, part)
    basis = column_basis(plan.cohort.design)
    information = score_block(block, basis, basis[:, :0]).information
    rows = np.flatnonzero((information > 0) & (block.maf >= plan.cohort.min_maf))
    # A score is a correlation, so it cannot be as large as the normal deviate of a tiny p-value.
    df, z = len(basis) - basis.shape[1], z_from_neg_log10(np.array(plan.height))
    least = _SLACK * np.sqrt(-df * np.expm1(-(z**2) / df))
    near = np.zeros((len(plan.genes), len(rows)), bool)
    for span in spans(len(rows), max(_PRODUCTS_AT_ONCE // len(plan.genes), 1)):
        unit = block.centred(rows[span], np.float32, information[rows[span]] ** -0.5)
        near[:, span] = np.abs(plan.screen @ unit.T) > least
    missing = int((block.n_samples - block.n_called).sum())
    tally = block.tally + Counter(variants=len(rows), missing_dosages=missing)
    frames = [pd.DataFrame({"tally": [json.dumps(tally)]})]
    chroms = chromosome_names(block.variants["chrom"], human=True)
    positions = block.variants["position_bp"].to_numpy()
    for at in np.flatnonzero(near.any(axis=1)):
        gene, here = plan.genes[at], rows[near[at]]
        is_cis = np.abs(positions[here] - gene.position_bp) <= plan.cis_window_bp
        here = here[~(is_cis & (chroms[here] == gene.chrom))]
        if (
            len(here)
            and (pairs := _pairs(plan.model(int(at)), block.take(here), plan.height)) is not None
        ):
            frames.append(pairs.assign(gene=gene.number))
    return pd.concat(frames, ignore_index=True)


def _pairs(model: LinearModel, block: Block, height: float) -> pd.DataFrame | None:
    block = model.by_row(block)
    tests = model.tests(block, refit_past=height)
    if not (kept := tests.height >= height).any():
        return None
    rows = tests.rows[kept]
    numbers = (
        block.mean[rows] / 2,
        tests.beta[kept],
        tests.se[kept],
        tests.height[kept],
        len(model.y),
    )
    return block.variants.iloc[rows].assign(**dict(zip(TEST_COLUMNS[-5:], numbers, strict=True)))
