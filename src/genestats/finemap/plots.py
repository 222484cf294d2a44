"""Pictures of fine-mapping and colocalisation."""

from typing import TYPE_CHECKING

from genestats.core.plotting import BLUE, GREY, ORANGE, PALETTE, Axes, axes, literal
from genestats.genetics.sumstats.data import plot_positions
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
        ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5)
    return ax
