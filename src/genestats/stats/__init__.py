"""Statistics that know no genetics."""

from genestats.stats.checks.depth import find_odd_depth, find_odd_runs
from genestats.stats.checks.fit import Misfit, find_misfit
from genestats.stats.checks.groups import find_odd_groups
from genestats.stats.checks.replicates import find_odd_replicates
from genestats.stats.checks.results import Check
from genestats.stats.checks.study import check_study
from genestats.stats.checks.values import find_odd_values
from genestats.stats.design import design_matrix
from genestats.stats.equations.engine import StackedFit, solve_equations
from genestats.stats.equations.likelihoods import fit_beta_binomial, fit_tobit
from genestats.stats.equations.measurement import (
    fit_misclassified,
    regression_calibration,
    verified_accuracy,
)
from genestats.stats.firth import fit_firth
from genestats.stats.glm.fitting import fit_glm, fit_glm_batch
from genestats.stats.glm.results import GLMBatch, GLMFit, HypothesisTest, likelihood_ratio_test
from genestats.stats.misclassification.by_class import ClassPrevalence, class_prevalence
from genestats.stats.misclassification.error_rates import ErrorRates
from genestats.stats.misclassification.prevalence import Prevalence, rogan_gladen
from genestats.stats.mixed.linear import Decomposition, LMMFit, decompose_kinship, fit_lmm
from genestats.stats.mixed.poisson import GLMMFit, fit_poisson_glmm
from genestats.stats.multiple_testing import acat, qvalues
from genestats.stats.ranks import rank_normal
from genestats.stats.robust import RobustFit, fit_robust
from genestats.stats.sampled import SampledEstimate
from genestats.stats.survey.designs import SurveyDesign, survey_design, two_phase_design
from genestats.stats.survey.estimators import SurveyFit, survey_glm, survey_mean, survey_total
from genestats.stats.survey.weights import SamplingWeights, sampling_weights
from genestats.stats.thresholds.gaps import Gap, find_gap

__all__ = [
    "Check",
    "ClassPrevalence",
    "Decomposition",
    "ErrorRates",
    "GLMBatch",
    "GLMFit",
    "GLMMFit",
    "Gap",
    "HypothesisTest",
    "LMMFit",
    "Misfit",
    "Prevalence",
    "RobustFit",
    "SampledEstimate",
    "SamplingWeights",
    "StackedFit",
    "SurveyDesign",
    "SurveyFit",
    "acat",
    "check_study",
    "class_prevalence",
    "decompose_kinship",
    "design_matrix",
    "find_gap",
    "find_misfit",
    "find_odd_depth",
    "find_odd_groups",
    "find_odd_replicates",
    "find_odd_runs",
    "find_odd_values",
    "fit_beta_binomial",
    "fit_firth",
    "fit_glm",
    "fit_glm_batch",
    "fit_lmm",
    "fit_misclassified",
    "fit_poisson_glmm",
    "fit_robust",
    "fit_tobit",
    "likelihood_ratio_test",
    "qvalues",
    "rank_normal",
    "regression_calibration",
    "rogan_gladen",
    "sampling_weights",
    "solve_equations",
    "survey_design",
    "survey_glm",
    "survey_mean",
    "survey_total",
    "two_phase_design",
    "verified_accuracy",
]
