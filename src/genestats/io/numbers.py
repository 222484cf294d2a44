"""Numbers as people write them: decimal commas, grouped digits, percentages, tiny p-values."""

import contextlib
import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genestats.core.checks import Array
from genestats.core.errors import FileFormatError

MISSING = frozenset(
    ["", ".", "-", "--", "?", "na", "n/a", "nan", "null", "none", "#na", "#n/a", "<na>", "\\n"]
)
UNDERFLOW = r"\d[eE]-0*(?:30[89]|3[1-9]\d|[4-9]\d\d|[1-9]\d{3,})\b"

_USUAL_MISSING = pa.array(sorted(MISSING | {code.upper() for code in MISSING} | {"None"}))
_PLAIN = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)", re.I | re.A)
_SPACED = re.compile(r"[-+]?\d{1,3}(?:[ '\u2019\u00a0\u202f\u2009]\d{3})+(?:[.,]\d+)?")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+") for mark in ".,"}
_DECIMAL = {
    mark: re.compile(rf"[-+\u2212]?[\d{other} ]*[{mark}]\d+(?:[eE][-+]?\d+)? ?%?")
    for mark, other in (".,", ",.")
}


def find_decimal(cells: Iterable[str], separator: str, source: str, *, counts: bool = False) -> str:
    """Return the file's decimal mark, from the cells that can be read only one way.

    Where none can and the numbers are `counts`, the mark groups thousands.
    """
    votes, undecided = {".": 0, ",": 0}, None
    grouped: set[str] = set()
    for cell in cells:
        for mark, other in (".,", ",."):
            if mark not in cell:
                continue
            if not _GROUPED[mark].fullmatch(cell):
                votes[mark] += cell.count(mark) == 1 and bool(_DECIMAL[mark].fullmatch(cell))
            elif cell.count(mark) > 1:
                votes[other] += 1
            elif mark == "," or separator == ";":
                undecided = cell
                grouped.add(mark)
    if votes["."] or votes[","] or undecided is None:
        return "," if votes[","] > votes["."] else "."
    if counts and len(grouped) == 1:
        return "." if grouped == {","} else ","
    if separator == "," or (separator == ";" and grouped == {","}):
        return "," if separator == ";" else "."
    raise FileFormatError(
        f"{source}: '{undecided}' may have a decimal mark or a thousands separator. "
        "Save it without thousands separators, or pass decimal=',' or decimal='.' to read_table."
    )


def standard_form(cell: str, decimal: str = ".") -> str | None:
    """Return a number in Python's spelling, "nan" for a missing one, or None for other text.

    >>> standard_form("1.234,5", ","), standard_form("4%"), standard_form("595_596")
    ('1234.5', '4e-2', None)
    """
    cell = cell.strip()
    if cell.lower() in MISSING:
        return "nan"
    cell = cell.replace("\u2212", "-").replace("\u2013", "-")
    if cell.endswith("%"):
        percent = standard_form(cell[:-1], decimal)
        return f"{percent}e-2" if percent and not re.search("[a-zA-Z]", percent) else None
    if _SPACED.fullmatch(cell):
        cell = re.sub(r"[^-+\d.,]", "", cell)
    group = "," if decimal == "." else "."
    whole, mark, fraction = cell.partition(decimal)
    if _GROUPED[group].fullmatch(whole):
        whole = whole.replace(group, "")
    cell = whole + ("." if mark else "") + fraction
    return cell if _PLAIN.fullmatch(cell) else None


def parse_numbers(cells: Any, decimal: str = ".") -> tuple[Array, Array]:
    """Return the cells as floats, and a mask of those that are not numbers (NaN in the floats)."""
    if not isinstance(cells, pa.Array | pa.ChunkedArray):
        cells = pa.array(cells, pa.string())
    bad = np.zeros(len(cells), bool)
    if decimal == ".":
        with contextlib.suppress(pa.ArrowInvalid):
            return _floats(cells, pc.invert(pc.is_in(cells, _USUAL_MISSING))), bad
    plain = pc.match_substring_regex(cells, rf"^-?\d+([{decimal}]\d+)?([eE][-+]?\d+)?$")
    values = _floats(pc.replace_substring(cells, decimal, "."), plain)
    others = np.flatnonzero(~plain.to_numpy(zero_copy_only=False))
    written = cells.take(others).to_pylist()
    forms = {cell: standard_form(cell, decimal) for cell in set(written)}
    values[others] = [float(forms[cell] or "nan") for cell in written]
    bad[others] = [forms[cell] is None for cell in written]
    return values, bad


def _floats(cells: Any, present: Any) -> Array:
    cells = cells if pc.all(present).as_py() else pc.if_else(present, cells, None)
    return np.require(cells.cast(pa.float64()).to_numpy(zero_copy_only=False), requirements="W")


def neg_log10(cell: str, decimal: str = ".") -> float:
    """Return -log10 of a written number, without underflow.

    >>> neg_log10("1e-400")
    400.0
    """
    mantissa, _, exponent = (standard_form(cell, decimal) or "nan").lower().partition("e")
    value = float(mantissa)
    if value > 0:
        return -math.log10(value) - float(exponent or 0)
    return math.inf if value == 0 else math.nan
