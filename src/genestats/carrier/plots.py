"""Pictures of carrier calls, and of prior against residual risk."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from genestats.carrier.rates import one_in
from genestats.core.plotting import BLUE, GREY, ORANGE, PALETTE, Axes, axes, legend_above, literal
from genestats.stats.misclassification.error_rates import NEGATIVE

if TYPE_CHECKING:
    from genestats.carrier.calls import Calls

_MAX_LABELS = 15


def plot_residual(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw rows with prior, estimate, lower and upper, over lines of equal detection rate."""
    ax = axes(ax)
    table = table[(table["prior"] > 0) & (table["estimate"] > 0)]
    priors = table["prior"] if len(table) else pd.Series([0.01])
    grid = np.geomspace(priors.min() / 2.5, min(priors.max() * 2.5, 0.99), 50)
    for rate in (0, 0.5, 0.9, 0.99):
        curve = grid * (1 - rate) / (1 - grid * rate)
        ax.plot(grid, curve, color=GREY, linewidth=0.7, linestyle=":" if rate else "-")
        text = f" {rate:.0%} found" if rate else " no test"
        ax.text(grid[-1], curve[-1], text, color=GREY, fontsize="small", va="center")
    by_ancestry = "ancestry" in table.index.names
    groups = table.groupby(level="ancestry") if by_ancestry else [(None, table)]
    for number, (name, rows) in enumerate(groups):
        colour, label = PALETTE[number % len(PALETTE)], None if name is None else literal(name)
        ax.vlines(rows["prior"], rows["lower"], rows["upper"], color=colour, linewidth=0.8)
        ax.plot(rows["prior"], rows["estimate"], "o", color=colour, markersize=4, label=label)
    if by_ancestry and len(table):
        legend_above(ax)
    if "gene" in table.index.names and len(table) <= _MAX_LABELS:
        for gene, row in zip(table.index.get_level_values("gene"), table.itertuples(), strict=True):
            ax.text(row.prior, row.estimate, f"  {literal(gene)}", fontsize="x-small")
    ax.set(xscale="log", yscale="log", xlabel="risk before the screen")
    ax.set(ylabel="risk after a negative screen")
    ticks = [1 / (step * 10**power) for power in range(9) for step in (1, 2, 5)]
    for axis in (ax.xaxis, ax.yaxis):
        low, high = axis.get_view_interval()
        shown = [tick for tick in ticks if low <= tick <= high]
        shown = shown[:: 1 if len(shown) < 8 else 3]
        axis.set_ticks(shown, [one_in(tick) for tick in shown])
        axis.set_ticks([], minor=True)
    return ax


def call_counts(result: "Calls", ax: Axes | None = None) -> Axes:
    """Draw the number of samples with each call, and with each kind of rejected evidence."""
    ax = axes(ax)
    for column, colour, prefix in (("call", BLUE, ""), ("rejected", ORANGE, "rejected: ")):
        sizes = result.samples[column].value_counts().drop(NEGATIVE, errors="ignore").sort_index()
        names = [literal(prefix + name) for name in sizes.index]
        ax.bar_label(ax.barh(names, sizes, color=colour), padding=2)
    ax.invert_yaxis()
    ax.set(xlabel="samples")
    return ax


def deletions(result: "Calls", ax: Axes | None = None) -> Axes:
    """Draw copy ratio against the duplication score at the deletion targets."""
    ax, rows = axes(ax), result._deletions
    for state, colour in (("no deletion", GREY), ("deletion", BLUE), ("mimic", ORANGE)):
        if len(chosen := rows[rows["state"] == state]):
            score = chosen["segmental_dup_score"].fillna(0)
            ax.scatter(chosen["log2_ratio"], score, s=5, c=colour, label=state, rasterized=True)
    legend_above(ax)
    ax.axvline(result.thresholds.max_log2_ratio, color=GREY, linestyle="--")
    if np.isfinite(result.thresholds.max_segmental_dup_score):
        ax.axhline(result.thresholds.max_segmental_dup_score, color=GREY, linestyle="--")
    ax.set(xlabel="log2 copy ratio", ylabel="segmental duplication score")
    return ax
