"""Ambient RNA in droplet single-cell data: its profile, its share of each cell, its removal."""

from genestats.ambient.correction.subtraction import correct_counts
from genestats.ambient.data.counts import CountMatrix, combine_libraries
from genestats.ambient.data.profile import AmbientProfile, estimate_profile
from genestats.ambient.estimation.clusters import contamination_from_clusters
from genestats.ambient.estimation.markers import contamination_from_markers, find_non_expressing
from genestats.ambient.estimation.mixture import MixtureFit, contamination_from_mixture
from genestats.ambient.estimation.results import Contamination
from genestats.ambient.fitting import AmbientFit, fit
from genestats.ambient.read.counts import read_counts
from genestats.ambient.read.droplets import read_droplets
from genestats.ambient.simulation import SimulatedDroplets, simulate

__all__ = [
    "AmbientFit",
    "AmbientProfile",
    "Contamination",
    "CountMatrix",
    "MixtureFit",
    "SimulatedDroplets",
    "combine_libraries",
    "contamination_from_clusters",
    "contamination_from_markers",
    "contamination_from_mixture",
    "correct_counts",
    "estimate_profile",
    "find_non_expressing",
    "fit",
    "read_counts",
    "read_droplets",
    "simulate",
]
