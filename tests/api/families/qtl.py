"""Ordinary calls of `qtl`."""

import pandas as pd

import genestats as gs
from tests.api.studies import call


def _qtl_model(s):
    return {"covariates": s.mice[["weight", "cage"]], "kinship": s.relatedness}


EXAMPLES = {
    "qtl.effect_curves": lambda s: call(s.probs, s.mice["trait"], "1", **_qtl_model(s)),
    "qtl.estimate_error_rate": lambda s: call(s.cross),
    "qtl.find_confounded_peaks": lambda s: call(s.probs, s.mice["trait"], **_qtl_model(s)),
    "qtl.find_duplicate_lines": lambda s: call(s.cross),
    "qtl.find_flipped_markers": lambda s: call(gs.qtl.flip_markers(s.cross, ["m1_007"])),
    "qtl.find_mismatched_lines": lambda s: call(s.cross),
    "qtl.find_peaks": lambda s: call(
        gs.qtl.scan(s.probs, s.mice[["trait", "weight"]]),
        threshold=pd.Series({"trait": 3.0, "weight": 20.0}),
    ),
    "qtl.flip_markers": lambda s: call(s.cross, ["m1_007"]),
    "qtl.founder_effects": lambda s: call(s.probs, s.mice["trait"], "m1_005", **_qtl_model(s)),
    "qtl.founder_probs": lambda s: call(s.cross),
    "qtl.heritability": lambda s: call(s.mice["trait"], **_qtl_model(s)),
    "qtl.kinship": lambda s: call(s.probs),
    "qtl.locate_peak": lambda s: call(gs.qtl.scan(s.probs, s.mice["trait"]), "1"),
    "qtl.make_cross": lambda s: call(s.calls, s.cross.markers, design="f2", phenotypes=s.mice),
    "qtl.map_distance": lambda s: call(0.2, map_function="kosambi"),
    "qtl.permute": lambda s: call(
        s.probs, s.mice["trait"], strata=s.mice["cage"], n_permutations=20, **_qtl_model(s)
    ),
    "qtl.read_cross": lambda s: call(s.control_file),
    "qtl.recombination_fraction": lambda s: call([1.0, 30.0]),
    "qtl.scan": lambda s: call(s.probs, s.mice["trait"], **_qtl_model(s)),
    "qtl.simulate": lambda s: call("bc", n=10, n_markers=10, n_chromosomes=2),
    "qtl.viterbi": lambda s: call(s.cross),
}

COMMANDS = {
    "qtl scan": lambda s: [s.control_file, "--n-permutations", 40],
}
