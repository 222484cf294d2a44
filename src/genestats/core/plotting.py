"""Shared pieces of the plots. Matplotlib is imported only when something is drawn."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from genestats.core.arguments import public

Axes: TypeAlias = Any
"""A matplotlib Axes."""

BLUE, ORANGE, GREEN, PINK, SKY, AMBER, YELLOW, BLACK = PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#E69F00",
    "#F0E442",
    "#000000",
)
"""Okabe and Ito's colour-blind-safe colours. Blue is for kept data, orange for flagged data."""

GREY = "#8C8C8C"


def axes(ax: Axes | None = None) -> Axes:
    """Return `ax`, or the axes of a new figure, without the top and right spines."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 4), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend_above(ax: Axes, handles: Any = None, labels: Any = None) -> Axes:
    """Put the legend above the axes, where it covers no data, in as many columns as fit.

    By default it holds the artists that have labels. Without any, there is no legend.
    """
    if handles is None:
        handles, labels = ax.get_legend_handles_labels()
    if not len(handles):
        return ax
    labels = labels or [handle.get_label() for handle in handles]
    letters = 15 * ax.bbox.width / ax.figure.dpi  # at this font size
    in_one_row = sum(len(label) + 6 for label in labels) <= letters
    columns = len(labels) if in_one_row else max(int(letters / (max(map(len, labels)) + 6)), 1)
    place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": columns}
    spacing = {"columnspacing": 1.0, "handletextpad": 0.4, "borderaxespad": 0.2}
    ax.legend(handles, labels, edgecolor="0.9", fontsize="small", **place, **spacing)
    return ax


def log_x(ax: Axes) -> Axes:
    """Make the x axis logarithmic, with plain numbers that do not collide. Draw first."""
    from matplotlib import ticker

    ax.set_xscale("log")
    low, high = sorted(ax.get_xlim())
    if high < 1000 * low:
        even = ticker.MaxNLocator(5, steps=[1, 2, 5, 10])
        steps = ticker.LogLocator(subs=(1, 2, 5)) if high > 6 * low else even
        ax.xaxis.set(major_locator=steps, minor_formatter=ticker.NullFormatter())
        ax.xaxis.set_major_formatter("{x:,.10g}")
    return ax


def literal(text: object) -> str:
    """Escape a user's label, which matplotlib would otherwise parse as mathematics."""
    return str(text).replace("$", r"\$")


@public
def forest(
    table: pd.DataFrame, ax: Axes | None = None, *, label: str = "", null: float | None = 0.0
) -> Axes:
    """Draw the rows of a table with columns estimate, lower and upper, top to bottom.

    Returns
    -------
    Axes
        The axes drawn on.
    """
    ax = axes(ax)
    rows = np.arange(len(table))
    if null is not None:
        ax.axvline(null, color=GREY, linewidth=0.8)
    ax.hlines(rows, table["lower"], table["upper"], color=BLUE)
    ax.plot(table["estimate"], rows, "o", color=BLUE)
    ax.set_yticks(rows, [literal(name) for name in table.index])
    ax.set(xlabel=literal(label), ylim=(len(table) - 0.5, -0.5))
    return ax


def volcano(
    effect: Any, pvalue: Any, significant: Any, ax: Axes | None = None, *, label: str = "effect"
) -> Axes:
    """Draw effect against -log10 p, with the significant points in colour."""
    ax = axes(ax)
    effect, height, significant = np.asarray(effect), _height(pvalue), np.asarray(significant, bool)
    for chosen, colour, name in ((~significant, GREY, None), (significant, ORANGE, "significant")):
        ax.scatter(effect[chosen], height[chosen], s=6, c=colour, label=name, rasterized=True)
    ax.set(xlabel=literal(label), ylabel="-log10 p")
    return legend_above(ax)


def manhattan(chrom: Any, position: Any, pvalue: Any, ax: Axes | None = None) -> Axes:
    """Draw -log10 p along the genome, with chromosomes in order of first appearance."""
    ax = axes(ax)
    position, height = np.asarray(position, dtype=float), _height(pvalue)
    codes, names = pd.factorize(np.asarray(chrom))
    start, centres = 0.0, []
    for code in range(len(names)):
        here = codes == code
        x = position[here] + (start - position[here].min() if len(names) > 1 else 0)
        ax.scatter(x, height[here], s=6, c=(BLUE, GREY)[code % 2], rasterized=True)
        centres.append((x.min() + x.max()) / 2)
        start = x.max() + 0.05 * np.ptp(x) + 1
    if len(names) > 1:
        shown = [0]  # a name is left out where it would touch the one before
        for at in range(1, len(names)):
            shown += [at] * bool(centres[at] - centres[shown[-1]] > start / 25)
        ax.set_xticks([centres[at] for at in shown], [literal(names[at]) for at in shown])
    ax.set(xlabel="chromosome" if len(names) > 1 else "position", ylabel="-log10 p")
    return ax


def qq(pvalues: dict[str, Any], ax: Axes | None = None) -> Axes:
    """Draw each named set of p-values against the uniform's quantiles, with their 95% band."""
    from scipy.special import betaincinv

    ax = axes(ax)
    for (name, values), colour in zip(pvalues.items(), PALETTE, strict=False):
        values = np.sort(np.asarray(values, float))
        n = max(int(np.isfinite(values).sum()), 1)
        rank = np.unique(np.geomspace(1, n, 3000).round()).astype(int)
        expected = _height((rank - 0.5) / n)
        ax.scatter(expected, _height(values[rank - 1]), s=8, c=colour, label=literal(name))
    band = (_height(betaincinv(rank, n + 1 - rank, tail)) for tail in (0.025, 0.975))
    ax.fill_between(expected, *band, color=GREY, alpha=0.25, lw=0, zorder=0)
    ax.plot(expected, expected, color=GREY, lw=0.8, zorder=0)
    ax.set(xlabel="expected -log10 p", ylabel="observed -log10 p")
    return legend_above(ax)


def profile_curve(values: pd.Series, interval: tuple[float, float], ax: Axes | None) -> Axes:
    """Draw a log-likelihood near its maximum, with the 95% interval; its index names the axis."""
    ax, drop = axes(ax), values - values.max()
    ax.plot(drop[drop > -10], color=BLUE)
    ax.hlines(-1.92, interval[0], min(interval[1], values.index.max()), color=BLUE, ls="--", lw=1)
    ax.set(xlabel=values.index.name, ylabel="log-likelihood less its maximum")
    return ax


def _height(pvalue: Any) -> Any:
    return -np.log10(np.maximum(np.asarray(pvalue, dtype=float), np.finfo(float).tiny))
