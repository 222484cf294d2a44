"""How much a pixel's count varies between replicates, beyond counting noise."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from genestats.core.checks import Array
from genestats.core.errors import EstimationError
from genestats.core.findings import Finding, notice
from genestats.hic.background.model import spread_pixels
from genestats.hic.data.contacts import Contacts
from genestats.hic.data.regions import Regions

_START = 0.05
_PROBES = 20_000
_MIN_PAIRS = 20


@dataclass(frozen=True)
class Probes:
    """Background pixels for the dispersion. Without replicates, each has a neighbour instead."""

    i: Array
    j: Array
    partners: list[tuple[int, int]]


def spread_probes(
    contacts: Contacts, areas: Regions, weights: Array, ignore_diags: int, within: Array | None
) -> Probes:
    """Spread probes over all regions, or over those that hold the bins `within`."""
    region, _, stops = areas.by_bin()
    usable = ~np.isnan(weights) & contacts._covered & (region >= 0)
    if within is not None:
        usable &= np.isin(region, region[within])
    partners = [pair for own in contacts._members.values() for pair in pairwise(own)]
    a, b = spread_pixels(usable, stops - (not partners), max(ignore_diags, 1), len(stops), _PROBES)
    keep = ~contacts.mask.covers(a, b)
    if partners:
        return Probes(a[keep], b[keep], partners)
    keep &= usable[a + 1] & usable[b + 1] & ~contacts.mask.covers(a + 1, b + 1) & (a % 2 == 0)
    return Probes(np.r_[a[keep], a[keep] + 1], np.r_[b[keep], b[keep] + 1], [])


def estimate_dispersion(
    contacts: Contacts,
    probes: Probes,
    expected: Array,
    counts: Array,
    due: Array,
    distance: Array,
    clean: Array,
) -> tuple[Array, Array, list[Finding]]:
    """Return each tested pixel's dispersion and its variance.

    `expected` is at the probes. The rest describe the tested pixels, of which the `clean` ones may
    raise the dispersion.
    """
    observed = np.transpose([each.at(probes.i, probes.j) for each in contacts._maps])
    partners, findings = probes.partners, []
    if not partners:
        observed, expected = (np.hstack(np.split(values, 2)) for values in (observed, expected))
        partners = [(k, k + len(contacts._maps)) for k in range(len(contacts._maps))]
        message = "Without replicates, the dispersion is that between neighbouring pixels."
        findings.append(notice("no_replicates", message, "inferred"))
    pairs = Pairs.of(observed, expected, partners)
    if np.count_nonzero(pairs.signal) < _MIN_PAIRS:
        raise EstimationError(
            "Too few background pixels have contacts to estimate the dispersion: use wider bins, "
            "or give dispersion= (0 for counting noise alone)."
        )
    n_octaves = len(contacts.bins).bit_length()
    curve = by_octave(pairs, probes.j - probes.i, n_octaves)
    alpha, variance = (values[octave(distance)] for values in curve)
    if probes.partners:
        tested = Pairs.of(counts[clean], due[clean], partners)
        extra, precision = tested.overall(alpha[clean][tested.pixel])
        if len(tested.pixel) >= _MIN_PAIRS and extra**2 * precision > 1:
            alpha, variance = alpha + extra, variance + 1 / precision
            message = (
                "The tested pixels vary more between replicates than the background does; added "
                f"{extra:.2g} to their dispersion."
            )
            findings.append(notice("variable_pixels", message, "adjusted", extra=extra))
    return alpha, variance, findings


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
