"""Donor-level expression and covariates, from files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import check_unique, listing
from genestats.core.errors import ColumnError, FileFormatError
from genestats.core.findings import notice
from genestats.eqtl.data import Pseudobulk
from genestats.genetics.chromosomes import CHROM
from genestats.io import Role, read_table
from genestats.io.roles import binds, name_key
from genestats.io.table import Table

_BED_ROLES = (
    CHROM,
    Role("start", "count", ["chromStart"]),
    Role("end", "count", ["chromEnd"]),
    Role("gene", "id", ["gene_id", "phenotype_id", "pid", "name", "id"]),
    Role("strand", "text", required=False),
)
_ANNOTATIONS = {"chrom", "start", "end", "gene", "strand", "gid"}
_NOT_DONORS = {"length", "genelength", "width", "gc", "gccontent", "score", "tss", "entrezid"}
_NOT_DONORS |= {"genename", "symbol", "genesymbol", "description", "biotype", "genetype", "name"}
_FEATURE_COUNTS = {"Geneid", "Chr", "Start", "End", "Strand", "Length"}


@public
@binds(*_BED_ROLES)
def read_expression(
    source: Any, *, depth: pd.Series | None = None, columns: Mapping[str, str] | None = None
) -> tuple[Pseudobulk, pd.DataFrame]:
    """Read a phenotype BED of raw counts: chrom, start, end, gene, then a column per donor.

    Parameters
    ----------
    source
        A path or a DataFrame. The transcription start is ``start + 1``, or ``end`` where a
        ``strand`` column says "-". The output of featureCounts is read too.
    depth
        Total UMIs by donor. By default the column sums, which is right only if the file has all
        genes.
    columns
        ``{role: name}`` for chrom, start, end, gene and strand.

    Returns
    -------
    bulk, genes
        The counts, and the genes' positions for `scan_cis`.
    """
    table = read_table(source, counts=True)
    if set(table.frame) >= _FEATURE_COUNTS:
        table = _from_feature_counts(table)
    table = table.bind(*_BED_ROLES, columns=columns)
    if not len(table.frame):
        raise FileFormatError(f"{table.source} has a header but no genes.")
    frame = table.frame.set_index("gene")
    donors = [column for column in frame.columns if column not in _ANNOTATIONS]
    findings = table.findings
    if notes := [name for name in donors if name_key(name) in _NOT_DONORS]:
        donors = [name for name in donors if name not in notes]
        message = f"{table.source}: left out the annotation in {listing(notes)}."
        findings += [notice("annotation_columns", message, "dropped", columns=notes)]
    if not donors:
        raise ColumnError(f"{table.source} has no donor columns after {listing(frame.columns)}.")
    counts = pd.DataFrame([table.numbers(d).to_numpy(float) for d in donors], donors, frame.index)
    if depth is None:
        depth = counts.sum(axis=1)
        message = f"Took each donor's depth as its sum over the file's {len(frame):,} genes."
        findings += [notice("depth_from_sums", message, "inferred")]
    position = frame["start"] + 1
    if "strand" in frame:
        position = position.where(frame["strand"] != "-", frame["end"])
    genes = pd.DataFrame({"chrom": frame["chrom"], "position_bp": position})
    return Pseudobulk(counts=counts, depth=depth, findings=findings), genes


def _from_feature_counts(table: Table) -> Table:
    """Turn each gene's list of exons, which are 1-based, into the span of a BED file."""
    exons = {name: table.text(name).str.split(";") for name in ("Chr", "Start", "End", "Strand")}
    chrom = exons["Chr"].str[0]

    def on_first_chromosome(name: str) -> list[list[int]]:
        rows = zip(exons[name], exons["Chr"], strict=True)
        return [[int(x) for x, c in zip(*row, strict=True) if c == row[1][0]] for row in rows]

    try:
        start = [min(places) - 1 for places in on_first_chromosome("Start")]
        end = [max(places) for places in on_first_chromosome("End")]
    except ValueError:
        raise FileFormatError(
            f"{table.source}: Chr, Start and End must list each gene's exons, as in featureCounts."
        ) from None
    frame = table.frame.assign(Chr=chrom, Start=start, End=end, Strand=exons["Strand"].str[0])
    return replace(table, frame=frame, _written={})


def read_covariates(source: Any, donors: pd.Index) -> pd.DataFrame:
    """Read covariates with a row per donor or, as tensorQTL has them, a column per donor."""
    table = read_table(source)
    frame = table.frame
    if frame.columns.isin(donors).sum() >= len(donors) / 2:
        cells = pd.DataFrame({name: table.numbers(name) for name in frame if name in donors})
        return cells.set_axis(check_unique(table.text(frame.columns[0]), "Covariate names")).T
    matches = {name: table.text(name).isin(donors).sum() for name in frame}
    column = max(matches, key=matches.__getitem__)
    if not matches[column]:
        raise ColumnError(
            f"No column of {table.source} holds donor ids like {listing(donors[:2])}."
        )
    others = [name for name in frame if name != column and name.upper() not in ("FID", "IID")]
    return frame[others].set_axis(check_unique(table.text(column), f"The donors of {table.source}"))
