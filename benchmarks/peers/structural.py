"""Dosage calibration against the same ridge regressions in scikit-learn."""

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import genestats as gs
from benchmarks import harness


def with_scikit_learn(tags, measured, ancestry):
    tags, dosage = tags.to_numpy(), np.empty(measured.shape)
    for group in ancestry.unique():
        rows = (ancestry == group).to_numpy()
        for at, y in enumerate(measured.to_numpy().T):
            panel = rows & ~np.isnan(y)
            model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 61)))
            dosage[rows, at] = model.fit(tags[panel], y[panel]).predict(tags[rows])
    return dosage.clip(0, 2)


def main():
    harness.one_thread()
    cohort, tags = gs.structural.simulate(20_000, n_panel=2000, n_markers=30)
    measured, ancestry = cohort.filter(like="measured"), cohort["ancestry"]
    ours, fit = harness.cpu_seconds(
        lambda: gs.structural.calibrate_dosage(tags, measured, ancestry=ancestry)
    )
    theirs, dosage = harness.cpu_seconds(lambda: with_scikit_learn(tags, measured, ancestry))
    work = "Calibrate 2 dosages in 3 ancestries: 20,000 samples, a panel of 2,000, 60 markers"
    agreement = f"dosages differ by {np.abs(fit.dosage.to_numpy() - dosage).max():.0e}"
    row = harness.race(work, "scikit-learn RidgeCV", ours, theirs, None, agreement)
    notes = "Our time includes the input checks and the held-out accuracy."
    harness.publish("speed", "structural", [row], notes)


if __name__ == "__main__":
    main()
