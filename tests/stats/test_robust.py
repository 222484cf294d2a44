import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

from genestats.core import EstimationError
from genestats.stats import fit_robust

RNG = np.random.default_rng(0)
X = np.column_stack([np.ones(400), RNG.standard_normal(400)])
CLEAN = X @ [1, 2] + RNG.normal(0, 0.5, 400)
Y = CLEAN + 30 * (np.arange(400) < 100)
LOSSES = {
    "huber": lambda r: special.huber(1.345, r),
    "tukey": lambda r: 1 - (1 - np.minimum(np.abs(r) / 4.685, 1) ** 2) ** 3,
}


@pytest.mark.parametrize("loss", LOSSES)
def test_it_minimises_its_loss(loss):
    best = optimize.minimize(lambda b: LOSSES[loss]((Y - X @ b) / 0.5).sum(), [1, 2]).x
    assert_allclose(fit_robust(Y, X, loss=loss, residual_sd=0.5).estimate, best, atol=1e-5)


def test_a_quarter_of_outliers_changes_neither_estimate_nor_spread():
    fit, clean = fit_robust(Y, X), fit_robust(CLEAN[100:], X[100:])
    assert_allclose(
        [*fit.estimate, fit.residual_sd], [*clean.estimate, clean.residual_sd], rtol=2e-3
    )
    assert fit.residual_sd == pytest.approx(0.5, rel=0.1)
    assert not fit.weights[:100].any()
    assert fit_robust(Y, X, min_sd=2).residual_sd == 2


def test_edges():
    exact = fit_robust(X @ [1, 2], X)
    assert exact.status == "ok" and exact.estimate.tolist() == pytest.approx([1, 2])
    assert fit_robust(Y, X, max_iterations=1).status == "not_converged"
    with pytest.raises(EstimationError, match="collinear"):
        fit_robust(Y, X[:, [1, 1]])
