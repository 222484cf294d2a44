"""Pictures of gene tests, penalised fits and hidden factors."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from genestats.core.plotting import (
    BLUE,
    GREY,
    ORANGE,
    PALETTE,
    Axes,
    axes,
    legend_above,
    literal,
    volcano,
)

if TYPE_CHECKING:
    from genestats.expression.association import GeneTests
    from genestats.expression.penalised import LassoFit
    from genestats.expression.preparation import LogScale
    from genestats.expression.stability import StabilitySelection
    from genestats.expression.structure import BatchStructure

_MOST_LABELS = 6


def gene_volcano(
    result: "GeneTests", ax: Axes | None = None, *, genes: list[str] | None = None
) -> Axes:
    """Draw a volcano plot, with `genes` in colour: by default those that are `selected`."""
    marked = result.selected if genes is None else genes
    label = f"{result.scale} ({result.units})"
    ax = volcano(
        result.estimate, result.pvalue, result.estimate.index.isin(marked), ax, label=label
    )
    legend_above(
        ax, ax.collections[-1:], [f"FDR {result.fdr:.0%}" if genes is None else "selected"]
    )
    height = -np.log10(result.pvalue.clip(lower=np.finfo(float).tiny))
    placed: list[tuple[float, float]] = []
    for gene in marked[: 3 * _MOST_LABELS]:
        x, y = result.estimate[gene], height[gene]
        at = (x / np.ptp(ax.get_xlim()), y / np.ptp(ax.get_ylim()))
        clear = all(abs(at[0] - a) > 0.12 or abs(at[1] - b) > 0.04 for a, b in placed)
        if clear and len(placed) < _MOST_LABELS:
            placed.append(at)
            style = {"textcoords": "offset points", "fontsize": "small", "ha": "center"}
            ax.annotate(literal(gene), (x, y), (0, 3), **style)
    return ax


def lasso_tuning(result: "LassoFit", ax: Axes | None = None) -> Axes:
    """Draw the held-out error against the penalty or, without tuning, the top coefficients."""
    ax = axes(ax)
    if result.tuning is None:
        top = result.coefficients.loc[result.selected[:25][::-1]]
        ax.barh([literal(gene) for gene in top.index], top, color=BLUE)
        ax.set(xlabel="coefficient")
        return ax
    error, se = result.tuning["error"], result.tuning["se"]
    ax.errorbar(error.index, error, se, fmt="o", color=BLUE, ecolor=GREY, markersize=4)
    ax.axvline(result.penalty, color=ORANGE, label=f"chosen: {len(result.selected)} genes")
    ax.set(xscale="log", xlabel="penalty", ylabel="held-out mean squared error")
    return legend_above(ax)


def quantiles(result: "LogScale", ax: Axes | None = None) -> Axes:
    """Draw the quantiles of the values."""
    ax = axes(ax)
    ax.plot(result.quantiles.index, result.quantiles, color=BLUE)
    ax.set(xlabel="quantile", ylabel="value", title="log scale" if result.found else "linear scale")
    return ax


def selection_frequencies(result: "StabilitySelection", ax: Axes | None = None) -> Axes:
    """Draw the 20 most often chosen genes and the threshold."""
    ax, top = axes(ax), result.to_frame().head(20)[::-1]
    colours = np.where(top["selected"], ORANGE, BLUE)
    ax.barh([literal(gene) for gene in top.index], top["frequency"], color=colours)
    ax.axvline(result.threshold, color=GREY, linestyle="--")
    ax.set(xlabel="share of half-samples", xlim=(0, 1))
    return ax


def scree(result: "BatchStructure", ax: Axes | None = None) -> Axes:
    """Draw the leading components' shares of the variance, with the factors in orange."""
    ax = axes(ax)
    shares = result.variance_shares.iloc[:40]
    colours = np.where(shares.index <= result.factors.shape[1], ORANGE, BLUE)
    ax.scatter(shares.index, shares, c=colours)
    ax.set(xlabel="principal component", ylabel="share of variance", ylim=(0, None))
    return ax


def mean_difference(mean: pd.Series, change: pd.Series, found: pd.Series, ax: Axes | None) -> Axes:
    """Draw an MA plot."""
    ax = axes(ax)
    for chosen, colour, label in (~found, GREY, "other"), (found, ORANGE, "significant"):
        ax.scatter(mean[chosen], change[chosen], s=4, c=colour, label=label, rasterized=True)
    ax.axhline(0, color=BLUE, linewidth=0.8)
    ax.set(xlabel="mean log2 expression", ylabel="log2 fold change")
    return legend_above(ax)


def mean_variance(table: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw a table's first column as points and its second as a line, against its index."""
    ax, table = axes(ax), table.sort_index()
    ax.scatter(table.index, table.iloc[:, 0], s=3, c=GREY, rasterized=True)
    ax.plot(table.iloc[:, 1], color=ORANGE)
    ax.set(xlabel="mean log2 expression", ylabel=table.columns[0])
    return ax


def components(
    samples: pd.DataFrame, shares: tuple[float, ...], groups: pd.Series, ax: Axes | None
) -> Axes:
    """Draw the samples on two principal components, coloured by group if there are a few."""
    ax = axes(ax)
    groups = groups.astype(str) if groups.nunique() <= len(PALETTE) else groups.map(lambda _: "all")
    for (name, rows), colour in zip(samples.groupby(groups), PALETTE, strict=False):
        ax.scatter(rows["PC1"], rows["PC2"], c=colour, label=literal(f"{groups.name}: {name}"))
    for name, row in samples.iterrows() if len(samples) <= 16 else ():
        style = {"textcoords": "offset points", "fontsize": "x-small", "ha": "center"}
        ax.annotate(literal(name), (row["PC1"], row["PC2"]), (0, 5), **style)
    ax.margins(0.12)
    ax.set(xlabel=f"PC1 ({shares[0]:.0%})", ylabel=f"PC2 ({shares[1]:.0%})")
    return legend_above(ax)
