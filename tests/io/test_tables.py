import bz2
import gzip
import os

import numpy as np
import pandas as pd
import pytest

from genestats.core import ColumnError, FileFormatError, GenestatsError, InputError
from genestats.io import Role, read_arrays, read_table, write_table

CLEAN = "sample,reads,beta,p\n007,1200,-0.5,1e-400\n7,30,1.25,0.05\nNA,4,2.5,1\n"
ROLES = Role("sample", "id"), Role("reads", "count"), Role("beta"), Role("p", "pvalue")
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "unicode minus": CLEAN.replace("-0.5", "\u22120.5"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Results, final\n\n" + CLEAN,
    "padded title": "Results,,,\n,,,\n" + CLEAN + ",,,\n",
    "comments": "## made today\n# by a tool\n#" + CLEAN,
    "footer": CLEAN + "Total,1234,,\n\nExported today\n",
    "header spelling": CLEAN.replace("sample,reads,beta,p", " Sample , READS,Beta ,P"),
    "repeated header": CLEAN.replace("\n7,", "\nsample,reads,beta,p\n7,"),
    "empty column": CLEAN.replace("\n", ",\n"),
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
}


def saved(folder, content, name="table.txt"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def assert_clean(table):
    frame = table.bind(*ROLES).frame
    assert frame["sample"].tolist() == ["007", "7", "NA"]
    assert frame["reads"].tolist() == [1200, 30, 4] and frame["beta"].tolist() == [-0.5, 1.25, 2.5]
    assert frame["neg_log10_p"].tolist() == pytest.approx([400, 1.30103, 0])


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it(way, tmp_path):
    assert_clean(read_table(saved(tmp_path, SAVED[way])))


def test_workbooks(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["Results"], [], *(line.split(",") for line in CLEAN.splitlines())]:
        book.active.append(row)
    book.save(tmp_path / "one.xlsx")
    assert_clean(read_table(tmp_path / "one.xlsx"))
    book.create_sheet("more").append([1, 2])
    book.save(tmp_path / "two.xlsx")
    assert_clean(read_table(tmp_path / "two.xlsx", sheet="Sheet"))
    with pytest.raises(FileFormatError, match="'Sheet', 'more'"):
        read_table(tmp_path / "two.xlsx")


def test_ids_stay_text_without_a_role(tmp_path):
    text = "a,gene_id,b,c,d\n007,1,595_596,1.10,Zo\xeb\n7,2,1_1,1.1,x\n".encode("cp1252")
    table = read_table(saved(tmp_path, text))
    assert table.frame.iloc[0].tolist() == ["007", "1", "595_596", 1.1, "Zo\xeb"]
    assert table.text("c").tolist() == ["1.10", "1.1"] and "encoding" in table.findings


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "truncated"),
        (CLEAN[:-8], "line 4: 2 cells under 4 columns; the file may be cut off"),
        (CLEAN.replace("1.25", "1,25"), "line 3: 5 cells"),
        (CLEAN.replace("beta", "p"), "repeats the column 'p'"),
        (CLEAN.replace("\n7", '\n"7'), "unclosed quote"),
        ("a\tb\nx\t1,234\ny\t5\n", "decimal mark or a thousands"),
        ("a;b\nx;9.000\ny;5\n", "'9.000' may have a decimal mark"),
        (CLEAN.replace("30", "3o"), "'reads', data row 2: '3o' is not a number"),
        (CLEAN.replace("30", "0.3"), "not a whole number"),
        (CLEAN.replace("007", "7"), "'sample' repeat: '7'"),
        (b"\x89PNG\0\0\x01", "not a text file"),
    ],
)
def test_bad_files_name_the_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, content)).bind(*ROLES)


def test_fuzzed_files_raise_only_our_errors(tmp_path):
    rng, read = np.random.default_rng(0), 0
    texts = [text.encode() for text in SAVED.values() if isinstance(text, str)]
    for _ in range(600):
        data = bytearray(texts[rng.integers(len(texts))])
        for at in rng.integers(len(data) // 2, size=rng.integers(1, 4)) * 2:
            data[at : at + rng.integers(8)] = rng.choice(list(b",;\t\n\"#'.e-9 \0\xff"), 2).tolist()
        try:
            read += len(read_table(saved(tmp_path, bytes(data))).bind(*ROLES).frame) > 0
        except GenestatsError:
            continue
    assert 0 < read < 600


def test_roles_bind_by_name_then_synonym_then_content():
    frame = pd.DataFrame({"Donor": "a", "subject": "b", "GC content (mean)": 0.4, "x": [1, 2]})
    roles = (
        Role("donor", "text", ["subject"]),
        Role("gc", "fraction", ["gc_content"]),
        Role("g", "count", content=lambda values: values.isin([0, 1, 2]).all()),
    )
    table = read_table(frame).bind(*roles)
    assert table.frame.iloc[1].to_dict() == {"donor": "a", "subject": "b", "gc": 0.4, "g": 2}
    assert [f.evidence["basis"] for f in table.findings] == ["similar name", "content"]
    with pytest.raises(ColumnError, match="'x', 'y' all fit 'g'.*--column g=NAME"):
        read_table(frame.assign(y=0)).bind(*roles)
    settled = read_table(frame.assign(y=0)).bind(*roles, columns={"g": "y", "donor": "subject"})
    assert settled.frame.loc[0, ["donor", "g"]].tolist() == ["b", 0]


@pytest.mark.parametrize("name", ["out.tsv", "out.csv.gz", "out.xlsx"])
def test_written_text_stays_text(name, tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-x", "'=y", "+", "a,b"]
    if name.endswith("xlsx"):
        openpyxl = pytest.importorskip("openpyxl")
    write_table(pd.DataFrame({"=name": cells, "beta": -0.5}), tmp_path / name)
    if name.endswith("xlsx"):
        assert {c.data_type for c in openpyxl.load_workbook(tmp_path / name).active["A"]} == {"s"}
    else:
        raw = pd.read_csv(tmp_path / name, sep="," if "csv" in name else "\t")
        assert raw["'=name"].tolist()[:3] == ["'=1+1", "'@SUM(A1)", "'-x"]
    back = read_table(tmp_path / name).frame
    assert back["=name"].tolist() == cells and (back["beta"] == -0.5).all()
    assert os.listdir(tmp_path) == [name]


def test_archives_give_labels_but_run_no_pickle(tmp_path):
    np.savez(tmp_path / "a.npz", ids=np.array(["x", "y"], object), codes=np.array([b"z"]))
    assert {k: v.tolist() for k, v in read_arrays(tmp_path / "a.npz").items()} == {
        "ids": ["x", "y"],
        "codes": ["z"],
    }
    np.savez(tmp_path / "b.npz", ids=np.array([len], object))
    with pytest.raises(FileFormatError, match="pickled builtins.len"):
        read_arrays(tmp_path / "b.npz")
