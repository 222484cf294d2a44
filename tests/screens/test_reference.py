"""Agreement with mageck2 test, and what the default method gains on a real screen."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from genestats import screens

FILES = {
    "demo": "demo_counts.tsv.gz",
    "leukemia": "leukemia_counts.csv.gz",
    "hap1": "hap1_counts.tsv.gz",
}
GUIDES = {
    "log2_fold_change": "LFC",
    "variance": "adj_var",
    "depletion_pvalue": "p.low",
    "enrichment_pvalue": "p.high",
    "pvalue": "p.twosided",
    "qvalue": "FDR",
}
GENES = {
    "n_guides": "num",
    "log2_fold_change": "neg|lfc",
    "depletion_score": "neg|score",
    "enrichment_score": "pos|score",
}


def rank(folder, name, **options):
    expected = json.loads((folder / "expected.json").read_text())[name]
    samples = {side: expected[side] for side in ("control", "treatment")}
    return screens.rank_genes(
        screens.read_counts(folder / FILES[name]), **samples, **options
    ), expected


@pytest.mark.parametrize("name", FILES)
def test_mageck_to_printed_precision(reference, name):
    folder = reference / "screens"
    ranking, expected = rank(folder, name, method="mageck")
    np.testing.assert_allclose(
        ranking.guides.size_factors.loc["all"], expected["size_factors"], rtol=1e-12
    )
    for level, ours, columns in (
        ("guides", ranking.guides.table, GUIDES),
        ("genes", ranking.table, GENES),
    ):
        theirs = pd.read_csv(folder / f"expected_{name}_{level}.tsv.gz", sep="\t", index_col=0).loc[
            ours.index
        ]
        for own, other in columns.items():
            np.testing.assert_allclose(ours[own], theirs[other], rtol=6e-5, atol=1e-12, err_msg=own)
    usual = ours["n_guides"] == ours["n_guides"].median()
    np.testing.assert_allclose(
        ours["depletion_pvalue"][usual], theirs["neg|p-value"][usual], atol=0.01
    )
    assert len(ranking.hits()) == pytest.approx(expected["n_fdr05_negative"], rel=0.03)


def test_the_default_finds_more_essential_genes(reference):
    folder = reference / "screens"
    ranking, _ = rank(folder, "hap1")
    essential, other = (
        ranking.table[ranking.table.index.isin(pd.read_csv(folder / name, sep="\t")["GENE"])]
        for name in ("core_essential_CEGv2.tsv", "nonessential_NEGv1.tsv")
    )
    both = pd.concat([essential, other])
    assert (len(essential), len(other)) == (646, 797)
    assert roc_auc_score(both.index.isin(essential.index), -both["depletion_pvalue"]) >= 0.995
    assert (essential["depletion_qvalue"] <= 0.05).sum() > 374
    assert (other["depletion_qvalue"] <= 0.05).mean() <= 0.02
    assert set(ranking.hits("enrichment")[:2]) == {"TSC1", "TSC2"}
    assert not {"LacZ", "EGFP", "luciferase"} & set(ranking.table.index)
