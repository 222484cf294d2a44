"""Insulation, compartments, saddles, concordance and resizing, against peers and dense twins."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import genestats as gs
from genestats import hic

MAPS = ["gm12878_chr2_40kb", "hct116_r4_chr22_100kb", "gm12878_primary_chr22_100kb"]


@pytest.fixture(scope="module")
def folder(reference):
    pytest.importorskip("cooler")
    return reference / "hic" / "domains"


def peer(folder, name, kind):
    return pd.read_csv(folder / "expected" / f"{name}.{kind}.tsv.gz", sep="\t")


def real(folder, name):
    contacts = hic.read_contacts(folder / f"{name}.cool")
    about = json.loads((folder / "expected.json").read_text())["maps"][name]
    weights = hic.balance(contacts, method="plain")
    return contacts, about, {"regions": tuple(about["view"]), "weights": weights}


def chr22(folder, **conditions):
    names = {name: condition for condition, own in conditions.items() for name in own}
    paths = {name: folder / f"{name}_chr22_100kb.cool" for name in names}
    return hic.read_contacts(paths, conditions=names)


def from_dense(matrix, chrom="chr1", size=10_000):
    i, j = np.nonzero(np.triu(matrix))
    bins = pd.DataFrame({"chrom": chrom, "bin_id": np.arange(len(matrix))})
    bins["start"] = bins.groupby("chrom").cumcount() * size
    pixels = pd.DataFrame({"bin1": i, "bin2": j, "count": matrix[i, j]})
    return hic.read_contacts(pixels, bins=bins.assign(end=bins["start"] + size))


@pytest.mark.parametrize("name", MAPS)
def test_insulation_is_cooltools_but_for_masked_bins(folder, name):
    (contacts, about, options), expected = real(folder, name), peer(folder, name, "insulation")
    for window, scalars in about["insulation"].items():
        found = hic.insulation(contacts, window_bp=int(window), **options)
        table = found.table
        assert_allclose(
            table["log2_insulation"], expected[f"log2_insulation_score_{window}"], atol=1e-8
        )
        assert_allclose(
            table["boundary_strength"], expected[f"boundary_strength_{window}"], atol=1e-8
        )
        assert found.threshold == pytest.approx(scalars["li_threshold"])
        called = expected[f"is_boundary_{window}"] & ~expected["is_bad_bin"]
        assert table["is_boundary"].tolist() == called.tolist()


@pytest.mark.parametrize("name", MAPS)
def test_compartments_and_their_saddle_are_cooltools(folder, name):
    (contacts, about, options), expected = real(folder, name), peer(folder, name, "eigs")
    genes = folder / f"{'_'.join(name.split('_')[-2:])}.gene_density.tsv.gz"
    found = hic.compartments(contacts, phasing=genes, **options)
    assert_allclose(found.table[["E1", "E2"]], expected[["E1", "E2"]], atol=1e-6)
    assert_allclose(found.eigenvalues.iloc[0], about["eigenvalues"], 1e-8)
    assert_allclose(found.correlations.iloc[0], about["spearman_with_genes"], atol=1e-6)
    saddle = hic.saddle(contacts, found, weights=options["weights"])
    assert_allclose(saddle.edges, about["saddle_edges"], atol=1e-6)
    tolerance = 1e-8 if "chr2_" in name else 0.02  # on chr22 a score can lie on an edge
    assert_allclose(saddle.strength_by_extent, about["saddle_strength"][1:11], tolerance)


def test_concordance_is_hicreps(folder):
    for row in pd.read_csv(folder / "expected" / "scc.tsv.gz", sep="\t")[::7].itertuples():
        contacts = hic.read_contacts({n: folder / f"{n}.cool" for n in (row.map1, row.map2)})
        found = hic.concordance(contacts, smoothing=row.h, max_distance_bp=row.max_distance)
        assert found.scc.iloc[0, 1] == pytest.approx(row.scc, abs=1e-9)


def test_coarsening_is_coolers(folder):
    coarse = hic.coarsen(hic.read_contacts(folder.parent / "yeast_10kb.cool"), 5)
    expected, found = peer(folder, "yeast_10kb", "coarsened_x5"), coarse.matrix().toarray()
    assert found[expected["bin1_id"], expected["bin2_id"]].tolist() == expected["count"].tolist()
    assert np.triu(found).sum() == expected["count"].sum()


def test_replicates_of_one_condition_do_not_differ_and_two_groups_do(folder):
    groups = [f"hct116_r{k}" for k in (1, 2, 3)], [f"hct116_r{k}" for k in (4, 5, 6)]
    nulls = [(["gm12878_primary"], ["gm12878_replicate"])]
    nulls += [(own, set(all_) - set(own)) for all_ in groups for own in combinations(all_, 2)]
    genes = folder / "chr22_100kb.gene_density.tsv.gz"

    def discoveries(a, b):
        contacts = chr22(folder, a=a, b=b)
        both = (
            hic.insulation(contacts, window_bp=500_000),
            hic.compartments(contacts, phasing=genes),
        )
        return [(each.compare("a", "b").qvalue < 0.05).sum() for each in both]

    assert np.count_nonzero([discoveries(*pair) for pair in nulls]) <= 1
    assert min(discoveries(*groups)) > 30


def test_compartment_differences_are_not_masked_but_a_rearrangement_among_them_is(folder):
    pair = hic.read_contacts({n: folder / f"{n}_chr2_40kb.cool" for n in ("gm12878", "imr90")})
    assert hic.find_artefacts(pair).blocks.empty
    matrix = np.triu(pair.select("imr90").matrix()[:1201, :1201].toarray())
    matrix[500:503, 560:600] *= 8
    matrix[800], matrix[:, 800] = 0, 0
    other = from_dense(pair.select("gm12878").matrix()[:1201, :1201].toarray())
    maps = from_dense(matrix)._maps + other._maps
    mask = hic.find_artefacts(replace(pair, bins=other.bins, mask=other.mask, _maps=maps))
    assert mask.flagged.tolist() == [800] and len(mask.blocks) == 1
    assert mask.covers(501, np.arange(561, 599)).all()


def test_yeasts_clustered_centromeres_are_no_translocation(folder):
    assert not hic.find_translocations(hic.read_contacts(folder.parent / "yeast_10kb.cool")).found


def test_a_translocation_is_placed():
    place, chrom = np.r_[0:60, 0:60], np.repeat(["a", "b"], 60)
    mean = np.where(chrom[:, None] == chrom, 300 / (1 + np.abs(place[:, None] - place)), 2.0)
    rng = np.random.default_rng(0)
    assert not hic.find_translocations(from_dense(rng.poisson(mean), chrom)).found
    mean[:25, 100:] += 150 / (1 + np.arange(25)[::-1, None] + np.arange(20))
    with pytest.warns(gs.GenestatsWarning, match="seems to join"):
        found = hic.find_translocations(from_dense(rng.poisson(mean), chrom))
    assert_allclose(found.table[["position1", "position2"]], [[250_000, 400_000]], atol=20_000)


def test_insulation_and_compartments_equal_their_dense_twins_under_a_mask():
    contacts = hic.simulate(40, blocks=[(0, 19, 0, 19, 1.5)], bias_sd=0.2)
    contacts = contacts.masked(hic.Mask.of(40, bins=[7], blocks=[(10, 12, 15, 18)]))
    weights, (i, j) = hic.balance(contacts).weights, np.ogrid[:40, :40]
    dense = contacts.matrix().toarray() * np.outer(weights, weights)
    dense[contacts.mask.covers(i, j) | (abs(i - j) < 2)] = np.nan
    means = [np.nanmean(dense[max(k - 4, 0) : k + 1, k : k + 5]) for k in range(40)]
    found = hic.insulation(contacts, window_bp=50_000).table["log2_insulation"]
    assert_allclose(found, np.log2(means / np.median(means)), atol=1e-9)
    groups = np.digitize(
        contacts.bins["gc"], (saddle := hic.saddle(contacts, contacts.bins["gc"], n_groups=2)).edges
    )
    ratios = dense / hic.expected_cis(contacts).table["mean"].to_numpy()[abs(i - j)]
    ratios[abs(i - j) < 3] = np.nan
    assert saddle.mean.loc[1, 2] == pytest.approx(np.nanmean(ratios[groups == 1][:, groups == 2]))


def test_downsampling_and_pooling_keep_their_totals():
    contacts = hic.simulate(60, replicates={"a": 2, "b": 1})
    thin = hic.downsample(contacts, 5000)
    for name in contacts.conditions.index:
        kept, all_ = (np.triu(each.select(name).matrix().toarray()) for each in (thin, contacts))
        assert kept.sum() == 5000 and (kept <= all_).all()
    assert np.triu(hic.pool(thin).select("a").matrix().toarray()).sum() == 10_000


def test_a_stripe_from_stranded_sites_points_one_way():
    blocks = [(50, 50, 53, 60, 4), (140, 147, 150, 150, 4)]
    sites = pd.DataFrame({"chrom": "1", "start": [505_000, 1_505_000], "strand": ["+", "-"]})
    contacts = hic.simulate(200, blocks=blocks, dispersion=0)
    mean = hic.pileup_sites(contacts, sites.assign(end=sites["start"]), weights=None).mean
    assert mean.loc[0, 30_000:].mean() > 3 and mean.loc[0, :-30_000].mean() < 1.3


def test_a_changed_loop_is_found_among_the_others():
    loops = [(i, i + 25 + i % 20, 6) for i in range(20, 520, 16)]
    loops[3] = (*loops[3][:2], {"wt": 12})
    contacts = hic.simulate(
        600, replicates={"wt": 3, "ko": 3}, loops=loops, max_distance=80, depth=900
    )
    table = hic.call_loops(contacts, max_distance_bp=600_000).compare("ko", "wt").to_frame()
    top = table.loc[table["pvalue"].idxmin()]
    assert top["start1"] == loops[3][0] * 10_000 and top["qvalue"] < 1e-3 and top["estimate"] < 0
    assert 0.2 < table["pvalue"].median() < 0.8


def test_balancing_converges_without_distant_contacts():
    contacts = hic.simulate(3000, bias_sd=0.3, max_distance=50)
    found = hic.balance(contacts)
    sums = (contacts.matrix() - sparse_diagonals(contacts)) @ found.weights * found.weights
    assert found.n_iterations < 25 and np.abs(sums - 1).max() < 1e-5


def sparse_diagonals(contacts):
    from scipy import sparse

    return sparse.tril(sparse.triu(contacts.matrix(), -1), 1)


def test_the_commands_write_tracks_and_a_cooler(cli, folder, tmp_path):
    source, cool, track = folder / f"{MAPS[1]}.cool", tmp_path / "a.cool", tmp_path / "a.bedgraph"
    cli("hic", "balance", source, "--cool", cool, "-o", tmp_path / "weights.tsv")
    cli(
        "hic",
        "insulation",
        cool,
        "--window-bp",
        500_000,
        "--weights",
        "weight",
        "--bedgraph",
        track,
    )
    expected = hic.insulation(hic.read_contacts(source), window_bp=500_000).table.dropna(
        subset="log2_insulation"
    )
    assert_allclose(pd.read_csv(track, sep="\t", header=None)[3], expected["log2_insulation"], 1e-5)
