"""Parquet files, whole or by a range of one column."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from genestats.core.errors import FileFormatError
from genestats.io.text import open_bytes

ROW_GROUP = 1 << 17


def read_parquet(path: Path) -> pd.DataFrame:
    """Read a whole file."""
    with open_parquet(path) as file:
        return file.read().to_pandas()


@contextlib.contextmanager
def open_parquet(path: Path, dictionaries: list[str] | None = None) -> Iterator[Any]:
    """Open a file, with `dictionaries` as its categorical columns."""
    with path.open("rb") as raw, open_bytes(path) as content:
        source = path if raw.read(4) == b"PAR1" else pa.BufferReader(content.read())
        try:
            with parquet.ParquetFile(source, read_dictionary=dictionaries) as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            raise FileFormatError(f"{path} is damaged ({error}): save it again.") from None


def read_row_groups(
    file: Any, keep: Callable[[pa.Table], Any], within: tuple[str, float, float] | None
) -> pa.Table:
    """Return the rows that `keep` marks, skipping row groups whose column is not `within` range."""
    parts = [file.schema_arrow.empty_table()]
    for number in range(file.num_row_groups):
        if within is None or _may_hold(file.metadata.row_group(number), *within):
            rows = file.read_row_group(number)
            parts.append(rows.filter(keep(rows)))
    return pa.concat_tables(parts)


def _may_hold(group: Any, name: str, low: float, high: float) -> bool:
    columns = (group.column(at) for at in range(group.num_columns))
    known = next((c.statistics for c in columns if c.path_in_schema == name), None)
    if known is None or not known.has_min_max or not isinstance(known.min, int | float):
        return True
    return known.min <= high and known.max >= low
