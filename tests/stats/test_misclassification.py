import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as distributions

from genestats.carrier import calibrate
from genestats.core import EstimationError, InputError, SizeLimitError
from genestats.stats import rogan_gladen
from genestats.stats.misclassification import class_model
from genestats.stats.misclassification.by_class import class_prevalence
from genestats.stats.misclassification.error_rates import ErrorRates

AFR = ErrorRates.from_rates({"a": (118, 130), "b": (78, 150), "c": (88, 120)}, {"b": (9, 180)})
EUR = ErrorRates.from_rates({"a": (122, 130), "b": (128, 150), "c": (100, 120)}, {"b": (4, 180)})


def test_agrees_with_epir(reference):
    for row in pd.read_csv(reference / "carrier" / "prevalence_epir.csv").itertuples():
        fit = rogan_gladen(
            row.positives,
            row.tested,
            sensitivity=row.sensitivity,
            specificity=row.specificity,
            method=row.method.replace("c-p", "clopper-pearson"),
            clip=False,
        )
        step = {"blaker": 1.3e-4, "sterne": 2e-5}.get(row.method, 1e-8)
        assert fit.estimate == pytest.approx(row.estimate, abs=1e-9)
        assert fit.conf_int() == pytest.approx((row.lower, row.upper), abs=step), row


def test_agrees_with_rsurveillance_and_delicatessen(reference):
    expected = json.loads((reference / "carrier" / "expected.json").read_text())["rogan_gladen"]
    fit = rogan_gladen(20, 120, sensitivity=0.9, specificity=0.99, method="wald")
    assert fit.conf_int() == pytest.approx(
        expected["printed_rsurveillance"]["ci95"]["normal"], 1e-6
    )
    peer = expected["with_validation_study"]["delicatessen"]
    fit = rogan_gladen(680, 950, sensitivity=(204, 242), specificity=(71, 89), method="wald")
    assert (fit.estimate, fit.se) == pytest.approx((peer["estimate"], peer["se"]))
    assert fit.conf_int() == pytest.approx(peer["ci95"])


def test_few_controls_widen_the_interval_and_many_do_not():
    def width(sensitivity, specificity):
        fit = rogan_gladen(200, 1000, sensitivity=sensitivity, specificity=specificity)
        return np.ptp(fit.conf_int())

    assert width((45, 50), (95, 100)) > 2 * width(0.9, 0.95)
    assert width((9e8, 1e9), (95e7, 1e8 * 10)) == pytest.approx(width(0.9, 0.95), rel=1e-4)
    assert width((2, 3), (2, 3)) == 1


def test_an_estimate_below_zero_is_clipped_and_reported():
    fit = rogan_gladen(2, 500, sensitivity=0.9, specificity=0.98)
    assert fit.estimate == 0
    assert fit.findings.get("prevalence_at_boundary").evidence["raw"] == pytest.approx(
        -0.016 / 0.88
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitivity": 0.4, "specificity": 0.6}, "no better than chance"),
        ({"sensitivity": 90, "specificity": 0.9}, "divide percentages"),
        ({"sensitivity": (11, 10), "specificity": 0.9}, "successes"),
    ],
)
def test_bad_rates(options, message):
    with pytest.raises(InputError, match=message):
        rogan_gladen(5, 50, **options)


def test_counts_reproduce_the_released_answers():
    afr = class_prevalence({"a": 10, "b": 31, "c": 3, "none": 356}, AFR, method="moments")
    eur = class_prevalence({"a": 8, "b": 14, "c": 13, "none": 365}, EUR, method="moments")
    assert afr.estimate == pytest.approx(0.10029833131167426, abs=1e-14)
    assert eur.estimate == pytest.approx(0.07729841325501885, abs=1e-14)
    assert afr.among_negatives.estimate == pytest.approx(0.03964428623156241, abs=1e-14)
    assert afr.by_class.tolist() == pytest.approx([0.027542, 0.062529, 0.010227], abs=1e-6)


@given(st.integers(0, 10**6))
def test_the_active_set_solves_the_equations_that_it_keeps(seed):
    rng = np.random.default_rng(seed)
    q, s, f = rng.uniform(0, 0.1, 4), rng.uniform(0.6, 1, 4), rng.uniform(0, 0.1, 4)
    p = class_model.solve(q, s, f)
    fitted = p * s + (1 - p.sum()) * f
    assert fitted[p > 0] == pytest.approx(q[p > 0])
    assert (fitted[p == 0] >= q[p == 0]).all()


@pytest.mark.parametrize(("called", "n"), [(31, 400), (1, 12), (190, 4000)])
def test_the_posterior_matches_importance_sampling(called, n):
    rng = np.random.default_rng(1)
    p, s, f = (rng.beta(a, b, 400_000) for a, b in [(0.5, 0.5), (78.5, 72.5), (9.5, 171.5)])
    weight = distributions.binom.pmf(called, n, p * s + (1 - p) * f)
    rates = ErrorRates.from_rates({"b": (78, 150)}, {"b": (9, 180)})
    fit = class_prevalence({"b": called, "none": n - called}, rates, n_draws=10_000)
    assert fit.estimate == pytest.approx(np.average(p, weights=weight), abs=0.06 * fit.se)
    assert np.average(p < fit.conf_int().upper, weights=weight) == pytest.approx(0.975, abs=0.008)


def roster(**cells):
    rows = [(cell, call) for cell, calls in cells.items() for call in calls]
    return pd.DataFrame(rows, columns=["site", "call"])


def test_cells_are_weighted_by_the_whole_roster(ax):
    people = roster(x=["a", "none"] * 5, y=["a"] + ["none"] * 9 + [None] * 80)
    fit = class_prevalence(people, ErrorRates.from_rates({"a": 1.0}), by="site", method="moments")
    assert fit.estimate == pytest.approx(0.1 * 0.5 + 0.9 * 0.1)
    assert fit.cells["tested"].tolist() == [10, 10]
    assert len(fit.plot(ax).get_yticklabels()) == 2
    shuffled = class_prevalence(
        people[::-1], ErrorRates.from_rates({"a": 1.0}), by="site", method="moments"
    )
    assert shuffled.conf_int() == fit.conf_int()


def test_many_small_cells_do_not_bias_the_posterior():
    people = roster(**{f"s{n}": ["b"] * 8 + ["none"] * 92 for n in range(16)})
    rates = ErrorRates.from_rates({"b": (350, 500)}, {"b": (60, 2000)})
    fit = class_prevalence(people, rates, by="site", n_draws=500)
    assert fit.estimate == pytest.approx(0.05 / 0.67, abs=0.006)


def test_an_empty_cell_is_reported_with_bounds():
    people = roster(x=["a", "none"] * 5, y=[None] * 10)
    fit = class_prevalence(people, ErrorRates.from_rates({"a": 1.0}), by="site", method="moments")
    assert fit.cells["status"].tolist() == ["ok", "empty"]
    assert fit.findings.get("empty_cells").evidence["bounds"] == [0.25, 0.75]


def two_lots():
    rows = [("old", "a", "a"), ("old", "a", "none"), ("old", "none", "none")]
    rows += [("new", "a", "a"), ("new", "none", "none"), ("bad", "a", "a"), ("bad", "none", "a")]
    return calibrate(pd.DataFrame(rows * 20, columns=["lot", "reference", "call"]), by="lot")


def test_a_cell_may_mix_lots():
    calls = ["a"] + ["none"] * 9 + ["a"] * 2 + ["none"] * 8
    people = pd.DataFrame({"lot": ["old"] * 10 + ["new"] * 10, "call": calls})
    assert class_prevalence(people, two_lots(), method="moments").estimate == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("lot", "call", "error", "message"),
    [
        ("other", "a", InputError, "stratum 'other' has no controls"),
        ("bad", "a", InputError, "no better than chance in the stratum 'bad'"),
        ("old", "z", InputError, "'z' has no controls"),
        (None, "a", InputError, "no 'lot' in 1 row"),
        ("old", None, EstimationError, "Nobody has a call"),
    ],
)
def test_bad_rosters(lot, call, error, message):
    with pytest.raises(error, match=message):
        class_prevalence(pd.DataFrame({"lot": [lot], "call": [call]}), two_lots())


def test_too_many_draws_are_refused():
    with pytest.raises(SizeLimitError):
        class_prevalence({"a": 1, "none": 9}, AFR, n_draws=10**9)
