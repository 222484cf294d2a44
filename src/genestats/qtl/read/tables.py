"""Labelled tables: reading them as text, and finding their ids by content."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genestats.core.alignment import is_unlabelled, text_labels
from genestats.core.checks import Array, check_unique, counted, listing
from genestats.core.errors import ColumnError, FileFormatError, InputError
from genestats.core.findings import Finding, notice
from genestats.io import read_arrays, read_table
from genestats.io.cells import is_parquet, table_in_text
from genestats.io.columns import as_objects
from genestats.io.numbers import MISSING, find_decimal, parse_numbers
from genestats.io.roles import name_key, name_words
from genestats.io.text import decode, open_bytes
from genestats.io.workbook import workbook_as_csv

_ID_WORDS = {"id", "ids", "iid", "ind", "individual", "sample", "line", "strain", "mouse", "name"}


def parse_cells(
    data: bytes, source: Any, *, missing: Collection[str] = (), comment: str = "#"
) -> tuple[pd.DataFrame, list[Finding]]:
    """Return a table's cells as text, with "" for those in `missing`, and findings.

    The frame's ``attrs`` name its source and its separator.
    """
    if data.startswith(b"PK\x03\x04"):
        table = table_in_text(workbook_as_csv(data, source, None), str(source), separator=",")
    else:
        text = decode(data, source)
        if comment:
            opening = f"{comment} " if comment == "#" else comment  # "#id" is a header
            text = re.sub(
                rf"\A(?:{re.escape(opening)}.*\n)+", lambda m: "\n" * m[0].count("\n"), text
            )
        table = table_in_text(text, str(source))
    cells = table.read()
    if not len(cells.table):
        raise FileFormatError(f"{source} has a header but no rows.")
    flat = pa.chunked_array([chunk for column in cells.table.columns for chunk in column.chunks])
    absent = pc.is_in(flat, pa.array(list(missing), pa.string()))
    values = as_objects(pc.if_else(absent, "", flat)).reshape(-1, len(cells.table)).T
    frame = pd.DataFrame(values, columns=cells.table.column_names, dtype=object)
    separator, findings = cells.separator, list(cells.findings)
    frame.attrs = {"source": str(source), "separator": separator}
    return frame, findings


def load(source: Any, findings: list[Finding]) -> Any:
    """Read a path as cells, or as named arrays if it is an ``.npz``; pass anything else through."""
    if not isinstance(source, str) and not hasattr(source, "__fspath__"):
        return source
    if str(source).lower().endswith(".npz"):
        return read_arrays(source)
    if is_parquet(source):
        return read_table(source).frame
    with open_bytes(source) as handle:
        frame, noticed = parse_cells(handle.read(), source)
    findings += noticed
    return frame


def typed(frame: pd.DataFrame, like: Mapping[Any, Any]) -> pd.DataFrame:
    """Make numbers of each text column that holds nothing else, and NaN of missing cells."""
    text = [name for name, column in frame.items() if column.dtype.kind not in "biuf"]
    cells = {name: text_labels(frame[name]).tolist() for name in text}
    distinct = {cell for column in cells.values() for cell in column}
    source, separator = like.get("source", "The table"), like.get("separator", ",")
    decimal = find_decimal(distinct, separator, source) if "," in "".join(distinct) else "."
    columns = dict(frame.items())
    for name, column in cells.items():
        numbers, bad = parse_numbers(column, decimal)
        if bad.any():
            labels = [np.nan if c.lower() in MISSING - {"none"} else c for c in column]
            columns[name] = pd.Series(labels, frame.index, object)
        else:
            columns[name] = pd.Series(numbers, frame.index)
    return pd.DataFrame(columns, frame.index)


def named_like_id(name: Any) -> bool:
    """Say whether a column's name is that of an id."""
    return not _ID_WORDS.isdisjoint(name_words(name)[-1:]) or (
        name_key(name).endswith("id") and (name_key(name)[:-2] in _ID_WORDS)
    )


def column_holding(frame: pd.DataFrame, known: pd.Index) -> Any:
    """Return the column that holds the most of the `known` labels, or None.

    A column of numbers counts only if it is named like an id or is the first of a file.
    """
    found, best = None, 0
    for at, (name, column) in enumerate(frame.iloc[:, :50].items()):
        named = named_like_id(name) or (at == 0 and "source" in frame.attrs)
        labels = text_labels(column.unique())
        hits = labels[labels.isin(known)]
        if not named and pd.to_numeric(hits, errors="coerce").notna().all():
            continue
        if len(hits) > best:
            found, best = name, len(hits)
    return found


def by_individual(table: Any, ids: pd.Index, name: str, findings: list[Finding]) -> pd.DataFrame:
    """Return a row for each of `ids`, joined by id, with NaN for those that the table lacks."""
    if isinstance(table, Mapping) or np.ndim(table) not in (1, 2):
        raise InputError(f"{name} must be a table or a Series, with a row for each individual.")
    was_pandas = isinstance(table, pd.Series | pd.DataFrame)
    if isinstance(table, pd.Series):
        table = table.to_frame(name if table.name is None else table.name)
    elif np.ndim(table) == 1:
        table = pd.DataFrame({name: table})
    frame, attributes = pd.DataFrame(table), getattr(table, "attrs", {})
    check_unique(frame.columns, f"The columns of {name}")
    labels = text_labels(frame.index)
    if _anonymous(frame.index) or not (frame.index.name or labels.isin(ids).all()):
        column = column_holding(frame, ids)
        if column is None and is_unlabelled(frame.index):
            column = _id_column(frame, "source" in attributes)
        if column is not None:
            labels, frame = text_labels(frame[column]), frame.drop(columns=column)
        elif is_unlabelled(frame.index) and not frame.index.name:
            if len(frame) != len(ids):
                raise InputError(
                    f"{name} has {len(frame):,} rows and no ids, for {len(ids):,} individuals: "
                    "index it by id."
                )
            numbered = was_pandas and ids.isin(labels).all()
            labels = labels if numbered else ids
    check_unique(labels, f"The ids of {name}")
    _check_overlap(labels, ids, name, findings)
    frame = frame.set_axis(labels)
    return (typed(frame, attributes) if "source" in attributes else frame).reindex(ids)


def by_marker(source: Any, markers: pd.Index, name: str, findings: list[Finding]) -> pd.DataFrame:
    """Return calls as markers by individuals, from a table in either orientation or long."""
    if isinstance(source, Mapping):
        return _from_arrays(source, markers, name, findings)
    if not isinstance(source, pd.DataFrame):
        return _from_arrays({name: source}, markers, name, findings)
    frame = source.set_axis(text_labels(source.columns), axis=1)
    check_unique(frame.columns, f"The columns of {name}")
    column = column_holding(frame, markers)
    across = frame.columns.isin(markers).sum()
    down = 0 if is_unlabelled(frame.index) else text_labels(frame.index).isin(markers).sum()
    inside = 0 if column is None else text_labels(frame[column].unique()).isin(markers).sum()
    if not (across or down or inside):
        raise InputError(
            f"No marker of {name} is on the map: the map has {listing(markers, 3)}, and {name} "
            f"has the columns {listing(frame.columns, 3)}. Use the same names in both."
        )
    if across >= max(down, inside):
        others = frame.loc[:, ~frame.columns.isin(markers)]
        column = _id_column(others, "source" in source.attrs) if _anonymous(frame.index) else None
        frame = (frame if column is None else frame.set_index(column)).T
    elif inside > down:
        frame = _widen(frame, column, name) if _is_long(frame, column) else frame.set_index(column)
    frame = frame.set_axis(check_unique(text_labels(frame.index), f"The markers of {name}"))
    return frame.set_axis(check_unique(text_labels(frame.columns), f"The ids of {name}"), axis=1)


def _anonymous(index: pd.Index) -> bool:
    """Say whether these may be row numbers left over from sorting or filtering."""
    return index.name is None and index.dtype.kind == "i"


def _id_column(frame: pd.DataFrame, from_file: bool) -> Any:
    """Return the column that looks like ids, when no known id can point to it."""
    named = [name for name in frame if named_like_id(name)]
    text = [n for n, c in frame.items() if c.dtype.kind == "O" and c.is_unique and len(c) > 5]
    return next(iter(named or (list(frame) if from_file else text)), None)


def _check_overlap(labels: pd.Index, ids: pd.Index, name: str, findings: list[Finding]) -> None:
    extra, absent = labels[~labels.isin(ids)], ids[~ids.isin(labels)]
    if len(labels) - len(extra) < max(min(len(labels), len(ids)) / 2, 1):
        raise InputError(
            f"The ids of {name} do not match the genotypes: {len(labels) - len(extra):,} of "
            f"{len(labels):,} do. {name} has {listing(extra, 3)}, and the genotypes have "
            f"{listing(absent, 3)}. Use the same ids in both."
        )
    if len(extra):
        message = f"Left out {counted(len(extra), 'id')} of {name} without genotypes: "
        message += f"{listing(extra)}."
        doubt = len(absent) > 0  # unmatched on both sides: perhaps misspelt
        findings.append(notice("ids_not_genotyped", message, "dropped", doubtful=doubt, ids=extra))
    if len(absent):
        message = f"{name} has no row for {counted(len(absent), 'individual')}: {listing(absent)}."
        findings.append(notice("ids_without_data", message, "masked", ids=absent))


def _is_long(frame: pd.DataFrame, marker: str) -> bool:
    return frame[marker].nunique() <= len(frame) / 2


def _widen(frame: pd.DataFrame, marker: str, name: str) -> pd.DataFrame:
    """Pivot a long table. Its label column is the one that tells a marker's rows apart."""
    others = [column for column in frame if column != marker]
    labels = [c for c in others if not frame.duplicated([marker, c]).any()]
    label = min(labels, key=lambda column: frame[column].nunique(), default=None)
    varying = [c for c in others if c != label and frame.groupby(marker)[c].nunique().max() > 1]
    calls = [column for column in varying if frame[column].nunique() <= 8]
    if label is None or len(calls) != 1:
        raise ColumnError(
            f"{name} repeats markers, so it should have one row per marker and individual, and one "
            f"column of calls; its columns are {listing(frame.columns, 10)}. Remove the others."
        )
    return frame.pivot(index=marker, columns=label, values=calls[0])


def _from_arrays(
    arrays: Mapping[str, Any], markers: pd.Index, name: str, findings: list[Finding]
) -> pd.DataFrame:
    """Label the largest matrix with whichever vectors fit its sides."""
    try:
        named = {key: np.asarray(array) for key, array in arrays.items()}
    except ValueError:
        raise InputError(f"{name} has rows of different lengths.") from None
    matrices = sorted((a for a in named.values() if a.ndim == 2), key=lambda array: -array.size)
    if not matrices or (len(matrices) > 1 and matrices[0].size == matrices[1].size):
        raise InputError(
            f"{name} must hold one matrix of calls, but has {listing(named) or 'none'}."
        )
    vectors = {key: text_labels(array) for key, array in named.items() if array.ndim == 1}
    matrix = matrices[0]
    stored = next((k for k, v in vectors.items() if v.isin(markers).mean() > 0.5), None)
    names = markers if stored is None else vectors.pop(stored)
    if len(names) not in matrix.shape:
        raise InputError(
            f"{name} has shape {matrix.shape}, but there are {len(names):,} markers: give it a "
            "column for each, or store the marker ids with it."
        )
    matrix = matrix.T if matrix.shape[1] == len(names) else matrix
    if stored is None and vectors:
        message = f"{name} stores no ids of the map's markers, so it follows the map's rows."
        findings.append(notice("markers_by_order", message, "inferred"))
    fitting = [k for k, v in vectors.items() if len(v) == matrix.shape[1] and v.is_unique]
    fitting = [key for key in fitting if named[key].dtype.kind in "UO"] or fitting
    if len(fitting) > 1:
        raise InputError(f"{name}: the arrays {listing(fitting)} could all be the ids. Keep one.")
    ids = vectors[fitting[0]] if fitting else text_labels(range(matrix.shape[1]))
    if not fitting and (repeating := [v for v in vectors.values() if len(v) == len(ids)]):
        check_unique(repeating[0], f"The ids of {name}")
    return pd.DataFrame(matrix, check_unique(names, f"The markers of {name}"), ids, copy=False)


def distinct_cells(values: Array) -> tuple[Array, pd.Index]:
    """Return each cell's number among the distinct cells, and those as text."""
    if values.dtype == np.int8:  # the usual case at scale, without a hash table
        return values.view(np.uint8), text_labels(np.arange(256, dtype=np.uint8).view(np.int8))
    codes, distinct = pd.factorize(values.ravel(), use_na_sentinel=False)
    return codes.reshape(values.shape), text_labels(distinct)
