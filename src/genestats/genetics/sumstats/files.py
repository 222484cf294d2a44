"""Taking the wanted rows out of a file of summary statistics, without holding the others."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from genestats.core.checks import Array
from genestats.core.errors import ColumnError, FileFormatError
from genestats.core.findings import Finding, Findings
from genestats.genetics.chromosomes import PLINK_CODES, SSF_CODES, chromosome_names
from genestats.genetics.regions import Region
from genestats.genetics.sumstats.dialects import POSITION
from genestats.io import Table, read_table
from genestats.io.cells import Cells, TextTable, is_parquet, open_table, table_in_text
from genestats.io.parquet import open_parquet, read_row_groups
from genestats.io.read import typed_table, untyped_table, with_arrow_columns
from genestats.io.tabix import IndexedText, find_index, ignore_index
from genestats.io.table import bound_values
from genestats.io.text import first_lines, read_text
from genestats.io.units import bases_per_unit

SAMPLE_ROWS = 2_000


@dataclass
class RowChoice:
    """The rows that were asked for.

    It keeps every row that may be among them, since how a file numbers its chromosomes is known
    only once all of them, `seen`, have passed.
    """

    span: Region | None
    ids: Collection[str] | None
    find_columns: Callable[[Table], Mapping[str, list[str]]]
    seen: set[str] = field(default_factory=set)
    columns: Mapping[str, list[str]] = field(default_factory=dict)
    sample: Table | None = None

    def prepare(self, sample: Table) -> None:
        """Find the columns to choose by, in the first rows."""
        self.sample, self.columns = sample, self.find_columns(sample)
        if self.span is not None and not {"chrom", "position_bp"} <= set(self.columns):
            raise no_positions(sample.source)

    def __call__(self, rows: pa.Table) -> Array:
        """Mark the rows to keep."""
        keep = np.ones(len(rows), bool)
        if "chrom" in self.columns:
            chroms = rows[self.columns["chrom"][0]].cast(pa.string())
            distinct = pc.unique(chroms).drop_null()
            self.seen.update(chromosome_names(distinct.to_pylist()))
        if self.span is not None:
            wanted = distinct.filter(pa.array(self.may_be_on(distinct.to_pylist()), pa.bool_()))
            keep = pc.is_in(chroms, wanted).to_numpy().copy()
            positions = self.positions(rows.filter(keep))
            keep[keep] = (positions >= self.span.start - 1) & (positions <= self.span.end)
        if self.ids is not None and "variant_id" in self.columns:
            keep &= np.any([self._named(rows[name]) for name in self.columns["variant_id"]], axis=0)
        return keep

    def may_be_on(self, names: list[str]) -> Array:
        """Mark the names that stand for the region's chromosome in any numbering."""
        assert self.span is not None
        return self.span.is_on(names, PLINK_CODES) | self.span.is_on(names, SSF_CODES)

    def positions(self, rows: pa.Table) -> Array:
        """Return the rows' positions, in base pairs."""
        assert self.sample is not None
        name = self.columns["position_bp"][0]
        table = with_arrow_columns(self.sample, rows.select([name]))
        return bound_values(table, name, POSITION, [])["position_bp"].to_numpy()

    def _named(self, cells: Any) -> Array:
        """Mark the cells that hold a wanted id, or none, which is then made from the position."""
        assert self.ids is not None
        made_up = any(":" in name for name in self.ids)
        wanted = pa.array([*self.ids, *(["", ".", "NA"] if made_up else [])], pa.string())
        cells = cells.cast(pa.string()).fill_null("").combine_chunks()
        keep = pc.is_in(cells, wanted).to_numpy(zero_copy_only=False)
        if len(several := np.flatnonzero(pc.match_substring(cells, ","))):
            lists = cells.take(several).to_pylist()
            keep[several] |= [any(n in self.ids for n in names.split(",")) for names in lists]
        return keep


def read_rows(path: Path, choice: RowChoice) -> tuple[Table, Table]:
    """Return a file's chosen rows, still as text, and its first rows as numbers and text."""
    whole = choice.span is None and choice.ids is None
    if is_parquet(path):
        table = read_table(path) if whole else _from_parquet(path, choice)
        return table, choice.sample or table
    findings: list[Finding] = []
    cells = _through_index(path, choice, findings) if choice.span else None
    if cells is None:
        text = open_table(path)

        def keep(rows: pa.Table) -> Array:
            if choice.sample is None:
                choice.prepare(_sample(rows, text))
            return choice(rows)

        cells = text.read(None if whole else keep)
    table = untyped_table(replace(cells, findings=cells.findings + findings))
    first = replace(cells, table=cells.table[:SAMPLE_ROWS])
    return table, typed_table(first, table._decimal)


def _sample(rows: pa.Table, text: TextTable) -> Table:
    first = Cells(rows[:SAMPLE_ROWS], text.source, text.layout.separator, Findings())
    return replace(typed_table(first, counts=True), _written={})


def _from_parquet(path: Path, choice: RowChoice) -> Table:
    with open_parquet(path) as file:
        first = next(file.iter_batches(SAMPLE_ROWS), file.schema_arrow.empty_table())
        choice.prepare(replace(read_table(first.to_pandas()), source=path.name))
        within = None
        if choice.span is not None:
            name = choice.columns["position_bp"][0]
            if bases_per_unit(name, POSITION) == 1:
                within = name, choice.span.start - 1, choice.span.end
            chrom = choice.columns["chrom"][0]
            with open_parquet(path, dictionaries=[chrom]) as again:
                for part in again.read([chrom])[0].chunks:
                    names = getattr(part, "dictionary", part).unique().drop_null()
                    choice.seen.update(chromosome_names(names.to_pylist()))
        frame = read_row_groups(file, choice, within).to_pandas()
    return replace(read_table(frame), source=path.name)


def _through_index(path: Path, choice: RowChoice, findings: list[Finding]) -> Cells | None:
    """Return the rows of the region, or None if there is no index to go through."""
    assert choice.span is not None
    if (index := find_index(path, findings)) is None:
        return None
    start = first_lines(path)
    text = table_in_text(start, path.name)
    rows = text.read().table[:SAMPLE_ROWS]
    choice.prepare(_sample(rows, text))
    file = IndexedText(path, index)
    if not _indexes_positions(file, rows, choice):
        ignore_index(path, f"{index.name} is made from other columns than its positions.", findings)
        return None
    choice.seen.update(chromosome_names(file.chromosomes))
    names = np.array(file.chromosomes, object)[choice.may_be_on(file.chromosomes)]
    blocks = (file.blocks(name, choice.span.start, choice.span.end) for name in names)
    layout = replace(text.layout, start=0)
    return replace(text, layout=layout, blocks=chain.from_iterable(blocks)).read(choice)


def _indexes_positions(file: IndexedText, rows: pa.Table, choice: RowChoice) -> bool:
    """Say whether the index finds a known row at its position: a file may have two builds'."""
    positions = choice.positions(rows)
    if not len(placed := np.flatnonzero(np.isfinite(positions))):
        return False
    at = placed[-1]
    chrom, written = (rows[choice.columns[n][0]][at].as_py() for n in ("chrom", "position_bp"))
    if chrom not in file.chromosomes:
        return False
    lines = "".join(file.blocks(chrom, positions[at], positions[at]))
    return written in re.split(r"\s", lines)


def read_metadata(path: Path) -> tuple[str | None, bool]:
    """Return the build in a GWAS-SSF file's ``-meta.yaml``, and whether positions are 0-based."""
    names = (path.name, re.sub(r"\.(b?gz|zst)$", "", path.name), f"{path.name}.gz")
    meta = next(filter(Path.is_file, (path.with_name(f"{n}-meta.yaml") for n in names)), None)
    if meta is None:
        return None, False
    try:
        entries = dict(yaml.load(read_text(meta), yaml.BaseLoader) or {})
    except (yaml.YAMLError, ValueError, TypeError) as error:
        problem = " ".join(str(error).split())
        raise FileFormatError(f"{meta} is not valid YAML ({problem}): mend or remove it.") from None
    entries = {key.replace("_", "").lower(): str(value) for key, value in entries.items()}
    return entries.get("genomeassembly") or None, entries.get("coordinatesystem") == "0-based"


def no_positions(source: str) -> ColumnError:
    """Describe a table in which a region cannot be found."""
    return ColumnError(f"{source} has no chromosomes and positions: ask for variants by id.")
