"""What the two solvers do beyond the checks that all solvers share."""

import pandas as pd
import pytest

import genestats as gs


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    cases = ("tumor-board", "nested-inversion")
    return {
        case: gs.solvers.simulate(case, tmp_path_factory.mktemp(case), seed=2) for case in cases
    }


def edited(folder, target, **edits):
    for path in (folder / "data_files").iterdir():
        stem = path.name.partition(".")[0]
        table = pd.read_csv(path, sep="\t")
        edits.get(stem, lambda t: t)(table).to_csv(target / f"{stem}.csv", index=False)
    return target


def test_the_flow_table_accounts_for_every_patient(folders):
    folder = folders["tumor-board"]
    flow = gs.solve("tumor-board", folder).decisions[1].table
    n = len(pd.read_csv(folder / "data_files" / "clinical_registry.tsv.gz", sep="\t"))
    assert (n - flow["removed"].cumsum() == flow["remaining"]).all()
    strict = gs.solve("tumor-board", folder, thresholds=("ccf>=0.9",)).decisions[1].table
    assert strict["remaining"].iloc[-1] < flow["remaining"].iloc[-1]


def test_the_task_parameters_change_the_answer(folders):
    usual = gs.solve("tumor-board", folders["tumor-board"]).answer
    free = gs.solve("tumor-board", folders["tumor-board"], toxicity_weight=0, covariates=("age",))
    assert free.answer["net_clinical_utility_pp"] == free.answer["benefit_rd_pp"]
    assert free.answer["benefit_rd_pp"] != usual["benefit_rd_pp"]


def test_purity_as_a_percentage_and_an_unknown_drug_are_named(folders, tmp_path):
    def percent(table):
        purity = table.filter(like="purity")
        return table.assign(**purity * 100)

    with pytest.raises(gs.GenestatsError, match="looks like a percentage"):
        gs.solve(
            "tumor-board", edited(folders["tumor-board"], tmp_path, tumor_assay_metrics=percent)
        )
    with pytest.raises(gs.GenestatsError, match="--set drug=LABEL"):
        gs.solve("tumor-board", folders["tumor-board"], drug="aspirin")


def test_expression_with_a_column_for_each_gene(folders, tmp_path):
    def wide(table):
        clean = table[table.groupby("gene_id")["multimapper_fraction"].transform("mean") < 0.2]
        genes = clean.pivot(index="sample_id", columns="gene_id", values="log_expr")
        first = clean.sort_values("gene_id").drop_duplicates("sample_id")
        return first.drop(columns=["gene_id", "log_expr"]).join(genes, on="sample_id")

    folder = edited(folders["nested-inversion"], tmp_path, expression_panel=wide)
    solution = gs.solve("nested-inversion", folder)
    assert gs.solvers.grade(solution, folders["nested-inversion"] / "eval_config.json").passed
