"""Against MASS, statsmodels, lme4 and jaxqtl, on the OneK1K data."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose

from genestats import eqtl, stats

NO_OVERDISPERSION, FOUR_COUNTS = "ENSG00000177096", ["ENSG00000235343", "ENSG00000183307"]


@pytest.fixture(scope="module")
def model(onek1k, reference):
    bulk, genotypes, _, covariates = onek1k
    dosage = genotypes.to_frame()

    def build(gene, snp):
        if gene in bulk.counts:
            design = covariates.assign(intercept=1.0, g=dosage[snp])
            return bulk.counts[gene], design, np.log(bulk.depth)
        table = pd.read_csv(reference / "singlecell/eqtl" / f"onek1k_{gene}_{snp}.tsv.gz", sep="\t")
        return (
            table.pop("y"),
            table.drop(columns="log_offset").assign(intercept=1),
            table.log_offset,
        )

    return build


def test_glms_match_mass(model, expected):
    for row in expected("glm_mass").itertuples():
        y, design, offset = model(row.gene, row.snp)
        poisson = stats.fit_glm(y, design, family="poisson", offset=offset)
        ours = [poisson.estimate["g"], poisson.se["g"], poisson.loglik]
        assert_allclose(ours, [row.pois_beta, row.pois_se, row.pois_loglik], rtol=1e-5)
        null = stats.fit_glm(y, design.drop(columns="g"), family="poisson", offset=offset)
        score = null.score_test(design["g"])
        assert (score.estimate / score.se).item() ** 2 == pytest.approx(
            row.pois_score_chi2, rel=1e-4
        )
        fit = stats.fit_glm(y, design, family="negbin", offset=offset)
        if row.gene == NO_OVERDISPERSION:
            assert fit.dispersion == 0 and "no_overdispersion" in fit.findings
            assert_allclose(fit.estimate, poisson.estimate, atol=1e-8)
        else:
            ours = [fit.estimate["g"], fit.se["g"], 1 / fit.dispersion, fit.loglik]
            assert_allclose(ours, [row.nb_beta, row.nb_se, row.nb_theta, row.nb_loglik], rtol=1e-6)


def test_mixed_models_match_lme4(model, expected, reference):
    cells = pd.read_csv(reference / "singlecell/eqtl/saigeqtl_simulated_cells.tsv.gz", sep="\t")
    for row in expected("glmm_lme4").itertuples():
        if row.data == "onek1k":
            y, design, offset = model(row.gene, row.snp)
            fit = stats.fit_poisson_glmm(
                y, design, groups=y.index.to_series(), offset=offset, n_nodes=row.nAGQ
            )
        else:
            y, formula = cells[row.gene], f"{row.gene} ~ X1 + X2 + pf1 + pf2 + g"
            fit = stats.fit_poisson_glmm(formula, cells, groups="IND_ID", n_nodes=row.nAGQ)
        saturated = scipy.stats.poisson.logpmf(y, y).sum() if row.nAGQ > 1 else 0
        assert fit.estimate["g"] == pytest.approx(row.beta, abs=2e-5)
        assert_allclose([fit.se["g"], fit.group_variance], [row.se, row.var_donor], rtol=2e-3)
        assert fit.loglik == pytest.approx(row.loglik + saturated, abs=1e-4)


def test_the_cis_scan_matches_jaxqtl(onek1k, expected):
    bulk, genotypes, genes, covariates = onek1k
    options = {"window_bp": 100_000, "min_maf": 0, "n_permutations": 100, "method": "score"}
    scan = eqtl.scan_cis(bulk, genotypes, genes, covariates=covariates, **options)
    theirs = expected("nb_score_jaxqtl").set_index(["gene", "snp"])
    assert (scan.genes.loc[FOUR_COUNTS, "status"] == "low_count").all()
    assert scan.genes.loc["ENSG00000187012", "status"] == "all_zero"
    theirs = theirs.drop([*FOUR_COUNTS, "ENSG00000187012"], level="gene", errors="ignore")
    ours = scan.sumstats.table.set_index(["trait", "variant_id"])
    ours = ours.loc[theirs.index.unique("gene")]
    assert len(ours) == len(theirs) > 2000
    assert_allclose((ours["beta"] / ours["se"])[theirs.index], theirs["z"], atol=1e-4)
    best = expected("glm_mass").set_index("gene").loc["ENSG00000100219"].iloc[0]
    assert scan.genes.loc["ENSG00000100219", "estimate"] == pytest.approx(best["nb_beta"], rel=1e-6)
    assert scan.genes.loc["ENSG00000100219", "pvalue"] < 0.01


def test_the_command_runs_the_same_scan(onek1k, reference, cli, tmp_path):
    folder = reference / "singlecell" / "eqtl"
    run = cli(
        *("eqtl", "scan", folder / "onek1k_cd4nc_chr22_counts.bed.gz", folder / "onek1k_chr22.bed"),
        *("--covariates", folder / "onek1k_covariates.tsv.gz", "--depth", "library_size"),
        *("--window-bp", 100_000, "--n-permutations", 0, "--region", "22:29000000-29400000"),
        *("--sumstats", tmp_path / "tests.tsv.gz", "--plot", tmp_path / "scan.png"),
    )
    genes = pd.read_csv(io.StringIO(run.out), sep="\t", index_col="gene")
    assert run.status == 0 and len(genes) == 641
    assert genes.loc["ENSG00000100219", "estimate"] == pytest.approx(0.132314, abs=1e-6)
    assert len(pd.read_csv(tmp_path / "tests.tsv.gz", sep="\t")) == genes["n_variants"].sum()
