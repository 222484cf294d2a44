import io

import numpy as np
import pandas as pd
import pytest

from genestats import screens
from genestats.core import GenestatsError

TABLE = "sgRNA\tGene\tT0\tT1\n001\tTP53\t10\t20\n002\t2-Sep\t30\tNA\n003\tNTC\t50\t60\n"


@pytest.fixture
def write(tmp_path):
    def save(text, name="counts.txt"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace("\t", ";").replace("\n", "\r\n").replace("NA", ""),
        "A title\n\n" + TABLE.replace("sgRNA\tGene", "oligo\tlocus"),
        "T0,symbol,seq,guide,T1\n10,TP53,ACGT,001,20\n30,SEPT2,AAGT,002,\n50,NTC,TTGT,003,60.0\n",
        TABLE + "001\tTP53\t10\t20\n",
    ],
)
def test_tables_as_people_save_them(text, write):
    screen = screens.read_counts(write(text))
    assert screen.genes.to_dict() == {"001": "TP53", "002": "SEPT2", "003": "NTC"}
    np.testing.assert_array_equal(screen.counts, [[10, 20], [30, np.nan], [50, 60]])
    assert screen.is_control.tolist() == [False, False, True]
    assert {"missing_counts", "controls_inferred"} <= set(screen.findings.codes)


def test_shared_guides_are_kept_apart(write):
    assert screens.read_counts(write(TABLE + "001\tTP63\t10\t20\n")).genes.index[
        [0, 3]
    ].tolist() == ["001|TP53", "001|TP63"]
    pooled = screens.read_counts(write("id,gene,pool,T0\nc,NTC,A,5\nc,NTC,B,9\nx,MYC,B,7\n"))
    assert pooled.pools.to_dict() == {"c|A": "A", "c|B": "B", "x": "B"}


def test_samples_may_have_the_names_of_annotations():
    table = (
        screens.simulate(n_genes=20)
        .screen.to_frame()
        .rename(columns={"T0": "library", "T1_1": "end"})
    )
    screen = screens.read_counts(table)
    assert screen.pools is None and {"library", "end"} <= set(screen.counts)
    assert "end" not in screens.read_counts(table.assign(chr=1)).counts


def test_library_and_controls_from_elsewhere(write):
    library = write(
        "id,sequence,gene,sublibrary\n001,AC,A,p\n002,AG,B,p\n003,AT,,q\n", "library.csv"
    )
    screen = screens.read_counts(
        write("guide\tT0\n003\t1\n001\t2\n002\t3\n"), library=library, controls=["002"]
    )
    assert screen.pools.tolist() == ["q", "p", "p"] and screen.is_control.tolist() == [
        True,
        False,
        True,
    ]
    with pytest.raises(GenestatsError, match="lacks 1 guide.*'004'"):
        screens.read_counts(write("guide\tT0\n004\t1\n"), library=library)


def test_a_library_without_a_header(write):
    library = write(f"001,{'ACGT' * 5},MYC\n002,{'TTGA' * 5},KRAS\n", "library.csv")
    screen = screens.read_counts(write("guide\tT0\n001\t2\n002\t3\n"), library=library)
    assert screen.genes.to_dict() == {"001": "MYC", "002": "KRAS"}


def test_control_labels():
    controls = [
        "NTC",
        "non-targeting",
        "NonTargetingControlGuideForHuman_0001",
        "negative_control",
        "sgNTC3",
        "NT_12",
        "safe_harbor",
        "NO_SITE",
        "Luciferase",
    ]
    genes = [
        "NTRK1",
        "NT5C",
        "NT5E",
        "LUC7L",
        "GFPT1",
        "CTRL",
        "NEGR1",
        "SAFB",
        "NTS",
        "NTN1",
        "positive_control",
    ]
    found = screens.find_controls(controls + genes)
    assert found.tolist() == [True] * len(controls) + [False] * len(genes)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE + "001\tTP53\t11\t20\n", "guide ids repeat: '001'"),
        (TABLE.replace("\t20", "\t-20"), "row '001', column 'T1'.*negative"),
        (TABLE.replace("\t20", "\t2O"), "column 'T1', data row 1: '2O'"),
        (TABLE.replace("\t20", "\t1.200"), "thousands point"),
        (TABLE.partition("\n")[0], "a row for each guide"),
        ("g1\tMYC\t1\t2\ng2\tMYC\t3\t4\n", "no header"),
        ("sgRNA\tT0\tT1\na\t1\t2\n", "no column for 'gene'"),
        ("sgRNA\tGene\na\tMYC\n", "no column of counts"),
    ],
)
def test_bad_tables_are_named(text, cause, write):
    with pytest.raises(GenestatsError, match=cause):
        screens.read_counts(write(text))


def test_damaged_tables_raise_only_our_errors(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    text = screens.simulate(n_genes=6, n_controls=2, n_replicates=1).screen.to_frame().to_csv()
    for run in range(50):
        data = bytearray(text.encode()[: rng.integers(1, 2 * len(text))])
        for at in rng.integers(len(data), size=2):
            data[at] = rng.choice(list(b'\t\n",.-01A\xff'))
        (tmp_path / "file").write_bytes(data)
        try:
            if run % 3 == 0:
                screens.guide_growth(screens.read_time_course(tmp_path / "file"))
            screen = screens.read_counts(tmp_path / "file")
            screens.rank_genes(
                screen, control="T0", treatment="T1_1", method=("rra", "mageck")[run % 2]
            )
        except GenestatsError:
            refused += 1
    assert 0 < refused < 50


def test_the_command(cli, write, tmp_path):
    screen = screens.simulate(n_genes=100).screen
    path = write(
        screen.to_frame().replace({"Gene": {"GENE1": "=cmd()", "NTC": "inert"}}).to_csv(sep="\t")
    )
    files = {
        name: tmp_path / f"{name}.{'png' if name == 'plot' else 'tsv'}"
        for name in ("guides", "qc", "plot")
    }
    options = [word for name, file in files.items() for word in (f"--{name}", file)]
    controls = write("inert\n", "controls.txt")
    run = cli(
        "screen",
        "rank",
        path,
        "-c",
        "T0",
        "-t",
        "T1_1,T1_2",
        "-t",
        "T1_3",
        "--controls",
        controls,
        *options,
    )
    table = pd.read_csv(io.StringIO(run.out), sep="\t", index_col="gene")
    expected = screens.rank_genes(screen, control="T0", treatment=["T1_1", "T1_2", "T1_3"]).table
    np.testing.assert_allclose(table["depletion_pvalue"], expected["depletion_pvalue"])
    assert "'=cmd()" in table.index and all(file.stat().st_size for file in files.values())
    run = cli("screen", "rank", path, "-c", "day0", "-t", "T1_1")
    assert run.status == 2 and "no sample 'day0'" in run.err and not run.out
