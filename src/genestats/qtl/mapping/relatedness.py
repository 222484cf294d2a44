"""Kinship from founder probabilities, and the heritability that it explains."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.alignment import text_labels
from genestats.core.arguments import public
from genestats.core.checks import Array, check_size, listing
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.intervals import IntervalRule, Limits
from genestats.core.results import Estimate
from genestats.qtl.hmm.probabilities import Probabilities, check_probabilities
from genestats.qtl.mapping.inputs import covariance_of, prepare
from genestats.stats import LMMFit, decompose_kinship, fit_lmm
from genestats.stats.linear import column_basis

MAX_ENTRIES = 2_000_000_000
_ONE_SIGMA = float(special.erf(np.sqrt(0.5)))


@public
def kinship(probs: Probabilities, *, loco: bool = False) -> Any:
    """Return the chance that two individuals' alleles at a random position share a founder.

    Every position counts equally, grid points and the X included. The matrix is not centred or
    scaled, so an inbred line has about 1 with itself.

    Parameters
    ----------
    probs
        From `founder_probs`.
    loco
        Leave one chromosome out: return a matrix for each chromosome, made from the others, so
        that the random effect does not absorb the QTL under test (Yang et al. 2014).

    Returns
    -------
    DataFrame, or dict of DataFrames by chromosome

    References
    ----------
    Yang et al. (2014). Nature Genetics 46, 100.

    Examples
    --------
    >>> from genestats.qtl import founder_probs, simulate
    >>> probs = founder_probs(simulate(n=20, n_markers=60, n_chromosomes=3).cross)
    >>> kinship(probs).shape, list(kinship(probs, loco=True))
    ((20, 20), ['1', '2', '3'])
    """
    check_probabilities(probs)
    ids, n_positions = probs.ids, len(probs.positions)
    if loco and len(probs.chromosomes) < 2:
        raise InputError("Leaving one chromosome out needs at least two: use loco=False.")
    entries = len(ids) ** 2 * (len(probs.chromosomes) if loco else 1)
    check_size(entries, MAX_ENTRIES, "kinship entries", "use loco=False, or fewer individuals")
    total, own = np.zeros((len(ids), len(ids))), {}
    for chrom, chromosome in probs._chromosomes.items():
        product, size = _gram(chromosome.values(additive=True))
        total += product
        if loco:
            own[chrom] = product, size
    if not loco:
        return pd.DataFrame(total / n_positions, ids, ids, copy=False)
    matrices = {}
    for chrom, (product, size) in own.items():
        np.subtract(total, product, out=product)
        product /= n_positions - size
        matrices[chrom] = pd.DataFrame(product, ids, ids, copy=False)
    return matrices


def _heritability_limits(fit: "Heritability", level: float) -> Limits:
    """Return each trait's profile limits."""
    ends = pd.DataFrame([fit.heritability_interval(level) for fit in fit._fits.values()])
    ends = ends.set_axis(list(fit._fits)).reindex(fit.estimate.index)
    return ends["lower"], ends["upper"]


class Heritability(Estimate[pd.Series]):
    """The h of the covariance ``variance * (h * 2K + (1 - h) * I)``, by trait.

    Intervals are from the profile likelihood, and `se` is half the width of the 68% one. The
    p-value is against h = 0.

    Attributes
    ----------
    explained
        The share of the variance among these individuals that kinship explains. It differs from h
        because 2K has neither a unit diagonal nor a zero mean.
    variance, loglik, n, status
        As in `genestats.stats.LMMFit` and `Scan`.
    """

    explained: pd.Series
    variance: pd.Series
    loglik: pd.Series
    n: pd.Series
    status: pd.Series
    _fits: dict[Any, LMMFit]
    _interval: IntervalRule = _heritability_limits


@public
def heritability(
    phenotypes: Any, kinship: Any, *, covariates: Any = None, method: str = "reml"
) -> Heritability:
    """Estimate each trait's heritability in the mixed model of `scan`, by "reml" or "ml".

    Returns
    -------
    Heritability
        Each trait's heritability, with a profile interval.

    References
    ----------
    Kang et al. (2008). Genetics 178, 1709.
    """
    if kinship is None or isinstance(kinship, Mapping):
        raise InputError("heritability needs the overall kinship: compute it with loco=False.")
    labelled = isinstance(kinship, pd.DataFrame)
    ids = text_labels(kinship.index if labelled else pd.DataFrame(phenotypes).index)
    covariance, inputs = covariance_of(kinship, ids), prepare(ids, phenotypes, covariates)
    assert covariance is not None
    fits, rows = {}, {}
    for group in inputs.groups:
        block = covariance[np.ix_(group.rows, group.rows)]
        eigen, design = decompose_kinship(block), column_basis(inputs.design.to_numpy()[group.rows])
        spread = (np.trace(block) - block.sum() / len(block)) / (len(block) - 1)
        for trait, y in zip(inputs.traits.columns[group.traits], group.values.T, strict=True):
            fits[trait] = fit = fit_lmm(y, design, eigen, method=method)
            h, (lower, upper) = fit.heritability, fit.heritability_interval(_ONE_SIGMA)
            rows[trait] = {
                "estimate": h,
                "se": (upper - lower) / 2,
                "pvalue": fit.heritability_test().pvalue,
                "explained": h * spread / (h * spread + 1 - h),
                "variance": fit.variance,
                "loglik": fit.loglik,
            }
    table = pd.DataFrame.from_dict(rows, orient="index").reindex(inputs.traits.columns)
    findings = inputs.findings
    if limited := [trait for trait, fit in fits.items() if "heritability_at_limit" in fit.findings]:
        message = f"The heritability of {listing(limited)} is estimated at its limit, 0 or 1."
        findings += [notice("heritability_at_limit", message, traits=limited)]
    return Heritability(
        **dict(table.items()),
        n=inputs.n,
        status=inputs.status,
        method=method.upper(),
        scale="heritability",
        findings=findings,
        _fits=fits,
    )


def _gram(shares: Array) -> tuple[Array, int]:
    flat = shares.reshape(-1, shares.shape[2])
    return flat.T @ flat, len(shares)  # NumPy sees the symmetry, and computes one triangle
