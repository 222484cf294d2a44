"""Kaplan-Meier curves, the log-rank test and restricted means."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, as_positive, check_choice, check_level, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.core.intervals import critical_value
from genestats.core.plotting import Axes
from genestats.core.results import Estimate, Result
from genestats.stats import HypothesisTest
from genestats.stats.hazards.records import Records, RiskSets, follow_up
from genestats.survival import plots
from genestats.survival.influence import variance_of_sums

_THIN_RISK_SET = 10


class Curves(Result):
    """Survival by group.

    Attributes
    ----------
    table
        At each event time: group, time, n_risk, n_event, survival with its se, lower and upper,
        and Nelson and Aalen's cumulative_hazard.
    """

    table: pd.DataFrame
    _records: Records
    _robust: bool

    def median(self) -> pd.DataFrame:
        """Return the first time at which each curve, and each limit, is a half or less."""
        table = self.table.set_index("time")
        reached = table[["survival", "lower", "upper"]].le(0.5 + 1e-12).mul(table.index, axis=0)
        reached = reached.where(table[reached.columns] <= 0.5 + 1e-12)
        return (
            reached.groupby(table["group"].to_numpy()).min().rename(columns={"survival": "median"})
        )

    def rmst(self, horizon: float) -> Estimate[pd.Series]:
        """Return the mean time without the event up to `horizon`, and two groups' difference.

        With delayed entry, it is counted from the group's first entry.
        """
        end, rows, findings = float(as_positive(horizon, "horizon", ndim=0)), {}, self.findings
        for label, own, sets in by_group(self._records):
            n, d = (sums[:, 0] for sums in sets.sums(self._records.weights[own]))
            start = self._records.start[own].min()
            edges = np.minimum(np.r_[start if np.isfinite(start) else 0, sets.times, end], end)
            alive = np.r_[1, np.cumprod(1 - d / n)]
            left = (alive * np.diff(edges))[::-1].cumsum()[::-1]
            factor = np.divide(left[1:], n - d, out=np.zeros(len(n)), where=n - d > 1e-9 * n)
            variance = np.sum(factor**2 * d * (n - d) / n)
            if self._robust:
                pull = (
                    -sets.over_follow_up(factor * d / n) + sets.died * np.r_[0, factor][sets.stop]
                )
                pull *= self._records.weights[own]
                units = None if self._records.clusters is None else self._records.clusters[own]
                variance = np.square(pull if units is None else np.bincount(units, pull)).sum()
            rows[label] = left[0], variance
            if self._records.stop[own].max() < end and alive[-1] > 0:
                message = f"Nobody of '{label}' is followed to {end:g}, so its curve is extended."
                findings += [notice("beyond_follow_up", message, doubtful=True)]
        if len(rows) == 2:
            (a, (mean_a, var_a)), (b, (mean_b, var_b)) = rows.items()
            rows[f"{b} less {a}"] = mean_b - mean_a, var_a + var_b
        table = pd.DataFrame(
            list(rows.values()), pd.Index(list(rows), dtype=object, tupleize_cols=False)
        )
        scale = f"mean time without the event, up to {end:g}"
        return Estimate(estimate=table[0], se=table[1] ** 0.5, scale=scale, findings=findings)

    def plot(self, ax: Axes | None = None, *, risk: bool = False) -> Axes:
        """Draw the curves over the numbers at risk; with `risk`, one less the survival."""
        table = self.table.rename(columns={"survival": "estimate"})
        if risk:
            table[["estimate", "upper", "lower"]] = (
                1 - table[["estimate", "lower", "upper"]].to_numpy()
            )
        return plots.curves(table, self._records, "cumulative risk" if risk else "survival", ax)


@public
def kaplan_meier(
    data: Any,
    *,
    time: str,
    event: str,
    start: str | None = None,
    by: Any = None,
    weights: Any = None,
    interval: str = "log",
    level: float = 0.95,
) -> Curves:
    """Estimate the survival curve of each group in `by`; the other arguments are those of `cox`.

    The error is Greenwood's, or with weights the infinitesimal jackknife. The `interval` is on the
    "log" or the "log-log" scale. If other events can prevent this one, one less this curve
    overstates its risk: use `cumulative_incidence`.

    Returns
    -------
    Curves
        With medians, restricted means and a plot.

    References
    ----------
    Kaplan and Meier (1958). Journal of the American Statistical Association 53, 457.

    Examples
    --------
    >>> rows = pd.DataFrame({"day": [2, 3, 5, 8], "died": [1, 0, 1, 0]})
    >>> kaplan_meier(rows, time="day", event="died").table["survival"].tolist()
    [0.75, 0.375]
    """
    check_choice(interval, ("log", "log-log"), "interval")
    records = follow_up(data, time, event, start=start, strata=by, weights=weights)
    z, tables, findings = critical_value(check_level(level)), [], records.findings
    for label, own, sets in by_group(records):
        n, d = (sums[:, 0] for sums in sets.sums(records.weights[own]))
        left = np.where(n - d > 1e-9 * n, n - d, 0)
        alive, inverse = np.cumprod(left / n), 1 / np.where(left > 0, left, np.inf)
        variance = np.cumsum(d / n * inverse)
        if weights is not None:
            variance = variance_of_sums(
                sets,
                records.weights[own],
                inverse[sets.stop[sets.died] - 1, None],
                (d / n * inverse)[:, None],
                np.ones((len(n), 1)),
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            sd = np.where(alive > 0, np.sqrt(variance), np.nan)
            limits = alive * np.exp(-z * sd), np.minimum(alive * np.exp(z * sd), 1)
            if interval == "log-log":
                limits = (
                    alive ** np.exp(-z * sd / np.log(alive)),
                    alive ** np.exp(z * sd / np.log(alive)),
                )
        columns = {
            "time": sets.times,
            "n_risk": n,
            "n_event": d,
            "survival": alive,
            "se": alive * sd,
        }
        columns |= {"lower": limits[0], "upper": limits[1], "cumulative_hazard": np.cumsum(d / n)}
        tables.append(pd.DataFrame({"group": pd.Series([label] * len(n), dtype=object), **columns}))
        findings += thin_start(label, sets)
    table = pd.concat([each for each in tables if len(each)], ignore_index=True)
    return Curves(table=table, findings=findings, _records=records, _robust=weights is not None)


class LogRank(HypothesisTest):
    """The log-rank test.

    Attributes
    ----------
    table
        The events observed and expected in each group.
    """

    table: pd.DataFrame


@public
def log_rank(
    data: Any, *, time: str, event: str, by: str, start: str | None = None, strata: Any = None
) -> LogRank:
    """Test that the groups of `by` have one hazard, within any `strata`; see `cox`.

    Returns
    -------
    LogRank
        Chi-squared, with the hypergeometric variance.

    References
    ----------
    Mantel (1966). Cancer Chemotherapy Reports 50, 163.
    """
    records = follow_up(data, time, event, start=start, strata=strata, needed=[by])
    groups = pd.get_dummies(records.frame[by].astype(object), dtype=float)
    if not 1 < groups.shape[1] <= 100:
        raise InputError(f"'{by}' must have 2 to 100 groups, and has {listing(groups.columns)}.")
    at_risk, events = records.sets.sums(records.weights, np.array(groups, order="C"))
    (n, d), shares = (at_risk[:, 0], events[:, 0]), at_risk[:, 1:] / at_risk[:, :1]
    factor, excess = d * (n - d) / np.maximum(n - 1, 1), events[:, 1:].sum(axis=0) - d @ shares
    variance = np.diag(factor @ shares) - (shares.T * factor) @ shares
    solved, _, df, _ = np.linalg.lstsq(variance, excess, rcond=1e-10)
    return LogRank(
        statistic=float(excess @ solved),
        df=int(df),
        pvalue=float(special.chdtrc(df, excess @ solved)),
        method="log-rank",
        table=pd.DataFrame(
            {"observed": d @ shares + excess, "expected": d @ shares}, groups.columns
        ),
        findings=records.findings,
    )


def by_group(records: Records) -> Iterator[tuple[Any, Array, RiskSets]]:
    """Yield each group's label, rows and risk sets."""
    for code, label in enumerate(records.labels):
        own = records.strata == code
        died = records.event[own] > 0
        yield (
            label,
            own,
            RiskSets(records.start[own], records.stop[own], died, np.zeros(len(died), int)),
        )


def thin_start(label: Any, sets: RiskSets) -> list[Finding]:
    """Warn where late entry leaves a few people to decide the whole of a curve."""
    n = sets.sums(np.ones(len(sets.died)))[0][:, 0]
    thin = (n < _THIN_RISK_SET) & (np.maximum.accumulate(n[::-1])[::-1] > 3 * _THIN_RISK_SET)
    if not thin.any():
        return []
    message = (
        f"In '{label}', only {n[thin].min():.0f} have entered by an event at "
        f"{sets.times[thin][0]:g}, and they move all the later curve. "
        f"Begin everyone after {sets.times[thin][-1]:g}."
    )
    return [notice("thin_risk_set", message, doubtful=True)]
