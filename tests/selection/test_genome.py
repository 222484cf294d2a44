"""Tests along a genome: CMH, calibration, windows and ancestry."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import genestats as gs
from genestats import selection


def experiment(n_loci=4000, s=0.0, size=150, seed=0):
    rng = np.random.default_rng(seed)
    design = {"generations": [0, 30], "totals": 80, "pool_chromosomes": 200, "ploidy": 2}
    start = rng.uniform(0.1, 0.9, n_loci)
    lines = [
        selection.simulate(s=each, initial=start, population_size=size, rng=rng, **design).counts
        for each in np.broadcast_to(s, (3, n_loci))
    ]
    places = {"chrom": "2L", "position_bp": np.arange(1, n_loci + 1) * 100}
    return selection.TimeSeries(
        counts=np.vstack(lines),
        totals=80,
        generations=[0, 30] * 3,
        replicates=list("aabbcc"),
        pool_chromosomes=200,
        variants=pd.DataFrame(places),
    )


@pytest.mark.parametrize("continuity", [False, True])
def test_the_plain_test_is_mantel_and_haenszels(continuity):
    from statsmodels.stats.contingency_tables import StratifiedTable

    data = experiment(5)
    found = selection.cmh(data, continuity=continuity).to_frame()
    for locus, k in enumerate(data.counts.T):
        peer = StratifiedTable([[[k[r + 3], 80 - k[r + 3]], [k[r], 80 - k[r]]] for r in range(3)])
        expected = peer.test_null_odds(continuity).statistic, peer.oddsratio_pooled
        assert_allclose(found.loc[locus, ["statistic", "odds_ratio"]].astype(float), expected)


def test_drift_inflates_the_plain_test_which_warns_and_not_the_corrected_one():
    data = experiment()
    with pytest.warns(gs.GenestatsWarning, match="population_size"):
        plain = selection.cmh(data)
    corrected = selection.cmh(data, population_size=150)
    assert plain.inflation > 4 and "inflated_scan" not in corrected.findings
    for pvalue in corrected.pvalue, corrected.details["heterogeneity_pvalue"]:
        assert 0.03 < (pvalue < 0.05).mean() < 0.065
    assert 0.03 < (plain.calibrated().pvalue < 0.05).mean() < 0.065


def test_replicates_that_disagree_are_told_from_those_that_agree():
    found = selection.cmh(experiment(50, [[0.2], [-0.2], [0]], 2000), population_size=2000)
    assert found.details["heterogeneity_pvalue"].max() < 0.01


def test_a_census_size_is_noticed_and_calibrated_away():
    design = {"generations": range(0, 61, 15), "totals": 100, "ploidy": 2}
    s = np.r_[np.full(10, 0.2), np.zeros(1990)]
    data = selection.simulate(s=s, initial=0.3, population_size=400, **design)
    with pytest.warns(gs.GenestatsWarning, match="effective size"):
        scan = selection.scan(data, population_size=1600, ploidy=2, neutral=s == 0)
    assert (scan.qvalue[10:] < 0.05).sum() > 50
    found = scan.calibrated(neutral=range(10, 2000)).qvalue < 0.05
    assert found[:10].sum() >= 8 and found[10:].sum() <= 2
    assert "inflated_scan" not in selection.scan(data, population_size=400, ploidy=2).findings


def test_overlapping_windows_hold_their_loci():
    found = selection.cmh(experiment(40), population_size=150)
    for row in (table := found.windows(1000, 300)).itertuples():
        inside = found.statistic[found.variants["position_bp"].between(row.start, row.end)]
        assert (row.n_loci, row.top_variant) == (len(inside), inside.idxmax())
        assert row.mean_statistic == pytest.approx(inside.mean())
    assert table["start"].tolist() == list(range(1, 4000, 300))


def test_a_replicate_without_the_generation_is_named():
    with pytest.raises(gs.core.InputError, match="'a' has generation"):
        selection.cmh(experiment(3), between=(0, 15))


def test_changing_ancestry_mimics_selection_unless_it_is_a_covariate():
    rng, time = np.random.default_rng(0), np.repeat(np.arange(0, 100, 10), 40)
    share = np.clip(time / 150 + rng.normal(0.2, 0.2, len(time)), 0, 1)
    p = np.c_[share, 1 - share] @ rng.uniform(0.2, 0.8, (2, 600))
    p[:, 0] = 0.1 + time / 120
    data = selection.TimeSeries(counts=rng.binomial(2, p), totals=2, generations=time)
    data = replace(data, ancestry=share)
    with warnings.catch_warnings(action="ignore"):
        naive = selection.scan(data.select(range(50)), population_size=50_000, ploidy=2)
    assert "ancestry_changes" in naive.findings and (naive.pvalue < 0.05).mean() > 0.3
    found = selection.trend_given_ancestry(data)
    assert found.pvalue[0] < 1e-12 and 0.03 < (found.pvalue < 0.05).mean() < 0.075
    assert found.details["slope"][0] == pytest.approx(1 / 120, rel=0.2)
