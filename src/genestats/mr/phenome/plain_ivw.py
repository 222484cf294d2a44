"""IVW for many regions of one exposure at once, where their data are in order.

Harmonising a region costs far more than fitting it, nearly all in handling small tables. So the
regions are stacked and aligned as one table. Any region with something to report about its files
is left to the general code, which gives the same numbers.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.linalg import lapack

from genestats.core.checks import Array
from genestats.core.errors import InputError
from genestats.core.intervals import critical_value
from genestats.genetics.alleles import orient, signs_of
from genestats.genetics.ld.clumping import independent
from genestats.genetics.ld.data import looks_unsigned
from genestats.genetics.ld.locus import SMALL_PANEL, sample_size_findings, sign_findings
from genestats.genetics.matching import builds_differ
from genestats.genetics.sumstats.checks import disagreements
from genestats.genetics.sumstats.data import COLUMNS, SummaryStats
from genestats.mr.assumptions import has_neighbour, same_size
from genestats.mr.estimators.linear import DISAGREEMENT, is_diluted
from genestats.mr.estimators.results import GROSS_HETEROGENEITY, overdispersion_factor
from genestats.mr.estimators.strength import WEAK_F
from genestats.mr.harmonisation import SIGNIFICANT, most_were_lost
from genestats.mr.instruments import INDEPENDENT_R2, no_instruments, only_just_passed
from genestats.mr.phenome.regions import Region

_Z = float(critical_value(0.95))


@dataclass(frozen=True)
class _Instruments:
    """A region's rows in the stacked table, and their LD on its alleles."""

    rows: Array
    r: Array | None
    clumped: bool
    cursed: bool


class PlainRegions:
    """The regions of a chunk that need nothing but IVW, with their instruments chosen."""

    def __init__(self, regions: Mapping[int, Any], options: Mapping[str, Any]) -> None:
        self._options, self._regions = options, {k: r for k, r in regions.items() if _is_plain(r)}
        self._instruments: dict[int, _Instruments | str] = {}
        if self._regions:
            self._choose()

    def fit(self, outcome: SummaryStats) -> dict[int, dict[str, Any]]:
        """Return the row of each region that has nothing to report about this outcome."""
        known = pd.Index(outcome.table["variant_id"])
        if not self._instruments or not _is_tidy(outcome) or not known.is_unique or known.empty:
            return {}
        chosen = [each.rows for each in self._instruments.values() if not isinstance(each, str)]
        rows = np.concatenate([np.empty(0, int), *chosen])
        at = known.get_indexer(self._x["variant_id"][rows])
        rows, theirs = rows[at >= 0], outcome.table.reindex(columns=COLUMNS).iloc[at[at >= 0]]
        y = np.zeros((4, len(self._table)))
        signs, odd = self._aligned(rows, theirs)
        y[:, rows] = (
            signs * theirs["beta"],
            theirs["se"] * np.abs(signs),
            theirs["n"],
            odd | _at_odds(theirs),
        )
        fits = {}
        for key, instruments in self._instruments.items():
            if isinstance(instruments, str):
                fits[key] = {"status": "not_identified", "message": instruments, "doubts": ""}
            elif not _builds_differ(self._regions[key], outcome.build):
                fits[key] = self._ivw(instruments, *y[:, instruments.rows])
        return {key: row for key, row in fits.items() if row}

    def _choose(self) -> None:
        tables = [_stats(region).table for region in self._regions.values()]
        self._table = table = pd.concat(tables, ignore_index=True).reindex(columns=COLUMNS)
        self._x = {name: table[name].to_numpy() for name in ("variant_id", "beta", "se")}
        for name in ("position_bp", "neg_log10_pvalue", "n"):
            self._x[name] = table[name].to_numpy(float, na_value=np.nan)
        self._x["chrom"] = pd.factorize(table["chrom"])[0]
        sizes = [len(each) for each in tables]
        owner, edges = np.repeat(list(self._regions), sizes), np.r_[0, np.cumsum(sizes)]
        keys = pd.MultiIndex.from_arrays([owner, table["variant_id"]])
        signs = signs_of(orient(table, table, self._options["palindromic"]))
        odd, in_ld = (
            keys.duplicated() | _at_odds(table) | (self._x["n"] < 3),
            np.zeros(len(table), int),
        )
        if panels := {k: r.ld.variants for k, r in self._regions.items() if r.ld is not None}:
            theirs, sizes = (
                pd.concat(panels.values(), ignore_index=True),
                list(map(len, panels.values())),
            )
            known = pd.MultiIndex.from_arrays(
                [np.repeat(list(panels), sizes), theirs["variant_id"]]
            )
            at = known.get_indexer(keys)
            rows = np.flatnonzero(at >= 0)
            signs[(at < 0) & np.isin(owner, list(panels))] = 0
            turned, misplaced = self._aligned(rows, theirs.iloc[at[rows]], frequencies=True)
            signs[rows], odd[rows] = signs[rows] * turned, odd[rows] | misplaced
            in_ld[rows] = at[rows] - np.repeat(np.cumsum(sizes) - sizes, sizes)[at[rows]]
        for (key, region), start, stop in zip(
            self._regions.items(), edges[:-1], edges[1:], strict=True
        ):
            rows = start + np.flatnonzero(signs[start:stop])
            if len(rows) and not odd[start:stop].any() and not self._lost_most(start, stop, rows):
                r = None
                if region.ld is not None:
                    r = region.ld.r[in_ld[rows]][:, in_ld[rows]] * signs[rows] * signs[rows, None]
                if (instruments := self._select(region, rows, r)) is not None:
                    self._instruments[key] = instruments

    def _aligned(
        self, rows: Array, theirs: pd.DataFrame, frequencies: bool = False
    ) -> tuple[Array, Array]:
        """Return another table's signs, and a mask of its rows in another place or frequency."""
        ours = self._table.iloc[rows]
        signs = signs_of(orient(ours, theirs, self._options["palindromic"]))
        columns = ["position_bp", "effect_allele_frequency"]
        (position, p), (other, q) = (
            t.reindex(columns=columns).astype(float).to_numpy().T for t in (ours, theirs)
        )
        far = frequencies & (signs != 0) & (np.abs(p - 0.5 - signs * (q - 0.5)) > 0.3)
        return signs, far | (np.abs(position - other) > 10)

    def _lost_most(self, start: int, stop: int, kept: Array) -> bool:
        if len(kept) == stop - start:
            return False
        height = self._x["neg_log10_pvalue"]
        wanted = int((height[start:stop] > SIGNIFICANT).sum())
        counts = (
            (wanted, (height[kept] > SIGNIFICANT).sum()) if wanted else (stop - start, len(kept))
        )
        return bool(most_were_lost(*counts))

    def _select(self, region: Region, rows: Array, r: Array | None) -> _Instruments | str | None:
        threshold, r2, x = self._options["threshold"], self._options["r2"], self._x
        height, kept = x["neg_log10_pvalue"][rows], np.arange(len(rows))
        if r is not None:
            z, ids = x["beta"][rows] / x["se"][rows], self._table.index[: len(rows)]
            try:
                if sign_findings(r, z, ids, "", unsigned=False) or sample_size_findings(
                    x["n"][rows], ""
                ):
                    return None
            except InputError:
                return None
        if threshold is not None:
            kept = np.flatnonzero(height > -np.log10(threshold))
            if not len(kept):
                return str(no_instruments(threshold, height.max()))
        if r2 is not None:
            if r is None:
                return None
            order = np.lexsort([x["variant_id"][rows[kept]].astype(str), -height[kept]])
            kept = independent(r, kept[order], r2)
        cursed = threshold is not None and only_just_passed(height[kept], threshold).any()
        r = None if r is None else r[kept][:, kept]
        return _Instruments(rows[kept], r, "clumped" in _stats(region).findings, bool(cursed))

    def _ivw(
        self, instruments: _Instruments, y: Array, se: Array, n: Array, odd: Array
    ) -> dict[str, Any]:
        if odd.any() or not len(kept := np.flatnonzero(se > 0)):
            return {}
        rows, p, x = instruments.rows[kept], len(kept), self._x
        beta, r = x["beta"][rows], instruments.r
        white = np.array([y[kept] / se[kept], beta / se[kept], beta / x["se"][rows]])
        if r is not None and p > 1:
            r = r if p == len(r) else r[kept][:, kept]
            factor, failed = lapack.dpotrf(r, lower=True)
            if failed or factor.diagonal().min() < 1e-4:
                return {}
            white = lapack.dtrtrs(factor, white.T, lower=True)[0].T
        if not (information := white[1] @ white[1]):
            return {}
        estimate, f = white[0] @ white[1] / information, white[2] @ white[2] / p
        q = np.sum((white[0] - estimate * white[1]) ** 2) if p > 1 else np.nan
        variance = overdispersion_factor("auto", q, p - 1, p) / information
        q_pvalue, error = special.chdtrc(p - 1, q), np.sqrt(variance)
        unlinked = r is None and not instruments.clumped
        doubts = {
            "instruments_lost": most_were_lost(len(y), p),
            "neighbours_without_ld": unlinked
            and has_neighbour(x["chrom"][rows], x["position_bp"][rows]).any(),
            "selected_in_outcome_sample": instruments.cursed
            and same_size(x["n"][rows[0]], n[kept[0]]),
            "weak_instruments": f < WEAK_F,
            "ivw_diluted": is_diluted(f, estimate, variance, p - 1),
            "pleiotropy_in_ld": q_pvalue < DISAGREEMENT
            and r is not None
            and (np.triu(r, 1) ** 2 > INDEPENDENT_R2).any(),
            "heterogeneity": q_pvalue < GROSS_HETEROGENEITY,
        }
        row = {
            "estimate": estimate,
            "se": error,
            "lower": estimate - _Z * error,
            "upper": estimate + _Z * error,
        }
        row |= {"pvalue": 2 * special.ndtr(-abs(estimate) / error), "conditional_f": f, "n": p}
        row |= {"q": q, "q_pvalue": q_pvalue, "status": "ok", "message": ""}
        return row | {"doubts": ",".join(code for code, holds in doubts.items() if holds)}


def _stats(region: Any) -> SummaryStats:
    return next(iter(region.exposures.values()))


def _is_plain(region: Any) -> bool:
    if (
        isinstance(region, str)
        or len(region.exposures) > 1
        or region.exposure_correlation is not None
    ):
        return False
    ld = region.ld
    if ld is not None and (
        (ld.n_samples or SMALL_PANEL) < SMALL_PANEL or looks_unsigned(ld.r) or _has_doubts(ld)
    ):
        return False
    named = not {"outcome", "LD"} & set(region.exposures)
    return named and _is_tidy(_stats(region)) and not _builds_differ(region, None)


def _is_tidy(stats: SummaryStats) -> bool:
    columns = stats.table.columns.tolist()
    return "effect_allele" in columns and "other_ids" not in columns and not _has_doubts(stats)


def _has_doubts(result: Any) -> bool:
    return any(finding.doubtful for finding in result.findings)


def _builds_differ(region: Any, build: str | None) -> bool:
    builds = {"x": _stats(region).build, "y": build, "ld": region.ld and region.ld.build}
    return len(set(builds.values()) - {None}) > 1 and bool(builds_differ(builds))


def _at_odds(table: pd.DataFrame) -> Array:
    """Mark the rows whose se is not positive, or whose p-value does not fit their beta and se."""
    return (table["se"] <= 0).to_numpy() | disagreements(table)
