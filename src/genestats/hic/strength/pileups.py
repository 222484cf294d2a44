"""The average of the windows around many pixels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_integer, check_size, counted
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Estimate
from genestats.hic import plots
from genestats.hic.background.decay import expected_cis
from genestats.hic.background.local import MAX_RADIUS, Scaling
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.regions import locate_pixels

_CELLS_AT_ONCE = 200_000


class PileUp(Estimate[float]):
    """A pile-up. The estimate is log2 of its centre over its corner nearest the diagonal.

    The standard error is from the variation between windows, taken as independent.

    Attributes
    ----------
    mean
        The mean at each offset in base pairs; rows follow the first anchor.
    n
        How many windows have a value there.
    """

    mean: pd.DataFrame
    n: pd.DataFrame
    _divided: bool

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the mean as a heat map."""
        return plots.pile_up(self.mean, self._divided, ax)


@public
def pileup(
    contacts: Contacts,
    pixels: Any,
    *,
    flank_bp: int = 100_000,
    background: str | None = "smoothed",
    weights: Any = "auto",
    regions: Any = None,
    ignore_diags: int = 2,
    columns: Mapping[str, str] | None = None,
) -> PileUp:
    """Average the windows around pixels: the aggregate peak analysis of Rao et al. (2014).

    Masked and ignored pixels, and those below the diagonal, are left out of the means. So is any
    window that does not lie within one region.

    Parameters
    ----------
    pixels, columns
        As in `enrichment`.
    flank_bp
        How far the window reaches on each side: two bins or more.
    background
        Divide each value by the "smoothed" or the plain "distance" curve of `expected_cis`, or by
        nothing (None).
    weights, regions, ignore_diags
        As in `expected_cis`.

    Returns
    -------
    PileUp
        The mean window, and the log2 enrichment of its centre.

    References
    ----------
    Rao et al. (2014). Cell 159, 1665.

    Examples
    --------
    >>> from genestats.hic import simulate
    >>> loops = [(i, i + 30) for i in range(20, 150, 13)]
    >>> pile = pileup(simulate(200, loops=[(i, j, 4) for i, j in loops]), loops)
    >>> pile.mean.shape, round(pile.estimate)
    ((21, 21), 2)
    """
    options = flank_bp, background, weights, regions, ignore_diags
    return pile_windows(contacts, pixels, columns, *options)


def pile_windows(
    contacts: Contacts,
    pixels: Any,
    columns: Mapping[str, str] | None,
    flank_bp: int,
    background: str | None,
    weights: Any,
    regions: Any,
    ignore_diags: int,
    turned: Array | None = None,
) -> PileUp:
    """Average windows. With `turned`, they lie on the diagonal, and those are turned round."""
    check_contacts(contacts)
    check_choice(background, ("smoothed", "distance", None), "background")
    size = contacts._require_resolution("A pile-up")
    flank = check_integer(flank_bp, "flank_bp", minimum=2 * size) // size
    check_size(flank, MAX_RADIUS, "bins of flank", "lower flank_bp, or use wider bins")
    found = locate_pixels(contacts.bins, pixels, columns)
    decay = expected_cis(contacts, weights=weights, regions=regions, ignore_diags=ignore_diags)
    scaling = Scaling.of(contacts, decay, "mean" if background == "distance" else "smoothed")
    whole = (found.i - flank >= scaling.starts[found.i]) & (
        found.j + flank < scaling.stops[found.i]
    )
    if not whole.any():
        raise InputError(f"No window of {flank_bp:,} bp lies within one region: lower flank_bp.")
    i, j, side, edge = found.i[whole], found.j[whole], 2 * flank + 1, flank // 2 + 1
    totals, parts = np.zeros((2, side, side)), np.zeros((2, 2, len(i)))
    focus, around = np.zeros((2, side, side), bool)
    if turned is None:
        focus[flank, flank] = around[-edge:, :edge] = True
    else:
        focus[:flank, -flank:] = around[:flank, :flank] = around[-flank:, -flank:] = True
    for rows in contacts._pooled.groups(i, max(_CELLS_AT_ONCE // side**2, 1)):
        block = contacts._pooled.rows(i[rows[0]] - flank, i[rows[-1]] + flank + 1)
        corner = i[rows] - flank, j[rows] - flank
        _, values, expected = scaling.windows(block, i[rows], *corner, (side, side))
        with np.errstate(invalid="ignore"):
            values = values / expected if background else values
        if turned is not None:
            values = np.fmax(values, values.swapaxes(1, 2))
            values = np.where(turned[whole][rows, None, None], values[:, ::-1, ::-1], values)
        known = ~np.isnan(values)
        values[~known] = 0
        for k, stack in enumerate((values, known)):
            totals[k] += stack.sum(axis=0)
            parts[k][:, rows] = stack[:, focus].sum(axis=1), stack[:, around].sum(axis=1)
    findings = []
    if n := int((~whole).sum()):
        message = f"Left out {counted(n, 'window')} not within one region of the map."
        findings.append(notice("windows_outside", message, "dropped", n=n))
    offsets = pd.Index(np.arange(-flank, flank + 1) * size, name="offset_bp")
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = pd.DataFrame(totals[0] / totals[1], offsets, offsets)
        estimate = np.log2(
            np.divide(*(pd.Series(mean.to_numpy()[at]).mean() for at in (focus, around)))
        )
        se, df = _standard_error(*parts)
    return PileUp(
        estimate=float(estimate),
        se=se,
        df=df,
        mean=mean,
        n=pd.DataFrame(totals[1].astype(int), offsets, offsets),
        method="pile-up",
        scale="log2 centre / corner" if turned is None else "log2 across / beside",
        findings=decay.findings + found.findings + findings,
        _divided=background is not None,
    )


def _standard_error(sums: Array, sizes: Array) -> tuple[float, int]:
    """Apply the delta method to the centres' and the corners' sums and sizes, by window."""
    shares = sums / sums.sum(axis=1, keepdims=True) - sizes / sizes.sum(axis=1, keepdims=True)
    n = int((sizes[0] > 0).sum())
    variance = ((shares[0] - shares[1]) ** 2).sum() * n / (n - 1) if n > 1 else np.nan
    return float(np.sqrt(variance) / np.log(2)), max(n - 1, 1)
