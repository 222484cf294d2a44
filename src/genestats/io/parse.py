"""From a file's bytes to a typed frame.

A regular file goes to pandas' C parser. Anything else is split into cells and tidied first.
"""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.io import layout
from genestats.io.numbers import UNDERFLOW, find_decimal, parse_numbers, standard_form
from genestats.io.roles import name_words
from genestats.io.text import decode, encoding_findings, open_bytes
from genestats.io.workbook import read_sheet
from genestats.io.write import unguard

_ID_WORDS = {"id", "ids", "iid", "fid", "barcode", "rsid"}
_ID_CELL = re.compile(r"0\d+|\d{16,}")
# Before pandas 3.1, the default parser can be off in the last digit.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_FLOATS = {"float_precision": "round_trip"} if _OLD_PANDAS else {}
_IRREGULAR_MARKS = ('"', "'", "#", "\n\n")


@dataclass(frozen=True)
class Parsed:
    """A typed frame, its decimal mark, and a way back to the text of a column."""

    frame: pd.DataFrame
    decimal: str
    written: Callable[[str], Any]
    findings: Findings


def parse_file(path: Path, *, header: bool, decimal: str | None, sheet: str | None) -> Parsed:
    """Parse a text table or a workbook."""
    with open_bytes(path) as handle:
        data = handle.read()
    if data.startswith(b"PK\x03\x04"):
        return _from_rows(read_sheet(data, path, sheet), ",", path.name, header, decimal)
    if sheet is not None:
        raise InputError(f"{path} is not a workbook, so it has no sheet '{sheet}'.")
    text, encoding = decode(data, path)
    separator = layout.find_separator(text)
    parsed = None
    if header and decimal != ",":
        parsed = _from_regular_text(text, separator, path.name)
    if parsed is None:
        rows = layout.split_file(text, separator, path)
        if "'" in text:
            rows = [[unguard(cell) for cell in row] for row in rows]
        parsed = _from_rows(rows, separator, path.name, header, decimal)
    return replace(parsed, findings=parsed.findings + encoding_findings(path.name, encoding))


def _from_regular_text(text: str, separator: str, source: str) -> Parsed | None:
    """Parse a rectangular table of plain cells, or return None if it needs more care."""
    first, _, body = text.rstrip("\n").partition("\n")
    head = first.split(separator)
    n_rows = body.count("\n") + 1
    if (
        separator in (layout.WHITESPACE, ";")
        or len(head) < 2
        or not all(cell.strip() for cell in head)
        or any(quote in first for quote in "\"'")
        or any(mark in body for mark in _IRREGULAR_MARKS)
        or (separator != "," and "," in body)
        or body.count(separator) != n_rows * (len(head) - 1)
        or first in body
        or body.rpartition("\n")[2].lower().startswith(("total", "grand total", "sum"))
        or layout.find_header(list(islice(layout.split_rows(text[: 1 << 16], separator), 50)))
        or (("e-" in body or "E-" in body) and _has_underflow(body))
    ):
        return None
    names = layout.column_names(head, len(head), source)
    read = partial(_read_csv, body, separator, names)
    try:
        frame = read(na_values=[""], **_EXACT_FLOATS)
    except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError):
        return None
    if frame.isna().all(axis=1).any() or not isinstance(frame.index, pd.RangeIndex):
        return None
    padded = re.search(rf"[\n{separator}] *0\d", "\n" + body) is not None
    doubtful = [name for name, column in frame.items() if _needs_text(name, column, padded)]
    if doubtful:
        for name, cells in read(usecols=doubtful, dtype=object, na_filter=False).items():
            frame[name] = _typed(name, [cell.strip() for cell in cells], ".")
    return Parsed(frame, ".", partial(_written_column, read), Findings())


def _has_underflow(body: str) -> bool:
    return any(re.search(rf"{e}-\d{{3}}", body) for e in "eE") and bool(UNDERFLOW.search(body))


def _needs_text(name: str, column: pd.Series, padded: bool) -> bool:
    if column.dtype.kind not in "if" or _named_like_id(name):
        return True
    return (padded or column.abs().max() >= 1e15) and bool((column.dropna() % 1 == 0).all())


def _read_csv(body: str, separator: str, names: list[str], **options: Any) -> pd.DataFrame:
    return pd.read_csv(
        io.StringIO(body),
        sep=separator,
        names=names,
        keep_default_na=False,
        low_memory=False,
        skip_blank_lines=False,
        **options,
    )


def _written_column(read: Callable[..., pd.DataFrame], name: str) -> list[str]:
    return [cell.strip() for cell in read(usecols=[name], dtype=object, na_filter=False)[name]]


def _from_rows(
    rows: list[layout.Row], separator: str, source: str, header: bool, decimal: str | None
) -> Parsed:
    names, body, findings = layout.tidy_rows(rows, source, header=header)
    columns = {name: [row[i] for row in body] for i, name in enumerate(names)}
    if decimal is None:
        numeric = [cells for name, cells in columns.items() if _may_be_numbers(name, cells)]
        distinct = (cell for cells in numeric for cell in set(cells))
        in_doubt = separator == ";" or any("," in cell for cells in numeric for cell in cells)
        decimal = find_decimal(distinct, separator, source) if in_doubt else "."
        if decimal == ",":
            message = f"{source}: read commas in numbers as decimal marks."
            findings.append(notice("decimal_comma", message, "converted"))
    frame = pd.DataFrame({name: _typed(name, cells, decimal) for name, cells in columns.items()})
    return Parsed(frame, decimal, columns.__getitem__, Findings(findings))


def _named_like_id(name: str) -> bool:
    return not _ID_WORDS.isdisjoint(name_words(name)[-1:])


def _may_be_numbers(name: str, cells: list[str]) -> bool:
    return not _named_like_id(name) and all(
        standard_form(cell, ".") or standard_form(cell, ",") for cell in cells[:20]
    )


def _typed(name: str, cells: list[str], decimal: str) -> pd.Series:
    """Return numbers if every cell is one and nothing would be lost, and text otherwise."""
    if _may_be_numbers(name, cells):
        values, bad = parse_numbers(cells, decimal)
        lossy = any(_ID_CELL.fullmatch(cell) or UNDERFLOW.search(cell) for cell in set(cells))
        if not (bad.any() or lossy):
            whole: Any = (np.abs(values) < 1e15).all()
            whole = whole and (values % 1 == 0).all() and not any(decimal in c for c in cells)
            return pd.Series(values.astype(np.int64) if whole else values)
    return pd.Series([cell or np.nan for cell in cells], dtype=object)
