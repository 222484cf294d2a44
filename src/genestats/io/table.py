"""A table that remembers how its cells were written, and binds its columns to roles."""

from collections.abc import Callable, Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import check_choice, check_columns, check_unique
from genestats.core.errors import FileFormatError, InputError
from genestats.core.results import Container
from genestats.io.numbers import MISSING, neg_log10, parse_numbers
from genestats.io.parse import parse_file
from genestats.io.roles import Role, match_roles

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
    _written: Callable[[str], Any] | None = None
    _original_names: Mapping[str, str] = field(default_factory=dict)

    def bind(self, *roles: Role, columns: Mapping[str, str] | None = None) -> "Table":
        """Return a table in which each role's column has the role's name and checked values.

        Other columns are kept. ``columns={role: name}`` settles a role outright.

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
                frame[role.name] = self._values(bound[role.name], role)
                if role.kind == "pvalue":
                    frame[f"neg_log10_{role.name}"] = self._neg_log10(bound[role.name])
        origins = {new: self._original_names.get(old, old) for old, new in names.items()}
        return replace(
            self,
            frame=frame,
            findings=self.findings + findings,
            _original_names={**self._original_names, **origins},
        )

    def text(self, column: str) -> pd.Series:
        """Return a column's cells as they were written, with "" for blanks."""
        check_columns(self.frame, [column], self.source)
        values = self.frame[column]
        if self._written is not None and pd.api.types.is_numeric_dtype(values):
            cells = self._written(self._original_names.get(column, column))
        else:
            if values.dtype.kind == "f" and (values.dropna() % 1 == 0).all():
                values = values.astype("Int64")
            cells = [str(cell).strip() for cell in values.astype(object).where(values.notna(), "")]
        return pd.Series(cells, index=self.frame.index, dtype=object, name=column)

    def numbers(self, column: str) -> pd.Series:
        """Return a column as numbers, NaN where missing, or name the first cell that is not one."""
        check_columns(self.frame, [column], self.source)
        if self.frame[column].dtype.kind in "iuf":
            return self.frame[column]
        values, bad = parse_numbers(self.text(column).tolist(), self._decimal)
        if bad.any():
            self._refuse(column, bad, "is not a number; correct it or leave it blank")
        return pd.Series(values, index=self.frame.index, name=column)

    def _values(self, column: str, role: Role) -> pd.Series:
        if role.kind == "any":
            values = self.frame[column]
        elif role.kind in ("text", "id"):
            values = self.text(column)
            blank = values.str.lower().isin(MISSING - {"none"}) if role.missing else values == ""
            values = values.where(~blank)
        elif role.kind == "flag":
            cells = self.text(column).str.lower()
            values = cells.map(_FLAGS).astype(float)
            if (bad := values.isna() & ~cells.isin(MISSING)).any():
                self._refuse(column, bad, "must be 1 or 0, yes or no, true or false")
        else:
            values = self._checked_numbers(column, role)
        if not role.missing and values.isna().any():
            self._refuse(column, values.isna(), "is missing; fill it in or remove the row")
        if role.kind == "id":
            check_unique(values.dropna(), f"{self.source}: values of '{column}'")
        if role.kind in ("count", "flag") and values.notna().all():
            return values.astype(np.int64)
        return values

    def _checked_numbers(self, column: str, role: Role) -> pd.Series:
        values = self.numbers(column).astype(float)
        rules = [(np.isinf(values), "is not finite")]
        if role.kind == "count":
            rules.append((values < 0, "is negative; counts must be raw"))
            rules.append((values % 1 > 0, "is not a whole number; counts must not be normalised"))
        elif role.kind in ("fraction", "pvalue"):
            rule = "must lie between 0 and 1; divide percentages by 100"
            rules.append(((values < 0) | (values > 1), rule))
        for bad, rule in rules:
            if bad.any():
                self._refuse(column, bad, rule)
        return values

    def _neg_log10(self, column: str) -> Any:
        if self.frame[column].dtype.kind not in "iuf":
            return [neg_log10(cell, self._decimal) for cell in self.text(column)]
        with np.errstate(divide="ignore"):
            return -np.log10(self.frame[column].astype(float))

    def _refuse(self, column: str, bad: Any, rule: str) -> NoReturn:
        rows = np.flatnonzero(bad)
        others = f" ({len(rows) - 1:,} more rows do the same)" if len(rows) > 1 else ""
        raise InputError(
            f"{self.source}, column '{column}', data row {rows[0] + 1}: "
            f"'{self.text(column).iloc[rows[0]]}' {rule}{others}."
        )


@public
def read_table(
    source: PathLike | pd.DataFrame | Table,
    *,
    header: bool = True,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a delimited text file or a workbook, as people really save them.

    Compression, encoding, separator and decimal mark are judged from the content. Title rows,
    empty rows, comments and footnotes are skipped.

    Parameters
    ----------
    source
        A path. A DataFrame or a Table passes through, so that a reader can take any of the three.
    header
        Without one, the columns are named ``column_1``, ``column_2`` and so on.
    decimal
        "." or ",", for a file whose numbers can be read either way.
    sheet
        The worksheet, for a workbook with data on several.

    Returns
    -------
    Table
        The typed frame, with the text of each cell and the findings of reading.
    """
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        frame = source.reset_index(drop=source.index.name in (None, *source.columns))
        check_unique(frame.columns, "The table's columns")
        return Table(frame=frame.rename(columns=str))
    check_choice(decimal, (None, ".", ","), "decimal")
    parsed = parse_file(Path(source), header=header, decimal=decimal, sheet=sheet)
    return Table(
        frame=parsed.frame,
        source=Path(source).name,
        findings=parsed.findings,
        _decimal=parsed.decimal,
        _written=parsed.written,
    )


def require_rows(table: Table) -> None:
    """Refuse a table that is only a header."""
    if table.frame.empty:
        raise FileFormatError(f"{table.source} has a header but no rows.")
