"""The volcano, rank and guide plots of a gene ranking."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import check_integer, listing
from genestats.core.errors import InputError
from genestats.core.plotting import BLUE, GREY, ORANGE, Axes, axes, literal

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
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, markerscale=2)
    return ax
