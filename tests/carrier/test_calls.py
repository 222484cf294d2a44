from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import genestats as gs
from genestats import carrier
from genestats.core import ColumnError, GenestatsError, InputError


@pytest.fixture(scope="module")
def screen():
    return carrier.simulate(1500, rng=3)


def calls_of(observations, targets):
    return carrier.call_carriers(carrier.read_evidence(observations, targets)).samples["call"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("mimic_rate", [0, 0.04, 0.3])
def test_calls_are_right_wherever_the_gaps_lie(seed, mimic_rate):
    evidence, truth = carrier.simulate(1500, mimic_rate=mimic_rate, rng=seed)
    calls = carrier.call_carriers(evidence)
    assert calls.samples["call"].tolist() == truth["call"].tolist()
    assert ("pseudogene_mimics" in calls.findings) == (mimic_rate > 0)


def test_founder_markers_count_only_on_one_phase_set():
    phases = {"cis": ["1", "1"], "trans": ["1", "2"], "blank": [".", "."], "one": ["1", "1"]}
    rows = [
        (sample, f"M{n}", 0.0 if (sample, n) == ("one", 1) else 0.5, phase)
        for sample, pair in phases.items()
        for n, phase in enumerate(pair)
    ]
    evidence = carrier.read_evidence(
        pd.DataFrame(rows, columns=["sample_id", "target_id", "vaf", "phase_set"]),
        pd.DataFrame({"target_id": ["M0", "M1"], "carrier_class": "founder"}),
    )
    samples = carrier.call_carriers(evidence).samples
    assert samples.index[samples["call"] == "founder"].tolist() == ["cis"]
    assert samples["rejected"].dropna().to_dict() == {
        "blank": "unphased",
        "one": "one_marker",
        "trans": "unphased",
    }
    assert (
        carrier.call_carriers(evidence, require_phase=False).samples["call"] != "none"
    ).sum() == 3


def test_a_threshold_can_be_overruled(screen, ax):
    evidence, truth = screen
    limits = replace(carrier.find_thresholds(evidence), max_segmental_dup_score=np.inf)
    mimics = carrier.call_carriers(evidence).findings.get("pseudogene_mimics").evidence["n"]
    calls = carrier.call_carriers(evidence, limits)
    assert (calls.samples["call"] != truth["call"]).sum() == mimics
    assert len(calls.plot_deletions(ax).collections) == 2


def test_layouts_and_unnamed_kinds_give_the_same_calls(screen):
    evidence, truth = screen
    targets = evidence.targets.reset_index().drop(columns="kind")
    long = evidence.observations
    wide = long.pivot(index="sample_id", columns="target_id")
    wide.columns = [f"{target}_{measure}" for measure, target in wide.columns]
    renamed = long.rename(columns={"sample_id": "tube", "target_id": "what"}).drop(columns="vaf")
    for table in (wide, renamed[::-1], pd.concat([long, long[:5]])):
        assert calls_of(table, targets).tolist() == truth["call"].tolist()


def test_an_unmeasured_target_is_not_a_negative(screen):
    evidence, truth = screen
    sample = truth.index[truth["call"] == "none"][0]
    rows = evidence.observations
    calls = calls_of(rows.drop(rows.index[rows["sample_id"] == sample][0]), evidence.targets)
    assert calls.index[calls.isna()].tolist() == [sample]


def test_bad_evidence(screen):
    rows, targets = screen[0].observations, screen[0].targets
    with pytest.raises(InputError, match="different rows for 'S0001'"):
        calls_of(pd.concat([rows, rows[:1].assign(vaf=0.9)]), targets)
    with pytest.raises(ColumnError, match="phase_set"):
        calls_of(rows.drop(columns="phase_set"), targets)
    with pytest.raises(InputError, match="divide percentages"):
        calls_of(rows.assign(vaf=rows["vaf"] * 100), targets)


def test_damaged_evidence_raises_only_our_errors(screen, tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(40):
        table = screen[0].observations[:12].astype(object)
        table.iloc[rng.integers(12), rng.integers(9)] = rng.choice(["", "x", "-1", "T1", "1e999"])
        table[table.columns[rng.integers(9)]] = rng.choice(["", "0", "T2"])
        table.to_csv(tmp_path / "rows.csv", index=False)
        try:
            calls_of(tmp_path / "rows.csv", screen[0].targets)
        except GenestatsError:
            refused += 1
    assert 0 < refused < 40


def test_calibration_counts_by_stratum(screen):
    controls = screen[1].assign(lot=np.arange(1500) % 2)
    rates = carrier.calibrate(controls.replace({"reference": {"none": "Negative"}}), by="lot")
    table = pd.crosstab(controls["reference"][::2], controls["call"][::2], normalize="index")
    assert rates.sensitivity.loc[0, "deletion"] == table.loc["deletion", "deletion"]
    assert rates.false_positive_rate.loc[0, "deletion"] == table.loc["none", "deletion"]
    lacking = controls[(controls["lot"] == 0) | (controls["reference"] != "deletion")]
    assert "stratum_without_controls" in carrier.calibrate(lacking, by="lot").findings


@pytest.mark.parametrize("number", [1, 2, 3])
def test_the_solver_reproduces_the_examples_exactly(data_dir, number):
    folder = data_dir / "cases" / gs.solvers.cases()["carrier-risk"] / f"example-{number}"
    fields = gs.solvers.grade(gs.solve("carrier-risk", folder), folder / "eval_config.json").fields
    assert list(fields["answer"]) == pytest.approx(list(fields["truth"]), rel=1e-9)
