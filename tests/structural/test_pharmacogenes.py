import contextlib

import numpy as np
import pandas as pd
import pytest

from genestats.core import InputError
from genestats.structural import activity_scores

TABLE = {"*1": 1, "*2": 1, "*4": 0, "*10": 0.25, "*36": 0, "*41": 0.5, "*22": np.nan}


@pytest.mark.parametrize(
    ("call", "lower", "upper", "status", "phenotype"),
    [
        ("*4/*4", 0, 0, "ok", "poor"),
        ("CYP2D6*1 | CYP2D6*4.001", 1, 1, "ok", "intermediate"),
        ("*2A/*36+*10", 1.25, 1.25, "ok", "normal"),
        ("*1\u00d72/*41", 2.5, 2.5, "ok", "ultrarapid"),
        ("*4xN/*1", 1, 1, "ok", "intermediate"),
        ("*1xN/*1", 3, np.inf, "ambiguous", "ultrarapid"),
        ("*1/*4 or *41/*41", 1, 1, "ok", "intermediate"),
        ("*1/*4 or *1/*10", 1, 1.25, "ambiguous", "indeterminate"),
        ("*1/*22", 1, 2, "unknown_allele", "indeterminate"),
        ("*4/?", 0, 1, "no_call", "indeterminate"),
        (None, 0, 2, "no_call", "indeterminate"),
    ],
)
def test_calls(call, lower, upper, status, phenotype):
    scores = activity_scores([call], TABLE)
    row = scores.to_frame().iloc[0]
    assert (row["lower"], row["upper"], row["status"]) == (lower, upper, status)
    assert np.isnan(row["score"]) == (status != "ok")
    assert scores.phenotype().item() == phenotype


def test_doubtful_calls_stay_uncertain(ax):
    calls = pd.DataFrame({"a": "*1", "b": ["*4"] * 100})
    confidence = pd.Series(np.r_[np.linspace(0.6, 0.7, 10), np.linspace(0.9, 1, 90)])
    scores = activity_scores(calls, TABLE, confidence=confidence[::-1])
    assert scores.at_most(1).isna().tolist() == [True] * 10 + [False] * 90
    assert (scores.called == 1).all()
    assert activity_scores(calls, TABLE, confidence=confidence, min_confidence=0.5).at_most(1).all()
    assert scores.plot(ax).get_ylabel() == "people"


def test_only_our_errors_escape_the_parser():
    rng, read = np.random.default_rng(0), 0
    pieces = ["*1", "*4", "/", "/", "|", "x", "N", "2", "+", " or ", ";", "\u2265", ".", "*", " "]
    for _ in range(400):
        with contextlib.suppress(InputError):
            scores = activity_scores(["".join(rng.choice(pieces, rng.integers(7)))], TABLE)
            assert 0 <= scores.lower.item() <= scores.upper.item()
            read += 1
    assert read > 50


@pytest.mark.parametrize(
    ("calls", "table", "message"),
    [
        (["*1"], TABLE, "must be two alleles"),
        (["*1/*1"], {"*1": -1}, "cannot be negative"),
        (["*1/*1"], {"*1": 1, "CYP2D6*1": 0}, "repeat"),
    ],
)
def test_bad_input_is_named(calls, table, message):
    with pytest.raises(InputError, match=message):
        activity_scores(calls, table)
