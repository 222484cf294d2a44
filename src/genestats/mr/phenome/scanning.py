"""The scan, and its fit of one region by any method."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.batch import run_scan, spans
from genestats.core.checks import check_choice, check_integer, check_level, counted, listing, reject
from genestats.core.errors import (
    EstimationError,
    GenestatsError,
    InputError,
    SizeLimitError,
)
from genestats.core.executors import Reused
from genestats.core.findings import Finding, Findings, notice, quietly
from genestats.core.plotting import Axes, volcano
from genestats.core.results import Result
from genestats.genetics.alleles import PALINDROMIC_RULES, orient, signs_of
from genestats.genetics.matching import match_variants
from genestats.genetics.sumstats.checks import find_pvalue_mismatch
from genestats.genetics.sumstats.data import COLUMNS, SummaryStats
from genestats.genetics.sumstats.read import Statistics, as_sumstats, read_sumstats
from genestats.mr.choice import fit
from genestats.mr.data import MRData
from genestats.mr.estimators.constrained import constrained_ml
from genestats.mr.estimators.debiased import debiased_ivw
from genestats.mr.estimators.likelihood import gmm, max_likelihood, pc_gmm
from genestats.mr.estimators.linear import egger, ivw
from genestats.mr.estimators.median import multivariable_median, weighted_median
from genestats.mr.estimators.plurality import contamination_mixture, weighted_mode
from genestats.mr.estimators.results import MRFit
from genestats.mr.harmonisation import harmonise, lost_findings
from genestats.mr.instruments import select_instruments
from genestats.mr.phenome.plain_ivw import PlainRegions
from genestats.mr.phenome.regions import Region, RegionReader, ids_of, with_rows
from genestats.mr.pleiotropy import robust_ivw
from genestats.stats.multiple_testing import qvalues

METHODS: dict[str, Callable[..., MRFit]] = {
    method.__name__: method  # type: ignore[misc]
    for method in (
        *(ivw, egger, max_likelihood, gmm, pc_gmm, robust_ivw, weighted_median, weighted_mode),
        *(debiased_ivw, contamination_mixture, constrained_ml, multivariable_median),
    )
} | {"auto": fit}
_NUMBERS = ["estimate", "se", "lower", "upper", "pvalue", "conditional_f", "n", "q", "q_pvalue"]
_COLUMNS = ["region", "outcome", "exposure", *_NUMBERS, "status", "doubts", "message"]
_CACHED_SUBSETS = 8


class MRScan(Result):
    """The fits of a scan.

    Attributes
    ----------
    table
        A row for each region, outcome and exposure, with the columns of `MRFit.to_frame`, ``n``,
        ``q``, ``q_pvalue``, and ``qvalue`` over all rows. ``status`` is "ok", "not_converged",
        "not_identified", "too_large" or "bad_input", and ``message`` says why. ``doubts`` lists
        the codes of the row's doubtful findings.
    method
        The estimator.
    """

    table: pd.DataFrame
    method: str

    def plot(self, ax: Axes | None = None, *, fdr: float = 0.05) -> Axes:
        """Draw each estimate against its significance."""
        rows = self.table[self.table["status"] == "ok"]
        return volcano(
            rows["estimate"], rows["pvalue"], rows["qvalue"] < check_level(fdr, "fdr"), ax
        )


@public
def scan(
    regions: Mapping[str, Region] | Region,
    outcomes: Mapping[str, Statistics] | Statistics,
    *,
    method: str = "ivw",
    threshold: float | None = 5e-8,
    r2: float | None = None,
    palindromic: str = "infer",
    chunk_size: int = 200,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> MRScan:
    """Fit every region against every outcome. One failure never spoils the other rows.

    A region's instruments are harmonised and selected once, without regard to the outcomes. The
    outcomes that have the same instruments then share the LD's factorisation and the conditional F.

    Parameters
    ----------
    regions
        By name, or just one.
    outcomes
        By name, or one table with a column ``trait``. They may be genome-wide.
    method
        The name of an estimator, such as "pc_gmm", or "auto" for `fit`. IVW with one exposure in a
        region is by far the fastest; refit its hits, and the rows with doubts.
    threshold, r2
        As in `select_instruments`. With ``threshold=None`` all variants are used.
    palindromic
        As in `harmonise`.
    chunk_size, executor, checkpoint
        The fits per task, where to run the tasks, and a folder to resume from.

    Returns
    -------
    MRScan
        A row for each region, outcome and exposure, with its status.

    References
    ----------
    Burgess, Dudbridge and Thompson (2016). Statistics in Medicine 35, 1880.

    Examples
    --------
    >>> from genestats.mr import simulate
    >>> data = simulate(effects=[0.3])
    >>> region = Region({"x1": data.sumstats("x1")}, data.ld_matrix())
    >>> scan({"locus": region}, {"y": data.sumstats("outcome")}).table["status"].tolist()
    ['ok']
    """
    check_choice(method, METHODS, "method")
    check_choice(palindromic, PALINDROMIC_RULES, "palindromic")
    for name, value in (("threshold", threshold), ("r2", r2)):
        check_level(0.5 if value is None else value, name)
    if threshold is None and r2 is not None:
        raise InputError("Clumping by r2 needs a threshold.")
    regions = {"region": regions} if isinstance(regions, Region) else regions
    if not (
        isinstance(regions, Mapping)
        and regions
        and all(isinstance(r, Region) for r in regions.values())
    ):
        raise InputError("regions must be a Region, or a mapping from names to Regions.")
    traits = _as_outcomes(outcomes)
    options = {"method": method, "threshold": threshold, "r2": r2, "palindromic": palindromic}
    chunks = _chunks(
        regions, traits, RegionReader(threshold), check_integer(chunk_size, "chunk_size")
    )
    noticed: list[Finding] = []
    running = {"executor": executor, "checkpoint": checkpoint, "findings": noticed}
    table = run_scan(_fit_chunk, chunks, options, label="MR", revision=2, **running)
    table = table.reset_index(drop=True)
    usable = table["pvalue"].where(table["status"] == "ok")
    table.insert(table.columns.get_loc("pvalue") + 1, "qvalue", qvalues(usable))
    findings = Findings(noticed)
    if len(failed := table[table["status"] != "ok"]):
        message = (
            f"{counted(len(failed), 'row')} of {len(table):,} have no sound estimate "
            f"({listing(failed['status'].unique())}): see the column message."
        )
        findings += [notice("failed_fits", message, doubtful=True, n=len(failed))]
    if n_doubtful := int((table["doubts"] != "").sum()):
        message = f"{counted(n_doubtful, 'row')} have doubtful findings: see the column doubts."
        findings += [notice("doubtful_fits", message, doubtful=True, n=n_doubtful)]
    return MRScan(table=table, method=method, findings=findings)


def _as_outcomes(outcomes: Mapping[str, Statistics] | Statistics) -> dict[str, SummaryStats]:
    if isinstance(outcomes, Mapping):
        if not outcomes:
            raise InputError("outcomes is empty: give at least one.")
        return {str(n): as_sumstats(o, f"The table for {n}", n) for n, o in outcomes.items()}
    stats = outcomes if isinstance(outcomes, SummaryStats) else read_sumstats(outcomes)
    if not stats.traits:
        return {"outcome": stats}
    groups = stats.table.groupby("trait", sort=False, observed=True)
    return {str(name): _cut(stats, table) for name, table in groups}


def _cut(stats: SummaryStats, table: pd.DataFrame) -> SummaryStats:
    table = table[[column for column in COLUMNS if column in table]]
    return with_rows(replace(stats, table=table[:0], findings=Findings()), table)


def _chunks(
    regions: Mapping[str, Region],
    outcomes: Mapping[str, SummaryStats],
    reader: RegionReader,
    size: int,
) -> Iterator[tuple[Any, dict[str, SummaryStats]]]:
    """Yield some regions by name, with some outcomes cut down to their variants."""
    labels, names, blocks = list(regions), list(outcomes), spans(len(outcomes), size)
    ids = {name: pd.Index(stats.table["variant_id"]) for name, stats in outcomes.items()}
    for span in spans(len(labels), max(size // len(names), 1)):
        read = reader.read([regions[label] for label in labels[span]])
        wanted = pd.unique(
            np.concatenate([[], *(ids_of(r) for r in read if isinstance(r, Region))])
        )
        named = dict(zip(map(str, labels[span]), read, strict=True))
        shared = Reused(named) if len(blocks) > 1 else named
        for block in blocks:
            parts = {}
            for name in names[block]:
                at = ids[name].get_indexer_for(wanted)
                parts[name] = _cut(outcomes[name], outcomes[name].table.iloc[at[at >= 0]])
            yield shared, parts


@quietly()
def _fit_chunk(chunk: tuple[dict[str, Any], dict[str, SummaryStats]], options: Any) -> pd.DataFrame:
    regions, outcomes = chunk
    plain = PlainRegions(
        dict(enumerate(regions.values())) if options["method"] == "ivw" else {}, options
    )
    done = {name: plain.fit(outcome) for name, outcome in outcomes.items()}
    rows: list[dict[str, Any]] = []
    for at, (label, region) in enumerate(regions.items()):
        exposures = [""] if isinstance(region, str) else list(region.exposures)
        instruments = cache(partial(_prepare, region, options))
        for name, outcome in outcomes.items():
            try:
                if at in done[name]:
                    results = [done[name][at] | {"exposure": exposures[0]}]
                elif isinstance(shared := instruments(), GenestatsError):
                    raise shared
                else:
                    results = _rows(METHODS[options["method"]](shared.with_outcome(name, outcome)))
            except GenestatsError as error:
                kinds = {EstimationError: "not_identified", SizeLimitError: "too_large"}
                failure = {"status": kinds.get(type(error), "bad_input"), "message": str(error)}
                results = [{"exposure": exposure, "doubts": ""} | failure for exposure in exposures]
            rows += [{"region": label, "outcome": name} | result for result in results]
    return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_NUMBERS, float))


def _prepare(region: Region | str, options: Mapping[str, Any]) -> "_Instruments | GenestatsError":
    try:
        return InputError(region) if isinstance(region, str) else _Instruments(region, options)
    except GenestatsError as error:
        return error


def _rows(result: MRFit) -> list[dict[str, Any]]:
    doubts = ",".join(dict.fromkeys(f.code for f in result.findings if f.doubtful))
    common = {name: getattr(result, name) for name in ("n", "q", "q_pvalue", "status")}
    common |= {"doubts": doubts, "message": ""}
    return [
        {"exposure": name, **row, **common}
        for name, row in result.to_frame().to_dict("index").items()
    ]


class _Instruments:
    """A region's selected instruments, to which one outcome after another is aligned."""

    def __init__(self, region: Any, options: Mapping[str, Any]) -> None:
        self._palindromic = options["palindromic"]
        first = next(iter(region.exposures.values()))
        data = harmonise(
            region.exposures,
            first,  # a stand-in, which adds no variants and no conflicts
            region.ld,
            palindromic=self._palindromic,
            exposure_correlation=region.exposure_correlation,
        )
        if options["threshold"] is not None:
            data = select_instruments(data, threshold=options["threshold"], r2=options["r2"])
        sources = [*region.exposures.values(), region.ld]
        self._build = next((s.build for s in sources if s is not None and s.build), None)
        self._data, self._variants = data, data.variants.reset_index()
        self._subsets: dict[bytes, MRData] = {}

    def with_outcome(self, name: str, outcome: SummaryStats) -> MRData:
        """Return the instruments that the outcome has, sharing their factorisation."""
        if "effect_allele" not in outcome.table:
            raise InputError(f"{name} has no effect alleles, so its signs cannot be aligned.")
        tables = {"the instruments": self._variants, name: outcome.table}
        rows = match_variants(tables, builds={"the region": self._build, name: outcome.build})[2]
        at, table = rows["the instruments"], outcome.table.iloc[rows[name]]
        signs = signs_of(orient(self._variants.iloc[at], table, self._palindromic))
        at, table, signs = at[signs != 0], table[signs != 0], signs[signs != 0]
        if at.tobytes() not in self._subsets:
            if len(self._subsets) >= _CACHED_SUBSETS:
                self._subsets.popitem()
            self._subsets[at.tobytes()] = self._data._take(at)
        se = table["se"].set_axis(table["variant_id"])
        reject(se <= 0, se, f"The se of {name}", "a standard error must be above zero")
        return self._subsets[at.tobytes()]._with(
            *lost_findings(len(self._data), len(at)),
            *find_pvalue_mismatch(SummaryStats(table=table), name=name).findings,
            beta_y=table["beta"].to_numpy() * signs,
            se_y=se.to_numpy(),
            n_y=table.reindex(columns=["n"])["n"].to_numpy(float, na_value=np.nan),
            outcome=name,
            scale=outcome.scale,
        )
