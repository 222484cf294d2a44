"""Quality gates with thresholds from the data, and the flow of records through them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align_series
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_floats,
    as_mask,
    check_choice,
    check_columns,
    check_level,
    counted,
    listing,
    reject,
)
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import BLUE, ORANGE, Axes, axes, legend_above, literal
from genestats.core.results import Detection
from genestats.stats.thresholds.edges import find_edge

_RULE = re.compile(r"\s*(.+?)\s*([<>])=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


@dataclass(frozen=True)
class Gate:
    """A rule that a record must pass.

    Attributes
    ----------
    column
        The metric.
    keep
        Which values are good: "high" or "low", or for a flag "true" or "false".
    reason
        What a failure means, for the flow table.
    threshold
        A fixed limit, which itself passes. By default the limit is the middle of a gap.
    fallback
        A conventional limit, for when there is no gap. Without either, every value passes.
    """

    column: str
    keep: str
    reason: str = ""
    _: KW_ONLY
    threshold: float | None = None
    fallback: float | None = None

    def __post_init__(self) -> None:
        check_choice(self.keep, ("high", "low", "true", "false"), "keep")
        limits = [limit for limit in (self.threshold, self.fallback) if limit is not None]
        as_floats(limits, f"The limit on '{self.column}'")
        if limits and self.keep in ("true", "false"):
            raise InputError(f"The gate on '{self.column}' is a flag, so it takes no limit.")


@dataclass(frozen=True)
class _Limit:
    value: float
    high: bool
    basis: str
    findings: tuple[Finding, ...] = ()

    def passes(self, values: Array) -> Array:
        return values >= self.value if self.high else values <= self.value


class Flow(Detection):
    """Which records pass a series of gates, and why the others do not.

    Attributes
    ----------
    passed
        By record.
    reason
        By record, the reason of the first gate that it failed; "" if it passed.
    table
        A row per gate, in order: its ``rule`` and the ``basis`` of it, the ``reason``, and how many
        records it ``removed`` and left ``remaining``.
    """

    passed: pd.Series
    reason: pd.Series
    table: pd.DataFrame
    _metrics: pd.DataFrame
    _limits: tuple[tuple[str, _Limit], ...]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw how many records each gate removed and left."""
        ax, table, rows = axes(ax), self.table, np.arange(len(self.table))
        ax.barh(rows, table["remaining"], color=BLUE, label="remaining")
        bars = ax.barh(
            rows, table["removed"], left=table["remaining"], color=ORANGE, label="removed"
        )
        ax.bar_label(bars, [f"\u2212{n:,}" if n else "" for n in table["removed"]], padding=2)
        ax.set_yticks(rows, [literal(reason) for reason in table["reason"]], fontsize="small")
        ax.set(xlabel="records", ylim=(len(rows) - 0.4, -0.6), xlim=(0, 1.15 * len(self.passed)))
        legend_above(ax)
        return ax

    def plot_metric(self, column: str, ax: Axes | None = None) -> Axes:
        """Draw one metric among the records that set its limits, with the failures in orange."""
        check_choice(column, self._metrics.columns, "column")
        ax, values = axes(ax), self._metrics[column].dropna().to_numpy()
        bad = np.zeros(len(values), bool)
        for name, limit in self._limits:
            if name == column and np.isfinite(limit.value):
                bad |= ~limit.passes(values)
                ax.axvline(limit.value, color="black", ls="--", linewidth=0.8)
        groups, labels = [values[~bad], values[bad]], ["pass", "fail"]
        ax.hist(groups, 60, stacked=True, color=[BLUE, ORANGE], label=labels)
        ax.set(xlabel=literal(column), ylabel="records")
        legend_above(ax)
        return ax

    def _describe(self) -> str:
        title = f"Flow: {self.passed.sum():,} of {counted(len(self.passed), 'record')} pass"
        return f"{title}\n{self.table.to_string(index=False)}"

    def _flagged(self) -> Any:
        return self.passed.index[~self.passed]


@public
def find_failures(
    records: pd.DataFrame,
    gates: Sequence[Gate],
    *,
    among: Any = None,
    thresholds: Iterable[str] = (),
    alpha: float = 1e-4,
) -> Flow:
    """Pass records through gates in turn, and count what each removes. The data are not changed.

    A record with no value at a gate fails it, and is reported. A gap is looked for in all the
    records, then in those that pass the other gates. The order of the gates changes the table, but
    not who passes.

    Parameters
    ----------
    records
        A row per record, with each gate's column. Where row labels repeat and a metric repeats
        with them, it counts once in the search for a gap.
    gates
        In the order of the flow table.
    among
        A flag per row: the records in which to look for gaps. By default, all.
    thresholds
        Limits that overrule the gaps, written as ``"mapq>=40"`` or ``"ccf<=1.25"``.
    alpha
        The chance that one search finds a gap in a single group; see `genestats.stats.find_gap`.
        A scatter of five or more failures beyond an abrupt edge counts as a gap too.

    Returns
    -------
    Flow
        Which records pass, why the others fail, and the count at each gate.

    Examples
    --------
    >>> calls = pd.DataFrame({"mapq": np.r_[np.linspace(50, 60, 90), np.linspace(20, 30, 10)]})
    >>> find_failures(calls, [Gate("mapq", "high", "poorly mapped")]).table
             rule basis         reason  removed  remaining
    0  mapq >= 40   gap  poorly mapped       10         90
    """
    if not isinstance(records, pd.DataFrame) or not len(records):
        raise InputError("records must be a DataFrame with at least one row.")
    gates, alpha = _overruled(list(gates), thresholds), check_level(alpha, "alpha")
    check_columns(records, [gate.column for gate in gates], "The records")
    scope = np.ones(len(records), bool)
    if among is not None:
        scope = as_mask(align_series(among, records.index, "among"), "among")
    metrics = {gate.column: _values(records, gate) for gate in gates}
    limits = _limits(gates, metrics, scope, alpha)
    passed, reason = np.ones(len(records), bool), np.full(len(records), "", dtype=object)
    rows, findings = [], [finding for limit in limits for finding in limit.findings]
    for gate, limit in zip(gates, limits, strict=True):
        values, why = metrics[gate.column].to_numpy(), gate.reason or f"fails on {gate.column}"
        good, rule = limit.passes(values), f"{gate.column} has a value"
        if limit.basis == "flag":
            rule = f"{gate.column} is {gate.keep}"
        elif np.isfinite(limit.value):
            rule = f"{gate.column} {'>=' if limit.high else '<='} {limit.value:.4g}"
        removed = passed & ~good
        reason[removed] = why
        if (blank := removed & np.isnan(values)).any():
            reason[blank], n = f"no value of {gate.column}", int(blank.sum())
            message = f"{counted(n, 'record')} failed for lack of '{gate.column}'."
            serious = n > 0.05 * passed.sum()
            findings.append(notice("missing_metric", message, doubtful=serious, n=n))
        if limit.basis == "convention":
            n = int((removed & scope & ~blank).sum())
            message = (
                f"'{gate.column}' shows no gap, so the fixed rule {rule} applies, and removes "
                f"{counted(n, 'record')}. Set your own with thresholds=."
            )
            serious = n > 0.05 * (passed & scope).sum()
            findings.append(notice("conventional_threshold", message, doubtful=serious, n=n))
        passed &= good
        rows.append((rule, limit.basis, why, int(removed.sum()), int(passed.sum())))
    return Flow(
        passed=pd.Series(passed, records.index, name="passed"),
        reason=pd.Series(reason, records.index, name="reason"),
        table=pd.DataFrame(rows, columns=["rule", "basis", "reason", "removed", "remaining"]),
        findings=Findings(findings),
        _metrics=pd.DataFrame({name: values.to_numpy()[scope] for name, values in metrics.items()}),
        _limits=tuple((gate.column, limit) for gate, limit in zip(gates, limits, strict=True)),
    )


def _overruled(gates: list[Gate], thresholds: Iterable[str]) -> list[Gate]:
    signs = {"high": ">", "low": "<"}
    for text in [thresholds] if isinstance(thresholds, str) else thresholds:
        if not (rule := _RULE.fullmatch(str(text))):
            raise InputError(f"Write the threshold '{text}' as NAME>=NUMBER or NAME<=NUMBER.")
        known = [f"{gate.column}{signs.get(gate.keep)}=" for gate in gates]
        if (key := f"{rule[1]}{rule[2]}=") not in known:
            choices = [name for name, g in zip(known, gates, strict=True) if g.keep in signs]
            raise InputError(f"The threshold '{text}' fits none of {listing(choices, 20)}.")
        gates[known.index(key)] = replace(gates[known.index(key)], threshold=float(rule[3]))
    return gates


def _values(records: pd.DataFrame, gate: Gate) -> pd.Series:
    column, name = records[gate.column], f"'{gate.column}'"
    values = as_floats(column, name, allow_nan=True)
    if gate.keep in ("true", "false"):
        reject(~np.isin(values, (0, 1)) & ~np.isnan(values), column, name, "give 1 or 0")
    return pd.Series(values, records.index)


def _limits(
    gates: list[Gate], metrics: dict[str, pd.Series], scope: Array, alpha: float
) -> list[_Limit]:
    """Set every limit. Failures of another kind can fill a gap, so look again without them."""
    columns = [gate.column for gate in gates]

    def search(gate: Gate, rows: Array) -> _Limit:
        return _limit(gate, metrics[gate.column][rows], alpha, columns.count(gate.column) > 1)

    limits = [search(gate, scope) for gate in gates]
    passing = [
        limit.passes(metrics[c].to_numpy()) for c, limit in zip(columns, limits, strict=True)
    ]
    for at, gate in enumerate(gates):
        others = [good for c, good in zip(columns, passing, strict=True) if c != gate.column]
        rows = np.all([scope, *others], axis=0)
        if limits[at].basis in ("no gap", "convention") and rows.sum() < scope.sum():
            limits[at] = search(gate, rows)
    return limits


def _limit(gate: Gate, values: pd.Series, alpha: float, paired: bool) -> _Limit:
    """Return a gate's limit, the basis of it, and the evidence."""
    high = gate.keep in ("high", "true")
    if gate.keep in ("true", "false"):
        return _Limit(0.5, high, "flag")
    if gate.threshold is not None:
        return _Limit(gate.threshold, high, "given")
    sign, distinct = 1 if high else -1, values.dropna()
    if not values.index.is_unique and (values.groupby(values.index).nunique() <= 1).all():
        distinct = distinct[~distinct.index.duplicated()]  # a sample's metric, on each of its rows
    edge = find_edge(sign * distinct.to_numpy(), alpha, majority=not paired)
    if edge is None:
        if gate.fallback is None:
            return _Limit(-sign * np.inf, high, "no gap")
        return _Limit(gate.fallback, high, "convention")
    n, n_bad = int(values.count()), int((sign * values <= edge.bad).sum())
    lower, upper = sorted(sign * end for end in edge)
    message = (
        f"'{gate.column}' has a gap from {lower:.3g} to {upper:.3g}, with {n_bad:,} of "
        f"{counted(n, 'record')} on its bad side."
    )
    finding = notice("gap", message, doubtful=n_bad > n / 2, n=n_bad)
    return _Limit((lower + upper) / 2, high, "gap", (finding,))
