"""VCF and BCF files as a source of genotypes."""

import tempfile
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from genestats.core.checks import Array
from genestats.core.errors import FileFormatError
from genestats.core.findings import Finding
from genestats.genetics.chromosomes import chromosome_names
from genestats.genetics.genotypes.block import Block, compact, empty_packed, joined
from genestats.genetics.genotypes.reader import Part, Reader
from genestats.genetics.genotypes.sites import site_frame, site_table, tidy_sites
from genestats.genetics.regions import Region
from genestats.genetics.vcf.dosages import dosages
from genestats.genetics.vcf.file import open_vcf
from genestats.io.tabix import find_index

_NAMES = {"id": "variant_id", "alt": "effect_allele", "ref": "other_allele"}
_PART_BP = 5_000_000


class VcfReader(Reader):
    """Reads by index, or else streams.

    Without an index, each region would cost a pass over the file. So at the second request the
    calls are copied once to a temporary file, packed where they can be, and read from there.
    """

    def __init__(self, path: Path, haploid_dosage: int) -> None:
        self._file, self._haploid_dosage = open_vcf(path), haploid_dosage
        self.samples = pd.Index(self._file.samples, dtype=object)
        self._about_index: list[Finding] = []
        self._indexed = find_index(path, self._about_index) is not None
        self._searched, self._lock = False, threading.RLock()
        self._copy: Any = None
        self._stored: list[tuple[int, int, Any, int]] = []  # first row, offset, dtype and width

    def chromosomes(self) -> list[str]:
        """Return the chromosomes of the index, or else those of the records."""
        if self._indexed:
            return list(dict.fromkeys(chromosome_names(self._file.indexed_chromosomes())))
        with self._lock:
            return self.sites.chromosomes

    def parts(self, n_variants: int) -> Iterable[Part]:
        """Cut an indexed file into regions. Any other has to be read from its start."""
        if not self._indexed:
            return self._gathered(n_variants)
        lengths = self._file.lengths()
        starts = {name: range(0, lengths.get(name, 1), _PART_BP) for name in self.chromosomes()}
        return [
            Region(name, start, np.inf if start == each[-1] else start + _PART_BP - 1)
            for name, each in starts.items()
            for start in each
        ]

    def blocks(self, where: Region | range | None, ids: Collection[str] | None) -> Iterator[Block]:
        """Yield the biallelic variants that were asked for."""
        by_index = self._indexed and where is not None
        with self._lock:
            searching = not by_index and (where is not None or ids is not None)
            copied, self._searched = searching and self._searched, self._searched or searching
            if copied:
                len(self.sites)
        if where is not None:
            self.findings = tuple(self._about_index)
        return super().blocks(where, ids) if copied else self._streamed(where, ids)

    def site_tables(self) -> Iterable[pa.Table]:
        """Yield the variants, while copying their calls."""
        self._copy, self._stored, n_rows = tempfile.TemporaryFile(), [], 0  # noqa: SIM115
        for block in filter(len, self._gathered(4096)):
            self._stored.append(
                (n_rows, self._copy.tell(), block.calls.dtype, block.calls.shape[1])
            )
            self._copy.write(block.calls.data)
            n_rows += len(block)
            yield site_table(block.variants)

    def calls(self, rows: Array, tally: Counter[str]) -> Array:
        """Return calls from the copy."""
        which = np.searchsorted([first for first, *_ in self._stored], rows, side="right") - 1
        blocks = []
        for number in np.unique(which):
            first, offset, dtype, width = self._stored[number]
            wanted = rows[which == number] - first
            calls = np.empty((wanted[-1] + 1 - wanted[0], width), dtype)
            with self._lock:
                self._copy.seek(offset + int(wanted[0]) * calls.strides[0])
                self._copy.readinto(calls.data)
            blocks.append(Block(pd.DataFrame(), calls[wanted - wanted[0]], len(self.samples)))
        return joined(blocks, len(self.samples)).calls

    def _gathered(self, n_variants: int) -> Iterator[Block]:
        held: list[Block] = []
        for block in self._streamed(None, None):
            held.append(block)
            size = sum(each.calls.nbytes for each in held)
            if sum(map(len, held)) >= n_variants or size > 1 << 26:
                yield joined(held, len(self.samples))
                held = []
        if held:
            yield joined(held, len(self.samples))

    def _streamed(self, region: Any, ids: Collection[str] | None) -> Iterator[Block]:
        n, formats = len(self.samples), set()
        for records in self._file.blocks(region):
            sites = site_frame(tidy_sites(site_table(records.sites.rename(columns=_NAMES))))
            wanted = np.ones(len(sites), bool) if ids is None else sites["variant_id"].isin(ids)
            keep = np.asarray(wanted & records.is_biallelic())
            tally, calls = Counter(multiallelic=int(wanted.sum() - keep.sum())), empty_packed(0, n)
            if keep.any():
                values, tally["haploid_calls"] = dosages(records.take(keep), self._haploid_dosage)
                calls = compact(values)
                formats.update(":".join(records.sites["format"].unique()).split(":"))
            yield Block(sites[keep], calls, n, +tally)
        if formats and not formats & {"GT", "DS", "GP"}:
            raise FileFormatError(
                f"{self._file.path} has no genotypes: its records lack GT, DS and GP."
            )
