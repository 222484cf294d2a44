"""Statistics that know no genetics."""

from genestats.stats.design import design_matrix
from genestats.stats.gaps import Gap, find_gap
from genestats.stats.glm import fit_glm, fit_glm_batch
from genestats.stats.glm_results import GLMBatch, GLMFit, HypothesisTest, likelihood_ratio_test
from genestats.stats.glmm import GLMMFit, fit_poisson_glmm
from genestats.stats.misclassification import *  # noqa: F403
from genestats.stats.mixed import *  # noqa: F403
from genestats.stats.multiple_testing import acat, qvalues
from genestats.stats.robust import *  # noqa: F403
from genestats.stats.survey import *  # noqa: F403

__all__ = [
    "GLMBatch",
    "GLMFit",
    "GLMMFit",
    "Gap",
    "HypothesisTest",
    "acat",
    "design_matrix",
    "find_gap",
    "fit_glm",
    "fit_glm_batch",
    "fit_poisson_glmm",
    "likelihood_ratio_test",
    "qvalues",
]
