"""The make-up of each library's ambient RNA."""

from dataclasses import field
from typing import Any, cast

import numpy as np
import pandas as pd

from genestats.ambient import plots
from genestats.ambient.data.counts import ONE_LIBRARY, CountMatrix, sum_rows
from genestats.core.alignment import align_series
from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, check_unique, listing, reject
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import Axes
from genestats.core.results import Container
from genestats.io.roles import name_words

_MIN_DROPLETS = 10
_RUN_WORDS = {"batch", "channel", "gem", "ident", "lane", "library", "pool", "run", "sample"}


class AmbientProfile(Container):
    """Counts summed over empty droplets.

    Attributes
    ----------
    counts
        Libraries by genes. For one library, a Series by gene will do. Fractions that sum to one
        are taken as exact.
    totals
        UMIs by library, which may count unlisted genes. By default the row sums.

    Examples
    --------
    >>> AmbientProfile(counts=pd.Series({"HBB": 30, "LYZ": 10})).fractions
              HBB   LYZ
    library  0.75  0.25
    """

    counts: Any
    totals: pd.Series = field(default=cast(Any, None))

    def __post_init__(self) -> None:
        super().__post_init__()
        counts = self.counts
        if isinstance(counts, pd.Series):
            counts = counts.to_frame(ONE_LIBRARY).T
        if not isinstance(counts, pd.DataFrame):
            raise InputError("counts must be a Series by gene, or libraries by genes.")
        check_unique(counts.columns, "The genes of the ambient profile")
        reject(as_floats(counts, "counts") < 0, counts, "counts", "they cannot be negative")
        totals = counts.sum(axis=1) if self.totals is None else self.totals
        totals = align_series(totals, counts.index, "totals")
        reject(~(totals > 0), totals, "The ambient total", "each library needs ambient counts")
        object.__setattr__(self, "counts", counts)
        object.__setattr__(self, "totals", totals)

    @property
    def fractions(self) -> pd.DataFrame:
        """Each gene's share of the ambient UMIs, libraries by genes."""
        shares = self.counts.to_numpy(float) / self.totals.to_numpy(float)[:, None]
        return pd.DataFrame(shares, self.counts.index, self.counts.columns)

    def to_frame(self) -> pd.DataFrame:
        """Return the fractions, genes by libraries."""
        return self.fractions.T

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the 15 genes with the largest mean share."""
        return plots.top_genes(self, ax)

    def for_cells(self, cells: CountMatrix) -> tuple[Array, Array]:
        """Return the fractions in the cells' gene order, and each cell's row among them."""
        if len(absent := cells.genes.difference(self.counts.columns)):
            raise InputError(
                f"The ambient profile lacks the genes {listing(absent)}: "
                "count the cells and the empty droplets against one reference."
            )
        libraries = cells.libraries
        if len(self.counts) == 1 and libraries.nunique() == 1:
            rows = np.zeros(len(libraries), np.int64)
        else:
            rows = self.counts.index.get_indexer(libraries)
        if (rows < 0).any():
            raise InputError(
                f"The libraries {listing(libraries[rows < 0].unique())} have no ambient profile; "
                f"only {listing(self.counts.index)} do. Each needs its own empty droplets."
            )
        shares = self.fractions.to_numpy()[:, self.counts.columns.get_indexer(cells.genes)]
        return np.array(shares, order="C"), rows.astype(np.int64)

    def relative_error(self, genes: Any) -> pd.Series:
        """Return, by library, the counting error of these genes' joint share, as a fraction."""
        counts = self.counts[list(genes)].sum(axis=1)
        return (1 / np.sqrt(counts.clip(lower=1))).where(self.totals > 1 + 1e-6, 0.0)


@public
def estimate_profile(droplets: CountMatrix, *, max_umis: float | None = 100) -> AmbientProfile:
    """Pool each library's empty droplets, as SoupX does (Young and Behjati 2020).

    Parameters
    ----------
    droplets
        The raw, unfiltered matrix.
    max_umis
        Droplets with fewer UMIs than this are empty. None if all those given are known to be.

    Returns
    -------
    AmbientProfile
        Each library's ambient counts by gene.

    References
    ----------
    Young and Behjati (2020). GigaScience 9, giaa151.
    """
    droplets.require_raw("The ambient profile")
    codes, libraries = pd.factorize(droplets.libraries)
    empty = (droplets.totals > 0) & (droplets.totals < (np.inf if max_umis is None else max_umis))
    n_empty = np.bincount(codes, empty).astype(int)
    if (n_empty < (1 if max_umis is None else _MIN_DROPLETS)).any():
        worst = int(n_empty.argmin())
        name = f"Library '{libraries[worst]}'" if len(libraries) > 1 else "The matrix"
        raise InputError(
            f"{name} has {n_empty[worst]} droplets with 1 to {max_umis} UMIs, so the empty ones "
            "are missing: it looks like a filtered matrix. Read the raw one, raise max_umis, "
            "or supply an AmbientProfile."
        )
    sums = sum_rows(droplets.counts, np.where(empty, codes, -1), len(libraries))
    totals = np.bincount(codes, droplets.totals * empty)
    message = f"Pooled {totals.sum():,.0f} UMIs from {n_empty.sum():,} empty droplets."
    findings = [notice("empty_droplets", message, n=n_empty.sum()), *_find_runs(droplets)]
    return AmbientProfile(
        counts=pd.DataFrame(sums, libraries, droplets.genes),
        totals=pd.Series(totals, libraries),
        findings=droplets.findings + findings,
    )


def _find_runs(droplets: CountMatrix) -> list[Finding]:
    """Warn where one profile is made for droplets that an annotation divides into runs."""
    cells = droplets.cells
    named = [name for name in cells if not _RUN_WORDS.isdisjoint(name_words(name))]
    runs = [name for name in named if 1 < cells[name].nunique() <= len(cells) / _MIN_DROPLETS]
    if not runs or droplets.libraries.nunique() > 1:
        return []
    message = (
        f"One ambient profile serves every value of {listing(runs)}. If those were separate runs, "
        f"give each its own: counts.annotate(library='{runs[0]}')."
    )
    return [notice("runs_pooled", message, doubtful=True, columns=runs)]
