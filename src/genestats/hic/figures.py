"""A balanced map with tracks beneath it, and two conditions across its diagonal."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from genestats.core.arguments import public
from genestats.core.checks import check_size
from genestats.core.errors import InputError
from genestats.core.plotting import Axes, axes, literal
from genestats.hic import plots
from genestats.hic.balancing import resolve_weights
from genestats.hic.data.contacts import MAX_DRAWN_BINS, Contacts, check_contacts
from genestats.hic.read.tracks import track_values


@public
def plot_map(
    contacts: Contacts,
    ax: Axes | None = None,
    *,
    region: Any = None,
    split: tuple[str, str] | None = None,
    tracks: Iterable[Any] = (),
    weights: Any = "auto",
) -> Axes:
    """Draw one region of a balanced map.

    Parameters
    ----------
    split
        Two conditions or replicates, for above and below the diagonal, scaled to the same total.
    tracks
        Results of `insulation` and `compartments`, or bedGraphs, to draw beneath on the same axis.

    Returns
    -------
    Axes
        Those of the map.
    """
    from matplotlib.colors import LogNorm

    check_contacts(contacts)
    contacts._require_resolution("A map with tracks")
    low, high = contacts._extent(region)
    bins, sides = contacts.bins.iloc[low:high], []
    if bins["chrom"].nunique() > 1:
        raise InputError("Give a region within one chromosome, such as 'chr1:1,000,000-3,000,000'.")
    check_size(high - low, MAX_DRAWN_BINS, "bins in one picture", "choose a smaller region=")
    for part in [contacts.select(name) for name in split] if split else [contacts]:
        own = resolve_weights(part, weights)[0][low:high]
        values = part.matrix(region).toarray() * np.outer(own, own)
        sides.append(values / (np.nansum(values) / len(values) or 1))
    shown = np.where(np.tri(high - low, dtype=bool), sides[-1], sides[0])
    limits = np.quantile(shown[shown > 0], [0.02, 0.998]) if (shown > 0).any() else (0.1, 1)
    left, right = bins["start"].iloc[0] / 1e6, bins["end"].iloc[-1] / 1e6
    tracks = list(tracks)
    ax = _axes_over_tracks(len(tracks)) if ax is None else axes(ax)
    image = ax.imshow(shown, "YlOrRd", LogNorm(*limits), extent=(left, right, right, left))
    label = f"{literal(bins['chrom'].iloc[0])} (Mb)"
    ax.set(xlabel=label, ylabel=label)
    corners = (0.98, "right", "top"), (0.02, "left", "bottom")
    for name, (at, across, up) in zip(split or (), corners, strict=False):
        box = {"facecolor": "white", "edgecolor": "none", "pad": 2}
        ax.text(at, at, literal(name), ha=across, va=up, transform=ax.transAxes, bbox=box)
    above = ax
    ax.figure.colorbar(image, ax.inset_axes([1.03, 0, 0.04, 1]), label="balanced contacts")
    for number, track in enumerate(tracks, 1):
        table = getattr(track, "table", None)
        if table is None:
            table = contacts.bins[["chrom", "start", "end"]]
            table = table.assign(track=track_values(contacts.bins, track, "A track"))
        table = table[(table["chrom"] == bins["chrom"].iloc[0])]
        table = table[table["start"].between(left * 1e6, right * 1e6)]
        if table.empty:
            raise InputError("A track has no bin in the region.")
        above.set(xlabel="")
        above.tick_params(labelbottom=False)
        above = ax.inset_axes([0, -0.25 * number, 1, 0.2], sharex=ax)
        plots.track(table, table.columns[3], above).yaxis.label.set(rotation=0, ha="right")
    ax.set_xlim(left, right)
    return ax


def _axes_over_tracks(n_tracks: int) -> Axes:
    """Return a square of 4 inches with room beneath. Automatic layouts leave too little."""
    from matplotlib import pyplot

    height = 4.9 + n_tracks
    figure = pyplot.figure(figsize=(7, height), layout="none")
    return axes(figure.add_axes((1.8 / 7, (0.7 + n_tracks) / height, 4 / 7, 4 / height)))
