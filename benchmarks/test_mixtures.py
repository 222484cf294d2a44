import numpy as np
import pandas as pd
import pytest

from benchmarks.calibration.mixtures import simulate_clones
from genestats import mixtures
from genestats.mixtures.signatures.catalogues import CHANNELS

pytestmark = pytest.mark.parametrize("n", [300, pytest.param(3000, marks=pytest.mark.large)])


def test_deconvolve(measure, n):
    study = mixtures.simulate(n)
    assert len(measure(mixtures.deconvolve, study.mixed, study.reference).estimate) == n


def test_signatures(measure, n):
    rng = np.random.default_rng(0)
    known = pd.DataFrame(rng.dirichlet(np.ones(96), 40), columns=CHANNELS)
    counts = pd.DataFrame(rng.multinomial(3000, known[:5].mean(), n), columns=CHANNELS)
    assert len(measure(mixtures.fit_signatures, counts, known).estimate) == n


def test_clones(measure, n):
    data = simulate_clones(np.random.default_rng(0), n)
    assert len(measure(mixtures.cluster_clones, data, restarts=2).mutations) == n
