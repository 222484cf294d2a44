"""What the admixture fits have in common: bootstrap intervals, and the convention for t."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genestats.admixture.pieces import Pieces
from genestats.core.checks import Array
from genestats.core.intervals import Percentile

CONVENTION = (
    "t counts the meioses that can switch ancestry: a tract of an ancestry with fraction m ends at "
    "the rate t (1 - m) per Morgan, and the unmixed founders lived t + 1 generations ago."
)
MIN_UNITS = 10


def summarise(estimate: Array, draws: Array, index: pd.Index) -> dict[str, Any]:
    """Return an Estimate's fields, with percentile intervals, from draws of terms x replicates."""
    return {
        "estimate": pd.Series(estimate, index),
        "se": pd.DataFrame(draws, index).std(axis=1).astype(float),
        "pvalue": pd.Series(np.nan, index),
        "_interval": Percentile(draws, expanded=True),
    }


def fraction_terms(ancestries: Sequence[str]) -> list[str]:
    """Name the terms that are fractions."""
    return [f"fraction_{name}" for name in ancestries]


def length_histogram(pieces: Pieces, shortest: float, n_ancestries: int) -> tuple[Array, Array]:
    """Return the edges of bins in Morgans, and the count of each ancestry's tracts in each."""
    n_bins = int(np.clip(np.sqrt(len(pieces.first)), 5, 40))
    edges = np.linspace(shortest, max(pieces.length.max(), 2 * shortest) * 1.001, n_bins + 1)
    groups = (pieces.length[pieces.ancestry == k] for k in range(n_ancestries))
    return edges, np.array([np.histogram(lengths, edges)[0] for lengths in groups])


def expected_histogram(edges: Array, extents: Array, shares: Array, rates: Array) -> Array:
    """Return the counts expected in each bin, from shares and end rates (per copy, or shared)."""
    room = extents[:, None]
    longer = [
        np.nansum((room > x) * shares * np.exp(-rates * x) * (rates * (room - x) + 1), axis=0)
        for x in edges
    ]
    return -np.diff(longer, axis=0).T
