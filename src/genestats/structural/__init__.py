"""Structural variants: which calls to trust, their clonality, and their dosage in a cohort."""

from genestats.stats.thresholds.gates import Flow, Gate, find_failures
from genestats.structural.data import Tags
from genestats.structural.dosage.association import DosageAssociation, DosageScan, associate, scan
from genestats.structural.dosage.calibration import (
    DosageCalibration,
    calibrate_dosage,
    calibrate_nested,
)
from genestats.structural.long_reads import find_unreliable_calls, long_read_gates
from genestats.structural.pharmacogenes import ActivityScores, activity_scores
from genestats.structural.read import read_tags
from genestats.structural.simulation import simulate
from genestats.structural.tumours import (
    AllelicImbalance,
    CancerCellFraction,
    allelic_imbalance,
    cancer_cell_fraction,
)

__all__ = [
    "ActivityScores",
    "AllelicImbalance",
    "CancerCellFraction",
    "DosageAssociation",
    "DosageCalibration",
    "DosageScan",
    "Flow",
    "Gate",
    "Tags",
    "activity_scores",
    "allelic_imbalance",
    "associate",
    "calibrate_dosage",
    "calibrate_nested",
    "cancer_cell_fraction",
    "find_failures",
    "find_unreliable_calls",
    "long_read_gates",
    "read_tags",
    "scan",
    "simulate",
]
