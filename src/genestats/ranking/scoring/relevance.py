"""Relevance: from a screen's scores and hits, from tables, and from BioGRID ORCS."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align
from genestats.core.arguments import public
from genestats.core.checks import as_floats, as_mask, check_choice, listing
from genestats.core.errors import InputError
from genestats.core.findings import notice

ENDS = ("high", "low", "either")


@public
def relevance_from_scores(
    scores: pd.Series, hits: Any, *, strongest: str = "high", signed: bool = False
) -> pd.Series:
    """Return AssayBench's relevance: a hit's rank among all genes over their number, else 0.

    Parameters
    ----------
    scores
        By gene, for the whole library. A gene whose score is NaN counts as not assayed.
    hits
        A flag for each gene, or the names of the hits.
    strongest
        Which scores are strongest: "high", "low" (p-values, or dropout), or "either" sign.
    signed
        Rank by size, and make a hit negative if its score lies on the other side of zero from
        `strongest`.

    Returns
    -------
    Series
        The relevance, by gene.

    Examples
    --------
    >>> scores = pd.Series({"A": 4.0, "B": -3.0, "C": 0.1, "D": -0.2})
    >>> relevance_from_scores(scores, ["A", "B"], signed=True).tolist()
    [1.0, -0.75, 0.0, 0.0]
    """
    check_choice(strongest, ENDS, "strongest")
    if not isinstance(scores, pd.Series):
        raise InputError("scores must be a Series by gene.")
    if signed and strongest == "either":
        raise InputError("Signed relevance needs a direction: strongest='high' or 'low'.")
    values = pd.Series(as_floats(scores, "scores", allow_nan=True), scores.index)
    oriented, is_hit = -values if strongest == "low" else values, _flags(hits, scores.index)
    share = (oriented.abs() if signed or strongest == "either" else oriented).rank(pct=True)
    if share[is_hit].mean() < 0.5:
        message = f"The hits have the weaker scores under strongest='{strongest}': check it."
        notice("weak_hits", message, doubtful=True)
    share = share.where(oriented >= 0, -share) if signed else share
    return share.where(is_hit | values.isna(), 0.0).rename("relevance")


@public
def rescale_hits(relevance: pd.Series) -> pd.Series:
    """Replace each hit's relevance by its rank among the hits, from 1 for the best towards 0.

    Opposite hits are treated alike, from -1. Scoring against this gives the ``hit_scaled``
    metrics of the ``assaybench`` package.

    Returns
    -------
    Series
        The new relevance, by gene.

    Examples
    --------
    >>> rescale_hits(pd.Series({"A": 0.99, "B": 0.98, "C": 0.0})).tolist()
    [1.0, 0.5, 0.0]
    """
    relevance = pd.Series(relevance)
    values = pd.Series(as_floats(relevance, "relevance", allow_nan=True), relevance.index)
    sign = np.sign(values).to_numpy()
    return (sign * values.abs().groupby(sign).rank(pct=True)).rename("relevance")


def _flags(hits: Any, genes: pd.Index) -> Any:
    if getattr(hits, "ndim", 1) > 1:
        raise InputError("hits must be a flag for each gene, or the names of the hits.")
    given = (
        hits
        if isinstance(hits, pd.Series)
        else pd.Series(list(hits) if pd.api.types.is_list_like(hits) else [hits])
    )
    if not len(given) or pd.api.types.infer_dtype(given) == "string":
        if len(unknown := given[~given.isin(genes)]):
            raise InputError(f"hits names {listing(unknown)}, which have no score.")
        return genes.isin(given)
    return as_mask(align(given, genes, "hits"), "hits")
