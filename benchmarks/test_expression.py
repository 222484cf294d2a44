import pytest

from genestats import expression
from tests.expression.files import series_matrix, write

SAMPLES = [33, pytest.param(330, marks=pytest.mark.large)]


@pytest.fixture(scope="module", params=SAMPLES)
def cohort(request):
    return expression.simulate(n_samples=request.param, n_genes=14_000, effect=2, batch_sd=0.5)[0]


def test_read_series_matrix(measure, cohort, tmp_path):
    path = write(tmp_path, series_matrix(cohort))
    assert measure(expression.read_series_matrix, path).expression.shape == cohort.expression.shape


@pytest.mark.parametrize("structure", ["factors", "mixed"])
def test_associate(measure, cohort, structure):
    assert measure(expression.associate, cohort, "trait", structure=structure).pvalue.notna().all()


def test_lasso(measure, cohort):
    assert measure(expression.lasso, cohort, "trait").status == "ok"


def test_stability_selection(measure, cohort):
    assert measure(expression.stability_selection, cohort, "trait", n_pairs=10).frequency.any()
