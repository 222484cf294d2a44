"""Maximum likelihood for s, at one locus or along a genome."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.batch import run_scan, spans
from genestats.core.checks import check_integer, counted
from genestats.core.findings import Finding, Findings, notice
from genestats.selection.data.series import CHUNK_SIZE, TimeSeries, as_chunks, as_series
from genestats.selection.estimation.profiles import profiles, starts_rare, widening_findings
from genestats.selection.estimation.results import ABOUT, SelectionFit, SelectionScan
from genestats.selection.estimation.search import check_bounds
from genestats.selection.genome.ancestry import find_ancestry_change
from genestats.selection.genome.calibration import find_inflation
from genestats.selection.hmm.chain import Chain, groups
from genestats.selection.hmm.model import Model, build_model, find_long_drift
from genestats.stats import qvalues
from genestats.stats.profiles.batch import LIMITS, ProfileLimits

S_BOUNDS = (-0.5, 1.0)

_FITTED = ["estimate", "se", "loglik", "null_loglik", "status", "n", *LIMITS]
_WHY_INFLATED = (
    "The effective size may be smaller than given, ancestry may change by migration, or much of "
    "the genome may hitchhike."
)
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
    rare_start: bool = True,
) -> Any:
    """Estimate s by maximum likelihood, with a profile interval and a likelihood-ratio test.

    The model and the other parameters are those of `loglik`.

    Parameters
    ----------
    counts, totals, generations
        One locus, or samples x loci. A `TimeSeries` replaces all three.
    s_bounds
        The range to search, which includes 0. The default runs from halving fitness to doubling it.
    rare_start
        Where an allele is rare in the first samples, a uniform start makes it seem to fall. The
        interval then also holds each s that a start in proportion to 1 / p(1 - p) accepts, and the
        test takes the smaller statistic. False gives the uniform start's alone.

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
    (0.142, [0.04, 0.29])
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
        return scan(data, s_bounds=s_bounds, rare_start=rare_start, **options)
    model = build_model(data.generations, **options)
    return _fit_one(data, model, check_bounds(s_bounds, model), rare_start)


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
    rare_start: bool = True,
    neutral: Any = None,
    chunk_size: int = CHUNK_SIZE,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> SelectionScan:
    """Fit every locus as `fit` does, in chunks, and add q-values.

    Parameters
    ----------
    data
        A `TimeSeries`, or chunks of one, as from `stream_sync` and `stream_vcf`.
    neutral
        A mask or ids of the loci on which to measure inflation. By default all.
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
    first, parts = as_chunks(data)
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
    sample = first._take(slice(0, CHUNK_SIZE))
    findings = find_long_drift(sample, model) + find_ancestry_change(first)

    def cut() -> Iterator[TimeSeries]:
        for part in parts:
            findings.extend(part.findings)
            yield from (part._take(span) for span in spans(part.n_loci, chunk_size))

    chunks = list(cut()) if isinstance(data, list | TimeSeries) else cut()
    if checkpoint is not None and isinstance(chunks, list):  # an older checkpoint may still hold
        rare_start = rare_start and any(starts_rare(chunk).any() for chunk in chunks)
    table = run_scan(
        _scan_chunk, chunks, (model, bounds, True) if rare_start else (model, bounds),
        executor=executor, checkpoint=checkpoint, revision=2 if rare_start else 1,
        label="Scanning for selection",
    )  # fmt: skip
    other = table.pop("rare_statistic").to_numpy() if rare_start else np.nan
    findings += widening_findings(int(np.isfinite(other).sum()), sample, model)
    for status, n in table["status"].value_counts().drop("ok", errors="ignore").items():
        code, problem = _TROUBLES[status]
        message = f"At {counted(n, 'locus', 'loci')}, {problem.format(*bounds)}."
        findings.append(notice(code, message, doubtful=2 * n > len(table), n=n))
    statistic = np.fmin(2 * (table["loglik"] - table["null_loglik"]), other).clip(lower=0)
    statistic = statistic.where(table["estimate"].notna()).rename("statistic")
    pvalue = special.chdtrc(1, statistic).rename("pvalue")
    inflation, inflated = find_inflation(statistic, neutral, _WHY_INFLATED)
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
        inflation=inflation,
        findings=Findings(findings + inflated),
        _interval=ProfileLimits(table[LIMITS].to_numpy()),
    )


def _scan_chunk(data: TimeSeries, shared: tuple[Any, ...]) -> pd.DataFrame:
    model, bounds, *rare_start = shared
    parts = [
        profiles(chain, data._take(loci), bounds, any(rare_start)).table.set_axis(loci)
        for loci, chain in groups(data, model)
    ]
    table = pd.concat(parts).sort_index()
    table["n"] = data.totals.sum(axis=0, dtype=np.int64)
    table["effect_allele_frequency"] = data.counts.sum(axis=0, dtype=np.int64) / table["n"]
    described = data.variants.drop(columns=table.columns, errors="ignore")
    return pd.concat([described, table.set_axis(described.index)], axis=1)


def _fit_one(
    data: TimeSeries, model: Model, bounds: tuple[float, float], rare_start: bool
) -> SelectionFit:
    _, chain = next(groups(data, model))
    table, points = profiles(chain, data, bounds, rare_start)
    row = table.iloc[0]
    estimate, se, top = (float(row[name]) for name in ("estimate", "se", "loglik"))
    if row["status"] == "ok" and se > 0:
        estimate, se, top = _polish(chain, estimate, se, top, bounds)
    other = row.get("rare_statistic", np.nan)
    statistic = float(np.fmin(2 * (top - float(row["null_loglik"])), other))
    statistic = max(statistic, 0.0) if np.isfinite(estimate) else np.nan
    findings = data.findings + find_long_drift(data, model) + find_ancestry_change(data)
    findings += widening_findings(int(np.isfinite(other)), data, model)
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
        findings=findings + _doubts(row, data, bounds),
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
