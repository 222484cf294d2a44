from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from genestats import qtl
from genestats.core import GenestatsWarning
from genestats.qtl.hmm import model


def simulate(design="risib8", **options):
    options = {"n": 100, "n_markers": 300, "n_chromosomes": 3, "error_rate": 0.01} | options
    return qtl.simulate(design, **options).cross


def with_calls(cross, calls):
    return replace(cross, genotypes=pd.DataFrame(np.int8(calls), cross.ids, cross.markers.index))


@pytest.mark.parametrize("design", ["bc", "f2", "risib", "risib8", "do"])
def test_flips_are_found_and_undone_and_clean_data_left_alone(design):
    clean = simulate(design, with_x=True)
    assert not qtl.find_flipped_markers(clean).findings
    planted = ["m1_000", "m1_040", "m1_041", "m2_050", "m2_052", "mX_030"]
    damaged = qtl.flip_markers(clean, planted)
    assert qtl.find_flipped_markers(damaged).markers == planted
    repaired = qtl.flip_markers(damaged, planted)
    assert_frame_equal(repaired.genotypes, clean.genotypes)
    assert repaired.findings.get("markers_recoded").action == "flipped"


def test_the_lod_of_a_flip_is_the_ratio_of_two_whole_likelihoods():
    cross = simulate("do", n=20, n_markers=30)

    def loglik(cross):
        return model.loglik(list(model.make_models(cross, 0.01, "haldane")[0].values())).sum()

    expected = (loglik(qtl.flip_markers(cross, "m2_004")) - loglik(cross)) / np.log(10)
    assert qtl.find_flipped_markers(cross).table.loc["m2_004", "lod"] == pytest.approx(expected)


def test_a_failed_marker_is_unreliable_not_flipped():
    cross = simulate("riself")
    calls = cross.genotypes.to_numpy().copy()
    calls[:, 50] = np.where(np.arange(100) < 65, calls[:, 50] ^ 2, calls[:, 50]).clip(-1)
    found = qtl.find_flipped_markers(with_calls(cross, calls))
    assert found.markers == []
    assert found.findings.get("unreliable_markers").evidence["markers"] == ["m1_050"]


@pytest.mark.parametrize(("design", "rate"), [("f2", 0.03), ("risib8", 0.005), ("riself", 0)])
def test_the_error_rate_is_inside_its_interval(design, rate):
    fit = qtl.estimate_error_rate(simulate(design, error_rate=rate))
    lower, upper = fit.conf_int(0.99)
    assert lower <= rate <= upper < 1.5 * rate + 0.001


def test_the_simulated_error_rate_is_among_the_calls_that_were_made():
    simulated = qtl.simulate("dh", error_rate=0.1, missing_rate=0.5)
    calls, truth = simulated.cross.genotypes.to_numpy(), 2 * simulated.truth.codes.to_numpy()
    assert (calls != truth)[calls >= 0].mean() == pytest.approx(0.1, abs=0.005)


def test_markers_in_the_wrong_order_raise_a_doubt():
    cross = simulate()
    shuffled = np.random.default_rng(0).permutation(cross.genotypes.to_numpy(), axis=1)
    with pytest.warns(GenestatsWarning, match="contradict the founders"):
        qtl.estimate_error_rate(with_calls(cross, shuffled))


def test_duplicated_and_foreign_lines_are_flagged(ax):
    cross, rng = simulate(), np.random.default_rng(1)
    assert qtl.find_duplicate_lines(cross).pairs.empty and not qtl.find_mismatched_lines(cross).ids
    calls = cross.genotypes.to_numpy().copy()
    calls[10] = np.where(rng.random(300) < 0.015, 0, calls[3])
    calls[20] = 2 * rng.integers(2, size=300)
    calls[30] = -1
    damaged = with_calls(cross, calls)
    with pytest.warns(GenestatsWarning):
        duplicates, foreign = qtl.find_duplicate_lines(damaged), qtl.find_mismatched_lines(damaged)
    assert duplicates.pairs[["first", "second"]].to_numpy().tolist() == [["id4", "id11"]]
    assert foreign.ids == ["id21"] and foreign.to_frame()["mismatched"].sum() == 1
    assert duplicates.plot(ax).has_data() and foreign.plot(ax).has_data()


def test_lines_that_are_alike_by_chance_are_no_duplicates():
    cross = simulate("riself", n_chromosomes=1)
    found = qtl.find_duplicate_lines(cross)
    assert (found.discordance < 0.03).to_numpy().sum() > 100 and found.pairs.empty
