"""Pooled CRISPR screens: from counts to genes, and transcript against locus."""

from genestats.screens.controls import find_controls
from genestats.screens.counts import ScreenCounts, read_counts
from genestats.screens.genes import GeneRanking, rank_genes
from genestats.screens.guides import GuideComparison, compare_guides
from genestats.screens.locus import GCAdjustment, GrowthDecomposition, adjust_gc, decompose_growth
from genestats.screens.normalisation import NormalisedCounts, normalise
from genestats.screens.plates import IsoformEffects, PlateOffsets, isoform_effects, plate_offsets
from genestats.screens.quality import ReplicateQC, replicate_qc
from genestats.screens.simulation import SimulatedScreen, simulate
from genestats.screens.swaps import SwappedGuides, find_swapped_guides
from genestats.screens.timecourse import (
    GuideGrowth,
    TimeCourse,
    guide_growth,
    read_time_course,
)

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
    "rank_genes",
    "read_counts",
    "read_time_course",
    "replicate_qc",
    "simulate",
]
