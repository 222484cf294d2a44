import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from genestats.core import EstimationError, InputError, SizeLimitError
from genestats.stats import decompose_kinship, fit_lmm


def study(seed=0, n=60):
    rng = np.random.default_rng(seed)
    markers = rng.normal(size=(n, 80)) + rng.normal(size=(6, 80))[rng.integers(6, size=n)]
    ids = [f"s{i}" for i in range(n)]
    kinship = pd.DataFrame(markers @ markers.T / 160, ids, ids)
    design = pd.DataFrame({"one": 1.0, "x": rng.normal(size=n)}, ids)
    y = 0.5 * design["x"] + markers @ rng.normal(size=80) / 12 + rng.normal(size=n)
    return y, design, kinship


def dense(y, design, kinship, h):
    """Generalised least squares and both likelihoods, straight from their definitions."""
    y, x, n = np.asarray(y), np.asarray(design), len(y)
    v = h * np.asarray(kinship) + (1 - h) * np.eye(n)
    precision = np.linalg.inv(v)
    information = x.T @ precision @ x
    beta = np.linalg.solve(information, x.T @ precision @ y)
    residual, df = y - x @ beta, n - x.shape[1]
    rss = residual @ precision @ residual
    return {
        "beta": beta,
        "se": np.sqrt(np.diag(np.linalg.inv(information)) * rss / df),
        "ml": stats.multivariate_normal.logpdf(residual, cov=v * rss / n),
        "reml": -(df * np.log(rss) + np.linalg.slogdet(v)[1] + np.linalg.slogdet(information)[1])
        / 2,
        "blup": h * np.asarray(kinship) @ precision @ residual,
    }


@pytest.mark.parametrize("method", ["reml", "ml"])
def test_matches_the_dense_model_at_its_maximum(method):
    y, design, kinship = study()
    fit = fit_lmm(y, design, kinship, method=method)
    twin = dense(y, design, kinship, fit.heritability)
    rivals = [*np.linspace(0, 1, 11), fit.heritability - 1e-5, fit.heritability + 1e-5]
    assert twin[method] > max(dense(y, design, kinship, h)[method] for h in rivals)
    np.testing.assert_allclose(fit.estimate, twin["beta"])
    np.testing.assert_allclose(fit.se, twin["se"])
    np.testing.assert_allclose(fit.random_effects, twin["blup"])
    assert fit.loglik == pytest.approx(twin["ml"])
    gain = twin[method] - dense(y, design, kinship, 0)[method]
    assert fit.heritability_test().pvalue == pytest.approx(stats.chi2.sf(2 * gain, 1) / 2)
    lower = fit.heritability_interval().lower
    assert 2 * (twin[method] - dense(y, design, kinship, lower)[method]) == pytest.approx(3.841459)


def test_balanced_groups_give_the_anova_estimate():
    rng = np.random.default_rng(1)
    y = rng.normal(size=(30, 1)) + rng.normal(size=(30, 4))
    within, between = y.var(axis=1, ddof=1).mean(), 4 * y.mean(axis=1).var(ddof=1)
    groups = np.eye(30).repeat(4, axis=0)
    fit = fit_lmm(y.ravel(), np.ones(120), groups @ groups.T)
    assert fit.variance * (1 - fit.heritability) == pytest.approx(within, rel=1e-6)
    assert fit.variance * fit.heritability == pytest.approx((between - within) / 4, rel=1e-6)


def test_column_tests_equal_separate_fits():
    y, design, kinship = study()
    rng = np.random.default_rng(2)
    genes = pd.DataFrame(rng.normal(8, 1, (60, 3)), y.index, list("abc")).assign(flat=3.0)
    fit = fit_lmm(y, design, kinship)
    tests = fit.test_columns(genes.iloc[::-1])
    for gene in "abc":
        alone = fit_lmm(y, design.join(genes[gene]), kinship, heritability=fit.heritability)
        np.testing.assert_allclose(tests.to_frame().loc[gene], alone.to_frame().loc[gene])
    assert np.isnan(tests.pvalue["flat"]) and "collinear_candidates" in tests.findings


def test_least_squares_after_whitening_is_the_fit():
    y, design, kinship = study()
    fit = fit_lmm(y, design, kinship)
    beta = np.linalg.lstsq(fit.whiten(design), fit.whiten(y))[0]
    np.testing.assert_allclose(beta, fit.estimate)


@given(st.integers(0, 1000), st.floats(1e-3, 1e3))
def test_row_order_units_and_a_shared_decomposition_change_nothing(seed, unit):
    y, design, kinship = study(seed, 30)
    fit = fit_lmm(y, design, kinship)
    shuffled = design.sample(frac=1, random_state=seed)
    other = fit_lmm(unit * (y + 100), shuffled, decompose_kinship(kinship))
    assert other.heritability == pytest.approx(fit.heritability, abs=1e-5)
    assert other.estimate["x"] == pytest.approx(unit * fit.estimate["x"], abs=1e-4 * unit)


def test_a_kinship_may_cover_more_observations():
    y, design, kinship = study()
    expected = fit_lmm(y[:40], design[:40], kinship.iloc[:40, :40]).heritability
    for wider in (kinship, decompose_kinship(kinship)):
        assert fit_lmm(y, design[:40], wider).heritability == pytest.approx(expected, abs=1e-6)


def test_a_centred_kinship_does_not_pull_ml_to_one():
    y, design, kinship = study()
    centring = np.eye(60) - 1 / 60
    fit = fit_lmm(y, design, centring @ kinship.to_numpy() @ centring, method="ml")
    assert 0.1 < fit.heritability < 0.9


def test_limits_and_collinear_terms_are_reported():
    y, design, kinship = study()
    assert "unrelated" in fit_lmm(y, design, np.eye(60)).findings
    noise = decompose_kinship(kinship).vectors[:, :10].sum(axis=1)
    fit = fit_lmm(noise, design.assign(again=design["x"]), kinship)
    assert fit.heritability == 0 and np.isnan(fit.estimate["again"])
    assert fit.findings.codes == ["collinear_terms", "heritability_at_limit"]


def test_bad_input_is_named():
    y, design, kinship = study()
    for bad, message in [
        (kinship.iloc[:, :5], "square"),
        (np.triu(kinship), "not symmetric"),
        (-kinship, "not a covariance"),
        (kinship.iloc[:50, :50], "lacks the rows"),
        (np.eye(5), "5 rows where 60"),
    ]:
        with pytest.raises(InputError, match=message):
            fit_lmm(y, design, bad)
    with pytest.raises(EstimationError, match="constant"):
        fit_lmm(y * 0 + 2, design, kinship)
    with pytest.raises(SizeLimitError):
        decompose_kinship(np.broadcast_to(1.0, (40_000, 40_000)))
