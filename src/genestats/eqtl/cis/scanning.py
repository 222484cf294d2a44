"""The cis scan: every gene against the variants near its start."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import indexed_by_ids
from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.batch import run_scan, spans
from genestats.core.checks import (
    Seed,
    as_floats,
    as_fractions,
    check_columns,
    check_integer,
    check_unique,
    counted,
    listing,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.eqtl.cis.genes import Gene, Shared, scan_genes
from genestats.eqtl.data import Pseudobulk
from genestats.eqtl.donors import donor_design
from genestats.genetics import Genotypes, SummaryStats
from genestats.genetics.chromosomes import chromosome_names
from genestats.stats import qvalues
from genestats.stats.design import orthonormalise

_VARIANT_LABELS = ["variant_id", "chrom", "position_bp", "effect_allele", "other_allele"]
_MIN_PERMUTATIONS = 20


class CisScan(Result):
    """The results of a cis scan.

    Attributes
    ----------
    genes
        A row per gene: status, donors and variants used, the lead variant with its refitted
        ``estimate`` and ``se``, and the gene's p-values. ``pvalue`` is the beta approximation's,
        or without permutations ACAT's; ``qvalue`` is Storey's.
    sumstats
        A row per gene (``trait``) and variant. ``beta / se`` is the score statistic, and ``beta``
        is the first Newton step, which is close to the refitted effect unless that is large.
    """

    genes: pd.DataFrame
    sumstats: SummaryStats

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw every test by position."""
        return self.sumstats.plot(ax)


@public
def expression_pcs(bulk: Pseudobulk, n_components: int) -> pd.DataFrame:
    """Return principal components of log expression, donors by components, as hidden factors.

    Genes with a mean count of at least 1 are standardised, after ambient counts are taken off.
    With few genes, a component can absorb a true eQTL.

    Returns
    -------
    DataFrame
        Donors by components, each of unit length.
    """
    n_components = check_integer(n_components, "n_components")
    native = (bulk.counts - bulk.ambient()).clip(lower=0).loc[:, bulk.counts.mean() >= 1]
    logs = np.log1p(native.div(bulk.native_depth / bulk.native_depth.mean(), axis=0))
    scores = ((logs - logs.mean()) / logs.std()).fillna(0).to_numpy()
    if n_components >= min(scores.shape):
        raise InputError(
            f"{n_components} expression PCs are too many for {scores.shape[0]} donors and "
            f"{scores.shape[1]} expressed genes."
        )
    vectors = np.linalg.eigh(scores @ scores.T)[1][:, ::-1][:, :n_components]
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(n_components)])
    names = [f"expression_pc{k + 1}" for k in range(n_components)]
    return pd.DataFrame(vectors, bulk.counts.index, names)


@public
def scan_cis(
    bulk: Pseudobulk,
    genotypes: Genotypes,
    genes: pd.DataFrame,
    *,
    covariates: pd.DataFrame | None = None,
    n_expression_pcs: int = 0,
    window_bp: int = 1_000_000,
    min_maf: float = 0.01,
    min_expressing: int = 10,
    n_permutations: int = 1000,
    max_pvalue: float = 1.0,
    drop_ungenotyped: bool = False,
    rng: Seed = 0,
    chunk_size: int = 50,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> CisScan:
    """Score-test each gene's nearby variants under a negative-binomial model of raw counts.

    Each gene is fitted once without genotype, with its native depth as offset and any ambient
    counts in the mean. Its p-value compares its best variant with the best under permutations of
    the Pearson residuals, smoothed by a beta fit (Ongen et al. 2016). Donors must be unrelated.

    Parameters
    ----------
    bulk
        Raw counts by donor. A missing count leaves that donor out for that gene.
    genotypes
        Matched by id. A missing dosage takes the variant's mean.
    genes
        Indexed by gene, with ``chrom`` and ``position_bp``, the transcription start.
    covariates
        By donor.
    n_expression_pcs
        How many of `expression_pcs` to add to them.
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
    """
    if bulk.corrected or bulk.counts.index.nlevels > 1:
        raise InputError("The scan needs raw counts with one row per donor.")
    if check_integer(n_permutations, "n_permutations", minimum=0):
        check_integer(n_permutations, "n_permutations", minimum=_MIN_PERMUTATIONS)
    rows, findings = _genotyped_rows(bulk, genotypes, drop_ungenotyped)
    donors = bulk.donors[rows]
    design, noticed = donor_design(covariates, donors)
    if check_integer(n_expression_pcs, "n_expression_pcs", minimum=0):
        design = design.join(expression_pcs(bulk, n_expression_pcs).iloc[rows].set_axis(donors))
    independent, _, collinear = orthonormalise(design.to_numpy(), design.columns)
    if len(donors) <= len(independent) + 2:
        raise EstimationError(f"{len(donors)} donors are too few for {design.shape[1]} terms.")
    order = np.tile(np.arange(len(donors), dtype=np.int32), (n_permutations, 1))
    shared = Shared(
        dosage=genotypes.select(samples=donors).dosage,
        design=design.to_numpy()[:, independent],
        log_depth=np.log(bulk.native_depth.to_numpy()[rows]),
        permutations=np.random.default_rng(rng).permuted(order, axis=1),
        min_maf=float(as_fractions(min_maf, "min_maf")),
        min_expressing=check_integer(min_expressing, "min_expressing", minimum=0),
        max_pvalue=float(as_fractions(max_pvalue, "max_pvalue")),
    )
    names = bulk.counts.columns
    windows = _windows(names, genes, genotypes.variants, check_integer(window_bp, "window_bp"))

    def chunks() -> Iterator[list[Gene]]:
        for span in spans(len(names), chunk_size):
            counts = bulk.counts.iloc[rows, span].to_numpy(float).T
            ambient = bulk.ambient(names[span]).to_numpy()[rows].T
            numbers = range(span.start, span.stop)
            yield [
                Gene(*item) for item in zip(numbers, counts, ambient, windows[span], strict=True)
            ]

    table = run_scan(
        scan_genes, chunks(), shared, executor=executor, checkpoint=checkpoint, label="cis scan"
    )
    if n_missing := int(np.isnan(shared.dosage).sum()):
        message = f"Set {counted(n_missing, 'missing dosage')} to the variant's mean."
        findings.append(notice("missing_dosages", message, "imputed", n=n_missing))
    inherited = bulk.findings + genotypes.findings + noticed + collinear
    return _assemble(table, names, genotypes.variants[_VARIANT_LABELS], inherited + findings)


def _genotyped_rows(
    bulk: Pseudobulk, genotypes: Genotypes, drop: bool
) -> tuple[Any, list[Finding]]:
    """Return the rows of the genotyped donors in order of id, which fixes the permutations."""
    known, findings = bulk.donors.isin(genotypes.samples), []
    if not known.all():
        absent = bulk.donors[~known]
        message = (
            f"{counted(len(absent), 'donor')} with counts but no genotypes: {listing(absent)}."
        )
        if not (drop and known.any()):
            raise InputError(
                f"{message} Genotyped ids look like {listing(genotypes.samples[:2])}. Correct the "
                "ids, or pass drop_ungenotyped=True (--drop-ungenotyped)."
            )
        findings.append(notice("donors_without_genotypes", message, "dropped", donors=absent))
    return np.flatnonzero(known)[bulk.donors[known].argsort()], findings


def _windows(names: pd.Index, genes: pd.DataFrame, variants: pd.DataFrame, width: int) -> list[Any]:
    """Return the columns of each gene's variants, in order of position."""
    check_columns(genes, ["chrom", "position_bp"], "genes")
    genes = indexed_by_ids(genes, names)
    if len(absent := names.difference(check_unique(genes.index, "The genes' ids"))):
        raise InputError(f"genes has no position for {listing(absent)}: add or drop them.")
    starts = as_floats(genes.loc[names, "position_bp"], "position_bp")
    ordered = variants["position_bp"].sort_values(kind="stable")
    chroms = chromosome_names(variants["chrom"], human=True)[ordered.index]
    by_chrom = {c: (p.to_numpy(), p.index.to_numpy()) for c, p in ordered.groupby(chroms)}
    windows, nothing = [], (np.empty(0), np.empty(0, int))
    for chrom, start in zip(
        chromosome_names(genes.loc[names, "chrom"], human=True), starts, strict=True
    ):
        positions, columns = by_chrom.get(chrom, nothing)
        first, last = np.searchsorted(positions, [start - width, start + width + 1])
        windows.append(columns[first:last])
    if not any(map(len, windows)):
        raise InputError(
            f"No gene has a variant within {width:,} bp. The variants are on {listing(by_chrom)}: "
            "check the chromosomes and the genome build."
        )
    return windows


def _assemble(
    table: pd.DataFrame, names: pd.Index, variants: pd.DataFrame, findings: Findings
) -> CisScan:
    summary = table[table["variant"] < 0].set_axis(names.rename("gene"))
    pvalue = summary["beta_pvalue"].fillna(summary["acat_pvalue"]).astype(float)
    leads = variants.reindex(summary["lead"].fillna(-1).astype(int)).set_axis(summary.index)
    numbers = [
        "estimate",
        "se",
        "dispersion",
        "nominal_pvalue",
        "permutation_pvalue",
        "acat_pvalue",
    ]
    genes = pd.concat([summary[["status", "n", "n_variants"]], leads, summary[numbers]], axis=1)
    genes = genes.astype({"n": int, "n_variants": int, "position_bp": "Int64"})
    genes = genes.assign(pvalue=pvalue, qvalue=qvalues(pvalue, method="storey"))
    for status, untested in genes[genes["status"] != "ok"].groupby("status"):
        message = f"{counted(len(untested), 'gene')} not tested, with status '{status}'."
        findings += [notice(status, message, "dropped", n=len(untested))]
    tests = table[table["variant"] >= 0].reset_index(drop=True)
    labelled = variants.iloc[tests["variant"]].reset_index(drop=True)
    labelled["trait"] = names[tests["gene"]]
    labelled = labelled.join(tests[["effect_allele_frequency", "beta", "se", "n"]].astype(float))
    sumstats = SummaryStats(table=labelled.astype({"n": int}), scale="log rate", findings=findings)
    return CisScan(genes=genes, sumstats=sumstats, findings=findings)
