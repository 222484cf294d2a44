"""Founder haplotypes and QTL mapping in experimental crosses."""

from genestats.qtl.data import Cross
from genestats.qtl.hmm.map_functions import map_distance, recombination_fraction
from genestats.qtl.hmm.paths import Paths, viterbi
from genestats.qtl.hmm.probabilities import Probabilities, founder_probs
from genestats.qtl.mapping.effects import (
    EffectCurves,
    FounderEffects,
    effect_curves,
    founder_effects,
)
from genestats.qtl.mapping.peaks import (
    ConfoundedPeaks,
    Peak,
    find_confounded_peaks,
    find_peaks,
    locate_peak,
)
from genestats.qtl.mapping.permutations import Permutations, permute
from genestats.qtl.mapping.relatedness import Heritability, heritability, kinship
from genestats.qtl.mapping.scanning import Scan, scan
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
from genestats.qtl.read.build import make_cross
from genestats.qtl.read.control import read_cross
from genestats.qtl.simulation import SimulatedCross, simulate

__all__ = [
    "ConfoundedPeaks",
    "Cross",
    "DuplicateLines",
    "EffectCurves",
    "ErrorRate",
    "FlippedMarkers",
    "FounderEffects",
    "Heritability",
    "MismatchedLines",
    "Paths",
    "Peak",
    "Permutations",
    "Probabilities",
    "Scan",
    "SimulatedCross",
    "effect_curves",
    "estimate_error_rate",
    "find_confounded_peaks",
    "find_duplicate_lines",
    "find_flipped_markers",
    "find_mismatched_lines",
    "find_peaks",
    "flip_markers",
    "founder_effects",
    "founder_probs",
    "heritability",
    "kinship",
    "locate_peak",
    "make_cross",
    "map_distance",
    "permute",
    "read_cross",
    "recombination_fraction",
    "scan",
    "simulate",
    "viterbi",
]
