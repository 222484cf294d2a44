"""Agreement with MendelianRandomization and TwoSampleMR, and with the exact optima."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from genestats import genetics, mr
from genestats.mr.estimators.likelihood import joint_moments
from genestats.mr.estimators.moments import evaluate
from tests.mr.twins import load, reference_data

MANY, PRUNED = {"many": True}, {"pruned": True}
CORRELATED = {"many": True, "correlated": True}


@pytest.mark.parametrize(
    ("name", "key", "form", "options"),
    [
        ("lipids", "ivw_fixed", {}, {"model": "fixed"}),
        ("lipids", "ivw_random", {}, {}),
        ("lipids", "ivw_delta", {}, {"weights": "delta"}),
        ("lipids", "ivw_t", {}, {"distribution": "t"}),
        ("lipids", "mvivw_fixed", MANY, {"model": "fixed"}),
        ("lipids", "mvivw_random", MANY, {}),
        ("calcium", "ivw_fixed", {}, {"model": "fixed"}),
        ("calcium", "ivw_random", {}, {"model": "random"}),
        ("cis", "ivw_pruned", PRUNED, {}),
        ("cis", "mvivw_pruned", MANY | PRUNED, {}),
        ("cis", "mvivw_all", MANY, {}),
    ],
)
def test_ivw(reference, name, key, form, options):
    fit, peer = (
        mr.ivw(reference_data(reference, name, **form), **options),
        load(reference, name)[2][key],
    )
    table = fit.to_frame()
    for ours, theirs in {"estimate": "Estimate", "se": "StdError", "lower": "CILower"}.items():
        assert_allclose(table[ours], peer[theirs], rtol=1e-10)
    assert_allclose(fit.pvalue, peer["Pvalue"], rtol=1e-8)
    assert_allclose([fit.q, fit.q_pvalue], peer["Heter.Stat"], rtol=1e-5)
    if "Fstat" in peer:
        assert_allclose(fit.conditional_f, peer["Fstat"], rtol=1e-10)


@pytest.mark.parametrize(
    ("name", "key", "form", "options"),
    [
        ("lipids", "egger", {}, {}),
        ("lipids", "mvegger", MANY, {}),
        ("lipids", "mvegger_orient2", MANY, {"orient": "hdlc"}),
        ("calcium", "egger", {}, {}),
        ("cis", "egger_pruned", PRUNED, {}),
        ("cis", "mvegger_pruned", MANY | PRUNED, {}),
    ],
)
def test_egger(reference, name, key, form, options):
    fit, peer = (
        mr.egger(reference_data(reference, name, **form), **options),
        load(reference, name)[2][key],
    )
    assert_allclose(fit.estimate, peer["Estimate"], rtol=1e-10)
    assert_allclose(fit.se, peer["StdError.Est"], rtol=1e-10)
    ours = [fit.intercept.estimate, fit.intercept.se, fit.q]
    assert_allclose(
        ours, [peer["Intercept"], peer["StdError.Int"], peer["Heter.Stat"][0]], rtol=1e-10
    )
    if peer.get("I.sq"):
        assert_allclose(fit.findings.get("egger_dilution").evidence["i_squared"], peer["I.sq"])


@pytest.mark.parametrize(
    ("key", "weights"),
    [("simple", "equal"), ("weighted", "inverse_variance"), ("penalized", "penalised")],
)
def test_median(reference, key, weights):
    fit = mr.weighted_median(
        reference_data(reference, "lipids"), weights=weights, n_bootstrap=10_000
    )
    peer = load(reference, "lipids")[2][f"median_{key}"]
    assert_allclose(fit.estimate, peer["Estimate"], rtol=1e-12)
    assert_allclose(fit.se, peer["StdError"], rtol=0.04)


@pytest.mark.parametrize("name", ["lipids", "calcium"])
def test_maximum_likelihood_reaches_the_optimum(reference, name):
    fit, exact = (
        mr.max_likelihood(reference_data(reference, name), model="fixed"),
        load(reference, name)[3]["maxlik"],
    )
    assert_allclose(fit.estimate, exact["minimiser"], rtol=1e-6)
    assert_allclose(fit.se, exact["se_fixed"], rtol=1e-5)
    assert_allclose(fit.q, exact["q_min"], rtol=1e-10)


@pytest.mark.parametrize(
    ("name", "key", "form", "options"),
    [
        ("lipids", "mvgmm", MANY, None),
        ("lipids", "mvgmm_robust", MANY, None),
        ("lipids", "mvpcgmm", MANY, {}),
        ("lipids", "mvpcgmm_robust", MANY, {}),
        ("calcium", "pcgmm", {}, {}),
        ("cis", "mvgmm_pruned", CORRELATED | PRUNED, None),
        ("cis", "mvgmm_pruned_robust", CORRELATED | PRUNED, None),
        ("cis", "pcgmm", {}, {}),
        ("cis", "pcgmm_robust", {}, {}),
        ("cis", "mvpcgmm", CORRELATED, {}),
        ("cis", "mvpcgmm_r20", CORRELATED, {"n_components": 20}),
        ("cis", "mvpcgmm_r20_robust", CORRELATED, {"n_components": 20}),
        ("cis", "mvpcgmm_999", CORRELATED, {"variance_share": 0.999}),
        ("cis", "mvpcgmm_r20_no_corx", MANY, {"n_components": 20}),
    ],
)
def test_gmm_reaches_the_optimum(reference, name, key, form, options):
    data, exact = reference_data(reference, name, **form), load(reference, name)[3][key]
    extra = exact["kappa_used"] / data.n_y[0]
    if options is None:
        fit = mr.gmm(data, extra_variance=extra)
    else:
        fit = mr.pc_gmm(data, centred=True, extra_variance=extra, **options)
        assert fit.n_components == exact["pcs"]
    assert fit.status == "ok"
    assert_allclose((fit.estimate - exact["minimiser"]) / fit.se, 0, atol=1e-5)
    assert_allclose(fit.se, exact["se_at_minimiser"], rtol=1e-6)
    assert_allclose(fit.q, exact["q_min"], rtol=1e-9)
    assert fit.q <= exact["q_at_peer_estimate"] + 1e-9
    if "cond_f_iterated" in exact:
        assert_allclose(fit.conditional_f, exact["cond_f_iterated"], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "key", "form"),
    [("lipids", "mvgmm", MANY), ("cis", "mvgmm_pruned", CORRELATED | PRUNED)],
)
def test_the_objective_is_the_peers_at_the_peers_estimate(reference, name, key, form):
    moments, peer = (
        joint_moments(reference_data(reference, name, **form), None),
        load(reference, name)[2][key],
    )
    point = evaluate(moments, np.r_[1, -np.array(peer["Estimate"])])
    assert_allclose(point.q, peer["Heter.Stat"][0], rtol=1e-9)
    assert_allclose(
        np.diag(np.linalg.inv(point.signal[1:, 1:])) ** 0.5, peer["StdError"], rtol=1e-9
    )


@pytest.mark.parametrize("name", ["calcium", "cis"])
def test_overdispersion_with_one_exposure(reference, name):
    data, peer = reference_data(reference, name), load(reference, name)[2]["pcgmm_robust"]
    fit = mr.pc_gmm(data, centred=True)
    assert_allclose(fit.extra_variance * data.n_y[0], max(0, peer["Overdispersion"]), rtol=1e-4)
    assert_allclose([*fit.estimate, *fit.se], [peer["Estimate"], peer["StdError"]], rtol=1e-5)
    assert_allclose(fit.conditional_f, peer["Fstat"], rtol=1e-9)


def test_conditional_f_is_close_to_that_of_the_joint_effects(reference):
    data = reference_data(reference, "cis", **CORRELATED, **PRUNED)
    exact = load(reference, "cis")[3]["mvgmm_pruned"]["cond_f_iterated"]
    assert_allclose(mr.conditional_f(data), exact, rtol=0.03)
    assert (
        mr.conditional_f(replace(data, exposure_correlation=None)) != mr.conditional_f(data)
    ).all()


@pytest.mark.parametrize(("action", "rule"), [(1, "same_strand"), (2, "infer"), (3, "drop")])
@pytest.mark.parametrize(
    ("exposure", "outcome", "expected"),
    [
        ("bmi_exposure.tsv", "chd_outcome.tsv", "expected_chd.tsv"),
        ("bmi_exposure.tsv", "chd_outcome_recoded.tsv", "expected_chd_recoded.tsv"),
        ("glucose_fusion.txt.gz", "glucose_sardinia.txt.gz", "expected_glucose.tsv.gz"),
    ],
)
def test_harmonisation(reference, exposure, outcome, expected, action, rule):
    folder = reference / "mr" / "harmonise"
    data = mr.harmonise(
        genetics.read_sumstats(folder / exposure), folder / outcome, palindromic=rule
    )
    peer = pd.read_csv(folder / expected, sep="\t").query("action == @action and mr_keep")
    assert set(data.variants.index) == set(peer["SNP"])
    peer = peer.set_index("SNP").loc[data.variants.index]
    assert_allclose(data.beta_x[:, 0], peer["beta.exposure"])
    assert_allclose(data.beta_y, peer["beta.outcome"])
