"""The pictures of the case's report."""

from collections.abc import Mapping
from typing import Any

import pandas as pd


def plot_together(results: Mapping[str, Any], ax: Any) -> None:
    """Draw several loci's series or fits on the same axes."""
    for result in results.values():
        result.plot(ax)


def plot_sizes(epochs: pd.DataFrame, ax: Any) -> None:
    """Draw the population size of each epoch."""
    ax.hlines(epochs["population_size"], epochs["gen_start"] - 1, epochs["gen_end"])
    ax.set(xlabel="generation", ylabel="individuals", ylim=(0, None))
    ax.spines[["top", "right"]].set_visible(False)
