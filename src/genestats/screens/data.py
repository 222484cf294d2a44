"""The guide counts of a pooled screen, and of a growth assay."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from genestats.core.alignment import align, align_series
from genestats.core.checks import as_floats, as_mask, check_unique, listing, reject
from genestats.core.errors import ColumnError, InputError
from genestats.core.results import Container
from genestats.screens.controls import find_controls


class ScreenCounts(Container):
    """Read counts of a pooled screen.

    Attributes
    ----------
    counts
        Guides by samples. NaN is a guide that was not measured in a sample, which is not a zero.
    genes
        Each guide's gene.
    is_control
        Which guides are negative controls. By default, those that `find_controls` finds.
    pools
        Each guide's sub-pool, where parts of the library were cloned or sequenced apart.
    """

    counts: pd.DataFrame
    genes: pd.Series
    is_control: pd.Series = None
    pools: pd.Series | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.counts, pd.DataFrame) or self.counts.empty:
            raise InputError("counts must be a DataFrame of guides by samples, with some of each.")
        guides = check_unique(self.counts.index, "Guide ids")
        check_unique(self.counts.columns, "Sample names")
        values = as_floats(self.counts, "counts", allow_nan=True)
        reject(values < 0, self.counts, "counts", "counts cannot be negative; pass raw counts")
        for name in ("genes", "pools", "is_control"):
            if getattr(self, name) is not None:
                labels = align_series(getattr(self, name), guides, name, partial=True)
                reject(labels.isna(), labels, name, "every guide needs a value")
                object.__setattr__(self, name, labels)
        flags = find_controls(self.genes) if self.is_control is None else self.is_control
        object.__setattr__(
            self, "is_control", pd.Series(as_mask(flags, "is_control"), guides, name=flags.name)
        )

    def to_frame(self) -> pd.DataFrame:
        """Return the table in MAGeCK's layout, with a pool column if there are pools."""
        labels = {"Gene": self.genes} | ({} if self.pools is None else {"pool": self.pools})
        return pd.concat([pd.DataFrame(labels), self.counts], axis=1).rename_axis("sgRNA")

    def samples(self, names: Any, argument: str = "samples") -> list[Any]:
        """Return the named samples as a list, or say which of them the table lacks."""
        names = list(names) if pd.api.types.is_list_like(names) else [names]
        if absent := [name for name in names if name not in self.counts.columns]:
            raise ColumnError(
                f"The table has no sample {listing(absent)}, given as {argument}; "
                f"its samples are {listing(self.counts.columns, 20)}."
            )
        if not names:
            raise InputError(f"{argument} needs at least one sample.")
        return list(check_unique(names, f"The samples given as {argument}"))

    def guides(self, names: Iterable[Any], argument: str = "guides") -> pd.Series:
        """Return which guides are named, themselves or through their gene."""
        return named_guides(self.genes, names, argument)


def named_guides(genes: pd.Series, names: Iterable[Any], argument: str) -> pd.Series:
    """Return which guides are named, by their own id or by their gene."""
    names = [names] if isinstance(names, str) else list(names)
    found = genes.isin(names) | genes.index.isin(names)
    if names and not found.any():
        raise InputError(f"{argument} names no guide or gene of the table: {listing(names)}.")
    return found


class TimeCourse(Container):
    """Counts of each guide at two times.

    Attributes
    ----------
    start, end
        Guides by replicates, with the same labels. NaN where there is no count.
    """

    start: pd.DataFrame
    end: pd.DataFrame

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("start", "end"):
            if not isinstance(table := getattr(self, name), pd.DataFrame) or table.empty:
                raise InputError(f"{name} must be a DataFrame of guides by replicates.")
            as_floats(table, name, allow_nan=True)
        object.__setattr__(self, "start", align(self.start, self.end.index, "start", partial=True))

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each guide: its counts at the start and at the end, by replicate."""
        return pd.concat([self.start.add_prefix("start_"), self.end.add_prefix("end_")], axis=1)
