"""Ordinary calls of `hic`."""

import pandas as pd

import genestats as gs
from tests.api.studies import LOOPS, call


def _map(s):
    pixels, bins = s.contact_tables
    return [s.file("pixels.tsv", pixels), "--bins", s.file("bins.tsv", bins)]


SITES = pd.DataFrame(
    {"chrom": "chr1", "start": [100_000, 200_000, 310_000], "strand": list("+--")}
).assign(end=lambda table: table["start"] + 20)

EXAMPLES = {
    "hic.coarsen": lambda s: call(s.contacts, 4),
    "hic.compartments": lambda s: call(s.contacts),
    "hic.concordance": lambda s: call(s.contacts, smoothing=1),
    "hic.downsample": lambda s: call(s.contacts),
    "hic.find_failed_bins": lambda s: call(s.contacts),
    "hic.find_translocations": lambda s: call(s.two_chromosomes),
    "hic.insulation": lambda s: call(s.contacts, window_bp=50_000),
    "hic.pileup_sites": lambda s: call(s.contacts, SITES, flank_bp=50_000),
    "hic.plot_map": lambda s: call(s.contacts),
    "hic.pool": lambda s: call(s.contacts),
    "hic.saddle": lambda s: call(s.contacts, s.contacts.bins["gc"], n_groups=4),
    "hic.site_pairs": lambda s: call(SITES),
    "hic.write_cooler": lambda s: call(s.contacts, s.folder / "written.cool"),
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

RESTORING_OPTIONS = {"hic.balance": {"method": "plain"}, "hic.call_loops": {"method": "hiccups"}}
RESTORING_FLAGS = {"hic loops": ["--method", "hiccups"]}

COMMANDS = {
    "hic balance": _map,
    "hic compare": lambda s: [
        *_map(s),
        *("--case", s.contacts.conditions.iloc[0], "--control", s.contacts.conditions.iloc[-1]),
        *("--feature", "insulation"),
    ],
    "hic compartments": _map,
    "hic expected": _map,
    "hic insulation": lambda s: [*_map(s), "--window-bp", 50_000],
    "hic pileup": lambda s: [*_map(s), "--sites", s.file("sites.tsv", SITES), "--flank-bp", 50_000],
    "hic enrichment": lambda s: [
        *_map(s),
        *("--pixels", s.file("loops.tsv", pd.DataFrame(LOOPS[:1], columns=["bin1", "bin2"]))),
    ],
    "hic loops": lambda s: [*_map(s), "--max-distance-bp", 300_000],
}
