"""The rank-based inverse normal transform."""

from typing import Any

import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import as_floats
from genestats.core.errors import InputError


@public
def rank_normal(values: Any) -> Any:
    """Replace each column by the normal quantiles of its ranks. Ties share their mean rank.

    Returns
    -------
    Series, DataFrame or array
        Like `values`, with NaN where it has one.

    References
    ----------
    Beasley, Erickson and Allison (2009). Behavior Genetics 39, 580.

    Examples
    --------
    >>> rank_normal([10, 1000, 1]).round(2)
    array([ 0.  ,  0.97, -0.97])
    """
    numbers = as_floats(values, "values", allow_nan=True)
    if numbers.ndim not in (1, 2):
        raise InputError(f"values must be a column or a table, not of shape {numbers.shape}.")
    frame = pd.DataFrame(numbers)
    scores = special.ndtri(((frame.rank() - 0.5) / frame.count()).to_numpy()).reshape(numbers.shape)
    if isinstance(values, pd.DataFrame):
        return pd.DataFrame(scores, values.index, values.columns)
    return (
        pd.Series(scores, values.index, name=values.name)
        if isinstance(values, pd.Series)
        else scores
    )
