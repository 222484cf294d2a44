"""The plots that mixtures share."""

import numpy as np
import pandas as pd

from genestats.core.plotting import PALETTE, Axes, axes, legend_above, literal

_MOST_COMPONENTS, _MOST_NAMED = 18, 40


def stacked(shares: pd.DataFrame, ax: Axes | None, label: str) -> Axes:
    """Draw a bar for each sample. The smallest of many components are drawn as one."""
    from matplotlib import colormaps

    ax, shares = axes(ax), shares.loc[:, shares.sum() > 0].fillna(0)
    if len(small := shares.sum().sort_values(ascending=False).index[_MOST_COMPONENTS:]):
        shares = shares.drop(columns=small).assign(others=shares[small].sum(axis=1))
    bottom, places = np.zeros(len(shares)), np.arange(len(shares))
    few = shares.shape[1] <= len(PALETTE)
    for at, (name, own) in enumerate(shares.items()):
        colour = PALETTE[at] if few else colormaps["tab20"](2 * at % 20 + at // 10)
        ax.bar(places, own, 0.9, bottom, label=literal(name), color=colour, linewidth=0)
        bottom = bottom + own.to_numpy()
    if len(shares) <= _MOST_NAMED:
        ax.set_xticks(places, list(map(literal, shares.index)), rotation=90, fontsize="small")
    ax.set(xlabel="sample", ylabel=label)
    return legend_above(ax)
