"""Ordinary calls of `qtl`."""

from dataclasses import replace

import numpy as np
import pandas as pd

import genestats as gs
from tests.api.studies import call


def _qtl_model(s):
    return {"covariates": s.mice[["weight", "cage"]], "kinship": s.relatedness}


def _expression(s):
    calls = s.cross.genotypes.iloc[:, ::3].clip(lower=0)
    return calls + np.random.default_rng(0).normal(0, 0.3, calls.shape)


def _snps(s):
    markers = s.cross.markers.assign(position_bp=s.cross.markers["position_cm"] * 2e6)
    probs = gs.qtl.founder_probs(replace(s.cross, markers=markers))
    variants = pd.DataFrame({"chrom": "1", "position_bp": [3e6, 4e7], "sdp": [1, 2]})
    return call(probs, s.mice["trait"], variants, **_qtl_model(s))


EXAMPLES = {
    "qtl.find_map_breaks": lambda s: call(gs.qtl.viterbi(gs.qtl.simulate(n=30).cross)),
    "qtl.effect_curves": lambda s: call(s.probs, s.mice["trait"], "1", **_qtl_model(s)),
    "qtl.error_lod": lambda s: call(s.cross),
    "qtl.estimate_map": lambda s: call(s.cross),
    "qtl.find_mixups": lambda s: call(s.probs, _expression(s), min_lod=5),
    "qtl.fit_qtl": lambda s: call(s.probs, s.mice["trait"], ["m1_005", "m2_003"], **_qtl_model(s)),
    "qtl.mediate": lambda s: call(
        s.probs, s.mice["trait"], _expression(s), "m1_005", **_qtl_model(s)
    ),
    "qtl.relabel_samples": lambda s: call(
        _expression(s), gs.qtl.find_mixups(s.probs, _expression(s))
    ),
    "qtl.scan_peaks": lambda s: call(s.probs, s.mice["trait"], **_qtl_model(s)),
    "qtl.scan_snps": _snps,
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

RESTORING_FLAGS = {"qtl scan": ["--no-separate-x"]}
