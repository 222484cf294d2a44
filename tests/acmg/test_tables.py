import io
import json

import pandas as pd
import pytest

from genestats import acmg
from genestats.core import ColumnError, GenestatsWarning, InputError

EXPORT = pd.DataFrame(
    {
        "#Variation": ["=1+1", "b", "c", "d"],
        "Applied Evidence Codes (Not Met)": ["BA1", "PVS1", "PS3", "PM1"],
        "Applied Evidence Codes (Met)": ["PVS1, PM3_Very Strong", "BS1, PP3", None, "PM9"],
        "Assertion": ["Pathogenic", "Uncertain Significance", "VUS", "Risk allele"],
        "Retracted": [False, True, False, False],
        "status": ["old"] * 4,
    }
)


def test_a_bad_row_spoils_no_other(ax):
    with pytest.warns(GenestatsWarning, match="data row 4: Unknown evidence code 'PM9'"):
        result = acmg.classify_table(EXPORT)
    frame = result.to_frame()
    assert frame["status"].tolist() == ["ok", "ok", "no_codes", "invalid"]
    assert frame["classification"][:3].tolist() == ["P", "LB", "VUS"]
    assert frame.loc[3, ["classification", "points", "posterior"]].isna().all()
    assert frame["status_input"].eq("old").all()
    assert result.findings.get("agreement").evidence == {"n": 2, "n_agree": 1}
    assert {"retracted", "unknown_assertions", "conflicting_evidence"} <= {*result.findings.codes}
    assert result.confusion().loc["VUS", "LB"] == 1
    assert sum(bar.get_height() for bar in result.plot(ax).patches) == 3


def test_unmet_codes_are_never_taken_for_met_ones():
    with pytest.raises(ColumnError, match="no column for 'codes'"):
        acmg.classify_table(EXPORT.drop(columns="Applied Evidence Codes (Met)"))


def test_tables_with_nothing_to_classify():
    with pytest.raises(InputError, match="no variants"):
        acmg.classify_table(EXPORT[:0])
    with pytest.raises(InputError, match="Unknown evidence code"):
        acmg.classify_table(EXPORT[3:])


def test_agreement_with_the_expert_panels(reference):
    expected = json.loads((reference / "acmg" / "expected.json").read_text())["erepo"]
    table = acmg.read_evidence_repository(reference / "acmg" / "erepo.tsv.gz")
    assert len(table.frame) == expected["n_rows"]
    plain = acmg.classify_table(table, stand_alone_decides=False)
    peer = expected["agreement_with_expert"]["scout_points_class"]
    assert plain.confusion().to_dict("index") == peer["confusion_expert_by_peer"]
    assert "(94.6%)" in plain.findings.get("agreement").message
    default = acmg.classify_table(table)
    assert default.findings.get("agreement").evidence == {"n": 6646, "n_agree": 6283}
    assert (default.table["classification"] != plain.table["classification"]).sum() == 8


def test_command_with_codes(cli, tmp_path):
    run = cli("acmg", "classify", "pvs1", "PM3_Very", "Strong", "--plot", tmp_path / "a.png")
    row = pd.read_csv(io.StringIO(run.out), sep="\t").iloc[0]
    assert (row["codes"], row["classification"], row["points"]) == ("PVS1, PM3_VeryStrong", "P", 16)
    assert (tmp_path / "a.png").exists()
    assert "LP(i)" in cli("acmg", "classify", "PVS1,PM2", "--rules", "acmg2015").out


def test_command_with_an_export(cli, tmp_path):
    EXPORT.to_csv(tmp_path / "export.csv", sep=";", index=False)
    run = cli("acmg", "classify", tmp_path / "export.csv")
    frame = pd.read_csv(io.StringIO(run.out), sep="\t")
    assert frame["points"][:3].tolist() == [16, -3, 0]
    assert frame["variant_id"][0] == "'=1+1"
    assert "Left 1 variant unclassified" in run.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["PM9"], "Unknown evidence code"),
        (["PM2", "PM2"], "is repeated"),
        (["absent.tsv"], "does not exist"),
        (["absent.tsv", "PM2"], "one table"),
        (["PM2", "--column", "codes=x"], "these are codes"),
    ],
)
def test_command_with_bad_input(cli, arguments, message):
    run = cli("acmg", "classify", *arguments)
    assert (run.status, run.out) == (2, "")
    assert message in run.err
