import hashlib
import json

import pandas as pd
import pytest

import genestats as gs
from genestats.core import FileFormatError


@pytest.fixture
def folder(tmp_path):
    return gs.solvers.simulate("ambient-eqtl", tmp_path / "problems" / "one")


def edit(folder, name, change):
    path = folder / "data_files" / f"{name}.csv.gz"
    change(pd.read_csv(path)).to_csv(path, index=False)


def test_solve_prints_one_json_object_and_never_reads_the_config(cli, folder):
    (folder / "eval_config.json").unlink()
    run = cli("solve", "statgen_scrna_ambient_state_eqtl", folder / "data_files")
    assert run.status == 0 and list(json.loads(run.out)) == ["answer", "reasoning"]
    assert json.loads(run.out)["answer"] == gs.solve("ambient-eqtl", folder).answer


def test_columns_and_parameters(cli, folder):
    answer = gs.solve("ambient-eqtl", folder).answer
    edit(folder, "donors", lambda t: t.rename(columns={"g": "dosage"}).assign(genotype=0))
    run = cli("solve", "ambient-eqtl", folder)
    assert run.status == 2 and run.out == "" and run.err.count("\n") == 1
    assert "'dosage', 'genotype' all fit 'g'" in run.err
    for name in ("cells", "empty_drops"):
        edit(folder, name, lambda t: t.rename(columns={"CXCL10": "GBP1"}))
    options = "--column", "g=dosage", "--set", "target=GBP1", "--set", "covariates=sex,age,bmi"
    assert json.loads(cli("solve", "ambient-eqtl", folder, *options).out)["answer"] == answer
    assert "role 'h'" in cli("solve", "ambient-eqtl", folder, *options, "--column", "h=age").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["solve", "ambient", "{}"], "no case 'ambient'"),
        (["solve", "ambient-eqtl", "{}/absent"], "not a folder"),
        (["solve", "ambient-eqtl", "{}/.."], "no file named 'cells'"),
        (["solve", "ambient-eqtl", "{}", "--set", "gene=A"], "no parameter 'gene'"),
        (["solve", "ambient-eqtl", "{}", "--set", "max_contamination=half"], "like 0.5"),
        (["solve", "ambient-eqtl", "{}", "--skip", "all"], "'subtract_ambient'"),
        (["simulate", "ambient-eqtl", "{}/data_files"], "already holds other files"),
        (["grade", "{}/data_files"], "no eval_config.json"),
    ],
)
def test_bad_input_exits_2(cli, folder, arguments, message):
    run = cli(*(argument.format(folder) for argument in arguments))
    assert run.status == 2 and message in run.err


def test_grade_takes_a_package_and_goes_on_after_an_error(cli, folder):
    assert cli("grade", folder).status == 0
    cli("simulate", "ambient-eqtl", folder.parent / "broken", "--seed", 1)
    (folder.parent / "broken" / "data_files" / "donors.csv.gz").unlink()
    run = cli("grade", folder.parents[1])
    assert run.status == 1 and "ERROR" in run.out and "1 of 2 passed" in run.out


def test_the_audit_keeps_users_text_as_text(cli, folder, tmp_path):
    label = "<script>$\\frac{$</script>"
    for name in ("cells", "empty_drops"):
        edit(folder, name, lambda t: t.rename(columns={"CXCL10": label}))
    options = (
        "--set",
        f"target={label}",
        "--report",
        tmp_path / "r.html",
        "--json",
        tmp_path / "r.json",
    )
    assert cli("solve", "ambient-eqtl", folder, *options, "--seed", 5).status == 0
    page, record = (tmp_path / "r.html").read_text(), json.loads((tmp_path / "r.json").read_text())
    assert "<script" not in page and "&lt;script&gt;" in page
    checksum = hashlib.sha256((folder / "data_files" / "cells.csv.gz").read_bytes()).hexdigest()
    assert record["provenance"]["inputs"]["cells.csv.gz"] == checksum
    assert record["provenance"]["seed"] == 5 and record["version"] == 1
    (tmp_path / "r.json").write_text(json.dumps(record | {"version": 2}))
    with pytest.raises(FileFormatError, match="upgrade"):
        gs.solvers.Solution.read_json(tmp_path / "r.json")


def test_demo_solves_every_case_and_links_its_report(cli, tmp_path):
    run = cli("demo", "--output", tmp_path)
    assert run.status == 0 and "10 of 10 passed" in run.out
    assert "simulated look-alikes" in (tmp_path / "index.html").read_text()
    for name in gs.solvers.cases():
        assert f'href="./{name}/report.html"' in (tmp_path / "index.html").read_text()
        assert (tmp_path / name / "report.html").exists()
        assert "Repairs" in cli("cases", name).out
