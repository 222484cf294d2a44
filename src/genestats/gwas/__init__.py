"""Genotyped cohorts: quality, association, meta-analysis, heritability, scores and ancestry."""

from genestats.genetics.association.scanning import Scan
from genestats.gwas.ancestry import Components, pca
from genestats.gwas.data import LDScores
from genestats.gwas.meta import meta_analyse
from genestats.gwas.polygenic import PolygenicScores, score
from genestats.gwas.populations import Frequencies, population_frequencies
from genestats.gwas.quality.filters import Quality, quality_control
from genestats.gwas.quality.hardy import hardy_weinberg
from genestats.gwas.quality.relatives import Relatives, find_relatives
from genestats.gwas.read import read_ld_scores
from genestats.gwas.relationships import kinship
from genestats.gwas.scans.genome import scan
from genestats.gwas.sets import SetTests, scan_sets
from genestats.gwas.simulation import SimulatedCohort, simulate
from genestats.gwas.variance.components import VarianceComponents, reml
from genestats.gwas.variance.regression import (
    LDScoreFit,
    genetic_correlation,
    ld_score_regression,
)
from genestats.gwas.windows import ld_scores, prune

__all__ = [
    "Components",
    "Frequencies",
    "LDScoreFit",
    "LDScores",
    "PolygenicScores",
    "Quality",
    "Relatives",
    "Scan",
    "SetTests",
    "SimulatedCohort",
    "VarianceComponents",
    "find_relatives",
    "genetic_correlation",
    "hardy_weinberg",
    "kinship",
    "ld_score_regression",
    "ld_scores",
    "meta_analyse",
    "pca",
    "population_frequencies",
    "prune",
    "quality_control",
    "read_ld_scores",
    "reml",
    "scan",
    "scan_sets",
    "score",
    "simulate",
]
