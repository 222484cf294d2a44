"""The cells and the empty droplets of one run or several, with the cells' labels."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.ambient.data.counts import CountMatrix, combine_libraries
from genestats.ambient.read.counts import ROLES, read_counts
from genestats.core.arguments import public
from genestats.core.checks import check_unique, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.io import Role, read_table
from genestats.io.roles import binds, match_roles

_LABELS = (
    Role(
        "donor", "text", ["donor_id", "individual", "individual_id"], required=False, missing=True
    ),
    Role(
        "cell_type", "text", ["celltype", "cell_label", "annotation"], required=False, missing=True
    ),
    Role("library", "text", ["library_id", "pool", "pool_id"], required=False),
)
_BARCODE = replace(ROLES[0], synonyms=[*ROLES[0].synonyms, "column_1"])
_FEWEST_EMPTY = 10


class Droplets(NamedTuple):
    """The cells, and the empty droplets if the files have any."""

    cells: CountMatrix
    empty: CountMatrix | None


@public
@binds(_BARCODE, *_LABELS)
def read_droplets(
    source: Any,
    labels: Any = None,
    *,
    max_umis: float = 100,
    layer: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Droplets:
    """Read the cells and the empty droplets of a study.

    Parameters
    ----------
    source
        Anything that `read_counts` takes, or a Cell Ranger ``outs`` folder with its raw and
        filtered matrices; or ``{pool: source}`` for several runs.
    labels
        A table with a row per cell: barcode, and any of donor, cell_type and pool. Only its cells
        are kept. Without it, the cells are those of the filtered matrix, or else the droplets that
        are not empty.
    max_umis
        Droplets with fewer UMIs than this are empty.
    layer
        As for `read_counts`.
    columns
        ``{role: name}`` for barcode, donor, cell_type and library, in `labels` or in an AnnData.

    Returns
    -------
    cells, empty
        With the pool in the column ``library``. Barcodes of several runs become ``pool:barcode``.
    """
    several = isinstance(source, Mapping)
    if several and not source:
        raise InputError("source is empty: pass {pool: path} for each run.")
    runs = source if several else {"": source}
    table = None if labels is None else read_table(labels).bind(_BARCODE, *_LABELS, columns=columns)
    cells, empty = {}, {}
    for pool, run in runs.items():
        own = None if table is None else _labels_of(table.frame, str(pool), len(runs))
        cells[pool], empty[pool] = _read_run(run, own, max_umis, layer, columns or {})
    if (lacking := [pool for pool in runs if empty[pool] is None]) and len(lacking) < len(runs):
        raise InputError(f"The pools {listing(lacking)} have no empty droplets: give raw matrices.")
    if not several:
        return Droplets(cells[""], empty[""])
    return Droplets(combine_libraries(cells), None if lacking else combine_libraries(empty))


def _labels_of(labels: pd.DataFrame, pool: str, n_pools: int) -> pd.DataFrame:
    """Return one run's rows, by barcode."""
    if pool and "library" in labels:
        labels = labels[labels["library"] == pool]
    elif n_pools > 1:
        labels = labels[labels["barcode"].str.startswith(f"{pool}:")]
    if labels.empty:
        raise InputError(f"labels has no cell of the pool '{pool}': it needs a column of pools.")
    barcodes = labels["barcode"].str.removeprefix(f"{pool}:")
    return labels.drop(columns="barcode").set_axis(check_unique(barcodes, "The labels' barcodes"))


def _read_run(
    source: Any, labels: Any, max_umis: float, layer: str | None, columns: Mapping[str, str]
) -> tuple[CountMatrix, Any]:
    raw, filtered = _matrices(source)
    droplets = raw if isinstance(raw, CountMatrix) else read_counts(raw, layer=layer)
    if labels is None:
        droplets = _with_roles(droplets, columns)
    is_empty = (droplets.totals > 0) & (droplets.totals < max_umis)
    if labels is not None:
        cells = _labelled(droplets, labels)
    elif filtered is not None:
        cells = read_counts(filtered)
    else:
        named = droplets.cells.reindex(columns=["donor", "cell_type"]).notna().any(axis=1)
        is_cell = named.to_numpy() if named.any() else droplets.totals >= max_umis
        if not is_cell.any():
            raise InputError(f"No droplet has {max_umis} UMIs or more: lower max_umis.")
        cells = droplets.select(is_cell)
    is_empty &= ~droplets.cells.index.isin(cells.cells.index)
    if is_empty.sum() < _FEWEST_EMPTY:
        return cells, None
    return cells, droplets.select(is_empty)


def _matrices(source: Any) -> tuple[Any, Path | None]:
    """Return the raw and the filtered matrix of a Cell Ranger folder, or the source alone."""
    if not (isinstance(source, str | os.PathLike) and Path(source).is_dir()):
        return source, None

    def find(kind: str) -> Path | None:
        patterns = (f"{folder}{kind}_*_bc_matri*" for folder in ("", "outs/"))
        return min((path for each in patterns for path in Path(source).glob(each)), default=None)

    raw, filtered = find("raw"), find("filtered")
    return (raw, filtered) if raw else (filtered or source, None)


def _with_roles(droplets: CountMatrix, columns: Mapping[str, str]) -> CountMatrix:
    if droplets.cells.columns.empty and not columns:
        return droplets
    bound, findings = match_roles(droplets.cells, _LABELS, columns, "The cell annotation")
    annotation = droplets.cells.assign(**{role: droplets.cells[c] for role, c in bound.items()})
    return replace(droplets, cells=annotation, findings=droplets.findings + findings)


def _labelled(droplets: CountMatrix, labels: pd.DataFrame) -> CountMatrix:
    known = labels.index.isin(droplets.cells.index)
    if known.mean() < 0.5:
        raise InputError(
            f"The counts lack the barcodes {listing(labels.index[~known], 3)} of labels; theirs "
            f"look like {listing(droplets.cells.index[:2])}."
        )
    cells = droplets.select(labels.index[known])
    findings = cells.findings
    if n := int(np.sum(~known)):
        message = f"Left out {counted(n, 'labelled cell')} that the counts lack."
        findings += [notice("labels_without_counts", message, "dropped", doubtful=True, n=n)]
    return replace(
        cells, cells=cells.cells.assign(**dict(labels[known].items())), findings=findings
    )
