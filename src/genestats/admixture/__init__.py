"""Admixture proportions and timing from local-ancestry tracts."""

from genestats.admixture.data import Tracts
from genestats.admixture.labels import LabelCheck, find_inverted_labels
from genestats.admixture.pulses.one_pulse import PulseFit, fit
from genestats.admixture.pulses.two_pulses import TwoPulseFit, fit_two_pulses
from genestats.admixture.read.tables import read_tracts
from genestats.admixture.repairs import (
    Suspects,
    exchange_haplotypes,
    find_mirrored_tracts,
    find_phase_switches,
    invert_labels,
    relabel_tracts,
    rephase,
)
from genestats.admixture.simulation import simulate
from genestats.admixture.x_chromosome import SexBias, sex_bias

__all__ = [
    "LabelCheck",
    "PulseFit",
    "SexBias",
    "Suspects",
    "Tracts",
    "TwoPulseFit",
    "exchange_haplotypes",
    "find_inverted_labels",
    "find_mirrored_tracts",
    "find_phase_switches",
    "fit",
    "fit_two_pulses",
    "invert_labels",
    "read_tracts",
    "relabel_tracts",
    "rephase",
    "sex_bias",
    "simulate",
]
