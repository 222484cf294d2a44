import datetime

import numpy as np
import pandas as pd
import pytest

from genestats.core import GenestatsError, GenestatsWarning
from genestats.genetics import find_date_symbols, read_hgnc, restore_date_symbols

COMPLETE_SET = (
    "hgnc_id\tsymbol\tstatus\talias_symbol\tprev_symbol\n"
    'HGNC:1\tAARS1\tApproved\t"CMT2N|SHARED|OLD"\tAARS\n'
    'HGNC:2\tSEPTIN2\tApproved\tSHARED\t"DIFF6|SEPT2|OLD"\n'
    "HGNC:3\tC1orf109\tApproved\tAARS1\t\n"
    "HGNC:4\tGONE\tEntry Withdrawn\t\t\n"
)
CUSTOM = (
    "HGNC ID\tApproved symbol\tStatus\tPrevious symbols\tAlias symbols\n"
    "HGNC:1\tAARS1\tApproved\tAARS\tCMT2N, SHARED, OLD\n"
    "HGNC:2\tSEPTIN2\tApproved\tDIFF6, SEPT2, OLD\tSHARED\n"
    "HGNC:3\tC1orf109\tApproved\t\tAARS1\n"
    "HGNC:4\tGONE\tSymbol Withdrawn\t\t\n"
)


@pytest.mark.parametrize("text", [COMPLETE_SET, CUSTOM], ids=["complete", "custom"])
def test_names_resolve_in_order_of_authority(text, tmp_path):
    (tmp_path / "hgnc.txt").write_text(text)
    expected = {
        "AARS1": ["AARS1", "ok"],
        " aars": ["AARS1", "previous"],
        "CMT2N": ["AARS1", "alias"],
        "OLD": ["SEPTIN2", "previous"],
        "SHARED": ["SHARED", "ambiguous"],
        "C1ORF109": ["C1orf109", "ok"],
        "2-Sep": ["SEPTIN2", "date"],
        "GONE": ["GONE", "unknown"],
    }
    result = read_hgnc(tmp_path / "hgnc.txt").resolve(expected)
    assert result.to_frame().to_numpy().tolist() == list(expected.values())
    assert result.findings.codes == [
        "date_symbols", "symbols_updated", "symbols_ambiguous", "symbols_unknown"
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("label", "gene"),
    [
        ("7-Sep", "SEPT7"),
        ("07-sep-24", "SEPT7"),
        ("Sep-07", "SEPT7"),
        ("07. Mrz", "MARCH7"),
        ("15-Sep", "SEP15"),
        ("2021-12-01 00:00:00", "DEC1"),
        (datetime.datetime(2020, 3, 5), "MARCH5"),
        ("9/2/2019", "SEPT2"),
        ("05.03.2019", "MARCH5"),
        ("45542", "SEPT7"),
    ],
)
def test_dates_are_restored(label, gene):
    result = restore_date_symbols(pd.Series(["TP53", label, "MYC"], index=[7, 8, 9]))
    assert result.symbols.to_dict() == {7: "TP53", 8: gene, 9: "MYC"}
    assert result.findings.get("date_symbols").action == "converted"


def test_clean_labels_are_left_alone():
    labels = ["SEPT7", "MARCH1", "7SK", "Oct-4", "MAR", "25-Dec", "1-Jan", "NKX2-5", "5S_rRNA"]
    result = restore_date_symbols(labels)
    assert result.symbols.tolist() == labels and not result.findings
    assert find_date_symbols(["7157", "45542", "4609"]) == {}


def test_a_date_that_fits_two_genes_is_not_guessed():
    with pytest.warns(GenestatsWarning, match="MARCH1 or MARC1"):
        assert restore_date_symbols(["1-Mar"]).status.tolist() == ["ambiguous"]
    hinted = restore_date_symbols(["1-Mar", "1-Mar"], hints=["MARC1_sg2", "MARCH1-1"])
    assert hinted.symbols.tolist() == ["MARC1", "MARCH1"]


def test_years_that_stand_for_the_number_and_mouse_spelling():
    labels = ["Trp53", "Myc", "2002-09-01", "2007-09-01", None]
    result = restore_date_symbols(labels)
    assert result.symbols.tolist()[2:4] == ["Sept2", "Sept7"]
    assert result.status.tolist() == ["ok", "ok", "date", "date", "unknown"]


def test_bad_input_is_named():
    with pytest.raises(GenestatsError, match="previous or alias"):
        read_hgnc(pd.DataFrame({"symbol": ["TP53"]}))
    with pytest.raises(GenestatsError, match="list of gene symbols"):
        restore_date_symbols("TP53")


def test_damaged_tables_raise_only_our_errors(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(60):
        data = bytearray(COMPLETE_SET.encode()[: rng.integers(1, 260)])
        for at in rng.integers(len(data), size=3):
            data[at] = rng.choice(list(b'\t\n"|, 1A'))
        (tmp_path / "hgnc.txt").write_bytes(data)
        try:
            assert len(read_hgnc(tmp_path / "hgnc.txt").resolve(["AARS", None]).symbols) == 2
        except GenestatsError as error:
            assert "hgnc.txt" in str(error)
