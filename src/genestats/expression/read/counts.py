"""Genes' read counts, from featureCounts, STAR, HTSeq, Salmon or a plain table."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import check_choice, check_unique, listing
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Findings, notice
from genestats.core.results import Container
from genestats.io import Table, read_table
from genestats.io.cells import is_parquet, top_row
from genestats.io.roles import name_key

_STRANDS = ("unstranded", "forward", "reverse")
_ANNOTATIONS = {
    "chr",
    "chrom",
    "start",
    "end",
    "strand",
    "length",
    "genelength",
    "width",
    "entrezid",
}
_SUMMARY = re.compile(r"__|N_(unmapped|multimapping|noFeature|ambiguous)$")
_ENDINGS = re.compile(
    r"[._]?(Aligned\..*|ReadsPerGene.*|quant(\.genes)?\.sf.*|(sorted\.)?[bs]am|counts?|txt|tsv|csv|gz)$"
)


class GeneCounts(Container):
    """Read counts.

    Attributes
    ----------
    counts
        Samples x genes.
    """

    counts: pd.DataFrame


@public
def read_counts(source: Any, *, strand: str = "auto") -> GeneCounts:
    """Read a table of genes by samples, or a list or dict of files with one sample each.

    Columns that annotate the genes, and rows that count unassigned reads, are left out. A sample is
    named by its column or its file, without folder or ending; Salmon's by its folder.

    Parameters
    ----------
    strand
        For STAR: "unstranded", "forward" or "reverse". "auto" takes a strand that has over four
        fifths of the reads in every sample.

    Returns
    -------
    GeneCounts
        Samples x genes.
    """
    check_choice(strand, ("auto", *_STRANDS), "strand")
    several = isinstance(source, Mapping | list | tuple)
    files = list(
        source.values() if isinstance(source, Mapping) else source if several else [source]
    )
    if not files:
        raise InputError("There is no file of counts: give at least one.")
    tables, noticed = zip(*map(_read, files), strict=True)
    findings = Findings(finding for each in noticed for finding in each)
    if stranded := [table for table in tables if tuple(table) == _STRANDS]:
        if strand == "auto":
            shares = [
                t["forward"].sum() / max(t[["forward", "reverse"]].sum().sum(), 1) for t in stranded
            ]
            strand = (
                "forward" if min(shares) > 0.8 else "reverse" if max(shares) < 0.2 else "unstranded"
            )
            findings += [notice("strand_inferred", f"Took STAR's {strand} counts.", "inferred")]
        tables = tuple(
            t[[strand]].set_axis([None], axis=1) if tuple(t) == _STRANDS else t for t in tables
        )
    named = []
    for at, (file, table) in enumerate(zip(files, tables, strict=True)):
        if len(odd := table.index.symmetric_difference(tables[0].index)):
            raise InputError(f"{file} and {files[0]} have other genes, such as {listing(odd)}.")
        if table.shape[1] == 1 and (isinstance(source, Mapping) or table.columns[0] is None):
            table = table.set_axis(
                [list(source)[at] if isinstance(source, Mapping) else _name(file)], axis=1
            )
        named.append(table)
    counts = pd.concat(named, axis=1).T.rename_axis(index="sample", columns="gene")
    check_unique(counts.index, "The samples", "name the files with a dict")
    return GeneCounts(counts=counts, findings=findings)


def _read(source: Any) -> tuple[pd.DataFrame, Findings]:
    """Return genes x columns. A lone column that names no sample is None."""
    if isinstance(source, pd.DataFrame) and not isinstance(source.index, pd.RangeIndex):
        source = source.reset_index()
    on_disk = not isinstance(source, pd.DataFrame | Table) and not is_parquet(source)
    first = top_row(source) if on_disk else []
    bare = len(first) in (2, 4) and all(str(cell).isdigit() for cell in first[1:])
    table = read_table(source, header=not bare, counts=True)
    frame = table.frame
    genes = frame.iloc[:, 0].astype(str)
    names = [name for name in frame.columns[1:] if name_key(name) not in _ANNOTATIONS]
    names = [n for n in names if pd.to_numeric(frame[n], errors="coerce").notna().mean() > 0.5]
    labels: Any = [_name(name) if re.search(r"\.[bs]am$", name) else name for name in names]
    if "NumReads" in frame:
        names, labels = ["NumReads"], [None]
    elif bare:
        labels = (
            list(_STRANDS)
            if len(names) == 3 and genes.str.match(_SUMMARY).any()
            else [None]
            if len(names) == 1
            else names
        )
    if not names:
        raise FileFormatError(f"{table.source} has no column of counts after its genes.")
    labels = labels if len(set(labels)) == len(labels) else names
    values = pd.DataFrame(
        {k: table.numbers(n).to_numpy() for k, n in enumerate(names)}, genes.to_numpy()
    )
    values = values.set_axis(pd.Index(labels, dtype=object), axis=1)[
        ~genes.str.match(_SUMMARY).to_numpy()
    ]
    check_unique(values.index, f"{table.source}: the genes", "add up or rename the repeats")
    return values, table.findings


def _name(path: Any) -> str:
    name, before = Path(str(path)).name, ""
    while name != before:
        before, name = name, _ENDINGS.sub("", name)
    return name or Path(path).resolve().parent.name
