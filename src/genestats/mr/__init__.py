"""Mendelian randomization from summary statistics, with one or many exposures and with LD."""

from genestats.mr.data import MRData
from genestats.mr.estimators.likelihood import gmm, max_likelihood, pc_gmm
from genestats.mr.estimators.linear import LeaveOneOut, egger, ivw, leave_one_out, wald_ratio
from genestats.mr.estimators.median import weighted_median
from genestats.mr.estimators.results import MRFit
from genestats.mr.estimators.strength import conditional_f
from genestats.mr.estimators.weak import ConfidenceSets, confidence_sets
from genestats.mr.harmonisation import harmonise
from genestats.mr.instruments import correct_winners_curse, select_instruments
from genestats.mr.overlap import Overlap, adjust_for_overlap, find_overlap
from genestats.mr.pleiotropy import Pleiotropy, find_pleiotropy, remove_pleiotropy, robust_ivw
from genestats.mr.scanning import MRScan, Region, scan
from genestats.mr.simulation import simulate
from genestats.mr.units import FailedBatches, find_failed_batches, rescale, within_batch_sd

__all__ = [
    "ConfidenceSets",
    "FailedBatches",
    "LeaveOneOut",
    "MRData",
    "MRFit",
    "MRScan",
    "Overlap",
    "Pleiotropy",
    "Region",
    "adjust_for_overlap",
    "conditional_f",
    "confidence_sets",
    "correct_winners_curse",
    "egger",
    "find_failed_batches",
    "find_overlap",
    "find_pleiotropy",
    "gmm",
    "harmonise",
    "ivw",
    "leave_one_out",
    "max_likelihood",
    "pc_gmm",
    "remove_pleiotropy",
    "rescale",
    "robust_ivw",
    "scan",
    "select_instruments",
    "simulate",
    "wald_ratio",
    "weighted_median",
    "within_batch_sd",
]
