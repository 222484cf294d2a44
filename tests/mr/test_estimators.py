from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats

from genestats import mr
from genestats.core import EstimationError, GenestatsWarning, InputError, SizeLimitError
from tests.mr import twins

DATA = twins.uneven(mr.simulate(ld=24, exposure_correlation=[[1, 0.4], [0.4, 1]], overlap=0.2))
ONE = mr.simulate(effects=[0.3], ld=np.eye(12), n_signals=12)


def pruned_ivw(data):
    return mr.ivw(mr.remove_pleiotropy(data, mr.find_pleiotropy(data)))


def clumped_ivw(data):
    return mr.ivw(mr.select_instruments(data, r2=0.3))


ESTIMATORS = [mr.ivw, mr.egger, mr.max_likelihood, mr.gmm, mr.pc_gmm, mr.robust_ivw]


@pytest.mark.parametrize(
    "estimator",
    [
        *ESTIMATORS,
        partial(mr.robust_ivw, whitening="symmetric"),
        pruned_ivw,
        clumped_ivw,
        mr.weighted_median,
    ],
)
@settings(max_examples=4)
@given(seed=st.integers(0, 1000))
def test_order_and_coding_do_not_matter(estimator, seed):
    data = (
        ONE
        if estimator is mr.weighted_median
        else twins.uneven(mr.simulate(ld=30, n_pleiotropic=1, rng=seed))
    )
    first, second = estimator(data), estimator(twins.recoded(data, np.random.default_rng(seed)))
    assert_allclose(
        second.to_frame()[["estimate", "se"]], first.to_frame()[["estimate", "se"]], atol=1e-7
    )


def test_the_centred_components_do_depend_on_coding():
    other = twins.recoded(DATA, np.random.default_rng(0))
    assert not np.allclose(
        mr.pc_gmm(DATA, centred=True).estimate, mr.pc_gmm(other, centred=True).estimate, atol=1e-5
    )


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_units_only_scale_the_answer(estimator):
    scaled = replace(mr.rescale(DATA, 1e4), beta_y=DATA.beta_y * 1e3, se_y=DATA.se_y * 1e3)
    first, second = estimator(DATA), estimator(scaled)
    assert_allclose(second.estimate, first.estimate * 1e7, rtol=1e-5)
    assert_allclose(second.se, first.se * 1e7, rtol=1e-5)


@pytest.mark.parametrize("estimator", [*ESTIMATORS, partial(mr.ivw, model="fixed")])
def test_identity_ld_is_independence(estimator):
    data = replace(ONE, beta_y=ONE.beta_y + ONE.se_y * np.tile([2, -2], 6))
    assert_allclose(
        estimator(data).to_frame(), estimator(replace(data, ld=None)).to_frame(), rtol=1e-6
    )


def test_ivw_is_generalised_least_squares():
    fit = mr.ivw(DATA, model="fixed")
    assert_allclose([fit.estimate, fit.se], twins.gls(DATA))
    assert "overlap_ignored" in fit.findings


def test_overdispersion_never_narrows_an_interval():
    exact = replace(DATA, beta_y=DATA.beta_x @ [0.3, 0.1])
    assert mr.ivw(exact, model="random").overdispersion == 1
    assert_allclose(mr.max_likelihood(exact).estimate, [0.3, 0.1])
    assert mr.confidence_sets(exact).contains("x1", 0.3)


@pytest.mark.parametrize("distribution", ["normal", "t"])
def test_interval_and_pvalue_use_one_distribution(distribution):
    data = mr.simulate(effects=[0.02], ld=3, n_signals=2)
    fit = mr.ivw(data, distribution=distribution)
    assert fit.conf_int(1 - fit.pvalue.item()).abs().min(axis=None) == pytest.approx(0, abs=1e-9)
    assert ("t(2)" if distribution == "t" else "normal") in repr(fit)


def test_one_variant_gives_the_wald_ratio():
    data = ONE.select(["rs1"])
    fit = mr.ivw(data)
    assert (fit.method, fit.q_df, np.isnan(fit.q)) == ("Wald ratio", 0, True)
    assert_allclose(fit.to_frame().iloc[0, :5], mr.wald_ratio(ONE).to_frame().loc["rs1"])
    assert_allclose(mr.max_likelihood(data).se, mr.wald_ratio(data, weights="delta").se)


def test_maximum_likelihood_minimises_q_and_inverts_its_curvature():
    q, fit = partial(twins.q_statistic, DATA), mr.max_likelihood(DATA, model="fixed")
    assert_allclose(fit.estimate, optimize.minimize(q, [0, 0]).x, atol=1e-6)
    theta, steps = fit.estimate.to_numpy(), np.eye(2) * 1e-4
    hessian = [
        [q(theta + a + b) - q(theta + a - b) - q(theta - a + b) + q(theta - a - b) for a in steps]
        for b in steps
    ]
    assert_allclose(np.linalg.inv(fit.covariance), np.array(hessian) / 8e-8, rtol=1e-4)
    assert (mr.max_likelihood(DATA, model="fixed", covariance="many_weak").se > fit.se).all()


def test_gmm_in_a_large_sample_is_maximum_likelihood():
    data = replace(mr.simulate(ld=20, overlap=0.3), n_x=None, n_y=None)
    assert_allclose(
        mr.gmm(data, extra_variance=0).estimate, mr.max_likelihood(data).estimate, rtol=1e-6
    )


def test_anderson_rubin_ends_lie_on_the_critical_value():
    sets = mr.confidence_sets(DATA, method="anderson_rubin", level=0.99)
    for end in sets.sets["x1"][0]:
        least = optimize.minimize_scalar(
            lambda t, end=end: twins.q_statistic(DATA, [end, t]), (-1, 0)
        )
        assert least.fun == pytest.approx(stats.chi2.ppf(0.99, 23), rel=1e-6)


@pytest.mark.parametrize(("z_x", "z_y", "n_pieces"), [(6, 3, 1), (1.5, 4, 2), (1.9, 0.55, 2)])
def test_one_variant_gives_fiellers_set(z_x, z_y, n_pieces):
    pieces = mr.confidence_sets(mr.MRData(beta_x=[z_x], se_x=[1], beta_y=[z_y], se_y=[1])).sets[
        "x1"
    ]
    c, ends = stats.chi2.ppf(0.95, 1), np.ravel(pieces)
    assert len(pieces) == n_pieces
    assert_allclose(
        ends[np.isfinite(ends)],
        np.sort(np.roots([z_x**2 - c, -2 * z_x * z_y, z_y**2 - c])),
        rtol=1e-6,
    )


def test_the_conditional_test_matches_a_simulation_of_its_law():
    from genestats.mr.estimators.weak import _clr_tail

    a, b = np.random.default_rng(0).chisquare([[1], [9]], (2, 200_000))
    s = 14.0 - 6.0
    statistic = (a + b - s + np.sqrt((a + b + s) ** 2 - 4 * b * s)) / 2
    assert _clr_tail(3.0, 14.0, 9, 9.0) == pytest.approx(np.mean(statistic > 6), abs=0.004)


def test_strong_instruments_give_the_wald_interval(ax):
    data = mr.simulate(n_x=10**7, ld=12)
    sets, fit = mr.confidence_sets(data), mr.max_likelihood(data, model="fixed")
    assert_allclose(sets.to_frame()[["lower", "upper"]], fit.conf_int(), atol=2e-5)
    assert not sets.contains("x1", 0) and sets.pvalue["x1"] < 1e-10
    assert sets.plot(ax).collections


def test_disagreeing_instruments_give_an_empty_set():
    sets = mr.confidence_sets(
        mr.simulate(ld=12, n_pleiotropic=3, pleiotropy_z=20), method="anderson_rubin"
    )
    assert sets.sets["x1"] == () and "empty_set" in sets.findings
    assert sets.to_frame()["lower"].isna().all()


def test_weak_instruments_warn():
    with pytest.warns(GenestatsWarning, match="conditional F is .* for x1"):
        mr.ivw(mr.simulate(variance_explained=0.002))


@pytest.mark.parametrize("data", [DATA, replace(ONE, ld=None)])
def test_leave_one_out_is_refitting(data, ax):
    result = mr.leave_one_out(data)
    for variant in data.variants.index[::5]:
        fit = mr.ivw(data.drop([variant]))
        assert_allclose(
            [result.estimate.loc[variant], result.se.loc[variant]], [fit.estimate, fit.se]
        )
    assert len(result.plot(ax).get_yticks()) == len(data)


def test_odds_ratios_only_for_log_odds():
    assert_allclose(
        mr.ivw(replace(DATA, scale="log odds")).odds_ratios()["estimate"],
        np.exp(mr.ivw(DATA).estimate),
    )
    with pytest.raises(InputError, match="only log odds"):
        mr.ivw(DATA).odds_ratios()


def test_labelled_inputs_are_matched_by_id():
    ids, back = DATA.variants.index, slice(None, None, -1)
    labelled = mr.MRData(
        beta_x=pd.DataFrame(DATA.beta_x, ids, ["a", "b"]),
        se_x=pd.DataFrame(DATA.se_x, ids, ["a", "b"]).iloc[back, back],
        beta_y=pd.Series(DATA.beta_y, ids)[back],
        se_y=DATA.se_y,
        ld=pd.DataFrame(DATA.ld, ids, ids).iloc[back, back],
    )
    assert_allclose(mr.ivw(labelled).estimate[["a", "b"]], mr.ivw(DATA).estimate)
    assert mr.ivw(labelled).to_dict()["estimate"].keys() == {"a", "b"}


def twice(data):
    at = np.r_[np.arange(len(data)), 0]
    rows = {name: getattr(data, name)[at] for name in ("beta_x", "se_x", "beta_y", "se_y")}
    return mr.MRData(ld=data.ld[np.ix_(at, at)], **rows)


def indefinite(data):
    ld = data.ld.copy()
    ld[0, 1] = ld[1, 0] = -ld[0, 1]
    return replace(data, ld=ld)


@pytest.mark.parametrize("estimator", [*ESTIMATORS, mr.confidence_sets, mr.find_pleiotropy])
def test_unidentified_effects_each_get_their_own_message(estimator):
    with pytest.raises(EstimationError, match=r"more exposures \(2\) than instruments \(1\)"):
        estimator(DATA.select(["rs1"]))
    with pytest.raises(EstimationError, match="'x1', 'x2' are collinear"):
        estimator(replace(DATA, beta_x=DATA.beta_x[:, :1] * [1, 2], se_x=DATA.se_x[:, :1] * [1, 2]))
    with pytest.raises(InputError, match="not positive semidefinite"):
        estimator(indefinite(DATA))
    if estimator is mr.pc_gmm:
        assert estimator(twice(DATA)).status == "ok"
    else:
        with pytest.raises(EstimationError, match=r"singular: '24' .* \(r = 1.000 with '0'\)"):
            estimator(twice(DATA))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"se_y": np.r_[0, DATA.se_y[1:]]}, "se_y has 0.0 in row 'rs1'"),
        ({"se_x": -DATA.se_x}, "column 'x1'.*above zero"),
        ({"beta_y": DATA.beta_y[1:]}, "beta_y has 23 rows"),
        ({"beta_y": DATA.beta_y * np.nan}, "must be finite"),
        ({"variants": ["a"] * 24}, "Variant ids repeat: 'a'"),
        ({"exposure_correlation": DATA.ld}, "exposure_correlation must be 2 x 2"),
        ({"ld": np.eye(2)}, "ld must be 24 x 24"),
        ({"ld": np.triu(DATA.ld)}, "symmetric"),
        ({"ld": DATA.ld * 2}, "diagonal must be 1"),
        ({"ld": DATA.ld_matrix()}, "pass it to harmonise"),
        ({"overlap": [0.9, -0.9]}, "positive definite"),
        ({"n_x": 0}, "number of people"),
    ],
)
def test_bad_arrays(changes, message):
    with pytest.raises(InputError, match=message):
        replace(DATA, **changes)


def test_methods_refuse_what_they_cannot_fit():
    with pytest.raises(EstimationError, match="needs independent variants"):
        mr.weighted_median(mr.simulate(effects=[0.3]))
    with pytest.raises(InputError, match="for one exposure"):
        mr.wald_ratio(DATA)
    with pytest.raises(EstimationError, match="number of people"):
        mr.gmm(replace(DATA, n_x=20))
    with pytest.raises(SizeLimitError, match="use pc_gmm or max_likelihood"):
        mr.gmm(mr.MRData(**dict.fromkeys(["beta_x", "se_x", "beta_y", "se_y"], np.ones(3001))))


def test_r_squared_warns():
    assert "ld_unsigned" in replace(DATA, ld=DATA.ld**2).findings
    assert "ld_unsigned" not in DATA.findings


def test_plots_show_the_data(ax):
    fit = mr.egger(DATA)
    assert "net of the other" in fit.plot_scatter(ax, exposure="x2").get_ylabel()
    assert_allclose(ax.containers[0][0].get_xdata(), np.abs(DATA.beta_x[:, 1]))
    ax.clear()
    assert len(DATA.plot(ax, highlight=["rs2"]).collections) == 4
