"""Ordinary calls of `gwas`."""

from functools import cache

import pandas as pd

import genestats as gs
from tests.api.studies import call

COHORT = gs.gwas.simulate(150, n_variants=120, heritability=0.6)
G, PEOPLE = COHORT.genotypes, COHORT.people
IDS = G.variants["variant_id"]
SETS = pd.DataFrame({"set": ["a"] * 4 + ["b"] * 4, "variant_id": IDS[:80:10].to_list()})


@cache
def _polygenic():
    cohort = gs.gwas.simulate(500, n_variants=1200, n_causal=300, heritability=0.9, fst=0)
    stats = gs.gwas.scan(cohort.genotypes, cohort.people["height"]).sumstats
    return stats, gs.gwas.ld_scores(cohort.genotypes, window_kb=1000)


def _written(s):
    _polygenic()[1].write(s.folder / "ld")
    return s.folder / "ld"


def _halves():
    y = PEOPLE["height"]
    return {"a": gs.gwas.scan(G, y[:80]).sumstats, "b": gs.gwas.scan(G, y[80:]).sumstats}


EXAMPLES = {
    "gwas.find_relatives": lambda s: call(G),
    "gwas.genetic_correlation": lambda s: call(_polygenic()[0], *_polygenic()),
    "gwas.hardy_weinberg": lambda s: call([[10, 20, 12]]),
    "gwas.kinship": lambda s: call(G),
    "gwas.ld_score_regression": lambda s: call(*_polygenic()),
    "gwas.ld_scores": lambda s: call(G, window_kb=500),
    "gwas.meta_analyse": lambda s: call(_halves()),
    "gwas.pca": lambda s: call(G, 2),
    "gwas.population_frequencies": lambda s: call(G, PEOPLE["population"]),
    "gwas.prune": lambda s: call(G),
    "gwas.quality_control": lambda s: call(
        G, controls=PEOPLE["disease"] == 0, batches=PEOPLE["population"]
    ),
    "gwas.read_ld_scores": lambda s: call(_written(s)),
    "gwas.reml": lambda s: call(PEOPLE["height"], gs.gwas.kinship(G), covariates=PEOPLE[["age"]]),
    "gwas.scan": lambda s: call(G, PEOPLE["height"], covariates=PEOPLE[["age", "population"]]),
    "gwas.scan/mixed": lambda s: call(G, PEOPLE["height"], kinship=gs.gwas.kinship(G)),
    "gwas.scan_sets": lambda s: call(G, PEOPLE["disease"], SETS, covariates=PEOPLE[["age"]]),
    "gwas.score": lambda s: call(
        G, G.variants.assign(weight=COHORT.effects.to_numpy()), ancestry=PEOPLE[["age"]]
    ),
    "gwas.simulate": lambda s: call(20, n_variants=40),
}
