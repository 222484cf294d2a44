"""Linear models of log expression, with voom's weights or a trend in the prior variance."""

from typing import NamedTuple

import numpy as np

from genestats.core.batch import spans
from genestats.core.checks import Array
from genestats.stats.moderation import fit_prior

_VALUES_AT_ONCE = 400_000
_FEWEST_FOR_PRIOR = 3
_FEWEST_FOR_SPLINE = 30


class Tests(NamedTuple):
    """By gene, for a design whose last columns are tested."""

    estimate: Array  # of the last column, in log2
    se: Array
    statistic: Array  # F
    df: float
    level: Array  # mean log2 expression
    spread: Array  # what the mean-variance plot shows
    trend: Array


def voom(counts: Array, sizes: Array, design: Array, n_tested: int) -> Tests:
    """Weigh each log count by the variance that its fitted value predicts (Law et al. 2014)."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    offset = np.log2((sizes + 1) / 1e6)[:, None]
    y = np.log2(counts + 0.5) - offset
    basis = np.linalg.qr(design)[0]
    fitted = basis @ (basis.T @ y)
    level, spread = (
        y.mean(axis=0),
        (np.square(y - fitted).sum(axis=0) / -np.diff(design.shape)) ** 0.25,
    )
    x = level + offset.mean()
    knots, curve = lowess(spread, x, frac=0.5, it=3, delta=0.01 * np.ptp(x)).T
    knots, first = np.unique(knots, return_index=True)
    curve = np.maximum(np.nan_to_num(curve[first], nan=spread.mean()), 1e-4)
    if len(knots) > 2:  # the curve is straight between a hundred knots, which are quick to search
        bends = np.r_[True, np.abs(np.diff(np.diff(curve) / np.diff(knots))) > 1e-7, True]
        knots, curve = knots[bends], curve[bends]
    weights = 1 / np.square(np.square(np.interp((fitted + offset).T, knots, curve)))
    tests = moderated(y, design, n_tested, weights=weights)
    return tests._replace(spread=spread, trend=np.interp(x, knots, curve))


def log_cpm(counts: Array, sizes: Array) -> Array:
    """Return log2 counts per million, with a prior count of 2 that follows each library's size."""
    prior = (2 * sizes / sizes.mean())[:, None]
    return np.log2((counts + prior) / (sizes[:, None] + 2 * prior) * 1e6)


def moderated(
    y: Array, design: Array, n_tested: int, *, weights: Array | None = None, trend: bool = False
) -> Tests:
    """Fit samples x genes; `weights` are genes x samples. Each gene has its own covariance."""
    (n, p), level = design.shape, y.mean(axis=0)
    basis, triangle = np.linalg.qr(design)
    if weights is None:
        scores, last = y.T @ basis, np.ones(y.shape[1])
        variance = np.square(y - basis @ scores.T).sum(axis=0) / (n - p)
    else:
        size = max(_VALUES_AT_ONCE // max(n, p * p), 1)
        parts = [_weighted(y[:, s].T, basis, weights[s]) for s in spans(y.shape[1], size)]
        scores, last, variance = map(np.concatenate, zip(*parts, strict=True))
    prior, prior_df = variance, 0.0
    if (variance > 0).sum() >= _FEWEST_FOR_PRIOR:
        flat = not trend or len(level) < _FEWEST_FOR_SPLINE
        columns = np.ones((len(level), 1)) if flat else natural_spline(level)
        prior, prior_df = fit_prior(variance, n - p, columns)
    posterior, length = (
        (prior_df * prior + (n - p) * variance) / (prior_df + n - p),
        last * triangle[-1, -1],
    )
    return Tests(
        estimate=scores[:, -1] / length,
        se=np.sqrt(posterior) / np.abs(length),
        statistic=np.square(scores[:, -n_tested:]).mean(axis=1) / posterior,
        df=n - p + prior_df,
        level=level,
        spread=variance**0.25,
        trend=prior**0.25,
    )


def natural_spline(x: Array) -> Array:
    """Return four columns, with knots at the ends and the terciles."""
    x = (x - x.min()) / (np.ptp(x) or 1)
    knots = np.quantile(x, [0, 1 / 3, 2 / 3])
    cubes = np.maximum(x[:, None] - knots, 0) ** 3 / np.maximum(1 - knots, 1e-12)
    return np.c_[np.ones(len(x)), x, cubes[:, :2] - cubes[:, 2:]]


def _weighted(y: Array, basis: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Return the scores on each gene's own orthonormal basis, its last pivot, and the variance."""
    n, p = basis.shape
    gram = (weights @ (basis[:, :, None] * basis[:, None]).reshape(n, -1)).reshape(-1, p, p)
    beta = np.linalg.solve(gram, ((weights * y) @ basis)[..., None])[..., 0]
    lower = np.linalg.cholesky(gram)
    variance = np.einsum("gi,gi->g", weights, np.square(y - beta @ basis.T)) / (n - p)
    return np.einsum("gji,gj->gi", lower, beta), lower[:, -1, -1], variance
