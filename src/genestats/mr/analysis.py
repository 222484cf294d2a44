"""From files to instruments, for a region or for the whole genome."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Seed, check_level
from genestats.core.errors import EstimationError, InputError
from genestats.genetics.genotypes.file import as_genotype_file
from genestats.genetics.ld.clumping import clump
from genestats.genetics.ld.proxies import add_proxies
from genestats.genetics.ld.read import LDSource, is_panel
from genestats.genetics.sumstats.data import SummaryStats
from genestats.genetics.sumstats.read import Statistics, as_sumstats
from genestats.mr.choice import fit, with_overlap
from genestats.mr.data import MRData
from genestats.mr.estimators.results import MRFit
from genestats.mr.harmonisation import as_exposures, harmonise
from genestats.mr.instruments import no_instruments, select_instruments

_WIDEST_REGION_BP = 5_000_000
_MOST_IN_REGION = 3_000


@public
def analyse(
    exposures: Mapping[str, Statistics] | Statistics,
    outcome: Statistics,
    ld: LDSource | None = None,
    *,
    threshold: float = 5e-8,
    r2: float | None = None,
    proxy_r2: float | None = 0.8,
    palindromic: str = "infer",
    rng: Seed = 0,
) -> MRFit:
    """Go from summary statistics to an estimate: choose the instruments, align them, and `fit`.

    With a genotype panel and significant variants beyond one region, those are clumped, and any
    that the outcome lacks get proxies. Within one region all significant variants are used with
    their LD, and its null variants show whether the samples overlap.

    Parameters
    ----------
    exposures, outcome, ld, palindromic
        As for `harmonise`. The files may cover the genome.
    threshold
        The p-value of an instrument.
    r2
        For clumping. By default 0.01 over the genome, and none within a region.
    proxy_r2
        The weakest LD of a proxy, or None for no proxies.

    Returns
    -------
    MRFit
        Its ``data`` are the instruments, for `sensitivity`, and ``data.flow()`` says how many
        variants each step lost.
    """
    traits, disease = as_exposures(exposures), as_sumstats(outcome, "The outcome", "outcome")
    if ld is not None and is_panel(ld) and spans_genome(traits, threshold):
        options: Any = {"threshold": threshold, "r2": r2, "proxy_r2": proxy_r2}
        data = genome_wide(traits, disease, ld, palindromic=palindromic, **options)
        return fit(select_instruments(data, threshold=threshold), rng=rng)
    if ld is None or is_panel(ld):
        traits = cut_if_large(traits, threshold)
    data = with_overlap(harmonise(traits, disease, ld, palindromic=palindromic))
    return fit(select_instruments(data, threshold=threshold, r2=r2), rng=rng)


def spans_genome(exposures: Mapping[str, SummaryStats], threshold: float) -> bool:
    """Say whether the significant variants lie beyond one region, or have no positions."""
    hits = _hits(exposures, threshold).reindex(columns=["chrom", "position_bp"])
    if hits["position_bp"].isna().all():
        return len(hits) > 0
    reach = hits["position_bp"].max() - hits["position_bp"].min()
    return hits["chrom"].nunique() > 1 or reach > _WIDEST_REGION_BP


def genome_wide(
    exposures: Mapping[str, SummaryStats],
    outcome: SummaryStats,
    panel: Any,
    *,
    threshold: float,
    r2: float | None,
    proxy_r2: float | None,
    palindromic: str,
) -> MRData:
    """Return the lead variants of all exposures together, harmonised, with their flow."""
    if not is_panel(panel):
        raise InputError("Clumping a genome needs a genotype panel as the LD.")
    panel, hits = as_genotype_file(panel), _hits(exposures, threshold)
    if hits.empty:
        best = max(stats.table["neg_log10_pvalue"].max() for stats in exposures.values())
        raise no_instruments(threshold, best)
    first = next(iter(exposures.values()))
    steps = [
        (f"variants of {next(iter(exposures))}", len(first)),
        (f"p not under {threshold:g}", len(hits)),
    ]
    for stats in exposures.values():
        ids = stats.table["variant_id"]  # cut down first, since `isin` hashes its argument
        hits = hits[hits["variant_id"].isin(ids[ids.isin(hits["variant_id"])])]
    if hits.empty:
        raise EstimationError("No significant variant is in the files of all the exposures.")
    steps += [("not in every exposure", len(hits))] * (len(exposures) > 1)
    hits = SummaryStats(table=hits.drop(columns="trait", errors="ignore"), build=first.build)
    leads = clump(hits, panel, r2=r2 or 0.01, threshold=threshold)
    ids, clumped = leads.table["variant_id"], leads.findings.get("clumped")
    assert clumped is not None
    steps += [("not in the panel", len(hits) - clumped.evidence["n_without_ld"])]
    steps += [("in LD with a stronger instrument", len(ids))]
    if proxy_r2 is not None:
        outcome = add_proxies(outcome, ids, panel, r2=proxy_r2, palindromic=palindromic)
    chosen = {name: _only(stats, ids, leads.findings) for name, stats in exposures.items()}
    found = outcome.table["variant_id"].isin(ids).any()
    data = harmonise(chosen, _only(outcome, ids) if found else outcome, palindromic=palindromic)
    return data._with(_steps=(*steps, *data._steps[1:]))


def _hits(exposures: Mapping[str, SummaryStats], threshold: float) -> pd.DataFrame:
    """Return each significant variant's row of the exposure for which it is most so."""
    cutoff = -np.log10(check_level(threshold, "threshold"))
    rows = pd.concat([s.table[s.table["neg_log10_pvalue"] > cutoff] for s in exposures.values()])
    rows = rows.sort_values("neg_log10_pvalue", ascending=False, kind="stable")
    return rows.drop_duplicates("variant_id") if len(exposures) > 1 else rows


def cut_if_large(exposures: dict[str, SummaryStats], threshold: float) -> dict[str, SummaryStats]:
    """Keep only the significant variants of files that are too large to harmonise whole."""
    if len(first := next(iter(exposures.values()))) <= _MOST_IN_REGION:
        return exposures
    ids = _hits(exposures, threshold)["variant_id"]
    if ids.empty:
        raise no_instruments(threshold, first.table["neg_log10_pvalue"].max())
    return {name: _only(stats, ids) for name, stats in exposures.items()}


def _only(stats: SummaryStats, ids: pd.Series, findings: Any = ()) -> SummaryStats:
    rows = stats.table[stats.table["variant_id"].isin(ids)]
    return replace(stats, table=rows, findings=stats.findings + findings)
