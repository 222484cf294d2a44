"""Against known truths, and nnls, maftools, glmmTMB and PyClone-VI, on real data."""

import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.calibration.mixtures import real_mixtures, rmse
from genestats import mixtures
from genestats.mixtures.subclones import grid_logliks

pytestmark = pytest.mark.filterwarnings("ignore::genestats.core.GenestatsWarning")


@pytest.fixture(scope="module")
def table(reference):
    return lambda name, **more: pd.read_csv(reference / f"mixtures/{name}.tsv.gz", sep="\t", **more)


@pytest.fixture(scope="module")
def expected(reference):
    return json.loads((reference / "mixtures/expected.json").read_text())


@pytest.mark.parametrize(
    ("name", "best_peer"),
    [("rat_600", 0.0565), ("rat_4000", 0.0521), ("pbmc", 0.0216), ("titration", 0.139)],
)
def test_shares(table, name, best_peer):
    """On the titration that is the best constrained fit; RPC, with its intercept, reaches 0.125."""
    mixed, reference, truth = real_mixtures()[name]
    theirs = table("fractions").query("dataset == @name and method == 'nnls'")
    ours = mixtures.deconvolve(mixed, reference, method="least_squares", n_markers=None).to_frame()[
        "estimate"
    ]
    assert_allclose(
        ours[list(zip(theirs["sample"], theirs["component"], strict=True))],
        theirs["fraction"],
        atol=1e-8,
    )
    assert rmse(mixtures.deconvolve(mixed, reference), truth) < best_peer


def test_exposures_are_the_likelihoods_maximum(table):
    counts, known = (table(name, index_col=0) for name in ("sbs96_breast21", "signatures_pcawg_sa"))
    full = mixtures.fit_signatures(counts, known, penalty=0).estimate
    slopes = (
        counts / (known @ full.T)
    ).T @ known  # 1 for a signature that is in, and less for the rest
    assert slopes.max().max() < 1.001
    assert_allclose(slopes.to_numpy()[full > 0], 1, atol=1e-3)
    sparse = mixtures.fit_signatures(counts, known)
    assert_allclose(sparse.estimate.sum(axis=1), counts.sum(), rtol=1e-3)
    assert (sparse.estimate > 0).sum().sum() < (full > 0).sum().sum() / 2
    assert sparse.samples["cosine"].mean() > 0.98


def test_kataegis(reference, expected):
    loci = mixtures.find_kataegis(reference / "mixtures/snv_positions.tsv.gz").loci.to_dict(
        "records"
    )
    assert all(locus in loci for locus in expected["kataegis"])
    assert len(loci) == 22  # maftools misses two, since its window grows to 7


def test_allelic_pvalues(table, expected):
    rho = expected["allelic"]["gtex_muscle"]["rho"]
    found = mixtures.allelic_expression(
        table("ase_gtex_muscle"), overdispersion=rho, reference_fraction=0.5
    )
    theirs = table("allelic_pvalues").query("dataset == 'gtex_muscle'")
    shallow = (found.sites["depth"] <= 2000).to_numpy()  # deeper sites get a beta approximation
    assert_allclose(found.sites["pvalue"][shallow], theirs["p_beta_binomial"][shallow], rtol=1e-6)


def test_clones(table):
    from sklearn.metrics import adjusted_rand_score

    data, theirs = table("clones_tracerx"), table("clones_loglik")
    rows = theirs.merge(data).rename(
        columns={"ref_counts": "ref_count", "alt_counts": "alt_count", "tumour_content": "purity"}
    )
    assert_allclose(grid_logliks(rows, 200)[:, [0, 10, 50, 99]], rows.filter(like="ll_"), atol=1e-9)
    labels = table("clones_pyclone_vi", index_col="mutation_id")["cluster_id"]
    found = mixtures.cluster_clones(data[data["mutation_id"].isin(labels.index)]).mutations
    assert adjusted_rand_score(labels, found["clone"][labels.index]) > 0.95
