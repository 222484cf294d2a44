import numpy as np
import pytest

import genestats as gs

SCALES = [1, pytest.param(10, marks=pytest.mark.large)]
OPTIONS = {"treatment": "treated", "outcome": "benefit", "covariates": "age + severity + site"}


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("method", ["ipw", "aipw"])
def test_effect(measure, method, scale):
    frame = gs.causal.simulate(50_000 * scale)
    fit = measure(gs.causal.effect, frame, method=method, **OPTIONS)
    assert abs(fit.estimate - frame.attrs["benefit_difference"]) < 4 * fit.se


@pytest.mark.parametrize("scale", SCALES)
def test_bootstrap(measure, scale):
    frame = gs.causal.simulate(1500 * scale)
    assert measure(gs.causal.effect, frame, method="ipw", n_bootstrap=200, **OPTIONS).se > 0


@pytest.mark.parametrize("scale", SCALES)
def test_survey_glm(measure, scale):
    frame, rows = gs.causal.simulate(100_000 * scale), np.arange(100_000 * scale)
    frame = frame.assign(weight=1 + rows % 7, cluster=rows // 50)

    def fit():
        design = gs.stats.survey_design(frame, weights="weight", strata="site", clusters="cluster")
        return gs.stats.survey_glm("toxicity ~ treated + severity", design, family="binomial")

    assert measure(fit).estimate["treated"] == pytest.approx(1, abs=0.1)
