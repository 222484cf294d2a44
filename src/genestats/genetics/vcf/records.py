"""A block of VCF records, whose sample columns are decoded a field at a time."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from genestats.core.checks import Array, counted
from genestats.core.errors import FileFormatError
from genestats.genetics.vcf import kernels
from genestats.io.columns import as_objects
from genestats.io.delimited import parse_rows
from genestats.io.layout import Layout
from genestats.io.numbers import parse_numbers

_FIXED = ["chrom", "position_bp", "id", "ref", "alt", "qual", "filter", "info", "format"]
_UNUSED = ("position_bp", "qual", "filter")
_LAYOUT = Layout("\t", [""] * len(_FIXED), len(_FIXED), quoted=False)


class Calls(NamedTuple):
    """By record and sample: copies of the first ALT allele, alleles called, and all alleles."""

    alt: Array
    called: Array
    ploidy: Array


@dataclass(frozen=True)
class Records:
    """Records of one file.

    Attributes
    ----------
    sites
        ``chrom``, ``position_bp``, ``id``, ``ref``, ``alt``, ``info`` and ``format``, as written.
    """

    sites: pd.DataFrame
    n_samples: int
    source: str
    _text: Array
    _starts: Array
    _ends: Array

    @classmethod
    def parse(cls, lines: bytes, n_samples: int, source: str, above: int) -> "Records":
        """Split whole lines, of which the first follows line `above` of the file."""
        text = np.frombuffer(lines if lines.endswith(b"\n") else lines + b"\n", np.uint8)
        ends = np.flatnonzero(text == ord("\n"))
        begins = np.r_[0, ends[:-1] + 1]
        while (padded := (ends > begins) & np.isin(text[ends - 1], list(b"\r\t "))).any():
            ends = ends - padded
        ends = np.where(text[begins] == ord("#"), begins, ends)
        starts = np.empty(len(ends), np.int64)
        fixed = kernels.split_fixed(text, begins, ends, starts).tobytes().decode(errors="replace")
        table = parse_rows(fixed, _LAYOUT, source, above=above).rename_columns(_FIXED)
        positions, bad = parse_numbers(table["position_bp"])
        if (bad := bad | ~(np.abs(positions) < 2**62)).any():
            cell = table["position_bp"][bad.argmax()].as_py()
            raise FileFormatError(f"{source} is damaged: '{cell[:30]}' is not a position.")
        columns = {name: as_objects(table[name]) for name in _FIXED if name not in _UNUSED}
        sites = pd.DataFrame(columns, dtype=object).assign(position_bp=positions.astype(np.int64))
        filled = ends > begins
        return cls(sites, n_samples, source, text, starts[filled], ends[filled])

    def __len__(self) -> int:
        return len(self.sites)

    def take(self, keep: Array) -> "Records":
        """Return the records that a mask marks."""
        if keep.all():
            return self
        sites = self.sites[keep].reset_index(drop=True)
        return replace(self, sites=sites, _starts=self._starts[keep], _ends=self._ends[keep])

    def is_biallelic(self) -> Array:
        """Mark the records with exactly one ALT allele."""
        return np.array([alt != "." and "," not in alt for alt in self.sites["alt"]], bool)

    def has(self, key: str) -> Array:
        """Mark the records whose FORMAT has this field."""
        return self._fields(key) >= 0

    def info(self, key: str) -> Array:
        """Return an INFO field as text, with "" where it is absent."""
        found = pc.extract_regex(self.sites["info"].tolist() or [""], rf"(?:^|;){key}=(?P<v>[^;]*)")
        return as_objects(pc.struct_field(found, [0]).fill_null(""))[: len(self)]

    def calls(self) -> Calls:
        """Decode GT. A record without it has no alleles."""
        calls = Calls(*np.empty((3, len(self), self.n_samples), np.uint8))
        self._decode(kernels.count_alleles, "GT", *calls)
        return calls

    def numbers(self, key: str, n_values: int = 1, dtype: Any = np.float64) -> Array:
        """Return records x samples x the first values of a field, with NaN where missing."""
        values = np.full((len(self), self.n_samples, n_values), np.nan, dtype)
        if self.has(key).any():
            self._decode(kernels.read_numbers, key, values)
        return values

    def _fields(self, key: str) -> Array:
        at, formats = pd.factorize(self.sites["format"])
        keys = [text.split(":") for text in formats]
        return np.array([each.index(key) if key in each else -1 for each in keys], np.int64)[at]

    def _decode(self, kernel: Any, key: str, *outputs: Array) -> None:
        bad = kernel(self._text, self._starts, self._ends, self._fields(key), *outputs)
        if bad < 0:
            return
        site, cells = self.sites.iloc[bad], self._text[self._starts[bad] : self._ends[bad]]
        found = int((cells == ord("\t")).sum()) + bool(len(cells))
        problem = f"has a value of {key} that cannot be read"
        if found != self.n_samples:
            problem = f"has {counted(found, 'sample')}, not {self.n_samples:,}"
            problem += "; the file may be cut off" * (found < self.n_samples)
        raise FileFormatError(
            f"{self.source} is damaged: the record at {site['chrom']}:{site['position_bp']} "
            f"{problem}."
        )
