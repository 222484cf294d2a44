"""Regional, scatter and diagnostic plots."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from genestats.core.checks import Array
from genestats.core.plotting import (
    AMBER,
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    SKY,
    Axes,
    axes,
    forest,
    legend_above,
    literal,
)
from genestats.genetics.sumstats.data import plot_positions

if TYPE_CHECKING:
    from genestats.mr.estimators.weak import ConfidenceSets
    from genestats.mr.pleiotropy import Pleiotropy
    from genestats.mr.units import FailedBatches

_EXPOSURE_COLOURS = (BLUE, GREEN, PINK, SKY, AMBER)


def regional(z: pd.DataFrame, variants: pd.DataFrame, ringed: Array, ax: Axes | None) -> Axes:
    """Draw the size of each trait's z-scores. The first column is the outcome."""
    ax = axes(ax)
    x, label = plot_positions(variants)
    height, size = z.abs().to_numpy(), 14 if len(x) < 400 else 5
    for at, name in enumerate(z):
        colour = _EXPOSURE_COLOURS[(at - 1) % len(_EXPOSURE_COLOURS)] if at else BLACK
        ax.scatter(
            x, height[:, at], s=size, c=colour, marker="o" if at else "D", label=literal(name)
        )
    if ringed.any():
        ax.scatter(x[ringed], height[ringed, 0], s=70, facecolors="none", edgecolors=ORANGE)
    ax.set(xlabel=label, ylabel="|z|")
    return legend_above(ax)


def scatter(
    x: Array, y: Array, se_x: Array, se_y: Array, line: tuple[float, float], ax: Axes | None
) -> Axes:
    """Draw effects with their 95% intervals, on the exposure-raising allele, and a fitted line."""
    ax = axes(ax)
    x, y = np.abs(x), y * np.where(x < 0, -1, 1)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.errorbar(x, y, 1.96 * se_y, 1.96 * se_x, "o", ms=4, c=BLUE, ecolor=GREY, elinewidth=0.5)
    ax.axline((0, line[0]), slope=line[1], color=ORANGE, label=f"slope {line[1]:.3g}")
    return legend_above(ax)


def confidence_sets(result: "ConfidenceSets", ax: Axes | None = None) -> Axes:
    """Draw the sets. A ray runs off the edge."""
    ax, table, names = axes(ax), result.to_frame(), list(result.sets)
    ends = np.r_[0, table[["estimate", "lower", "upper"]].to_numpy().ravel()]
    ends = ends[np.isfinite(ends)]
    edges = ends.min() - 0.15 * np.ptp(ends) - 1e-9, ends.max() + 0.15 * np.ptp(ends) + 1e-9
    rows = [names.index(name) for name in table.index]
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(rows, table["lower"].clip(*edges), table["upper"].clip(*edges), color=BLUE)
    ax.plot(table["estimate"], rows, "o", color=BLUE)
    ax.set_yticks(range(len(names)), [literal(name) for name in names])
    ax.set(
        xlim=edges, ylim=(len(names) - 0.5, -0.5), xlabel=f"{result.level:.0%} {result.method} set"
    )
    return ax


def residuals(result: "Pleiotropy", ax: Axes | None = None) -> Axes:
    """Draw the residuals along the region."""
    ax, (x, label) = axes(ax), plot_positions(result._variants)
    residual, flagged = (
        result.table["residual"].abs().to_numpy(),
        result.table["flagged"].to_numpy(),
    )
    ax.axhline(0, color=GREY, linewidth=0.8)
    for chosen, colour, name in ((~flagged, BLUE, "kept"), (flagged, ORANGE, "flagged")):
        ax.scatter(x[chosen], residual[chosen], s=16, c=colour, label=name)
    ax.set(xlabel=label, ylabel="|outcome residual|, in standard errors")
    return legend_above(ax)


def control_variation(result: "FailedBatches", ax: Axes | None = None) -> Axes:
    """Draw each batch's control CV, and the threshold."""
    ax, table = axes(ax), result.table
    colours = np.where(table["failed"], ORANGE, BLUE)
    ax.bar([literal(name) for name in table.index], table["control_cv"], color=colours)
    ax.axhline(result.threshold, color=GREY, ls="--", label="fails from here")
    ax.set(ylabel="control CV")
    return legend_above(ax)


def single_variants(ratios: pd.DataFrame, overall: pd.Series, ax: Axes | None) -> Axes:
    """Draw the most precise ratios in order of size, over the overall estimate's interval."""
    shown = ratios.nsmallest(40, "se").sort_values("estimate")
    margin = 1.96 * shown["se"]
    shown = shown.assign(lower=shown["estimate"] - margin, upper=shown["estimate"] + margin)
    ax = forest(shown, ax, label="Wald ratio")
    ax.axvline(overall["estimate"], color=ORANGE, label="all variants")
    if np.isfinite([overall["lower"], overall["upper"]]).all():
        ax.axvspan(overall["lower"], overall["upper"], color=ORANGE, alpha=0.15, linewidth=0)
    ax.tick_params(axis="y", labelsize="xx-small" if len(shown) > 15 else "medium")
    return legend_above(ax)


def funnel(ratios: pd.DataFrame, estimate: float, ax: Axes | None) -> Axes:
    """Draw precision against the ratio, with the band that holds 95% of valid variants."""
    ax, precision = axes(ax), 1 / ratios["se"]
    heights = np.linspace(precision.min(), precision.max(), 100)
    band = estimate - 1.96 / heights, estimate + 1.96 / heights
    ax.fill_betweenx(
        heights, *band, color=GREY, alpha=0.15, linewidth=0, label="95% without pleiotropy"
    )
    ax.axvline(estimate, color=ORANGE, label="all variants")
    ax.scatter(ratios["estimate"], precision, s=16, color=BLUE)
    ax.set(xlabel="Wald ratio", ylabel="1 / standard error")
    return legend_above(ax)
