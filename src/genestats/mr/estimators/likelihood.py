"""Estimators that allow for the error in the exposure effects: maximum likelihood and GMM."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_integer, check_level, check_size
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, notice
from genestats.genetics.ld.data import check_semidefinite
from genestats.mr.data import MRData
from genestats.mr.estimators.moments import (
    Blocks,
    Marginal,
    Moments,
    Point,
    curvature,
    evaluate,
    fit,
)
from genestats.mr.estimators.results import MRFit, make_fit, overdispersion_factor
from genestats.mr.estimators.strength import (
    check_collinearity,
    check_count,
    conditional_f,
    iterated_f,
    weakness_findings,
)

MAX_MOMENTS = 3000

_FIRST_COMPONENTS = 80  # far cheaper than all of them, and usually enough
_COVARIANCES = ("classical", "many_weak")


@public
def max_likelihood(data: MRData, *, model: str = "auto", covariance: str = "classical") -> MRFit:
    """Estimate the effects by maximum likelihood, with error in `beta_x` and in `beta_y`.

    The estimates are normal around true effects ξ and ξθ, with covariances set by the standard
    errors, the LD, `exposure_correlation` and `overlap` (Burgess, Butterworth and Thompson 2013).
    Removing ξ leaves Q(θ) = e' Ω(θ)^-1 e, with e = beta_y - beta_x θ. Its minimiser is nearly
    free of weak-instrument and overlap bias, but more sensitive to pleiotropy than `ivw`.

    Parameters
    ----------
    data
        One or many exposures.
    model
        "auto", "fixed" or "random", as in `ivw`.
    covariance
        "classical" inverts the observed information. "many_weak" is the sandwich of Newey and
        Windmeijer (2009), which is wider where the conditional F is small.

    Returns
    -------
    MRFit
        Each exposure's effect, with the test of heterogeneity.

    References
    ----------
    Burgess, Butterworth and Thompson (2013). Genetic Epidemiology 37, 658.
    Newey and Windmeijer (2009). Econometrica 77, 687.

    Examples
    --------
    >>> from genestats.mr import simulate
    >>> max_likelihood(simulate(effects=[0.3, -0.2])).estimate.round(1).tolist()
    [0.3, -0.2]
    """
    check_choice(covariance, _COVARIANCES, "covariance")
    f, moments = conditional_f(data), Marginal(data)
    point, converged = fit(moments)
    q_df = len(data) - len(f)
    factor = overdispersion_factor(model, point.q, q_df, len(data))
    variance = _variance(moments, point, "observed" if covariance == "classical" else covariance)
    fields = {"method": "maximum likelihood", "overdispersion": factor}
    return _finish(data, point, variance * factor, point.q, q_df, converged, f, **fields)


@public
def gmm(
    data: MRData, *, extra_variance: float | None = None, covariance: str = "classical"
) -> MRFit:
    """Estimate the effects by continuously updated GMM on the variants' joint effects.

    Marginal effects are turned into joint ones with the LD and the sample sizes, and Q(θ) is
    minimised as in `max_likelihood` (Patel, Gill, Shungin, Mantzoros, Knudsen, Bowden and Burgess
    2024). Without sample sizes, the large-sample limit is used.

    Parameters
    ----------
    data
        One or many exposures, with invertible LD.
    extra_variance
        The variance of the variants' direct effects on the outcome, which have mean zero. By
        default it is the value, at least 0, that brings Q down to its degrees of freedom at the
        estimate without it. Pass 0 for no overdispersion. ``q`` is from the fit without it, unless
        you give a value.
    covariance
        "classical" is (Γ' Ω^-1 Γ)^-1. "many_weak" is as in `max_likelihood`.

    Returns
    -------
    MRFit
        Each exposure's effect, with the test of heterogeneity.

    References
    ----------
    Hansen, Heaton and Yaron (1996). Journal of Business and Economic Statistics 14, 262.
    """
    check_count(data, len(data))
    check_size(len(data), MAX_MOMENTS, "variants in GMM", "use pc_gmm or max_likelihood")
    if data.ld is not None:
        data._factor()
    return _fit_gmm(data, None, extra_variance, covariance, method="GMM")


@public
def pc_gmm(
    data: MRData,
    *,
    variance_share: float = 0.99,
    n_components: int | None = None,
    centred: bool = False,
    extra_variance: float | None = None,
    covariance: str = "classical",
) -> MRFit:
    """Run `gmm` on the leading principal components of the LD, weighted by relevance.

    This suits a dense region: no variants are pruned, and the LD may be singular. With w the sum
    over exposures of |beta_x| / se_y, the components are the leading eigenvectors of (w w') * R.

    Parameters
    ----------
    data
        One or many exposures.
    variance_share
        Keep the fewest components whose share of the squared singular values exceeds this, and at
        least one per exposure.
    n_components
        Keep this many instead.
    centred
        Subtract the column means of the weighted LD first, as the R package MendelianRandomization
        does. The estimate then depends on which allele of each variant is counted.
    extra_variance, covariance
        As in `gmm`.

    Returns
    -------
    MRFit
        Each exposure's effect, with the number of components used.

    References
    ----------
    Patel, Gill, Newcombe and Burgess (2023). Biometrics 79, 3458.

    Examples
    --------
    >>> from genestats.mr import simulate
    >>> pc_gmm(simulate(effects=[0.3, -0.2])).estimate.round(1).tolist()
    [0.3, -0.2]
    """
    check_count(data, len(data))
    check_level(variance_share, "variance_share")
    if data.ld is None:
        check_size(len(data), MAX_MOMENTS, "variants without LD in GMM", "use max_likelihood")
    else:
        check_semidefinite(data.ld)
    if n_components is not None:
        n_components = check_integer(n_components, "n_components")
        if n_components > len(data):
            raise InputError(f"n_components is {n_components}, but there are {len(data)} variants.")
        check_count(data, n_components)
    loadings = _loadings(data, variance_share, n_components, centred)
    n_components = loadings.shape[1]
    check_size(n_components, MAX_MOMENTS, "components", "lower variance_share or n_components")
    fields = {"method": "principal-component GMM", "n_components": n_components}
    return _fit_gmm(data, loadings, extra_variance, covariance, **fields)


def _loadings(data: MRData, share: float, count: int | None, centred: bool) -> Array:
    """Return the leading right singular vectors of the weighted LD."""
    relevance, p = np.abs(data.beta_x).sum(axis=1) / data.se_y, len(data)
    weighted = _ld(data) * relevance * relevance[:, None]
    if centred:
        weighted -= weighted.mean(axis=0)
    needed = share * np.vdot(weighted, weighted)
    matrix, power = (weighted.T @ weighted, 1) if centred else (weighted, 2)
    for size in (count or min(p, max(_FIRST_COMPONENTS, len(data.exposures))), p):
        values, vectors = linalg.eigh(matrix, subset_by_index=(p - size, p - 1), check_finite=False)
        enough = count or 1 + int(np.sum(np.cumsum(values[::-1] ** power) <= needed))
        if enough <= size or size == p:
            break
    return np.ascontiguousarray(vectors[:, ::-1][:, : max(enough, len(data.exposures))])


def joint_moments(data: MRData, loadings: Array | None) -> Blocks:
    """Return the joint effects of the variants, or of their components, on each trait."""
    r = len(data) if loadings is None else loadings.shape[1]
    names = [data.outcome, *data.exposures]
    traits = [
        _joint_effects(data, loadings, *trait)
        for trait in zip(names, data._betas.T, data._ses.T, [data.n_y, *data.n_x.T], strict=True)
    ]
    effects, roots, scores, inflation = (np.array(part) for part in zip(*traits, strict=True))
    correlation = data._error_correlation
    unexplained = [
        1 - np.sum((root @ score) ** 2) for root, score in zip(roots, scores, strict=True)
    ]
    blocks = np.empty((len(names), len(names), r, r))
    for a, b in combinations_with_replacement(range(len(names)), 2):
        inverse = roots[b] @ roots[a]
        if a == 0:
            residual = correlation[a, b] * np.sqrt(unexplained[a] * unexplained[b])
        else:
            residual = correlation[a, b] - scores[a] @ inverse @ scores[b]
        blocks[a, b] = inverse * residual * np.sqrt(inflation[a] * inflation[b])
        blocks[b, a] = blocks[a, b].T.copy()
    return Blocks(effects.T, blocks)


def _joint_effects(
    data: MRData, loadings: Array | None, name: str, beta: Array, se: Array, n: Array
) -> tuple[Array, Array, Array, float]:
    """Return one trait's joint effects, and what their covariance is made of.

    Those are the inverse square root of the information, the score over sqrt(n), and the
    small-sample inflation of the variance.
    """
    typical = float(np.nanmedian(n)) if np.isfinite(n).any() else np.inf
    precision = 1 / (se**2 + beta**2 / np.where(np.isnan(n), typical, n))
    scale = np.sqrt(precision)[:, None]
    if loadings is None:
        information, score = _ld(data) * scale * scale.T, precision * beta
    else:
        information = (loadings * scale).T @ _ld(data) @ (loadings * scale)
        score = loadings.T @ (precision * beta)
    values, vectors = linalg.eigh(information)
    if values[0] < 1e-13 * values[-1]:
        raise EstimationError("The LD is singular in these components: use fewer of them.")
    root = (vectors / np.sqrt(values)) @ vectors.T
    if typical < len(score) or np.sum((root @ score) ** 2) >= typical:
        raise EstimationError(
            f"With n = {typical:,.0f}, the {len(score)} moments would explain all of {name}. Check "
            "that n is the number of people and that the LD fits, or use fewer moments."
        )
    inflation = 1 / (1 - (len(score) - 1) / typical)
    return root @ (root @ score), root, score / np.sqrt(typical), inflation


def _fit_gmm(
    data: MRData, loadings: Array | None, extra: float | None, covariance: str, **fields: Any
) -> MRFit:
    check_choice(covariance, _COVARIANCES, "covariance")
    if extra is not None and not extra >= 0:
        raise InputError(f"extra_variance must be 0 or more, or None to estimate it, not {extra}.")
    plain = joint_moments(data, loadings)
    exposures = Blocks(plain.effects[:, 1:], plain.blocks[1:, 1:])
    check_collinearity(data, exposures.effects)
    r, k = exposures.effects.shape
    f = iterated_f(lambda vs: np.array([evaluate(exposures, v).signal for v in vs]), r, k)
    moments = plain.with_extra_variance(extra) if extra else plain
    point, converged = fit(moments)
    q = point.q
    if extra is None and r > k and q > r - k:
        extra = _extra_variance(plain, point, r - k)
        moments = plain.with_extra_variance(extra)
        point, converged = fit(moments)
    variance = _variance(moments, point, "plug_in" if covariance == "classical" else covariance)
    strength = pd.Series(f, list(data.exposures), name="conditional_f")
    fields["extra_variance"] = float(extra or 0)
    return _finish(data, point, variance, q, r - k, converged, strength, **fields)


def _extra_variance(moments: Blocks, point: Point, q_df: int) -> float:
    from scipy.optimize import brentq

    values, vectors = linalg.eigh(moments.covariance(point.contrast))
    squares = (vectors.T @ (moments.effects @ point.contrast)) ** 2
    upper = squares.sum() / q_df
    return upper * brentq(lambda t: np.sum(squares / (values + t * upper)) - q_df, 0, 1, xtol=1e-15)


def _variance(moments: Moments, point: Point, kind: str) -> Array:
    if kind == "plug_in":
        return np.linalg.inv(point.signal[1:, 1:])
    hessian, gradient_variance = curvature(moments, point)
    if not (np.linalg.eigvalsh(hessian) > 0).all():
        raise EstimationError("The objective has no clear minimum: use confidence_sets.")
    inverse = np.linalg.inv(hessian)
    return inverse if kind == "observed" else inverse @ gradient_variance @ inverse


def _finish(
    data: MRData,
    point: Point,
    variance: Array,
    q: float,
    q_df: int,
    converged: bool,
    f: pd.Series,
    **fields: Any,
) -> MRFit:
    advice = "The interval may be too narrow: use covariance='many_weak' or confidence_sets."
    findings: list[Finding] = weakness_findings(f, advice)
    if not converged:
        message = "The objective was not minimised: use confidence_sets."
        findings.append(notice("not_converged", message, doubtful=True))
    fields |= {"conditional_f": f, "status": "ok" if converged else "not_converged"}
    return make_fit(data, point.theta, variance, q, q_df, findings, **fields)


def _ld(data: MRData) -> Array:
    return np.eye(len(data)) if data.ld is None else data.ld
