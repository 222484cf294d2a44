"""From columns of text to typed ones: numbers where nothing is lost, and text otherwise."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genestats.core.checks import Array
from genestats.io.numbers import UNDERFLOW, find_decimal, parse_numbers, standard_form
from genestats.io.roles import name_words

_ID_WORDS = {"id", "ids", "iid", "fid", "barcode", "rsid"}
_ID_CELL = r"^(0\d+|\d{16,})$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_FIRST_CELLS = 20
_VOTES = 1_000
_WIDE = 50
_POWERS_OF_TEN = 10.0 ** np.arange(16)


def table_decimal(table: pa.Table, separator: str, source: str, *, counts: bool = False) -> str:
    """Return a table's decimal mark. In `counts`, a mark that may group thousands does."""
    named = zip(table.column_names, table.columns, strict=True)
    columns = [cells for name, cells in named if not _named_like_id(name)]

    if separator != ";" and len(columns) > _WIDE and not _holds(_stacked(columns), ","):
        return "."
    if separator != ";" and not any(_holds(c, ",") for c in columns if _starts_with_numbers(c)):
        return "."
    votes: list[str] = []
    for cells in filter(_starts_with_numbers, columns):
        marked = cells.filter(pc.match_substring_regex(cells, "[.,]"))
        either = pc.match_substring_regex(marked, _GROUPED)
        for kind in (either, pc.invert(either)):
            votes += pc.unique(marked.filter(kind)[:_VOTES]).to_pylist()
    return find_decimal(votes, separator, source, counts=counts)


def typed_columns(columns: Mapping[str, Any], decimal: str) -> dict[str, Array]:
    """Apply `typed_column` to each. Runs of plain numbers in a wide table are parsed together."""
    typed, names = {}, list(columns)
    for start in range(0, len(names), _WIDE):
        run = names[start : start + _WIDE]
        if len(run) == _WIDE and len(columns[run[0]]) and not any(map(_named_like_id, run)):
            cells = _stacked([columns[name] for name in run])
            if (values := typed_column("", cells, decimal)).dtype != object:
                rows = values.reshape(len(run), -1)
                marked = pc.match_substring(cells, decimal).to_numpy().reshape(rows.shape)
                whole = ((rows == np.rint(rows)) & (np.abs(rows) < 1e15) & ~marked).all(axis=1)
                for name, row, is_whole in zip(run, rows, whole, strict=True):
                    typed[name] = row.astype(np.int64) if is_whole else row
                continue
        typed |= {name: typed_column(name, columns[name], decimal) for name in run}
    return typed


def _stacked(columns: list[Any]) -> Any:
    return pa.chunked_array([chunk for cells in columns for chunk in cells.chunks], pa.string())


def typed_column(name: str, cells: Any, decimal: str) -> Array:
    """Return numbers if every cell is one and nothing would be lost, and text otherwise."""
    if _named_like_id(name) or not _starts_with_numbers(cells):
        return as_objects(cells, pc.equal(cells, ""))
    values, bad = parse_numbers(cells, decimal)
    size = np.abs(values)
    whole, length = values == np.rint(values), pc.binary_length(cells).to_numpy()
    # A pattern is slow, so it sees only cells that are longer than their number needs.
    padded = (length > 15) | ((length > 1) & (size < _POWERS_OF_TEN[np.clip(length - 1, 0, 15)]))
    if (
        bad.any()
        or _any_match(cells, whole & padded, _ID_CELL)
        or _any_match(cells, (size < 1e-307) & padded, UNDERFLOW)
    ):
        return as_objects(cells, pc.equal(cells, ""))
    if (whole & (size < 1e15)).all() and not _holds(cells, decimal):
        return values.astype(np.int64)
    return values


def as_objects(cells: Any, blank: Any = None) -> Array:
    """Return cells as Python strings, with NaN where `blank`. Repeated labels share one object."""
    if len(cells) > _VOTES and len(pc.unique(cells[:_VOTES])) < _VOTES / 2:
        labels = pc.unique(cells)
        objects = labels.to_numpy(zero_copy_only=False)[pc.index_in(cells, labels).to_numpy()]
    else:
        objects = cells.to_numpy(zero_copy_only=False)
    objects = np.require(objects, object, "W")
    if blank is not None:
        objects[blank.to_numpy(zero_copy_only=False).astype(bool, copy=False)] = np.nan
    return objects


def as_cells(values: pd.Series) -> Any:
    """Return a column as Arrow text, with "" for what is missing and no ".0" on whole numbers."""
    if is_untyped(values):
        return _chunked(pa.array(values)).fill_null("")
    if values.dtype.kind == "f":
        known = values.dropna().to_numpy(float)
        if ((known == np.rint(known)) & (np.abs(known) < 2.0**63)).all():
            values = values.astype("Int64")
    if pd.api.types.infer_dtype(values) != "string":
        values = values.astype(object).map(str, na_action="ignore")
    cells = pa.array(values.to_numpy(object), pa.string(), mask=values.isna().to_numpy())
    return _chunked(pc.utf8_trim_whitespace(cells.fill_null("")))


def _chunked(cells: Any) -> Any:
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _named_like_id(name: str) -> bool:
    return not _ID_WORDS.isdisjoint(name_words(name)[-1:])


def _starts_with_numbers(cells: Any) -> bool:
    first = set(cells[:_FIRST_CELLS].to_pylist())
    return all(
        cell.replace(".", "", 1).isdecimal() or standard_form(cell) or standard_form(cell, ",")
        for cell in first
    )


def _holds(cells: Any, mark: str) -> bool:
    """Say whether any cell has a character. A search of the raw bytes first rules most out."""
    letters = (chunk.buffers()[2] for chunk in _chunked(cells).chunks)
    if not any(mark.encode() in text.to_pybytes() for text in letters if text):
        return False
    return bool(pc.any(pc.match_substring(cells, mark)).as_py())


def _any_match(cells: Any, among: Array, pattern: str) -> bool:
    if not among.any():
        return False
    return bool(pc.any(pc.match_substring_regex(cells.filter(among), pattern)).as_py())


def is_untyped(values: pd.Series) -> bool:
    """Say whether a column is still the Arrow text of a file."""
    return isinstance(values.dtype, pd.ArrowDtype) and pa.types.is_string(
        values.dtype.pyarrow_dtype
    )
