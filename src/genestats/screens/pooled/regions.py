"""The fold change that neighbouring genes share, as copy number and proximity cause."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, listing
from genestats.core.errors import InputError
from genestats.genetics.chromosomes import chromosome_names
from genestats.io import Role, read_table
from genestats.stats.robust import MAD_OF_NORMAL

_ROLES = (
    Role("gene", "text", ["gene_symbol", "symbol", "gene_name"], missing=True),
    Role("chrom", "text", ["chr", "chromosome", "chrm", "seqnames"], missing=True),
    Role("position_bp", "number", ["start", "pos", "position", "startpos", "tss"], missing=True),
)
_LEVELS = np.linspace(-12, 3, 61)  # in standard deviations of an inert gene
_SEGMENT_BP = 2e7
_LEAST_SWITCH = 0.002


def gene_positions(source: Any, genes: pd.Index) -> pd.DataFrame:
    """Return the chromosome and position of those genes that have one, in order."""
    table = read_table(source).bind(*_ROLES).frame[[role.name for role in _ROLES]].dropna()
    table["chrom"] = chromosome_names(table["chrom"])
    places = table.groupby("gene").agg({"chrom": "first", "position_bp": "median"})
    if places.index.isin(genes).sum() < len(genes) / 2:
        raise InputError(
            f"positions lacks most genes, such as {listing(genes.difference(places.index))}."
        )
    return places[places.index.isin(genes)].sort_values(["chrom", "position_bp"])


def regional_bias(change: pd.Series, places: pd.DataFrame) -> pd.Series:
    """Return each gene's expected shift, given every gene but itself.

    A hidden Markov model moves between levels along each chromosome. A gene lies at its level or,
    if it has an effect of its own, far from it. So one essential gene does not move its neighbours,
    and is not moved by its own value.
    """
    centre = change.median()
    sd = max(float((change[change > centre] - centre).median()) / MAD_OF_NORMAL, 1e-6)
    apart = (change[places.index].to_numpy()[:, None] - centre) / sd - _LEVELS
    own = np.where(apart < 0, 0.2, 0.02) / 6 * np.exp(-np.abs(apart) / 6)
    chances = 0.78 * np.exp(-(apart**2) / 2) / np.sqrt(2 * np.pi) + own + 1e-300
    prior = np.exp(-(_LEVELS**2) / 2) + 0.01 * np.exp(-np.abs(_LEVELS) / 4)
    prior /= prior.sum()
    gaps = places.groupby("chrom")["position_bp"].diff().fillna(np.inf).to_numpy()
    stay = np.exp(-gaps / _SEGMENT_BP) * (1 - _LEAST_SWITCH)
    before = _predictions(chances, stay, prior)
    after = _predictions(chances[::-1], np.r_[0, stay[:0:-1]], prior)[::-1]
    belief = before * after / prior
    shift = sd * (belief @ _LEVELS) / belief.sum(axis=1)
    return pd.Series(shift - np.median(shift), places.index).reindex(change.index, fill_value=0.0)


def _predictions(chances: Array, stay: Array, prior: Array) -> Array:
    """Return the distribution of each gene's level, given the genes before it."""
    out, state = np.empty(chances.shape), prior
    for at, (chance, keep) in enumerate(zip(chances, stay, strict=True)):
        out[at] = state = keep * state + (1 - keep) * prior
        state = state * chance / (state @ chance)
    return out
