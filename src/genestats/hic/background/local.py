"""Dense windows of a balanced map, and the four local backgrounds of HiCCUPS."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from genestats.core.checks import Array, check_integer
from genestats.core.errors import InputError
from genestats.hic.background import kernels
from genestats.hic.background.decay import ExpectedCis
from genestats.hic.data.contacts import Contacts
from genestats.hic.data.pixels import Block, among

KERNELS = ("donut", "vertical", "horizontal", "lowleft")
MAX_RADIUS = 250


@dataclass(frozen=True)
class Scaling:
    """What turns raw counts into balanced and expected values, as plain arrays by bin."""

    weights: Array
    curve: Array
    starts: Array
    stops: Array
    keys: Array
    ignore_diags: int

    @classmethod
    def of(cls, contacts: Contacts, decay: ExpectedCis, column: str) -> "Scaling":
        """Take the weights and one curve of `decay`, and the map's masked blocks."""
        _, starts, stops = decay._regions.by_bin()
        curve = decay._curve(column)
        return cls(decay.weights, curve, starts, stops, contacts.mask._keys, decay._ignore_diags)

    def expected(self, i: Array, j: Array) -> Array:
        """Return the expected raw counts of pixels that lie within a region."""
        return self.curve[self.starts[i] + j - i] / (self.weights[i] * self.weights[j])

    def windows(
        self, block: Block, anchors: Array, top: Array, left: Array, shape: tuple[int, int]
    ) -> tuple[Array, Array, Array]:
        """Return raw, balanced and expected windows, each within the region of its anchor bin.

        The last two are NaN where a pixel is masked, ignored, below the diagonal or outside.
        """
        start, stop = self.starts[anchors, None, None], self.stops[anchors, None, None]
        i = top[:, None, None] + np.arange(shape[0])[:, None]
        j = left[:, None, None] + np.arange(shape[1])
        row, column = (
            np.where((k >= start) & (k < stop), self.weights.take(k, mode="clip"), np.nan)
            for k in (i, j)
        )
        counts, factor, distance = block.windows(top, left, *shape), row * column, j - i
        factor[distance < self.ignore_diags] = np.nan
        if len(self.keys):
            factor[among(self.keys, i * len(self.weights) + j)] = np.nan
        expected = self.curve.take(start + distance, mode="clip")
        expected[np.isnan(factor)] = np.nan
        return counts, counts * factor, expected


def check_radii(radii: Any, contacts: Contacts) -> tuple[int, int]:
    """Return the half-widths of the peak and of the footprint; by default those of HiCCUPS."""
    if radii is None:
        size = contacts._require_resolution("A local background without radii=")
        return (1, 3) if size >= 18_000 else (2, 5) if size >= 8_000 else (4, 7)
    if np.shape(radii) != (2,):
        raise InputError(f"radii must be two numbers of bins, such as (2, 5), not {radii!r}.")
    inner, outer = (check_integer(radius, "A radius") for radius in radii)
    if not inner < outer <= MAX_RADIUS:
        raise InputError(f"radii must rise, to {MAX_RADIUS} bins at most, not {radii!r}.")
    return inner, outer


def footprint_sums(values: Array, radii: tuple[int, int]) -> Array:
    """Sum over each of `KERNELS`, around every pixel whose footprint fits in the last two axes."""
    inner, outer = radii
    height, width = (size - 2 * outer for size in values.shape[-2:])
    table = np.zeros((*values.shape[:-2], values.shape[-2] + 1, values.shape[-1] + 1))
    table[..., 1:, 1:] = values.cumsum(-1).cumsum(-2)

    def corner(a: int, b: int) -> Array:
        return table[..., outer + a : outer + a + height, outer + b : outer + b + width]

    def box(top: int, bottom: int, left: int, right: int) -> Array:
        upper = corner(top, right + 1) - corner(top, left)
        return corner(bottom + 1, right + 1) - corner(bottom + 1, left) - upper

    def ring(across: int) -> Array:
        return box(-across, across, -outer, outer) - box(-across, across, -inner, inner)

    def pole(across: int) -> Array:
        return box(-outer, outer, -across, across) - box(-inner, inner, -across, across)

    square = box(-outer, outer, -outer, outer) - box(-inner, inner, -inner, inner)
    lowleft = box(1, outer, -outer, -1) - box(1, inner, -inner, -1)
    return np.array([square - ring(0) - pole(0), pole(1), ring(1), lowleft])


def local_factors(balanced: Array, expected: Array, radii: tuple[int, int]) -> tuple[Array, Array]:
    """Return observed over expected in each footprint, and its number of missing pixels."""
    missing = np.isnan(expected)
    above, below, n_missing = (
        footprint_sums(values, radii)
        for values in (np.where(missing, 0, balanced), np.where(missing, 0, expected), missing)
    )
    noise = 1e-13 * np.nanmax(expected, initial=0) * np.prod(expected.shape[-2:]) ** 0.5
    with np.errstate(divide="ignore", invalid="ignore"):  # rounding must not fill an empty sum
        return np.where(above > noise, above, 0) / np.where(below > noise, below, np.nan), n_missing


def band_backgrounds(
    scaling: Scaling, block: Block, top: int, height: int, band: int, radii: tuple[int, int]
) -> tuple[Array, Array, Array]:
    """Return a tile's raw counts with their margins, and two arrays by row and distance.

    Those are the expected count by each of `KERNELS`, and the most missing pixels in any of them.
    """
    outer, start, stop = radii[1], scaling.starts[top], scaling.stops[top]
    shape = height + 2 * outer, height + band + 2 * outer
    bins = top - outer + np.arange(shape[1])
    weights = np.where(
        (bins >= start) & (bins < stop), scaling.weights.take(bins, mode="clip"), np.nan
    )
    curve = np.r_[scaling.curve[start:stop], np.full(shape[1], np.nan)][: shape[1]]
    raw, tables = (
        block.windows(bins[:1], bins[:1], *shape)[0],
        np.zeros((3, shape[0] + 1, shape[1] + 1)),
    )
    hidden = np.zeros(shape, bool)
    if len(scaling.keys):
        hidden = among(scaling.keys, bins[: shape[0], None] * len(scaling.weights) + bins)
    kernels.summed_tables(raw, weights, weights, curve, hidden, tables)
    above, below, n_missing = sums = np.empty((3, len(KERNELS), height, band))
    for table, out in zip(tables, sums, strict=True):
        kernels.footprints(table, _corners(radii), outer, out)
    second = sliding_window_view(weights[outer:], band)[:height]
    own = np.where(curve[:band] > 0, curve[:band], np.nan) / (
        weights[outer : outer + height, None] * second
    )
    own[
        hidden[
            np.arange(height)[:, None] + outer,
            sliding_window_view(np.arange(outer, shape[1]), band)[:height],
        ]
    ] = np.nan
    noise = (
        1e-13 * np.nanmax(curve, initial=0) * raw.size**0.5
    )  # rounding must not fill an empty sum
    above[above <= noise], below[below <= noise] = 0, np.nan
    return raw, above / below * own, n_missing.max(axis=0)


@cache
def _corners(radii: tuple[int, int]) -> Array:
    """Return the corners of a summed-area table that make each footprint, with their signs."""
    point = np.pad([[1.0]], 2 * radii[1])
    shapes = footprint_sums(point, radii)[:, ::-1, ::-1]
    signs = np.diff(np.diff(np.pad(shapes, ((0, 0), (1, 1), (1, 1))), axis=1), axis=2).round()
    kernel, down, along = np.nonzero(signs)
    return np.c_[kernel, down - radii[1], along - radii[1], signs[kernel, down, along]].astype(
        np.int64
    )
