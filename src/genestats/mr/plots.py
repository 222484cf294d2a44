"""Regional and scatter plots."""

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
    literal,
)
from genestats.genetics.sumstats import plot_positions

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
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=min(z.shape[1], 5))
    return ax


def scatter(
    x: Array, y: Array, se_x: Array, se_y: Array, line: tuple[float, float], ax: Axes | None
) -> Axes:
    """Draw effects with their 95% intervals, on the exposure-raising allele, and a fitted line."""
    ax = axes(ax)
    x, y = np.abs(x), y * np.where(x < 0, -1, 1)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.errorbar(x, y, 1.96 * se_y, 1.96 * se_x, "o", ms=4, c=BLUE, ecolor=GREY, elinewidth=0.5)
    ax.axline((0, line[0]), slope=line[1], color=ORANGE, label=f"slope {line[1]:.3g}")
    ax.legend(frameon=False)
    return ax
