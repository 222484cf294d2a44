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
from genestats.genetics.genotypes.read import open_vcf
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
    without exactly one ALT allele are left out. It needs the ``genotypes`` extra.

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
        should have had 12. "reads" takes the AD field, and suits pools.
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
        sites = _sites(reader, path, dated["column"].to_numpy(), calls == "reads", tally)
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


def _sites(
    reader: Any, path: Path, columns: Array, reads: bool, tally: Counter[str]
) -> Iterator[_Site]:
    place, used = None, set[str]()
    try:
        for record in reader:
            tally["read"] += 1
            if len(record.ALT) != 1:
                tally["multiallelic"] += 1
                continue
            if ("AD" if reads else "GT") not in record.FORMAT:
                raise ValueError(f"it has no {'AD' if reads else 'GT'} field; choose other calls")
            if reads:
                depths = np.maximum(record.format("AD")[columns], 0)
                counts, totals = depths[:, 1:2].sum(axis=1), depths[:, :2].sum(axis=1)
            else:
                alleles = record.genotype.array()[columns, :-1]  # under 0: missing, or padding
                counts, totals = (alleles == 1).sum(axis=1), (alleles >= 0).sum(axis=1)
            if place != (record.CHROM, record.POS):
                place, used = (record.CHROM, record.POS), set()
            name = record.ID or f"{record.CHROM}:{record.POS}:{record.REF}:{record.ALT[0]}"
            if name in used:  # a split multiallelic site keeps one ID for all its rows
                name = f"{name}:{record.ALT[0]}"
            used.add(name)
            ancestral = str(record.INFO.get("AA") or "").partition("|")[0].upper() or None
            yield _Site(
                (name, record.CHROM, record.POS, record.ALT[0], record.REF, ancestral),
                counts,
                totals,
            )
    except Exception as error:  # cyvcf2 raises a bare Exception on a bad record
        raise FileFormatError(f"Cannot read {path} near site {tally['read']:,}: {error}.") from None
    finally:
        reader.close()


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
