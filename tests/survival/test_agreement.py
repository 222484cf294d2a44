"""Curves, Cox models, weights over time and imperfect data, against R on textbook data."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from genestats import causal, stats, survival

pytestmark = pytest.mark.filterwarnings("ignore::genestats.GenestatsWarning")
LUNG = {"time": "time", "event": "status"}
MODELS = {
    "lung": ("lung", "age + sex + `ph.ecog`", LUNG),
    "lung_strata": ("lung", "age + `ph.ecog`", LUNG | {"strata": "sex"}),
    "lung_cluster": ("lung", "age + sex + `ph.ecog`", LUNG | {"cluster": "inst"}),
    "heart_start_stop": (
        "heart",
        "age + year + surgery + transplant",
        {"start": "start", "time": "stop", "event": "event", "person": "id"},
    ),
    "cgd_recurrent": (
        "cgd",
        "treat + autosomal + age + steroids",
        {
            "start": "tstart",
            "time": "tstop",
            "event": "status",
            "strata": "hos_cat",
            "person": "id",
        },
    ),
    "mgus2_delayed_entry": (
        "mgus2",
        "male + mspike",
        {"start": "entry", "time": "exit", "event": "death"},
    ),
}


@pytest.fixture(scope="module")
def read(reference):
    return lambda name: pd.read_csv(reference / "survival" / f"{name}.csv.gz")


@pytest.fixture(scope="module")
def peer(reference):
    return json.loads((reference / "survival" / "expected.json").read_text())


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("name", MODELS)
def test_cox(read, peer, name, ties):
    (data, formula, options), key = MODELS[name], f"{name}_{ties}"
    expected = peer["cox"][key]
    for robust, errors in (True, "se_robust"), (False, "se_model"):
        fit = survival.cox(read(data), formula, ties=ties, robust=robust, **options)
        assert_allclose(
            [fit.estimate, fit.se], [expected["estimate"], expected[errors]], 1e-6, 1e-8
        )
    assert_allclose([fit.null_loglik, fit.loglik], expected["loglik"])
    assert fit.score_test.statistic == pytest.approx(expected["score_test"])
    for transform, test in expected.get("zph", {}).items():
        assert_allclose(fit.test_proportional_hazards(transform)["statistic"], test["chisq"], 1e-5)
    if len(hazard := read("cox_baseline_hazard").query("fit == @key")):
        assert_allclose(fit.baseline_hazard()["cumulative_hazard"], hazard["cumhaz"], 1e-6)
    if len(residuals := read("cox_heart_residuals").query("fit == @key")):
        assert_allclose(
            np.c_[fit.residuals(), fit.residuals("score")], residuals.iloc[:, 2:], atol=1e-6
        )
    if curve := expected.get("predicted_age60_sex2_ecog1"):
        found = fit.predict(pd.DataFrame({"age": [60], "sex": 2, "ph.ecog": 1}), curve["time"])
        assert_allclose(found[["survival", "se"]].T, [curve["surv"], curve["se"]], 1e-6)


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("lung_by_sex", "lung", LUNG | {"by": "sex"}),
        ("lung_loglog", "lung", LUNG | {"interval": "log-log"}),
        ("mgus2_delayed_entry", "mgus2", {"start": "entry", "time": "exit", "event": "death"}),
        (
            "nwtco_weighted",
            "nwtco",
            {"time": "edrel", "event": "rel", "by": "central_uh", "weights": "w"},
        ),
    ],
)
def test_kaplan_meier(read, peer, name, data, options):
    found = survival.kaplan_meier(read(data), **options)
    expected = read("kaplan_meier").query("fit == @name").loc[:, "time":"cumhaz"]
    assert_allclose(found.table.iloc[:, 1:], expected, 1e-8)
    if name == "lung_by_sex":
        scalars, mean = peer["kaplan_meier"][name], found.rmst(730)
        assert_allclose(
            found.median().T, [scalars[f"median{end}"] for end in ("", "_lower", "_upper")]
        )
        assert_allclose(
            [mean.estimate[:2], mean.se[:2]], [scalars["rmst_730"], scalars["rmst_730_se"]]
        )
        test = survival.log_rank(read(data), **options)
        assert test.statistic == pytest.approx(peer["logrank_lung_sex"]["chisq"])


@pytest.mark.parametrize("name", ["mgus2", "mgus2_delayed_entry"])
def test_cumulative_incidence(read, name):
    data, expected = (
        read("mgus2").eval("end = entry + etime"),
        read("aalen_johansen").query("fit == @name"),
    )
    times = {"time": "etime"} if name == "mgus2" else {"start": "entry", "time": "end"}
    found = survival.cumulative_incidence(data, event="cause", **times).table
    for cause, label in enumerate(["progression", "death"], 1):
        own = found.loc[found["cause"] == cause, ["estimate", "se"]]
        assert_allclose(own, expected[[f"p_{label}", f"se_{label}"]], atol=1e-8)


def test_a_case_cohort_sample_is_the_weighted_fit(read, peer):
    (expected,) = (v for k, v in peer["cox"].items() if "nwtco" in k and k.endswith("efron"))
    design = {"time": "edrel", "event": "rel", "subcohort": "subcohort", "cohort_size": 4028}
    fit = survival.case_cohort(read("nwtco"), " + ".join(expected["terms"]), **design)
    assert_allclose(fit.estimate, expected["estimate"], 1e-6)
    assert_allclose(fit.se, expected["se_robust"], 0.15)


@pytest.mark.parametrize(
    ("model", "key", "time"), [("cox", "cox", ""), ("logistic", "logit", " + t + I(t**2)")]
)
def test_marginal_structural_models(read, peer, model, key, time):
    data = read("haartdat").eval("t = fuptime / 1000")
    columns = {"person": "patient", "start": "tstart", "stop": "fuptime", "treatment": "haartind"}
    formulas = {"numerator": f"sex + age{time}", "denominator": f"sex + age + cd4_sqrt{time}"}
    weights = causal.time_weights(data, censored="dropout", model=model, **columns, **formulas)
    assert_allclose(weights.table.iloc[:, :2], read("haartdat_weights").filter(like=key), 1e-5)
    for kind, name, formula in (
        ("cox", "cox", "haartind"),
        ("logistic", "pooled_logistic", "haartind + t + I(t**2)"),
    ):
        fit = causal.marginal_structural(data, formula, event="event", weights=weights, model=kind)
        expected = peer["msm"][f"{key}_weights"][name]
        assert_allclose([fit.estimate, fit.se], [expected["estimate"], expected["se_robust"]], 1e-4)


def test_tobit_firth_and_the_beta_binomial(read, peer):
    for robust, errors in (False, "se_model"), (True, "se_robust"):
        fit = stats.fit_tobit("durable ~ age + quant", read("tobin"), lower=0, robust=robust)
        assert_allclose(
            [fit.estimate, fit.se], [peer["tobit"]["tobin"][k] for k in ("estimate", errors)], 1e-5
        )
    table = stats.fit_firth("HG ~ NV + PI + EH", read("endometrial")).to_frame()
    keys = "estimate", "se", "profile_lower", "profile_upper", "p_penalised_lr"
    assert_allclose(table.T, [peer["firth"]["endometrial"][key] for key in keys], 1e-5)
    fit = stats.fit_beta_binomial("y ~ C(grp) + hb", read("lirat"), trials="n")
    expected = peer["beta_binomial"]["lirat"]["glmmTMB"]
    assert_allclose([fit.estimate, fit.se], [expected["estimate"], expected["se"]], 1e-4, 1e-5)


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("linear", {"keep_measured": False}),
        ("logistic", {"keep_measured": False, "calibration_family": "binomial"}),
        ("linear_keep_validated", {}),
    ],
)
def test_regression_calibration(read, peer, key, options):
    data = read("nwtco").assign(uh=lambda t: t["central_uh"].where(t["subcohort"] == 1))
    others, expected = "late_stage + age_years", peer["regression_calibration"][f"substitute_{key}"]
    fit = stats.regression_calibration(
        f"rel ~ uh + {others}",
        data,
        calibration=f"uh ~ local_uh + {others}",
        family="binomial",
        **options,
    )
    assert_allclose([fit.estimate, fit.se], [expected["estimate"], expected["se_stacked"]], 1e-5)
