import pytest

from genestats import ambient


@pytest.fixture(scope="module", params=[1, pytest.param(10, marks=pytest.mark.large)])
def library(request):
    data = ambient.simulate(n_cells=2000 * request.param, n_genes=4000, n_clusters=8, n_empty=1000)
    return data.cells, ambient.estimate_profile(data.empty)


def test_correct_counts(measure, library):
    assert measure(ambient.correct_counts, *library, 0.1, clusters="cluster").corrected


def test_contamination_from_clusters(measure, library):
    fit = measure(ambient.contamination_from_clusters, *library, "cluster", min_tfidf=0.3)
    assert 0.05 < fit.estimate.item() < 0.15


def test_contamination_from_mixture(measure, library):
    assert measure(ambient.contamination_from_mixture, library[0], "cluster").status == "ok"
