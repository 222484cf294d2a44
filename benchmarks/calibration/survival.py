"""Coverage of Cox fits, weights over time and corrections for error, beside the naive analyses."""

from collections import defaultdict

import numpy as np
import pandas as pd
from scipy import special

import genestats as gs
from benchmarks.harness import accuracy, figure, one_thread, publish

RUNS = 400


def periods(rng, n=1000):
    """A marker prompts treatment, and predicts the event. Treatment does nothing."""
    rows, treated, alive, marker = [], np.zeros(n), np.ones(n, bool), rng.normal(size=n)
    for k in range(5):
        marker = 0.7 * marker + 0.7 * rng.normal(size=n)
        treated = np.maximum(treated, rng.random(n) < special.expit(0.7 * marker - 2))
        event = rng.random(n) < special.expit(marker - 3)
        columns = {"person": range(n), "marker": marker, "treated": treated, "event": 1 * event}
        rows.append(pd.DataFrame(columns).assign(start=k, stop=k + 1)[alive])
        alive = alive & ~event
    return pd.concat(rows, ignore_index=True)


def one_run(rng):
    people = gs.survival.simulate(1000, rng=rng)
    ages = {"time": "exit", "event": "ill", "start": "entry"}
    yield "Delayed entry", "cox", 1, gs.survival.cox(people, "carrier", **ages).term("carrier")
    sample = people.assign(drawn=rng.random(1000) < 0.2)
    fit = gs.survival.case_cohort(sample, "carrier", subcohort="drawn", cohort_size=1000, **ages)
    yield "Case-cohort", "case_cohort", 1, fit.term("carrier")
    fit = gs.survival.cox(sample[sample["drawn"] | (sample["ill"] == 1)], "carrier", **ages)
    yield "Case-cohort", "cox, naive", 1, fit.term("carrier")
    data, spans = periods(rng), {"person": "person", "start": "start"}
    models = {"numerator": "C(start)", "denominator": "C(start) + marker"}
    weights = gs.causal.time_weights(data, stop="stop", treatment="treated", **models, **spans)
    fit = gs.causal.marginal_structural(data, "treated", event="event", weights=weights)
    yield "Confounding over time", "marginal_structural", 0, fit.term("treated")
    fit = gs.survival.cox(data, "treated", time="stop", event="event", **spans)
    yield "Confounding over time", "cox, naive", 0, fit.term("treated")
    x = rng.normal(size=800)
    data = pd.DataFrame({"y": x + rng.normal(size=800), "assay": x + rng.normal(size=800)})
    data["x"] = np.where(np.arange(800) < 150, x, np.nan)
    fit = gs.stats.regression_calibration("y ~ x", data, calibration="x ~ assay")
    yield "A noisy assay", "regression_calibration", 1, fit.term("x")
    fit = gs.stats.fit_glm("y ~ assay", data=data, family="gaussian")
    yield "A noisy assay", "fit_glm, naive", 1, fit.term("assay")
    fit = gs.stats.fit_tobit("y ~ x", data=data.assign(x=x, y=data["y"].clip(0)), lower=0)
    yield "Half under the detection limit", "fit_tobit", 1, fit.term("x")


def null_scan(rng):
    cohort, p = gs.gwas.simulate(1000, n_variants=20_000), []
    for _ in range(10):
        data = cohort.people.assign(time=rng.exponential(size=1000), dead=rng.random(1000) < 0.05)
        p.append(
            gs.survival.scan(cohort.genotypes, data, time="time", event="dead").to_frame()["pvalue"]
        )
    rates = ", ".join(f"{(pd.concat(p) < level).mean():.2g}" for level in (0.05, 1e-3, 1e-4))
    return figure("Scan with 50 events and no effect: p under 0.05, 0.001, 0.0001", rates)


def main():
    one_thread()
    rng, results = np.random.default_rng(0), defaultdict(list)
    for _ in range(RUNS):
        for *key, fit in one_run(rng):
            results[tuple(key)].append((fit.estimate, *fit.conf_int()))
    rows = []
    for (setting, method, truth), values in results.items():
        estimate, lower, upper = np.transpose(values)
        rows.append(accuracy(setting, method, estimate, truth, lower, upper))
    publish("calibration", "survival", [*rows, null_scan(rng)])


if __name__ == "__main__":
    main()
