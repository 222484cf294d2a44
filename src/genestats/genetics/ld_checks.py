"""Whether an LD matrix is a correlation matrix, and whether it fits the z-scores."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, special

from genestats.core.checks import Array, as_floats, as_positive, check_level, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import BLUE, GREY, ORANGE, Axes, axes, literal
from genestats.core.results import Result
from genestats.genetics.alleles import align_variants, check_builds
from genestats.genetics.dialects import Statistics, as_sumstats
from genestats.genetics.genotypes import Genotypes
from genestats.genetics.ld_files import LDSource, as_ld
from genestats.genetics.ld_matrix import (
    LDMatrix,
    as_correlations,
    looks_unsigned,
    submatrix,
    unsigned_findings,
)

_STRONG_LD, _STRONG_Z = 0.7, 3.0
_FLIP_EVIDENCE, _FLIP_Z = 2.0, 2.0
_NOTABLE_MISMATCH = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class Locus:
    """The z-scores of one trait, and LD on the same alleles."""

    z: Array
    r: Array
    n: float | None
    variants: pd.DataFrame
    build: str | None
    findings: Findings

    @property
    def shrunk_z(self) -> Array:
        """The z-scores as correlations times sqrt(n - 1), which is what LD describes."""
        return self.z * (1 if self.n is None else np.sqrt((self.n - 1) / (self.z**2 + self.n - 2)))


def as_locus(stats: Any, ld: Any, n: Any, trait: str | None, palindromic: str) -> Locus:
    """Align summary statistics with LD, or check z-scores and LD that are already aligned."""
    if isinstance(stats, np.ndarray | pd.Series | list | tuple):
        z = as_floats(stats, "z", ndim=1)
        if isinstance(ld, LDMatrix | Genotypes):
            raise InputError("Bare z-scores have no alleles: pass SummaryStats, or a bare matrix.")
        ids = stats.index if isinstance(stats, pd.Series) else pd.RangeIndex(len(z))
        if isinstance(stats, pd.Series) and isinstance(ld, pd.DataFrame):
            ld = by_label(ld, ids)
        r = raw = as_correlations(ld, ids)
        variants = pd.DataFrame(index=ids.rename("variant_id"))
        build, findings = None, Findings(unsigned_findings(r))
    else:
        stats = as_sumstats(stats, "The table of statistics", trait)
        ld = panel_at(ld, stats.table["variant_id"])
        build = check_builds({"the statistics": stats.build, "the LD": ld.build})
        tables = {"the statistics": stats.table, "the LD": ld.variants}
        aligned = align_variants(tables, palindromic=palindromic)
        rows, variants = stats.table.iloc[aligned.rows["the statistics"]], aligned.variants
        z = rows["beta"].to_numpy() / as_positive(rows["se"].set_axis(variants.index), "se")
        r, raw = submatrix(ld.r, aligned.rows["the LD"], aligned.signs["the LD"]), ld.r
        findings = stats.findings + ld.findings + aligned.findings
        if n is None and "n" in rows and rows["n"].notna().any():
            n = rows["n"].dropna()
    findings += sign_findings(r, z, variants.index, "the statistics", unsigned=looks_unsigned(raw))
    if n is not None:
        sizes = as_positive(n, "n")
        n = float(np.median(sizes))
        if n <= 2:
            raise InputError(f"n is the number of people, and cannot be {n:g}.")
        findings += sample_size_findings(sizes, "the statistics")
    return Locus(z=z, r=r, n=n, variants=variants, build=build, findings=findings)


def panel_at(ld: LDSource, ids: Any) -> LDMatrix:
    """Return the LD; of a genotype panel, only at these variants."""
    if isinstance(ld, Genotypes):
        known = ld.variants["variant_id"]
        wanted = known.isin(ids)
        ld = ld.select(variants=known[wanted] if wanted.any() else known[:2])
    return as_ld(ld)


def by_label(matrix: pd.DataFrame, ids: pd.Index, name: str = "The LD") -> pd.DataFrame:
    """Return the rows and columns of a labelled matrix for these ids, in their order."""
    if not (matrix.index.is_unique and matrix.columns.is_unique):
        raise InputError(f"{name} repeats some of its labels: keep one of each.")
    if len(absent := ids[~(ids.isin(matrix.index) & ids.isin(matrix.columns))]):
        raise InputError(f"{name} has no row and column labelled {listing(absent)}.")
    return matrix.loc[ids, ids]


def sample_size_findings(n: Array, name: str) -> list[Finding]:
    """Warn where variants were measured in different people, which LD does not describe."""
    if not np.isfinite(n).any():
        return []
    low, high = np.nanmin(n), np.nanmax(n)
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
    strong = np.flatnonzero(np.abs(z) > _STRONG_Z)
    agreement = submatrix(r, strong, np.sign(z[strong]))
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


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LDMismatch(Result):
    """How well z-scores fit an LD matrix.

    Attributes
    ----------
    mismatch
        The share s of the z-scores' covariance, (1 - s) R + s I, that LD does not explain.
    table
        By variant: ``z``, its ``expected`` value and ``variance`` given the others, the
        standardised ``residual``, the ``log_likelihood_ratio`` for a reversed sign, ``flagged``.
    """

    mismatch: float
    table: pd.DataFrame

    @property
    def flagged(self) -> pd.Index:
        """The variants whose sign looks reversed."""
        return self.table.index[self.table["flagged"]]

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of the table."""
        return self.table.copy()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each z-score against what the others predict."""
        ax, table = axes(ax), self.table
        ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        ax.scatter(table["expected"], table["z"], s=14, c=np.where(table["flagged"], ORANGE, BLUE))
        for name, row in table[table["flagged"]].head(8).iterrows():
            place = (row["expected"], row["z"])
            ax.annotate(literal(name), place, xytext=(4, 4), textcoords="offset points")
        ax.set(xlabel="z expected from the other variants", ylabel="z")
        return ax


def find_ld_mismatch(
    stats: Statistics | Array | pd.Series,
    ld: LDSource | Array,
    *,
    n: float | None = None,
    trait: str | None = None,
    palindromic: str = "same_strand",
) -> LDMismatch:
    """Find the variants whose z-score is at odds with the LD.

    Each z-score is predicted from all the others, under z ~ N(0, (1 - s) R + s I) with s fitted
    (Zou, Carbonetto, Wang and Stephens 2022). The residuals are modelled as a scale mixture of
    normals. A variant is flagged if |z| > 2 and reversing its sign gains over 2 in log likelihood.
    The calibration page gives the false-alarm rate.

    Parameters
    ----------
    stats, ld
        Summary statistics and LD with their alleles, or aligned z-scores and a matrix.
    n
        The number of people, if the statistics do not have it.
    trait
        The trait, in a table of several.
    palindromic
        See `align_variants`.

    Examples
    --------
    >>> r = 0.9 ** np.abs(np.subtract.outer(range(9), range(9)))
    >>> find_ld_mismatch(8 * r[4] * [1, 1, -1, 1, 1, 1, 1, 1, 1], r).flagged.tolist()
    [2]
    """
    from scipy.optimize import minimize_scalar

    locus = as_locus(stats, ld, n, trait, palindromic)
    z, (values, vectors) = locus.shrunk_z, linalg.eigh(locus.r)
    values = np.where(values < 1e-8, 0.0, values)
    projected = vectors.T @ z

    def deviance(s: float) -> float:
        variance = (1 - s) * values + s
        return np.sum(np.log(variance) + projected**2 / variance)

    s = float(minimize_scalar(deviance, bounds=(0, 1), options={"xatol": 1.5e-8}).x)
    weights = 1 / ((1 - s) * values + s)
    variance = 1 / (vectors**2 @ weights)
    expected = z - variance * (vectors @ (weights * projected))
    residual, if_reversed = (z - expected) / variance**0.5, (z + expected) / variance**0.5
    gain = _log_density_ratio(if_reversed, residual)
    columns = {"z": z, "expected": expected, "variance": variance, "residual": residual}
    flagged = (gain > _FLIP_EVIDENCE) & (np.abs(z) > _FLIP_Z)
    table = pd.DataFrame(
        columns | {"log_likelihood_ratio": gain, "flagged": flagged}, locus.variants.index
    )
    findings, ids = locus.findings, table.index[flagged]
    if len(ids):
        message = f"The z-score of {listing(ids)} fits the LD much better with its sign reversed."
        findings += [notice("ld_mismatch", message, doubtful=True, variants=ids, mismatch=s)]
    if s > _NOTABLE_MISMATCH:
        message = (
            f"LD leaves {s:.0%} of the z-scores' covariance unexplained. It may come from "
            "another population or a small panel, or count other alleles."
        )
        findings += [notice("ld_poor_fit", message, doubtful=True, mismatch=s)]
    return LDMismatch(mismatch=s, table=table, findings=findings)


def _log_density_ratio(other: Array, residual: Array) -> Array:
    """Fit a zero-mean normal scale mixture to `residual` by EM, and compare two log densities."""
    largest = max(2 * np.abs(residual).max(), 2.0)
    scales = largest / 1.05 ** np.arange(np.ceil(np.log(largest / 0.8) / np.log(1.05)) + 1)

    def log_densities(x: Array) -> Array:
        return -0.5 * (x[:, None] / scales) ** 2 - np.log(scales)

    own = log_densities(residual)
    likelihood = np.exp(own - own.max(axis=1, keepdims=True))
    shares = np.full(len(scales), 1 / len(scales))
    for _ in range(2000):
        growth = likelihood.T @ (1 / (likelihood @ shares)) / len(residual)
        shares = np.maximum(shares * growth, 1e-30)
        if growth.max() < 1 + 1e-5:
            break
    log_shares = np.log(shares + 1e-15)
    mixed = [special.logsumexp(d + log_shares, axis=1) for d in (log_densities(other), own)]
    return mixed[0] - mixed[1]


def repair_ld(ld: LDMatrix, *, shrinkage: float | None = None) -> LDMatrix:
    """Make LD positive semidefinite, by setting its negative eigenvalues to zero.

    The diagonal is then scaled back to 1. With `shrinkage` s, the result is (1 - s) R + s I, which
    is also invertible; the ``mismatch`` of `find_ld_mismatch` estimates a suitable s.
    """
    values, vectors = linalg.eigh(ld.r)
    r, findings = ld.r, ld.findings
    if values[0] < -1e-10:
        root = vectors * np.sqrt(np.maximum(values, 0))
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        r = root @ root.T
        change, n = np.abs(r - ld.r).max(), int((values < -1e-10).sum())
        message = (
            f"Set {counted(n, 'negative eigenvalue')} of the LD to zero (the smallest was "
            f"{values[0]:.3g}), which changed no correlation by more than {change:.2g}."
        )
        evidence = {"n": n, "smallest": values[0], "largest_change": change}
        findings += [notice("ld_not_semidefinite", message, "adjusted", **evidence)]
    if shrinkage is not None:
        r = (1 - check_level(shrinkage, "shrinkage")) * r + shrinkage * np.eye(len(r))
        message = f"Shrank every correlation of the LD towards zero by {shrinkage:.2%}."
        findings += [notice("ld_shrunk", message, "adjusted", shrinkage=shrinkage)]
    return replace(ld, r=r, findings=findings)
