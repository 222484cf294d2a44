"""Ordinary calls of `expression`."""

import numpy as np
import pandas as pd

import genestats as gs
from tests.api.studies import call
from tests.expression import files as geo


def _reads():
    counts = np.random.default_rng(0).negative_binomial(8, 0.05, (6, 80))
    samples = pd.DataFrame({"group": list("ababab")}, [f"s{k}" for k in range(6)])
    return pd.DataFrame(counts, samples.index).add_prefix("g"), samples


EXAMPLES = {
    "expression.differential": lambda s: call(_reads()[0], "group", data=_reads()[1], term="group"),
    "expression.read_counts": lambda s: call(_reads()[0].T.reset_index(names="gene")),
    "expression.Cohort": lambda s: call(
        expression=s.arrays.expression, characteristics=s.arrays.characteristics
    ),
    "expression.assess_cohort": lambda s: call(s.arrays, "trait", condition="age"),
    "expression.associate": lambda s: call(s.arrays, "trait", condition=["age", "sex"]),
    "expression.choose_cohort": lambda s: call([s.arrays], "trait"),
    "expression.define_trait": lambda s: call(s.arrays, "trait", cases=1, name="case"),
    "expression.filter_genes": lambda s: call(s.arrays),
    "expression.find_batch_structure": lambda s: call(
        gs.expression.simulate(n_samples=60, n_genes=300, batch_sd=1)[0], "trait"
    ),
    "expression.find_log_scale": lambda s: call(s.arrays),
    "expression.impute": lambda s: call(s.arrays, trait="trait"),
    "expression.lasso": lambda s: call(s.arrays, "trait", condition="age"),
    "expression.log_transform": lambda s: call(gs.expression.read_series_matrix(s.series_matrix)),
    "expression.map_probes": lambda s: call(
        gs.expression.read_series_matrix(s.series_matrix), s.probes
    ),
    "expression.predict_condition": lambda s: call(
        s.arrays,
        gs.expression.simulate(n_samples=80, n_genes=150, age_effect=1, rng=1)[0],
        "age",
    ),
    "expression.read_platform": lambda s: call(s.probes),
    "expression.read_series_matrix": lambda s: call(s.file("matrix.txt", geo.MATRIX)),
    "expression.read_soft": lambda s: call(s.file("family.soft", geo.FAMILY)),
    "expression.read_tcga": lambda s: call(
        pd.DataFrame({"gene": ["TP53", "MYC"], "TCGA-AB-1234-01": [9.1, 3], "TCGA-AB-1234-11": 8.0})
    ),
    "expression.score_selection": lambda s: call(
        s.ranked, list(s.genes.index[s.genes["hit"]]), universe=s.genes.index
    ),
    "expression.simulate": lambda s: call(n_samples=20, n_genes=60, n_associated=5),
    "expression.stability_selection": lambda s: call(s.arrays, "trait", n_pairs=5),
    "expression.table_similarity": lambda s: call(
        s.guides[["growth", "own"]] + s.guides[["gc"]].to_numpy(), s.guides[["growth", "own", "gc"]]
    ),
}

COMMANDS = {
    "expression differential": lambda s: [
        s.file("reads.tsv", _reads()[0].T.reset_index(names="gene")),
        *("--samples", s.file("libraries.tsv", _reads()[1].reset_index(names="sample"))),
        *("--formula", "group", "--term", "group"),
    ],
    "expression associate": lambda s: [
        *(s.series_matrix, s.file("probes.tsv", s.probes), "--trait", "trait")
    ],
}
