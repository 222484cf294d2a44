"""Pseudobulk: cells summed by donor, with their expected ambient counts and its errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.ambient import AmbientProfile, Contamination, CountMatrix
from genestats.ambient.contamination import shares_of
from genestats.ambient.counts import sum_rows
from genestats.core.checks import (
    Array,
    as_floats,
    as_positive,
    check_choice,
    check_unique,
    listing,
    reject,
)
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.plotting import BLUE, GREY, Axes, axes, literal
from genestats.core.results import Result
from genestats.stats.design import align_rows


@dataclass(frozen=True, eq=False)
class AmbientLoad:
    """The ambient UMIs in each pseudobulk row, and the errors of that estimate.

    `own_variance` comes from contamination estimates that concern one row alone. Each column of
    `shared_errors` is the effect of one standard error in an estimate that several rows share.
    """

    by_library: Array
    profile: AmbientProfile
    own_variance: Array
    shared_errors: Array

    @property
    def umis(self) -> Array:
        """Ambient UMIs by row."""
        return self.by_library.sum(axis=1)

    def expected(self, genes: Any) -> Array:
        """Return the expected ambient counts, rows by genes."""
        return self.by_library @ self.profile.fractions[list(genes)].to_numpy()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Pseudobulk(Result):
    """Counts by donor, or by donor and state.

    Attributes
    ----------
    counts
        Donors by genes. NaN marks a gene that was not measured in a donor.
    depth
        Total UMIs by donor, over all genes.
    n_cells
        Cells by donor, if known.
    corrected
        Whether ambient counts were subtracted before summing.
    """

    counts: pd.DataFrame
    depth: pd.Series
    n_cells: pd.Series | None = None
    corrected: bool = False
    _load: AmbientLoad | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        rows = check_unique(self.counts.index, "Donors")
        check_unique(self.counts.columns, "Genes")
        values = as_floats(self.counts, "counts", allow_nan=True)
        reject(values < 0, self.counts, "counts", "counts cannot be negative; pass raw counts")
        if not self.corrected:
            rule = "these look normalised or corrected; pass raw counts"
            reject(np.abs(values - np.rint(values)) > 1e-6, self.counts, "counts", rule)
        depth = pd.Series(np.asarray(align_rows(self.depth, rows, "depth")), rows)
        object.__setattr__(self, "depth", pd.Series(as_positive(depth, "depth"), rows))

    @property
    def donors(self) -> pd.Index:
        """The donor of each row, as text."""
        return self.counts.index.get_level_values(0).astype(str)

    @property
    def contamination(self) -> pd.Series:
        """The ambient share of each row's UMIs; zero if none was given."""
        return ((0 if self._load is None else self._load.umis) / self.depth).rename("contamination")

    @property
    def native_depth(self) -> pd.Series:
        """The UMIs of each row that are not ambient."""
        return self.depth * (1 - self.contamination)

    def ambient(self, genes: Any = None) -> pd.DataFrame:
        """Return the expected ambient counts of some genes, or of all."""
        genes = self.counts.columns if genes is None else list(genes)
        expected = 0.0 if self._load is None else self._load.expected(genes)
        return pd.DataFrame(expected, self.counts.index, genes)

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of the counts."""
        return self.counts.copy()

    def plot(self, ax: Axes | None = None, *, gene: str, by: pd.Series) -> Axes:
        """Draw a gene's expression against a donor variable, such as genotype."""
        ax, counts = axes(ax), self.counts[check_choice(gene, self.counts.columns, "gene")]
        x = by.set_axis(by.index.astype(str)).reindex(self.donors).to_numpy(float)
        apart = 0.0
        if len(levels := np.unique(x)) <= 5:
            apart = 0.0 if self._load is None else 0.1
            ax.set_xticks(levels)
            x = x + np.random.default_rng(0).uniform(-0.06, 0.06, len(x))
        native = (counts - self.ambient([gene])[gene]) / self.native_depth
        if self._load is not None:
            ax.scatter(x - apart, 1e4 * counts / self.depth, s=16, color=GREY, label="raw")
            ax.scatter([], [], s=16, color=BLUE, label="less ambient")
            ax.legend(frameon=False)
        ax.scatter(x + apart, 1e4 * native, s=16, color=BLUE)
        ax.set(xlabel=literal(by.name or ""), ylabel=f"{literal(gene)} per 10,000 UMIs")
        return ax


def pseudobulk(
    cells: CountMatrix,
    donor: Any = "donor",
    *,
    where: Any = None,
    state: Any = None,
    profile: AmbientProfile | None = None,
    contamination: Any = None,
) -> Pseudobulk:
    """Sum cells by donor. Noisy contamination values of single cells are pooled by the sum.

    Parameters
    ----------
    cells
        Raw counts, for `fit` and `scan_cis`.
    donor
        A column of the cell annotation, or a label per cell.
    where
        A mask of the cells to use.
    state
        A column or labels, for a row per donor and state.
    profile, contamination
        Together they give the expected ambient counts. A `Contamination` brings its uncertainty.
    """
    if (profile is None) != (contamination is None):
        raise InputError("Give profile= and contamination= together, or neither.")
    donors = cells.labels(donor, "donor").astype(str).rename("donor")
    labels = [donors] if state is None else [donors, cells.labels(state, "state").rename("state")]
    findings = cells.findings
    if where is not None:
        chosen = cells.labels(where, "where").to_numpy(bool)
        cells, labels = cells.select(chosen), [label[chosen] for label in labels]
        if len(lost := pd.Index(donors.unique()).difference(labels[0].unique())):
            message = f"The donors {listing(lost)} have no chosen cell, and are left out."
            findings += [notice("donors_without_cells", message, "dropped", donors=lost)]
    grouped = pd.Series(cells.totals, cells.cells.index).groupby(labels, observed=True)
    codes, depth = grouped.ngroup().to_numpy(), grouped.sum()
    load = None
    if profile is not None:
        cells.require_raw("The ambient model")
        load = _ambient_load(cells, codes, profile, contamination)
        rule = "contamination cannot reach 100%; check that the markers are off in these cells"
        reject(load.umis >= depth, load.umis / depth, "The ambient share", rule)
        findings += profile.findings + getattr(contamination, "findings", ())
    return Pseudobulk(
        counts=pd.DataFrame(sum_rows(cells.counts, codes, len(depth)), depth.index, cells.genes),
        depth=depth,
        n_cells=grouped.size(),
        corrected=cells.corrected,
        findings=findings,
        _load=load,
    )


def _ambient_load(
    cells: CountMatrix, codes: Array, profile: AmbientProfile, contamination: Any
) -> AmbientLoad:
    n_rows, library = codes.max() + 1, profile.for_cells(cells)[1]
    by_library = np.zeros((n_rows, len(profile.counts)))
    np.add.at(by_library, (codes, library), shares_of(contamination, cells) * cells.totals)
    if not isinstance(contamination, Contamination):
        return AmbientLoad(by_library, profile, np.zeros(n_rows), np.zeros((n_rows, 0)))
    unit, names = pd.factorize(cells.labels(contamination.unit, "contamination"))
    own_se = contamination.se if contamination._own_se is None else contamination._own_se
    shifts = cells.totals * own_se[names].to_numpy()[unit]
    errors = sparse.csc_array((shifts, (codes, unit)))
    is_shared = np.diff(errors.indptr) > 1
    own_variance = errors[:, ~is_shared].power(2).sum(axis=1)
    shared = [errors[:, is_shared].toarray()]
    if contamination._own_se is not None:  # the markers' ambient share scales a whole library
        shared.append(by_library * profile.relative_error(contamination.markers).to_numpy())
    return AmbientLoad(by_library, profile, own_variance, np.hstack(shared))
