"""Excel workbooks, as delimited text."""

import csv
import datetime
import io
from pathlib import Path
from typing import Any

from genestats.core.checks import check_choice, listing
from genestats.core.errors import FileFormatError
from genestats.core.extras import require
from genestats.io.text import open_bytes, zip_members
from genestats.io.write import guard


def sheet_as_csv(path: Path, sheet: str | None) -> str:
    """Return the named sheet, or the only one that holds a table, as comma-separated text."""
    members = zip_members(path)
    if len(members) > 1 and "[Content_Types].xml" not in members:
        raise FileFormatError(f"{path} holds {listing(members)}: unzip it, and give one file.")
    with open_bytes(path) as handle:
        return workbook_as_csv(handle.read(), path, sheet)


def workbook_as_csv(data: bytes, source: object, sheet: str | None) -> str:
    """Do the same for a workbook's bytes."""
    rows, text = _sheet(data, source, sheet), io.StringIO()
    width = max(map(len, rows), default=0)
    csv.writer(text, lineterminator="\n").writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue()


def _sheet(data: bytes, source: object, sheet: str | None) -> list[list[str]]:
    openpyxl = require("openpyxl", f"Reading {source}")
    try:
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {
            page.title: [[_text(cell) for cell in row] for row in page.iter_rows(values_only=True)]
            for page in book.worksheets
        }
    except Exception as error:  # openpyxl passes on whatever the zip and XML parsers raise
        raise FileFormatError(
            f"{source} is truncated, or is not an .xlsx workbook ({error}): save it again."
        ) from None
    if sheet is not None:
        return sheets[check_choice(sheet, sheets, f"The sheet of {source}")]
    filled = [name for name, rows in sheets.items() if any(map(any, rows))]
    tables = [name for name in filled if any(sum(map(bool, row)) > 1 for row in sheets[name])]
    if len(tables or filled) > 1:
        raise FileFormatError(
            f"{source} has data on the sheets {listing(tables or filled)}: "
            "keep one, or pass sheet= to read_table."
        )
    return sheets[(tables or filled)[0]] if filled else []


def _text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return "" if cell is None else guard(str(cell).replace("\r\n", "\n").replace("\r", "\n"))
