import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genestats.core import InputError
from genestats.structural import Gate, find_failures, find_unreliable_calls

HIGH = [Gate("x", "high")]


def passed(values, gates=HIGH, **options):
    return find_failures(pd.DataFrame({"x": values}), gates, **options).passed.to_numpy()


@given(st.integers(0, 999), st.floats(0.01, 100), st.sampled_from([30, 80, 300]))
def test_the_gap_is_found_in_any_order_units_and_direction(seed, unit, n_bad):
    rng = np.random.default_rng(seed)
    bad = rng.permutation(800) < n_bad
    values = unit * np.where(bad, rng.uniform(0.4, 0.68, 800), rng.uniform(0.74, 1, 800))
    assert (passed(values) == ~bad).all()
    assert (passed(-values, [Gate("x", "low")]) == ~bad).all()


@pytest.mark.parametrize("seed", range(5))
def test_one_group_is_left_alone(seed):
    rng = np.random.default_rng(seed)
    capped = np.minimum(60, rng.normal(65, 6, 800)).round()
    for values in (-rng.lognormal(size=800), rng.standard_t(3, 800), rng.poisson(9, 800), capped):
        assert passed(values).all()


def test_two_kinds_of_failure_and_a_failed_majority():
    good, poor, worst = np.linspace(50, 60, 300), np.linspace(38, 42, 40), np.linspace(0, 1, 60)
    assert passed(np.r_[good, poor, worst]).sum() == 300
    flow = find_failures(pd.DataFrame({"x": np.r_[good[::5], worst, worst + 1]}), HIGH)
    assert (flow.passed.sum(), flow.findings.get("gap").doubtful) == (60, True)


def test_a_metric_repeated_on_each_row_of_a_sample_counts_once():
    depth = pd.Series(np.random.default_rng(0).uniform(30, 60, 100)).repeat(40)
    assert find_failures(depth.to_frame("x"), HIGH).table["basis"].item() == "no gap"


def test_the_flow_accounts_for_every_record(ax):
    records = pd.DataFrame({"ok": [0, 1, 1, 1, 1], "x": [1, 1, np.nan, 5, 9]}, index=list("abcde"))
    gates = [Gate("ok", "true", "ineligible"), Gate("x", "high", "low", fallback=3)]
    flow = find_failures(records, gates)
    assert flow.reason.tolist() == ["ineligible", "low", "no value of x", "", ""]
    assert flow.table[["removed", "remaining"]].to_numpy().tolist() == [[1, 4], [2, 2]]
    assert "missing_metric" in flow.findings
    assert find_failures(records, gates, thresholds=["x >= 9"]).passed.sum() == 1
    assert flow.plot_metric("x", ax).get_xlabel() == "x"


def test_among_chooses_the_records_that_set_the_limit():
    values = np.r_[np.linspace(50, 60, 90), np.linspace(20, 30, 10), np.linspace(20, 60, 200)]
    assert passed(values).all()
    assert (passed(values, among=np.arange(300) < 100) == (values >= 40)).all()


def test_a_gap_that_other_failures_fill_is_still_found():
    values = np.r_[np.linspace(50, 60, 90), np.linspace(20, 30, 10), np.linspace(20, 60, 200)]
    records = pd.DataFrame({"x": values, "artefact": np.arange(300) >= 100})
    assert find_failures(records, [*HIGH, Gate("artefact", "false")]).passed.sum() == 90


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: passed([1, 2], thresholds=["x<=1"]), "fits none of 'x>='"),
        (lambda: passed([1, 2], thresholds=["x=1"]), "NAME>=NUMBER"),
        (lambda: passed([1, 2], [Gate("x", "true")]), "give 1 or 0"),
        (lambda: passed(["a", "b"]), "numbers only"),
        (lambda: Gate("x", "true", threshold=1), "takes no limit"),
        (lambda: find_unreliable_calls(pd.DataFrame({"age": [1]})), "none of the metrics"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_command(cli, tmp_path):
    (tmp_path / "calls.csv").write_text("id;MAPQ;SegDup\n007;59,5;no\n7;30;no\nc;60;yes\n")
    run = cli("structural", "qc", tmp_path / "calls.csv", "--threshold", "mapq>=40")
    rows = [line.split("\t") for line in run.out.splitlines()[1:]]
    assert [(row[0], row[-1]) for row in rows] == [
        ("007", ""),
        ("7", "poorly mapped"),
        ("c", "in a segmental duplication"),
    ]
    assert "remaining" in cli("structural", "qc", tmp_path / "calls.csv", "--flow").out
