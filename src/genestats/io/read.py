"""Reading a table from whatever holds it."""

import codecs
from dataclasses import replace
from typing import Any

import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import check_choice, check_unique
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.io.cells import Cells, is_parquet, open_table
from genestats.io.columns import table_decimal, typed_columns
from genestats.io.parquet import read_parquet
from genestats.io.table import Table
from genestats.io.text import existing_file


@public
def read_table(
    source: PathLike | pd.DataFrame | Table,
    *,
    header: bool = True,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    short_rows: str = "error",
    counts: bool = False,
) -> Table:
    """Read a delimited text file, a workbook or a Parquet file, as people really save them.

    Compression, encoding, separator and decimal mark are judged from the content. Title rows,
    empty rows, comments, footnotes and totals are skipped.

    Parameters
    ----------
    source
        A path. A DataFrame or a Table passes through, so that a reader can take any of the three.
    header
        Without one, the columns are named ``column_1``, ``column_2`` and so on.
    decimal
        "." or ",", for a file whose numbers can be read either way.
    sheet
        The worksheet, for a workbook with data on several.
    encoding
        For text that is not UTF-8, UTF-16 or Windows-1252, such as "shift_jis".
    short_rows
        A row with too few cells is an "error", since its values may have moved. With "pad" its
        last cells are taken as blank.
    counts
        Say that the numbers are counts, so that "1,204" can only be a thousand and more.

    Returns
    -------
    Table
        The typed frame, with the text of each cell and the findings of reading.
    """
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        return Table(frame=_flat(source))
    check_choice(decimal, (None, ".", ","), "decimal")
    pad = check_choice(short_rows, ("error", "pad"), "short_rows") == "pad"
    try:
        codecs.lookup(encoding or "utf-8")
    except (LookupError, TypeError):
        raise InputError(f"'{encoding}' is not an encoding, such as 'latin-1'.") from None
    path = existing_file(source)
    if is_parquet(path):
        return Table(frame=_flat(read_parquet(path)), source=path.name)
    cells = open_table(path, header=header, sheet=sheet, encoding=encoding, pad=pad).read()
    return typed_table(cells, decimal, counts=counts)


def typed_table(cells: Cells, decimal: str | None = None, *, counts: bool = False) -> Table:
    """Return a table of numbers and text."""
    decimal, findings = _decimal(cells, decimal, counts)
    written = dict(zip(cells.table.column_names, cells.table.columns, strict=True))
    columns: dict[str, Any] = typed_columns(written, decimal)
    for name in columns:
        if columns[name].dtype == object:
            columns[name] = pd.Series(columns[name], dtype=object, copy=False)
            del written[name]
    frame = pd.DataFrame(columns)
    return Table(
        frame=frame, source=cells.source, findings=findings, _decimal=decimal, _written=written
    )


def untyped_table(cells: Cells) -> Table:
    """Return a table of Arrow text, for a reader of large files that converts columns in turn."""
    decimal, findings = _decimal(cells, None, False)
    return with_arrow_columns(
        Table(frame=pd.DataFrame(), source=cells.source, findings=findings, _decimal=decimal),
        cells.table,
    )


def with_arrow_columns(like: Table, columns: Any) -> Table:
    """Return a table around Arrow's columns, which its constructor would convert."""
    table = replace(like, frame=pd.DataFrame(), _written={})
    frame = columns.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    object.__setattr__(table, "frame", frame)
    return table


def _decimal(cells: Cells, given: str | None, counts: bool) -> tuple[str, Findings]:
    decimal = given or table_decimal(cells.table, cells.separator, cells.source, counts=counts)
    if decimal == "." or given:
        return decimal, cells.findings
    message = f"{cells.source}: read commas in numbers as decimal marks."
    return decimal, cells.findings + [notice("decimal_comma", message, "converted")]


def as_frame(source: PathLike | pd.DataFrame | Table) -> tuple[pd.DataFrame, Findings]:
    """Return a DataFrame as it is, index and all, or else a file's rows and its findings."""
    if isinstance(source, pd.DataFrame):
        return source, Findings()
    table = read_table(source)
    return table.frame, table.findings


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.reset_index(drop=frame.index.name in (None, *frame.columns))
    check_unique(frame.columns, "The table's columns")
    return frame.rename(columns=str)
