"""Pictures of evidence, classes and likelihood ratios."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from genestats.acmg.data import POINTS, STRENGTHS
from genestats.acmg.rules import BANDS, CLASSES
from genestats.core.plotting import BLUE, GREY, ORANGE, Axes, axes, forest, legend_above

if TYPE_CHECKING:
    from genestats.acmg.classification import Classification
    from genestats.acmg.strength import OddsPath
    from genestats.acmg.tables import ClassifiedTable
    from genestats.acmg.validity import GeneValidity


def points(result: "Classification", ax: Axes | None = None) -> Axes:
    """Draw the running total of the points over the bands of the classes."""
    ax = axes(ax)
    points = result.to_frame()["points"].astype(int).sort_values(ascending=False, kind="stable")
    ends = points.cumsum()
    colours = [ORANGE if value > 0 else BLUE for value in points]
    ax.barh(np.arange(len(points)), points, left=ends - points, color=colours, height=0.6)
    ax.plot(result.points, len(points), "D", color="black")
    edges = [max([12, *ends]) + 1, *(band[0] - 0.5 for band in BANDS[:-1])]
    edges.append(min(result.points, -9) - 1)
    for (right, left), (_, name, _) in zip(pairwise(edges), BANDS, strict=True):
        ax.axvline(left, color=GREY, linewidth=0.8, linestyle=":")
        ax.text((left + right) / 2, -0.7, name, ha="center", va="center", color=GREY)
    ax.set_yticks(range(len(points) + 1), [*points.index, "total"])
    ax.locator_params(axis="x", integer=True)
    ax.set(xlim=(edges[-1], edges[0]), ylim=(len(points) + 0.6, -1), xlabel="points")
    ax.set_title(f"{result.label}: {result.rule}", fontsize="medium")
    return ax


def odds_path(result: "OddsPath", ax: Axes | None = None) -> Axes:
    """Draw both ratios, with a dotted line where each strength begins."""
    table = result.to_frame()[["estimate", "lower", "upper"]]
    reach = 3 * max(result.odds_very_strong, result.estimate.max())
    ax = forest(table.clip(1 / reach, reach), ax, label="likelihood ratio", null=1.0)
    for name in STRENGTHS:
        for power in (POINTS[name] / 8, -POINTS[name] / 8):
            at = result.odds_very_strong**power
            ax.axvline(at, color=GREY, linewidth=0.8, linestyle=":")
            style = {"rotation": 90, "va": "center", "ha": "left" if power > 0 else "right"}
            ax.text(at, 0.5, name.replace("_", " "), color=GREY, **style)
    ax.set(xscale="log", xlim=(1 / reach, reach))
    return ax


def classes(result: "ClassifiedTable", ax: Axes | None = None) -> Axes:
    """Draw the number of variants in each class."""
    ax = axes(ax)
    counts = result.table["classification"].value_counts().reindex(list(CLASSES), fill_value=0)
    ax.bar_label(ax.bar(list(CLASSES), counts, color=BLUE))
    ax.set(xlabel=f"class by {result.rules}", ylabel="variants")
    return ax


def validity(result: "GeneValidity", ax: Axes | None = None) -> Axes:
    """Draw each category's points, the part that counts, and its cap."""
    ax = axes(ax)
    names = [name.replace("_", " ") for name in result.categories.index]
    ax.barh(names, result.categories["points"], color=GREY, label="over the cap")
    ax.barh(names, result.categories["counted"], color=BLUE, label="counted")
    ax.plot(result.categories["cap"], names, "|", color="black", markersize=14, label="cap")
    title = f"{result.classification.replace('_', ' ')}: {result.total:g} points"
    ax.set_title(title, fontsize="medium", pad=22)  # clear of the legend
    ax.set(xlabel="points", ylim=(len(names) - 0.5, -0.5))
    return legend_above(ax)
