"""Allele counts through time from a VCF and the dates of its samples."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, check_choice, check_integer, counted, listing
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics.vcf.file import VcfFile, open_vcf
from genestats.genetics.vcf.records import Records
from genestats.io import Role, Table, read_table
from genestats.io.roles import binds
from genestats.io.text import existing_file
from genestats.selection.data.series import CHUNK_SIZE, TimeSeries, side_by_side, with_last_findings
from genestats.selection.read.dates import check_time_column, generations_of
from genestats.selection.read.layouts import RATE_ROLES, SAMPLE_ROLES

_ROLES = (
    Role("sample", "id", ["sample_id", "id", "iid", "individual", "genetic_id", "name"]),
    *SAMPLE_ROLES,
    Role("error_rate", "fraction", RATE_ROLES[0].synonyms, required=False),
)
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


class _Site(NamedTuple):
    description: tuple[Any, ...]
    counts: Array
    totals: Array


@public
@binds(*_ROLES)
def stream_vcf(
    path: PathLike,
    samples: PathLike | pd.DataFrame | Table,
    *,
    calls: str = "auto",
    years_per_generation: float | None = None,
    columns: Mapping[str, str] | None = None,
    chunk_size: int = CHUNK_SIZE,
) -> Iterator[TimeSeries]:
    """Yield the ALT counts of a local VCF or BCF in chunks, for `scan`.

    Samples of one generation are added together. The AA field becomes ``outgroup_allele``. Sites
    without exactly one ALT allele are left out. A BCF needs the ``genotypes`` extra.

    Parameters
    ----------
    path
        The file.
    samples
        A table with ``sample``, and ``generation``, ``year`` (calendar) or ``age`` (years ago).
        It may have ``replicate``, ``error_rate`` and, for reads, ``pool_chromosomes``.
    calls
        "genotypes" counts every called chromosome. "pseudo_haploid" counts 0/0 and 1/1 as one.
        "auto" does that for samples with no heterozygote in the first 2,000 sites, if one of them
        should have had 12. "reads" suits pools: it takes AD, VarScan's RD and AD, or RO and AO.
    years_per_generation
        For dates in years.
    columns
        ``{role: name}`` for the table of samples.
    chunk_size
        Sites to read at a time.

    Returns
    -------
    iterator of TimeSeries
        Runs of sites, in the file's order.
    """
    check_choice(calls, ("auto", "genotypes", "pseudo_haploid", "reads"), "calls")
    path, chunk_size = existing_file(path), check_integer(chunk_size, "chunk_size")
    reader, tally = open_vcf(path), Counter[str]()
    dated, findings = _dated_samples(reader.samples, samples, columns, years_per_generation, path)
    if "pool_chromosomes" in dated and calls != "reads":
        raise InputError("pool_chromosomes describes pools of reads: set calls='reads'.")
    key = [name for name in ("generation", "replicate", "error_rate") if name in dated]
    key += ["sample"] * ("pool_chromosomes" in dated)  # each pool is a draw of its own
    group = dated.groupby(key).ngroup().to_numpy()
    design = dated.groupby(group).first()

    def chunks() -> Iterator[TimeSeries]:
        nonlocal findings
        sites = _sites(reader, dated["column"].to_numpy(), calls == "reads", tally)
        first = list(islice(sites, _PROBE_SITES))
        single = np.full(len(dated), calls == "pseudo_haploid")
        if calls == "auto" and first:
            single, noticed = _find_pseudo_haploid(first, dated["sample"])
            findings += noticed
        added = (_add_up(site, single, group, tally) for site in chain(first, sites))
        while batch := list(islice(added, chunk_size)):
            descriptions, counts, totals = zip(*batch, strict=True)
            yield TimeSeries(
                counts=np.array(counts).T,
                totals=np.array(totals).T,
                generations=design["generation"],
                variants=pd.DataFrame(descriptions, columns=_COLUMNS),
                error_rate=design.get("error_rate", 0.0),
                pool_chromosomes=design.get("pool_chromosomes"),
                replicates=design.get("replicate"),
                findings=findings,
            )

    nothing = f"{path} has no site with two alleles: check that it is the right file."
    return with_last_findings(chunks(), lambda: _findings(path, tally), nothing)


@public
@binds(*_ROLES)
def read_vcf(
    path: PathLike,
    samples: PathLike | pd.DataFrame | Table,
    *,
    calls: str = "auto",
    years_per_generation: float | None = None,
    columns: Mapping[str, str] | None = None,
) -> TimeSeries:
    """Read the counts of a whole VCF; see `stream_vcf`.

    Returns
    -------
    TimeSeries
        The ALT counts and totals, dates by sites.
    """
    return side_by_side(
        stream_vcf(
            path, samples, calls=calls, years_per_generation=years_per_generation, columns=columns
        )
    )


def _dated_samples(
    names: list[str],
    source: PathLike | pd.DataFrame | Table,
    columns: Mapping[str, str] | None,
    years_per_generation: float | None,
    path: Path,
) -> tuple[pd.DataFrame, Findings]:
    """Return the samples in both files, with their generation and their column in the VCF."""
    table = read_table(source).bind(*_ROLES, columns=columns)
    check_time_column(table.findings, table.source)
    frame = table.frame[[role.name for role in _ROLES if role.name in table.frame]]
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
    return dated.assign(generation=generations), table.findings + findings


def _sites(file: VcfFile, columns: Array, reads: bool, tally: Counter[str]) -> Iterator[_Site]:
    place, used = None, set[str]()
    for block in file.blocks():
        records = block.take(block.is_biallelic())
        tally["multiallelic"] += len(block) - len(records)
        counts, totals = (values[:, columns] for values in (_reads if reads else _calls)(records))
        ancestral = [allele.partition("|")[0].upper() or None for allele in records.info("AA")]
        sites = records.sites[["chrom", "position_bp", "id", "ref", "alt"]].itertuples(index=False)
        for row, (chrom, position, name, ref, alt) in enumerate(sites):
            if place != (chrom, position):
                place, used = (chrom, position), set()
            name = f"{chrom}:{position}:{ref}:{alt}" if name == "." else name
            if name in used:  # a split multiallelic site keeps one ID for all its rows
                name = f"{name}:{alt}"
            used.add(name)
            yield _Site((name, chrom, position, alt, ref, ancestral[row]), counts[row], totals[row])


def _calls(records: Records) -> tuple[Array, Array]:
    _require(records, records.has("GT"), "has no GT field; choose other calls")
    calls = records.calls()
    return calls.alt.astype(np.int64), calls.called.astype(np.int64)


def _reads(records: Records) -> tuple[Array, Array]:
    """Return the ALT reads, and those of both alleles."""
    _require(records, records.has("AD") | records.has("AO"), "has no AD field; choose other calls")
    ref, alt = np.moveaxis(records.numbers("AD", 2), 2, 0)
    alone = np.isnan(alt) & ~np.isnan(records.numbers("RD")[..., 0])
    ref, alt = np.where(alone, records.numbers("RD")[..., 0], ref), np.where(alone, ref, alt)
    ref = np.where(np.isnan(alt), np.fmax(ref, records.numbers("RO")[..., 0]), ref)
    alt = np.where(np.isnan(alt), records.numbers("AO")[..., 0], alt)
    one_sided = np.isnan(alt).all(axis=1) & (ref > 0).any(axis=1)
    _require(
        records,
        np.asarray(~one_sided),
        "has one number in AD, and no RD to say whose reads they are",
    )
    ref, alt = (np.nan_to_num(values).clip(0, 2**30).astype(np.int64) for values in (ref, alt))
    return alt, ref + alt


def _require(records: Records, sound: Array, problem: str) -> None:
    if not sound.all():
        site = records.sites.iloc[sound.argmin()]
        where = f"{site['chrom']}:{site['position_bp']}"
        raise FileFormatError(f"Cannot read {records.source}: the site {where} {problem}.")


def _find_pseudo_haploid(sites: list[_Site], names: pd.Series) -> tuple[Array, list[Finding]]:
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


def _add_up(site: _Site, single: Array, group: Array, tally: Counter[str]) -> _Site:
    doubled = single & (site.totals == 2)
    mixed = doubled & (site.counts == 1)
    tally["heterozygous"] += int(mixed.sum())
    counts, totals = (np.bincount(group, (values >> doubled) * ~mixed) for values in site[1:])
    return _Site(site.description, counts.astype(np.int32), totals.astype(np.int32))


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
