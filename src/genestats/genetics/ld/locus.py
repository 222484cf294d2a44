"""One trait's z-scores beside LD on the same alleles, and the quick checks on the pair."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align_square
from genestats.core.checks import Array, as_floats, as_positive, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics.alleles import align_variants
from genestats.genetics.ld.data import (
    LDMatrix,
    as_correlations,
    doubt_signs,
    submatrix,
    unsigned_findings,
)
from genestats.genetics.ld.read import LDSource, as_ld, is_panel, panel_ld
from genestats.genetics.sumstats.read import as_sumstats

SMALL_PANEL = 100
_STRONG_LD, _STRONG_Z, _SHARE_OF_PEAK = 0.75, 3.5, 0.35


@dataclass(frozen=True, kw_only=True, eq=False)
class Locus:
    """The z-scores of one trait, and LD on the same alleles."""

    z: Array
    se: Array
    r: Array
    n: float | None
    variants: pd.DataFrame
    build: str | None
    findings: Findings
    panel_size: int | None = None

    @property
    def shrunk_z(self) -> Array:
        """The z-scores as correlations times sqrt(n - 1), which is what LD describes."""
        return self.z * (1 if self.n is None else np.sqrt((self.n - 1) / (self.z**2 + self.n - 2)))


def as_locus(stats: Any, ld: Any, n: Any, trait: str | None, palindromic: str) -> Locus:
    """Align summary statistics with LD, or check z-scores and LD that are already aligned."""
    if isinstance(stats, np.ndarray | pd.Series | list | tuple):
        z = as_floats(stats, "z", ndim=1)
        if isinstance(ld, LDMatrix) or is_panel(ld):
            raise InputError("Bare z-scores have no alleles: pass SummaryStats, or a bare matrix.")
        ids = stats.index if isinstance(stats, pd.Series) else pd.RangeIndex(len(z))
        if isinstance(stats, pd.Series) and isinstance(ld, pd.DataFrame):
            ld = align_square(ld, ids, "The LD")
        r = as_correlations(ld, ids)
        variants = pd.DataFrame(index=ids.rename("variant_id"))
        build, size, se, findings = None, None, np.ones(len(z)), Findings(unsigned_findings(r))
        unsigned = bool(findings)
    else:
        stats = as_sumstats(stats, "The table of statistics", trait)
        ld = panel_at(ld, stats.table["variant_id"])
        size = ld.n_samples
        builds = {"the statistics": stats.build, "the LD": ld.build}
        build = (stats.build if "position_bp" in stats.table else None) or ld.build or stats.build
        tables = {"the statistics": stats.table, "the LD": ld.variants}
        aligned = align_variants(tables, palindromic=palindromic, builds=builds)
        rows, variants = stats.table.iloc[aligned.rows["the statistics"]], aligned.variants
        se = as_positive(rows["se"].set_axis(variants.index), "se")
        z = rows["beta"].to_numpy() / se
        r = submatrix(ld.r, aligned.rows["the LD"], aligned.signs["the LD"])
        unsigned, about_ld = doubt_signs(ld)
        findings = stats.findings + about_ld + aligned.findings
        if n is None and "n" in rows and rows["n"].notna().any():
            n = rows["n"].dropna()
    findings += sign_findings(r, z, variants.index, "the statistics", unsigned=unsigned)
    if n is not None:
        sizes = as_positive(n, "n")
        n = float(np.median(sizes))
        if n <= 2:
            raise InputError(f"n is the number of people, and cannot be {n:g}.")
        findings += sample_size_findings(sizes, "the statistics")
    findings += panel_size_findings(None if size == n else size)
    return Locus(
        z=z, se=se, r=r, n=n, variants=variants, build=build, findings=findings, panel_size=size
    )


def panel_at(ld: LDSource, ids: Any) -> LDMatrix:
    """Return the LD; of a genotype panel, only at these variants."""
    return panel_ld(ld, ids=ids) if is_panel(ld) else as_ld(ld)


def panel_size_findings(n_samples: int | None) -> list[Finding]:
    """Warn of a panel too small to give LD."""
    if n_samples is None or n_samples >= SMALL_PANEL:
        return []
    message = (
        f"The LD is from only {n_samples} people, so unlinked variants have r squared of about "
        f"{1 / n_samples:.2g} by chance. Use a panel of several hundred or more."
    )
    return [notice("small_ld_panel", message, doubtful=True, n_samples=n_samples)]


def sample_size_findings(n: Array, name: str) -> list[Finding]:
    """Warn where variants were measured in different people, which LD does not describe."""
    if not np.isfinite(n).any():
        return []
    low, high = np.fmin.reduce(n, None), np.fmax.reduce(n, None)
    if low >= 0.7 * high:
        return []
    message = (
        f"The sample size of {name} runs from {low:,.0f} to {high:,.0f}. LD describes estimates "
        "from the same people: consider dropping the variants with few."
    )
    return [notice("uneven_sample_size", message, doubtful=True, smallest=low, largest=high)]


def sign_findings(r: Array, z: Array, ids: pd.Index, name: str, *, unsigned: bool) -> list[Finding]:
    """Name the clear signals whose sign contradicts most of their close neighbours.

    Where that is common in a matrix without negative entries, the matrix is r squared.
    """
    # Two close variants can truly have opposite signs, but only far below the region's peak.
    strong = np.flatnonzero(np.abs(z) > max(_STRONG_Z, _SHARE_OF_PEAK * np.abs(z).max()))
    agreement = submatrix(r, strong, np.sign(z[strong]))
    if not len(strong) or agreement.min() >= -_STRONG_LD:
        return []
    against, alike = (agreement < -_STRONG_LD).sum(axis=1), (agreement > _STRONG_LD).sum(axis=1) - 1
    if unsigned and against.sum() >= max(6, 0.25 * (against + alike).sum()):
        raise InputError(
            f"The LD has no negative entry, yet {counted(against.sum() // 2, 'pair')} of close "
            f"variants have opposite signs in {name}. It is r squared or |r|: supply signed r."
        )
    odd = ids[strong[against > alike]].sort_values()
    if odd.empty:
        return []
    message = (
        f"In {name}, the sign of {listing(odd)} contradicts the variants in strong LD with it. "
        "An allele is probably mislabelled: see genetics.find_ld_mismatch."
    )
    return [notice("ld_sign_conflict", message, doubtful=True, variants=odd)]
