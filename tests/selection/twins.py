"""The full Wright-Fisher chain, written the slow and obvious way."""

import numpy as np
from scipy import stats


def step(size, next_size, s, ploidy, h=0.5, mutation=(0, 0), p=None):
    p = np.arange(size + 1) / size if p is None else np.atleast_1d(p)
    if ploidy == 1:
        p = p * (1 + s) / (1 + s * p)
    else:
        homozygote, heterozygote = p**2 * (1 + s), 2 * p * (1 - p) * (1 + h * s)
        p = (homozygote + heterozygote / 2) / (homozygote + heterozygote + (1 - p) ** 2)
    p = np.clip(p * (1 - mutation[0]) + (1 - p) * mutation[1], 0, 1)
    return stats.binom.pmf(np.arange(next_size + 1), next_size, p[:, None])


def emission(k, n, p, lost=0.0, gained=0.0, pool=None):
    if pool:
        drawn = np.arange(pool + 1)
        return stats.binom.pmf(drawn, pool, p[:, None]) @ emission(k, n, drawn / pool, lost, gained)
    return stats.binom.pmf(k, n, p * (1 - lost) + (1 - p) * gained)


def chain(k, n, generations, s, sizes, ploidy, *, start=None, lost=0, gained=0, pool=None, **model):
    """Return the log-likelihood and each generation's posterior. `sizes` are chromosomes."""
    sizes = np.broadcast_to(sizes, generations[-1] + 1)
    s = np.broadcast_to(s, generations[-1])
    k, n, lost, gained = np.broadcast_arrays(k, n, lost, gained)
    states = [np.arange(size + 1) / size for size in sizes]
    prior = np.r_[0.5, np.ones(sizes[0] - 1), 0.5] / sizes[0]
    if start is not None:
        states[0], prior = np.array([start]), np.ones(1)
    steps = [step(0, sizes[g + 1], s[g], ploidy, p=states[g], **model) for g in range(len(s))]
    seen = [np.ones(len(p)) for p in states]
    for i, g in enumerate(generations):
        seen[g] = seen[g] * emission(k[i], n[i], states[g], lost[i], gained[i], pool)
    forward, backward = [prior * seen[0]], [np.ones(len(states[-1]))]
    for matrix, weights in zip(steps, seen[1:], strict=True):
        forward.append(forward[-1] @ matrix * weights)
    for matrix, weights in zip(steps[::-1], seen[:0:-1], strict=True):
        backward.insert(0, matrix @ (weights * backward[0]))
    total = forward[-1].sum()
    return np.log(total), [a * b / total for a, b in zip(forward, backward, strict=True)]
