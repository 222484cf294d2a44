"""The general detectors: each finds its kind of defect, and leaves sound data alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import genestats as gs
from genestats import stats

pytestmark = pytest.mark.filterwarnings("ignore::genestats.GenestatsWarning")


def study(seed=0, n=600):
    rng = np.random.default_rng(seed)
    ids, dose = [f"S{k:04}" for k in range(n)], rng.normal(size=n)
    site, batch = rng.choice(list("ABCD"), (2, n))
    ill = 1 * (rng.random(n) < 0.25 + 0.2 * np.tanh(dose))
    people = {"id": ids, "site": site, "dose": dose, "age": rng.uniform(30, 80, n), "ill": ill}
    level = 5 + dose + rng.normal(size=n) + 0.5 * (batch == "A")
    assay = {"id": ids, "batch": batch, "level": level, "depth": rng.lognormal(4, 0.1, n)}
    return pd.DataFrame(people), pd.DataFrame(assay), rng


def codes(people, assay):
    return set(stats.check_study({"people": people, "assay": assay}).table["code"])


def test_sound_studies_raise_no_alarm():
    assert sum(bool(codes(*study(seed)[:2])) for seed in range(30)) <= 1


@pytest.mark.parametrize(
    ("code", "column", "rows", "change"),
    [
        ("missing_code", "level", "index % 50 == 0", lambda v, _: -9),
        ("heaped_value", "depth", "index % 20 == 0", lambda v, _: 0),
        ("wild_values", "level", "index == 7", lambda v, _: v * 1000),
        ("odd_group", "level", "batch == 'B'", lambda v, _: v * 2.3),
        ("odd_slope", "level", "batch == 'B'", lambda v, rng: rng.permutation(v)),
        ("shifted_rows", "level", "index >= 0", lambda v, _: np.roll(v, 1)),
        ("odd_depth", "depth", "index % 6 == 0", lambda v, _: v * 2),
        ("odd_run", "depth", "100 < index < 150", lambda v, _: v / 3),
    ],
)
def test_a_defect_of_the_assay(code, column, rows, change):
    people, assay, rng = study()
    chosen = assay.eval(rows)
    assay.loc[chosen, column] = change(assay.loc[chosen, column].to_numpy(), rng)
    assert code in codes(people, assay)


def test_a_reversed_coding_names_its_site_and_copied_rows_are_found():
    people, assay, _ = study()
    people["ill"] = people["ill"].where(people["site"] != "C", 1 - people["ill"])
    assert stats.find_odd_groups(people).flagged.tolist() == ["site 'C'"]
    assay.loc[100:130, ["level", "depth"]] = assay.loc[:30, ["level", "depth"]].to_numpy()
    assert stats.find_odd_values(assay).flagged.tolist() == list(range(100, 131))


def test_swapped_failed_and_jackpot_replicates():
    rng = np.random.default_rng(0)
    means = rng.lognormal(6, 1, (300, 1)) * rng.lognormal(0, 0.3, (300, 2)).repeat(3, axis=1)
    names = [f"{kind}_rep{k}" for kind in ("wt", "ko") for k in (1, 2, 3)]
    counts = pd.DataFrame(rng.poisson(means), columns=names)
    assert not stats.find_odd_replicates(counts).found
    swapped = counts.rename(columns={"wt_rep2": "ko_rep2", "ko_rep2": "wt_rep2"})
    assert sorted(stats.find_odd_replicates(swapped).flagged) == ["ko_rep2", "wt_rep2"]
    failed = counts.assign(ko_rep3=rng.permutation(counts["ko_rep3"]))
    assert stats.find_odd_replicates(failed).flagged.tolist() == ["ko_rep3"]
    counts.loc[5, "wt_rep1"] *= 4
    assert stats.find_odd_replicates(counts).table["code"].tolist() == ["jackpots"]


def test_misfit_has_statsmodels_diagnostics_and_finds_two_outliers_that_hide_each_other():
    import statsmodels.api as sm

    rng = np.random.default_rng(0)
    design = pd.DataFrame({"x": np.linspace(0, 1, 30), "z": rng.normal(size=30)})
    y = design["x"] + rng.normal(0, 0.1, 30)
    found, peer = stats.find_misfit(y, design, "x"), sm.OLS(y, sm.add_constant(design)).fit()
    assert not found.found
    assert_allclose(found.units["residual"], peer.get_influence().resid_studentized_external)
    assert_allclose(found.units["influence"], -peer.get_influence().dfbetas[:, 1])
    assert sorted(stats.find_misfit(y + 2 * (y.index > 27), design, "x").flagged) == [28, 29]


def test_a_users_solver_gets_the_checks_and_the_repair(cli, tmp_path):
    _, assay, _ = study()
    assay.loc[::50, "level"] = -999
    assay.to_csv(tmp_path / "assay.csv", index=False)

    def solve(study):
        level = study.table("assay", gs.io.Role("level", missing=True))["level"]
        return gs.solvers.Conclusion({"mean": level.mean()})

    case = gs.solvers.Case(name="mean", question="What is it?", method="A mean.", solve=solve)
    solution = gs.solve(case, tmp_path, audit=True)
    assert 4.5 < solution.answer["mean"] < 5.5 and solution.to_dict()["doubtful"]
    assert solution.counterfactuals[0].answer["mean"] < 0
    assert "missing_code" in gs.solve(case, tmp_path, skip="missing_codes").findings
    assert "missing_code" in cli("check", tmp_path, "--report", tmp_path / "page.html")[1]
    assert "-999" in (tmp_path / "page.html").read_text()


def test_an_intrusive_sample_of_a_time_series():
    model = {"population_size": 5000, "ploidy": 1}
    fit = gs.selection.fit([20, 25, 31, 90, 42, 50], 100, range(0, 60, 10), **model)
    assert fit.find_odd_samples().flagged.tolist() == [3]


def test_a_reversed_stretch_of_a_map():
    cross = gs.qtl.simulate("risib8", n=150, n_markers=200, n_chromosomes=2).cross
    assert not gs.qtl.find_map_breaks(gs.qtl.viterbi(cross)).found
    order = np.r_[0:30, 99:29:-1, 100:200]
    moved = {
        name: table.iloc[:, order].set_axis(table.columns, axis=1)
        for name, table in (("genotypes", cross.genotypes), ("founders", cross.founders))
    }
    assert gs.qtl.find_map_breaks(gs.qtl.viterbi(replace(cross, **moved))).flagged.tolist() == ["1"]
