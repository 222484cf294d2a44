"""Bias and coverage of treatment effects, net utility and design-based estimates."""

from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.special import expit

import genestats as gs
from benchmarks import harness

RUNS = 1000
TERMS = "age + severity + site"
DOUBTS = ("poor_overlap", "imbalance", "small_effective_n")
METHODS = {"ipw": "IPW", "standardisation": "Standardisation", "aipw": "AIPW"}


def summarise(setting, fits, truths):
    """Return a row per method, from lists of estimates."""
    rows = []
    for method, own in fits.items():
        estimate, lower, upper, pvalue = np.transpose(own)
        null = pvalue if truths[method] == 0 else None
        rows.append(harness.accuracy(setting, method, estimate, truths[method], lower, upper, null))
    return rows


def numbers(fit):
    return fit.estimate, *fit.conf_int(), fit.pvalue


def effects(setting, n, methods, *, utility=False, **model):
    fits, doubts = defaultdict(list), []
    for seed in range(RUNS):
        frame = gs.causal.simulate(n, rng=seed, **model)
        options = {"treatment": "treated", "covariates": TERMS}
        seen = frame.dropna().assign(one=1)
        crude = gs.stats.fit_glm(seen["benefit"], seen[["one", "treated"]], covariance="robust")
        fits["Naive: difference among the assessed"].append(numbers(crude.term("treated")))
        for method in methods:
            try:
                fit = gs.causal.effect(frame, outcome="benefit", method=method, **options)
            except gs.GenestatsError:
                fits[METHODS[method]].append([np.nan] * 4)
            else:
                fits[METHODS[method]].append(numbers(fit))
        doubts.append([code in fit.findings for code in DOUBTS])
        if utility:
            harm = gs.causal.effect(frame, outcome="toxicity", method=method, **options)
            net = gs.causal.net_utility(fit, harm.arm("treated"), weight=0.35)
            fits["Net utility"].append(numbers(net))
    truths = dict.fromkeys(fits, frame.attrs["benefit_difference"])
    truths["Net utility"] = frame.attrs["benefit_difference"] - 0.35 * frame.attrs["toxicity_risk"]
    rates = ", ".join(f"{c} {r:.1%}" for c, r in zip(DOUBTS, np.mean(doubts, axis=0), strict=True))
    return [*summarise(setting, fits, truths), harness.figure(f"Findings: {setting}", rates)]


def surveys():
    rng = np.random.default_rng(0)
    cluster = np.arange(40_000) // 20
    x, stratum = rng.normal(size=40_000) + rng.normal(size=2000)[cluster], cluster % 4
    y = rng.binomial(1, expit(-1.5 + (0.2 + 0.25 * stratum) * x + rng.normal(size=2000)[cluster]))
    population = pd.DataFrame({"x": x, "y": y, "stratum": stratum, "cluster": cluster, "N": 500})
    population["one"] = 1
    truth = gs.stats.fit_glm("y ~ x", population, family="binomial").estimate["x"]
    rows = []
    for setting, drawn in (("240 clusters", (40, 40, 60, 100)), ("32 clusters", (4, 6, 8, 14))):
        fits = defaultdict(list)
        for _ in range(RUNS):
            chosen = [4 * rng.choice(500, n, replace=False) + h for h, n in enumerate(drawn)]
            sample = population[np.isin(cluster, np.concatenate(chosen))]
            design = gs.stats.survey_design(
                sample, strata="stratum", clusters="cluster", population_size="N"
            )
            for name, fit in {
                "Naive: unweighted GLM": gs.stats.fit_glm(
                    sample["y"], sample[["one", "x"]], family="binomial"
                ),
                "Design-based GLM": gs.stats.survey_glm("y ~ x", design, family="binomial"),
            }.items():
                fits[name].append(numbers(fit.term("x")))
        rows += summarise(
            f"Log odds ratio, {setting} in 4 strata", fits, dict.fromkeys(fits, truth)
        )
    fits = defaultdict(list)
    for _ in range(RUNS):
        cohort = population.iloc[rng.integers(40_000, size=3000)].reset_index()
        typed = rng.random(3000) < np.where(cohort["y"], 0.6, 0.1)
        design = gs.stats.two_phase_design(cohort, sampled=typed, strata="y")
        naive = gs.stats.fit_glm(cohort["x"][typed], cohort["one"][typed]).term("one")
        fits["Naive: mean of the subsample"].append(numbers(naive))
        fits["Two-phase mean"].append(numbers(gs.stats.survey_mean("x", design).term("x")))
    return rows + summarise("Case-enriched second phase", fits, dict.fromkeys(fits, x.mean()))


def main():
    harness.one_thread()
    rows = effects("600 people", 600, list(METHODS), utility=True)
    rows += effects("350 people, no effect", 350, ["aipw"], log_odds_ratio=0)
    rows += effects("600 people, poor overlap", 600, ["ipw", "aipw"], confounding=3)
    notes = """Effects are risk differences, with confounded treatment and about a fifth of outcomes
    not assessed. The findings' rates are false alarms except under poor overlap. Survey samples are
    drawn from one population of 40,000, whose own value is the truth."""
    harness.publish("calibration", "causal", rows + surveys(), notes)


if __name__ == "__main__":
    main()
