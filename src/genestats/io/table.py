"""A table that remembers how its cells were written, and binds its columns to roles."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genestats.core.checks import Array, check_columns, check_unique, counted
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Finding, notice
from genestats.core.results import Container
from genestats.io.columns import as_cells, as_objects
from genestats.io.numbers import MISSING, neg_log10, parse_numbers
from genestats.io.roles import Role, match_roles
from genestats.io.units import bases_per_unit, is_percentage, logarithm_in

_NOT_A_NUMBER = "is not a number; correct it or leave it blank"
_NOT_A_FRACTION = "must lie between 0 and 1; divide percentages by 100"
_BLANK_TEXT = pa.array(sorted(MISSING - {"none"}))
_FLAGS = dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y"], 1.0) | dict.fromkeys(
    ["0", "0.0", "0,0", "false", "f", "no", "n"], 0.0
)


class Table(Container):
    """A table from a file or a DataFrame.

    Attributes
    ----------
    frame
        The data. Identifiers stay text, as does a column with numbers too small for a float.
    source
        The file's name, for messages.
    """

    frame: pd.DataFrame
    source: str = "the table"
    _decimal: str = "."
    _written: Mapping[str, Any] = field(default_factory=dict)
    _original_names: Mapping[str, str] = field(default_factory=dict)

    def bind(self, *roles: Role, columns: Mapping[str, str] | None = None) -> "Table":
        """Return a table in which each role's column has the role's name and checked values.

        Other columns are kept. ``columns={role: name}`` settles a role outright. A unit in a
        column's name is honoured: "%" for a fraction, "kb" or "Mb" for base pairs, and "log10" for
        a p-value.

        >>> table = Table(frame=pd.DataFrame({"Donor ID": ["007", "7"], "dose": [0, 2]}))
        >>> table.bind(Role("donor", "id", ["donor_id"]), Role("g", "count", ["dose"])).frame
          donor  g
        0   007  0
        1     7  2
        """
        bound, findings = match_roles(self.frame, roles, columns or {}, self.source)
        names = {column: f"{column}_unused" for column in bound if column in self.frame}
        names |= {column: role for role, column in bound.items()}
        frame = self.frame.rename(columns=names)
        for role in roles:
            if role.name in bound:
                for name, values in bound_values(self, bound[role.name], role, findings).items():
                    frame[name] = values
        origins = {new: self._original_names.get(old, old) for old, new in names.items()}
        return replace(
            self,
            frame=frame,
            findings=self.findings + findings,
            _original_names={**self._original_names, **origins},
        )

    def text(self, column: str) -> pd.Series:
        """Return a column's cells as they were written, with "" for blanks."""
        cells = as_objects(cells_of(self, column))
        return pd.Series(cells, index=self.frame.index, dtype=object, name=column)

    def numbers(self, column: str) -> pd.Series:
        """Return a column as numbers, NaN where missing, or name the first cell that is not one."""
        check_columns(self.frame, [column], self.source)
        if self.frame[column].dtype.kind in "iuf":
            return self.frame[column]
        values, bad = parse_numbers(cells_of(self, column), self._decimal)
        _refuse(self, column, bad, _NOT_A_NUMBER)
        return pd.Series(values, index=self.frame.index, name=column)


def number_columns(table: Table, columns: Sequence[str]) -> pd.DataFrame:
    """Return many columns as floats, as `Table.numbers` does one."""
    frame = table.frame[list(columns)]
    text = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "iuf"]
    frame = frame.assign(**{name: table.numbers(name) for name in text})
    return pd.DataFrame(frame.to_numpy(float), frame.index, frame.columns)


def cells_of(table: Table, column: str) -> Any:
    """Return a column's cells as they were written, as Arrow text."""
    check_columns(table.frame, [column], table.source)
    values, written = table.frame[column], table._original_names.get(column, column)
    if written in table._written and pd.api.types.is_numeric_dtype(values):
        return table._written[written]
    return as_cells(values)


def bound_values(
    table: Table, column: str, role: Role, findings: list[Finding]
) -> dict[str, pd.Series]:
    """Return a column's checked values under the role's name, with -log10 for a p-value."""
    index, derived = table.frame.index, {}
    if role.kind == "any":
        values = table.frame[column]
    elif role.kind in ("text", "id"):
        cells = cells_of(table, column)
        blank = (
            pc.is_in(pc.ascii_lower(cells), _BLANK_TEXT) if role.missing else pc.equal(cells, "")
        )
        values = pd.Series(as_objects(cells, blank), index, object, copy=False)
    elif role.kind == "flag":
        cells = table.text(column).str.lower()
        values = cells.map(_FLAGS).astype(float)
        bad = values.isna() & ~cells.isin(MISSING)
        _refuse(table, column, bad, "must be 1 or 0, yes or no, true or false")
    elif role.kind == "pvalue":
        values, height = (
            pd.Series(v, index, copy=False) for v in _pvalues(table, column, findings)
        )
        derived[f"neg_log10_{role.name}"] = height
    else:
        values = pd.Series(_checked_numbers(table, column, role, findings), index, copy=False)
    if not role.missing:
        _refuse(table, column, values.isna(), "is missing; fill it in or remove the row")
    if role.kind == "id":
        check_unique(values.dropna(), f"{table.source}: values of '{column}'")
    if role.kind in ("count", "flag") and values.notna().all():
        values = values.astype(np.int64)
    return {role.name: values, **derived}


def _checked_numbers(table: Table, column: str, role: Role, findings: list[Finding]) -> Array:
    values = table.numbers(column).to_numpy(float, copy=True, na_value=np.nan)
    unit = ""
    if role.kind == "fraction" and is_percentage(column):
        signed = pc.ends_with(cells_of(table, column), "%").to_numpy()
        values, unit = np.where(signed, values, values / 100), "percentages"
    elif (bases := bases_per_unit(column, role)) > 1:
        values, unit = np.rint(values * bases), "megabases" if bases == 1e6 else "kilobases"
    if unit:
        message = f"{table.source}: read '{column}' as {unit}, as its name says."
        findings.append(notice("unit_from_name", message, "converted", column=column, unit=unit))
    _refuse(table, column, np.isinf(values), "is not finite")
    if role.kind == "count":
        _refuse(table, column, values < 0, "is negative; counts must be raw")
        rule = "is not a whole number; counts must not be normalised"
        _refuse(table, column, values % 1 > 0, rule)
    elif role.kind == "fraction":
        rule = "must lie between 0 and 100" if unit else _NOT_A_FRACTION
        _refuse(table, column, (values < 0) | (values > 1), rule)
    return values


def _pvalues(table: Table, column: str, findings: list[Finding]) -> tuple[Array, Array]:
    """Return p-values and their -log10, which keeps the digits of those that underflow."""
    if logarithm := logarithm_in(column):
        if logarithm != "log10":
            raise InputError(
                f"{table.source}: '{column}' is a logarithm of p-values, but of which base? "
                "If it is 10, put log10 in its name."
            )
        height = np.abs(table.numbers(column).to_numpy(float, na_value=np.nan))
        message = f"{table.source}: read '{column}' as -log10 of the p-value, as its name says."
        findings.append(notice("unit_from_name", message, "converted", column=column, unit="log10"))
        return 10.0**-height, height
    cells = None
    if table.frame[column].dtype.kind in "iuf":
        values = table.frame[column].to_numpy(float, copy=True, na_value=np.nan)
    else:
        cells = cells_of(table, column)
        if n := pc.sum(pc.starts_with(cells, "<")).as_py():
            cells = pc.utf8_ltrim(cells, "<= ")
            message = f"{table.source}: {counted(n, 'p-value')} of '{column}' give only a bound."
            findings.append(notice("pvalue_bounds", message, "converted", n=n, column=column))
        values, bad = parse_numbers(cells, table._decimal)
        _refuse(table, column, bad, _NOT_A_NUMBER)
    _refuse(table, column, (values < 0) | (values > 1), _NOT_A_FRACTION)
    with np.errstate(divide="ignore"):
        height = -np.log10(values)
    if cells is not None and len(tiny := np.flatnonzero(values < 1e-307)):
        height[tiny] = [neg_log10(cell, table._decimal) for cell in cells.take(tiny).to_pylist()]
    return values, height


def _refuse(table: Table, column: str, bad: Any, rule: str) -> None:
    if len(rows := np.flatnonzero(bad)):
        others = f" ({len(rows) - 1:,} more rows do the same)" if len(rows) > 1 else ""
        raise InputError(
            f"{table.source}, column '{column}', data row {rows[0] + 1}: "
            f"'{cells_of(table, column)[rows[0]].as_py()}' {rule}{others}."
        )


def require_rows(table: Table) -> None:
    """Refuse a table that is only a header."""
    if table.frame.empty:
        raise FileFormatError(f"{table.source} has a header but no rows.")


def renamed(table: Table, names: Sequence[str]) -> Table:
    """Return a table whose first columns have these names, for a file without a header."""
    new = dict(zip(table.frame.columns, names, strict=False))
    origins = {name: table._original_names.get(old, old) for old, name in new.items()}
    return replace(table, frame=table.frame.rename(columns=new), _original_names=origins)
