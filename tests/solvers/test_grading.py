import pytest

from genestats.core import FileFormatError
from genestats.solvers import grade

RULE = {
    "numeric_keys": {
        "s": {"absolute_tolerance": 0.25, "min_value": 0},
        "t": {"relative_tolerance": 0.1, "required": False},
    },
    "integer_keys": {"n": {}},
    "exact_match_keys": {"locus": {}, "founder": {"case_sensitive": True}},
}
TRUTH = {"s": 0.125, "t": 10.0, "n": 3, "locus": "A", "founder": "F1"}


def passes(changes, options=None, **top):
    config = {
        "ground_truth": TRUTH,
        "grader": {"type": "composite", "config": RULE | (options or {})},
    }
    return grade({"answer": TRUTH | changes, "reasoning": "", **top}, config).passed


@pytest.mark.parametrize(
    "changes", [{}, {"s": 0.375}, {"t": 99}, {"n": 3.0}, {"locus": " a "}, {"x": 1}]
)
def test_passing_answers(changes):
    assert passes(changes)


@pytest.mark.parametrize(
    "changes",
    [{"s": 0.376}, {"s": -0.01}, {"s": float("nan")}, {"s": "0.1"}, {"n": 4}, {"founder": "f1"}],
)
def test_failing_answers(changes):
    assert not passes(changes)


def test_schemas():
    strict = {"strict_answer_schema": True}
    assert passes({}, strict)
    assert not passes({"x": 1}, {"forbid_extra_keys": True})
    assert not passes({}, strict, notes="") and not passes({}, strict, reasoning=None)
    with pytest.raises(FileFormatError, match="unknown"):
        grade({"answer": {}}, {"ground_truth": {}, "grader": {"type": "new", "config": {}}})
