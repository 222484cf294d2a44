"""Excel workbooks, as rows of text."""

import datetime
import io
from pathlib import Path
from typing import Any

from genestats.core.checks import check_choice, listing
from genestats.core.errors import FileFormatError
from genestats.core.extras import require


def read_sheet(data: bytes, path: Path, sheet: str | None) -> list[list[str]]:
    """Return the cells of the named sheet, or of the only one that holds a table."""
    openpyxl = require("openpyxl", f"Reading {path.name}")
    try:
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {
            page.title: [[_text(cell) for cell in row] for row in page.iter_rows(values_only=True)]
            for page in book.worksheets
        }
    except Exception as error:  # openpyxl passes on whatever the zip and XML parsers raise
        raise FileFormatError(
            f"{path} is not a readable .xlsx workbook ({error}): unzip it or save it again."
        ) from None
    if sheet is not None:
        return sheets[check_choice(sheet, sheets, f"The sheet of {path.name}")]
    filled = [name for name, rows in sheets.items() if any(map(any, rows))]
    tables = [name for name in filled if any(sum(map(bool, row)) > 1 for row in sheets[name])]
    if len(tables or filled) > 1:
        raise FileFormatError(
            f"{path} has data on the sheets {listing(tables or filled)}: "
            "keep one, or pass sheet= to read_table."
        )
    return sheets[(tables or filled)[0]] if filled else []


def _text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell)
