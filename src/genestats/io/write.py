"""Writing tables whole, with text that a spreadsheet will not run as a formula."""

import contextlib
import io
import itertools
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet
from xopen import xopen

from genestats.core.atomic import PathLike, atomic_path
from genestats.core.dtypes import as_pandas
from genestats.core.errors import InputError
from genestats.core.extras import require
from genestats.io.parquet import ROW_GROUP

_FORMULA = re.compile(r"'*\s*[=+\-@].", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_COMPRESSIONS = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst"}
_BLOCK_CELLS = 1 << 21


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table, whole or not at all. A named index becomes the first columns.

    The name picks the format: ``.csv``, ``.xlsx``, ``.parquet``, and otherwise tab-separated;
    add ``.gz``, ``.bz2``, ``.xz`` or ``.zst`` to compress. In delimited files, text that starts
    like a formula gets a leading apostrophe, which `read_table` removes.
    """
    frame = as_pandas(frame)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"frame must be a DataFrame, not {type(frame).__name__}.")
    with table_writer(path) as append:
        append(frame)


@contextlib.contextmanager
def table_writer(path: PathLike) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that adds rows to a table, which appears when the block ends."""
    suffixes = ["", *(suffix.lower() for suffix in Path(path).suffixes)]
    with atomic_path(path) as scratch:
        if suffixes[-1] == ".parquet":
            with _parquet_writer(scratch) as append:
                yield append
        elif suffixes[-1] == ".xlsx":
            frames: list[pd.DataFrame] = []
            yield frames.append
            _write_workbook(_flat(pd.concat(frames)), scratch)
        else:
            compression: Any = _COMPRESSIONS.get(suffixes[-1])
            separator, number = "," if ".csv" in suffixes[-2:] else "\t", itertools.count()
            with scratch.open("wb") as raw, xopen(raw, "wb", threads=0, format=compression) as out:
                yield lambda frame: _write_delimited(_flat(frame), out, separator, not next(number))


def format_table(frame: pd.DataFrame) -> str:
    """Return the tab-separated text that `write_table` would write."""
    text = io.BytesIO()
    _write_delimited(_flat(frame), text, "\t")
    return text.getvalue().decode()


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
    return frame.reset_index() if named else frame


def _write_delimited(
    frame: pd.DataFrame, handle: IO[bytes], separator: str, header: bool = True
) -> None:
    """Join cells in Arrow. pyarrow's own writer quotes all text, which awk and tabix trip on."""
    names = frame.columns
    for level in range(names.nlevels if header else 0):
        cells = (_safe(str(name), separator) for name in names.get_level_values(level))
        handle.write(f"{separator.join(cells)}\n".encode())
    columns = [column for _, column in frame.items()]
    step = max(_BLOCK_CELLS // max(len(columns), 1), 1_000)
    for start in range(0, len(frame) if columns else 0, step):
        block = [_cells(column.iloc[start : start + step], separator) for column in columns]
        if len(block) == 1:  # an empty line would not count as a row
            block = [pc.if_else(pc.equal(block[0], ""), '""', block[0])]
        lines = pc.binary_join_element_wise(*block, separator)
        rows = pa.ListArray.from_arrays([0, len(lines)], lines)
        handle.write(pc.binary_join(rows, "\n")[0].as_buffer())
        handle.write(b"\n")


def _cells(column: pd.Series, separator: str) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):  # each label is formatted once
        labels, codes = pd.Series(column.cat.categories), column.cat.codes.to_numpy()
        return _cells(labels, separator).take(pa.array(codes, mask=codes < 0)).fill_null("")
    if column.dtype.kind in "iuf" and not isinstance(column.dtype, pd.SparseDtype):
        numbers = pa.array(column.astype(np.float32) if column.dtype == np.float16 else column)
        numbers = numbers.combine_chunks() if isinstance(numbers, pa.ChunkedArray) else numbers
        cells = numbers.cast(pa.string())
        if column.dtype.kind == "f" and pc.any(pc.equal(pc.floor(numbers), numbers)).as_py():
            whole = pc.ascii_is_decimal(pc.ascii_ltrim(cells, "-"))  # 2.0 stays a float
            cells = pc.binary_join_element_wise(cells, pc.if_else(whole, ".0", ""), "")
        return cells.fill_null("")
    try:
        cells = pa.array(column.to_numpy(object), from_pandas=True)
    except (pa.ArrowException, OverflowError):
        cells = None
    if cells is None or cells.type not in (pa.string(), pa.null()):
        cells = pa.array(column.astype(str).to_numpy(object), mask=column.isna().to_numpy())
    cells = cells.cast(pa.string()).fill_null("")
    marks = f'{separator}"\n\r=+-@'.encode()
    letters = cells.buffers()[2].to_pybytes()
    if any(mark in letters for mark in marks):
        risky = pc.match_substring_regex(cells, rf"[{separator}\"\n\r]|^['\s\pZ]*[=+\-@]")
        distinct = pc.unique(cells.filter(risky))
        safe = pa.array([_safe(cell, separator) for cell in distinct.to_pylist()], pa.string())
        cells = pc.coalesce(safe.take(pc.index_in(cells, distinct)), cells)
    return cells


def _safe(cell: str, separator: str) -> str:
    cell = guard(cell)
    if any(mark in cell for mark in (separator, '"', "\n", "\r")):
        return '"' + cell.replace('"', '""') + '"'
    return cell


@contextlib.contextmanager
def _parquet_writer(path: Path) -> Iterator[Callable[[pd.DataFrame], None]]:
    writers: list[Any] = []

    def append(frame: pd.DataFrame) -> None:
        try:
            schema = writers[0].schema if writers else None
            table = pa.Table.from_pandas(_flat(frame), schema, preserve_index=False)
            if not writers:
                writers.append(stack.enter_context(parquet.ParquetWriter(path, table.schema)))
            writers[0].write_table(table, ROW_GROUP)
        except (pa.ArrowException, ValueError) as error:
            problem = f"Parquet cannot hold this table ({error}): write it as TSV."
            raise InputError(problem) from None

    with contextlib.ExitStack() as stack:
        yield append


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    openpyxl = require("openpyxl", "Writing a workbook")
    book = openpyxl.Workbook()

    def storable(cell: Any) -> Any:
        if isinstance(cell, float) and math.isinf(cell):
            return str(cell)  # a workbook has no such number, and a blank would mean missing
        illegal = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE
        return illegal.sub("\ufffd", cell) if isinstance(cell, str) else cell

    for row in [frame.columns, *frame.astype(object).where(frame.notna(), None).to_numpy()]:
        book.active.append([storable(cell) for cell in row])
    for row in book.active.iter_rows():
        for cell in row:
            if isinstance(cell.value, str):
                cell.data_type = "s"
    book.save(path)
