from functools import cache

import numpy as np
import pytest

from genestats import qtl

SCALES = pytest.mark.parametrize("scale", [1, pytest.param(10, marks=pytest.mark.large)])


@cache
def cross(design, scale):
    return qtl.simulate(design, n=300, n_markers=1000 * scale, n_chromosomes=10).cross


@cache
def study(scale):
    probs = qtl.founder_probs(cross("risib8", scale))
    return probs, np.random.default_rng(0).normal(size=300), qtl.kinship(probs, loco=True)


@SCALES
@pytest.mark.parametrize("design", ["f2", "risib8", "riself8", "do"])
def test_founder_probs(measure, design, scale):
    probs = measure(qtl.founder_probs, cross(design, scale))
    np.testing.assert_allclose(probs["1"].sum(axis=1), 1)


@SCALES
def test_viterbi(measure, scale):
    assert measure(qtl.viterbi, cross("risib8", scale)).codes.shape == (300, 1000 * scale)


@SCALES
def test_flipped_markers(measure, scale):
    damaged = qtl.flip_markers(cross("risib8", scale), "m3_050")
    assert measure(qtl.find_flipped_markers, damaged).markers == ["m3_050"]


@SCALES
def test_kinship(measure, scale):
    assert len(measure(qtl.kinship, study(scale)[0], loco=True)) == 10


@SCALES
def test_mixed_model_scan(measure, scale):
    probs, y, kinship = study(scale)
    assert measure(qtl.scan, probs, y, kinship=kinship).lod.notna().all(axis=None)


@SCALES
def test_permutations(measure, scale):
    probs, y, kinship = study(scale)
    assert 5 < measure(qtl.permute, probs, y, kinship=kinship).threshold().item() < 10
