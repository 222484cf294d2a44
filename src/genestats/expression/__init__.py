"""Gene-trait association in expression cohorts, from GEO and TCGA files to a ranked gene list."""

from genestats.expression.association import GeneTests, associate
from genestats.expression.counts.analysis import differential
from genestats.expression.counts.results import Differential
from genestats.expression.data import Cohort, define_trait
from genestats.expression.metrics import (
    SelectionScore,
    TableSimilarity,
    score_selection,
    table_similarity,
)
from genestats.expression.penalised import LassoFit, lasso
from genestats.expression.preparation import (
    LogScale,
    filter_genes,
    find_log_scale,
    impute,
    log_transform,
)
from genestats.expression.probes import map_probes
from genestats.expression.read.counts import GeneCounts, read_counts
from genestats.expression.read.platforms import Platform, read_platform
from genestats.expression.read.series_matrix import read_series_matrix
from genestats.expression.read.soft import read_soft
from genestats.expression.read.tcga import read_tcga
from genestats.expression.simulation import simulate
from genestats.expression.stability import StabilitySelection, stability_selection
from genestats.expression.structure import BatchStructure, find_batch_structure
from genestats.expression.two_step import predict_condition
from genestats.expression.usability import CohortChoice, Usability, assess_cohort, choose_cohort
from genestats.expression.variables import PredictedCondition

__all__ = [
    "BatchStructure",
    "Cohort",
    "CohortChoice",
    "Differential",
    "GeneCounts",
    "GeneTests",
    "LassoFit",
    "LogScale",
    "Platform",
    "PredictedCondition",
    "SelectionScore",
    "StabilitySelection",
    "TableSimilarity",
    "Usability",
    "assess_cohort",
    "associate",
    "choose_cohort",
    "define_trait",
    "differential",
    "filter_genes",
    "find_batch_structure",
    "find_log_scale",
    "impute",
    "lasso",
    "log_transform",
    "map_probes",
    "predict_condition",
    "read_counts",
    "read_platform",
    "read_series_matrix",
    "read_soft",
    "read_tcga",
    "score_selection",
    "simulate",
    "stability_selection",
    "table_similarity",
]
