"""PLINK filesets: .bed with .bim and .fam, and .pgen with those or with .pvar and .psam."""

import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genestats.core.atomic import PathLike
from genestats.core.checks import Array
from genestats.core.errors import FileFormatError
from genestats.core.extras import require
from genestats.genetics.genotypes.block import compact, empty_packed
from genestats.genetics.genotypes.kernels import DOSAGE_OF_CODE
from genestats.genetics.genotypes.reader import Reader, runs_of
from genestats.genetics.genotypes.sites import site_frame
from genestats.io.cells import TextTable, open_table
from genestats.io.columns import as_objects
from genestats.io.layout import WHITESPACE
from genestats.io.numbers import parse_numbers
from genestats.io.text import existing_file, first_lines

_BIM = {6: ["CHROM", "ID", "CM", "POS", "ALT", "REF"], 5: ["CHROM", "ID", "POS", "ALT", "REF"]}
_SITE_NAMES = {"variant_id": "ID", "chrom": "CHROM", "effect_allele": "ALT", "other_allele": "REF"}


def genotype_path(path: PathLike) -> Path:
    """Return the file of genotypes that a prefix, or another file of a fileset, stands for."""
    path = Path(path).expanduser()
    name = path.with_suffix("") if path.suffix == ".zst" else path
    if name.suffix in (".bim", ".fam", ".pvar", ".psam"):
        suffixes = (".bed", ".pgen") if name.suffix in (".bim", ".fam") else (".pgen",)
        choices = [name.with_suffix(suffix) for suffix in suffixes]
    else:
        choices = [path, Path(f"{path}.bed"), Path(f"{path}.pgen"), Path(f"{path}.bgen")]
    return existing_file(next(filter(Path.is_file, choices), choices[0]))


def companion(path: Path, kind: str) -> Path:
    """Return the "variants" or "samples" file of a fileset, which may be compressed."""
    suffixes = (".pvar", ".bim") if kind == "variants" else (".psam", ".fam")
    suffixes = suffixes[::-1] if path.suffix == ".bed" else suffixes
    choices = [path.with_suffix(suffix + end) for suffix in suffixes for end in ("", ".zst", ".gz")]
    return existing_file(next(filter(Path.is_file, choices), choices[0]))


def read_samples(path: Path) -> pd.Index:
    """Return the ids of a .fam or .psam: the IID, or FID_IID where that repeats."""
    return read_pedigree(path).index


def read_pedigree(path: Path) -> pd.DataFrame:
    """Return father, mother and sex (1 male, 2 female, 0 unknown), under those ids."""
    rows = _open(path, None).read().table
    names = rows.column_names if "IID" in rows.column_names else _fam(rows, path)
    cells = dict(zip(names, map(as_objects, rows.columns), strict=True))
    repeated = "FID" in cells and not pd.Index(cells["IID"]).is_unique
    prefix, unknown = cells["FID"] + "_" if repeated else "", np.full(len(rows), "0", object)
    sex = pd.Series(cells.get("SEX", unknown)).str.upper().map({"1": 1, "M": 1, "2": 2, "F": 2})
    parents = {"father": cells.get("PAT", unknown), "mother": cells.get("MAT", unknown)}
    parents = {
        role: np.where(ids == "0", np.array(None), prefix + ids) for role, ids in parents.items()
    }
    index = pd.Index(prefix + cells["IID"], dtype=object)
    return pd.DataFrame({**parents, "sex": sex.fillna(0).to_numpy(int)}, index)


def read_centimorgans(path: Path) -> Array | None:
    """Return the CM column of a .bim or .pvar, unless it is absent or all zeros."""
    rows = _open(path, _BIM).read().table
    values = parse_numbers(rows["CM"])[0] if "CM" in rows.column_names else np.zeros(1)
    return values if values.any() else None


def read_sites(path: Path) -> pd.DataFrame:
    """Return the variants of a .bim or .pvar. The effect allele is ALT: column 5 of a .bim."""
    return site_frame(_sites(_open(path, _BIM).read().table, path))


def _sites(rows: pa.Table, path: Path) -> pa.Table:
    if absent := {"POS", *_SITE_NAMES.values()} - set(rows.column_names):
        raise FileFormatError(f"{path} is bad: it lacks the column {sorted(absent)[0]}.")
    positions, bad = parse_numbers(rows["POS"])
    if (bad := bad | ~(np.abs(positions) < 2**62)).any():
        raise FileFormatError(f"{path} is bad: '{rows['POS'][bad.argmax()]}' is not a position.")
    sites = pa.table({name: rows[column] for name, column in _SITE_NAMES.items()})
    return sites.add_column(2, "position_bp", pa.array(positions.astype(np.int64)))


def _open(path: Path, headless: dict[int, list[str]] | None) -> TextTable:
    """Open a table whose header, if it has one, is the last line that starts with "#"."""
    first = next((line for line in first_lines(path).split("\n") if line[:2] != "##"), "#")
    spaced = " " in first.strip() or "\t" not in first
    table = open_table(path, header=first[:1] == "#", separator=WHITESPACE if spaced else "\t")
    layout = replace(table.layout, quoted=False)
    if first[:1] != "#" and headless is not None:
        if layout.width not in headless:
            raise FileFormatError(f"{path} is bad: it must have the six columns of a .bim file.")
        layout = replace(layout, head=headless[layout.width])
    return replace(table, layout=layout)


def _fam(rows: Any, path: Path) -> list[str]:
    if rows.num_columns < 2 or rows.column_names[0] != "column_1":
        raise FileFormatError(f"{path} is bad: it lacks the column IID.")
    return ["FID", "IID", "PAT", "MAT", "SEX", *rows.column_names[5:]][: rows.num_columns]


class _Fileset(Reader):
    def __init__(self, path: Path, variants: Path, samples: Path) -> None:
        self._path, self.variant_file, self.sample_file = path, variants, samples
        self.samples = read_samples(samples)

    def site_tables(self) -> Iterable[pa.Table]:
        for cells in _open(self.variant_file, _BIM).stream():
            yield _sites(cells.table, self.variant_file)

    def _mismatch(self, cause: object) -> FileFormatError:
        return FileFormatError(
            f"{self._path} is truncated or damaged, or does not match its variant and sample "
            f"files ({cause})."
        )


class BedReader(_Fileset):
    """A .bed. Its bytes are already the packed calls of a `Block`, so no library reads it."""

    def calls(self, rows: Array, tally: Counter[str]) -> Array:
        """Return packed calls."""
        n, n_variants = len(self.samples), len(self.sites)
        with self._path.open("rb") as handle:
            start = handle.read(3)
            by_variant = start == b"l\x1b\x01"
            if not (by_variant or start == b"l\x1b\x00"):
                raise self._mismatch("it does not begin as a PLINK .bed does")
            n_rows, width = (n_variants, -(-n // 4)) if by_variant else (n, -(-n_variants // 4))
            if (size := self._path.stat().st_size) != 3 + n_rows * width:
                raise self._mismatch(
                    f"{n:,} samples at {n_variants:,} variants take {3 + n_rows * width:,} bytes, "
                    f"and it has {size:,}"
                )
            if not by_variant:  # the layout of PLINK before 1.0
                mapped = np.memmap(handle, np.uint8, "r", 3, (n_rows, width))
                return compact(DOSAGE_OF_CODE[mapped[:, rows // 4] >> 2 * (rows % 4) & 3].T)
            stored = np.empty((len(rows), width), np.uint8)
            for first, last in runs_of(rows):
                handle.seek(3 + int(rows[first]) * width)
                handle.readinto(stored[first:last].data)
        packed = empty_packed(len(rows), n)
        packed[:, :width] = stored
        packed[:, width - 1] |= 255 << 2 * (n % 4 or 4) & 255
        return packed


class PgenReader(_Fileset):
    """A .pgen, through pgenlib."""

    def __init__(self, path: Path, variants: Path, samples: Path) -> None:
        super().__init__(path, variants, samples)
        self._file: Any = None
        self._lock = threading.Lock()

    def site_tables(self) -> Iterable[pa.Table]:
        """Yield the variants, and note those with several ALT alleles, which pgenlib must know."""
        self._more_alleles = []
        for table in super().site_tables():
            commas = pc.count_substring(table["effect_allele"], ",")
            self._more_alleles.append(commas.to_numpy().astype(np.uint8))
            yield table

    def calls(self, rows: Array, tally: Counter[str]) -> Array:
        """Return dosages, packed if they are hard calls."""
        library = require("pgenlib", f"Reading {self._path.name}")
        dosages = np.empty((len(rows), len(self.samples)), np.float32)
        try:
            with self._lock:
                if self._file is None:
                    sizes = {"raw_sample_ct": len(self.samples), "variant_ct": len(self.sites)}
                    if (more := np.concatenate(self._more_alleles)).any():
                        offsets = np.r_[0, np.cumsum(more + np.int64(2))].astype(np.uintp)
                        sizes["allele_idx_offsets"] = offsets  # type: ignore[assignment]
                    self._file = library.PgenReader(bytes(self._path), **sizes)
                for row, out in zip(rows.tolist(), dosages, strict=True):
                    self._file.read_dosages(row, out)
        except (ValueError, RuntimeError, OSError) as error:
            raise self._mismatch(error) from None
        dosages[dosages < 0] = np.nan
        return compact(dosages)
