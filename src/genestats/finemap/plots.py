"""Pictures of fine-mapping and colocalisation."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from genestats.core.arguments import public
from genestats.core.plotting import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALETTE,
    SKY,
    Axes,
    axes,
    legend_above,
    literal,
)
from genestats.genetics.ld.read import LDSource
from genestats.genetics.plots import plot_region, r2_with_lead
from genestats.genetics.sumstats.data import plot_positions
from genestats.genetics.sumstats.read import Statistics, as_sumstats
from genestats.stats.tails import neg_log10_from_z

if TYPE_CHECKING:
    from genestats.finemap.colocalisation import Colocalisation
    from genestats.finemap.single_effects import SusieFit


def trait_against_trait(result: "Colocalisation", ax: Axes | None = None) -> Axes:
    """Draw one trait's significance against the other's, naming the likely shared variants."""
    ax, heights = axes(ax), result.z.apply(neg_log10_from_z)
    ax.scatter(heights["first"], heights["second"], s=12, c=GREY)
    for row in result.table[result.table["shared"] > 0.5].itertuples():
        place = tuple(heights.loc[row.lead_shared])
        ax.scatter(*place, s=36, c=ORANGE)
        label = literal(f"{row.lead_shared}: {row.shared:.2f}")
        ax.annotate(label, place, xytext=(-6, 4), textcoords="offset points", ha="right", c=BLUE)
    ax.set(xlabel="-log10 p, first trait", ylabel="-log10 p, second trait")
    return ax


def inclusion_probabilities(result: "SusieFit", ax: Axes | None = None) -> Axes:
    """Draw the inclusion probabilities along the region, with each credible set in colour."""
    ax, (x, label) = axes(ax), plot_positions(result.variants)
    ax.scatter(x, result.pip, s=8, c=GREY)
    for at, (effect, variants) in enumerate(result.credible_sets["variants"].items()):
        inside, colour = result.pip.index.isin(variants), PALETTE[at % len(PALETTE)]
        ax.scatter(x[inside], result.pip[inside], s=30, c=colour, label=f"set {effect}")
    ax.set(xlabel=label, ylabel="posterior inclusion probability", ylim=(-0.03, 1.03))
    if len(result.credible_sets):
        legend_above(ax)
    return ax


def by_prior(table: pd.DataFrame, used: float, ax: Axes | None = None) -> Axes:
    """Draw each hypothesis's probability against the prior of a shared variant."""
    ax = axes(ax)
    for name, colour in zip(table, (GREY, SKY, GREEN, BLUE, ORANGE), strict=True):
        ax.plot(table.index, table[name], color=colour, label=name.replace("_", " "))
    ax.axvline(used, color=GREY, linestyle="--", linewidth=0.8)
    ax.set(xscale="log", xlabel="prior that a variant is causal for both", ylabel="probability")
    return legend_above(ax)


@public
def plot_regions(
    traits: Mapping[str, Statistics], ld: LDSource, axs: Any = None, *, lead: str | None = None
) -> list[Axes]:
    """Draw several traits' regional plots one above another, coloured by LD with one variant.

    Parameters
    ----------
    traits
        By name, the statistics of one region.
    ld
        An `LDMatrix` or a genotype panel.
    axs
        Axes for each trait. By default a new figure's.
    lead
        By default the first trait's most significant variant that all have.

    Returns
    -------
    list of Axes
        The axes drawn on.
    """
    tables = {
        name: as_sumstats(each, f"The table of {name}", name) for name, each in traits.items()
    }
    first, *others = (stats.table for stats in tables.values())
    for table in others:
        first = first[first["variant_id"].isin(table["variant_id"])]
    ranked = first.sort_values("neg_log10_pvalue", ascending=False)["variant_id"]
    lead = r2_with_lead(ld, pd.Index(ranked), lead)[1]
    if axs is None:
        from matplotlib import pyplot

        size: dict[str, Any] = {"figsize": (6.4, 2.4 * len(tables)), "layout": "constrained"}
        axs = pyplot.subplots(len(tables), sharex=True, squeeze=False, **size)[1][:, 0]
    for (name, stats), ax in zip(tables.items(), axs, strict=True):
        plot_region(stats, ld, ax, trait=name, lead=lead).label_outer()
    return list(axs)
