"""SuSiE: a region's signal as a sum of single effects."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align, is_unlabelled
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_fractions,
    as_positive,
    check_integer,
    check_level,
    counted,
)
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.finemap import plots
from genestats.genetics.ld.checks import mismatch_of
from genestats.genetics.ld.data import check_semidefinite, submatrix
from genestats.genetics.ld.locus import as_locus
from genestats.genetics.ld.read import LDSource
from genestats.genetics.sumstats.read import Statistics
from genestats.stats.search import minimum

_LOG_VARIANCE_RANGE = (-30.0, 15.0)
_NO_EFFECT = 1e-9
_SET_COLUMNS = ["lead_variant", "size", "coverage", "purity", "log_bayes_factor", "variants"]


class SusieFit(Result):
    """A fine-mapped region.

    Attributes
    ----------
    pip
        Each variant's posterior probability of having an effect.
    credible_sets
        A row for each signal, indexed by its effect: ``lead_variant``, ``size``, ``coverage``,
        ``purity`` (the smallest |r| within it), ``log_bayes_factor`` and ``variants``.
    alpha, log_bayes_factors
        Variants by effects: the probability that the effect is at the variant, and the evidence.
    prior_variance
        Of each effect, in squared trait SDs per genotype SD; on the z scale if `n` is unknown.
    z, variants
        The z-scores, and the variants with their effect alleles.
    elbo
        The evidence lower bound, as a gain over the model with no effect.
    n, n_iterations, status
        The number of people, the sweeps made, and "ok" or "not_converged".
    build
        The genome build, if known.
    """

    pip: pd.Series
    credible_sets: pd.DataFrame
    alpha: pd.DataFrame
    log_bayes_factors: pd.DataFrame
    prior_variance: pd.Series
    z: pd.Series
    variants: pd.DataFrame
    elbo: float
    n: float | None
    n_iterations: int
    status: str
    build: str | None = None

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each variant, with ``z``, ``pip`` and its ``credible_set``."""
        sets = self.credible_sets["variants"].iloc[::-1]
        member = {variant: effect for effect, variants in sets.items() for variant in variants}
        numbers = pd.array([member.get(variant) for variant in self.pip.index], dtype="Int64")
        return self.variants.assign(z=self.z, pip=self.pip, credible_set=numbers)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the inclusion probabilities along the region, with each credible set in colour."""
        return plots.inclusion_probabilities(self, ax)

    def _describe(self) -> str:
        sets = self.credible_sets.drop(columns="variants")
        title = f"SusieFit: {counted(len(sets), 'credible set')} among {len(self.pip):,} variants"
        return f"{title}\n{sets.to_string(float_format='{:.3g}'.format)}" if len(sets) else title


@public
def susie(
    stats: Statistics | Array | pd.Series,
    ld: LDSource | Array,
    *,
    n: float | None = None,
    trait: str | None = None,
    max_signals: int = 10,
    level: float = 0.95,
    min_purity: float = 0.5,
    prior_weights: Any = None,
    palindromic: str = "same_strand",
    max_iterations: int = 100,
    tolerance: float = 1e-3,
) -> SusieFit:
    """Fine-map a region from its z-scores and LD.

    The trait is a sum of up to `max_signals` effects, each at one variant. Each in turn is fitted
    to what the others leave, with its prior variance by maximum likelihood (Wang, Sarkar,
    Carbonetto and Stephens 2020; Zou, Carbonetto, Wang and Stephens 2022). The residual variance
    is fixed at 1. The causal variants must be among those given, and the LD must fit the sample: a
    mismatch makes false signals. `genetics.find_ld_mismatch` is run if a signal looks like a
    reversed sign; run it yourself whenever the LD is from a reference panel.

    Parameters
    ----------
    stats, ld
        Summary statistics, such as an eQTL scan's, with an `LDMatrix` or genotypes; or z-scores
        and a matrix that are already aligned.
    n
        The number of people, if the statistics do not have it. Without it, effects are assumed
        to explain little of the trait.
    trait
        The trait, in a table of several.
    max_signals
        The most effects.
    level, min_purity
        A credible set holds its effect with probability `level`. It is reported if no two of its
        variants have |r| under `min_purity`.
    prior_weights
        Each variant's relative prior chance of being causal: a Series by id, or an array in the
        order of bare z-scores.
    palindromic
        See `genetics.align_variants`.
    max_iterations, tolerance
        Sweeps end when the evidence lower bound gains less than `tolerance`.

    Returns
    -------
    SusieFit
        Each variant's inclusion probability, and the credible sets.

    References
    ----------
    Wang, Sarkar, Carbonetto and Stephens (2020). Journal of the Royal Statistical Society B 82,
    1273.
    Zou, Carbonetto, Wang and Stephens (2022). PLoS Genetics 18, e1010299.

    Examples
    --------
    >>> r = 0.8 ** np.abs(np.subtract.outer(range(9), range(9)))
    >>> susie(9 * r[2] - 8 * r[7], r, n=10_000).credible_sets["lead_variant"].tolist()
    [2, 7]
    """
    max_signals, level = check_integer(max_signals, "max_signals"), check_level(level)
    max_iterations = check_integer(max_iterations, "max_iterations")
    as_fractions(min_purity, "min_purity")
    as_positive(tolerance, "tolerance")
    locus = as_locus(stats, ld, n, trait, palindromic)
    check_semidefinite(locus.r)
    ids, z = locus.variants.index, locus.shrunk_z
    log_prior = _log_prior(
        prior_weights, ids, isinstance(stats, np.ndarray | list | tuple) or is_unlabelled(ids)
    )
    unit = 1.0 if locus.n is None else locus.n - 1  # turns a prior variance into one of z
    n_effects = min(max_signals, len(z))
    variance = np.full(n_effects, 50.0 if locus.n is None else 0.2 * unit)
    alpha, log_factors, fitted = np.zeros((3, n_effects, len(z)))
    means, own_terms, evidence = np.zeros_like(alpha), np.zeros(n_effects), np.zeros(n_effects)
    elbo, status, n_iterations = -np.inf, "not_converged", 0
    while status != "ok" and n_iterations < max_iterations:
        for effect in range(n_effects):
            residual = z - fitted.sum(axis=0) + fitted[effect]
            variance[effect] = _best_variance(residual**2, log_prior, variance[effect], unit)
            shrink = variance[effect] / (1 + variance[effect])
            log_factors[effect] = (residual**2 * shrink - np.log1p(variance[effect])) / 2
            evidence[effect] = _log_sum_exp(log_factors[effect] + log_prior)
            alpha[effect] = np.exp(log_factors[effect] + log_prior - evidence[effect])
            means[effect] = alpha[effect] * shrink * residual
            fitted[effect] = locus.r @ means[effect] if shrink else 0
            # The effect's second moment cancels between its divergence and the likelihood.
            own_terms[effect] = evidence[effect] - means[effect] @ (residual - fitted[effect] / 2)
        before, n_iterations = elbo, n_iterations + 1
        elbo = own_terms.sum() + means.sum(axis=0) @ (z - fitted.sum(axis=0) / 2)
        status = "ok" if elbo - before < tolerance else status
    effects = pd.RangeIndex(1, n_effects + 1, name="effect")
    present = variance / unit > _NO_EFFECT
    probabilities = pd.DataFrame(alpha.T, ids, effects)
    sets = _credible_sets(probabilities.loc[:, present], locus.r, evidence, level, min_purity)
    findings = locus.findings
    for effect, lead in zip(sets.index - 1, ids.get_indexer(sets["lead_variant"]), strict=True):
        from_others = fitted[:, lead].sum() - fitted[effect, lead]
        if abs(z[lead]) > 2 and abs(z[lead] + from_others) < abs(z[lead] - from_others) / 2:
            findings = mismatch_of(locus).findings  # the signal may be a reversed sign
            break
    if status != "ok":
        message = f"SuSiE did not converge in {max_iterations} sweeps; the LD may not fit."
        findings += [notice("not_converged", message, doubtful=True)]
    if len(sets) == max_signals < len(z) and max_signals > 1:
        message = f"All {max_signals} effects found a signal: raise max_signals, or check the LD."
        findings += [notice("signals_at_limit", message, doubtful=True)]
    return SusieFit(
        pip=pd.Series(1 - np.prod(1 - alpha[present], axis=0), ids, name="pip"),
        credible_sets=sets,
        alpha=probabilities,
        log_bayes_factors=pd.DataFrame(log_factors.T, ids, effects),
        prior_variance=pd.Series(variance / unit, effects),
        z=pd.Series(locus.z, ids, name="z"),
        variants=locus.variants,
        elbo=float(elbo),
        n=locus.n,
        n_iterations=n_iterations,
        status=status,
        build=locus.build,
        findings=findings,
    )


def _log_prior(weights: Any, ids: pd.Index, by_position: bool) -> Array:
    if weights is None:
        return np.full(len(ids), -np.log(len(ids)))
    if not (by_position or (isinstance(weights, pd.Series) and not is_unlabelled(weights.index))):
        raise InputError("prior_weights must be a Series with one value for each variant id.")
    values = as_positive(align(weights, ids, "prior_weights"), "prior_weights", ndim=1)
    return np.log(values / values.sum())


def _log_sum_exp(values: Array) -> float:
    largest = values.max()
    return largest + np.log(np.exp(values - largest).sum())


def _best_variance(squares: Array, log_prior: Array, current: float, unit: float) -> float:
    """Return the prior variance with the most evidence: a new optimum, the current one, or 0."""
    largest = squares.max()
    if largest <= 1:  # no variant has a Bayes factor above 1 at any variance
        return 0.0
    below, prior = (squares - largest) / 2, np.exp(log_prior)

    def cost(variance: float) -> float:
        shrink = variance / (1 + variance)
        average = np.exp(below * shrink) @ prior
        return (np.log1p(variance) - largest * shrink) / 2 - np.log(average)

    found = minimum(lambda x: cost(unit * np.exp(x)), _LOG_VARIANCE_RANGE)
    best = min(unit * np.exp(found), current, key=cost)
    return best if cost(best) < min(cost(0.0), 0.0) else 0.0


def _credible_sets(
    alpha: pd.DataFrame, r: Array, evidence: Array, level: float, min_purity: float
) -> pd.DataFrame:
    rows: dict[Any, list[Any]] = {}
    seen, names = set(), alpha.index.to_numpy(str)
    for effect, column in alpha.items():
        probability = column.to_numpy()
        order = np.lexsort([names, -probability.round(12)])
        last = order[min(np.sum(probability[order].cumsum() < level), len(order) - 1)]
        members = order[probability[order] >= probability[last] * (1 - 1e-9)]  # ties stay together
        if np.abs(r[members[0], members]).min() < min_purity or frozenset(members) in seen:
            continue
        seen.add(frozenset(members))
        purity, ids = np.abs(submatrix(r, members)).min(), alpha.index[members].tolist()
        if purity >= min_purity:
            coverage = probability[members].sum()
            rows[effect] = [ids[0], len(ids), coverage, purity, evidence[effect - 1], tuple(ids)]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="effect"), _SET_COLUMNS)
