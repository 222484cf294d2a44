import numba
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

from genestats import stats
from genestats.core import EstimationError, GenestatsWarning, InputError
from genestats.stats.glm import kernels

FAMILIES = {
    "gaussian": sm.families.Gaussian(),
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "negbin": sm.families.NegativeBinomial(alpha=0.3),
}


def draw(family, seed=0, n=200, level=0.5):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    offset = rng.normal(0, 0.2, n)
    eta = x @ [level, 0.4, -0.3] + offset
    y = {
        "gaussian": rng.normal(eta),
        "binomial": rng.binomial(1, expit(eta)),
        "poisson": rng.poisson(np.exp(eta)),
        "negbin": rng.poisson(np.exp(eta) * rng.gamma(3, 1 / 3, n)),
    }[family]
    return y, x, offset


@pytest.mark.parametrize("family", FAMILIES)
def test_matches_statsmodels(family):
    y, x, offset = draw(family)
    weights = np.random.default_rng(1).integers(1, 4, len(y))
    options = {
        "family": family,
        "offset": offset,
        "dispersion": 0.3 if family == "negbin" else None,
    }
    ours = stats.fit_glm(y, x, weights=weights, **options)
    theirs = sm.GLM(y, x, FAMILIES[family], offset=offset, var_weights=weights).fit(tol=1e-13)
    assert_allclose([ours.estimate, ours.se], [theirs.params, theirs.bse], rtol=1e-6)
    assert_allclose(ours.fitted, theirs.fittedvalues, rtol=1e-5)
    assert_allclose(ours.predict(x[:5], offset=offset[:5]), ours.fitted[:5])
    assert ours.loglik == pytest.approx(theirs.llf)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_robust_covariances(family):
    y, x, _ = draw(family)
    groups, model = np.arange(len(y)) % 20, sm.GLM(y, x, FAMILIES[family])
    clustered = stats.fit_glm(y, x, family=family, clusters=groups)
    assert_allclose(
        clustered.se, model.fit(cov_type="cluster", cov_kwds={"groups": groups}).bse, rtol=1e-5
    )
    plain = model.fit(cov_type="HC0").cov_params()
    robust = stats.fit_glm(y, x, family=family, covariance="robust")
    assert_allclose(robust.covariance, plain * 200 / 197, rtol=1e-4)
    assert_allclose(robust.influence().T @ robust.influence(), plain, rtol=1e-4)
    shifts = [
        stats.fit_glm(y[groups != g], x[groups != g], family=family).estimate - robust.estimate
        for g in range(20)
    ]
    jackknife = stats.fit_glm(y, x, family=family, clusters=groups, covariance="jackknife")
    tolerance = 1e-6 if family == "gaussian" else 0.04
    assert_allclose(jackknife.se, np.sqrt(19 * np.mean(np.square(shifts), axis=0)), rtol=tolerance)
    assert clustered.df == jackknife.df == 19


@pytest.mark.parametrize(("level", "background"), [(0.5, 0), (4, 0), (9, 0), (1, 2.0), (4, 60.0)])
def test_negative_binomial_matches_a_direct_maximisation(level, background):
    _, x, offset = draw("negbin")
    rng = np.random.default_rng(2)
    mean = background + np.exp(x @ [level, 0.4, -0.3] + offset)
    y = rng.poisson(mean * rng.gamma(5, 0.2, 200))

    def loss(point):
        mean, size = background + np.exp(x @ point[:3] + offset), np.exp(-point[3])
        return -scipy.stats.nbinom.logpmf(y, size, size / (size + mean)).sum()

    twin = minimize(loss, [level, 0, 0, -1], method="BFGS", jac="3-point")
    fit = stats.fit_glm(y, x, family="negbin", offset=offset, background=background)
    assert_allclose([*fit.estimate, np.log(fit.dispersion)], twin.x, atol=1e-5)
    assert fit.loglik == pytest.approx(-twin.fun, abs=1e-6)


def test_binomial_with_a_background_and_trials():
    _, x, _ = draw("binomial")
    successes = np.random.default_rng(3).binomial(20, 0.2 + 0.8 * expit(x @ [-1, 1, 0]))
    twin = minimize(
        lambda b: -scipy.stats.binom.logpmf(successes, 20, 0.2 + 0.8 * expit(x @ b)).sum(),
        [0, 0, 0],
    )
    fit = stats.fit_glm(successes / 20, x, family="binomial", weights=20, background=0.2)
    assert_allclose([*fit.estimate, fit.loglik], [*twin.x, -twin.fun], atol=1e-4)


def test_vectorised_exp_and_log1p_are_accurate():
    x = np.linspace(-600, 290, 20001)
    values = np.empty(len(x))
    kernels._exp(x, values)
    assert_allclose(values, np.exp(x), rtol=2e-13)
    expected = np.log1p(values)
    kernels._log1p(values)
    assert_allclose(values, expected, rtol=2e-15)


@given(seed=st.integers(0, 999), family=st.sampled_from(list(FAMILIES)), unit=st.floats(1e-6, 1e6))
def test_row_order_and_units_do_not_matter(seed, family, unit):
    y, x, _ = draw(family, seed)
    order = np.random.default_rng(seed).permutation(len(y))
    fit = stats.fit_glm(y, x, family=family)
    other = stats.fit_glm(y[order], x[order] * [1, unit, 1], family=family)
    assert_allclose(other.estimate * [1, unit, 1], fit.estimate, atol=1e-7)
    assert_allclose(other.pvalue, fit.pvalue, rtol=1e-5)


def test_wald_score_and_likelihood_ratio_tests():
    y, x, _ = draw("poisson", level=-1)
    full, reduced = (stats.fit_glm(y, design, family="poisson") for design in (x, x[:, :2]))
    theirs = sm.GLM(y, x[:, :2], FAMILIES["poisson"]).fit(tol=1e-12)
    score = reduced.score_test(x[:, 1:])
    assert np.isnan(score.pvalue[0])
    assert score.pvalue[1] == pytest.approx(
        theirs.score_test(exog_extra=x[:, 2:])[1].item(), rel=1e-5
    )
    ratio = stats.likelihood_ratio_test(full, reduced)
    assert (ratio.df, ratio.statistic) == (1, pytest.approx(2 * (full.loglik - theirs.llf)))
    assert full.wald_test("x2").pvalue == pytest.approx(full.pvalue["x2"])
    assert full.contrast({"x2": 2}).se == pytest.approx(2 * full.se["x2"])
    with pytest.raises(InputError, match="larger model"):
        stats.likelihood_ratio_test(reduced, full)


def test_formulas_and_labelled_inputs():
    y, x, _ = draw("poisson")
    frame = pd.DataFrame({"y": y, "a": x[:, 1], "site": np.where(x[:, 2] > 0, "n", "s")})
    frame.index = [f"s{i}" for i in frame.index]
    fit = stats.fit_glm("y ~ a + site", frame, family="poisson")
    same = stats.fit_glm(frame["y"][::-1], "a + site", data=frame, family="poisson")
    assert_allclose(same.estimate, fit.estimate)
    assert_allclose(fit.predict(frame[:1]), fit.fitted[:1])
    with pytest.raises(InputError, match="lacks the rows 's0'"):
        stats.fit_glm(frame["y"][1:], frame[["a"]])
    with pytest.raises(InputError, match="height"):
        stats.fit_glm("y ~ height", frame)
    with pytest.raises(InputError, match="null values"):
        stats.fit_glm("y ~ a", frame.assign(a=frame["a"].shift()))


@pytest.mark.parametrize("family", ["binomial", "poisson", "negbin"])
def test_separation_spares_the_other_terms(family):
    y, x, _ = draw(family)
    rare = np.arange(len(y)) < 10
    with pytest.warns(GenestatsWarning, match="'x3' run to infinity"):
        fit = stats.fit_glm(y * ~rare, np.column_stack([x, rare]), family=family)
    rest = stats.fit_glm(y[~rare], x[~rare], family=family)
    assert fit.status == "separated" and not fit.converged and np.isnan(fit.estimate["x3"])
    assert_allclose([fit.estimate[:3], fit.se[:3]], [rest.estimate, rest.se], rtol=1e-3)


def test_other_defects_are_reported():
    y, x, _ = draw("negbin", level=3)
    with pytest.warns(GenestatsWarning, match="Left out 'x3'"):
        assert stats.fit_glm(y, np.column_stack([x, x[:, 1] + 2]), family="negbin").converged
    with pytest.warns(GenestatsWarning, match="zero everywhere"):
        assert stats.fit_glm(0 * y, x, family="poisson").estimate.isna().all()
    with pytest.warns(GenestatsWarning, match="as much as Poisson"):
        stats.fit_glm(y, x, family="poisson")
    assert "no_overdispersion" in stats.fit_glm(y % 2 + 5, x, family="negbin").findings
    with pytest.raises(InputError, match="raw counts"):
        stats.fit_glm(y / 3, x, family="negbin")
    with pytest.raises(InputError, match="belongs to the negbin"):
        stats.fit_glm(y, x, family="poisson", dispersion=1)
    with pytest.raises(EstimationError, match="two clusters"):
        stats.fit_glm(y, x, clusters=np.zeros(200))


def test_one_bad_column_spoils_no_other_at_any_thread_count():
    y, x, offset = draw("negbin")
    holes = np.where(np.arange(200) < 20, np.nan, y)
    counts = pd.DataFrame({"a": y, "zero": 0, "negative": -y, "holes": holes, "none": np.nan})
    x.flags.writeable, threads, batches = False, numba.get_num_threads(), []
    for n in (1, threads):
        numba.set_num_threads(n)
        batches.append(stats.fit_glm_batch(counts, x, family="negbin", offset=offset))
    batch = batches[0]
    assert batch.estimate.equals(batches[1].estimate)
    assert list(batch.status) == ["ok", "all_zero", "invalid", "ok", "singular"]
    for name, rows in (("a", slice(None)), ("holes", slice(20, None))):
        alone = stats.fit_glm(y[rows], x[rows], family="negbin", offset=offset[rows])
        assert_allclose(batch.to_frame().loc[name].iloc[:, :5], alone.to_frame(), rtol=1e-6)
        assert batch.dispersion[name] == pytest.approx(alone.dispersion)
    assert batch.estimate.loc[["zero", "negative", "none"]].isna().all(axis=None)
    assert_allclose(batch.predict(x, offset=offset), batch.fitted)


def test_hard_batches_converge():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(40), rng.normal(size=(40, 3))])
    alpha = np.exp(rng.uniform(-7, 2, 3000))
    mean = np.exp(rng.uniform(0, 12, 3000) + x[:, 1:] @ rng.normal(0, 0.5, (3, 3000)))
    counts = rng.poisson(mean * rng.gamma(1 / alpha, alpha, mean.shape))
    batch = stats.fit_glm_batch(counts, x, family="negbin")
    at_truth = stats.fit_glm_batch(counts, x, family="negbin", dispersion=alpha)
    enough = (counts > 0).sum(axis=0) > 10
    assert (batch.status[enough] == "ok").all()
    assert (batch.loglik - at_truth.loglik)[enough].min() > -0.5
