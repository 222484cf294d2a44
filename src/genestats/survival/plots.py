"""Step curves over their numbers at risk."""

from itertools import cycle

import numpy as np
import pandas as pd

from genestats.core.plotting import PALETTE, Axes, axes, legend_above, literal
from genestats.stats.hazards.records import Records


def curves(table: pd.DataFrame, records: Records, label: str, ax: Axes | None) -> Axes:
    """Draw each group's estimate and band, from 1 for survival and otherwise from 0."""
    ax, origin = axes(ax), float(label == "survival")
    first = records.start.min() if np.isfinite(records.start.min()) else 0
    ax.set(xlim=(first, records.stop.max()), xlabel="time", ylabel=label)
    ticks = [t for t in ax.get_xticks() if first <= t <= records.stop.max()]
    for code, (group, colour) in enumerate(zip(records.labels, cycle(PALETTE))):
        rows, own = table[[each == group for each in table["group"]]], records.strata == code
        time = np.r_[first, rows["time"], records.stop[own].max()]
        y, lower, upper = (
            np.pad(np.r_[origin, rows[c]], (0, 1), "edge") for c in ("estimate", "lower", "upper")
        )
        name = ", ".join(filter(None, records.labels.names))
        ax.step(time, y, where="post", color=colour, label=literal(f"{name} {group}".strip()))
        ax.fill_between(time, lower, upper, step="post", color=colour, alpha=0.15, lw=0)
        for t in ticks:
            n = (own & (records.start <= t) & (records.stop >= t)).sum()
            _below(ax, f"{n:,}", t, "data", code + 1, color=colour, ha="center")
    _below(ax, "at risk", 0, "axes fraction", 0, ha="left")
    ax.set_ylim(0, 1.02 if origin else None)
    return legend_above(ax)


def _below(ax: Axes, text: str, x: float, system: str, row: int, **style: str) -> None:
    place = {"xycoords": (system, "axes fraction"), "textcoords": "offset points"}
    ax.annotate(text, (x, 0), (0, -38 - 12 * row), fontsize="small", **place, **style)
