"""The chance that a haplotype of an outbred population changes founder between two loci.

The closed forms are those of Broman (2012, G3 2:199). Each is averaged over an `Origin`: how long
the eight-way progenitors were inbred.
"""

from typing import NamedTuple

import numpy as np

from genestats.core.checks import Array


class Origin(NamedTuple):
    """The progenitors' generations, in a column, and the share of each."""

    generation: Array
    share: Array


DIVERSITY_OUTBRED = Origin(
    np.arange(5, 14)[:, None], np.array([21, 64, 24, 10, 5, 9, 5, 3, 3]) / 144
)
HETEROGENEOUS_STOCK = Origin(np.array([[2]]), np.ones(1))
_UNLINKED = 1 / 64


def autosome_change(r: Array, generations: Array, origin: Origin) -> Array:
    """Return intervals by generations."""
    q, c = np.sqrt(4 * r**2 - 12 * r + 5), 6 * r**2 - 7 * r
    low, high = (
        ((1 - 2 * r - q) / 4) ** origin.generation,
        ((1 - 2 * r + q) / 4) ** origin.generation,
    )
    kept = (1 + ((c + 3 * r * q) * low - (c - 3 * r * q) * high) / q) / (4 * (1 + 6 * r))
    first = (1 - r) * (origin.share @ kept) / 2
    decay = (1 - r)[:, None] ** (generations - 1)
    return 1 - 8 * (_UNLINKED + decay * (first - _UNLINKED)[:, None])


def x_change(r: Array, generations: Array, origin: Origin) -> tuple[Array, Array]:
    """Return intervals by generations, for females and for males."""
    t = np.sqrt(r**2 - 10 * r + 5)
    u, v = (
        origin.share @ ((1 - r + t) / 4) ** origin.generation,
        origin.share @ ((1 - r - t) / 4) ** origin.generation,
    )
    z, b = (origin.share @ (-0.5) ** origin.generation) / (3 * r + 3), 1 / (12 * r + 3)
    d1, d2 = (8 * r**2 + 10 * r + 2) * t, 4 * r**4 - 35 * r**3 - 29 * r**2 + 15 * r + 5

    def waves(x: Array, y: Array, sign: int) -> Array:
        return (x + t * y) * u + sign * (x - t * y) * v

    female_a = b + z / 2 - waves(4 * r**3 + 3 * r**2 - 5 * r, -4 * r**2 - 3 * r, -1) / (2 * d1)
    female_c = b - z + waves(9 * r**2 + 5 * r, r, -1) / d1
    male_a = b - z + waves(r**3 - 10 * r**2 + 5 * r, -8 * r**3 - r**2 + 3 * r, 1) / (2 * d2)
    male_c = b + 2 * z + waves(2 * r**4 - 19 * r**3 + 5 * r, 2 * r**3 - r**2 + r, 1) / d2
    female = ((2 - r) * female_a + (1 - r) * female_c) / 8
    male = ((2 - r) * male_a + (1 - r) * male_c) / 8
    change = np.empty((2, len(r), len(generations)))
    for generation in range(1, generations.max() + 1):
        change[:, :, generations == generation] = 1 - 8 * np.stack([female, male])[:, :, None]
        son = (1 - r) * female + r * _UNLINKED
        female, male = (male + son) / 2, son
    return change[0], change[1]


def x_linkage(r: Array, female: Array, male: Array, steps: Array) -> tuple[Array, Array]:
    """Carry the X's disequilibrium through `steps` generations of random mating.

    A son's X is his mother's, recombined. A daughter has one such, and her father's. Returns
    intervals by `steps`, for females and for males.
    """
    out = np.empty((2, len(r), len(steps)))
    for step in range(steps.max() + 1):
        out[:, :, steps == step] = np.stack([female, male])[:, :, None]
        son = (1 - r) * female
        female, male = (male + son) / 2, son
    return out[0], out[1]


def one_way_x(r: Array, generation: int) -> tuple[Array, Array]:
    """For an advanced intercross begun from A mothers alone, return A's frequency and the jumps.

    Both are for females and then males. The sexes' frequencies differ, and swing towards 2/3.
    """
    frequency, both = np.array([0.5, 1.0]), np.outer([0.5, 1.0], np.ones(len(r)))  # in the F1
    unlinked = 0.0  # the chance that both of a mother's copies are A
    for _ in range(generation - 1):
        son, unlinked = (1 - r) * both[0] + r * unlinked, frequency.prod()
        frequency = np.array([frequency.mean(), frequency[0]])
        both = np.stack([(both[1] + son) / 2, son])
    return frequency, (frequency[:, None] - both) / (frequency * (1 - frequency))[:, None]
