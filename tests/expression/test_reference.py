"""Agreement with GenoTEX's tools."""

import gzip
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from genestats import expression
from genestats.core import FileFormatError
from genestats.expression.probes import genotex_symbols

TRAIT = "Osteoarthritis"
PLAIN = {"structure": "none", "convention": "genotex"}


@pytest.fixture(scope="module")
def folder(reference):
    return reference / "expression"


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.fixture(scope="module")
def series(folder):
    names = ("GSE55457", "GSE55235")
    return {n: expression.read_series_matrix(folder / f"{n}_series_matrix.txt.gz") for n in names}


@pytest.fixture(scope="module")
def genes(folder, series):
    platform = expression.read_platform(folder / "GPL96_gene_symbol.tsv.gz")
    return {n: expression.map_probes(c, platform, method="genotex") for n, c in series.items()}


@pytest.fixture(scope="module")
def cohort(genes):
    return expression.define_trait(genes["GSE55457"], "clinical status", cases=TRAIT, name=TRAIT)


def table(path):
    return pd.read_csv(path, sep="\t", index_col=0, keep_default_na=False, na_values=[""])


def test_series_matrices(series, genes, expected):
    for name, probes in series.items():
        peer = expected["series_matrix"][name]
        assert list(probes.expression.index) == peer["samples"]
        assert probes.expression.shape[1] == peer["n_probes"]
        np.testing.assert_allclose(probes.expression.sum(axis=1), peer["column_sums"], rtol=1e-12)
        for row in peer["characteristics_rows"]:
            column = probes.column(row[0].partition(":")[0])
            assert [f"{column.name}: {value}".removesuffix(".0") for value in column] == row
        assert not expression.find_log_scale(probes).found
        mapped = genes[name].expression
        assert mapped.shape[1] == peer["n_genes"]
        np.testing.assert_allclose(mapped.sum(axis=1), peer["gene_column_sums"], rtol=1e-12)


def test_the_series_without_a_table(folder):
    path = folder / "GSE99709_series_matrix.txt.gz"
    with pytest.raises(FileFormatError, match="GSE99709_Stat3RNA-Seq-counts.csv.gz"):
        expression.read_series_matrix(path)
    assert expression.read_series_matrix(path, metadata_only=True).characteristics.shape == (12, 5)


def test_platforms(folder, expected):
    for name, peer in expected["platform"].items():
        platform = expression.read_platform(folder / name)
        symbols = platform.symbols
        assert platform.frame.shape == (peer["n_rows"], len(peer["columns"]))
        assert symbols.count() == peer["n_with_symbol"]
        assert symbols.dropna().str.contains("///").sum() == peer["n_multi_gene"]
        assert [list(item) for item in symbols.dropna()[:5].items()] == peer["first"]


def test_symbols_and_the_mapped_matrix(folder, expected, cohort):
    for case in expected["symbol_extraction"]["cases"]:
        assert genotex_symbols(case["text"]) == case["symbols"]
    peer = table(folder / "expected_GSE55457_genes.tsv.gz").T
    assert list(cohort.expression) == list(peer)
    np.testing.assert_allclose(cohort.expression, peer, rtol=1e-8)
    assert cohort.column(TRAIT).tolist() == table(folder / "GSE55457_clinical.tsv")[TRAIT].tolist()


def test_missing_values_and_table_similarity(folder, expected):
    holed, peer = table(folder / "missing_input.tsv"), table(folder / "expected_missing_output.tsv")
    cohort = expression.Cohort(expression=holed.iloc[:, 3:], characteristics=holed.iloc[:, :3])
    filled = expression.impute(
        cohort, trait=TRAIT, condition=["Age", "Gender"], convention="genotex"
    )
    pd.testing.assert_frame_equal(filled.to_frame(), peer, rtol=1e-12)
    variants = {"same": peer, "missing_input": holed, "log2_plus_1": np.log2(peer + 1)}
    variants |= {"negated": -peer, "first_10_rows_first_30_columns": peer.iloc[:10, :30]}
    for name, values in expected["table_similarity"].items():
        ours = expression.table_similarity(variants[name], peer)
        scores = [ours.column_jaccard, ours.row_jaccard, ours.correlation, ours.similarity]
        assert scores == pytest.approx(list(values.values()), rel=1e-12)


def test_the_batch_rule(cohort, expected):
    peer, ours = (
        expected["batch_effect"],
        expression.find_batch_structure(cohort, convention="genotex"),
    )
    assert ours.found == peer["detected"]
    assert ours.findings.get("no_batch_structure").evidence == pytest.approx(
        {"largest_gap": peer["largest_gap"], "threshold": peer["threshold"]}
    )


def test_the_first_stage(cohort, genes, expected):
    peer = expected["two_step_first_stage"]
    source = expression.define_trait(genes["GSE55235"], "disease state", cases="rheum*", name="RA")
    assert source.column("RA").tolist() == peer["condition_labels"]
    ours = expression.predict_condition(
        cohort, source, "RA", genes=peer["regressors"], convention="genotex"
    )
    assert ours.coefficients.to_dict() == pytest.approx(peer["nonzero_coefficients"], abs=1e-6)
    np.testing.assert_allclose(ours.values, peer["predicted_condition"], atol=1e-6)


@pytest.mark.parametrize("condition", ["None", "Age", "Gender", "Rheumatoid_Arthritis"])
def test_the_converged_lasso(cohort, expected, condition):
    predicted = expected["two_step_first_stage"]["predicted_condition"]
    known = cohort.characteristics.assign(Rheumatoid_Arthritis=predicted)
    cohort, values = replace(cohort, characteristics=known), cohort.expression
    x = (values - values.mean()) / values.std(ddof=0)
    for peer in expected["lasso_converged"][condition]:
        name = None if condition == "None" else condition
        fit = expression.lasso(cohort, TRAIT, condition=name, penalty=peer["alpha"], **PLAIN)
        assert fit.objective == pytest.approx(peer["objective"], abs=1e-12)
        assert fit.duality_gap < 1e-12
        np.testing.assert_allclose(
            x @ fit.coefficients + peer["intercept"], peer["fitted"], atol=1e-8
        )
        coefficients = pd.Series(peer["coefficients"]).reindex(x.columns, fill_value=0.0)
        copies = fit.findings.get("identical_genes")
        for gene, others in copies.evidence["copies"].items() if copies else ():
            coefficients[gene] += coefficients[others].sum()
            coefficients[others] = 0
        np.testing.assert_allclose(fit.coefficients, coefficients, atol=1e-7)


def test_small_penalties_go_below_the_unconverged_fits(cohort, expected):
    for penalty in ("1e-06", "0.0001"):
        fit = expression.lasso(cohort, TRAIT, penalty=float(penalty), **PLAIN)
        assert (fit.status, len(fit.selected)) == ("ok", 32)
        assert fit.objective < 0.7 * expected["default_lasso_support"][penalty]["objective"]


def test_mixed_model_tests_at_the_peers_variance_ratio(folder, cohort, expected):
    n, p = cohort.expression.shape
    share = p / (p + np.exp(expected["lmm"]["test_mode_log_delta"]))
    tests = expression.associate(
        cohort, TRAIT, structure="mixed", heritability=share, moderate=False
    )
    t = (tests.estimate / tests.se).abs() * np.sqrt(n / (n - 2))  # the peer divides RSS by n
    peer = table(folder / "expected_lmm_tests.tsv.gz")
    np.testing.assert_allclose(-np.log(2 * stats.t.sf(t, n - 1)), peer["neg_ln_p"], atol=1e-6)
    np.testing.assert_array_equal(np.sign(tests.estimate), np.sign(peer["beta"]))


def test_selection_metrics(folder, expected):
    def check(predicted, reference, peer, **options):
        ours = expression.score_selection(predicted, reference, convention="genotex", **options)
        np.testing.assert_allclose(
            ours.to_frame().iloc[0], [*map(float, peer.values())], atol=1e-10
        )

    universe = [f"G{n}" for n in range(200)]
    for case in expected["selection_cases"]:
        check(case["predicted"], case["reference"], case["default"])
        check(case["predicted"], case["reference"], case["with_universe"], universe=universe)
    published = json.loads(
        gzip.decompress((folder / "published_results_2024.json.gz").read_bytes())
    )
    for pair in expected["selection_published_pairs"]:
        lists = [published[pair[side]]["significant_genes"] for side in ("predicted", "reference")]
        check(*(genes["Variable"] for genes in lists), pair["expected"])
