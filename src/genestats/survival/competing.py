"""The cumulative incidence of each of several competing events."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import as_floats, check_level
from genestats.core.intervals import critical_value
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.stats.hazards.records import Records, follow_up
from genestats.survival import plots
from genestats.survival.curves import by_group, thin_start
from genestats.survival.influence import variance_of_sums


class Incidence(Result):
    """The chance of having had each event.

    Attributes
    ----------
    table
        At each event time: group, cause, time, n_risk, and the estimate with se, lower and upper.
    """

    table: pd.DataFrame
    _records: Records

    def at(self, times: Any) -> pd.DataFrame:
        """Return the rows that hold at these times, such as the penetrance by some ages."""
        when, parts = np.atleast_1d(as_floats(times, "times")), []
        for (group, cause), rows in self.table.groupby(["group", "cause"], sort=False):
            held = rows.set_index("time")[["estimate", "se", "lower", "upper"]]
            parts.append(
                held.reindex(when, method="ffill")
                .fillna(0)
                .assign(group=[group] * len(when), cause=cause)
            )
        return pd.concat(parts).reset_index().set_index(["group", "cause", "time"])

    def plot(self, ax: Axes | None = None, *, cause: int = 1) -> Axes:
        """Draw one cause's curves over the numbers at risk."""
        table = self.table[self.table["cause"] == cause]
        return plots.curves(table, self._records, f"cumulative incidence of cause {cause}", ax)


@public
def cumulative_incidence(
    data: Any,
    *,
    time: str,
    event: str,
    start: str | None = None,
    by: Any = None,
    weights: Any = None,
    level: float = 0.95,
) -> Incidence:
    """Estimate each cause's risk, where `event` is 0 for censored and numbers the causes from 1.

    With ages as `start` and `time`, and death as a second cause, it is age-specific penetrance. The
    error is the infinitesimal jackknife, and the interval is on the log-log scale.

    Returns
    -------
    Incidence
        By group and cause.

    References
    ----------
    Aalen and Johansen (1978). Scandinavian Journal of Statistics 5, 141.
    """
    records = follow_up(data, time, event, start=start, strata=by, weights=weights, causes=True)
    causes = np.unique(records.event[records.event > 0])
    z, tables, findings = critical_value(check_level(level)), [], records.findings
    for label, own, sets in by_group(records):
        if not len(sets.times):
            continue
        w, kinds = records.weights[own], 1.0 * (records.event[own, None] == causes)
        at_risk, events = sets.sums(w, kinds)
        n, d, when = at_risk[:, 0], events[:, 0], sets.stop[sets.died] - 1
        before = np.r_[1, np.cumprod(1 - d / n)[:-1]]
        inverse = 1 / np.where(n - d > 1e-9 * n, n - d, np.inf)
        for k, cause in enumerate(causes):
            risk = np.cumsum(before * events[:, k + 1] / n)
            # An event adds to its own cause at once, and takes from all that comes after it.
            at_event = np.c_[
                (before / n)[when] * kinds[sets.died, k] + (risk * inverse)[when], inverse[when]
            ]
            expected = np.c_[
                before * events[:, k + 1] / n**2 + risk * inverse * d / n, inverse * d / n
            ]
            se = np.sqrt(
                variance_of_sums(sets, w, at_event, expected, np.c_[np.ones(len(n)), -risk])
            )
            with np.errstate(divide="ignore", invalid="ignore"):
                power = np.exp(np.nan_to_num(z * se / (risk * np.log(risk)), posinf=0, neginf=0))
            columns = {
                "cause": int(cause),
                "time": sets.times,
                "n_risk": n,
                "estimate": risk,
                "se": se,
            }
            columns |= {"lower": risk ** (1 / power), "upper": risk**power}
            tables.append(
                pd.DataFrame({"group": pd.Series([label] * len(n), dtype=object), **columns})
            )
        findings += thin_start(label, sets)
    return Incidence(
        table=pd.concat(tables, ignore_index=True), findings=findings, _records=records
    )
