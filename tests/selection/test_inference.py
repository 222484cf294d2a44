import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from genestats import selection
from genestats.core import EstimationError, GenestatsWarning, InputError
from genestats.selection.estimation import fitting
from tests.selection import twins

K, G = [4, 9, 11, 16], [0, 5, 10, 20]
SMALL = {"population_size": 60, "ploidy": 1}
LARGE = {"population_size": 2000, "ploidy": 2}


@pytest.fixture(scope="module")
def fit():
    return selection.fit(K, 20, G, **SMALL)


@pytest.fixture(scope="module")
def panel():
    s = np.repeat([0, 0.15], [50, 10])
    data = selection.simulate(s=s, generations=[0, 10, 20, 30], totals=60, initial=0.3, **LARGE)
    sites = {"chrom": np.tile(["10", "2"], 30), "position_bp": np.arange(60) + 1}
    sites |= {"variant_id": [f"v{i}" for i in range(60)], "effect_allele": "T", "other_allele": "C"}
    return replace(data, variants=pd.DataFrame(sites))


@pytest.fixture(scope="module")
def scanned(panel):
    return selection.scan(panel, **LARGE)


def curve(s, counts=K):
    return selection.loglik(counts, 20, G, s=s, **SMALL)


def test_the_maximum_curvature_and_test(fit):
    best = optimize.minimize_scalar(lambda s: -curve(s), bounds=(0, 0.5), options={"xatol": 1e-8})
    assert (fit.estimate, fit.loglik) == pytest.approx((best.x, -best.fun), abs=1e-5)
    bend = -np.diff(curve(best.x + np.array([-1e-3, 0, 1e-3])), 2)[0] / 1e-6
    assert fit.se == pytest.approx(bend**-0.5, rel=1e-3)
    assert fit.pvalue == pytest.approx(stats.chi2.sf(2 * (fit.loglik - curve(0)), 1))
    assert (fit.status, fit.n, fit.scheme, fit.s_per_copy) == (
        "ok",
        80,
        "1, 1+s",
        pytest.approx(best.x, abs=1e-5),
    )
    assert json.loads(json.dumps(fit.to_dict()))["approximation"] == "exact"


@pytest.mark.parametrize("level", [0.2, 0.68, 0.95, 0.97, 0.9999])
def test_an_interval_ends_where_the_test_rejects(fit, level):
    for end in fit.conf_int(level):
        assert fit.test(end).pvalue == pytest.approx(1 - level, rel=0.01)


def test_s_per_copy_is_the_haploid_coefficient():
    diploid = selection.fit(K, 20, G, population_size=30, ploidy=2)
    assert (1 + diploid.s_per_copy) ** 2 == pytest.approx(1 + diploid.estimate)
    assert diploid.s_per_copy == pytest.approx(selection.fit(K, 20, G, **SMALL).estimate, rel=0.05)


def test_a_peak_far_narrower_than_the_first_grid_is_found():
    model = {"population_size": 3e6, "ploidy": 1}
    data = selection.simulate(s=0.3, generations=[0, 3, 6], totals=10**6, initial=0.2, **model)
    found = selection.fit(data, **model)
    assert found.se < 1e-3
    assert abs(found.estimate - 0.3) < 4 * found.se


@pytest.mark.parametrize(
    ("counts", "options", "status", "code"),
    [
        ([8, 20, 20, 20], {}, "at_bound", "estimate_on_bound"),
        (K, {"s_bounds": (-0.5, 0.05)}, "at_bound", "estimate_on_bound"),
        (K, {"s_bounds": (-0.3, 0.2)}, "ok", "interval_on_bound"),
        ([20] * 4, {"initial": 1.0}, "flat", "flat_likelihood"),
        ([4, np.nan, np.nan, np.nan], {}, "flat", "flat_likelihood"),
        (K, {"initial": 0.0}, "impossible", "zero_likelihood"),
    ],
)
def test_a_fit_in_trouble_says_so(counts, options, status, code):
    with pytest.warns(GenestatsWarning):
        result = selection.fit(counts, 20, G, **SMALL, **options)
    assert (result.status, result.findings.codes) == (status, [code])
    if status == "at_bound":
        assert result.estimate == result.conf_int().upper == options.get("s_bounds", [1])[-1]
    elif status != "ok":
        assert np.isnan([result.estimate, result.pvalue]).all()
        with pytest.raises(EstimationError):
            result.trajectory()
    if status == "flat":
        assert result.conf_int() == (-0.5, 1.0)


def test_the_trajectory_is_the_posterior_of_the_full_chain(fit):
    table = fit.trajectory(s=0.1, level=0.8).to_frame()
    for generation, mass in enumerate(twins.chain(K, 20, G, 0.1, 60, 1)[1]):
        ends = np.searchsorted(mass.cumsum(), [0.1, 0.9]) / 60
        wanted = [mass @ np.arange(61) / 60, *ends, mass[0], mass[-1]]
        assert table.loc[generation].tolist() == pytest.approx(wanted, abs=1e-9)


def test_the_lattice_gives_the_same_trajectory():
    model = {"population_size": 1000, "ploidy": 1, "initial": 0.05, "start_generation": -5}
    exact, lattice = (
        selection.fit(K, 20, G, method=method, **model).trajectory(s=0.1).table
        for method in ("exact", "lattice")
    )
    assert np.abs(exact["estimate"] - lattice["estimate"]).max() < 1e-5
    assert np.abs(exact - lattice).max(axis=None) < 3e-3


def test_epochs_maximise_the_full_chain():
    counts = [4, 11, 16, 6]
    whole = selection.fit(counts, 20, G, **SMALL)
    epochs = whole.by_epoch([10])

    def twin(s):
        return twins.chain(counts, 20, G, np.repeat(s, 10), 60, 1)[0]

    best = epochs.estimate.to_numpy()
    assert epochs.loglik == pytest.approx(twin(best))
    step = epochs.covariance.to_numpy()[0] / epochs.se.iloc[0] * 0.2
    assert [epochs.loglik - twin(best + x) for x in (step, -step)] == pytest.approx(
        [0.02] * 2, rel=0.1
    )
    assert list(epochs.estimate.index) == ["0 to 10", "10 to 20"]
    assert epochs.constant.statistic == pytest.approx(2 * (epochs.loglik - whole.loglik))
    with pytest.raises(InputError, match="strictly between generations 0 and 20"):
        whole.by_epoch([20])


def test_an_epoch_without_information_has_no_standard_error():
    whole = selection.fit([4, 9, 11, 0], [20, 20, 20, 0], G, **SMALL)
    with pytest.warns(GenestatsWarning, match="no standard errors"):
        assert whole.by_epoch([10]).se.isna().all()


def test_the_difference_has_a_profile_interval(fit):
    counts = [12, 10, 11, 7]
    other = selection.fit(counts, 20, G, **SMALL)
    difference = selection.compare(fit, other)

    def statistic(gap):
        joint = optimize.minimize_scalar(
            lambda s: -curve(s + gap) - curve(s, counts), bounds=(-0.4, 0.4)
        )
        return 2 * (fit.loglik + other.loglik + joint.fun)

    assert difference.statistic == pytest.approx(statistic(0), abs=0.01)
    assert [statistic(end) for end in difference.conf_int()] == pytest.approx([3.841] * 2, abs=0.03)
    with pytest.raises(InputError, match="measure s differently"):
        selection.compare(fit, selection.fit(K, 20, G, population_size=30, ploidy=2))


def test_a_scan_agrees_with_single_fits_and_finds_the_selected(panel, scanned):
    for name in ("v0", "v31", "v59"):
        alone = selection.fit(panel.select(name), **LARGE)
        row = scanned.to_frame(0.9).loc[name, ["estimate", "se", "lower", "upper"]].astype(float)
        assert np.abs(row - [alone.estimate, alone.se, *alone.conf_int(0.9)]).max() < alone.se / 100
        assert alone.effect_allele == "T"
    assert list(np.flatnonzero(scanned.qvalue < 0.001)) == list(range(50, 60))


def test_one_bad_locus_spoils_no_other(panel, scanned):
    counts, totals = panel.counts.copy(), panel.totals.copy()
    counts[:, :2], totals[:, 0] = 0, 0
    result = selection.fit(replace(panel, counts=counts, totals=totals), **LARGE)
    assert result.status.tolist()[:3] == ["flat", "at_bound", "ok"]
    assert np.isnan(result.qvalue["v0"])
    assert result.estimate[2:].tolist() == pytest.approx(scanned.estimate[2:].tolist(), abs=1e-7)
    assert result.findings.get("flat_likelihood").evidence == {"n": 1}
    summary = result.sumstats.by_variant()
    assert summary["beta"].equals(result.estimate[2:])
    assert summary["neg_log10_pvalue"].tolist() == pytest.approx(-np.log10(result.pvalue[2:]))


def test_an_interrupted_scan_resumes_on_an_executor(panel, scanned, tmp_path, monkeypatch):
    work, done = fitting._scan_chunk, []

    def stopping(chunk, shared):
        if len(done) == 2:
            done.append("stopped")
            raise KeyboardInterrupt
        done.append(chunk.variants.index[0])
        return work(chunk, shared)

    monkeypatch.setattr(fitting, "_scan_chunk", stopping)
    options = {"chunk_size": 15, "checkpoint": tmp_path, **LARGE}
    with pytest.raises(KeyboardInterrupt):
        selection.scan(panel, **options)
    with ThreadPoolExecutor(2) as pool:
        resumed = selection.scan(panel, executor=pool, **options)
    assert sorted(done) == ["stopped", "v0", "v15", "v30", "v45"]
    loose = {"check_dtype": False, "check_index_type": False, "atol": 1e-7}
    pd.testing.assert_frame_equal(resumed.to_frame(), scanned.to_frame(), **loose)
    for data, change in ((replace(panel, error_rate=0.01), {}), (panel, {"dominance": 0.4})):
        with pytest.raises(InputError, match="Cannot resume"):
            selection.scan(data, **options, **change)


@pytest.mark.parametrize("data", [[], "counts.tsv", None, np.ones((3, 3))])
def test_a_scan_needs_time_series(data):
    with pytest.raises(InputError, match="takes a TimeSeries"):
        selection.scan(data, **LARGE)


def test_plots(fit, scanned, ax):
    fit.plot(ax)
    assert ax.lines[0].get_ydata().max() == pytest.approx(0, abs=0.01)
    ax.clear()
    assert len(fit.trajectory().plot(ax).lines[0].get_xdata()) == 21
    ax.clear()
    assert [label.get_text() for label in scanned.plot(ax).get_xticklabels()] == ["2", "10"]


@pytest.mark.parametrize("method", ["likelihood", "jonas"])
def test_population_size_from_pools_of_mostly_rare_alleles(method, ax):
    start = np.random.default_rng(0).beta(0.6, 2, 1000)
    design = {"generations": [0, 8], "totals": 50, "pool_chromosomes": 80, "initial": start}
    data = selection.simulate(s=0, population_size=60, ploidy=2, **design)
    size = selection.estimate_population_size(data, ploidy=2, method=method)
    lower, upper = size.conf_int(0.99)
    assert 35 < lower < 60 < upper < 110
    assert size.plot(ax).lines


def test_linked_loci_widen_the_interval_of_the_size():
    data = selection.simulate(s=0, generations=[0, 20], totals=40, n_loci=100, **SMALL)
    alone = selection.estimate_population_size(data, ploidy=1)
    copies = selection.estimate_population_size(
        data.counts.repeat(9, axis=1), 40, [0, 20], ploidy=1
    )
    assert copies.inflation > 5
    assert copies.se == pytest.approx(alone.se, rel=0.3)


@pytest.mark.parametrize("method", ["likelihood", "waples"])
def test_no_drift_gives_only_a_lower_limit(method):
    counts = np.tile(np.arange(5, 25), (2, 1))
    with pytest.warns(GenestatsWarning, match="only a lower limit"):
        size = selection.estimate_population_size(counts, 30, [0, 40], ploidy=1, method=method)
    assert size.estimate == size.conf_int().upper == np.inf


def test_simulated_change_has_the_mean_and_variance_of_theory():
    data = selection.simulate(
        s=0.5, generations=[0, 1], totals=1, initial=0.2, n_loci=20_000, **SMALL
    )
    final, mean = data.variants["final_frequency"], 0.3 / 1.1
    assert (final.mean(), final.var()) == pytest.approx((mean, mean * (1 - mean) / 60), rel=0.03)
