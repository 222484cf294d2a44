"""One decomposition and a few matrix products, shared by many traits.

Traits of like heritability weigh the rotated observations almost alike: a few patterns span all
their weights to nine digits. So the products that a regression needs are computed for the patterns,
and mixed for each trait. A trait that this would not serve to rounding is fitted alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from genestats.core.batch import spans
from genestats.core.checks import Array
from genestats.core.jit import in_threads, kernel_array
from genestats.qtl.mapping.inputs import Group, Terms
from genestats.qtl.mapping.many import kernels
from genestats.qtl.mapping.null import locus_columns, lod_of, orthonormal, weighted_data, within
from genestats.stats import decompose_kinship
from genestats.stats.mixed.likelihood import largest_heritability, variances
from genestats.stats.search import GRID

FEWEST_TRAITS = 4
_MOST_MISSING = 0.2
_MOST_MISSING_VALUES = 100
_OWN_GROUP = 64  # traits with one pattern of missing values that repay their own decomposition
_TRAITS_AT_ONCE = 2048
_COLUMNS_AT_ONCE = 256


@dataclass(frozen=True)
class SharedNull:
    """The null models of a group whose values may be missing. See `kernels` for the arrays."""

    group: Group
    design: Array
    covariance: Array | None
    basis: Array
    spectrum: Array
    vectors: Array | None
    covariates: Array
    chosen: Array
    count: Array
    heritability: Array
    factors: Array
    residuals: Array
    rss: Array

    def alone(self, trait: int) -> Group:
        """Return one trait, with the individuals that have it."""
        values = self.group.values[:, [trait]]
        known = ~np.isnan(values[:, 0])
        return Group(self.group.rows[known], self.group.traits[[trait]], values[known])


def pooled(groups: list[Group], n: int) -> list[Group]:
    """Merge the groups that lack only a few of the individuals into one, with NaN for those."""
    everyone = np.bincount(np.concatenate([group.rows for group in groups]), minlength=n) > 0
    fewest = everyone.sum() - min(_MOST_MISSING * everyone.sum(), _MOST_MISSING_VALUES)
    joins = [len(g.rows) >= fewest and len(g.traits) < _OWN_GROUP for g in groups]
    joining = [group for group, joined in zip(groups, joins, strict=True) if joined]
    if len(joining) < FEWEST_TRAITS:
        return groups
    traits = np.concatenate([group.traits for group in joining])
    values, start = np.full((len(traits), n), np.nan), 0
    for group in joining:
        values[start : start + len(group.traits), group.rows] = group.values.T
        start += len(group.traits)
    rows = np.flatnonzero(~np.isnan(values).all(axis=0))
    others = [group for group, joined in zip(groups, joins, strict=True) if not joined]
    return [Group(rows, traits, values[:, rows].T), *others]


def fit_shared_null(
    group: Group, design: Array, covariance: Array | None, terms: Terms
) -> SharedNull:
    """Regress each trait on the covariates, with its own REML heritability."""
    missing, n = np.isnan(group.values.T), len(group.rows)
    filled = np.where(missing.T, np.nanmean(group.values, axis=0), group.values)
    basis, values = weighted_data(Group(group.rows, group.traits, filled), design, terms)
    residuals, shared = (values - basis @ (basis.T @ values)).T, basis.shape[1]
    gaps = np.flatnonzero(missing.any(axis=0))
    covariates = np.vstack([basis.T, gaps[:, None] == np.arange(n)])
    count = shared + missing.sum(axis=1)
    needed = np.hstack([np.ones((len(count), shared), bool), missing[:, gaps]])
    chosen = kernel_array((~needed).argsort(axis=1, kind="stable")[:, : count.max()], np.int64)
    spectrum, vectors, grid = np.ones(n), None, np.zeros(1)
    if covariance is not None:
        eigen = decompose_kinship(within(covariance, group))
        spectrum, vectors = kernel_array(eigen.values), eigen.vectors
        grid = GRID * largest_heritability(spectrum)
        covariates, residuals = covariates @ vectors, residuals @ vectors
    covariates, residuals = kernel_array(covariates), kernel_array(residuals)
    heritability, rss = np.empty(len(count)), np.empty(len(count))
    fits = heritability, np.zeros((len(count), count.max(), count.max())), residuals, rss
    data = spectrum, grid, covariates, shared, chosen, count
    in_threads(kernels.fit_nulls, len(count), *data, residuals, *fits[:2], rss, grain=16)
    rotation = basis.T, spectrum, vectors, covariates
    return SharedNull(group, design, covariance, *rotation, chosen, count, *fits)


def shared_lods(probs: Array, null: SharedNull, terms: Terms) -> Iterator[tuple[Array, Array]]:
    """Yield some of the group's traits, with their LOD by position; NaN for one to fit alone."""
    rows, n, shared = null.group.rows, len(null.group.rows), len(null.basis)
    blocks: list[tuple[slice, Array]] = []
    units: Array
    for span, columns in locus_columns(
        probs, rows, terms, max(_COLUMNS_AT_ONCE // probs.shape[1], 16)
    ):
        units = orthonormal(columns, null.basis).transpose(2, 1, 0).reshape(n, -1)
        units = units if null.vectors is None else null.vectors.T @ units
        blocks.append((span, units.reshape(n, columns.shape[1], -1)))
    order = null.heritability.argsort(kind="stable")
    for traits in (order[span] for span in spans(len(order), _TRAITS_AT_ONCE)):
        patterns, mixture = _patterns(null.spectrum, null.heritability[traits])
        weighted = (null.covariates[:, None] * patterns).reshape(-1, n)
        residuals, explained = null.residuals[traits], np.empty((len(traits), len(probs)))
        own = mixture, null.chosen[traits], null.count[traits], null.factors[traits]
        for span, units in blocks:
            flat, out = units.reshape(n, -1), np.empty((len(traits), units.shape[2]))
            pairs = np.concatenate(
                [units[:, [a]] * units[:, : a + 1] for a in range(units.shape[1])], 1
            )
            if null.vectors is None:  # the rows after the covariates only pick an individual
                overlaps = np.vstack([weighted[:shared] @ flat, flat[weighted[shared:].argmax(1)]])
            else:
                overlaps = weighted @ flat
            sums = (
                (residuals @ flat).reshape(len(traits), *units.shape[1:]),
                patterns @ pairs.reshape(n, -1),
                overlaps.reshape(len(null.covariates), len(patterns), -1),
            )
            in_threads(kernels.explained, len(traits), *sums, *own, out, grain=64)
            explained[:, span] = out
        used = n + shared - null.count[traits]
        yield traits, lod_of(explained.T / null.rss[traits], used)


def _patterns(spectrum: Array, heritability: Array) -> tuple[Array, Array]:
    """Return patterns of weights, and each trait's mixture of them; NaN where none is exact."""
    ends = heritability[[0, -1]]
    if ends[0] == ends[1]:
        return 1 / variances(spectrum, ends[:1, None]), np.ones((len(heritability), 1))
    low, high = special.logit(ends.clip(1e-3, 1 - 1e-6))
    between = special.expit(np.linspace(low, high, 40))
    scale = variances(spectrum, ends[:, None]).prod(axis=0) ** -0.5
    samples = 1 / variances(spectrum, np.r_[ends, between.clip(*ends)][:, None]) / scale
    _, sizes, patterns = np.linalg.svd(samples / samples.max(axis=1)[:, None], full_matrices=False)
    patterns = patterns[sizes > 1e-10 * sizes[0]]
    weights = 1 / variances(spectrum, heritability[:, None]) / scale
    mixture = weights @ patterns.T
    mixture[np.abs(mixture @ patterns / weights - 1).max(axis=1) > 1e-7] = np.nan
    return patterns * scale, mixture
