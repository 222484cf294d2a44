"""Agreement with the assaybench package."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from genestats import ranking
from tests.ranking import surrogate

OURS_BY_DESIGN = {
    "negative_mean_empty_list": 0.0,
    "negative_mean_all_unassayed": 0.0,
    "all_relevance_equal_short": np.nan,
}


@pytest.fixture(scope="module")
def folder(reference):
    return reference / "ranking"


def assert_agrees(genes, relevance, k, expected, label):
    row = ranking.score_lists({"s": genes}, {"s": relevance}, k=k).table.iloc[0]
    ours = {
        "ndcg": ranking.ndcg(genes, relevance, k=k),
        "adjusted_ndcg": ranking.adjusted_ndcg(genes, relevance, k=k),
        "hit_scaled_adjusted_ndcg": ranking.adjusted_ndcg(
            genes, ranking.rescale_hits(relevance), k=k
        ),
        "precision": ranking.precision(genes, relevance, k=k),
        "normalized_precision": ranking.precision(genes, relevance, k=k, definition="normalised"),
        "fdr": ranking.directional_fdr(genes, relevance, k=k),
        "normalized_fdr": ranking.directional_fdr(genes, relevance, k=k, definition="normalised"),
        "recall": row["recall"],
        "mrr": row["reciprocal_rank"],
    }
    assert np.isfinite([ours["precision"], ours["fdr"], ours["recall"]]).all()
    theirs = {name: float(expected[name]) for name in ours if expected[name] != "absent"}
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=1e-9, nan_ok=True), (
        label
    )


def test_the_constructed_cases(folder):
    cases = json.loads(gzip.decompress((folder / "metric_cases.json.gz").read_bytes()))
    assert len(cases) == 53
    for case in cases:
        name, expected = case["name"], case["expected"]
        relevance = pd.Series(case["relevance"], case["genes"])
        if name == "duplicate_library_gene":  # the peer keeps the last value, and we the strongest
            assert ranking.precision(case["predicted"], relevance) == 1
            continue
        if name in OURS_BY_DESIGN:
            expected |= dict.fromkeys(
                ["adjusted_ndcg", "hit_scaled_adjusted_ndcg"], OURS_BY_DESIGN[name]
            )
        if name.startswith("all_relevance_equal"):
            expected["hit_scaled_adjusted_ndcg"] = np.nan
        assert_agrees(case["predicted"], relevance, case["k"], expected, name)


def test_real_screens(folder):
    lists = ranking.read_predictions(folder / "predictions.jsonl.gz").lists
    rows = json.loads((folder / "expected.json").read_text())["real_screens"]
    screens = {
        (screen, column): ranking.read_relevance(
            folder / f"screen_{screen}.tsv.gz", columns={"relevance": column}
        ).screens[screen]
        for screen, column in {(row["screen"], row["column"]) for row in rows}
    }
    assert len(rows) == 84
    for row in rows:
        relevance = screens[row["screen"], row["column"]]
        assert_agrees(lists[row["model"]][row["screen"]], relevance, 100, row, row["model"])


@pytest.mark.parametrize(
    ("screen", "column", "signed"),
    [("1140", "relevance", False), ("1953", "signed_relevance", True)],
)
def test_relevance_from_scores(folder, screen, column, signed):
    path = folder / f"screen_{screen}.tsv.gz"
    ours = ranking.read_relevance(path, strongest="high", signed=signed).screens[screen]
    np.testing.assert_allclose(ours, pd.read_csv(path, sep="\t")[column], atol=1e-12)


def test_a_native_orcs_table(folder):
    read = ranking.read_relevance(folder / "orcs_1733_hits_only.tsv")
    assert len(read.screens["1733"]) == 169 and read.screens["1733"].idxmax() == "TRADD"
    assert read.findings.get("hits_only").doubtful


def test_the_surrogate_baselines(folder):
    screens, _, hits, library = surrogate.load(folder)
    train, held_out = screens[screens["split"] == "train"], screens[screens["split"] == "val"]
    rankers = {
        "frequency_by_phenotype": surrogate.baseline(),
        "frequency_global": surrogate.baseline().set_params(by=None),
    }
    lists = {name: ranker.fit(train, hits).predict(held_out) for name, ranker in rankers.items()}
    ours = ranking.score_lists(lists, surrogate.relevance(hits, library, held_out.index)).matrix()
    theirs = pd.read_csv(
        folder / "expected_surrogate_per_screen.tsv.gz", sep="\t", dtype={"screen": str}
    )
    theirs = theirs.pivot(index="screen", columns="model", values="andcg100")
    assert (len(train), len(library)) == (450, 19_878)
    np.testing.assert_allclose(ours, theirs.loc[ours.index, ours.columns], atol=1e-6)
