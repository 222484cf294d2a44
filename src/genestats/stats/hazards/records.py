"""Rows of follow-up, checked, and the event times at which each is at risk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align
from genestats.core.checks import Array, as_floats, check_columns, counted, listing, reject
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice
from genestats.io.read import as_frame
from genestats.stats.hazards.kernels import risk_sums

_WORDS = dict.fromkeys(["yes", "true", "dead", "died", "deceased", "event"], 1.0)
_WORDS |= dict.fromkeys(["no", "false", "alive", "living", "censored"], 0.0)


@dataclass(frozen=True, eq=False)
class Records:
    """A row is at risk at t if start < t <= stop. `frame` has the rows that are used."""

    frame: pd.DataFrame
    start: Array
    stop: Array
    event: Array  # 0 is censored
    weights: Array
    strata: Array  # codes
    labels: pd.Index  # of the strata
    clusters: Array | None
    findings: Findings

    @cached_property
    def sets(self) -> "RiskSets":
        """The risk sets at the events of any kind."""
        return RiskSets(self.start, self.stop, self.event > 0, self.strata)


class RiskSets:
    """Event times, in order of stratum and time, and each row's run among them."""

    def __init__(self, start: Array, stop: Array, died: Array, strata: Array) -> None:
        distinct = _distinct(stop[died])
        base, self.died = strata.astype(np.int64) * (len(distinct) + 1), died
        order = np.argsort(stop)  # a search is several times faster in order

        def keys_of(times: Array, order: Any = slice(None)) -> Array:
            ranks = np.empty(len(times), np.int64)
            ranks[order] = np.searchsorted(distinct, times[order], "right")
            return base + ranks

        ends = keys_of(stop, order)
        keys, self.stop = _distinct(ends[died]), np.empty(len(stop), np.int64)
        self.stop[order] = np.searchsorted(keys, ends[order], "right")
        self.first = np.searchsorted(keys, keys_of(start), "right")
        self.strata, rank = divmod(keys, len(distinct) + 1)
        self.times, self.restart = distinct[rank - 1], np.diff(self.strata, prepend=-1) > 0

    def sums(self, risk: Array, x: Array | None = None, events: bool = True) -> tuple[Array, Array]:
        """Return the sums of `risk`, and of `risk` times `x`: at risk, and among any `events`."""
        x = np.empty((len(risk), 0)) if x is None else x
        died = self.died & events
        return risk_sums(self.first, self.stop, died, self.restart, np.array(risk, float), x)

    def over_follow_up(self, by_time: Array) -> Array:
        """Add up a value for each event time, over each row's time at risk."""
        totals = np.concatenate([np.zeros((1, *by_time.shape[1:])), by_time.cumsum(axis=0)])
        return totals[self.stop] - totals[self.first]


def _distinct(values: Array) -> Array:
    """Return what `np.unique` does, several times faster where few values repeat."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-np.inf) > 0]


def follow_up(
    data: Any,
    time: str,
    event: str,
    *,
    start: str | None = None,
    weights: Any = None,
    strata: Any = None,
    cluster: str | None = None,
    person: str | None = None,
    needed: Any = (),
    causes: bool = False,
) -> Records:
    """Check a table, and leave out the rows that lack a value in any of the columns named."""
    frame, findings = as_frame(data)
    if weights is not None and not isinstance(weights, str):
        frame, weights = frame.assign(_weight=align(weights, frame.index, "weights")), "_weight"
    strata = [strata] if isinstance(strata, str) else list(strata or ())
    names = [
        name for name in (time, event, start, weights, cluster, person, *strata, *needed) if name
    ]
    check_columns(frame, names, "The data")
    lacking = frame[list(dict.fromkeys(names))].isna()
    if n := int(lacking.any(axis=1).sum()):
        message = f"Left out {counted(n, 'row')} without {listing(lacking.columns[lacking.any()])}."
        findings += [
            notice("incomplete_rows", message, "dropped", doubtful=n > len(frame) / 5, n=n)
        ]
        frame = frame[~lacking.any(axis=1)]
    codes, noticed = event_codes(frame[event], causes)
    stop = as_floats(frame[time], f"'{time}'")
    entry = np.full(len(stop), -np.inf)
    if start is None:
        reject(
            stop < 0, frame[time], f"'{time}'", "a time cannot be negative; is it a missing code?"
        )
    else:
        entry = as_floats(frame[start], f"'{start}'")
        rule = f"the exit must come after the entry, '{start}'; check the dates and their units"
        reject((stop < entry) | ((stop == entry) & (codes > 0)), frame[time], f"'{time}'", rule)
    w = np.ones(len(stop)) if weights is None else as_floats(frame[weights], "weights")
    reject(w < 0, w, "weights", "they cannot be negative")
    if not (kept := w > 0).all():
        frame, entry, stop, codes, w = (part[kept] for part in (frame, entry, stop, codes, w))
    if not codes.any():
        raise EstimationError(f"'{event}' has no event among {counted(len(codes), 'usable row')}.")
    if person is not None:
        _check_overlap(frame[person], entry, stop)
    groups, labels = np.zeros(len(stop), np.int64), pd.Index(["all"])
    if strata:
        grouped = frame.groupby(strata if len(strata) > 1 else strata[0], observed=True)
        groups, labels = grouped.ngroup().to_numpy(), grouped.size().index
    if len(empty := labels[np.bincount(groups, codes > 0) == 0]):
        findings += [notice("no_events", f"There is no event in {listing(empty)}.", n=len(empty))]
    units = None if not (cluster or person) else pd.factorize(frame[cluster or person])[0]
    return Records(frame, entry, stop, codes, w, groups, labels, units, findings + noticed)


def event_codes(column: pd.Series, causes: bool = False) -> tuple[Array, Findings]:
    """Return 0 for censored. Codes of 1 and 2 alone are censored and died, as in R."""
    name = f"'{column.name}'"
    if column.dtype.kind not in "biuf":
        words = column.astype(str).str.lower().str.strip().str.replace(r"^\d:", "", regex=True)
        column = words.map(_WORDS).fillna(words)
    codes = as_floats(column, name)
    if not causes and len(codes) and codes.max() == 2 and np.isin(codes, (1, 2)).all():
        message = f"Read 1 in {name} as censored, and 2 as the event."
        return codes - 1, Findings([notice("event_coding", message, "converted")])
    bad = (codes < 0) | (codes % 1 > 0) if causes else ~np.isin(codes, (0, 1))
    rule = "write 0 for censored and 1 for the event; for competing causes see cumulative_incidence"
    reject(
        bad, column, name, "number the causes from 1, and write 0 for censored" if causes else rule
    )
    return codes, Findings()


def _check_overlap(people: pd.Series, start: Array, stop: Array) -> None:
    who = pd.factorize(people)[0]
    order = np.lexsort((stop, who))
    clash = (np.diff(who[order]) == 0) & (start[order][1:] < stop[order][:-1])
    if clash.any():
        raise InputError(
            f"The intervals of {listing(people.iloc[order[1:][clash]].unique())} overlap, which "
            "counts their time twice. Give start=, and begin each row where the last one ends."
        )
