"""LD from a panel, conditional analysis, and binary traits."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import genestats as gs
from genestats import finemap
from genestats.core import GenestatsWarning


@pytest.fixture(scope="module")
def people():
    return gs.eqtl.simulate_cohort(n_donors=6000, n_genes=1, variants_per_gene=150)[1]


def marginal(genotypes, y):
    rows = [gs.stats.fit_glm(y, np.c_[np.ones(len(y)), g]).term("x1") for g in genotypes.dosage.T]
    return genotypes.variants.assign(
        beta=[r.estimate for r in rows], se=[r.se for r in rows], n=len(y)
    )


def test_a_small_panel_makes_no_false_signal_and_keeps_a_true_one(people, tmp_path):
    r = np.corrcoef(people.dosage.T)
    z = 30 * r[40] + 11 * r[110] + np.linalg.cholesky(r) @ np.random.default_rng(0).normal(size=150)
    stats = people.variants.assign(beta=z / 100, se=0.01, n=50_000)
    gs.genetics.read_ld(people.select(samples=people.samples[:300])).write(tmp_path / "ld.npz")
    ld = gs.genetics.read_ld(tmp_path / "ld.npz")
    assert finemap.susie(stats, ld).credible_sets["lead_variant"].tolist() == ["rs41", "rs111"]
    assert len(finemap.susie(stats, ld, exact_ld=True).credible_sets) > 2
    with pytest.warns(GenestatsWarning, match="how many people"):
        finemap.susie(stats, replace(ld, n_samples=None))


def test_conditional_and_joint_effects_are_those_of_the_regression(people):
    few = people.select(samples=people.samples[:800], variants=[f"rs{k}" for k in range(1, 21)])
    g = few.to_frame().astype(float)
    y = 0.6 * g["rs3"] - 0.5 * g["rs12"] + np.random.default_rng(5).normal(size=800)
    stats, right = marginal(few, y.to_numpy()), gs.stats.fit_glm("y ~ rs3 + rs12", g.assign(y=y))
    joint = finemap.joint_signals(stats, few).to_frame()[["estimate", "se"]]
    pd.testing.assert_frame_equal(
        joint, right.to_frame()[["estimate", "se"]][1:], check_names=False
    )
    given = finemap.condition(stats, few, "rs3").by_variant()
    assert_allclose(given.loc["rs12", ["beta", "se"]].astype(float), joint.loc["rs12"])
    assert np.isnan(given.loc["rs3", "beta"])


def test_conditioning_agrees_with_plink(gwas_data):
    folder = gwas_data("mouse")
    ids = pd.read_table(folder / "samples.tsv").dropna(subset="CD8")["IID"]
    mice = gs.genetics.open_genotypes(folder / "mouse_hs1940", samples=ids)
    found = finemap.condition(folder / "marginal.CD8.glm.linear", mice, "rs3665150").by_variant()
    right = pd.read_table(folder / "conditional.CD8.glm.linear", index_col="ID")
    found = found.dropna(subset="beta")
    assert len(found) > 300
    assert_allclose(found[["beta", "se"]], right.loc[found.index, ["BETA", "SE"]], atol=2e-5)


def test_a_linear_models_effects_on_a_binary_trait_get_the_same_prior():
    share, z = 0.02, np.r_[4.5, np.zeros(9)]
    se = 1 / np.sqrt(2 * 50_000 * 0.21 * share * (1 - share))
    table = pd.DataFrame({"variant_id": list("abcdefghij"), "effect_allele_frequency": 0.3})
    table = table.assign(n=50_000, n_cases=1000, n_controls=49_000)
    other = table[["variant_id"]].assign(beta=z / 10, se=0.05)
    odds, linear = (
        finemap.colocalise(other, table.assign(beta=z * se * unit, se=se * unit))
        for unit in (1, share * (1 - share))
    )
    assert odds.findings.get("case_fraction").evidence["prior_sd"] == 0.2
    assert linear.shared == pytest.approx(odds.shared)
    again = finemap.colocalise(other, table.assign(beta=z * se, se=se), prior_shared=1e-7)
    assert odds.by_prior([1e-7])["shared"].item() == pytest.approx(again.shared)


def test_the_commands_take_a_region_out_of_a_genome(tmp_path, cli):
    _, panel, _ = gs.eqtl.simulate_cohort(n_donors=200, n_genes=420, variants_per_gene=50)
    panel.write_plink(tmp_path / "panel")
    centred = panel.dosage - panel.dosage.mean(axis=0)
    z = (
        12
        * (centred[:, 525] @ centred)
        / np.linalg.norm(centred, axis=0)
        / np.linalg.norm(centred[:, 525])
    )
    panel.variants.assign(beta=z / 10, se=0.1, n=9000).to_csv(
        path := tmp_path / "x.csv", index=False
    )
    run = cli("finemap", "susie", path, "--ld", tmp_path / "panel.bed")
    assert "around the strongest signal" in run.err
    assert pd.read_table(io.StringIO(run.out), index_col=0)["pip"].idxmax() == "rs526"
    assert "rs526" in cli("finemap", "cojo", path, "--ld", tmp_path / "panel.bed").out
    options = "--ld", tmp_path / "panel.bed", "--picture", "regions", "--plot", tmp_path / "p.png"
    assert cli("finemap", "coloc", path, path, *options).status == 0
