"""A run of variants with their calls, as the engine hands them to a kernel."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array
from genestats.genetics.genotypes import kernels

SITE_COLUMNS = ["variant_id", "chrom", "position_bp", "effect_allele", "other_allele"]


@dataclass(frozen=True, eq=False)
class Block:
    """Variants in rows, which is the order of every genotype file.

    Attributes
    ----------
    variants
        The columns `SITE_COLUMNS`.
    calls
        Bytes of packed hard calls, or float32 dosages with NaN where missing.
    tally
        What was left out or converted on the way, counted by finding code.
    """

    variants: pd.DataFrame
    calls: Array
    n_samples: int
    tally: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return len(self.calls)

    @property
    def is_packed(self) -> bool:
        """Whether all calls are hard calls."""
        return self.calls.dtype == np.uint8

    @cached_property
    def counts(self) -> Array:
        """By variant, the calls of 0, 1 and 2 copies. A dosage counts as the nearest."""
        if not self.is_packed:
            rounded = np.rint(self.calls)
            return np.stack([(rounded == copies).sum(axis=1) for copies in range(3)], axis=1)
        counts = np.empty((len(self), 3), np.int64)
        kernels.count_calls(self.calls.view(np.uint64), counts)
        two, _, one = counts.T
        return np.stack([self.n_samples - counts.sum(axis=1), one, two], axis=1)

    @cached_property
    def n_called(self) -> Array:
        """The samples with a call, by variant."""
        return self.counts.sum(axis=1) if self.is_packed else (~np.isnan(self.calls)).sum(axis=1)

    @cached_property
    def mean(self) -> Array:
        """Each variant's mean dosage among its calls; 0 without any."""
        total = self.counts @ [0, 1, 2] if self.is_packed else np.nansum(self.calls, 1, float)
        return total / np.maximum(self.n_called, 1)

    @property
    def maf(self) -> Array:
        """The minor allele's frequency."""
        return np.minimum(self.mean, 2 - self.mean) / 2

    @cached_property
    def sum_squares(self) -> Array:
        """Each variant's sum of squares about its mean."""
        if self.is_packed:
            return (self.counts * (np.arange(3) - self.mean[:, None]) ** 2).sum(axis=1)
        centred = self.centred()
        return np.einsum("ij,ij->i", centred, centred)

    def dosages(self, rows: Any = slice(None)) -> Array:
        """Return float32 dosages, with NaN where missing."""
        if not self.is_packed:
            return self.calls[rows]
        return self.coded(kernels.DOSAGE_OF_CODE, rows, np.float32)

    def centred(self, rows: Any = slice(None), dtype: Any = np.float64, scale: Any = 1.0) -> Array:
        """Return dosages less their variant's mean, times `scale`. A missing one becomes 0."""
        mean, scale = self.mean[rows, None], np.reshape(scale, (-1, 1))
        if self.is_packed:
            return self.coded(np.nan_to_num(kernels.DOSAGE_OF_CODE - mean) * scale, rows, dtype)
        return np.nan_to_num((self.calls[rows] - mean) * scale, copy=False).astype(
            dtype, copy=False
        )

    def coded(self, values: Array, rows: Any, dtype: Any) -> Array:
        """Return hard calls as the `values` of their codes: four for all, or for each variant."""
        packed = np.ascontiguousarray(self.calls[rows])
        out = np.empty((len(packed), self.n_samples), dtype)
        kernels.unpack(
            packed, np.array(np.broadcast_to(values, (len(packed), 4)), dtype, order="C"), out
        )
        return out

    def take(self, rows: Any, **left_out: int) -> "Block":
        """Return some variants, and add to the tally."""
        calls, tally = np.ascontiguousarray(self.calls[rows]), self.tally + Counter(left_out)
        return Block(self.variants.iloc[rows], calls, self.n_samples, tally)

    def of_samples(self, samples: Array) -> "Block":
        """Return the calls of the samples with these numbers."""
        if np.array_equal(samples, np.arange(self.n_samples)):
            return self
        if self.is_packed:
            calls = empty_packed(len(self), len(samples))
            kernels.gather(self.calls, samples.astype(np.uint32), calls)
        else:
            calls = self.calls.take(samples, axis=1)
        return Block(self.variants, calls, len(samples), self.tally)


def empty_packed(n_variants: int, n_samples: int) -> Array:
    """Return room for packed calls, in whole words."""
    return np.full((n_variants, -(-n_samples // 32) * 8), 255, np.uint8)


def compact(dosages: Array) -> Array:
    """Return variants by samples packed if they are all hard calls, and otherwise as they are."""
    dosages, packed = np.require(dosages, np.float32, ["C", "W"]), empty_packed(*dosages.shape)
    return packed if kernels.pack(dosages, packed) else dosages


def joined(blocks: Sequence[Block], n_samples: int) -> Block:
    """Return several blocks, or none, as one."""
    tally = sum((block.tally for block in blocks), Counter[str]())
    if not (blocks := [block for block in blocks if len(block)]):
        return Block(
            pd.DataFrame(columns=SITE_COLUMNS), empty_packed(0, n_samples), n_samples, tally
        )
    packed = all(block.is_packed for block in blocks)
    calls = np.concatenate([block.calls if packed else block.dosages() for block in blocks])
    return Block(pd.concat([block.variants for block in blocks]), calls, n_samples, tally)
