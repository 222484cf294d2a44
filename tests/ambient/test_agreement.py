"""Against SoupX and decontx-scanpy, on their authors' data."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from genestats import ambient
from genestats.io import read_table


@pytest.fixture(scope="module")
def folder(reference):
    return reference / "singlecell"


@pytest.fixture(scope="module")
def expected(folder):
    return lambda name: pd.read_csv(folder / "expected" / f"{name}.tsv.gz", sep="\t", index_col=0)


@pytest.fixture(scope="module")
def scalars(folder):
    return json.loads((folder / "expected.json").read_text())["pbmc4k"]


@pytest.fixture(scope="module")
def pbmc(folder):
    pytest.importorskip("h5py")
    soup, clusters = (
        pd.read_csv(folder / "pbmc4k" / f"{name}.tsv.gz", sep="\t", index_col=0)
        for name in ("soup_counts", "clusters")
    )
    cells = ambient.read_counts(folder / "pbmc4k" / "filtered_feature_bc_matrix.h5")
    return cells.annotate(cluster=clusters["cluster"]), ambient.AmbientProfile(
        counts=soup["counts"]
    )


def entries(matrix, table):
    return matrix.counts[
        matrix.cells.index.get_indexer(table["barcode"]), matrix.columns(table.index)
    ]


@pytest.mark.parametrize("level", ["clusters", "cells"])
def test_toy_profile_and_subtraction(folder, expected, level):
    profile = ambient.estimate_profile(ambient.read_counts(folder / "toy" / "raw_gene_bc_matrices"))
    assert_allclose(profile.fractions.iloc[0], expected("toy.soup_profile")["est"], rtol=1e-9)
    cells = ambient.read_counts(folder / "toy" / "filtered_gene_bc_matrices" / "GRCh38")
    labels = read_table(folder / "toy" / "metaData.tsv").frame.set_index("column_1")["res.1"]
    labels = labels[cells.cells.index.str.removesuffix("-1")].to_numpy()
    corrected = ambient.correct_counts(
        cells, profile, 0.1, clusters=labels if level == "clusters" else None
    )
    table = expected("toy.adjusted")
    assert_allclose(entries(corrected, table), table[f"subtraction_{level}"], atol=1e-9)


@pytest.mark.parametrize("level", ["clusters", "cells"])
def test_marker_estimate(pbmc, expected, scalars, level):
    genes, theirs = scalars["marker"]["genes"], scalars["marker"][level]
    use = ambient.find_non_expressing(
        *pbmc, genes, clusters="cluster" if level == "clusters" else None
    )
    assert (use == expected("pbmc4k.soupx_cells")[f"ig_nonexpressing_{level}"].astype(bool)).all()
    fit = ambient.contamination_from_markers(*pbmc, genes, use=use, poisson_only=True)
    assert fit.estimate.item() == pytest.approx(theirs["rho"], rel=1e-8)
    assert_allclose(fit.conf_int().iloc[0], [theirs["low"], theirs["high"]], rtol=1e-4)


def test_automatic_estimate(pbmc, expected, scalars):
    fit = ambient.contamination_from_clusters(*pbmc, "cluster")
    assert fit.estimate.item() == pytest.approx(scalars["autoEstCont"]["rho"])
    assert set(fit.markers) == set(expected("pbmc4k.auto_estimates").index)
    assert fit.by_marker["n_clusters"].sum() == scalars["autoEstCont"]["n_estimates"]
    assert_allclose(
        fit._density.iloc[:, 0], expected("pbmc4k.auto_posterior")["density"], atol=1e-9
    )


def test_clustered_subtraction(pbmc, expected):
    corrected = ambient.correct_counts(*pbmc, 0.062, clusters="cluster")
    table, genes = expected("pbmc4k.soupx_entries"), expected("pbmc4k.soupx_genes")
    assert_allclose(entries(corrected, table), table["subtraction_clusters"], atol=1e-9)
    totals = corrected.counts.sum(axis=0)[corrected.columns(genes.index)]
    assert_allclose(totals, genes["subtraction_clusters"], atol=1e-6)


def test_mixture_with_a_fixed_prior(pbmc, expected):
    theirs = expected("pbmc4k.decontx_cells")
    options = {"prior": (10, 10), "tolerance": 0, "max_iterations": 20}
    fit = ambient.contamination_from_mixture(
        pbmc[0], "cluster", start=1 - theirs["theta0"], **options
    )
    assert_allclose(fit.estimate, theirs["fixed_delta"], atol=1e-12)
    assert_allclose(
        fit.corrected.counts.sum(axis=1), theirs["fixed_delta_native_total"], rtol=1e-11
    )
    assert fit.status == "not_converged"


@pytest.mark.parametrize("column", ["default", "background"])
def test_mixture_to_convergence(pbmc, expected, column):
    theirs = expected("pbmc4k.decontx_cells")
    profile = pbmc[1] if column == "background" else None
    fit = ambient.contamination_from_mixture(
        pbmc[0], "cluster", profile=profile, start=1 - theirs["theta0"]
    )
    assert fit.status == "ok"
    assert np.abs(fit.estimate - theirs[column]).max() < 1e-3
