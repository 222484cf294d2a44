"""The default estimator, the warnings of the named ones, and the whole analysis."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import genestats as gs
from benchmarks.phenome import simulate_phenome
from genestats import mr
from genestats.core import GenestatsWarning
from genestats.mr.phenome import plain_ivw


def doubts(result):
    return {finding.code for finding in result.findings if finding.doubtful}


def independent(direct=0.0, seed=0, **fields):
    rng, se = np.random.default_rng(seed), np.full(60, 0.01)
    effects = rng.uniform(0.08, 0.25, 60)
    x, y = rng.normal([effects, 0.3 * effects + direct], 0.01)
    return mr.MRData(beta_x=x, se_x=se, beta_y=y, se_y=se, **fields)


@pytest.mark.parametrize(
    ("data", "method"),
    [
        (independent(), "maximum likelihood"),
        (independent(0.15 * (np.arange(60) < 3)), "constrained maximum likelihood"),
        (independent(0.07 * (np.arange(60) < 20)), "weighted mode"),
        (replace(mr.simulate(effects=[0.3]), panel_size=200), "principal-component GMM"),
    ],
)
def test_the_default_chooses_and_says_why(data, method):
    fit = mr.fit(data)
    assert fit.method == method and method in fit.findings.get("method_chosen").message
    assert fit.estimate.item() == pytest.approx(0.3, abs=0.04)


def test_weak_instruments_get_the_likelihood_ratio_set():
    data = mr.simulate(effects=[0.3], ld=np.eye(8), variance_explained=0.001)
    assert_allclose(mr.fit(data).conf_int().iloc[0], mr.confidence_sets(data).sets["x1"][0])


def test_neighbours_without_ld():
    data = replace(mr.select_instruments(mr.simulate(effects=[0.05], n_signals=1)), ld=None)
    assert "neighbours_without_ld" in doubts(mr.ivw(data))
    with pytest.warns(GenestatsWarning, match="only the lead"):
        fit = mr.fit(data)
    assert fit.n == 1 and fit.se.item() > 1.5 * mr.ivw(data).se.item()


def test_losing_most_instruments_and_a_tiny_panel_warn():
    study = mr.simulate(effects=[0.3])
    x, y = study.sumstats("x1"), study.sumstats("outcome").table
    data = mr.harmonise(x, y[::9], replace(study.ld_matrix(), n_samples=10))
    assert {"instruments_lost", "small_ld_panel"} <= doubts(data)
    flow = mr.select_instruments(data).flow()
    assert flow["left"].iloc[0] == 60 and flow["lost"].iloc[1] == 53
    assert flow["left"].iloc[-1] == (data.neg_log10_pvalue_x > 7.3).sum()


def test_selection_in_the_outcomes_sample_warns_even_when_repaired():
    data = independent(n_x=9000, n_y=9000)
    data = replace(data, beta_x=data.beta_x / 2, neg_log10_pvalue_x=None)
    repaired = mr.correct_winners_curse(mr.select_instruments(data))
    assert "selected_in_outcome_sample" in doubts(mr.ivw(repaired))
    apart = mr.select_instruments(replace(data, n_y=20_000))
    screened = mr.select_instruments(data, screening=data.sumstats("x1"))
    assert not {"selected_in_outcome_sample"} & (doubts(mr.ivw(apart)) | doubts(mr.ivw(screened)))


def test_the_dominant_instrument_is_never_removed_in_silence():
    data = independent()
    data = replace(data, beta_x=np.r_[1.2, data.beta_x[1:, 0]], beta_y=np.r_[0.9, data.beta_y[1:]])
    found = mr.find_pleiotropy(data)
    found = replace(found, table=found.table.assign(flagged=found.table.index == 0))
    assert "dominant_instrument_removed" in doubts(mr.remove_pleiotropy(data, found))


def test_constrained_ml_finds_direct_effects_in_ld_whatever_the_coding():
    data = mr.simulate(effects=[0.3], ld=25, n_signals=6, n_pleiotropic=2, pleiotropy_z=12, rng=1)
    fit = mr.constrained_ml(data)
    assert set(fit.weights.index[fit.weights < 0.5]) == set(
        data.variants.query("pleiotropic").index
    )
    assert fit.estimate.item() == pytest.approx(0.3, abs=2 * fit.se.item())
    assert "pleiotropy_in_ld" in doubts(mr.ivw(data))
    s = np.resize([1, -1, -1], 25)
    recoded = replace(
        data, beta_x=data.beta_x * s[:, None], beta_y=data.beta_y * s, ld=data.ld * s * s[:, None]
    )
    other = mr.constrained_ml(recoded.select(data.variants.index[::-1]))
    assert_allclose(other.to_frame(), fit.to_frame(), rtol=1e-6)


def test_presso_and_steiger():
    direct = 0.12 * (np.arange(60) == 7)
    test = mr.presso(independent(direct))
    assert test.global_pvalue < 0.01 and test.flagged.tolist() == [7]
    assert test.corrected.estimate.item() == pytest.approx(
        mr.ivw(independent().drop([7])).estimate.item()
    )
    assert mr.presso(independent()).global_pvalue > 0.05
    data = independent(5 * direct, n_x=20_000, n_y=30_000)
    assert mr.find_reversed(data).flagged.tolist() == [7]
    assert len(mr.remove_reversed(data, mr.find_reversed(data))) == 59


def test_the_table_has_what_applies():
    table = mr.sensitivity(independent(n_x=1e4, n_y=1e5)).to_frame().set_index("method")
    assert len(table) == 12 and table["intercept"].count() == 1
    assert_allclose(table["estimate"], 0.3, atol=0.04)
    correlated = mr.sensitivity(mr.select_instruments(mr.simulate()))
    assert "needs independent variants" in correlated.skipped["multivariable median"]
    assert correlated.table.groupby("method").size().eq(2).all()


@pytest.fixture(scope="module")
def lipids(reference):
    d = pd.read_table(reference / "mr" / "lipids" / "data.tsv")
    outcome, names = {"beta_y": d["chdlodds"], "se_y": d["chdloddsse"]}, ["ldlc", "hdlc", "trig"]
    se = d[[f"{name}se" for name in names]].set_axis(names, axis=1)
    return [mr.MRData(beta_x=d[names[:k]], se_x=se[names[:k]], **outcome) for k in (1, 3)]


def test_agreement_with_mendelianrandomization(lipids):
    """Version 0.10.0: mr_mbe, mr_divw, mr_conmix(CIMin=0, CIMax=6, CIStep=0.001), mr_mvmedian."""
    one, three = lipids
    assert mr.weighted_mode(one).estimate.item() == pytest.approx(2.946300572)
    assert mr.weighted_mode(one, weights="equal").estimate.item() == pytest.approx(2.405551116)
    assert mr.weighted_mode(one, weights="first_order").se.item() == pytest.approx(0.367, rel=0.15)
    assert_allclose(mr.debiased_ivw(one).to_frame().iloc[0, :2], [2.9396459023, 0.5305775765])
    found = mr.contamination_mixture(one).to_frame().iloc[0][["estimate", "lower", "upper"]]
    assert_allclose(found, [2.731, 2, 3.436], atol=0.002)
    median = mr.multivariable_median(three)
    assert_allclose(median.estimate, [2.1164419210, 0.1106742370, 1.0389638041], rtol=1e-6)
    assert_allclose(median.se, [0.481, 0.659, 0.257], rtol=0.1)


@pytest.mark.parametrize("options", [{}, {"r2": 0.1}, {"threshold": None}])
def test_the_stacked_scan_equals_the_general_one(options, monkeypatch):
    tables, outcome = simulate_phenome(12)
    regions = {name: mr.Region({name: x}, ld) for name, (x, ld) in tables.items()}
    x, ld = tables["protein0"]
    swapped = x.assign(effect_allele="G", other_allele="A", beta=-x["beta"])[::-1]
    regions |= {"swapped": mr.Region(swapped, ld), "no LD": mr.Region(x.copy())}
    regions["one sample"] = mr.Region(x.assign(n=90_000, se=0.025), ld)
    regions["repeats"] = mr.Region(pd.concat([x, x]), ld)
    outcomes = {
        "all": outcome,
        "some": outcome[::3],
        "odd": outcome.assign(beta=outcome["beta"] ** 2),
    }
    stacked = mr.scan(regions, outcomes, **options).table
    monkeypatch.setattr(plain_ivw, "_is_plain", lambda region: False)
    pd.testing.assert_frame_equal(stacked, mr.scan(regions, outcomes, **options).table)
    assert stacked["doubts"].nunique() > 1


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    """Twelve loci. The outcome lacks the causal variant of four, and counts the other allele."""
    folder, rng = tmp_path_factory.mktemp("genome"), np.random.default_rng(0)
    _, panel, genes = gs.eqtl.simulate_cohort(n_donors=1500, n_genes=12, variants_per_gene=10)
    dosage, variants = panel.dosage.copy(), panel.variants.assign(chrom=np.arange(120) // 10 + 1)
    dosage[:, 6::10] = np.where(rng.random((1500, 12)) < 0.97, 2 - dosage[:, 5::10], 1)
    replace(panel, dosage=dosage, variants=variants).write_plink(folder / "panel")
    covariance = np.cov(dosage.T) * np.kron(np.eye(12), np.ones((10, 10)))
    x = covariance[:, 5::10] @ rng.uniform(0.1, 0.3, 12) / np.diag(covariance)
    se = 0.003 / np.sqrt(np.diag(covariance))
    variants.assign(beta=x, se=se).to_csv(folder / "x.csv", index=False)
    y = variants.assign(beta=-0.4 * x, se=se, effect_allele="G", other_allele="A")
    y[~y["variant_id"].isin(genes["causal_variant"][:4])].to_csv(folder / "y.csv", index=False)
    return folder


def test_a_genome_is_clumped_and_proxies_keep_their_phase(genome):
    fit = mr.analyse(genome / "x.csv", genome / "y.csv", genome / "panel.bed")
    assert fit.n == 12 and fit.findings.get("proxies").evidence["n"] == 4
    assert_allclose(mr.wald_ratio(fit.data).estimate, 0.4, rtol=1e-5)
    assert fit.data.flow()["left"].iloc[[0, -1]].tolist() == [120, 12] and not doubts(fit)


def test_the_command_writes_the_report(genome, cli, tmp_path):
    inputs = "--exposure", f"<b>={genome / 'x.csv'}", "--outcome", genome / "y.csv"
    run = cli("mr", "fit", *inputs, "--ld", genome / "panel.bed", "--report", tmp_path / "r.html")
    assert pd.read_table(io.StringIO(run.out))["estimate"].item() == pytest.approx(0.4)
    page = (tmp_path / "r.html").read_text()
    assert "<b>" not in page and page.count("<img") == 5
    assert all(words in page for words in ("weighted median", "Egger&#39;s intercept", "stronger"))
