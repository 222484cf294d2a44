"""A column that a case depends on never goes unrecognised in silence."""

import pandas as pd
import pytest

import genestats as gs


@pytest.mark.parametrize(
    ("case", "file", "column", "role"),
    [
        ("cis-mvmr", "disease_association", "se", "se"),
        ("wf-selection", "locus_A_timeseries", "seq_error", "error_rate"),
        ("carrier-risk", "assay_observations", "segmental_dup_score", "segmental_dup_score"),
        ("carrier-risk", "partner_roster", "intake_site", "site"),
    ],
)
def test_a_warning_names_the_role_and_naming_it_restores_the_answer(
    case, file, column, role, tmp_path
):
    answer = gs.solve(case, gs.solvers.simulate(case, tmp_path)).answer
    path = tmp_path / "data_files" / f"{file}.tsv.gz"
    table = pd.read_csv(path, sep="\t", dtype=str, na_filter=False)
    table.rename(columns={column: "zzz"}, errors="raise").to_csv(path, sep="\t", index=False)
    with pytest.warns(gs.GenestatsWarning, match=f"--column {role}=NAME"):
        gs.solve(case, tmp_path)
    assert gs.solve(case, tmp_path, columns={role: "zzz"}).answer == answer


def test_a_replicate_with_an_odd_name_is_not_lost_in_silence(data_dir, tmp_path):
    files = data_dir / "cases" / gs.solvers.cases()["hic-loop"] / "example-2" / "data_files"
    for name in ("bins_20kb", "contacts_20kb"):
        table = pd.read_csv(files / f"{name}.tsv.gz", sep="\t").rename(columns={"case_r2": "zzz"})
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    with pytest.warns(gs.GenestatsWarning, match="left out 'zzz', which look like counts"):
        gs.solve("hic-loop", tmp_path)
