"""EIGENSTRAT's .geno, .snp and .ind files: as text, packed, or packed and transposed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.batch import spans
from genestats.core.checks import Array, check_choice, check_integer
from genestats.core.errors import FileFormatError
from genestats.io import Table
from genestats.io.roles import binds
from genestats.io.text import existing_file, open_text
from genestats.selection.data.series import CHUNK_SIZE, TimeSeries, side_by_side
from genestats.selection.read.individuals import ROLES, Site, dated_samples, stream_series

_HEADER_BYTES = 48
_BLOCK = 1024  # a multiple of four
_MISSING = 3
_HAPLOID_IN_MALES = {"23", "24", "X", "Y"}


@public
@binds(*ROLES)
def stream_eigenstrat(
    path: PathLike,
    samples: PathLike | pd.DataFrame | Table,
    *,
    calls: str = "auto",
    years_per_generation: float | None = None,
    ancestry: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    chunk_size: int = CHUNK_SIZE,
) -> Iterator[TimeSeries]:
    """Yield an EIGENSTRAT data set in chunks, for `scan`; the options are `stream_vcf`'s.

    `path` is any of the three files, or their prefix. The counted allele is the .snp file's second,
    so that the result is that of the same data as a VCF. A male's X and Y count once.

    Returns
    -------
    iterator of TimeSeries
        Runs of sites, in the file's order.
    """
    check_choice(calls, ("auto", "genotypes", "pseudo_haploid"), "calls")
    prefix = Path(path)
    prefix = prefix.with_suffix("") if prefix.suffix in (".geno", ".snp", ".ind") else prefix
    geno, snp, ind = (existing_file(f"{prefix}.{end}") for end in ("geno", "snp", "ind"))
    people = list(_fields(ind, 3, "an id, a sex and a group"))
    names = [person[0] for person in people]
    dated = dated_samples(names, samples, columns, years_per_generation, ancestry, ind)
    chosen = dated.frame["column"].to_numpy()
    male = np.array([person[1] == "M" for person in people])[chosen]

    def sites() -> Iterator[Site]:
        layout = "an id, a chromosome, two positions and two alleles"
        n_sites = sum(1 for _ in _fields(snp, 6, layout))
        rows = _genotypes(geno, n_sites, len(people), chosen)
        for (name, chrom, _, at, ref, alt), row in zip(_fields(snp, 6, layout), rows, strict=True):
            if not at.isdigit():
                raise FileFormatError(f"{snp}: the position of {name}, '{at}', is not in bases.")
            totals = 2 * (row != _MISSING)
            if chrom in _HAPLOID_IN_MALES:
                totals = np.where(male, (totals > 0) & (row != 1), totals)
            yield Site((name, chrom, int(at), alt, ref, None), (2 - row) * totals // 2, totals)

    size = check_integer(chunk_size, "chunk_size")
    return stream_series(sites(), dated, calls, size, geno, Counter[str]())


@public
@binds(*ROLES)
def read_eigenstrat(
    path: PathLike,
    samples: PathLike | pd.DataFrame | Table,
    *,
    calls: str = "auto",
    years_per_generation: float | None = None,
    ancestry: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
) -> TimeSeries:
    """Read a whole EIGENSTRAT data set; see `stream_eigenstrat`.

    Returns
    -------
    TimeSeries
        The counts and totals, dates by sites.
    """
    options: dict[str, Any] = {"calls": calls, "ancestry": ancestry, "columns": columns}
    return side_by_side(
        stream_eigenstrat(path, samples, years_per_generation=years_per_generation, **options)
    )


def _fields(path: Path, n: int, layout: str) -> Iterator[list[str]]:
    with open_text(path) as handle:
        for number, line in enumerate(handle, 1):
            if (fields := line.split()) and not fields[0].startswith("#"):
                if len(fields) != n:
                    raise FileFormatError(f"{path}, line {number:,} is not {layout}.")
                yield fields


def _genotypes(path: Path, n_sites: int, n_people: int, chosen: Array) -> Iterator[Array]:
    """Yield each site's copies of its first allele, in the chosen people."""
    with path.open("rb") as handle:
        header = handle.read(_HEADER_BYTES).split()
    wrong = FileFormatError(
        f"{path} does not hold the {n_sites:,} sites of its .snp file and the {n_people:,} people "
        "of its .ind file: it is cut short, or they belong to another data set."
    )
    if not header or header[0] not in (b"GENO", b"TGENO"):
        n_read = 0
        for n_read, (line,) in enumerate(_fields(path, 1, "a run of 0, 1, 2 and 9"), 1):
            if len(line) != n_people or n_read > n_sites or line.strip("0129"):
                raise wrong
            yield np.minimum(np.frombuffer(line.encode(), np.int8)[chosen] - ord("0"), _MISSING)
        if n_read < n_sites:
            raise wrong
        return
    transposed = header[0] == b"TGENO"
    rows, across = (n_people, n_sites) if transposed else (n_sites, n_people)
    width = max(_HEADER_BYTES, -(-across // 4))
    start = _HEADER_BYTES if transposed else width
    if header[1:3] != [b"%d" % n_people, b"%d" % n_sites] or (
        path.stat().st_size != start + rows * width
    ):
        raise wrong
    packed = np.memmap(path, np.uint8, "r", start, (rows, width))
    for span in spans(n_sites, _BLOCK):
        at = np.arange(span.start, span.stop)
        down, along = (chosen, at) if transposed else (at, chosen)
        codes = packed[np.ix_(down, along // 4)] >> (6 - 2 * (along % 4)) & 3
        yield from codes.T if transposed else codes
