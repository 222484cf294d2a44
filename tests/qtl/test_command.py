import io

import numpy as np
import pandas as pd
import pytest

import genestats as gs
from benchmarks.peers.qtl import export
from genestats import qtl


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("cross"), np.random.default_rng(0)
    simulated = qtl.simulate("riself4", n=150, n_markers=120, n_chromosomes=2)
    batch = simulated.genetic_value("m2_030", [0, 1, 2, 2])
    y = simulated.genetic_value("m1_020", [0, 0, 2, 0]) + 3 * (batch == 1) + rng.normal(size=150)
    traits = pd.DataFrame({"=y": y, "batch": batch})
    export(qtl.flip_markers(simulated.cross, "m1_021"), folder, traits)
    return folder


def test_a_scan_from_a_control_file_or_plain_tables(cli, folder, tmp_path):
    options = ["--factor", "batch", "--repair", "--n-permutations", 99]
    outputs = ["--lod", tmp_path / "lod.tsv", "--plot", tmp_path / "lod.png"]
    run = cli("qtl", "scan", folder / "cross.json", *options, *outputs)
    peaks = pd.read_csv(io.StringIO(run.out), sep="\t")
    assert peaks[["trait", "chrom", "pvalue"]].to_numpy().tolist() == [["'=y", 1, 0.01]]
    assert peaks["bayes_lower_cm"][0] <= 100 * 20 / 59 <= peaks["bayes_upper_cm"][0] + 1e-9
    assert "Recoded 1 marker" in run.err and "once 'batch' is a covariate" in run.err
    assert len(gs.io.read_table(tmp_path / "lod.tsv").frame) == 120
    assert (tmp_path / "lod.png").stat().st_size > 5000
    tables = ["--map", folder / "gmap.csv", "--founders", folder / "founder_geno.csv"]
    tables += ["--phenotypes", folder / "pheno.csv", "--design", "riself4", "--low-memory"]
    assert cli("qtl", "scan", folder / "geno.csv", *tables, *options).out == run.out


def test_no_peak_leaves_the_header(cli, folder):
    run = cli("qtl", "scan", folder / "cross.json", "--threshold", 9999, "--kinship", "none")
    assert (
        run.status == 0
        and run.out.count("\n") == 1
        and run.out.endswith("pvalue\tlower_cm\tupper_cm\n")
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--trait", "height"], "no column 'height'"),
        (["--design", "f2"], "give --map"),
        (["--threshold", 3, "--strata", "batch"], "give one"),
    ],
)
def test_mistakes_exit_with_one_line(cli, folder, options, message):
    run = cli("qtl", "scan", folder / "cross.json", *options)
    assert run.status == 2 and message in run.err and not run.out
