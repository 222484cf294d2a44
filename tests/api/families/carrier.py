"""Ordinary calls of `carrier`."""

import pandas as pd

import genestats as gs
from tests.api.studies import call

VARIANTS = pd.DataFrame({"gene": "A", "AC": [30, 4], "AN": [9000, 8000], "nhomalt": [1, 0]})


def _tested(s):
    return s.family.assign(test=s.family["person"].map({"ann": "carrier", "bob": "non-carrier"}))


EXAMPLES = {
    "carrier.carrier_frequency": lambda s: call(VARIANTS),
    "carrier.cosegregation": lambda s: call(
        gs.carrier.read_pedigree(_tested(s)), "ann", penetrance=0.8, phenocopy_rate=0.01
    ),
    "carrier.estimate_penetrance": lambda s: call(gs.carrier.read_pedigree(_tested(s)), "ann"),
    "carrier.calibrate": lambda s: call(s.controls),
    "carrier.call_carriers": lambda s: call(s.assay[0]),
    "carrier.couple_risk": lambda s: call((16, 1000), 0.04, n_draws=200),
    "carrier.find_thresholds": lambda s: call(s.assay[0]),
    "carrier.panel_risk": lambda s: call(s.panel, n_draws=200),
    "carrier.pedigree_risk": lambda s: call(
        gs.carrier.read_pedigree(s.family),
        carrier_frequency=(40, 1000),
        detection_rate=0.9,
        tests={"bob": "negative"},
        n_draws=200,
    ),
    "carrier.read_evidence": lambda s: call(
        s.assay[0].observations, s.assay[0].targets.reset_index()
    ),
    "carrier.read_pedigree": lambda s: call(s.family),
    "carrier.residual_risk": lambda s: call(
        pd.Series({"EUR": 0.04, "AFR": 0.016}),
        pd.Series({"EUR": 0.9, "AFR": 0.7}),
        ancestry=pd.Series({"EUR": 0.25, "AFR": 0.75}),
    ),
    "carrier.simulate": lambda s: call(30),
    "carrier.sma_risk": lambda s: call({"zero_copy": 0.01, "one_copy": 0.72, "two_copy": 0.27}),
}

COMMANDS = {
    "carrier frequency": lambda s: [s.file("variants.tsv", VARIANTS)],
    "carrier segregation": lambda s: [
        *(s.file("tested.tsv", _tested(s)), "--proband", "ann"),
        *("--penetrance", 0.8, "--phenocopy-rate", 0.01),
    ],
    "carrier pedigree": lambda s: [s.file("family.tsv", s.family), "--carrier-frequency", "4%"],
    "carrier risk": lambda s: [s.file("panel.tsv", s.panel)],
}
