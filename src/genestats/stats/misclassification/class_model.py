"""Arithmetic of the several-class model: calls q_k = p_k s_k + (1 - sum p) f_k.

The last axis of an array runs over the classes. Where it has one more entry, that is the
negative class. A group is the people of one cell who share one stratum of the calibration.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from genestats.core.checks import Array

_WARM_UP = 100
_DRAWS_PER_CHAIN = 10
_LOG_STEP = 3.0
_FIRST_WEIGHT = 10.0
_TINY = 1e-300


class Counts(NamedTuple):
    """The data: calls by group, and the controls' counts by stratum."""

    calls: Array
    cell: Array
    stratum: Array
    detected: Array
    missed: Array
    negatives: Array

    def by_cell(self, values: Array) -> Array:
        """Sum over the groups of each cell. Groups are sorted by cell."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.cell, prepend=-1)), axis=-2)

    def mixed(self, rates: Array) -> Array:
        """Average rates by stratum over the tested people of each cell."""
        tested = self.calls.sum(axis=1, keepdims=True)
        return self.by_cell(rates[..., self.stratum, :] * tested) / self.by_cell(tested)


def solve(q: Array, s: Array, f: Array) -> Array:
    """Solve for p >= 0: a class that would be negative is zero, and its equation is dropped."""
    s = np.maximum(s, 1e-9)
    free = np.ones((*q.shape[:-1], 1))
    for _ in range(q.shape[-1] + 1):  # Newton's method on a piecewise linear equation in `free`
        active = q >= f * free
        slope = np.maximum(1 - (active * f / s).sum(axis=-1, keepdims=True), 1e-9)
        free = np.clip((1 - (active * q / s).sum(axis=-1, keepdims=True)) / slope, 0, 1)
    p = np.maximum(q - f * free, 0) / s
    return p / np.maximum(p.sum(axis=-1, keepdims=True), 1)


def dirichlet(rng: np.random.Generator, shape: Array, size: tuple[int, ...] = ()) -> Array:
    """Draw along the last axis."""
    values = np.maximum(rng.standard_gamma(shape, (*size, *shape.shape)), _TINY)
    return values / values.sum(axis=-1, keepdims=True)


def jeffreys(classes: int) -> Array:
    """Return Jeffreys' prior for any class against none, shared evenly among the classes."""
    return np.r_[np.full(classes, 0.5 / classes), 0.5]


def propagate(
    data: Counts, prior: Array, n_draws: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Draw the call rates and error rates from their own posteriors, and solve each draw.

    Nothing is held above zero here: that would shift every small cell upward.
    """
    s = rng.beta(data.detected + 0.5, data.missed + 0.5, (n_draws, *data.detected.shape))
    f = dirichlet(rng, data.negatives + jeffreys(s.shape[-1]), (n_draws,))[..., :-1]
    q = dirichlet(rng, data.by_cell(data.calls) + prior, (n_draws,))[..., :-1]
    s_cell, f_cell = np.maximum(data.mixed(s), 1e-9), data.mixed(f)
    slope = np.maximum(1 - (f_cell / s_cell).sum(axis=-1, keepdims=True), 1e-9)
    free = (1 - (q / s_cell).sum(axis=-1, keepdims=True)) / slope
    return (q - f_cell * free) / s_cell, s, f


def posterior(
    data: Counts, apart: Array, n_draws: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Draw p, s and f jointly, by Gibbs sampling with each person's true class filled in.

    Many short chains start from `propagate`, which is the posterior's large-sample form: that is
    the case in which filling in moves slowly. A Metropolis step serves classes near zero.
    Several cells share a Dirichlet prior that is fitted with them: a fixed one would bias every
    small cell the same way. `apart` is added to the inverse of that prior's weight, cell by cell.
    """
    chains = -(-n_draws // _DRAWS_PER_CHAIN)
    classes, cells = data.detected.shape[1], data.cell[-1] + 1
    prior = np.full(classes + 1, 0.5)
    p, s, f = propagate(data, prior / cells, chains, rng)
    p = np.maximum(_with_rest(p), 1e-6)
    p /= p.sum(axis=-1, keepdims=True)
    if cells > 1:
        shared = _FIRST_WEIGHT * np.maximum(p.mean(axis=1, keepdims=True), 1e-3)
        prior = _loosened(shared, apart)
    calls = data.calls.astype(np.int64)
    in_stratum = (data.stratum == np.arange(len(data.detected))[:, None]).astype(float)
    kept = []
    for step in range(_WARM_UP + _DRAWS_PER_CHAIN):
        s_group, f_group = s[:, data.stratum], f[:, data.stratum]
        p = _rescale_one_class(data, prior, p, s_group, f_group, step % classes, rng)
        true, false, silent = _paths(p[:, data.cell], s_group, f_group)
        hits = rng.binomial(calls[:, :-1], true / (true + false + _TINY))
        unseen = rng.multinomial(calls[:, -1], silent / silent.sum(axis=-1, keepdims=True))
        clear = np.concatenate([calls[:, :-1] - hits, unseen[..., -1:]], axis=-1)
        members = np.concatenate([hits + unseen[..., :-1], clear.sum(-1, keepdims=True)], axis=-1)
        members = data.by_cell(members)
        if cells > 1:
            shared = _move_shared_prior(shared, apart, members, step % (classes + 1), rng)
            prior = _loosened(shared, apart)
        p = dirichlet(rng, members + prior)
        s = rng.beta(
            data.detected + 0.5 + in_stratum @ hits,
            data.missed + 0.5 + in_stratum @ unseen[..., :-1],
        )
        f = dirichlet(rng, data.negatives + jeffreys(classes) + in_stratum @ clear)[..., :-1]
        if step >= _WARM_UP:
            kept.append((p[..., :-1], s, f))
    p, s, f = (np.concatenate(draws)[:n_draws] for draws in zip(*kept, strict=True))
    return p, s, f


def _with_rest(shares: Array) -> Array:
    return np.concatenate([shares, np.maximum(1 - shares.sum(-1, keepdims=True), 0)], axis=-1)


def _paths(p: Array, s: Array, f: Array) -> tuple[Array, Array, Array]:
    """Return the chances of a true call, a false call, and no call from each true class."""
    by_negatives = p[..., -1:] * _with_rest(f)
    silent = np.concatenate([p[..., :-1] * (1 - s), by_negatives[..., -1:]], axis=-1)
    return p[..., :-1] * s, by_negatives[..., :-1], silent + _TINY


def _loosened(shared: Array, apart: Array) -> Array:
    return shared / (1 + shared.sum(axis=-1, keepdims=True) * apart[:, None])


def _move_shared_prior(
    prior: Array, apart: Array, members: Array, which: int, rng: np.random.Generator
) -> Array:
    """Take two Metropolis steps in the cells' Dirichlet parameters: one of them, then all.

    Their shares have Jeffreys' prior, and the correlation within a cell, 1 / (1 + sum), is uniform.
    """

    def log_density(prior: Array) -> Array:  # of the logarithms, with the cells' p integrated out
        weight, sizes = prior.sum(axis=-1, keepdims=True), members.sum(axis=-1, keepdims=True)
        own = _loosened(prior, apart)
        total = own.sum(axis=-1, keepdims=True)
        fit = (special.gammaln(members + own) - special.gammaln(own)).sum(axis=(1, 2))
        fit -= (special.gammaln(sizes + total) - special.gammaln(total)).sum(axis=(1, 2))
        shares = 0.5 * np.log(prior / weight).sum(axis=(1, 2))
        return fit + shares + (np.log(weight) - 2 * np.log1p(weight)).ravel()

    current = log_density(prior)
    for moved, size in ((np.arange(prior.shape[-1]) == which, 2), (1, 4)):
        step = size / np.sqrt(members.shape[1]) * rng.standard_normal((len(prior), 1, 1))
        proposal = prior * np.exp(moved * step)
        proposed = log_density(proposal)
        accept = -rng.standard_exponential(len(prior)) < proposed - current
        prior = np.where(accept[:, None, None], proposal, prior)
        current = np.where(accept, proposed, current)
    return prior


def _rescale_one_class(
    data: Counts, prior: Array, p: Array, s: Array, f: Array, which: int, rng: np.random.Generator
) -> Array:
    def log_density(p: Array) -> Array:  # of the log ratios, in which the proposal is symmetric
        there = p[:, data.cell]
        q = _with_rest(there[..., :-1] * s + there[..., -1:] * f)
        return (data.by_cell(special.xlogy(data.calls, q + _TINY)) + prior * np.log(p)).sum(-1)

    proposal = p.copy()
    proposal[..., which] *= np.exp(_LOG_STEP * rng.standard_normal(p.shape[:-1]))
    proposal = np.maximum(proposal / proposal.sum(axis=-1, keepdims=True), _TINY)
    accept = -rng.standard_exponential(p.shape[:-1]) < log_density(proposal) - log_density(p)
    return np.where(accept[..., None], proposal, p)
