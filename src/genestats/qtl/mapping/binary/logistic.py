"""The logistic model without a QTL, and each position's evidence against it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from genestats.core.checks import Array
from genestats.core.jit import in_threads, kernel_array
from genestats.qtl.mapping.binary import kernels
from genestats.qtl.mapping.inputs import Group, Terms
from genestats.qtl.mapping.null import locus_columns, orthonormal
from genestats.stats.linear import column_basis

_MOST_STEPS = 50
_LARGEST_LOGIT = 30.0


@dataclass(frozen=True)
class BinaryNull:
    """The fits of a group of traits. The arrays have a column for each of its individuals."""

    group: Group
    basis: Array
    weights: Array  # empty if they are equal
    values: Array
    logits: Array

    def permuted(self, order: Array) -> "BinaryNull":
        """Move traits, covariates and weights together, against the genotypes."""
        moved = (kernel_array(a[:, order]) for a in (self.basis, self.values, self.logits))
        weights = self.weights[order] if len(self.weights) else self.weights
        return BinaryNull(self.group, next(moved), weights, *moved)


def fit_logits(design: Array, y: Array, weights: Array | float = 1.0) -> Array:
    """Return the fitted log odds, by reweighted least squares, for a design of any rank."""
    basis, eta = column_basis(design), np.zeros(len(y))
    for _ in range(_MOST_STEPS):
        chance = special.expit(eta)
        information = (basis.T * (weights * chance * (1 - chance))) @ basis
        score = basis.T @ (weights * (y - chance))
        step = np.linalg.lstsq(information, score, rcond=1e-14)[0]
        moved = eta + basis @ step
        if step @ score < 1e-12 or np.abs(moved).max() > _LARGEST_LOGIT:
            break
        eta = moved
    return eta


def fit_binary_null(group: Group, design: Array, _: Array | None, terms: Terms) -> BinaryNull:
    """Regress each trait on the covariates."""
    basis, values = column_basis(design[group.rows]), kernel_array(group.values.T)
    weights = np.empty(0) if terms.root is None else terms.root[group.rows] ** 2
    logits = np.array([fit_logits(basis, y, weights if len(weights) else 1.0) for y in values])
    return BinaryNull(group, kernel_array(basis.T), weights, values, logits)


def binary_lods(probs: Array, null: BinaryNull, terms: Terms) -> Array:
    """Return the LOD, positions by the group's traits."""
    return np.vstack([_lods(units, null) for units in _units(probs, null, terms)])


def binary_maxima(probs: Array, null: BinaryNull, terms: Terms, orders: Array) -> Array:
    """Return the highest LOD in each permutation, traits by permutations."""
    highest, rows = np.zeros((len(null.values), len(orders))), null.group.rows
    fixed = list(_units(probs, null, terms)) if terms.modifiers is None else []
    for number, order in enumerate(orders):
        moved, blocks = null.permuted(order), fixed
        if terms.modifiers is not None:
            modifiers = terms.modifiers.copy()
            modifiers[rows] = modifiers[rows[order]]
            blocks = list(_units(probs, null, replace(terms, modifiers=modifiers)))
        highest[:, number] = np.max([_lods(units, moved).max(axis=0) for units in blocks], axis=0)
    return highest


def _units(probs: Array, null: BinaryNull, terms: Terms) -> Iterator[Array]:
    rows = null.group.rows
    intercept = np.full((1, len(rows)), len(rows) ** -0.5)
    for _, columns in locus_columns(probs, rows, replace(terms, root=None)):
        yield orthonormal(columns, intercept)


def _lods(units: Array, null: BinaryNull) -> Array:
    logliks, without = np.empty((len(null.values), len(units))), np.empty(1)
    for y, logits, out in zip(null.values, null.logits, logliks, strict=True):
        data = null.basis, y, null.weights, logits
        kernels.best_logliks(0, 1, np.empty((1, 0, len(y))), *data, without)
        in_threads(kernels.best_logliks, len(units), units, *data, out, grain=64)
        out -= without
    return np.maximum(logliks.T, 0) / np.log(10)
