from dataclasses import replace

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.harness import peak_bytes
from genestats import qtl
from genestats.core import InputError, SizeLimitError
from genestats.qtl.hmm.designs import get_design
from genestats.qtl.hmm.model import best_paths, make_models, posteriors
from genestats.qtl.hmm.model import loglik as fast_loglik
from tests.qtl import twins

WITH_X = ["bc", "f2", "risib", "risib4", "risib8", "do", "general", "ail", "ail3"]
WITH_X += ["genril5", "genail3", "hs", "dof1", "hsf1"]
WITHOUT_X = ["dh", "riself", "riself4", "riself8", "magic19", "haploid", "dh6", "riself16"]


def small(design, **options):
    options = {"n": 6, "n_markers": 16, "n_chromosomes": 2, "error_rate": 0.05} | options
    return qtl.simulate(design, with_x=design in WITH_X, missing_rate=0.1, **options)


@pytest.mark.parametrize("design", WITH_X + WITHOUT_X)
def test_kernels_match_the_dense_model_in_each_sex_and_chromosome_type(design):
    cross = small(design, length_cm=30).cross
    assert cross.is_male.nunique() == 1 + (not get_design(design).inbred)
    for model in make_models(cross, 0.03, "haldane", 7)[0].values():
        posterior, loglik = posteriors([model])[0], fast_loglik([model])
        for who, path in enumerate(best_paths(model)):
            expected, total = twins.forward_backward(model, who)
            assert_allclose(posterior[:, :, who], expected, atol=1e-12)
            assert loglik[who] == pytest.approx(total)
            assert_allclose(*twins.path_chances(model, who, path), rtol=1e-9)
            _, start, moves, _ = twins.terms(model, who)
            assert_allclose(moves[0].sum(axis=1), 1)
            assert_allclose(start @ moves[0], start)


@pytest.mark.parametrize(
    ("design", "chrom", "info", "stay"),
    [  # the chance of keeping the first founder at r = 0.1, from Broman (2005)
        ("dh", "1", [], 0.9),
        ("riself", "1", [], 1 / 1.2),
        ("risib", "1", [0], 1.2 / 1.6),
        ("risib", "X", [0], 1.2 / 1.4),
        ("risib", "X", [1], 1 / 1.4),
        ("riself4", "1", [], 0.9 / 1.2),
        ("risib4", "1", [1, 2, 3, 4], 1 / 1.6),
        ("risib4", "X", [2, 4, 1, 3], 1 / 1.4),
        ("riself8", "1", range(1, 9), 0.81 / 1.2),
        ("risib8", "1", range(1, 9), 0.9 / 1.6),
        ("genril3", "1", [5, 1, 1, 2], 0.25 + 0.75 * 0.9**5),
    ],
)
def test_two_locus_chances(design, chrom, info, stay):
    cross = small(design, n=1, n_markers=4, length_cm=float(qtl.map_distance(0.1))).cross
    cross = replace(cross, cross_info=pd.DataFrame([list(info)], cross.ids, dtype=int))
    chain = make_models(cross, 0.01, "haldane")[0][chrom].chains[0]
    assert twins.transition(chain, 0, 0)[0, 0] == pytest.approx(stay)


def test_dominant_calls_in_an_intercross():
    markers = pd.DataFrame({"marker": ["m"], "chr": 1, "pos": 0.0})
    codes = {"D": "not BB", "C": "not AA"}
    cross = qtl.make_cross(np.array([["D"], ["C"]]), markers, design="f2", codes=codes)
    expected = np.array([0.995 / 4, 0.995 / 2, 0.01 / 4]) / 0.74875
    assert_allclose(qtl.founder_probs(cross, error_rate=0.01).at("m"), [expected, expected[::-1]])


@pytest.mark.parametrize("design", ["f2", "riself8", "do"])
def test_dense_markers_recover_the_true_ancestry(design):
    simulated = small(design, n=40, n_markers=1600, error_rate=0.002)
    paths, truth = qtl.viterbi(simulated.cross), simulated.truth
    assert (paths.codes == truth.codes).to_numpy().mean() > 0.9
    assert 0.8 < paths.crossovers().to_numpy().sum() / truth.crossovers().to_numpy().sum() < 1.01


def test_crossovers_and_segments_of_a_known_path():
    markers = pd.DataFrame({"marker": list("abcde"), "chr": 1, "pos": [0, 20, 40, 60, 80]})
    cross = qtl.make_cross(np.array([[0, 0, 1, 2, 2], [0, 0, 0, 2, 2]]), markers, design="f2")
    paths = qtl.viterbi(cross, error_rate=1e-6)
    assert paths.crossovers()["1"].tolist() == [2, 2]
    segments = paths.to_frame().query("id == '0'")[["state", "start_cm", "end_cm"]]
    assert segments.to_numpy().tolist() == [["AA", 0, 20], ["AB", 40, 40], ["BB", 60, 80]]


@given(st.sampled_from(["riself8", "risib8", "do"]), st.integers(0, 1000))
def test_flipping_founders_and_calls_together_changes_nothing(design, seed):
    cross = small(design, rng=seed).cross
    chosen, founders = cross.markers.index[seed % 3 :: 3], cross.founders.copy()
    founders[chosen] = 2 - founders[chosen]
    other = replace(qtl.flip_markers(cross, chosen), founders=founders)
    for chrom in cross.chromosomes:
        assert_allclose(qtl.founder_probs(other)[chrom], qtl.founder_probs(cross)[chrom])


def test_long_chromosomes_with_conflicting_markers_at_one_place_do_not_underflow():
    cross = small("risib8", n_markers=4000, error_rate=0.3).cross
    tied = cross.markers.assign(position_cm=cross.markers["position_cm"].round(-1))
    probs = qtl.founder_probs(replace(cross, markers=tied), error_rate=1e-10)
    assert_allclose(probs["X"].sum(axis=1), 1)


def test_threads_and_laziness_change_nothing():
    cross = small("do", n=600).cross
    threads = numba.get_num_threads()
    try:
        numba.set_num_threads(1)
        alone = qtl.founder_probs(cross)
    finally:
        numba.set_num_threads(threads)
    lazy = qtl.founder_probs(cross, lazy=True)
    assert lazy.nbytes == 0
    for other in (qtl.founder_probs(cross), lazy):
        assert_array_equal(other["X"], alone["X"])
    assert not alone["X"].flags.writeable
    assert_allclose(alone.founder_shares("X").sum(axis=1), 1)
    assert_array_equal(alone.to_frame("X").loc[("id3", "mX_002")], alone.at("mX_002").loc["id3"])


def test_memory_is_little_more_than_the_output():
    cross = qtl.simulate(n=500, n_markers=500, n_chromosomes=1).cross
    size = qtl.founder_probs(cross).nbytes
    assert peak_bytes(lambda: qtl.founder_probs(cross)) < 1.1 * size


@pytest.mark.parametrize("name", ["haldane", "kosambi", "c-f", "morgan"])
def test_map_functions_invert(name):
    r = np.array([0, 1e-9, 0.01, 0.3, 0.499])
    distance = qtl.map_distance(r, map_function=name)
    assert_allclose(qtl.recombination_fraction(distance, map_function=name), r, rtol=1e-12)
    assert distance[1] == pytest.approx(1e-7)


def test_grid_points_get_distinct_names():
    cross = small("f2", length_cm=7).cross
    shifted = cross.markers.assign(position_cm=cross.markers["position_cm"] * 10 + 0.5)
    positions = qtl.founder_probs(replace(cross, markers=shifted), step_cm=1).positions
    assert positions.index.is_unique and len(positions) == 2 * 71


def test_bad_options_are_named():
    cross = small("general").cross
    for options, message in [
        ({"error_rate": 0}, "error_rate"),
        ({"error_rate": 2}, "error_rate"),
        ({"map_function": "euclid"}, "map_function must be one of"),
        ({"map_function": "kosambi"}, "its own switch_rate"),
        ({"step_cm": -1}, "step_cm"),
    ]:
        with pytest.raises(InputError, match=message):
            qtl.founder_probs(cross, **options)
    with pytest.raises(SizeLimitError, match="larger step_cm"):
        qtl.founder_probs(cross, step_cm=1e-9)
    with pytest.raises(SizeLimitError, match="lazy=True"):
        qtl.founder_probs(small("do", n=10_000).cross, step_cm=0.02)
    with pytest.raises(InputError, match="must be a Cross"):
        qtl.founder_probs(cross.genotypes)
