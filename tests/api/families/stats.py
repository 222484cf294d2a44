"""Ordinary calls of `stats`."""

import numpy as np
import pandas as pd

import genestats as gs
from tests.api.studies import call, columns


def _assay(s):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(5, 1, (60, 3)), [f"s{k}" for k in range(60)], list("xyz"))
    return table.assign(plate=np.tile(["p", "q"], 30))


EXAMPLES = {
    "stats.check_study": lambda s: call(_assay(s)),
    "stats.find_misfit": lambda s: call(_assay(s)["y"], _assay(s)[["x", "z"]], "x"),
    "stats.find_odd_depth": lambda s: call(_assay(s)["x"]),
    "stats.find_odd_groups": lambda s: call(_assay(s)),
    "stats.find_odd_replicates": lambda s: call(_assay(s)[list("xyz")], list("aab")),
    "stats.find_odd_runs": lambda s: call(_assay(s)),
    "stats.find_odd_values": lambda s: call(_assay(s)),
    "stats.rank_normal": lambda s: call(s.donors["age"]),
    "stats.acat": lambda s: call(s.people["pvalue"]),
    "stats.class_prevalence": lambda s: call(
        s.controls[["call"]], gs.carrier.calibrate(s.controls), n_draws=100
    ),
    "stats.decompose_kinship": lambda s: call(s.kinship),
    "stats.design_matrix": lambda s: call("age + site", s.people),
    "stats.find_gap": lambda s: call(s.long_reads["mapq"], side="low"),
    "stats.fit_glm": lambda s: call(
        s.people["reads"],
        s.design,
        family="negbin",
        **columns(s.people, offset="pvalue", weights="weight", clusters="family"),
    ),
    "stats.fit_glm/formula": lambda s: call("y ~ age + site", data=s.people),
    "stats.fit_glm_batch": lambda s: call(
        s.people[["reads", "dose"]], s.design[["age", "one"]], family="poisson"
    ),
    "stats.fit_lmm": lambda s: call(s.people["y"], s.design, s.kinship),
    "stats.fit_poisson_glmm": lambda s: call(
        s.people["reads"], s.design, **columns(s.people, groups="family", offset="pvalue")
    ),
    "stats.fit_robust": lambda s: call(s.people["y"], s.design),
    "stats.likelihood_ratio_test": lambda s: call(
        gs.stats.fit_glm("y ~ age + site", s.people), gs.stats.fit_glm("y ~ age", s.people)
    ),
    "stats.qvalues": lambda s: call(s.people["pvalue"]),
    "stats.rogan_gladen": lambda s: call(30, 200, sensitivity=(90, 100), specificity=0.98),
    "stats.sampling_weights": lambda s: call(
        s.people,
        pd.DataFrame({"site": ["north", "south", "west"], "sample_fraction": [0.1, 0.2, 0.5]}),
        by="site",
    ),
    "stats.survey_design": lambda s: call(s.people, weights=s.people["weight"], strata="site"),
    "stats.survey_glm": lambda s: call("y ~ age + dose", s.survey, variance="jackknife"),
    "stats.survey_mean": lambda s: call("y", s.survey, by="dose"),
    "stats.survey_total": lambda s: call("reads", s.survey),
    "stats.two_phase_design": lambda s: call(s.people, sampled=s.people["drawn"], strata="site"),
}
