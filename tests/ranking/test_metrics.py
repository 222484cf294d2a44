import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from genestats import genetics, ranking
from genestats.core import GenestatsError, GenestatsWarning
from tests.ranking import twins

RELEVANCE = pd.Series({"A": 1.0, "B": 0.5, "C": 0.0, "D": 0.0, "E": -0.7})


def drawn(seed):
    rng = np.random.default_rng(seed)
    values = np.r_[1.0, 0.0, rng.choice([-1, 0, 0, 0, 1], 38) * rng.random(38)]
    lists = [[f"g{i} " for i in rng.integers(55, size=rng.integers(40))] for _ in range(3)]
    return lists, pd.Series(values, [f"G{i}" for i in range(40)]), int(rng.integers(1, 50))


@given(st.integers(0, 10**6))
def test_single_and_batch_match_the_definitions(seed):
    lists, relevance, k = drawn(seed)
    batch = ranking.score_lists(
        {n: {"s": genes} for n, genes in enumerate(lists)}, {"s": relevance}, k=k
    )
    for n, genes in enumerate(lists):
        expected = twins.metrics(genes, relevance.to_dict(), k)
        for name in ("package", "normalised", "website", "paper"):
            assert ranking.precision(genes, relevance, k=k, definition=name) == pytest.approx(
                expected[name]
            )
        for name in ("adjusted_ndcg", "directional_fdr"):
            assert getattr(ranking, name)(genes, relevance, k=k) == pytest.approx(expected[name])
            assert batch.table.loc[("s", n), name] == pytest.approx(expected[name])


@given(st.integers(0, 10**6))
def test_row_order_units_and_unassayed_rows_do_not_matter(seed):
    (genes, *_), relevance, k = drawn(seed)
    other = 7 * relevance.reindex([f"G{i}" for i in range(50)]).sample(frac=1, random_state=0)
    assert ranking.adjusted_ndcg(genes, other, k=k) == pytest.approx(
        ranking.adjusted_ndcg(genes, relevance, k=k)
    )


def test_a_changed_series_is_read_afresh():
    relevance = RELEVANCE.clip(lower=0)
    assert type(before := ranking.adjusted_ndcg(["A"], relevance, k=1)) is float and before == 1
    relevance["A"] = 0.0
    assert ranking.adjusted_ndcg(["A"], relevance, k=1) == 0
    relevance.index = list("BACDE")
    assert ranking.adjusted_ndcg(["A"], relevance, k=1) == 1


def test_degenerate_screens_warn():
    with pytest.warns(GenestatsWarning, match="equally relevant"):
        assert np.isnan(ranking.adjusted_ndcg(["A"], {"A": 0.3, "B": 0.3}))
    with pytest.warns(GenestatsWarning, match="no hit"):
        assert ranking.adjusted_ndcg(["A"], {"A": 0, "B": 0}) == 0
    with pytest.warns(GenestatsWarning, match="more than once"):
        assert ranking.ndcg(["A"], pd.Series([1.0, 0, 0], ["A", "a", "B"])) == 1


@pytest.mark.parametrize(
    ("genes", "relevance", "options", "cause"),
    [
        ("A", RELEVANCE, {}, "list of gene symbols"),
        ({"A", "B"}, RELEVANCE, {}, "best first"),
        (RELEVANCE, RELEVANCE, {}, "holds scores"),
        ([["A"], ["B"]], RELEVANCE, {}, "score_lists"),
        (["A"], [1, 0], {}, "a number for each gene"),
        (["A"], {"A": "high"}, {}, "numbers only"),
        (["A"], {"A": np.nan}, {}, "no assayed gene"),
        (["A"], RELEVANCE, {"k": 0}, "k must be"),
        (["A"], RELEVANCE, {"definition": "other"}, "definition"),
    ],
)
def test_bad_input_is_named(genes, relevance, options, cause):
    with pytest.raises(GenestatsError, match=cause):
        ranking.precision(genes, relevance, **options)


def test_one_bad_screen_spoils_no_other(ax):
    relevance = pd.DataFrame({"good": RELEVANCE, "flat": 1.0, "empty": 0.0})
    lists = {
        "x": dict.fromkeys(["good", "flat", "empty", "other"], ("A", "B")),
        "y": {"good": ["Z"]},
    }
    scores = ranking.score_lists(pd.DataFrame(lists), relevance, k=2)
    assert scores.table["status"].to_dict() == {
        ("good", "x"): "ok",
        ("good", "y"): "nothing_assayed",
        ("flat", "x"): "degenerate",
        ("empty", "x"): "no_hits",
    }
    assert scores.summary()["estimate"].to_dict() == {"x": 0.5, "y": 0.0}
    assert {"screens_without_relevance", "missing_lists", "short_lists"} <= set(
        scores.findings.codes
    )
    assert [label.get_text() for label in scores.plot(ax).get_yticklabels()] == ["x", "y"]
    with pytest.raises(GenestatsError, match="use the same names"):
        ranking.score_lists({"elsewhere": ["A"]}, relevance)


def test_aliases_map_both_sides():
    aliases = genetics.read_hgnc(
        pd.DataFrame({"symbol": ["AARS1", "PRKN"], "prev_symbol": ["AARS", "PARK2"]})
    )
    arguments = {"s": ["AARS", "aars1", "PRKN"]}, {"s": {"AARS1": 1, "PARK2": 1, "X": 0}}
    assert ranking.score_lists(*arguments, k=2).table["recall"].item() == 0.5
    assert ranking.score_lists(*arguments, k=2, aliases=aliases).table["recall"].item() == 1


def test_comparison_is_the_paired_t_test_matched_by_label():
    a, b = (pd.Series(row) for row in np.random.default_rng(0).random((2, 30)))
    expected = stats.ttest_rel(a[1:], b[1:])
    result = ranking.compare_rankers(a, b[1:][::-1])
    assert result.pvalue == pytest.approx(expected.pvalue) and "unpaired_screens" in result.findings
    assert result.conf_int(0.9) == pytest.approx(tuple(expected.confidence_interval(0.9)))


def test_copies_within_a_group_add_no_certainty():
    a, b = np.random.default_rng(0).random((2, 12))
    grouped = ranking.compare_rankers(a.repeat(5), b.repeat(5), groups=np.arange(12).repeat(5))
    assert grouped.conf_int() == pytest.approx(ranking.compare_rankers(a, b).conf_int())
    with pytest.raises(GenestatsError, match="two or more"):
        ranking.compare_rankers(a, b, groups=[0] * 12)
