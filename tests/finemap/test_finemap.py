import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

from genestats import eqtl, finemap, genetics, mr
from genestats.core import EstimationError, InputError
from genestats.finemap.colocalisation import HYPOTHESES
from tests.mr.twins import load, recoded, swap_alleles

DATA = mr.simulate(effects=[0.3, 0], n_signals=2, variance_explained=0.02)
LD, (X1, X2, Y) = DATA.ld_matrix(), map(DATA.sumstats, ("x1", "x2", "outcome"))
PEER_NAMES = [f"PP.H{h}.abf" for h in range(5)]


def cis_fit(reference, trait):
    table, ld, _, _ = load(reference, "cis")
    z = table[f"b{trait}"] / table[f"s{trait}"]
    return finemap.susie(z.set_axis(table["variant"]), ld, n=100_000 if trait == "y" else 30_000)


def per_variant(reference, name):
    return pd.read_csv(reference / "mr" / name / "expected_per_variant.tsv.gz", sep="\t")


def assert_same_fit(fit, peer, pip, tolerance):
    assert_allclose(fit.pip, pip, atol=tolerance)
    assert fit.n_iterations == peer["niter"]
    rows = {
        f"L{e}": sorted(fit.pip.index.get_indexer(v) + 1)
        for e, v in fit.credible_sets["variants"].items()
    }
    assert rows == {name: list(np.atleast_1d(members)) for name, members in peer["cs"].items()}
    assert_allclose(
        np.sort(fit.credible_sets["purity"]), np.sort(np.atleast_1d(peer["min_abs_corr"]))
    )
    null = -fit.n / 2 * np.log(2 * np.pi) - (fit.n - 1) / 2
    assert fit.elbo + null == pytest.approx(peer["elbo"], abs=1e-4)


@pytest.mark.parametrize("trait", ["x1", "x2", "x3", "y"])
def test_susie_agrees_with_susier(reference, trait):
    fit, peer = cis_fit(reference, trait), load(reference, "cis")[2][f"susie_{trait}"]
    assert_same_fit(fit, peer, per_variant(reference, "cis")[f"pip_{trait}"], 1e-8)
    assert_allclose(fit.prior_variance, peer["V"], rtol=1e-5)


@pytest.mark.parametrize("form", ["as_given", "corrected"])
def test_a_flipped_allele_makes_a_false_set_and_is_named(reference, form):
    table, ld, peer, _ = load(reference, "ld_mismatch")
    z = table.set_index("variant")["z"].copy()
    z.iloc[157] *= -1 if form == "corrected" else 1
    fit = finemap.susie(z, ld, n=10_000)
    assert_same_fit(
        fit, peer[f"susie_{form}"], per_variant(reference, "ld_mismatch")[f"pip_{form}"], 1e-6
    )
    assert (z.index[157] in repr(fit.findings)) == (form == "as_given")


@pytest.mark.parametrize("trait", ["x1", "x2", "x3"])
def test_one_signal_agrees_with_coloc(reference, trait):
    table, _, peer, _ = load(reference, "cis")
    a, b = (
        table[["variant", f"b{t}", f"s{t}"]].set_axis(["variant_id", "beta", "se"], axis=1)
        for t in (trait, "y")
    )
    result, peer = finemap.colocalise(a, b), peer[f"coloc_abf_{trait}_y"]
    assert_allclose(
        result.table.loc[0, list(HYPOTHESES)].astype(float),
        [peer[h] for h in PEER_NAMES],
        rtol=1e-3,
    )
    assert result.shared == pytest.approx(peer["PP.H4.abf"], rel=1e-10)
    assert_allclose(
        result.variant_probability[0],
        per_variant(reference, "cis")[f"snp_pp_h4_{trait}_y"],
        rtol=1e-9,
    )


def test_several_signals_agree_with_coloc(reference):
    ours = finemap.colocalise(cis_fit(reference, "x1"), cis_fit(reference, "y")).table
    peer = pd.DataFrame(load(reference, "cis")[2]["coloc_susie_x1_y"]).set_index(["hit1", "hit2"])
    assert len(ours) == len(peer) == 12
    ours = ours.set_index(["lead_first", "lead_second"]).loc[peer.index]
    assert_allclose(ours[list(HYPOTHESES)], peer[PEER_NAMES], atol=1e-7)


def test_one_effect_is_bayes_rule():
    weights = pd.Series(np.linspace(1, 5, 60), DATA.variants.index)
    unsized = Y.table.drop(columns="n").assign(beta=lambda t: t["beta"] / 3)
    fit = finemap.susie(unsized, LD, max_signals=1, prior_weights=weights[::-1])
    ratio = stats.norm.logpdf(fit.z, scale=(1 + fit.prior_variance[1]) ** 0.5) - stats.norm.logpdf(
        fit.z
    )
    assert_allclose(fit.pip, special.softmax(ratio + np.log(weights)), atol=1e-12)


def test_colocalisation_is_a_sum_over_pairs_of_variants():
    a, b = (
        pd.DataFrame({"variant_id": list("abc"), "beta": z, "se": 1.0})
        for z in ([3, 4, 0], [1, 3, 4])
    )
    fa, fb = (stats.norm.pdf(t["beta"], scale=5**0.5) / stats.norm.pdf(t["beta"]) for t in (a, b))
    pairs = np.outer(fa, fb)
    odds = np.array(
        [
            1,
            1e-3 * fa.sum(),
            1e-4 * fb.sum(),
            1e-7 * (pairs.sum() - pairs.trace()),
            1e-5 * pairs.trace(),
        ]
    )
    result = finemap.colocalise(a, b[::-1], prior_sd=2, prior_first=1e-3)
    assert_allclose(result.table.loc[0, list(HYPOTHESES)].astype(float), odds / odds.sum())


@settings(max_examples=5)
@given(seed=st.integers(0, 1000))
def test_order_and_coding_do_not_matter(seed):
    rng, fit = np.random.default_rng(seed), finemap.susie(X1, LD)
    table = swap_alleles(X1.table, rng.random(60) < 0.5).iloc[rng.permutation(60)]
    assert_allclose(finemap.susie(table, LD).pip, fit.pip, atol=1e-9)
    other = recoded(DATA, rng)
    z = pd.Series(other.beta_x[:, 0] / other.se_x[:, 0], other.variants.index)
    assert_allclose(finemap.susie(z, other.ld, n=30_000).pip[fit.pip.index], fit.pip, atol=1e-7)


def test_variants_in_perfect_ld_share_a_set():
    fit = finemap.susie(np.full(30, 8.0), np.ones((30, 30)), n=1000)
    assert fit.credible_sets["size"].tolist() == [30]


def test_a_scan_of_several_genes_goes_in_as_it_is(ax):
    table = pd.concat([X1.table.assign(trait="A"), X2.table.assign(trait="B")])
    scan, outcome = genetics.SummaryStats(table=table), finemap.susie(Y, LD)
    shared = finemap.colocalise(finemap.susie(scan, LD, trait="A"), outcome)
    assert (shared.table["shared"] > 0.9).sum() == 2
    assert finemap.colocalise(finemap.susie(scan.for_trait("B"), LD), outcome).shared < 0.1
    assert finemap.colocalise(scan, Y, trait="B").shared < 0.1
    assert len(shared.plot(ax).texts) == 2
    assert outcome.to_frame()["credible_set"].nunique() == len(outcome.plot(ax).get_legend().texts)
    with pytest.raises(InputError, match="2 traits"):
        finemap.colocalise(scan, Y)


def test_a_real_scan_goes_into_susie_coloc_and_harmonise():
    bulk, genotypes, genes = eqtl.simulate_cohort(n_genes=4, variants_per_gene=20, effect=0.6)
    scan = eqtl.scan_cis(bulk, genotypes, genes, n_permutations=20).sumstats
    gene, causal = scan.traits[0], genes["causal_variant"].iloc[0]
    assert finemap.susie(scan, genotypes, trait=gene).pip.idxmax() == causal
    own = scan.for_trait(gene)
    assert finemap.colocalise(scan, own, trait=gene).table["lead_shared"].item() == causal
    data = mr.harmonise({gene: scan}, own, genotypes)
    assert mr.ivw(mr.select_instruments(data, threshold=1e-4, r2=0.1)).estimate[
        gene
    ] == pytest.approx(1)


def test_the_prior_follows_the_units():
    scaled = replace(X1, table=X1.table.assign(beta=X1.table["beta"] * 50, se=X1.table["se"] * 50))
    result = finemap.colocalise(scaled, Y)
    assert result.findings.get("trait_sd").evidence["sd"] == pytest.approx(50)
    assert_allclose(result.table["neither"], finemap.colocalise(X1, Y).table["neither"], rtol=1e-6)


def test_doubts_and_bad_input():
    variances = X1.table.assign(se=X1.table["se"] ** 2)
    assert (
        finemap.colocalise(variances, X1).findings.get("pvalue_mismatch").evidence["cause"]
        == "variance"
    )
    weak = X1.table.nsmallest(20, "neg_log10_pvalue")
    assert finemap.colocalise(X1, weak).findings.get("variants_absent").doubtful
    assert finemap.susie(X1, LD, max_iterations=1).status == "not_converged"
    null = finemap.susie(np.zeros(3), np.eye(3))
    assert null.credible_sets.empty and not null.pip.any()
    with pytest.raises(EstimationError, match="no credible set"):
        finemap.colocalise(null, null)
    with pytest.raises(InputError, match="not positive semidefinite"):
        finemap.susie(np.ones(3), [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]])
    with pytest.raises(InputError, match="repeat: 'rs1'"):
        finemap.colocalise(pd.concat([X1.table, X1.table[:1]]), Y)
    with pytest.raises(InputError, match="no alleles"):
        finemap.susie(np.ones(60), LD)


def test_the_commands(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X1.write("x.tsv"), Y.write("y.tsv"), LD.write("ld.npz")
    run = cli("finemap", "susie", "x.tsv", "--ld", "ld.npz")
    assert_allclose(pd.read_csv(io.StringIO(run.out), sep="\t")["pip"], finemap.susie(X1, LD).pip)
    for options, n_pairs in (((), 1), (("--ld", "ld.npz"), 4)):
        assert cli("finemap", "coloc", "x.tsv", "y.tsv", *options).out.count("\n") == n_pairs + 1
