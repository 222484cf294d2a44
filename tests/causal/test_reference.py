"""Agreement with R and delicatessen on the NHEFS smokers."""

import json

import numpy as np
import pandas as pd
import pytest

import genestats as gs

L = "sex + race + C(education) + C(exercise) + C(active) + " + " + ".join(
    f"{name} + I({name}**2)" for name in ("age", "smokeintensity", "smokeyrs", "wt71")
)
OUTCOME_MODEL = f"qsmk + qsmk:smokeintensity + {L}"


@pytest.fixture(scope="module")
def expected(reference):
    return json.loads((reference / "causal" / "expected.json").read_text())["nhefs"]


@pytest.fixture(scope="module")
def everyone(reference):
    return pd.read_csv(reference / "causal" / "nhefs.csv", index_col="seqn")


@pytest.fixture(scope="module")
def complete(everyone):
    return everyone.dropna(subset="wt82_71")


def quitting(frame, method, outcome="wt82_71", **options):
    if method != "ipw":
        options["outcome_model"] = OUTCOME_MODEL
    return gs.causal.effect(
        frame, treatment="qsmk", outcome=outcome, covariates=L, method=method, **options
    )


@pytest.mark.parametrize("name", ["ipw", "standardisation_uncensored", "aipw", "ipw_ipcw"])
def test_estimates_and_stacked_errors(name, everyone, complete, expected):
    fit = quitting(everyone if name == "ipw_ipcw" else complete, name.split("_")[0])
    wanted = expected["delicatessen_stacked_sandwich"][name]
    assert fit.estimate == pytest.approx(wanted["ate"], rel=1e-8)
    assert fit.se == pytest.approx(wanted["se"], rel=1e-6)


@pytest.mark.parametrize("name", ["standardisation_all", "aipw_ipcw"])
def test_the_arms_of_everyone(name, everyone, expected):
    fit = quitting(everyone, name.split("_")[0])
    np.testing.assert_allclose(fit.means, [expected[name]["mean1"], expected[name]["mean0"]], 1e-8)
    assert (fit.n, fit.n_assessed) == (1629, 1566)


@pytest.mark.parametrize(("population", "name"), [("treated", "att"), ("overlap", "overlap")])
def test_other_populations(population, name, complete, expected):
    fit, wanted = quitting(complete, "ipw", population=population), expected[f"ipw_{name}"]
    np.testing.assert_allclose([fit.means["control"], fit.estimate], wanted["estimate"], 1e-8)
    assert fit.balance.weights.max() == pytest.approx(wanted["weights"]["max"])


def test_known_weights_give_the_plain_sandwich(reference, complete, expected):
    stored = pd.read_csv(reference / "causal" / "nhefs_weights.csv", index_col="seqn")
    frame = complete.join(stored["propensity"])
    np.testing.assert_allclose(quitting(frame, "ipw").balance.propensity, frame.propensity, 1e-8)
    fit = quitting(frame, "ipw", propensity="propensity")
    np.testing.assert_allclose([fit.arm("control").se, fit.se], expected["ipw"]["se_hc0"], 1e-8)
    odds = quitting(frame, "ipw", "death", propensity="propensity").odds_ratio()
    wanted = expected["ipw_death_logistic"]
    assert np.log(odds.estimate) == pytest.approx(wanted["estimate"][1])
    assert odds.se / odds.estimate == pytest.approx(wanted["se_hc0"][1])
