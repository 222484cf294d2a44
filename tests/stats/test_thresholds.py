import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from genestats import stats
from genestats.stats.beta import fit_beta


@given(seed=st.integers(0, 999), unit=st.floats(1e-3, 1e3), normal=st.booleans())
def test_a_gap_is_found_in_any_unit_and_direction(seed, unit, normal):
    rng = np.random.default_rng(seed)
    values = pd.Series(np.r_[rng.normal(0, 1, 30), rng.normal(14, 1, 10)]).sample(
        frac=1, random_state=1
    )
    assert (stats.find_gap(values * unit, assume_normal=normal).above == (values.index >= 30)).all()
    assert stats.find_gap(-values, side="low", assume_normal=normal).below.sum() == 10
    assert not stats.find_gap(values, within=(-1, 1), assume_normal=normal).found


@pytest.mark.parametrize("n", [10, 30, 1000])
@pytest.mark.parametrize("law", ["normal", "uniform", "exponential", "lognormal", "poisson"])
def test_one_group_or_a_sparse_tail_is_not_a_gap(law, n):
    rng = np.random.default_rng(0)
    assert sum(stats.find_gap(getattr(rng, law)(size=n)).found for _ in range(100)) <= 3


@pytest.mark.parametrize("values", [[], [1.0], [2, 2, 2], [0, 1] * 20, [np.nan, 1, 2]])
def test_degenerate_values_have_no_gap(values):
    gap = stats.find_gap(values)
    assert not gap.found and not gap.above.any() and "no_gap" in gap.findings


def test_qvalues():
    p = pd.Series([0.001, 0.01, np.nan, 0.03, 0.6], list("abcde"))
    assert_allclose(stats.qvalues(p), [0.004, 0.02, np.nan, 0.04, 0.6])
    mixed = np.r_[np.full(500, 1e-4), np.linspace(0, 1, 500)]
    assert_allclose(stats.qvalues(mixed, method="storey"), stats.qvalues(mixed) / 2, rtol=0.01)


def test_acat_keeps_tiny_values_and_ignores_a_one():
    assert stats.acat([0.2, 0.2]) == pytest.approx(0.2)
    assert stats.acat([1e-200, 1.0]) == pytest.approx(2e-200, abs=0, rel=1e-6)


@pytest.mark.parametrize("shapes", [(1, 300), (14, 1.6), (0.3, 0.4)])
def test_beta_fit_matches_scipy(shapes):
    values = np.random.default_rng(0).beta(*shapes, 500)
    assert_allclose(fit_beta(values), scipy.stats.beta.fit(values, floc=0, fscale=1)[:2], rtol=1e-6)
