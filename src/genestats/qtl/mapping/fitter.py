"""The regression of one trait on the states at one position, with its coefficients."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, special

from genestats.core.checks import Array, check_choice, listing
from genestats.core.errors import InputError
from genestats.qtl.hmm.probabilities import Probabilities
from genestats.qtl.mapping.binary.logistic import fit_logits
from genestats.qtl.mapping.inputs import Inputs, covariance_of, null_design, prepare, x_classes
from genestats.qtl.mapping.null import fit_null
from genestats.qtl.mapping.scanning import locus_terms
from genestats.stats.linear import column_basis
from genestats.stats.mixed.likelihood import Profile

_METHODS = {"gls": "least squares", "blup": "BLUP"}
_RANK_TOLERANCE = 1e-10


class Fit(NamedTuple):
    """`estimate` and `se` have a row of the states' effects, and one for each interaction."""

    estimate: Array
    se: Array
    covariates: Array
    residuals: Array
    df: int


def one_trait(
    probs: Probabilities, phenotype: Any, covariates: Any, additive: bool, **options: Any
) -> Inputs:
    """Prepare the inputs of a scan, and refuse more than one trait."""
    inputs = prepare(probs.ids, phenotype, covariates, locus_terms(probs, additive), **options)
    if len(inputs.status) > 1:
        raise InputError(f"phenotype must be one trait, not {listing(inputs.status.index)}.")
    return inputs


def whitener(inputs: Inputs, design: Array, covariance: Array | None) -> Array:
    """Return what makes the one trait's errors independent: a matrix, or a factor for each row."""
    group, root = inputs.groups[0], inputs.terms.root
    scale = np.ones(len(group.rows)) if root is None else root[group.rows]
    if covariance is None:
        return scale
    null = fit_null(group, design, covariance, inputs.terms)
    assert null.vectors is not None
    return (null.vectors * null.parts[0].weights).T * scale


def whiten(whitener: Array, columns: Array) -> Array:
    """Apply a `whitener` to columns."""
    return whitener[:, None] * columns if whitener.ndim == 1 else whitener @ columns


class Fitter:
    """One trait on one chromosome, whitened under the model without a QTL."""

    def __init__(
        self,
        probs: Probabilities,
        chrom: str,
        inputs: Inputs,
        kinship: Any,
        additive: bool,
        method: str = "gls",
        centre: bool = True,
        within_sex: bool = True,
    ) -> None:
        self._shrink, self._centre = check_choice(method, _METHODS, "method") == "blup", centre
        if self._shrink and (inputs.is_binary or inputs.interacting):
            raise InputError("method='blup' takes no binary trait and no interaction: use 'gls'.")
        self._is_binary = inputs.is_binary
        self.method = "logistic regression" if inputs.is_binary else _METHODS[method]
        group, chromosome = inputs.groups[0], probs._chromosomes[chrom]
        design = null_design(inputs.design, chromosome.model)
        covariance = covariance_of(kinship, probs.ids, chrom, inputs)
        self.whitener = whitener(inputs, design.to_numpy(), covariance)
        self.values = chromosome.values(additive=additive)[:, :, group.rows]
        self.ids, self._trait = probs.ids[group.rows], group.values[:, 0]
        self.covariates, modifiers = design.to_numpy()[group.rows], inputs.terms.modifiers
        self._factors = np.ones((1, len(group.rows)))
        if modifiers is not None:
            self._factors = np.vstack([self._factors, modifiers[group.rows].T])
        classes = x_classes(chromosome.model)[group.rows] * within_sex
        self._classes = classes == np.unique(classes)[:, None]
        self.states = pd.Index(probs.founders if additive else probs.states(chrom), name="state")
        self.terms = design.columns if within_sex and centre else inputs.design.columns
        self.findings = probs.findings + inputs.findings

    def at(self, row: int) -> Fit:
        """Fit the states of one position."""
        shares, k = self.values[row], len(self.states)
        states = (self._factors[:, None] * shares).reshape(-1, shares.shape[1]).T
        present, width = shares.any(axis=1), states.shape[1]
        fit = self._predict(states) if self._shrink else self._regress(states, shares)
        beta, root, undetermined, df = fit
        # Rows of `wanted` weigh the coefficients: the states, the intercept, other covariates.
        wanted = np.eye(width + len(self.terms), len(beta))
        mean = np.r_[present / present.sum(), np.zeros(len(beta) - k)]
        if self._centre:
            wanted[:k] -= mean
            wanted[width] += mean
        else:
            wanted[:k, width], wanted[width] = 1, 0
        known = np.abs(wanted @ undetermined).max(axis=1, initial=0) < 1e-6
        known[:width] &= np.tile(present, width // k)
        estimate = np.where(known, wanted @ beta, np.nan)
        se = np.where(known, np.linalg.norm(wanted @ root, axis=1), np.nan)
        fitted = states @ beta[:width] + self.covariates @ beta[width:]
        residuals = self._trait - (special.expit(fitted) if self._is_binary else fitted)
        by_state = estimate[:width].reshape(-1, k), se[:width].reshape(-1, k)
        return Fit(*by_state, estimate[width:], residuals, df)

    def _regress(self, states: Array, shares: Array) -> tuple[Array, Array, Array, int]:
        """Return coefficients, a root of their covariance, the directions left free, and the df.

        A covariate that the states explain is left to them. But where each sex has its own states,
        these are centred within it, and the covariates take the difference.
        """
        design, contrasts = self.covariates.copy(), np.eye(states.shape[1])
        absorbed = _spanned(states, design)
        carried = self._classes @ shares.T > 0
        if self._centre:
            apart = len(carried) > 1 and carried.sum(axis=0).max() == 1
            sets = carried if apart else carried.any(axis=0, keepdims=True)
            centring = np.diag(sets.any(axis=0) * 1.0) - sets.T @ (sets / sets.sum(axis=1)[:, None])
            contrasts = np.kron(np.eye(len(self._factors)), centring)
            classes = (self._factors[:, None] * (sets @ shares)).reshape(-1, len(design)).T
            absorbed &= ~_spanned(classes, design)
        design[:, absorbed] = 0
        matrix, y, rows = np.hstack([states @ contrasts, design]), self._trait, self.whitener
        if self._is_binary:
            y = fit_logits(matrix, y, rows**2)
            rows = rows * np.sqrt(special.expit(y) * special.expit(-y))
        data = whiten(rows, np.c_[matrix, y])
        beta, root, free, df = self._solve(data[:, :-1], data[:, -1], len(contrasts), absorbed)
        back = linalg.block_diag(contrasts, np.eye(design.shape[1]))
        return back @ beta, back @ root, back @ free, df

    def _predict(self, states: Array) -> tuple[Array, Array, Array, int]:
        """Solve Henderson's equations, at the REML variance of the effects."""
        states, design = whiten(self.whitener, states), whiten(self.whitener, self.covariates)
        y = whiten(self.whitener, self._trait[:, None])[:, 0]
        k, basis = states.shape[1], column_basis(design)
        residual = y - basis @ (basis.T @ y)
        vectors, values, _ = np.linalg.svd(states - basis @ (basis.T @ states), full_matrices=False)
        spectrum, rotated = np.zeros((2, max(len(y) - basis.shape[1], k + 1)))
        spectrum[:k], rotated[:k] = values**2, vectors.T @ residual
        rotated[k] = np.linalg.norm(residual - vectors @ rotated[:k])
        profile = Profile(spectrum, np.empty((len(spectrum), 0)), rotated[:, None], reml=True)
        share = max(profile.minimise()[0], 1e-12)
        prior = np.sqrt((1 - share) / share) * np.eye(k, k + design.shape[1])
        matrix = np.vstack([np.hstack([states, design]), prior])
        return self._solve(matrix, np.r_[y, np.zeros(k)], k, np.zeros(design.shape[1], bool))

    def _solve(
        self, matrix: Array, y: Array, k: int, absorbed: Array
    ) -> tuple[Array, Array, Array, int]:
        scale = np.linalg.norm(matrix, axis=0)
        scale[:k] = scale[:k].max()
        scale[scale == 0] = 1
        left, values, right = np.linalg.svd(matrix / scale, full_matrices=False)
        kept = values > _RANK_TOLERANCE * values[0]
        root = right[kept].T / values[kept] / scale[:, None]
        beta, df = root @ (left[:, kept].T @ y), len(y) - int(kept.sum())
        free = right[~kept].T / scale[:, None] * scale[0]
        free[k:][absorbed] = 0
        sigma = 1.0 if self._is_binary else np.linalg.norm(y - matrix @ beta) / np.sqrt(df)
        return beta, root * sigma, free, df


def _spanned(by: Array, columns: Array) -> Array:
    basis = column_basis(by)
    left = np.linalg.norm(columns - basis @ (basis.T @ columns), axis=0)
    return left <= 1e-8 * np.linalg.norm(columns, axis=0)
