"""Bias and coverage of prevalence and carrier risk, and false alarms of the mimic detector."""

from collections import defaultdict

import numpy as np
import pandas as pd

from benchmarks.harness import accuracy, figure, one_thread, publish
from genestats import carrier, stats
from genestats.carrier.simulation import CLASSES, draw_calls

RUNS = 1000
SENSITIVITY, FALSE, SPLIT = np.array([0.9, 0.55, 0.75]), 0.05, np.array([0.3, 0.5, 0.2])
LABELS = np.array([*CLASSES, "none"])


def uncorrected(positives, n):
    return stats.rogan_gladen(positives, n, sensitivity=1, specificity=1)


def one_class(rng):
    positives = rng.binomial(1000, 0.1 * 0.85 + 0.9 * 0.05)
    s, sp = rng.binomial(150, 0.85), rng.binomial(180, 0.95)
    return {
        "Rogan-Gladen, controls carried": stats.rogan_gladen(
            positives, 1000, sensitivity=(s, 150), specificity=(sp, 180)
        ),
        "Rogan-Gladen, rates taken as known": stats.rogan_gladen(
            positives, 1000, sensitivity=s / 150, specificity=sp / 180
        ),
        "naive: share called": uncorrected(positives, 1000),
    }


def screen(rng, frequency, tested, sizes):
    cell = np.repeat(range(len(sizes)), sizes)
    truth = np.where(rng.random(len(cell)) < frequency[cell], rng.choice(3, len(cell), p=SPLIT), 3)
    call = draw_calls(rng, truth, np.tile(SENSITIVITY, (len(cell), 1)), FALSE)
    seen = np.concatenate([np.arange(size) < n for size, n in zip(sizes, tested, strict=True)])
    people = pd.DataFrame({"cell": cell, "call": np.where(seen, LABELS[call], None)})
    found = zip(CLASSES, rng.binomial(130, SENSITIVITY), strict=True)
    rates = stats.ErrorRates.from_rates(
        {name: (k, 130) for name, k in found}, {"deletion": (rng.binomial(180, FALSE), 180)}
    )
    fits = {
        method: stats.class_prevalence(
            people, rates, by="cell", method=method, n_draws=400, rng=rng
        )
        for method in ("posterior", "moments")
    }
    return fits | {"naive: share called": uncorrected((call[seen] < 3).sum(), seen.sum())}


def residual(rng):
    counts = (rng.binomial(1000, 0.04), 1000), (rng.binomial(100, 0.9), 100)
    return {"posterior": carrier.residual_risk(*counts, n_draws=2000, rng=rng)}


def summarise(setting, truth, simulate):
    results = defaultdict(list)
    for seed in range(RUNS):
        for method, fit in simulate(np.random.default_rng(seed)).items():
            results[method].append((fit.estimate, *fit.conf_int()))
    columns = {method: np.transpose(runs) for method, runs in results.items()}
    return [accuracy(setting, method, x[0], truth, x[1], x[2]) for method, x in columns.items()]


def main():
    one_thread()
    sizes, tested = np.array([140, *[15] * 7] * 2), [7, *[12] * 7] * 2
    frequency = np.array([0.15, *np.linspace(0.2, 0.5, 7)] * 2)
    rows = summarise("One class, 1,000 tested, 330 controls", 0.1, one_class)
    rows += summarise(
        "Three classes, 400 tested", 0.1, lambda rng: screen(rng, np.array([0.1]), [400], [400])
    )
    rows += summarise(
        "Three classes, 16 cells, 182 of 490 tested selectively",
        sizes @ frequency / sizes.sum(),
        lambda rng: screen(rng, frequency, tested, sizes),
    )
    rows += summarise(
        "Three classes, 10 like cells, 300 of 400 tested",
        0.1,
        lambda rng: screen(rng, np.full(10, 0.1), [30] * 10, [40] * 10),
    )
    rows += summarise("Residual risk from 1,000 tested and 100 controls", 0.004 / 0.964, residual)
    for rate, what, target in ((0, "False alarms", "0.1%"), (0.04, "Detections", "")):
        screens = (carrier.simulate(1000, mimic_rate=rate, rng=seed)[0] for seed in range(RUNS))
        found = np.mean(
            [carrier.find_thresholds(s).max_segmental_dup_score < np.inf for s in screens]
        )
        rows.append(
            figure(
                f"{what} of pseudogene mimics, at {rate:.0%} of 1,000 samples",
                f"{found:.1%}",
                target,
            )
        )
    notes = """With several classes, the deletion has 55% sensitivity and 5% false calls. In the 16
    cells, two hold 57% of the roster and have 7 people tested each."""
    publish("calibration", "carrier", rows, notes)


if __name__ == "__main__":
    main()
