"""Square windows along the diagonal, and the robust background that artefacts stand out from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from genestats.core.checks import Array
from genestats.hic.artefacts.kernels import summed_area
from genestats.hic.data.contacts import Contacts
from genestats.hic.data.masks import Mask
from genestats.hic.data.regions import Regions
from genestats.stats.robust import robust_weights

MIN_BINS = 8
_WORKING_DISPERSION = 0.05
_MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Window:
    """The usable pixels (i < j, counted from `first`), and their counts by condition."""

    first: int
    size: int
    i: Array
    j: Array
    counts: Array
    covariates: Array

    def square(self, values: Array) -> Array:
        """Lay a value per pixel out as a symmetric matrix, with zero elsewhere."""
        matrix = np.zeros((self.size, self.size))
        matrix[self.i, self.j] = matrix[self.j, self.i] = values
        return matrix

    def nearby(self, values: Array) -> Array:
        """Add a value per pixel up over the five by five pixels around each."""
        table = summed_area(np.pad(self.square(values), 2))
        sums = table[5:, 5:] - table[5:, :-5] - table[:-5, 5:] + table[:-5, :-5]
        return sums[self.i, self.j]

    def by_bin(self, values: Array) -> Array:
        """Add a value per pixel up for each bin."""
        return np.bincount(self.i, values, self.size) + np.bincount(self.j, values, self.size)


def window_spans(contacts: Contacts, regions: Regions, size: int) -> list[tuple[int, int]]:
    """Cover the bins that have contacts with windows that overlap by half."""
    spans = []
    for start, stop in zip(regions.starts, regions.stops, strict=True):
        covered = start + np.flatnonzero(contacts._covered[start:stop])
        if len(covered) >= MIN_BINS:
            low, high = int(covered[0]), int(covered[-1]) + 1
            firsts = {*range(low, high - size, size // 2), max(high - size, low)}
            spans += [(first, min(first + size, high)) for first in sorted(firsts)]
    return spans


def windows(contacts: Contacts, spans: list[tuple[int, int]], mask: Mask) -> Iterator[Window]:
    """Yield each window that holds enough bins and contacts in every condition."""
    annotations = contacts.bins.filter(["gc", "sites"]).astype(float)
    annotations = annotations.fillna(annotations.median()).dropna(axis=1).to_numpy()
    for low, high in spans:
        size, usable = high - low, (contacts._covered & ~mask.bins)[low:high]
        i, j = np.nonzero(np.triu(np.outer(usable, usable), 1))
        dense = [
            m.rows(low, high).windows([low], [low], size, size)[0][i, j] for m in contacts._maps
        ]
        counts = np.array([sum(dense[k] for k in places) for places in contacts._members.values()])
        reach = (j - i)[counts.any(axis=0)].max(initial=0)  # a file may hold just a band
        keep = (j - i <= (reach if reach < 0.9 * size else size)) & ~mask.covers(i + low, j + low)
        if usable.sum() >= MIN_BINS and ((counts[:, keep] > 0).sum(axis=1) >= size).all():
            yield Window(low, size, i[keep], j[keep], counts[:, keep], annotations[low:high])


class BinEffects(NamedTuple):
    """By condition and bin, on the log scale: what annotations explain, the rest, and its noise."""

    explained: Array
    residual: Array
    variance: Array

    def spread(self, among: Array) -> float:
        """Return the robust standard deviation of the true residual effects of these bins."""
        known = among & np.isfinite(self.variance)
        if not known.any():
            return 0.0
        total = (_MAD_TO_SD * np.median(np.abs(self.residual[known]))) ** 2
        return float(np.sqrt(max(total - np.median(self.variance[known]), 0.04**2)))

    def least(self) -> Array:
        """Return each bin's residual in the condition where it is smallest."""
        sizes = np.where(np.isfinite(self.variance), np.abs(self.residual), np.inf)
        return self.residual[sizes.argmin(axis=0), np.arange(sizes.shape[1])]


def bin_effects(window: Window, use: Array, trusted: Array) -> BinEffects:
    """Fit a decay and an effect per bin to each condition, and explain the effects robustly."""
    design = np.c_[np.ones(window.size), window.covariates - window.covariates.mean(axis=0)]
    rows = []
    for counts, used in zip(window.counts, use, strict=True):
        effects = np.zeros(window.size)
        for _ in range(8):
            mean = decay_mean(window, counts, used, effects, steps=1)
            weight = used / (1 + _WORKING_DISPERSION * mean)
            information = window.by_bin(weight * mean)
            effects += 0.7 * np.log((window.by_bin(weight * counts) + 0.5) / (information + 0.5))
        known = information > 0
        with np.errstate(divide="ignore"):
            variance = 1 / information
        fitted = known & trusted if (known & trusted).sum() >= MIN_BINS else known
        explained = design @ _robust_fit(design[fitted], effects[fitted], variance[fitted])
        rows.append((explained, (effects - explained) * known, variance))
    return BinEffects(*np.array(rows).swapaxes(0, 1))


def _robust_fit(design: Array, values: Array, variance: Array) -> Array:
    """Regress by least absolute deviations, then sharpen with Tukey's biweight."""
    weights, beta = 1 / (variance + 0.01), np.zeros(design.shape[1])
    for step in range(12 if len(values) else 0):
        root = np.sqrt(weights)
        beta = np.linalg.lstsq(design * root[:, None], values * root, rcond=None)[0]
        size = np.abs(values - design @ beta) / np.sqrt(variance + 0.01)
        sd = max(_MAD_TO_SD * np.median(size), 0.5)
        robust = 1 / np.maximum(size, 0.05) if step < 8 else robust_weights(size / sd)
        weights = robust / (variance + 0.01)
    return beta


def decay_mean(window: Window, counts: Array, use: Array, effects: Array, steps: int = 4) -> Array:
    """Return each pixel's mean: its bins' effects, and a polynomial in log distance."""
    distance, factor = window.j - window.i, np.exp(effects)
    bias = factor[window.i] * factor[window.j]
    total, exposure = (np.bincount(distance, v * use, window.size)[1:] for v in (counts, bias))
    n_pixels = np.bincount(distance, use, window.size)[1:]
    logs = np.log(np.arange(1, window.size))
    degree = int(np.clip(np.log2(distance.max()) - 2.5, 1, 5) + 0.5)
    basis = np.vander(2 * logs / logs[distance.max() - 1] - 1, degree + 1)
    fitted = total + 0.5
    for _ in range(steps + 1):
        with np.errstate(divide="ignore", invalid="ignore"):
            response = np.log(fitted / exposure) + total / fitted - 1
            root = np.sqrt(fitted / (1 + _WORKING_DISPERSION * fitted / n_pixels))
        seen = (n_pixels > 0) & (fitted > 0)
        rows, root = basis[seen], root[seen]
        beta = np.linalg.lstsq(rows * root[:, None], response[seen] * root, rcond=None)[0]
        curve = np.exp((basis @ beta).clip(-20, 30))
        fitted = curve * exposure
    return curve[distance - 1] * bias


def background(window: Window, use: Array) -> Array:
    """Return means by condition and pixel, which a stripe in some of them cannot hide in.

    The conditions share what annotations leave of a bin's effect. Where they disagree the smaller
    effect stands, and none may rise far above those of the other bins.
    """
    everywhere = np.ones(window.size, bool)
    effects = bin_effects(window, use, everywhere)
    spread, precision = effects.spread(everywhere), 1 / effects.variance
    shared = (effects.residual * precision).sum(axis=0) / (precision.sum(axis=0) + spread**-2)
    pooled = (effects.residual * precision).sum(axis=0) / np.maximum(precision.sum(axis=0), 1e-9)
    disagree = ((effects.residual - pooled) ** 2 * precision).sum(axis=0) > 9
    shared = np.minimum(np.where(disagree, effects.least(), shared), 2.5 * spread)
    rows = zip(window.counts, use, effects.explained + shared, strict=True)
    return np.array([decay_mean(window, *row) for row in rows])


def scatter(counts: Array, means: Array, use: Array) -> Array:
    """Return the covariance between conditions of counts over means, beyond counting noise."""
    dispersion = np.full((len(counts), 1), _WORKING_DISPERSION)
    for _ in range(3):
        weight = use / (1 + dispersion * means)
        limit = 5 * np.sqrt(means * (1 + dispersion * means)) + 3  # a few loops must not set it
        residual, signal = np.minimum(counts - means, limit) * weight, means * weight
        products = residual @ residual.T - np.diag((weight * signal).sum(axis=1))
        covariance = products / np.maximum(signal @ signal.T, 1e-12)
        dispersion = np.diag(covariance).clip(1e-3)[:, None]
    return covariance
