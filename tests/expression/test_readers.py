import csv
import gzip
import io
import random

import numpy as np
import pandas as pd
import pytest

from genestats import expression
from genestats.core import FileFormatError, GenestatsError, GenestatsWarning, InputError
from genestats.expression.read.characteristics import sample_tables
from tests.expression.files import DATASET, FAMILY, MATRIX, PLATFORM, sample, write


def test_characteristics_are_read_by_key(tmp_path):
    cohort = expression.read_series_matrix(write(tmp_path, MATRIX))
    assert cohort.characteristics.astype(object).where(lambda f: f.notna(), None).to_dict(
        "list"
    ) == {
        "Age": [61, None, 47],
        "sex": ["male", "female", None],
        "status": ["Case", "Case", "control"],
    }
    assert list(cohort.expression) == ["007", "7", "NA"]
    np.testing.assert_equal(cohort.expression.loc["GSM2"].to_numpy(), [2.25, np.nan, 8])
    assert (cohort.name, cohort.platform, cohort.column("title")["GSM3"]) == (
        "GSE1",
        "GPL1",
        "three",
    )
    assert cohort.findings.get("units_removed").evidence == {"units": {"Age": "years"}}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["age: 61; sex: M"], {"age": 61, "sex": "male"}),
        (["drug: a", "drug: b"], {"drug": "a", "drug_2": "b"}),
        (["note: stiff, sore"], {"note": "stiff, sore"}),
        (["time: 12:30"], {"time": "12:30"}),
        (["bmi:23,5"], {"bmi": 23.5}),
        (["patient id: 12", "code: 007"], {"patient id": "12", "code": "007"}),
        (["treatment: none"], {"treatment": "none"}),
        (["liver"], {"characteristics_ch1": "liver"}),
    ],
)
def test_forms_of_a_characteristic(cells, expected):
    assert sample_tables({"a": {"characteristics_ch1": cells}})[0].iloc[0].to_dict() == expected


@pytest.mark.parametrize("values", [["2 days", "3 weeks"], ["2", "2a"], ["AA", "Aa"], ["+", "-"]])
def test_values_that_must_stay_as_they_are(values):
    samples = {value: {"characteristics_ch1": [f"x: {value}"]} for value in values}
    assert sample_tables(samples)[0]["x"].tolist() == values


def through_a_spreadsheet(text, separator):
    rows, out = list(csv.reader(io.StringIO(text), delimiter="\t")), io.StringIO()
    csv.writer(out, delimiter=separator).writerows(row + [""] * (6 - len(row)) for row in rows)
    return out.getvalue()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (MATRIX.replace("\n", "\r\n"), "utf-8-sig"),
        (MATRIX, "utf-16"),
        (MATRIX.replace('"two"', '"two\r\n\tlines\n!"').replace("A study", "A\rstudy"), "utf-8"),
        (MATRIX.replace('"two"', '"5" tall"'), "utf-8"),
        (MATRIX.replace("A study", "Étude"), "latin-1"),
        (through_a_spreadsheet(MATRIX, "\t"), "utf-8"),
        (through_a_spreadsheet(MATRIX, ","), "utf-8"),
        (through_a_spreadsheet(MATRIX.replace(".5", ",5").replace(".25", ",25"), ";"), "cp1252"),
    ],
    ids=["windows", "utf16", "breaks", "quote", "latin1", "padded", "csv", "semicolons"],
)
def test_files_as_people_save_them(tmp_path, text, encoding):
    clean = expression.read_series_matrix(write(tmp_path, MATRIX))
    cohort = expression.read_series_matrix(write(tmp_path, text, encoding=encoding))
    pd.testing.assert_frame_equal(cohort.to_frame(), clean.to_frame())
    assert (cohort.name, cohort.platform) == ("GSE1", "GPL1")
    assert ("encoding" in cohort.findings) == (encoding == "latin-1")


def test_a_series_without_a_table(tmp_path):
    path = write(tmp_path, MATRIX[: MATRIX.index('"007"')] + "!series_matrix_table_end\n")
    with pytest.raises(FileFormatError, match="no expression table.*GSE1_counts.csv.gz"):
        expression.read_series_matrix(path)
    assert expression.read_series_matrix(path, metadata_only=True).to_frame().shape == (3, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MATRIX[:-30], "truncated: it ends before !series_matrix_table_end"),
        (MATRIX[:200], "truncated: it ends before !series_matrix_table_begin"),
        (MATRIX.replace("\t2.25", ""), "too few cells"),
        (MATRIX.replace("\t2.25", "\t1\t2"), "more values"),
        (MATRIX.replace("2.25", "high"), "'high', for probe '007' of sample 'GSM2'"),
        (MATRIX.replace('"7"', '"007"'), "probes repeat"),
        (MATRIX.replace('"GSM3"\n"007"', '"GSM4"\n"007"'), "not in both"),
        ("<html>404</html>", "not a GEO series matrix"),
        (FAMILY, "read_soft"),
    ],
    ids=range(9),
)
def test_damaged_series_matrices(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        expression.read_series_matrix(write(tmp_path, text))


def test_lost_rows_are_reported(tmp_path):
    with pytest.warns(GenestatsWarning, match="declares 3 probes"):
        expression.read_series_matrix(write(tmp_path, MATRIX.replace('"NA"\t7\t8\t\n', "")))


@pytest.mark.parametrize(
    ("read", "text"),
    [("read_series_matrix", MATRIX), ("read_soft", FAMILY)],
    ids=["matrix", "soft"],
)
def test_a_truncated_download(tmp_path, read, text):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(text.encode())[:-40])
    with pytest.raises(FileFormatError, match="truncated or damaged"):
        getattr(expression, read)(tmp_path / "cut.gz")


def test_a_soft_family(tmp_path):
    path = write(tmp_path, FAMILY)
    cohort = expression.read_soft(path)
    np.testing.assert_equal(cohort.expression.to_numpy(), [[1.5, 4], [np.nan, 5]])
    assert cohort.column("age").tolist() == [61, 47]
    assert list(expression.map_probes(cohort, path).expression) == ["SEPT2", "TP53"]
    with pytest.raises(FileFormatError, match="ends before the samples 'GSM2'"):
        expression.read_soft(write(tmp_path, FAMILY[: FAMILY.index("^SAMPLE = GSM2")]))
    with pytest.raises(FileFormatError, match="ends before the end of its table"):
        expression.read_soft(write(tmp_path, FAMILY[:-25]))
    with pytest.raises(FileFormatError, match="no expression table"):
        expression.read_soft(write(tmp_path, sample("GSM1", "GPL1", 3, {})))


def test_a_family_with_two_platforms(tmp_path):
    text = PLATFORM.replace("GPL1", "GPL2").replace("007", "x") + FAMILY
    path = write(tmp_path, text + sample("GSM3", "GPL2", 5, {"x": 9}))
    for read in (expression.read_soft, expression.read_platform):
        with pytest.raises(InputError, match="pick one with platform="):
            read(path)
    genes = expression.map_probes(expression.read_soft(path, platform="GPL2"), path)
    assert genes.expression.to_dict() == {"TP53": {"GSM3": 9}}


def test_a_curated_data_set(tmp_path):
    path = write(tmp_path, DATASET)
    cohort = expression.map_probes(expression.read_soft(path), path)
    assert cohort.column("disease state").tolist() == ["asthma", "control", "asthma"]
    np.testing.assert_equal(cohort.expression["TP53"].to_numpy(), [1, 2, np.nan])


TCGA = """Hybridization REF\tTCGA-AB-0001-01A-11R\tTCGA.AB.0001.11A\tTCGA-AB-0002-06
gene_id\tcount\tcount\tcount
?|1\t1\t1\t1
TP53|7157\t2\tNA\t4
TP53|7158\t4\t5\t6
2-Sep\t7\t8\t9
"""
CLINICAL = """uuid\tbarcode\tage\tgender
u1\ttcga-ab-0002\t[Not Available]\tFEMALE
u2\tTCGA-AB-0001\t61\tMALE
"""


def test_tcga_tables(tmp_path):
    cohort = expression.read_tcga(write(tmp_path, TCGA), write(tmp_path, CLINICAL, "clinical.tsv"))
    assert cohort.expression.to_dict("list") == {"TP53": [3, 5, 5], "SEPT2": [7, 8, 9]}
    assert cohort.column("tumour").tolist() == [1, 0, 1]
    assert cohort.column("gender").tolist() == ["male", "male", "female"]
    np.testing.assert_equal(cohort.column("age").to_numpy(), [61, 61, np.nan])
    assert {"repeated_patients", "repeated_genes", "unnamed_genes"} <= {*cohort.findings.codes}


def test_tcga_clinical_rows_by_sample():
    table = pd.DataFrame({"sample": ["A"], "TCGA-AB-0001-01": [1], "TCGA-AB-0001-11": [2]})
    clinical = pd.DataFrame(
        {"_PATIENT": "TCGA-AB-0001", "sampleID": table.columns[:0:-1], "site": ["far", "near"]}
    )
    assert expression.read_tcga(table, clinical).column("site").tolist() == ["near", "far"]
    with pytest.raises(InputError, match="samples repeat"):
        expression.read_tcga(table, clinical, columns={"sample": "_PATIENT"})
    with pytest.raises(InputError, match="belong together"):
        expression.read_tcga(table, clinical[["site"]])
    with pytest.raises(InputError, match="samples as rows"):
        expression.read_tcga(clinical)
    assert list(expression.read_tcga(table.iloc[:, ::-1]).expression) == ["A"]
    with pytest.raises(InputError, match="needs a column of genes"):
        expression.read_tcga(table.drop(columns="sample"))


@pytest.mark.parametrize(
    ("read", "text"),
    [
        ("read_series_matrix", MATRIX),
        ("read_soft", FAMILY),
        ("read_soft", DATASET),
        ("read_platform", PLATFORM),
        ("read_tcga", TCGA),
    ],
    ids=["matrix", "family", "dataset", "platform", "tcga"],
)
def test_fuzzed_files_raise_only_our_errors(tmp_path, read, text, rounds=80):
    rng, outcomes = random.Random(0), set()
    pieces = [
        "",
        "",
        "\t",
        "\n",
        '"',
        "!",
        "^",
        "=",
        ":",
        ",",
        ";",
        "inf",
        "\r",
        "é",
        "\0",
        "1e999",
    ]
    for _ in range(rounds):
        damaged = text
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(damaged) + 1)
            damaged = damaged[:at] + rng.choice(pieces) + damaged[at + rng.choice([0, 1, 5, 40]) :]
        try:
            getattr(expression, read)(write(tmp_path, damaged))
            outcomes.add("read")
        except GenestatsError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
