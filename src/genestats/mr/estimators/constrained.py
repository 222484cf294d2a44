"""Constrained maximum likelihood, in which a few variants may act on the outcome directly."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, Seed, check_integer, check_size, counted, listing
from genestats.core.findings import notice
from genestats.mr.data import MRData
from genestats.mr.estimators.moments import Marginal, fit
from genestats.mr.estimators.results import MRFit, make_fit
from genestats.mr.estimators.strength import (
    check_count,
    conditional_f,
    contrast_sd,
    dominant_findings,
    weakness_findings,
)

MAX_VARIANTS = 2_000
_MOST_INVALID = 30
_UNKNOWN_N = 50_000
_PATIENCE = 2


class _Selection(NamedTuple):
    """For each copy of the data, the best model's effects, Q and invalid variants."""

    theta: Array
    q: Array
    invalid: Array


@public
def constrained_ml(
    data: MRData, *, max_invalid: int | None = None, n_perturbations: int = 200, rng: Seed = 0
) -> MRFit:
    """Estimate the effects while some variants, which may be in LD, act on the outcome directly.

    This is the model of cisMR-cML, for one exposure or several. A direct effect shows in a
    variant's neighbours in proportion to their LD. Such effects are added one at a time to the
    likelihood of `max_likelihood`, and their number is chosen by BIC. The whole search is repeated
    on normal redraws of the data, so that the interval includes the doubt about which are invalid.

    Give it the variants that are associated with the outcome as well as the instruments: a direct
    effect of a variant that is left out can only be approximated by others.

    Parameters
    ----------
    data
        With invertible LD, or none. Most of an exposure's signals must be valid.
    max_invalid
        By default half of the variants to spare, and at most 30.
    n_perturbations, rng
        The number of redraws, and their seed.

    Returns
    -------
    MRFit
        The median and the spread over the redraws. ``weights`` is the share of them in which each
        variant is valid, and ``q`` is of the data's own best model.

    References
    ----------
    Lin and Pan (2024). Nature Communications 15, 6072.
    Xue, Shen and Pan (2021). American Journal of Human Genetics 108, 1251.
    """
    check_count(data, len(data), 2, "Constrained maximum likelihood")
    check_size(len(data), MAX_VARIANTS, "variants in constrained_ml", "clump them first")
    p, k = data.beta_x.shape
    most = min((p - k) // 2, _MOST_INVALID)
    if max_invalid is not None:
        most = min(check_integer(max_invalid, "max_invalid", minimum=0), p - k - 1)
    # An order and a coding that depend on the data alone, so that the redraws do too.
    data = data._take(np.lexsort(np.abs(data._betas / data._ses).round(9).T))
    signs = np.where(data.beta_x[:, 0] < 0, -1.0, 1.0)
    f, contrast = conditional_f(data), fit(Marginal(data))[0].contrast
    sd = contrast_sd(data._ses, data._error_correlation, contrast[None])
    z, se = data._betas / sd, data._ses / sd
    size = check_integer(n_perturbations, "n_perturbations", minimum=20)
    noise = np.random.default_rng(rng).standard_normal((size, p, k + 1)) * signs[:, None]
    noise = noise @ np.linalg.cholesky(data._error_correlation).T
    ld = np.eye(p) if data.ld is None else data.ld
    noise = noise if data.ld is None else np.tril(data._factor()) @ noise
    copies = np.concatenate([z[None], z + se * noise])
    precision = ld if data.ld is None else data._precision()
    sizes = np.r_[data.n_x.ravel(), data.n_y]
    n = np.nanmin(sizes) if np.isfinite(sizes).any() else _UNKNOWN_N
    best = _search(
        copies, ld, precision, data._error_correlation * (se.T @ se) / p, most, np.log(n)
    )
    invalid, findings = (
        data.variants.index[best.invalid[0]],
        weakness_findings(f, "Use confidence_sets."),
    )
    if len(invalid):
        message = f"Gave {counted(len(invalid), 'variant')} a direct effect: {listing(invalid, 3)}."
        findings.append(notice("direct_effects", message, "adjusted", variants=invalid[:50]))
    findings += dominant_findings(data, invalid, "was given a direct effect")
    draws = best.theta[1:]  # a few can be wild, where a redraw loses an exposure's instruments
    return make_fit(
        data,
        np.median(draws, axis=0),
        np.atleast_2d(np.cov(np.clip(draws, *np.quantile(draws, [0.01, 0.99], axis=0)).T)),
        best.q[0],
        p - k - len(invalid),
        findings,
        method="constrained maximum likelihood",
        conditional_f=f,
        weights=pd.Series(1 - best.invalid[1:].mean(axis=0), data.variants.index),
    )


def _search(
    z: Array, ld: Array, precision: Array, noise: Array, most: int, penalty: float
) -> _Selection:
    """Select direct effects forward in every copy.

    With the traits' errors whitened, Q is the smallest eigenvalue of their matrix of products.
    """
    whiten = np.linalg.inv(np.linalg.cholesky(noise)).T
    cross, (size, p, _) = z @ whiten, z.shape
    gram = cross.transpose(0, 2, 1) @ precision @ cross
    every, norms, pivots = np.arange(size), np.ones((size, p)), np.zeros((size, most, p))
    chosen, score = np.zeros((size, p), bool), np.full(size, np.inf)
    best = _Selection(np.empty((size, len(noise) - 1)), np.empty(size), chosen.copy())
    idle = 0
    for step in range(most + 1):
        values, vectors = np.linalg.eigh(gram)
        contrast = vectors[:, :, 0] @ whiten.T
        better = values[:, 0] + step * penalty < score
        score[better] = values[better, 0] + step * penalty
        best.theta[better] = -contrast[better, 1:] / contrast[better, :1]
        best.q[better], best.invalid[better] = values[better, 0], chosen[better]
        idle = 0 if better.any() else idle + 1
        if step == most or idle > _PATIENCE:
            break
        at = _best_addition(values, cross @ vectors, np.where(norms > 1e-8, norms, np.inf))
        scale = np.sqrt(np.maximum(norms[every, at], 1e-8))[:, None]
        earlier = pivots[every, :step, at][:, None] @ pivots[:, :step]
        pivots[:, step], row = (ld[at] - earlier[:, 0]) / scale, cross[every, at] / scale
        gram = gram - row[:, :, None] * row[:, None]
        cross = cross - pivots[:, step, :, None] * row[:, None]
        norms, chosen[every, at] = norms - pivots[:, step] ** 2, True
    return best


def _best_addition(values: Array, cross: Array, norms: Array) -> Array:
    """Return the variant whose direct effect lowers Q most, once the effects are fitted again.

    That is to first order in the other eigenvalues. A variant that would take most of the
    instruments' strength with it lowers Q for that reason alone, so its leverage is capped.
    """
    shares = cross**2 / norms[..., None]
    gaps = np.maximum(values[:, 1:] - values[:, :1], 1e-9)
    leverage = (shares[..., 1:] / gaps[:, None]).sum(axis=2)
    return np.where(leverage < 0.95, shares[..., 0] / (1 - np.minimum(leverage, 0.95)), 0).argmax(
        axis=1
    )
