"""Real screens: the false discovery rate, copy number, a drug, and design formulas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import genestats as gs
from genestats import screens


@pytest.fixture(scope="module")
def folder(reference):
    return reference / "screens" / "designs"


@pytest.mark.parametrize("corrected", [False, True])
def test_ht29_holds_its_rate_and_keeps_its_essential_genes(folder, corrected):
    screen = screens.read_counts(folder / "ht29_whitehead_counts.tsv.gz")
    plasmid, *later = screen.counts
    positions = folder / "ht29_whitehead_guides.tsv.gz" if corrected else None
    ranking = screens.rank_genes(screen, control=plasmid, treatment=later, positions=positions)
    table, hits = ranking.table, ranking.hits()
    essential, inert = (
        table.index.intersection(pd.read_csv(folder.parent / f"{name}.tsv", sep="\t").iloc[:, 0])
        for name in ("core_essential_CEGv2", "nonessential_NEGv1")
    )
    assert inert.isin(hits).sum() <= 5 and essential.isin(hits).mean() > 0.9
    scores = -table.loc[essential.append(inert), "log2_fold_change"]
    assert roc_auc_score(scores.index.isin(essential), scores) > 0.985
    genes = pd.read_csv(folder / "ht29_genes.tsv.gz", sep="\t", index_col=0)
    amplified = table["log2_fold_change"][genes.query("unexpressed == 1 and cn_max >= 8").index]
    assert abs(amplified.mean()) < 0.35 if corrected else amplified.mean() < -0.7


def test_trail_finds_the_apoptosis_genes_and_not_its_controls(folder):
    screen = screens.read_counts(folder / "trail_counts.tsv.gz")
    sides = {"control": ["CONTROL1", "CONTROL2"], "treatment": ["TREAT1", "TREAT2"]}
    ranking = screens.rank_genes(screen, **sides, paired=True)
    assert set(ranking.hits("enrichment")[:3]) == {"CASP8", "FADD", "BAX"}
    assert ranking.hits("depletion").empty
    data = pd.DataFrame({"pair": list("abab"), "drug": [0, 0, 1, 1]}, screen.counts.columns)
    by_design = screens.rank_by_design(screen, "pair + drug", data=data, term="drug")
    assert_allclose(by_design.table["lower"], ranking.table["lower"][by_design.table.index])


def test_an_amplified_region_is_corrected_and_a_lone_essential_gene_is_not():
    rng, effects = np.random.default_rng(0), np.zeros(600)
    effects[200:215], effects[[50, 207]] = -1.5, [-3, -4.5]
    genes = pd.Index([f"G{k}" for k in range(600)])
    start = rng.lognormal(6.5, 0.4, 3000)
    end = start * 2 ** (effects.repeat(5) + rng.normal(0, 0.3, 3000))
    counts = pd.DataFrame({"t0": rng.poisson(start), "t1": rng.poisson(end)})
    screen = screens.ScreenCounts(counts=counts, genes=genes.repeat(5).to_numpy())
    places = pd.DataFrame({"gene": genes, "chr": "1", "start": np.arange(600) * 100_000})
    table = screens.rank_genes(screen, control="t0", treatment="t1", positions=places).table
    assert_allclose(table.loc[["G50", "G207"], "log2_fold_change"], -3, atol=0.4)
    assert abs(table.loc[genes[201:207], "log2_fold_change"].mean()) < 0.2


def test_a_noisy_replicate_warns():
    screen = screens.simulate().screen
    noise = np.random.default_rng(0).lognormal(0, 1, len(screen.counts))
    counts = screen.counts.assign(T1_3=(screen.counts["T1_3"] * noise).round())
    with pytest.warns(gs.GenestatsWarning, match="T1_3"):
        screens.rank_genes(
            screens.ScreenCounts(counts=counts, genes=screen.genes),
            control="T0",
            treatment=["T1_1", "T1_2", "T1_3"],
        )
