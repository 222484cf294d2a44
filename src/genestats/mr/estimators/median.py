"""The weighted median of the Wald ratios."""

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.batch import spans
from genestats.core.checks import Array, Seed, check_choice, check_integer
from genestats.mr.data import MRData
from genestats.mr.estimators.linear import bias_findings, ratios
from genestats.mr.estimators.results import MRFit, make_fit
from genestats.mr.estimators.strength import check_count, conditional_f
from genestats.mr.instruments import check_independent

_DRAWS_IN_MEMORY = 1_000_000


@public
def weighted_median(
    data: MRData, *, weights: str = "inverse_variance", n_bootstrap: int = 2000, rng: Seed = 0
) -> MRFit:
    """Estimate one exposure's effect as the weighted median of the variants' ratios.

    It is consistent if valid instruments hold half of the weight (Bowden, Davey Smith, Haycock and
    Burgess 2016). The variants must be independent: r squared above 0.1 is refused. The standard
    error is the spread over normal redraws of the effects, with the weights held fixed.

    Parameters
    ----------
    data
        One exposure, and at least three variants.
    weights
        "inverse_variance", "equal", or "penalised", which down-weights outlying ratios.
    n_bootstrap, rng
        The number of redraws, and their seed.

    Returns
    -------
    MRFit
        The effect, with a bootstrap error and each variant's weight.

    References
    ----------
    Bowden, Davey Smith, Haycock and Burgess (2016). Genetic Epidemiology 40, 304.

    Examples
    --------
    >>> se = [0.01] * 5
    >>> data = MRData(beta_x=[0.2] * 5, se_x=se, beta_y=[0.1, 0.1, 0.1, 0.1, 0.9], se_y=se)
    >>> weighted_median(data).estimate.round(2).item()
    0.5
    """
    check_choice(weights, ("inverse_variance", "equal", "penalised"), "weights")
    n_bootstrap = check_integer(n_bootstrap, "n_bootstrap", minimum=2)
    ratio = ratios(data, "The weighted median")
    check_count(data, len(data), 2, "The weighted median")
    check_independent(data, "The weighted median")
    precision = (data.beta_x[:, 0] / data.se_y) ** 2
    # Ties and random draws follow this order, which no shuffling or recoding changes.
    order = np.lexsort([data.se_x[:, 0], data.se_y, precision, ratio])
    ratio, precision = ratio[order], precision[order]
    used = np.ones(len(ratio)) if weights == "equal" else precision
    if weights == "penalised":
        distance = precision * (ratio - _median(ratio[None], precision)) ** 2
        used = np.maximum(precision * np.minimum(1, 20 * special.chdtrc(1, distance)), 1e-300)
    x, se_x, se_y = np.abs(data.beta_x[order, 0]), data.se_x[order, 0], data.se_y[order]
    generator, draws, overlap = np.random.default_rng(rng), [], data.overlap[0]
    for block in spans(n_bootstrap, max(1, _DRAWS_IN_MEMORY // len(x))):
        first, second = generator.standard_normal((2, block.stop - block.start, len(x)))
        second = overlap * first + np.sqrt(1 - overlap**2) * second
        draws.append(_median((ratio * x + se_y * second) / (x + se_x * first), used))
    f = conditional_f(data)
    return make_fit(
        data,
        _median(ratio[None], used),
        np.full((1, 1), np.var(np.concatenate(draws), ddof=1)),
        np.nan,
        0,
        bias_findings(data, f),
        method="weighted median",
        conditional_f=f,
        weights=pd.Series((used / used.sum())[np.argsort(order)], data.variants.index),
    )


@public
def multivariable_median(data: MRData, *, n_bootstrap: int = 1000, rng: Seed = 0) -> MRFit:
    """Estimate several exposures' effects by median regression, with inverse-variance weights.

    It withstands a few invalid variants, which must be independent. The errors are the spread over
    normal redraws of the effects.

    Returns
    -------
    MRFit
        Each exposure's direct effect.

    References
    ----------
    Grant and Burgess (2021). Statistics in Medicine 40, 5813.
    """
    from scipy.optimize import linprog

    check_count(data, len(data), 2, "The multivariable median")
    check_independent(data, "The multivariable median")
    f, order = conditional_f(data), np.lexsort(np.abs(data._betas / data._ses).round(9).T)
    unit = (np.where(data.beta_x[:, 0] < 0, -1, 1) * (data.se_y.min() / data.se_y) ** 2)[
        order, None
    ]
    values, se = data._betas[order] * unit, data._ses[order] * np.abs(unit)
    scale = np.abs(values).max(axis=0) + se.max(axis=0)
    values, se = values / scale, se / scale
    # The dual of least absolute deviations; its multipliers are the slopes.
    dual = linprog(-values[:, 0], A_eq=values[:, 1:].T, b_eq=np.zeros(len(f)), bounds=(-1, 1))
    generator, draws = np.random.default_rng(rng), []
    size = check_integer(n_bootstrap, "n_bootstrap", minimum=2)
    for block in spans(size, max(1, _DRAWS_IN_MEMORY // values.size)):
        noise = generator.standard_normal((block.stop - block.start, *values.shape))
        draws.append(
            _least_absolute(values + se * (noise @ np.linalg.cholesky(data._error_correlation).T))
        )
    return make_fit(
        data,
        -dual.eqlin.marginals * scale[0] / scale[1:],
        np.atleast_2d(np.cov((np.concatenate(draws) * scale[0] / scale[1:]).T)),
        np.nan,
        0,
        bias_findings(data, f),
        method="multivariable median",
        conditional_f=f,
    )


def _least_absolute(values: Array) -> Array:
    """Regress each draw's first column on its others, by reweighted least squares."""
    y, x = values[..., :1], values[..., 1:]
    weights = np.ones_like(y)
    for _ in range(40):
        weighted = (x * weights).transpose(0, 2, 1)
        slopes = np.linalg.solve(weighted @ x, weighted @ y)
        weights = 1 / np.maximum(np.abs(y - x @ slopes), 1e-7)
    return slopes[..., 0]


def _median(values: Array, weights: Array) -> Array:
    """Interpolate each row at half of the total weight."""
    order = np.argsort(values, axis=1, kind="stable")
    values, weights = np.take_along_axis(values, order, axis=1), weights[order] / weights.sum()
    position = weights.cumsum(axis=1) - weights / 2
    rows = np.arange(len(values))
    below = np.clip((position < 0.5).sum(axis=1) - 1, 0, values.shape[1] - 2)
    share = (0.5 - position[rows, below]) / (position[rows, below + 1] - position[rows, below])
    return values[rows, below] + share * (values[rows, below + 1] - values[rows, below])
