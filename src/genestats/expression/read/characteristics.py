"""From GEO's free-text sample fields to typed columns."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from genestats.core.checks import counted, listing
from genestats.core.findings import Finding, notice
from genestats.io.numbers import MISSING, standard_form
from genestats.io.roles import name_key, name_words

Fields = Mapping[str, list[str]]
"""One sample's fields, each with its values in the order of the file."""

_UNKNOWN = (MISSING - {"none", "-"}) | {"unknown", "not available", "missing", "n.a.", "'--"}
_UNKNOWN |= {"not reported", "[not available]", "[unknown]", "[not applicable]"}
_SEXES = {"m": "male", "male": "male", "f": "female", "female": "female"}
_WITH_UNIT = re.compile(r"([-+]?\d+(?:[.,]\d+)?) ?([^\W\d][\w/ .^-]*)")
_YEARS = re.compile(r"(y|yrs?|years?|yo)([ -]old)?\.?")
_NEXT_PAIR = re.compile(r"[;,] *(?=[^\W\d][^:;,()]{0,40}: )")


def sample_tables(
    samples: Mapping[str, Fields],
) -> tuple[pd.DataFrame, pd.DataFrame, list[Finding]]:
    """Return the characteristics, found by key in each sample, and the other fields as text."""
    spelling: dict[str, str] = {}
    rows, others, repeated = [], [], set()
    for fields in samples.values():
        row: dict[str, str] = {}
        for key, value in _pairs(fields):
            name = column = spelling.setdefault(key.casefold(), key)
            copies = 1
            while column in row:
                copies += 1
                column = f"{name}_{copies}"
                repeated.add(name)
            row[column] = value
        rows.append(row)
        rest = {key: cells for key, cells in fields.items() if "characteristics" not in key}
        others.append({key: "; ".join(filter(None, c)) or np.nan for key, c in rest.items()})
    index = pd.Index(list(samples), name="sample")
    characteristics, findings = type_columns(pd.DataFrame(rows, index, dtype=object))
    if repeated:
        message = (
            f"{listing(sorted(repeated))} repeats within a sample: kept each in its own column."
        )
        findings.append(notice("repeated_characteristic", message, keys=repeated))
    return characteristics, pd.DataFrame(others, index, dtype=object), findings


def type_columns(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[Finding]]:
    """Turn columns of numbers into floats, and give each category of the others one spelling."""
    columns, units = {}, {}
    for name, column in frame.items():
        if column.dtype.kind in "biuf":
            columns[name] = column.astype(float)
            continue
        cells = [" ".join(str(cell).split()) for cell in column.astype(object).fillna("")]
        known = Counter(cell for cell in cells if cell.casefold() not in _UNKNOWN)
        numbers, unit = _numbers(name, [cell for cell in known if cell != "-"])
        meaning = numbers or _categories(name, known)
        values = [meaning.get(cell, np.nan) for cell in cells]
        columns[name] = pd.Series(values, frame.index, dtype=float if numbers else object)
        if unit:
            units[name] = unit
    findings = []
    if units:
        shown = listing(f"{name} in {unit}" for name, unit in units.items())
        message = f"Read {counted(len(units), 'characteristic')} without the unit: {shown}."
        findings.append(notice("units_removed", message, "converted", units=units))
    return pd.DataFrame(columns, frame.index), findings


def _pairs(fields: Fields) -> Iterable[tuple[str, str]]:
    for field, cells in fields.items():
        if "characteristics" not in field:
            continue
        channel = "_ch2" if field.endswith("ch2") else ""
        for cell in filter(None, cells):
            for pair in _NEXT_PAIR.split(cell) if ":" in _NEXT_PAIR.split(cell)[0] else [cell]:
                key, colon, value = pair.partition(": " if ": " in pair else ":")
                if colon and key.strip():
                    yield " ".join(key.split()) + channel, value
                else:
                    yield field, pair


def _numbers(name: str, cells: list[str]) -> tuple[dict[str, float], str]:
    """Return each cell's number and the unit that they share, or nothing if they are text."""
    if name_words(name)[-1:] == ["id"]:
        return {}, ""
    numbers, units = {}, set()
    for cell in cells:
        digits, unit = cell, ""
        if cell.endswith("%"):
            digits, unit = cell[:-1], "%"
        elif standard_form(cell) is None and (match := _WITH_UNIT.fullmatch(cell)):
            digits, unit = match[1], match[2].casefold()
        number = standard_form(digits) or standard_form(digits, ",")
        if number is None or re.fullmatch(r"0\d+", digits) or not np.isfinite(float(number)):
            return {}, ""
        numbers[cell] = float(number)
        units.add("years" if _YEARS.fullmatch(unit) else unit.removesuffix("s") or unit)
    if len(units) > 1 and units != {"", "years"}:  # 2, 2a and 3 are stages; days are not weeks
        return {}, ""
    return numbers, max(units, default="")


def _categories(name: str, counts: Counter[str]) -> dict[str, str]:
    if name_key(name) in ("sex", "gender"):
        return {cell: _SEXES.get(cell.casefold(), cell) for cell in counts}
    usual: dict[str, str] = {}
    for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
        usual.setdefault(cell.casefold(), cell)
    # Case is all that tells the genotypes AA, Aa and aa apart.
    return {cell: usual[cell.casefold()] if len(cell) > 2 else cell for cell in counts}
