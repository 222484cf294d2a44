"""The variance of a weighted total under a sampling design. Every estimator reduces to one."""

from dataclasses import dataclass

import numpy as np

from genestats.core.checks import Array


@dataclass(frozen=True)
class Stage:
    """One stage of sampling: units drawn within groups (strata, or the units of the last stage).

    Attributes
    ----------
    unit
        Each row's unit.
    group
        Each unit's group.
    scale
        By group, the factor on the sum of squares of its units' totals.
    """

    unit: Array
    group: Array
    scale: Array

    @property
    def share(self) -> Array:
        """By group, one over its number of units; 0 for a lone unit, which is not centred."""
        size = np.bincount(self.group)
        return np.where(size > 1, 1 / size, 0.0)

    def covariance(self, values: Array) -> Array:
        """Return this stage's part of the covariance of the column totals."""
        totals = group_sums(values, self.unit, len(self.group))
        means = group_sums(totals, self.group, len(self.scale)) * self.share[:, None]
        totals -= means[self.group]
        if (alone := self.share[self.group] == 0).any():
            totals[alone] -= values.sum(axis=0) / len(totals)
        totals *= np.sqrt(self.scale)[self.group, None]
        return totals.T @ totals


@dataclass(frozen=True)
class SecondPhase:
    """A stratified simple random subsample: its rows, their strata, and each stratum's fraction.

    `shrink` multiplies the whole variance. For a plain cohort it is (n - 1) / n, which gives the
    usual sandwich with divisor n.
    """

    rows: Array
    stratum: Array
    fraction: Array
    shrink: float

    def excess(self, values: Array, stages: tuple[Stage, ...]) -> Array:
        """Return what to add to the first phase's formula, applied to the subsample's values.

        That formula is a sum of squared group totals, and subsampling inflates each square by
        its own variance. These come off, and the variance of the grand total goes on.
        """
        total = self._variance(values, np.zeros(len(values), int), np.ones(1))
        for stage in stages:
            total -= self._variance(values, stage.unit, stage.scale[stage.group])
            total += self._variance(values, stage.group[stage.unit], stage.scale * stage.share)
        return total

    def _variance(self, values: Array, codes: Array, factor: Array) -> Array:
        """Sum the second-phase variances of the totals by `codes`, each times its `factor`."""
        values, codes, size = values[self.rows], codes[self.rows], np.bincount(self.stratum)
        scale = (1 - self.fraction) * size / np.maximum(size - 1, 1)
        weight = factor[codes] * scale[self.stratum]
        _, first, cell = np.unique(
            codes * len(size) + self.stratum, return_index=True, return_inverse=True
        )
        totals = group_sums(values, cell, len(first))
        by_cell = weight[first] / size[self.stratum[first]]
        return (values.T * weight) @ values - (totals.T * by_cell) @ totals


def group_sums(values: Array, codes: Array, n: int) -> Array:
    """Sum the rows of a matrix by their codes."""
    return np.column_stack([np.bincount(codes, column, n) for column in values.T])
