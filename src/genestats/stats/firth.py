"""Logistic regression with Firth's penalty, whose estimates are finite under separation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, as_fractions
from genestats.core.errors import EstimationError
from genestats.core.intervals import Limits, critical_value
from genestats.core.results import Estimate
from genestats.stats.design import resolve_design
from genestats.stats.linear import column_basis
from genestats.stats.search import crossing


@public
def fit_firth(
    y: Any, design: Any = None, *, data: pd.DataFrame | None = None
) -> Estimate[pd.Series]:
    """Fit a logistic regression penalised by Jeffreys' prior; the arguments are `fit_glm`'s.

    Returns
    -------
    Estimate
        Log odds ratios. Intervals and p-values profile the penalised likelihood.

    References
    ----------
    Firth (1993). Biometrika 80, 27.
    Heinze and Schemper (2002). Statistics in Medicine 21, 2409.
    """
    y, model = resolve_design(y, design, data)
    x, y = model.matrix, as_fractions(model.align(y, "y"), "y")
    if column_basis(x).shape[1] < x.shape[1]:
        raise EstimationError("A term of the design is explained by the others: leave it out.")
    beta, top, se = logistic(x, y, np.zeros(x.shape[1]), penalised=True)
    profile = _Profile(x, y, beta, top, se)
    drops = np.array([profile.drop(k, 0.0) for k in range(len(beta))])
    return Estimate(
        estimate=pd.Series(beta, model.terms),
        se=pd.Series(se, model.terms),
        pvalue=pd.Series(special.chdtrc(1, np.maximum(drops, 0)), model.terms),
        method="Firth's logistic regression, profile interval",
        scale="log odds",
        findings=model.findings,
        _interval=profile,
    )


def logistic(
    x: Array, y: Array, beta: Array, *, penalised: bool, fixed: int | None = None
) -> tuple[Array, float, Array]:
    """Return the coefficients, the log-likelihood and the errors, from a start `beta`."""
    free = np.arange(len(beta)) != fixed

    def evaluate(beta: Array) -> tuple[float, Array, Array]:
        eta = x @ beta
        p = special.expit(eta)
        weights, left = p * (1 - p), y - p
        information, value = (x.T * weights) @ x, y @ eta - np.logaddexp(0, eta).sum()
        if penalised:
            leverage = weights * np.einsum(
                "ij,ij->i", x @ np.linalg.pinv(information, 1e-18, True), x
            )
            value, left = value + np.linalg.slogdet(information)[1] / 2, left + leverage * (0.5 - p)
            information = (x.T * (weights * (1 + leverage))) @ x
        return float(value), left @ x, information

    value, score, information = evaluate(beta)
    for _ in range(200):
        step = np.zeros(len(beta))
        step[free] = np.linalg.lstsq(information[np.ix_(free, free)], score[free], rcond=1e-15)[0]
        if not step @ score > 1e-14:
            break
        for size in 0.5 ** np.arange(25) / max(np.abs(x @ step).max() / 5, 1):
            if (trial := evaluate(beta + size * step))[0] >= value - 1e-12 * abs(value):
                break
        beta, (value, score, information) = beta + size * step, trial
    return beta, value, np.sqrt(np.abs(np.diag(np.linalg.pinv(information, 1e-18, True))))


@dataclass(frozen=True, eq=False)
class _Profile:
    x: Array
    y: Array
    beta: Array
    top: float
    se: Array

    def drop(self, k: int, value: float) -> float:
        start = np.where(np.arange(len(self.beta)) == k, value, self.beta)
        return 2 * (self.top - logistic(self.x, self.y, start, penalised=True, fixed=k)[1])

    def __call__(self, fit: Any, level: float) -> Limits:
        limit = critical_value(level) ** 2

        def end(k: int, side: int) -> float:
            def excess(distance: float) -> float:
                return self.drop(k, self.beta[k] + side * distance * self.se[k]) - limit

            far = next((d for d in 2.0 ** np.arange(1, 8) if excess(d) > 0), 256.0)
            return float(self.beta[k] + side * self.se[k] * crossing(excess, 0, far))

        lower, upper = (np.array([end(k, side) for k in range(len(self.beta))]) for side in (-1, 1))
        return lower, upper
