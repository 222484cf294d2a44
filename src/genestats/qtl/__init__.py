"""Founder haplotypes and QTL mapping in experimental crosses."""

from genestats.qtl.data import Cross
from genestats.qtl.hmm.genetic_map import MapEstimate, estimate_map
from genestats.qtl.hmm.map_functions import map_distance, recombination_fraction
from genestats.qtl.hmm.paths import Paths, viterbi
from genestats.qtl.hmm.probabilities import Probabilities, founder_probs
from genestats.qtl.mapping.confounding import ConfoundedPeaks, find_confounded_peaks
from genestats.qtl.mapping.effects import (
    EffectCurves,
    FounderEffects,
    effect_curves,
    founder_effects,
)
from genestats.qtl.mapping.mediation import Mediation, mediate
from genestats.qtl.mapping.multiple import QTLModel, fit_qtl
from genestats.qtl.mapping.peaks import (
    Peak,
    PeakScan,
    find_peaks,
    locate_peak,
    scan_peaks,
)
from genestats.qtl.mapping.permutations import Permutations, permute
from genestats.qtl.mapping.relatedness import Heritability, heritability, kinship
from genestats.qtl.mapping.scanning import Scan, scan
from genestats.qtl.mapping.snps import SNPScan, scan_snps
from genestats.qtl.quality.breaks import MapBreaks, find_map_breaks
from genestats.qtl.quality.errors import ErrorLOD, error_lod
from genestats.qtl.quality.lines import (
    DuplicateLines,
    MismatchedLines,
    find_duplicate_lines,
    find_mismatched_lines,
)
from genestats.qtl.quality.markers import (
    ErrorRate,
    FlippedMarkers,
    estimate_error_rate,
    find_flipped_markers,
    flip_markers,
)
from genestats.qtl.quality.mixups import Mixups, find_mixups, relabel_samples
from genestats.qtl.read.build import make_cross
from genestats.qtl.read.control import read_cross
from genestats.qtl.simulation import SimulatedCross, simulate

__all__ = [
    "ConfoundedPeaks",
    "Cross",
    "DuplicateLines",
    "EffectCurves",
    "ErrorLOD",
    "ErrorRate",
    "FlippedMarkers",
    "FounderEffects",
    "Heritability",
    "MapBreaks",
    "MapEstimate",
    "Mediation",
    "MismatchedLines",
    "Mixups",
    "Paths",
    "Peak",
    "PeakScan",
    "Permutations",
    "Probabilities",
    "QTLModel",
    "SNPScan",
    "Scan",
    "SimulatedCross",
    "effect_curves",
    "error_lod",
    "estimate_error_rate",
    "estimate_map",
    "find_confounded_peaks",
    "find_duplicate_lines",
    "find_flipped_markers",
    "find_map_breaks",
    "find_mismatched_lines",
    "find_mixups",
    "find_peaks",
    "fit_qtl",
    "flip_markers",
    "founder_effects",
    "founder_probs",
    "heritability",
    "kinship",
    "locate_peak",
    "make_cross",
    "map_distance",
    "mediate",
    "permute",
    "read_cross",
    "recombination_fraction",
    "relabel_samples",
    "scan",
    "scan_peaks",
    "scan_snps",
    "simulate",
    "viterbi",
]
