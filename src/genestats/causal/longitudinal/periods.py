"""From dated records to a row for each person and period."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import positions
from genestats.core.arguments import public
from genestats.core.checks import (
    as_floats,
    as_positive,
    check_columns,
    check_size,
    check_unique,
    counted,
    listing,
    reject,
)
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.results import Result
from genestats.stats.hazards.records import event_codes

_MOST_ROWS = 100_000_000


class PersonPeriods(Result):
    """Follow-up, cut into periods.

    Attributes
    ----------
    table
        The people's own columns, with ``start`` and ``stop`` in days since entry, ``treated``,
        the event in the last period, ``censored``, and each measurement's last earlier value.
    """

    table: pd.DataFrame


@public
def person_periods(
    people: pd.DataFrame,
    treatments: pd.DataFrame,
    *,
    measurements: pd.DataFrame | None = None,
    period: float = 30,
    lag: float = 0,
    washout: float | None = np.inf,
    person: str = "person",
    entry: str = "entry",
    exit: str = "exit",
    event: str = "event",
    date: str = "date",
) -> PersonPeriods:
    """Count each person as treated only from the first period that begins after their treatment.

    Dates are numbers of days, dates, or ISO text. Someone once treated stays so.

    Parameters
    ----------
    people
        A row for each `person`, with their `entry`, `exit`, `event` and baseline covariates.
    treatments, measurements
        Rows of `person` and `date`: prescriptions, and values that change. A period gets the last
        value from `lag` or more before its start.
    period, lag
        In days. Treatment counts `lag` days after it begins, since the first signs of an outcome
        often prompt it.
    washout
        Keep new users: leave out people treated within this many days before entry. By default
        ever; None keeps them.

    Returns
    -------
    PersonPeriods
        Whose table `time_weights` and `survival.cox` take. ``censored`` marks an exit without the
        event before the study's last date.

    References
    ----------
    Suissa (2008). American Journal of Epidemiology 167, 492.
    Ray (2003). American Journal of Epidemiology 158, 915.
    """
    check_columns(people, [person, entry, exit, event], "people")
    check_columns(treatments, [person, date], "treatments")
    if taken := [name for name in ("start", "stop", "treated", "censored") if name in people]:
        raise InputError(
            f"people has a column {listing(taken)}, which the periods need: rename it."
        )
    ids, width = (
        check_unique(people[person], "people"),
        float(as_positive(period, "period", ndim=0)),
    )
    reject(as_floats(lag, "lag", ndim=0) < 0, lag, "lag", "it cannot be negative")
    first, last = _days(people[entry]), _days(people[exit])
    reject(last < first, people[exit], f"'{exit}'", "the exit comes before the entry")
    events, findings = event_codes(people[event])
    owner = _owners(treatments[person], ids, "treatments")
    since = pd.Series(_days(treatments[date]) - first[owner])[owner >= 0]
    prevalent = np.zeros(len(ids), bool)
    if washout is not None:
        prevalent[owner[since.index[(since < 0) & (since >= -washout)]]] = True
        since = since[since >= 0]
    begins = (
        since.groupby(owner[since.index])
        .min()
        .reindex(range(len(ids)), fill_value=np.inf)
        .to_numpy()
    )
    for left_out, why in (
        (prevalent, "treated before entry"),
        ((last == first) & ~prevalent, "with no follow-up"),
    ):
        if left_out.any():
            message = f"Left out {counted(int(left_out.sum()), 'person', 'people')} {why}."
            findings += [notice("people_left_out", message, "dropped", n=left_out.sum())]
    n = np.ceil((last - first) / width).astype(np.int64) * ~prevalent
    check_size(int(n.sum()), _MOST_ROWS, "person-periods", "use a longer period")
    who = np.arange(len(ids)).repeat(n)
    start = (np.arange(n.sum()) - (n.cumsum() - n)[who]) * width
    final = np.diff(who, append=-1) != 0
    table = people.drop(columns=[entry, exit]).iloc[who].reset_index(drop=True)
    table = table.assign(
        start=start,
        stop=np.minimum(start + width, (last - first)[who]),
        treated=1 * (start >= (begins + lag)[who]),
    )
    table[event], table["censored"] = (
        (final * events[who]).astype(int),
        1 * (final & ((events == 0) & (last < last.max()))[who]),
    )
    if measurements is not None:
        check_columns(measurements, [person, date], "measurements")
        of = _owners(measurements[person], ids, "measurements")
        wanted = pd.DataFrame({"who": who, "day": first[who] + start - lag}).sort_values("day")
        for name in measurements.columns.drop([person, date]):
            known = pd.DataFrame(
                {
                    "who": of,
                    "day": _days(measurements[date]),
                    "value": measurements[name].to_numpy(),
                }
            )
            found = pd.merge_asof(
                wanted, known.dropna().sort_values("day", kind="stable"), on="day", by="who"
            )
            table[name] = found["value"].set_axis(wanted.index)
    waited = np.clip(begins, 0, None)[(begins < last - first) & ~prevalent].sum()
    message = f"The treated waited {waited:,.0f} days in all, which count as untreated time."
    return PersonPeriods(
        table=table,
        findings=findings + Findings([notice("time_before_treatment", message, days=waited)]),
    )


def _days(column: pd.Series) -> Any:
    if column.dtype.kind in "iuf":
        return as_floats(column, f"'{column.name}'")
    dates = pd.to_datetime(column, format="ISO8601", errors="coerce")
    reject(dates.isna(), column, f"'{column.name}'", "write each date as year-month-day")
    return (dates - pd.Timestamp(0)).dt.total_seconds().to_numpy() / 86_400


def _owners(names: pd.Series, ids: pd.Index, table: str) -> Any:
    owner = positions(pd.Index(names), ids)
    if len(owner) and (owner < 0).all():
        raise InputError(
            f"Nobody of {table} ({listing(names, 3)}) is among people ({listing(ids, 3)})."
        )
    return owner
