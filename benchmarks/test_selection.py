import numpy as np
import pytest

from genestats import selection

MODEL = {"population_size": 10_000, "ploidy": 2}
GENERATIONS = np.arange(0, 201, 20)
SIZES = [2_000, pytest.param(20_000, marks=pytest.mark.large)]


def panel(n_loci):
    s = np.resize([0, 0, 0.01, 0.05], n_loci)
    return selection.simulate(s=s, generations=GENERATIONS, totals=50, **MODEL)


@pytest.mark.parametrize("n_loci", SIZES)
def test_likelihood_on_a_grid(measure, n_loci):
    values = measure(selection.loglik, panel(n_loci), s=np.arange(-4, 9) / 100, **MODEL)
    assert np.isfinite(values).all()


@pytest.mark.parametrize("n_loci", SIZES)
def test_scan(measure, n_loci):
    result = measure(selection.scan, panel(n_loci), **MODEL)
    assert result.estimate[3::4].median() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("size", [500, pytest.param(5_000, marks=pytest.mark.large)])
def test_exact_fit_of_one_locus(measure, size):
    model = {"population_size": size, "ploidy": 1, "method": "exact"}
    assert measure(selection.fit, [4, 9, 16], 20, [0, 10, 20], **model).status == "ok"
