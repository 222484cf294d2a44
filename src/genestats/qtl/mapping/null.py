"""The model without a QTL, and each position's evidence against it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas

from genestats.core.batch import run_chunks, spans
from genestats.core.checks import Array
from genestats.core.jit import in_threads, kernel_array
from genestats.qtl.hmm.probabilities import Chromosome, Probabilities
from genestats.qtl.mapping import kernels
from genestats.qtl.mapping.inputs import Group, Inputs, covariance_of, null_design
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

    def nulls(self, groups: list[Group], common: list[Null] | None) -> Iterator[Null]:
        """Yield the null model of each group."""
        if common is not None and not self.chromosome.model.on_x:
            return iter(common)
        return (self.fit(group, self.design, self.covariance) for group in groups)


Fit = Callable[[Group, Array, Array | None], Null]


def fit_null(group: Group, design: Array, covariance: Array | None) -> Null:
    """Regress the traits on the covariates, with each trait's own REML heritability."""
    basis, values = column_basis(design[group.rows]), group.values
    if covariance is None:
        return Null(
            group.rows, None, [_whiten(group.traits, 0, np.ones(len(basis)), basis, values)]
        )
    eigen = decompose_kinship(_within(covariance, group))
    basis, values = eigen.vectors.T @ basis, eigen.vectors.T @ values
    shares = Profile(eigen.values, basis, values, reml=True).minimise()
    parts = []
    for share in np.unique(shares):
        weights, same = variances(eigen.values, share) ** -0.5, shares == share
        parts.append(_whiten(group.traits[same], share, weights, basis, values[:, same]))
    return Null(group.rows, eigen.vectors, parts)


def fit_null_quickly(group: Group, design: Array, covariance: Array | None) -> Null:
    """Fit as `fit_null` does, but without eigenvectors where one trait alone would use them."""
    if covariance is not None and len(group.traits) == 1:
        basis = column_basis(design[group.rows])
        if found := triangular_whitener(_within(covariance, group), basis, group.values[:, 0]):
            share, triangle = found
            whitened = triangle @ basis, triangle @ group.values
            part = _whiten(group.traits, share, np.ones(len(basis)), *whitened)
            return Null(group.rows, None, [part], triangle)
    return fit_null(group, design, covariance)


def lod_scores(probs: Array, null: Null) -> Iterator[tuple[slice, Whitened, Array]]:
    """Yield blocks of positions, each with a part of the null and its positions by traits LOD."""
    n, terms = len(null.rows), probs.shape[1] - 1
    rows, block = kernel_array(null.rows, np.uint32), max(_BLOCK_VALUES // (terms * n), 1)
    for span in spans(len(probs), block):
        size = span.stop - span.start
        columns, units = np.empty((size, terms, n)), np.empty((size, terms, n))
        in_threads(kernels.gather, size, kernel_array(probs[span]), rows, columns)
        if null.vectors is not None:
            np.matmul(columns.reshape(-1, n), null.vectors, out=units.reshape(-1, n))
            columns, units = units, columns
        elif null.triangle is not None:
            flat = blas.dtrmm(1, null.triangle, columns.reshape(-1, n).T, lower=1, overwrite_b=1)
            columns = flat.T.reshape(columns.shape)
        for part in null.parts:
            floor = _RANK_TOLERANCE**2 * (part.weights @ part.weights)
            arguments = (columns, part.weights, part.basis, floor, units)
            in_threads(kernels.orthonormalise, size, *arguments)
            scores = (units.reshape(-1, n) @ part.residuals.T).reshape(size, terms, -1)
            share = np.einsum("pct,pct->pt", scores, scores) / np.square(part.residuals).sum(axis=1)
            yield span, part, -n / 2 * np.log1p(-np.minimum(share, 1 - 1e-15)) / np.log(10)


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
) -> Iterator[tuple[str, Any]]:
    """Yield each chromosome's ``work(task, (groups, common nulls, options))``.

    One kinship for all chromosomes is decomposed once per group. Those fits are held together, so
    many groups are taken in batches, and a chromosome then comes up once a batch.
    """
    ids, per_chromosome = probs.ids, isinstance(kinship, Mapping)
    overall = None if per_chromosome else covariance_of(kinship, ids)

    def tasks() -> Iterator[Task]:
        for chrom, chromosome in probs._chromosomes.items():
            own = covariance_of(kinship, ids, chrom) if per_chromosome else None
            own = overall if chromosome.model.on_x and not per_chromosome else own
            yield Task(chromosome, additive, null_design(inputs.design, chromosome.model), own, fit)

    most = len(inputs.groups) if overall is None else max(_SHARED_BYTES // overall.nbytes, 1)
    for batch in spans(len(inputs.groups), most):
        groups, design = inputs.groups[batch], inputs.design.to_numpy()
        common = None if per_chromosome else [fit(g, design, overall) for g in groups]
        shared = groups, common, options
        results = run_chunks(work, tasks(), shared, executor=executor, label=label)
        yield from zip(probs.chromosomes, results, strict=True)


def _within(covariance: Array, group: Group) -> Array:
    everyone = len(group.rows) == len(covariance)
    return covariance if everyone else covariance[np.ix_(group.rows, group.rows)]


def _whiten(traits: Array, share: float, weights: Array, basis: Array, values: Array) -> Whitened:
    basis, values = np.linalg.qr(basis * weights[:, None])[0].T, values.T * weights
    residuals = values - (values @ basis.T) @ basis
    return Whitened(traits, share, kernel_array(weights), kernel_array(basis), residuals)
