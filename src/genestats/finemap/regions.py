"""Taking one region out of summary statistics that may cover the genome."""

from dataclasses import replace

import pandas as pd

from genestats.core.findings import Finding, notice
from genestats.genetics.regions import Region
from genestats.genetics.sumstats.data import SummaryStats

_FLANK_BP = 500_000
_WIDEST_BP = 10_000_000
_MOST_VARIANTS = 5_000


def around_peak(traits: list[SummaryStats], *, choose: bool) -> list[SummaryStats]:
    """Return the traits with few enough variants for an LD matrix.

    With `choose`, a first trait that covers more than a region is cut to that of its lead variant.
    A region that is still too dense keeps the variants that are most significant for any trait.
    """
    first = traits[0].table.reindex(columns=["chrom", "position_bp", "neg_log10_pvalue"]).dropna()
    reach = first["position_bp"].max() - first["position_bp"].min()
    if choose and (first["chrom"].nunique() > 1 or reach > _WIDEST_BP):
        chrom, position, _ = first.loc[first["neg_log10_pvalue"].idxmax()]
        region = Region(chrom, max(int(position) - _FLANK_BP, 0), int(position) + _FLANK_BP)
        message = f"Took {region}, around the strongest signal. Choose another with --region."
        ids = traits[0].table["variant_id"][region.holds(traits[0].table)]
        traits = _only(traits, ids, notice("region_chosen", message, "dropped", doubtful=True))
    heights = pd.concat([each.table.set_index("variant_id")["neg_log10_pvalue"] for each in traits])
    if len(best := heights.groupby(level=0).max()) > _MOST_VARIANTS:
        message = f"Kept the {_MOST_VARIANTS:,} most significant of {len(best):,} variants."
        finding = notice("variants_thinned", message, "dropped", n=len(best) - _MOST_VARIANTS)
        traits = _only(traits, best.nlargest(_MOST_VARIANTS).index, finding)
    return traits


def _only(traits: list[SummaryStats], ids: pd.Index, finding: Finding) -> list[SummaryStats]:
    return [
        replace(
            each,
            table=each.table[each.table["variant_id"].isin(ids)],
            findings=each.findings + [finding],
        )
        for each in traits
    ]
