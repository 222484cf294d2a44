"""Values and sites along the genome, from bedGraph and BED."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align
from genestats.core.checks import Array, as_floats, listing
from genestats.core.errors import ColumnError, InputError
from genestats.hic.data.columns import PLACE_ROLES, read_columns
from genestats.hic.data.regions import chromosomes, match_chromosomes

_PLACE = ["chrom", "start", "end"]
_NO_VALUES = [*_PLACE, "bin", "bin_id", "region", "name"]


def track_values(bins: pd.DataFrame, track: Any, name: str) -> Array:
    """Return a value per bin, from one per bin or from a table's first column after its places.

    A bin gets the mean of the intervals that overlap it, by length; without any it is NaN.
    """
    if isinstance(track, pd.Series | np.ndarray | list):
        values = as_floats(align(track, bins.index, name), name, allow_nan=True)
        if values.shape != (len(bins),):
            raise InputError(f"{name} must have a value for each of {len(bins):,} bins.")
        return values
    table = read_columns(track, [*_PLACE, "value"]).bind(*PLACE_ROLES)
    if not (columns := [column for column in table.frame if column not in _NO_VALUES]):
        raise ColumnError(f"{name} needs a column of values after chrom, start and end.")
    whole = chromosomes(bins)
    frame = table.frame[_PLACE].assign(value=table.numbers(columns[0])).dropna()
    frame["chrom"] = match_chromosomes(whole.names, frame["chrom"])[0]
    values = np.full(len(bins), np.nan)
    for code, rows in frame[frame["chrom"] >= 0].groupby("chrom"):
        own = slice(whole.starts[code], whole.stops[code])
        sums, lengths = (
            _integral(rows, height, bins["end"].iloc[own])
            - _integral(rows, height, bins["start"].iloc[own])
            for height in (rows["value"].to_numpy(float), np.ones(len(rows)))
        )
        values[own] = sums / np.where(lengths > 0.5, lengths, np.nan)
    if np.isnan(values).all():
        raise InputError(f"{name} covers no bin of the map, which has {listing(whole.names)}.")
    return np.array([float(f"{value:.9g}") for value in values])  # equal values stay ties


def read_sites(source: Any) -> pd.DataFrame:
    """Return chrom, start, end and strand, which is "." where unknown."""
    layouts = _PLACE, [*_PLACE, "name"], [*_PLACE, "name", "score", "strand"]
    frame = read_columns(source, *layouts).bind(*PLACE_ROLES).frame
    if frame.empty:
        raise InputError("There are no sites: give at least one.")
    frame = frame.rename(columns=lambda name: "strand" if name.lower() == "strand" else name)
    strand = frame.get("strand", pd.Series(".", frame.index)).fillna(".").astype(str)
    strand = strand.replace({"1": "+", "+1": "+", "-1": "-", "*": "."})
    if len(odd := strand[~strand.isin(["+", "-", "."])]):
        raise InputError(f"A site's strand is '{odd.iloc[0]}': write +, - or a full stop.")
    return frame[_PLACE].assign(strand=strand)


def _integral(rows: pd.DataFrame, heights: Array, at: Any) -> Array:
    """Integrate the sum of the intervals' heights, from the chromosome's start."""
    places = np.r_[rows["start"], rows["end"]].astype(float)
    order = np.argsort(places, kind="stable")
    level = np.r_[heights, -heights][order].cumsum()
    return np.interp(at, places[order], np.r_[0, (level[:-1] * np.diff(places[order])).cumsum()])
