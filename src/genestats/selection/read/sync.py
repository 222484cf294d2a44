"""PoPoolation's sync format: chromosome, position, reference base, and A:T:C:G:N:del per pool."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, check_integer, counted
from genestats.core.errors import FileFormatError
from genestats.core.findings import Finding, notice
from genestats.io.text import existing_file, open_text
from genestats.selection.data.series import CHUNK_SIZE, TimeSeries, side_by_side, with_last_findings
from genestats.selection.data.times import as_generations

_BASES = np.array(list("ATCG"), object)
_MASKED = ".:.:.:.:.:."
_EMPTY_POOL = re.compile(r"\s-(?=\s|$)")
_POOL = r"\d{1,9}(?::\d{1,9}){5}"
_THIRD_ALLELE_SHARE = 0.05
_AS_SPACES = str.maketrans(',;"', "   ")


@public
def stream_sync(
    path: PathLike,
    generations: Any,
    *,
    replicates: Any = None,
    pool_chromosomes: Any = None,
    error_rate: Any = 0.0,
    chunk_size: int = CHUNK_SIZE,
) -> Iterator[TimeSeries]:
    """Yield a sync file in chunks, for `scan`.

    A site keeps its two commonest bases over all pools. The counted allele is the one that is not
    the reference base; if neither is, the rarer. Sites with one base are left out.

    Parameters
    ----------
    path
        The file, which may be compressed.
    generations, replicates, pool_chromosomes, error_rate
        For each pool, in the order of the file's columns; see `TimeSeries`.
    chunk_size
        Lines to read at a time.

    Returns
    -------
    iterator of TimeSeries
        Runs of sites, in the file's order.
    """
    path, chunk_size = existing_file(path), check_integer(chunk_size, "chunk_size")
    times = as_generations(generations, ordered=replicates is None)
    design = {"replicates": replicates, "pool_chromosomes": pool_chromosomes}
    tally: Counter[str] = Counter()

    def chunks() -> Iterator[TimeSeries]:
        for sites, reads in _records(path, len(times), chunk_size):
            variants, counts, totals = _two_alleles(sites, reads, tally)
            if len(variants):
                yield TimeSeries(
                    counts=counts,
                    totals=totals,
                    generations=times,
                    variants=variants,
                    error_rate=error_rate,
                    **design,
                )

    nothing = f"{path} has no site with two alleles: check that it is the right file."
    return with_last_findings(chunks(), lambda: _findings(path, tally), nothing)


@public
def read_sync(
    path: PathLike,
    generations: Any,
    *,
    replicates: Any = None,
    pool_chromosomes: Any = None,
    error_rate: Any = 0.0,
) -> TimeSeries:
    """Read a whole sync file; see `stream_sync`.

    Returns
    -------
    TimeSeries
        The counts and totals, pools by sites.
    """
    design = {"replicates": replicates, "pool_chromosomes": pool_chromosomes}
    return side_by_side(stream_sync(path, generations, error_rate=error_rate, **design))


def _records(path: Path, n_pools: int, size: int) -> Iterator[tuple[pd.DataFrame, Array]]:
    """Yield sites, and their reads as sites x pools x the four bases."""
    record = re.compile(rf"(\S+)\s+(\d{{1,18}})\s+(\S+)((?:\s+{_POOL}){{{n_pools}}})", re.ASCII)
    with open_text(path) as handle:
        n_read, started = 0, False
        while batch := list(islice(handle, size)):
            n_read, rows = n_read + len(batch), []
            if plain := _plain_records(batch, n_pools):
                started = True
                yield plain
                continue
            for number, line in enumerate(batch, n_read - len(batch) + 1):
                line = line.translate(_AS_SPACES).replace(_MASKED, "0:0:0:0:0:0").strip()
                if "-" in line:  # PoPoolation2's pool without reads
                    line = _EMPTY_POOL.sub(" 0:0:0:0:0:0", line)
                if match := record.fullmatch(line):
                    rows.append(match.groups())
                    started = True
                elif line and line[0] != "#" and (started or re.search(r"\d:\d", line)):
                    raise _bad_line(path, number, line, n_pools)
            if rows:
                chrom, position, base, pools = zip(*rows, strict=True)
                reads = np.loadtxt([text.replace(":", " ") for text in pools], np.int64, ndmin=2)
                sites = {"chrom": chrom, "position_bp": np.array(position, np.int64), "base": base}
                yield pd.DataFrame(sites), reads.reshape(len(rows), n_pools, 6)[..., :4]


def _plain_records(lines: list[str], n_pools: int) -> tuple[pd.DataFrame, Array] | None:
    """Parse lines that are exactly as PoPoolation writes them, several times faster."""
    text = "".join(lines).encode()
    if text.count(b":") != 5 * n_pools * len(lines) or any(c in text for c in b' #",;'):
        return None
    types = {"chrom": pa.string(), "position_bp": pa.uint64(), "base": pa.string()}
    types |= {str(at): pa.uint32() for at in range(6 * n_pools)}
    try:
        table = csv.read_csv(
            pa.BufferReader(text.replace(b":", b"\t")),
            csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(text) + 1),
            csv.ParseOptions(delimiter="\t"),
            csv.ConvertOptions(column_types=types, null_values=[]),
        )
    except pa.ArrowInvalid:
        return None
    reads = np.array([c.to_numpy() for c in table.columns[3:]], np.int64).reshape(n_pools, 6, -1)
    sites = table.select([0, 1, 2]).to_pandas().astype({"position_bp": np.int64})
    return sites, reads[:, :4].transpose(2, 0, 1)


def _bad_line(path: Path, number: int, line: str, n_pools: int) -> FileFormatError:
    pools = line.split()[3:]
    if len(pools) != n_pools and pools and all(re.fullmatch(_POOL, pool) for pool in pools):
        problem = f"has {counted(len(pools), 'pool')}, but {n_pools} generations were given"
    else:
        problem = "is not a chromosome, a position, a base, and A:T:C:G:N:del for each pool"
    return FileFormatError(f"{path}, line {number:,} {problem}: '{line[:60]}'.")


def _two_alleles(
    sites: pd.DataFrame, reads: Array, tally: Counter[str]
) -> tuple[pd.DataFrame, Array, Array]:
    overall = reads.sum(axis=1)
    major, minor = np.argsort(-overall, axis=1, kind="stable")[:, :2].T
    codes, spellings = pd.factorize(sites["base"])
    swap = minor == pd.Index(_BASES).get_indexer(spellings.str.upper())[codes]
    focal, other, rows = np.where(swap, major, minor), np.where(swap, minor, major), sites.index
    counts = reads[rows, :, focal]
    totals, keep = counts + reads[rows, :, other], overall[rows, minor] > 0
    tally["monomorphic"] += int((~keep).sum())
    tally["third"] += int((totals.sum(1) < (1 - _THIRD_ALLELE_SHARE) * overall.sum(1)).sum())
    places = (pa.array(sites[name]).cast(pa.string()) for name in ("chrom", "position_bp"))
    variants = sites.drop(columns="base").assign(
        variant_id=pc.binary_join_element_wise(*places, ":").to_numpy(zero_copy_only=False),
        effect_allele=_BASES[focal],
        other_allele=_BASES[other],
    )
    return variants[keep], counts[keep].T, totals[keep].T


def _findings(path: Path, tally: Counter[str]) -> Iterator[Finding]:
    if n := tally["monomorphic"]:
        message = f"{path.name}: left out {counted(n, 'site')} with fewer than two bases."
        yield notice("monomorphic", message, "dropped", n=n)
    if n := tally["third"]:
        message = (
            f"{path.name}: at {counted(n, 'site')}, over {_THIRD_ALLELE_SHARE:.0%} of the reads "
            "have a third base. Those reads were left out."
        )
        yield notice("third_allele", message, "dropped", n=n)
