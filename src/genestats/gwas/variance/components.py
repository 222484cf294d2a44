"""Variance components by restricted maximum likelihood, for one trait or two."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_size
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, notice
from genestats.core.results import Estimate
from genestats.gwas.scans.genome import kinship_of
from genestats.gwas.traits import complete, read_covariates, read_traits
from genestats.stats.mixed.linear import kinship_matrix

_MOST_DENSE = 10_000


class VarianceComponents(Estimate[pd.Series]):
    """Shares of variance; for two traits, also their correlations.

    Attributes
    ----------
    components
        Each variance and covariance, with its se.
    loglik
        The restricted log-likelihood.
    """

    components: pd.DataFrame
    loglik: float
    n: int


class _Point(NamedTuple):
    loglik: float
    score: Array
    information: Array  # the average of the observed and the expected


@public
def reml(phenotypes: Any, kinship: Any, *, covariates: Any = None) -> VarianceComponents:
    """Split the variance of one trait, or the covariance of two, among relationship matrices.

    Variances are not held above zero, which would bias them. A binary trait is on its 0/1 scale.

    Parameters
    ----------
    phenotypes, covariates
        As for `scan`. Two traits use the samples that have both.
    kinship
        A matrix, such as `kinship` gives, or several by name. With several, samples times traits
        may be 10,000 at most.

    Returns
    -------
    VarianceComponents
        The heritability, each component's share, and each correlation between two traits. Errors
        are from the average information, and for two traits from the observed.

    References
    ----------
    Gilmour, Thompson and Cullis (1995). Biometrics 51, 1440.
    Lee et al. (2012). Bioinformatics 28, 2540.
    """
    given = dict(kinship) if isinstance(kinship, Mapping) else {"genetic": kinship}
    if not given:
        raise InputError("kinship is empty.")
    first, labels = kinship_matrix(next(iter(given.values())))
    samples = pd.RangeIndex(len(first)) if labels is None else labels.sort_values()
    traits, _, findings = read_traits(phenotypes, samples, "gaussian")
    if (d := traits.shape[1]) > 2:
        raise InputError(f"Give one trait or two, not {d}.")
    noticed: list[Finding] = []
    matrices = [kinship_of(matrix, samples, noticed) for matrix in given.values()]
    traits.loc[~np.all([known for _, known in matrices], axis=0)] = np.nan
    design, unusable = read_covariates(covariates, samples)
    rows, basis, collinear = complete(traits, design)
    findings += unusable + collinear + noticed
    centred = [_centred(matrix[np.ix_(rows, rows)]) for matrix, _ in matrices]
    spread = traits.iloc[rows].std().to_numpy()
    pairs = [(0, 0), (0, 1), (1, 1)][: 2 * d - 1]
    model = _blocks(centred, basis, traits.to_numpy()[rows] / spread, pairs)
    sizes = np.array([np.trace(matrix) / len(rows) for matrix in centred] + [1.0])
    start = np.outer(1 / sizes / len(sizes), [a == b for a, b in pairs]).ravel()
    theta, point = _maximise(start, *model)
    information = point.information
    if d == 2:
        steps = 1e-6 * np.eye(len(theta))
        information = np.array([point.score - _at(theta + h, *model).score for h in steps]) / 1e-6
    covariance, names = np.linalg.inv(information), [*given, "residual"]

    def derived(theta: Array) -> pd.Series:
        return _shares(theta.reshape(len(sizes), -1) * sizes[:, None], names, list(traits))

    estimate = derived(theta)
    slopes = np.array([derived(theta + h) - estimate for h in 1e-7 * np.eye(len(theta))]) / 1e-7
    units = np.tile([spread[a] * spread[b] for a, b in pairs], len(sizes))
    terms = [(name, traits.columns[a], traits.columns[b]) for name in names for a, b in pairs]
    index = pd.MultiIndex.from_tuples(terms, names=["component", "trait", "with"])
    shares = estimate.index.str.startswith(("heritability", "share"))
    if (outside := ~estimate.between(np.where(shares, 0, -1), 1)).any():
        message = f"'{outside.idxmax()}' is outside its range, so the data say little of it."
        findings += [notice("estimate_out_of_range", message, doubtful=True)]
    errors = np.sqrt(np.abs(np.diag(covariance))) * units
    return VarianceComponents(
        estimate=estimate,
        se=pd.Series(np.sqrt(np.abs((slopes * (covariance @ slopes)).sum(axis=0))), estimate.index),
        method="REML",
        components=pd.DataFrame({"estimate": theta * units, "se": errors}, index),
        loglik=point.loglik
        - (len(rows) - basis.shape[1]) * np.log(2 * np.pi * spread**2).sum() / 2,
        n=len(rows),
        findings=findings,
    )


def _centred(matrix: Array) -> Array:
    return matrix - matrix.mean(axis=0) - matrix.mean(axis=1)[:, None] + matrix.mean()


def _shares(parts: Array, names: list[str], traits: list[str]) -> pd.Series:
    found = {}
    for column, trait in zip(parts.T[::2], traits, strict=True):
        suffix = f"[{trait}]" if len(traits) > 1 else ""
        found[f"heritability{suffix}"] = 1 - column[-1] / column.sum()
        if len(names) > 2:
            found |= {
                f"share_{n}{suffix}": v / column.sum() for n, v in zip(names, column, strict=True)
            }
    if len(traits) > 1:
        for name, (a, both, b) in zip(names, parts, strict=True):
            found[f"correlation_{name}"] = both / np.sqrt(a * b) if min(a, b) > 0 else np.nan
    return pd.Series(found)


def _blocks(
    matrices: list[Array], basis: Array, y: Array, pairs: list[tuple[int, int]]
) -> tuple[Array, Array, Array]:
    """Return each parameter's covariance, the design and the response, in independent blocks.

    One kinship's eigenvectors make a block of each sample. Several leave one block of everyone.
    """
    n, d = y.shape
    if len(matrices) == 1:
        values, vectors = np.linalg.eigh(matrices[0])
        basis, y = vectors.T @ basis, vectors.T @ y
        parts = [values[:, None, None], np.ones((n, 1, 1))]
    else:
        check_size(n * d, _MOST_DENSE, "values with several components", "use ld_score_regression")
        parts = [matrix[None] for matrix in [*matrices, np.eye(n)]]
    patterns = np.zeros((len(pairs), 1, d, d))
    for pattern, (a, b) in zip(patterns, pairs, strict=True):
        pattern[0, a, b] = pattern[0, b, a] = 1
    shape = len(parts[0]), parts[0].shape[1] * d, -1
    covariances = np.array([np.kron(part, pattern) for part in parts for pattern in patterns])
    return covariances, np.kron(basis, np.eye(d)).reshape(shape), y.reshape(shape)


def _at(theta: Array, covariances: Array, x: Array, y: Array) -> _Point:
    total = np.tensordot(theta, covariances, 1)
    try:
        root = np.linalg.cholesky(total)
    except np.linalg.LinAlgError:
        return _Point(-np.inf, np.full(len(theta), np.nan), np.eye(len(theta)))
    inverse = np.linalg.inv(total)

    def inner(a: Array, b: Array) -> Array:
        return a.reshape(-1, a.shape[-1]).T @ b.reshape(-1, b.shape[-1])

    weighted = inverse @ x
    fixed = np.linalg.inv(inner(x, weighted))

    def project(values: Array) -> Array:
        return inverse @ values - weighted @ (fixed @ inner(weighted, values))

    left = project(y)
    working = np.concatenate([part @ left for part in covariances], axis=2)
    traces = [
        np.vdot(inverse, c) - np.vdot(fixed, inner(weighted, c @ weighted)) for c in covariances
    ]
    log_det = 2 * np.log(np.diagonal(root, axis1=1, axis2=2)).sum() - np.linalg.slogdet(fixed)[1]
    score = (inner(working, left)[:, 0] - traces) / 2
    return _Point(-(log_det + np.vdot(y, left)) / 2, score, inner(working, project(working)) / 2)


def _maximise(theta: Array, *model: Array) -> tuple[Array, _Point]:
    point = _at(theta, *model)
    scale = np.sqrt(np.abs(np.diag(point.information))) + 1e-300
    if (
        not np.isfinite(point.loglik)
        or np.linalg.cond(point.information / np.outer(scale, scale)) > 1e10
    ):
        raise EstimationError("The matrices are too alike, or like the identity, to tell apart.")
    for _ in range(100):
        step = np.linalg.lstsq(point.information, point.score)[0]
        if step @ point.score < 1e-11:
            return theta, point
        for size in 0.5 ** np.arange(20):
            if (trial := _at(theta + size * step, *model)).loglik >= point.loglik - 1e-9:
                break
        else:
            break
        theta, point = theta + size * step, trial
    raise EstimationError(
        "REML found no maximum, as when a variance is near zero in a small sample. For one trait "
        "and one kinship, stats.fit_lmm holds the heritability between 0 and 1."
    )
