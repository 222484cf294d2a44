"""How much a pixel's count varies between replicates, beyond counting noise."""

from dataclasses import dataclass

import numpy as np

from genestats.core.checks import Array

_START = 0.05


@dataclass(frozen=True)
class Pairs:
    """Pairs of counts that share an unknown enrichment, reduced to three moments.

    With expected shares p and q, ``(q y1 - p y2)**2 - q**2 y1 - p**2 y2`` has the mean of
    ``2 p q y1 y2`` times the dispersion, whatever the enrichment.
    """

    excess: Array
    signal: Array
    binomial: Array
    pixel: Array

    @classmethod
    def of(cls, observed: Array, expected: Array, partners: list[tuple[int, int]]) -> "Pairs":
        """Pair these columns of two arrays of pixels by replicates."""
        first, second = np.array(partners).T
        y1, y2 = observed[:, first], observed[:, second]
        with np.errstate(invalid="ignore", divide="ignore"):
            p = expected[:, first] / (expected[:, first] + expected[:, second])
        used = (p > 0) & (p < 1) & (y1 + y2 > 1)
        y1, y2, p, q = y1[used], y2[used], p[used], 1 - p[used]
        excess = (q * y1 - p * y2) ** 2 - q**2 * y1 - p**2 * y2
        return cls(excess, 2 * p * q * y1 * y2, p * q * (y1 + y2), np.nonzero(used)[0])

    def estimate(self, working: Array | float, groups: Array, n_groups: int) -> tuple[Array, Array]:
        """Return each group's dispersion and its precision, with weights from `working`."""
        weight = (1 + 2 * working * self.binomial) ** -2
        excess, signal, noise = (
            np.bincount(groups, weight * values, n_groups)
            for values in (self.excess, self.signal, 2 * self.binomial**2)
        )
        return excess / np.maximum(signal, 1e-300), signal**2 / np.maximum(noise, 1e-300)

    def overall(self, base: Array | float = 0.0) -> tuple[float, float]:
        """Return the dispersion beyond `base`, a value per pair, and its precision."""
        rest = Pairs(self.excess - base * self.signal, self.signal, self.binomial, self.pixel)
        value = _START
        for _ in range(6):
            values, precision = rest.estimate(base + value, np.zeros(len(self.pixel), int), 1)
            value = float(values[0].clip(0, 100))
        return value, float(precision[0])


def by_octave(pairs: Pairs, distance: Array, n_octaves: int) -> tuple[Array, Array]:
    """Return the dispersion for each doubling of distance, and its variance.

    Each is shrunk towards the overall value by DerSimonian and Laird's rule.
    """
    overall, certainty = pairs.overall()
    values, precision = pairs.estimate(overall, octave(distance)[pairs.pixel], n_octaves)
    surplus = precision @ (values - overall) ** 2 - np.count_nonzero(precision) + 1
    scale = precision.sum() - precision @ precision / precision.sum()
    between = max(surplus / scale, 0) if scale > 1e-9 * precision.sum() else 0
    shrink = 1 / (1 + between * precision)
    variance = shrink * between + shrink**2 / certainty
    return (shrink * overall + (1 - shrink) * values).clip(0), variance


def octave(distance: Array) -> Array:
    """Return the whole part of log2 distance."""
    return np.log2(np.maximum(distance, 1)).astype(int)
