"""The continuously updated objective that maximum likelihood, GMM and the confidence sets share.

The columns of G are estimated effects on the outcome and on each exposure, with covariance S[a, b]
between columns a and b. At the true contrast v = (1, -theta), G v has mean zero and covariance
Omega(v), the sum of v[a] v[b] S[a, b]. The objective Q(v) = v' G' Omega(v)^-1 G v does not change
with the length of v, so an infinite theta is an ordinary point.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from genestats.core.checks import Array
from genestats.core.errors import EstimationError
from genestats.mr.data import MRData

_MAX_ITERATIONS = 300
_MAX_HALVINGS = 12


class Moments(ABC):
    """Effects, and their covariance."""

    effects: Array

    @abstractmethod
    def covariance(self, contrast: Array) -> Array:
        """Return Omega: a matrix, or its diagonal if that is all there is."""

    @abstractmethod
    def times(self, vector: Array) -> Array:
        """Return S[a, b] @ vector for all a and b."""

    def solve(self, contrast: Array, right: Array) -> Array:
        """Return Omega^-1 @ right."""
        omega = self.covariance(contrast)
        if omega.ndim == 1:
            return right / omega[:, None]
        _, solution, failed = linalg.lapack.dposv(omega.T, right, lower=True, overwrite_a=True)
        if failed:
            raise EstimationError(
                "The covariance of the moments is not positive definite: check the sample sizes "
                "and exposure_correlation, or use fewer variants or components."
            )
        return solution


class Marginal(Moments):
    """The variants' own estimates: S[a, b] = c[a, b] diag(se_a) R diag(se_b)."""

    def __init__(self, data: MRData) -> None:
        if data.ld is not None:
            data._factor()  # names the cause if the LD is singular
        self.effects, self._se = data._betas, data._ses
        self._ld, self._correlation = data.ld, data._error_correlation

    def covariance(self, contrast: Array) -> Array:
        """Return the covariance of this sum of the traits' effects."""
        terms = self._se * contrast
        if self._ld is None:
            return np.sum((terms @ self._correlation) * terms, axis=1)
        omega = (terms @ self._correlation) @ terms.T
        omega *= self._ld
        return omega

    def times(self, vector: Array) -> Array:
        """Return each block of the covariance times a vector."""
        right = self._se.T * vector
        right = right if self._ld is None else right @ self._ld
        return self._correlation[:, :, None] * self._se.T[:, None, :] * right


class Blocks(Moments):
    """Any effects, with every S[a, b] written out."""

    def __init__(self, effects: Array, blocks: Array) -> None:
        self.effects, self.blocks = effects, blocks

    def covariance(self, contrast: Array) -> Array:
        """Return the covariance of this sum of the traits' effects."""
        return np.tensordot(np.outer(contrast, contrast), self.blocks, axes=2)

    def times(self, vector: Array) -> Array:
        """Return each block of the covariance times a vector."""
        return self.blocks @ vector

    def with_extra_variance(self, variance: float) -> "Blocks":
        """Add independent noise to the effects on the outcome."""
        blocks = self.blocks.copy()
        blocks[0, 0] += variance * np.eye(len(self.effects))
        return Blocks(self.effects, blocks)


@dataclass(frozen=True)
class Point:
    """The objective at one contrast. Its gradient is 2 (signal - noise) @ contrast."""

    contrast: Array
    q: float
    signal: Array
    noise: Array
    products: Array

    @property
    def theta(self) -> Array:
        """The effects of the exposures."""
        return -self.contrast[1:] / self.contrast[0]


def evaluate(moments: Moments, contrast: Array) -> Point:
    """Return Q, and the two matrices whose ratio it is."""
    weighted = moments.solve(contrast, moments.effects)
    score = weighted @ contrast
    products = moments.times(score)
    q = float((moments.effects @ contrast) @ score)
    return Point(contrast, q, moments.effects.T @ weighted, products @ score, products)


def minimise(
    moments: Moments, basis: Array, start: Array, tolerance: float = 1e-13
) -> tuple[Point, bool]:
    """Minimise Q over the contrasts ``basis @ c``, from c = `start`; say if that converged.

    Each step goes to the smallest generalised eigenvector of (signal, noise). That is the global
    minimum if the traits' covariances are proportional, and a descent direction otherwise.
    """
    weights, point = start, evaluate(moments, basis @ start)
    for _ in range(_MAX_ITERATIONS):
        if len(weights) == 1 or point.q < 1e-18:
            return point, True
        noise = basis.T @ point.noise @ basis
        try:
            values, vectors = linalg.eigh(basis.T @ point.signal @ basis, noise, check_finite=False)
        except linalg.LinAlgError:
            return point, False
        gain = (1 - values[0]) * point.q
        if gain < tolerance * (1 + point.q):
            return point, True
        step = (
            vectors[:, 0] * np.copysign(np.sqrt(point.q), vectors[:, 0] @ noise @ weights) - weights
        )
        for _ in range(_MAX_HALVINGS):
            trial = evaluate(moments, basis @ (weights + step))
            if trial.q <= point.q - 0.01 * gain * np.abs(step).max() / (1 + np.abs(step).max()):
                break
            step = step / 2
        else:
            return point, gain < 1e-7 * (1 + point.q)  # what is left is rounding
        weights, point = weights + step, trial
    return point, False


def fit(moments: Moments) -> tuple[Point, bool]:
    """Minimise Q over all contrasts, starting from the IVW estimate."""
    size = moments.effects.shape[1]
    signal = evaluate(moments, np.eye(size)[0]).signal
    start = np.r_[1.0, -np.linalg.solve(signal[1:, 1:], signal[1:, 0])]
    if len(moments.effects) == size - 1:
        return evaluate(moments, start), True
    point, converged = minimise(moments, np.eye(size), start)
    return evaluate(moments, point.contrast / point.contrast[0]), converged


def curvature(moments: Moments, point: Point) -> tuple[Array, Array]:
    """Return half the Hessian of Q in theta, and the variance of half its gradient."""
    one_sided = np.tensordot(point.products, point.contrast, axes=(1, 0)).T
    other_side = np.tensordot(point.contrast, point.products, axes=(0, 0)).T
    purged = (moments.effects - one_sided)[:, 1:]
    twice_purged = purged - other_side[:, 1:]
    hessian = twice_purged.T @ moments.solve(point.contrast, twice_purged) - point.noise[1:, 1:]
    return hessian, purged.T @ moments.solve(point.contrast, purged)
