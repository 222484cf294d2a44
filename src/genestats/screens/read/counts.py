"""The count table of a pooled screen, and its reader."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import check_unique, counted, listing
from genestats.core.errors import ColumnError, FileFormatError, InputError
from genestats.core.findings import Finding, notice
from genestats.genetics.chromosomes import is_chromosome_column
from genestats.genetics.symbols import restore_date_symbols
from genestats.io import Role, Table, read_table
from genestats.io.numbers import standard_form
from genestats.io.roles import name_key
from genestats.screens.controls import find_controls
from genestats.screens.data import ScreenCounts, named_guides

GUIDE_NAMES = (
    *("guide_id", "guide_name", "sgrna", "sgrna_id", "sgrna_name", "sg_id", "grna", "grna_id"),
    *("screen_guide", "construct", "construct_id", "construct_barcode", "reagent_id", "id"),
)
_GENE_NAMES = ("gene_symbol", "symbol", "gene_name", "gene_id", "target", "target_gene")
_POOL_NAMES = ("subpool", "sublibrary", "library")
_SEQUENCE = re.compile("[ACGT]{15,}", re.IGNORECASE)
_IDENTIFIERS = {"chr", "chrom", "chromosome", "entrez", "entrezid", "geneid"}
_COORDINATES = {"start", "end", "pos", "position"}


@public
def read_counts(
    source: PathLike | pd.DataFrame | Table,
    *,
    controls: Iterable[Any] | None = None,
    library: PathLike | pd.DataFrame | Table | None = None,
    columns: Mapping[str, str] | None = None,
) -> ScreenCounts:
    """Read a count table in MAGeCK's layout: guide, gene, then a column for each sample.

    A missing count stays missing. A row that repeats another is dropped. An id that repeats for
    another pool, or with the same counts for another gene, gets that label as a suffix; any other
    repeat is an error. Gene symbols that a spreadsheet turned into dates are restored.

    Parameters
    ----------
    source
        The table. Its roles are ``guide``, ``gene`` and, if there are sub-pools, ``pool``. Under
        unknown names, the first two columns are the guide and the gene.
    controls
        The negative controls, as guide ids or gene labels. By default, labels such as "NTC" and
        "LacZ"; pass an empty list for none.
    library
        A table that gives each guide's gene and pool, in place of the count table's.
    columns
        ``{role: name}``, where a column cannot be inferred. With a library, ``gene`` and ``pool``
        name its columns.

    Returns
    -------
    ScreenCounts
        Guides by samples, with each guide's gene and whether it is a control.

    Examples
    --------
    >>> table = pd.DataFrame({"sgRNA": ["a", "b"], "Gene": ["2-Sep", "NTC"], "T0": [90, 75]})
    >>> screen = read_counts(table)
    >>> screen.genes.tolist(), screen.is_control.tolist()
    (['SEPT2', 'NTC'], [False, True])
    """
    chosen = dict(columns or {})
    for_library: dict[str, str] = {
        r: chosen.pop(r) for r in ("gene", "pool") if library is not None and r in chosen
    }
    table = _bind(read_table(source, counts=True), chosen, needs_gene=library is None)
    counts, findings = _sample_columns(table)
    labels = table.frame[table.frame.columns.intersection(["guide", "gene", "pool"])]
    if library is not None:
        listed = _read_library(library, for_library)
        labels, findings = _from_library(labels, listed), [*listed.findings, *findings]
    symbols = restore_date_symbols(labels["gene"], hints=labels["guide"])
    labels, repeats = _settle_repeats(labels.assign(gene=symbols.symbols), counts, table.source)
    counts = counts.loc[labels.index].set_axis(pd.Index(labels["guide"]))
    labels = labels.set_index("guide")
    nameless, genes = labels["gene"].isna(), labels["gene"].fillna("(no gene)")
    is_control = (
        find_controls(genes) if controls is None else named_guides(genes, controls, "controls")
    )
    findings += [*symbols.findings, *repeats, *_count_findings(counts, table.source)]
    if nameless.any():
        message = (
            f"Found no gene for {counted(int(nameless.sum()), 'guide')}: "
            f"{listing(genes.index[nameless])}. They count as negative controls."
        )
        findings.append(notice("guides_without_gene", message, "inferred", n=nameless.sum()))
    if controls is None and is_control.any():
        names = genes[is_control].unique()
        message = (
            f"Took {counted(int(is_control.sum()), 'guide')} for negative controls, by their "
            f"labels: {listing(names)}. They are not ranked as genes."
        )
        findings.append(notice("controls_inferred", message, "inferred", labels=names[:20]))
    return ScreenCounts(
        counts=counts,
        genes=genes,
        is_control=is_control | nameless,
        pools=labels.get("pool"),
        findings=table.findings + findings,
    )


def _bind(table: Table, chosen: dict[str, str], *, needs_gene: bool) -> Table:
    """Bind the label columns: by exact names only, since a sample may be called anything."""
    frame = table.frame
    if frame.empty or frame.shape[1] < 2:
        raise FileFormatError(f"{table.source} needs a header, then a row for each guide.")
    numeric = [frame[name].dtype.kind in "iuf" for name in frame]
    if all(standard_form(name) for name in frame.columns[2:]) and not any(numeric[:2]):
        known = {name_key(name) for name in ("guide", "gene", *GUIDE_NAMES, *_GENE_NAMES)}
        if frame.shape[1] > 2 and known.isdisjoint(map(name_key, frame.columns)):
            raise FileFormatError(f"{table.source} has no header: add a row of sample names.")
    spellings = {
        "guide": ("guide", *GUIDE_NAMES, "sequence", "seq"),
        "gene": ("gene", *_GENE_NAMES),
        "pool": ("pool", *_POOL_NAMES),
    }
    chosen, free = dict(chosen), {name_key(n): n for n in frame if n not in chosen.values()}
    for role, names in spellings.items():
        found = [free[name_key(name)] for name in names if name_key(name) in free]
        if role == "pool":  # a sample of the plasmid pool may have one of these names
            found = [name for name in found if frame[name].nunique() <= max(len(frame) / 10, 2)]
        if found:
            chosen.setdefault(role, found[0])
    findings = []
    for place, role in enumerate(["guide", "gene"][: 1 + needs_gene]):
        if role == "gene" and frame.shape[1] > 2 and _SEQUENCE.fullmatch(str(frame.iloc[0, 1])):
            place = 2
        name = frame.columns[place]
        if role in chosen:
            continue
        if name in chosen.values() or (role == "gene" and numeric[place]):
            raise ColumnError(
                f"{table.source} has no column for '{role}' among {listing(frame.columns, 15)}. "
                f"Name it with --column {role}=NAME, or give a library."
            )
        chosen[role] = name
        message = f"{table.source}: read column '{name}' as {role}, by position."
        findings.append(notice("column_inferred", message, "inferred", role=role, column=name))
    roles = [Role(role, "text", missing=role == "gene") for role in spellings if role in chosen]
    bound = table.bind(*roles, columns=chosen)
    return replace(bound, findings=bound.findings + findings)


def _sample_columns(table: Table) -> tuple[pd.DataFrame, list[Finding]]:
    samples, others = {}, []
    has_sites = any(map(is_chromosome_column, table.frame))
    annotations = _IDENTIFIERS | _COORDINATES if has_sites else _IDENTIFIERS
    for name in table.frame.columns.drop(["guide", "gene", "pool"], errors="ignore"):
        column = table.frame[name]
        cells = column.dropna().iloc[:50].astype(str)
        numbers = sum(bool(standard_form(cell) or standard_form(cell, ",")) for cell in cells)
        if name_key(name) in annotations or (len(cells) and numbers < len(cells) / 2):
            others.append(name)
        else:
            samples[name] = table.numbers(name).astype(float)
            _check_points(table, name, samples[name])
    if not samples:
        raise FileFormatError(f"{table.source} has no column of counts.")
    message = f"{table.source}: passed over {listing(others)}, for not holding counts."
    findings = [notice("columns_unused", message, "dropped", columns=others)] if others else []
    return pd.DataFrame(samples), findings


def _check_points(table: Table, name: str, values: pd.Series) -> None:
    """Refuse counts such as 1.200 beside 30, whose points probably group thousands."""
    if values.max() < 1000 and (np.modf(values)[0] > 0).any():
        cells = table.text(name)[values.notna()]
        pointed = cells[cells.str.contains(".", regex=False)]
        if 0 < len(pointed) < len(cells) and pointed.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}").all():
            raise FileFormatError(
                f"{table.source}, column '{name}': '{pointed.iloc[0]}' looks like a count with a "
                "thousands point. Save it without, or pass read_table(path, decimal=',')."
            )


def _read_library(source: PathLike | pd.DataFrame | Table, chosen: dict[str, str]) -> Table:
    """Read a library. MAGeCK's own has guide, sequence and gene, and often no header."""
    table = read_table(source)
    if any(map(_SEQUENCE.fullmatch, table.frame.columns)):
        table = read_table(source, header=False)
    return _bind(table, chosen, needs_gene=True)


def _from_library(labels: pd.DataFrame, library: Table) -> pd.DataFrame:
    listed = library.frame[library.frame.columns.intersection(["guide", "gene", "pool"])]
    listed = listed.drop_duplicates().set_index("guide")
    check_unique(listed.index, f"{library.source}: guide ids", "give each guide one gene and pool")
    if len(absent := labels["guide"][~labels["guide"].isin(listed.index)]):
        raise InputError(
            f"{library.source} lacks {counted(len(absent), 'guide')} of the count table: "
            f"{listing(absent)}. Check that it is the library of this screen."
        )
    return labels.assign(**{name: labels["guide"].map(listed[name]) for name in listed})


def _settle_repeats(
    labels: pd.DataFrame, counts: pd.DataFrame, source: str
) -> tuple[pd.DataFrame, list[Finding]]:
    findings: list[Finding] = []
    if labels["guide"].is_unique:
        return labels, findings
    values = pd.util.hash_pandas_object(counts, index=False)
    if (copies := labels.assign(values=values).duplicated()).any():
        names, labels = labels["guide"][copies], labels[~copies]
        message = f"{source}: dropped {counted(len(names), 'row')} given twice: {listing(names)}."
        findings.append(notice("repeated_rows", message, "dropped", n=len(names)))
    for column in labels.columns.intersection(["pool"]).tolist() + ["gene"]:
        guides = labels["guide"]
        shared = labels[column].groupby(guides).transform("nunique") > 1
        if column == "gene":
            shared &= values[labels.index].groupby(guides).transform("nunique") == 1
        if shared.any():
            names = guides[shared].unique()
            labels = labels.assign(guide=guides.where(~shared, guides + "|" + labels[column]))
            message = (
                f"{source} lists {counted(len(names), 'guide')} under more than one {column}: "
                f"{listing(names)}. Each is kept, with its {column} after its id."
            )
            findings.append(
                notice(f"guides_in_several_{column}s", message, "converted", n=len(names))
            )
    remedy = "their counts differ, so sum their rows or give them different ids"
    check_unique(labels["guide"], f"{source}: guide ids", remedy)
    return labels, findings


def _count_findings(counts: pd.DataFrame, source: str) -> list[Finding]:
    findings, missing = [], counts.isna()
    if missing.any(axis=None):
        guides = counts.index[missing.any(axis=1)]
        message = (
            f"{source} lacks {counted(int(missing.sum().sum()), 'count')} of "
            f"{counted(len(guides), 'guide')}: {listing(guides)}. They are left out, not read as 0."
        )
        findings.append(notice("missing_counts", message, "masked", by_sample=missing.sum()))
    if len(scaled := counts.columns[(np.modf(counts.to_numpy())[0] > 0).any(axis=0)]):
        message = f"{source}: {listing(scaled)} hold fractions, so they may be normalised already."
        findings.append(notice("fractional_counts", message, samples=scaled))
    return findings
