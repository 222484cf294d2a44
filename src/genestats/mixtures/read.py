"""Matrices of levels or counts, lists of substitutions, and genomes."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from xopen import xopen

from genestats.core.alignment import is_unlabelled
from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, counted, listing
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Findings, notice
from genestats.genetics.chromosomes import chromosome_name, chromosome_names
from genestats.io import Role, Table, read_table
from genestats.io.roles import binds
from genestats.io.table import number_columns
from genestats.io.text import existing_file

_OPTIONAL: dict[str, Any] = {"required": False, "missing": True}
ROLES = (
    Role("sample", "text", ["Tumor_Sample_Barcode", "sample_id"], required=False),
    Role("chrom", "text", ["chromosome", "chr"]),
    Role("position_bp", "count", ["Start_Position", "pos", "position"]),
    Role("ref", "text", ["Reference_Allele"]),
    Role("alt", "text", ["Tumor_Seq_Allele2"]),
    Role("t_alt_count", "number", **_OPTIONAL),
    Role("t_ref_count", "number", **_OPTIONAL),
    Role("filter", "text", **_OPTIONAL),
)
BASES = "ACGT"
_CODES = np.full(256, 4, np.uint8)
_CODES[list(b"ACGTacgt")] = [0, 1, 2, 3] * 2


def read_matrix(source: Any, name: str) -> tuple[pd.DataFrame, Findings]:
    """Return numbers, labelled by a first column of text if there is one. A Series is one row."""
    findings = Findings()
    if isinstance(source, str | PathLike):
        source, findings = _labelled_numbers(read_table(source))
    if isinstance(source, pd.Series):
        source = source.to_frame().T
    if not isinstance(source, pd.DataFrame):
        source = pd.DataFrame(as_floats(np.atleast_2d(source), name, ndim=2, allow_nan=True))
    if source.size and is_unlabelled(source.index) and source.dtypes.iloc[0].kind == "O":
        source = source.set_index(source.columns[0])
    if not source.size:
        raise InputError(f"{name} is empty.")
    values = as_floats(source, name, allow_nan=True)
    return pd.DataFrame(values, source.index, source.columns), findings


def _labelled_numbers(table: Table) -> tuple[pd.DataFrame, Findings]:
    """Label a file's rows by its first column, or by its first of words if that one is levels."""
    frame, findings = table.frame, table.findings
    words = [
        name
        for name, dtype in frame.dtypes.items()
        if dtype.kind not in "iuf" and pd.to_numeric(frame[name], errors="coerce").isna().all()
    ]
    first = frame.iloc[:, 0]
    are_ids = first.dtype.kind in "iu" and first.is_unique
    label = words[0] if words and first.dtype.kind in "iuf" and not are_ids else frame.columns[0]
    if unused := [name for name in words if name != label]:
        message = f"{table.source}: left out the text in {listing(unused)}."
        findings += [notice("text_columns", message, "dropped", columns=unused)]
    numbers = number_columns(table, frame.columns.drop([label, *unused]))
    return numbers.set_axis(pd.Index(table.text(label))), findings


@public
@binds(*ROLES)
def read_substitutions(source: Any, *, columns: Mapping[str, str] | None = None) -> Table:
    """Read the single-base substitutions of a MAF, a table, or one tumour's VCF.

    Returns
    -------
    Table
        sample, chrom, position_bp, ref and alt, and vaf where a MAF has the tumour's read counts.
        Other kinds of variant, repeats, and calls that fail their FILTER are left out.
    """
    table = read_table(source).bind(*ROLES, columns=columns)
    frame, findings = table.frame, table.findings
    if "sample" not in frame:
        name = (
            Path(source).name.partition(".")[0] if isinstance(source, str | PathLike) else "tumour"
        )
        frame = frame.assign(sample=name)
    if "t_alt_count" in frame and "t_ref_count" in frame:
        frame = frame.assign(
            vaf=frame["t_alt_count"] / (frame["t_alt_count"] + frame["t_ref_count"])
        )
    frame = frame.assign(chrom=chromosome_names(frame["chrom"]), ref=frame["ref"].str.upper())
    frame = frame.assign(alt=frame["alt"].str.upper().str.split(",")).explode("alt")
    keys = ["sample", "chrom", "position_bp", "ref", "alt"]
    keep = frame[["ref", "alt"]].isin(list(BASES)).all(axis=1) & (frame["ref"] != frame["alt"])
    keep &= ~frame.duplicated(keys)
    if "filter" in frame:
        keep &= frame["filter"].isna() | frame["filter"].isin(["PASS", ".", ""])
    if not keep.any():
        raise InputError(f"{table.source} has no single-base substitution that passes its filter.")
    if n := int((~keep).sum()):
        message = f"Left out {counted(n, 'variant')}: filtered, repeated, or not of one base."
        findings += [notice("variants_filtered", message, "dropped", n=n)]
    frame = frame[keep.to_numpy()].filter([*keys, "vaf"]).astype({"position_bp": int})
    return Table(frame=frame.reset_index(drop=True), findings=findings)


def sequences(path: Any) -> Iterator[tuple[str, Array]]:
    """Yield each sequence of a FASTA file, with A, C, G, T and anything else as 0 to 4."""
    name, lines = None, [b""]
    with xopen(existing_file(path), "rb") as handle:
        for line in handle:
            if line[:1] != b">":
                lines.append(line.strip())
                continue
            if name is not None:
                yield name, _CODES[np.frombuffer(b"".join(lines), np.uint8)]
            name, lines = chromosome_name("".join(line[1:].decode().split()[:1])), []
    if name is None:
        raise FileFormatError(f"{path} is not FASTA: no line begins with '>'.")
    yield name, _CODES[np.frombuffer(b"".join(lines), np.uint8)]
