"""LD: its public names, and choosing variants that are not in LD with each other."""

from dataclasses import replace

import numpy as np

from genestats.core.arguments import public
from genestats.core.checks import Array, check_level, counted
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.genetics.alleles import genome_order
from genestats.genetics.ld.data import LDMatrix
from genestats.genetics.ld.locus import panel_at
from genestats.genetics.ld.read import LDSource, as_ld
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
) -> SummaryStats:
    """Keep the lead variants: the most significant one, then the next not in LD with any kept.

    Parameters
    ----------
    stats, ld
        Matched by variant id. Variants without LD are dropped.
    r2
        No two lead variants have a squared correlation above this.
    threshold
        The largest p-value of a lead variant.
    trait
        The trait, in a table of several.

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
    table = stats.table[significant]
    ld = panel_at(ld, table["variant_id"])
    builds, noticed = {"the statistics": stats.build, "the LD": ld.build}, list[Finding]()
    tables = {"the statistics": table, "the LD": ld.variants}
    _, shared, rows = match_variants(tables, builds=builds, findings=noticed)
    stats = replace(stats, findings=stats.findings + noticed) if noticed else stats
    table, at = table.iloc[rows["the statistics"]], rows["the LD"]
    order = np.lexsort([shared.to_numpy(str), -table["neg_log10_pvalue"].to_numpy()])
    leads = order[np.isin(at[order], independent(ld.r, at[order], r2))]
    absent = int(significant.sum()) - len(shared)
    message = (
        f"Kept {counted(len(leads), 'lead variant')} of {significant.sum():,} with p < "
        f"{threshold:g}, at r squared up to {r2:g}; {absent:,} had no LD."
    )
    finding = notice("clumped", message, "dropped", n=len(leads), n_without_ld=absent)
    return replace(stats, table=table.iloc[leads], findings=stats.findings + [finding])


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
