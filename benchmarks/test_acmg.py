import numpy as np
import pandas as pd
import pytest

from genestats import acmg
from genestats.acmg.data import DEFAULT_STRENGTH


@pytest.mark.parametrize("n", [7_000, pytest.param(70_000, marks=pytest.mark.large)])
@pytest.mark.parametrize("rules", ["points", "acmg2015"])
def test_classify_table(measure, rules, n):
    met = np.random.default_rng(0).random((n, len(DEFAULT_STRENGTH))) < 0.12
    criteria = np.array(list(DEFAULT_STRENGTH))
    table = pd.DataFrame({"codes": [", ".join(criteria[row]) for row in met]})
    assert measure(acmg.classify_table, table, rules=rules).table["classification"].notna().all()


@pytest.mark.parametrize("n", [250, pytest.param(2_500, marks=pytest.mark.large)])
def test_score_verification(measure, n):
    said, truth = np.random.default_rng(0).integers(2, size=(2, n))
    assert measure(acmg.score_verification, said, truth).counts.sum() == n
