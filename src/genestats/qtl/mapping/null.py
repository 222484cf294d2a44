"""The model without a QTL, and each position's evidence against it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas

from genestats.core.batch import run_chunks, spans
from genestats.core.checks import Array
from genestats.core.jit import in_threads, kernel_array
from genestats.qtl.hmm.probabilities import Chromosome, Probabilities
from genestats.qtl.mapping import kernels
from genestats.qtl.mapping.inputs import Group, Inputs, Terms, covariance_of, null_design
from genestats.stats import decompose_kinship
from genestats.stats.linear import column_basis
from genestats.stats.mixed.likelihood import Profile, triangular_whitener, variances

_RANK_TOLERANCE = 1e-12
_BLOCK_VALUES = 1 << 20
_SHARED_BYTES = 1 << 28


@dataclass(frozen=True)
class Whitened:
    """Traits of one heritability, in coordinates where their errors are independent."""

    traits: Array
    heritability: float
    weights: Array  # of the rotated observations
    basis: Array  # of the covariates, in orthonormal rows
    residuals: Array  # traits by observations


@dataclass(frozen=True)
class Null:
    """The fits of a group of traits. With kinship, `vectors` or `triangle` transforms the rows."""

    rows: Array
    vectors: Array | None
    parts: list[Whitened]
    triangle: Array | None = None


@dataclass(frozen=True)
class Task:
    """One chromosome's share of a scan."""

    chromosome: Chromosome
    additive: bool
    design: Array
    covariance: Array | None  # None where the autosomes' fits serve
    fit: "Fit"
    terms: Terms

    def nulls(self, groups: list[Group], common: list[Any] | None) -> Iterator[Any]:
        """Yield the null model of each group."""
        if common is not None and not self.chromosome.model.on_x:
            return iter(common)
        return (self.fit(group, self.design, self.covariance, self.terms) for group in groups)


Fit = Callable[[Group, Array, Array | None, Terms], Any]


def fit_null(group: Group, design: Array, covariance: Array | None, terms: Terms) -> Null:
    """Regress the traits on the covariates, with each trait's own REML heritability."""
    basis, values = weighted_data(group, design, terms)
    if covariance is None:
        return Null(
            group.rows, None, [_whiten(group.traits, 0, np.ones(len(basis)), basis, values)]
        )
    eigen = decompose_kinship(within(covariance, group))
    basis, values = eigen.vectors.T @ basis, eigen.vectors.T @ values
    shares = Profile(eigen.values, basis, values, reml=True).minimise()
    parts = []
    for share in np.unique(shares):
        weights, same = variances(eigen.values, share) ** -0.5, shares == share
        parts.append(_whiten(group.traits[same], share, weights, basis, values[:, same]))
    return Null(group.rows, eigen.vectors, parts)


def fit_null_quickly(group: Group, design: Array, covariance: Array | None, terms: Terms) -> Null:
    """Fit as `fit_null` does, but without eigenvectors where one trait alone would use them."""
    if covariance is not None and len(group.traits) == 1:
        basis, values = weighted_data(group, design, terms)
        if found := triangular_whitener(within(covariance, group), basis, values[:, 0]):
            share, triangle = found
            whitened = triangle @ basis, triangle @ values
            part = _whiten(group.traits, share, np.ones(len(basis)), *whitened)
            return Null(group.rows, None, [part], triangle)
    return fit_null(group, design, covariance, terms)


def weighted_data(group: Group, design: Array, terms: Terms) -> tuple[Array, Array]:
    """Return a basis of the group's covariates, and its traits, both weighted."""
    basis = column_basis(terms.weighted(design[group.rows], group.rows))
    return basis, terms.weighted(group.values, group.rows)


def locus_columns(
    probs: Array, rows: Array, terms: Terms, block: int | None = None
) -> Iterator[tuple[slice, Array]]:
    """Yield blocks of positions, with the columns that each adds: positions by terms by rows."""
    n, width = len(rows), probs.shape[1] - 1
    factors = np.ones((1, n))
    if terms.modifiers is not None:
        modifiers = terms.modifiers[rows] - terms.modifiers[rows].mean(axis=0)
        factors = np.vstack([factors, (modifiers / np.maximum(np.ptp(modifiers, 0), 1e-300)).T])
    factors = terms.weighted(factors.T, rows).T
    for span in spans(len(probs), block or max(_BLOCK_VALUES // (width * factors.size), 1)):
        columns = np.empty((span.stop - span.start, width, n))
        arguments = kernel_array(probs[span]), kernel_array(rows, np.uint32), columns
        in_threads(kernels.gather, len(columns), *arguments, grain=64)
        if terms.root is not None or terms.modifiers is not None:
            columns = (columns[:, None] * factors[:, None]).reshape(len(columns), -1, n)
        yield span, kernel_array(columns)


def orthonormal(columns: Array, basis: Array, weights: Array | None = None) -> Array:
    """Return an orthonormal basis of what each position adds to the rows of `basis`."""
    weights = np.ones(columns.shape[2]) if weights is None else weights
    units, floor = np.empty(columns.shape), _RANK_TOLERANCE**2 * (weights @ weights)
    arguments = columns, weights, kernel_array(basis), floor, units
    in_threads(kernels.orthonormalise, len(columns), *arguments, grain=16)
    return units


def lod_of(share: Array, n: Any) -> Array:
    """Return the LOD of explaining this share of the null's residual sum of squares."""
    return -n / 2 * np.log1p(-np.minimum(share, 1 - 1e-15)) / np.log(10)


def lod_scores(probs: Array, null: Null, terms: Terms) -> Iterator[tuple[slice, Whitened, Array]]:
    """Yield blocks of positions, each with a part of the null and its positions by traits LOD."""
    n = len(null.rows)
    for span, columns in locus_columns(probs, null.rows, terms):
        if null.vectors is not None:
            columns = (columns.reshape(-1, n) @ null.vectors).reshape(columns.shape)
        elif null.triangle is not None:
            flat = blas.dtrmm(1, null.triangle, columns.reshape(-1, n).T, lower=1, overwrite_b=1)
            columns = flat.T.reshape(columns.shape)
        for part in null.parts:
            units = orthonormal(columns, part.basis, part.weights)
            scores = (units.reshape(-1, n) @ part.residuals.T).reshape(*units.shape[:2], -1)
            share = np.einsum("pct,pct->pt", scores, scores) / np.square(part.residuals).sum(axis=1)
            yield span, part, lod_of(share, n)


def by_chromosome(
    work: Callable[[Task, Any], Any],
    fit: Fit,
    probs: Probabilities,
    inputs: Inputs,
    kinship: Any,
    additive: bool,
    options: Any,
    executor: Any,
    label: str,
    pieces: Iterable[tuple[str, Chromosome]] | None = None,
) -> Iterator[tuple[str, Any]]:
    """Yield each chromosome's ``work(task, (groups, common nulls, options))``.

    One kinship for all chromosomes is decomposed once per group. Those fits are held together, so
    many groups are taken in batches, and a chromosome then comes up once a batch. `pieces`, each
    with its chromosome's name, take the place of whole chromosomes.
    """
    ids, per_chromosome = probs.ids, isinstance(kinship, Mapping)
    overall = None if per_chromosome else covariance_of(kinship, ids, None, inputs)
    parts = list(probs._chromosomes.items() if pieces is None else pieces)

    def tasks() -> Iterator[Task]:
        for chrom, chromosome in parts:
            own = covariance_of(kinship, ids, chrom, inputs) if per_chromosome else None
            own = overall if chromosome.model.on_x and not per_chromosome else own
            design = null_design(inputs.design, chromosome.model).to_numpy()
            yield Task(chromosome, additive, design, own, fit, inputs.terms)

    most = len(inputs.groups) if overall is None else max(_SHARED_BYTES // overall.nbytes, 1)
    for batch in spans(len(inputs.groups), most):
        groups, design = inputs.groups[batch], inputs.design.to_numpy()
        common = None if per_chromosome else [fit(g, design, overall, inputs.terms) for g in groups]
        shared = groups, common, options
        results = run_chunks(work, tasks(), shared, executor=executor, label=label)
        yield from zip((chrom for chrom, _ in parts), results, strict=True)


def within(covariance: Array, group: Group) -> Array:
    """Return the covariance of the group's individuals."""
    everyone = len(group.rows) == len(covariance)
    return covariance if everyone else covariance[np.ix_(group.rows, group.rows)]


def _whiten(traits: Array, share: float, weights: Array, basis: Array, values: Array) -> Whitened:
    basis, values = np.linalg.qr(basis * weights[:, None])[0].T, values.T * weights
    residuals = values - (values @ basis.T) @ basis
    return Whitened(traits, share, kernel_array(weights), kernel_array(basis), residuals)
