import numpy as np
import pandas as pd
import pytest
from scipy import stats

from genestats.core import InputError
from genestats.structural import allelic_imbalance, cancer_cell_fraction


def test_the_fraction_inverts_the_mixture_of_cells(ax):
    purity, copies = pd.Series([0.3, 0.9], list("ab")), pd.Series([5.0, 2.0], list("ab"))
    fraction = 0.6 * 2 * purity / (purity * copies + 1 - purity)
    fit = cancer_cell_fraction(
        fraction, purity[::-1], copies, depth=80, multiplicity=2, normal_copy_number=1
    )
    np.testing.assert_allclose(fit.estimate, 0.6)
    assert fit.plot(ax).get_ylabel() == "cancer-cell fraction"


def test_the_interval_is_wilsons_and_purity_widens_it():
    wilson = stats.binomtest(12, 60).proportion_ci(method="wilson")
    exact = cancer_cell_fraction(0.2, 0.5, 3, depth=60).conf_int().iloc[0]
    np.testing.assert_allclose(exact, 5 * np.array(wilson))
    loose = cancer_cell_fraction(0.2, 0.5, 3, depth=60, purity_se=0.1).conf_int().iloc[0]
    assert loose["lower"] < exact["lower"] < exact["upper"] < loose["upper"]


def test_missing_and_excessive_fractions_are_reported():
    fit = cancer_cell_fraction([0.5, np.nan], 0.5, 2, depth=200)
    assert fit.estimate.iloc[0] == 2
    assert fit.findings.codes == ["missing_input", "fraction_above_one"]


@pytest.mark.parametrize(("depth", "tolerance"), [(40, 1e-8), (5000, 0.02)])
def test_imbalance_matches_scipy(depth, tolerance):
    alt = (np.array([0.3, 0.42, 0.55]) * depth).round()
    law = stats.betabinom(depth, 0.4 * 99, 0.6 * 99)
    expected = np.minimum(1, 2 * np.minimum(law.cdf(alt), law.sf(alt - 1)))
    fit = allelic_imbalance(alt, depth, expected=0.4, overdispersion=0.01)
    np.testing.assert_allclose(fit.pvalue, expected, rtol=tolerance)
    flipped = allelic_imbalance(depth - alt, depth, expected=0.6, overdispersion=0.01)
    np.testing.assert_allclose(flipped.pvalue, fit.pvalue)


def test_few_sites_are_binomial_and_say_so():
    fit = allelic_imbalance([0, 14, 0], [10, 20, 0])
    np.testing.assert_allclose(fit.pvalue, [2**-9, stats.binomtest(14, 20).pvalue, np.nan])
    assert fit.findings.codes == ["missing_input", "overdispersion_assumed"]


def test_overdispersion_is_learnt_despite_imbalanced_sites(ax):
    rng = np.random.default_rng(0)
    share = np.r_[rng.beta(24.5, 24.5, 1800), rng.uniform(0.9, 1, 200)]
    fit = allelic_imbalance(rng.binomial(100, share), 100)
    assert fit.overdispersion == pytest.approx(0.02, rel=0.25)
    assert fit.imbalanced[1800:].mean() > 0.99
    assert fit.imbalanced[:1800].mean() < 0.015
    assert fit.plot(ax).get_xlabel() == "reads"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cancer_cell_fraction([0.2], 60, 2), "purity has 60.*looks like a percentage"),
        (lambda: cancer_cell_fraction([0.2], [0], 2), "without cancer cells"),
        (lambda: cancer_cell_fraction([20], 0.6, 2), "alt_fraction has 20"),
        (lambda: cancer_cell_fraction([0.2], 0.6, -0.4), "not a log"),
        (lambda: cancer_cell_fraction([0.2], [0.6, 0.7], 2), "2 rows where 1"),
        (lambda: allelic_imbalance([11], [10]), "cannot exceed the depth"),
        (lambda: allelic_imbalance([0.4], [10]), "whole numbers"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
