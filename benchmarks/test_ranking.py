import numpy as np
import pytest

from genestats import ranking

pytestmark = pytest.mark.parametrize("scale", [1, pytest.param(10, marks=pytest.mark.large)])


def test_score_lists(measure, scale):
    relevance, rng = (
        ranking.simulate(n_screens=20, n_genes=19_000).relevance,
        np.random.default_rng(0),
    )
    genes = relevance.index.to_numpy()
    lists = {
        n: {name: rng.choice(genes, 100).tolist() for name in relevance} for n in range(50 * scale)
    }
    assert len(measure(ranking.score_lists, lists, relevance).table) == 1000 * scale


def test_combined_ranker(measure, scale):
    task = ranking.simulate(n_screens=150 * scale, n_genes=5000)
    lists = measure(
        lambda: ranking.CombinedRanker().fit(task.screens, task.relevance).predict(task.screens)
    )
    assert len(lists) == 150 * scale
