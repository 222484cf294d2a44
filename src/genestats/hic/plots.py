"""Heat maps, decay curves and pile-ups."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array
from genestats.core.plotting import (
    BLACK,
    BLUE,
    GREY,
    ORANGE,
    PALETTE,
    Axes,
    axes,
    legend_above,
    literal,
    log_x,
)

if TYPE_CHECKING:
    from genestats.hic.balancing import Balance

_MAX_LABELS = 8


def heat_map(contacts: Any, counts: Array, first: int, found: Any, ax: Axes | None) -> Axes:
    """Draw counts from the bin `first` on, and veil the masked pixels of the upper triangle."""
    from matplotlib.colors import ListedColormap, LogNorm

    ax, bins = axes(ax), contacts.bins.iloc[first : first + len(counts)]
    one = bins["chrom"].nunique() == 1 and contacts.resolution
    low, step = (bins["start"].iloc[0] / 1e6, contacts.resolution / 1e6) if one else (first, 1)
    high, positive = low + step * len(counts), counts[counts > 0]
    extent = (low, high, high, low)
    norm = LogNorm(*((positive.min(), 1.01 * positive.max()) if len(positive) else (1, 10)))
    image = ax.imshow(counts, cmap="Blues", norm=norm, extent=extent, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="contacts", shrink=0.8)
    i, j = np.ogrid[first : first + len(counts), first : first + len(counts)]
    if (masked := contacts.mask.covers(i, j) & (j > i)).any():
        veil = np.ma.masked_equal(masked.astype(int), 0)
        ax.imshow(
            veil, cmap=ListedColormap([ORANGE]), alpha=0.7, extent=extent, interpolation="nearest"
        )
        ax.plot([], [], "s", color=ORANGE, alpha=0.7, label="masked")
    if found is not None:
        y, x = (low + step * (rows[found.i >= 0] - first + 0.5) for rows in (found.i, found.j))
        ax.plot(x, y, "o", color=BLACK, fillstyle="none", markersize=11, label="pixel")
    legend_above(ax)
    label = f"{literal(bins['chrom'].iloc[0])} (Mb)" if one else "bin"
    ax.set(xlim=(low, high), ylim=(high, low), xlabel=label, ylabel=label)
    return ax


def mappability(values: pd.Series, coverage: Array, masked: Array, ax: Axes | None) -> Axes:
    """Draw coverage against mappability."""
    ax, size = axes(ax), 24 if len(values) < 200 else 5
    for chosen, colour, label in ((~masked, BLUE, "kept"), (masked, ORANGE, "masked")):
        ax.scatter(values[chosen], coverage[chosen], s=size, c=colour, label=label, rasterized=True)
    legend_above(ax)
    ax.set(xlabel="mappability", ylabel="contacts of the bin", ylim=(0, None))
    return ax


def decay_curves(table: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw each region's means as points and its smoothed curve as a line."""
    ax, unit = axes(ax), "distance_bp" if table["distance_bp"].notna().all() else "distance"
    regions = table[(table["smoothed"] > 0) & (table[unit] > 0)].groupby("region", sort=False)
    for (name, rows), colour in zip(regions, cycle(PALETTE)):
        points = rows["mean"].where(rows["mean"] > 0)
        ax.plot(rows[unit], points, ".", color=colour, markersize=3, alpha=0.3, rasterized=True)
        ax.plot(rows[unit], rows["smoothed"], color=colour, label=literal(name))
    if 0 < len(regions) <= _MAX_LABELS:
        legend_above(ax)
    xlabel = "distance (bp)" if unit == "distance_bp" else "distance (bins)"
    log_x(ax).set(yscale="log", xlabel=xlabel, ylabel="mean contact")
    return ax


def model_fit(
    distance: Array, counts: Array, fitted: Array, conditions: pd.Series, ax: Axes | None
) -> Axes:
    """Draw the observed (points) and fitted (line) mean count of each condition by distance."""
    ax = axes(ax)
    for name, colour in zip(conditions.unique(), cycle(PALETTE)):
        own = (conditions == name).to_numpy()
        seen, due = (
            pd.Series(v[own].mean(axis=0)).groupby(distance).mean() for v in (counts, fitted)
        )
        ax.plot(seen[seen > 0], "o", color=colour, markersize=4, alpha=0.6)
        ax.plot(due, color=colour, label=literal(name))
    legend_above(ax)
    log_x(ax).set(yscale="log", xlabel="distance (bins)", ylabel="mean count, and its fit")
    return ax


def pile_up(mean: pd.DataFrame, divided: bool, ax: Axes | None) -> Axes:
    """Draw a pile-up on a log2 scale, centred on no enrichment if it is one of ratios."""
    ax, reach = axes(ax), (mean.index[-1] + (mean.index[1] - mean.index[0]) / 2) / 1e3
    logs = np.ma.log2(np.ma.masked_invalid(mean.to_numpy()))
    top = np.abs(logs.filled(0)).max() or 1
    colours = {"cmap": "RdBu_r", "vmin": -top, "vmax": top} if divided else {"cmap": "Blues"}
    image = ax.imshow(logs, extent=(-reach, reach, reach, -reach), **colours)
    label = "log2 observed / expected" if divided else "log2 contacts"
    ax.figure.colorbar(image, ax=ax, label=label, shrink=0.8)
    ax.set(xlabel="from the second anchor (kb)", ylabel="from the first anchor (kb)")
    return ax


def called_loops(pixels: pd.DataFrame, loops: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw observed over the donut against the distance between the anchors."""
    ax = axes(ax)
    for table, colour, label in ((pixels, GREY, "significant pixel"), (loops, BLUE, "loop")):
        ratio = table["observed"] / table["expected_donut"]
        distance = (table["start2"] - table["start1"]) / 1e3
        ax.scatter(distance, ratio, s=14, c=colour, label=label, rasterized=True)
    legend_above(ax)
    ax.set(xlabel="distance (kb)", ylabel="observed / donut")
    return ax


def bin_weights(result: "Balance", ax: Axes | None = None) -> Axes:
    """Draw the weights along the map, with a tick for each masked bin."""
    ax = axes(ax)
    ax.plot(result.weights, ".", color=BLUE, markersize=3, rasterized=True)
    masked, below = np.flatnonzero(np.isnan(result.weights)), ax.get_xaxis_transform()
    ax.plot(masked, np.full(len(masked), 0.02), "|", color=ORANGE, transform=below)
    ax.set(xlabel="bin", ylabel="weight", yscale="log")
    return ax


def decay_slope(table: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw the log-log slope against distance."""
    ax, in_bp = axes(ax), table["distance_bp"].notna().all()
    ax.plot(table["distance_bp" if in_bp else "distance"], table["slope"], color=BLUE)
    log_x(ax).set(xlabel=f"distance ({'bp' if in_bp else 'bins'})", ylabel="log-log slope")
    return ax


def track(table: pd.DataFrame, column: str, ax: Axes | None) -> Axes:
    """Draw a value by bin, filled in two colours, with a mark at any boundaries."""
    ax, one, values = axes(ax), table["chrom"].nunique() == 1, table[column].to_numpy(float)
    x = ((table["start"] + table["end"]) / 2e6 if one else table.index).to_numpy()
    for part, colour in ((np.maximum(values, 0), ORANGE), (np.minimum(values, 0), BLUE)):
        ax.fill_between(x, part, step="mid", color=colour, lw=0)
    if "is_boundary" in table:
        marked = table["is_boundary"].to_numpy()
        ax.plot(x[marked], values[marked], "^", color=BLACK, markersize=3)
    label = f"{literal(table['chrom'].iloc[0])} (Mb)" if one else "bin"
    ax.set(xlabel=label, ylabel=literal(column).replace("_", " "))
    return ax


def saddle(mean: pd.DataFrame, strength: float, ax: Axes | None) -> Axes:
    """Draw observed over expected between groups of rising score."""
    ax, logs = axes(ax), np.ma.log2(np.ma.masked_invalid(mean.to_numpy()))
    top = np.abs(logs.filled(0)).max() or 1
    image = ax.imshow(logs, cmap="RdBu_r", vmin=-top, vmax=top)
    ax.figure.colorbar(image, ax=ax, label="log2 observed / expected", shrink=0.8)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_ticks([0, len(mean) - 1], ["low score (B)", "high score (A)"])
    ax.set_title(f"strength {strength:.2f}", fontsize="medium")
    return ax


def similarity(scc: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw a matrix of correlations between replicates."""
    ax, names = axes(ax), [literal(name) for name in scc.index]
    image = ax.imshow(scc, cmap="Blues")
    ax.figure.colorbar(image, ax=ax, label="stratum-adjusted correlation", shrink=0.8)
    ax.set_xticks(range(len(names)), names, rotation=90)
    ax.set_yticks(range(len(names)), names)
    return ax
