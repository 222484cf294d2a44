"""The estimating equations of the three methods, their influence functions and their bootstrap.

Each arm's mean is a ratio of two sums over the rows. The terms of those sums depend on four
predictions: the chance of treatment, the chance of assessment, and the outcome under each arm.
Predictions are held as rows by fits, so that one code path serves the estimate and its replicates.
"""

from dataclasses import dataclass, field

import numpy as np

from genestats.core.checks import Array
from genestats.core.findings import quietly
from genestats.stats import fit_glm_batch
from genestats.stats.equations.engine import carried
from genestats.stats.resampling import bootstrap_counts

Predictions = dict[str, Array]
_STEP = 1e-30  # of the complex-step derivative, which has no rounding error


@dataclass(frozen=True)
class Model:
    """A regression. `at` gives, for each prediction that it supplies, the matrix to predict at."""

    matrix: Array
    response: Array
    family: str
    at: dict[str, Array]

    def predict(self, weights: Array) -> Predictions:
        """Fit to each column of `weights` and predict; NaN where the fit fails."""
        responses = np.broadcast_to(self.response[:, None], weights.shape)
        with quietly():
            batch = fit_glm_batch(responses, self.matrix, family=self.family, weights=weights)
        if "collinear_terms" in batch.findings:  # the rows with weight do not cover the others
            return dict.fromkeys(self.at, np.full(weights.shape, np.nan))
        no_events = (batch.status == "all_zero").to_numpy()
        return {key: np.where(no_events, 0.0, batch.predict(x)) for key, x in self.at.items()}

    def slope(self, mean: Array) -> Array:
        """Return the derivative of the mean in the linear predictor."""
        return mean * (1 - mean) if self.family == "binomial" else np.ones(mean.shape)


@dataclass(frozen=True)
class Problem:
    """The data of one analysis. `outcome` is 0 where it was not assessed.

    `models` holds those of "treatment", "assessment" and "outcome" that the method needs, and
    `known` any prediction that is given instead.
    """

    method: str
    population: str
    treated: Array
    assessed: Array
    outcome: Array
    models: dict[str, Model]
    known: Predictions = field(default_factory=dict)

    @property
    def weighs_outcome_model(self) -> bool:
        """Whether the outcome model carries the censoring weights, having nowhere else to."""
        return self.method == "standardisation" and "assessment" in self.models

    def row_weights(self, name: str, counts: Array, predictions: Predictions) -> Array:
        """Return the weights with which a model is fitted."""
        if name != "outcome":
            return counts
        weights = counts * self.assessed[:, None]
        if self.weighs_outcome_model:
            weights = np.nan_to_num(weights / self.assessment_chance(predictions))
        return weights

    def assessment_chance(self, predictions: Predictions) -> Array:
        """Return the chance of assessment where it is a divisor, and 1 elsewhere."""
        return np.where(self.assessed[:, None] == 1, predictions.get("assessed", 1.0), 1.0)

    def predict(self, counts: Array) -> Predictions:
        """Fit every model to each column of `counts`, which says how often each row is used."""
        predictions = dict(self.known)
        for name, model in self.models.items():
            predictions |= model.predict(self.row_weights(name, counts, predictions))
        return predictions

    def arm_weights(self, predictions: Predictions) -> Array:
        """Return the treatment weight of each row in its own arm."""
        a, e = self.treated[:, None], predictions["propensity"]
        if self.population == "overlap":
            return np.where(a == 1, 1 - e, e)
        own = np.where(a == 1, e, 1 - e)
        return 1 / own if self.population == "everyone" else np.where(a == 1, 1, e / own)

    def terms(self, predictions: Predictions) -> list[tuple[Array, Array]]:
        """Return the numerator's and denominator's terms of the treated mean, then the other."""
        a, y, terms = self.treated[:, None], self.outcome[:, None], []
        if self.method != "standardisation":
            weights = self.arm_weights(predictions) * self.assessed[:, None]
            weights = weights / self.assessment_chance(predictions)
        if self.population != "overlap":
            target = a if self.population == "treated" else np.ones(a.shape)
        elif self.method == "aipw":  # has mean e(1 - e), and is first-order insensitive to e
            target = (a - predictions["propensity"]) ** 2
        else:
            target = predictions["propensity"] * (1 - predictions["propensity"])
        for key, arm in (("if_treated", a), ("if_control", 1 - a)):
            if self.method == "ipw":
                terms.append((weights * arm * y, weights * arm))
            elif self.method == "aipw":
                fitted = predictions[key]
                terms.append((target * fitted + weights * arm * (y - fitted), target))
            else:
                terms.append((target * predictions[key], target))
        return terms

    def means(self, counts: Array, predictions: Predictions) -> Array:
        """Return the treated and the control mean, arms by fits."""
        with np.errstate(divide="ignore", invalid="ignore"):
            sums = [
                [np.where(counts > 0, counts * term, 0).sum(axis=0) for term in pair]
                for pair in self.terms(predictions)
            ]
            return np.array([top / bottom for top, bottom in sums])


def influence(problem: Problem, predictions: Predictions, means: Array, *, fitted: bool) -> Array:
    """Return each row's first-order pull on the two means, rows by arms.

    With `fitted`, this includes its pull through every model's coefficients, so that the sum of
    squares is the sandwich variance of the stacked estimating equations.
    """
    sizes = [bottom.sum() for _, bottom in problem.terms(predictions)]

    def residuals(predictions: Predictions) -> Array:
        pairs = zip(problem.terms(predictions), means, sizes, strict=True)
        return np.hstack([(top - mean * bottom) / size for (top, bottom), mean, size in pairs])

    total = residuals(predictions)
    if not fitted:
        return total
    through_outcome = np.zeros(total.shape)
    for name, model in reversed(problem.models.items()):
        gradient = np.zeros((model.matrix.shape[1], 2))
        for key, matrix in model.at.items():
            nudged = predictions | {key: predictions[key] + 1j * _STEP}
            change = residuals(nudged).imag / _STEP
            if name == "assessment" and problem.weighs_outcome_model:
                change = change - through_outcome / problem.assessment_chance(predictions)
            gradient += matrix.T @ (change * model.slope(predictions[key]))
        own = predictions[next(iter(model.at))]
        if name == "outcome":
            own = np.where(problem.treated[:, None] == 1, own, predictions["if_control"])
        weights = problem.row_weights(name, np.ones(own.shape), predictions)
        information = model.matrix.T @ (model.matrix * (weights * model.slope(own)))
        scores = model.matrix * (weights * (model.response[:, None] - own))
        through_outcome = carried(scores, information, gradient)
        total += through_outcome
    return total


def bootstrap_chunk(chunk: tuple[int, range], shared: tuple[Problem, Array]) -> Array:
    """Return the two means of each replicate. A replicate's draw depends on its number alone."""
    (seed, numbers), (problem, clusters) = chunk, shared
    n = int(clusters.max()) + 1
    draws = [bootstrap_counts(np.random.default_rng([seed, number]), n, 1) for number in numbers]
    counts = np.vstack(draws)[:, clusters].T
    return problem.means(counts, problem.predict(counts)).T
