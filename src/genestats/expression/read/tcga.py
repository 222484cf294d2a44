"""Tables in the style of TCGA's: genes by samples, with clinical data beside them."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import check_unique, counted, listing
from genestats.core.errors import ColumnError, FileFormatError
from genestats.core.findings import Finding, Findings, notice
from genestats.expression.data import Cohort
from genestats.expression.read.characteristics import type_columns
from genestats.genetics.symbols import restore_date_symbols
from genestats.io import Role, Table, read_table
from genestats.io.roles import name_key

_BARCODE = re.compile(r"(TCGA)[-._ ](\w\w)[-._ ](\w{4})(?:[-._ ](\d\d)([A-Z]?).*)?", re.IGNORECASE)
_GENE_COLUMNS = {"entrezgeneid", "entrezid", "description", "geneid", "genename", "genetype"}
_SECOND_HEADERS = {"gene_id", "composite element ref"}


@public
def read_tcga(
    expression: PathLike | pd.DataFrame | Table,
    clinical: PathLike | pd.DataFrame | Table | None = None,
    *,
    columns: Mapping[str, str] | None = None,
) -> Cohort:
    """Read a table of genes by samples, and a table with a row for each sample or patient.

    The layouts of UCSC Xena, cBioPortal and Firehose are understood, as is any table whose first
    column names the genes. Rows that share a gene are averaged. TCGA barcodes give the
    characteristics ``patient`` and ``tumour`` (1 for sample types 01 to 09, 0 for 10 to 19), and
    are matched to the clinical rows by sample or else by patient.

    The clinical column of samples is the one that matches most; ``columns={"sample": name}``
    names it outright.

    Returns
    -------
    Cohort
        Samples by genes, with the clinical data as characteristics.

    Examples
    --------
    >>> table = pd.DataFrame({"gene": ["TP53"], "TCGA-AB-1234-01": [9.1], "TCGA-AB-1234-11": [8.0]})
    >>> read_tcga(table).column("tumour").tolist()
    [1.0, 0.0]
    """
    table = read_table(expression)
    values, findings = _genes_by_samples(table)
    barcodes = [_BARCODE.fullmatch(sample) for sample in values.index]
    known = pd.DataFrame(index=values.index)
    if any(barcodes):
        known["patient"] = [_keys(b[0])[-1] if b else np.nan for b in barcodes]
        kind = np.array([int(b[4]) if b and b[4] else 0 for b in barcodes])
        known["tumour"] = np.where((kind >= 1) & (kind <= 19), kind < 10, np.nan)
    if clinical is not None:
        rows, notes = _clinical_rows(read_table(clinical), values.index, columns or {})
        rows = rows.rename(columns={name: f"{name}_clinical" for name in known})
        known, findings = pd.concat([known, rows], axis=1), findings + notes
    elif columns:
        raise ColumnError("columns= names a column of the clinical table, but none was given.")
    if any(barcodes) and (n := int(known["patient"].dropna().duplicated().sum())):
        message = (
            f"{counted(n, 'sample')} of {len(known):,} repeat a patient. Tests take samples as "
            "independent: keep one of each patient, or add 'patient' to the condition."
        )
        findings.append(notice("repeated_patients", message, n=n))
    return Cohort(
        expression=values, characteristics=known, name=table.source, findings=Findings(findings)
    )


def _genes_by_samples(table: Table) -> tuple[pd.DataFrame, list[Finding]]:
    names = list(table.frame.columns)
    first = next((name for name in names if not _BARCODE.fullmatch(name)), None)
    samples = [name for name in names if name != first and name_key(name) not in _GENE_COLUMNS]
    if first is None or not (samples and len(table.frame)):
        raise FileFormatError(f"{table.source} needs a column of genes, then one for each sample.")
    labels = table.text(first)
    if labels.str.fullmatch(_BARCODE).all():
        raise FileFormatError(f"{table.source} has samples as rows: save it with genes as rows.")
    if labels.iloc[0].lower() in _SECOND_HEADERS:
        frame = table.frame.astype(object)
        frame.iloc[0] = np.nan
        table = Table(frame=frame, source=table.source, findings=table.findings)
    values = pd.DataFrame({name: table.numbers(name) for name in samples}).astype(float)
    symbols = labels.str.replace(r"\|\d+$", "", regex=True)
    named = ~symbols.str.lower().isin({"", "?", *_SECOND_HEADERS})
    if not named.any():
        raise FileFormatError(f"{table.source} names no gene in its column '{first}'.")
    restored = restore_date_symbols(symbols[named])
    merged = values[named].groupby(restored.symbols, sort=False).mean()
    findings = [*table.findings, *restored.findings]
    if n := int(symbols.isin(["", "?"]).sum()):
        message = f"{table.source}: left out {counted(n, 'row')} without a gene."
        findings.append(notice("unnamed_genes", message, "dropped", n=n))
    if n := int(named.sum()) - len(merged):
        message = f"{table.source}: averaged {counted(n, 'row')} into others of the same gene."
        findings.append(notice("repeated_genes", message, "converted", n=n))
    return merged.T.rename_axis(index="sample", columns="gene"), findings


def _keys(sample: str) -> list[str]:
    """Return the names under which a sample may be listed, from the most exact to the patient."""
    if not (barcode := _BARCODE.fullmatch(sample)):
        return [sample]
    patient = "-".join(barcode.group(1, 2, 3)).upper()
    if not barcode[4]:
        return [patient]
    return [f"{patient}-{barcode[4]}{barcode[5].upper()}", f"{patient}-{barcode[4]}", patient]


def _clinical_rows(
    table: Table, samples: pd.Index, columns: Mapping[str, str]
) -> tuple[pd.DataFrame, list[Finding]]:
    def match(column: str) -> tuple[list[int], list[str]]:
        labels = [_keys(label)[0] for label in table.text(column)]
        row_of = {label: row for row, label in enumerate(labels)}
        return [next((row_of[k] for k in keys if k in row_of), -1) for keys in wanted], labels

    wanted = [_keys(sample) for sample in samples]
    if columns:
        table, candidates = table.bind(Role("sample", "text"), columns=columns), ["sample"]
    else:
        text = [name for name, cells in table.frame.items() if cells.dtype.kind not in "if"]
        candidates = [*table.frame.columns[:1], *text]
    column = max(candidates, key=lambda name: len(set(match(name)[0]) - {-1}))
    rows, labels = match(column)
    if max(rows) < 0:
        raise ColumnError(
            f"No sample of the expression table ({listing(samples, 2)}) is in {table.source}: "
            "check that the two belong together."
        )
    used = {labels[row] for row in rows if row >= 0}
    check_unique([label for label in labels if label in used], f"{table.source}: samples")
    frame = table.frame.drop(columns=column).reset_index(drop=True).reindex(rows).set_axis(samples)
    typed, findings = type_columns(frame)
    if n := rows.count(-1):
        message = f"{table.source} has no row for {counted(n, 'sample')}."
        findings.append(notice("samples_without_clinical_data", message, n=n))
    return typed, [*table.findings, *findings]
