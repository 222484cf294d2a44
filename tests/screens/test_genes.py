from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from genestats import screens
from genestats.core import GenestatsError, GenestatsWarning
from genestats.screens.pooled import rra

SAMPLES = {"control": "T0", "treatment": ["T1_1", "T1_2", "T1_3"]}
METHODS = ["stouffer", "rra", "mageck"]
EXAMPLE = screens.simulate(n_genes=400, enriched=0.05)
SCREEN = EXAMPLE.screen


def rank(screen=SCREEN, **options):
    return screens.rank_genes(screen, **SAMPLES | options)


def with_counts(counts):
    return replace(SCREEN, counts=counts)


def slow_score(u, alpha):
    ordered = enumerate(sorted(u), start=1)
    return min(stats.binom.sf(i - 1, len(u), x) for i, x in ordered if i == 1 or x <= alpha)


@pytest.mark.parametrize("n", [1, 2, 4, 10, 60])
def test_rank_aggregation_matches_its_definition_and_is_uniform_under_the_null(n):
    u = np.random.default_rng(n).random((4000, n))
    score, pvalue = rra.aggregate(u.ravel(), np.arange(4000).repeat(n), 0.25)
    assert score[:10] == pytest.approx([slow_score(row, 0.25) for row in u[:10]])
    assert stats.kstest(pvalue, "uniform").pvalue > 0.001


def test_the_far_tail_of_rank_aggregation():
    """With two guides the two events have a closed form."""
    score = np.array([1e-30, 1e-8, 0.01])
    first, second = -np.expm1(np.log1p(-score) / 2), np.sqrt(score)
    np.testing.assert_allclose(rra.null_tail(score, 2, 0.25), score + (second - first) ** 2)


@pytest.mark.parametrize("method", METHODS)
def test_both_directions_are_found_and_controls_are_not_genes(method):
    ranking = rank(method=method)
    for direction, sign in (("depletion", -1), ("enrichment", 1)):
        hits = ranking.hits(direction)
        assert len(hits) >= 5 and (np.sign(EXAMPLE.effects[hits]) == sign).mean() > 0.7
    assert set(ranking.table.index) == set(EXAMPLE.effects.index)
    assert ranking.guides.table["is_control"].sum() == 100


@pytest.mark.parametrize("method", METHODS[:2])
def test_null_pvalues_are_uniform_despite_hits_and_off_targets(method):
    example = screens.simulate(n_genes=4000, off_target=0.1, rng=1)
    null = rank(example.screen, method=method).table.loc[example.effects == 0]
    for direction in ("depletion", "enrichment"):
        assert 0.035 < (null[f"{direction}_pvalue"] < 0.05).mean() < 0.065


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from(METHODS))
def test_row_and_sample_order_do_not_matter(seed, method):
    shuffled = with_counts(SCREEN.counts.sample(frac=1, random_state=seed).iloc[:, ::-1])
    other = rank(shuffled, method=method, treatment=SAMPLES["treatment"][::-1])
    pd.testing.assert_frame_equal(other.table, rank(method=method).table, rtol=1e-6)


def test_the_depth_of_one_sample_hardly_matters():
    deeper = rank(with_counts(SCREEN.counts * [1, 5, 1, 1])).table
    assert (deeper["log2_fold_change"] - rank().table["log2_fold_change"]).abs().median() < 0.01


def test_pools_are_normalised_apart():
    pools = pd.Series(np.where(np.arange(len(SCREEN.counts)) < 800, "A", "B"), SCREEN.counts.index)
    counts = SCREEN.counts * np.where((pools == "B").to_numpy()[:, None], [8, 1, 1, 1], 1)
    apart = rank(replace(SCREEN, counts=counts, pools=pools)).guides
    assert apart.table["log2_fold_change"].groupby(pools).median().abs().max() < 0.1
    assert (
        rank(with_counts(counts))
        .guides.table["log2_fold_change"]
        .groupby(pools)
        .median()
        .abs()
        .max()
        > 1
    )


def test_a_missing_count_is_not_a_zero():
    counts = SCREEN.counts.astype(float)
    gene = EXAMPLE.effects.index[EXAMPLE.effects == 0][0]
    counts.loc[SCREEN.genes == gene, ["T1_1", "T1_2"]] = np.nan
    counts.loc[SCREEN.genes == "GENE400", "T0"] = np.nan
    counts.loc[["GENE399_sg1", "GENE399_sg2", "GENE399_sg3"]] = 0
    for method in METHODS:
        ranking = rank(with_counts(counts), method=method)
        table = ranking.table
        assert table.loc[gene, "n_guides"] == 4 and table.loc[gene, "log2_fold_change"] > -1
        assert table.loc[["GENE399", "GENE400"], "status"].tolist() == ["one_guide", "no_guides"]
        assert table["depletion_pvalue"].isna().sum() == 1
        assert {"guides_missing", "guides_no_reads", "genes_with_one_guide"} <= set(
            ranking.findings.codes
        )


def test_a_library_of_mostly_essential_genes_needs_its_controls():
    example = screens.simulate(n_genes=200, depleted=0.9, enriched=0, n_controls=300)
    with pytest.warns(GenestatsWarning, match="use the controls"):
        rank(example.screen)
    ranking = rank(example.screen, normalisation="controls", null="controls")
    assert len(ranking.hits()) > 150 and (example.effects[ranking.hits()] < 0).mean() > 0.95


def test_controls_for_the_scale_and_for_the_null_are_separate():
    inert = EXAMPLE.effects.index[EXAMPLE.effects == 0][:80]
    table = rank(normalisation="controls", normalisation_controls=["NTC"], null=inert).guides.table
    assert table["in_normalisation"].equals(table["is_control"])
    assert set(table.loc[table["in_null"], "gene"]) == set(inert)


def test_heavy_dropout_changes_the_normalisation_and_says_so():
    counts = SCREEN.counts.copy()
    counts.iloc[:1200, 1:] = 0
    for screen, method in (
        (with_counts(counts), "controls"),
        (replace(SCREEN, counts=counts, is_control=[False] * 1700), "counted"),
    ):
        with pytest.warns(GenestatsWarning, match="median is no scale"):
            scaled = screens.normalise(screen)
        assert scaled.method.item() == method
        assert (scaled.counts["T1_1"] / scaled.counts["T0"])[1200:].median() == pytest.approx(
            1, abs=0.1
        )


def test_survivors_of_a_harsh_selection_are_found():
    rng, counts = np.random.default_rng(0), SCREEN.counts.copy()
    resistant = SCREEN.genes.isin(["GENE1", "GENE2", "GENE3"]).to_numpy()[:, None]
    counts.iloc[:, 1:] *= np.where(resistant, 50, rng.random((1700, 3)) < 0.05)
    assert set(rank(with_counts(counts)).hits("enrichment")[:3]) == {"GENE1", "GENE2", "GENE3"}


def test_total_and_none():
    assert screens.normalise(SCREEN, method="total").counts.sum().std() < 1e-6
    assert screens.normalise(SCREEN, method="none").counts.equals(SCREEN.counts.astype(float))


def test_replicate_qc_names_the_bad_sample(ax):
    two = screens.simulate(n_genes=300, depleted=0.5).screen
    counts = two.counts.assign(again=np.random.default_rng(0).poisson(two.counts["T0"]))
    counts = counts.assign(noise=counts["T0"].to_numpy()[::-1], thin=counts["T1_3"] // 20)
    groups = {"start": ["T0"], "end": ["T1_1", "T1_2", "again", "noise", "thin"]}
    with pytest.warns(GenestatsWarning):
        qc = screens.replicate_qc(replace(two, counts=counts), groups)
    assert qc.samples["status"].tolist() == [
        "ok",
        "ok",
        "ok",
        "mislabelled",
        "discordant",
        "shallow",
    ]
    np.testing.assert_allclose(
        qc.plot(ax).images[0].get_array(), np.corrcoef(np.log2(counts[qc.samples.index].T + 1))
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"control": "T9"}, "no sample 'T9'.*'T0', 'T1_1'"),
        ({"control": "T1_1"}, "both control and treatment"),
        ({"treatment": []}, "at least one sample"),
        ({"method": "mle"}, "method must be"),
        ({"method": "mageck", "null": "controls"}, "leave out null"),
        ({"null": ["GENE1"]}, "needs 20 guides"),
        ({"null": ["absent"]}, "names no guide"),
        ({"normalisation_controls": ["NTC"]}, "need the method 'controls'"),
        ({"normalisation": "controls", "normalisation_controls": ["GENE1"]}, "takes 10 or more"),
        ({"screen": with_counts(SCREEN.counts * [1, 0, 1, 1])}, "'T1_1' has no reads"),
        ({"screen": SCREEN.counts}, "must be a ScreenCounts"),
    ],
)
def test_bad_requests_are_named(options, cause):
    with pytest.raises(GenestatsError, match=cause):
        rank(**options)


def test_plots_show_the_strongest_genes(ax):
    ranking = rank()
    best = ranking.hits()[0]
    for draw in (ranking.plot, ranking.plot_ranks):
        ax.clear()
        assert best in [text.get_text() for text in draw(ax).texts]
    ax.clear()
    assert [label.get_text() for label in ranking.plot_guides(best, ax).get_yticklabels()] == [
        best,
        "controls",
    ]
    ax.clear()
    assert sum(len(dots.get_offsets()) for dots in ranking.guides.plot(ax).collections) == 1700
