"""The Poisson mixed model with one random intercept, fitted from per-group sums."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from genestats.core.alignment import align_series
from genestats.core.arguments import public
from genestats.core.checks import Array, as_counts, as_floats, check_integer
from genestats.core.errors import EstimationError
from genestats.core.findings import notice
from genestats.core.results import Estimate
from genestats.stats.design import orthonormalise, resolve_design
from genestats.stats.mixed.kernels import log_marginals

_STEP = 2e-4  # of the finite differences in a group's log mean and in sigma
_MAX_ITERATIONS = 60


class GLMMFit(Estimate[pd.Series]):
    """A fitted Poisson mixed model.

    Attributes
    ----------
    covariance
        Of the coefficients, allowing for the estimation of the variance.
    group_variance
        The variance of the random intercept.
    loglik, n, n_groups
        The marginal log-likelihood with its constants, the observations and the groups.
    status
        "ok", "separated" or "not_converged". Unless it is "ok", the estimates are NaN.
    """

    covariance: pd.DataFrame
    group_variance: float
    loglik: float
    n: int
    n_groups: int
    status: str


@public
def fit_poisson_glmm(
    y: Any,
    design: Any = None,
    *,
    groups: Any,
    data: pd.DataFrame | None = None,
    offset: Any = None,
    n_nodes: int = 15,
) -> GLMMFit:
    """Fit ``log mean = design @ beta + offset + u[group]``, with normal u, by maximum likelihood.

    The intercept u enters only through each group's total count and total mean, so the integral
    costs nothing per observation. The model has no random slopes: for a term that varies within
    groups, such as an interaction with cell state, use `fit_glm` with ``clusters=``.

    Parameters
    ----------
    y, design, data, offset
        As in `fit_glm`.
    groups
        A label per observation, such as the donor, or a column name.
    n_nodes
        Adaptive Gauss-Hermite nodes; 1 is Laplace's approximation.

    Returns
    -------
    GLMMFit
        The coefficients and the variance between groups.

    References
    ----------
    Pinheiro and Bates (1995). Journal of Computational and Graphical Statistics 4, 12.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> donor = np.repeat(np.arange(50), 40)
    >>> y = rng.poisson(np.exp(rng.normal(1, 0.5, 50)[donor]))
    >>> round(fit_poisson_glmm(y, np.ones((2000, 1)), groups=donor).group_variance, 1)
    0.2
    """
    y, model = resolve_design(y, design, data)
    counts = as_counts(y, "y", ndim=1)
    offset = 0.0 if offset is None else model.align(offset, "offset")
    shift = as_floats(align_series(offset, model.rows, "offset"), "offset")
    codes, labels = model.codes(groups, "groups")
    if len(labels) < 2:
        raise EstimationError("A random intercept needs at least two groups; there is one.")
    if not counts.any():
        raise EstimationError("y is zero everywhere, so no coefficient can be estimated.")
    kept, to_terms, findings = orthonormalise(model.matrix, model.terms)
    basis = model.matrix[:, kept] @ to_terms
    likelihood = _Likelihood(basis, counts, shift, codes, check_integer(n_nodes, "n_nodes"))
    level = np.log(counts.sum() / np.exp(np.broadcast_to(shift, counts.shape)).sum())
    point, value, information, status = _maximise(likelihood, np.r_[level * basis.sum(axis=0), 0.5])
    variance = point[-1] ** 2 if abs(point[-1]) > 1e-5 else 0.0
    p = len(model.terms)
    estimate, covariance = np.full(p, np.nan), np.full((p, p), np.nan)
    if status == "ok":
        inner = np.linalg.inv(information if variance else information[:-1, :-1])
        estimate[kept] = to_terms @ point[:-1]
        covariance[np.ix_(kept, kept)] = to_terms @ inner[: len(kept), : len(kept)] @ to_terms.T
        if not variance:
            message = "The groups differ no more than Poisson counts do: their variance is 0."
            findings += [notice("no_overdispersion", message)]
    else:
        cause = "a term predicts only zeros" if status == "separated" else "it did not converge"
        findings += [notice(status, f"The mixed model has no estimates: {cause}.", doubtful=True)]
    return GLMMFit(
        estimate=pd.Series(estimate, model.terms, name="estimate"),
        se=pd.Series(np.sqrt(np.diag(covariance)), model.terms, name="se"),
        method="Poisson mixed model",
        scale="log rate",
        covariance=pd.DataFrame(covariance, model.terms, model.terms),
        group_variance=float(variance),
        loglik=float(value + likelihood.constant),
        n=len(counts),
        n_groups=len(labels),
        status=status,
        findings=model.findings + findings,
    )


class _Likelihood:
    """A multinomial within each group, times the marginal of the group's total."""

    def __init__(self, basis: Array, y: Array, offset: Array, codes: Array, n_nodes: int) -> None:
        self.basis, self.offset, self.codes = basis, offset, codes
        self.totals, self.xy = np.bincount(codes, y), y @ basis
        self.members = sparse.csc_array((np.ones(len(y)), codes, np.arange(len(y) + 1)))
        self.nodes, weights = np.polynomial.hermite_e.hermegauss(n_nodes)
        self.weights = weights / weights.sum()
        saturated = special.xlogy(self.totals, self.totals) - self.totals
        self.constant = saturated.sum() + (y * offset).sum() - special.gammaln(y[y > 1] + 1).sum()

    def marginals(self, log_means: Array, sigma: float) -> Array:
        out = np.empty(len(log_means))
        log_marginals(self.totals, log_means, sigma, self.nodes, self.weights, out)
        return out

    def __call__(self, point: Array) -> tuple[float, Array, Array]:
        """Return the log-likelihood, its gradient and the observed information."""
        beta, sigma, h = point[:-1], float(point[-1]), _STEP
        means = np.exp(self.basis @ beta + self.offset)
        sums = np.bincount(self.codes, means)
        a, weighted = np.log(sums), self.basis * means[:, None]
        centres = self.members @ weighted / sums[:, None]
        centre, up, down, wide, narrow, both, neither = (
            self.marginals(a + i * h, sigma + j * h)
            for i, j in ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1))
        )
        slope = (up - down) / (2 * h) - self.totals
        bend_a, bend_sigma = (up + down - 2 * centre) / h**2, (wide + narrow - 2 * centre) / h**2
        twist = ((both + neither - 2 * centre) / h**2 - bend_a - bend_sigma) / 2
        hessian = np.empty((len(point), len(point)))
        hessian[:-1, :-1] = (weighted.T * (slope / sums)[self.codes]) @ self.basis
        hessian[:-1, :-1] += (centres.T * (bend_a - slope)) @ centres
        hessian[-1, :-1] = hessian[:-1, -1] = twist @ centres
        hessian[-1, -1] = bend_sigma.sum()
        gradient = np.r_[self.xy + slope @ centres, (wide - narrow).sum() / (2 * h)]
        return self.xy @ beta - self.totals @ a + centre.sum(), gradient, -hessian


def _maximise(likelihood: _Likelihood, point: Array) -> tuple[Array, float, Array, str]:
    value, gradient, information = likelihood(point)
    for _ in range(_MAX_ITERATIONS):
        curvatures, directions = np.linalg.eigh(information)
        step = directions @ (gradient @ directions / np.maximum(np.abs(curvatures), 1e-14))
        move = np.abs(likelihood.basis @ step[:-1]).max()
        if gradient @ step < 1e-9:
            return point + step, value, information, "separated" if move > 0.05 else "ok"
        step /= max(1.0, move / 2, abs(step[-1]) / max(0.5 * abs(point[-1]), 0.1))
        for _ in range(30):
            trial = likelihood(point + step)
            if trial[0] >= value - 1e-12 * abs(value):
                break
            step /= 2
        else:
            break
        point, (value, gradient, information) = point + step, trial
    return point, value, information, "not_converged"
