"""The chromosome painting, the fit of tract lengths, and the gain from each repair."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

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
)

if TYPE_CHECKING:
    from genestats.admixture.labels import LabelCheck

_BAND = 0.8


def paint(frame: pd.DataFrame, ax: Axes | None = None, marks: pd.DataFrame | None = None) -> Axes:
    """Draw one person's haplotypes, and box the rows of `marks` (chrom, start_cm, end_cm)."""
    ax = axes(ax)
    chromosomes = list(frame["chrom"].drop_duplicates().sort_values())
    haplotypes = list(frame["haplotype"].drop_duplicates().sort_values())
    height = _BAND / len(haplotypes)
    top = pd.Index(chromosomes).get_indexer(frame["chrom"]) - _BAND / 2
    y = top + (pd.Index(haplotypes).get_indexer(frame["haplotype"]) + 0.5) * height
    for number, ancestry in enumerate(frame["ancestry"].cat.categories):
        here = (frame["ancestry"] == ancestry).to_numpy()
        start, end = frame["start_cm"][here], frame["end_cm"][here]
        if here.any():
            colour = PALETTE[number % len(PALETTE)]
            ax.barh(
                y[here], end - start, 0.88 * height, start, color=colour, label=literal(ancestry)
            )
    if marks is not None and len(marks):
        rows, widths = (
            pd.Index(chromosomes).get_indexer(marks["chrom"]),
            marks["end_cm"] - marks["start_cm"],
        )
        ax.barh(rows, widths, 0.94, marks["start_cm"], fill=False, edgecolor=BLACK, label="suspect")
    ax.set_yticks(range(len(chromosomes)), [literal(name) for name in chromosomes])
    order = literal(" above ".join(haplotypes))
    ax.set(
        xlabel="position (cM)", ylabel=f"chromosome ({order})", ylim=(len(chromosomes) - 0.4, -0.6)
    )
    return legend_above(ax)


def plot_lengths(
    edges_cm: Array,
    observed: Array,
    expected: Array,
    ancestries: Sequence[str],
    ax: Axes | None = None,
    *,
    null: Array | None = None,
) -> Axes:
    """Draw counts of tracts by length (ancestries x bins), with those of one or two models."""
    ax, middles = axes(ax), (edges_cm[1:] + edges_cm[:-1]) / 2
    for number, name in enumerate(ancestries):
        colour, counts = PALETTE[number % len(PALETTE)], observed[number]
        ax.plot(
            middles, np.where(counts > 0, counts, np.nan), "o", ms=4, c=colour, label=literal(name)
        )
        ax.plot(middles, expected[number], color=colour)
        if null is not None:
            ax.plot(middles, null[number], "--", color=colour, linewidth=0.9)
    ax.plot([], [], color=BLACK, label="fitted")
    if null is not None:
        ax.plot([], [], "--", color=BLACK, linewidth=0.9, label="one pulse")
    top = 2 * max(observed.max(), np.nanmax(expected, initial=1))
    ax.set(xlabel="tract length (cM)", ylabel="tracts", yscale="log", ylim=(0.3, top))
    return legend_above(ax)


def repair_gains(result: "LabelCheck", ax: Axes | None = None) -> Axes:
    """Draw what each repair gains on each chromosome."""
    ax, at = axes(ax), np.arange(len(result.table))
    ax.bar(at - 0.2, result.table["inverted"], 0.4, color=ORANGE, label="labels inverted")
    if result.table["exchanged"].notna().any():
        ax.bar(at + 0.2, result.table["exchanged"], 0.4, color=BLUE, label="haplotypes exchanged")
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set_xticks(at, [literal(name) for name in result.table.index])
    ax.set(xlabel="chromosome", ylabel="gain in log-likelihood")
    return legend_above(ax)
