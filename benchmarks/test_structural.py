import numpy as np
import pandas as pd
import pytest

import genestats as gs

pytestmark = pytest.mark.parametrize("scale", [1, pytest.param(10, marks=pytest.mark.large)])


def test_calibration_and_association(measure, scale):
    cohort, tags = gs.structural.simulate(10_000 * scale, n_panel=1000 * scale, n_markers=30)
    measured = {name: cohort[f"measured_{name}"] for name in ("segment", "outer")}

    def analyse():
        fit = gs.structural.calibrate_nested(tags, **measured, ancestry=cohort["ancestry"])
        return gs.structural.associate(fit, cohort, outcome="trait", covariates="ancestry")

    assert measure(analyse).estimate["segment"] == pytest.approx(0.3, abs=0.05)


def test_long_read_gates(measure, scale):
    rng, n = np.random.default_rng(0), 25_000 * scale
    bad = rng.random(n) < 0.1
    calls = pd.DataFrame({"mapq": rng.uniform(50, 60, n) - 25 * bad, "support": rng.poisson(30, n)})
    assert measure(gs.structural.find_unreliable_calls, calls).passed.sum() == n - bad.sum()


def test_allelic_imbalance(measure, scale):
    rng = np.random.default_rng(0)
    depth = rng.integers(20, 300, 5000 * scale)
    alt = rng.binomial(depth, rng.beta(50, 50, len(depth)))
    assert measure(gs.structural.allelic_imbalance, alt, depth).imbalanced.mean() < 0.01
