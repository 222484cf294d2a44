"""From the calls of dated individuals, in any format, to counts through time."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.core.atomic import PathLike
from genestats.core.checks import Array, as_floats, check_columns, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.io import Role, Table, read_table
from genestats.selection.data.series import TimeSeries, with_last_findings
from genestats.selection.read.dates import check_time_column, generations_of
from genestats.selection.read.layouts import RATE_ROLES, SAMPLE_ROLES

ROLES = (
    Role("sample", "id", ["sample_id", "id", "iid", "individual", "genetic_id", "name"]),
    *SAMPLE_ROLES,
    Role("error_rate", "fraction", RATE_ROLES[0].synonyms, required=False),
    Role("date_sd", "number", ["age_sd", "year_sd", "generation_sd"], required=False, missing=True),
)
# The headers of the Allen Ancient DNA Resource are paragraphs, which change between releases.
_HEADER_STARTS = {
    "sample": "genetic id",
    "age": "date mean in bp",
    "date_sd": "date standard deviation in bp",
}
_COLUMNS = [
    "variant_id",
    "chrom",
    "position_bp",
    "effect_allele",
    "other_allele",
    "outgroup_allele",
]
_PROBE_SITES = 2_000
_EXPECTED_HETEROZYGOTES = 12  # a diploid shows none of so many about once in 160,000


class Site(NamedTuple):
    """One site's values for `_COLUMNS`, and each sample's calls."""

    description: tuple[Any, ...]
    counts: Array
    totals: Array
    likelihoods: Array | None = None


class Dated(NamedTuple):
    """The samples in both files, with their generation and their column among the calls."""

    frame: pd.DataFrame
    ancestry: Array | None
    findings: Findings


def dated_samples(
    names: list[str],
    source: PathLike | pd.DataFrame | Table,
    columns: Mapping[str, str] | None,
    years_per_generation: float | None,
    ancestry: str | Sequence[str] | None,
    path: Path,
) -> Dated:
    """Match the samples of `path` to their rows in a table."""
    table = read_table(source)
    long = {
        role: name
        for role, start in _HEADER_STARTS.items()
        for name in table.frame
        if str(name).lower().startswith(start)
    }
    long = long if "age" in long else {}
    if long and not columns:
        table = replace(table, frame=table.frame[[*long.values(), *_listed(ancestry, table)]])
    table = table.bind(*ROLES, columns={**long, **(columns or {})})
    check_time_column(table.findings, table.source)
    frame = table.frame[[role.name for role in ROLES if role.name in table.frame]]
    frame = frame.assign(column=pd.Index(names).get_indexer(frame["sample"]))
    dates = [name for name in ("age", "year") if name in frame and years_per_generation][:1]
    dated = frame[frame["column"] >= 0].dropna(subset=dates).sort_values("column")
    if dated.empty:
        raise InputError(
            f"No sample of {path.name} ({listing(names, 3)}) has a date in {table.source} "
            f"({listing(frame['sample'], 3)}): check how the names are spelled."
        )
    generations, findings = generations_of(dated, years_per_generation, table.source)
    unused = {
        "undated_samples": (pd.Index(names).difference(dated["sample"]), "without a date"),
        "absent_samples": (frame["sample"][frame["column"] < 0], f"that {path.name} lacks"),
    }
    for code, (left, why) in unused.items():
        if len(left):
            message = f"Left out {counted(len(left), 'sample')} {why}: {listing(left)}."
            findings.append(notice(code, message, "dropped", n=len(left)))
    if "date_sd" in dated:
        in_years = years_per_generation and table._original_names["date_sd"] != "generation_sd"
        dated["date_sd"] = dated["date_sd"].fillna(0) / (years_per_generation if in_years else 1)
        if not years_per_generation and table._original_names["date_sd"] in ("age_sd", "year_sd"):
            raise InputError(f"{table.source} has errors in years: give years_per_generation too.")
    shares = None
    if ancestry is not None:
        shares = as_floats(table.frame.loc[dated.index, _listed(ancestry, table)], "ancestry")
    return Dated(dated.assign(generation=generations), shares, table.findings + findings)


def stream_series(
    sites: Iterator[Site],
    dated: Dated,
    calls: str,
    chunk_size: int,
    path: Path,
    tally: Counter[str],
) -> Iterator[TimeSeries]:
    """Add up the samples that nothing tells apart, and yield chunks of sites."""
    frame = dated.frame
    if "pool_chromosomes" in frame and calls != "reads":
        raise InputError("pool_chromosomes describes pools of reads: set calls='reads'.")
    key = [name for name in ("generation", "replicate", "error_rate") if name in frame]
    described = "pool_chromosomes" in frame or dated.ancestry is not None
    own = pd.Series(described or calls == "likelihoods", frame.index) | (
        frame.get("date_sd", 0) > 0
    )
    group = frame.groupby([*key, frame["sample"].where(own, "")]).ngroup().to_numpy()
    design, order = frame.groupby(group).first(), np.argsort(group)

    def chunks() -> Iterator[TimeSeries]:
        first, findings = list(islice(sites, _PROBE_SITES)), dated.findings
        single = np.full(len(frame), calls == "pseudo_haploid")
        if calls == "auto" and first:
            single, noticed = _find_pseudo_haploid(first, frame["sample"])
            findings += noticed
        added = (_add_up(site, single, group, tally) for site in chain(first, sites))
        while batch := list(islice(added, chunk_size)):
            descriptions, counts, totals, likelihoods = zip(*batch, strict=True)
            yield TimeSeries(
                counts=np.array(counts).T,
                totals=np.array(totals).T,
                generations=design["generation"],
                variants=pd.DataFrame(descriptions, columns=_COLUMNS),
                error_rate=design.get("error_rate", 0.0),
                pool_chromosomes=design.get("pool_chromosomes"),
                replicates=design.get("replicate"),
                likelihoods=np.stack(likelihoods, 1)[order] if calls == "likelihoods" else None,
                generation_sd=design.get("date_sd"),
                ancestry=None if dated.ancestry is None else dated.ancestry[order],
                findings=findings,
            )

    nothing = f"{path} has no site with two alleles: check that it is the right file."
    return with_last_findings(chunks(), lambda: _findings(path, tally), nothing)


def _listed(ancestry: str | Sequence[str] | None, table: Table) -> list[str]:
    names = [ancestry] if isinstance(ancestry, str) else list(ancestry or [])
    check_columns(table.frame, names, table.source)
    return names


def _find_pseudo_haploid(sites: list[Site], names: pd.Series) -> tuple[Array, list[Finding]]:
    counts, totals = (np.array([site[at] for site in sites], np.int8) for at in (1, 2))
    p = counts.sum(axis=1) / np.maximum(totals.sum(axis=1), 1)
    expected = (2 * p * (1 - p)) @ (totals == 2)
    single = (totals == 2).any(axis=0) & ~((totals == 2) & (counts == 1)).any(axis=0)
    everyone = (single == (totals == 2).any(axis=0)).all()
    if (expected.sum() if everyone else expected[single].max(initial=0)) < _EXPECTED_HETEROZYGOTES:
        return np.zeros(len(names), bool), []
    message = (
        f"Counted one chromosome, not two, for {counted(int(single.sum()), 'sample')} with no "
        f"heterozygous call, which look pseudo-haploid: {listing(names[single])}."
    )
    return single, [notice("pseudo_haploid", message, "inferred", n=single.sum())]


def _add_up(site: Site, single: Array, group: Array, tally: Counter[str]) -> Site:
    doubled = single & (site.totals == 2)
    mixed = doubled & (site.counts == 1)
    tally["heterozygous"] += int(mixed.sum())
    counts, totals = (np.bincount(group, (values >> doubled) * ~mixed) for values in site[1:3])
    return site._replace(counts=counts.astype(np.int32), totals=totals.astype(np.int32))


def _findings(path: Path, tally: Counter[str]) -> Iterator[Finding]:
    if n := tally["multiallelic"]:
        message = (
            f"{path.name}: left out {counted(n, 'variant')} without exactly one ALT allele. "
            "Split them to keep them."
        )
        yield notice("multiallelic", message, "dropped", n=n)
    if n := tally["heterozygous"]:
        message = (
            f"{path.name}: left out {counted(n, 'heterozygous call')} of samples taken as "
            "pseudo-haploid. If the samples are diploid, set calls='genotypes'."
        )
        yield notice("heterozygous_calls", message, "dropped", doubtful=True, n=n)
