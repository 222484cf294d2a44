"""The bootstrap of a weighted effect against R's glm and lm, and a survey GLM against svyglm."""

import tempfile

import numpy as np
import pandas as pd
from scipy.special import expit

import genestats as gs
from benchmarks import harness

N_BOOTSTRAP = 1000
TERMS = "sex + race + C(education) + C(exercise) + C(active) + " + " + ".join(
    f"{name} + I({name}**2)" for name in ("age", "smokeintensity", "smokeyrs", "wt71")
)
BOOTSTRAP_IN_R = f"""
d <- read.csv("nhefs.csv")
ipw <- function(d) {{
  p <- fitted(glm(qsmk ~ {TERMS.replace("C(", "factor(")}, binomial, d))
  d$w <- ifelse(d$qsmk == 1, 1 / p, 1 / (1 - p))
  coef(lm(wt82_71 ~ qsmk, d, weights = w))[[2]]
}}
set.seed(0)
estimate <- ipw(d)
time <- cpu(draws <- replicate({N_BOOTSTRAP}, ipw(d[sample(nrow(d), replace = TRUE), ])))
cat(jsonlite::toJSON(list(time, estimate, sd(draws)), digits = NA, auto_unbox = TRUE))
"""
COVARIATES = " + ".join(f"x{j}" for j in range(10))
SURVEY_IN_R = f"""
suppressMessages(library(survey))
d <- read.csv("survey.csv")
design <- svydesign(~cluster, strata = ~stratum, weights = ~weight, data = d)
time <- min(replicate(7, cpu(fit <<- svyglm(y ~ {COVARIATES}, design, family = quasibinomial))))
cat(jsonlite::toJSON(list(time, coef(fit), SE(fit)), digits = NA, auto_unbox = TRUE))
"""


def survey(n):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n, 10)).round(4)).add_prefix("x")
    linear, cluster = frame @ np.linspace(-0.5, 0.5, 10), np.arange(n) // 50
    return frame.assign(
        y=rng.binomial(1, expit(linear - 1)),
        treated=rng.binomial(1, expit(linear / 2)),
        cluster=cluster,
        stratum=cluster % 50,
        weight=rng.integers(1, 30, n),
    )


def fit_survey(frame):
    design = gs.stats.survey_design(frame, weights="weight", strata="stratum", clusters="cluster")
    return gs.stats.survey_glm(f"y ~ {COVARIATES}", design, family="binomial")


def bootstrap_row(folder):
    frame = pd.read_csv(harness.reference_dir() / "causal" / "nhefs.csv").dropna(subset="wt82_71")
    frame.to_csv(f"{folder}/nhefs.csv", index=False)
    options = {"treatment": "qsmk", "outcome": "wt82_71", "covariates": TERMS, "method": "ipw"}
    ours, fit = harness.cpu_seconds(
        lambda: gs.causal.effect(frame, n_bootstrap=N_BOOTSTRAP, **options)
    )
    theirs, estimate, se = harness.run_r(BOOTSTRAP_IN_R, folder)
    agreement = (
        f"estimates differ by {abs(fit.estimate - estimate):.0e}; errors {fit.se:.3f} and "
        f"{se:.3f}, from different resamples"
    )
    work = f"{N_BOOTSTRAP:,} bootstrap refits of the NHEFS weighted effect"
    return harness.race(work, "R glm and lm", ours, theirs, 5, agreement)


def survey_row(folder):
    frame = survey(100_000)
    frame.to_csv(f"{folder}/survey.csv", index=False)
    ours, fit = harness.cpu_seconds(lambda: fit_survey(frame), repeats=7)
    theirs, estimate, se = harness.run_r(SURVEY_IN_R, folder)
    agreement = (
        f"estimates differ by {np.abs(fit.estimate - estimate).max():.0e}, "
        f"errors by {np.abs(fit.se / se - 1).max():.0e} of their size"
    )
    work = "Design-based logistic fit: 100,000 rows, 10 covariates, 2,000 clusters in 50 strata"
    return harness.race(work, "survey::svyglm", ours, theirs, 3, agreement)


def memory_rows():
    frame = survey(1_000_000)
    censored = frame.assign(y=frame["y"].where(frame["weight"] > 3))
    calls = {
        "a design-based logistic fit": lambda: fit_survey(frame),
        "AIPW with censoring weights": lambda: gs.causal.effect(
            censored, treatment="treated", outcome="y", covariates=COVARIATES
        ),
    }
    return [
        harness.figure(
            f"Peak memory of {name}, a million rows and 10 covariates",
            f"{(harness.peak_bytes(call) + frame.memory_usage().sum()) / 1e9:.2f} GB",
            "under 2 GB",
        )
        for name, call in calls.items()
    ]


def main():
    harness.one_thread()
    with tempfile.TemporaryDirectory() as folder:
        rows = [bootstrap_row(folder), survey_row(folder), *memory_rows()]
    notes = """Our survey time includes building the design, and R's does not. Memory is what the
    call allocates at its peak, plus the data."""
    harness.publish("speed", "causal", rows, notes)


if __name__ == "__main__":
    main()
