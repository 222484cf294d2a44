"""The lasso on some of the samples, from one penalty to the next."""

from dataclasses import dataclass

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import kernel_array
from genestats.stats.linear import spread_of
from genestats.stats.penalised import kernels

_MOST_ROUNDS = 200
_ENTRANTS = 100


@dataclass(frozen=True)
class Problem:
    """Samples by features, the response and unpenalised covariates.

    `rescale` standardises the features within the samples fitted. Without `adjust_features`, only
    the response is adjusted for the covariates, and the features are merely centred.
    """

    features: Array
    response: Array
    covariates: Array
    rescale: bool = True
    adjust_features: bool = True


class Path:
    """Solves for falling penalties, each from the last solution.

    The kernel works on the features most likely to enter, and one product over all features then
    confirms the solution or names more.
    """

    def __init__(self, problem: Problem, rows: Array) -> None:
        self._problem, self._root_n = problem, np.sqrt(len(rows))
        features, covariates = problem.features[rows], problem.covariates[rows]
        self._spread = np.ones(features.shape[1])
        if problem.rescale:
            self._spread = spread_of(features - features.mean(axis=0))
        inverse = np.linalg.pinv(covariates, rcond=1e-10)
        self._response_slopes = inverse @ problem.response[rows]
        self._width = covariates.shape[1] if problem.adjust_features else 1
        self._feature_slopes = (
            inverse @ features if problem.adjust_features else features.mean(axis=0)[None]
        )
        features -= covariates[:, : self._width] @ self._feature_slopes
        features /= self._spread * self._root_n
        self._x = kernel_array(features.T)
        self._y = (problem.response[rows] - covariates @ self._response_slopes) / self._root_n
        room = min(features.shape)
        self._factor, self._active = np.zeros((room, room)), np.zeros(room, dtype=np.int64)
        self._signs, self._beta, self._k = np.zeros(room), np.zeros(room), 0
        self._residual = self._y.copy()
        self._correlations = np.abs(self._x @ self._y)
        self.largest_penalty = float(self._correlations.max())

    @property
    def active(self) -> Array:
        """The features in the solution, in their order of entry."""
        return self._active[: self._k]

    @property
    def coefficients(self) -> Array:
        """Those features' coefficients."""
        return self._beta[: self._k]

    def solve(self, penalty: float) -> None:
        """Move to the minimum for this penalty."""
        limit = penalty * (1 + 1e-10) + 1e-14 * self.largest_penalty
        candidates, entrants = self.active, max(_ENTRANTS, len(self._y))
        for _ in range(_MOST_ROUNDS):
            # Features that tie, such as copies, all come in, so that the first of them always wins.
            cut = np.partition(self._correlations, at := max(len(self._x) - entrants - self._k, 0))
            likely = np.flatnonzero(self._correlations >= cut[at] * (1 - 1e-9))
            candidates = np.union1d(candidates, likely).astype(np.int64)
            state = self._factor, self._active, self._signs, self._beta, self._k, self._residual
            self._k = kernels.descend(self._x, self._y, float(penalty), limit, candidates, *state)
            self._correlations = np.abs(self._x @ self._residual)
            if np.isin(np.flatnonzero(self._correlations > limit), candidates).all():
                break

    def objective_and_gap(self, penalty: float) -> tuple[float, float]:
        """Return the objective, and the duality gap that bounds its distance from the minimum."""
        residual = self._y - self.coefficients @ self._x[self.active]
        objective = residual @ residual / 2 + penalty * np.abs(self.coefficients).sum()
        dual = residual * penalty / max(penalty, np.abs(self._x @ residual).max())
        return float(objective), float(max(objective - dual @ self._y + dual @ dual / 2, 0))

    def predict(self, rows: Array) -> Array:
        """Predict the response of any samples."""
        problem, active = self._problem, self.active
        covariates = problem.covariates[rows]
        features = problem.features[np.ix_(rows, active)]
        features -= covariates[:, : self._width] @ self._feature_slopes[:, active]
        return covariates @ self._response_slopes + features @ (
            self.coefficients / self._spread[active]
        )

    def copies(self) -> dict[int, Array]:
        """Return, for each active feature that has some, the features that are the same as it."""
        tied = np.flatnonzero(self._correlations >= self._correlations.max() * (1 - 1e-6))
        rows, found = self._x[tied], {}
        for feature in self.active:
            own = self._x[feature]
            same = np.abs(rows @ own) >= (1 - 1e-12) * np.linalg.norm(
                rows, axis=1
            ) * np.linalg.norm(own)
            if len(others := tied[same & (tied != feature)]):
                found[int(feature)] = others
        return found


def held_out_predictions(held_out: Array, problem: Problem, grid: Array) -> Array:
    """Fit the other samples, and return these samples' predictions by penalty."""
    path = Path(problem, np.setdiff1d(np.arange(len(problem.response)), held_out))
    predictions = np.empty((len(held_out), len(grid)))
    for at, penalty in enumerate(grid):
        path.solve(penalty)
        predictions[:, at] = path.predict(held_out)
    return predictions
