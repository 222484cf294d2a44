"""Ordinary calls of `acmg`."""

import pandas as pd

from tests.api.studies import call

EXAMPLES = {
    "acmg.evidence_code": lambda s: call(20.0),
    "acmg.calibrate_odds": lambda s: call(0.1),
    "acmg.classify": lambda s: call("PVS1, PM2_Supporting"),
    "acmg.classify_table": lambda s: call(s.variants.reset_index(names="variant")),
    "acmg.code_strengths": lambda s: call(s.variants["codes"], s.variants["pathogenic"]),
    "acmg.gene_validity": lambda s: call(pd.Series({"null_variant": 8, "function": 1.5}), sop=5),
    "acmg.odds_path": lambda s: call(
        true_positives=38, false_negatives=2, false_positives=1, true_negatives=39
    ),
    "acmg.parse_codes": lambda s: call("pvs1; PM2 (supporting)"),
    "acmg.posterior_probability": lambda s: call(pd.Series({"a": 6, "b": -2, "c": 1})),
    "acmg.read_evidence_repository": lambda s: call(s.variants.reset_index(names="variant")),
    "acmg.score_codes": lambda s: call(["PS3", "PM1"], ["PS3_Supporting", "PM2"]),
    "acmg.score_extraction": lambda s: call(
        pd.DataFrame({"category": ["Expression A", "Rescue Human"], "score": [1.5, 2]}),
        [("Expression A", 1)],
    ),
    "acmg.score_verification": lambda s: call(
        s.variants["codes"].str.contains("PS3").astype(int), s.variants["pathogenic"]
    ),
}

COMMANDS = {
    "acmg classify": lambda s: [s.file("variants.tsv", s.variants.rename_axis("variant"))],
}
