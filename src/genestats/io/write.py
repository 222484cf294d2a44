"""Writing tables whole, with text that a spreadsheet will not run as a formula."""

import gzip
import re
from pathlib import Path
from typing import Any

import pandas as pd

from genestats.core.atomic import PathLike, atomic_path
from genestats.core.dtypes import as_pandas
from genestats.core.errors import InputError
from genestats.core.extras import require

_FORMULA = re.compile(r"'*\s*[=+\-@].", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table, whole or not at all. A named index becomes the first columns.

    The name picks the format: ``.csv``, ``.xlsx``, ``.parquet``, and otherwise tab-separated;
    add ``.gz`` to compress. In delimited files, text that starts like a formula gets a leading
    apostrophe, which `read_table` removes.
    """
    frame = as_pandas(frame)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"frame must be a DataFrame, not {type(frame).__name__}.")
    suffixes = [suffix.lower() for suffix in Path(path).suffixes]
    separator = "," if ".csv" in suffixes[-2:] else "\t"
    with atomic_path(path) as scratch:
        if suffixes[-1:] == [".parquet"]:
            require("pyarrow", f"Writing {path}")
            _flat(frame).to_parquet(scratch, index=False)
        elif suffixes[-1:] == [".xlsx"]:
            _write_workbook(_flat(frame), scratch)
        elif suffixes[-1:] == [".gz"]:  # with no name or date inside, so that checksums repeat
            with scratch.open("wb") as raw, gzip.GzipFile("", "wb", 6, raw, mtime=0) as handle:
                _guarded(frame).to_csv(handle, sep=separator, index=False)
        else:
            _guarded(frame).to_csv(scratch, sep=separator, index=False)


def format_table(frame: pd.DataFrame) -> str:
    """Return the tab-separated text that `write_table` would write."""
    return _guarded(frame).to_csv(sep="\t", index=False, lineterminator="\n")


def guard(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run.

    >>> guard("=1+1"), guard("-0.5"), guard("+")
    ("'=1+1", '-0.5', '+')
    """
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def unguard(cell: str) -> str:
    """Undo `guard`."""
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    named = any(name is not None and name not in frame.columns for name in frame.index.names)
    return frame.reset_index(drop=not named)


def _guarded(frame: pd.DataFrame) -> pd.DataFrame:
    frame = _flat(frame)
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            cells = column.astype(object)
            if any(guard(cell) is not cell for cell in set(map(str, cells))):
                frame[name] = cells.map(guard)
    return frame.rename(columns=guard)


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    openpyxl = require("openpyxl", "Writing a workbook")
    book = openpyxl.Workbook()
    illegal = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE
    for row in [frame.columns, *frame.astype(object).where(frame.notna(), None).to_numpy()]:
        book.active.append([illegal.sub("\ufffd", c) if isinstance(c, str) else c for c in row])
    for row in book.active.iter_rows():
        for cell in row:
            if isinstance(cell.value, str):
                cell.data_type = "s"
    book.save(path)
