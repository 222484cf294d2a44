"""The profile likelihood of each locus, with intervals that allow for rare alleles and dates."""

from dataclasses import replace

import numpy as np

from genestats.core.checks import Array, counted
from genestats.core.findings import Finding, notice
from genestats.selection.data.series import TimeSeries
from genestats.selection.estimation import dating
from genestats.selection.estimation.search import logit_slopes, search_grid
from genestats.selection.hmm.chain import Chain
from genestats.selection.hmm.model import RARE_START, Model
from genestats.stats.profiles.batch import LIMITS, Profiles, profile

_FEW_COPIES, _RARE = 5, 0.05
_LOWER, _UPPER = LIMITS[: len(LIMITS) // 2], LIMITS[len(LIMITS) // 2 :]


def profiles(
    chain: Chain, data: TimeSeries, bounds: tuple[float, float], rare_start: bool
) -> Profiles:
    """Fit the loci of one chain. With `rare_start`, the table gains that start's statistic.

    Where the first samples show few copies, the uniform start decides too much: it says that the
    allele was once commoner, and so that it fell. The interval then also holds every s that a
    start in proportion to 1 / p(1 - p) accepts.
    """
    model = chain.model
    grid, guess = search_grid(bounds, model), logit_slopes(data, model.ploidy)
    found = profile(lambda s, loci: chain.loglik([model.fitness(s)], loci), grid, guess)
    table = found.table
    if rare_start:
        table["rare_statistic"] = np.nan
        rare = np.flatnonzero(starts_rare(data) & table["estimate"].notna())
        if len(rare) and model.initial in ("uniform", "uniform_counts"):
            weights = replace(model, initial=RARE_START).start_weights

            def curve(s: float, loci: Array) -> Array:
                return chain.by_start([model.fitness(s)], weights, rare[loci])[:, 0].sum(axis=0)

            other = profile(curve, grid, guess[rare]).table.set_axis(rare)
            table.loc[rare, _LOWER] = np.fmin(table.loc[rare, _LOWER], other[_LOWER])
            table.loc[rare, _UPPER] = np.fmax(table.loc[rare, _UPPER], other[_UPPER])
            agree = other["estimate"] * table.loc[rare, "estimate"] > 0
            table.loc[rare, "rare_statistic"] = 2 * (other["loglik"] - other["null_loglik"]) * agree
    if data.generation_sd is not None:
        error = dating.relative_error(data, model)
        limits, estimate = table[LIMITS].to_numpy(), table["estimate"].to_numpy()
        table[LIMITS] = dating.widened(limits, estimate, error, bounds)
    return found


def widening_findings(n_rare: int, data: TimeSeries, model: Model) -> list[Finding]:
    """Say what `profiles` widened."""
    findings = []
    if n_rare:
        message = (
            f"At {counted(n_rare, 'locus', 'loci')} an allele is rare in the first samples, so the "
            "interval and the test also allow for a start that favours rare alleles."
        )
        findings.append(notice("rare_start", message, "adjusted", n=n_rare))
    if data.generation_sd is not None:
        typical = float(np.median(dating.relative_error(data, model)))
        message = f"Widened the intervals for the dates' errors, which add {typical:.1%} of s."
        findings.append(notice("uncertain_dates", message, "adjusted", relative_error=typical))
    return findings


def starts_rare(data: TimeSeries) -> Array:
    """Judge from the samples of the first quarter of each locus's span."""
    time = np.where(data.totals > 0, data.generations[:, None], np.nan)
    first, last = np.fmin.reduce(time), np.fmax.reduce(time)
    n = data.totals * (time <= first + (last - first) / 4)
    lost, gained = data._miscalls()
    copies = ((data.counts * (n > 0) - gained * n) / (1 - lost - gained)).sum(axis=0)
    total = n.sum(axis=0)
    return np.minimum(copies, total - copies) < np.maximum(_FEW_COPIES, _RARE * total)
