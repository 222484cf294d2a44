"""Signed correlations between variants, with the allele that each one counts."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from genestats.core.atomic import PathLike, atomic_path
from genestats.core.batch import spans
from genestats.core.checks import (
    Array,
    as_floats,
    check_columns,
    check_integer,
    check_size,
    check_unique,
    counted,
    listing,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import Axes, axes
from genestats.core.results import Container
from genestats.genetics.genotypes.block import Block

FORMAT_VERSION = 1
MAX_VARIANTS = 20_000
VARIANT_COLUMNS = (
    *("variant_id", "chrom", "position_bp"),
    *("effect_allele", "other_allele", "effect_allele_frequency"),
)
ROUNDING = 1e-3
"""Departures from symmetry, a unit diagonal or semidefiniteness up to this size are rounding."""

_SINGULAR_PIVOT = 1e-9
_SIZEABLE = 10


class LDMatrix(Container):
    """Signed LD.

    Attributes
    ----------
    r
        The correlations between counts of the effect alleles: r, not r squared.
    variants
        A row per variant, with ``variant_id`` and ``effect_allele`` (the one counted). It may have
        ``other_allele``, ``effect_allele_frequency``, ``chrom`` and ``position_bp``.
    build
        The genome build, if known.
    n_samples
        The number of people in the panel, if known. Fine-mapping allows for its sampling error.

    Examples
    --------
    >>> variants = pd.DataFrame({"variant_id": ["rs1", "rs2"], "effect_allele": ["A", "C"]})
    >>> LDMatrix(r=[[1, -0.4], [-0.4, 1]], variants=variants).to_frame().loc["rs1", "rs2"].item()
    -0.4
    """

    r: Array
    variants: pd.DataFrame
    build: str | None = None
    n_samples: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_samples is not None:
            check_integer(self.n_samples, "n_samples", minimum=2)
        variants = self.variants.reset_index(drop="variant_id" in self.variants)
        check_columns(variants, ("variant_id", "effect_allele"), "The LD's table of variants")
        variants["variant_id"] = variants["variant_id"].astype(str)
        ids = check_unique(variants["variant_id"], "Variant ids in the LD")
        if (absent := variants["effect_allele"].isna().to_numpy()).any():
            raise InputError(f"The LD has no counted allele for {listing(ids[absent])}: add it.")
        r = self.r
        if isinstance(r, pd.DataFrame) and set(r.index) == set(r.columns) == set(ids):
            r = r.loc[ids, ids]
        object.__setattr__(self, "r", as_correlations(r, ids))
        object.__setattr__(self, "variants", variants)

    def __len__(self) -> int:
        return len(self.r)

    def select(self, variants: Iterable[str]) -> "LDMatrix":
        """Return these variants, in the order given."""
        ids = pd.Index(list(variants)).astype(str)
        at = pd.Index(self.variants["variant_id"]).get_indexer(ids)
        if (at < 0).any():
            raise InputError(f"The LD lacks the variants {listing(ids[at < 0])}.")
        if not len(at):
            raise InputError("variants is empty: name at least one.")
        about = {"build": self.build, "n_samples": self.n_samples, "findings": self.findings}
        return adopt_ld(submatrix(self.r, at), self.variants.iloc[at], **about)

    def to_frame(self) -> pd.DataFrame:
        """Return the correlations, labelled by variant."""
        ids = pd.Index(self.variants["variant_id"])
        return pd.DataFrame(self.r, ids, ids, copy=True)

    def write(self, path: PathLike) -> None:
        """Write an ``.npz`` with ``r``, the variants, and ``genestats_ld`` (the version)."""
        arrays: dict[str, Any] = {"r": self.r, "genestats_ld": FORMAT_VERSION}
        if self.n_samples is not None:
            arrays["n_samples"] = self.n_samples
        for name in set(VARIANT_COLUMNS) & set(self.variants):
            column = self.variants[name]
            is_text = name not in ("position_bp", "effect_allele_frequency")
            arrays[name] = column.fillna("").to_numpy(str) if is_text else column.to_numpy(float)
        with atomic_path(path) as scratch, scratch.open("wb") as handle:
            np.savez_compressed(handle, build=self.build or "", **dict(sorted(arrays.items())))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the matrix."""
        ax = axes(ax)
        ax.figure.colorbar(ax.imshow(self.r, cmap="RdBu_r", vmin=-1, vmax=1), ax=ax, label="r")
        ax.set(xlabel="variant", ylabel="variant")
        return ax


def ld_of_block(block: Block, findings: Findings) -> LDMatrix:
    """Return the correlations of a panel's dosages.

    A missing dosage takes its variant's mean, which keeps the matrix positive semidefinite.
    Variants that do not vary are dropped.
    """
    check_ld_size(len(block))
    varies = block.sum_squares > 1e-12
    if not varies.any():
        raise InputError("No variant varies in the genotype panel, so it gives no LD.")
    if not varies.all():
        ids = block.variants["variant_id"][~varies].tolist()
        message = (
            f"Dropped {counted(len(ids), 'constant variant')} of the panel: {listing(ids, 3)}."
        )
        findings += [notice("constant_variants", message, "dropped", n=len(ids))]
    if n_missing := int((block.n_samples - block.n_called).sum()):
        message = f"Set {counted(n_missing, 'missing dosage')} to the variant's mean, for LD."
        findings += [notice("missing_dosages", message, "imputed", n=n_missing)]
    unit = block.centred(varies, scale=block.sum_squares[varies] ** -0.5)
    r = unit @ unit.T
    np.fill_diagonal(r, 1.0)
    variants = block.variants.assign(effect_allele_frequency=block.mean / 2)[varies]
    return adopt_ld(r, variants, n_samples=block.n_samples, findings=findings)


def adopt_ld(r: Array, variants: pd.DataFrame, **fields: Any) -> LDMatrix:
    """Return an `LDMatrix` around correlations that are known to be sound, without checking."""
    ld = LDMatrix(r=np.ones((1, 1)), variants=variants[:1], **fields)
    check_unique(variants["variant_id"], "Variant ids in the LD")
    object.__setattr__(ld, "r", r)
    object.__setattr__(ld, "variants", variants.reset_index(drop=True))
    return ld


def check_ld_size(n_variants: int) -> None:
    """Refuse a dense LD matrix past the limit."""
    remedy = "take a smaller region, or only the variants that pass a p-value threshold"
    check_size(n_variants, MAX_VARIANTS, "variants in one LD matrix", remedy)


def as_correlations(values: Any, ids: pd.Index, name: str = "The LD") -> Array:
    """Return a symmetric matrix with a unit diagonal, or name the entry that is wrong."""
    check_ld_size(len(ids))
    plain = isinstance(values, np.ndarray) and values.dtype == float and values.ndim == 2
    r = values if plain else as_floats(values, name, ndim=2, allow_nan=True)
    if r.shape != (len(ids), len(ids)) or not len(ids):
        raise InputError(
            f"{name} must be {len(ids)} x {len(ids)}, not {r.shape[0]} x {r.shape[1]}."
        )

    def refuse(bad: Array, rule: str) -> None:
        i, j = np.argwhere(bad)[0]
        raise InputError(f"{name} has {r[i, j]:.4g} for '{ids[i]}' and '{ids[j]}': {rule}.")

    largest, diagonal = max(r.max(), -r.min()), np.abs(np.diagonal(r) - 1)
    if np.isnan(largest):
        refuse(np.isnan(r), "remove the variants with missing correlations")
    if diagonal.max() > ROUNDING:
        refuse(np.diag(diagonal > ROUNDING), "the diagonal must be 1; pass correlations")
    if largest > 1 + ROUNDING:
        refuse(np.abs(r) > 1 + ROUNDING, "correlations lie between -1 and 1")
    if diagonal.any() or not _is_symmetric(r):
        if (lopsided := np.abs(r - r.T) > ROUNDING).any():
            refuse(lopsided, "the matrix must be symmetric, with both triangles filled in")
        r = (r + r.T) / 2
        np.fill_diagonal(r, 1.0)
    return r


def _is_symmetric(r: Array) -> bool:
    """Compare a strip at a time, which keeps the transposed side in the cache."""
    return all(np.array_equal(r[s.start :, s], r[s, s.start :].T) for s in spans(len(r), 64))


def submatrix(r: Array, at: Array, signs: Array | None = None) -> Array:
    """Return some rows and columns, recoded by `signs`."""
    part = r if np.array_equal(at, np.arange(len(r))) else r.take(at, axis=0).take(at, axis=1)
    return part if signs is None or (signs > 0).all() else part * signs * signs[:, None]


def looks_unsigned(r: Array) -> bool:
    """Say whether a sizeable matrix has clear LD but no negative entry, as r squared would."""
    return bool(
        len(r) >= _SIZEABLE
        and r[0].min() >= 0
        and r.min() >= 0
        and np.count_nonzero(r) > len(r) * 3
    )


def unsigned_findings(r: Array) -> list[Finding]:
    """Warn about a matrix that may be r squared."""
    if not looks_unsigned(r):
        return []
    message = (
        f"The LD of {len(r):,} variants has no negative entry, so it may be r squared. "
        "Signed r is needed."
    )
    return [notice("ld_unsigned", message, doubtful=True, n=len(r))]


def doubt_signs(ld: LDMatrix) -> tuple[bool, Findings]:
    """Say whether LD that nobody vouched for may be r squared; add that to its findings, once."""
    if "ld_signed" in ld.findings or "ld_unsigned" in ld.findings:
        return "ld_unsigned" in ld.findings, ld.findings
    found = unsigned_findings(ld.r)
    return bool(found), ld.findings + found


def check_semidefinite(r: Array) -> None:
    """Raise if an eigenvalue is negative by more than rounding."""
    padded = np.array(r.T, order="F")
    padded[np.diag_indices_from(padded)] += ROUNDING
    if linalg.lapack.dpotrf(padded, lower=True, overwrite_a=True, clean=False)[1]:
        smallest = linalg.eigvalsh(r, subset_by_index=(0, 0))[0]
        raise InputError(
            f"The LD is not positive semidefinite: its smallest eigenvalue is {smallest:.3g}. "
            "Compute it from one set of people, or mend it with genetics.repair_ld."
        )


def factorise(r: Array, ids: pd.Index) -> Array:
    """Return the Cholesky factor in the lower triangle, or say why there is none."""
    factor, failed_at = linalg.lapack.dpotrf(r.T, lower=True, clean=False)
    small = np.flatnonzero(np.diagonal(factor)[: failed_at or None] ** 2 < _SINGULAR_PIVOT)
    if not failed_at and not len(small):
        return factor
    check_semidefinite(r)
    at = small[0] if len(small) else failed_at - 1
    nearest = np.abs(r[at, :at]).argmax()
    raise EstimationError(
        f"The LD is singular: '{ids[at]}' is a combination of other variants (r = "
        f"{r[at, nearest]:.3f} with '{ids[nearest]}'). Prune the variants, use principal "
        "components, or shrink the LD with genetics.repair_ld."
    )
