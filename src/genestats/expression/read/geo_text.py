"""What GEO's text formats share: cells, tables of values, and the complaint about having none."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from genestats.core.checks import check_unique, counted, listing
from genestats.core.errors import FileFormatError
from genestats.core.findings import Finding, notice
from genestats.io.numbers import find_decimal, parse_numbers

_BLANKS = ["", "null", "NULL", "NA", "NaN", "nan", "N/A"]


def split_cells(record: str, separator: str = "\t") -> list[str]:
    """Split one record. A quote closes a cell only before a separator, as GEO escapes none."""
    if '"' not in record:
        return [cell.strip() for cell in record.split(separator)]
    mark = re.escape(separator)
    found = re.findall(rf' *"(.*?)" *{mark}|([^{mark}]*){mark}', record + separator, re.DOTALL)
    return [(quoted.replace('""', '"') or bare).strip() for quoted, bare in found]


def split_header(line: str, separator: str = "\t") -> list[str]:
    """Return a table's column names, without the empty ones that a spreadsheet adds."""
    names = split_cells(line, separator)
    while names and not names[-1]:
        names.pop()
    return names


def read_values(
    lines: Sequence[str], columns: Mapping[int, str], source: str, separator: str = "\t"
) -> tuple[pd.DataFrame, list[Finding]]:
    """Parse rows that start with a probe, keeping the numbers at the positions in `columns`."""
    last = max(columns)
    for line in lines:
        if line.count(separator) < last:
            raise FileFormatError(
                f"{source}: the row of '{split_cells(line, separator)[0][:40]}' has too few cells, "
                "so the file is truncated or damaged: download it again."
            )
    try:
        frame = pd.read_csv(
            io.StringIO("\n".join(lines)),
            sep=separator,
            header=None,
            usecols=[0, *columns],
            dtype={0: object} | dict.fromkeys(columns, float),
            keep_default_na=False,
            na_values=dict.fromkeys(columns, _BLANKS),
            quoting=csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL,
        )
        probes = [probe.strip(' "') for probe in frame[0]]
        values = frame[list(columns)].to_numpy()
    except ValueError:
        probes = []
    if len(probes) != len(lines):
        probes, values = _read_by_cell(lines, columns, source, separator)
    findings = []
    if n := int(np.isinf(values).sum()):
        values = np.where(np.isinf(values), np.nan, values)
        message = f"{source}: took {counted(n, 'infinite value')} as missing."
        findings.append(notice("infinite_values", message, "masked", n=n))
    index = check_unique(probes, f"{source}: probes").rename("probe")
    return pd.DataFrame(values.T, pd.Index(columns.values(), name="sample"), index), findings


def _read_by_cell(
    lines: Sequence[str], columns: Mapping[int, str], source: str, separator: str
) -> tuple[list[str], np.ndarray]:
    rows = [split_cells(line, separator) + [""] * max(columns) for line in lines]
    cells = [row[at] for row in rows for at in columns]
    values, bad = parse_numbers(cells, find_decimal(set(cells), separator, source))
    if bad.any():
        row, column = divmod(int(bad.argmax()), len(columns))
        raise FileFormatError(
            f"{source}: '{cells[bad.argmax()][:40]}', for probe '{rows[row][0][:40]}' of sample "
            f"'{list(columns.values())[column]}', is not a number: correct it or leave it blank."
        )
    return [row[0] for row in rows], values.reshape(len(rows), -1)


def no_table(source: str, records: Iterable[Mapping[str, list[str]]]) -> FileFormatError:
    """Describe a series without values, and where its values are."""
    files = [
        value.rpartition("/")[2]
        for fields in records
        for key, values in fields.items()
        for value in values
        if key.startswith("supplementary_file") and value.upper() not in ("", "NONE")
    ]
    where = f"the supplementary files {listing(files, 6)}" if files else "other files"
    return FileFormatError(
        f"{source} describes its samples but has no expression table, as is usual for sequencing. "
        f"The values are in {where}; metadata_only=True reads the characteristics alone."
    )


def truncated(source: str, lacking: str) -> FileFormatError:
    """Describe a file that stops early."""
    return FileFormatError(f"{source} is truncated: it ends before {lacking}. Download it again.")
