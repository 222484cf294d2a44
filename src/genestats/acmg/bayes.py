"""The Bayesian reading of the points scale."""

import math
from typing import Any

import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import as_floats, check_level
from genestats.core.errors import InputError

_ANCHORS = {6: 0.9, 10: 0.99, -2: 0.1, -8: 0.001}


@public
def posterior_probability(points: Any, *, prior: float = 0.1, odds_very_strong: float = 350) -> Any:
    """Return the probability of pathogenicity after independent evidence worth `points`.

    The evidence multiplies the prior odds by ``odds_very_strong ** (points / 8)`` (Tavtigian et
    al. 2018). Six points fall just short of 0.9, so classes come from points and not from this.

    Returns
    -------
    float or array
        The probability, shaped like `points`.

    References
    ----------
    Tavtigian et al. (2018). Genetics in Medicine 20, 1054.

    Examples
    --------
    >>> round(posterior_probability(6), 5)
    0.89991
    """
    log_odds = as_floats(points, "points") * log_odds_per_point(odds_very_strong)
    probability = special.expit(special.logit(check_level(prior, "prior")) + log_odds)
    if isinstance(points, pd.Series):
        return pd.Series(probability, index=points.index, name="posterior")
    return probability if probability.ndim else float(probability)


@public
def calibrate_odds(prior: float) -> int:
    """Return the least whole `odds_very_strong` that gives the classes their meaning at a prior.

    With it, 6 points exceed a probability of 0.9 and 10 points 0.99, while two supporting benign
    codes fall below 0.1 and two strong ones below 0.001.

    Returns
    -------
    int
        The odds of pathogenicity that very strong evidence must have.

    References
    ----------
    Tavtigian et al. (2018). Genetics in Medicine 20, 1054.

    Examples
    --------
    >>> calibrate_odds(0.1), calibrate_odds(0.0441)
    (351, 1132)
    """
    start = special.logit(check_level(prior, "prior"))
    needed = max(8 * (special.logit(end) - start) / points for points, end in _ANCHORS.items())
    if needed > math.log(2**53):
        raise InputError(f"A prior of {prior} is too extreme for the points scale.")
    return math.floor(math.exp(needed)) + 1


def log_odds_per_point(odds_very_strong: float) -> float:
    """Return the natural log of the likelihood ratio that one point stands for."""
    if not 1 < odds_very_strong < math.inf:
        raise InputError(f"odds_very_strong must be above 1, not {odds_very_strong}.")
    return math.log(odds_very_strong) / 8
