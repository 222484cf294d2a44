"""Linear regression that gross outliers do not move."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, as_positive, check_choice, check_integer
from genestats.core.errors import EstimationError
from genestats.core.findings import notice
from genestats.core.results import Estimate
from genestats.stats.design import resolve_design

_TUNING = {"tukey": 4.685, "huber": 1.345}  # each 95% efficient under the normal
_EFFICIENCY = 0.95
_MEDIAN_ROUNDS = 40
MAD_OF_NORMAL = special.ndtri(0.75)


class RobustFit(Estimate[pd.Series]):
    """A robust regression.

    Attributes
    ----------
    covariance
        Of the estimates.
    weights
        Each observation's final weight, from 0 for an outlier to 1.
    residual_sd
        The spread of the observations that were kept.
    status
        "ok" or "not_converged".
    """

    covariance: pd.DataFrame
    weights: Array
    residual_sd: float
    status: str


@public
def fit_robust(
    y: Any,
    design: Any,
    *,
    loss: str = "tukey",
    residual_sd: float | None = None,
    min_sd: float = 0.0,
    max_iterations: int = 500,
    tolerance: float = 1e-9,
) -> RobustFit:
    """Fit a linear model by M-estimation (Huber 1964; Beaton and Tukey 1974).

    The fit starts from least absolute deviations and the median absolute residual. Under Tukey's
    loss the spread is then refitted to the weighted residuals, so that rejected observations stop
    inflating it. The covariance is that of weighted least squares with the final weights, divided
    by the loss's efficiency. Outliers in `y` are resisted; an outlier that alone determines a
    coefficient cannot be.

    Parameters
    ----------
    y, design
        The response, and a matrix or DataFrame that is used as given.
    loss
        "tukey" gives gross outliers no weight; "huber" bounds their pull.
    residual_sd
        The spread of good observations, if known.
    min_sd
        A floor for the fitted spread, such as the known measurement error.
    max_iterations, tolerance
        Iteration ends when no fitted value moves by `tolerance` times the spread.

    Returns
    -------
    RobustFit
        The coefficients, and the weight that each observation kept.

    References
    ----------
    Huber (1964). Annals of Mathematical Statistics 35, 73.
    Beaton and Tukey (1974). Technometrics 16, 147.

    Examples
    --------
    >>> x = np.arange(20.0)
    >>> y = 2 * x + np.tile([-0.1, 0.1], 10) + 50 * (x == 17)
    >>> fit = fit_robust(y, x[:, None])
    >>> round(fit.estimate.item(), 2), fit.weights[17].item()
    (2.0, 0.0)
    """
    check_choice(loss, _TUNING, "loss")
    max_iterations = check_integer(max_iterations, "max_iterations")
    terms = design.columns if isinstance(design, pd.DataFrame) else None
    y, model = resolve_design(y, design, None)
    y, x = as_floats(y, "y", ndim=1), model.matrix
    n, k = x.shape
    if n <= k or not k:
        raise EstimationError(f"A robust fit needs more observations than terms, not {n} for {k}.")
    fixed = None if residual_sd is None else float(as_positive(residual_sd, "residual_sd"))
    residual = y - x @ _weighted_fit(x, y, np.ones(n))[0]
    tiny = 1e-10 * (np.abs(y).max() or 1.0)
    for _ in range(50):
        floor = max(1e-3 * np.median(np.abs(residual)), tiny)
        residual = y - x @ _weighted_fit(x, y, 1 / np.maximum(np.abs(residual), floor))[0]
    # Least absolute deviations fits k observations exactly: they say nothing about the spread.
    sd = fixed or max(np.median(np.sort(np.abs(residual))[k:]) / MAD_OF_NORMAL, min_sd, tiny)
    nodes, mass = special.roots_hermitenorm(100)
    kept_variance = np.average(nodes**2, weights=mass * robust_weights(nodes, loss))
    status = "not_converged"
    for _ in range(max_iterations):
        weights = robust_weights(residual / sd, loss)
        estimate, inverse = _weighted_fit(x, y, weights)
        before, residual = (residual, sd), y - x @ estimate
        if fixed is None and loss == "tukey":
            variance = np.average(residual**2, weights=weights) / kept_variance * n / (n - k)
            sd = max(np.sqrt(variance), min_sd, tiny)
        if (
            max(np.abs(residual - before[0]).max(), abs(sd - before[1]))
            <= tolerance * sd + tiny / 1e3
        ):
            status = "ok"
            break
    findings = model.findings
    if status != "ok":
        message = f"The robust fit did not converge in {max_iterations} iterations."
        findings += [notice("not_converged", message, doubtful=True)]
    covariance = pd.DataFrame(inverse * sd**2 / _EFFICIENCY, terms, terms)
    return RobustFit(
        estimate=pd.Series(estimate, terms),
        se=pd.Series(np.sqrt(np.diag(covariance)), terms),
        method=f"M-estimate, {loss.capitalize()}'s loss",
        covariance=covariance,
        weights=weights,
        residual_sd=float(sd),
        status=status,
        findings=findings,
    )


def robust_weights(standardised: Array, loss: str = "tukey") -> Array:
    """Return the weight of each residual, given in standard deviations."""
    size = np.abs(standardised) / _TUNING[loss]
    return (1 - np.minimum(size, 1) ** 2) ** 2 if loss == "tukey" else 1 / np.maximum(size, 1)


def _weighted_fit(x: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """Return the weighted least-squares coefficients, and the inverse of X'WX."""
    root = np.sqrt(weights)
    rows = x * root[:, None]
    norms = np.linalg.norm(rows, axis=0)
    u, s, vt = np.linalg.svd(rows / np.where(norms > 0, norms, 1), full_matrices=False)
    if s[-1] <= 1e-10 * s[0]:
        raise EstimationError(
            "The terms are collinear among the observations that the robust fit keeps: drop a term."
        )
    half = vt.T / s / norms[:, None]
    return half @ (u.T @ (y * root)), half @ half.T


def median_residuals(y: Array, designs: Array) -> Array:
    """Fit a stack of designs by least absolute deviations, through reweighted least squares."""
    weights, ridge = np.ones(designs.shape[:2]), 1e-9 * np.eye(designs.shape[2])
    for _ in range(_MEDIAN_ROUNDS):
        weighted = designs.transpose(0, 2, 1) * weights[:, None]
        beta = np.linalg.solve(weighted @ designs + ridge, weighted @ y[:, None])
        residuals = y - (designs @ beta)[..., 0]
        weights = 1 / np.maximum(np.abs(residuals) / (y.std() or 1), 1e-4)
    return residuals
