"""Merging ranked lists, your own and those from elsewhere."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from genestats.core.arguments import public
from genestats.core.checks import as_floats, check_integer, counted, listing, reject
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.ranking.rankers.base import (
    Ranker,
    UnfittedError,
    check_setting,
    column_list,
    described,
)
from genestats.ranking.read.predictions import split_genes
from genestats.ranking.scoring.screen import clean


@public
def fuse_lists(
    lists: Sequence[Iterable[Any]], *, weights: Any = None, offset: float = 60.0, n_genes: int = 100
) -> list[str]:
    """Merge lists by reciprocal rank fusion (Cormack, Clarke and Buettcher 2009).

    A gene scores ``weight / (offset + its place)`` in each list that has it. Ties go by name.

    Returns
    -------
    list of str
        The genes, best first.

    References
    ----------
    Cormack, Clarke and Buettcher (2009). Proceedings of SIGIR, 758.

    Examples
    --------
    >>> fuse_lists([["TP53", "MYC"], ["KRAS", "myc"]], n_genes=2)
    ['MYC', 'KRAS']
    """
    scores = _fused_scores(list(lists), weights, offset)
    order = sorted(scores, key=lambda gene: (-round(scores[gene], 12), gene))
    return order[: check_integer(n_genes, "n_genes")]


class FusionRanker(Ranker):
    """Fuse lists made elsewhere with each other, and with those of rankers that learn.

    The outside lists are columns of `X`, as ``screens.join(predictions.to_frame())`` gives. They
    are needed only to predict. A screen that lacks one is fused from the others.

    Parameters
    ----------
    columns
        The columns that hold lists.
    rankers
        Rankers to fit, whose lists join the fusion.
    weights
        One for each column, then one for each ranker; by default equal.
    offset, n_genes
        As in `fuse_lists`.

    Examples
    --------
    >>> screens = pd.DataFrame({"a": [["TP53", "MYC"]], "b": [["KRAS", "MYC"]]})
    >>> FusionRanker(["a", "b"], n_genes=1).fit(screens).predict(screens).tolist()
    [['MYC']]
    """

    def __init__(
        self,
        columns: str | Sequence[str] = (),
        *,
        rankers: Sequence[Ranker] = (),
        weights: Sequence[float] | None = None,
        offset: float = 60.0,
        n_genes: int = 100,
    ) -> None:
        self.columns, self.rankers, self.weights = columns, rankers, weights
        self.offset, self.n_genes = offset, n_genes

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Fit the `rankers`, if there are any."""
        if not len(self.columns) and not len(self.rankers):
            raise InputError("A fusion needs columns of lists, or rankers.")
        self.rankers_ = [clone(ranker).fit(X, y) for ranker in self.rankers]
        return self

    def decision_function(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return each listed gene's fused score; NaN where none of a screen's lists has it."""
        if not hasattr(self, "rankers_"):
            raise UnfittedError("This FusionRanker is not fitted: call fit first.")
        sources = [X[name] for name in column_list(described(X), self.columns)]
        sources += [ranker.predict(X) for ranker in self.rankers_]
        rows = [
            _fused_scores([_as_list(cell) for cell in cells], self.weights, self.offset)
            for cells in zip(*sources, strict=True)
        ]
        if empty := [screen for screen, row in zip(X.index, rows, strict=True) if not row]:
            message = f"No list to fuse for {counted(len(empty), 'screen')}: {listing(empty)}."
            notice("nothing_to_fuse", message, doubtful=True)
        genes = pd.Index(sorted({gene for row in rows for gene in row}), dtype=object)
        scores = np.full((len(X), len(genes)), np.nan)
        for line, row in zip(scores, rows, strict=True):
            line[genes.get_indexer(list(row))] = list(row.values())
        return pd.DataFrame(scores, X.index, genes)


def _as_list(cell: Any) -> Any:
    if isinstance(cell, str):
        return split_genes(cell)
    return [] if pd.api.types.is_scalar(cell) and pd.isna(cell) else cell


def _fused_scores(lists: list[Any], weights: Any, offset: float) -> dict[str, float]:
    offset = check_setting(offset, "offset")
    weights = np.ones(len(lists)) if weights is None else as_floats(weights, "weights", ndim=1)
    if len(weights) != len(lists):
        raise InputError(f"There are {len(weights)} weights for {counted(len(lists), 'list')}.")
    reject(weights < 0, weights, "weights", "a weight cannot be negative")
    scores: dict[str, float] = defaultdict(float)
    for genes, weight in zip(lists, weights.tolist(), strict=True):
        for place, gene in enumerate(clean(genes, "Each list") if weight else [], start=1):
            scores[gene] += weight / (offset + place)
    return scores
