"""Contact maps of one or more replicates on the same bins."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.core.checks import Array, check_choice, check_columns, check_size, counted
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.hic import plots
from genestats.hic.data.masks import Mask
from genestats.hic.data.pixels import Pixels, add_maps
from genestats.hic.data.regions import find_regions, locate_pixels

MAX_DRAWN_BINS = 5_000

StoredWeights = Mapping[str, tuple[Array, bool | None]]
"""By name: the vector, and whether the file says that it divides."""


class Contacts(Result):
    """Sparse contact maps, from `read_contacts` or `simulate`.

    A step that needs one map adds the replicates up; `select` chooses among them first.

    Attributes
    ----------
    bins
        chrom, start and end (0-based, half-open) in map order, with bin_id, gc, mappability and
        sites where a table gave them.
    conditions
        The condition of each replicate, indexed by replicate.
    resolution
        The width of a bin in base pairs; None if it varies.
    mask
        What every step leaves out.
    """

    bins: pd.DataFrame
    conditions: pd.Series
    resolution: int | None
    mask: Mask
    _maps: tuple[Pixels, ...]
    _stored: tuple[StoredWeights, ...]

    @property
    def streamed(self) -> bool:
        """Whether each pass reads the file again, because the map is past the memory budget."""
        return any(each.streamed for each in self._maps)

    def select(self, *names: str) -> "Contacts":
        """Return these replicates, and the replicates of these conditions."""
        known = dict.fromkeys([*self.conditions, *self.conditions.index])
        for name in names or [""]:
            check_choice(name, known, "A condition or replicate")
        chosen = self.conditions.isin(names) | self.conditions.index.isin(names)
        return self._take(np.flatnonzero(chosen))

    def masked(self, mask: Mask) -> "Contacts":
        """Return the same maps with `mask` added to what is left out of every replicate."""
        joined, findings = self.mask | mask, self.findings + mask.findings
        bins = int(joined.bins.sum() - self.mask.bins.sum())
        blocks = len(joined.blocks) - len(self.mask.blocks)
        if bins or blocks:
            parts = [counted(n, noun) for n, noun in ((bins, "bin"), (blocks, "block")) if n]
            message = f"Masked {' and '.join(parts)} in every replicate."
            findings += [notice("mask_applied", message, "masked", n_bins=bins, n_blocks=blocks)]
        return replace(self, mask=joined, findings=findings)

    def matrix(self, region: Any = None) -> Any:
        """Return the raw symmetric counts of one region, or of the whole map, as a sparse array."""
        low, high = self._extent(region)
        upper = add_maps(self._maps).rows(low, high).to_sparse(len(self.bins))[:, low:high]
        return (upper + sparse.triu(upper, 1).T).tocsr()

    def plot(self, ax: Axes | None = None, *, region: Any = None, pixels: Any = None) -> Axes:
        """Draw the counts, with the mask over the upper triangle and any `pixels` ringed."""
        low, high = self._extent(region)
        check_size(high - low, MAX_DRAWN_BINS, "bins in one picture", "choose a smaller region=")
        found = None if pixels is None else locate_pixels(self.bins, pixels)
        return plots.heat_map(self, self.matrix(region).toarray(), low, found, ax)

    def plot_mappability(self, ax: Axes | None = None) -> Axes:
        """Draw each bin's contacts against its mappability, with masked bins in orange."""
        check_columns(self.bins, ["mappability"], "The bin table")
        n = len(self.bins)
        coverage = add_maps(self._maps).products(np.ones(n), np.arange(n) + 1, np.full(n, n))
        return plots.mappability(self.bins["mappability"], coverage, self.mask.bins, ax)

    def _extent(self, region: Any) -> tuple[int, int]:
        if region is None:
            return 0, len(self.bins)
        found = find_regions(self.bins, region)
        if len(found.names) != 1:
            raise InputError("Give one region, such as 'chr1:1,000,000-3,000,000'.")
        return int(found.starts[0]), int(found.stops[0])

    def _take(self, places: Any) -> "Contacts":
        return replace(
            self,
            conditions=self.conditions.iloc[places],
            _maps=tuple(self._maps[k] for k in places),
            _stored=tuple(self._stored[k] for k in places),
        )

    @cached_property
    def _pooled(self) -> Pixels:
        """The sum of the replicates, without the masked blocks."""
        return add_maps(self._maps).without(self.mask._keys)

    @cached_property
    def _covered(self) -> Array:
        """Whether each bin is unmasked and has a contact off the main diagonal."""
        n = len(self.bins)
        return self._pooled.products(1.0 - self.mask.bins, np.arange(n) + 1, np.full(n, n)) > 0

    @cached_property
    def _members(self) -> dict[str, Array]:
        """The places of each condition's replicates."""
        return {name: np.flatnonzero(self.conditions == name) for name in self.conditions.unique()}

    def _require_counts(self, purpose: str) -> None:
        for name, each in zip(self.conditions.index, self._maps, strict=True):
            if each.fraction is not None:
                raise InputError(
                    f"{purpose} needs raw counts, but '{name}' holds values such as "
                    f"{each.fraction:.4g}, which look normalised. Read the unnormalised map."
                )

    def _require_resolution(self, purpose: str) -> int:
        if self.resolution is None:
            raise InputError(f"{purpose} needs bins of one width: bin the map at a fixed size.")
        return self.resolution

    def _describe(self) -> str:
        width = "varying width" if self.resolution is None else f"{self.resolution:,} bp"
        groups = self.conditions.groupby(self.conditions, sort=False).groups
        return "\n".join(
            [
                f"Contacts on {counted(len(self.bins), 'bin')} of {width}",
                *(f"  {name}: {', '.join(members)}" for name, members in groups.items()),
            ]
        )


def check_contacts(contacts: Any) -> None:
    """Refuse a path or a table where a map is needed."""
    if not isinstance(contacts, Contacts):
        raise InputError(
            f"contacts must come from read_contacts, not be a {type(contacts).__name__}."
        )
