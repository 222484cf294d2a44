"""Pictures of dosages, activity scores and allele fractions."""

from typing import TYPE_CHECKING

import numpy as np

from genestats.core.plotting import (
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
    from genestats.structural.dosage.calibration import DosageCalibration
    from genestats.structural.pharmacogenes import ActivityScores
    from genestats.structural.tumours import AllelicImbalance, CancerCellFraction


def held_out_dosages(result: "DosageCalibration", ax: Axes | None = None) -> Axes:
    """Draw the first variant's measurements against their held-out predictions."""
    ax, variant = axes(ax), result.dosage.columns[0]
    parts = [part for part in result._parts if part.variant == variant]
    for at, part in enumerate(parts):
        samples, r2 = result.dosage.index[part.panel], result.accuracy["r2"][variant, part.group]
        ax.scatter(
            result.held_out[variant][samples],
            result.measured[variant][samples],
            s=9,
            alpha=0.7,
            color=PALETTE[at % len(PALETTE)],
            label=f"{literal(part.group)}: r\u00b2 {r2:.2f}",
        )
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    ax.set(xlabel="held-out prediction", ylabel=f"measured copies of {literal(variant)}")
    return legend_above(ax)


def activity_scores(result: "ActivityScores", ax: Axes | None = None) -> Axes:
    """Draw how many calls name each score, with the untrusted ones in orange."""
    ax, labels = axes(ax), result.called.map("{:g}".format).replace("nan", "none")
    order = labels.iloc[np.argsort(result.called.to_numpy(), kind="stable")].unique()
    sure, unsure = (
        labels[chosen].value_counts().reindex(order, fill_value=0)
        for chosen in (result.status == "ok", result.status != "ok")
    )
    ax.bar(list(order), sure, color=BLUE, label="certain")
    ax.bar(list(order), unsure, bottom=sure, color=ORANGE, label="uncertain")
    ax.set(
        xlabel="activity score as called",
        ylabel="people",
        ylim=(0, 1.05 * (sure + unsure).max()),
    )
    return legend_above(ax)


def cell_fractions(result: "CancerCellFraction", ax: Axes | None = None) -> Axes:
    """Draw the estimates in order, with 95% intervals; orange ones exclude 1."""
    ax, table = axes(ax), result.to_frame().sort_values("estimate")
    colours = np.where((table["upper"] < 1) | (table["lower"] > 1), ORANGE, BLUE)
    ranks = np.arange(len(table)) + 1
    ax.vlines(ranks, table["lower"], table["upper"], colors=colours, alpha=0.25, linewidth=0.8)
    ax.scatter(ranks, table["estimate"], s=6, c=colours)
    ax.axhline(1, color=GREY, linewidth=0.8)
    ax.set(xlabel="rank", ylabel="cancer-cell fraction")
    return ax


def allelic_fractions(result: "AllelicImbalance", ax: Axes | None = None) -> Axes:
    """Draw the allelic fraction against depth, with the imbalanced sites in orange."""
    ax = axes(ax)
    ax.scatter(result._depth, result.estimate, s=8, c=np.where(result.imbalanced, ORANGE, BLUE))
    log_x(ax).set(xlabel="reads", ylabel=result.scale, ylim=(-0.02, 1.02))
    return ax
