"""Differential expression against limma and edgeR, and hidden factors on a real tumour study."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import genestats as gs
from genestats import expression

DEX = ("dex", "trt", "untrt")


@pytest.fixture(scope="module")
def read(reference):
    folder = reference / "expression" / "rnaseq"
    return lambda name: pd.read_csv(next(folder.glob(f"{name}.tsv*")), sep="\t", index_col=0)


@pytest.fixture(scope="module")
def airway(read):
    def run(formula="cell + dex", **options):
        return expression.differential(
            read("airway_counts"), formula, data=read("airway_samples"), **options
        )

    return run


def agrees(found, expected, prefix="", tolerance=1e-5):
    table = found.to_frame().loc[expected.index]
    assert (found.status == "ok").sum() == len(expected)
    for ours, theirs in ("estimate", "logFC"), ("pvalue", f"{prefix}P.Value"):
        assert_allclose(table[ours], expected[theirs], rtol=100 * tolerance, atol=tolerance)


@pytest.mark.parametrize("method", ["voom", "trend"])
def test_airway_is_limmas(airway, read, method):
    found, expected = airway(contrast=DEX, method=method), read(f"expected_airway_{method}_paired")
    agrees(found, expected)
    if "CI.L" in expected:
        assert_allclose(found.conf_int()["lower"][expected.index], expected["CI.L"], atol=1e-4)
    assert_allclose(found.samples["factor"], read("expected_airway_factors")["tmm_kept"], 1e-9)


@pytest.mark.parametrize(
    ("method", "column"), [("rle", "rle"), ("upper_quartile", "upperquartile")]
)
def test_other_factors_are_edgers(airway, read, method, column):
    factors = airway(term="dex", normalise=method, method="trend").samples["factor"]
    assert_allclose(factors, read("expected_airway_factors")[f"{column}_kept"], 1e-9)


def test_contrasts_and_f_tests_are_exact_under_weights(airway, read):
    expected = read("expected_airway_voom_contrasts")["N080611_vs_N061011.t_exact"]
    found = airway(contrast=("cell", "N080611", "N061011"))
    assert_allclose((found.estimate / found.se)[expected.index], expected, rtol=1e-4, atol=1e-4)
    assert len(airway(term="cell").selected) == 3766


def test_the_negative_binomial_finds_what_voom_does(airway):
    voom, negbin = (airway(contrast=DEX, method=method) for method in ("voom", "negbin"))
    assert len(set(voom.selected) & set(negbin.selected)) > 0.85 * len(voom.selected)
    assert voom.estimate.corr(negbin.estimate) > 0.98


def test_a_broad_effect_survives_the_hidden_factors(read):
    samples = read("GSE14520_samples").assign(tumour=lambda t: 1 * (t["tissue"] == "tumour"))
    cohort = expression.Cohort(expression=read("GSE14520_expression").T, characteristics=samples)
    expected = read("expected_GSE14520_all")
    agrees(expression.differential(cohort, "tumour", term="tumour", method="log"), expected)
    found = expression.associate(cohort, "tumour")
    assert len(found.selected) > 700 and "factors_are_trait" in found.findings
    assert 0.9 < np.polyfit(expected["logFC"], found.estimate[expected.index], 1)[0] < 1.1
    assert len(expression.associate(cohort, "tumour", structure="all_factors").selected) == 171


def simulated(n_genes=1500, n=8):
    rng, group = np.random.default_rng(0), np.arange(n) % 2
    effects = np.where(np.arange(n_genes) < 100, rng.choice([-1.5, 1.5], n_genes), 0)
    mean = np.outer(rng.uniform(0.5, 2, n), rng.lognormal(4.5, 1.3, n_genes)) * 2 ** np.outer(
        group, effects
    )
    counts = pd.DataFrame(
        rng.poisson(mean * rng.gamma(12, 1 / 12, mean.shape)), [f"s{k}" for k in range(n)]
    )
    return counts.add_prefix("g"), pd.DataFrame({"group": group}, counts.index), effects


@pytest.mark.parametrize("method", ["voom", "trend", "negbin"])
def test_intervals_cover_and_the_layout_does_not_matter(method):
    counts, data, effects = simulated()
    found = expression.differential(counts, "group", data=data, term="group", method=method)
    limits = found.conf_int()[found.status == "ok"].sub(effects[found.status == "ok"], axis=0)
    assert 0.93 < (limits.prod(axis=1) < 0).mean() < 0.975
    turned = expression.differential(
        counts.T, "group", data=data[::-1].reset_index(), term="group", method=method
    )
    assert_allclose(turned.pvalue, found.pvalue, 1e-6)


def test_counts_where_logs_belong_warn_and_a_confounded_term_is_refused():
    counts, data, _ = simulated()
    with pytest.warns(gs.GenestatsWarning) as caught:
        expression.associate(expression.Cohort(expression=counts, characteristics=data), "group")
    assert any("differential" in str(each.message) for each in caught)
    with pytest.raises(gs.core.EstimationError, match="confounds"):
        expression.differential(
            counts, "lot + group", data=data.assign(lot=data["group"]), term="group"
        )


def test_the_aligners_files(tmp_path):
    files = {
        "a_ReadsPerGene.out.tab": "N_unmapped 9 9 9\nN_ambiguous 1 1 1\ng1 10 1 9\ng2 20 0 20\n",
        "b/quant.genes.sf": "Name Length EffectiveLength TPM NumReads\ng2 9 8 1 4.5\ng1 9 8 2 7\n",
        "c.txt": "g1 3\ng2 4\n__no_feature 8\n",
        "all.tsv": "# Program:featureCounts\nGeneid Chr Start End Strand Length x/d.bam x/e.bam\n"
        "g1 1;1 5;9 7;12 +;+ 7 1 2\ng2 2 5 9 - 5 3 4\n",
    }
    (tmp_path / "b").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text.replace(" ", "\t"))
    counts = expression.read_counts([tmp_path / name for name in files]).counts
    assert counts.T.to_dict("list") == {
        "a": [9, 20],
        "b": [7, 4.5],
        "c": [3, 4],
        "d": [1, 3],
        "e": [2, 4],
    }
