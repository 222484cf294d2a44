"""The likelihood of a one-component mixed model, in the basis where its covariance is diagonal.

`Profile` takes the kinship's eigenvalues, and a design of full rank and responses (one a column)
that have been rotated into that basis.
"""

from functools import partial

import numpy as np

from genestats.core.batch import spans
from genestats.core.checks import Array
from genestats.stats.search import grid_minimum

_VALUES_AT_ONCE = 1 << 16
_SINGULAR = 1e-10
_NEARLY_ONE = 1 - 1e-6


class Profile:
    """Minus twice the log-likelihood by heritability, less its constants, for many responses."""

    def __init__(self, values: Array, design: Array, responses: Array, *, reml: bool) -> None:
        basis = np.linalg.qr(design)[0]
        self._values, self._basis, self._reml = values, basis, reml
        self._residuals = (responses - basis @ (basis.T @ responses)).T
        self.upper = largest_heritability(values)

    def __call__(self, heritability: Array, which: slice = slice(None)) -> Array:
        """Evaluate at points whose last axis has a value per response, or one value for all."""
        (n, terms), residuals = self._basis.shape, self._residuals[which]
        variance = variances(self._values, heritability[..., None])
        weighted = residuals / variance
        information = (self._basis.T / variance[..., None, :]) @ self._basis
        score = weighted @ self._basis
        step = np.linalg.solve(information, score[..., None])[..., 0]
        rss = (weighted * residuals).sum(axis=-1) - (score * step).sum(axis=-1)
        log_rss = np.log(np.maximum(rss, np.finfo(float).tiny))
        log_det = np.log(variance).sum(axis=-1)
        if self._reml:
            return (n - terms) * log_rss + log_det + np.linalg.slogdet(information)[1]
        return n * log_rss + log_det

    def minimise(self) -> Array:
        """Return each response's best heritability. The ends can win."""
        size = max(_VALUES_AT_ONCE // max(self._basis.size, len(self._values)), 1)
        # A centred kinship gives the full likelihood a pole at 1, which is no estimate.
        pole = self.upper < 1 and not self._reml
        parts = [partial(self, which=span) for span in spans(len(self._residuals), size)]
        return np.concatenate([grid_minimum(part, self.upper, pole=pole) for part in parts])


def triangular_whitener(
    kinship: Array, design: Array, response: Array
) -> tuple[float, Array] | None:
    """Return one response's REML heritability, and the inverse Cholesky factor of its covariance.

    The search needs the kinship only in tridiagonal form, a third of the work of its eigenvectors,
    and a triangular factor is applied in half the time of a rotation. None if the kinship is
    nearly singular, which `Profile` handles.
    """
    from scipy.linalg import eigvalsh_tridiagonal, lapack

    n, terms = design.shape
    packed, diagonal, beside, tau, _ = lapack.dsytrd(kinship.T, lower=1, lwork=16 * n)
    smallest = eigvalsh_tridiagonal(diagonal, beside, "i", (0, 0))[0]
    if not smallest > _SINGULAR * np.trace(kinship) or not beside.any():
        return None
    data = np.linalg.qr(np.column_stack([design, response]))[0]
    data[1:] = lapack.dormqr("L", "T", packed[1:, :-1], tau, data[1:], 64 * (terms + 1))[0]

    def cost(points: Array) -> Array:
        solved = [lapack.dptsv(variances(diagonal, h), h * beside, data) for h in points[:, 0]]
        roots = np.linalg.cholesky([data.T @ solution[2] for solution in solved])
        log_pivots = 2 * np.log(np.diagonal(roots, axis1=1, axis2=2))
        log_det = np.log([solution[0] for solution in solved]).sum(axis=1)
        return (log_det + log_pivots @ np.r_[np.ones(terms), n - terms])[:, None]

    heritability = float(grid_minimum(cost, 1.0, pole=False)[0])
    covariance = heritability * kinship
    covariance.flat[:: n + 1] += 1 - heritability
    root = lapack.dpotrf(covariance.T, lower=1, overwrite_a=1)[0]
    return heritability, lapack.dtrtri(root, lower=1, overwrite_c=1)[0]


def variances(values: Array, heritability: float | Array) -> Array:
    """Return the diagonal of the covariance, up to its scale."""
    return heritability * values + (1 - heritability)


def largest_heritability(values: Array) -> float:
    """Return 1, or just under it where the covariance would be singular."""
    return 1.0 if values.min() > _SINGULAR * values.max() else _NEARLY_ONE
