"""Ordinary calls of `screens`."""

import pandas as pd

import genestats as gs
from tests.api.studies import SCREEN_ARMS, call, columns

KNOCKDOWN = {"transcript": "own", "neighbour": "other", "gc": "gc", "distance_bp": "distance"}

DESIGN = pd.DataFrame({"sample": ["T0", "T1_1", "T1_2"], "late": [0, 1, 1]})


def _screen():
    return gs.screens.simulate(n_genes=60).screen


EXAMPLES = {
    "screens.rank_by_design": lambda s: call(_screen(), "late", data=DESIGN, term="late"),
    "screens.ScreenCounts": lambda s: call(
        counts=s.screen.counts, genes=s.screen.genes, is_control=s.screen.is_control
    ),
    "screens.TimeCourse": lambda s: call(
        start=s.time_course.iloc[:, :2].set_axis(["a", "b"], axis=1),
        end=s.time_course.iloc[:, 2:].set_axis(["a", "b"], axis=1),
    ),
    "screens.adjust_gc": lambda s: call(
        s.guides["growth"], s.guides["gc"], covariates=s.guides[["own", "other"]]
    ),
    "screens.compare_guides": lambda s: call(s.screen, **SCREEN_ARMS),
    "screens.decompose_growth": lambda s: call(
        s.guides["growth"], **columns(s.guides, **KNOCKDOWN)
    ),
    "screens.find_controls": lambda s: call(pd.Series({"a": "NTC", "b": "TP53", "c": "LacZ"})),
    "screens.find_swapped_guides": lambda s: call(
        s.guides["growth"] + (s.guides.index == "g007"), **columns(s.guides, **KNOCKDOWN)
    ),
    "screens.guide_growth": lambda s: call(
        gs.screens.read_time_course(s.time_course.reset_index(names="guide"))
    ),
    "screens.isoform_effects": lambda s: call(
        **columns(s.guides, growth="retest", overlap="own", efficiency="other", plates="plate"),
        offsets=gs.screens.plate_offsets(s.guides["retest"], s.guides["plate"], s.guides["growth"]),
    ),
    "screens.normalise": lambda s: call(s.screen),
    "screens.plate_offsets": lambda s: call(
        **columns(s.guides, growth="retest", plates="plate", screen="growth")
    ),
    "screens.rank_genes": lambda s: call(s.screen, **SCREEN_ARMS),
    "screens.read_counts": lambda s: call(s.count_table),
    "screens.read_time_course": lambda s: call(s.time_course.reset_index(names="guide")),
    "screens.replicate_qc": lambda s: call(s.screen, SCREEN_ARMS),
    "screens.simulate": lambda s: call(n_genes=20, n_controls=10),
}

COMMANDS = {
    "screens design": lambda s: [
        s.file("guides.tsv", _screen().to_frame().reset_index()),
        *("--samples", s.file("design.tsv", DESIGN), "--formula", "late", "--term", "late"),
    ],
    "screen rank": lambda s: [s.file("counts.tsv", s.count_table), "-c", "T0", "-t", "T1_1,T1_2"],
}
