"""Pedigrees, and reading them from PED files."""

import graphlib
import unicodedata
from collections.abc import Mapping
from typing import Any

import pandas as pd

from genestats.carrier.data import Pedigree
from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import check_unique, counted, listing
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import notice
from genestats.io import Role, Table, read_table
from genestats.io.roles import binds, name_key

TESTS = ("negative", "positive", "carrier", "non-carrier")
_ROLES = (
    Role("family", "text", ["fid", "family_id", "pedigree", "fam"], required=False),
    Role("person", "text", ["iid", "id", "individual", "individual_id", "sample_id", "name"]),
    Role("father", "text", ["pat", "paternal_id", "father_id", "dad", "sire"], missing=True),
    Role("mother", "text", ["mat", "maternal_id", "mother_id", "mum", "mom", "dam"], missing=True),
    Role("sex", "text", ["gender"], missing=True),
    Role("phenotype", "text", ["pheno", "pheno1", "status", "affection_status"], missing=True),
    Role("test", "text", ["result", "screen"], required=False, missing=True),
)
_UNKNOWN = ("0", "-9", "u", "unknown", "other", "untested", "none")
_CODES = {
    "sex": {"1": "male", "m": "male", "2": "female", "f": "female"},
    "phenotype": {"1": "unaffected", "2": "affected"},
    "test": {test: test for test in TESTS} | {"neg": "negative", "pos": "positive"},
}


@public
@binds(*_ROLES)
def read_pedigree(
    source: PathLike | pd.DataFrame | Table, *, columns: Mapping[str, str] | None = None
) -> Pedigree:
    """Read a PED or FAM file, or a table with a header.

    The columns are family, person, father, mother, sex (1 male, 2 female), phenotype (1 unaffected,
    2 affected) and optionally test; 0 is unknown. A test is the screen's "negative" or "positive",
    or a certain "carrier" or "non-carrier". Genotype columns are not read. If a name occurs in two
    families, everyone is called ``family:person``. A parent without a row is added as a founder.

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
    qualify = frame.drop_duplicates(["family", "person"])["person"].duplicated().any()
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
    check_unique(names, f"{table.source}: people")
    findings = table.findings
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
    fathers = {name_key(name) for name in ("father", *_ROLES[2].synonyms)}
    sexes = {"sex", "gender"}
    try:
        table = read_table(source)
        if (keys := set(map(name_key, table.frame.columns))) & sexes and keys & fathers:
            return table, {}
    except FileFormatError:  # a first row of data may repeat a value, as no header can
        keys = set()
    if keys & sexes:
        return table, {}
    table = read_table(source, header=False)
    names = list(table.frame.columns)
    if len(names) < len(_ROLES) - 1:
        raise FileFormatError(
            f"{table.source} has {counted(len(names), 'column')}, but a PED file has six: "
            "family, person, father, mother, sex and phenotype."
        )
    used = len(_ROLES) if len(names) == len(_ROLES) else len(_ROLES) - 1
    return table, {role.name: name for role, name in zip(_ROLES[:used], names, strict=False)}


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
