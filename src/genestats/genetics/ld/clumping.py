"""Choosing variants that are not in LD with each other."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.batch import spans
from genestats.core.checks import Array, as_fractions, check_integer, check_level, counted
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.genetics.alleles import genome_order
from genestats.genetics.chromosomes import chromosome_names
from genestats.genetics.ld.data import LDMatrix
from genestats.genetics.ld.kernels import haplotype_r2
from genestats.genetics.ld.locus import panel_size_findings
from genestats.genetics.ld.read import LDSource, as_ld, is_panel, panel_block
from genestats.genetics.matching import match_variants
from genestats.genetics.sumstats.data import SummaryStats
from genestats.genetics.sumstats.read import Statistics, as_sumstats


@public
def clump(
    stats: Statistics,
    ld: LDSource,
    *,
    r2: float = 0.01,
    threshold: float = 5e-8,
    trait: str | None = None,
    window_bp: int | None = 10_000_000,
    haplotypes: bool = True,
    member_threshold: float | None = None,
) -> SummaryStats:
    """Keep the lead variants: the most significant one, then the next not in LD with any kept.

    Parameters
    ----------
    stats, ld
        Matched by variant id. Variants without LD are dropped. From a genotype panel only the
        significant variants are read and no matrix is formed, so a whole genome is no problem.
    r2
        No two lead variants have a squared correlation above this.
    threshold
        The largest p-value of a lead variant.
    trait
        The trait, in a table of several.
    window_bp
        Variants further apart, or on different chromosomes, are never in LD. With None, or in a
        matrix without positions, any two can be.
    haplotypes
        In a panel of hard calls, take r squared from the likeliest haplotype frequencies, as PLINK
        does, and not from the dosages.
    member_threshold
        Add the column ``members``: the ids in each lead's clump with a p-value up to this.

    Returns
    -------
    SummaryStats
        The lead variants, most significant first.

    References
    ----------
    Purcell et al. (2007). American Journal of Human Genetics 81, 559.
    """
    stats = as_sumstats(stats, "The table of statistics", trait)
    significant = stats.table["neg_log10_pvalue"] > -np.log10(check_level(threshold, "threshold"))
    if not significant.any():
        raise InputError(f"No variant has a p-value under {threshold:g}: raise the threshold.")
    wanted = significant
    if member_threshold is not None:
        wanted = significant | (
            stats.table["pvalue"] <= as_fractions(member_threshold, "member_threshold")
        )
    table, limit = stats.table[wanted], check_level(r2, "r2")
    variants, build, findings, r2_with = _linkage(ld, table["variant_id"], haplotypes)
    builds, noticed = {"the statistics": stats.build, "the LD": build}, list(findings)
    tables = {"the statistics": table, "the LD": variants}
    _, shared, rows = match_variants(tables, builds=builds, findings=noticed)
    table, at = table.iloc[rows["the statistics"]], rows["the LD"]
    places = variants.iloc[at] if "position_bp" in variants else table
    position = _along_genome(places, window_bp)
    may_lead = significant[wanted].to_numpy()[rows["the statistics"]]
    order = np.lexsort([shared.to_numpy(str), -table["neg_log10_pvalue"].to_numpy()])
    by_place, free, clumps = np.argsort(position, kind="stable"), np.ones(len(at), bool), {}
    reach = [
        np.searchsorted(position[by_place], position + step * ((window_bp or 0) + 0.5))
        for step in (-1, 1)
    ]
    for lead in order[may_lead[order]].tolist():
        if free[lead]:
            free[lead] = False
            near = by_place[reach[0][lead] : reach[1][lead]]
            near = near[free[near]]
            clumps[lead] = near[r2_with(at[lead], at[near]) > limit]
            free[clumps[lead]] = False
    leads, absent = table.iloc[list(clumps)], int(significant.sum() - may_lead.sum())
    if member_threshold is not None:
        leads = leads.assign(members=[",".join(shared[each]) for each in clumps.values()])
    message = (
        f"Kept {counted(len(leads), 'lead variant')} of {significant.sum():,} with p < "
        f"{threshold:g}, at r squared up to {r2:g}; {absent:,} had no LD."
    )
    evidence = {"n": len(leads), "n_without_ld": absent, "n_significant": significant.sum()}
    noticed.append(
        notice("clumped", message, "dropped", doubtful=2 * absent > significant.sum(), **evidence)
    )
    return replace(stats, table=leads, findings=stats.findings + noticed)


def _linkage(
    ld: LDSource, ids: pd.Series, haplotypes: bool
) -> tuple[pd.DataFrame, str | None, list[Finding], Callable[[int, Array], Array]]:
    """Return the variants with LD, their build, findings, and r squared by their row numbers."""
    if not is_panel(ld):
        matrix = as_ld(ld)
        findings = panel_size_findings(matrix.n_samples)
        return matrix.variants, matrix.build, findings, lambda lead, rows: matrix.r[lead, rows] ** 2
    block, noticed = panel_block(ld, ids=ids)
    block = block.take(block.sum_squares > 1e-12)

    def r2_with(lead: int, rows: Array) -> Array:
        if haplotypes and block.is_packed:
            r2 = np.empty(len(rows))
            haplotype_r2(block.calls.view(np.uint64), block.n_samples, lead, rows, r2)
            return r2
        own = block.centred([lead])[0]
        products = [block.centred(rows[span]) @ own for span in spans(len(rows), 1024)]
        return np.concatenate([[], *products]) ** 2 / (block.sum_squares[rows] * (own @ own))

    return block.variants, None, [*noticed, *panel_size_findings(block.n_samples)], r2_with


def _along_genome(variants: pd.DataFrame, window_bp: int | None) -> Array:
    """Return positions on one line, with the chromosomes far apart; zeros if they are unknown."""
    if window_bp is None:
        return np.zeros(len(variants))
    places = variants.reindex(columns=["chrom", "position_bp"])
    positions = places["position_bp"].to_numpy(float, na_value=np.nan)
    positions = positions if np.isfinite(positions).all() else np.zeros(len(positions))
    gap = np.ptp(positions) + check_integer(window_bp, "window_bp") + 1
    return positions + gap * pd.factorize(chromosome_names(places["chrom"]))[0]


@public
def prune(ld: LDSource, *, r2: float = 0.1) -> LDMatrix:
    """Keep each variant, in genome order, unless its r squared with a kept one is above `r2`.

    Returns
    -------
    LDMatrix
        The LD of the variants kept.

    Examples
    --------
    >>> import pandas as pd
    >>> labels = ["rs1_A", "rs2_T", "rs3_G"]
    >>> r = pd.DataFrame([[1, -0.9, 0], [-0.9, 1, 0.1], [0, 0.1, 1]], labels, labels)
    >>> prune(r).variants["variant_id"].tolist()
    ['rs1', 'rs3']
    """
    ld = as_ld(ld)
    kept = independent(ld.r, genome_order(ld.variants.set_index("variant_id")), r2)
    message = f"Kept {counted(len(kept), 'variant')} of {len(ld):,}, at r squared up to {r2:g}."
    pruned = ld.select(ld.variants["variant_id"].iloc[kept])
    return replace(
        pruned, findings=ld.findings + [notice("pruned", message, "dropped", n=len(kept))]
    )


def independent(r: Array, order: Array, r2: float) -> Array:
    """Return the rows of `order` that are not in LD with an earlier row that was kept."""
    limit = np.sqrt(check_level(r2, "r2"))
    free, kept = np.ones(len(r), bool), []
    for at in order:
        if free[at]:
            kept.append(at)
            free &= np.abs(r[at]) <= limit
    return np.array(kept, int)
