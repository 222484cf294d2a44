"""Bin tables, and contact tables in long or wide layout."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.core.checks import Array, check_size, check_unique, counted, listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics.chromosomes import chromosome_order
from genestats.hic.data.columns import (
    BIN_ROLES,
    CONTACT_ROLES,
    bin_labels,
    like_counts,
    read_columns,
)
from genestats.hic.data.pixels import Pixels
from genestats.hic.data.regions import BEDPE, anchor_rows, chromosomes, describe_bins
from genestats.hic.data.replicates import has_replicate_mark
from genestats.io import Table
from genestats.io.roles import name_words

MAX_BINS = 50_000_000
ANNOTATIONS = ("gc", "mappability", "sites")
_NOT_COUNTS = {
    *("dist", "distance", "separation", "sep", "lag", "diag", "gc", "mappability", "sites", "bp"),
    *("start", "end", "mid", "pos", "chrom", "bin", "total", "sum", "mean", "expected", "weight"),
    *("balanced", "resolution", "row", "index", "id", "pixel", "column", "batch", "unused"),
}
_COMPLETE_SHARE = 0.9


def bin_width(bins: pd.DataFrame) -> int | None:
    """Return the width of the bins, if only the last of a chromosome is ever narrower."""
    widths = (bins["end"] - bins["start"]).to_numpy()
    inner = np.delete(widths, chromosomes(bins).stops - 1)
    return int(widths.max()) if (inner == widths.max()).all() else None


def read_bins(source: Any, columns: Mapping[str, str]) -> tuple[pd.DataFrame, Findings]:
    """Return the bins in genome order. Those missing from a regular grid come back as `absent`."""
    place = ["chrom", "start", "end"]
    table = read_columns(source, place, [*place, "bin_id"]).bind(*BIN_ROLES, columns=columns)
    bins = table.frame.filter([role.name for role in BIN_ROLES]).astype({"chrom": object})
    if bins.empty:
        raise InputError(f"{table.source} has no bins.")
    findings = table.findings
    ids = bin_labels(bins["bin_id"] if "bin_id" in bins else range(len(bins)))
    bins["bin_id"] = check_unique(ids, f"{table.source}: bin ids").to_numpy()
    rank = {name: k for k, name in enumerate(sorted(set(bins["chrom"]), key=chromosome_order))}
    if all(label.isdecimal() for label in ids):  # numbered bins keep their chromosomes' order
        rank = pd.Series(ids.map(float), bins["chrom"]).groupby(level=0).min().to_dict()
    bins = bins.iloc[np.lexsort((bins["start"], bins["chrom"].map(rank)))].reset_index(drop=True)
    gap = (bins["start"] - bins["end"].shift()).where(bins["chrom"] == bins["chrom"].shift())
    if (gap == 1).any() and (gap.dropna() >= 1).all() and (bins["start"] > 0).all():
        bins["start"], gap = bins["start"] - 1, gap - 1
        message = f"{table.source} has 1-based, closed bins; made them 0-based and half-open."
        findings += [notice("one_based", message, "converted")]
    if (bad := (gap < 0) | (bins["end"] <= bins["start"])).any():
        where = describe_bins(bins, bad.argmax(), bad.argmax())
        raise InputError(f"{table.source}: the bin {where} is empty or overlaps the one before.")
    for name in ("gc", "mappability"):
        if name in bins and 1 < bins[name].median() <= bins[name].max() <= 100:
            bins[name] /= 100
            message = f"{table.source}: read {name} as a percentage."
            findings += [notice("percentages", message, "converted", column=name)]
    for name, top in zip(ANNOTATIONS, (1, 1, np.inf), strict=True):
        if name in bins and len(odd := bins[name][(bins[name] < 0) | (bins[name] > top)]):
            rule = "it cannot be negative" if top > 1 else "it must lie between 0 and 1"
            raise InputError(f"{table.source} has {odd.iloc[0]:g} for {name}: {rule}.")
    width = bin_width(bins)
    if width is not None and (gap > 0).any() and not (gap % width > 0).any():
        bins = _grid(bins, width).merge(bins, "left", ["chrom", "start"], suffixes=("_grid", ""))
        bins["end"] = bins["end"].fillna(bins.pop("end_grid")).astype(np.int64)
        bins["absent"] = bins["bin_id"].isna()
        n = int(bins["absent"].sum())
        message = f"{table.source} skips {counted(n, 'bin')}; kept as masked, so distances hold."
        findings += [notice("absent_bins", message, "masked", n=n)]
    return bins, findings


def _grid(places: pd.DataFrame, width: int) -> pd.DataFrame:
    spans = places.groupby("chrom", sort=False)["start"].agg(["min", "max"])
    size = int(((spans["max"] - spans["min"]) // width + 1).sum())
    check_size(size, MAX_BINS, "bins", "check the coordinates, or use wider bins")
    return pd.concat(
        [
            pd.DataFrame({"chrom": chrom, "start": start, "end": start + width})
            for chrom, low, high in spans.itertuples()
            for start in [np.arange(low, high + 1, width)]
        ],
        ignore_index=True,
    ).astype({"chrom": object})


def bind_contacts(source: Any, columns: Mapping[str, str]) -> Table:
    """Read a contact table and name its columns."""
    table = read_columns(source, ["bin1", "bin2", "count"], [*BEDPE, "count"])
    if table.frame.empty:
        raise InputError(f"{table.source} has no contacts.")
    wide = "count" not in columns and len(_numbered_columns(table.frame)) > 1
    roles = [role for role in CONTACT_ROLES if not (wide and role.name == "count")]
    return _zero_based(table.bind(*roles, columns=columns))


def _zero_based(table: Table) -> Table:
    """Convert anchors such as 1-1000 and 1001-2000, which are 1-based and closed."""
    frame = table.frame
    if not set(BEDPE) <= set(frame):
        return table
    starts = frame[["start1", "start2"]].to_numpy()
    width = (frame[["end1", "end2"]].to_numpy() - starts).max() + 1
    if width < 10 or (starts % width != 1).any():
        return table
    message = f"{table.source} has 1-based, closed bins; made them 0-based and half-open."
    frame = frame.assign(start1=frame["start1"] - 1, start2=frame["start2"] - 1)
    return replace(
        table, frame=frame, findings=table.findings + [notice("one_based", message, "converted")]
    )


def _numeric_columns(frame: pd.DataFrame) -> list[str]:
    def is_count(name: str) -> bool:
        parts = {word.rstrip("0123456789") for word in name_words(name)}
        numbers = pd.to_numeric(frame[name].head(200), errors="coerce")
        blank = has_replicate_mark(name) and frame[name].isna().all()  # refused later, not lost
        return (blank or numbers.notna().mean() > 0.5) and not parts & _NOT_COUNTS

    taken = {
        "".join(name_words(n)) for role in CONTACT_ROLES[:-1] for n in (role.name, *role.synonyms)
    }
    return [name for name in frame if "".join(name_words(name)) not in taken and is_count(name)]


def _numbered_columns(frame: pd.DataFrame) -> list[str]:
    return [name for name in _numeric_columns(frame) if has_replicate_mark(name)]


def bins_from_contacts(tables: list[Table]) -> pd.DataFrame:
    """Return the regular grid that the anchors' coordinates lie on."""
    if not all(set(BEDPE) <= set(table.frame) for table in tables):
        raise InputError(
            f"{tables[0].source} does not say where its bins lie: give the bin table with bins= "
            f"or --bins, or the columns {', '.join(BEDPE)}."
        )
    halves = [t.frame[names] for t in tables for names in (BEDPE[:3], BEDPE[3:])]
    places = pd.concat(half.set_axis(["chrom", "start", "end"], axis=1) for half in halves)
    places[["start", "end"]] = places[["start", "end"]].clip(0, 1e15).astype(np.int64)
    places = places.drop_duplicates().sort_values("chrom", key=lambda c: c.map(chromosome_order))
    width = int((places["end"] - places["start"]).max())
    grid = _grid(places, max(width, 1))
    found = places.merge(grid, on=["chrom", "start"])
    if width < 1 or len(found) < len(places) or places.duplicated(["chrom", "start"]).any():
        raise InputError(
            "The contacts do not lie on one regular grid of bins. Replicates must share their "
            "bins: bin them alike, or give the bin table with bins= or --bins."
        )
    last = grid.merge(places, "left", ["chrom", "start"])["end_y"]
    return grid.assign(end=last.fillna(grid["end"]).astype(np.int64))


@dataclass(frozen=True)
class TableMaps:
    """The replicates of one table. `unlisted` has the keys of pixels that were not measured."""

    maps: dict[str, Pixels]
    conditions: dict[str, str] | None
    unlisted: Array
    findings: Findings


def read_maps(table: Table, bins: pd.DataFrame, name: str) -> TableMaps:
    """Split a contact table into replicates; `name` serves a table that has just one."""
    i, j, matched = anchor_rows(bins, table)
    findings, outside = table.findings + matched, (i < 0) | (j < 0)
    if "start1" in table.frame and "end1" in table.frame:
        widths = (table.frame["end1"] - table.frame["start1"]).to_numpy()
        outside |= widths > (bins["end"] - bins["start"]).max()
    if outside.any():
        row = table.frame.filter(["bin1", "bin2", *BEDPE]).iloc[outside.argmax()]
        raise InputError(
            f"{table.source}, data row {outside.argmax() + 1}: the pixel "
            f"{' '.join(map(str, row))} is not on the bins of the bin table "
            f"({counted(int(outside.sum()), 'row')} in all). {_remedy(table, bins)}"
        )
    counts, conditions, noted = _by_replicate(table, name)
    maps, unlisted = {}, [np.zeros(0, np.int64)]
    for label, values in counts.items():
        rows, source = values.index.to_numpy(), f"{table.source}, '{label}'"
        if (bad := ~(values >= 0) | np.isinf(values)).any():
            raise InputError(
                f"{source}, data row {rows[bad.argmax()] + 1}: the count is missing, negative or "
                "infinite. Give raw counts, and remove the rows of pixels that were not measured."
            )
        keys, kept, folded = _fold(i[rows], j[rows], values.to_numpy(float), bins, source)
        shape = (len(bins), len(bins))
        maps[label] = Pixels.from_sparse(sparse.coo_array((kept, divmod(keys, len(bins))), shape))
        unlisted.append(_unlisted(keys, bins) if (kept == 0).any() else keys[:0])
        if folded:
            message = f"{table.source} gives both triangles, which agree; counted each pixel once."
            noted.append(notice("both_triangles", message, "dropped"))
    if len(absent := np.unique(np.concatenate(unlisted))):
        message = (
            f"{table.source} lists zero counts, yet lacks {counted(len(absent), 'pixel')} in some "
            "replicate; took those as not measured."
        )
        noted.append(notice("unlisted_pixels", message, "masked", n=len(absent)))
    return TableMaps(maps, conditions, absent, findings + noted)


def _remedy(table: Table, bins: pd.DataFrame) -> str:
    ids = table.frame.filter(["bin1", "bin2"]).apply(pd.to_numeric, errors="coerce").to_numpy()
    known = pd.to_numeric(bins.get("bin_id", pd.Series(dtype=object)), errors="coerce")
    if ids.size and known.min() == 0 and ids.min() >= 1 and ids.max() == known.max() + 1:
        return (
            "The pixels seem to number the bins from 1, and the bins count from 0: give the bin "
            "table a fourth column with its ids."
        )
    return "Give the bins that go with it."


def _by_replicate(
    table: Table, name: str
) -> tuple[dict[str, pd.Series], dict[str, str] | None, list[Finding]]:
    """Return each replicate's counts by row number, and its condition if a column gives it."""
    frame = table.frame.reset_index(drop=True)
    keys = [role for role in ("condition", "sample", "replicate") if role in frame]
    numeric = ["count"] if "count" in frame else _numeric_columns(frame)
    wide = len(numbered := _numbered_columns(frame)) > 1 and keys in ([], ["condition"])
    numeric = numbered if wide and "count" not in frame else numeric
    if not numeric or (keys and len(numeric) > 1 and not wide):
        raise ColumnError(
            f"{table.source}: cannot tell which of {listing(numeric or frame.columns, 15)} holds "
            "the counts. Name it with --column count=NAME, or columns={'count': 'NAME'}."
        )
    counts = {column: table.numbers(column).reset_index(drop=True) for column in sorted(numeric)}
    findings = []
    if numeric != ["count"]:
        message = f"{table.source}: read the counts from {listing(counts, 12)}."
        findings.append(notice("count_columns", message, "inferred", columns=list(counts)))
    unused = [column for column in _numeric_columns(frame) if column not in counts] if wide else []
    if unused := [
        column for column in unused if like_counts(pd.to_numeric(frame[column], "coerce").dropna())
    ]:
        message = (
            f"{table.source}: left out {listing(unused)}, which look like counts. If they are "
            "replicates, name them like the others."
        )
        findings.append(notice("unused_counts", message, "dropped", doubtful=True, columns=unused))
    if not keys:
        return (counts if len(counts) > 1 else {name: counts[numeric[0]]}), None, findings
    groups = dict(iter(counts[numeric[0]].groupby([frame[key] for key in keys])))
    if len(counts) > 1:  # rows by condition, and columns by replicate
        keys = [*keys, "replicate"]
        groups = {(*key, c): counts[c][rows.index] for key, rows in groups.items() for c in counts}
    known = pd.DataFrame(list(groups), columns=keys)
    single = [k for k in keys[::-1] if known[k].is_unique and not known[k].str.isdecimal().all()]
    if single:
        labels = known[single[0]]
    else:
        labels = known.agg("_".join, axis=1) if len(keys) > 1 else f"{keys[0]}_" + known[keys[0]]
    conditions = dict(zip(labels, known["condition"], strict=True)) if "condition" in keys else None
    return dict(zip(labels, groups.values(), strict=True)), conditions, findings


def _fold(
    i: Array, j: Array, counts: Array, bins: pd.DataFrame, source: str
) -> tuple[Array, Array, bool]:
    """Return each pixel once, as keys in the upper triangle, and whether any was mirrored."""
    keys = np.minimum(i, j) * len(bins) + np.maximum(i, j)
    order = np.lexsort((i > j, keys))
    keys, counts, lower = keys[order], counts[order], (i > j)[order]
    again = keys[1:] == keys[:-1]
    repeated, unequal = again & (lower[1:] == lower[:-1]), again & (counts[1:] != counts[:-1])
    if (bad := repeated if repeated.any() else unequal).any():
        at = bad.argmax()
        where = " x ".join(describe_bins(bins, k, k) for k in divmod(keys[at], len(bins)))
        raise InputError(
            f"{source} gives the pixel {where} twice. Keep one row, or name the column that tells "
            "the replicates apart with --column replicate=NAME, or columns={'replicate': 'NAME'}."
            if repeated.any()
            else f"{source} gives both triangles, and they differ: {counts[at]:g} against "
            f"{counts[at + 1]:g} at {where}. Add the two up, or keep one."
        )
    first = np.r_[True, ~again]
    return keys[first], counts[first], bool(again.any())


def _unlisted(keys: Array, bins: pd.DataFrame) -> Array:
    """Return the pixels missing from a table that lists nearly all those of a band."""
    n, stops = len(bins), chromosomes(bins).by_bin()[2]
    i, j = divmod(keys, n)
    distance = (j - i)[(j < stops[i]) & (j > i)]
    lengths = stops - np.arange(n) - 1
    if len(distance) < _COMPLETE_SHARE * np.minimum(lengths, distance.max(initial=n)).sum():
        return keys[:0]
    check_size(int(lengths.sum()), MAX_BINS, "pixels in a table with zeros", "drop the zero rows")
    rows = np.arange(n).repeat(lengths)
    steps = np.arange(len(rows)) - (lengths.cumsum() - lengths)[rows] + 1
    return np.setdiff1d(rows * n + rows + steps, keys, assume_unique=True)
