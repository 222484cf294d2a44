"""Hi-C: balancing, expected contacts, artefacts, and loops with their uncertainty."""

from genestats.hic.artefacts.detection import find_artefacts, find_low_mappability, find_stripes
from genestats.hic.background.decay import ExpectedCis, ExpectedTrans, expected_cis, expected_trans
from genestats.hic.background.model import Background, BackgroundModel, fit_background
from genestats.hic.balancing import Balance, balance
from genestats.hic.data.contacts import Contacts
from genestats.hic.data.masks import Mask
from genestats.hic.loop_calling import Loops, call_loops
from genestats.hic.read.contacts import read_contacts, read_pixels
from genestats.hic.simulation import simulate
from genestats.hic.strength.enrichment import enrichment
from genestats.hic.strength.pileups import PileUp, pileup
from genestats.hic.strength.results import Difference, Enrichment

__all__ = [
    "Background",
    "BackgroundModel",
    "Balance",
    "Contacts",
    "Difference",
    "Enrichment",
    "ExpectedCis",
    "ExpectedTrans",
    "Loops",
    "Mask",
    "PileUp",
    "balance",
    "call_loops",
    "enrichment",
    "expected_cis",
    "expected_trans",
    "find_artefacts",
    "find_low_mappability",
    "find_stripes",
    "fit_background",
    "pileup",
    "read_contacts",
    "read_pixels",
    "simulate",
]
