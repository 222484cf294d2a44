"""The chance that a Diversity Outbred haplotype changes founder between two loci.

The closed forms are those of Broman (2012, G3 2:199). The population began from partly inbred
Collaborative Cross lines, so each is averaged over those lines' generations.
"""

import numpy as np

from genestats.core.checks import Array

_GENERATION = np.arange(5, 14)[:, None]
_SHARE = np.array([21, 64, 24, 10, 5, 9, 5, 3, 3]) / 144
_UNLINKED = 1 / 64


def autosome_change(r: Array, generations: Array) -> Array:
    """Return intervals by generations."""
    q, c = np.sqrt(4 * r**2 - 12 * r + 5), 6 * r**2 - 7 * r
    low, high = ((1 - 2 * r - q) / 4) ** _GENERATION, ((1 - 2 * r + q) / 4) ** _GENERATION
    kept = (1 + ((c + 3 * r * q) * low - (c - 3 * r * q) * high) / q) / (4 * (1 + 6 * r))
    first = (1 - r) * (_SHARE @ kept) / 2
    decay = (1 - r)[:, None] ** (generations - 1)
    return 1 - 8 * (_UNLINKED + decay * (first - _UNLINKED)[:, None])


def x_change(r: Array, generations: Array) -> tuple[Array, Array]:
    """Return intervals by generations, for females and for males."""
    t = np.sqrt(r**2 - 10 * r + 5)
    u, v = _SHARE @ ((1 - r + t) / 4) ** _GENERATION, _SHARE @ ((1 - r - t) / 4) ** _GENERATION
    z, b = (_SHARE @ (-0.5) ** _GENERATION) / (3 * r + 3), 1 / (12 * r + 3)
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
