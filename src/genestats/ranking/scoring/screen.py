"""One screen's relevances, prepared once, and every metric of many lists against it."""

import weakref
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, as_floats, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice

_LOOKUPS: dict[int, tuple[dict[str, int], Array]] = {}
"""The symbols of each live Index that has been seen, which costs more to build than to use."""


def clean(genes: Any, name: str = "ranked_genes") -> list[str]:
    """Trim and upper-case a list of symbols, and drop blanks and repeats."""
    if isinstance(genes, str | bytes | set | frozenset | Mapping | pd.DataFrame) or not isinstance(
        genes, Iterable
    ):
        raise InputError(
            f"{name} must be a list of gene symbols, best first, not a {type(genes).__name__}."
        )
    if isinstance(genes, pd.Series) and genes.dtype.kind == "f" and len(genes.dropna()):
        raise InputError(f"{name} holds scores: sort them, and pass their index.")
    genes = genes.tolist() if hasattr(genes, "tolist") else list(genes)
    try:
        symbols = dict.fromkeys(map(str.upper, map(str.strip, genes)))
    except TypeError:
        if any(pd.api.types.is_list_like(gene) for gene in genes):
            raise InputError(
                f"{name} must be one list of symbols; for several, use score_lists."
            ) from None
        symbols = dict.fromkeys(str(gene).strip().upper() for gene in genes if not pd.isna(gene))
    symbols.pop("", None)
    return list(symbols)


def strongest(values: Array, codes: Array) -> Array:
    """Return each code's value of largest size, the positive one in a tie; NaN only if all are."""
    order = np.lexsort((values, np.nan_to_num(np.abs(values), nan=-1), codes))
    return values[order][np.r_[np.diff(codes[order]) > 0, True]]


class Screen:
    """The relevance of each assayed gene. NaN is a gene that was not assayed."""

    def __init__(self, relevance: Any, k: int, name: str = "relevance") -> None:
        relevance = pd.Series(relevance) if isinstance(relevance, Mapping) else relevance
        if not isinstance(relevance, pd.Series) or isinstance(relevance.index, pd.RangeIndex):
            raise InputError(f"{name} must be a Series, or a dict, with a number for each gene.")
        values = as_floats(relevance, name, allow_nan=True)
        self.rows, codes = _lookup(relevance.index)
        self.findings: list[Finding] = []
        if len(self.rows) < len(values):
            repeated = relevance.index[pd.Index(codes).duplicated()].unique()
            message = f"{name} lists {listing(repeated)} more than once; kept the strongest value."
            self.findings.append(notice("repeated_genes", message, "dropped", doubtful=True))
            values = strongest(values, codes)
        self.values, self.k = np.append(values, np.nan), k  # an unknown gene is row -1
        assayed = values[~np.isnan(values)]
        if not len(assayed):
            raise InputError(f"{name} has no assayed gene.")
        hits = np.sort(assayed[assayed > 0])[::-1]
        self.n_hits, self.n_opposite = len(hits), int((assayed < 0).sum())
        self.discounts = 1 / np.log2(np.arange(min(k, len(assayed))) + 2)
        self.ideal = float(hits[:k] @ self.discounts[: len(hits)])
        self.chance = assayed.mean() * self.discounts.sum() / self.ideal if self.ideal else 0.0
        self.all_equal = bool(len(hits) == len(assayed) and self.chance > 1 - 1e-12)


class Lists:
    """Cleaned lists against one screen. Each metric is an array with a value per list."""

    def __init__(self, lists: Sequence[list[str]], screen: Screen) -> None:
        self.screen, self.n = screen, len(lists)
        self.n_listed = np.array([len(genes) for genes in lists], dtype=int)
        rows = map(screen.rows.get, chain.from_iterable(lists), repeat(-1))
        values = screen.values[np.fromiter(rows, int, self.n_listed.sum())]
        assayed = ~np.isnan(values)
        self.x, self.owner = values[assayed], np.arange(self.n).repeat(self.n_listed)[assayed]
        self.in_top = _places(self.n_listed)[assayed] < screen.k
        self.place = _places(np.bincount(self.owner, minlength=self.n))

    @cached_property
    def n_assayed(self) -> Array:
        """Assayed genes among the first k."""
        return self._count(self.in_top)

    def ndcg(self) -> Array:
        """Return the discounted gain, over that of the best list."""
        top = self.in_top
        gain = np.bincount(
            self.owner[top], self.x[top] * self.screen.discounts[self.place[top]], self.n
        )
        return gain / (self.screen.ideal or np.inf)

    def adjusted_ndcg(self) -> Array:
        """Return nDCG rescaled so that chance is 0, which a list of no assayed gene gets too."""
        if self.screen.all_equal:
            return np.full(self.n, np.nan)
        chance = self.screen.chance
        return np.maximum((self.ndcg() - chance) / (1 - chance), 0) * (self.n_assayed > 0)

    def share(self, sign: int, definition: str) -> Array:
        """Return the share of hits (1) or of opposite hits (-1), under one of its definitions."""
        top = self.place < self.screen.k if definition == "website" else self.in_top
        found, m = self._count(top & (sign * self.x > 0)), self._count(top)
        most = self.screen.n_hits if sign > 0 else self.screen.n_opposite
        if definition in ("normalised", "paper"):
            if not most:
                return np.where((m == 0) & (definition == "normalised"), 0.0, np.nan)
            m = np.minimum(m if definition == "normalised" else self.screen.k, most)
        return found / np.maximum(m, 1)

    def recall(self) -> Array:
        """Return the share of the screen's hits that were listed."""
        return self._count(self.in_top & (self.x > 0)) / max(self.screen.n_hits, 1)

    def reciprocal_rank(self) -> Array:
        """Return one over the place of the first hit among assayed genes, in the whole list."""
        best, hit = np.zeros(self.n), self.x > 0
        np.maximum.at(best, self.owner[hit], 1 / (self.place[hit] + 1))
        return best

    def _count(self, chosen: Array) -> Array:
        return np.bincount(self.owner[chosen], minlength=self.n)


def _places(sizes: Array) -> Array:
    """Number the items of consecutive groups, each from 0."""
    return np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes).repeat(sizes)


def _lookup(index: pd.Index) -> tuple[dict[str, int], Array]:
    """Return the number of each distinct symbol, and that of each row."""
    key = id(index)
    if key not in _LOOKUPS:
        rows: dict[str, int] = {}
        symbols = map(str.upper, map(str.strip, map(str, index.tolist())))
        codes = np.array([rows.setdefault(symbol, len(rows)) for symbol in symbols], dtype=int)
        _LOOKUPS[key] = rows, codes
        weakref.finalize(index, _LOOKUPS.pop, key, None)
    return _LOOKUPS[key]
