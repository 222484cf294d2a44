"""Against the full chain, diplo-locus, EMSel and poolSeq."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

from genestats import selection


@pytest.fixture(scope="module")
def folder(reference):
    return reference / "selection"


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("exact_wf", {}),
        ("exact_wf_error_0.01", {"error_rate": 0.01}),
        ("exact_wf_h0", {"dominance": 0}),
        ("exact_wf_h1", {"dominance": 1}),
    ],
)
def test_the_moth_matches_the_full_chain(folder, expected, key, options):
    moth, wanted = pd.read_csv(folder / "panaxia.csv"), expected["panaxia"]
    data, model = (
        (moth.k, moth.n, moth.generation),
        {"population_size": 500, "ploidy": 2, **options},
    )
    assert selection.loglik(*data, s=wanted["s"], **model) == pytest.approx(wanted[key], abs=1e-9)
    if best := wanted.get(f"{key}_mle"):
        fit = selection.fit(*data, **model)
        assert fit.approximation == "exact"
        assert fit.estimate == pytest.approx(best["s_hat"], abs=2e-5)
        assert fit.loglik == pytest.approx(best["loglik_max"], abs=1e-7)


def test_lactase_in_britain(folder, expected):
    wanted, model = expected["lct_regions"]["Britain"], {"population_size": 10_000, "ploidy": 2}
    data = selection.read_counts(folder / "lct_regions.csv", columns={"variant_id": "region"})
    britain = data.select("Britain")
    for point in wanted["exact_wf"]:
        value = selection.loglik(britain, s=point["s"], **model)
        assert value == pytest.approx([point["loglik"]], abs=1e-4)
    fit = selection.fit(britain, **model)
    assert fit.approximation == "lattice"
    for peer in ("diplolocus_mle", "emsel_mle"):
        assert abs(on_the_peers_scale(fit.estimate) - wanted[peer]["s_hat"]) < fit.se / 4


@pytest.mark.parametrize("region", ["Central", "Iberia", "Italy"])
def test_lactase_elsewhere(folder, expected, region):
    rows, wanted = pd.read_csv(folder / "lct_regions.csv"), expected["lct_regions"]
    rows, grid = rows[rows.region == region], np.linspace(-0.01, 0.12, 1301)
    peer = grid[CubicSpline(wanted["s"], wanted[region]["diplolocus"])(grid).argmax()]
    fit = selection.fit(rows.k, rows.n, rows.generation, population_size=10_000, ploidy=2)
    assert abs(on_the_peers_scale(fit.estimate) - peer) < fit.se / 4


def on_the_peers_scale(s):
    """Their step is not divided by the mean fitness, which is about 1 + s/2 in a sweep."""
    return s / (1 + s / 2)


@pytest.mark.parametrize("locus", ["ASIP", "MC1R"])
def test_horse_coat_colours(folder, expected, locus):
    horse = pd.read_csv(folder / "horse.csv").query("locus == @locus")
    fit = selection.fit(horse.k, horse.n, horse.generation_8y, population_size=16_000, ploidy=2)
    peer = expected["horse_uniform_start"][locus]["emsel_mle"]["s_hat"]
    assert abs(fit.estimate - peer) < fit.se / 4

    wanted = expected["horse_new_mutation"][locus]
    horse = horse[horse.years_bce <= wanted["start_years_bce"]]
    points = pd.DataFrame(wanted["points"])
    values = selection.loglik(
        horse.k,
        horse.n,
        (wanted["start_years_bce"] - horse.years_bce) / 5,
        s=points.s2,
        heterozygote_s=points.s1,
        population_size=2500,
        ploidy=2,
        mutation_rate=1e-6,
        start_generation=0,
        initial="new_mutation",
    )
    assert values == pytest.approx(points.exact_wf.tolist(), abs=1e-3)


def test_ancient_british_snps(folder):
    data = selection.read_counts(folder / "uk_chr2_counts.csv.gz")
    found = selection.scan(data, population_size=5000, ploidy=2, mutation_rate=1.25e-8)
    peer = pd.read_csv(folder / "uk_chr2_diplolocus_mle.csv", index_col=0)["s_hat"]
    assert len(found.estimate) == 450
    assert ((found.estimate - peer).abs() / found.se > 0.25).sum() == 1
    assert ((on_the_peers_scale(found.estimate) - peer).abs() / found.se).max() < 0.25
    assert found.pvalue["2_136608646_rs4988235"] < 1e-14


def test_the_panel_matches_the_full_chain_far_into_the_tail(folder, expected):
    for prefix, error, key in (("k", 0, "exact_wf"), ("kerr", 0.02, "exact_wf_kerr_error_0_02")):
        path = folder / "sim_panel.csv.gz"
        data = selection.read_counts(path, columns={"count": prefix}, total=50)
        model = {"population_size": 10_000, "ploidy": 2, "error_rate": error}
        values = selection.loglik(data, s=[0, 0.05], **model)
        for point in expected["sim_panel"]["points"]:
            assert values[int(point["s"] > 0), point["locus"]] == pytest.approx(
                point[key], abs=1e-4
            )


def test_population_size_of_the_flies(folder, expected):
    flies = selection.read_counts(folder / "dmel_poolseq.csv.gz")
    methods = {"Nw.planII": "waples", "Njr.planII": "jorde_ryman", "Np.planII": "jonas"}
    for replicate, wanted in expected["dmel_poolseq"]["Ne_by_replicate"].items():
        rows = flies.replicates == replicate
        data = flies.counts[rows], flies.totals[rows], flies.generations[rows]
        for key, method in methods.items():
            options = {"ploidy": 2, "pool_chromosomes": 1000, "method": method}
            size = selection.estimate_population_size(*data, **options)
            assert size.estimate == pytest.approx(wanted[key], rel=1e-8)
