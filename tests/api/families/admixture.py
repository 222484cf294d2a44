"""Ordinary calls of `admixture`."""

import genestats as gs
from tests.api.studies import call


def _tracts(s):
    return s.file("tracts.tsv", s.tracts.to_frame())


EXAMPLES = {
    "admixture.exchange_haplotypes": lambda s: call(s.tracts, "2"),
    "admixture.find_inverted_labels": lambda s: call(gs.admixture.invert_labels(s.tracts, "3")),
    "admixture.find_mirrored_tracts": lambda s: call(s.tracts),
    "admixture.find_phase_switches": lambda s: call(s.tracts),
    "admixture.fit": lambda s: call(s.tracts, n_bootstrap=50),
    "admixture.fit_two_pulses": lambda s: call(s.tracts, source="A", n_bootstrap=20),
    "admixture.invert_labels": lambda s: call(s.tracts, "3"),
    "admixture.read_tracts": lambda s: call(s.tracts.to_frame()),
    "admixture.relabel_tracts": lambda s: call(
        s.tracts, gs.admixture.find_mirrored_tracts(s.tracts)
    ),
    "admixture.rephase": lambda s: call(s.tracts, gs.admixture.find_phase_switches(s.tracts)),
    "admixture.sex_bias": lambda s: call(s.tracts, "A", t=7, n_bootstrap=50),
    "admixture.simulate": lambda s: call(2, t=6, fractions={"A": 0.3, "B": 0.7}),
}

COMMANDS = {
    "admixture fit": lambda s: [_tracts(s), "--n-bootstrap", 50],
    "admixture sex-bias": lambda s: [_tracts(s), "--ancestry", "A"],
}
