"""Maxima and profile intervals of many likelihoods, from values of s that the items share.

Every item starts on one coarse grid around s = 0, extends it until its likelihood has fallen
away, and halves the intervals near its own maximum until interpolation is accurate. Loci that ask
for the same point share its matrices.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import Array
from genestats.core.errors import InputError
from genestats.core.intervals import Limits, critical_value
from genestats.stats.profiles import kernels

LEVELS = np.array([0.3, 0.5, 0.8, 0.9, 0.95, 0.99, 0.999, 0.9999])
ROOTS = special.ndtri(0.5 + LEVELS / 2)
LIMITS = [f"{side}_{level}" for side in ("lower", "upper") for level in LEVELS]

_UNIT = 2**24  # grid codes per starting interval
_MAX_POINTS = 128
_COARSE_STEP = 0.8
_HOPELESS = 30.0  # a curve that has fallen this far is not followed further out
_NEGLIGIBLE = 1e-4  # in log-likelihood

Curve = Callable[[float, Array], Array]
"""Maps s and some items to their log-likelihoods."""


class Grid:
    """Whole-number codes for z = log(1 + s): even near 0, where code 0 lies, then geometric."""

    def __init__(self, bounds: tuple[float, float], scale: float) -> None:
        self.bounds = bounds
        self._scale = scale
        ends = np.arcsinh(np.log1p(bounds) / self._scale)
        least = np.where(ends != 0, 6 if 0 in bounds else 3, 0)  # interpolation needs six points
        intervals = np.maximum(np.ceil(np.abs(ends) / _COARSE_STEP), least).astype(np.int64)
        self._steps = np.abs(ends) / np.maximum(intervals, 1) / _UNIT
        self.ends = _UNIT * intervals * [-1, 1]
        self.start = _UNIT * np.arange(-least[0], least[1] + 1)

    def z(self, codes: Any) -> Array:
        """Return log(1 + s)."""
        return self._scale * np.sinh(codes * np.where(codes < 0, *self._steps))

    def code(self, z: Array) -> Array:
        """Return the nearest codes that are not on the coarse grid."""
        with np.errstate(divide="ignore", invalid="ignore"):
            codes = np.nan_to_num(np.arcsinh(z / self._scale) / np.where(z < 0, *self._steps))
        return np.clip(codes, self.ends[0], self.ends[1] - 1).astype(np.int64) | 1


class Profiles(NamedTuple):
    """A row of results per item, and the points at which the first item was evaluated."""

    table: pd.DataFrame
    first: pd.Series


def profile(curve: Curve, grid: Grid, guess: Array) -> Profiles:
    """Maximise the curve of each item; `guess` has a rough log(1 + s) for each."""
    n_items, everyone = len(guess), np.arange(len(guess))
    codes, used = np.tile(grid.start, (n_items, 1)), np.full(n_items, len(grid.start))
    values = np.column_stack([curve(math.expm1(z), everyone) for z in grid.z(grid.start)])
    null, stuck = values[:, np.flatnonzero(grid.start == 0)[0]].copy(), np.zeros(n_items, bool)
    items = np.flatnonzero(np.isfinite(values).sum(axis=1) < 3)
    wanted, active = grid.code(guess[items]), everyone
    while len(active):
        if len(items):
            found = _evaluate(curve, grid, items, wanted)
            codes, values = _insert(codes, values, used, items, wanted, found)
        candidates, marks = _next_points(grid, codes[active], values[active], used[active])
        full = used[active] + marks.sum(axis=1) > _MAX_POINTS
        stuck[active[full]] = True
        rows, at = np.nonzero(marks & ~full[:, None])
        items, wanted = active[rows], candidates[rows, at]
        active = np.unique(items)
    z = grid.z(codes)
    table = _table(kernels.summarise(z, values, used, ROOTS**2 / 2), values, grid)
    table.loc[stuck & (table["status"] == "ok"), "status"] = "not_converged"
    table["null_loglik"] = null
    first = pd.Series(values[0, : used[0]], pd.Index(np.expm1(z[0, : used[0]]), name="s"))
    return Profiles(table, first.rename("loglik"))


@dataclass(frozen=True, eq=False)
class ProfileLimits:
    """The interval rule of a profile: it interpolates between the limits stored at `LEVELS`."""

    limits: Array

    def __call__(self, fit: Any, level: float) -> Limits:
        """Return the limits."""
        return self.at_root(critical_value(level), fit.estimate)

    def at_root(self, root: Any, estimate: Any) -> tuple[Array, Array]:
        """Return the interval at which the signed root of the likelihood ratio is `root`."""
        if np.max(root) > ROOTS[-1] + 1e-9:
            raise InputError(f"level can be at most {LEVELS[-1]} for a profile interval.")
        knots = np.r_[0, ROOTS]
        at = np.clip(np.searchsorted(knots, root) - 1, 0, len(knots) - 2)
        third = np.where(at > 0, at - 1, 2)
        a, b, c = knots[at], knots[at + 1], knots[third]

        def end(side: Array) -> Array:
            """Interpolate by a parabola, kept between the two nearest stored ends."""
            # With no estimate the curve is level, and the interval is the whole range at any level.
            centre = np.where(np.isnan(estimate), side[..., -1], estimate)
            ends = np.concatenate([centre[..., None], side], axis=-1)
            x, y, z = ends[..., at], ends[..., at + 1], ends[..., third]
            slope = (y - x) / (b - a)
            bend = ((z - y) / (c - b) - slope) / (c - a)
            value = y + (root - b) * (slope + (root - a) * bend)
            return np.clip(value, np.minimum(x, y), np.maximum(x, y))

        lower, upper = np.split(self.limits, 2, axis=-1)
        return end(lower), end(upper)


def _next_points(grid: Grid, codes: Array, values: Array, used: Array) -> tuple[Array, Array]:
    """Return each interval's middle and the next point beyond each end, and which are needed."""
    doubtful = kernels.unresolved(grid.z(codes), values, used)[:, :-1]
    outer = np.column_stack([(codes[:, 0] - 1) // _UNIT, codes[:, -1] // _UNIT + 1]) * _UNIT
    rising = values[:, [0, -1]] >= values.max(axis=1, keepdims=True) - _HOPELESS
    within = (outer >= grid.ends[0]) & (outer <= grid.ends[1])
    return (
        np.hstack([(codes[:, :-1] + codes[:, 1:]) // 2, outer]),
        np.hstack([doubtful & (np.diff(codes, axis=1) > 1), rising & within]),
    )


def _evaluate(curve: Curve, grid: Grid, items: Array, wanted: Array) -> Array:
    found, order = np.empty(len(items)), np.argsort(wanted, kind="stable")
    edges = np.r_[0, np.flatnonzero(np.diff(wanted[order])) + 1, len(order)]
    for begin, end in pairwise(edges):
        rows = order[begin:end]
        found[rows] = curve(math.expm1(grid.z(wanted[rows[0]])), items[rows])
    return found


def _insert(
    codes: Array, values: Array, used: Array, items: Array, wanted: Array, found: Array
) -> tuple[Array, Array]:
    """Add points, given in order of item. Unused places repeat a row's last point."""
    places = used[items] + np.arange(len(items)) - np.searchsorted(items, items)
    used += np.bincount(items, minlength=len(used))
    extra = ((0, 0), (0, used.max() - codes.shape[1]))
    codes, values = np.pad(codes, extra), np.pad(values, extra)
    codes[items, places], values[items, places] = wanted, found
    taken = np.arange(codes.shape[1]) < used[:, None]
    order = np.argsort(np.where(taken, codes, np.iinfo(np.int64).max), axis=1)
    order = np.where(taken, order, np.take_along_axis(order, used[:, None] - 1, 1))
    return np.take_along_axis(codes, order, 1), np.take_along_axis(values, order, 1)


def _table(summary: Array, values: Array, grid: Grid) -> pd.DataFrame:
    peak, top, curvature = summary[:, :3].T
    ends = values[:, [0, -1]]
    with np.errstate(invalid="ignore", divide="ignore"):
        depth = top - values.min(axis=1)
        at_bound = ends.max(axis=1) >= top - _NEGLIGIBLE
        estimate = np.where(at_bound, np.take(grid.bounds, ends.argmax(axis=1)), np.expm1(peak))
        se = np.where(at_bound, np.nan, np.exp(peak) / np.sqrt(curvature))
    flat = depth < special.ndtri(0.975) ** 2 / 2
    status = np.select([np.isinf(top), flat, at_bound], ["impossible", "flat", "at_bound"], "ok")
    estimate[np.isinf(top) | (depth < _NEGLIGIBLE)] = np.nan
    limits = np.clip(np.expm1(summary[:, 3:]), *grid.bounds)
    for bound in grid.bounds:
        limits[np.abs(limits - bound) < 1e-12] = bound
    columns = {"estimate": estimate, "se": se, "loglik": top, "status": status.astype(object)}
    return pd.DataFrame(columns | dict(zip(LIMITS, limits.T, strict=True)))
