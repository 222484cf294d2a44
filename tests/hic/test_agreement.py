"""Against cooler, cooltools and hictkpy, on real maps."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from genestats import hic

pytest.importorskip("cooler")

VIEWS = {
    "rao2014_chr11_10kb": ("chr11", 77_390_000, 78_600_000),
    "human_chr1_10kb": ("chr1", 160_000_000, 180_000_000),
}
KERNELS = ["donut", "vertical", "horizontal", "lowleft"]
OPTIONS = {"tol": "tolerance", "max_iters": "max_iterations"}
read = cache(hic.read_contacts)


@pytest.fixture(scope="module")
def folder(reference):
    return reference / "hic"


@pytest.fixture(scope="module")
def stored(folder):
    return cache(lambda name: pd.read_csv(folder / "expected" / f"{name}.tsv.gz", sep="\t"))


@pytest.fixture(scope="module")
def scalars(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.fixture
def setting(name, folder, stored):
    weights = stored(f"{name}.weights")["default"].to_numpy()
    return read(folder / f"{name}.cool"), {"weights": weights, "regions": VIEWS.get(name)}


@pytest.mark.parametrize("name", [*VIEWS, "gm12878_2Mb_sparse", "yeast_10kb", "yeast_g1_2kb"])
def test_weights(name, folder, stored, scalars):
    for column, peer in scalars["datasets"][name]["balance"].items():
        options = {OPTIONS.get(key, key): value for key, value in peer["args"].items()}
        result = hic.balance(read(folder / f"{name}.cool"), method="plain", **options)
        assert_allclose(result.weights, stored(f"{name}.weights")[column], rtol=1e-9)
        assert (result.status == "ok") == np.all(peer["converged"])
        assert result.n_iterations == peer["iterations"]
        if result.status == "ok":
            quick = hic.balance(read(folder / f"{name}.cool"), **options)
            assert_allclose(quick.weights, result.weights, rtol=5e-3)  # where cooler stops short


@pytest.mark.parametrize("name", [*VIEWS, "yeast_10kb", "yeast_g1_2kb"])
def test_expected_by_distance(name, setting, stored):
    contacts, options = setting
    peer = stored(f"{name}.expected_cis")
    result = hic.expected_cis(contacts, smoothing="cooltools", **options)
    names = {"n_total": "n_total", "n_valid": "n_valid", "count_sum": "count.sum"}
    for ours, theirs in (names | {"mean": "balanced.avg"}).items():
        assert_allclose(result.table[ours], peer[theirs], rtol=1e-9)
    assert_allclose(result.table["smoothed"], peer["balanced.avg.smoothed"], rtol=1e-9)
    pooled = result.pooled()["smoothed"].to_numpy()[peer["dist"]]
    assert_allclose(pooled, peer["balanced.avg.smoothed.agg"], rtol=1e-9)

    default, far = hic.expected_cis(contacts, **options).table, peer["dist"] > 3
    assert_allclose(default["smoothed"][far], peer["balanced.avg.smoothed"][far], rtol=1e-9)
    assert_allclose(default["smoothed"][~far], peer["balanced.avg"][~far], rtol=1e-9)


@pytest.mark.parametrize("name", [*VIEWS, "yeast_10kb"])
def test_raw_expected(name, setting, stored):
    peer = stored(f"{name}.expected_cis_raw")
    ours = hic.expected_cis(
        setting[0], weights=None, regions=VIEWS.get(name), smoothing="cooltools"
    )
    assert_allclose(ours.table["mean"], peer["count.avg"], rtol=1e-9)
    assert_allclose(ours.table["smoothed"], peer["count.avg.smoothed"], rtol=1e-9)


@pytest.mark.parametrize("name", ["yeast_10kb"])
def test_trans_expected(name, setting, stored):
    peer, ours = (
        stored(f"{name}.expected_trans"),
        hic.expected_trans(setting[0], **setting[1]).table,
    )
    assert (ours[["region1", "region2", "n_valid"]] == peer.iloc[:, :3]).all(axis=None)
    assert_allclose(ours[["count_sum", "mean"]], peer[["count.sum", "balanced.avg"]], rtol=1e-9)


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize("background", ["distance", "smoothed", *KERNELS])
def test_observed_over_expected(name, background, setting, stored):
    peer = stored(f"{name}.pixels")
    result = hic.enrichment(setting[0], peer, background=background, dispersion=0, **setting[1])
    expected, ok = result.expected.iloc[:, 0], result.pixels["status"] == "ok"
    if background in KERNELS:
        assert_allclose(expected.fillna(0), peer[f"la_exp.{background}.value"].fillna(0), rtol=1e-9)
    else:
        theirs = peer["oe" if background == "distance" else "oe_smoothed"]
        same = (peer["bin2_id"] - peer["bin1_id"] > 3) | (background == "distance")
        assert_allclose(2 ** result.estimate.to_numpy()[same], theirs[same], rtol=1e-8)
    assert ok.sum() > 100
    assert (result.observed.iloc[:, 0] == peer["count"])[ok].all()


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize("kind", ["balanced", "oe", "oe_smoothed"])
def test_pileups(name, kind, setting, stored, folder, scalars):
    background = {"balanced": None, "oe": "distance", "oe_smoothed": "smoothed"}[kind]
    loops = folder / f"{name}.loops.bedpe"
    result = hic.pileup(setting[0], loops, background=background, **setting[1])
    peer = stored(f"{name}.pileup").query("kind == @kind")
    assert_allclose(result.n.to_numpy().ravel(), peer["n"])
    if kind == "oe_smoothed":  # they differ only where a window reaches the first diagonals
        nearest = (hic.read_pixels(loops, setting[0]).eval("start2 - start1") // 10_000).min()
        same = (nearest + peer["col"] - peer["row"] > 3).to_numpy()
        assert same.mean() > 0.5
        assert_allclose(result.mean.to_numpy().ravel()[same], peer["mean"][same], rtol=1e-9)
    else:
        assert_allclose(result.mean.to_numpy().ravel(), peer["mean"], rtol=1e-9)
        ratio = scalars["datasets"][name]["pileup"][kind]["centre_over_lower_left"]
        assert 2**result.estimate == pytest.approx(ratio)


@pytest.mark.parametrize("name", VIEWS)
def test_loop_calls(name, setting, stored):
    result = hic.call_loops(setting[0], tail="strict", **setting[1])
    for ours, kind in ((result.pixels, "dots_pixels"), (result.loops, "dots")):
        peer = stored(f"{name}.{kind}").sort_values(["start1", "start2"])
        assert_allclose(ours[["start1", "start2", "observed"]], peer[["start1", "start2", "count"]])
        for kernel in KERNELS:
            assert_allclose(ours[f"expected_{kernel}"], peer[f"la_exp.{kernel}.value"], rtol=1e-9)
            assert_allclose(ours[f"qvalue_{kernel}"], peer[f"la_exp.{kernel}.qval"], rtol=1e-8)
    assert_allclose(result.loops["n_pixels"], peer["c_size"])
    default = hic.call_loops(setting[0], method="hiccups", **setting[1]).pixels
    assert 0 < len(default.merge(result.pixels, on=["start1", "start2"])) == len(default)
    assert len(default) < len(result.pixels)


@pytest.mark.parametrize("name", ["hg19_2500kb", "hg19_chr22_100kb"])
def test_juicer_counts_and_vectors(name, folder, stored, scalars):
    about = scalars["hic_files"][f"{name}.hic"]
    chrom, size = about["chrom"], about["resolution"]
    contacts = hic.read_contacts(folder / f"{name}.hic", resolution=size)
    peer = stored(f"{name}.chr{chrom}_pixels")
    counts = np.triu(contacts.matrix(f"chr{chrom}").toarray())
    i, j = peer["start1"] // size, peer["start2"] // size
    assert (counts[i, j] == peer["count"]).all()
    assert counts.sum() == about["chrom_sum"]
    for vector in ("KR", "VC"):
        weights = hic.expected_cis(contacts, weights=vector).weights[
            contacts.bins["chrom"] == chrom
        ]
        theirs = peer[vector].where(np.isfinite(peer[vector]))
        assert_allclose(counts[i, j] * weights[i] * weights[j], theirs, rtol=1e-6)
    if "sum" in about:
        assert np.triu(contacts.matrix().toarray()).sum() == about["sum"]
        streamed = hic.read_contacts(folder / f"{name}.hic", memory_gb=1e-4)
        assert streamed.streamed
        assert (streamed.matrix("2") != contacts.matrix("2")).nnz == 0
