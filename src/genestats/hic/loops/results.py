"""Called loops, and their strength in each replicate."""

import numpy as np
import pandas as pd

from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.hic import plots
from genestats.hic.background.decay import expected_cis
from genestats.hic.background.local import (
    Scaling,
    footprint_sums,
    local_factors,
)
from genestats.hic.balancing import replicate_weights
from genestats.hic.data.contacts import Contacts
from genestats.hic.data.regions import Regions, locate_pixels
from genestats.hic.replication import Measured, Replicated

_NEAR = np.arange(-1, 2)


class Loops(Replicated, Result):
    """Called loops. `compare` tests every one of them between two conditions.

    Attributes
    ----------
    loops
        A BEDPE row for the peak of each loop: observed, n_pixels in its cluster, qvalue (the
        largest of four), and expected and qvalue for each local background.
    pixels
        The same for every significant pixel, before clustering and filtering.
    n_tested
        How many pixels were tested.
    """

    loops: pd.DataFrame
    pixels: pd.DataFrame
    n_tested: int
    _contacts: Contacts | None = None
    _footprint: tuple[Regions, tuple[int, int]] | None = None

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw enrichment against distance, for the significant pixels and the loops."""
        return plots.called_loops(self.pixels, self.loops, ax)

    def _measure(self, contacts: Contacts) -> Measured:
        """Return log2 of the three by three pixels at each peak over their donut."""
        assert self._footprint is not None
        (regions, radii), found = self._footprint, locate_pixels(contacts.bins, self.loops)
        outer, side = radii[1], 2 * radii[1] + 1
        seen, due, behind = np.zeros((3, len(found.i), len(contacts._maps)))
        peak = (slice(None), *[slice(outer - 1, outer + 2)] * 2)
        for k, weights in enumerate(replicate_weights(contacts, "auto")[0]):
            one = contacts._take([k])
            scaling = Scaling.of(
                one, expected_cis(one, weights=weights, regions=regions), "smoothed"
            )
            for rows in one._pooled.groups(found.i, 1000):
                i, j = found.i[rows], found.j[rows]
                block = one._pooled.rows(i[0] - outer, i[-1] + outer + 1)
                raw, balanced, expected = scaling.windows(
                    block, i, i - outer, j - outer, (side, side)
                )
                factor = local_factors(balanced, expected, radii)[0][0, :, 0, 0]
                seen[rows, k] = (raw * ~np.isnan(expected))[peak].sum(axis=(1, 2))
                pixels = (
                    ends[:, None, None] + steps for ends, steps in ((i, _NEAR[:, None]), (j, _NEAR))
                )
                due[rows, k] = factor * np.nansum(
                    scaling.expected(*pixels) + 0 * expected[peak], axis=(1, 2)
                )
                behind[rows, k] = footprint_sums(raw, radii)[0, :, 0, 0]
        noise = (1 / (seen + 0.5) + 1 / (behind + 0.5)) / np.log(2) ** 2
        with np.errstate(divide="ignore"):
            values = np.log2((seen + 0.5) / due)
        return Measured(self.loops.iloc[:, :6], values, noise, "log2 peak / donut")
