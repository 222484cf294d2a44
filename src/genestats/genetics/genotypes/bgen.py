"""BGEN files. The second allele is counted."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from genestats.core.checks import Array
from genestats.core.errors import FileFormatError
from genestats.core.extras import require
from genestats.genetics.genotypes.block import SITE_COLUMNS, compact
from genestats.genetics.genotypes.reader import Reader
from genestats.io.cells import open_table
from genestats.io.columns import as_objects
from genestats.io.layout import WHITESPACE


class BgenReader(Reader):
    """Layouts 1 and 2, phased or not, through the bgen package."""

    def __init__(self, path: Path, sample_file: Path | None, haploid_dosage: int) -> None:
        self._path, self._haploid_dosage, self._lock = path, haploid_dosage, threading.Lock()
        self._file = self._open()
        header = self._file.header
        if sample_file is not None:
            self.samples = _read_sample_file(sample_file)
        elif header.has_sample_ids:
            self.samples = pd.Index(self._file.samples, dtype=object)
        else:
            raise FileFormatError(
                f"{path} holds no sample ids: put {path.stem}.sample beside it, or pass "
                "sample_file= to open_genotypes."
            )
        if len(self.samples) != header.nsamples:
            raise FileFormatError(
                f"{sample_file} lists {len(self.samples):,} samples, but {path.name} has "
                f"{header.nsamples:,}: use the files of one release."
            )

    def site_tables(self) -> Iterable[pa.Table]:
        """Yield the variants, named by rsid where they have one."""
        end, n = 0, 0
        with self._open() as file, self._errors():
            while variants := list(islice(file, 1 << 15)):
                rows = [_site(variant) for variant in variants]
                end, n = variants[-1].next_variant_offset, n + len(rows)
                yield pa.table(list(map(list, zip(*rows, strict=True))), SITE_COLUMNS)
            if n < file.header.nvariants or end > self._path.stat().st_size:
                raise ValueError(f"it ends within or after variant {n:,}")

    def calls(self, rows: Array, tally: Counter[str]) -> Array:
        """Return expected dosages."""
        dosages = np.empty((len(rows), len(self.samples)), np.float32)
        with self._lock, self._errors():
            for row, out in zip(rows.tolist(), dosages, strict=True):
                variant = self._file[row]
                ploidy = variant.ploidy
                out[:] = np.nan if ploidy.max() > 2 else variant.alt_dosage
                if (ploidy != 2).any():
                    out[ploidy == 1] *= self._haploid_dosage
                    tally["haploid_calls"] += int((ploidy == 1).sum())
                    tally["polyploid_calls"] += int(ploidy.max() > 2)
        return compact(np.minimum(dosages, 2, out=dosages))  # layout 1 can pass 2 by rounding

    def _open(self) -> Any:
        library = require("bgen", f"Reading {self._path.name}")
        with self._errors():
            return library.BgenReader(self._path, delay_parsing=True)

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, RuntimeError, OSError, IndexError, MemoryError) as error:
            raise FileFormatError(f"{self._path} is truncated or damaged ({error}).") from None


def _site(variant: Any) -> tuple[str, str, int, str, str]:
    first, *others = variant.alleles
    name = variant.varid if variant.rsid in ("", ".") else variant.rsid
    return name, variant.chrom, variant.pos, ",".join(others) or ",", first


def _read_sample_file(path: Path) -> pd.Index:
    """Return ID_2 if there is one, else the first column. The row of column types is no sample."""
    rows = open_table(path, header=False, separator=WHITESPACE).read().table
    has_two = rows.num_columns > 1 and rows[1][0].as_py().upper() == "ID_2"
    first, ids = (pd.Index(as_objects(rows[at][2:]), dtype=object) for at in (0, int(has_two)))
    return ids if ids.is_unique else first + "_" + ids
