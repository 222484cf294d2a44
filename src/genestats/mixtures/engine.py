"""The constrained-mixture engine: Newton steps, each a non-negative least-squares problem.

Profiles are components by features. The likelihood's weights are all that differs between
expression, methylation and counts of mutations.
"""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit

EQUAL, RELATIVE, PROPORTION = 0, 1, 2  # how a feature's variance follows its mean
_HUBER = 1.345


@jit(reorder=True)
def nonnegative(gram: Array, target: Array, x: Array) -> None:
    """Minimise x'Gx / 2 - target'x over x >= 0, in place, by Lawson and Hanson's active set."""
    k, free = len(x), x > 0
    root, z = np.empty((k, k)), np.empty(k)
    for _ in range(10 * k + 10):
        on = np.flatnonzero(free)
        for a in range(len(on)):  # Cholesky's factor, and the two substitutions
            for b in range(a + 1):
                left = gram[on[a], on[b]] * (1 + 1e-13 * (a == b))
                for c in range(b):
                    left -= root[a, c] * root[b, c]
                root[a, b] = (
                    left / root[b, b]
                    if b < a
                    else np.sqrt(max(left, 1e-15 * gram[on[a], on[a]], 1e-300))
                )
            z[a] = target[on[a]]
            for c in range(a):
                z[a] -= root[a, c] * z[c]
            z[a] /= root[a, a]
        step, blocked = 1.0, -1
        for a in range(len(on) - 1, -1, -1):
            for c in range(a + 1, len(on)):
                z[a] -= root[c, a] * z[c]
            z[a] /= root[a, a]
            if z[a] < 0 and x[on[a]] / (x[on[a]] - z[a]) < step:
                step, blocked = x[on[a]] / (x[on[a]] - z[a]), int(on[a])
        for a in range(len(on)):
            x[on[a]] = max(x[on[a]] + step * (z[a] - x[on[a]]), 0.0)
        if blocked >= 0:
            x[blocked], free[blocked] = 0.0, False
            continue
        best, gain = -1, 0.0
        for j in range(k):
            slope = target[j]
            for other in on:
                slope -= gram[j, other] * x[other]
            if not free[j] and slope > 1e-10 * abs(target[j]) and slope**2 > gain * gram[j, j]:
                best, gain = j, slope**2 / max(gram[j, j], 1e-300)
        if best < 0:
            return
        free[best] = True


@jit(reorder=True)
def fit_levels(
    start: int,
    stop: int,
    mixed: Array,
    profiles: Array,
    noise: int,
    floor: float,
    robust: bool,
    amounts: Array,
    covariances: Array,
) -> None:
    """Fit each sample by reweighted least squares, and write the sandwich of its amounts."""
    k = len(profiles)
    for sample in range(start, stop):
        known = ~np.isnan(mixed[sample])
        y, x = np.where(known, mixed[sample], 0.0), np.zeros(k)
        weights = known / _variance(y, noise, floor)
        within, left = np.ones(len(y)), y
        for _ in range(100):
            weighted, before = profiles * (weights * within), x.copy()
            nonnegative(weighted @ profiles.T, weighted @ y, x)
            fitted = x @ profiles
            left, weights = y - fitted, known / _variance(fitted, noise, floor)
            if robust:
                size = np.abs(left) * np.sqrt(weights) + 1e-300
                within = np.minimum(
                    _HUBER * max(np.median(size[known]), 1e-12) / 0.6745 / size, 1.0
                )
            if np.abs(x - before).sum() <= 1e-6 * x.sum():
                break
        bread = (profiles * (weights * (within == 1))) @ profiles.T
        bread += np.diag(1e-10 * np.diag(bread) + 1e-200)
        pull = np.linalg.inv(bread) @ (profiles * (weights * within * left))
        amounts[sample] = x
        covariances[sample] = pull @ pull.T * known.sum() / max(known.sum() - k, 1)


@jit
def _variance(mean: Array, noise: int, floor: float) -> Array:
    if noise == RELATIVE:
        return (mean + floor) ** 2
    return np.maximum(mean * (1 - mean), 0) + floor if noise == PROPORTION else np.ones(len(mean))


@jit(reorder=True)
def fit_counts(counts: Array, profiles: Array, offset: Array, x: Array) -> float:
    """Maximise the Poisson likelihood from the start `x`, in place, and return it."""
    sums, value = profiles.sum(axis=1), _loglik(counts, x @ profiles + offset)
    for _ in range(200):
        mean = x @ profiles + offset
        gram = (profiles * ((counts + 1e-3) / (mean + 1e-3) / mean)) @ profiles.T
        slope, goal = profiles @ (counts / mean) - sums, x.copy()
        nonnegative(gram, gram @ x + slope, goal)
        gain, size = slope @ (goal - x), 1.0
        while size > 1e-9:
            trial = _loglik(counts, (x + size * (goal - x)) @ profiles + offset)
            if trial >= value + 0.1 * size * gain - 1e-9:
                x += size * (goal - x)
                value = trial
                break
            size /= 2
        if gain < 1e-5 or size <= 1e-9:
            break
    return value


@jit(reorder=True)
def _loglik(counts: Array, mean: Array) -> float:
    total = 0.0
    for i in range(len(counts)):
        total += counts[i] - mean[i] + (counts[i] * np.log(mean[i] / counts[i]) if counts[i] else 0)
    return total


@jit(reorder=True)
def fit_exposures(
    start: int,
    stop: int,
    counts: Array,
    profiles: Array,
    penalty: float,
    full: Array,
    sparse: Array,
    dispersions: Array,
) -> None:
    """Fit all profiles; then drop and add them by their chi-squared against `penalty`.

    The penalty grows with the misfit of the full model, since real catalogues vary more than
    multinomial ones.
    """
    gram, tiny = profiles @ profiles.T, np.full(counts.shape[1], 1e-9)
    flattest = np.argmax(np.log(profiles + 1e-12).sum(axis=1))
    for sample in range(start, stop):
        y, x = counts[sample], np.zeros(len(profiles))
        if not y.sum():
            continue
        nonnegative(gram, profiles @ y, x)
        x[flattest] += 0.01 * y.sum()  # so that every channel starts with some mean
        deviance = -2 * fit_counts(y, profiles, tiny, x)
        full[sample] = x
        dispersions[sample] = max(deviance / max(len(y) - (x > 0).sum(), 1), 1.0)
        limit, tried = penalty * dispersions[sample], np.zeros(len(x), np.bool_)
        while limit > 0:
            on, mean = np.flatnonzero(x), x @ profiles + tiny
            weighted = profiles[on] / (mean + 1e-3)
            information = weighted @ profiles[on].T
            inverse = np.linalg.inv(information + np.diag(1e-10 * np.diag(information)))
            order = np.argsort(x[on] ** 2 / np.diag(inverse))
            if not _drop_one(y, profiles, x, on, order, inverse, limit):
                across = weighted @ profiles.T
                left = profiles**2 @ (1 / (mean + 1e-3)) - (across * (inverse @ across)).sum(axis=0)
                slope = np.maximum(profiles @ ((y - mean) / (mean + 1e-3)), 0)
                gains = slope**2 / np.maximum(left, 1e-12) * ((x == 0) & ~tried)
                if gains.max() < limit:
                    break
                tried[np.argmax(gains)] = True
                on = np.append(on, np.argmax(gains))
                own = x[on]
                fit_counts(y, profiles[on], tiny, own)
                x[on] = own
        sparse[sample] = x


@jit(reorder=True)
def _drop_one(
    y: Array, profiles: Array, x: Array, on: Array, order: Array, inverse: Array, limit: float
) -> bool:
    """Drop the weakest profile whose likelihood ratio is under `limit`, if there is one."""
    tiny = np.full(len(y), 1e-9)
    value = _loglik(y, x @ profiles + tiny)
    for j in order:
        if len(on) == 1 or x[on[j]] ** 2 / inverse[j, j] > 2 * limit:
            return False
        rest = np.arange(len(on)) != j
        own = np.maximum(x[on] - inverse[j] * x[on[j]] / inverse[j, j], x[on] / 10)[rest]
        if 2 * (value - fit_counts(y, profiles[on[rest]], tiny, own)) < limit:
            x[on[j]], x[on[rest]] = 0.0, own
            return True
    return False
