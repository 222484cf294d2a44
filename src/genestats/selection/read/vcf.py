"""Allele counts through time from a VCF and the dates of its samples."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, check_choice, check_integer
from genestats.core.errors import FileFormatError
from genestats.genetics.vcf.file import VcfFile, open_vcf
from genestats.genetics.vcf.records import Records
from genestats.io import Table
from genestats.io.roles import binds
from genestats.io.text import existing_file
from genestats.selection.data.series import CHUNK_SIZE, TimeSeries, side_by_side
from genestats.selection.read.individuals import ROLES, Site, dated_samples, stream_series


@public
@binds(*ROLES)
def stream_vcf(
    path: PathLike,
    samples: PathLike | pd.DataFrame | Table,
    *,
    calls: str = "auto",
    years_per_generation: float | None = None,
    ancestry: str | Sequence[str] | None = None,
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
        It may have ``replicate``, ``error_rate``, ``date_sd`` (in the dates' unit) and, for
        reads, ``pool_chromosomes``. The Allen Ancient DNA Resource's ``.anno`` file serves.
    calls
        "genotypes" counts every called chromosome. "pseudo_haploid" counts 0/0 and 1/1 as one.
        "auto" does that for samples with no heterozygote in the first 2,000 sites, if one of them
        should have had 12. "reads" suits pools: it takes AD, VarScan's RD and AD, or RO and AO.
        "likelihoods" takes PL or GL, and suits diploids read at low depth.
    years_per_generation
        For dates in years.
    ancestry
        Columns of `samples` that hold ancestry shares or principal components.
    columns
        ``{role: name}`` for the table of samples.
    chunk_size
        Sites to read at a time.

    Returns
    -------
    iterator of TimeSeries
        Runs of sites, in the file's order.
    """
    check_choice(calls, ("auto", "genotypes", "pseudo_haploid", "likelihoods", "reads"), "calls")
    path, chunk_size = existing_file(path), check_integer(chunk_size, "chunk_size")
    reader, tally = open_vcf(path), Counter[str]()
    dated = dated_samples(reader.samples, samples, columns, years_per_generation, ancestry, path)
    sites = _sites(reader, dated.frame["column"].to_numpy(), calls, tally)
    return stream_series(sites, dated, calls, chunk_size, path, tally)


@public
@binds(*ROLES)
def read_vcf(
    path: PathLike,
    samples: PathLike | pd.DataFrame | Table,
    *,
    calls: str = "auto",
    years_per_generation: float | None = None,
    ancestry: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
) -> TimeSeries:
    """Read the counts of a whole VCF; see `stream_vcf`.

    Returns
    -------
    TimeSeries
        The ALT counts and totals, dates by sites.
    """
    options: dict[str, Any] = {"calls": calls, "ancestry": ancestry, "columns": columns}
    return side_by_side(
        stream_vcf(path, samples, years_per_generation=years_per_generation, **options)
    )


def _sites(file: VcfFile, columns: Array, calls: str, tally: Counter[str]) -> Iterator[Site]:
    place, used = None, set[str]()
    for block in file.blocks():
        records = block.take(block.is_biallelic())
        tally["multiallelic"] += len(block) - len(records)
        decode = {"reads": _reads, "likelihoods": _likelihoods}.get(calls, _calls)
        fields = [values[:, columns] for values in decode(records)]
        ancestral = [allele.partition("|")[0].upper() or None for allele in records.info("AA")]
        sites = records.sites[["chrom", "position_bp", "id", "ref", "alt"]].itertuples(index=False)
        for row, (chrom, position, name, ref, alt) in enumerate(sites):
            if place != (chrom, position):
                place, used = (chrom, position), set()
            name = f"{chrom}:{position}:{ref}:{alt}" if name == "." else name
            if name in used:  # a split multiallelic site keeps one ID for all its rows
                name = f"{name}:{alt}"
            used.add(name)
            yield Site((name, chrom, position, alt, ref, ancestral[row]), *(f[row] for f in fields))


def _calls(records: Records) -> tuple[Array, ...]:
    _require(records, records.has("GT"), "has no GT field; choose other calls")
    calls = records.calls()
    return calls.alt.astype(np.int64), calls.called.astype(np.int64)


def _likelihoods(records: Records) -> tuple[Array, ...]:
    """Return the likeliest genotypes, two copies for each sample with reads, and likelihoods."""
    _require(records, records.has("PL") | records.has("GL"), "has no PL or GL; choose other calls")
    logs = records.numbers("GL", 3)
    logs = np.where(np.isnan(logs[..., :1]), -records.numbers("PL", 3) / 10, logs)
    haploid = np.isnan(logs[..., 2]) & ~np.isnan(logs[..., 1])
    logs = np.nan_to_num(logs, nan=-300, neginf=-300)
    values = 10 ** np.maximum(logs - logs.max(axis=2, keepdims=True), -30)
    # One chromosome is one of a diploid's two, drawn at random.
    values[haploid] = values[haploid][:, :2] @ [[1, 0.5, 0], [0, 0.5, 1]]
    totals = (np.ptp(values, axis=2) > 1e-6) * (2 - haploid)
    return values.argmax(axis=2) * totals // 2, totals, values


def _reads(records: Records) -> tuple[Array, ...]:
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
