"""Hi-C: balancing, expected contacts, artefacts, and loops with their uncertainty."""

from genestats.hic.artefacts.coverage import find_failed_bins
from genestats.hic.artefacts.detection import find_artefacts, find_low_mappability, find_stripes
from genestats.hic.artefacts.translocations import Translocations, find_translocations
from genestats.hic.background.decay import ExpectedCis, ExpectedTrans, expected_cis, expected_trans
from genestats.hic.background.model import Background, BackgroundModel, fit_background
from genestats.hic.balancing import Balance, balance
from genestats.hic.data.contacts import Contacts
from genestats.hic.data.masks import Mask
from genestats.hic.data.resizing import coarsen, downsample, pool
from genestats.hic.domains.boundaries import Insulation, insulation
from genestats.hic.domains.eigenvectors import Compartments, compartments
from genestats.hic.domains.saddles import Saddle, saddle
from genestats.hic.figures import plot_map
from genestats.hic.loops.calling import call_loops
from genestats.hic.loops.results import Loops
from genestats.hic.read.contacts import read_contacts, read_pixels
from genestats.hic.replication import Change
from genestats.hic.reproducibility import Concordance, concordance
from genestats.hic.simulation import simulate
from genestats.hic.strength.enrichment import enrichment
from genestats.hic.strength.pileups import PileUp, pileup
from genestats.hic.strength.results import Difference, Enrichment
from genestats.hic.strength.sites import pileup_sites, site_pairs
from genestats.hic.writing import write_cooler

__all__ = [
    "Background",
    "BackgroundModel",
    "Balance",
    "Change",
    "Compartments",
    "Concordance",
    "Contacts",
    "Difference",
    "Enrichment",
    "ExpectedCis",
    "ExpectedTrans",
    "Insulation",
    "Loops",
    "Mask",
    "PileUp",
    "Saddle",
    "Translocations",
    "balance",
    "call_loops",
    "coarsen",
    "compartments",
    "concordance",
    "downsample",
    "enrichment",
    "expected_cis",
    "expected_trans",
    "find_artefacts",
    "find_failed_bins",
    "find_low_mappability",
    "find_stripes",
    "find_translocations",
    "fit_background",
    "insulation",
    "pileup",
    "pileup_sites",
    "plot_map",
    "pool",
    "read_contacts",
    "read_pixels",
    "saddle",
    "simulate",
    "site_pairs",
    "write_cooler",
]
