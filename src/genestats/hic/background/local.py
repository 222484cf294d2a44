"""Dense windows of a balanced map, and the four local backgrounds of HiCCUPS."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from genestats.core.checks import Array, check_integer
from genestats.core.errors import InputError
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
