"""Ordinary calls of `survival`, of weights over time, and of stacked estimating equations."""

from functools import cache

import numpy as np
import pandas as pd

import genestats as gs
from tests.api.families.gwas import G
from tests.api.studies import call

PEOPLE = gs.survival.simulate(150).set_axis(G.samples)
AGES = {"time": "exit", "event": "ill", "start": "entry"}
PERIODS = {"person": "person", "start": "start", "stop": "stop", "treatment": "treated"}
RECORDS = pd.DataFrame(
    {
        "person": G.samples,
        "entry": 0,
        "exit": (9 * (PEOPLE["exit"] - PEOPLE["entry"])).round().to_numpy() + 1,
        "event": PEOPLE["ill"].to_numpy(),
    }
)
GIVEN = pd.DataFrame({"person": G.samples[::3], "date": np.arange(50) * 3 + 1})
_rng = np.random.default_rng(0)
_x = _rng.normal(size=200)
_ill = 1 * (_x + _rng.logistic(size=200) > 0)
ASSAYS = pd.DataFrame(
    {
        "x": _x,
        "assay": _x + _rng.normal(size=200),
        "ill": _ill,
        "test": np.where(_rng.random(200) < 0.2, 1 - _ill, _ill),
        "reads": _rng.binomial(20, _rng.beta(2, 3, 200)),
    }
)
_HALF = np.arange(200) % 2 == 0


@cache
def _periods():
    return gs.causal.person_periods(RECORDS, GIVEN).table


def _weights():
    return gs.causal.time_weights(_periods(), denominator="start", **PERIODS)


def _deviations(mean):
    return (_x - mean[0])[:, None]


EXAMPLES = {
    "survival.case_cohort": lambda s: call(
        PEOPLE.assign(drawn=_HALF[:150]), "carrier", subcohort="drawn", cohort_size=150, **AGES
    ),
    "survival.cox": lambda s: call(PEOPLE, "carrier + sex", **AGES),
    "survival.cumulative_incidence": lambda s: call(
        PEOPLE, time="exit", event="cause", by="carrier"
    ),
    "survival.kaplan_meier": lambda s: call(PEOPLE, by="carrier", **AGES),
    "survival.log_rank": lambda s: call(PEOPLE, by="carrier", **AGES),
    "survival.scan": lambda s: call(G, PEOPLE, covariates="sex", **AGES),
    "survival.simulate": lambda s: call(20),
    "causal.marginal_structural": lambda s: call(
        _periods(), "treated", event="event", weights=_weights()
    ),
    "causal.person_periods": lambda s: call(RECORDS, GIVEN),
    "causal.time_weights": lambda s: call(_periods(), denominator="start", **PERIODS),
    "stats.fit_beta_binomial": lambda s: call("reads ~ x", data=ASSAYS, trials=20),
    "stats.fit_firth": lambda s: call("ill ~ x", data=ASSAYS),
    "stats.fit_misclassified": lambda s: call(
        "test ~ x", data=ASSAYS, sensitivity=0.8, specificity=0.8
    ),
    "stats.fit_tobit": lambda s: call("assay ~ x", data=ASSAYS, lower=-1.0),
    "stats.regression_calibration": lambda s: call(
        "ill ~ x", ASSAYS.assign(x=ASSAYS["x"].where(_HALF)), calibration="x ~ assay"
    ),
    "stats.solve_equations": lambda s: call(_deviations, [0.0]),
    "stats.verified_accuracy": lambda s: call(
        ASSAYS.assign(ill=ASSAYS["ill"].where(_HALF)), test="test", truth="ill"
    ),
}
