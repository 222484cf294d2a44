"""Cox regression against R's coxph and lifelines, and the scan against a loop over coxph."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import genestats as gs
from benchmarks import harness
from benchmarks.peers.gwas import COVARIATES, write_cohort

FORMULA = " + ".join(COVARIATES)
TIMES = {"time": "time", "event": "dead"}


def followed(x):
    rng = np.random.default_rng(1)
    time = rng.exponential(np.exp(-0.2 * x["x0"])) + 0.01
    return x.assign(
        time=time, start=time * rng.uniform(0, 0.5, len(x)), dead=rng.binomial(1, 0.6, len(x))
    )


def fits(folder):
    data = followed(
        pd.DataFrame(np.random.default_rng(0).normal(size=(200_000, 10)), columns=COVARIATES)
    )
    data.to_csv(folder / "d.csv", index=False)
    lifelines = harness.run_python(
        "import time, lifelines, pandas as pd\nd = pd.read_csv('d.csv').drop(columns='start')\n"
        "t = time.process_time(); lifelines.CoxPHFitter().fit(d, 'time', 'dead')\n"
        "print(time.process_time() - t)",
        folder,
    )
    for start in None, "start":
        ours, fit = harness.cpu_seconds(
            lambda s=start: gs.survival.cox(data, FORMULA, start=s, **TIMES)
        )
        seconds, beta = harness.run_r(
            f"library(survival); d <- read.csv('d.csv')\n"
            f"t <- cpu(f <- coxph(Surv({'start, ' * bool(start)}time, dead) ~ {FORMULA}, d))\n"
            "cat(jsonlite::toJSON(c(t, coef(f)[[1]]), digits = 12))",
            folder,
        )
        peer = "lifelines" if not start and lifelines < seconds else "coxph"
        work = "Cox: 200,000 rows, 10 covariates" + ", delayed entry" * bool(start)
        agreement = f"within {abs(beta - fit.estimate.iloc[0]):.0e} of coxph"
        yield harness.race(
            work, peer, ours, seconds if peer == "coxph" else lifelines, 5, agreement
        )


def scan(folder):
    data = followed(write_cohort(folder, 10_000, 50_000))
    ours, found = harness.cpu_seconds(
        lambda: gs.survival.scan(folder / "c.bed", data, covariates=FORMULA, **TIMES), 1
    )
    table = found.to_frame()[:50]
    dosage = gs.genetics.open_genotypes(folder / "c.bed").read(variants=table["variant_id"]).dosage
    data.join(pd.DataFrame(dosage, data.index).add_prefix("g")).to_csv(folder / "d.csv")
    seconds, *z = harness.run_r(
        "library(survival); d <- read.csv('d.csv'); z <- c()\n"
        "t <- cpu(for (j in 0:49) { d$g <- d[[paste0('g', j)]]\n"
        f"f <- coxph(Surv(time, dead) ~ g + {FORMULA}, d)\n"
        "z <- c(z, coef(f)[[1]] / sqrt(f$var[1, 1])) })\ncat(jsonlite::toJSON(c(t, z)))",
        folder,
    )
    gap = np.nanmedian(np.abs(table["beta"] / table["se"] - z))
    work = "Survival scan: 10,000 people, 50,000 variants, 10 covariates"
    return harness.race(
        work, "a loop over coxph", ours, 1000 * seconds, 100, f"z differs by a median {gap:.3f}"
    )


def main():
    harness.one_thread()
    with tempfile.TemporaryDirectory() as name:
        rows = [*fits(Path(name)), scan(Path(name))]
    notes = "Tables are in memory; the scan reads a .bed. The loop is scaled from 50 variants."
    harness.publish("speed", "survival", rows, notes)


if __name__ == "__main__":
    main()
