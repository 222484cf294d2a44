"""False discovery rates, power and coverage of the gene tests, the lasso and the batch detector."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.harness import accuracy, figure, one_thread, publish, reference_dir
from genestats import expression

RUNS = 1000
METHODS = {"factors": "hidden factors", "mixed": "mixed model", "none": "naive: no adjustment"}
SETTINGS = {
    "no batch": {},
    "batch confounded with the trait": {"batch_sd": 1},
    "24 samples, confounded batch, co-expression": {
        "n_samples": 24,
        "effect": 2.5,
        "batch_sd": 1,
        "coexpression": 0.3,
    },
}
simulate = partial(expression.simulate, n_genes=1000)


def discoveries(selected, effects):
    """Return the false share of a selection, its power and its number of false genes."""
    false = int((effects[selected] == 0).sum())
    return false / max(len(selected), 1), (len(selected) - false) / (effects != 0).sum(), false


def summary(outcomes):
    rate, power, false = np.mean(outcomes, axis=0)
    return f"false discovery rate {rate:.1%}, power {power:.0%}, {false:.2f} false genes"


def gene_tests(setting, make):
    outcomes, fits = defaultdict(list), defaultdict(list)
    for seed in range(RUNS):
        cohort, effects = make(rng=seed)
        truth, rng = effects.to_numpy(), np.random.default_rng([seed, 1])
        real, null = (rng.choice(np.flatnonzero(kind)) for kind in (truth > 0, truth == 0))
        for structure in METHODS:
            tests = expression.associate(cohort, "trait", structure=structure)
            outcomes[structure].append(discoveries(tests.selected, effects))
            estimate = tests.estimate.iloc[real]
            ends = tests.conf_int().iloc[real]
            fits[structure].append([estimate, truth[real], *ends, tests.pvalue.iloc[null]])
    rows = []
    for structure, method in METHODS.items():
        rows.append(accuracy(setting, method, *np.transpose(fits[structure])))
        rows.append(figure(f"Gene tests, {setting}: {method}", summary(outcomes[structure]), "5%"))
    return rows


def real_arrays():
    """Return a simulator that adds effects of a random trait to GSE55457's own expression."""
    folder = reference_dir() / "expression"
    probes = expression.read_series_matrix(folder / "GSE55457_series_matrix.txt.gz")
    logs = expression.log_transform(probes)
    values = expression.map_probes(logs, folder / "GPL96_gene_symbol.tsv.gz").expression

    def make(rng):
        rng = np.random.default_rng(rng)
        genes = values.sample(2000, axis=1, random_state=rng)
        trait = rng.permutation(len(genes)) % 2
        effects = 1.5 * genes.std() * np.r_[np.tile([1, -1], 20), np.zeros(1960)]
        known = logs.characteristics.assign(trait=trait)
        return replace(
            logs, expression=genes + np.outer(trait, effects), characteristics=known
        ), effects

    return make


def selections():
    methods = {
        "lasso": expression.lasso,
        "naive: lasso, penalty 0.001": partial(expression.lasso, structure="none", penalty=0.001),
        "stability selection": partial(expression.stability_selection, n_pairs=10),
    }
    outcomes = defaultdict(list)
    for seed in range(RUNS):
        cohort, effects = simulate(rng=seed, n_genes=500, n_associated=5, batch_sd=1)
        for name, method in methods.items():
            outcomes[name].append(discoveries(method(cohort, "trait").selected, effects))
    targets = {"stability selection": "1 false gene"}
    what = "Selecting 5 of 500 genes, confounded batch"
    return [figure(f"{what}: {n}", summary(outcomes[n]), targets.get(n, "")) for n in methods]


def detection():
    rows = []
    for setting, options, target in [
        ("false alarms on independent genes", {}, "1%"),
        ("alarms on co-expressed modules", {"coexpression": 0.3}, ""),
        ("detection of a batch of 0.3 sd", {"batch_sd": 0.3}, ""),
    ]:
        cohorts = (simulate(rng=seed, **options)[0] for seed in range(RUNS))
        found = [
            expression.find_batch_structure(c, "trait", condition="age").found for c in cohorts
        ]
        rows.append(figure(f"Batch structure: {setting}", f"{np.mean(found):.1%}", target))
    return rows


def two_steps():
    fits, options = defaultdict(list), {"n_samples": 100, "n_genes": 50, "n_associated": 0}
    for seed in range(RUNS):
        cohort = simulate(rng=[seed, 0], age_effect=1, **options)[0]
        source = simulate(rng=[seed, 1], **options)[0]
        age = expression.predict_condition(
            cohort, source, "age", genes=cohort.expression.columns[:9]
        )
        for name, condition in {
            "two steps": age,
            "measured": "age",
            "naive: ignored": None,
        }.items():
            tests = expression.associate(cohort, "trait", condition=condition, structure="none")
            row = tests.to_frame().loc["G10"]
            fits[name].append([row["estimate"], 0, row["lower"], row["upper"], row["pvalue"]])
    setting = "a gene that follows only age, with older cases"
    return [accuracy(setting, name, *np.transpose(values)) for name, values in fits.items()]


def main():
    one_thread()
    rows = []
    for setting, options in SETTINGS.items():
        rows += gene_tests(setting, partial(simulate, **options))
    rows += gene_tests("effects added to GSE55457", real_arrays())
    rows += selections() + detection() + two_steps()
    notes = """Unless stated, 60 samples and 1,000 genes, of which 20 differ by 1.5 sd. Bias and
    coverage are of one raised gene's log2 fold change in each run, and rejection is of one gene
    without an effect. The rows for GSE55457 use its 33 arrays, 2,000 of its genes and a random
    trait. The mixed model is conservative, because the trait's own genes enter the similarity. The
    lasso promises no error rate. Two steps leave the confounding that the prediction misses."""
    publish("calibration", "expression", rows, notes)


if __name__ == "__main__":
    main()
