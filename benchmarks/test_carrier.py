import pytest

from benchmarks.peers.carrier import lineage, panel
from genestats import carrier, stats


def sizes(usual):
    return [usual, pytest.param(10 * usual, marks=pytest.mark.large)]


@pytest.mark.parametrize("genes", sizes(50))
def test_panel(measure, genes):
    assert measure(carrier.panel_risk, panel(genes)).se.notna().all()


@pytest.mark.parametrize("people", sizes(20))
def test_pedigree(measure, people):
    fit = measure(
        carrier.pedigree_risk, lineage(people), carrier_frequency=0.04, detection_rate=0.9
    )
    assert len(fit.estimate) == people


@pytest.mark.parametrize("samples", sizes(4000))
def test_calls(measure, samples):
    evidence, truth = carrier.simulate(samples)
    assert (measure(carrier.call_carriers, evidence).samples["call"] == truth["call"]).all()


@pytest.mark.parametrize("cells", sizes(16))
def test_posterior(measure, cells):
    truth = carrier.simulate(200 * cells)[1]
    truth["cell"] = [*range(cells)] * 200
    fit = measure(stats.class_prevalence, truth, carrier.calibrate(truth), by="cell")
    assert fit.estimate == pytest.approx(0.1, abs=0.03)
