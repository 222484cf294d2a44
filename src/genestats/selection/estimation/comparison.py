"""Whether two loci, or one locus in two populations, are under the same selection."""

import numpy as np
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array
from genestats.core.errors import InputError
from genestats.core.intervals import IntervalRule, Limits, critical_value
from genestats.core.results import Estimate
from genestats.selection.estimation.results import SelectionFit
from genestats.selection.estimation.search import search_grid
from genestats.stats.profiles.batch import profile


def _difference_limits(fit: "Difference", level: float) -> Limits:
    """Share the allowed loss of likelihood between the two fits in every way."""
    angle = np.linspace(0, np.pi / 2, 91)
    first, second = (
        one._interval.at_root(critical_value(level) * share, one.estimate)
        for one, share in zip(fit._fits, (np.cos(angle), np.sin(angle)), strict=True)
    )
    return (first[0] - second[1]).min(), (first[1] - second[0]).max()


class Difference(Estimate[float]):
    """The first s minus the second, with a profile interval and a likelihood-ratio test.

    Attributes
    ----------
    statistic
        Twice the loss of log-likelihood when the two share one s.
    common_s
        That shared estimate.
    """

    statistic: float
    common_s: float
    _fits: tuple[SelectionFit, SelectionFit]
    _interval: IntervalRule = _difference_limits


@public
def compare(first: SelectionFit, second: SelectionFit) -> Difference:
    """Test that two fits have the same s. Their drift must be independent, so unlinked.

    Returns
    -------
    Difference
        The first s less the second, with a profile interval and a test.

    Examples
    --------
    >>> from genestats.selection import fit
    >>> model = {"generations": [0, 10, 20], "population_size": 200, "ploidy": 1}
    >>> rising, level = fit([10, 30, 45], 50, **model), fit([25, 27, 23], 50, **model)
    >>> compare(rising, level).pvalue < 0.01
    True
    """
    for item in (first, second):
        if not isinstance(item, SelectionFit):
            raise InputError(
                f"compare takes the fits of two single loci, not {type(item).__name__}."
            )
        item._require_estimate()
    if (first.scheme, first._range) != (second.scheme, second._range):
        raise InputError(
            f"The two fits measure s differently: fitnesses {first.scheme} within {first._range}, "
            f"and {second.scheme} within {second._range}. Fit both the same way."
        )

    def together(s: float, _: Array) -> Array:
        return np.array([first._loglik_at(s) + second._loglik_at(s)])

    guess = np.log1p([(first.estimate + second.estimate) / 2])
    common = profile(together, search_grid(first._range, first._chain.model), guess).table.iloc[0]
    statistic = max(2 * (first.loglik + second.loglik - float(common["loglik"])), 0.0)
    return Difference(
        estimate=first.estimate - second.estimate,
        se=float(np.hypot(first.se, second.se)),
        pvalue=float(special.chdtrc(1, statistic)),
        statistic=statistic,
        common_s=float(common["estimate"]),
        method=first.method,
        scale="difference of selection coefficients",
        units=first.units,
        findings=first.findings + second.findings,
        _fits=(first, second),
    )
