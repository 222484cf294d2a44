"""Every general detector, on whichever of a study's tables and columns it suits."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.errors import InputError
from genestats.core.findings import Finding, quietly, repeated
from genestats.stats.checks import columns
from genestats.stats.checks.depth import find_odd_depth, find_odd_runs
from genestats.stats.checks.groups import as_numbers, compare_groups, find_odd_groups
from genestats.stats.checks.replicates import find_odd_replicates, kind_of
from genestats.stats.checks.results import Check, gathered
from genestats.stats.checks.values import find_odd_values

_MOST_FEATURES, _MOST_COLUMNS = 12, 120
_FEWEST_FOR_RUNS = 100
_WEAK_AGREEMENT = 0.6
_LEAST_SHARED = 0.2


@public
def check_study(tables: pd.DataFrame | Mapping[str, pd.DataFrame]) -> Check:
    """Run the general detectors on a table, or on ``{name: table}``.

    Columns are known by their names and content. A long table with a few genes, proteins or targets
    is checked for each. Tables that share ids are also checked joined, and those named like
    replicates or phases of one another are compared. See each detector for its false alarms.

    Returns
    -------
    Check
        Each finding's evidence has the ``file`` and the ``column``.

    References
    ----------
    Baggerly and Coombes (2009). Annals of Applied Statistics 3, 1309.
    """
    tables = {"the table": tables} if isinstance(tables, pd.DataFrame) else tables
    if not isinstance(tables, Mapping) or not all(
        isinstance(t, pd.DataFrame) for t in tables.values()
    ):
        raise InputError("tables must be a DataFrame, or a dict of them by name.")
    alarms: dict[tuple[str, ...], Finding] = {}
    checked = []
    with quietly():
        for file, part, check in _checks(tables):
            checked += [f"{file}: {what}" for what in check.checked]
            for finding in check.findings:
                evidence, message = {**finding.evidence, "file": file}, finding.message
                found = replace(finding, message=f"{file}{part}: {message}", evidence=evidence)
                alarms.setdefault((finding.code, file, evidence["column"]), found)
    return gathered(repeated(alarms.values()), *dict.fromkeys(checked))


def _checks(tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, str, Check]]:
    keyed: dict[tuple[str, str], pd.DataFrame] = {}
    for file, whole in tables.items():
        whole = whole.iloc[:, :_MOST_COLUMNS].rename(columns=str)
        whole = whole.set_axis(pd.RangeIndex(1, len(whole) + 1))
        if replicates := _replicates(whole):
            yield file, "", find_odd_replicates(*replicates)
        for part, rows in _by_feature(whole):
            table, has_ids = _by_id(rows)
            yield file, part, find_odd_values(table)
            numbers = columns.measurements(table)
            for name in columns.named(numbers, columns.DEPTH):
                yield file, part, find_odd_depth(numbers[name])
            if has_ids:
                keyed[file, part] = table
                if len(table) >= _FEWEST_FOR_RUNS:
                    yield file, part, find_odd_runs(numbers.sort_index())
            else:
                yield file, part, find_odd_groups(table)
    yield from _joined(keyed)
    yield from _phases({file + part: table for (file, part), table in keyed.items()})


def _by_feature(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    for name in columns.groups_of(table, columns.FEATURE):
        sizes = table[name].value_counts()
        if len(sizes) <= _MOST_FEATURES and sizes.min() >= max(20, 0.5 * sizes.max()):
            groups = table.groupby(name, observed=True)
            return [(f" ({level})", rows.drop(columns=name)) for level, rows in groups]
    return [("", table)]


def _by_id(table: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """Index a table by its first column of text that names nearly every row once."""
    for name, values in table.select_dtypes(exclude=["number", "bool"]).items():
        if values.nunique() >= max(0.9 * len(table), 3):
            rows = table[values.notna() & ~values.duplicated()]
            return rows.set_index(rows[name].astype(str)).drop(columns=name), True
    return table, False


def _joined(keyed: Mapping[tuple[str, str], pd.DataFrame]) -> Iterator[tuple[str, str, Check]]:
    """Compare each table's groups, beside the other tables that describe its rows."""
    groups = {key: table[columns.groups_of(table)] for key, table in keyed.items()}
    numbers = {key: as_numbers(t, list(groups[key])) for key, t in keyed.items()}
    for key, table in keyed.items():
        values: dict[str, Any] = {}
        labels: dict[str, Any] = {}
        for other in (other for other in keyed if other != key):
            at = keyed[other].index.get_indexer(table.index)
            if (at >= 0).mean() > _LEAST_SHARED:
                taken = np.where(at[:, None] < 0, np.nan, numbers[other].to_numpy()[at])
                prefix = f"{''.join(other)}: "
                values |= {
                    prefix + name: v for name, v in zip(numbers[other], taken.T, strict=True)
                }
                for name, own in groups[other].items():
                    if name not in groups[key]:
                        labels[name] = np.where(at < 0, None, own.to_numpy(object)[at])
        beside = (pd.DataFrame(part, table.index) for part in (values, labels))
        yield *key, compare_groups(numbers[key], groups[key], *beside)


def _replicates(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series | None] | None:
    """Return features x replicates and their kinds, from a wide or a long table."""
    numbers = columns.measurements(_by_id(table)[0])
    if len(wide := [name for name in numbers if kind_of(name) != name]) > 2:
        return numbers[wide], None
    labels, conditions = (
        columns.groups_of(table, p) for p in (columns.REPLICATE, columns.CONDITION)
    )
    if not labels or not numbers.shape[1]:
        return None
    value, label = numbers.nunique().idxmax(), table[labels[0]].astype(str)
    kinds = table[conditions[0]].astype(str) if conditions else label.map(kind_of)
    label = label if (kinds.groupby(label).nunique() == 1).all() else kinds + " " + label
    keys = [name for name in table if name not in (*numbers, *labels, *conditions)]
    keys = [name for name in keys if (table[name].groupby(label).nunique() > 1).any()]
    if not keys or value not in table:
        return None
    values = table[value].groupby([*(table[key] for key in keys), label]).first().unstack()
    return values, kinds.groupby(label).first()


def _phases(keyed: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, str, Check]]:
    """Compare files such as A_phase1 and A_phase2, by the size of what differs between them."""
    numbered = {name: t for name, t in keyed.items() if kind_of(name) != name}
    for layout, own in groupby(
        sorted(numbered, key=lambda n: list(numbered[n])), lambda n: list(numbered[n])
    ):
        if len(names := list(own)) > 2:
            shared = set.intersection(*(set(columns.measurements(numbered[n])) for n in names))
            for column in (name for name in layout if name in shared):
                values = pd.DataFrame({name: numbered[name][column] for name in names})
                ranks = values.abs().rank(pct=True) + np.finfo(float).eps
                alike = ranks.corr().where(
                    np.equal.outer(*[ranks.columns.map(kind_of).to_numpy()] * 2)
                )
                if alike.min(axis=None) < _WEAK_AGREEMENT:
                    yield ", ".join(names), f" ('{column}')", find_odd_replicates(ranks)
