"""Maximum likelihood for s, at one locus or along a genome."""

from collections.abc import Iterable, Iterator
from itertools import chain as joined
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.batch import run_scan, spans
from genestats.core.checks import Array, check_integer, counted
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.selection.data.series import CHUNK_SIZE, TimeSeries, as_series
from genestats.selection.estimation.results import ABOUT, SelectionFit, SelectionScan
from genestats.selection.estimation.search import check_bounds, logit_slopes, search_grid
from genestats.selection.hmm.chain import Chain, groups
from genestats.selection.hmm.model import Model, build_model, find_long_drift
from genestats.stats import qvalues
from genestats.stats.profiles.batch import LIMITS, ProfileLimits, Profiles, profile

S_BOUNDS = (-0.5, 1.0)

_FITTED = ["estimate", "se", "loglik", "null_loglik", "status", "n", *LIMITS]
_TROUBLES = {
    "flat": (
        "flat_likelihood",
        "the likelihood is flat: the data cannot reject any s from {0:g} to {1:g}",
    ),
    "at_bound": (
        "estimate_on_bound",
        "the likelihood is highest at an end of the range {0:g} to {1:g}, as when an allele is "
        "lost or fixed; trust only the other end of the interval, or widen s_bounds",
    ),
    "impossible": (
        "zero_likelihood",
        "the data have no likelihood at any s; check the start, the population size and the "
        "error rate, which may need to be above zero",
    ),
    "not_converged": ("not_converged", "the likelihood is too rough for its maximum to be sure"),
}


@public
def fit(
    counts: Any,
    totals: Any = None,
    generations: Any = None,
    *,
    population_size: Any,
    ploidy: int,
    dominance: float = 0.5,
    error_rate: Any = None,
    pool_chromosomes: Any = None,
    mutation_rate: Any = 0.0,
    start_generation: int | None = None,
    initial: str | float = "uniform",
    method: str = "auto",
    s_bounds: tuple[float, float] = S_BOUNDS,
) -> Any:
    """Estimate s by maximum likelihood, with a profile interval and a likelihood-ratio test.

    The model and the other parameters are those of `loglik`.

    Parameters
    ----------
    counts, totals, generations
        One locus, or samples x loci. A `TimeSeries` replaces all three.
    s_bounds
        The range to search, which includes 0. The default runs from halving fitness to doubling it.

    Returns
    -------
    SelectionFit or SelectionScan
        The first for a vector of counts or a `TimeSeries` of one locus.

    References
    ----------
    Bollback, York and Nielsen (2008). Genetics 179, 497.

    Examples
    --------
    >>> result = fit([4, 9, 16], 20, [0, 10, 20], population_size=200, ploidy=1)
    >>> round(result.estimate, 3), [round(end, 2) for end in result.conf_int()]
    (0.142, [0.04, 0.27])
    """
    sampling = {"error_rate": error_rate, "pool_chromosomes": pool_chromosomes}
    data = as_series(counts, totals, generations, **sampling)
    options: dict[str, Any] = {
        "population_size": population_size,
        "ploidy": ploidy,
        "dominance": dominance,
        "mutation_rate": mutation_rate,
        "start_generation": start_generation,
        "initial": initial,
        "method": method,
    }
    if data.n_loci > 1 or np.ndim(counts) == 2:
        return scan(data, s_bounds=s_bounds, **options)
    model = build_model(data.generations, **options)
    return _fit_one(data, model, check_bounds(s_bounds, model))


@public
def scan(
    data: TimeSeries | Iterable[TimeSeries],
    *,
    population_size: Any,
    ploidy: int,
    dominance: float = 0.5,
    mutation_rate: Any = 0.0,
    start_generation: int | None = None,
    initial: str | float = "uniform",
    method: str = "auto",
    s_bounds: tuple[float, float] = S_BOUNDS,
    chunk_size: int = CHUNK_SIZE,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> SelectionScan:
    """Fit every locus as `fit` does, in chunks, and add q-values.

    Parameters
    ----------
    data
        A `TimeSeries`, or chunks of one, as from `stream_sync` and `stream_vcf`.
    chunk_size
        The most loci in one task.
    executor
        A ``concurrent.futures.Executor`` or a Dask client.
    checkpoint
        A folder for finished chunks, from which the same call resumes.

    Returns
    -------
    SelectionScan
        Each locus's estimate, interval, test and status.

    References
    ----------
    Bollback, York and Nielsen (2008). Genetics 179, 497.

    Examples
    --------
    >>> from genestats.selection import simulate
    >>> model = {"population_size": 5000, "ploidy": 2}
    >>> data = simulate(s=[0, 0, 0.1], generations=[0, 20, 40], totals=100, initial=0.3, **model)
    >>> (scan(data, **model).qvalue < 0.05).tolist()
    [False, False, True]
    """
    chunk_size = check_integer(chunk_size, "chunk_size")
    if isinstance(data, TimeSeries) or not isinstance(data, Iterable):
        data = [data]
    parts = iter(data)
    first = _check_part(next(parts, None), None)
    model = build_model(
        first.generations,
        population_size=population_size,
        ploidy=ploidy,
        dominance=dominance,
        mutation_rate=mutation_rate,
        start_generation=start_generation,
        initial=initial,
        method=method,
    )
    bounds = check_bounds(s_bounds, model)
    findings = find_long_drift(first._take(slice(0, CHUNK_SIZE)), model)

    def cut() -> Iterator[TimeSeries]:
        for part in joined([first], parts):
            findings.extend(_check_part(part, first).findings)
            yield from (part._take(span) for span in spans(part.n_loci, chunk_size))

    chunks = list(cut()) if isinstance(data, list) else cut()
    table = run_scan(
        _scan_chunk, chunks, (model, bounds), executor=executor, checkpoint=checkpoint,
        label="Scanning for selection",
    )  # fmt: skip
    for status, n in table["status"].value_counts().drop("ok", errors="ignore").items():
        code, problem = _TROUBLES[status]
        message = f"At {counted(n, 'locus', 'loci')}, {problem.format(*bounds)}."
        findings.append(notice(code, message, doubtful=2 * n > len(table), n=n))
    statistic = (2 * (table["loglik"] - table["null_loglik"])).clip(lower=0)
    statistic = statistic.where(table["estimate"].notna()).rename("statistic")
    pvalue = special.chdtrc(1, statistic).rename("pvalue")
    return SelectionScan(
        **{name: table[name] for name in _FITTED if name not in LIMITS},
        **ABOUT,  # type: ignore[arg-type]
        pvalue=pvalue,
        qvalue=qvalues(pvalue),
        statistic=statistic,
        s_per_copy=model.per_copy(table["estimate"]).rename("s_per_copy"),
        scheme=model.scheme,
        approximation=model.approximation,
        variants=table.drop(columns=_FITTED),
        findings=Findings(findings),
        _interval=ProfileLimits(table[LIMITS].to_numpy()),
    )


def _check_part(part: Any, first: TimeSeries | None) -> TimeSeries:
    if not isinstance(part, TimeSeries):
        raise InputError(
            f"scan takes a TimeSeries or chunks of one, not {type(part).__name__}: "
            "read a file with read_counts, stream_sync or stream_vcf, or pass arrays to fit."
        )
    if first is not None and not np.array_equal(part.generations, first.generations):
        raise InputError("The chunks of a scan must all have the same generations.")
    return part


def _profiles(chain: Chain, data: TimeSeries, bounds: tuple[float, float]) -> Profiles:
    def curve(s: float, loci: Array) -> Array:
        return chain.loglik([chain.model.fitness(s)], loci)

    return profile(curve, search_grid(bounds, chain.model), logit_slopes(data, chain.model.ploidy))


def _scan_chunk(data: TimeSeries, shared: tuple[Model, tuple[float, float]]) -> pd.DataFrame:
    model, bounds = shared
    parts = [
        _profiles(chain, data._take(loci), bounds).table.set_axis(loci)
        for loci, chain in groups(data, model)
    ]
    table = pd.concat(parts).sort_index()
    table["n"] = data.totals.sum(axis=0, dtype=np.int64)
    table["effect_allele_frequency"] = data.counts.sum(axis=0, dtype=np.int64) / table["n"]
    described = data.variants.drop(columns=table.columns, errors="ignore")
    return pd.concat([described, table.set_axis(described.index)], axis=1)


def _fit_one(data: TimeSeries, model: Model, bounds: tuple[float, float]) -> SelectionFit:
    _, chain = next(groups(data, model))
    table, points = _profiles(chain, data, bounds)
    row = table.iloc[0]
    estimate, se, top = (float(row[name]) for name in ("estimate", "se", "loglik"))
    if row["status"] == "ok" and se > 0:
        estimate, se, top = _polish(chain, estimate, se, top, bounds)
    statistic = max(2 * (top - float(row["null_loglik"])), 0.0) if np.isfinite(estimate) else np.nan
    allele = data.variants["effect_allele"].iloc[0] if "effect_allele" in data.variants else None
    return SelectionFit(
        **ABOUT,  # type: ignore[arg-type]
        estimate=estimate,
        se=se,
        pvalue=float(special.chdtrc(1, statistic)),
        effect_allele=allele if isinstance(allele, str) else None,
        s_per_copy=float(model.per_copy(estimate)),
        scheme=model.scheme,
        approximation=model.approximation,
        loglik=top,
        null_loglik=float(row["null_loglik"]),
        statistic=statistic,
        status=row["status"],
        n=int(data.totals.sum()),
        profile=points,
        findings=data.findings + find_long_drift(data, model) + _doubts(row, data, bounds),
        _interval=ProfileLimits(row[LIMITS].to_numpy(float)),
        _data=data,
        _chain=chain,
        _range=bounds,
    )


def _polish(
    chain: Chain, s: float, se: float, top: float, bounds: tuple[float, float]
) -> tuple[float, float, float]:
    """Take one Newton step on the likelihood itself, from the maximum of its interpolant."""
    h = min(0.02 * se, s - bounds[0], bounds[1] - s)
    below, at, above = (chain.loglik([chain.model.fitness(x)])[0] for x in (s - h, s, s + h))
    bend, rise = 2 * at - below - above, (above - below) / 2
    if not abs(rise) < 5 * bend:
        return s, se, top
    moved = float(np.clip(s + h * rise / bend, *bounds))
    return moved, float(h / np.sqrt(bend)), float(at + rise**2 / bend / 2)


def _doubts(row: pd.Series, data: TimeSeries, bounds: tuple[float, float]) -> list[Finding]:
    name = data.variants.index[0]
    where = f"At {name}" if isinstance(name, str) else "At this locus"
    if row["status"] != "ok":
        code, problem = _TROUBLES[row["status"]]
        return [notice(code, f"{where}, {problem.format(*bounds)}.", doubtful=True)]
    if open_ends := [
        end for end in bounds if end and end in (row["lower_0.95"], row["upper_0.95"])
    ]:
        message = f"{where}, the 95% interval stops at the bound {open_ends[0]:g}: widen s_bounds."
        return [notice("interval_on_bound", message, doubtful=True, bound=open_ends[0])]
    return []
