import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

from genestats import ambient
from genestats.core import FileFormatError, InputError

TABLE = pd.DataFrame({"A": [1, 0, 2], "B": [0, 5, 7]}, pd.Index(["x", "y", "z"], name="barcode"))


def write_10x(folder, types):
    mmwrite(folder / "matrix.mtx", sparse.coo_array(TABLE[["A", "B", "A"]].T.to_numpy()))
    (folder / "barcodes.tsv").write_text("x\r\ny\r\nz\r\n")
    rows = [
        f"E{i}\t{name}\t{kind}\n" for i, (name, kind) in enumerate(zip("ABA", types, strict=True))
    ]
    (folder / "features.tsv.gz").write_bytes(gzip.compress("".join(rows).encode()))
    return folder


def test_10x_folder(tmp_path):
    cells = ambient.read_counts(write_10x(tmp_path, ["Gene Expression"] * 3))
    assert list(cells.genes) == ["A", "B", "A_E2"]
    assert (cells.to_frame(["A", "B"]) == TABLE).all(axis=None)
    cells = ambient.read_counts(write_10x(tmp_path, ["Gene Expression"] * 2 + ["Antibody Capture"]))
    assert list(cells.genes) == ["A", "B"] and "other_features" in cells.findings
    with pytest.raises(InputError, match="no features of type 'Gene Expression', only 'Peaks'"):
        ambient.read_counts(write_10x(tmp_path, ["Peaks"] * 3))
    (tmp_path / "barcodes.tsv").write_text("x\ny\n")
    with pytest.raises(FileFormatError, match="files of one run"):
        ambient.read_counts(tmp_path)


def test_tables_either_way_round(tmp_path):
    TABLE.assign(donor=["007", "7", "7"]).to_csv(tmp_path / "cells.csv")
    TABLE.T.rename_axis("gene").to_csv(tmp_path / "genes.csv")
    for source in (tmp_path / "cells.csv", tmp_path / "genes.csv", TABLE.rename_axis(None)):
        assert (ambient.read_counts(source).to_frame() == TABLE).all(axis=None)
    assert list(ambient.read_counts(tmp_path / "cells.csv").cells["donor"]) == ["007", "7", "7"]


def test_anndata_prefers_the_counts_layer(tmp_path):
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(np.log1p(TABLE))
    with pytest.raises(InputError, match="normalised.*layer='counts'"):
        ambient.read_counts(data)
    data.layers["counts"] = sparse.csc_matrix(TABLE.to_numpy())
    data.write_h5ad(tmp_path / "cells.h5ad")
    cells = ambient.read_counts(tmp_path / "cells.h5ad")
    assert sparse.issparse(cells.counts) and (cells.to_frame() == TABLE).all(axis=None)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE - 1, "-1 of 'B' in 'x' is negative"),
        (TABLE / 2, "0.5 of 'A' in 'x' is not a whole number"),
        (TABLE.set_axis(["x", "x", "z"]), "Barcodes repeat: 'x'"),
        (TABLE.assign(total_umi=3), "cannot be below the sum"),
        (TABLE.assign(A=["1", "o", "2"]), "'o' is not a number"),
        (TABLE[[]].assign(note="a"), "no genes"),
    ],
)
def test_bad_counts(table, message):
    with pytest.raises(InputError, match=message):
        ambient.read_counts(table)


@pytest.mark.parametrize("header", ["barcode,total_umi,HBB", "gene,x,y"])
def test_a_table_without_rows_is_refused(tmp_path, header):
    (tmp_path / "cells.csv").write_text(header + "\n")
    with pytest.raises(FileFormatError, match="cells.csv has a header but no rows"):
        ambient.read_counts(tmp_path / "cells.csv")
