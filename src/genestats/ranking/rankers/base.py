"""What every ranker shares: its inputs, `predict` and `score`."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from genestats.core.batch import spans
from genestats.core.checks import (
    Array,
    as_floats,
    check_columns,
    check_integer,
    check_unique,
    listing,
)
from genestats.core.errors import EstimationError, InputError
from genestats.ranking.data import Relevance
from genestats.ranking.scoring.metrics import adjusted_ndcg
from genestats.ranking.scoring.screen import clean

STUDY_COLUMNS = ("source_id", "study", "publication", "pubmed_id")
_CHUNK = 256


class UnfittedError(EstimationError, NotFittedError):
    """A ranker was used before `fit`."""


class Ranker(BaseEstimator):
    """A scikit-learn estimator from descriptions of screens to lists of genes.

    A subclass learns in ``_fit`` and scores ``genes_`` in ``_scores``.
    """

    n_genes: int
    genes_: pd.Index

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Learn from screens whose hits are known.

        Parameters
        ----------
        X
            A row describing each screen.
        y
            For each screen, the names of its hits or a Series of relevance by gene: in the order
            of `X`, or by its labels in a dict, a Series, a `Relevance` or a frame of genes by
            screens. Opposite hits count as no hit.
        """
        check_integer(self.n_genes, "n_genes")
        targets = [_hits(target) for target in per_screen(described(X), y)]
        genes = pd.Index(sorted({gene for hits in targets for gene in hits}), dtype=object)
        if genes.empty:
            raise EstimationError("No training screen has a hit, so there is nothing to learn.")
        columns = genes.get_indexer([gene for hits in targets for gene in hits])
        rows = np.arange(len(X)).repeat([len(hits) for hits in targets])
        values = [value for hits in targets for value in hits.values()]
        self._fit(X, sparse.csr_array((values, (rows, columns)), shape=(len(X), len(genes))))
        self.genes_ = genes
        return self

    def decision_function(self, X: pd.DataFrame) -> pd.DataFrame:
        """Score, for each screen, each gene that was a hit in training; high is good."""
        if not hasattr(self, "genes_"):
            raise UnfittedError(f"This {type(self).__name__} is not fitted: call fit first.")
        return pd.DataFrame(self._scores(described(X)), X.index, self.genes_)

    def predict(self, X: pd.DataFrame) -> pd.Series:
        """Return each screen's best `n_genes` genes, in order, as a Series of lists.

        Ties are broken by name.
        """
        lists = []
        for rows in spans(len(described(X)), _CHUNK):
            scores = self.decision_function(X.iloc[rows])
            genes = scores.columns.to_numpy()
            for row in scores.to_numpy():
                lists.append(genes[top(row, check_integer(self.n_genes, "n_genes"))].tolist())
        return pd.Series(lists, X.index, dtype=object, name="genes")

    def score(self, X: pd.DataFrame, y: Any) -> float:
        """Return the mean AnDCG at `n_genes`; `y` needs every assayed gene's relevance."""
        pairs = zip(self.predict(X), per_screen(X, y), strict=True)
        return float(np.nanmean([adjusted_ndcg(*pair, k=self.n_genes) for pair in pairs]))

    def _fit(self, X: pd.DataFrame, hits: sparse.csr_array) -> None:
        raise NotImplementedError

    def _scores(self, X: pd.DataFrame) -> Array:
        raise NotImplementedError


def top(scores: Array, n: int) -> Array:
    """Return the places of the n highest scores, the earlier first in a tie, skipping NaN."""
    # Rounding lets sums that differ only in their order tie.
    rounded = -scores.astype(np.float32)
    known = np.flatnonzero(~np.isnan(rounded))
    if len(known) > n:
        known = known[rounded[known] <= np.partition(rounded[known], n - 1)[n - 1]]
    return known[np.argsort(rounded[known], kind="stable")[:n]]


def described(X: Any) -> pd.DataFrame:
    """Return the screens' descriptions, if they are a table with rows."""
    if not isinstance(X, pd.DataFrame) or not len(X):
        raise InputError("X must be a DataFrame with a row describing each screen.")
    check_unique(X.columns, "The columns of X")
    return X


def per_screen(X: pd.DataFrame, y: Any) -> list[Any]:
    """Return the target of each row of `X`."""
    y = y.screens if isinstance(y, Relevance) else y
    if isinstance(y, pd.Series) and y.index.equals(X.index):
        return y.tolist()
    if isinstance(y, Mapping | pd.Series | pd.DataFrame):
        known = {str(screen): target for screen, target in y.items()}
        if absent := [screen for screen in X.index if str(screen) not in known]:
            raise InputError(f"y has nothing for the screens {listing(absent)}: index X by screen.")
        return [known[str(screen)] for screen in X.index]
    targets = list(y) if isinstance(y, Iterable) else []
    if len(targets) != len(X):
        raise InputError(f"y has {len(targets):,} entries for the {len(X):,} screens of X.")
    return targets


def column_list(X: pd.DataFrame, names: Any) -> list[Any]:
    """Return one column name, or several, as a list of columns that `X` has."""
    names = [] if names is None else [names] if isinstance(names, str) else list(names)
    check_columns(X, names, "X")
    return names


def texts(X: pd.DataFrame, columns: list[Any]) -> list[str]:
    """Join these columns of each row, in lower case and with blanks for missing values."""
    cells = X[columns].astype(object).where(X[columns].notna(), "").to_numpy().tolist()
    return ["\n".join(str(cell).strip().lower() for cell in row) for row in cells]


def study_codes(X: pd.DataFrame, study: str | None) -> Array:
    """Number the studies. A screen without one is a study of its own."""
    name = next((c for c in STUDY_COLUMNS if c in X), None) if study == "auto" else study
    codes = (
        np.full(len(X), -1)
        if name is None
        else pd.factorize(X[column_list(X, name)[0]], sort=True)[0]
    )
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def study_weights(codes: Array) -> Array:
    """Count a study of n screens as the square root of n, and scale the weights to a mean of 1."""
    weights = np.bincount(codes)[codes] ** -0.5
    return weights / weights.mean()


def check_setting(value: Any, name: str) -> float:
    """Return a number that is not negative."""
    number = float(as_floats(value, name, ndim=0))
    if number < 0:
        raise InputError(f"{name} cannot be negative, and is {value}.")
    return number


def _hits(target: Any) -> dict[str, float]:
    target = pd.Series(target) if isinstance(target, Mapping) else target
    if isinstance(target, pd.Series) and target.dtype.kind in "biuf":
        values = as_floats(target, "y", allow_nan=True)
        order = np.flatnonzero(values > 0)
        order = order[np.argsort(values[order])]
        symbols = (str(gene).strip().upper() for gene in target.index[order])
        return dict(zip(symbols, values[order], strict=True))
    return dict.fromkeys(
        clean(list(target) if isinstance(target, set | frozenset) else target, "Each entry of y"),
        1.0,
    )
