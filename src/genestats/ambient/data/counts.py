"""Sparse UMI counts with their labels."""

from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.ambient.data.kernels import add_rows
from genestats.core.alignment import align, align_series
from genestats.core.arguments import converted, public
from genestats.core.checks import Array, as_floats, check_columns, check_unique, listing, reject
from genestats.core.errors import InputError
from genestats.core.findings import Findings
from genestats.core.results import Container

ONE_LIBRARY = "library"
_LIBRARY_COLUMNS = ("library", "library_id", "pool", "pool_id")
_CHECK_BLOCK = 1 << 20


class CountMatrix(Container):
    """Counts of droplets or cells.

    Attributes
    ----------
    counts
        Cells by genes, as a CSR array.
    cells
        Annotations, indexed by barcode. A ``library`` column, if there is one, says which cells
        share their ambient RNA.
    genes
        The gene names, each once.
    totals
        UMIs per cell before any correction. They may count genes that are not listed; by default
        they are the row sums.
    corrected
        Whether ambient counts have been removed, which leaves fractions.
    """

    counts: Any
    cells: pd.DataFrame
    genes: pd.Index
    totals: Array = field(default=cast(Any, None))
    corrected: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        counts = sparse.csr_array(self.counts)
        genes = check_unique(self.genes, "Gene names")
        remedy = "read each library apart, and join them with combine_libraries"
        check_unique(self.cells.index, "Barcodes", remedy)
        if counts.shape != (len(self.cells), len(genes)):
            raise InputError(
                f"counts must be cells by genes, {len(self.cells)} x {len(genes)}, "
                f"not {counts.shape}. 10x and R store the transpose."
            )
        if 0 in counts.shape:
            cause = "cells" if len(genes) else "genes: a filter on feature type may have taken all"
            raise InputError(f"The count matrix has no {cause}.")
        if not self.corrected:
            _check_raw(counts, self.cells.index, genes)
        counts = counts.astype(np.float64 if self.corrected else np.float32, copy=False)
        if not counts.has_canonical_format:
            counts = counts.copy()
            counts.sum_duplicates()
        sums = counts.sum(axis=1).astype(float)
        totals = (
            sums
            if self.totals is None
            else as_floats(align(self.totals, self.cells.index, "totals"), "totals", ndim=1)
        )
        rule = "a cell's total cannot be below the sum of its genes"
        reject(totals < sums * (1 - 1e-6), pd.Series(totals, self.cells.index), "totals", rule)
        for name, value in (("counts", counts), ("genes", genes), ("totals", totals)):
            object.__setattr__(self, name, value)

    @property
    def libraries(self) -> pd.Series:
        """The library of each cell, from a column named library or pool."""
        for name in _LIBRARY_COLUMNS:
            if name in self.cells:
                return self.labels(name).rename("library")
        return pd.Series(ONE_LIBRARY, self.cells.index, dtype=object, name="library")

    def labels(self, labels: Any, name: str = "labels", *, missing: bool = False) -> pd.Series:
        """Return a value per cell, from a column of `cells`, a Series by barcode or an array.

        A cell without one is an error, unless `missing`.
        """
        if isinstance(labels, str):
            check_columns(self.cells, [labels], "The cell annotation")
            labels, name = self.cells[labels], labels
        series = align_series(labels, self.cells.index, name)
        series = series.astype(series.to_numpy().dtype)
        reject(
            series.isna() & (not missing),
            series,
            name,
            "every cell needs one; leave the others out",
        )
        return series

    def columns(self, genes: Iterable[str] | str) -> Array:
        """Return the column numbers of these genes."""
        names = pd.Index([genes] if isinstance(genes, str) else list(genes))
        positions = self.genes.get_indexer(names)
        if (positions < 0).any():
            raise InputError(
                f"The counts have no gene {listing(names[positions < 0])}; "
                f"their genes are {listing(self.genes, 8)}."
            )
        return positions

    def select(self, cells: Any) -> "CountMatrix":
        """Return the cells where a mask is true, or those with the given barcodes."""
        if np.asarray(cells).dtype == bool:
            rows = np.flatnonzero(self.labels(cells, "cells"))
        else:
            rows = self.cells.index.get_indexer(wanted := pd.Index(cells))
            if (rows < 0).any():
                raise InputError(f"The counts have no barcode {listing(wanted[rows < 0])}.")
        return replace(
            self, counts=self.counts[rows], cells=self.cells.iloc[rows], totals=self.totals[rows]
        )

    def annotate(self, **columns: Any) -> "CountMatrix":
        """Return the matrix with more cell annotations, such as ``donor=`` or ``library=``."""
        values = {name: self.labels(column, name) for name, column in columns.items()}
        return replace(self, cells=self.cells.assign(**values))

    def to_frame(self, genes: Iterable[str] | None = None) -> pd.DataFrame:
        """Return the counts of some genes, or of all, as a dense frame."""
        chosen = slice(None) if genes is None else self.columns(genes)
        dense = self.counts[:, chosen].toarray().astype(float)
        return pd.DataFrame(dense, self.cells.index, self.genes[chosen])

    def require_raw(self, purpose: str) -> None:
        """Refuse counts that are already corrected."""
        if self.corrected:
            raise InputError(f"{purpose} needs raw counts, and these are already corrected.")


@public
def combine_libraries(libraries: Mapping[str, CountMatrix]) -> CountMatrix:
    """Stack libraries with the same genes. Barcodes become ``library:barcode``.

    Returns
    -------
    CountMatrix
        All the cells, each with its ``library``.
    """
    if not libraries:
        raise InputError("libraries is empty: pass {name: counts} for each library.")
    libraries = {name: converted(part, (CountMatrix,)) for name, part in libraries.items()}
    parts = list(libraries.values())
    genes = parts[0].genes
    for name, part in libraries.items():
        if len(differing := genes.symmetric_difference(part.genes)):
            raise InputError(
                f"Library '{name}' differs from the first in the genes {listing(differing)}: "
                "count all libraries against one reference."
            )
        if part.corrected != parts[0].corrected:
            raise InputError(f"Library '{name}' and the first are not both raw or both corrected.")
    cells = [
        part.cells.assign(library=name).set_axis(f"{name}:" + part.cells.index.astype(str))
        for name, part in libraries.items()
    ]
    return CountMatrix(
        counts=sparse.vstack([part.counts[:, part.columns(genes)] for part in parts]),
        cells=pd.concat(cells),
        genes=genes,
        totals=np.concatenate([part.totals for part in parts]),
        corrected=parts[0].corrected,
        findings=Findings(finding for part in parts for finding in part.findings),
    )


def sum_rows(counts: Any, codes: Array, n_groups: int) -> Array:
    """Return the dense column sums of each group of rows; a code of -1 leaves the row out."""
    sums = np.zeros((n_groups, counts.shape[1]))
    add_rows(counts.indptr, counts.indices, counts.data, codes.astype(np.int64), sums)
    return sums


def _check_raw(counts: Any, barcodes: pd.Index, genes: pd.Index) -> None:
    for start in range(0, counts.nnz, _CHECK_BLOCK):
        data = counts.data[start : start + _CHECK_BLOCK]
        for bad, problem in (
            (~np.isfinite(data), "is missing; write 0 for no molecules"),
            (data < 0, "is negative, as in scaled data; pass raw UMI counts"),
            (
                data != np.rint(data),
                "is not a whole number, as in normalised or corrected data; pass raw UMI counts "
                "(in AnnData, often layer='counts')",
            ),
        ):
            if bad.any():
                at = start + int(bad.argmax())
                barcode = barcodes[np.searchsorted(counts.indptr, at, side="right") - 1]
                raise InputError(
                    f"The count {counts.data[at]:.6g} of '{genes[counts.indices[at]]}' "
                    f"in '{barcode}' {problem}."
                )
