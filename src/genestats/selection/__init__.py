"""Selection from allele-frequency time series, under the Wright-Fisher model."""

from genestats.selection.comparison import Difference, compare
from genestats.selection.epochs import EpochFit
from genestats.selection.fitting import fit, scan
from genestats.selection.likelihood import loglik
from genestats.selection.population import PopulationSize, estimate_population_size
from genestats.selection.repairs import polarise, split_error_rate
from genestats.selection.results import SelectionFit, SelectionScan
from genestats.selection.series import Miscalls, TimeSeries
from genestats.selection.simulation import simulate
from genestats.selection.sync import read_sync, stream_sync
from genestats.selection.tables import read_counts
from genestats.selection.times import read_size_schedule, to_generations
from genestats.selection.trajectory import Trajectory
from genestats.selection.vcf import read_vcf, stream_vcf

__all__ = [
    "Difference",
    "EpochFit",
    "Miscalls",
    "PopulationSize",
    "SelectionFit",
    "SelectionScan",
    "TimeSeries",
    "Trajectory",
    "compare",
    "estimate_population_size",
    "fit",
    "loglik",
    "polarise",
    "read_counts",
    "read_size_schedule",
    "read_sync",
    "read_vcf",
    "scan",
    "simulate",
    "split_error_rate",
    "stream_sync",
    "stream_vcf",
    "to_generations",
]
