"""Ridge regression whose penalty is chosen by exact leave-one-out error, from one decomposition."""

from dataclasses import dataclass

import numpy as np

from genestats.core.checks import Array

PENALTIES = np.logspace(-3, 3, 61)


@dataclass(frozen=True)
class Ridge:
    """A fit on standardised markers with an unpenalised intercept. A missing marker is its mean.

    Attributes
    ----------
    centre, scale
        Of each marker in the training rows.
    residuals
        Each training row's error when it is left out.
    solver
        Markers by training rows: the slopes are this times the response.
    """

    centre: Array
    scale: Array
    intercept: float
    slopes: Array
    penalty: float
    residuals: Array
    solver: Array

    def standardise(self, markers: Array) -> Array:
        """Return markers on the training scale."""
        return np.nan_to_num((markers - self.centre) / self.scale)

    def predict(self, markers: Array) -> Array:
        """Return the unclipped predictions."""
        return self.intercept + self.standardise(markers) @ self.slopes

    def pull(self, markers: Array, sensitivity: Array) -> Array:
        """Return each training row's influence on ``sensitivity.T @ predict(markers)``."""
        slopes = self.solver.T @ (self.standardise(markers).T @ sensitivity)
        return self.residuals[:, None] * (slopes + sensitivity.sum(axis=0) / len(self.residuals))


def fit_ridge(markers: Array, y: Array) -> Ridge:
    """Fit at the best of `PENALTIES`, each on the sum of squares."""
    known = ~np.isnan(markers)
    centre = np.where(known, markers, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, markers - centre, 0)
    scale = centred.std(axis=0)
    scale[scale < 1e-12] = np.inf
    left, singular, right = np.linalg.svd(centred / scale, full_matrices=False)
    kept = singular[:, None] ** 2 / (singular[:, None] ** 2 + PENALTIES)
    deviation = y - y.mean()
    fitted = left @ (kept * (left.T @ deviation)[:, None])
    residuals = (deviation[:, None] - fitted) / (1 - 1 / len(y) - left**2 @ kept)
    best = int((residuals**2).sum(axis=0).argmin())
    solver = (right.T * (singular / (singular**2 + PENALTIES[best]))) @ left.T
    slopes, penalty = solver @ deviation, float(PENALTIES[best])
    return Ridge(centre, scale, float(y.mean()), slopes, penalty, residuals[:, best], solver)
