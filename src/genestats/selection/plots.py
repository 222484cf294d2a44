"""Pictures of samples, likelihoods, trajectories and scans."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from genestats.core.checks import Array
from genestats.core.intervals import Interval
from genestats.core.plotting import (
    BLUE,
    GREY,
    ORANGE,
    PALETTE,
    Axes,
    axes,
    legend_above,
    literal,
    manhattan,
)
from genestats.genetics.chromosomes import chromosome_order

if TYPE_CHECKING:
    from genestats.selection.data.series import TimeSeries

MAX_LOCI = 6
_DROP = 1.92  # of the log-likelihood at the ends of a 95% interval
_FDR = 0.05


def samples(data: "TimeSeries", ax: Axes | None) -> Axes:
    """Draw each locus's sample frequencies, joined within replicates."""
    ax, frequencies = _frequency_axes(ax), data.frequencies()
    for at in range(data.n_loci):
        colour = _next_colour(ax)
        for number, rows in enumerate(data._replicate_rows()):
            seen = frequencies.iloc[rows, at].dropna()
            ax.plot(seen, "o-", color=colour, ms=4, lw=1, label=None if number else _name(data, at))
    return legend_above(ax)


def trajectory(table: pd.DataFrame, data: "TimeSeries", ax: Axes | None) -> Axes:
    """Draw the posterior band and mean, and the samples with areas that follow their depth."""
    ax, frequencies = _frequency_axes(ax), data.frequencies().iloc[:, 0]
    area = 6 + 50 * np.sqrt(data.totals[:, 0] / max(data.totals.max(), 1))
    for rows in data._replicate_rows():
        colour, label, part = _next_colour(ax), _name(data, 0), table
        if data.replicates is not None:
            label = f"replicate {literal(data.replicates[rows[0]])}"
            part = table[table["replicate"] == data.replicates[rows[0]]]
        ax.fill_between(part.index, part["lower"], part["upper"], color=colour, alpha=0.2, lw=0)
        ax.plot(part["estimate"], color=colour, label=label)
        ax.scatter(
            data.generations[rows], frequencies.iloc[rows], area[rows], colour, alpha=0.7, lw=0
        )
    return legend_above(ax)


def likelihood(
    s: Array, drop: Array, interval: Interval, scheme: str, data: "TimeSeries", ax: Axes | None
) -> Axes:
    """Draw a log-likelihood relative to its maximum."""
    ax = axes(ax)
    colour = _next_colour(ax)
    ends = f"95% interval {interval[0]:.3g} to {interval[1]:.3g}"
    ax.plot(s, drop, color=colour, label=": ".join(filter(None, [_name(data, 0), ends])))
    ax.hlines(-_DROP, *interval, color=colour, ls="--", lw=1)
    if s[0] < 0 < s[-1]:
        ax.vlines(0, drop.min(), 0, color=GREY, lw=0.8)
    ax.set(xlabel=f"s, for fitnesses {scheme}", ylabel="log-likelihood less its maximum")
    ax.set_ylim(-5.5, 1.3)
    return legend_above(ax)


def scan(variants: pd.DataFrame, pvalue: pd.Series, qvalue: pd.Series, ax: Axes | None) -> Axes:
    """Draw a Manhattan plot; loci without positions go in their order."""
    placed = "position_bp" in variants and variants["position_bp"].notna().all()
    position = variants["position_bp"].to_numpy() if placed else np.arange(len(variants))
    chrom = variants["chrom"].astype(str).to_numpy() if placed and "chrom" in variants else None
    codes, names = pd.factorize(np.full(len(variants), "") if chrom is None else chrom)
    ranks = np.argsort(sorted(range(len(names)), key=lambda at: chromosome_order(names[at])))
    order = np.argsort(ranks[codes], kind="stable")
    ax = manhattan(names[codes][order], position[order], pvalue.to_numpy()[order], ax)
    if (found := qvalue <= _FDR).any():
        height = -np.log10(_FDR * found.sum() / pvalue.count())
        ax.axhline(height, color=ORANGE, ls="--", lw=1, label="5% false discovery rate")
    if not placed:
        ax.set_xlabel("locus")
    return legend_above(ax) if found.any() else ax


def age(posterior: pd.Series, interval: Interval, ax: Axes | None) -> Axes:
    """Draw the posterior of an allele's age."""
    ax, inside = axes(ax), posterior.loc[interval[0] : interval[1]]
    ax.plot(posterior, color=BLUE)
    ax.fill_between(inside.index, inside, color=BLUE, alpha=0.2, lw=0)
    ax.set(xlabel="age, in generations before the last sample", ylabel="posterior probability")
    return ax


def _frequency_axes(ax: Axes | None) -> Axes:
    ax = axes(ax)
    ax.set(xlabel="generation", ylabel="allele frequency", ylim=(-0.03, 1.03))
    return ax


def _next_colour(ax: Axes) -> str:
    """Return a colour that no line has yet, so that several loci can share the axes."""
    return PALETTE[len({line.get_color() for line in ax.lines}) % len(PALETTE)]


def _name(data: "TimeSeries", at: int) -> str | None:
    name = data.variants.index[at]
    if "effect_allele" in data.variants:
        return literal(f"{name}, allele {data.variants['effect_allele'].iloc[at]}")
    return literal(name) if isinstance(name, str) or data.n_loci > 1 else None
