"""Regressions for values past a detection limit, and for overdispersed proportions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, as_counts, as_floats, reject
from genestats.core.errors import EstimationError
from genestats.core.findings import notice
from genestats.stats.design import resolve_design
from genestats.stats.equations.engine import StackedFit, maximum_likelihood


@public
def fit_tobit(
    y: Any,
    design: Any = None,
    *,
    data: pd.DataFrame | None = None,
    lower: Any = None,
    upper: Any = None,
    robust: bool = False,
) -> StackedFit:
    """Regress a normal value that is only known to be at or past a limit, where it is.

    `y`, `design` and `data` are as in `fit_glm`. `lower` and `upper` are one limit, or one for each
    row. `robust` gives the sandwich, though the estimates themselves need normal errors.

    Returns
    -------
    StackedFit
        The coefficients, and then ``log_sd``.

    References
    ----------
    Tobin (1958). Econometrica 26, 24.
    """
    y, model = resolve_design(y, design, data)
    x, y = model.matrix, as_floats(model.align(y, "y"), "y", ndim=1)
    low, high = (
        end if limit is None else as_floats(model.align(limit, "a limit"), "a limit")
        for limit, end in ((lower, -np.inf), (upper, np.inf))
    )
    side, y = 1.0 * (y <= low) - (y >= high), np.clip(y, low, high)
    if (side == 0).sum() <= x.shape[1]:
        raise EstimationError(
            f"Only {(side == 0).sum()} values lie within the limits: too few to fit."
        )

    def parts(theta: Array) -> tuple[Array, Array]:
        z = (y - x @ theta[:-1]) / np.exp(theta[-1])
        return z, special.log_ndtr(side * z)

    def loglik(theta: Array) -> float:
        z, tail = parts(theta)
        return float(np.where(side, tail, -(z**2) / 2 - theta[-1]).sum())

    def scores(theta: Array) -> Array:
        z, tail = parts(theta)
        pull = np.where(side, -side * np.exp(-(z**2) / 2 - tail) / np.sqrt(2 * np.pi), z)
        return np.c_[x * (pull / np.exp(theta[-1]))[:, None], pull * z - (side == 0)]

    beta = np.linalg.lstsq(x, y)[0]
    start = np.r_[beta, np.log(np.std(y - x @ beta) or 1)]
    fit = maximum_likelihood(loglik, scores, start, [*model.terms, "log_sd"], robust)
    return replace(
        fit, method=f"Tobit, {int(side.astype(bool).sum()):,} censored", findings=model.findings
    )


@public
def fit_beta_binomial(
    y: Any, design: Any = None, *, trials: Any, data: pd.DataFrame | None = None
) -> StackedFit:
    """Regress the log odds of `y` successes in `trials`, whose chance varies between rows.

    Returns
    -------
    StackedFit
        The coefficients, and then ``log_precision``, the log of the sum of the beta's shapes. If
        the counts vary no more than a binomial's, that is the fit, and the last term is absent.

    References
    ----------
    Crowder (1978). Applied Statistics 27, 34.
    """
    y, model = resolve_design(y, design, data)
    x, k = model.matrix, as_counts(model.align(y, "y"), "y", ndim=1)
    n = as_counts(model.align(trials, "trials"), "trials") + 0 * k
    reject(k > n, k, "y", "there are more successes than trials")

    def plain(beta: Array) -> Array:
        return x * (k - n * special.expit(x @ beta))[:, None]

    def plain_loglik(beta: Array) -> float:
        return float(k @ (x @ beta) - n @ np.logaddexp(0, x @ beta))

    fit = maximum_likelihood(plain_loglik, plain, np.zeros(x.shape[1]), model.terms, False)
    p, findings = special.expit(x @ fit.estimate.to_numpy()), model.findings
    excess = np.sum(((k - n * p) ** 2 - k * (1 - 2 * p) - n * p**2) / (p * (1 - p)))
    if excess <= 1e-6 * np.sum(n * (n - 1)) or n.max() < 2:
        findings += [notice("no_overdispersion", "The counts vary no more than a binomial's.")]
        return replace(fit, method="binomial", scale="log odds", findings=findings)

    def shapes(theta: Array) -> tuple[Array, Array]:
        share = special.expit(x @ theta[:-1])
        return share * np.exp(theta[-1]), (1 - share) * np.exp(theta[-1])

    def loglik(theta: Array) -> float:
        a, b = shapes(theta)
        return float(np.sum(special.betaln(k + a, n - k + b) - special.betaln(a, b)))

    def scores(theta: Array) -> Array:
        a, b = shapes(theta)
        da, db, both = (
            special.digamma(c + s) - special.digamma(s) for c, s in ((k, a), (n - k, b), (n, a + b))
        )
        return np.c_[x * (a * b / (a + b) * (da - db))[:, None], a * da + b * db - (a + b) * both]

    start = np.r_[fit.estimate, np.log(np.sum(n * (n - 1)) / excess)]
    fit = maximum_likelihood(loglik, scores, start, [*model.terms, "log_precision"], False)
    return replace(fit, method="beta-binomial", scale="log odds", findings=findings)
