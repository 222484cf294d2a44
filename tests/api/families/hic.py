"""Ordinary calls of `hic`."""

import pandas as pd

import genestats as gs
from tests.api.studies import LOOPS, call


def _map(s):
    pixels, bins = s.contact_tables
    return [s.file("pixels.tsv", pixels), "--bins", s.file("bins.tsv", bins)]


EXAMPLES = {
    "hic.balance": lambda s: call(s.contacts),
    "hic.call_loops": lambda s: call(s.contacts, max_distance_bp=400_000),
    "hic.enrichment": lambda s: call(s.contacts, LOOPS),
    "hic.enrichment/model": lambda s: call(
        s.contacts, gs.hic.read_pixels(LOOPS, s.contacts), background="model"
    ),
    "hic.expected_cis": lambda s: call(
        s.contacts, weights=gs.hic.balance(s.contacts).to_frame()["weight"]
    ),
    "hic.expected_trans": lambda s: call(s.two_chromosomes),
    "hic.find_artefacts": lambda s: call(s.contacts, ignore=LOOPS),
    "hic.find_low_mappability": lambda s: call(s.contacts),
    "hic.find_stripes": lambda s: call(s.contacts, ignore=LOOPS),
    "hic.fit_background": lambda s: call(s.contacts, exclude=LOOPS),
    "hic.pileup": lambda s: call(s.contacts, LOOPS, flank_bp=50_000),
    "hic.read_contacts": lambda s: call(s.contact_tables[0], bins=s.contact_tables[1]),
    "hic.read_pixels": lambda s: call(pd.DataFrame(LOOPS, columns=["bin1", "bin2"]), s.contacts),
    "hic.simulate": lambda s: call(20),
}

COMMANDS = {
    "hic enrichment": lambda s: [
        *_map(s),
        *("--pixels", s.file("loops.tsv", pd.DataFrame(LOOPS[:1], columns=["bin1", "bin2"]))),
    ],
    "hic loops": lambda s: [*_map(s), "--max-distance-bp", 300_000],
}
