"""Choosing instruments, and undoing the winner's curse that the choice brings."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, check_level, check_unique, counted, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.genetics.ld.clumping import independent
from genestats.genetics.sumstats.read import Statistics
from genestats.mr.data import MRData
from genestats.mr.harmonisation import as_exposures
from genestats.stats.tails import z_from_neg_log10

INDEPENDENT_R2 = 0.1


@public
def select_instruments(
    data: MRData,
    *,
    threshold: float = 5e-8,
    r2: float | None = None,
    screening: Mapping[str, Statistics] | Statistics | None = None,
) -> MRData:
    """Keep the variants whose marginal p-value passes a threshold for any exposure.

    Effects that were selected for their size are too large. To avoid that, harmonise the effects
    of a holdout sample, and pass the statistics of a separate sample as `screening`: only their
    p-values are used. Without a holdout sample, see `correct_winners_curse`.

    Parameters
    ----------
    data
        From `harmonise`.
    threshold
        The p-value to pass.
    r2
        Also clump: keep the most significant variant, then the next whose r squared with each kept
        one is at most this, and so on.
    screening
        By exposure, the statistics to select on, matched by variant id.

    Returns
    -------
    MRData
        The instruments.

    Examples
    --------
    >>> se = [0.01, 0.01]
    >>> len(select_instruments(MRData(beta_x=[0.2, 0.02], se_x=se, beta_y=[0, 0], se_y=se)))
    1
    """
    cutoff = -np.log10(check_level(threshold, "threshold"))
    heights = data.neg_log10_pvalue_x if screening is None else _screened(data, screening)
    best = heights.max(axis=1)
    kept = np.flatnonzero(best > cutoff)
    if not len(kept):
        raise no_instruments(threshold, best.max())
    sample = "" if screening is None else " in the screening sample"
    message = (
        f"Kept {counted(len(kept), 'variant')} of {len(data):,} with p < {threshold:g}{sample}"
    )
    data, best = data._take(kept, step=f"p not under {threshold:g}"), best[kept]
    kept = np.arange(len(data))
    if r2 is not None:
        if data.ld is None:
            raise InputError("Clumping by r2 needs LD: pass ld= to harmonise.")
        order = np.lexsort([data.variants.index.to_numpy(str), -best])
        kept = np.sort(independent(data.ld, order, r2))
        message += f", and {len(kept):,} of them after clumping at r squared {r2:g}"
    findings = [notice("instruments", f"{message}.", "dropped", n=len(kept), threshold=threshold)]
    marginal = int(only_just_passed(best[kept], threshold).sum())
    if screening is None and marginal:
        message = (
            f"{counted(marginal, 'instrument')} passed the threshold by under two standard errors, "
            "in the sample that gives their effects: the winner's curse inflates those."
        )
        findings.append(notice("winners_curse", message, n=marginal))
    return data._take(kept, *findings, step="in LD with a stronger instrument")


@public
def correct_winners_curse(data: MRData, *, threshold: float = 5e-8) -> MRData:
    """Shrink exposure effects that were selected in the same sample, by conditional likelihood.

    A selected z-score is normal, truncated to beyond the threshold. Each is replaced by the mean
    of its normalised conditional likelihood (Ghosh, Zou and Wright 2008), which is steadier than
    the maximum, and its standard error by that likelihood's spread. A variant that passes for two
    exposures is left alone, since either would have been selected without the other.

    Parameters
    ----------
    data
        Independent variants, each of which passed `threshold`. A holdout sample is the remedy for
        correlated ones.
    threshold
        The p-value by which they were selected.

    Returns
    -------
    MRData
        The data, with the shrunken effects and their errors.

    References
    ----------
    Ghosh, Zou and Wright (2008). American Journal of Human Genetics 82, 1064.

    Examples
    --------
    >>> data = MRData(beta_x=[0.06, 0.2], se_x=[0.01, 0.01], beta_y=[0, 0], se_y=[0.1, 0.1])
    >>> correct_winners_curse(data).beta_x.round(3).ravel()
    array([0.039, 0.2  ])
    """
    check_independent(data, "The conditional likelihood")
    cutoff = -np.log10(check_level(threshold, "threshold"))
    passed = data.neg_log10_pvalue_x > cutoff
    if not passed.any(axis=1).all():
        failed = listing(data.variants.index[~passed.any(axis=1)])
        raise InputError(
            f"{failed} did not pass p < {threshold:g}: give the threshold that selected them, "
            "or call select_instruments first."
        )
    cursed = passed & (passed.sum(axis=1) == 1)[:, None]
    limit, z = float(z_from_neg_log10(cutoff)), (data.beta_x / data.se_x)[cursed]
    mean, spread = _conditional_moments(np.maximum(np.abs(z), limit), limit)
    beta, se = data.beta_x.copy(), data.se_x.copy()
    beta[cursed] *= mean / np.maximum(np.abs(z), limit)
    se[cursed] *= spread
    shrinkage = 1 - beta[cursed] / data.beta_x[cursed]
    message = (
        f"Shrank {counted(int(np.sum(shrinkage > 0.01)), 'exposure effect')} for the winner's "
        f"curse, by up to {shrinkage.max(initial=0):.0%}."
    )
    return data._with(notice("winners_curse_corrected", message, "adjusted"), beta_x=beta, se_x=se)


def no_instruments(threshold: float, best: float) -> EstimationError:
    """Describe an exposure whose largest -log10 p, `best`, does not pass."""
    return EstimationError(
        f"No variant has p < {threshold:g} for any exposure; the smallest p-value is "
        f"{10.0**-best:.2g}. Raise the threshold, and use confidence_sets."
    )


def only_just_passed(neg_log10_pvalue: Array, threshold: float) -> Array:
    """Mark the variants within two standard errors of the threshold."""
    return z_from_neg_log10(neg_log10_pvalue) < z_from_neg_log10(-np.log10(threshold)) + 2


def is_independent(data: MRData) -> bool:
    """Say whether no two variants are in notable LD."""
    return data.ld is None or bool((np.triu(data.ld, 1) ** 2).max() <= INDEPENDENT_R2 + 1e-12)


def check_independent(data: MRData, method: str) -> None:
    """Refuse variants in LD, for a method that cannot allow for it."""
    if not is_independent(data):
        r2 = np.triu(data.ld, 1) ** 2
        pair = data.variants.index[list(np.unravel_index(r2.argmax(), r2.shape))]
        raise EstimationError(
            f"{method} needs independent variants, but '{pair[0]}' and '{pair[1]}' have r squared "
            f"{r2.max():.2f}: clump them with select_instruments(data, r2=0.01)."
        )


def _screened(data: MRData, screening: Mapping[str, Statistics] | Statistics) -> Array:
    tables = as_exposures(screening)
    if isinstance(screening, Mapping) and set(tables) != set(data.exposures):
        raise InputError(f"screening must name {listing(data.exposures)}, not {listing(tables)}.")
    if len(tables) != len(data.exposures):
        raise InputError(f"screening needs a table for each of {listing(data.exposures)}.")
    ids, columns = data.variants.index.astype(str), []
    for name, stats in tables.items():
        table = stats.table[stats.table["variant_id"].isin(ids)]
        if table.empty:
            raise InputError(f"The screening table of {name} shares no variants with the data.")
        known = check_unique(table["variant_id"], f"Variant ids in the screening table of {name}")
        columns.append(pd.Series(table["neg_log10_pvalue"].to_numpy(float), known).reindex(ids))
    return np.nan_to_num(np.column_stack(columns))


def _conditional_moments(z: Array, limit: float) -> tuple[Array, Array]:
    """Return the mean and spread of the likelihood of z's expectation, given |z| > limit."""
    offsets = np.linspace(-limit - 7, 7, 401)
    means = z[:, None] + offsets
    selected = np.logaddexp(special.log_ndtr(means - limit), special.log_ndtr(-means - limit))
    weights = special.softmax(-(offsets**2) / 2 - selected, axis=1)
    shift = weights @ offsets
    return z + shift, np.sqrt(weights @ offsets**2 - shift**2)
