"""What every solver must do."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

import genestats as gs
from genestats.solvers import Solution

pytestmark = pytest.mark.parametrize("case", gs.solvers.cases(), scope="module")


@pytest.fixture(scope="module")
def folder(case, tmp_path_factory):
    return gs.solvers.simulate(case, tmp_path_factory.mktemp(case), seed=0)


@pytest.fixture(scope="module")
def solution(case, folder):
    return gs.solve(case, folder, audit=True)


def assert_passes(case, folder):
    verdict = gs.solvers.grade(gs.solve(case, folder), folder / "eval_config.json")
    assert verdict.passed, verdict.problems


@pytest.mark.parametrize("number", [1, 2, 3])
def test_passes_the_examples(case, number, data_dir):
    assert_passes(case, data_dir / "cases" / gs.solvers.cases()[case] / f"example-{number}")


def test_passes_a_simulated_instance(solution, folder):
    assert gs.solvers.grade(solution, folder / "eval_config.json").passed


def test_passes_without_traps(case, tmp_path):
    assert_passes(case, gs.solvers.simulate(case, tmp_path, seed=1, traps=False))


def test_the_audit_is_complete(case, solution):
    declared = gs.solvers.get_case(case)
    others = {other.name: other for other in solution.counterfactuals}
    assert set(others) >= {*declared.repairs, "alternative"}
    assert others["alternative"].answer not in (None, solution.answer)
    assert any(others[name].answer != solution.answer for name in declared.repairs)
    assert all(
        decision.plot for decision in solution.decisions[1:] if decision.title != "General checks"
    )
    assert {key for key, value in solution.answer.items() if isinstance(value, float)} <= set(
        solution.estimates
    )
    for key, estimate in solution.estimates.items():
        assert estimate["lower"] <= solution.answer[key] <= estimate["upper"]


def test_the_report_and_the_record_hold_the_audit(solution, tmp_path):
    gs.report.write_report(solution, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img ") == len(solution.decisions) - 2
    assert "://" not in page
    solution.write_json(tmp_path / "solution.json")
    stored = json.loads((tmp_path / "solution.json").read_text())
    assert Solution.read_json(tmp_path / "solution.json").to_dict() == stored


def test_files_saved_another_way_give_the_same_answer(case, solution, folder, tmp_path):
    """Shuffled rows and columns, an extra column, semicolons, decimal commas, another name."""
    rng = np.random.default_rng(0)
    for path in (folder / "data_files").iterdir():
        if path.suffix == ".npz":
            (tmp_path / path.name).write_bytes(path.read_bytes())
            continue
        with gzip.open(path, "rt") as handle:
            table = pd.read_csv(
                handle, sep="," if ".csv" in path.name else "\t", dtype=str, na_filter=False
            )
        table = table.iloc[rng.permutation(len(table)), rng.permutation(table.shape[1])]
        table = table.replace(r"^(-?\d+)\.(\d+(e[-+]?\d+)?)$", r"\1,\2", regex=True)
        table["comment"] = "checked"
        table.to_csv(tmp_path / f"{path.name.split('.')[0]}.txt", sep=";", index=False)
    for key, value in gs.solve(case, tmp_path).answer.items():
        close = pytest.approx(value, rel=1e-6, abs=1e-9) if isinstance(value, float) else value
        assert solution.answer[key] == close
