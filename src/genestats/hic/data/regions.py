"""From regions and lists of pixels, as people write them, to rows of the bin table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, check_unique, listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics.chromosomes import chromosome_name
from genestats.hic.data.columns import (
    ANCHOR_ROLES,
    NAME_ROLE,
    PLACE_ROLES,
    bin_labels,
    read_columns,
)
from genestats.io import Table

BEDPE = ["chrom1", "start1", "end1", "chrom2", "start2", "end2"]
_REGION = re.compile(r"(.+):\s*(\d[\d,_]*)\s*-\s*(\d[\d,_]*)")


@dataclass(frozen=True)
class Regions:
    """Runs of bins that do not overlap, in map order."""

    names: list[str]
    starts: Array
    stops: Array
    n_bins: int
    findings: Findings

    def by_bin(self) -> tuple[Array, Array, Array]:
        """Return each bin's region, with its start and stop; -1, 0 and 0 outside them all."""
        codes = np.full(self.n_bins, -1)
        for code, (start, stop) in enumerate(zip(self.starts, self.stops, strict=True)):
            codes[start:stop] = code
        return codes, np.r_[self.starts, 0][codes], np.r_[self.stops, 0][codes]


def chromosomes(bins: pd.DataFrame) -> Regions:
    """Return each chromosome as a region."""
    codes, names = pd.factorize(bins["chrom"])
    edges = np.searchsorted(codes, np.arange(len(names) + 1))
    return Regions([str(name) for name in names], edges[:-1], edges[1:], len(bins), Findings())


def find_regions(bins: pd.DataFrame, regions: Any) -> Regions:
    """Resolve None (the chromosomes), names like "chr1:0-5,000", tuples, a frame or a BED Path."""
    whole = chromosomes(bins)
    if regions is None or isinstance(regions, Regions):
        return regions or whole
    wanted, findings = _region_rows(regions)
    codes, renamed = match_chromosomes(whole.names, [row[0] for row in wanted])
    rows, starts, ends = [], bins["start"].to_numpy(), bins["end"].to_numpy()
    for code, (chrom, start, end, name) in zip(codes, wanted, strict=True):
        if code < 0:
            raise InputError(f"The map has no chromosome '{chrom}'; it has {listing(whole.names)}.")
        own = slice(whole.starts[code], whole.stops[code])
        low = own.start + np.searchsorted(ends[own], start, "right")
        high = own.start + np.searchsorted(starts[own], end)
        if high <= low or end <= start:
            raise InputError(
                f"The region '{name}' holds no bin: on {chrom} the map runs from "
                f"{starts[own][0]:,} to {ends[own][-1]:,}."
            )
        rows.append([low, high, name, start, end])
    rows.sort()
    for before, after in zip(rows, rows[1:], strict=False):  # noqa: RUF007
        if before[1] == after[0] + 1 and before[4] <= after[3] and before[0] < after[0]:
            before[1] -= 1  # their border lies inside a bin, which goes to the second
        elif before[1] > after[0]:
            raise InputError(f"The regions '{before[2]}' and '{after[2]}' overlap: trim one.")
    names = list(check_unique([row[2] for row in rows], "The regions' names", "name each one"))
    lows, highs = np.array([row[:2] for row in rows], np.int64).T
    return Regions(names, lows, highs, len(bins), findings + renamed)


def _region_rows(regions: Any) -> tuple[list[tuple[Any, ...]], Findings]:
    findings = Findings()
    if isinstance(regions, Path | pd.DataFrame | Table):
        place = [role.name for role in PLACE_ROLES]
        table = read_columns(regions, place, [*place, "name"]).bind(*PLACE_ROLES, NAME_ROLE)
        named = "name" in table.frame and table.frame["name"].notna().all()
        regions = list(table.frame[[*place, "name"] if named else place].itertuples(False, None))
        findings = table.findings
    one = isinstance(regions, tuple) and len(regions) > 2 and not isinstance(regions[1], str)
    rows = []
    for region in [regions] if one or not isinstance(regions, list | tuple) else regions:
        if isinstance(region, str | int):
            found = _REGION.fullmatch(name := str(region).strip())
            span = [int(re.sub(r"\D", "", found[k])) for k in (2, 3)] if found else [0, np.inf]
            rows.append((found[1] if found else name, *span, name))
            continue
        try:
            chrom, start, end, *label = region
            name = str(label[0]) if label else f"{chrom}:{int(start)}-{int(end)}"
            rows.append((str(chrom), int(start), int(end), name))
        except (TypeError, ValueError):
            raise InputError(
                f"A region is 'chr1', 'chr1:0-5,000,000' or (chrom, start, end), not {region!r}."
            ) from None
    if not rows:
        raise InputError("regions is empty: give at least one, or None for the chromosomes.")
    return rows, findings


def match_chromosomes(known: list[str], names: Any) -> tuple[Array, list[Finding]]:
    """Return the place of each name among `known`, or -1; "1" and "chr1" are the same."""
    codes, distinct = pd.factorize(np.asarray(names, object))
    exact = {name: code for code, name in enumerate(known)}
    plain = {chromosome_name(name): code for name, code in exact.items()}
    places = [exact.get(name, plain.get(chromosome_name(name), -1)) for name in distinct]
    pairs = zip(distinct, places, strict=True)
    renamed = {name: known[at] for name, at in pairs if at >= 0 and name not in exact}
    findings = []
    if renamed:
        theirs, ours = next(iter(renamed.items()))
        message = f"Matched chromosome names to the map's spelling, such as '{theirs}' to '{ours}'."
        findings.append(notice("chromosome_names", message, "converted", names=renamed))
    return np.array(places, np.int64)[codes], findings


def anchor_rows(bins: pd.DataFrame, table: Table) -> tuple[Array, Array, list[Finding]]:
    """Return the bin of both anchors, by id or else by midpoint; -1 where the map has none."""
    frame, found, findings = table.frame, [], []
    by_place = {"chrom1", "start1", "chrom2", "start2"} <= set(frame.columns)
    if {"bin1", "bin2"} <= set(frame.columns) and not by_place:
        labels = bin_labels(bins.get("bin_id", bins.index))
        rows = pd.Series(np.arange(len(bins)), labels)[labels != ""]
        i, j = (np.r_[rows, -1][rows.index.get_indexer(bin_labels(frame[f"bin{n}"]))] for n in "12")
        return i, j, []
    if not by_place:
        raise ColumnError(
            f"{table.source} needs the columns bin1 and bin2, or chrom1, start1, chrom2 and "
            f"start2; it has {listing(frame.columns, 15)}. Name them with --column bin1=NAME, or "
            "columns={'bin1': 'NAME'}."
        )
    whole, ends = chromosomes(bins), bins["end"].to_numpy(np.int64)
    own, stride = whole.by_bin()[0], int(ends.max()) + 1
    for n in "12":
        codes, renamed = match_chromosomes(whole.names, frame[f"chrom{n}"])
        start, end = (  # BEDPE writes -1 for an unknown place
            frame.get(name, frame[f"start{n}"]).clip(-1, 1e15).to_numpy().astype(np.int64)
            for name in (f"start{n}", f"end{n}")
        )
        if (end < start).any():
            row = (end < start).argmax() + 1
            raise InputError(f"{table.source}, data row {row}: end{n} lies before start{n}.")
        middle = (start + end) // 2
        at = np.searchsorted(own * stride + bins["start"], codes * stride + middle, "right") - 1
        found.append(np.where((at >= 0) & (own[at] == codes) & (middle < ends[at]), at, -1))
        findings += renamed
    return found[0], found[1], findings


@dataclass(frozen=True)
class Located:
    """Pixels with i <= j, both -1 outside the map, and a frame of their BEDPE columns."""

    i: Array
    j: Array
    frame: pd.DataFrame
    findings: Findings


def locate_pixels(
    bins: pd.DataFrame, pixels: Any, columns: Mapping[str, str] | None = None
) -> Located:
    """Resolve a BEDPE file or frame, called loops, or pairs of bin ids."""
    pixels = getattr(pixels, "loops", pixels)
    if isinstance(pixels, list | tuple | np.ndarray):
        pairs = np.asarray(pixels, object)
        if pairs.size and (pairs.ndim > 2 or pairs.shape[-1] != 2):
            raise InputError("pixels must be pairs of bin ids, such as [(8, 17)], or BEDPE rows.")
        pixels = pd.DataFrame(pairs.reshape(-1, 2), columns=["bin1", "bin2"])
    table = read_columns(pixels, BEDPE, [*BEDPE, "name"])
    if table.frame.empty:
        raise InputError("There are no pixels: give at least one.")
    table = table.bind(*ANCHOR_ROLES, NAME_ROLE, columns=columns)
    first, second, findings = anchor_rows(bins, table)
    inside = (first >= 0) & (second >= 0)
    given = table.frame.filter(["bin1", "bin2"] if "chrom1" not in table.frame else BEDPE)
    if not inside.any():
        whole = chromosomes(bins)
        raise InputError(
            f"No pixel lies on the map; the first is {' '.join(map(str, given.iloc[0]))}. The map "
            f"has {len(bins):,} bins on {listing(whole.names)}: check the bin ids or the genome."
        )
    i = np.where(inside, np.minimum(first, second), -1)
    j = np.where(inside, np.maximum(first, second), -1)
    frame = bedpe(bins, i, j)
    for name in BEDPE if not inside.all() else ():  # these keep the place that was asked for
        asked = given[name].to_numpy() if name in given else "." if "chrom" in name else -1
        kept = np.where(inside, frame[name], asked)
        frame[name] = kept if "chrom" in name else kept.clip(-1, 1e15).astype(np.int64)
    if "name" in table.frame and table.frame["name"].notna().any():
        frame["name"] = table.frame["name"].fillna(".").to_numpy()
    return Located(i, j, frame, table.findings + findings)


def bedpe(bins: pd.DataFrame, i: Array, j: Array) -> pd.DataFrame:
    """Return the six BEDPE columns of pixels."""
    return pd.DataFrame(
        {
            f"{name}{n}": bins[name].to_numpy()[rows]
            for n, rows in ((1, i), (2, j))
            for name in ("chrom", "start", "end")
        }
    )


def describe_bins(bins: pd.DataFrame, first: int, last: int) -> str:
    """Write a run of bins as "chr1:0-20,000"."""
    return f"{bins['chrom'].iloc[first]}:{bins['start'].iloc[first]:,}-{bins['end'].iloc[last]:,}"


def region_bins(bins: pd.DataFrame, regions: Regions, **columns: Array) -> pd.DataFrame:
    """Return the regions' bins, by row number, with values for all bins and then their region."""
    codes = regions.by_bin()[0]
    table = bins[["chrom", "start", "end"]].reset_index(drop=True).assign(**columns)
    return table.assign(region=np.array(regions.names, object)[codes])[codes >= 0]
