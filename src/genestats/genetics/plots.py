"""The regional association plot."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import check_choice
from genestats.core.errors import InputError
from genestats.core.plotting import GREY, Axes, axes, literal
from genestats.genetics.genotypes.file import as_genotype_file, read_block
from genestats.genetics.ld.read import LDSource, as_ld, is_panel
from genestats.genetics.sumstats.data import plot_positions
from genestats.genetics.sumstats.read import Statistics, as_sumstats


@public
def plot_region(
    stats: Statistics,
    ld: LDSource,
    ax: Axes | None = None,
    *,
    trait: str | None = None,
    lead: str | None = None,
) -> Axes:
    """Draw -log10 p along a region, coloured by LD with its lead variant.

    Parameters
    ----------
    stats, trait
        One region's statistics, and the trait or gene in a table of several.
    ld
        An `LDMatrix` or a genotype panel. Variants that it lacks are grey.
    lead
        The variant to measure LD from. By default the most significant that has LD.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    table = as_sumstats(stats, "The table of statistics", trait).by_variant()
    height = table["neg_log10_pvalue"].dropna().sort_values(ascending=False)
    r2, lead = r2_with_lead(ld, height.index, lead)
    ax, (x, label), r2 = axes(ax), plot_positions(table), r2.reindex(table.index).to_numpy()
    y, order = table["neg_log10_pvalue"].to_numpy(), np.argsort(np.nan_to_num(r2, nan=-1))
    ax.scatter(x[np.isnan(r2)], y[np.isnan(r2)], s=10, color=GREY, rasterized=True)
    colours = {"c": r2[order], "cmap": "viridis", "vmin": 0, "vmax": 1}
    points = ax.scatter(x[order], y[order], s=16, rasterized=True, **colours)
    at = table.index.get_loc(lead)
    ax.scatter(x[at], y[at], s=60, marker="D", facecolor="none", edgecolor="black")
    ax.figure.colorbar(points, ax=ax, label=f"r² with {literal(lead)}")
    ax.set(xlabel=label, ylabel="-log10 p" + (f", {literal(trait)}" if trait else ""))
    return ax


def r2_with_lead(ld: Any, ids: pd.Index, lead: str | None) -> tuple[pd.Series, str]:
    """Return each variant's LD with `lead`, or else with the first of `ids` that has any."""
    source: Any = read_block(as_genotype_file(ld), ids=ids) if is_panel(ld) else as_ld(ld)
    known = pd.Index(source.variants["variant_id"])
    if (shared := ids[ids.isin(known[~known.duplicated(keep=False)])]).empty:
        raise InputError("The LD has none of the variants: check the region and the ids.")
    lead = shared[0] if lead is None else check_choice(lead, shared, "lead")
    at = int(np.flatnonzero(known == lead)[0])
    if is_panel(ld):
        unit = source.centred(scale=np.maximum(source.sum_squares, 1e-12) ** -0.5)
        r = unit @ unit[at]
    else:
        r = source.r[at]
    return pd.Series(r**2, known)[~known.duplicated()], lead
