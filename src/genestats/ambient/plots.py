"""Pictures of ambient profiles and contamination."""

from typing import TYPE_CHECKING

from genestats.core.plotting import BLUE, Axes, axes, forest, legend_above, literal

if TYPE_CHECKING:
    from genestats.ambient.data.profile import AmbientProfile
    from genestats.ambient.estimation.clusters import ClusterShare
    from genestats.ambient.estimation.results import Contamination

_MAX_FOREST_ROWS = 40


def top_genes(result: "AmbientProfile", ax: Axes | None = None) -> Axes:
    """Draw the 15 genes with the largest mean share."""
    ax, top = axes(ax), result.fractions.mean().nlargest(15)[::-1]
    ax.barh([literal(gene) for gene in top.index], top, color=BLUE)
    ax.set_xlabel("share of ambient UMIs")
    return ax


def posterior_densities(result: "ClusterShare", ax: Axes | None = None) -> Axes:
    """Draw each library's mean posterior density, with its mode."""
    ax = axes(ax)
    for name, density in result._density.items():
        (line,) = ax.plot(density.index, density, label=literal(name))
        ax.axvline(result.estimate[name], color=line.get_color(), linestyle="--")
    ax.set(xlabel=result.scale, ylabel="density", xlim=(0, 0.8))
    return legend_above(ax)


def shares(result: "Contamination", ax: Axes | None = None) -> Axes:
    """Draw each unit with its interval, or a histogram of many."""
    if len(result.estimate) <= _MAX_FOREST_ROWS:
        return forest(result.to_frame().sort_values("estimate"), ax, label=result.scale)
    ax = axes(ax)
    ax.hist(result.estimate, bins=40, color=BLUE)
    ax.set(xlabel=result.scale, ylabel="count")
    return ax
