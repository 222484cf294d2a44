"""What the founder-qtl solver must do beyond the tests that every solver shares."""

import numpy as np
import pandas as pd
import pytest

import genestats as gs
from genestats.core import EstimationError
from genestats.solvers.case_studies.founder_qtl.look_alike import simulate


@pytest.fixture(scope="module")
def instance():
    return simulate(np.random.default_rng(0))


def solve(folder, instance, **changes):
    for name, content in instance.files.items():
        content = changes.get(name.split(".")[0], content)
        if isinstance(content, dict):
            np.savez(folder / name, **content)
        else:
            gs.io.write_table(content, folder / name)
    return gs.solve("founder-qtl", folder)


def test_other_names_and_layouts_give_the_reference_answer(instance, tmp_path):
    founders = instance.files["founders.tsv.gz"]
    if founders.shape[1] == 3:
        founders = founders.pivot(index="marker_id", columns=founders.columns[1]).reset_index()
    wide = pd.DataFrame(founders.to_numpy(), columns=["snp", *(f"F{n}" for n in range(1, 9))])
    lines = instance.files["phenotypes.tsv.gz"].set_axis(["RIL", "height", "tray"], axis=1)
    lines["tray"] = lines["tray"].map({0: "north", 1: "south"})
    for layout in (
        wide.set_index("snp").T.rename_axis("founder"),
        wide.melt("snp", var_name="who"),
    ):
        solution = solve(tmp_path, instance, founders=layout, phenotypes=lines)
        assert solution.answer == instance.truth


def test_calls_that_do_not_follow_the_map_stop_the_solver(instance, tmp_path):
    unnamed = dict(list(instance.files["ril_genotypes.npz"].items())[:2])
    markers = instance.files["markers.tsv.gz"].sort_values("marker_id")
    with pytest.raises(EstimationError, match="marker names and order"):
        solve(tmp_path, instance, ril_genotypes=unnamed, markers=markers)
