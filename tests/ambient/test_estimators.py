from dataclasses import replace

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import brentq

from genestats import ambient
from genestats.core import EstimationError, GenestatsWarning, InputError

MARKERS = ["marker0_0", "marker0_1", "marker0_2"]


@pytest.fixture(scope="module")
def data():
    return ambient.simulate(n_cells=400, contamination=0.1, rng=1)


@pytest.fixture(scope="module")
def profile(data):
    return ambient.estimate_profile(data.empty)


def capped(counts, weights, amount):
    """The slow twin: remove min(counts, level * weights), so that `amount` goes."""
    if counts[weights > 0].sum() <= amount:
        return counts * (weights > 0)
    level = brentq(lambda x: np.minimum(counts, x * weights).sum() - amount, 0, 1e12, maxiter=999)
    return np.minimum(counts, level * weights)


@given(seed=st.integers(0, 999), share=st.floats(0.01, 0.9))
def test_subtraction_matches_its_twin(seed, share):
    data = ambient.simulate(n_cells=8, n_genes=40, n_clusters=2, n_empty=20, mean_umis=60, rng=seed)
    profile = ambient.estimate_profile(data.empty)
    counts, soup = data.cells.to_frame().to_numpy(copy=True), profile.fractions.iloc[0].to_numpy()
    amounts = share * counts.sum(axis=1)
    alone = counts - [
        capped(row, soup, amount) for row, amount in zip(counts, amounts, strict=True)
    ]
    assert_allclose(ambient.correct_counts(data.cells, profile, share).to_frame(), alone, atol=1e-7)
    floored = ambient.correct_counts(data.cells, profile, share, method="floor").to_frame()
    assert_allclose(floored, np.maximum(counts - amounts[:, None] * soup, 0), atol=1e-9)
    for rows in data.cells.cells.groupby("cluster").indices.values():
        for gene, amount in enumerate(capped(counts[rows].sum(axis=0), soup, amounts[rows].sum())):
            counts[rows, gene] -= capped(counts[rows, gene], amounts[rows], amount)
    pooled = ambient.correct_counts(data.cells, profile, share, clusters="cluster")
    assert_allclose(pooled.to_frame(), counts, atol=1e-7)


def test_mixture_matches_its_dense_twin(data):
    counts, cluster = data.cells.to_frame().to_numpy(), data.cells.cells["cluster"].to_numpy()
    theta, native = np.full(len(counts), 0.5), counts / 2
    for _ in range(3):
        own = np.array([native[cluster == k].sum(axis=0) for k in range(4)])
        phi, eta = (p / p.sum(axis=1, keepdims=True) for p in (own, own.sum(axis=0) - own))
        part = theta[:, None] * phi[cluster]
        native = counts * part / (part + (1 - theta[:, None]) * eta[cluster])
        theta = (native.sum(axis=1) + 5) / (counts.sum(axis=1) + 7)
    fit = ambient.contamination_from_mixture(data.cells, "cluster", prior=(5, 2), max_iterations=3)
    assert_allclose(fit.estimate, 1 - native.sum(axis=1) / counts.sum(axis=1), atol=1e-10)


def test_each_estimator_finds_the_simulated_share(data, profile, ax):
    use = ambient.find_non_expressing(data.cells, profile, MARKERS, clusters="cluster")
    assert (use == (data.cells.cells["cluster"] != 0)).all()
    marked = ambient.contamination_from_markers(data.cells, profile, MARKERS, use=use)
    automatic = ambient.contamination_from_clusters(data.cells, profile, "cluster", min_tfidf=0.05)
    mixture = ambient.contamination_from_mixture(data.cells, "cluster", profile=profile)
    for fit in (marked, automatic, mixture):
        assert fit.per_cell.mean() == pytest.approx(0.1, abs=0.02)
        assert fit.plot(ax).has_data()
    assert mixture.estimate.corr(data.contamination) > 0.85
    assert not [f for f in marked.findings + automatic.findings + mixture.findings if f.doubtful]
    without = ambient.contamination_from_mixture(data.cells, "cluster")
    assert abs(without.estimate.mean() - mixture.estimate.mean()) > 0.005


def test_the_answer_is_the_same_at_any_thread_count(data):
    threads, fits = numba.get_num_threads(), []
    for n in (1, threads):
        numba.set_num_threads(n)
        fits.append(ambient.contamination_from_mixture(data.cells, "cluster", max_iterations=5))
    assert fits[0].estimate.equals(fits[1].estimate)


def test_expressed_markers_are_caught(data, profile):
    others = data.cells.select(data.cells.cells["cluster"] != 0)
    with pytest.warns(GenestatsWarning, match="disagree: 'marker1_0'"):
        ambient.contamination_from_markers(others, profile, [*MARKERS, "marker1_0"])
    with pytest.warns(GenestatsWarning, match="probably express"):
        ambient.contamination_from_markers(
            others, profile, profile.fractions.iloc[0].nlargest(50).index
        )


def test_several_peaks_give_an_estimate_and_a_flag(data, profile):
    wrong = profile.counts.copy()
    wrong.loc[:, wrong.columns.str.match("marker[01]")] *= 3
    with pytest.warns(GenestatsWarning, match="several shares"):
        fit = ambient.contamination_from_clusters(
            data.cells, replace(profile, counts=wrong), "cluster", min_tfidf=0.05
        )
    assert 0.02 < fit.estimate.item() < 0.15


def test_libraries_have_their_own_profile_and_may_lack_cell_types(data):
    dirty = ambient.simulate(n_cells=400, contamination=0.3, rng=1)
    partial = dirty.cells.select(dirty.cells.cells["cluster"] == 1)
    cells = ambient.combine_libraries({"a": data.cells, "b": partial})
    profile = ambient.estimate_profile(
        ambient.combine_libraries({"b": dirty.empty, "a": data.empty})
    )
    fit = ambient.contamination_from_markers(
        cells, profile, MARKERS, use=cells.cells["cluster"] > 0
    )
    assert_allclose(fit.estimate[["a", "b"]], [0.1, 0.3], atol=0.03)
    mixture = ambient.contamination_from_mixture(cells, "cluster", profile=profile)
    assert_allclose(mixture.estimate.groupby(cells.libraries).mean(), [0.1, 0.3], atol=0.04)
    with pytest.raises(InputError, match="'a', 'b' have no ambient profile"):
        ambient.correct_counts(cells, ambient.estimate_profile(data.empty), 0.1)


def test_labels_are_matched_by_barcode_and_inputs_are_unchanged(data, profile):
    before = data.cells.counts.copy()
    straight = ambient.correct_counts(data.cells, profile, data.contamination)
    shuffled = ambient.correct_counts(data.cells, profile, data.contamination[::-1])
    assert (straight.counts != shuffled.counts).nnz == 0
    assert (data.cells.counts != before).nnz == 0
    assert straight.findings.codes == ["empty_droplets", "ambient_removed"]


def test_bad_input_has_its_own_message(data, profile):
    with pytest.raises(InputError, match="filtered matrix"):
        ambient.estimate_profile(data.cells)
    with pytest.raises(InputError, match="percentages"):
        ambient.correct_counts(data.cells, profile, 10)
    with pytest.raises(InputError, match="already corrected"):
        ambient.correct_counts(ambient.correct_counts(data.cells, profile, 0.1), profile, 0.1)
    with pytest.raises(InputError, match="no gene 'HBB'"):
        ambient.contamination_from_markers(data.cells, profile, ["HBB"])
    with pytest.raises(InputError, match="lacks the rows 'cell0'"):
        ambient.correct_counts(data.cells, profile, data.contamination[1:])
    with pytest.raises(EstimationError, match="two clusters"):
        ambient.contamination_from_mixture(data.cells, np.zeros(400))
    with pytest.raises(EstimationError, match="No gene marks"):
        ambient.contamination_from_clusters(data.cells, profile, pd.Series(np.zeros(400)))


def test_marker_interval_allows_for_the_cells_left_out():
    rng = np.random.default_rng(0)
    genes, use = ["marker", "other"], np.arange(200) < 50
    profile = ambient.AmbientProfile(counts=pd.Series([5e8, 5e8], genes))
    covered = {False: 0, True: 0}
    for _ in range(100):
        share = rng.beta(2, 18, 200)
        marker = rng.poisson(share * 2000)
        table = {"barcode": [f"c{n}" for n in range(200)], "marker": marker, "other": 4000 - marker}
        cells = ambient.read_counts(pd.DataFrame(table))
        for poisson_only in covered:
            fit = ambient.contamination_from_markers(
                cells, profile, ["marker"], use=use, poisson_only=poisson_only
            )
            lower, upper = fit.conf_int().iloc[0]
            covered[poisson_only] += lower < share.mean() < upper
    assert 88 <= covered[False] <= 99
    assert covered[True] < 40


def test_mixture_intervals_cover_although_the_fitted_prior_is_narrow():
    covered = []
    for seed in range(20):
        data = ambient.simulate(n_cells=200, n_genes=240, mean_umis=600, rng=5000 + seed)
        profile = ambient.estimate_profile(data.empty)
        bounds = ambient.contamination_from_mixture(
            data.cells, "cluster", profile=profile
        ).conf_int()
        covered.append(data.contamination.between(bounds["lower"], bounds["upper"]).mean())
    assert 0.93 < np.mean(covered) < 0.97
