"""What to leave out of a map: whole bins, and blocks of pixels."""

from collections.abc import Iterable, Sequence
from dataclasses import field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, as_mask, check_size, counted
from genestats.core.errors import InputError
from genestats.core.results import Detection
from genestats.hic.data.pixels import among

EDGES = ["first1", "last1", "first2", "last2"]
MAX_MASKED_PIXELS = 100_000_000


class Mask(Detection):
    """Bins and blocks to leave out. ``a | b`` joins two, and `Contacts.masked` applies one.

    Attributes
    ----------
    bins
        For each row of the map's bins, whether it is masked.
    blocks
        A row for each block: the bins first1 to last1 against first2 to last2, ends included, as
        row numbers of the map's bins. `find_stripes` adds its evidence.

    Examples
    --------
    >>> mask = Mask.of(10, bins=[3]) | Mask.of(10, blocks=[(0, 1, 6, 9)])
    >>> mask.covers([3, 7, 2], [5, 1, 7]).tolist()
    [True, True, False]
    """

    bins: Array
    blocks: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=EDGES, dtype=int))
    _keys: Array = field(default_factory=lambda: np.zeros(0, np.int64))

    def __post_init__(self) -> None:
        super().__post_init__()
        n, edges = len(self.bins), self.blocks[EDGES].to_numpy(np.int64)
        sides = edges[:, 1::2] - edges[:, ::2] + 1
        if (edges < 0).any() or (edges >= n).any() or (sides < 1).any():
            raise InputError(f"A block must run from a first to a last bin, within 0 to {n - 1}.")
        check_size(int(sides.prod(1).sum()), MAX_MASKED_PIXELS, "masked pixels", "mask whole bins")
        grids = (np.ogrid[a : b + 1, c : d + 1] for a, b, c, d in edges)
        keys = [(np.minimum(i, j) * n + np.maximum(i, j)).ravel() for i, j in grids]
        object.__setattr__(self, "bins", as_mask(self.bins, "bins"))
        object.__setattr__(self, "_keys", np.unique(np.concatenate([self._keys, *keys])))

    @cached_property
    def found(self) -> bool:
        """Whether any bin or block is masked. `flagged` has the row numbers of the bins."""
        return bool(self.bins.any() or len(self.blocks))

    @classmethod
    def of(
        cls, n_bins: int, *, bins: Iterable[int] = (), blocks: Iterable[Sequence[int]] = ()
    ) -> "Mask":
        """Make a mask from row numbers, and from ``(first1, last1, first2, last2)`` blocks."""
        chosen, boxes = list(bins), [tuple(block) for block in blocks]
        masked = np.isin(np.arange(n_bins), chosen)
        if masked.sum() != len(set(chosen)):
            raise InputError(f"bins must be row numbers from 0 to {n_bins - 1}.")
        if any(len(box) != len(EDGES) for box in boxes):
            raise InputError("Give each block as (first1, last1, first2, last2).")
        return cls(bins=masked, blocks=pd.DataFrame(boxes, columns=EDGES, dtype=int))

    def __or__(self, other: "Mask") -> "Mask":
        if len(other.bins) != len(self.bins):
            raise InputError(
                f"One mask is for {len(self.bins):,} bins and the other for {len(other.bins):,}: "
                "find both on the same map."
            )
        blocks = [mask.blocks for mask in (self, other) if len(mask.blocks)] or [self.blocks]
        return Mask(
            bins=self.bins | other.bins,
            blocks=pd.concat(blocks).drop_duplicates(EDGES, ignore_index=True),
            findings=self.findings + other.findings,
            _keys=np.r_[self._keys, other._keys],
        )

    def covers(self, i: Any, j: Any) -> Array:
        """Say which pixels are masked, by their bins or by a block."""
        i, j = np.minimum(i, j).astype(np.int64), np.maximum(i, j)
        return self.bins[i] | self.bins[j] | among(self._keys, i * len(self.bins) + j)

    def _describe(self) -> str:
        bins, blocks = counted(int(self.bins.sum()), "bin"), counted(len(self.blocks), "block")
        return f"Mask of {bins} and {blocks}"

    def _flagged(self) -> Any:
        return np.flatnonzero(self.bins)
