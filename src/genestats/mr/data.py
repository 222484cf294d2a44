"""Aligned effects of variants on the exposures and the outcome, with their LD."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from genestats.core.alignment import align, align_square
from genestats.core.checks import (
    Array,
    as_floats,
    check_choice,
    check_unique,
    counted,
    listing,
    reject,
)
from genestats.core.errors import InputError
from genestats.core.findings import Finding
from genestats.core.plotting import Axes
from genestats.core.results import Container
from genestats.genetics.ld.data import (
    LDMatrix,
    as_correlations,
    factorise,
    submatrix,
    unsigned_findings,
)
from genestats.genetics.sumstats.data import SummaryStats
from genestats.mr import plots
from genestats.stats.tails import neg_log10_from_z

_BY_VARIANT = ("beta_x", "se_x", "beta_y", "se_y", "n_x", "n_y", "neg_log10_pvalue_x")
_NO_COLUMNS = pd.Index([], dtype=object)
_OF_THE_OUTCOME = {"beta_y", "se_y", "n_y", "outcome", "scale", "findings"}


class MRData(Container):
    """Everything that an estimator needs, on one effect allele per variant.

    `harmonise` makes one from files. Arrays must already be aligned; Series and DataFrames are
    matched to `beta_x` by their labels.

    Attributes
    ----------
    beta_x, se_x
        Marginal effects on the exposures: variants by exposures, or a vector for one.
    beta_y, se_y
        Marginal effects on the outcome.
    ld
        Signed correlations between the variants; None if they are independent.
    n_x, n_y
        Numbers of people: one number, one per exposure, or one per variant. NaN if unknown.
    exposures, outcome
        Their names.
    variants
        The ids, or a table indexed by them. `harmonise` adds alleles and positions.
    exposure_correlation
        Exposures by exposures: the correlation between their estimates at one variant. That is
        the correlation of the traits if they were measured in the same people, and by default 0.
    overlap
        The same between each exposure and the outcome; see `adjust_for_overlap`.
    neg_log10_pvalue_x
        The reported significance of `beta_x`, by which instruments are selected.
    scale, units
        What the outcome's effects are, and what the exposures are measured in.
    unit_error
        The relative standard error of each exposure's unit; see `rescale`.
    status
        From `harmonise`: what became of each variant of each file.
    panel_size
        The number of people behind `ld`, if known.

    Examples
    --------
    >>> data = MRData(beta_x=[0.2, 0.3], se_x=[0.01, 0.01], beta_y=[0.1, 0.2], se_y=[0.02, 0.02])
    >>> data.beta_x.shape, data.exposures
    ((2, 1), ('x1',))
    """

    beta_x: Any
    se_x: Any
    beta_y: Any
    se_y: Any
    ld: Any = None
    n_x: Any = np.nan
    n_y: Any = np.nan
    exposures: Sequence[str] = ()
    outcome: str = "outcome"
    variants: Any = None
    exposure_correlation: Any = None
    overlap: Any = 0.0
    neg_log10_pvalue_x: Any = None
    scale: str = ""
    units: str = ""
    unit_error: Any = 0.0
    status: pd.DataFrame | None = None
    panel_size: int | None = None
    _steps: tuple[tuple[str, int], ...] = ()
    _cache: dict[str, Any] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        shape = as_floats(self.beta_x, "beta_x").shape
        if len(shape) not in (1, 2) or 0 in shape:
            raise InputError(f"beta_x must be variants by exposures, not of shape {shape}.")
        p, k = shape[0], shape[1] if len(shape) == 2 else 1
        variants, names = self._variant_table(p), self._exposure_names(k)
        ids = variants.index
        values: dict[str, Any] = {"variants": variants, "exposures": tuple(names)}
        for name in ("beta_x", "se_x", "beta_y", "se_y"):
            values[name] = _aligned(getattr(self, name), name, ids, names)
        for name in ("se_x", "se_y"):
            if values[name].min() <= 0:
                labelled = pd.DataFrame(
                    values[name], ids, names if name == "se_x" else [self.outcome]
                )
                reject(labelled <= 0, labelled, name, "a standard error must be above zero")
        for name, width in (("n_x", k), ("n_y", 1)):
            values[name] = _sample_sizes(getattr(self, name), name, ids, names, width)
        for name in ("beta_y", "se_y", "n_y"):
            values[name] = values[name][:, 0]
        values["neg_log10_pvalue_x"] = (
            neg_log10_from_z(values["beta_x"] / values["se_x"])
            if self.neg_log10_pvalue_x is None
            else _aligned(self.neg_log10_pvalue_x, "neg_log10_pvalue_x", ids, names)
        )
        for name in ("overlap", "unit_error"):
            values[name] = by_exposure(getattr(self, name), names, name)
        given = self.exposure_correlation
        values["exposure_correlation"] = (
            np.eye(k) if given is None else _square(given, names, "exposure_correlation")
        )
        if self.ld is not None:
            values["ld"] = _square(self.ld, ids, "ld")
            if self.status is None:
                values["findings"] = self.findings + unsigned_findings(values["ld"])
        for name, value in values.items():
            object.__setattr__(self, name, value)
        check_error_correlation(self)

    def __len__(self) -> int:
        return len(self.beta_y)

    def select(self, variants: Iterable[Any]) -> "MRData":
        """Return these variants, by id."""
        return self._take(self._locate(variants))

    def drop(self, variants: Iterable[Any]) -> "MRData":
        """Return all but these variants."""
        return self._take(np.setdiff1d(np.arange(len(self)), self._locate(variants)))

    def sumstats(self, trait: str) -> SummaryStats:
        """Return the aligned statistics of one exposure, or of the outcome."""
        names = [self.outcome, *self.exposures]
        at = names.index(check_choice(trait, names, "trait"))
        n = np.column_stack([self.n_y, self.n_x])[:, at]
        table = self._alleles().assign(beta=self._betas[:, at], se=self._ses[:, at], n=n)
        return SummaryStats(table=table, scale="" if at else self.scale)

    def ld_matrix(self) -> LDMatrix:
        """Return the LD with its alleles."""
        if self.ld is None:
            raise InputError("These data have no LD.")
        return LDMatrix(r=self.ld, variants=self._alleles(), n_samples=self.panel_size)

    def flow(self) -> pd.DataFrame:
        """Return a row for each step so far, with the variants ``lost`` and ``left``."""
        steps = self._steps or (("given", len(self)),)
        table = pd.DataFrame(steps, columns=["step", "left"]).set_index("step")
        return table.assign(lost=-table["left"].diff().fillna(0).astype(int))[["lost", "left"]]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each variant, with its effects and standard errors."""
        columns: dict[str, Array] = {}
        for at, name in enumerate([self.outcome, *self.exposures]):
            columns |= {f"beta_{name}": self._betas[:, at], f"se_{name}": self._ses[:, at]}
        return self.variants.assign(**columns)

    def plot(self, ax: Axes | None = None, *, highlight: Iterable[Any] = ()) -> Axes:
        """Draw the region: each trait's z-scores by position, with some variants ringed."""
        z = pd.DataFrame(self._betas / self._ses, columns=[self.outcome, *self.exposures])
        return plots.regional(z, self.variants, self.variants.index.isin(list(highlight)), ax)

    def _describe(self) -> str:
        ld = "independent" if self.ld is None else "with LD"
        what = f"{', '.join(self.exposures)} on {self.outcome}"
        return f"MRData: {what}; {counted(len(self), 'variant')}, {ld}"

    # Estimators see the outcome as trait 0, followed by the exposures.

    @property
    def _betas(self) -> Array:
        return np.column_stack([self.beta_y, self.beta_x])

    @property
    def _ses(self) -> Array:
        return np.column_stack([self.se_y, self.se_x])

    @property
    def _error_correlation(self) -> Array:
        whole = np.ones((len(self.overlap) + 1,) * 2)
        whole[0, 1:], whole[1:, 0], whole[1:, 1:] = (
            self.overlap,
            self.overlap,
            self.exposure_correlation,
        )
        return whole

    def _factor(self) -> Array:
        if "factor" not in self._cache:
            self._cache["factor"] = factorise(self.ld, self.variants.index)
        return self._cache["factor"]

    def _whiten(self, values: Array) -> Array:
        """Remove the LD from columns of z-scores. Only their inner products are meaningful."""
        if self.ld is None:
            return values
        return linalg.solve_triangular(self._factor(), values, lower=True, check_finite=False)

    def _whiten_symmetrically(self, values: Array) -> Array:
        """Remove the LD so that each row still belongs to its variant, in any order or coding."""
        if self.ld is None:
            return values
        if "root" not in self._cache:
            self._factor()
            scales, vectors = linalg.eigh(self.ld)
            self._cache["root"] = (vectors / np.sqrt(scales)) @ vectors.T
        return self._cache["root"] @ values

    def _precision(self) -> Array:
        if "precision" not in self._cache:
            lower = np.tril(linalg.lapack.dpotri(self._factor(), lower=True)[0])
            self._cache["precision"] = lower + np.tril(lower, -1).T
        return self._cache["precision"]

    def _with(self, *findings: Finding, **changes: Any) -> "MRData":
        """Copy with checked values changed, keeping the factorisations that still hold."""
        new = copy.copy(self)
        changes.setdefault("findings", self.findings + findings)
        if "ld" in changes:
            changes["_cache"] = {}
        elif changes.keys() - _OF_THE_OUTCOME:
            changes["_cache"] = {k: v for k, v in self._cache.items() if k != "conditional_f"}
        for name, value in changes.items():
            object.__setattr__(new, name, value)
        return new

    def _take(self, at: Array, *findings: Finding, step: str = "left out by id") -> "MRData":
        if not len(at):
            raise InputError("No variant would be left.")
        if np.array_equal(at, np.arange(len(self))):
            return self._with(*findings)
        rows = {name: getattr(self, name)[at] for name in _BY_VARIANT}
        ld = None if self.ld is None else submatrix(self.ld, at)
        if len(at) < len(self):
            rows["_steps"] = (*(self._steps or (("given", len(self)),)), (step, len(at)))
        return self._with(*findings, ld=ld, variants=self.variants.iloc[at], **rows)

    def _locate(self, variants: Iterable[Any]) -> Array:
        ids = check_unique([variants] if isinstance(variants, str) else list(variants), "Variants")
        at = self.variants.index.get_indexer(ids)
        if (at < 0).any():
            raise InputError(f"The data have no variant {listing(ids[at < 0])}.")
        return at

    def _alleles(self) -> pd.DataFrame:
        return self.variants.reset_index().astype({"variant_id": str})

    def _variant_table(self, p: int) -> pd.DataFrame:
        table = self.variants
        if table is None:
            labelled = isinstance(self.beta_x, pd.Series | pd.DataFrame)
            table = self.beta_x.index if labelled else pd.RangeIndex(p)
        if not isinstance(table, pd.DataFrame):
            table = pd.DataFrame(
                np.empty((len(table), 0)), pd.Index(table, name="variant_id"), _NO_COLUMNS
            )
        elif "variant_id" in table:
            table = table.set_index("variant_id")
        else:
            table = table.rename_axis("variant_id")
        if len(table) != p:
            raise InputError(f"variants has {len(table):,} rows, but beta_x has {p:,}.")
        check_unique(table.index, "Variant ids")
        return table

    def _exposure_names(self, k: int) -> pd.Index:
        names = [self.exposures] if isinstance(self.exposures, str) else list(self.exposures)
        if not names and isinstance(self.beta_x, pd.DataFrame):
            names = list(self.beta_x.columns)
        names = [str(name) for name in names] or [f"x{j + 1}" for j in range(k)]
        if len(names) != k:
            raise InputError(f"exposures has {len(names)} names, but beta_x has {k} columns.")
        if len({*names, self.outcome}) <= k:
            check_unique([*names, self.outcome], "Names of the traits", "give each its own")
        return exposure_index(tuple(names))


@lru_cache(maxsize=64)
def exposure_index(names: tuple[str, ...], name: str | None = None) -> pd.Index:
    """Return the names as an Index. Making one anew is a tenth of the cost of a small fit."""
    return pd.Index(names, name=name)


def by_exposure(values: Any, names: Sequence[str] | pd.Index, what: str) -> Array:
    """Return a number for each exposure, from one number, a sequence or a mapping by name."""
    if isinstance(values, dict | pd.Series):
        if set(values.keys()) != set(names):
            raise InputError(
                f"{what} must name {listing(names, 10)}, not {listing(values.keys())}."
            )
        values = [values[name] for name in names]
    array = as_floats(values, what)
    if array.shape not in ((), (len(names),)):
        raise InputError(f"{what} needs one number, or one for each of {listing(names, 10)}.")
    return np.broadcast_to(array, len(names)).copy()


def check_error_correlation(data: MRData) -> MRData:
    """Return the data if the correlations between their traits' estimates are possible."""
    if np.linalg.eigvalsh(data._error_correlation)[0] < 1e-8:
        raise InputError(
            "exposure_correlation and overlap do not form a positive definite matrix: "
            "check that they are correlations, and that no two traits are the same."
        )
    return data


def _aligned(values: Any, name: str, ids: pd.Index, names: pd.Index, nan: bool = False) -> Array:
    """Return a matrix with a row for each variant, matching labels where both sides have them."""
    values = align(values, ids, name)
    if isinstance(values, pd.DataFrame) and set(values.columns) == set(names):
        values = values[names]
    array = as_floats(values, name, allow_nan=nan)
    shape = (len(ids), 1 if name.endswith("_y") else len(names))
    if array.shape != shape and (array.shape, shape[1]) != (shape[:1], 1):
        raise InputError(f"{name} has shape {array.shape}, but must have {shape} to match beta_x.")
    return array.reshape(shape).copy()


def _sample_sizes(values: Any, name: str, ids: pd.Index, names: pd.Index, width: int) -> Array:
    if isinstance(values, dict) or (
        isinstance(values, pd.Series) and set(values.index) == set(names)
    ):
        values = by_exposure(values, names, name)
    sizes = as_floats(np.nan if values is None else values, name, allow_nan=True)
    reject(sizes < 3, sizes, name, "it is the number of people")
    if sizes.shape in ((), (width,)):
        return np.broadcast_to(sizes, (len(ids), width)).copy()
    return _aligned(values, name, ids, names, nan=True)


def _square(values: Any, labels: pd.Index, name: str) -> Array:
    if isinstance(values, LDMatrix):
        raise InputError("An LDMatrix may count other alleles: pass it to harmonise instead.")
    if isinstance(values, pd.DataFrame):
        values = align_square(values, labels, name)
    return as_correlations(values, labels, name)
