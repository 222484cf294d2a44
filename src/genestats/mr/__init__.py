"""Mendelian randomization from summary statistics, with one or many exposures and with LD."""

from genestats.mr.analysis import analyse
from genestats.mr.choice import fit
from genestats.mr.data import MRData
from genestats.mr.estimators.constrained import constrained_ml
from genestats.mr.estimators.debiased import debiased_ivw
from genestats.mr.estimators.likelihood import gmm, max_likelihood, pc_gmm
from genestats.mr.estimators.linear import LeaveOneOut, egger, ivw, leave_one_out, wald_ratio
from genestats.mr.estimators.median import multivariable_median, weighted_median
from genestats.mr.estimators.plurality import contamination_mixture, weighted_mode
from genestats.mr.estimators.results import MRFit
from genestats.mr.estimators.strength import conditional_f
from genestats.mr.estimators.weak import ConfidenceSets, confidence_sets
from genestats.mr.harmonisation import harmonise
from genestats.mr.instruments import correct_winners_curse, select_instruments
from genestats.mr.outliers import Presso, Steiger, find_reversed, presso, remove_reversed
from genestats.mr.overlap import Overlap, adjust_for_overlap, find_overlap
from genestats.mr.phenome.regions import Region
from genestats.mr.phenome.scanning import MRScan, scan
from genestats.mr.pleiotropy import Pleiotropy, find_pleiotropy, remove_pleiotropy, robust_ivw
from genestats.mr.reporting import Sensitivity, sensitivity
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
    "Presso",
    "Region",
    "Sensitivity",
    "Steiger",
    "adjust_for_overlap",
    "analyse",
    "conditional_f",
    "confidence_sets",
    "constrained_ml",
    "contamination_mixture",
    "correct_winners_curse",
    "debiased_ivw",
    "egger",
    "find_failed_batches",
    "find_overlap",
    "find_pleiotropy",
    "find_reversed",
    "fit",
    "gmm",
    "harmonise",
    "ivw",
    "leave_one_out",
    "max_likelihood",
    "multivariable_median",
    "pc_gmm",
    "presso",
    "remove_pleiotropy",
    "remove_reversed",
    "rescale",
    "robust_ivw",
    "scan",
    "select_instruments",
    "sensitivity",
    "simulate",
    "wald_ratio",
    "weighted_median",
    "weighted_mode",
    "within_batch_sd",
]
