"""The partial likelihood at one point, its derivatives and residuals, and its maximum."""

from functools import cached_property

import numpy as np

from genestats.core.checks import Array
from genestats.stats.hazards.records import Records

_MOST_STEPS = 40


class Steps:
    """One step for each event. Under Efron's rule, step j of k takes j / k of the tied rows out."""

    def __init__(self, records: Records, efron: bool) -> None:
        sets = self.sets = records.sets
        self.weights, self.rows = records.weights, np.flatnonzero(sets.died)
        self.own_time = sets.stop[self.rows] - 1
        self.tied = np.bincount(self.own_time)
        self.time, self.edges = (
            np.arange(len(self.tied)).repeat(self.tied),
            self.tied.cumsum() - self.tied,
        )
        self.share = (
            efron * (np.arange(len(self.time)) - self.edges[self.time]) / self.tied[self.time]
        )
        self.weight = (np.bincount(self.own_time, self.weights[self.rows]) / self.tied)[self.time]
        self.any_ties = len(self.time) > len(self.tied)

    def by_time(self, values: Array) -> Array:
        """Add up the steps of each event time."""
        return np.add.reduceat(values, self.edges) if self.any_ties else values


class Point:
    """The likelihood at some coefficients. `x` should be centred within strata."""

    def __init__(self, steps: Steps, x: Array, beta: Array) -> None:
        self.steps, self.x, self.beta = steps, x, beta
        eta = (x @ beta).clip(-200, 200)
        self.risk = np.exp(eta)
        sums, events = steps.sets.sums(steps.weights * self.risk, x, steps.any_ties)
        if steps.any_ties:
            sums = sums[steps.time] - steps.share[:, None] * events[steps.time]
        total = np.maximum(sums[:, 0], 1e-300)
        self.means, self.hazard = sums[:, 1:] / total[:, None], steps.weight / total
        self.loglik = float(
            steps.weights[steps.rows] @ eta[steps.rows] - steps.weight @ np.log(total)
        )

    def exposure(self, by_step: Array) -> Array:
        """Add up a value for each step, over the steps at which each row is at risk."""
        steps = self.steps
        total = steps.sets.over_follow_up(steps.by_time(by_step))
        if steps.any_ties:
            total[steps.rows] -= steps.by_time((by_step.T * steps.share).T)[steps.own_time]
        return total

    @cached_property
    def expected(self) -> Array:
        """Each row's expected number of events."""
        return self.risk * self.exposure(self.hazard)

    @cached_property
    def score(self) -> Array:
        """The gradient."""
        return (self.steps.weights * (self.steps.sets.died - self.expected)) @ self.x

    def information(self, by_step: Array | None = None) -> Array:
        """Return the observed information, with each step multiplied by `by_step`."""
        steps, expected, weight = self.steps, self.expected, self.steps.weight
        if by_step is not None:
            expected, weight = self.risk * self.exposure(self.hazard * by_step), weight * by_step
        return (self.x.T * (steps.weights * expected)) @ self.x - (
            self.means.T * weight
        ) @ self.means

    def schoenfeld(self) -> Array:
        """Return each event's covariates less the mean of its risk set."""
        steps = self.steps
        centres = steps.by_time(self.means) / steps.tied[:, None]
        return self.x[steps.rows] - centres[steps.own_time]

    def score_residuals(self) -> Array:
        """Return each row's share of the gradient, before its weight."""
        residuals = self.risk[:, None] * self.exposure(self.means * self.hazard[:, None])
        residuals -= self.x * self.expected[:, None]
        residuals[self.steps.rows] += self.schoenfeld()
        return residuals


def maximise(point: Point, information: Array) -> tuple[Point, Array, Array]:
    """Climb from a point with its information. Return the top, its own, and the step still left.

    Where a coefficient has no finite estimate, its steps never shrink.
    """
    for _ in range(_MOST_STEPS):
        step = np.linalg.lstsq(information, point.score, rcond=1e-14)[0]
        if not step @ point.score > 1e-13:
            break
        for size in 0.5 ** np.arange(20):
            trial = Point(point.steps, point.x, point.beta + size * step)
            if trial.loglik >= point.loglik - 1e-11 * abs(point.loglik):
                break
        point, information = trial, trial.information()
    return point, information, step
