"""Against PLINK, GEMMA, LDSC, SKAT, logistf, SPAtest, metafor and AdmixTools, on real genotypes."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import genestats as gs
from genestats import gwas

pytestmark = pytest.mark.filterwarnings("ignore::genestats.core.GenestatsWarning")
COVARIATES = ["female", "PC1", "PC2", "PC3", "PC4"]


class Data:
    def __init__(self, folder):
        self.folder, self.bed = folder, next(folder.glob("*.bed"))
        self.people = self("samples.tsv", "IID")

    def __call__(self, name, index=None):
        return pd.read_csv(self.folder / name, sep=r"\s+", index_col=index)


@pytest.fixture(scope="module")
def data(gwas_data):
    return cache(lambda name: Data(gwas_data(name)))


@pytest.fixture(scope="module")
def expected(reference):
    return json.loads((reference / "gwas/expected.json").read_text())


def by_id(found, ids):
    return found.sumstats.table.set_index("variant_id").loc[ids]


def test_quality(data):
    d = data("hapmap3")
    found = gwas.quality_control(d.bed, max_missing=1)
    assert (found.samples["status"] == "ok").all()
    assert_allclose(found.samples["inbreeding"], d("qc.het")["F"], rtol=6e-6)
    assert_allclose(found.samples["missing"], d("qc.smiss")["F_MISS"], rtol=6e-6, atol=1e-12)
    variants, hardy = found.variants.set_index("variant_id"), d("qc.hardy", "ID")
    counts = hardy[["HOM_A1_CT", "HET_A1_CT", "TWO_AX_CT"]]
    assert_allclose(gwas.hardy_weinberg(counts), hardy["P"], rtol=6e-6)
    assert_allclose(
        gwas.hardy_weinberg(counts, mid_p=True), d("qc_midp.hardy").iloc[:, -1], rtol=6e-6
    )
    for table in d("qc.afreq", "ID"), d("sex.afreq", "ID"):
        assert_allclose(
            variants.loc[table.index, "effect_allele_frequency"], table["ALT_FREQS"], rtol=6e-6
        )


def test_king(data):
    d = data("hapmap3")
    theirs = d("king.kin0", ["IID1", "IID2"])
    ours = gwas.find_relatives(d.bed, min_kinship=-10).pairs.set_index(["first", "second"])
    ours = ours.loc[theirs.index]
    assert_allclose(
        ours[["n_variants", "ibs0", "kinship"]],
        theirs[["NSNP", "IBS0", "KINSHIP"]],
        rtol=6e-6,
        atol=1e-12,
    )
    found = gwas.find_relatives(d.bed)
    assert len(found.pairs) == 107
    assert len(found.flagged) <= 957 - 887
    assert found.pairs[["first", "second"]].isin(list(found.flagged)).any(axis=1).all()


def test_relationships_and_components(data, monkeypatch):
    d = data("hapmap3")
    for name, pairwise in ("rel", True), ("rel_meanimpute", False):
        theirs = np.loadtxt(d.folder / f"{name}.block.tsv")
        assert_allclose(gwas.kinship(d.bed, pairwise=pairwise).iloc[::6, ::6], theirs, atol=5e-9)
    found, values = gwas.pca(d.bed), np.loadtxt(d.folder / "pca.eigenval")
    assert_allclose(found.eigenvalues, values, rtol=5e-6)
    assert_allclose(found.scores.abs(), d("pca.eigenvec").iloc[:, 2:].abs(), atol=5e-6)
    assert found.project(d.bed).corrwith(found.scores).min() > 0.9999
    monkeypatch.setattr("genestats.gwas.ancestry._MOST_EXACT", 10)
    assert_allclose(gwas.pca(d.bed).eigenvalues, values, rtol=5e-3)  # missing calls take the mean


def test_linear(data):
    d = data("hapmap3")
    theirs = d("linear.qt.glm.linear", "ID")
    ours = by_id(gwas.scan(d.bed, d.people["qt"], covariates=d.people[COVARIATES]), theirs.index)
    assert_allclose(
        ours[["n", "beta", "se", "pvalue"]], theirs[["OBS_CT", "BETA", "SE", "P"]], rtol=6e-6
    )


def test_conditional(data):
    d = data("mouse")
    theirs = d("conditional.CD8.glm.linear", "ID")
    ours = by_id(gwas.scan(d.bed, d.people["CD8"], condition=["rs3665150"]), theirs.index)
    known = theirs["SE"] < 1000  # PLINK fits the conditioning variant against itself
    assert_allclose(ours.loc[known, ["beta", "se"]], theirs.loc[known, ["BETA", "SE"]], rtol=6e-6)
    assert ours.loc["rs3665150", "status"] == "collinear"


def test_logistic_firth_and_saddlepoint(data):
    d = data("hapmap3")
    firth = d("logistf.tsv", "ID")
    genotypes, c = (
        gs.genetics.open_genotypes(d.bed).read(variants=firth.index),
        d.people[COVARIATES],
    )

    def scan(trait, **options):
        return by_id(gwas.scan(genotypes, d.people[trait], covariates=c, **options), firth.index)

    ours = scan("cc_rare", refit_below=1, firth=True)
    assert_allclose(ours[["beta", "se", "pvalue"]], firth[["beta", "se", "p_lrt"]], atol=2e-7)
    theirs = d("logistic.cc.glm.logistic", "ID").loc[firth.index]
    ours = scan("cc", refit_below=1, firth=False)
    assert_allclose(ours["beta"], theirs["BETA"], atol=1e-5)
    assert_allclose(ours["se"], theirs["SE"], rtol=0.004)
    # A nearly normal score gets Edgeworth's series, which is within 1% of the saddlepoint.
    assert_allclose(scan("cc_rare", refit_below=0)["pvalue"], d("spatest.tsv")["p_spa"], rtol=0.01)


@pytest.fixture(scope="module")
def mouse_kinship(data):
    d = data("mouse")
    file = gs.genetics.open_genotypes(d.bed)
    unused = set(file.read().variants["variant_id"]) - set(d("cd8.assoc.txt")["rs"])
    return gwas.kinship(file.without(unused), scale="none")


def test_mixed(data, mouse_kinship):
    d = data("mouse")
    theirs = d("cd8.assoc.txt", "rs")
    ours = by_id(gwas.scan(d.bed, d.people["CD8"], kinship=mouse_kinship), theirs.index)
    refitted = ours["status"] == "ok"
    assert refitted[theirs["p_wald"] < 5e-4].all()
    assert_allclose(
        ours.loc[refitted, ["beta", "se"]], theirs.loc[refitted, ["beta", "se"]], atol=1e-6
    )
    assert_allclose(ours["neg_log10_pvalue"], -np.log10(theirs["p_wald"]), atol=0.15)


def test_reml(data, mouse_kinship, expected):
    people, theirs = data("mouse").people, expected["gemma"]
    fit = gwas.reml(people["CD8"], mouse_kinship)
    assert_allclose(
        fit.components.T, [theirs["cd8_reml_ai"][k] for k in ("sigma2", "se_sigma2")], rtol=1e-5
    )
    assert_allclose(
        [fit.estimate.item(), fit.loglik],
        [theirs["cd8"]["pve"], theirs["cd8"]["reml_loglik"]],
        rtol=5e-6,
    )
    fit, both = gwas.reml(people[["CD8", "MCH"]], mouse_kinship), theirs["bivariate"]
    assert_allclose(fit.components["estimate"], both["vg"] + both["ve"], rtol=1e-5)
    assert_allclose(fit.components["se"], both["se_vg"] + both["se_ve"], rtol=5e-5)


@pytest.mark.parametrize(
    ("method", "prefix"), [("fixed", "fe"), ("dersimonian_laird", "dl"), ("reml", "reml")]
)
def test_meta_analysis(data, method, prefix):
    d = data("mouse")
    files = {k: d.folder / f"c{k}.CD8.glm.linear" for k in "1234"}
    theirs = d("metafor.tsv", "ID")
    ours = by_id(gwas.meta_analyse(files, method=method, palindromic="same_strand"), theirs.index)
    sign = np.where(ours["effect_allele"] == theirs["A1"], 1, -1)
    assert_allclose(sign * ours["beta"], theirs[f"{prefix}_beta"], atol=3e-8)
    assert_allclose(ours[["se", "q"]], theirs[[f"{prefix}_se", "Q"]], rtol=1e-6, atol=1e-8)


def test_scores(data):
    for name, weights, answer in (
        ("hapmap3", "weights.tsv", "score"),
        ("eur22", "ukb_height.tsv", "height"),
    ):
        d = data(name)
        found = gwas.score(d.bed, d.folder / weights)
        assert found.share_lost == 0
        assert_allclose(found.table["score"], d(f"{answer}.sscore")["SCORE1_SUM"], rtol=6e-6)


def test_populations(data):
    d = data("hapmap3")
    found = gwas.population_frequencies(d.bed, d.people["pop"])
    for method, name in ("hudson", "hudson"), ("weir_cockerham", "wc"):
        ours = found.fst(method, block_variants=200).to_frame()
        assert_allclose(ours[["estimate", "se"]], d(f"{name}.fst.summary").iloc[:, 2:], rtol=6e-6)
    f3, f4 = d("f3.tsv"), d("f4.tsv")
    ours = found.f3(f3[["target", "A", "B"]].to_numpy().tolist()).to_frame()
    assert_allclose(ours[["estimate", "se"]], f3[["f3", "se"]], atol=6e-7)
    quartets = f4[list("WXYZ")].to_numpy().tolist()
    assert_allclose(
        found.f4(quartets).to_frame()[["estimate", "se"]], f4[["f4", "se_f4"]], atol=6e-7
    )
    assert_allclose(found.d(quartets).estimate, f4["D"], atol=6e-5)
    assert_allclose(found.d(quartets).se, f4["se_D"], atol=6e-7)


def test_pruning_and_ld_scores(data):
    d = data("eur22")
    kept = gwas.prune(d.bed, r2=0.5, window_kb=500).read()
    places, ids = kept.variants["position_bp"].to_numpy(), set(kept.variants["variant_id"])
    near = np.triu(places - places[:, None] <= 500_000, 1)
    assert (np.corrcoef(kept.dosage.T)[near] ** 2).max() <= 0.5 + 1e-6
    theirs = set((d.folder / "prune_500kb.prune.in").read_text().split())
    assert len(ids ^ theirs) < 0.02 * len(theirs)  # the choice depends on the order of pairs
    found = gwas.ld_scores(d.bed)
    assert_allclose(found.scores["all"], d("ld_exact.l2.ldscore")["L2"], atol=5.1e-4)
    assert found.n_variants.item() == np.loadtxt(d.folder / "ld.l2.M_5_50")
    parts = gwas.ld_scores(d.bed, annotations=d.folder / "maf.annot")
    assert_allclose(parts.scores.sum(axis=1), found.scores["all"])


def test_ld_score_regression(data, expected):
    folder, theirs = data("eur22").folder, expected["ldsc"]
    stats, ld = folder / "height.sumstats", folder / "ld"

    def agree(fit, term, answer, name):
        assert_allclose(
            [fit.estimate[term], fit.se[term]], [answer[name], answer[f"{name}_se"]], rtol=1e-6
        )

    for key, fit in {
        "h2": gwas.ld_score_regression(stats, ld),
        "h2_partitioned": gwas.ld_score_regression(stats, folder / "ld_maf", weights=ld),
    }.items():
        agree(fit, "intercept", theirs[key], "intercept")
        agree(fit, "heritability", theirs[key], "tot")
    assert_allclose(fit.estimate.filter(like="enrichment"), theirs[key]["enrichment"])
    agree(
        gwas.ld_score_regression(stats, ld, intercept=1),
        "heritability",
        theirs["h2_no_intercept"],
        "tot",
    )
    fit, rg = gwas.genetic_correlation(stats, folder / "sim_trait.sumstats", ld), theirs["rg"]
    agree(fit, "covariance", rg["gencov"], "tot")
    agree(fit, "correlation", {"rg": rg["rg_ratio"], "rg_se": rg["rg_se"]}, "rg")


@pytest.mark.parametrize("trait", ["qt", "cc"])
def test_sets(data, trait):
    d = data("eur22")
    theirs = d("skat.tsv").query("trait == @trait")
    ours = gwas.scan_sets(
        d.bed, d.people[trait], d.folder / "sets.tsv", covariates=d.people[["x1", "x2"]]
    ).table
    assert_allclose(
        ours[["burden_pvalue", "skat_pvalue"]], theirs[["p_burden", "p_exact_our_value"]], rtol=1e-6
    )
    sound = theirs["p_skato"].between(1e-5, 1, "neither").to_numpy()  # else its Davies fails
    assert_allclose(ours["skat_o_pvalue"][sound], theirs["p_skato"][sound], rtol=0.04)
