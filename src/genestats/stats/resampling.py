"""The bootstrap and the jackknife over independent units, and folds for cross-validation."""

from typing import Any

import numpy as np

from genestats.core.batch import spans
from genestats.core.checks import Array, Seed, check_integer
from genestats.core.errors import InputError

_COUNTS_AT_ONCE = 2**20


def bootstrap_counts(rng: Any, n_units: int, n_draws: int) -> Array:
    """Return how often each bootstrap sample uses each unit, samples by units.

    `rng` is a Generator, or a RandomState where another program's draws must be repeated.
    """
    draw = rng.randint if isinstance(rng, np.random.RandomState) else rng.integers
    picks = draw(n_units, size=(n_draws, n_units)) + n_units * np.arange(n_draws)[:, None]
    counts = np.bincount(picks.ravel(), minlength=n_draws * n_units)
    return counts.reshape(n_draws, n_units).astype(float)


def bootstrap_totals(rng: Any, by_unit: Array, n_draws: int) -> Array:
    """Return the totals of each bootstrap sample, from statistics with a row for each unit."""
    n_units, flat = len(by_unit), by_unit.reshape(len(by_unit), -1)
    used, totals = flat.any(axis=0), np.zeros((n_draws, flat.shape[1]))
    flat = flat[:, used]
    for span in spans(n_draws, max(_COUNTS_AT_ONCE // n_units, 1)):
        totals[span, used] = bootstrap_counts(rng, n_units, span.stop - span.start) @ flat
    return totals.reshape(n_draws, *by_unit.shape[1:])


def jackknife_covariance(without: Array, *, centre: Any = None, scale: Any = None) -> Any:
    """Return the variance, or the covariance of columns, from the estimates without each unit.

    By default the estimates are centred on their mean, and each counts (n - 1) / n. `scale` gives
    each its own factor, as strata do.

    >>> float(jackknife_covariance(np.array([2.5, 2.0, 1.5])))  # of the mean of 1, 2 and 3
    0.333...
    """
    centred = without - (without.mean(axis=0) if centre is None else centre)
    return (centred.T * (1 - 1 / len(without) if scale is None else scale)) @ centred


def ratio_jackknife(top: Array, bottom: Array, blocks: Array) -> tuple[float, float]:
    """Return a ratio of sums, and its error from leaving out blocks of unequal size.

    The weights are those of Busing, Meijer and van der Leeden (1999).
    """
    codes = np.unique(blocks, return_inverse=True)[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio, share = top.sum() / bottom.sum(), np.bincount(codes) / len(codes)
        without = (top.sum() - np.bincount(codes, top)) / (
            bottom.sum() - np.bincount(codes, bottom)
        )
        centre = len(share) * ratio - (1 - share) @ without
        pseudo = (ratio - (1 - share) * without) / share
        return float(ratio), float(np.sqrt(np.mean((pseudo - centre) ** 2 / (1 / share - 1))))


def balanced_folds(response: Array, n_folds: int, rng: Seed) -> list[Array]:
    """Deal the samples, in order of the response, to the folds. Each is held out exactly once."""
    n_folds = check_integer(n_folds, "n_folds", minimum=2)
    if n_folds > len(response):
        raise InputError(f"n_folds is {n_folds}, but there are only {len(response)} samples.")
    generator = np.random.default_rng(rng)
    order = np.lexsort((generator.random(len(response)), response))
    rounds = [generator.permutation(n_folds) for _ in range(0, len(response), n_folds)]
    fold = np.concatenate(rounds)[: len(response)]
    return [order[fold == number] for number in range(n_folds)]


def cluster_folds(treated: Array, clusters: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Deal whole clusters into folds, at random but with the arms spread evenly."""
    share = np.bincount(clusters, treated) / np.bincount(clusters)
    if n_folds > len(share):
        raise InputError(f"n_folds is {n_folds}, but there are only {len(share)} rows or clusters.")
    folds = np.empty(len(share), int)
    folds[np.lexsort([rng.random(len(share)), share])] = np.arange(len(share)) % n_folds
    return folds[clusters]
