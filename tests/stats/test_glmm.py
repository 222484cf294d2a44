import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp

from genestats import stats
from genestats.core import GenestatsWarning

RNG = np.random.default_rng(0)
GROUP = np.repeat(np.arange(15), 6)
X = np.column_stack([np.ones(90), RNG.normal(size=90)])
Y = RNG.poisson(np.exp(X @ [0.2, 0.4] + RNG.normal(0, 0.7, 15)[GROUP]))


def test_matches_integration_on_a_grid():
    z = np.linspace(-7, 7, 281)

    def loss(point):
        terms = scipy.stats.poisson.logpmf(
            Y[:, None], np.exp((X @ point[:2])[:, None] + point[2] * z)
        )
        by_group = terms.reshape(15, 6, -1).sum(axis=1) + scipy.stats.norm.logpdf(z)
        return -(logsumexp(by_group, axis=1) + np.log(0.05)).sum()

    twin, fit = minimize(loss, [0, 0, 1]), stats.fit_poisson_glmm(Y, X, groups=GROUP)
    assert_allclose([*fit.estimate, fit.group_variance**0.5], np.abs(twin.x), atol=1e-4)
    assert fit.loglik == pytest.approx(-twin.fun, abs=1e-5)
    reduced = stats.fit_poisson_glmm(Y, X[:, :1], groups=GROUP)
    assert stats.likelihood_ratio_test(fit, reduced).pvalue < 0.01


def test_zero_variance_gives_the_poisson_fit():
    y = np.tile(Y[:6] + 1, 15)
    fit, plain = stats.fit_poisson_glmm(y, X, groups=GROUP), stats.fit_glm(y, X, family="poisson")
    assert fit.group_variance == 0 and "no_overdispersion" in fit.findings
    assert_allclose([fit.estimate, fit.se], [plain.estimate, plain.se], rtol=1e-4)


def test_separation_never_looks_converged():
    with pytest.warns(GenestatsWarning, match="no estimates"):
        fit = stats.fit_poisson_glmm(
            Y * (GROUP > 2), np.column_stack([X, GROUP <= 2]), groups=GROUP
        )
    assert fit.status != "ok" and fit.estimate.isna().all()
