"""A few numbers for each field and column of a result, by which two results are compared.

Labelled values are weighted by their labels, so a digest ignores the order of rows and notices a
value under the wrong label.
"""

import dataclasses
import zlib
from collections.abc import Iterator, Mapping
from numbers import Real

import numpy as np
import pandas as pd

_WIDEST_TABLE = 40
# An eigenvector is not unique.
_NOT_ANSWERS = {
    "vectors",
    "findings",
    "provenance",
    "decisions",
    "reasoning",
    "source",
    "question",
    "method",
}


def digest(value, path=""):
    """Return {path: text, or [count, total size, weighted total]}."""
    if isinstance(value, Iterator):
        value = list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value) if field.name[0] != "_"]
        parts = {name: getattr(value, name) for name in names if name not in _NOT_ANSWERS}
        if hasattr(value, "to_frame") and not hasattr(value, "answer"):
            parts["to_frame()"] = value.to_frame()
        return digest(parts, path)
    if isinstance(value, pd.DataFrame) and value.shape[1] > _WIDEST_TABLE:
        weights = np.outer(_weights(value.index), _weights(value.columns))
        return {path: _summary(value.to_numpy().ravel(), weights.ravel())}
    if isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        value = dict(enumerate(value))
    if isinstance(value, Mapping | pd.DataFrame):
        parts = [digest(item, f"{path}.{key}") for key, item in value.items()]
        return {key: item for part in parts for key, item in part.items()}
    if isinstance(value, pd.Series):
        return {path: _summary(value.to_numpy(), _weights(value.index))}
    if hasattr(value, "tocsr"):
        value = value.toarray()
    if isinstance(value, np.ndarray | pd.Index | list | tuple | Real | np.bool_):
        return {path: _summary(np.ravel(np.asarray(value, dtype=object)), 1.0)}
    return {path: value} if isinstance(value, str) else {}


def differences(found, expected, tolerance=1e-6):
    """List the paths of `expected` that are absent from `found`, or differ."""

    def same(a, b):
        if isinstance(a, str) or isinstance(b, str):
            return a == b
        return np.allclose(a, b, rtol=0, atol=tolerance * b[1] + 1e-9)

    return [
        f"{path}: {found.get(path, 'absent')}, not {item}"
        for path, item in expected.items()
        if path not in found or not same(found[path], item)
    ]


def _hashed(labels):
    return np.array([1 + zlib.crc32(str(label).encode()) / 2**32 for label in labels])


def _weights(index):
    if index.dtype.kind == "f":  # a computed grid, whose last digits vary between machines
        return np.ones(len(index))
    return _hashed(index.map(lambda label: tuple(map(str, label))) if index.nlevels > 1 else index)


def _summary(values, weights):
    known = ~pd.isna(values)
    weights, values = np.broadcast_to(weights, len(values))[known], values[known]
    try:
        numbers = values.astype(float).clip(-1e6, 1e9)
    except (TypeError, ValueError):
        numbers = _hashed(f"{v:.6g}" if isinstance(v, float) else v for v in values)
    totals = np.abs(numbers).sum(), weights @ numbers
    return [len(numbers), *(float(f"{total:.10g}") for total in totals)]
