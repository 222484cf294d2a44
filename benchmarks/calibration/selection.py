"""Bias, coverage and size of the estimators: ``python -m benchmarks.calibration.selection``."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks import harness
from genestats import selection, stats

RUNS = 1000
LARGE = {"population_size": 10_000, "ploidy": 2}
SMALL = {"population_size": {0: 200, 19: 280, 27: 300, 40: 90}, "ploidy": 1}
POOLED = {"population_size": 250, "ploidy": 2}
PANEL = {"generations": range(0, 201, 20), "totals": 50}
ANCIENT = {"generations": range(6, 61, 6), "totals": 80, "error_rate": (0.31, 0.01)}
POOLS = {"generations": [0, 15, 37, 59], "totals": 80, "pool_chromosomes": 100}
SETTINGS = [
    ("10,000 diploids, 11 samples of 50", LARGE, PANEL, (0, 0.03)),
    ("The same, from frequency 0.01", LARGE, PANEL | {"initial": 0.01}, (0, 0.03)),
    ("90 to 300 haploids, reads with 31% damage", SMALL, ANCIENT | {"initial": 0.25}, (0, 0.08)),
    ("250 diploids, pools of 50 read to depth 80", POOLED, POOLS, (0, 0.05)),
]


def row(setting, method, table, truth):
    pvalue = table["pvalue"] if truth == 0 else None
    ends = table["lower"], table["upper"]
    return harness.accuracy(setting, method, table["estimate"], truth, *ends, pvalue)


def logistic_trend(data, ploidy):
    """The usual shortcut: a line through the log odds, with no drift, miscalls or pool."""
    design = np.c_[np.ones(len(data.generations)), data.generations - data.generations.mean()]
    shares, depths = data.counts / data.totals, data.totals[:, 0]
    fits = stats.fit_glm_batch(shares, design, family="binomial", weights=depths)
    slope, se = fits.estimate.iloc[:, 1], fits.se.iloc[:, 1]
    ends = {"estimate": slope, "lower": slope - 1.96 * se, "upper": slope + 1.96 * se}
    table = np.expm1((ploidy * pd.DataFrame(ends)).clip(*np.log([0.5, 2])))
    return table.assign(pvalue=fits.pvalue.iloc[:, 1])


def single_loci():
    for seed, (name, model, design, values) in enumerate(SETTINGS):
        for s in values:
            data = selection.simulate(s=s, n_loci=RUNS, rng=seed, **design, **model)
            found, setting = selection.scan(data, **model).to_frame(), f"{name}; s = {s}"
            yield row(setting, "selection.fit", found, s)
            if (flagged := (found["status"] != "ok").sum()) > RUNS / 100:
                kept = found[found["status"] == "ok"]
                yield row(setting, f"selection.fit, without the {flagged} it flags", kept, s)
            yield row(setting, "logistic trend", logistic_trend(data, model["ploidy"]), s)
            if "error_rate" in design and s:
                mean = selection.scan(replace(data, error_rate=0.16), **model).to_frame()
                yield row(setting, "selection.fit with symmetric error", mean, s)


def epochs_and_differences():
    model = {"population_size": 150, "ploidy": 1}
    design = {"generations": [0, 5, 10], "totals": 100, "initial": 0.4}
    data = selection.simulate(s=0.03, n_loci=RUNS + 1, **model, **design)
    before, differences, late, constant = selection.fit(data.select(RUNS), **model), [], [], []
    for locus in range(RUNS):
        fit = selection.fit(data.select(locus), **model)
        epochs = fit.by_epoch([5])
        differences.append(selection.compare(fit, before).to_frame())
        late.append(epochs.to_frame().iloc[[1]])
        constant.append(epochs.constant.pvalue)
        before = fit
    setting = "150 haploids, 3 samples of 100; s = 0.03"
    yield row(f"{setting} at both of two loci", "selection.compare", pd.concat(differences), 0)
    method = "by_epoch: the second of two, and the test of a constant s"
    late = pd.concat(late)
    yield harness.accuracy(setting, method, late.estimate, 0.03, late.lower, late.upper, constant)


def population_sizes():
    tables = {"likelihood": [], "jonas": [], "waples": []}
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        design = {"generations": [0, 30], "totals": 60, "pool_chromosomes": 100}
        data = selection.simulate(s=0, initial=rng.beta(0.7, 1.5, 300), rng=rng, **design, **POOLED)
        for method, found in tables.items():
            found.append(
                selection.estimate_population_size(data, ploidy=2, method=method).to_frame()
            )
    setting = "Size of 250 diploids from 300 loci, pools of 50 read to depth 60"
    for method, found in tables.items():
        yield row(setting, f"estimate_population_size, {method}", pd.concat(found), 250)


def ancient_samples():
    design = {"generations": range(0, 201, 50), "totals": 300}
    rng, tables = np.random.default_rng(0), {"selection.fit": [], "taking the dates as exact": []}
    data = selection.simulate(s=0.03, initial=0.15, n_loci=RUNS // 2, **design, **LARGE)
    for locus in range(data.n_loci):
        dates = np.maximum.accumulate(100 + data.generations + rng.normal(0, 15, 5).round())
        for found, sd in zip(tables.values(), (15, None), strict=True):
            dated = replace(data.select(locus), generations=dates, generation_sd=sd)
            found.append(selection.fit(dated, **LARGE).to_frame())
    setting = "5 samples of 300 over 200 generations, each dated to within 15; s = 0.03"
    for method, found in tables.items():
        yield row(setting, method, pd.concat(found), 0.03)
    model = {"population_size": 1000, "ploidy": 2}
    design = {"generations": range(0, 161, 20), "totals": 100, "initial": 1 / 2000}
    data = selection.simulate(s=0.12, n_loci=2500, **design, **model)
    kept = data.variants.index[data.variants["final_frequency"] > 0][:200]
    fits = [selection.fit(data.select(locus), **model) for locus in kept]
    setting = "A new mutation with s = 0.12 that survives 160 generations in 1,000 diploids"
    yield row(setting, "fit.age", pd.concat(fit.age().to_frame() for fit in fits), 160)
    table = pd.concat(fit.dominance().to_frame() for fit in fits)
    yield row(setting, "fit.dominance", table, 0.5)


def replicate_against_replicate():
    """Take one replicate of the fly experiment as if it had become another."""
    flies = pd.read_csv(harness.reference_dir() / "selection" / "dmel_poolseq.csv.gz")
    counts, totals = (flies[[f"{part}_F59_R{r}" for r in (1, 2)]].to_numpy().T for part in "kn")
    data = selection.TimeSeries(counts=counts, totals=totals, generations=[0, 118])
    plain = selection.cmh(data)
    for name, found in ("plain", plain), ("calibrated", plain.calibrated()):
        what = f"Real flies, one replicate against another: p under 0.05 by the {name} CMH test"
        yield harness.figure(what, f"{(found.pvalue.dropna() < 0.05).mean():.1%}", "5%")


def lattice_error():
    """Compare with the full chain on random designs."""
    worst, rng = 0.0, np.random.default_rng(0)
    for size in [*rng.choice([300, 600, 1250], 39), 5_000]:
        generations = np.r_[0, rng.choice([1, 2, 7, 20], 4).cumsum()]
        s, middle = rng.choice([0, 0.02, -0.05, 0.2, 0.8]), generations[-1] // 2
        model = {
            "population_size": {0: size, middle: size // rng.choice([1, 30]), middle + 2: size},
            "ploidy": 2,
            "dominance": rng.choice([0, 0.5, 1]),
            "mutation_rate": rng.choice([0, 1e-8, 1e-4]),
        }
        starts = np.tile([1 / size, 0.003, 0.02, 0.5, 0.995], 2)
        design = {"generations": generations, "totals": rng.choice([1, 10, 100, 5000], 5)}
        data = selection.simulate(s=s, initial=starts, rng=rng, **design, **model)
        exact, lattice = (
            selection.loglik(data, s=[s - 0.05, s], method=method, **model)
            for method in ("exact", "lattice")
        )
        near = exact > exact.max(axis=0) - 5
        worst = max(worst, np.abs(lattice[near] - exact[near]).max())
    what = (
        "Largest error of the lattice's log-likelihood near the maximum: 40 designs with 300 to "
        "5,000 diploids, bottlenecks, rare alleles and depths of 1 to 5,000"
    )
    yield harness.figure(what, f"{worst:.1g}", "under 0.05")


def main():
    harness.one_thread()
    rows = [*single_loci(), *epochs_and_differences(), *population_sizes(), *lattice_error()]
    rows += [*ancient_samples(), *replicate_against_replicate()]
    notes = """Data come from the full Wright-Fisher chain, starting between 0.1 and 0.9 unless
        stated; fits use the default uniform start. Where an allele is often lost or fixed, the
        likelihood peaks on a bound, which the fit flags; such runs dominate the bias, and the
        chi-squared test is no longer exact. The logistic trend is held to the same bounds."""
    harness.publish("calibration", "selection", rows, notes)


if __name__ == "__main__":
    main()
