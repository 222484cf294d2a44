"""Pictures of gene rankings, replicates and knockdown follow-ups."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from genestats.core.checks import check_integer, listing
from genestats.core.errors import InputError
from genestats.core.plotting import BLUE, GREY, ORANGE, PALETTE, Axes, axes, legend_above, literal

if TYPE_CHECKING:
    from genestats.screens.knockdown.growth import GuideGrowth
    from genestats.screens.knockdown.locus import GCAdjustment, GrowthDecomposition
    from genestats.screens.knockdown.plates import IsoformEffects
    from genestats.screens.knockdown.swaps import SwappedGuides
    from genestats.screens.pooled.quality import ReplicateQC

_SIDES = (("depletion", "depleted", BLUE), ("enrichment", "enriched", ORANGE))


def volcano(table: pd.DataFrame, fdr: float, n_labels: int, ax: Axes | None) -> Axes:
    """Draw each gene's fold change against its smaller one-sided p-value."""
    pvalue = np.minimum(table["depletion_pvalue"], table["enrichment_pvalue"])
    height = -np.log10(np.maximum(pvalue, np.finfo(float).tiny))
    ax = _scatter(table, table["log2_fold_change"], height, fdr, n_labels, ax)
    ax.set(xlabel="log2 fold change", ylabel="-log10 p (one-sided)")
    return ax


def ranks(table: pd.DataFrame, fdr: float, n_labels: int, ax: Axes | None) -> Axes:
    """Draw the genes in order of fold change."""
    change = table["log2_fold_change"]
    ax = _scatter(table, change.rank(method="first"), change, fdr, n_labels, ax)
    ax.set(xlabel="genes, by fold change", ylabel="log2 fold change")
    return ax


def guides(table: pd.DataFrame, genes: list[Any], ax: Axes | None) -> Axes:
    """Draw a tick for each guide of these genes, over the central 95% of the null guides."""
    if absent := [gene for gene in genes if not (table["gene"] == gene).any()]:
        raise InputError(f"The screen has no gene {listing(absent)}.")
    ax, change = axes(ax), table["log2_fold_change"]
    rows: list[Any] = [(literal(gene), change[table["gene"] == gene], None) for gene in genes]
    if table["is_control"].any():
        rows.append(("controls", change[table["is_control"]], GREY))
    null, name = (change[table["in_null"]], "null") if table["in_null"].any() else (change, "all")
    ax.axvspan(*null.quantile([0.025, 0.975]), color=GREY, alpha=0.15, linewidth=0)
    for row, (_, values, colour) in enumerate(rows):
        ax.vlines(values, row - 0.35, row + 0.35, colour or np.where(values < 0, BLUE, ORANGE))
    ax.set_yticks(range(len(rows)), [label for label, _, _ in rows])
    ax.set(xlabel=f"log2 fold change (shaded: 95% of {name} guides)", ylim=(len(rows) - 0.5, -0.5))
    return ax


def _scatter(
    table: pd.DataFrame, x: pd.Series, y: pd.Series, fdr: float, n_labels: int, ax: Axes | None
) -> Axes:
    ax, n_labels = axes(ax), check_integer(n_labels, "n_labels", minimum=0)
    ax.scatter(x, y, s=5, color=GREY, linewidths=0, rasterized=True)
    ax.margins(x=0.2, y=0.08)
    for side, (direction, name, colour) in enumerate(_SIDES):
        hits = table[table[f"{direction}_qvalue"] <= fdr].sort_values(f"{direction}_rank").index
        label = f"{len(hits):,} {name} at FDR {fdr:g}"
        ax.scatter(x[hits], y[hits], s=8, color=colour, linewidths=0, label=label, rasterized=True)
        # Names stand in a column at the edge, in the order of their points, so that none overlap.
        named = y[hits[:n_labels]].sort_values(ascending=False)
        top = 0.97 if named.median() > (y.min() + y.max()) / 2 else 0.2 + 0.055 * len(named)
        for place, gene in enumerate(named.index):
            ax.annotate(
                literal(gene),
                (x[gene], y[gene]),
                ((0.01, 0.99)[side], top - 0.055 * place),
                textcoords="axes fraction",
                ha=("left", "right")[side],
                va="center",
                fontsize=8,
                arrowprops={
                    "arrowstyle": "-",
                    "color": GREY,
                    "linewidth": 0.4,
                    "relpos": (1 - side, 0.5),
                },
            )
    return legend_above(ax)


def replicate_growth(result: "GuideGrowth", ax: Axes | None = None) -> Axes:
    """Draw the guides in order of growth, with their replicates."""
    ax = axes(ax)
    order = result.estimate.sort_values().index
    ranks = np.arange(len(order)) + 1
    ax.axhline(0, color=GREY, linewidth=0.8)
    single = ax.plot(ranks, result.replicates.loc[order], ".", color=GREY, markersize=3)
    mean = ax.plot(ranks, result.estimate[order], "o", color=BLUE, markersize=3.5)
    legend_above(ax, [single[0], mean[0]], ["replicate", "mean"])
    ax.set(xlabel="guides, by growth", ylabel=result.scale)
    return ax


def partial_residuals(result: "GrowthDecomposition", term: str, ax: Axes | None = None) -> Axes:
    """Draw growth less the other terms against a term's own variable, with the fitted shape."""
    column, label = {
        "transcript": ("transcript", "knockdown of the transcript"),
        "neighbour": ("neighbour", "knockdown of the neighbour"),
        "locus": ("distance_bp", "distance from the start site (bp)"),
        "gc_excess": ("gc", "GC fraction"),
    }.get(term, ("", ""))
    if column not in result._guides:
        raise InputError(f"The fit has no data for a term '{term}'.")
    ax, parts = axes(ax), result.contributions()
    x = result._guides[column].abs() if term == "locus" else result._guides[column]
    own = parts.get(term, 0 * parts["residual"])
    order = np.argsort(x.to_numpy())
    style = "steps-mid" if term == "locus" else "default"
    ax.scatter(x, own + parts["residual"], s=14, color=BLUE)
    ax.plot(x.iloc[order], own.iloc[order], color=ORANGE, drawstyle=style)
    if term == "locus":
        ax.set_xscale("symlog", linthresh=10)
    ax.set(xlabel=label, ylabel="growth less the other terms")
    return ax


def gc_adjustment(result: "GCAdjustment", ax: Axes | None = None) -> Axes:
    """Draw growth against GC content, before and after."""
    ax, guides = axes(ax), result._guides
    for values, colour, name in (
        (guides["growth"], GREY, "before"),
        (result.adjusted, BLUE, "after"),
    ):
        ax.scatter(guides["gc"], values, s=10, color=colour, label=name, rasterized=True)
    ax.set(xlabel="GC fraction", ylabel="growth")
    return legend_above(ax)


def isoform_guides(result: "IsoformEffects", ax: Axes | None = None) -> Axes:
    """Draw each guide's effect at full knockdown against its overlap, with the fitted line."""
    ax, guides, fit = axes(ax), result._guides, result.estimate
    full = (guides["growth"] - fit["intercept"]) / guides["efficiency"]
    for number, (plate, rows) in enumerate(guides.assign(full=full).groupby("plate")):
        colour = PALETTE[2 + number % 4] if plate != "" else BLUE
        ax.scatter(rows["overlap"], rows["full"], s=20, color=colour, label=literal(plate))
    ax.plot([0, 1], fit[["other_isoforms", "transcript"]], color=GREY)
    ends = result.conf_int().loc["transcript"]
    ax.plot([1, 1], ends, color=ORANGE, linewidth=2.5, label="transcript, 95% interval")
    ax.set(xlabel="overlap with the transcript", ylabel="growth at full knockdown (log2)")
    return legend_above(ax)


def swaps(result: "SwappedGuides", ax: Axes | None = None) -> Axes:
    """Draw observed against expected growth."""
    ax, table = axes(ax), result.to_frame()
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    for swapped, rows in table.groupby("swapped"):
        colour, name = (ORANGE, "swapped") if swapped else (BLUE, "consistent")
        ax.scatter(rows["expected"], rows["growth"], s=16, color=colour, label=name)
    if len(result.swapped) <= 12:
        for guide, row in table[table["swapped"]].iterrows():
            at = (row["expected"], row["growth"])
            ax.annotate(literal(guide), at, (4, 2), textcoords="offset points", fontsize=7)
    ax.set(xlabel="growth expected from knockdown", ylabel="observed growth")
    return legend_above(ax)


def correlations(result: "ReplicateQC", ax: Axes | None = None) -> Axes:
    """Draw the correlations between samples."""
    ax, names = axes(ax), [literal(name) for name in result.correlation]
    ax.figure.colorbar(ax.imshow(result.correlation, vmax=1), label="correlation of log counts")
    ax.set_xticks(range(len(names)), names, rotation=45, ha="right")
    ax.set_yticks(range(len(names)), names)
    return ax
