"""Slow twins of the kernels, invariances, planted defects, and files as people have them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import genestats as gs
from genestats import gwas
from genestats.core import EstimationError, InputError
from genestats.stats.quadratic import quadratic_tail

pytestmark = pytest.mark.filterwarnings("ignore::genestats.core.GenestatsWarning")
COHORT = gwas.simulate(400, n_variants=2400, heritability=0.5)
G, PEOPLE = COHORT.genotypes, COHORT.people
FEW = G.select(variants=G.variants["variant_id"][:30])


def codes(result):
    return {finding.code for finding in result.findings}


def write_bed(path, genotypes, sex=None, parents=None):
    calls = np.nan_to_num(3 - genotypes.dosage.T - (genotypes.dosage.T == 2), nan=1).astype(
        np.uint8
    )
    calls = np.pad(calls, ((0, 0), (0, -calls.shape[1] % 4))).reshape(len(calls), -1, 4)
    path.write_bytes(b"l\x1b\x01" + (calls @ np.uint8([1, 4, 16, 64])).tobytes())
    columns = ["chrom", "variant_id", "cm", "position_bp", "effect_allele", "other_allele"]
    text = {"sep": "\t", "header": False, "index": False}
    genotypes.variants.assign(cm=0)[columns].to_csv(path.with_suffix(".bim"), **text)
    fam = pd.DataFrame(
        {
            "f": "F",
            "i": genotypes.samples,
            "p": "0",
            "m": "0",
            "sex": 0 if sex is None else sex,
            "y": -9,
        }
    )
    for child, both in (parents or {}).items():
        fam.loc[child, ["p", "m"]] = genotypes.samples[list(both)]
    fam.to_csv(path.with_suffix(".fam"), **text)
    return path


@given(st.integers(0, 1000))
def test_missing_calls_are_left_out_exactly_and_a_flip_changes_only_the_sign(seed):
    rng = np.random.default_rng(seed)
    dosage = np.where(rng.random(FEW.dosage.shape) < 0.1, np.nan, FEW.dosage)
    site = pd.Series(np.where(np.isnan(dosage[:, 0]), "a", "b"), PEOPLE.index, name="site")
    c, y = pd.concat([PEOPLE["age"], site], axis=1), PEOPLE["height"]
    table = gwas.scan(replace(FEW, dosage=dosage), y, covariates=c).sumstats.table
    for j in 0, 1:
        data = c.assign(g=dosage[:, j], y=y).dropna()
        fit = gs.stats.fit_glm("y ~ g + age" + " + site" * j, data=data, family="gaussian").term(
            "g"
        )
        assert_allclose(
            table.loc[j, ["beta", "se", "pvalue"]].astype(float), [fit.estimate, fit.se, fit.pvalue]
        )
    shuffled = 100 * y.sample(frac=1, random_state=seed)
    other = gwas.scan(replace(FEW, dosage=2 - dosage), shuffled, covariates=c).sumstats.table
    assert_allclose(other["beta"], -100 * table["beta"])


@given(st.tuples(*[st.integers(0, 40)] * 3))
def test_hardy_weinberg_is_the_sum_of_tables(counts):
    a, het, b = counts
    hets = np.arange(het % 2, het + 2 * min(a, b) + 1, 2)
    logs = hets * np.log(2) - sum(
        special.gammaln(1 + k) for k in (hets, a + (het - hets) / 2, b + (het - hets) / 2)
    )
    p = special.softmax(logs)
    assert_allclose(gwas.hardy_weinberg(counts), p[p <= p[hets == het] * (1 + 1e-9)].sum())


@pytest.mark.parametrize("df", [1, 2, 7, 300])
def test_the_quadratic_tail_is_chi_squared_for_equal_weights(df):
    p = np.array([0.999, 0.5, 1e-3, 1e-60])
    assert_allclose(quadratic_tail(3 * stats.chi2.isf(p, df), np.full(df, 3.0)), p, rtol=1e-6)


def test_structure_inflates_and_components_or_kinship_remove_it():
    cohort = gwas.simulate(800, fst=0.05, heritability=0.01)
    g, y = cohort.genotypes, cohort.people["height"]
    assert "inflation" in codes(gwas.scan(g, y))
    assert gwas.scan(g, y, covariates=gwas.pca(g, 1).scores).inflation.item() < 1.15
    assert gwas.scan(g, y, kinship="loco").inflation.item() < 1.3


def test_plink_codings_and_headless_files(tmp_path):
    clean = PEOPLE["disease"].where(np.arange(400) > 9)
    path = tmp_path / "cohort.pheno"
    path.write_text("".join(f"F {i} {v:.0f}\n" for i, v in (clean + 1).fillna(-9)[::-1].items()))
    found = gwas.scan(FEW, path)
    assert {"trait_coding", "missing_value_code"} <= codes(found)
    assert found.sumstats.scale == "log odds"
    assert_allclose(found.to_frame()["beta"], gwas.scan(FEW, clean).to_frame()["beta"])


def test_bad_input():
    y = PEOPLE["height"]
    with pytest.raises(InputError, match="labels look like"):
        gwas.scan(FEW, y.rename(lambda name: f"F_{name}"))
    with pytest.raises(EstimationError, match="explain all"):
        gwas.scan(FEW, y, covariates=PEOPLE)
    with pytest.raises(EstimationError, match="separate"):
        gwas.scan(FEW, PEOPLE["disease"], covariates=PEOPLE["disease"] + PEOPLE["age"] / 100)
    c = PEOPLE[["age"]].assign(months=12 * PEOPLE["age"], one=1)
    plain = gwas.scan(FEW, y, covariates=c["age"]).to_frame()
    assert_allclose(gwas.scan(FEW, y, covariates=c).to_frame()["se"], plain["se"])
    dosage = FEW.dosage.copy()
    dosage[:, 0], dosage[:, 1], dosage[:, 2] = 2, np.nan, PEOPLE["disease"] * (np.arange(400) < 60)
    table = gwas.scan(replace(FEW, dosage=dosage), PEOPLE["disease"]).to_frame()
    assert table["status"][:3].tolist() == ["monomorphic", "monomorphic", "firth"]
    assert 2 < table["beta"][2] < 8


def test_an_interaction_is_the_product_term():
    data = PEOPLE.assign(g=FEW.dosage[:, 3])
    found = gwas.scan(FEW, data["height"], covariates=data[["age"]], interaction="age").to_frame()
    x = np.column_stack([np.ones(400), data["age"], data["g"], data["g"] * data["age"]])
    inverse = np.linalg.pinv(x)
    left = (data["height"] - x @ inverse @ data["height"]) / (1 - np.diag(x @ inverse))
    assert_allclose(
        [found["beta"][3], found["se"][3]],
        [inverse[3] @ data["height"], np.linalg.norm(inverse[3] * left)],
    )


def test_a_written_resumed_or_parallel_scan_is_the_same(tmp_path):
    path, y = write_bed(tmp_path / "c.bed", G), PEOPLE[["height", "age"]]
    file = gs.genetics.open_genotypes(path, min_maf=0.1)
    plain = gwas.scan(file, y)
    assert "variants_filtered" in codes(plain)
    for _ in range(2):
        with ThreadPoolExecutor(2) as pool:
            gwas.scan(
                file, y, output=tmp_path / "s.tsv", executor=pool, checkpoint=tmp_path / "parts"
            )
        assert_allclose(
            gs.genetics.read_sumstats(tmp_path / "s.tsv").table["beta"], plain.to_frame()["beta"]
        )


def test_quality_control_finds_what_was_planted(tmp_path):
    rng, dosage, sex = np.random.default_rng(0), G.dosage.copy(), 1 + np.arange(400) % 4 // 2
    variants = G.variants.assign(chrom=G.variants["chrom"].where(G.variants.index < 2200, "23"))
    dosage[sex == 1, 2200:] = 2 * rng.binomial(1, dosage[sex == 1, 2200:] / 2)
    dosage[20, :2200] = rng.binomial(1, dosage[[22, 24], :2200] / 2).sum(axis=0)
    dosage[0, ::5], dosage[4], sex[8] = np.nan, dosage[12], 2
    dosage[3] = np.where(dosage[3] == dosage[7], dosage[3], 1)
    batch, common = (
        pd.Series(np.arange(400) // 200, PEOPLE.index),
        np.flatnonzero(np.abs(G.dosage.mean(0) - 1) < 0.3),
    )
    dosage[::3, common[0]], dosage[:, common[1]] = np.nan, 1
    dosage[:, common[2]] = rng.binomial(2, 0.3 + 0.3 * batch)
    planted = replace(G, dosage=dosage, variants=variants)
    path = write_bed(tmp_path / "c.bed", planted, sex, {20: (22, 24), 30: (32, 34)})
    found = gwas.quality_control(path, batches=batch)
    status = found.samples["status"].reset_index(drop=True).replace({"ok": None}).dropna()
    assert status.drop([4, 12], errors="ignore").to_dict() == {
        0: "missing",
        3: "heterozygosity",
        8: "sex",
    }
    assert (status == "duplicate").sum() == 1
    assert found.variants["status"][common[:3]].tolist() == ["missing", "hardy_weinberg", "batch"]
    assert found.samples.index[found.samples["mendel_errors"] > 0.01].tolist() == ["p00030"]
    scan = gwas.scan(found.genotypes, PEOPLE["height"] + 3 * sex)
    assert len(scan.sumstats) == (found.variants["status"] == "ok").sum()
    assert "x_adjusted_for_sex" in codes(scan)


def cohorts(overlap=0.0):
    rng, m = np.random.default_rng(0), 5000
    truth, shared = 0.08 * (np.arange(m) < 30), rng.normal(size=m)
    base = pd.DataFrame(
        {
            "variant_id": [f"rs{j}" for j in range(m)],
            "effect_allele": "A",
            "other_allele": "G",
            "se": 0.01,
            "n": 1e4,
        }
    )
    noise = np.sqrt(overlap) * shared + np.sqrt(1 - overlap) * rng.normal(size=(4, m))
    return {
        name: base.assign(beta=truth + 0.01 * own) for name, own in zip("abcd", noise, strict=True)
    }


def test_meta_analysis_notices_signs_units_and_overlap():
    sound = cohorts()
    assert not any(f.doubtful for f in gwas.meta_analyse(sound).findings)
    d = sound["d"]
    assert "signs_reversed" in codes(gwas.meta_analyse(sound | {"d": d.assign(beta=-d["beta"])}))
    assert "units_differ" in codes(
        gwas.meta_analyse(sound | {"d": d.assign(beta=10 * d["beta"], se=0.1)})
    )
    assert {"sample_overlap", "inflation"} <= codes(gwas.meta_analyse(cohorts(0.4)))
    assert abs(gwas.meta_analyse(cohorts(0.4), overlap="estimate").inflation.item() - 1) < 0.1


def test_a_catalog_file_by_position_with_lost_and_recessive_weights(tmp_path):
    path = tmp_path / "PGS000001.txt"
    path.write_text(
        "###PGS CATALOG SCORING FILE\n#format_version=2.0\n#genome_build=GRCh37\n"
        "chr_name\tchr_position\teffect_allele\tother_allele\teffect_weight\tis_recessive\thm_chr\thm_pos\n"
        "1\t1\tA\tG\t0.5\tFalse\t1\t50000\n1\t2\tG\tA\t1\tTrue\t1\t100000\n1\t3\tA\tG\t1\tFalse\t9\t7\n"
    )
    found = gwas.score(FEW, path)
    assert_allclose(found.table["score"], 0.5 * FEW.dosage[:, 0] + (FEW.dosage[:, 1] == 0))
    assert found.share_lost == pytest.approx(1 / 2.25)


def test_weights_without_a_value_or_a_variant():
    weights = pd.DataFrame({"rsID": ["rs1", "rs2"], "effect_allele": "A", "weight": [0.5, None]})
    with pytest.warns(gs.GenestatsWarning, match="left out 1 row"):
        assert_allclose(gwas.score(FEW, weights).table["score"], 0.5 * FEW.dosage[:, 0])
    with pytest.raises(gs.GenestatsError, match="variant id or a chromosome"):
        gwas.score(FEW, weights.drop(columns="rsID"))


def test_two_components_reduce_to_one_when_rotated():
    a, b = (
        gwas.kinship(G.select(variants=G.variants["variant_id"][half]))
        for half in (slice(1200), slice(1200, None))
    )
    both = gwas.reml(PEOPLE["height"], {"a": a, "b": b})
    va, vb, _ = both.components["estimate"]
    one = gwas.reml(PEOPLE["height"], va * a + vb * b)
    assert_allclose(
        [one.loglik, one.estimate.item()], [both.loglik, both.estimate["heritability"]], rtol=1e-5
    )


def test_ld_scores_are_read_back(tmp_path):
    scores = gwas.ld_scores(G, window_kb=500)
    scores.write(tmp_path / "ld")
    assert_allclose(gwas.read_ld_scores(tmp_path / "ld").scores, scores.scores)


def test_a_survival_scan_is_a_loop_of_cox_fits():
    rng = np.random.default_rng(0)
    time = rng.exponential(np.exp(-0.5 * FEW.dosage[:, 0] - PEOPLE["age"] / 30))
    data = PEOPLE.assign(time=time.round(2), dead=rng.random(400) < 0.7)
    model = {"time": "time", "event": "dead", "strata": "population"}
    fits = [gs.survival.cox(data.assign(g=g), "age + g", **model).term("g") for g in FEW.dosage.T]
    exact = gs.survival.scan(FEW, data, covariates="age", refit_below=1, **model).to_frame()
    assert_allclose(exact["beta"], [fit.estimate for fit in fits], atol=1e-6)
    quick = gs.survival.scan(FEW, data, covariates="age", **model).to_frame()
    assert_allclose(quick["beta"] / quick["se"], [f.estimate / f.se for f in fits], atol=0.15)


@pytest.mark.parametrize("spelling", ["north.", "\uff4eorth"])
def test_a_label_typed_another_way_warns(spelling):
    labels = PEOPLE["population"].where(np.arange(400) > 0, spelling)
    assert "label_spellings" in codes(gwas.scan(FEW, PEOPLE["height"], covariates=labels))
