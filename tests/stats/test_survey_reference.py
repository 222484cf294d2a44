"""Agreement with R's survey package."""

import json

import numpy as np
import pandas as pd
import pytest

from genestats import stats

TERMS = "ell + meals + mobility"
DESIGNS = {
    "stratified": ("apistrat", {"weights": "pw", "strata": "stype", "population_size": "fpc"}),
    "stratified_no_fpc": ("apistrat", {"weights": "pw", "strata": "stype"}),
    "weights_only": ("apistrat", {"weights": "pw"}),
    "cluster": ("apiclus1", {"weights": "pw", "clusters": "dnum", "population_size": "fpc"}),
    "two_stage": ("apiclus2", {"clusters": ["dnum", "snum"], "population_size": ["fpc1", "fpc2"]}),
}


@pytest.fixture(scope="module")
def expected(reference):
    return json.loads((reference / "causal" / "expected.json").read_text())


def schools(reference, name):
    file, options = DESIGNS[name]
    frame = pd.read_csv(reference / "causal" / f"{file}.csv")
    return stats.survey_design(frame.assign(met=frame["sch.wide"] == "Yes"), **options)


def assert_agrees(fit, expected):
    np.testing.assert_allclose(fit.estimate, expected["estimate"], rtol=1e-8)
    np.testing.assert_allclose(fit.se, expected["se"], rtol=1e-6)
    assert fit.df == expected.get("df_resid", fit.df)


@pytest.mark.parametrize("name", [*DESIGNS, "cluster_jackknife"])
def test_school_surveys(reference, expected, name):
    design, wanted = schools(reference, name.removesuffix("_jackknife")), expected["api"][name]
    options = {"variance": "jackknife"} if name.endswith("jackknife") else {}
    enrolled = design.subset(design.data["enroll"].notna())
    assert design.df == wanted["design_df"]
    assert_agrees(stats.survey_mean("api00", design, **options), wanted["mean_api00"])
    assert_agrees(stats.survey_total("enroll", enrolled, **options), wanted["total_enroll"])
    assert_agrees(stats.survey_glm(f"api00 ~ {TERMS}", design, **options), wanted["linear"])
    logistic = stats.survey_glm(f"met ~ {TERMS}", design, family="binomial", **options)
    assert_agrees(logistic, wanted["logistic"])


def test_a_domain(reference, expected):
    design = schools(reference, "stratified")
    wanted = expected["api"]["stratified"]["domain_mean_api00_awards_yes"]
    assert_agrees(stats.survey_mean("api00", design.subset(design.data.awards == "Yes")), wanted)
    assert_agrees(stats.survey_mean("api00", design, by="awards").term("Yes"), wanted)


@pytest.mark.parametrize(
    "name", ["poststratified", "raked", "calibrated_raking", "calibrated_linear"]
)
def test_calibration(reference, expected, name):
    design, known = schools(reference, "cluster"), expected["api_calibration"]["population"]
    totals = {"Intercept": known["N"]} | {f"stype[T.{k}]": known["stype"][k] for k in "HM"}
    if name == "poststratified":
        design = design.post_stratify("stype", known["stype"])
    elif name == "raked":
        design = design.rake({column: known[column] for column in ("stype", "sch.wide")})
    elif name == "calibrated_raking":
        totals["met"] = known["sch.wide"]["Yes"]
        design = design.calibrate("stype + met", totals, method="raking")
    else:
        design = design.calibrate("stype + api99", totals | {"api99": known["api99_total"]})
    weights = pd.read_csv(reference / "causal" / "apiclus1_calibrated_weights.csv")
    np.testing.assert_allclose(design.weights, weights[name], rtol=1e-8)
    wanted = expected["api_calibration"][name]
    assert_agrees(stats.survey_mean("api00", design), wanted["mean_api00"])
    assert_agrees(stats.survey_total("enroll", design), wanted["total_enroll"])
    assert_agrees(stats.survey_glm(f"api00 ~ {TERMS}", design), wanted["linear"])


@pytest.mark.parametrize("strata", [["rel"], ["rel", "instit"]])
def test_two_phases(reference, expected, strata):
    frame = pd.read_csv(reference / "causal" / "nwtco.csv")
    frame["unfavourable"] = (frame["histol"] - 1.0).where(frame["phase2"] == 1)
    design = stats.two_phase_design(frame, sampled="phase2", strata=strata)
    wanted = expected["nwtco"][f"strata_{'_'.join(strata)}_full"]
    fit = stats.survey_glm("rel ~ unfavourable + C(stage) + I(age / 12)", design, family="binomial")
    assert_agrees(fit, wanted["logistic"])
    assert_agrees(stats.survey_mean("unfavourable", design), wanted["mean_unfavourable_histology"])
