"""``genestats hic``, and the solver's options."""

import io

import numpy as np
import pandas as pd
import pytest

import genestats as gs
from genestats import hic

CONTACTS = hic.simulate(
    80,
    replicates={"wt": 2, "ko": 2},
    loops=[(20, 45, {"wt": 10})],
    blocks=[(50, 51, 55, 75, {"ko": 4})],
    low_mappability=[5],
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hic")
    CONTACTS.bins.to_csv(folder / "bins.csv", index=False)
    for name in CONTACTS.conditions.index:
        matrix = np.triu(CONTACTS.select(name).matrix().toarray())
        i, j = np.nonzero(matrix)
        table = pd.DataFrame({"bin1": i, "bin2": j, "count": matrix[i, j]})
        table.to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    rows = [
        "1\t200000\t210000\t1\t450000\t460000\t=loop",
        "1\t50000\t60000\t1\t300000\t310000\tlow",
    ]
    (folder / "pixels.bedpe").write_text("\n".join(rows) + "\n")
    return folder


def arguments(folder):
    return [*sorted(folder.glob("*.tsv")), "--bins", folder / "bins.csv"]


def test_enrichment_masks_artefacts_and_writes_bedpe(cli, folder):
    run = cli("hic", "enrichment", *arguments(folder), "--pixels", folder / "pixels.bedpe")
    table = pd.read_csv(io.StringIO(run.out), sep="\t", na_values=".")
    assert " ".join(table.columns[:11]) == (
        "#chrom1 start1 end1 chrom2 start2 end2 name score strand1 strand2 condition"
    )
    assert table["status"].tolist() == ["ok", "ok", "masked_bin", "masked_bin"]
    assert table["lower"][1] < np.log2(10) < table["upper"][1]
    assert table["name"][0] == "'=loop"
    assert "in ko only" in run.err
    assert "in a masked bin" in run.err


def test_loops_feed_the_comparison(cli, folder, tmp_path):
    calls, picture = tmp_path / "loops.bedpe", tmp_path / "difference.png"
    assert cli("hic", "loops", *arguments(folder), "-o", calls).status == 0
    named = [f"{path.name[0]}={path}" for path in sorted(folder.glob("*.tsv"))]
    options = ["--pixels", calls, "--compare", "w", "k", "--background", "donut", "--plot", picture]
    run = cli("hic", "enrichment", *named, "--bins", folder / "bins.csv", "--no-mask", *options)
    (row,) = pd.read_csv(io.StringIO(run.out), sep="\t").itertuples()
    assert (row.start1, row.start2) == (200_000, 450_000)
    assert row.estimate == pytest.approx(row.case_strength - row.control_strength)
    assert row.lower > 2
    assert picture.exists()


def test_bad_input_is_one_line(cli, folder):
    run = cli("hic", "loops", *arguments(folder), "--resolution", 5000)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert "no resolution of 5,000 bp" in run.err


def test_the_solver_takes_another_pixel_and_other_choices(tmp_path):
    folder = gs.solvers.simulate("hic-loop", tmp_path, seed=0)
    usual = gs.solve("hic-loop", folder).answer
    assert gs.solve("hic-loop", folder, bin1=17, bin2=8).answer == usual
    for option in ({"resolution_kb": 40, "bin1": 4, "bin2": 8}, {"sites_term": "log_sites"}):
        assert gs.solve("hic-loop", folder, **option).answer != usual
    with pytest.raises(gs.GenestatsError, match="No pixel lies on the map"):
        gs.solve("hic-loop", folder, bin2=99)
