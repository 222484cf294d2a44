"""Readers of 10x folders, 10x HDF5, AnnData and plain tables."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.ambient.data.counts import CountMatrix
from genestats.core.arguments import converts_to, public
from genestats.core.checks import Array, check_choice, counted, listing
from genestats.core.errors import FileFormatError, InputError
from genestats.core.extras import require
from genestats.core.findings import Finding, Findings, notice
from genestats.io import Role, read_table
from genestats.io.roles import binds, name_key
from genestats.io.table import require_rows
from genestats.io.text import existing_file, open_bytes, read_text

ROLES = (
    Role("barcode", "text", ["cell_id", "cell", "cell_barcode", "droplet", "droplet_id", "id"]),
    Role(
        "total_umi",
        "count",
        ["total_umis", "total_counts", "n_umi", "n_umis", "nCount_RNA", "library_size", "total"],
        required=False,
    ),
    Role("donor", "text", ["donor_id", "individual", "individual_id"], required=False),
    Role("library", "text", ["library_id"], required=False),
    Role("cluster", "text", ["cluster_id", "leiden", "louvain", "seurat_clusters"], required=False),
)
_GENE_HEADERS = {"gene", "genes", "geneid", "genename", "symbol", "genesymbol", "feature"}
_BARCODE = re.compile(r"[ACGT]{12,}")
_EXPRESSION = "Gene Expression"


@public
@binds(*ROLES)
def read_counts(
    source: Any,
    *,
    layer: str | None = None,
    genes: Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
) -> CountMatrix:
    """Read raw UMI counts.

    Parameters
    ----------
    source
        A 10x folder or ``.h5`` file, an AnnData or its ``.h5ad`` or Zarr store, or a table. A table
        has a row per cell, or a row per gene if its first column is headed "gene". Of 10x
        features, only gene expression is kept, and a repeated symbol gets its id appended.
    layer
        AnnData's layer. By default "counts" if there is one, and otherwise X.
    genes
        A table's gene columns. By default all numeric columns without a role.
    columns
        A table's columns for the roles barcode, total_umi, donor, library and cluster.

    Returns
    -------
    CountMatrix
        Cells by genes, with each cell's annotations and total.

    Examples
    --------
    >>> table = pd.DataFrame({"barcode": ["a", "b"], "total_umi": [90, 80], "HBB": [3, 0]})
    >>> read_counts(table).totals
    array([90., 80.])
    """
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    suffix = path.suffix.lower() if path else ""
    is_anndata = is_anndata_file(path) if path else hasattr(source, "obs_names")
    is_10x = path is not None and (path.is_dir() or suffix in (".h5", ".hdf5"))
    if layer is not None and not is_anndata:
        raise InputError("layer= applies to AnnData only.")
    if (genes is not None or columns) and (is_anndata or is_10x):
        raise InputError("genes= and columns= apply to plain tables only.")
    if is_anndata:
        return _from_anndata(read_anndata(path) if path else source, layer)
    if path and is_10x:
        return _from_10x(*(_read_folder(path) if path.is_dir() else _read_h5(path)), path)
    return _from_table(source, genes, columns)


def _from_table(
    source: Any, genes: Sequence[str] | None, columns: Mapping[str, str] | None
) -> CountMatrix:
    if isinstance(source, pd.DataFrame) and source.index.dtype.kind == "O":
        source = source.rename_axis(source.index.name or "barcode")
    table = read_table(source, counts=True)
    require_rows(table)
    first = table.frame.columns[0]
    barcodes = [name for name in table.frame if _BARCODE.search(name)]
    if name_key(first) in _GENE_HEADERS or len(barcodes) > len(table.frame.columns[1:]) / 2:
        message = f"{table.source} has genes in its rows, so its columns are the cells."
        findings = table.findings + [notice("transposed", message, "converted")]
        cells = barcodes or [n for n in table.frame.columns[1:] if name_key(n) not in _GENE_HEADERS]
        by_cell = {name: table.numbers(name) for name in cells}
        table = read_table(
            pd.DataFrame(by_cell).set_axis(table.text(first).tolist()).T.rename_axis("barcode")
        )
        table = replace(table, findings=findings)
    elif first == "column_1":
        columns = {"barcode": first, **(columns or {})}
    table = table.bind(*ROLES, columns=columns)
    frame = table.frame.set_index("barcode")
    if genes is None:
        others = frame.columns.difference([role.name for role in ROLES], sort=False)
        mostly_numbers = frame[others].apply(pd.to_numeric, errors="coerce").notna().mean() > 0.5
        genes = list(others[mostly_numbers.to_numpy(bool)])
    values = np.array([table.numbers(gene) for gene in genes], float).reshape(-1, len(frame)).T
    return CountMatrix(
        counts=values,
        cells=frame.drop(columns=[*genes, "total_umi"], errors="ignore"),
        genes=pd.Index(genes),
        totals=frame.get("total_umi"),
        findings=table.findings,
    )


@converts_to(CountMatrix)
def _as_counts(value: Any) -> Any:
    """Let every function that takes a `CountMatrix` take an AnnData or a path."""
    readable = hasattr(value, "obs_names") or isinstance(value, str | os.PathLike)
    return read_counts(value) if readable else value


def is_anndata_file(path: Path) -> bool:
    """Say whether a path is an ``.h5ad`` or a Zarr store."""
    return path.suffix.lower() in (".h5ad", ".zarr") or (path / "obs").is_dir()


def read_anndata(path: Path) -> Any:
    """Read an ``.h5ad`` or a Zarr store."""
    anndata = require("anndata", f"Reading {path.name}")
    try:
        if path.is_dir():
            require("zarr", f"Reading {path.name}")
            return anndata.read_zarr(path)
        return anndata.read_h5ad(existing_file(path))
    except FileFormatError:
        raise
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise FileFormatError(f"{path} is not a readable AnnData file ({error}).") from None


def _from_anndata(data: Any, layer: str | None) -> CountMatrix:
    findings = []
    if layer is None and "counts" in data.layers:
        layer = "counts"
        findings.append(notice("layer_inferred", "Read the layer 'counts', not X.", "inferred"))
    matrix = data.X if layer is None else data.layers[check_choice(layer, data.layers, "layer")]
    if matrix is None:
        raise InputError(f"The AnnData has no X: pass layer=, one of {listing(data.layers)}.")
    if hasattr(matrix, "to_memory") or hasattr(matrix, "compute"):  # backed, or a Dask array
        matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix.compute()
    matrix, genes = matrix if sparse.issparse(matrix) else np.asarray(matrix), data.var_names
    if kind := next((name for name in ("feature_types", "feature_type") if name in data.var), None):
        types = data.var[kind].astype(str)
        # Other files use this column for a gene's biotype, and then never say "Gene Expression".
        if (types == _EXPRESSION).any() and not (
            is_gene := _genes(types, "The AnnData", findings)
        ).all():
            matrix, genes = sparse.csr_array(matrix[:])[:, is_gene], genes[is_gene]
    return CountMatrix(
        counts=matrix,
        cells=data.obs.to_memory() if hasattr(data.obs, "to_memory") else data.obs.copy(),
        genes=genes,
        findings=Findings(findings),
    )


def _read_folder(folder: Path) -> tuple[Any, list[str], pd.DataFrame]:
    from scipy.io import mmread

    matrices = sorted(folder.glob("*matrix.mtx*")) or sorted(folder.glob("*/*matrix.mtx*"))
    if len({path.parent / path.name.removesuffix(".gz") for path in matrices}) != 1:
        found = listing(path.relative_to(folder) for path in matrices) or "none"
        raise FileFormatError(f"{folder} must hold one matrix.mtx, and has {found}.")
    prefix = matrices[0].name.partition("matrix.mtx")[0]

    def rows(*names: str) -> list[list[str]]:
        paths = [matrices[0].with_name(f"{prefix}{n}.tsv{gz}") for n in names for gz in (".gz", "")]
        text = read_text(next(filter(Path.exists, paths), paths[0]))
        return [line.strip().split("\t") for line in text.splitlines() if line.strip()]

    with open_bytes(matrices[0]) as handle:
        content = handle.read()
    try:
        matrix = mmread(io.BytesIO(content))
    except (ValueError, OverflowError) as error:
        raise FileFormatError(f"{matrices[0]} is truncated or damaged ({error}).") from None
    features = [
        (row[0], row[min(1, len(row) - 1)], row[2] if len(row) > 2 else _EXPRESSION)
        for row in rows("features", "genes")
    ]
    barcodes = [row[0] for row in rows("barcodes")]
    return matrix.T, barcodes, pd.DataFrame(features, columns=["id", "name", "type"])


def _read_h5(path: Path) -> tuple[Any, list[str], pd.DataFrame]:
    h5py = require("h5py", f"Reading {path.name}")
    try:
        with h5py.File(existing_file(path), "r") as file:
            if "matrix" in file:
                group = file["matrix"]
                names = {"id": "features/id", "name": "features/name"}
                names["type"] = "features/feature_type"
            else:  # Cell Ranger 2 has one group per genome
                (group,) = file.values()
                names = {"id": "genes", "name": "gene_names"}
            features = pd.DataFrame({key: group[name].asstr()[:] for key, name in names.items()})
            parts = tuple(group[name][:] for name in ("data", "indices", "indptr"))
            index_type = np.int32 if len(parts[0]) < 2**31 else np.int64
            matrix = sparse.csr_array(
                (parts[0], parts[1].astype(index_type), parts[2].astype(index_type)),
                shape=tuple(group["shape"][:][::-1]),
            )
            matrix.check_format()
            barcodes = list(group["barcodes"].asstr()[:])
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise FileFormatError(f"{path} is not a 10x HDF5 file of one genome ({error}).") from None
    return (
        matrix,
        barcodes,
        features.reindex(columns=["id", "name", "type"], fill_value=_EXPRESSION),
    )


def _from_10x(matrix: Any, barcodes: list[str], features: pd.DataFrame, path: Path) -> CountMatrix:
    if matrix.shape != (len(barcodes), len(features)):
        raise FileFormatError(
            f"{path}: the matrix is {matrix.shape[1]:,} genes by {matrix.shape[0]:,} barcodes, but "
            f"{len(features):,} and {len(barcodes):,} are listed. Use the files of one run."
        )
    findings: list[Finding] = []
    if not (is_gene := _genes(features["type"], path, findings)).all():
        matrix, features = sparse.csr_array(matrix)[:, is_gene], features[is_gene]
    repeated = features["name"].duplicated()
    if repeated.any():
        message = f"Appended the id to the repeated symbols {listing(features['name'][repeated])}."
        findings.append(notice("repeated_symbols", message, "converted", n=repeated.sum()))
    return CountMatrix(
        counts=matrix,
        cells=pd.DataFrame(index=pd.Index(barcodes, name="barcode")),
        genes=pd.Index(features["name"].mask(repeated, features["name"] + "_" + features["id"])),
        findings=Findings(findings),
    )


def _genes(types: pd.Series, source: object, findings: list[Finding]) -> Array:
    """Mark the features that are genes, and report the others, such as antibodies."""
    is_gene = (types == _EXPRESSION).to_numpy()
    if not is_gene.all():
        kinds = listing(types[~is_gene].unique())
        if not is_gene.any():
            raise InputError(f"{source} has no features of type '{_EXPRESSION}', only {kinds}.")
        message = f"Left out {counted(int((~is_gene).sum()), 'feature')} of type {kinds}."
        findings.append(notice("other_features", message, "dropped"))
    return is_gene
