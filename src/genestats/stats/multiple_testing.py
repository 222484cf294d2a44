"""False discovery rates, and the combination of dependent p-values."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import as_fractions, check_choice

_STOREY_LAMBDA = 0.5


@public
def qvalues(pvalues: Any, *, method: str = "bh") -> Any:
    """Return false discovery rates, shaped and labelled like `pvalues`. NaN is not a test.

    "bh" is Benjamini and Hochberg's step-up rule, and "by" Benjamini and Yekutieli's for any
    dependence. "storey" scales "bh" by the share of true nulls, estimated from p above 0.5 with
    the finite-sample correction of Storey, Taylor and Siegmund (2004).

    Returns
    -------
    Series or array
        The q-values; NaN where the p-value is.

    References
    ----------
    Benjamini and Hochberg (1995). Journal of the Royal Statistical Society B 57, 289.
    Storey, Taylor and Siegmund (2004). Journal of the Royal Statistical Society B 66, 187.

    Examples
    --------
    >>> qvalues([0.01, 0.04, np.nan])
    array([0.02, 0.04,  nan])
    """
    from statsmodels.stats.multitest import fdrcorrection

    check_choice(method, ("bh", "by", "storey"), "method")
    values = as_fractions(pvalues, "pvalues", ndim=1, allow_nan=True)
    tested, adjusted = ~np.isnan(values), np.full(len(values), np.nan)
    if tested.any():
        p = values[tested]
        adjusted[tested] = fdrcorrection(p, method="negcorr" if method == "by" else "indep")[1]
        if method == "storey":
            adjusted *= min(1, ((p > _STOREY_LAMBDA).sum() + 1) / (len(p) * (1 - _STOREY_LAMBDA)))
    if isinstance(pvalues, pd.Series):
        return pd.Series(adjusted, index=pvalues.index, name="qvalue")
    return adjusted


@public
def acat(pvalues: Any) -> float:
    """Combine p-values under any dependence by the Cauchy test (Liu and Xie 2020), skipping NaN.

    P-values are capped at 0.999, because a single 1 would otherwise cancel all the others.

    Returns
    -------
    float
        The combined p-value; NaN if none was given.

    References
    ----------
    Liu and Xie (2020). Journal of the American Statistical Association 115, 393.

    Examples
    --------
    >>> round(acat([0.001, 0.5, 0.9]), 4)
    0.003
    """
    values = as_fractions(pvalues, "pvalues", ndim=1, allow_nan=True)
    values = np.clip(values[~np.isnan(values)], 1e-300, 0.999)
    if not len(values):
        return float("nan")
    return float(np.arctan2(1, np.mean(1 / np.tan(np.pi * values))) / np.pi)
