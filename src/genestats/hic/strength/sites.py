"""Pile-ups on single sites, and the pixels between pairs of sites."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import check_choice, check_integer, check_size
from genestats.core.errors import InputError
from genestats.hic.data.contacts import Contacts
from genestats.hic.read.tracks import read_sites
from genestats.hic.strength.pileups import PileUp, pile_windows

_STRANDS = {"convergent": ["+-"], "divergent": ["-+"], "tandem": ["++", "--"]}
_MAX_PAIRS = 20_000_000


@public
def pileup_sites(
    contacts: Contacts,
    sites: Any,
    *,
    flank_bp: int = 100_000,
    by_strand: bool = True,
    background: str | None = "smoothed",
    weights: Any = "auto",
    regions: Any = None,
    ignore_diags: int = 2,
) -> PileUp:
    """Average the windows on the diagonal around sites, from a BED file or a table.

    With `by_strand`, windows on the minus strand are turned round, so that all point to the right.
    The other options are those of `pileup`.

    Returns
    -------
    PileUp
        Its estimate is log2 of the contacts across the sites over those on either side of them,
        which is below zero where they insulate.

    References
    ----------
    Flyamer, Illingworth and Bickmore (2020). Bioinformatics 36, 2980.
    """
    table = read_sites(sites)
    pixels = _between(table, table)
    turned = (table["strand"] == "-").to_numpy() & by_strand
    options = flank_bp, background, weights, regions, ignore_diags
    return pile_windows(contacts, pixels, None, *options, turned=turned)


@public
def site_pairs(
    sites: Any,
    *,
    min_distance_bp: int = 200_000,
    max_distance_bp: int = 1_000_000,
    orientation: str | None = None,
) -> pd.DataFrame:
    """Pair the sites of a chromosome, for `pileup` or `enrichment`.

    `orientation` keeps the "convergent", "divergent" or "tandem" pairs.

    Returns
    -------
    DataFrame
        The six columns of BEDPE, with strand1 and strand2.

    Examples
    --------
    >>> start = np.array([0, 300_000, 600_000])
    >>> sites = pd.DataFrame({"chrom": "1", "start": start, "end": start + 20, "strand": [*"+-+"]})
    >>> len(site_pairs(sites)), len(site_pairs(sites, orientation="convergent"))
    (3, 1)
    """
    check_choice(orientation, (None, *_STRANDS), "orientation")
    near = check_integer(min_distance_bp, "min_distance_bp")
    far = check_integer(max_distance_bp, "max_distance_bp", minimum=near)
    table = read_sites(sites)
    place = (table["start"] + table["end"]).to_numpy(np.int64) // 2
    place += pd.factorize(table["chrom"])[0] * (place.max() + far + 1)
    table, place = table.iloc[np.argsort(place, kind="stable")], np.sort(place)
    first = np.searchsorted(place, place + near)
    n = np.searchsorted(place, place + far, "right") - first
    check_size(int(n.sum()), _MAX_PAIRS, "pairs", "lower max_distance_bp, or give fewer sites")
    left = np.arange(len(n)).repeat(n)
    right = np.arange(n.sum()) + (first - n.cumsum() + n)[left]
    pairs = _between(table.iloc[left], table.iloc[right])
    if orientation:
        pairs = pairs[(pairs["strand1"] + pairs["strand2"]).isin(_STRANDS[orientation])]
    if pairs.empty:
        raise InputError(f"No {orientation or 'two'} sites lie {near:,} to {far:,} bp apart.")
    return pairs.reset_index(drop=True)


def _between(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    sides = {"1": first, "2": second}
    columns = {
        f"{name}{n}": side[name].to_numpy()
        for n, side in sides.items()
        for name in ("chrom", "start", "end")
    }
    return pd.DataFrame(
        columns | {f"strand{n}": side["strand"].to_numpy() for n, side in sides.items()}
    )
