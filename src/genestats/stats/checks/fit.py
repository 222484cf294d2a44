"""Units and groups that a linear model does not fit, and the answer without each."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.alignment import align, align_series
from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, check_choice, check_level, listing
from genestats.core.findings import Finding
from genestats.stats.checks.results import Check, alarm, gathered
from genestats.stats.linear import column_basis

_FEWEST_DF = 3


class Misfit(Check):
    """A check of a fit.

    Attributes
    ----------
    units
        By unit: its leave-one-out studentised ``residual``, its ``leverage``, and the ``influence``
        on the term: how many standard errors the estimate moves without it.
    groups
        By group: the estimate ``without`` it, and the ``pvalue`` of its having its own slope.
    """

    units: pd.DataFrame
    groups: pd.DataFrame


@public
def find_misfit(
    y: Any, design: pd.DataFrame, term: str, *, groups: Any = None, alpha: float = 0.005
) -> Misfit:
    """Regress `y` on the `design`, and find the units and groups that bend its `term`.

    A unit is flagged if its studentised residual passes Bonferroni's test, and the estimate moves
    by half a standard error or more without it. So that outliers do not hide each other, the worst
    few are taken out in turn. A group is flagged if its own slope differs. With normal errors, each
    of the two has a false-alarm rate of `alpha` at most.

    Returns
    -------
    Misfit
        Whose `flagged` has the units and groups.

    References
    ----------
    Belsley, Kuh and Welsch (1980). Regression Diagnostics. Wiley.
    Rosner (1983). Technometrics 25, 165.
    """
    check_choice(term, design.columns, "term")
    alpha, values = check_level(alpha, "alpha"), as_floats(align(y, design.index, "y"), "y", ndim=1)
    x = as_floats(design[term], "design")
    others = np.c_[np.ones(len(x)), as_floats(design.drop(columns=term), "design")]
    estimate, se, residual, leverage, influence = _fit(values, x, others)
    units = pd.DataFrame(
        {"residual": residual, "leverage": leverage, "influence": influence}, design.index
    )
    alarms: list[Finding] = []
    if len(out := _outliers(values, x, others, alpha)):
        kept = np.setdiff1d(np.arange(len(x)), out)
        without, own_se = _fit(values[kept], x[kept], others[kept])[:2]
        if abs(without - estimate) > 0.5 * own_se:
            message = (
                f"The model does not fit {listing(design.index[out])}, and without that the effect "
                f"of {term} is {without:.3g}, not {estimate:.3g}."
            )
            alarms.append(
                alarm("influential_outlier", message, term, design.index[out], without=without)
            )
    rows = {}
    labels = None if groups is None else align_series(groups, design.index, "groups").to_numpy()
    for level in () if labels is None else pd.unique(labels):
        own = labels == level
        change, error = _fit(values, x * own, np.c_[others, x, own])[:2]
        df = max(len(x) - others.shape[1] - 3, 1)
        rows[level] = (
            _fit(values[~own], x[~own], others[~own])[0],
            2 * special.stdtr(df, -abs(change / error)),
        )
    table = pd.DataFrame(list(rows.values()), list(rows), ["without", "pvalue"], float)
    if (table["pvalue"] * len(table) < alpha).any():
        level = table["pvalue"].idxmin()
        message = (
            f"The effect of {term} differs in the group '{level}', and without that it is "
            f"{table.at[level, 'without']:.3g}, not {estimate:.3g} (standard error {se:.2g})."
        )
        alarms.append(alarm("odd_slope", message, term, [level]))
    check = gathered(alarms, f"residuals and influence on {term}")
    return Misfit(
        **{name: getattr(check, name) for name in ("table", "checked", "findings")},
        units=units,
        groups=table,
    )


def _fit(y: Array, x: Array, others: Array) -> tuple[float, float, Array, Array, Array]:
    """Return the slope and its error; and each unit's residual, leverage and influence."""
    nothing = np.full(len(y), np.nan)
    basis = column_basis(others) if len(y) else others
    scale, df = x @ x, len(y) - basis.shape[1] - 1
    x, y = (v - basis @ (basis.T @ v) for v in (x, y))
    if df < _FEWEST_DF or x @ x <= 1e-12 * scale:
        return np.nan, np.nan, nothing, nothing, nothing
    slope, leverage = x @ y / (x @ x), np.square(basis).sum(axis=1) + x**2 / (x @ x)
    left, free = y - slope * x, np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
    total = max(left @ left, 1e-20 * (y @ y), 1e-300)
    variance = np.maximum(total - left**2 / free, 1e-12 * total) / (df - 1)
    influence = -x * left / free / np.sqrt(variance * (x @ x))
    return (
        float(slope),
        float(np.sqrt(total / df / (x @ x))),
        left / np.sqrt(variance * free),
        leverage,
        influence,
    )


def _outliers(y: Array, x: Array, others: Array, alpha: float) -> Array:
    kept, order, n_out = np.arange(len(y)), [], 0
    most = int(np.clip(len(y) // 8, 1, 10))
    for _ in range(most):
        residual = np.abs(np.nan_to_num(_fit(y[kept], x[kept], others[kept])[2]))
        df = max(len(kept) - np.linalg.matrix_rank(others[kept]) - 2, 1)
        order.append(kept[residual.argmax()])
        if 2 * special.stdtr(df, -residual.max()) * len(kept) < alpha / 2:
            n_out = len(order)
        kept = np.delete(kept, residual.argmax())
    return np.array(order[:n_out], int)
