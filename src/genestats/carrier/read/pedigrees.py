"""Pedigrees, and reading them from PED files."""

import graphlib
import unicodedata
from collections.abc import Mapping
from typing import Any

import pandas as pd

from genestats.carrier.data import Pedigree
from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import check_choice, check_unique, counted, listing
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Finding, notice
from genestats.io import Role, Table, read_table
from genestats.io.cells import is_parquet, top_row
from genestats.io.roles import binds, name_key, name_words

TESTS = ("negative", "positive", "carrier", "non-carrier", "homozygous")
_ROLES = (
    Role("family", "text", ["fid", "family_id", "pedigree", "fam"], required=False),
    Role("person", "text", ["iid", "id", "individual", "individual_id", "sample_id", "name"]),
    Role("father", "text", ["pat", "paternal_id", "father_id", "dad", "sire"], missing=True),
    Role("mother", "text", ["mat", "maternal_id", "mother_id", "mum", "mom", "dam"], missing=True),
    Role("sex", "text", ["gender"], missing=True),
    Role("phenotype", "text", ["pheno", "pheno1", "status", "affection_status"], missing=True),
    Role("test", "text", ["result", "screen"], required=False, missing=True),
    Role("age", "text", ["age_years", "age_at_onset"], required=False, missing=True),
)
_PED_COLUMNS = 6  # and a seventh may hold tests
_UNKNOWN = ("0", "-9", "u", "unknown", "other", "untested", "none")
_NO_PARENT = ("-9", "-1", "none", "unknown")
_CODES = {
    "sex": {"1": "male", "m": "male", "2": "female", "f": "female"},
    "phenotype": {"1": "unaffected", "2": "affected"},
    "test": {test: test for test in TESTS} | {"neg": "negative", "pos": "positive"},
}


@public
@binds(*_ROLES)
def read_pedigree(
    source: PathLike | pd.DataFrame | Table,
    *,
    columns: Mapping[str, str] | None = None,
    affected: int | None = None,
) -> Pedigree:
    """Read a PED or FAM file, or a table with a header.

    The columns are family, person, father, mother, sex (1 male, 2 female), phenotype (1 unaffected,
    2 affected) and optionally test; 0 is unknown. A test is the screen's "negative" or "positive",
    or a certain "carrier", "non-carrier" or "homozygous". A table with a header may have ``age``,
    for risks that depend on it. Genotype columns are not read.
    If a name occurs in two
    families, everyone is called ``family:person``. A parent without a row is added as a founder.
    A parent is looked for in the child's family only; 0, -9 and "none" are unknown.

    Parameters
    ----------
    source
        A path or a table.
    columns
        ``{role: name}``.
    affected
        The phenotype's code for affected: 2 as in PED, or 1 where 0 is unaffected. By default it is
        1 only for a column of 0 and 1 that is named "affected" or "case".

    Returns
    -------
    Pedigree
        A row per person, with parents, sex, phenotype and test.

    Examples
    --------
    >>> rows = [["dad", 0, 0, 1, 1], ["mum", 0, 0, 2, 1], ["son", "dad", "mum", 1, 2]]
    >>> names = ["person", "father", "mother", "sex", "phenotype"]
    >>> read_pedigree(pd.DataFrame(rows, columns=names)).people.loc["son", "phenotype"]
    'affected'
    """
    table, by_position = _read(source)
    table = table.bind(*_ROLES, columns=by_position | dict(columns or {}))
    frame = table.frame.reindex(columns=[role.name for role in _ROLES]).astype(object)
    frame = frame.where(frame.notna(), None)
    if frame.empty:
        raise FileFormatError(f"{table.source} has nobody in it.")
    findings = table.findings + _recode_affected(frame, table, affected)
    unknown = [
        n for n in frame[["father", "mother"]].stack().unique() if str(n).lower() in _NO_PARENT
    ]
    for parent in ("father", "mother"):
        frame.loc[frame[parent].isin(set(unknown) - set(frame["person"])), parent] = None
    qualify = frame.drop_duplicates(["family", "person"])["person"].duplicated().any()
    if not qualify and (elsewhere := _parents_elsewhere(frame)):
        qualify = True
        message = (
            f"The parents {listing(elsewhere)} have no row in their child's family, and are taken "
            "to differ from their namesakes in another. If they are the same, use one family id."
        )
        findings += [notice("parents_in_other_family", message, doubtful=True, people=elsewhere)]
    names, people = [], {}
    for row in frame.itertuples():
        person, father, mother = (
            None if name in (None, "0") else f"{row.family}:{name}" if qualify else name
            for name in (row.person, row.father, row.mother)
        )
        if person is None:
            raise InputError(f"{table.source} names a person '0', which means unknown: rename it.")
        names.append(person)
        codes = {name: decode(getattr(row, name), name, person) for name in _CODES}
        people[person] = {"father": father, "mother": mother, **codes}
        if "age" in table.frame:
            people[person]["age"] = None if row.age == "-9" else row.age
    check_unique(names, f"{table.source}: people")
    if added := _complete_parents(people):
        message = (
            f"Added {counted(len(added), 'parent')} with no row ({listing(added)}) as founders."
        )
        findings += [notice("parents_added", message, "imputed", people=added)]
    parents = {k: filter(None, [p["father"], p["mother"]]) for k, p in sorted(people.items())}
    try:
        order = list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        raise InputError(
            f"The pedigree is impossible: '{error.args[1][0]}' is their own ancestor "
            f"({' > '.join(error.args[1])})."
        ) from None
    index = pd.Index(order, name="person")
    return Pedigree(
        people=pd.DataFrame([people[n] for n in order], index, dtype=object), findings=findings
    )


def decode(cell: Any, column: str, person: str) -> str | None:
    """Return the meaning of a cell of sex, phenotype or test."""
    codes = _CODES[column]
    text = str(cell).strip().lower().removesuffix(".0")
    if text in _UNKNOWN:
        return None
    meanings = {name_key(meaning): meaning for meaning in codes.values()}
    if (meaning := codes.get(text) or meanings.get(name_key(text))) is None:
        raise InputError(f"The {column} of '{person}' is '{cell}': write {listing(codes)}, or 0.")
    return meaning


def _read(source: Any) -> tuple[Table, dict[str, str]]:
    """Return the table, and for a file without a header the column of each role."""
    if isinstance(source, pd.DataFrame | Table):
        return read_table(source), {}
    if is_parquet(source) or not {"sex", "gender"}.isdisjoint(map(name_key, top_row(source))):
        return read_table(source), {}
    table = read_table(source, header=False)
    names = list(table.frame.columns)
    if len(names) < _PED_COLUMNS:
        raise FileFormatError(
            f"{table.source} has {counted(len(names), 'column')}, but a PED file has six: "
            "family, person, father, mother, sex and phenotype."
        )
    used = _PED_COLUMNS + (len(names) == _PED_COLUMNS + 1)
    return table, {role.name: name for role, name in zip(_ROLES[:used], names, strict=False)}


def _recode_affected(frame: pd.DataFrame, table: Table, affected: int | None) -> list[Finding]:
    """Turn a phenotype of 0 and 1 into PED's 1 and 2, or warn that it may be one."""
    column = table._original_names.get("phenotype", "phenotype")
    binary = set(frame["phenotype"].dropna()) - {"-9"} == {"0", "1"}
    named = not {"affected", "case"}.isdisjoint(name_words(column))
    if check_choice(affected, (None, 1, 2), "affected") == 1 or (binary and named and not affected):
        if (frame["phenotype"] == "2").any():
            raise InputError(f"{table.source}: '{column}' has a 2, so leave out affected=1.")
        frame["phenotype"] = [{"0": "1", "1": "2"}.get(cell, cell) for cell in frame["phenotype"]]
        message = f"{table.source}: read 1 in '{column}' as affected, and 0 as unaffected."
        return [notice("phenotype_coding", message, "converted")]
    if binary and not affected:
        message = (
            f"{table.source}: the phenotypes are 0 and 1, which PED reads as unknown and "
            "unaffected, so nobody is affected. If 1 means affected, pass affected=1."
        )
        return [notice("phenotype_coding", message, doubtful=not column.startswith("column_"))]
    return []


def _parents_elsewhere(frame: pd.DataFrame) -> list[str]:
    """Return the parents whose name occurs in a family other than their child's."""
    names = frame.melt("family", ["person", "father", "mother"], value_name="name")
    names = names[names["name"].notna() & (names["name"] != "0")].dropna(subset="family")
    families = names.groupby("name")["family"].nunique()
    return sorted(families.index[families > 1])


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _complete_parents(people: dict[str, dict[str, Any]]) -> list[str]:
    """Give each child two parents of the right sex, and return those who had to be added."""
    added, spellings = [], {_folded(name): name for name in people}
    for child, row in list(people.items()):
        if row["father"] is None and row["mother"] is None:
            continue
        for role, sex in (("father", "male"), ("mother", "female")):
            name = row[role] = row[role] or f"{role} of {child}"
            if name not in people:
                if alike := spellings.get(_folded(name)):
                    raise InputError(
                        f"'{name}', the {role} of '{child}', has no row, but '{alike}' has: "
                        "spell the name one way."
                    )
                people[name] = dict.fromkeys(row)
                added.append(name)
            if people[name]["sex"] not in (None, sex):
                raise InputError(
                    f"The pedigree is impossible: '{name}', the {role} of '{child}', is "
                    f"{people[name]['sex']}. Check the sex, and the order of the parents."
                )
            people[name]["sex"] = sex
    return sorted(added)
