import pytest

from genestats import finemap, mr

SIZES = [1000, pytest.param(10_000, marks=pytest.mark.large)]


@pytest.mark.parametrize("n_variants", SIZES)
def test_susie(measure, n_variants):
    data = mr.simulate(effects=[0.3], ld=n_variants)
    assert len(measure(finemap.susie, data.sumstats("x1"), data.ld_matrix()).credible_sets) == 3


@pytest.mark.parametrize("n_variants", SIZES)
def test_colocalise(measure, n_variants):
    data = mr.simulate(effects=[0.3], ld=n_variants, n_signals=1)
    assert measure(finemap.colocalise, data.sumstats("x1"), data.sumstats("outcome")).shared > 0.9
