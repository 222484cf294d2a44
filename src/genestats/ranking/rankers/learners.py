"""Rankers that learn from earlier screens."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer

from genestats.core.checks import Array, as_fractions, check_integer
from genestats.core.errors import EstimationError, InputError
from genestats.ranking.rankers.base import (
    STUDY_COLUMNS,
    Ranker,
    check_setting,
    column_list,
    study_codes,
    study_weights,
    texts,
    top,
)

_NOT_DESCRIPTIONS = {"screen", "split", "author", *STUDY_COLUMNS}
_RATE_FLOOR = 0.002
_CANDIDATES = 400


class FrequencyRanker(Ranker):
    """Rank genes by how often they were hits in screens of the same phenotype.

    A gene's score is ``(its relevance summed over those screens + shrinkage * its overall rate) /
    (their number + shrinkage)``. A phenotype that is new gets the overall rates.

    Parameters
    ----------
    by
        The column, or columns, that define a phenotype; None for one list for all screens.
    shrinkage
        The weight of the overall rates, in screens.
    study
        The column that groups screens by publication. A study of n screens then counts as the
        square root of n. "auto" takes ``source_id``, ``study``, ``publication`` or ``pubmed_id``
        if there is one; None counts every screen alike.
    n_genes
        The length of each list.

    Examples
    --------
    >>> screens = pd.DataFrame({"kind": ["virus", "virus", "drug"]})
    >>> ranker = FrequencyRanker(by="kind", shrinkage=1, n_genes=2)
    >>> ranker.fit(screens, [["ACE2", "CTSL"], ["ACE2"], ["ABCB1"]]).predict(screens).tolist()
    [['ACE2', 'CTSL'], ['ACE2', 'CTSL'], ['ABCB1', 'ACE2']]
    """

    def __init__(
        self,
        *,
        by: str | Sequence[str] | None = "biogrid_phenotype",
        shrinkage: float = 30.0,
        study: str | None = "auto",
        n_genes: int = 100,
    ) -> None:
        self.by, self.shrinkage, self.study, self.n_genes = by, shrinkage, study, n_genes

    def _fit(self, X: pd.DataFrame, hits: sparse.csr_array) -> None:
        shrinkage = check_setting(self.shrinkage, "shrinkage")
        codes, self.phenotypes_ = pd.factorize(pd.Index(texts(X, column_list(X, self.by))))
        weights = study_weights(study_codes(X, self.study))
        sums = (sparse.csr_array((weights, (codes, np.arange(len(X))))) @ hits).toarray()
        overall = sums.sum(axis=0) / weights.sum()
        rates = (sums + shrinkage * overall) / (np.bincount(codes, weights)[:, None] + shrinkage)
        self.rates_ = np.vstack([rates, overall])

    def _scores(self, X: pd.DataFrame) -> Array:
        return self.rates_[self.phenotypes_.get_indexer(texts(X, column_list(X, self.by)))]


class NeighbourRanker(Ranker):
    """Rank genes by their relevance in the screens whose descriptions are most alike.

    Similarity is the cosine of TF-IDF vectors of words: half from the whole description, and half
    from the mean over its columns, so that a short field such as the screen's type is not
    drowned. A gene's score is its mean relevance, weighted by ``similarity ** power``.

    Parameters
    ----------
    columns
        Those that describe a screen. By default, every column of text except ``screen``,
        ``split``, ``author`` and the study.
    n_neighbours
        Use only this many of the closest screens; by default all, by their weights.
    power
        Higher values favour the closest screens.
    study, n_genes
        As in `FrequencyRanker`.

    Examples
    --------
    >>> screens = pd.DataFrame({"text": ["resistance to coronavirus", "resistance to cisplatin"]})
    >>> ranker = NeighbourRanker(n_genes=1).fit(screens, [["ACE2"], ["LRRC8D"]])
    >>> ranker.predict(pd.DataFrame({"text": ["cisplatin in ovarian cells"]})).tolist()
    [['LRRC8D']]
    """

    def __init__(
        self,
        *,
        columns: str | Sequence[str] | None = None,
        n_neighbours: int | None = None,
        power: float = 2.0,
        study: str | None = "auto",
        n_genes: int = 100,
    ) -> None:
        self.columns, self.n_neighbours, self.power = columns, n_neighbours, power
        self.study, self.n_genes = study, n_genes

    def _fit(self, X: pd.DataFrame, hits: sparse.csr_array) -> None:
        names = column_list(X, self.columns) or [
            name
            for name in X
            if name not in {*_NOT_DESCRIPTIONS, self.study}
            and pd.api.types.infer_dtype(X[name].astype(object)) == "string"
        ]
        self.columns_ = [name for name in names if any(map(str.isalnum, "".join(texts(X, [name]))))]
        if not self.columns_:
            raise InputError("X has no column of words that describes the screens.")
        self.vectorisers_ = [
            TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+").fit(texts(X, field))
            for field in self._fields()
        ]
        self.screens_, self.hits_ = self._embed(X), hits
        self.weights_ = study_weights(study_codes(X, self.study))

    def _scores(self, X: pd.DataFrame) -> Array:
        similarity = (self._embed(X) @ self.screens_.T).toarray()
        weights = similarity ** check_setting(self.power, "power")
        if self.n_neighbours is not None:
            n = min(check_integer(self.n_neighbours, "n_neighbours"), similarity.shape[1])
            weights[similarity < np.sort(similarity, axis=1)[:, [-n]]] = 0
        weights = (weights + 1e-9) * self.weights_  # a screen like no other gets the overall rates
        return (weights / weights.sum(axis=1, keepdims=True)) @ self.hits_

    def _fields(self) -> list[list[Any]]:
        return [self.columns_, *([name] for name in self.columns_)]

    def _embed(self, X: pd.DataFrame) -> Any:
        shares = [0.5] + [0.5 / len(self.columns_)] * len(self.columns_)
        parts = zip(shares, self.vectorisers_, self._fields(), strict=True)
        blocks = [
            share**0.5 * words.transform(texts(X, column_list(X, field)))
            for share, words, field in parts
        ]
        return sparse.hstack(blocks, format="csr")


class CombinedRanker(Ranker):
    """Learn how to weigh several rankers, by stacking (Wolpert 1992).

    Each ranker predicts training screens that it has not seen, with whole studies held out, since
    new screens come from new studies. A logistic regression of being a hit on the logs of those
    scores, among each screen's 400 likeliest genes, gives the weights, which cannot be negative.

    Parameters
    ----------
    rankers
        Instances of `FrequencyRanker` and `NeighbourRanker`. By default one of each, the first
        by ``biogrid_phenotype`` if there is that column.
    shrinkage
        How far, from 0 to 1, to move the learned weights towards equal ones. They rest on the
        number of studies, which is usually small.
    n_folds
        The parts into which the studies are divided.
    study, n_genes
        As in `FrequencyRanker`.

    Attributes
    ----------
    rankers_, coef_
        The rankers, fitted on all screens, and their weights.

    Examples
    --------
    >>> from genestats.ranking import simulate
    >>> task = simulate(n_screens=60, n_genes=500)
    >>> ranker = CombinedRanker().fit(task.screens[:40], task.relevance)
    >>> ranker.score(task.screens[40:], task.relevance) > 0.1
    True
    """

    def __init__(
        self,
        rankers: Sequence[Ranker] | None = None,
        *,
        shrinkage: float = 0.5,
        n_folds: int = 10,
        study: str | None = "auto",
        n_genes: int = 100,
    ) -> None:
        self.rankers, self.shrinkage, self.n_folds = rankers, shrinkage, n_folds
        self.study, self.n_genes = study, n_genes

    def _fit(self, X: pd.DataFrame, hits: sparse.csr_array) -> None:
        members, shrinkage = self._members(X), as_fractions(self.shrinkage, "shrinkage", ndim=0)
        codes, n_folds = (
            study_codes(X, self.study),
            check_integer(self.n_folds, "n_folds", minimum=2),
        )
        if not codes.any():
            raise EstimationError("Learning the weights takes screens from two or more studies.")
        folds = pd.Series(np.bincount(codes)).rank(method="first").to_numpy(int)[codes] % n_folds
        weights, features, labels, row_weights = study_weights(codes), [], [], []
        for fold in np.unique(folds):
            seen, unseen = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            scores = _log_scores(_fitted(members, X.iloc[seen], hits[seen]), X.iloc[unseen])
            for screen, table, truth in zip(unseen, scores, hits[unseen].toarray(), strict=True):
                candidates = top(table.mean(axis=1), _CANDIDATES)
                features.append(table[candidates])
                labels.append(truth[candidates] > 0)
                row_weights.append(np.full(len(candidates), weights[screen]))
        is_hit = np.concatenate(labels)
        if is_hit.all() or not is_hit.any():
            raise EstimationError("The candidate genes are all hits, or none is: add screens.")
        slopes = _logistic_slopes(np.vstack(features), is_hit, np.concatenate(row_weights))
        learned = slopes / slopes.sum() if slopes.any() else np.full(len(slopes), 1 / len(slopes))
        self.coef_ = (1 - shrinkage) * learned + shrinkage / len(members)
        self.rankers_ = _fitted(members, X, hits)

    def _scores(self, X: pd.DataFrame) -> Array:
        return _log_scores(self.rankers_, X) @ self.coef_

    def _members(self, X: pd.DataFrame) -> Sequence[Ranker]:
        if self.rankers is None:
            by = "biogrid_phenotype" if "biogrid_phenotype" in X else None
            return [FrequencyRanker(by=by, study=self.study), NeighbourRanker(study=self.study)]
        kinds = FrequencyRanker | NeighbourRanker
        if not self.rankers or not all(isinstance(ranker, kinds) for ranker in self.rankers):
            raise InputError("rankers must be a list of FrequencyRanker and NeighbourRanker.")
        return self.rankers


def _fitted(members: Sequence[Ranker], X: pd.DataFrame, hits: sparse.csr_array) -> list[Ranker]:
    copies = [clone(member) for member in members]
    for copy in copies:
        copy._fit(X, hits)
    return copies


def _log_scores(members: Sequence[Ranker], X: pd.DataFrame) -> Array:
    """Return screens by genes by rankers."""
    return np.log(np.stack([member._scores(X) for member in members], axis=-1) + _RATE_FLOOR)


def _logistic_slopes(features: Array, is_hit: Array, weights: Array) -> Array:
    """Fit a logistic regression whose slopes cannot be negative.

    The rankers' scores move together, and free slopes would play one off against another.
    """
    design = np.column_stack([np.ones(len(features)), features - features.mean(axis=0)])
    weights = weights / weights.sum()

    def loss(beta: Array) -> tuple[float, Array]:
        eta = design @ beta
        gradient = (weights * (special.expit(eta) - is_hit)) @ design
        return weights @ (np.logaddexp(0, eta) - is_hit * eta), gradient

    bounds = [(None, None)] + [(0, None)] * features.shape[1]
    return optimize.minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-12).x[1:]
