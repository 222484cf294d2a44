"""Lining arguments up: by label where both sides have labels, and otherwise by position.

The index that pandas gives by default, 0 to n - 1, is not a set of labels, unless the other side
holds the same numbers.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import check_unique, listing
from genestats.core.errors import InputError


def align(values: Any, rows: pd.Index, name: str, *, partial: bool = False) -> Any:
    """Put an argument in the order of `rows`. A single value passes through.

    Parameters
    ----------
    values
        A Series, a mapping or a DataFrame is matched by label, and may have further rows. A
        DataFrame without labels is matched by a column of text that holds them, if it has one.
        Anything else must have the length of `rows`.
    partial
        Give NaN for rows that `values` lacks, as long as the two share half of the shorter.

    Examples
    --------
    >>> align(pd.Series({"b": 2, "a": 1}), pd.Index(["a", "b"]), "dose").tolist()
    [1, 2]
    """
    if isinstance(values, Mapping):
        values = pd.Series(values)
    if isinstance(values, pd.DataFrame):
        values = indexed_by_ids(values, rows)
    if isinstance(values, pd.Series | pd.DataFrame):
        if values.index.equals(rows):
            return values
        labelled = not (is_unlabelled(rows) or is_unlabelled(values.index))
        if labelled:
            check_unique(values.index, f"The labels of {name}")
        if values.index.is_unique:
            at = positions(rows, values.index)
            shared = np.count_nonzero(at >= 0)
            if shared == len(rows) and (len(values) == len(rows) or not is_unlabelled(rows)):
                return values.iloc[at].set_axis(rows)
            numbered = values.index.dtype.kind == rows.dtype.kind == "i"
            if partial and (labelled or numbered) and 2 * shared >= min(len(rows), len(values)) > 0:
                return values.reset_index(drop=True).reindex(at).set_axis(rows)
            if labelled:
                raise InputError(
                    f"{name} lacks the rows {listing(rows[at < 0].unique())}; its labels look like "
                    f"{listing(values.index[:2])}. Give it the same labels as the other inputs."
                )
    try:
        shape = np.shape(values)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths.") from None
    if shape and shape[0] != len(rows):
        raise InputError(f"{name} has {shape[0]:,} rows where {len(rows):,} are needed.")
    return values.set_axis(rows) if isinstance(values, pd.Series | pd.DataFrame) else values


def align_series(values: Any, rows: pd.Index, name: str, *, partial: bool = False) -> pd.Series:
    """Return one value for each of `rows`, as `align` matches them."""
    aligned = align(values, rows, name, partial=partial)
    if isinstance(aligned, pd.DataFrame) and aligned.shape[1] == 1:
        return aligned.iloc[:, 0]
    if np.ndim(aligned) > 1:
        raise InputError(f"{name} needs one value for each row, not shape {np.shape(aligned)}.")
    return pd.Series(aligned, rows, name=getattr(values, "name", name))


def align_columns(values: Any, columns: pd.Index, name: str) -> Any:
    """Put a DataFrame's columns in the order of `columns`. Anything else passes through.

    A single column passes too, since it serves every one of `columns`.
    """
    if not isinstance(values, pd.DataFrame) or values.shape[1] == 1:
        return values
    numbers = pd.Series(np.arange(values.shape[1]), values.columns)
    return values.iloc[:, align(numbers, columns, f"The header of {name}").to_numpy()]


def align_square(matrix: Any, rows: pd.Index, name: str) -> Any:
    """Put both the rows and the columns of a square matrix in the order of `rows`."""
    if isinstance(matrix, pd.DataFrame) and not is_unlabelled(matrix.index):
        matrix = align_columns(matrix, matrix.index, name)
        order = align(pd.Series(np.arange(len(matrix)), matrix.index), rows, name).to_numpy()
        return matrix if matrix.index.equals(rows) else matrix.iloc[order, order]
    if isinstance(matrix, pd.DataFrame) and (positions(rows, matrix.columns) >= 0).all():
        return align_square(matrix.set_axis(matrix.columns), rows, name)
    return align(matrix, rows, name)


def labels_of(values: Any, name: str) -> pd.Index:
    """Return the rows of the argument that the others are lined up with."""
    if isinstance(values, pd.Series | pd.DataFrame):
        return values.index
    try:
        return pd.RangeIndex(len(values))
    except TypeError:
        raise InputError(f"{name} needs a value for each row, not {values!r}.") from None


def positions(wanted: pd.Index, known: pd.Index) -> Any:
    """Return where each wanted label is among the known ones, or -1. Here 7 matches "7"."""
    at = known.get_indexer(wanted) if known.is_unique else np.full(len(wanted), -1)
    if (at < 0).any() and (wanted.dtype.kind in "iuf") != (known.dtype.kind in "iuf"):
        as_text = text_labels(known)
        if as_text.is_unique:
            return as_text.get_indexer(text_labels(wanted))
    return at


def is_unlabelled(index: pd.Index) -> bool:
    """Say whether this is the index that pandas gives by default."""
    return isinstance(index, pd.RangeIndex) and index.start == 0 and index.step == 1


def text_labels(values: Any) -> pd.Index:
    """Return labels as text, so that 7, 7.0 and "7" are one label. A missing one is ""."""
    return pd.Index([_text(value) for value in values], dtype=object)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating) and value % 1 == 0:
        return str(int(value))
    return "" if pd.isna(value) is True else str(value)


def indexed_by_ids(frame: pd.DataFrame, rows: pd.Index) -> pd.DataFrame:
    """Index a table by the column that holds the labels, as one from polars or a file has them."""
    if is_unlabelled(frame.index) and rows.dtype.kind == "O" and rows.nlevels == 1:
        for name, dtype in frame.dtypes.items():
            if dtype.kind == "O" and 2 * frame[name].isin(rows).sum() > min(len(frame), len(rows)):
                return frame.set_index(name)
    return frame
