"""Estimators of one pulse. Each sums statistics by unit, then fits many totals at once.

Statistics are units x ancestries x features. The first two features are always the switches into
an ancestry and its called length.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from genestats.admixture.pieces import Pieces
from genestats.core.checks import Array
from genestats.stats.newton import maximise

_GAP_NODES = np.r_[1e-9, np.geomspace(1e-3, 10, 42)]
_FIXED_POINT_STEPS = 300


class Fits(NamedTuple):
    """One pulse for each row of totals."""

    t: Array
    shares: Array
    loglik: Array
    converged: Array


@dataclass(frozen=True)
class SwitchCount:
    """t = switches / ((1 - sum of squared shares) x map length), with the called shares."""

    n_ancestries: int
    shortest: float = 0.0

    def statistics(self, pieces: Pieces) -> Array:
        """Sum the features."""
        return self._sums(pieces, pieces.first * pieces.surveyed)

    def fit(self, totals: Array) -> Fits:
        """Fit each row."""
        shares = _called_shares(totals)
        switches, _, surveyed = totals.sum(axis=1).T
        with np.errstate(all="ignore"):
            t = switches / ((1 - (shares**2).sum(axis=1)) * surveyed)
        return Fits(t, shares, np.full(len(t), np.nan), np.ones(len(t), bool))

    def _sums(self, pieces: Pieces, *features: Array) -> Array:
        features = (pieces.switch, pieces.length, *features)
        return np.concatenate([pieces.total(f, self.n_ancestries) for f in features], axis=-1)


class Markov(SwitchCount):
    """The likelihood of the Markov chain, with its transition probabilities across gaps."""

    def statistics(self, pieces: Pieces) -> Array:
        """Sum the features; gaps are shared between nodes, by whether ancestry changes."""
        gap, switch = pieces.gap, pieces.switch
        rows = np.r_[np.flatnonzero(gap > 0), len(gap) - 1, pieces.unit.argmax()]
        real = np.arange(len(rows)) < len(rows) - 2  # the last two only fix the number of units
        gaps = [
            pieces.take(rows).spread(real & kind[rows], gap[rows], _GAP_NODES, self.n_ancestries)
            for kind in (~switch, switch)
        ]
        return np.concatenate([self._sums(pieces, pieces.first), *gaps], axis=-1)

    def fit(self, totals: Array) -> Fits:
        """Fit each row."""
        switches, called, starts = np.moveaxis(totals[..., :3], -1, 0)
        same, changed = np.split(totals[..., 3:], 2, axis=-1)
        used = same.any(axis=(0, 1)), changed.any(axis=(0, 1))
        same, changed = same[..., used[0]], changed.sum(axis=1)[:, used[1]]

        def loglik(t: Array, shares: Array, rows: Array) -> Array:
            kept, span = np.exp(-t * _GAP_NODES[used[0]])[..., None, :], t * _GAP_NODES[used[1]]
            terms = (starts + switches)[rows] * np.log(shares) + switches[rows] * np.log(t)
            terms -= t * called[rows] * (1 - shares)
            terms += (same[rows] * np.log(kept + (1 - kept) * shares[..., None])).sum(axis=-1)
            return terms.sum(axis=-1) + (changed[rows] * np.log(-np.expm1(-span) / span)).sum(-1)

        return _maximised(loglik, totals)


class LongTracts(SwitchCount):
    """The tracts of at least `shortest` as a Poisson process: a histogram fit without the bins."""

    def statistics(self, pieces: Pieces) -> Array:
        """Sum the features."""
        pieces = pieces.closed(self.shortest)
        long, room = pieces.length >= self.shortest, np.zeros(len(pieces.first))
        room[pieces.first] = np.maximum(pieces.extents - self.shortest, 0)
        return self._sums(
            pieces, long, long * ends_seen(pieces), long * pieces.length, room, room > 0
        )

    def fit(self, totals: Array) -> Fits:
        """Fit each row."""

        def loglik(t: Array, shares: Array, rows: Array) -> Array:
            return self.terms(totals[rows], shares, t * (1 - shares)).sum(axis=-1)

        return _maximised(loglik, totals)

    def terms(self, totals: Array, shares: Array, rates: Array) -> Array:
        """Return each ancestry's log-likelihood, for tracts that end at these rates."""
        n, ends, length = np.moveaxis(totals[..., 2:5], -1, 0)
        seen = special.xlogy(n, shares) + special.xlogy(ends, rates) - rates * length
        return seen - self.expected(totals, shares, rates)

    def expected(self, totals: Array, shares: Array, rates: Array) -> Array:
        """Return the expected number of long tracts."""
        room, copies = (totals[..., at].sum(axis=-1, keepdims=True) for at in (5, 6))
        return shares * np.exp(-rates * self.shortest) * (rates * room + copies)


class Absorbed(SwitchCount):
    """Two ancestries whose tracts under `shortest` are hidden in their flanks.

    With true mean lengths a and b, an apparent tract of the first has the mean length
    ``(a + b) exp(shortest / b) - b``. Both such equations are solved, for the longer root.
    """

    def statistics(self, pieces: Pieces) -> Array:
        """Hide the short tracts that are left, then sum the features."""
        pieces = pieces.closed(self.shortest)
        rows, long = np.arange(len(pieces.first)), pieces.length >= self.shortest
        copy = np.cumsum(pieces.first)
        before = np.maximum.accumulate(np.where(long, rows, 0))
        after = np.minimum.accumulate(np.where(long, rows, rows[-1])[::-1])[::-1]
        donor = np.where(long[before] & (copy[before] == copy), before, after)
        donor = np.where(copy[donor] == copy, donor, rows)
        pieces = pieces._replace(ancestry=pieces.ancestry[donor]).joined()
        room = np.zeros(len(pieces.first))
        room[pieces.first] = np.maximum(pieces.extents - 2 * self.shortest, 0)
        return self._sums(pieces, room)

    def fit(self, totals: Array) -> Fits:
        """Fit each row."""
        naive = super().fit(totals)
        with np.errstate(all="ignore"):
            means = apparent = 1 / (naive.t[:, None] * (1 - naive.shares))
            for _ in range(_FIXED_POINT_STEPS):
                other, previous = means[:, ::-1], means
                means = (apparent + other) * np.exp(-self.shortest / other) - other
                solved = (np.abs(means / previous - 1) < 1e-9).all(axis=1) & (means > 0).all(axis=1)
                if solved.all():
                    break
            t, shares = (1 / means).sum(axis=1), means / means.sum(axis=1, keepdims=True)
        plain = ~(naive.t > 0)
        shares = np.where(solved[:, None], shares, naive.shares)
        return Fits(np.where(plain, naive.t, t), shares, naive.loglik, solved | plain)


def ends_seen(pieces: Pieces) -> Array:
    """Return how many of each tract's two ends are switches, not ends of the called stretch."""
    return 2 - pieces.first.astype(int) - pieces.last


def softmax_with_base(logits: Array) -> Array:
    """Return shares from their log ratios to the first."""
    return special.softmax(np.concatenate([np.zeros((*logits.shape[:-1], 1)), logits], -1), axis=-1)


def _called_shares(totals: Array) -> Array:
    return totals[..., 1] / totals[..., 1].sum(axis=1, keepdims=True)


def _maximised(loglik: Callable[[Array, Array, Array], Array], totals: Array) -> Fits:
    """Maximise from the switch count. Without a switch, t is 0, or unknown with one ancestry."""
    called, switches = _called_shares(totals), totals[..., 0].sum(axis=1)
    smooth = np.maximum(called, 1e-9)
    mixing = np.maximum(1 - (called**2).sum(axis=1), 1e-3)
    guess = np.maximum(switches, 1e-9) / (mixing * totals[..., 1].sum(axis=1))
    x, value, converged = maximise(
        lambda x, rows: loglik(np.exp(x[..., :1]), softmax_with_base(x[..., 1:]), rows),
        np.log(np.c_[guess, smooth[:, 1:] / smooth[:, :1]]),
    )
    single, absent = (called > 0).sum(axis=1) == 1, called == 0
    t = np.where(single, np.nan, np.where(switches > 0, np.exp(x[:, 0]), 0))
    shares = np.where(absent, 0, softmax_with_base(x[:, 1:]))
    shares /= shares.sum(axis=1, keepdims=True)
    return Fits(t, shares, value, converged | (switches == 0))
