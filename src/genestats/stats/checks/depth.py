"""Samples, and runs of consecutive samples, whose depth or quality is out of line."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import as_floats, check_level, counted, listing
from genestats.core.findings import Finding
from genestats.stats.checks.columns import centre_and_spread
from genestats.stats.checks.results import Check, alarm, gathered

_FEWEST = 6
_LEAST_FOLD, _LONE_FOLD = 1.6, 6.0
_SHORTEST_RUN, _RUN_SDS = 12, 3.5


@public
def find_odd_depth(depth: Any, *, alpha: float = 0.001) -> Check:
    """Find samples that are too shallow or too deep: failures, doublets and jackpots.

    On the log scale, one sample in fifty must lie beyond Bonferroni's limit at `alpha` and 1.6
    times the median, or a lone one six times. Samples without any depth carry nothing, and are
    skipped.

    Returns
    -------
    Check
        Whose `flagged` has the samples.

    References
    ----------
    McCarthy et al. (2017). Bioinformatics 33, 1179.
    """
    values = pd.Series(
        as_floats(depth, "depth", ndim=1, allow_nan=True),
        depth.index if isinstance(depth, pd.Series) else None,
    )
    name, logs = getattr(depth, "name", None) or "depth", np.log(values[values > 0])
    alarms = []
    if len(logs) >= _FEWEST:
        centre, spread = centre_and_spread(logs.to_numpy())
        z = -special.stdtrit(len(logs) / 2, check_level(alpha, "alpha") / len(logs) / 2)
        for side, word in (-1, "below"), (1, "above"):
            beyond = side * (logs - centre)
            # The other side's spread is not widened by what is sought.
            mirror = np.quantile(-beyond, 0.84)
            far = beyond > max(z * min(spread, max(mirror, spread / 1.5)), np.log(_LEAST_FOLD))
            if far.mean() > 0.02 or (far & (beyond > np.log(_LONE_FOLD))).any():
                message = (
                    f"'{name}' is far {word} its usual {np.exp(centre):.3g} in "
                    f"{counted(int(far.sum()), 'sample')}: {listing(logs.index[far])}."
                )
                alarms.append(alarm("odd_depth", message, name, logs.index[far]))
    return gathered(alarms, f"'{name}' by sample")


@public
def find_odd_runs(table: pd.DataFrame, *, alpha: float = 0.001) -> Check:
    """Find consecutive samples that all stand at one end of a measurement, as a failed plate does.

    A run has from 12 rows to a fifth of the table. It must have a mean rank in the outer tenth, a
    median 3.5 deviations out, and pass Bonferroni's test at `alpha`. The rows must not be sorted
    by anything biological.

    Returns
    -------
    Check
        Whose `flagged` has the first and last row of each run.

    References
    ----------
    Glaz, Naus and Wallenstein (2001). Scan Statistics. Springer.
    """
    numbers, alarms = table.select_dtypes("number"), list[Finding]()
    z = -special.ndtri(check_level(alpha, "alpha") / max(numbers.size, 1) / 8)
    for name, column in numbers.items():
        values = column.dropna()
        ranks = (values.rank().to_numpy() - 0.5) / max(len(values), 1) - 0.5
        sums, best, size = np.r_[0, ranks.cumsum()], (z, 0, 0), _SHORTEST_RUN
        varied = values.nunique() > _FEWEST
        while size <= len(values) / 5 and varied:
            means = np.abs(sums[size:] - sums[:-size]) / size
            if means.max() > 0.4:
                best = max(best, (means.max() * np.sqrt(12 * size), int(means.argmax()), size))
            size = size * 3 // 2
        run = values.iloc[best[1] : best[1] + best[2]]
        centre, spread = centre_and_spread(values.to_numpy()) if len(run) else (0, 0)
        if len(run) and abs(run.median() - centre) > _RUN_SDS * spread:
            message = (
                f"From about {run.index[0]} to {run.index[-1]}, '{name}' is {run.median():.3g}, "
                f"against {values.median():.3g} in all: check for a failed plate or run."
            )
            alarms.append(alarm("odd_run", message, name, run.index[[0, -1]]))
    return gathered(alarms, "runs of consecutive samples")
