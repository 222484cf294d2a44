"""Pooled CRISPR screens: from counts to genes, and transcript against locus."""

from genestats.screens.controls import find_controls
from genestats.screens.data import ScreenCounts, TimeCourse
from genestats.screens.knockdown.growth import GuideGrowth, guide_growth
from genestats.screens.knockdown.locus import (
    GCAdjustment,
    GrowthDecomposition,
    adjust_gc,
    decompose_growth,
)
from genestats.screens.knockdown.plates import (
    IsoformEffects,
    PlateOffsets,
    isoform_effects,
    plate_offsets,
)
from genestats.screens.knockdown.swaps import SwappedGuides, find_swapped_guides
from genestats.screens.pooled.genes import GeneRanking, rank_by_design, rank_genes
from genestats.screens.pooled.guides import GuideComparison, compare_guides
from genestats.screens.pooled.normalisation import NormalisedCounts, normalise
from genestats.screens.pooled.quality import ReplicateQC, replicate_qc
from genestats.screens.read.counts import read_counts
from genestats.screens.read.time_course import read_time_course
from genestats.screens.simulation import SimulatedScreen, simulate

__all__ = [
    "GCAdjustment",
    "GeneRanking",
    "GrowthDecomposition",
    "GuideComparison",
    "GuideGrowth",
    "IsoformEffects",
    "NormalisedCounts",
    "PlateOffsets",
    "ReplicateQC",
    "ScreenCounts",
    "SimulatedScreen",
    "SwappedGuides",
    "TimeCourse",
    "adjust_gc",
    "compare_guides",
    "decompose_growth",
    "find_controls",
    "find_swapped_guides",
    "guide_growth",
    "isoform_effects",
    "normalise",
    "plate_offsets",
    "rank_by_design",
    "rank_genes",
    "read_counts",
    "read_time_course",
    "replicate_qc",
    "simulate",
]
