"""Pleiotropy, the winner's curse, overlap and units."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from genestats import mr
from genestats.core import EstimationError, InputError
from tests.mr import twins


def test_direct_effects_are_found_and_conditioned_on(ax):
    data = mr.simulate(n_pleiotropic=2, pleiotropy_z=15, rng=3)
    found, direct = mr.find_pleiotropy(data), data.variants["pleiotropic"].to_numpy()
    assert found.table["flagged"].tolist() == direct.tolist()
    fit = mr.ivw(mr.remove_pleiotropy(data, found), model="fixed")
    estimate, se = twins.gls(data, data.ld[:, direct] * data.se_y[:, None])
    assert_allclose([fit.estimate, fit.se], [estimate[:2], se[:2]])
    assert fit.q < 100 < mr.ivw(data.drop(found.flagged)).q
    assert len(found.plot(ax).collections[1].get_offsets()) == 2


def test_isolated_departures_are_dropped_with_their_studentised_statistic():
    data = mr.simulate(n_x=10**10, rng=1)
    unit = np.eye(60)[17] * data.se_y
    data = replace(data, beta_y=data.beta_y + 6 * unit)
    found = mr.find_pleiotropy(data)
    assert found.table["kind"].dropna().to_dict() == {"rs18": "isolated"}
    estimate, se = twins.gls(data, unit)
    assert found.table.loc["rs18", "statistic"] == pytest.approx(estimate[2] / se[2], rel=1e-4)
    assert_allclose(mr.ivw(mr.remove_pleiotropy(data, found)).estimate, estimate[:2])


def test_a_sharp_peak_goes_with_its_shoulders():
    data = mr.simulate(rng=1)
    peak = 50 * np.abs(data.ld[30]) ** 4.5 * np.sign(data.ld[30])
    found = mr.find_pleiotropy(
        replace(data, beta_y=data.beta_y + peak * data.se_y), kinds="isolated"
    )
    assert found.table["flagged"].tolist() == (np.abs(peak) > 1).tolist()


@pytest.mark.parametrize("ld", [20, np.eye(20)])
def test_clean_data_are_mostly_left_alone(ld):
    alarms = [
        len(mr.find_pleiotropy(mr.simulate(ld=ld, rng=seed)).flagged) > 0 for seed in range(40)
    ]
    assert sum(alarms) <= 5


def test_outliers_among_independent_variants():
    data = replace(
        mr.simulate(effects=[0.3], ld=np.eye(30), n_signals=30, n_pleiotropic=4, pleiotropy_z=12),
        ld=None,
    )
    direct = data.variants["pleiotropic"]
    assert set(mr.find_pleiotropy(data).flagged) == set(direct.index[direct])
    fit = mr.robust_ivw(data)
    assert (fit.weights[direct] == 0).all()
    assert_allclose(fit.estimate, mr.ivw(data.drop(direct.index[direct])).estimate, atol=0.01)


def test_a_screening_sample_selects_by_its_reported_pvalues():
    data = mr.simulate(effects=[0.3], ld=10)
    screen = data.sumstats("x1").table.drop(columns="neg_log10_pvalue")
    screen["pvalue"] = [1e-9, 1e-20] + [0.5] * 8
    chosen = mr.select_instruments(data, screening={"x1": screen[::-1]})
    assert chosen.variants.index.tolist() == ["rs1", "rs2"]
    assert_allclose(chosen.beta_x, data.beta_x[:2])
    assert mr.select_instruments(data, screening=screen, r2=0.1).variants.index.tolist() == ["rs2"]
    with pytest.raises(EstimationError, match="No variant has p < 1e-30"):
        mr.select_instruments(data, screening=screen, threshold=1e-30)


def test_the_conditional_likelihood_is_its_integral():
    z = np.array([[5.6, 0], [-7, 1], [6, 6], [30, 0]])
    data = mr.MRData(beta_x=z, se_x=np.ones((4, 2)), beta_y=np.ones(4), se_y=np.ones(4))
    limit, corrected = stats.norm.isf(2.5e-8), mr.correct_winners_curse(data).beta_x
    grid = np.linspace(-15, 15, 3001)
    for row in (0, 1):
        density = stats.norm.pdf(z[row, 0] - grid) / (
            stats.norm.cdf(grid - limit) + stats.norm.cdf(-grid - limit)
        )
        mean = integrate.simpson(grid * density) / integrate.simpson(density)
        assert corrected[row, 0] == pytest.approx(mean, rel=1e-5)
    assert_allclose(corrected[2:], z[2:])
    assert_allclose(corrected[:, 1], z[:, 1])
    with pytest.raises(InputError, match="did not pass"):
        mr.correct_winners_curse(data, threshold=1e-20)
    with pytest.raises(EstimationError, match="independent"):
        mr.correct_winners_curse(mr.simulate())


def test_overlap_is_estimated_from_null_variants():
    truth = mr.simulate(ld=400, overlap=[0.4, 0], exposure_correlation=[[1, 0.5], [0.5, 1]])
    data = replace(truth, overlap=0, exposure_correlation=None)
    found = mr.find_overlap(data)
    assert found.found and found.pvalue["x2"] > 0.01
    adjusted = mr.adjust_for_overlap(data, found)
    assert_allclose(
        [*adjusted.overlap, adjusted.exposure_correlation[0, 1]], [0.4, 0, 0.5], atol=0.12
    )
    for estimator in (mr.max_likelihood, mr.pc_gmm):
        assert not np.allclose(estimator(adjusted).se, estimator(data).se, rtol=0.01)
    assert not mr.find_overlap(mr.simulate(ld=400)).found
    with pytest.raises(EstimationError, match="at least 100"):
        mr.find_overlap(mr.simulate())
    with pytest.raises(InputError, match="smaller sample"):
        mr.adjust_for_overlap(data, 0.3, n_shared=10**6)


def test_the_sd_leaves_out_batch_shifts_and_carries_its_error():
    batches = np.repeat(["a", "b", "c"], 200)
    values = np.random.default_rng(0).normal(np.repeat([0, 5, -3], 200), 0.25)
    sd = mr.within_batch_sd(values, batches)
    assert sd.estimate**2 == pytest.approx(values.reshape(3, -1).var(axis=1, ddof=1).mean())
    assert sd.conf_int().lower < 0.25 < sd.conf_int().upper
    data = mr.simulate(effects=[0.3])
    known, measured = mr.ivw(mr.rescale(data, sd.estimate)), mr.ivw(mr.rescale(data, {"x1": sd}))
    assert_allclose(measured.estimate, mr.ivw(data).estimate * sd.estimate)
    assert_allclose(measured.se, np.hypot(known.se, known.estimate * sd.se / sd.estimate))
    with pytest.raises(InputError, match="must name 'x1'"):
        mr.rescale(data, {"other": 1})


@pytest.mark.parametrize(
    ("cv", "failed"),
    [
        ([0.18, 0.19, 0.21, 0.22], []),
        ([0.03, 0.1], [1]),
        ([0.05, 0.2, 0.05, 0.3], [1, 3]),
        ([0.3], []),
    ],
)
def test_failed_batches(cv, failed):
    assert mr.find_failed_batches(cv, range(len(cv))).failed.tolist() == failed
