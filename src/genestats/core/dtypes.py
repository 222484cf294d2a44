"""Tables of any library and dtype, as pandas objects with NumPy's dtypes."""

from typing import Any

import numpy as np
import pandas as pd

_LARGEST_EXACT = 2**53
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


def plain_dtypes(value: Any) -> Any:
    """Convert a table or a column, or those in a dict or list. Anything else passes through.

    Numbers held as objects, or in a nullable or Arrow dtype, become int64, or float64 with NaN.
    Text becomes objects with NaN, unless it has pandas 3's default dtype. The input is not changed.

    >>> plain_dtypes(pd.Series([1, None], dtype="Int64")).tolist()
    [1.0, nan]
    """
    value = as_pandas(value)
    if isinstance(value, pd.Series):
        return _with_plain_index(_plain_column(value))
    if isinstance(value, pd.DataFrame):
        return _with_plain_index(_plain_frame(value))
    if type(value) is dict and any(map(_is_table, value.values())):
        return {key: plain_dtypes(item) for key, item in value.items()}
    if type(value) is list and value and _is_table(value[0]):
        return [plain_dtypes(item) for item in value]
    return value


def as_pandas(value: Any) -> Any:
    """Convert a polars or Arrow table or column, and keep its dtypes."""
    if type(value).__module__.startswith(("polars", "pyarrow")):
        value = value.collect() if hasattr(value, "collect") else value
        value = value.to_pandas() if hasattr(value, "to_pandas") else value
        return value.rename(value.name or None) if isinstance(value, pd.Series) else value
    return value


def _is_table(value: Any) -> bool:
    return type(value).__module__.startswith(("pandas", "polars", "pyarrow"))


def _is_plain(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return dtype.kind != "O"
    if isinstance(dtype, pd.StringDtype):
        return dtype.na_value is not pd.NA
    return isinstance(dtype, pd.CategoricalDtype | pd.DatetimeTZDtype | pd.SparseDtype)


def _plain_frame(frame: pd.DataFrame) -> pd.DataFrame:
    dtypes = frame.dtypes.tolist()
    if all(map(_is_plain, set(dtypes))):
        return frame
    odd = [frame.iloc[:, at] for at, dtype in enumerate(dtypes) if not _is_plain(dtype)]
    if all(_plain_column(column) is column for column in odd):
        return frame
    plain = [_plain_column(column) for _, column in frame.items()]
    converted = pd.DataFrame(dict(enumerate(c.reset_index(drop=True) for c in plain)), copy=False)
    converted.index, converted.columns, converted.attrs = frame.index, frame.columns, frame.attrs
    return converted


def _plain_column(column: pd.Series) -> pd.Series:
    if _is_plain(column.dtype) or not len(column):
        return column
    if column.dtype == object and isinstance(column.iat[0], str):
        return column
    if str(column.dtype).startswith("dictionary"):
        return column.astype(object).astype("category")
    missing = column.isna().to_numpy()
    kind = pd.api.types.infer_dtype(column.to_numpy()[~missing])
    if column.dtype.kind in "iuf" or kind in _NUMBERS:
        whole = column.dtype.kind in "iu" or kind == "integer"
        values = column.to_numpy(float, na_value=np.nan)
        exact = np.abs(values[~missing]).max(initial=0) < _LARGEST_EXACT
        if whole and not exact:
            values = column.to_numpy(object, na_value=np.nan)
        elif whole and not missing.any():
            values = values.astype(np.int64)
    elif kind == "boolean" and not missing.any():
        values = column.to_numpy(bool)
    elif column.dtype == object:
        return column
    else:
        values = column.to_numpy(object, na_value=np.nan)
    return pd.Series(values, column.index, values.dtype, column.name)


def _with_plain_index(table: Any) -> Any:
    if table.index.dtype == object or _is_plain(table.index.dtype):
        return table
    return table.set_axis(pd.Index(_plain_column(pd.Series(table.index)), name=table.index.name))
