"""A table's cells as they were written, from text, a workbook or memory."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genestats.core.atomic import PathLike
from genestats.core.checks import counted
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.io.delimited import parse_blocks
from genestats.io.layout import Layout, column_names, find_layout, first_row, has_number
from genestats.io.numbers import parse_numbers
from genestats.io.roles import name_key
from genestats.io.text import (
    encoding_findings,
    existing_file,
    file_encoding,
    first_lines,
    is_zip,
    starts_with,
    text_blocks,
)
from genestats.io.workbook import sheet_as_csv
from genestats.io.write import unguard

_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_SUMMARIES: dict[str, Callable[[Any], float]] = {
    "sum": np.sum,
    "mean": np.mean,
    "average": np.mean,
    "median": np.median,
    "sd": lambda values: np.std(values, ddof=1),
    "min": np.min,
    "max": np.max,
}

RowFilter = Callable[[pa.Table], Any]


@dataclass(frozen=True)
class Cells:
    """Named columns of text, in which "" is a blank, and `above` lines of the file before them."""

    table: pa.Table
    source: str
    separator: str
    findings: Findings
    above: int = 0


@dataclass(frozen=True)
class TextTable:
    """A delimited table whose layout is known and whose rows are yet to be read, once."""

    source: str
    layout: Layout
    blocks: Iterable[str]
    findings: Findings

    def read(self, keep: RowFilter | None = None) -> Cells:
        """Return all rows, or those that `keep` marks in each block."""
        notes: list[str] = []
        parts = [rows.filter(keep(rows)) if keep else rows for _, rows in self._rows(notes)]
        return self._finished(pa.concat_tables(parts), notes, 0)

    def stream(self) -> Iterator[Cells]:
        """Yield the rows a block at a time."""
        notes: list[str] = []
        parts = self._rows(notes)
        above, rows = next(parts)
        for following in parts:
            yield self._finished(rows, [], above, last=False)
            above, rows = following
        yield self._finished(rows, notes, above)

    def _rows(self, notes: list[str]) -> Iterator[tuple[int, pa.Table]]:
        names = self._names(self.layout.head)
        for above, rows in parse_blocks(self.blocks, self.layout, self.source, notes):
            yield above, rows.rename_columns(names)

    def _names(self, head: list[str]) -> list[str]:
        return column_names([unguard(cell) for cell in head], self.source)

    def _finished(self, rows: pa.Table, notes: list[str], above: int, last: bool = True) -> Cells:
        """Drop the empty columns that have no name, and the totals below the table."""
        head, findings = self.layout.head, self.findings
        used = [n for n, name in enumerate(head) if name or _is_filled(rows.column(n))]
        rows = rows.select(used).rename_columns(self._names([head[n] for n in used]))
        if last:
            rows, summaries, doubts = _without_summaries(rows, self.layout.separator, self.source)
            findings += doubts
            if skipped := [*self.layout.titles, *notes, *summaries]:
                message = f"skipped {counted(len(skipped), 'title, note or total row')}."
                finding = notice(
                    "rows_outside_table", f"{self.source}: {message}", "dropped", rows=skipped[:10]
                )
                findings += [finding]
        return Cells(rows, self.source, self.layout.separator, findings, above)


def open_table(
    path: PathLike,
    *,
    header: bool = True,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    pad: bool = False,
) -> TextTable:
    """Find the layout of a text file or a workbook."""
    path = existing_file(path)
    if is_zip(path):
        return table_in_text(sheet_as_csv(path, sheet), path.name, header=header, separator=",")
    if sheet is not None:
        raise InputError(f"{path} is not a workbook, so it has no sheet '{sheet}'.")
    encoding = encoding or file_encoding(path)
    blocks = text_blocks(path, encoding)
    first = next(blocks, "")
    layout = replace(find_layout(first, path.name, header=header, separator=separator), pad=pad)
    findings = Findings(encoding_findings(path.name, encoding))
    return TextTable(path.name, layout, chain([first], blocks), findings)


def table_in_text(
    text: str, source: str, *, header: bool = True, separator: str | None = None
) -> TextTable:
    """Find the layout of a table that is already in memory."""
    layout = find_layout(text, source, header=header, separator=separator)
    return TextTable(source, layout, [text], Findings())


def is_parquet(path: PathLike) -> bool:
    """Say whether a file is Parquet."""
    return starts_with(path, b"PAR1")


def top_row(path: PathLike) -> list[str]:
    """Return the first row that spans a text table or a workbook."""
    return first_row(sheet_as_csv(Path(path), None) if is_zip(path) else first_lines(path))


def has_header(path: PathLike, names: Collection[str] = ()) -> bool:
    """Say whether a table of numbers has a header: a first row with none, or with these names."""
    if is_parquet(path):
        return True
    row = top_row(path)
    return not has_number(row) or not set(map(name_key, names)).isdisjoint(map(name_key, row))


def _is_filled(cells: Any) -> bool:
    return bool(pc.any(pc.not_equal(cells, "")).as_py())


def _without_summaries(
    rows: pa.Table, separator: str, source: str
) -> tuple[pa.Table, list[str], list[Finding]]:
    """Remove the last rows if they are a total, or a sum or mean that the numbers bear out."""
    if rows.num_columns < 2:
        return rows, [], []
    labels, end = rows.column(0), len(rows)
    while end > 2 and _is_summary(label := labels[end - 1].as_py()):
        if pc.sum(pc.equal(labels, label)).as_py() > 1:  # a level of a factor
            break
        end -= 1
    kept, skipped, findings = list(range(end, len(rows))), [], []
    for at in kept.copy():
        label = labels[at].as_py()
        if _TOTAL.fullmatch(label) or _summarises(rows, at, end, separator):
            kept.remove(at)
            skipped.append(" ".join(filter(None, (column[at].as_py() for column in rows.columns))))
        else:
            message = (
                f"{source}: kept the row '{label}' as data, since its numbers are not the "
                f"{label.lower()} of the rows above. If it is a summary, remove it."
            )
            findings.append(notice("summary_row_kept", message, doubtful=True, row=label))
    if skipped:
        rows = pa.concat_tables([rows[:end], *(rows[at : at + 1] for at in kept)])
    return rows, skipped, findings


def _is_summary(label: str) -> bool:
    return bool(_TOTAL.fullmatch(label)) or label.lower().rstrip(":") in _SUMMARIES


def _summarises(rows: pa.Table, at: int, end: int, separator: str) -> bool:
    """Say whether most numbers of a row are its statistic of the first `end` rows, as rounded."""
    statistic, agree = _SUMMARIES[rows.column(0)[at].as_py().lower().rstrip(":")], []
    for column in rows.columns[1:50]:
        written = column[at].as_py()
        decimal = "," if separator == ";" or re.search(r",\d\d?$", written) else "."
        values = parse_numbers(column, decimal)[0]
        known = values[:end][np.isfinite(values[:end])]
        if np.isfinite(values[at]) and len(known) > 1:
            rounding = 0.51 * 10.0 ** -len(written.partition(decimal)[2])
            agree.append(np.isclose(statistic(known), values[at], rtol=1e-3, atol=rounding))
    return sum(agree) > len(agree) / 2
