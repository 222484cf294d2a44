"""SuSiE's iteration: each effect in turn is fitted to what the others leave."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.core.checks import Array
from genestats.core.jit import jit
from genestats.finemap.panel_error import explained
from genestats.stats.search import minimum

_LOG_VARIANCE_RANGE = (-30.0, 15.0)
_NO_EFFECT = 1e-9
_SET_COLUMNS = ["lead_variant", "size", "coverage", "purity", "log_bayes_factor", "variants"]


class FactoredLD(NamedTuple):
    """LD as standardised genotypes, variants by people, which spares forming the matrix."""

    unit: Array

    def __matmul__(self, effects: Array) -> Array:
        return self.unit @ (effects @ self.unit)


class Effects(NamedTuple):
    """Fitted single effects, in rows.

    Attributes
    ----------
    alpha, log_factors
        The probability that the effect is at each variant, and the evidence for that.
    fitted
        The z-scores that the effect explains.
    variance
        Its prior variance, in units of `unit`.
    """

    alpha: Array
    log_factors: Array
    fitted: Array
    variance: Array
    evidence: Array
    elbo: float
    n_iterations: int
    converged: bool

    @property
    def present(self) -> Array:
        """Marks the effects that have any size."""
        return self.variance > _NO_EFFECT

    @property
    def pip(self) -> Array:
        """Each variant's probability of having an effect."""
        return 1 - np.prod(1 - self.alpha[self.present], axis=0)


def fit_effects(
    z: Array,
    r: Any,
    log_prior: Array,
    n: float | None,
    n_effects: int,
    *,
    in_sample: bool = False,
    panel_size: float | None = None,
    max_iterations: int = 100,
    tolerance: float = 1e-3,
) -> Effects:
    """Fit z-scores that are correlations times sqrt(n - 1), with a matrix or `FactoredLD`.

    With LD that is `in_sample`, the residual variance is estimated, and otherwise it is 1. With a
    `panel_size`, each effect is fitted with the error that the panel leaves in the others.
    """
    unit = 1.0 if n is None else n - 1  # turns a prior variance into one of z
    variance = np.full(n_effects, 50.0 if n is None else 0.2 * unit)
    alpha, log_factors, fitted, means, errors = np.zeros((5, n_effects, len(z)))
    divergence, unsure, evidence = np.zeros((3, n_effects))
    elbo, converged, n_iterations, unexplained = -np.inf, False, 0, 1.0
    while not converged and n_iterations < max_iterations:
        previous = alpha.copy()
        for effect in range(n_effects):
            residual = z - fitted.sum(axis=0) + fitted[effect]
            noise = unexplained + errors.sum(axis=0) - errors[effect]
            squares = residual**2 / noise
            prior = variance[effect] = _best_variance(
                squares, noise, log_prior, variance[effect], unit
            )
            shrink = prior / (noise + prior)
            log_factors[effect] = (squares * shrink - np.log1p(prior / noise)) / 2
            evidence[effect] = _log_sum_exp(log_factors[effect] + log_prior)
            alpha[effect] = np.exp(log_factors[effect] + log_prior - evidence[effect])
            means[effect] = alpha[effect] * shrink * residual
            fitted[effect], errors[effect] = r @ means[effect] if prior else 0, 0
            second, own = (
                alpha[effect] @ (shrink * noise + (shrink * residual) ** 2),
                means[effect] @ fitted[effect],
            )
            unsure[effect] = second - own
            divergence[effect] = (means[effect] @ residual - second / 2) / unexplained - evidence[
                effect
            ]
            if panel_size and own > 1e-6:
                fitted[effect], errors[effect] = explained(
                    fitted[effect], np.sqrt(own), residual, panel_size
                )
        gain = means.sum(axis=0) @ (2 * z - fitted.sum(axis=0)) - unsure.sum()
        before, n_iterations = elbo, n_iterations + 1
        elbo = (gain - unit) / (2 * unexplained) + (unit - (unit + 1) * np.log(unexplained)) / 2
        elbo -= divergence.sum()
        # A panel's error changes the model from sweep to sweep, so the bound need not rise.
        converged = (
            np.abs(alpha - previous).max() < 10 * tolerance
            if panel_size
            else elbo - before < tolerance
        )
        if in_sample and not converged:
            unexplained = max((unit - gain) / (unit + 1), 1e-3)
    return Effects(
        alpha, log_factors, fitted, variance / unit, evidence, float(elbo), n_iterations, converged
    )


def credible_sets(
    effects: Effects, r: Any, ids: pd.Index, level: float, min_purity: float
) -> pd.DataFrame:
    """Return a row for each distinct and pure set, indexed by its effect, from 1."""

    def between(rows: Array, columns: Array) -> Array:
        factored = isinstance(r, FactoredLD)
        return np.abs(r.unit[rows] @ r.unit[columns].T if factored else r[np.ix_(rows, columns)])

    found: dict[Any, list[Any]] = {}
    seen, by_name = set(), np.argsort(ids.to_numpy(str), kind="stable")
    for effect in np.flatnonzero(effects.present).tolist():
        probability = effects.alpha[effect]
        order = by_name[np.argsort(-probability[by_name].round(12), kind="stable")]
        last = order[min(np.sum(probability[order].cumsum() < level), len(order) - 1)]
        members = order[probability[order] >= probability[last] * (1 - 1e-9)]  # ties stay together
        if between(members[:1], members).min() < min_purity or frozenset(members) in seen:
            continue
        seen.add(frozenset(members))
        purity, names = between(members, members).min(), tuple(ids[members].tolist())
        if purity >= min_purity:
            coverage, evidence = probability[members].sum(), effects.evidence[effect]
            found[effect + 1] = [names[0], len(names), coverage, purity, evidence, names]
    return pd.DataFrame(list(found.values()), pd.Index(list(found), name="effect"), _SET_COLUMNS)


def _log_sum_exp(values: Array) -> float:
    largest = values.max()
    return largest + np.log(np.exp(values - largest).sum())


def _best_variance(
    squares: Array, noise: Array, log_prior: Array, current: float, unit: float
) -> float:
    """Return the prior variance with the most evidence: a new optimum, the current one, or 0."""
    if squares.max() <= 1:  # no variant has a Bayes factor above 1 at any variance
        return 0.0

    def cost(variance: float) -> float:
        return -_evidence(squares, noise, log_prior, variance)

    found = minimum(lambda x: cost(unit * np.exp(x)), _LOG_VARIANCE_RANGE)
    best = min(unit * np.exp(found), current, key=cost)
    return best if cost(best) < min(cost(0.0), 0.0) else 0.0


@jit
def _evidence(squares: Array, noise: Array, log_prior: Array, variance: float) -> float:
    """Return the log of the mean Bayes factor."""
    largest, total = -np.inf, 0.0
    for at in range(len(squares)):
        largest = max(largest, squares[at] * variance / (noise[at] + variance) / 2 + log_prior[at])
    for at in range(len(squares)):
        kept = noise[at] / (noise[at] + variance)
        total += math.sqrt(kept) * math.exp(squares[at] * (1 - kept) / 2 + log_prior[at] - largest)
    return largest + math.log(total)
