"""Conversion of results to the plain values that JSON can hold."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def to_plain(value: Any) -> Any:
    """Convert to nested dicts, lists, numbers and strings; NaN and infinity become None.

    A Series becomes ``{label: value}`` and a DataFrame ``{column: {label: value}}``. Where labels
    repeat, values are listed in order instead.

    >>> to_plain({"beta": pd.Series({"g": np.float64(0.5), "age": np.nan})})
    {'beta': {'g': 0.5, 'age': None}}
    """
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, bool | int | str):
        return value
    if value is pd.NA or value is pd.NaT:
        return None
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        if hasattr(value, "to_dict"):
            return value.to_dict()
        names = [field.name for field in dataclasses.fields(value) if field.name[0] != "_"]
        return {name: to_plain(getattr(value, name)) for name in names}
    if isinstance(value, pd.Series) and not value.index.is_unique:
        return to_plain(value.tolist())
    if isinstance(value, Mapping | pd.Series | pd.DataFrame):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | pd.Index):
        return to_plain(value.tolist())
    if isinstance(value, set | frozenset):
        return [to_plain(item) for item in sorted(value)]
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if hasattr(value, "tocoo"):
        entries = value.tocoo()
        return to_plain(
            {"shape": entries.shape, "row": entries.row, "col": entries.col, "data": entries.data}
        )
    return str(value)
