"""GEO's series matrix files."""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import check_unique, counted, listing
from genestats.core.errors import FileFormatError
from genestats.core.findings import Finding, Findings, notice
from genestats.expression.data import Cohort
from genestats.expression.read import geo_text
from genestats.expression.read.characteristics import Fields, sample_tables
from genestats.io.text import encoding_findings, file_encoding, read_text

_RECORD = re.compile(r'\n+(?= *"?!(?:series|sample)_)', re.IGNORECASE)
_KEY = re.compile(r' *"?!(series|sample)_([^\t,;"\n]*)"? *([\t,;]?)', re.IGNORECASE)
_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"


@public
def read_series_matrix(path: PathLike, *, metadata_only: bool = False) -> Cohort:
    """Read a GEO series matrix, compressed or not, as samples by probes.

    Each sample's ``key: value`` characteristics are read by key, never by position. A column of
    numbers, with or without a shared unit, becomes floats. A key that repeats within a sample
    gets a second column, ``key_2``. The values are left on the scale of the file.

    A series without an expression table is an error that lists its supplementary files;
    `metadata_only` reads everything but that table.

    Returns
    -------
    Cohort
        Samples by probes, with the samples' characteristics.
    """
    source = Path(path).name
    encoding = file_encoding(path)
    text = read_text(path, encoding)
    head, begun, table = text.partition(_BEGIN)
    series, rows, separator = _read_records(head.rstrip('"'), source)
    if not begun:
        raise geo_text.truncated(source, _BEGIN)
    table, ended, _ = table.partition(_END)
    if not ended:
        raise geo_text.truncated(source, _END)
    lines = [line for line in table.split("\n")[1:] if line.strip(f' "{separator}')]
    header = geo_text.split_header(lines[0], separator)[1:] if lines else []
    samples = _by_sample(rows, header, source)
    characteristics, others, findings = sample_tables(samples)
    if metadata_only:
        expression = pd.DataFrame(index=characteristics.index)
    elif len(lines) < 2:
        raise geo_text.no_table(source, [series, *samples.values()])
    else:
        expression, notes = _read_table(lines[1:], header, samples, source, separator)
        findings += notes
    platforms = (
        others.get("platform_id", pd.Series(series.get("platform_id", []))).dropna().unique()
    )
    return Cohort(
        expression=expression,
        characteristics=characteristics,
        sample_metadata=others,
        metadata=series,
        name=series.get("geo_accession", [source])[0],
        platform=platforms[0] if len(platforms) == 1 else None,
        findings=Findings(encoding_findings(source, encoding) + findings),
    )


def _read_records(head: str, source: str) -> tuple[Fields, list[tuple[str, list[str]]], str]:
    """Return the series' fields, the samples' rows and the separator.

    A record runs to the next one, so that a line break inside quotes does not end it.
    """
    series: dict[str, list[str]] = defaultdict(list)
    rows, separator = [], "\t"
    for record in _RECORD.split(head):
        if not (key := _KEY.match(record)):
            continue
        separator = key[3] or separator
        body = re.sub(rf"\n[\s{separator}]*\Z", "", record[key.end() :])
        cells = geo_text.split_cells(body, separator)
        if key[1].lower() == "sample":
            rows.append((key[2].strip().lower(), cells))
        elif any(cells):
            series[key[2].strip().lower()] += filter(None, cells)
    if "\n^" in f"\n{head}" or not (rows or series):
        raise FileFormatError(
            f"{source} is not a GEO series matrix, whose lines start with !Series_ and !Sample_. "
            "Read a SOFT file with read_soft, and a plain table with read_tcga."
        )
    return dict(series), rows, separator


def _by_sample(
    rows: list[tuple[str, list[str]]], header: list[str], source: str
) -> dict[str, Fields]:
    names = [name for name in dict(rows).get("geo_accession", header) if name]
    if not names:
        raise FileFormatError(f"{source} names no samples: it lacks !Sample_geo_accession.")
    check_unique(names, f"{source}: samples")
    samples: dict[str, dict[str, list[str]]] = {name: {} for name in names}
    for key, cells in rows:
        if any(cells[len(names) :]):
            raise FileFormatError(
                f"{source}: !Sample_{key} has more cells than the {len(names)} samples; "
                "put quotes round cells that hold a separator."
            )
        for fields, cell in zip(samples.values(), cells, strict=False):
            fields.setdefault(key, []).append(cell)
    return dict(samples)


def _read_table(
    lines: list[str], header: list[str], samples: dict[str, Fields], source: str, separator: str
) -> tuple[pd.DataFrame, list[Finding]]:
    check_unique(header, f"{source}: the table's samples")
    if unmatched := sorted(set(header) ^ set(samples)):
        raise FileFormatError(
            f"{source}: {listing(unmatched)} is not in both !Sample_geo_accession and the table's "
            "header. Download the file again."
        )
    for line in lines:
        if line.count(separator) > len(header):
            cells = geo_text.split_cells(line, separator)
            if any(cells[len(header) + 1 :]):
                raise FileFormatError(
                    f"{source}: the row of '{cells[0][:40]}' has more values than there are "
                    "samples. Download the file again."
                )
    values, findings = geo_text.read_values(lines, dict(enumerate(header, 1)), source, separator)
    declared = [n for fields in samples.values() for n in fields.get("data_row_count", [])]
    if (most := max((int(n) for n in declared if n.isdecimal()), default=0)) > len(lines):
        message = f"{source} declares {counted(most, 'probe')}, but its table has {len(lines):,}."
        findings.append(notice("rows_lacking", message, doubtful=True, declared=most, n=len(lines)))
    return values, findings
