"""Recognising a file's dialect, and giving its columns the library's names and checked values."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genestats.core.checks import check_choice, listing
from genestats.core.errors import ColumnError
from genestats.core.findings import Finding
from genestats.genetics.sumstats.dialects import (
    DIALECTS,
    EXTRA_ROLES,
    GENERIC,
    SUMSTATS_ROLES,
    Dialect,
    matching_dialects,
)
from genestats.io import Table
from genestats.io.columns import as_objects, is_untyped, typed_column
from genestats.io.roles import match_roles
from genestats.io.table import bound_values, cells_of

ROLES = {role.name: role for role in (*SUMSTATS_ROLES, *EXTRA_ROLES)}
_NO_ALLELE = pa.array(["", ".", "NA", "#NA", "NAN"])  # "-" is an allele


def recognise(header: list[str], name: str | None, source: str) -> Dialect:
    """Return the dialect that was named, or else the one that the header shows."""
    matches = matching_dialects(header)
    if name is None:
        if [match.name[:11] for match in matches] == ["twosamplemr"] * 2:
            raise ColumnError(
                f"{source} holds both an exposure and an outcome: pass "
                "dialect='twosamplemr_exposure' or dialect='twosamplemr_outcome'."
            )
        return matches[0] if matches else GENERIC
    known = {dialect.name: dialect for dialect in (*DIALECTS, GENERIC)}
    dialect = known[check_choice(name, known, "dialect")]
    if dialect is not GENERIC and dialect not in matches:
        needed = listing(dialect.marks.split(), 10)
        raise ColumnError(f"{source} is not in the dialect '{name}', which has {needed}.")
    return dialect


def find_columns(
    sample: Table, dialect: Dialect, chosen: Mapping[str, str]
) -> tuple[dict[str, list[str]], list[Finding]]:
    """Return the columns that may fill each role, best first."""
    frame = sample.frame
    for role in chosen:
        check_choice(role, ROLES, "A role of summary statistics")
    roles = [ROLES[role] for role in chosen]
    if dialect is GENERIC:
        roles += [role for role in SUMSTATS_ROLES if role.name not in chosen]
        roles += [ROLES["trait"]] * ("trait" in frame and "trait" not in chosen)
    bound, findings = match_roles(frame, roles, chosen, sample.source)
    known = {
        role: [name for name in dict.fromkeys(names) if name not in bound.values()]
        for role, names in dialect.roles(frame).items()
    }
    found = known | {role: [column] for role, column in bound.items()}
    return {role: names for role, names in found.items() if names}, findings


def bind_columns(
    table: Table, candidates: Mapping[str, list[str]], findings: list[Finding]
) -> pd.DataFrame:
    """Return checked values by role, with the other columns after them.

    Each column of `table` is deleted once it is converted, so that a large file is not held twice.
    """
    values: dict[str, pd.Series] = {}
    needed = [column for columns in candidates.values() for column in columns]
    used = {columns[0] for columns in candidates.values()}
    for name in sorted(candidates, key=lambda name: name == "variant_id"):  # the largest last
        for column in candidates[name]:
            for key, cells in _role_values(table, column, name, findings).items():
                values[key] = _filled(values[key], cells) if key in values else cells
            needed.remove(column)
            if column in used and column not in needed:
                release(table, column)
    for column, cells in other_columns(table).items():
        values[f"{column}_unused" if column in ROLES else column] = cells
    return pd.DataFrame(values, copy=False)


def other_columns(table: Table) -> dict[str, pd.Series]:
    """Take out the columns that are left, as numbers or text."""
    columns = {}
    for name in list(table.frame):
        columns[name] = table.frame[name]
        if is_untyped(columns[name]):
            typed = typed_column(name, cells_of(table, name), table._decimal)
            columns[name] = pd.Series(typed, table.frame.index, typed.dtype, copy=False)
        release(table, name)
    return columns


def _role_values(
    table: Table, column: str, name: str, findings: list[Finding]
) -> dict[str, pd.Series]:
    if name.endswith("_allele"):
        cells = pc.ascii_upper(cells_of(table, column))
        alleles = as_objects(cells, pc.is_in(cells, _NO_ALLELE))
        return {name: pd.Series(alleles, table.frame.index, object, copy=False)}
    if name == "neg_log10_pvalue":
        return {name: table.numbers(column).astype(float).abs()}
    if name != "pvalue":
        return bound_values(table, column, ROLES[name], findings)
    n_findings = len(findings)
    pvalue, height = bound_values(table, column, ROLES[name], findings).values()
    if any(finding.code == "pvalue_bounds" for finding in findings[n_findings:]):
        bounded = pc.starts_with(cells_of(table, column), "<").to_numpy()
        return {
            name: pvalue.mask(bounded),
            "_height": height.mask(bounded),
            "_least_height": height.where(bounded, np.nan),
        }
    return {name: pvalue, "_height": height}


def _filled(first: pd.Series, second: pd.Series) -> pd.Series:
    return first.where(first.notna(), second)


def release(table: Table, column: str) -> None:
    """Delete a column, and hand its memory back."""
    del table.frame[column]
    pa.default_memory_pool().release_unused()


def own_copy(table: Table) -> Table:
    """Return a table whose columns `bind_columns` may delete."""
    return replace(table, frame=table.frame.copy())
