"""Counts by donor, with their expected ambient counts and the errors of those."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.ambient.data.profile import AmbientProfile
from genestats.core.alignment import align, align_series
from genestats.core.checks import Array, as_floats, as_positive, check_unique, reject
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Container
from genestats.eqtl import plots
from genestats.stats.ranks import rank_normal

_MOST_SKEW = 0.75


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


class Pseudobulk(Container):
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
    pools
        Rows by pools, if the cells came from several: the share of each row's UMIs from each.
    """

    counts: pd.DataFrame
    depth: pd.Series
    n_cells: pd.Series | None = None
    corrected: bool = False
    pools: pd.DataFrame | None = None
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
        depth = align_series(self.depth, rows, "depth")
        object.__setattr__(self, "depth", pd.Series(as_positive(depth, "depth"), rows))
        if self.pools is not None:
            object.__setattr__(self, "pools", align(self.pools, rows, "pools"))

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

    def plot(self, ax: Axes | None = None, *, gene: str, by: pd.Series) -> Axes:
        """Draw a gene's expression against a donor variable, such as genotype."""
        return plots.expression_by(self, ax, gene=gene, by=by)


class NormalisedExpression(Container):
    """Expression for a linear model, such as log or rank-normal values of bulk RNA.

    Attributes
    ----------
    values
        Donors by genes. NaN marks a gene that was not measured in a donor.
    """

    values: pd.DataFrame

    def __post_init__(self) -> None:
        super().__post_init__()
        check_unique(self.values.index, "Donors")
        check_unique(self.values.columns, "Genes")
        numbers = as_floats(self.values, "values", allow_nan=True)
        if not numbers.size:
            raise InputError("The expression is empty: give a table of donors by genes.")
        skew = self.values.iloc[:, :: max(numbers.shape[1] // 500, 1)].skew().median()
        if skew > _MOST_SKEW and "skewed_expression" not in self.findings:
            message = (
                f"The expression is skewed (by {skew:.2g} in the median gene), as counts and TPM "
                "are, so a linear model's p-values fail in the tail. Scan raw counts as a "
                "Pseudobulk, or use rank_normal()."
            )
            doubt = notice("skewed_expression", message, doubtful=True, skew=skew)
            object.__setattr__(self, "findings", self.findings + [doubt])

    @property
    def donors(self) -> pd.Index:
        """The donor of each row, as text."""
        return self.values.index.get_level_values(0).astype(str)

    def rank_normal(self) -> "NormalisedExpression":
        """Return each gene's ranks as quantiles of the normal distribution."""
        kept = Findings(each for each in self.findings if each.code != "skewed_expression")
        return NormalisedExpression(values=rank_normal(self.values), findings=kept)
