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
from genestats.finemap.panel_error import ld_findings
from genestats.finemap.sweeps import credible_sets, fit_effects
from genestats.genetics.ld.checks import mismatch_of
from genestats.genetics.ld.data import check_semidefinite, submatrix
from genestats.genetics.ld.locus import as_locus
from genestats.genetics.ld.read import LDSource
from genestats.genetics.sumstats.read import Statistics

_VARIANTS_CHECKED = 300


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
    panel_size: int | None = None,
    exact_ld: bool = False,
) -> SusieFit:
    """Fine-map a region from its z-scores and LD.

    The trait is a sum of up to `max_signals` effects, each at one variant. Each in turn is fitted
    to what the others leave, with its prior variance by maximum likelihood (Wang, Sarkar,
    Carbonetto and Stephens 2020; Zou, Carbonetto, Wang and Stephens 2022). The causal variants
    must be among those given. `genetics.find_ld_mismatch` is run if a signal looks like a reversed
    sign; run it yourself whenever the LD is from a reference panel.

    A panel's sampling error makes false signals beside a strong one, so the fit allows for it. A
    panel of exactly `n` people is taken to be the study's own, and so exact. The residual variance
    is fixed at 1.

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
    panel_size
        The number of people behind the LD, if it does not know that itself.
    exact_ld
        Take the LD as free of error, as susieR's ``susie_rss`` does.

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
    ids, z = locus.variants.index, locus.shrunk_z
    # Checking all of a large matrix would cost several fits. A fit that goes astray gets that.
    check_semidefinite(submatrix(locus.r, np.sort(np.argsort(-np.abs(z))[:_VARIANTS_CHECKED])))
    size = (
        locus.panel_size
        if panel_size is None
        else check_integer(panel_size, "panel_size", minimum=2)
    )
    in_sample = not exact_ld and size is not None and size == locus.n
    log_prior = _log_prior(
        prior_weights, ids, isinstance(stats, np.ndarray | list | tuple) or is_unlabelled(ids)
    )
    n_effects = min(max_signals, len(z))
    with np.errstate(over="ignore", invalid="ignore"):
        fit = fit_effects(
            z,
            locus.r,
            log_prior,
            locus.n,
            n_effects,
            panel_size=None if exact_ld or in_sample else size,
            max_iterations=max_iterations,
            tolerance=tolerance,
        )
    if not (fit.converged and np.abs(fit.fitted).max() < 3 * np.abs(z).max() + 1):
        check_semidefinite(locus.r)
    effects, fitted = pd.RangeIndex(1, n_effects + 1, name="effect"), fit.fitted
    sets = credible_sets(fit, locus.r, ids, level, min_purity)
    findings = locus.findings
    for effect, lead in zip(sets.index - 1, ids.get_indexer(sets["lead_variant"]), strict=True):
        from_others = fitted[:, lead].sum() - fitted[effect, lead]
        if abs(z[lead]) > 2 and abs(z[lead] + from_others) < abs(z[lead] - from_others) / 2:
            findings = mismatch_of(locus).findings  # the signal may be a reversed sign
            break
    if not exact_ld:
        findings += ld_findings(findings, size, locus.n, float(np.abs(z).max()))
    if not fit.converged:
        message = f"SuSiE did not converge in {max_iterations} sweeps; the LD may not fit."
        findings += [notice("not_converged", message, doubtful=True)]
    if len(sets) == max_signals < len(z) and max_signals > 1:
        message = f"All {max_signals} effects found a signal: raise max_signals, or check the LD."
        findings += [notice("signals_at_limit", message, doubtful=True)]
    return SusieFit(
        pip=pd.Series(fit.pip, ids, name="pip"),
        credible_sets=sets,
        alpha=pd.DataFrame(fit.alpha.T, ids, effects),
        log_bayes_factors=pd.DataFrame(fit.log_factors.T, ids, effects),
        prior_variance=pd.Series(fit.variance, effects),
        z=pd.Series(locus.z, ids, name="z"),
        variants=locus.variants,
        elbo=fit.elbo,
        n=locus.n,
        n_iterations=fit.n_iterations,
        status="ok" if fit.converged else "not_converged",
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
