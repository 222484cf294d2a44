"""The container for an experimental cross."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, counted, listing
from genestats.core.errors import InputError
from genestats.core.results import Result
from genestats.genetics import chromosome_name


class Cross(Result):
    """Genotypes, map and traits of a cross, joined by id. `read_cross` and `make_cross` build it.

    Attributes
    ----------
    design
        The breeding design, such as "f2" or "risib8".
    genotypes
        Individuals by markers: copies of the second allele, and -1 where missing. In an F2, 3 is
        "not 2" and 4 is "not 0".
    founders
        Founders by markers, coded the same way.
    markers
        In map order: chrom, position_cm, and position_bp where a physical map was given.
    phenotypes, covariates
        A row per individual, NaN where missing.
    is_male
        By individual. It matters on the X chromosome only.
    cross_info
        By individual: the direction of the cross, the funnel order or the generation.
    x_chrom
        The X chromosome's name, or None.
    switch_rate
        Changes of founder per cM, in the design "general".
    """

    design: str
    genotypes: pd.DataFrame
    founders: pd.DataFrame
    markers: pd.DataFrame
    phenotypes: pd.DataFrame
    covariates: pd.DataFrame
    is_male: pd.Series
    cross_info: pd.DataFrame
    x_chrom: str | None = None
    switch_rate: float | None = None

    @property
    def ids(self) -> pd.Index:
        """The individuals."""
        return self.genotypes.index

    @property
    def chromosomes(self) -> list[str]:
        """The chromosomes, in order."""
        return list(self.markers["chrom"].unique())

    def select(self, *, ids: Any = None, chromosomes: Any = None, markers: Any = None) -> "Cross":
        """Return the cross with only these individuals, chromosomes or markers."""
        rows, columns = np.ones(len(self.ids), bool), np.ones(len(self.markers), bool)
        if ids is not None:
            rows = among(self.ids, ids, "individual")
        if chromosomes is not None:
            wanted = [chromosome_name(name) for name in _items(chromosomes)]
            columns &= among(pd.Index(self.markers["chrom"]), wanted, "chromosome")
        if markers is not None:
            columns &= among(self.markers.index, markers, "marker")
        if not (rows.any() and columns.any()):
            raise InputError("That selection leaves no individual or no marker.")
        chosen = self.markers[columns]
        return replace(
            self,
            genotypes=self.genotypes.loc[rows, columns],
            founders=self.founders.loc[:, columns],
            markers=chosen,
            phenotypes=self.phenotypes[rows],
            covariates=self.covariates[rows],
            is_male=self.is_male[rows],
            cross_info=self.cross_info[rows],
            x_chrom=self.x_chrom if (chosen["chrom"] == self.x_chrom).any() else None,
        )

    def _describe(self) -> str:
        sizes = [
            counted(len(self.ids), "individual"),
            counted(len(self.founders), "founder"),
            counted(len(self.markers), "marker"),
            counted(len(self.chromosomes), "chromosome"),
            counted(self.phenotypes.shape[1], "trait"),
        ]
        return f"Cross ({self.design}): {', '.join(sizes)}"


def among(labels: pd.Index, wanted: Any, noun: str) -> Array:
    """Return which labels are wanted, and name any wanted one that is not there."""
    names = pd.Index([str(name) for name in _items(wanted)], dtype=object)
    if len(absent := names[~names.isin(labels)]):
        raise InputError(
            f"There is no {noun} {listing(absent)}; the cross has {listing(labels.unique())}."
        )
    return labels.isin(names)


def _items(value: Any) -> Iterable[Any]:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
