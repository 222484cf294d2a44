"""The plot of prior against residual risk."""

import numpy as np
import pandas as pd

from genestats.carrier.rates import one_in
from genestats.core.plotting import GREY, PALETTE, Axes, axes, literal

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
        ax.legend(frameon=False, fontsize="small")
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
