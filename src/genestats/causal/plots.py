"""Pictures of covariate balance and overlap."""

from typing import TYPE_CHECKING

import numpy as np

from genestats.core.plotting import BLUE, GREY, ORANGE, Axes, axes, legend_above, literal

if TYPE_CHECKING:
    from genestats.causal.diagnostics import Balance

_MAX_DRAWN = 30


def balance(result: "Balance", ax: Axes | None = None) -> Axes:
    """Draw the standardised differences before and after weighting, largest on top."""
    ax, size = axes(ax), result.differences.abs()
    shown = size.loc[size.max(axis=1).nlargest(_MAX_DRAWN).index].sort_values("before")
    rows = np.arange(len(shown))
    ax.axvline(0.1, color=GREY, linewidth=0.8, ls="--")
    ax.hlines(rows, shown["before"], shown["after"], color=GREY, linewidth=0.6)
    ax.plot(shown["before"], rows, "o", color=ORANGE, label="unweighted", markersize=5)
    ax.plot(shown["after"], rows, "o", color=BLUE, label="weighted", markersize=5)
    ax.set_yticks(rows, [literal(term) for term in shown.index], fontsize="small")
    ax.set(xlabel="absolute standardised difference")
    return legend_above(ax)


def overlap(result: "Balance", ax: Axes | None = None) -> Axes:
    """Draw the propensities of the treated above the axis, and of the controls below it."""
    ax, edges = axes(ax), np.linspace(0, 1, 41)
    labels = list(result.effective_n.index)
    if {str(label) for label in labels} in ({"0", "1"}, {"0.0", "1.0"}, {"False", "True"}):
        labels = ["treated", "control"]
    for arm, sign, colour, label in zip((1, 0), (1, -1), (BLUE, GREY), labels, strict=True):
        counts = np.histogram(result.propensity[result._treated == arm], edges)[0]
        ax.stairs(sign * counts, edges, fill=True, color=colour, label=literal(label))
    ax.yaxis.set_major_formatter(lambda count, _: f"{abs(count):g}")
    ax.set(xlabel="chance of treatment", ylabel="rows", xlim=(0, 1))
    return legend_above(ax)
