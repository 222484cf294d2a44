from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from genestats import ambient, eqtl, stats
from genestats.core import FileFormatError, InputError
from genestats.eqtl.read import read_covariates
from genestats.genetics import Genotypes


@pytest.fixture(scope="module")
def cohort():
    return eqtl.simulate_cohort(n_genes=10, variants_per_gene=20, effect=0.6)


@pytest.fixture(scope="module")
def scan(cohort):
    return eqtl.scan_cis(*cohort)


def test_finds_the_planted_effects(cohort, scan):
    truth = cohort[2]
    assert ((scan.genes["qvalue"] < 0.01) == (truth["effect"] != 0)).all()
    assert (scan.genes["variant_id"] == truth["causal_variant"])[:3].all()
    assert_allclose(scan.genes["estimate"][:3], 0.6, atol=0.15)
    assert_allclose(scan.genes["pvalue"], scan.genes["permutation_pvalue"], atol=0.06)
    assert set(scan.sumstats.table["effect_allele"]) == {"A"}


def test_donor_order_chunks_and_allele_coding_do_not_matter(cohort, scan):
    bulk, genotypes, genes = cohort
    flipped = replace(genotypes, dosage=2 - genotypes.dosage)
    other = eqtl.scan_cis(
        replace(bulk, counts=bulk.counts[::-1]), flipped, genes[::-1], chunk_size=3
    )
    assert_allclose(other.genes["pvalue"], scan.genes["pvalue"], rtol=1e-6)
    assert_allclose(other.sumstats.table["beta"], -scan.sumstats.table["beta"], atol=1e-9)


def test_constant_variants_and_missing_values_spoil_nothing_else(cohort, scan):
    bulk, genotypes, genes = cohort
    dosage, counts = genotypes.dosage.copy(), bulk.counts.astype(float)
    dosage[:, 0], dosage[:, 1], dosage[:, 2], dosage[0, 3] = 0, 1, np.nan, np.nan
    counts.iloc[:5, 1], counts.iloc[:, 2] = np.nan, 0
    other = eqtl.scan_cis(replace(bulk, counts=counts), replace(genotypes, dosage=dosage), genes)
    assert list(other.genes["n_variants"][:3]) == [17, 20, 0]
    assert list(other.genes["n"][:2]) == [150, 145] and other.genes["status"].iloc[2] == "all_zero"
    assert other.genes["variant_id"].iloc[0] == scan.genes["variant_id"].iloc[0]
    assert_allclose(other.genes["pvalue"][3:], scan.genes["pvalue"][3:])
    assert {"missing_dosages", "all_zero"} <= set(other.findings.codes)


def test_expression_pcs_recover_a_hidden_factor():
    bulk, genotypes, genes = eqtl.simulate_cohort(n_genes=100, variants_per_gene=2)
    rng = np.random.default_rng(1)
    factor = rng.normal(size=150)
    counts = (bulk.counts * np.exp(np.outer(factor, rng.normal(0, 0.6, 100)))).round()
    bulk = replace(bulk, counts=counts)
    assert abs(np.corrcoef(eqtl.expression_pcs(bulk, 2).iloc[:, 0], factor)[0, 1]) > 0.95
    errors = [
        eqtl.scan_cis(bulk, genotypes, genes, n_expression_pcs=k, n_permutations=0)
        .genes["se"]
        .mean()
        for k in (0, 1)
    ]
    assert errors[1] < 0.8 * errors[0]


def test_ambient_counts_enter_the_scan():
    study = eqtl.simulate(effect=0.0)
    profile = ambient.estimate_profile(study.empty, max_umis=None)
    share = ambient.contamination_from_markers(study.cells, profile, ["HBB"], by="cell")
    place = {"chrom": "1", "position_bp": 5}
    variants = pd.DataFrame(
        [{"variant_id": "v", "effect_allele": "A", "other_allele": "C", **place}]
    )
    genotypes = Genotypes(dosage=study.donors[["g"]], samples=study.donors.index, variants=variants)
    genes = pd.DataFrame(place, index=study.cells.genes)
    naive, aware = (
        eqtl.scan_cis(eqtl.pseudobulk(study.cells, where="activated", **options), genotypes, genes)
        for options in ({}, {"profile": profile, "contamination": share})
    )
    assert naive.genes.loc["CXCL10", "pvalue"] < 1e-3 < 0.05 < aware.genes.loc["CXCL10", "pvalue"]


def test_a_score_is_the_glm_score_test(cohort):
    bulk, genotypes, _ = cohort
    null = stats.fit_glm(
        bulk.counts["gene1"], np.ones(150), family="negbin", offset=np.log(bulk.depth)
    )
    test = null.score_test(genotypes.to_frame().iloc[:, :20])
    scan = eqtl.scan_cis(*cohort, method="score", n_permutations=0)
    assert_allclose(scan.sumstats.for_trait("gene1").table["pvalue"], test.pvalue, rtol=1e-6)


def test_donors_without_genotypes(cohort):
    bulk, genotypes, genes = cohort
    fewer = genotypes.select(samples=genotypes.samples[1:])
    with pytest.raises(InputError, match="1 donor with counts but no genotypes: 'D0001'"):
        eqtl.scan_cis(bulk, fewer, genes)
    scan = eqtl.scan_cis(bulk, fewer, genes, drop_ungenotyped=True, n_permutations=0, max_pvalue=0)
    assert (scan.genes["n"] == 149).all() and len(scan.sumstats) == 10
    with pytest.raises(InputError, match="genome build"):
        eqtl.scan_cis(bulk, genotypes, genes.assign(chrom="2"))


def test_files(tmp_path):
    (tmp_path / "x.bed").write_text(
        "#chr\tstart\tend\tpid\tstrand\t01\t1\nchr1\t9\t50\tg\t-\t3\t4\n"
    )
    bulk, genes = eqtl.read_expression(tmp_path / "x.bed")
    assert bulk.counts["g"].to_dict() == {"01": 3, "1": 4} and genes.loc["g", "position_bp"] == 50
    (tmp_path / "rows.csv").write_text("age,IID\n30,1\n40,01\n")
    (tmp_path / "columns.csv").write_text("id,1,01\nage,30,40\n")
    for name in ("rows.csv", "columns.csv"):
        assert read_covariates(tmp_path / name, bulk.donors)["age"].to_dict() == {"1": 30, "01": 40}


def test_expression_without_genes_is_refused(tmp_path):
    (tmp_path / "x.bed").write_text("#chr\tstart\tend\tgene_id\tD1\tD2\n")
    with pytest.raises(FileFormatError, match="x.bed has a header but no genes"):
        eqtl.read_expression(tmp_path / "x.bed")
