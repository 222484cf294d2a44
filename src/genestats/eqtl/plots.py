"""Pictures of expression by genotype, technical groups and cell states."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from genestats.core.checks import check_choice
from genestats.core.plotting import BLUE, GREY, ORANGE, Axes, axes, legend_above, literal

if TYPE_CHECKING:
    from genestats.eqtl.data import Pseudobulk
    from genestats.eqtl.groups import TechnicalGroup
    from genestats.eqtl.states import StateCalls


def expression_by(
    result: "Pseudobulk", ax: Axes | None = None, *, gene: str, by: pd.Series
) -> Axes:
    """Draw a gene's expression against a donor variable, such as genotype."""
    ax, counts = axes(ax), result.counts[check_choice(gene, result.counts.columns, "gene")]
    x = by.set_axis(by.index.astype(str)).reindex(result.donors).to_numpy(float)
    apart = 0.0
    if len(levels := np.unique(x)) <= 5:
        apart = 0.0 if result._load is None else 0.1
        ax.set_xticks(levels)
        x = x + np.random.default_rng(0).uniform(-0.06, 0.06, len(x))
    native = (counts - result.ambient([gene])[gene]) / result.native_depth
    if result._load is not None:
        ax.scatter(x - apart, 1e4 * counts / result.depth, s=16, color=GREY, label="raw")
        ax.scatter([], [], s=16, color=BLUE, label="less ambient")
        legend_above(ax)
    ax.scatter(x + apart, 1e4 * native, s=16, color=BLUE)
    ax.set(xlabel=literal(by.name or ""), ylabel=f"{literal(gene)} per 10,000 UMIs")
    return ax


def technical_group(result: "TechnicalGroup", ax: Axes | None = None) -> Axes:
    """Draw the measure against genotype, with the upper group in orange."""
    ax = axes(ax)
    jitter = np.random.default_rng(0).uniform(-0.12, 0.12, len(result._dosage))
    ax.scatter(
        result._dosage + jitter, result.gap.values, c=np.where(result.in_group, ORANGE, BLUE)
    )
    if result.found:
        ax.axhline(result.gap.threshold, color=GREY, linestyle="--")
    ax.set(xlabel="genotype", xticks=[0, 1, 2], ylabel=literal(result.gap.values.name))
    return ax


def state_scores(result: "StateCalls", ax: Axes | None = None) -> Axes:
    """Draw the scores on each side of the threshold."""
    ax = axes(ax)
    sides = [result.score[~result.in_state], result.score[result.in_state]]
    ax.hist(sides, 50, stacked=True, color=[GREY, BLUE], label=["other cells", "in the state"])
    ax.axvline(result.threshold, color=GREY, linestyle="--")
    ax.set(xlabel="marker score", ylabel="cells")
    return legend_above(ax)
