"""Negative-binomial tests, with each gene's dispersion shrunk towards a trend."""

from typing import Any

import numpy as np
from scipy import special

from genestats.core.checks import Array
from genestats.core.findings import quietly
from genestats.expression.counts.linear import Tests, log_cpm, natural_spline
from genestats.stats import fit_glm_batch
from genestats.stats.moderation import fit_prior

_PARTS = 8  # of a read; a prior of one keeps a fold change finite where a group has no reads
_GRID = np.geomspace(1e-4, 10, 13)
_BINS, _GENES_PER_BIN = 20, 100


def negative_binomial(counts: Array, sizes: Array, design: Array, n_tested: int) -> Tests:
    """Test by quasi-likelihood (Lund et al. 2012).

    The dispersion follows a trend in expression, and each gene's own departure from that is shrunk
    as limma shrinks a variance.
    """
    (n, p), level = design.shape, log_cpm(counts, sizes).mean(axis=0)
    prior_count = np.maximum(sizes / sizes.mean(), 1)[:, None]
    y, offset = np.rint(_PARTS * counts + prior_count) / _PARTS, np.log(sizes)
    trend = _trend(y, offset, design, level)
    beta, mean = _fit(y, offset, design, trend)
    own = _deviance(y, mean, trend)
    variance = np.maximum((np.square(y - mean) / (mean + trend * mean**2)).sum(axis=0), own) / (
        n - p
    )
    columns = natural_spline(level) if len(level) >= 30 else np.ones((len(level), 1))
    prior, prior_df = fit_prior(variance, n - p, columns) if len(level) > 2 else (variance, 0.0)
    posterior = (prior_df * prior + (n - p) * variance) / (prior_df + n - p)
    null = _fit(y, offset, design[:, :-n_tested], trend)[1] if p > n_tested else sizes[:, None]
    gain = np.maximum(_deviance(y, null, trend) - own, 1e-12)
    statistic, estimate = gain / n_tested / posterior, beta[:, -1] / np.log(2)
    shrunken = np.maximum((posterior * (1 + trend * mean.mean(axis=0)) - 1) / mean.mean(axis=0), 0)
    se = np.abs(estimate) / np.sqrt(statistic)  # so that the interval agrees with the test
    return Tests(estimate, se, statistic, n - p + prior_df, level, shrunken**0.5, trend**0.5)


def _fit(y: Array, offset: Array, design: Array, dispersion: Array) -> tuple[Array, Array]:
    """Count in whole parts, which with as small a dispersion gives the same equations."""
    scaled: dict[str, Any] = {"offset": offset + np.log(_PARTS), "dispersion": dispersion / _PARTS}
    with quietly():
        fits = fit_glm_batch(y * _PARTS, design, family="negbin", **scaled)
    return fits.estimate.to_numpy(), fits.fitted.to_numpy() / _PARTS


def _deviance(y: Array, mean: Array, dispersion: Array) -> Array:
    size = 1 / dispersion
    return 2 * (y * np.log(y / mean) - (y + size) * np.log((y + size) / (mean + size))).sum(axis=0)


def _trend(y: Array, offset: Array, design: Array, level: Array) -> Array:
    """Maximise Cox and Reid's adjusted likelihood for a sample of genes at each level."""
    from scipy.interpolate import CubicSpline

    order = np.argsort(level, kind="stable")
    bins = np.array_split(order, int(np.clip(len(order) // _GENES_PER_BIN, 1, _BINS)))
    each = int(np.clip(8000 // len(y), 40, 400))
    bins = [own[:: -(-len(own) // each)] for own in bins]
    y, starts = y[:, np.concatenate(bins)], np.cumsum([0, *map(len, bins)])[:-1]
    mean, basis = _fit(y, offset, design, np.full(y.shape[1], 0.05))[1], np.linalg.qr(design)[0]
    products, p = (basis[:, :, None] * basis[:, None]).reshape(len(y), -1), basis.shape[1]
    logliks = []
    for size in 1 / _GRID:
        terms = special.gammaln(y + size) - special.gammaln(size) + size * np.log(size)
        gram = ((mean / (1 + mean / size)).T @ products).reshape(-1, p, p)
        own = (terms - (y + size) * np.log(mean + size)).sum(axis=0)
        logliks.append(own - np.linalg.slogdet(gram)[1] / 2)
    centred = np.nan_to_num(logliks - np.max(logliks, axis=0))
    grid = np.linspace(np.log(_GRID[0]), np.log(_GRID[-1]), 400)
    curves = CubicSpline(np.log(_GRID), np.add.reduceat(centred, starts, axis=1))(grid)
    best = np.convolve(np.pad(grid[curves.argmax(axis=0)], 1, "edge"), [0.25, 0.5, 0.25], "valid")
    return np.exp(np.interp(level, [level[own].mean() for own in bins], best))
