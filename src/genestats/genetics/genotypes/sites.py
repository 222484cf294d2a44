"""The variants of a file, kept small enough to hold for a whole genome."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genestats.core.batch import spans
from genestats.genetics.chromosomes import chromosome_names, human_codes
from genestats.genetics.genotypes.block import SITE_COLUMNS
from genestats.genetics.regions import Region
from genestats.io.columns import as_objects

_PAGE = 4096
_COMPRESSED = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)


class SiteIndex:
    """Pages of compressed variants, about 12 bytes each, with the range that each page covers.

    The variants need not be sorted.
    """

    def __init__(self, tables: Iterable[pa.Table]) -> None:
        self._pages: list[Any] = []
        self._starts = [0]
        ranges = []
        for table in map(tidy_sites, tables):
            codes = table["chrom"].combine_chunks().dictionary_encode()
            names, at = codes.dictionary.to_pylist(), codes.indices.to_numpy()
            positions = table["position_bp"].to_numpy()
            for span in spans(len(table), _PAGE):
                for code in np.flatnonzero(np.bincount(at[span])):
                    here = positions[span][at[span] == code]
                    ranges.append((len(self._pages), names[code], here.min(), here.max()))
                self._add_page(table[span])
        self._ranges = pd.DataFrame(ranges, columns=["page", "chrom", "first", "last"])
        self.chromosomes: list[str] = self._ranges["chrom"].unique().tolist()
        self._codes = human_codes(self.chromosomes)
        self._page = lru_cache(maxsize=8)(self._read_page)

    def __len__(self) -> int:
        return self._starts[-1]

    def select(
        self, where: Region | range | None, ids: Collection[str] | None
    ) -> Iterator[pd.DataFrame]:
        """Yield the variants of a region, or of a range of rows, indexed by their row."""
        starts, pages = np.array(self._starts), np.arange(len(self._pages))
        if isinstance(where, Region):
            names = np.array(self.chromosomes, object)[where.is_on(self.chromosomes, self._codes)]
            ranges = self._ranges
            near = (ranges["first"] <= where.end) & (ranges["last"] >= where.start)
            pages = ranges["page"][near & ranges["chrom"].isin(names)].unique()
        elif where is not None:
            pages = pages[(starts[:-1] < where.stop) & (starts[1:] > where.start)]
        wanted = None if ids is None else pa.array(list(ids), pa.string())
        for group in spans(len(pages), 16 if wanted is None else 64):
            table = pa.concat_tables([self._page(page) for page in pages[group]])
            rows = np.concatenate([np.arange(*starts[page : page + 2]) for page in pages[group]])
            keep = np.ones(len(rows), bool)
            if isinstance(where, Region):
                positions = table["position_bp"].to_numpy()
                keep = (positions >= where.start) & (positions <= where.end)
                keep &= pc.is_in(table["chrom"], pa.array(names, pa.string())).to_numpy()
            elif where is not None:
                keep = (rows >= where.start) & (rows < where.stop)
            if wanted is not None:
                keep &= pc.is_in(table["variant_id"], wanted).to_numpy()
            if keep.any():
                yield site_frame(table.filter(keep), rows[keep])

    def _add_page(self, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema, options=_COMPRESSED) as writer:
            writer.write_table(table)
        self._pages.append(sink.getvalue().to_pybytes())
        self._starts.append(self._starts[-1] + len(table))

    def _read_page(self, page: int) -> pa.Table:
        options = pa.ipc.IpcReadOptions(use_threads=False)
        return pa.ipc.open_stream(self._pages[page], options=options).read_all()


def site_table(variants: pd.DataFrame) -> pa.Table:
    """Return variants as an Arrow table."""
    types = dict.fromkeys(SITE_COLUMNS, pa.string()) | {"position_bp": pa.int64()}
    return pa.table(
        {
            name: pa.array(variants[name], from_pandas=True).cast(kind)
            for name, kind in types.items()
        }
    )


def site_frame(table: pa.Table, rows: Any = None) -> pd.DataFrame:
    """Undo `site_table`."""
    columns = {
        name: pd.Series(as_objects(cells), dtype=object, copy=False)
        if name != "position_bp"
        else cells.to_numpy()
        for name, cells in zip(table.column_names, table.columns, strict=True)
    }
    frame = pd.DataFrame(columns, copy=False)
    return frame if rows is None else frame.set_axis(rows)


def tidy_sites(table: pa.Table) -> pa.Table:
    """Name each variant without an id by its place and alleles, and tidy the chromosomes' names."""
    columns = {name: table[name] for name in SITE_COLUMNS}
    unnamed = pc.is_in(columns["variant_id"], pa.array([".", ""]))
    if pc.any(unnamed).as_py():
        parts = ("chrom", "position_bp", "other_allele", "effect_allele")
        places = pc.binary_join_element_wise(*(table[n].cast(pa.string()) for n in parts), ":")
        columns["variant_id"] = pc.if_else(unnamed, places, columns["variant_id"])
    chroms = columns["chrom"].fill_null("")
    written = pc.unique(chroms)
    names = pa.array(chromosome_names(written.to_pylist()), pa.string())
    return pa.table(columns | {"chrom": names.take(pc.index_in(chroms, written))})
