from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

from genestats.causal import effect, net_utility, simulate
from genestats.core import EstimationError, GenestatsWarning, InputError
from tests.causal import twins

TERMS = "age + severity + site"


@pytest.fixture(scope="module")
def frame():
    return simulate(1500)


def fit(frame, **options):
    return effect(
        frame, **{"treatment": "treated", "outcome": "benefit", "covariates": TERMS} | options
    )


@pytest.mark.parametrize("population", ["everyone", "treated", "overlap"])
@pytest.mark.parametrize("method", ["ipw", "standardisation", "aipw"])
def test_the_sandwich_is_the_infinitesimal_jackknife_of_the_twin(method, population):
    frame, ones = simulate(90, rng=3), np.ones(90)
    options = {"covariates": "severity", "assessment_model": "treated + severity"}
    result = fit(frame, method=method, population=population, **options)
    means = twins.arm_means(frame, method, population, ones)
    nudged = [twins.arm_means(frame, method, population, ones + 1e-6 * row) for row in np.eye(90)]
    pull = (np.array(nudged) - means) / 1e-6
    np.testing.assert_allclose(result.means, means, rtol=1e-7)
    assert result.se == pytest.approx(np.linalg.norm(pull @ [1, -1]), rel=1e-4)
    assert result.arm("control").se == pytest.approx(np.linalg.norm(pull[:, 1]), rel=1e-4)
    ratio = result.ratio()
    assert ratio.se / ratio.estimate == pytest.approx(np.linalg.norm(pull / means @ [1, -1]), 1e-4)


@given(st.integers(0, 99), st.sampled_from(["ipw", "standardisation", "aipw"]))
def test_shuffles_units_and_swapped_arms(seed, method):
    frame = simulate(200, rng=seed).assign(y=lambda f: f.benefit + f.age / 10)
    other = frame.sample(frac=1, random_state=seed).assign(y=3 * frame.y, age=12 * frame.age + 1e4)
    first = fit(frame, outcome="y", method=method)
    second = fit(other, outcome="y", method=method, treated=0)
    assert (-3 * first.estimate, 3 * first.se) == pytest.approx((second.estimate, second.se))


@pytest.mark.parametrize(
    "wrong",
    [
        {"outcome_model": "treated"},
        {"covariates": "1", "outcome_model": f"treated + {TERMS}", "assessment_model": "1"},
    ],
)
def test_aipw_survives_either_wrong_model(wrong):
    frame = simulate(30_000)
    truth, result = frame.attrs["benefit_difference"], fit(frame, **wrong)
    assert abs(result.estimate - truth) < 3 * result.se
    assert abs(fit(frame, covariates="1").estimate - truth) > 6 * result.se


def test_the_bootstrap_agrees_with_the_sandwich_and_repeats_on_an_executor(frame):
    alone = fit(frame, method="ipw", n_bootstrap=300)
    with ThreadPoolExecutor(2) as pool:
        assert fit(frame, method="ipw", n_bootstrap=300, executor=pool).se == alone.se
    assert alone.se == pytest.approx(fit(frame, method="ipw").se, rel=0.12)
    assert alone.se != fit(frame, method="ipw", n_bootstrap=300, rng=1).se


def test_clusters_undo_duplicated_rows(frame):
    doubled = pd.concat([frame.assign(person=frame.index)] * 2)
    assert fit(doubled, clusters="person").se == pytest.approx(fit(frame).se, rel=1e-3)
    resampled = fit(doubled, clusters="person", method="standardisation", n_bootstrap=100)
    assert resampled.se == pytest.approx(fit(frame, method="standardisation").se, rel=0.2)


def test_cross_fitting(frame):
    plain, crossed = fit(frame), fit(frame, learner=LogisticRegression(C=1e4, max_iter=500))
    assert crossed.estimate == pytest.approx(plain.estimate, abs=0.01)
    assert crossed.se == pytest.approx(plain.se, rel=0.08)
    forest = {"outcome": RandomForestRegressor(5, min_samples_leaf=30)}
    assert fit(frame, learner=forest).estimate == fit(frame, learner=forest).estimate
    # A learner that memorises its rows would have no residuals, and far too small an error.
    assert fit(frame, learner={"outcome": KNeighborsRegressor(1)}).se > plain.se


@pytest.mark.parametrize("n_bootstrap", [0, 20])
def test_net_utility_is_the_effect_on_the_combined_outcome(frame, n_bootstrap):
    frame = frame.dropna().assign(net=lambda f: f.benefit - 0.35 * f.toxicity)
    benefit, harm, direct = (
        fit(frame, outcome=name, method="ipw", n_bootstrap=n_bootstrap)
        for name in ("benefit", "toxicity", "net")
    )
    net = net_utility(benefit, harm, weight=0.35)
    assert net.conf_int() == pytest.approx(direct.conf_int())
    points = net_utility(benefit.scaled(100, "%"), harm.scaled(100, "%"), weight=0.35)
    assert points.se == pytest.approx(100 * net.se)


def test_net_utility_matches_rows_by_label(frame):
    benefit, harm = fit(frame), fit(frame, outcome="toxicity").arm("treated")
    backwards = fit(frame[::-1], outcome="toxicity").arm("treated")
    assert net_utility(benefit, backwards, weight=1).se == pytest.approx(
        net_utility(benefit, harm, weight=1).se
    )
    others = {"same rows": fit(frame[1:]), "same units": benefit.ratio()}
    for message, other in (others | {"Bootstrap both": fit(frame, n_bootstrap=2)}).items():
        with pytest.raises(InputError, match=message):
            net_utility(benefit, other, weight=1)


def test_intervals_respect_their_scale(frame):
    result = fit(frame[:200])
    ratio, risk = result.odds_ratio(), result.arm("treated")
    assert np.prod(ratio.conf_int()) == pytest.approx(ratio.estimate**2)
    assert ratio.conf_int(1 - ratio.pvalue).lower == pytest.approx(1, abs=0.01)
    assert risk.scaled(100, "%").conf_int() == pytest.approx(100 * np.array(risk.conf_int()))
    assert list(result.summary().index[2:]) == ["difference", "risk ratio", "odds ratio"]


def test_clean_data_raise_no_doubt_and_are_not_changed(frame):
    before = frame.copy()
    assert fit(frame).findings.codes == ["not_assessed"]
    pd.testing.assert_frame_equal(frame, before)


def test_poor_overlap_is_reported_and_trimming_names_its_population():
    frame = simulate(1500, confounding=4)
    with pytest.warns(GenestatsWarning):
        assert {"poor_overlap", "small_effective_n"} <= set(fit(frame).findings.codes)
    trimmed = fit(frame, trim=0.1)
    assert trimmed.population == "everyone, with a propensity from 0.1 to 0.9"
    assert trimmed.n == len(frame) - trimmed.findings.get("trimmed").evidence["n"]
    overlap = fit(frame, population="overlap")
    assert overlap.findings.codes == ["not_assessed"]
    assert abs(overlap.balance.differences.loc["severity", "after"]) < 1e-8


def test_imbalance_shows_a_missing_square(frame):
    noise = np.random.default_rng(0).logistic(size=len(frame))
    frame = frame.assign(treated=1 * (0.6 * frame.severity**2 - 0.6 > noise))
    assert "severity (spread)" in fit(frame).findings.get("imbalance").message
    assert "imbalance" not in fit(frame, covariates=f"{TERMS} + I(severity**2)").findings


def test_a_fully_assessed_site_and_an_outcome_without_events(frame):
    filled = frame.assign(benefit=frame.benefit.mask(frame.benefit.isna() & (frame.site == "A"), 0))
    assert fit(filled).se == pytest.approx(fit(frame).se, rel=0.1)
    nothing = fit(frame.assign(benefit=0))
    assert (nothing.estimate, "constant_outcome" in nothing.findings) == (0, True)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"treated": 1}, {}, "one arm only"),
        ({"treated": lambda f: f.site}, {}, "pool them into two"),
        ({"treated": lambda f: f.treated + 1}, {}, "say which is treated"),
        ({"treated": lambda f: f.treated.shift()}, {}, "every row needs an arm"),
        ({"treated": lambda f: f.treated * (f.site != "A")}, {}, "propensity is 0 or 1"),
        ({"e": lambda f: np.where(f.index == 7, 1, 0.5)}, {"propensity": "e"}, "1 row, first '7'"),
        ({"age": lambda f: f.age.shift(2)}, {}, "'age' is missing in 2 rows"),
        ({"age": lambda f: f.age.shift()}, {"covariates": "np.log(age)"}, "'age' is missing"),
        (
            {"benefit": lambda f: f.benefit.mask(f.site == "A")},
            {"method": "ipw"},
            "assessment is 0",
        ),
        ({"benefit": lambda f: f.benefit.mask(f.site == "A")}, {}, "never assessed"),
        ({"benefit": lambda f: f.benefit.mask(f.treated == 1)}, {}, "Arm '1' has 0 rows"),
        ({"benefit": "yes"}, {}, "numbers only"),
        ({"seen": 1}, {"assessed": "seen"}, "says that it was assessed"),
        ({}, {"covariates": "age + treated"}, "must not include 'treated'"),
        ({}, {"covariates": "age +"}, "Cannot read"),
        ({}, {"covariates": "height"}, "height"),
        ({}, {"outcome_model": "age"}, "does not depend on 'treated'"),
        ({}, {"learner": LinearRegression(), "method": "ipw"}, "needs method='aipw'"),
        ({}, {"learner": "forest"}, "scikit-learn estimator"),
        ({"y": lambda f: f.age**2}, {"outcome": "y", "learner": LogisticRegression()}, "regressor"),
        ({}, {"trim": 0.5}, "under 0.5"),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_bad_input_is_named(frame, change, options, message):
    with pytest.raises((InputError, EstimationError), match=message):
        fit(frame.assign(**change), **options)


def test_plots_and_records(frame, ax):
    result = fit(frame)
    assert result.to_dict()["balance"]["effective_n"].keys() == {"1", "0"}
    assert result.balance.plot_overlap(ax).get_xlabel() == "chance of treatment"
    assert "severity" in [label.get_text() for label in result.balance.plot(ax).get_yticklabels()]
    assert result.plot(ax).get_xlabel() == "risk"


def test_the_command(frame, cli, tmp_path):
    path = tmp_path / "cohort.csv"
    frame.assign(arm=frame.treated.map({1: "drug", 0: "none"})).to_csv(path, sep=";", decimal=",")
    options = ["--treatment", "arm", "--outcome", "benefit", "--covariates", TERMS]
    out, picture = tmp_path / "out.csv", tmp_path / "balance.png"
    run = cli("causal", "effect", path, *options, "--treated", "drug", "-o", out, "--plot", picture)
    assert (run.status, picture.exists()) == (0, True)
    np.testing.assert_allclose(pd.read_csv(out, index_col=0), fit(frame).summary())
    assert cli("causal", "effect", path, *options).status == 2
