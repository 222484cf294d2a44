"""Roles: what a column means, whatever its name."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeVar

import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Finding, notice

Kind = Literal["number", "count", "fraction", "pvalue", "flag", "text", "id", "any"]
F = TypeVar("F", bound=Callable[..., Any])
_NUMERIC_KINDS = ("number", "count", "fraction", "pvalue")


@dataclass(frozen=True)
class Role:
    """A column that an analysis needs.

    A role binds by its name, then by a synonym, then by a longer name that holds all the words
    of either, and last by content. Case, spaces and punctuation in names do not count.

    Attributes
    ----------
    name
        The name that the column gets.
    kind
        "number", "count" and "fraction" are checked numbers. "pvalue" also adds the column
        ``neg_log10_<name>``, which does not underflow. "flag" reads yes/no, true/false and 1/0 as
        1 and 0. "text" keeps the cells as written, and "id" also refuses repeats. "any" keeps
        numbers as numbers and text as text.
    synonyms
        Other names for it.
    content
        Says whether a column's values fit, for when no name does or several do.
    required
        Whether the table must have it.
    missing
        Whether cells may be blank. With it, "NA" in a text column is blank too.
    """

    name: str
    kind: Kind = "number"
    synonyms: Sequence[str] = ()
    _: KW_ONLY
    content: Callable[[pd.Series], bool] | None = None
    required: bool = True
    missing: bool = False


def optional_role(name: str, kind: Kind, synonyms: str = "", **options: Any) -> Role:
    """Declare a role that a table may lack, with its synonyms separated by spaces."""
    return Role(name, kind, synonyms.split(), required=False, **options)


def binds(*roles: Role) -> Callable[[F], F]:
    """Declare the roles of a reader's table, for `roles_of`."""

    def declare(reader: F) -> F:
        reader._roles = {role.name: role for role in roles}  # type: ignore[attr-defined]
        return reader

    return declare


@public
def roles_of(reader: Callable[..., Any]) -> dict[str, Role]:
    """Return the roles that a reader looks for, which are the keys of its ``columns=``.

    Returns
    -------
    dict of Role
        By name. Each lists the other column names that it answers to.
    """
    reader = getattr(reader, "func", reader)  # through functools.partial
    if (roles := getattr(reader, "_roles", None)) is None:
        raise InputError(f"{getattr(reader, '__name__', reader)} is not a reader that binds roles.")
    return dict(roles)


def name_words(name: object) -> list[str]:
    """Split a name into lower-case words.

    Returns
    -------
    list of str
        The words, in order.

    Examples
    --------
    >>> name_words(" totalUMI (sum)")
    ['total', 'umi', 'sum']
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", str(name)).casefold())


def name_key(name: object) -> str:
    """Return the form in which names are compared: without case, spaces or punctuation.

    Returns
    -------
    str
        The name's letters and digits, in lower case.
    """
    return "".join(name_words(name))


def find_column(frame: pd.DataFrame, name: str) -> str | None:
    """Return the one column with this name, exactly or up to case and punctuation."""
    if name in frame.columns:
        return name
    matches = [column for column in frame.columns if name_key(column) == name_key(name)]
    return matches[0] if len(matches) == 1 else None


def match_roles(
    frame: pd.DataFrame, roles: Sequence[Role], chosen: Mapping[str, str], source: str
) -> tuple[dict[str, str], list[Finding]]:
    """Return the column of each role that has one, and a finding for each inferred binding."""
    bound = _chosen_columns(frame, roles, chosen, source)
    findings = []
    for basis in ("name", "synonym", "similar name", "content"):
        tied: dict[str, list[str]] = {}
        for _ in range(2):  # the second pass sees what other roles took in the first
            free = [column for column in frame.columns if column not in bound.values()]
            fits = {r.name: _fitting(frame, free, r, basis) for r in roles if r.name not in bound}
            tied = {name: columns for name, columns in fits.items() if columns}
            for name, columns in list(tied.items()):
                rivals = [other for other in fits if other != name and fits[other] == columns]
                if len(columns) == 1 and not rivals:
                    bound[name] = tied.pop(name)[0]
                    if basis != "name":
                        findings.append(_inferred(source, name, columns[0], basis))
        vague = basis in ("similar name", "content")
        for role in roles:
            if role.name in tied and (role.required or not vague):
                raise _ambiguous(source, role.name, tied)
    for role in roles:
        if role.required and role.name not in bound:
            raise ColumnError(
                f"{source} has no column for '{role.name}' among {listing(frame.columns, 15)}. "
                + _remedy(role.name)
            )
    return bound, findings


def _chosen_columns(
    frame: pd.DataFrame, roles: Sequence[Role], chosen: Mapping[str, str], source: str
) -> dict[str, str]:
    bound = {}
    for role, name in chosen.items():
        if role not in (known := [role.name for role in roles]):
            raise ColumnError(f"'{role}' is not a role of {source}; they are {listing(known, 30)}.")
        column = find_column(frame, name)
        if column is None:
            raise ColumnError(
                f"{source} has no column '{name}' to use as '{role}'; "
                f"its columns are {listing(frame.columns, 15)}."
            )
        bound[role] = column
    return bound


def _fitting(frame: pd.DataFrame, free: list[str], role: Role, basis: str) -> list[str]:
    if basis == "name":
        exact = [column for column in free if column == role.name]
        return exact or [column for column in free if name_key(column) == name_key(role.name)]
    if basis == "synonym":
        keys = {name_key(synonym) for synonym in role.synonyms}
        columns = [column for column in free if name_key(column) in keys]
    else:
        numeric = role.kind in _NUMERIC_KINDS
        columns = [c for c in free if not numeric or pd.api.types.is_numeric_dtype(frame[c])]
    if basis == "similar name":
        names = [set(name_words(n)) for n in (role.name, *role.synonyms) if len(name_key(n)) > 2]
        columns = [c for c in columns if any(name <= set(name_words(c)) for name in names)]
    if role.content and (basis != "synonym" or len(columns) > 1):
        suitable = [column for column in columns if _suits(role.content, frame[column])]
        columns = suitable or (columns if basis == "synonym" else [])
    elif basis == "content":
        return []
    copies = all(frame[column].equals(frame[columns[0]]) for column in columns[1:])
    return columns[:1] if copies else columns


def _suits(content: Callable[[pd.Series], bool], column: pd.Series) -> bool:
    values = column.dropna()
    try:
        return len(values) > 0 and bool(content(values))
    except (TypeError, ValueError, AttributeError):  # a test for numbers met text, or the reverse
        return False


def _inferred(source: str, role: str, column: str, basis: str) -> Finding:
    message = f"{source}: read column '{column}' as {role}, by {basis}."
    return notice("column_inferred", message, "inferred", role=role, column=column, basis=basis)


def _ambiguous(source: str, role: str, tied: dict[str, list[str]]) -> ColumnError:
    if len(tied[role]) > 1:
        problem = f"the columns {listing(tied[role], 10)} all fit '{role}'"
    else:
        rivals = [other for other in tied if tied[other] == tied[role]]
        problem = f"the column '{tied[role][0]}' fits each of {listing(rivals)}"
    return ColumnError(f"{source}: {problem}. {_remedy(role)}")


def _remedy(role: str) -> str:
    return f"Name it with --column {role}=NAME, or columns={{'{role}': 'NAME'}}."
