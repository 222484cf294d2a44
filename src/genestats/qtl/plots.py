"""The pictures behind the results' ``plot`` methods."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, check_choice
from genestats.core.errors import InputError
from genestats.core.plotting import BLUE, GREY, ORANGE, PALETTE, Axes, axes, legend_above, literal

_GAP = 0.012  # between chromosomes, as a share of the genome


def curves(
    positions: pd.DataFrame,
    values: pd.DataFrame,
    ax: Axes | None,
    label: str = "LOD",
    unit: str = "cM",
) -> Axes:
    """Draw a line for each column along the genome."""
    ax = axes(ax)
    x = _genome_axis(positions, ax, unit)
    for number, (name, column) in enumerate(values.items()):
        colour = _colours(values.shape[1])[number]
        for count, rows in enumerate(positions.groupby("chrom", sort=False).indices.values()):
            style = {"label": None if count else literal(name), "marker": "." * (len(rows) == 1)}
            ax.plot(x[rows], column.to_numpy()[rows], color=colour, linewidth=1.3, **style)
    ax.set_ylabel(literal(label))
    if 1 < values.shape[1] <= 20:
        _legend(ax)
    return ax


def flagged(
    positions: pd.DataFrame, values: Array, marked: Array, threshold: float, ax: Axes | None
) -> Axes:
    """Draw a LOD score for each marker, and name those that are marked."""
    ax = axes(ax)
    x = _genome_axis(positions, ax)
    ax.scatter(x, values, s=10, c=np.where(marked, ORANGE, BLUE), rasterized=True)
    for count, row in enumerate(np.flatnonzero(marked)[:12]):
        name, side = literal(positions.index[row]), (-1, 1)[count % 2]
        place = {"textcoords": "offset points", "ha": "left" if side > 0 else "right"}
        shift = 8 * side, -10 * count  # flipped markers often lie side by side
        ax.annotate(name, (x[row], np.nanmax(values)), shift, fontsize=8, va="center", **place)
    level(ax, threshold)
    ax.set_ylabel("LOD that the alleles are flipped")
    return ax


def level(ax: Axes, threshold: float) -> None:
    """Draw a threshold."""
    ax.axhline(threshold, color=GREY, linestyle="--", linewidth=0.9)


def thresholds(
    ax: Axes,
    positions: pd.DataFrame,
    unit: str,
    overall: float,
    on_x: float | None,
    x_chrom: str | None,
) -> None:
    """Draw one threshold, or the autosomes' and the X's."""
    if on_x is None:
        return level(ax, overall)
    x, is_x = _genome_axis(positions, None, unit), (positions["chrom"] == x_chrom).to_numpy()
    for height, part in ((overall, x[~is_x]), (on_x, x[is_x])):
        if len(part):
            ax.hlines(height, part.min(), part.max(), GREY, "--", linewidth=0.9)


def variants(positions: pd.DataFrame, lod: pd.Series, drop: float, ax: Axes | None) -> Axes:
    """Draw a point for each variant, and mark those within `drop` of the highest."""
    ax, near = axes(ax), lod >= lod.max() - drop
    x = _genome_axis(positions, ax, "Mb")
    ax.scatter(x, lod, s=6, c=np.where(near, ORANGE, BLUE), rasterized=True)
    ax.set_ylabel(literal(f"LOD of {lod.name}"))
    return ax


def labelled_points(x: pd.Series, y: pd.Series, marked: Array, ax: Axes | None) -> Axes:
    """Draw one named Series against another, and label the first few marked points."""
    ax = axes(ax)
    ax.scatter(x, y, s=12, c=np.where(marked, ORANGE, BLUE), rasterized=True)
    for row in np.flatnonzero(marked)[:8]:
        place = x.iloc[row], y.iloc[row]
        ax.annotate(literal(x.index[row]), place, (4, 3), textcoords="offset points", fontsize=8)
    ax.set(xlabel=literal(x.name), ylabel=literal(y.name))
    return ax


def interval(ax: Axes, centre: float, ends: tuple[float, float], label: str) -> None:
    """Shade an interval of positions."""
    ax.axvspan(*ends, color=ORANGE, alpha=0.15, linewidth=0, label=label)
    ax.axvline(centre, color=ORANGE, linewidth=0.9)
    legend_above(ax, ax.patches[-1:])


def histogram(values: Array, threshold: float, label: str, noun: str, ax: Axes | None) -> Axes:
    """Draw a distribution and a threshold on it."""
    ax = axes(ax)
    ax.hist(values[np.isfinite(values)], bins=40, color=BLUE)
    ax.axvline(threshold, color=ORANGE, linestyle="--")
    ax.set(xlabel=literal(label), ylabel=noun)
    return ax


def shares(position: Array, values: pd.DataFrame, chrom: str, who: str, ax: Axes | None) -> Axes:
    """Stack one individual's founder shares along a chromosome."""
    ax = axes(ax)
    labels = [literal(name) for name in values]
    ax.stackplot(position, values.to_numpy().T, labels=labels, colors=_colours(len(labels)))
    ax.set(xlabel=_along(chrom), ylabel=f"founder share in {literal(who)}", ylim=(0, 1))
    ax.margins(x=0)
    _legend(ax)
    return ax


def mosaic(
    position: Array,
    haplotypes: Array,
    ids: Sequence[str],
    founders: Sequence[str],
    chrom: str,
    ax: Axes | None,
) -> Axes:
    """Draw a bar per individual, coloured by founder. A male's missing second X is blank."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    ax = axes(ax)
    n, _, copies = haplotypes.shape
    rows = _phased(haplotypes).transpose(0, 2, 1)
    rows = np.concatenate([rows, np.full_like(rows[:, :1], -1)], axis=1).reshape(-1, len(position))
    x = np.r_[position[0], (position[1:] + position[:-1]) / 2, position[-1]]
    y = np.r_[(np.arange(n)[:, None] + np.linspace(-0.4, 0.4, copies + 1)).ravel(), n - 0.5]
    colours = _colours(len(founders))
    scale = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(colours) - 0.5}
    ax.pcolormesh(x, y, np.ma.masked_less(rows, 0), rasterized=True, **scale)
    ax.set_yticks(range(n), [literal(name) for name in ids], fontsize=min(9, 200 / n))
    ax.set(xlabel=_along(chrom), ylim=(n - 0.5, -0.5))
    patches = [Patch(color=c, label=literal(f)) for c, f in zip(colours, founders, strict=True)]
    _legend(ax, patches)
    return ax


def _phased(haplotypes: Array) -> Array:
    """Order each pair of founders so that the two rows change as seldom as possible."""
    phased = haplotypes.copy()
    for at in range(1, phased.shape[1]):
        before, here = phased[:, at - 1], phased[:, at]
        crossed = (before == here[:, ::-1]).sum(axis=1) > (before == here).sum(axis=1)
        here[crossed] = here[crossed, ::-1]
    return phased


def position_column(positions: pd.DataFrame, unit: str) -> str:
    """Return the column of positions in "cM" or "Mb"."""
    name = f"position_{check_choice(unit, ('cM', 'Mb'), 'unit').lower()}"
    if name not in positions or positions[name].isna().any():
        raise InputError(
            "Positions in Mb need a physical map of every chromosome: add 'pmap' to the control "
            "file, or a column position_bp to the map."
        )
    return name


def _genome_axis(positions: pd.DataFrame, ax: Axes | None, unit: str = "cM") -> Array:
    """Lay the chromosomes end to end, label any axis, and return each position's place."""
    x = positions[position_column(positions, unit)].to_numpy(copy=True)
    groups = positions.groupby("chrom", sort=False).indices
    if len(groups) == 1:
        if ax is not None:
            ax.set_xlabel(_along(next(iter(groups)), unit))
        return x
    gap = _GAP * sum(np.ptp(x[rows]) for rows in groups.values()) or 1.0
    start, centres = 0.0, []
    for number, rows in enumerate(groups.values()):
        x[rows] += start - x[rows].min()
        end = x[rows].max()
        if number % 2 and ax is not None:
            ax.axvspan(start - gap / 2, end + gap / 2, color="#F2F2F2", linewidth=0, zorder=0)
        centres.append((start + end) / 2)
        start = end + gap
    if ax is not None:
        ax.set_xticks(centres, [literal(name) for name in groups])
        ax.set(xlabel="chromosome", xlim=(-gap, start))
    return x


def _along(chrom: str, unit: str = "cM") -> str:
    return f"position on chromosome {literal(chrom)} ({unit})"


def _colours(n: int) -> list[Any]:
    if n <= len(PALETTE):
        return list(PALETTE[:n])
    from matplotlib import colormaps

    return [colormaps["tab20"](number % 20) for number in range(n)]


def _legend(ax: Axes, handles: Any = None) -> None:
    ax.legend(handles=handles, frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)
