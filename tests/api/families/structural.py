"""Ordinary calls of `structural`."""

import pandas as pd

import genestats as gs
from tests.api.studies import call, columns, labelled

ACTIVITIES = {"*1": 1.0, "*4": 0.0, "*10": 0.25}

EXAMPLES = {
    "structural.activity_scores": lambda s: call(
        labelled("p", call=["*1/*4", "*1/*10", "*4/*4"])["call"],
        pd.Series(ACTIVITIES),
        confidence=labelled("p", confidence=[0.99, 0.4, 0.95])["confidence"],
        min_confidence=0.9,
    ),
    "structural.allelic_imbalance": lambda s: call(s.tumour["alt"], s.tumour["depth"]),
    "structural.associate": lambda s: call(
        s.calibration, s.inversion[0], outcome="trait", covariates="ancestry + age"
    ),
    "structural.calibrate_dosage": lambda s: call(
        s.inversion[1], **columns(s.inversion[0], measured="measured_segment", ancestry="ancestry")
    ),
    "structural.calibrate_nested": lambda s: call(
        s.inversion[1],
        **columns(s.inversion[0], segment="measured_segment", outer="measured_outer"),
    ),
    "structural.cancer_cell_fraction": lambda s: call(
        *(s.tumour[name] for name in ("fraction", "purity", "copies")), depth=s.tumour["depth"]
    ),
    "structural.find_failures": lambda s: call(
        s.long_reads, [gs.structural.Gate("mapq", "high")], among=s.long_reads["used"]
    ),
    "structural.find_unreliable_calls": lambda s: call(s.long_reads),
    "structural.long_read_gates": lambda s: call(["mapq", "pair_balance"]),
    "structural.read_tags": lambda s: call(s.inversion[1].reset_index(names="sample")),
    "structural.scan": lambda s: call(
        s.calibration, s.inversion[0], outcome="trait", by="ancestry", min_samples=20
    ),
    "structural.simulate": lambda s: call(60, n_panel=30, n_markers=2),
}

COMMANDS = {
    "structural dosage": lambda s: [
        s.file("tags.tsv", s.inversion[1].rename_axis("sample")),
        s.file("samples.tsv", s.inversion[0].rename_axis("sample")),
        *("--measured", "measured_segment"),
    ],
    "structural qc": lambda s: [s.file("calls.tsv", s.long_reads)],
}
