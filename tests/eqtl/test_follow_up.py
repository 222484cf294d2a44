"""Numbers that the next step can use, and the scans beside the cis scan."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import genestats as gs
from genestats import eqtl, stats
from genestats.core import GenestatsWarning, InputError


def planted(effects, n=300, seed=0):
    """Return a cohort whose first gene has these effects, by variant."""
    bulk, genotypes, genes = eqtl.simulate_cohort(
        n_donors=n, n_genes=3, share_with_effect=0, rng=seed
    )
    rng, dosage = np.random.default_rng(seed), genotypes.to_frame().astype(float)
    eta = (dosage[list(effects)] - 1) @ pd.Series(effects, dtype=float)
    counts = rng.poisson(bulk.depth * 5e-5 * np.exp(eta) * rng.gamma(6, 1 / 6, n))
    return replace(bulk, counts=bulk.counts.assign(gene1=counts)), genotypes, genes


@pytest.fixture(scope="module")
def strong():
    return planted({"rs12": -1.5, "rs50": 0.6})


@pytest.fixture(scope="module")
def scan(strong):
    return eqtl.scan_cis(*strong, n_permutations=200)


def test_effects_that_matter_are_those_of_the_full_fit(strong, scan):
    bulk, genotypes, _ = strong
    hits = scan.sumstats.for_trait("gene1").by_variant().query("pvalue < 0.001")
    assert len(hits) > 10 and hits.loc["rs12", "beta"] == pytest.approx(-1.5, abs=0.12)
    for name, row in hits.iterrows():
        design = np.c_[np.ones(300), genotypes.to_frame()[name]]
        fit = stats.fit_glm(
            bulk.counts["gene1"], design, family="negbin", offset=np.log(bulk.depth)
        )
        assert_allclose([row["beta"], row["se"]], [fit.estimate.iloc[1], fit.se.iloc[1]], 1e-4)


def test_summary_statistics_give_the_signals_of_the_donors_own_data(strong, scan):
    own = eqtl.finemap_genes(scan).table.sort_values("pip").groupby("credible_set").last()
    fit = gs.finemap.susie(scan.sumstats, strong[1], trait="gene1")
    signals = eqtl.independent_signals(scan).table.query("gene == 'gene1'")
    for leads in (own["variant_id"], fit.credible_sets["lead_variant"], signals["variant_id"]):
        assert sorted(leads) == ["rs12", "rs50"]
    assert_allclose(signals["estimate"], [-1.5, 0.6], atol=0.1)
    gene = scan.sumstats.for_trait("gene1")
    assert not any(each.doubtful for each in gs.finemap.colocalise(gene, gene).findings)


def test_the_linear_model_is_least_squares(strong):
    bulk, genotypes, genes = strong
    values = stats.rank_normal(bulk.counts.div(bulk.depth, axis=0))
    values.iloc[:7, 1] = np.nan
    values["gene3"], age = 1.0, pd.DataFrame({"age": np.arange(300.0) % 17}, values.index)
    scan = eqtl.scan_cis(values, genotypes, genes, covariates=age, n_permutations=0)
    frame = age.assign(y=values["gene2"], g=genotypes.to_frame()["rs70"]).dropna()
    fit = stats.fit_glm("y ~ age + g", frame).term("g")
    row = scan.sumstats.for_trait("gene2").by_variant().loc["rs70", ["beta", "se", "pvalue", "n"]]
    assert_allclose(row.astype(float), [fit.estimate, fit.se, fit.pvalue, 293], 1e-6)
    assert scan.genes["status"].tolist() == ["ok", "ok", "constant"]


def test_counts_given_as_normalised_values_warn(strong):
    with pytest.warns(GenestatsWarning, match="skewed"):
        eqtl.scan_cis(strong[0].counts, *strong[1:], n_permutations=0)


def test_rare_variants_keep_their_level_on_real_counts(onek1k):
    bulk, _, genes, covariates = onek1k
    rng, m = np.random.default_rng(0), 1500
    variants = {"variant_id": np.arange(m).astype(str), "chrom": "22", "position_bp": 1}
    variants = pd.DataFrame(variants | {"effect_allele": "A", "other_allele": "C"})
    dosage = rng.binomial(2, rng.uniform(0.01, 0.05, m), (100, m))
    null = gs.genetics.Genotypes(dosage=dosage, samples=bulk.donors, variants=variants)
    rates = {}
    for method in ("saddlepoint", "score"):
        options = {"covariates": covariates, "n_permutations": 0, "method": method}
        scan = eqtl.scan_cis(bulk, null, genes.assign(position_bp=1), **options)
        rates[method] = (scan.sumstats.table["pvalue"] < 1e-4).mean() / 1e-4
    assert 0.4 < rates["saddlepoint"] < 1.5 and rates["score"] > 5


def test_files_overlapping_windows_and_streamed_output_change_nothing(strong, tmp_path):
    bulk, genotypes, genes = strong
    genes = genes.assign(position_bp=[6_000_000, 3_500_000, 4_100_000])
    genotypes.write_plink(tmp_path / "g")
    apart = eqtl.scan_cis(bulk, genotypes, genes, window_bp=2_000_000, chunk_size=1)
    path = tmp_path / "tests.parquet"
    scan = eqtl.scan_cis(bulk, tmp_path / "g.bed", genes, window_bp=2_000_000, sumstats_file=path)
    pd.testing.assert_frame_equal(scan.genes, apart.genes)
    written = gs.genetics.read_sumstats(path).table.sort_values("trait", kind="stable")
    assert_allclose(written["beta"], apart.sumstats.table["beta"])
    assert scan.sumstats.table["variant_id"].tolist() == scan.genes["variant_id"].tolist()
    far = genotypes.variants["position_bp"].to_numpy() - genes[["position_bp"]].to_numpy()
    assert scan.genes["n_variants"].tolist() == (np.abs(far) <= 2e6).sum(axis=1).tolist()


def test_pools_are_adjusted_for():
    study = eqtl.simulate(effect=0, group_effect=0.6, contamination=(0, 0))
    group = study.donors["technical_group"]
    cells = study.cells.annotate(pool=study.cells.cells["donor"].map(group).astype(str))
    bulk = eqtl.pseudobulk(cells, where="activated")
    adjusted, naive = (
        eqtl.fit(bulk, "CXCL10", study.donors["g"], adjust_pools=each) for each in (True, False)
    )
    assert naive.pvalue < 0.001 < 0.05 < adjusted.pvalue and "pools_adjusted" in adjusted.findings
    again = eqtl.fit(bulk, "CXCL10", study.donors["g"], covariates=group)
    assert again.estimate == pytest.approx(adjusted.estimate)
    assert "collinear_terms" not in again.findings


def test_a_linear_interaction_is_least_squares(strong):
    _, genotypes, genes = strong
    rng, g = np.random.default_rng(1), genotypes.to_frame()["rs20"]
    x = pd.Series(rng.normal(2, 1, 300), g.index, name="x")
    values = pd.DataFrame({"gene1": 0.7 * g * x + rng.normal(size=300)})
    best = eqtl.scan_interactions(values, genotypes, genes, modifier=x).genes.loc["gene1"]
    fit = stats.fit_glm("gene1 ~ g * x", values.assign(g=g, x=x))
    assert (best["variant_id"], best["term"]) == ("rs20", "x")
    found = best[["genotype_estimate", "estimate", "se"]].astype(float)
    assert_allclose(found, [fit.estimate["g"], fit.estimate["g:x"], fit.se["g:x"]], 1e-6)
    with pytest.raises(InputError, match="either modifier"):
        eqtl.scan_interactions(values, genotypes, genes)


def test_a_scan_by_state_finds_the_effects_of_one_state():
    cells, genotypes, genes, _ = eqtl.simulate_cells(n_donors=120, n_genes=60, contamination=[0])
    bulk = eqtl.pseudobulk(cells, state=cells.cells["cell_type"] == "T")
    scan = eqtl.scan_interactions(replace(bulk, counts=bulk.counts.iloc[:, :30]), genotypes, genes)
    assert scan.genes.index[scan.genes["qvalue"] < 0.01].tolist() == genes.index[:6].tolist()
    assert scan.genes["estimate"][:6].mean() == pytest.approx(0.7, abs=0.12)
    assert abs(scan.genes["genotype_estimate"][:6].mean()) < 0.1


@pytest.mark.parametrize("linear", [False, True])
def test_the_trans_scan_finds_what_a_scan_of_all_pairs_does(linear):
    bulk, genotypes, genes = planted({"rs170": 0.5})
    bulk = stats.rank_normal(bulk.counts.div(bulk.depth, axis=0)) if linear else bulk
    options = {"window_bp": 10**8, "n_permutations": 0, "min_maf": 0.05}
    right = eqtl.scan_cis(bulk, genotypes, genes, **options).sumstats.table.query("pvalue < 1e-3")
    found = eqtl.scan_trans(bulk, genotypes, max_pvalue=1e-3, chunk_size=70)
    both = right.merge(found.to_frame(), on=["trait", "variant_id"], how="outer")
    assert_allclose(both[["beta_x", "pvalue_x"]], both[["beta_y", "pvalue_y"]], 1e-6)
    assert found.n_tests == 3 * 180 and len(both) > 3
    assert not len(eqtl.scan_trans(bulk, genotypes, genes, cis_window_bp=10**7).sumstats)


def test_the_regional_plot_colours_by_ld(scan, ax):
    colours = scan.plot_gene("gene1", ax).collections[1].get_array()
    assert len(colours) == 60 and colours.max() == pytest.approx(1) and colours.min() < 0.01
