"""Selection from allele-frequency time series, under the Wright-Fisher model."""

from genestats.selection.data.series import Miscalls, TimeSeries
from genestats.selection.data.times import read_size_schedule, to_generations
from genestats.selection.estimation.age import AlleleAge
from genestats.selection.estimation.comparison import Difference, compare
from genestats.selection.estimation.dominance import Dominance
from genestats.selection.estimation.epochs import EpochFit
from genestats.selection.estimation.fitting import fit, scan
from genestats.selection.estimation.results import SelectionFit, SelectionScan
from genestats.selection.estimation.samples import OddSamples
from genestats.selection.estimation.trajectory import Trajectory
from genestats.selection.genome.ancestry import trend_given_ancestry
from genestats.selection.genome.replicates import cmh
from genestats.selection.genome.results import LocusTests
from genestats.selection.hmm.likelihood import loglik
from genestats.selection.population import PopulationSize, estimate_population_size
from genestats.selection.read.eigenstrat import read_eigenstrat, stream_eigenstrat
from genestats.selection.read.sync import read_sync, stream_sync
from genestats.selection.read.tables import read_counts
from genestats.selection.read.vcf import read_vcf, stream_vcf
from genestats.selection.repairs import polarise, split_error_rate
from genestats.selection.simulation import simulate

__all__ = [
    "AlleleAge",
    "Difference",
    "Dominance",
    "EpochFit",
    "LocusTests",
    "Miscalls",
    "OddSamples",
    "PopulationSize",
    "SelectionFit",
    "SelectionScan",
    "TimeSeries",
    "Trajectory",
    "cmh",
    "compare",
    "estimate_population_size",
    "fit",
    "loglik",
    "polarise",
    "read_counts",
    "read_eigenstrat",
    "read_size_schedule",
    "read_sync",
    "read_vcf",
    "scan",
    "simulate",
    "split_error_rate",
    "stream_eigenstrat",
    "stream_sync",
    "stream_vcf",
    "to_generations",
    "trend_given_ancestry",
]
