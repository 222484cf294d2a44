"""The Cochran-Mantel-Haenszel test of a change in frequency that replicate populations share."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, as_counts, listing
from genestats.core.errors import InputError
from genestats.selection.data.series import TimeSeries, as_chunks
from genestats.selection.genome.results import LocusTests, run_tests
from genestats.selection.hmm.model import build_model


class _Stratum(NamedTuple):
    before: Array  # rows of the series
    after: Array
    drift: float  # the variance that it adds, over p(1 - p)


@public
def cmh(
    data: TimeSeries | Iterable[TimeSeries],
    *,
    between: Any = None,
    population_size: Any = None,
    ploidy: int = 2,
    continuity: bool = False,
    neutral: Any = None,
) -> LocusTests:
    """Test each locus for a change in frequency, with the replicates as strata.

    The plain test takes read sampling as the only noise, so drift inflates it, and it warns.

    Parameters
    ----------
    data
        A `TimeSeries`, or chunks of one, as from `stream_sync`.
    between
        The two generations to compare. By default each replicate's first and last.
    population_size, ploidy
        As for `loglik`. With a size, the variance includes drift and the series' pool sampling.
    continuity
        Apply Yates's correction to the plain test, as R and PoPoolation2 do.
    neutral
        A mask or ids of the loci on which to measure inflation. By default all.

    Returns
    -------
    LocusTests
        With the mean ``change`` in frequency, Mantel and Haenszel's ``odds_ratio``, and Cochran's
        test that the replicates agree: ``heterogeneity`` and ``heterogeneity_pvalue``.

    References
    ----------
    Mantel and Haenszel (1959). Journal of the National Cancer Institute 22, 719.
    Spitzer, Pelizzola and Futschik (2020). Annals of Applied Statistics 14, 202.

    Examples
    --------
    >>> data = TimeSeries(
    ...     counts=[10, 25, 12, 30], totals=50, generations=[0, 20, 0, 20], replicates=list("aabb")
    ... )
    >>> [round(cmh(data, population_size=size).statistic.item()) for size in (None, 100)]
    [23, 7]
    """
    first, chunks = as_chunks(data)
    corrected = population_size is not None
    if corrected and continuity:
        raise InputError("continuity belongs to the plain test: leave it or population_size out.")
    strata = _strata(first, between, population_size, ploidy)
    test = partial(_test, strata=strata, pooled=corrected, continuity=continuity)
    method = "Cochran-Mantel-Haenszel test" + ", with drift and pools" * corrected
    cause = (
        "The effective size may be smaller than given, or much of the genome may hitchhike."
        if corrected
        else "The plain test ignores drift and pool sampling, which population_size= adds."
    )
    return run_tests(test, chunks, neutral, method, cause)


def _strata(data: TimeSeries, between: Any, population_size: Any, ploidy: int) -> list[_Stratum]:
    if between is not None:
        between = as_counts(between, "between")
        if between.shape != (2,) or between[0] >= between[1]:
            raise InputError("between must be two generations, the earlier first.")
    strata, start = [], int(data.generations[0])
    sizes = np.full(data.generations[-1] - start + 1, np.inf)
    if population_size is not None:
        sizes = build_model(data.generations, population_size=population_size, ploidy=ploidy).sizes
    for rows in data._replicate_rows():
        times = data.generations[rows]
        a, b = map(int, times[[0, -1]] if between is None else between)
        if a == b or a not in times or b not in times:
            who = "The series" if data.replicates is None else f"'{data.replicates[rows[0]]}'"
            raise InputError(
                f"{who} has generation {listing(np.unique(times))}, but the test needs "
                f"{'two' if between is None else f'{a} and {b}'} in every replicate."
            )
        drift = 1 - np.prod(1 - 1 / sizes[a + 1 - start : b + 1 - start])
        strata.append(_Stratum(rows[times == a], rows[times == b], float(drift)))
    return strata


def _sample(data: TimeSeries, rows: Array, pooled: bool) -> tuple[Array, Array, Array]:
    """Return the count, the total, and the variance of their ratio over p(1 - p)."""
    totals = data.totals[rows].astype(float)
    n = totals.sum(axis=0)
    variance = 1 / n
    if pooled and data.pool_chromosomes is not None:
        variance += (totals * (totals - 1) / data.pool_chromosomes[rows, None]).sum(axis=0) / n**2
    return data.counts[rows].sum(axis=0, dtype=float), n, variance


def _test(
    data: TimeSeries, strata: list[_Stratum], pooled: bool, continuity: bool
) -> dict[str, Array]:
    sums = np.zeros((7, data.n_loci))
    for before, after, drift in strata:
        (k0, n0, v0), (k1, n1, v1) = (_sample(data, rows, pooled) for rows in (before, after))
        v1, n = v1 + drift * (1 - v1), n0 + n1
        weight, p = 1 / (v0 + v1), (k0 + k1) / n
        # The divisor makes p(1 - p) unbiased. In the plain test it is (n - 1) / n.
        variance = weight * p * (1 - p) / (1 - (n0**2 * v0 + n1**2 * v1) / n**2)
        score = weight * (k1 / n1 - k0 / n0)
        odds = k1 * (n0 - k0) / n, k0 * (n1 - k1) / n
        terms = score, variance, weight, score**2 / variance, np.ones(len(n)), *odds
        sums += np.where(variance > 0, terms, 0)
    score, variance, weight, separate, used, rising, falling = sums
    heterogeneity = np.where(used > 1, np.maximum(separate - score**2 / variance, 0), np.nan)
    yates = 0.5 * continuity * (np.abs(score) >= 0.5)
    return {
        "change": score / weight,
        "odds_ratio": rising / falling,
        "heterogeneity": heterogeneity,
        "heterogeneity_pvalue": special.chdtrc(used - 1, heterogeneity),
        "statistic": (np.abs(score) - yates) ** 2 / variance,
    }
