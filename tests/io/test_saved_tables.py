"""Tables as people save them, and whatever we write read back."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import genestats as gs
from genestats.core import FileFormatError, GenestatsError


def saved(folder, text, name="table.txt"):
    (folder / name).write_text(text)
    return folder / name


def _zipped(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as handle:
        handle.writestr("table.csv", data)
        handle.writestr("__MACOSX/._table.csv", b"\0")
    return archive.getvalue()


def _resaved(text, **dialect):
    out = io.StringIO(newline="")
    csv.writer(out, **dialect).writerows(csv.reader(io.StringIO(text, newline="")))
    return out.getvalue()


WAYS = {
    "windows line ends": lambda text: _resaved(text).encode(),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "unicode text": lambda text: _resaved(text, delimiter="\t").encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "semicolons": lambda text: _resaved(text, delimiter=";").encode(),
    "all quoted": lambda text: _resaved(text, quoting=csv.QUOTE_ALL).encode(),
    "a title": lambda text: f"Supplementary table 3\n\n{text}\n\n".encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "fast bzip2": lambda text: bz2.compress(text.encode(), 2),
    "xz": lambda text: lzma.compress(text.encode()),
    "zip": _zipped,
}
LABELS = ["007", "7", "NA", "1e5", "=A1", "-x", "Zoë", 'a "b"', "a,b", "a;b", "MARCH1", "a b"]
ROWS = st.lists(
    st.tuples(
        st.sampled_from(LABELS),
        st.floats(allow_subnormal=False),
        st.integers(-(10**12), 10**12),
    ),
    min_size=1,
    max_size=8,
    unique_by=lambda row: row[0],
)


def assert_reads_back(path, frame):
    roles = gs.io.Role("sample", "id"), gs.io.Role("count", "number")
    table = gs.io.read_table(path)
    assert table.bind(*roles).frame["sample"].tolist() == frame["sample"].tolist()
    np.testing.assert_allclose(table.numbers("value"), frame["value"], rtol=1e-15)
    np.testing.assert_array_equal(table.numbers("count"), frame["count"])


@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=10)
@given(rows=ROWS)
@example(rows=[("a;b", 0.5, 1)])
def test_our_table_saved_again_reads_back_equal(tmp_path_factory, way, rows):
    path = tmp_path_factory.mktemp("again") / "table.csv"
    frame = pd.DataFrame(rows, columns=["sample", "value", "count"])
    gs.io.write_table(frame, path)
    path.write_bytes(WAYS[way](path.read_text(encoding="utf-8")))
    assert_reads_back(path, frame)


@pytest.mark.parametrize("suffix", ["tsv", "csv.gz", "tsv.bz2", "parquet", "xlsx"])
def test_each_format_that_we_write_reads_back(tmp_path, suffix):
    if suffix == "xlsx":
        pytest.importorskip("openpyxl")
    values = np.resize([-np.inf, 0.125, np.nan, np.inf, 3.0], len(LABELS))
    frame = pd.DataFrame({"sample": LABELS, "value": values, "count": range(len(LABELS))})
    gs.io.write_table(frame, tmp_path / f"table.{suffix}")
    assert_reads_back(tmp_path / f"table.{suffix}", frame)


def test_a_line_break_in_a_label_cannot_start_a_formula(tmp_path):
    gs.io.write_table(pd.DataFrame({"note": ["x\r@SUM(A1)"], "k": [1]}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as handle:
        assert list(csv.reader(handle)) == [["note", "k"], ["x\r@SUM(A1)", "1"]]


@pytest.mark.parametrize("row", ["b 2", "b 2 3 4"])
def test_a_row_of_another_length_is_an_error_with_its_line(tmp_path, row):
    with pytest.raises(FileFormatError, match=r"(?i)line 3\b"):
        gs.io.read_table(saved(tmp_path, f"id x y\na 1 5\n{row}\nc 3 7\nd 4 8\n"))


def test_short_rows_are_padded_on_request(tmp_path):
    path = saved(tmp_path, "id,x,y\na,1,5\nb,2\nc,3,7\n")
    np.testing.assert_array_equal(
        gs.io.read_table(path, short_rows="pad").numbers("y"), [5, np.nan, 7]
    )


def test_row_names_from_r_keep_their_first_row(tmp_path):
    table = gs.io.read_table(saved(tmp_path, '"dose"\n"m1" 5\n"m2" 10\n"m3" 20\n'))
    assert table.numbers("dose").tolist() == [5, 10, 20]


def test_a_last_column_without_a_name_is_named_as_the_fault(tmp_path):
    rows = "".join(f"rs{k}\tC\tT\t0.{k}\t0.01\t{900 + k}\n" for k in (4, 5, 6))
    with pytest.raises(FileFormatError, match="5 names over 6 columns"):
        gs.genetics.read_sumstats(saved(tmp_path, f"SNP\tEA\tOA\tbeta\tse\n{rows}"))


def test_a_header_with_spaces_over_rows_with_tabs(tmp_path):
    table = gs.io.read_table(saved(tmp_path, "id x y\na\t1\t5\nb\t2\t6\nc\t3\t7\n"))
    assert table.numbers("y").tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("last", "kept"), [("Sum,5,1", True), ("Sum,12,9", False), ("Mean,4,3", False)]
)
def test_a_summary_row_is_known_by_its_numbers(tmp_path, last, kept):
    path = saved(tmp_path, f"id,x,y\nAda,2,4\nBo,3,2\nCy,7,3\n{last}\n")
    assert len(gs.io.read_table(path).frame) == 3 + kept


def test_encoding_overrules_the_guess(tmp_path):
    (tmp_path / "t.csv").write_bytes("id,x\nŁódź,1\n".encode("cp1250"))
    assert gs.io.read_table(tmp_path / "t.csv", encoding="cp1250").frame["id"].item() == "Łódź"


def test_a_cut_archive_is_named(tmp_path):
    data = gzip.compress("".join(f"s{k},{k}\n" for k in range(5_000)).encode())
    (tmp_path / "t.csv.gz").write_bytes(data[: len(data) // 2])
    with pytest.raises(GenestatsError, match=r"t\.csv\.gz is truncated"):
        gs.io.read_table(tmp_path / "t.csv.gz")


def test_a_command_does_not_write_over_its_input(cli, tmp_path):
    path = saved(tmp_path, text := "gene,prior,detection_rate\nCFTR,0.04,0.9\n", "genes.csv")
    run = cli("carrier", "risk", path, "--output", path)
    assert (run.status, path.read_text()) == (2, text) and "genes.csv" in run.err


def test_a_wide_table_gets_the_types_of_its_columns_alone(tmp_path):
    kinds = [["1", "2"], ["1.0", "2"], ["", "3"], ["1e3", "4"], ["007", "7"], ["a", "1"]]
    columns = [kinds[at % (4 if at < 100 else 6)] for at in range(150)]
    rows = [[f"c{at}" for at in range(150)], *zip(*columns, strict=True)]
    wide, narrow = (
        gs.io.read_table(saved(tmp_path, "".join(",".join(row[span]) + "\n" for row in rows))).frame
        for span in (slice(None), slice(90, 110))
    )
    pd.testing.assert_frame_equal(wide.iloc[:, 90:110], narrow)
