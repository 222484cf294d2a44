import numpy as np
import pytest

from benchmarks.peers.stats import donor_cells, overdispersed_counts
from genestats import io, stats

SCALES = [1, pytest.param(10, marks=pytest.mark.large)]


@pytest.mark.parametrize("scale", SCALES)
def test_negative_binomial_batch(measure, scale):
    counts, design, offset = overdispersed_counts(1000, 500 * scale)
    batch = measure(stats.fit_glm_batch, counts, design, family="negbin", offset=offset)
    assert (batch.status == "ok").all()


@pytest.mark.parametrize("scale", SCALES)
def test_poisson_mixed_model(measure, scale):
    cells = donor_cells(20_000 * scale, 200)
    design = cells.filter(like="x").assign(intercept=1.0)
    assert measure(stats.fit_poisson_glmm, cells["y"], design, groups=cells["donor"]).status == "ok"


@pytest.mark.parametrize("scale", SCALES)
def test_find_gap(measure, scale):
    values = np.random.default_rng(0).normal(np.arange(10_000 * scale) % 2 * 10)
    assert measure(stats.find_gap, values).found


@pytest.mark.parametrize("scale", SCALES)
def test_read_table(measure, scale, tmp_path):
    io.write_table(donor_cells(20_000 * scale, 200), tmp_path / "cells.tsv")
    assert len(measure(io.read_table, tmp_path / "cells.tsv").frame) == 20_000 * scale
