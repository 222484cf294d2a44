import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold

from genestats import ranking
from genestats.core import GenestatsError, GenestatsWarning

TASK = ranking.simulate(n_screens=90, n_genes=600)
TRAIN, TEST = TASK.screens[:60], TASK.screens[60:]
RANKERS = [
    ranking.FrequencyRanker(),
    ranking.NeighbourRanker(),
    ranking.CombinedRanker(n_folds=3),
    ranking.FusionRanker(rankers=[ranking.FrequencyRanker(), ranking.NeighbourRanker()]),
]


@pytest.mark.parametrize("ranker", RANKERS, ids=lambda ranker: type(ranker).__name__)
def test_rankers_learn_whatever_the_row_order(ranker):
    with pytest.raises(NotFittedError):
        ranker.predict(TEST)
    fitted = pickle.loads(pickle.dumps(clone(ranker).fit(TRAIN, TASK.relevance)))
    lists = fitted.predict(TEST)
    assert lists.index.equals(TEST.index) and {len(set(genes)) for genes in lists} == {100}
    overall = ranking.FrequencyRanker(by=None).fit(TRAIN, TASK.relevance)
    assert fitted.score(TEST, TASK.relevance) > overall.score(TEST, TASK.relevance) + 0.02
    again = clone(ranker).fit(TRAIN[::-1], TASK.relevance[::-1])
    assert again.predict(TEST[:3]).tolist() == lists[:3].tolist()


def test_frequency_is_the_shrunken_rate():
    screens = pd.DataFrame({"kind": ["a", "A ", "b"]})
    ranker = ranking.FrequencyRanker(by="kind", shrinkage=3).fit(
        screens, [["x"], {"X": 0.5, "Y": -1}, {"Z"}]
    )
    scores = ranker.decision_function(pd.DataFrame({"kind": ["a", "new"]}))
    assert scores.columns.tolist() == ["X", "Z"]
    np.testing.assert_allclose(scores, [[(1.5 + 1.5) / 5, 1 / 5], [0.5, 1 / 3]])


def test_a_large_study_counts_for_less():
    screens = pd.DataFrame({"source_id": [1, 1, 1, 1, 2, 3, None]})
    hits = [["BIG"]] * 4 + [["WIDE"]] * 3
    for study, best in (("auto", "WIDE"), (None, "BIG")):
        ranker = ranking.FrequencyRanker(by=None, study=study).fit(screens, hits)
        assert ranker.predict(screens)[0][0] == best


def test_one_neighbour_repeats_the_closest_screen():
    screens = pd.DataFrame(
        {"text": ["zika virus", "dengue virus", "olaparib"], "line": [None, "HAP1", "HAP1"]}
    )
    ranker = ranking.NeighbourRanker(n_neighbours=1).fit(screens, [["A"], ["B"], ["C"]])
    scores = ranker.decision_function(pd.DataFrame({"text": ["zika", "unheard of"], "line": None}))
    np.testing.assert_allclose(scores, [[1, 0, 0], [1 / 3] * 3], atol=1e-6)


def test_the_combination_favours_the_informative_ranker():
    members = [ranking.FrequencyRanker(by=by, shrinkage=1) for by in ("cell_line", "phenotype")]
    useless, useful = ranking.CombinedRanker(members, shrinkage=0).fit(TRAIN, TASK.relevance).coef_
    assert useful > 2 * abs(useless)


def test_grid_search_works():
    search = GridSearchCV(
        ranking.FrequencyRanker(), {"by": ["cell_line", "phenotype"]}, cv=GroupKFold(2)
    )
    targets = pd.Series({name: TASK.relevance[name] for name in TRAIN.index})
    assert search.fit(TRAIN, targets, groups=TRAIN["source_id"]).best_params_ == {"by": "phenotype"}


def test_fusion_weights_and_missing_lists():
    screens = pd.DataFrame({"a": [["X", "Y"], None, None], "b": ["Z, Y", ["Z"], np.nan]})
    with pytest.warns(GenestatsWarning, match="No list to fuse"):
        lists = ranking.FusionRanker(["a", "b"], weights=[1, 2]).fit(screens).predict(screens)
    assert lists.tolist() == [["Y", "Z", "X"], ["Z"], []]
    assert ranking.fuse_lists([["X", "Y"], ["Z", "Y"]], weights=[3, 1], offset=0) == ["X", "Y", "Z"]


@pytest.mark.parametrize(
    ("ranker", "screens", "hits", "cause"),
    [
        (ranking.FrequencyRanker(by="absent"), TRAIN, TASK.relevance, "no column 'absent'"),
        (ranking.FrequencyRanker(study="absent"), TRAIN, TASK.relevance, "no column 'absent'"),
        (ranking.FrequencyRanker(shrinkage=-1), TRAIN, TASK.relevance, "negative"),
        (ranking.FrequencyRanker(), TRAIN, [["A"]], "1 entries for the 60"),
        (ranking.FrequencyRanker(), TRAIN, {}, "nothing for the screens"),
        (ranking.FrequencyRanker(), TRAIN[:1], [[]], "nothing to learn"),
        (ranking.NeighbourRanker(), TRAIN[["source_id"]], TASK.relevance, "no column of words"),
        (ranking.CombinedRanker(), TRAIN[:3], TASK.relevance, "two or more studies"),
        (ranking.FusionRanker(), TRAIN, None, "needs columns"),
    ],
)
def test_bad_input_is_named(ranker, screens, hits, cause):
    with pytest.raises(GenestatsError, match=cause):
        ranker.fit(screens, hits)
