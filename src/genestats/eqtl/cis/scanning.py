"""The cis scan: every gene against the variants near its start."""

import contextlib
import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.batch import stream_scan
from genestats.core.checks import (
    Seed,
    as_fractions,
    check_choice,
    check_integer,
    check_level,
    check_size,
    counted,
    listing,
)
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import GREY, Axes
from genestats.core.results import Result
from genestats.eqtl.cis.genes import GENE_COLUMNS, TEST_COLUMNS, Plan, scan_genes
from genestats.eqtl.cis.permutations import draw_permutations
from genestats.eqtl.study import Expression, Study, gene_places, prepare_study
from genestats.genetics import SummaryStats, plot_region
from genestats.genetics.genotypes.file import GenotypeSource, chromosomes_of, findings_of
from genestats.genetics.sumstats.data import adopt_sumstats, sumstats_writer
from genestats.stats import qvalues

_MOST_TESTS_HELD = 50_000_000
_NO_INPUTS: Any = None


class CisScan(Result):
    """The results of a cis scan.

    Attributes
    ----------
    genes
        A row per gene: status, donors and variants used, the lead variant with its refitted
        ``estimate`` and ``se``, and the gene's p-values. ``pvalue`` is the beta approximation's,
        or without permutations ACAT's; ``qvalue`` is Storey's.
    sumstats
        A row per gene (``trait``) and variant. For counts, ``beta`` and ``se`` are those of the
        full fit wherever p < 0.001 and for each lead. Elsewhere they are its first Newton step.
    """

    genes: pd.DataFrame
    sumstats: SummaryStats
    _study: Study = _NO_INPUTS
    _plan: Plan = _NO_INPUTS
    _places: pd.DataFrame = _NO_INPUTS

    def egenes(self, fdr: float = 0.05) -> pd.DataFrame:
        """Return the rows of `genes` that pass a false discovery rate, best first."""
        return self.genes[self.genes["qvalue"] <= check_level(fdr, "fdr")].sort_values("pvalue")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw every test by position."""
        return self.sumstats.plot(ax)

    def plot_gene(self, gene: str, ax: Axes | None = None) -> Axes:
        """Draw all of one gene's tests, coloured by LD with its lead variant."""
        tested = self.genes.index[self.genes["status"] == "ok"]
        number = self.genes.index.get_loc(check_choice(gene, tested, "gene"))
        plan = replace(self._plan, permutations=self._plan.permutations[:0], max_pvalue=1.0)
        tests = scan_genes(self._study.genes(np.array([number]), self._places), plan)
        stats = SummaryStats(table=tests[TEST_COLUMNS].drop_duplicates("variant_id"))
        ax = plot_region(stats, plan.cohort.genotypes, ax, trait=gene)
        ax.axvline(self._places["position_bp"].iloc[number] / 1e6, color=GREY, linewidth=0.8)
        return ax


@public
def scan_cis(
    bulk: Expression,
    genotypes: GenotypeSource,
    genes: pd.DataFrame,
    *,
    covariates: pd.DataFrame | None = None,
    n_expression_pcs: int | None = 0,
    window_bp: int = 1_000_000,
    min_maf: float = 0.01,
    min_expressing: int = 10,
    n_permutations: int = 1000,
    max_pvalue: float = 1.0,
    drop_ungenotyped: bool = False,
    method: str = "saddlepoint",
    adjust_pools: bool = True,
    sumstats_file: PathLike | None = None,
    rng: Seed = 0,
    chunk_size: int = 50,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> CisScan:
    """Test each gene's nearby variants, streaming the genotypes. Donors must be unrelated.

    Counts get a negative-binomial model, with native depth as offset and any ambient counts in the
    mean. Normalised expression gets a linear model. A gene's p-value compares its best variant with
    the best under permutations of the residuals, smoothed by a beta fit (Ongen et al. 2016).

    Parameters
    ----------
    bulk
        A `Pseudobulk` of raw counts; or normalised values, as `NormalisedExpression` or a
        DataFrame of donors by genes. A missing value leaves that donor out for that gene.
    genotypes
        A path, `Genotypes`, or the result of `open_genotypes`. They are matched by id, and a
        missing dosage takes the variant's mean.
    genes
        Indexed by gene, with ``chrom`` and ``position_bp``, the transcription start.
    covariates
        By donor.
    n_expression_pcs
        How many of `expression_pcs` to add to them; None for those above the noise.
    window_bp
        The distance on each side of the start.
    min_maf
        The lowest minor-allele frequency. Variants that do not vary are never tested.
    min_expressing
        A gene seen in fewer donors gets the status "low_count".
    n_permutations
        0 leaves only ACAT.
    max_pvalue
        Keep in `sumstats` only the tests at or under this, and each gene's lead, to save memory.
    drop_ungenotyped
        Leave out donors without genotypes, which are otherwise an error.
    method
        For counts. "saddlepoint" gives p-values that hold for rare variants, and refits the
        variants that matter. "score" gives the plain score test, as jaxQTL does, with the first
        Newton step as each effect.
    adjust_pools
        Where the cells came from several pools, give each its own level of expression.
    sumstats_file
        Write the tests here as they are made, gene by gene in genome order. `sumstats` then holds
        only each gene's lead, so that memory does not grow with the number of tests.
    rng
        Seeds the permutations.
    chunk_size, executor, checkpoint
        Genes per task, where to run the tasks, and a folder to keep them in and resume from.

    Returns
    -------
    CisScan
        A row for each gene, and summary statistics of every test.

    References
    ----------
    Ongen et al. (2016). Bioinformatics 32, 1479.
    Liu and Xie (2020). Journal of the American Statistical Association 115, 393.
    Dey, Schmidt, Abecasis and Lee (2017). American Journal of Human Genetics 101, 37.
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
    plan = Plan(
        cohort=study.cohort,
        window_bp=check_integer(window_bp, "window_bp"),
        permutations=draw_permutations(n_permutations, len(study.rows), rng),
        method=check_choice(method, ("saddlepoint", "score"), "method"),
        max_pvalue=float(as_fractions(max_pvalue, "max_pvalue")),
    )
    places, noticed = gene_places(genes, study.table.columns), list[Finding]()
    running = {"executor": executor, "checkpoint": checkpoint, "findings": noticed}
    chunks = study.chunks(places, chunk_size)
    frames = stream_scan(scan_genes, chunks, plan, label="cis scan", revision=2, **running)
    writing = contextlib.nullcontext() if sumstats_file is None else sumstats_writer(sumstats_file)
    with writing as write:
        summaries, tests = _gather(frames, study, write)
        if not summaries["n_in_window"].any():
            raise no_variants_near(study, window_bp)
    table = summaries.reindex(columns=GENE_COLUMNS).set_axis(places.index.rename("gene"))
    table = table.astype({"position_bp": "Int64"} | dict.fromkeys(GENE_COLUMNS[-7:], float))
    table["qvalue"] = qvalues(table["pvalue"], method="storey")
    tally = sum(map(Counter, summaries["tally"]), Counter[str]())
    findings = study.findings + noticed + scan_findings(study, table["status"], tally)
    return CisScan(
        genes=table,
        sumstats=adopt_sumstats(tests, scale=study.scale, findings=findings),
        findings=findings,
        _study=study,
        _plan=plan,
        _places=places,
    )


def no_variants_near(study: Study, window_bp: int) -> InputError:
    """Describe genes and genotypes that do not meet."""
    return InputError(
        f"No gene has a variant within {window_bp:,} bp. The variants are on "
        f"{listing(chromosomes_of(study.cohort.genotypes))}: check the chromosomes and the genome "
        "build."
    )


def scan_findings(study: Study, statuses: pd.Series, tally: Counter[str]) -> list[Finding]:
    """Report what was noticed in the genotypes, and the genes that were not tested."""
    findings = list(findings_of(study.cohort.genotypes, tally))
    if n_missing := tally["missing_dosages"]:
        message = f"Set {counted(n_missing, 'missing dosage')} to the variant's mean."
        findings.append(notice("missing_dosages", message, "imputed", n=n_missing))
    for status, n in statuses[statuses != "ok"].value_counts().sort_index().items():
        message = f"{counted(n, 'gene')} not tested, with status '{status}'."
        findings.append(notice(status, message, "dropped", n=n))
    return findings


def _gather(
    frames: Iterable[pd.DataFrame], study: Study, write: Callable[[SummaryStats], None] | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the genes' summaries and the tests to hold, both in the genes' own order."""
    summaries: dict[int, Any] = {}
    held, n_held, names = [], 0, study.table.columns
    for frame in frames:
        first = frame[frame["summary"].notna()]
        summaries |= dict(zip(first["gene"], map(json.loads, first["summary"]), strict=True))
        tests = frame.loc[frame["n"] > 0, ["gene", *TEST_COLUMNS]]
        tests["trait"] = names.to_numpy()[tests["gene"]]
        if write is not None and len(tests):
            write(adopt_sumstats(tests.drop(columns="gene"), scale=study.scale))
            heights = tests["neg_log10_pvalue"].round(9)
            tests = tests.loc[heights.groupby(tests["gene"]).idxmax()]
        n_held += len(tests)
        remedy = "lower max_pvalue, or write them with sumstats_file="
        check_size(n_held, _MOST_TESTS_HELD, "tests in memory", remedy)
        held.append(tests)
    tests = pd.concat([part for part in held if len(part)] or held[:1], ignore_index=True)
    if write is not None and not n_held:
        write(adopt_sumstats(tests.drop(columns="gene"), scale=study.scale))
    if not tests["gene"].is_monotonic_increasing:
        tests = tests.sort_values("gene", kind="stable")
    del tests["gene"]
    return pd.DataFrame([summaries[number] for number in range(len(names))]), tests
