"""What the admixture fits have in common: bootstrap intervals, and the convention for t."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.admixture._pieces import Pieces
from genestats.core.checks import Array
from genestats.core.results import Estimate, critical_value

CONVENTION = (
    "t counts the meioses that can switch ancestry: a tract of an ancestry with fraction m ends at "
    "the rate t (1 - m) per Morgan, and the unmixed founders lived t + 1 generations ago."
)
MIN_UNITS = 10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Bootstrapped(Estimate[pd.Series]):
    """Estimates by term, with percentile intervals.

    Resampling few units understates spread, so `df`, one less than their number, widens the
    percentiles as Student's t would (Hesterberg 2015).
    """

    _draws: Array

    def _bounds(self, level: float) -> tuple[Any, Any]:
        df = np.broadcast_to(self.df, len(self.estimate))
        tails = special.ndtr(-np.sqrt(1 + 1 / df) * critical_value(level, df))
        limits = np.full((len(df), 2), np.nan)
        for at, (draws, tail) in enumerate(zip(self._draws, tails, strict=True)):
            if len(draws := draws[np.isfinite(draws)]):
                limits[at] = np.quantile(draws, [tail, 1 - tail])
        return np.minimum(limits[:, 0], self.estimate), np.maximum(limits[:, 1], self.estimate)


def summarise(estimate: Array, draws: Array, index: pd.Index) -> dict[str, Any]:
    """Return the fields of a `Bootstrapped` from draws that are terms x replicates."""
    return {
        "estimate": pd.Series(estimate, index),
        "se": pd.DataFrame(draws, index).std(axis=1).astype(float),
        "pvalue": pd.Series(np.nan, index),
        "_draws": draws,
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
