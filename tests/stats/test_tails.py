import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from genestats.stats.saddlepoint import BINARY, saddlepoint_log_pvalues
from genestats.stats.tails import neg_log10_from_t


@pytest.mark.parametrize("df", [3, 39, 40, 90, 500, 1e5])
def test_the_tail_of_t(df):
    t = np.r_[0.01, np.linspace(0.5, 36, 80)]
    assert_allclose(neg_log10_from_t(t, df), -np.log10(2 * stats.t.sf(t, df)), 2e-7, 1e-9)
    assert np.isfinite(far := neg_log10_from_t([1e3, 1e4], df)).all() and far[1] > far[0]


@pytest.mark.parametrize("dispersion", [0, 0.5, BINARY])
def test_the_saddlepoint_is_near_the_sum_over_all_outcomes(dispersion):
    rng = np.random.default_rng(0)
    n, values = (18, 2) if dispersion == BINARY else (4, 36)
    weights, mean = rng.normal(size=n), rng.uniform(0.1, 0.3, n) * (1 if n > 4 else 6)
    outcomes = np.array(list(itertools.product(range(values), repeat=n)))
    law = stats.bernoulli(mean) if n > 4 else stats.poisson(mean)
    law = stats.nbinom(2, 2 / (2 + mean)) if dispersion > 0 else law
    chance = law.pmf(np.arange(values)[:, None])[outcomes, np.arange(n)].prod(axis=1)
    scores = np.abs((outcomes - mean) @ weights)
    order = np.argsort(-scores)
    tails = chance[order].cumsum()
    for at in np.searchsorted(tails, [1e-2, 1e-4, 1e-6]):
        found = saddlepoint_log_pvalues(weights[None], outcomes[order[at]], mean, dispersion)
        assert np.exp(found[0]) == pytest.approx(tails[at], rel=0.25)


def test_the_series_agrees_with_the_saddlepoint():
    rng = np.random.default_rng(1)
    weights, mean = rng.binomial(2, 0.1, (4000, 300)) - 0.2, rng.uniform(3, 20, 300)
    y = rng.negative_binomial(5, 5 / (5 + mean))
    both = [saddlepoint_log_pvalues(weights, y, mean, 0.2, series=s) for s in (True, False)]
    far = both[1] < -3
    assert far.sum() > 100 and (both[0] != both[1])[far].any()
    assert_allclose(both[0][far], both[1][far], atol=0.02)
