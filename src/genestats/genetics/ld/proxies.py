"""Standing in for variants that a study lacks, by others in close LD."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import check_integer, check_level, counted
from genestats.core.findings import notice
from genestats.genetics.alleles import orient, signs_of
from genestats.genetics.genotypes.block import Block
from genestats.genetics.genotypes.file import GenotypeSource, as_genotype_file, read_block
from genestats.genetics.regions import Region
from genestats.genetics.sumstats.data import SummaryStats
from genestats.genetics.sumstats.read import Statistics, as_sumstats


@public
def add_proxies(
    stats: Statistics,
    variants: Iterable[str],
    panel: GenotypeSource,
    *,
    r2: float = 0.8,
    window_bp: int = 500_000,
    palindromic: str = "infer",
    trait: str | None = None,
) -> SummaryStats:
    """Add a row for each of `variants` that the statistics lack, from its closest proxy.

    The new row has the variant's own id and the panel's alleles. Its effect is the proxy's, on the
    allele that is in phase, divided by the slope of the variant's dosage on the proxy's. That
    undoes the dilution and keeps the z-score.

    Parameters
    ----------
    stats, trait
        Such as an outcome's statistics. They must include the variants' neighbours.
    variants
        The ids that are needed.
    panel
        Genotypes of the same population.
    r2, window_bp
        The weakest LD, and the largest distance, of a proxy.
    palindromic
        How A/T and C/G proxies are aligned with the panel; see `align_variants`.

    Returns
    -------
    SummaryStats
        With the columns ``proxy`` and ``proxy_r2``, which are empty in the study's own rows.
    """
    stats, file = as_sumstats(stats, "The table of statistics", trait), as_genotype_file(panel)
    least, width = check_level(r2, "r2"), check_integer(window_bp, "window_bp")
    table, wanted = stats.table, pd.Index(list(variants)).astype(str).unique()
    found = table.loc[table["variant_id"].isin(wanted) & table["beta"].notna(), "variant_id"]
    if (absent := wanted[~wanted.isin(found)]).empty:
        return stats
    usable = table.dropna(subset=["beta", "se"]).drop_duplicates("variant_id", keep=False)
    usable = usable.set_index("variant_id")
    targets, rows = read_block(file, ids=absent), []
    for at, site in enumerate(targets.variants.itertuples()):
        near = read_block(
            file, Region(site.chrom, site.position_bp - width, site.position_bp + width)
        )
        if row := _best_proxy(targets.take([at]), near, usable, least, palindromic):
            rows.append(row)
    message = (
        f"Found proxies with r squared of {r2:g} or more for {len(rows):,} of "
        f"{counted(len(absent), 'missing variant')}."
    )
    finding = notice("proxies", message, "imputed", n=len(rows), n_missing=len(absent))
    if rows:
        added = pd.DataFrame(rows)
        added = added.drop(columns=[name for name in ("chrom", "position_bp") if name not in table])
        table = pd.concat([table[~table["variant_id"].isin(added["variant_id"])], added])
    return replace(stats, table=table, findings=stats.findings + [finding])


def _best_proxy(
    target: Block, near: Block, known: pd.DataFrame, least: float, palindromic: str
) -> dict[str, Any]:
    rows = known.index.get_indexer(near.variants["variant_id"])
    near, rows = near.take(rows >= 0), rows[rows >= 0]
    products = near.centred() @ target.centred()[0]
    r2 = products**2 / np.maximum(near.sum_squares * target.sum_squares[0], 1e-12)
    close = np.flatnonzero(r2 >= least)
    panel = near.variants.iloc[close].assign(effect_allele_frequency=near.mean[close] / 2)
    signs = signs_of(orient(panel, known.iloc[rows[close]], palindromic))
    if not signs.any():
        return {}
    best = np.argmax(r2[close].round(9) * np.abs(signs))
    at, proxy, site = close[best], known.iloc[rows[close[best]]], target.variants.iloc[0]
    slope = products[at] / near.sum_squares[at]
    row = proxy.to_dict() | site.to_dict() | {"proxy": proxy.name, "proxy_r2": r2[at]}
    if "position_bp" in proxy:  # the study may be on another build than the panel
        row["position_bp"] += proxy["position_bp"] - near.variants["position_bp"].iloc[at]
    row |= {"beta": signs[best] * proxy["beta"] / slope, "se": proxy["se"] / abs(slope)}
    return row | {"effect_allele_frequency": target.mean[0] / 2}
