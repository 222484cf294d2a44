"""Ordinary calls of `mr`."""

import pandas as pd

import genestats as gs
from tests.api.studies import call


def _region(s):
    s.ld.write(s.folder / "ld.npz")
    s.exposure.write(s.folder / "x.tsv")
    s.outcome.write(s.folder / "y.tsv")
    return s.folder / "x.tsv", s.folder / "y.tsv", s.folder / "ld.npz"


def _mr_fit(s):
    x, y, ld = _region(s)
    return ["--exposure", f"x={x}", "--outcome", y, "--ld", ld, "--method", "ivw"]


def _mr_scan(s):
    x, y, ld = _region(s)
    regions = pd.DataFrame({"region": ["locus"], "exposure": "x", "file": str(x), "ld": str(ld)})
    return [s.file("regions.tsv", regions), "--outcome", f"y={y}"]


EXAMPLES = {
    "mr.analyse": lambda s: call(s.exposure.table, s.outcome.table, s.ld),
    "mr.constrained_ml": lambda s: call(s.independent, n_perturbations=20),
    "mr.contamination_mixture": lambda s: call(s.independent),
    "mr.debiased_ivw": lambda s: call(s.unselected),
    "mr.find_reversed": lambda s: call(s.region),
    "mr.fit": lambda s: call(s.independent),
    "mr.multivariable_median": lambda s: call(s.independent, n_bootstrap=20),
    "mr.presso": lambda s: call(s.independent, n_draws=100),
    "mr.remove_reversed": lambda s: call(s.region, gs.mr.find_reversed(s.region)),
    "mr.sensitivity": lambda s: call(gs.mr.select_instruments(s.region, r2=0.1)),
    "mr.weighted_mode": lambda s: call(s.independent, n_bootstrap=50),
    "mr.MRData": lambda s: call(**dict(s.instruments[:20].items())),
    "mr.adjust_for_overlap": lambda s: call(s.two_exposures, pd.Series({"x1": 0.1, "x2": 0.2})),
    "mr.conditional_f": lambda s: call(s.two_exposures),
    "mr.confidence_sets": lambda s: call(s.independent),
    "mr.correct_winners_curse": lambda s: call(s.independent),
    "mr.egger": lambda s: call(s.independent),
    "mr.find_failed_batches": lambda s: call(
        pd.Series({"p1": 0.08, "p2": 0.31, "p3": 0.09}),
        pd.Series({"p1": "b1", "p2": "b2", "p3": "b3"}),
    ),
    "mr.find_overlap": lambda s: call(s.unselected),
    "mr.find_pleiotropy": lambda s: call(s.two_exposures),
    "mr.gmm": lambda s: call(s.independent),
    "mr.harmonise": lambda s: call(s.exposure.table, s.outcome.table, s.ld),
    "mr.ivw": lambda s: call(s.two_exposures),
    "mr.leave_one_out": lambda s: call(s.independent),
    "mr.max_likelihood": lambda s: call(s.independent),
    "mr.pc_gmm": lambda s: call(s.two_exposures),
    "mr.remove_pleiotropy": lambda s: call(s.two_exposures, gs.mr.find_pleiotropy(s.two_exposures)),
    "mr.rescale": lambda s: call(s.two_exposures, pd.Series({"x1": 2.0, "x2": 0.5})),
    "mr.robust_ivw": lambda s: call(s.two_exposures),
    "mr.scan": lambda s: call({"locus": gs.mr.Region(s.exposure, s.ld)}, s.outcome.table),
    "mr.select_instruments": lambda s: call(s.region, r2=0.1),
    "mr.simulate": lambda s: call(effects=[0.2]),
    "mr.wald_ratio": lambda s: call(s.independent),
    "mr.weighted_median": lambda s: call(s.independent, n_bootstrap=100),
    "mr.within_batch_sd": lambda s: call(s.people["y"], s.people["site"]),
}

COMMANDS = {
    "mr fit": _mr_fit,
    "mr scan": _mr_scan,
}

CHANGED_DEFAULTS = ["flag genestats mr fit --method = 'ivw'"]
