"""Picking the rows of one region, or of some variants, out of a file too large to hold."""

import csv
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import IO, TypeAlias

from genestats.core.errors import FileFormatError
from genestats.genetics.chromosomes import chromosome_name
from genestats.genetics.genotypes.read import Region
from genestats.io import layout
from genestats.io.numbers import standard_form

_SAMPLE_LINES = 200

RowTest: TypeAlias = Callable[[list[str]], bool]


class LineStream:
    """The header of a delimited file, and its remaining lines."""

    def __init__(self, handle: IO[str], source: str) -> None:
        lines: Iterator[str] = (line for line in handle if not line.startswith("##"))
        start = list(islice(lines, _SAMPLE_LINES))
        self.source = source
        self.separator = layout.find_separator("".join(start))
        rows = [self._split(line) for line in start]
        at = layout.find_header(rows)
        if not rows or not rows[at]:
            raise FileFormatError(f"{source} is empty.")
        self.header = start[at]
        self.width = max(len(row) for row in rows[at : at + 2])
        self.names = layout.column_names(rows[at], self.width, source)
        self.sample = [row for row in rows[at + 1 :] if len(row) == len(self.names)]
        self._lines = chain(start[at + 1 :], handle)

    def select(self, wanted: RowTest, last_column: int) -> Iterator[str]:
        """Yield the lines whose cells, up to `last_column`, pass the test."""
        separator = None if self.separator == layout.WHITESPACE else self.separator
        for line in self._lines:
            cells = self._split(line) if '"' in line else line.split(separator, last_column + 1)
            if len(cells) > last_column and wanted(cells):
                yield line

    def _split(self, line: str) -> list[str]:
        try:
            return next(iter(layout.split_rows(line, self.separator)), [])
        except csv.Error as error:
            raise FileFormatError(f"{self.source} has a damaged line ({error}).") from None


def in_region(region: Region, chrom_column: int, position_column: int) -> RowTest:
    """Return a test for rows inside a region."""
    chrom, start, end = region
    wanted = chromosome_name(chrom, human=True)
    on_chromosome = cache(lambda cell: chromosome_name(cell, human=True) == wanted)
    return lambda cells: (
        on_chromosome(cells[chrom_column]) and start <= _position(cells[position_column]) <= end
    )


def among(ids: Collection[str], columns: Iterable[int]) -> RowTest:
    """Return a test for rows with one of these ids in any of the columns."""
    columns = list(columns)
    return lambda cells: any(cells[at].partition(",")[0].strip() in ids for at in columns)


def _position(cell: str) -> float:
    if cell.isdecimal():
        return int(cell[:18])
    return float(standard_form(cell, ".") or standard_form(cell, ",") or math.nan)
