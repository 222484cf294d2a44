"""Donor-level expression and covariates, from files."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import check_columns, check_unique, listing
from genestats.core.errors import ColumnError, FileFormatError, InputError
from genestats.core.findings import notice
from genestats.eqtl.data import NormalisedExpression, Pseudobulk
from genestats.genetics.chromosomes import CHROM
from genestats.io import Role, read_table
from genestats.io.cells import has_header
from genestats.io.roles import binds, name_key
from genestats.io.table import Table, number_columns
from genestats.io.text import open_text

_BED_ROLES = (
    CHROM,
    Role("start", "count", ["chromStart"]),
    Role("end", "count", ["chromEnd"]),
    Role("gene", "id", ["gene_id", "phenotype_id", "pid", "name", "id"]),
    Role("strand", "text", required=False),
)
_PLACE_ROLES = (
    CHROM,
    _BED_ROLES[3],
    Role("position_bp", "count", ["tss", "position", "pos"], required=False),
    *(replace(_BED_ROLES[at], required=False) for at in (1, 2, 4)),
)
_ANNOTATIONS = {"chrom", "start", "end", "gene", "strand", "gid"}
_NOT_DONORS = {"length", "genelength", "width", "gc", "gccontent", "score", "tss", "entrezid"}
_NOT_DONORS |= {"genename", "symbol", "genesymbol", "description", "biotype", "genetype", "name"}
_FEATURE_COUNTS = {"Geneid", "Chr", "Start", "End", "Strand", "Length"}


@public
@binds(*_BED_ROLES)
def read_expression(
    source: Any,
    *,
    depth: pd.Series | None = None,
    columns: Mapping[str, str] | None = None,
    normalised: bool = False,
) -> tuple[Any, pd.DataFrame]:
    """Read a phenotype BED: chrom, start, end, gene, then a column per donor.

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
    normalised
        The values are not raw counts, but ready for a linear model.

    Returns
    -------
    bulk, genes
        A `Pseudobulk` or `NormalisedExpression`, and the genes' positions for `scan_cis`.
    """
    table = read_table(source, counts=not normalised)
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
    counts = number_columns(table, donors).set_axis(frame.index).T
    genes = _starts(frame, frame["start"] + 1)
    if normalised:
        if depth is not None:
            raise InputError("depth is for raw counts: leave it out with normalised values.")
        return NormalisedExpression(values=counts, findings=findings), genes
    if ((counts < 0) | (counts % 1 > 1e-6)).to_numpy().any():
        raise InputError(
            f"{table.source} does not hold raw counts: its values look normalised or corrected. "
            "For a linear model, pass normalised=True (--normalised)."
        )
    if depth is None:
        depth = counts.sum(axis=1)
        message = f"Took each donor's depth as its sum over the file's {len(frame):,} genes."
        findings += [notice("depth_from_sums", message, "inferred")]
    return Pseudobulk(counts=counts, depth=depth, findings=findings), genes


@public
@binds(*_PLACE_ROLES)
def read_genes(source: Any, *, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Read the genes' transcription starts.

    Parameters
    ----------
    source
        A GTF, whose genes are listed by id, by id without its version, and by any name that only
        one has. Or a BED file; or a table with gene, chrom, and either position_bp or the start,
        end and strand of a BED file.
    columns
        ``{role: name}`` for a table.

    Returns
    -------
    DataFrame
        Indexed by gene, with ``chrom`` and ``position_bp``.
    """
    if isinstance(source, str | os.PathLike) and ".gtf" in Path(source).suffixes:
        return _from_gtf(Path(source))
    if isinstance(source, str | os.PathLike) and not has_header(source):
        table = read_table(source, header=False)
        names = ["chrom", "start", "end", "gene", "score", "strand"]
        source = replace(
            table,
            frame=table.frame.rename(columns=dict(zip(table.frame, names, strict=False))),
            _written={},
        )
    table = read_table(source).bind(*_PLACE_ROLES, columns=columns)
    frame = table.frame.set_index("gene")
    if "position_bp" in frame:
        return frame[["chrom", "position_bp"]]
    check_columns(frame, ["start", "end"] if "strand" in frame else ["start"], table.source)
    return _starts(frame, frame["start"] + 1)


def _starts(frame: pd.DataFrame, first: pd.Series) -> pd.DataFrame:
    position = first.where(frame["strand"] != "-", frame["end"]) if "strand" in frame else first
    return pd.DataFrame({"chrom": frame["chrom"], "position_bp": position})


def _from_gtf(path: Path) -> pd.DataFrame:
    with open_text(path) as lines:
        rows = [line.split("\t") for line in lines if "\tgene\t" in line and line[0] != "#"]
    if not rows or any(len(row) < 9 or not (row[3] + row[4]).isdecimal() for row in rows):
        raise FileFormatError(f"{path} is not a GTF with whole lines of the type 'gene'.")
    frame = pd.DataFrame(rows).rename(columns={0: "chrom", 3: "start", 4: "end", 6: "strand"})
    genes = _starts(frame.astype({"end": int}), frame["start"].astype(int))
    ids, names = (
        frame[8].str.extract(rf'\b{key} "([^"]+)"')[0] for key in ("gene_id", "gene_name")
    )
    keys = pd.concat([ids, ids.str.replace(r"\.\d+$", "", regex=True), names]).dropna()
    keys = keys.rename("gene").reset_index().drop_duplicates().drop_duplicates("gene", keep=False)
    return genes.loc[keys["index"]].set_axis(pd.Index(keys["gene"]))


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
        cells = number_columns(table, frame.columns[frame.columns.isin(donors)])
        return cells.set_axis(check_unique(table.text(frame.columns[0]), "Covariate names")).T
    matches = {name: table.text(name).isin(donors).sum() for name in frame}
    column = max(matches, key=matches.__getitem__)
    if not matches[column]:
        raise ColumnError(
            f"No column of {table.source} holds donor ids like {listing(donors[:2])}."
        )
    others = [name for name in frame if name != column and name.upper() not in ("FID", "IID")]
    return frame[others].set_axis(check_unique(table.text(column), f"The donors of {table.source}"))
