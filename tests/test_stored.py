"""Files written by earlier releases, in tests/stored/, still open whole. Never rewrite them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import genestats as gs
from genestats.core.batch import run_scan
from genestats.core.parts import PartStore
from tests.api.studies import POPULATION, Studies

STORED = Path(__file__).parent / "stored"


def test_solution_version_1(tmp_path):
    solution = gs.solvers.Solution.read_json(STORED / "solution-1.json")
    stored = json.loads((STORED / "solution-1.json").read_text())
    assert solution.to_dict() == stored
    gs.report.write_report(solution, tmp_path / "report.html")
    assert "Under other analyses" in (tmp_path / "report.html").read_text()


def test_summary_statistics_version_1():
    stats = gs.genetics.read_sumstats(STORED / "sumstats-1.tsv")
    assert (stats.scale, stats.build, stats.traits) == ("log rate", "GRCh38", ["a", "b"])
    assert stats.table["neg_log10_pvalue"].round().tolist() == [545, 1]
    assert stats.table["effect_allele"].tolist() == ["A", "C"]


def test_ld_version_1():
    ld = gs.genetics.read_ld(STORED / "ld-1.npz")
    assert ld.r[0, 1] == -0.5 and ld.variants["effect_allele"].tolist() == ["A", "C"]


def test_checkpoint_version_1_resumes_without_recomputing(tmp_path):
    folder = shutil.copytree(STORED / "checkpoint-1", tmp_path / "parts")
    shared = {"values": np.arange(3.0), "labels": pd.Series(["x", "y"]), "option": 0.5}
    table = run_scan(lambda *_: pytest.fail("recomputed"), [1, 2], shared, checkpoint=folder)
    assert table["value"].tolist() == [10, 20]


def test_simulated_case_version_1():
    solution = gs.solve("wf-selection", STORED / "simulation-1")
    assert gs.solvers.grade(solution, STORED / "simulation-1" / "eval_config.json").passed


def test_selection_checkpoint_version_1_resumes_and_is_left_as_it_was(tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "selection-checkpoint-1", tmp_path / "parts")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    loci = Studies(tmp_path).loci
    fresh = gs.selection.scan(loci, **POPULATION)
    monkeypatch.setattr(PartStore, "append", lambda *_: pytest.fail("recomputed"))
    resumed = gs.selection.scan(loci, checkpoint=folder, **POPULATION)
    pd.testing.assert_series_equal(resumed.estimate, fresh.estimate)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_an_mr_checkpoint_without_todays_doubts_is_kept_and_recomputed_beside(tmp_path):
    folder = shutil.copytree(STORED / "mr-checkpoint-1", tmp_path / "parts")
    before, data = pd.read_parquet(folder), gs.mr.simulate(ld=30)
    region = gs.mr.Region({name: data.sumstats(name) for name in data.exposures}, data.ld_matrix())
    scan = gs.mr.scan(region, {"y1": data.sumstats("outcome")}, checkpoint=folder)
    assert "checkpoint_outdated" in scan.findings
    pd.testing.assert_frame_equal(pd.read_parquet(folder), before)


def test_an_eqtl_checkpoint_of_other_numbers_is_kept_and_recomputed_beside(tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "eqtl-checkpoint-1", tmp_path / "parts")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    cohort = gs.eqtl.simulate_cohort(n_genes=8, variants_per_gene=10)
    options = {"n_permutations": 50, "chunk_size": 2}
    fresh = gs.eqtl.scan_cis(*cohort, **options)
    for _ in range(2):
        scan = gs.eqtl.scan_cis(*cohort, checkpoint=folder, **options)
        pd.testing.assert_frame_equal(scan.genes, fresh.genes)
        monkeypatch.setattr(PartStore, "append", lambda *_: pytest.fail("recomputed"))
    assert "checkpoint_outdated" in scan.findings
    assert {path: path.read_bytes() for path in before} == before
