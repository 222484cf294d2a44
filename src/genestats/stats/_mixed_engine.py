"""The likelihood of a one-component mixed model, in the basis where its covariance is diagonal.

Everything here takes the kinship's eigenvalues, and a design of full rank and responses (one a
column) that have been rotated into that basis.
"""

import numpy as np

from genestats.core.checks import Array

_GRID = np.sin(np.linspace(0, np.pi / 2, 21)) ** 2  # densest at the ends, where the curve is steep
_GOLDEN = (np.sqrt(5) - 1) / 2
_REFINEMENTS = 32
_SINGULAR = 1e-10
_NEARLY_ONE = 1 - 1e-6


class Profile:
    """Minus twice the log-likelihood by heritability, less its constants, for many responses."""

    def __init__(self, values: Array, design: Array, responses: Array, *, reml: bool) -> None:
        basis = np.linalg.qr(design)[0]
        self._values, self._basis, self._reml = values, basis, reml
        self._residuals = (responses - basis @ (basis.T @ responses)).T
        self.upper = largest_heritability(values)

    def __call__(self, heritability: Array) -> Array:
        """Evaluate at a value per response, or at one value for all."""
        n, terms = self._basis.shape
        variance = variances(self._values, heritability[:, None])
        weighted = self._residuals / variance
        information = (self._basis.T / variance[:, None, :]) @ self._basis
        score = weighted @ self._basis
        step = np.linalg.solve(information, score[:, :, None])[:, :, 0]
        rss = np.einsum("ri,ri->r", weighted, self._residuals) - (score * step).sum(axis=1)
        log_rss = np.log(np.maximum(rss, np.finfo(float).tiny))
        log_det = np.log(variance).sum(axis=1)
        if self._reml:
            return (n - terms) * log_rss + log_det + np.linalg.slogdet(information)[1]
        return n * log_rss + log_det

    def minimise(self) -> Array:
        """Search a grid, then refine its best point by golden section. The ends can win."""
        grid = _GRID * self.upper
        heights = np.array([self(np.array([point])) for point in grid])
        if self.upper < 1 and not self._reml:
            # A centred kinship gives the full likelihood a pole at 1, which is no estimate.
            rising = (np.diff(heights, axis=0) > 0).any(axis=0)
            falling_to_pole = np.logical_and.accumulate(np.diff(heights, axis=0)[::-1] < 0)[::-1]
            heights[1:][falling_to_pole & rising] = np.inf
        best = heights.argmin(axis=0)
        low, high = grid[np.maximum(best - 1, 0)], grid[np.minimum(best + 1, len(grid) - 1)]
        point = low + _GOLDEN * (high - low)
        height = self(point)
        for _ in range(_REFINEMENTS):  # `point` stays nearer to `high`, whichever side that is on
            trial = low + _GOLDEN * (point - low)
            trial_height = self(trial)
            better = trial_height < height
            low, high = np.where(better, low, high), np.where(better, point, trial)
            point, height = np.where(better, trial, point), np.minimum(trial_height, height)
        return np.where(height < heights.min(axis=0) - 1e-11, point, grid[best])


def variances(values: Array, heritability: float | Array) -> Array:
    """Return the diagonal of the covariance, up to its scale."""
    return heritability * values + (1 - heritability)


def largest_heritability(values: Array) -> float:
    """Return 1, or just under it where the covariance would be singular."""
    return 1.0 if values.min() > _SINGULAR * values.max() else _NEARLY_ONE
