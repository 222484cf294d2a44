import json

import pandas as pd
import pytest

import genestats as gs
from genestats.core import InputError


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    folder = gs.solvers.simulate("wf-selection", tmp_path_factory.mktemp("wf"), seed=3)
    files = {p.name.split(".")[0]: pd.read_csv(p, sep="\t") for p in folder.glob("data_files/*")}
    return files, json.loads((folder / "eval_config.json").read_text())["ground_truth"]


def solve(files, folder):
    for stem, table in files.items():
        table.to_csv(folder / f"{stem}.csv", index=False)
    return gs.solve("wf-selection", folder).answer


def test_one_long_file_and_unnamed_loci_give_the_reference_estimate(instance, tmp_path):
    files, truth = dict(instance[0]), instance[1]
    parts = [files.pop(f"locus_{name}_timeseries").assign(locus=f"locus_{name}") for name in "BA"]
    info = files["variant_info"]
    files |= {
        "timeseries": pd.concat(parts),
        "variant_info": info.rename(columns={info.columns[0]: "which"}),
    }
    answer = solve(files, tmp_path)
    assert answer["selected_locus"] == truth["selected_locus"]
    assert answer["s"] == pytest.approx(truth["s"], abs=2e-4)


@pytest.mark.parametrize(
    ("stem", "change", "message"),
    [
        ("variant_info", lambda t: t.assign(outgroup_allele="TT"), "matches neither"),
        ("variant_info", lambda t: t.iloc[:1], "locus"),
        ("Ne_schedule", lambda t: t[t.gen_end != sorted(t.gen_end)[1]], "has a hole"),
        ("locus_A_timeseries", lambda t: t.assign(generation=t.sample_year), "years"),
        ("locus_A_timeseries", lambda t: t.assign(generation=66 - t.generation), "wrong way"),
        ("locus_B_timeseries", lambda t: t.assign(seq_error=0.5), "unidentifiable"),
    ],
)
def test_bad_files_are_explained(instance, tmp_path, stem, change, message):
    with pytest.raises(InputError, match=message):
        solve(instance[0] | {stem: change(instance[0][stem])}, tmp_path)
