"""From files of single cells to eGenes."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import io as matrix_market
from scipy import sparse

from genestats import ambient, eqtl
from genestats.core import GenestatsWarning, InputError


@pytest.fixture(scope="module")
def study():
    return eqtl.simulate_cells(n_genes=60)


@pytest.fixture
def adata(study):
    anndata, parts = pytest.importorskip("anndata"), (study.cells, study.empty)
    obs = pd.concat([part.cells for part in parts]).rename(columns={"donor": "individual"})
    counts = sparse.csr_matrix(sparse.vstack([part.counts for part in parts]))
    return anndata.AnnData(counts, obs, pd.DataFrame(index=study.genes.index.rename(None)))


def test_effects_stay_in_their_own_cell_type(study):
    result = eqtl.scan_cells(*study[:3], empty=study.empty, n_permutations=100)
    assert_allclose(result.ambient.contamination.estimate, [0.05, 0.1, 0.2], rtol=0.25)
    found = result.egenes(0.001)
    assert sorted(found.index) == [("T", f"gene{k}") for k in range(1, 7)]
    assert found["estimate"].mean() == pytest.approx(0.7, abs=0.06)
    assert "pools_adjusted" in result.findings


def test_the_command_from_cell_ranger_folders(study, tmp_path, cli):
    for pool, cells in study.cells.cells.groupby("pool"):
        parts = study.cells.select(cells.index), study.empty.select(study.empty.libraries == pool)
        (folder := tmp_path / pool / "outs" / "raw_feature_bc_matrix").mkdir(parents=True)
        matrix_market.mmwrite(folder / "matrix.mtx", sparse.vstack([p.counts for p in parts]).T)
        (folder / "barcodes.tsv").write_text("\n".join(b for p in parts for b in p.cells.index))
        (folder / "features.tsv").write_text("\n".join(f"E{g}\t{g}" for g in study.genes.index))
    study.cells.cells.to_csv(tmp_path / "labels.csv")
    study.genotypes.write_plink(tmp_path / "g")
    line = '1\tx\tgene\t{1}\t9999999999\t.\t+\t.\tgene_id "E{0}.4"; gene_name "{0}";\n'
    places = study.genes["position_bp"][:10].items()
    (tmp_path / "genes.gtf").write_text("".join(line.format(*place) for place in places))
    runs = [f"pool{k}={tmp_path / f'pool{k}'}" for k in (1, 2, 3)]
    files = {"labels": "labels.csv", "genotypes": "g.bed", "genes": "genes.gtf", "plot": "p.png"}
    files |= {"sumstats": "tests", "credible-sets": "sets.tsv", "signals": "signals.tsv"}
    run = cli("eqtl", "cells", *runs, *(f"--{k}={tmp_path / v}" for k, v in files.items()))
    genes = pd.read_table(io.StringIO(run.out), index_col=[0, 1])
    assert run.status == 0 and "Left out 50 genes without a position" in run.err
    assert (genes.loc["T", "qvalue"][:6] < 0.01).all()
    sets = pd.read_table(tmp_path / "sets.tsv").query("cell_type == 'T'")
    assert set(study.genes["causal_variant"][:6]) <= set(sets["variant_id"])
    assert len(pd.read_parquet(tmp_path / "tests" / "T.parquet")) == 200


@pytest.mark.parametrize("form", ["object", "h5ad", "backed", "zarr"])
def test_anndata_is_taken_wherever_counts_are(study, adata, tmp_path, form):
    import anndata

    source = adata
    if form == "zarr":
        adata.write_zarr(source := tmp_path / "cells.zarr")
    elif form != "object":
        adata.write_h5ad(source := tmp_path / "cells.h5ad")
        source = anndata.read_h5ad(source, backed="r") if form == "backed" else source
    right = ambient.estimate_profile(study.empty).fractions
    assert_allclose(ambient.estimate_profile(source).fractions, right)


def test_results_go_back_into_anndata(study, adata, tmp_path, cli):
    import anndata

    adata.write_h5ad(tmp_path / "in.h5ad")
    run = cli("ambient", tmp_path / "in.h5ad", "--anndata", tmp_path / "out.h5ad")
    shares = pd.read_table(io.StringIO(run.out), index_col=0)["estimate"]
    out, n = anndata.read_h5ad(tmp_path / "out.h5ad"), len(study.cells.cells)
    assert (out.X != adata.X).nnz == 0 and out.obs["contamination"][n:].isna().all()
    left = np.ravel(out.layers["ambient_corrected"][:n].sum(axis=1)) / study.cells.totals
    assert 1 - left.mean() == pytest.approx(shares.mean(), rel=0.02)
    assert out.varm["ambient_profile"].columns.tolist() == shares.index.tolist()


def test_what_is_missing_is_named(study):
    with pytest.warns(GenestatsWarning, match="no empty droplets"):
        ambient.fit(study.cells, clusters="cell_type")
    with pytest.raises(InputError, match="needs markers="):
        ambient.fit(study.cells, study.empty)
    with pytest.raises(InputError, match="lack the barcodes 'AAAC-1'"):
        ambient.read_droplets(study.cells, pd.DataFrame({"barcode": ["AAAC-1"], "donor": "a"}))
    with pytest.raises(InputError, match="no position for any.*'gene1'"):
        eqtl.scan_cells(*study[:2], study.genes.rename(str.upper), model_ambient=False)


def test_gene_starts_follow_the_strand(tmp_path):
    (tmp_path / "g.bed").write_text("chr1\t99\t500\tA\t0\t+\nchr2\t99\t500\tB\t0\t-\n")
    assert eqtl.read_genes(tmp_path / "g.bed")["position_bp"].to_dict() == {"A": 100, "B": 500}
