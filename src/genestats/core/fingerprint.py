"""Checksums of files and of values in memory, stable across processes and package versions."""

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.atomic import PathLike

UNLESS_NONE = {"fingerprint": "unless None"}
"""Metadata for a field added to a released class, so that its old checkpoints still resume."""


def file_sha256(path: PathLike) -> str:
    """Return the SHA-256 of a file's bytes."""
    with Path(path).open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def fingerprint(value: Any) -> str:
    """Return a SHA-256 of arrays, frames, dataclasses and containers; a Path counts by content."""
    digest = hashlib.sha256()
    for piece in _pieces(value):
        digest.update(len(piece).to_bytes(8, "little"))
        digest.update(piece)
    return digest.hexdigest()


def _pieces(value: Any) -> Iterator[Any]:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str | bytes | slice | range):
        yield repr(value).encode()
    elif isinstance(value, Path):
        yield file_sha256(value).encode()
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        yield f"{value.dtype.str}{value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    elif isinstance(value, np.ndarray):
        yield repr([str(item) for item in value.ravel()]).encode()
    else:
        parts = _parts(value)
        yield f"[{len(parts)}".encode()
        for part in parts:
            yield from _pieces(part)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, pd.Index | pd.Categorical):
        return [np.asarray(value)]
    if isinstance(value, pd.Series | pd.DataFrame):
        columns = value.items() if isinstance(value, pd.DataFrame) else [(None, value)]
        return [value.index, *[(name, column.to_numpy()) for name, column in columns]]
    if dataclasses.is_dataclass(value):
        items = [(f, getattr(value, f.name)) for f in dataclasses.fields(value)]
        items = [(f, held) for f, held in items if f.name != "findings"]
        return [
            (f.name, held) if f.metadata == UNLESS_NONE else held
            for f, held in items
            if held is not None or f.metadata != UNLESS_NONE
        ]
    if isinstance(value, np.random.SeedSequence):
        return [value.entropy, value.spawn_key]
    if hasattr(value, "tocsr"):
        rows = value.tocsr()
        return [rows.shape, rows.indptr, rows.indices, rows.data]
    raise TypeError(f"cannot fingerprint a {type(value).__name__}")
