"""Bias and coverage of dosage associations and cancer-cell fractions; error rates of the gates."""

from collections import defaultdict

import numpy as np
import pandas as pd

import genestats as gs
from benchmarks import harness
from genestats.core.intervals import critical_value, wald_pvalue

RUNS = 1000
EFFECT = 0.3
OUTCOMES = {"trait": "Trait", "case": "Log odds", "null": "Trait without an effect"}


def analyses(calibration, cohort, outcome, family):
    """Yield each method's estimate for the segment, and its standard error."""
    options = {"outcome": outcome, "covariates": "ancestry", "family": family}
    fit = gs.structural.associate(calibration, cohort, **options)
    yield "Calibrated", fit.estimate["segment"], fit.se["segment"]
    yield (
        "Calibrated, dosage taken as exact",
        fit.estimate["segment"],
        fit.se_fixed_dosage["segment"],
    )
    groups, dosage = pd.get_dummies(cohort["ancestry"]).to_numpy(), calibration.dosage.to_numpy()
    for name, terms in {
        "Naive: ridge dosage as shown, taken as exact": dosage,
        "Naive: hard calls, no outer orientation": dosage[:, :1].round(),
    }.items():
        plain = gs.stats.fit_glm(cohort[outcome], np.hstack([terms, groups]), family=family)
        yield name, plain.estimate.iloc[0], plain.se.iloc[0]


def associations(n, n_panel, outcomes):
    fits = defaultdict(list)
    for seed in range(RUNS):
        cohort, tags = gs.structural.simulate(n, n_panel=n_panel, segment_effect=EFFECT, rng=seed)
        cohort["null"] = cohort["trait"] - EFFECT * cohort["segment"]
        measured = cohort[["measured_segment", "measured_outer"]].set_axis(
            ["segment", "outer"], axis=1
        )
        calibration = gs.structural.calibrate_dosage(tags, measured, ancestry=cohort["ancestry"])
        for outcome in outcomes:
            family = "binomial" if outcome == "case" else "gaussian"
            for method, *numbers in analyses(calibration, cohort, outcome, family):
                fits[outcome, method].append(numbers)
    rows = []
    for (outcome, method), own in fits.items():
        estimate, se = np.transpose(own)
        ends = estimate - critical_value(0.95) * se, estimate + critical_value(0.95) * se
        truth, null = (0, wald_pvalue(estimate, se)) if outcome == "null" else (EFFECT, None)
        setting = f"{OUTCOMES[outcome]}, {n:,} samples, panel of {n_panel}"
        rows.append(harness.accuracy(setting, method, estimate, truth, *ends, null))
    return rows


def tumours():
    rng, n = np.random.default_rng(0), 10 * RUNS
    purity, copies, truth = rng.uniform(0.3, 0.85, n), rng.integers(2, 6, n), rng.uniform(0.2, 1, n)
    fraction = rng.binomial(100, truth * purity / (purity * copies + 2 * (1 - purity))) / 100
    seen = (purity + rng.normal(0, 0.04, n)).clip(0.1, 1)
    fits = {
        "Naive: twice the allele fraction": gs.structural.cancer_cell_fraction(
            fraction, 1, 2, depth=100
        ),
        "With purity and copy number": gs.structural.cancer_cell_fraction(
            fraction, seen, copies, depth=100, purity_se=0.04
        ),
    }
    rows = [
        harness.accuracy(
            "Cancer-cell fraction, 100 molecules",
            name,
            fit.estimate,
            truth,
            *fit.conf_int().T.values,
        )
        for name, fit in fits.items()
    ]
    depth = rng.integers(20, 300, n)
    alt = rng.binomial(depth, rng.beta(24.5, 24.5, n))
    for name, overdispersion in (("Naive: binomial", 0.0), ("Beta-binomial", None)):
        fit = gs.structural.allelic_imbalance(alt, depth, overdispersion=overdispersion)
        ends = fit.conf_int().T.values
        setting = "Allelic fraction at balanced, overdispersed sites"
        rows.append(harness.accuracy(setting, name, fit.estimate, 0.5, *ends, fit.pvalue))
    return rows


def gates():
    rng = np.random.default_rng(0)

    def passed(values):
        gate = gs.structural.Gate("x", "high")
        return gs.structural.find_failures(pd.DataFrame({"x": values}), [gate]).passed

    clean = {
        "normal": lambda: rng.normal(size=800),
        "log-normal": lambda: -rng.lognormal(size=800),
        "Poisson": lambda: rng.poisson(12, 800),
        "Student's t (3)": lambda: rng.standard_t(3, 800),
    }
    rows = []
    for name, draw in clean.items():
        rate = np.mean([not passed(draw()).all() for _ in range(RUNS)])
        rows.append(harness.figure(f"False gaps in 800 {name} values", f"{rate:.1%}"))
    for n_bad in (10, 30, 100):
        good = np.arange(800) >= n_bad
        draws = (np.where(good, 0.75, 0.45) + rng.uniform(0, 0.25, 800) for _ in range(RUNS))
        rate = np.mean([(passed(values) == good).all() for values in draws])
        what = (
            f"Exact split of {n_bad} failures in 800, across a gap a fifth as wide as either group"
        )
        rows.append(harness.figure(what, f"{rate:.1%}"))
    return rows


def main():
    harness.one_thread()
    rows = associations(2000, 500, OUTCOMES) + associations(4000, 250, ["trait"])
    notes = """Associations are per copy of a nested segment, with an outer orientation that has an
    effect of its own, three ancestries and 24 tags."""
    harness.publish("calibration", "structural", rows + tumours() + gates(), notes)


if __name__ == "__main__":
    main()
