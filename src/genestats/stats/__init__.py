"""Statistics that know no genetics."""

from genestats.stats.design import design_matrix
from genestats.stats.gaps import Gap, find_gap
from genestats.stats.glm import fit_glm, fit_glm_batch
from genestats.stats.glm_results import GLMBatch, GLMFit, HypothesisTest, likelihood_ratio_test
from genestats.stats.glmm import GLMMFit, fit_poisson_glmm
from genestats.stats.misclassification import (
    ClassPrevalence,
    ErrorRates,
    Prevalence,
    class_prevalence,
    rogan_gladen,
)
from genestats.stats.mixed import Decomposition, LMMFit, decompose_kinship, fit_lmm
from genestats.stats.multiple_testing import acat, qvalues
from genestats.stats.robust import RobustFit, fit_robust
from genestats.stats.sampled import SampledEstimate
from genestats.stats.survey import (
    SamplingWeights,
    SurveyDesign,
    SurveyFit,
    sampling_weights,
    survey_design,
    survey_glm,
    survey_mean,
    survey_total,
    two_phase_design,
)

__all__ = [
    "ClassPrevalence",
    "Decomposition",
    "ErrorRates",
    "GLMBatch",
    "GLMFit",
    "GLMMFit",
    "Gap",
    "HypothesisTest",
    "LMMFit",
    "Prevalence",
    "RobustFit",
    "SampledEstimate",
    "SamplingWeights",
    "SurveyDesign",
    "SurveyFit",
    "acat",
    "class_prevalence",
    "decompose_kinship",
    "design_matrix",
    "find_gap",
    "fit_glm",
    "fit_glm_batch",
    "fit_lmm",
    "fit_poisson_glmm",
    "fit_robust",
    "likelihood_ratio_test",
    "qvalues",
    "rogan_gladen",
    "sampling_weights",
    "survey_design",
    "survey_glm",
    "survey_mean",
    "survey_total",
    "two_phase_design",
]
