import pytest

import genestats as gs

SIZES = [
    pytest.param(18_000, id="usual"),
    pytest.param(180_000, id="large", marks=pytest.mark.large),
]
SAMPLES = {"control": "T0", "treatment": ["T1_1", "T1_2", "T1_3"]}


@pytest.fixture(scope="module", params=SIZES)
def screen(request):
    return gs.screens.simulate(n_genes=request.param).screen


def test_read_counts(measure, screen, tmp_path):
    screen.to_frame().to_csv(tmp_path / "counts.tsv", sep="\t")
    assert (
        measure(gs.screens.read_counts, tmp_path / "counts.tsv").counts.shape == screen.counts.shape
    )


@pytest.mark.parametrize("method", ["stouffer", "mageck"])
def test_rank_genes(measure, screen, method):
    assert len(measure(gs.screens.rank_genes, screen, **SAMPLES, method=method).hits()) > 500


@pytest.mark.parametrize("scale", [1, pytest.param(10, marks=pytest.mark.large)])
def test_solver(measure, scale, tmp_path):
    solution = measure(
        gs.solve, "crispri-locus", gs.solvers.simulate("crispri-locus", tmp_path, scale=scale)
    )
    assert gs.solvers.grade(solution, tmp_path / "eval_config.json").passed
