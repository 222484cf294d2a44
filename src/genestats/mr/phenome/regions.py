"""Reading the regions of a scan, many at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.errors import GenestatsError
from genestats.core.findings import quietly
from genestats.genetics.genotypes.file import (
    GenotypeFile,
    as_genotype_file,
    findings_of,
    read_block,
)
from genestats.genetics.ld.data import ld_of_block
from genestats.genetics.ld.locus import panel_at
from genestats.genetics.ld.read import LDSource, is_panel
from genestats.genetics.sumstats.data import SummaryStats
from genestats.genetics.sumstats.read import Statistics, read_sumstats
from genestats.mr.harmonisation import as_exposures

_OWNER = "table_number"
_FEWEST_TOGETHER = 8


@dataclass(frozen=True)
class Region:
    """Exposures that are fitted together, and their LD, as `harmonise` takes them."""

    exposures: Mapping[str, Statistics] | Statistics
    ld: LDSource | None = None
    _: KW_ONLY
    exposure_correlation: Any = None


class RegionReader:
    """Reads regions, and opens each genotype panel once for all of them."""

    def __init__(self, threshold: float | None) -> None:
        self._cutoff = -np.inf if threshold is None else -np.log10(threshold)
        self._panels: dict[Any, GenotypeFile] = {}

    def read(self, regions: Sequence[Region]) -> list[Region | str]:
        """Return each region with `SummaryStats` by name and an `LDMatrix`; or why that failed."""
        known = _read_together(regions)
        read: list[Region | str] = []
        for region in regions:
            try:
                given: Any = region.exposures
                if isinstance(given, Mapping):
                    given = {name: known.get(id(each), each) for name, each in given.items()}
                exposures = as_exposures(known.get(id(given), given))
                ld: Any = region.ld
                if ld is not None and is_panel(ld):
                    key = id(ld) if hasattr(ld, "samples") else str(ld)
                    ld = self._panels[key] = self._panels.get(key) or as_genotype_file(ld)
                    exposures = self._candidates(exposures)
                elif ld is not None:
                    ld = panel_at(ld, ())
                read.append(Region(exposures, ld, exposure_correlation=region.exposure_correlation))
            except GenestatsError as error:
                read.append(str(error))
        for panel in self._panels.values():
            _replace_by_matrices(read, panel)
        return read

    def _candidates(self, exposures: dict[str, SummaryStats]) -> dict[str, SummaryStats]:
        """Keep the variants that can become instruments, since no others need LD."""
        tables = [stats.table for stats in exposures.values()]
        ids = {v for t in tables for v in t["variant_id"][t["neg_log10_pvalue"] > self._cutoff]}
        if not ids:
            ids = set(tables[0].nlargest(1, "neg_log10_pvalue")["variant_id"])
        return {
            name: with_rows(stats, stats.table[stats.table["variant_id"].isin(ids)])
            for name, stats in exposures.items()
        }


def ids_of(region: Region) -> np.ndarray:
    """Return the variants of a region that has been read."""
    return next(iter(region.exposures.values())).table["variant_id"].to_numpy()  # type: ignore[union-attr]


def with_rows(stats: SummaryStats, rows: pd.DataFrame) -> SummaryStats:
    """Return some of the rows, without checking them again."""
    part = object.__new__(SummaryStats)
    rows.index = pd.RangeIndex(len(rows))
    vars(part).update(vars(stats), table=rows)
    return part


def _read_together(regions: Sequence[Region]) -> dict[int, SummaryStats]:
    """Read small DataFrames with the same columns as one table. Return each by its ``id``."""
    groups, known = defaultdict(dict), {}  # type: ignore[var-annotated]
    for region in regions:
        given: Any = region.exposures
        for frame in given.values() if isinstance(given, Mapping) else [given]:
            if isinstance(frame, pd.DataFrame) and 0 < len(frame) < 10_000:
                groups[(*frame.columns, frame.index.name)][id(frame)] = frame
    for frames in (group for group in groups.values() if len(group) >= _FEWEST_TOGETHER):
        stacked = pd.concat(frames.values())
        stacked[_OWNER] = np.repeat(np.arange(len(frames)), [len(each) for each in frames.values()])
        try:
            with quietly():
                stats = read_sumstats(stacked)
        except GenestatsError:
            continue  # read apart, so that only the table at fault fails
        if all(finding.routine for finding in stats.findings) and len(stats) == len(stacked):
            edges = np.searchsorted(stats.table.pop(_OWNER), np.arange(len(frames) + 1))
            for key, start, stop in zip(frames, edges[:-1], edges[1:], strict=True):
                known[key] = with_rows(stats, stats.table.iloc[start:stop])
    return known


def _replace_by_matrices(regions: list[Region | str], panel: GenotypeFile) -> None:
    """Give the regions that use a panel their LD, from one read of it."""
    users = {at: r for at, r in enumerate(regions) if isinstance(r, Region) and r.ld is panel}
    if not users:
        return
    block = read_block(panel, ids=np.concatenate([ids_of(region) for region in users.values()]))
    known, findings = pd.Index(block.variants["variant_id"]), findings_of(panel, block.tally)
    for at, region in users.items():
        rows = np.unique(known.get_indexer_for(ids_of(region)))
        try:
            if (rows >= 0).any():
                ld = ld_of_block(block.take(rows[rows >= 0]), findings)
                regions[at] = Region(
                    region.exposures, ld, exposure_correlation=region.exposure_correlation
                )
            else:
                regions[at] = f"The panel has no variant such as '{ids_of(region)[0]}'."
        except GenestatsError as error:
            regions[at] = str(error)
