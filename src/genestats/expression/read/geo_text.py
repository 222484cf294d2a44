"""What GEO's text formats share: cells, tables of values, and the complaint about having none."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genestats.core.checks import check_unique, counted, listing
from genestats.core.errors import FileFormatError
from genestats.core.findings import Finding, notice
from genestats.io.columns import table_decimal
from genestats.io.delimited import parse_rows
from genestats.io.layout import Layout
from genestats.io.numbers import parse_numbers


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
    width = max(last + 1, lines[0].count(separator) + 1 if separator == "\t" else 0)
    layout = Layout(separator, [""] * width, width, pad=True, quoted=separator != "\t")
    if separator == "\t":  # cells past those wanted may be free text, in any number
        lines = [_first_cells(line, width) for line in lines]
    cells = parse_rows("\n".join(lines), layout, source).columns
    probes = [probe.strip(' "') for probe in cells[0].to_pylist()]
    flat = pa.chunked_array([chunk for at in columns for chunk in cells[at].chunks], pa.string())
    flat = pc.utf8_trim(flat, ' "')
    decimal = table_decimal(pa.table({"value": flat}), separator, source)
    values, bad = parse_numbers(flat, decimal)
    if bad.any():
        column, row = divmod(int(bad.argmax()), len(probes))
        raise FileFormatError(
            f"{source}: '{str(flat[bad.argmax()])[:40]}', for probe '{probes[row][:40]}' of sample "
            f"'{list(columns.values())[column]}', is not a number: correct it or leave it blank."
        )
    values = values.reshape(len(columns), -1).T
    findings = []
    if n := int(np.isinf(values).sum()):
        values = np.where(np.isinf(values), np.nan, values)
        message = f"{source}: took {counted(n, 'infinite value')} as missing."
        findings.append(notice("infinite_values", message, "masked", n=n))
    index = check_unique(probes, f"{source}: probes").rename("probe")
    return pd.DataFrame(values.T, pd.Index(columns.values(), name="sample"), index), findings


def _first_cells(line: str, n: int) -> str:
    return line if line.count("\t") < n else "\t".join(line.split("\t", n)[:n])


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
