"""Which genes have enough reads, and how deep each library really is."""

import numpy as np

from genestats.core.checks import Array
from genestats.stats.linear import column_basis

METHODS = ("tmm", "rle", "upper_quartile", "none")
_LEAST_READS, _LEAST_TOTAL, _MANY_SAMPLES = 10, 15, 10


def expressed(counts: Array, design: Array, sizes: Array) -> Array:
    """Keep genes with about ten reads in as many samples as the smallest group has (Chen 2016)."""
    needed = 1 / np.square(column_basis(design)).sum(axis=1).max()
    needed = min(needed, _MANY_SAMPLES + 0.7 * (needed - _MANY_SAMPLES))
    enough = counts >= (_LEAST_READS * sizes / np.median(sizes))[:, None] * (1 - 1e-12)
    return (enough.sum(axis=0) >= needed - 1e-9) & (counts.sum(axis=0) >= _LEAST_TOTAL)


def scale_factors(counts: Array, sizes: Array, method: str) -> Array:
    """Return what multiplies each library's size, with a geometric mean of 1."""
    if method == "none":
        return np.ones(len(sizes))
    if not (seen := counts.any(axis=0)).all():
        counts = counts[:, seen]
    with np.errstate(divide="ignore", invalid="ignore"):
        if method == "rle":
            logs = np.log(counts[:, counts.all(axis=0)])
            factors = np.median(np.exp(logs - logs.mean(axis=0)), axis=1) / sizes
        else:
            factors = np.quantile(counts, 0.75, axis=1) / sizes
        if method == "tmm":
            at = np.abs(factors - factors.mean()).argmin()
            at = at if np.median(factors) > 1e-20 else np.sqrt(counts).sum(axis=1).argmax()
            logs = np.log2(counts[at] / sizes[at])
            pairs = zip(counts, sizes, strict=True)
            factors = np.array([_trimmed_mean(*own, counts[at], sizes[at], logs) for own in pairs])
        return factors / np.exp(np.log(factors).mean())


def _trimmed_mean(own: Array, size: float, other: Array, other_size: float, logs: Array) -> float:
    """Return Robinson and Oshlack's (2010) factor against the reference library."""
    both = np.flatnonzero((own > 0) & (other > 0))
    own, other = own[both], other[both]
    ratio = np.log2(own / size / (other / other_size))
    if not len(both) or np.abs(ratio).max() < 1e-6:
        return 1.0
    kept = _middle(ratio, 0.3) & _middle(np.log2(own / size) + logs[both], 0.05)
    weights = 1 / (1 / own[kept] - 1 / size + 1 / other[kept] - 1 / other_size)
    return float(2 ** np.nan_to_num(weights @ ratio[kept] / weights.sum()))


def _middle(values: Array, trim: float) -> Array:
    """Keep the values whose average rank is not in either tail."""
    ordered, cut = np.sort(values), int(len(values) * trim)
    low, high = ends = ordered[[cut, -cut - 1]]
    ranks = (np.searchsorted(ordered, ends) + np.searchsorted(ordered, ends, "right") + 1) / 2
    above = values >= low if ranks[0] >= cut + 1 else values > low
    return above & (values <= high if ranks[1] <= len(values) - cut else values < high)
