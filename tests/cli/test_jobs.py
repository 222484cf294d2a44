"""The worked jobs of docs/jobs.md run as written, and find what their examples planted."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from genestats.cli.examples import WRITERS

PAGE = (Path(__file__).parents[2] / "docs" / "jobs.md").read_text(encoding="utf-8")
JOBS = {block.split()[2]: block for block in re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL)}


@pytest.fixture
def job(cli, tmp_path, monkeypatch):
    """Run a job's commands, and return the truth and one of its tables."""

    def run(kind, table):
        monkeypatch.chdir(tmp_path)
        for line in re.split(r"\n| && ", JOBS[kind].replace("\\\n", "").strip()):
            program, *arguments = shlex.split(line)
            if program == "cd":
                monkeypatch.chdir(*arguments)
            else:
                done = cli(*arguments)
                assert done.status == 0, done.err
        (picture,) = Path().glob("*.png")
        assert f"(img/{picture})" in PAGE
        return pd.read_table("truth.tsv"), pd.read_table(table)

    return run


def test_every_example_has_a_job():
    assert list(JOBS) == list(WRITERS)


def test_cohort(job):
    truth, found = job("cohort", "height.tsv.gz")
    both = truth.merge(found)
    assert (
        len(both) > 5 and ((both["beta"] - both["effect_on_height"]).abs() < 4 * both["se"]).all()
    )


def test_sumstats(job):
    truth, found = job("sumstats", "effect.tsv")
    assert 0 < found["lower"][0] < truth["log_odds_ratio"][0] < found["upper"][0]


def test_single_cells(job):
    truth, found = job("single-cells", "genes.tsv")
    called = found.query("qvalue < 0.05")
    assert len(truth.merge(called, on=["gene", "cell_type"])) >= 0.8 * max(len(truth), len(called))


def test_cross(job):
    truth, found = job("cross", "peaks.tsv")
    assert found["chrom"].tolist() == truth["chrom"].tolist()
    assert found["lower_cm"][0] <= truth["position_cm"][0] <= found["upper_cm"][0]


def test_contacts(job):
    pytest.importorskip("cooler")
    truth, found = job("contacts", "changes.tsv")
    top = found.loc[found["pvalue"].idxmin()]
    assert top["start"] <= truth["lost_boundary_bp"][0] <= top["end"] and top["estimate"] > 0


def test_pools(job):
    truth, found = job("pools", "tests.tsv")
    assert set(found.nsmallest(len(truth), "pvalue")["position_bp"]) == set(truth["position_bp"])


def test_follow_up(job):
    truth, found = job("follow-up", "hazards.tsv")
    assert 0 < found["lower"][0] < truth["log_hazard_ratio"][0] < found["upper"][0]


def test_bulk(job):
    truth, found = job("bulk", "shares.tsv")
    shares = found.pivot(index="sample", columns="component", values="estimate")
    assert (shares - truth.set_index("sample")).abs().to_numpy().max() < 0.05


@pytest.mark.parametrize(("kind", "q"), [("rna-seq", "qvalue"), ("screen", "depletion_qvalue")])
def test_genes(job, kind, q):
    truth, found = job(kind, "genes.tsv")
    called = found.loc[found[q] < 0.05, "gene"]
    assert len(called) > 0.4 * len(truth) and called.isin(truth["gene"]).mean() > 0.9


def test_an_example_overwrites_nothing(cli, tmp_path):
    (tmp_path / "people.csv").write_text("mine")
    run = cli("example", "follow-up", tmp_path)
    assert run.status == 2 and "not an empty folder" in run.err
    assert (tmp_path / "people.csv").read_text() == "mine"
    assert "'cohort'" in cli("example", "gwas", tmp_path / "new").err


def test_help_needs_no_heavy_import():
    code = "import sys; sys.modules['numpy'] = None; from genestats.cli import main; main()"
    command = [sys.executable, "-c", code, "gwas", "scan", "--help"]
    stored = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert stored.startswith("Usage: genestats gwas scan") and stored.count("Usage:") == 1
