"""Finding the same variant in several tables, by id or by position, on one build or two."""

import re
from collections.abc import Mapping
from functools import lru_cache, reduce

import numpy as np
import pandas as pd

from genestats.core.checks import Array, check_choice, check_unique, counted, listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Finding, notice
from genestats.genetics.chromosomes import chromosome_names, human_codes

_COMPLEMENT = {"A": "T", "T": "A", "C": "G", "G": "C"}
_BUILDS = {"hg18": "36", "hg19": "37", "hg38": "38", "mm10": "grcm38", "mm39": "grcm39"}
_PLACE_ID = re.compile(r"(chr)?(\d+|[XY]|MT?)[:_]\d+", re.IGNORECASE)
_LIFT = "Lift them over to one build with genetics.liftover"


def match_variants(
    tables: Mapping[str, pd.DataFrame],
    *,
    on: str = "variant_id",
    builds: Mapping[str, str | None] | None = None,
    findings: list[Finding] | None = None,
) -> tuple[dict[str, pd.Index], pd.Index, dict[str, Array]]:
    """Return each table's keys, the keys that all share, and the row of those in each table.

    Tables on different builds match by ids that are not positions, where their alleles agree.
    """
    check_choice(on, ("variant_id", "position"), "on")
    declared = builds_differ(builds or {})
    if declared and on == "position":
        raise InputError(f"The genome builds differ: {declared}. {_LIFT}, or match by id.")
    keys = _id_keys(tables) if on == "variant_id" else _position_keys(tables)
    shared = reduce(lambda kept, other: kept[kept.isin(other)], keys.values()).unique().dropna()
    if declared:
        shared = shared[~np.array([bool(_PLACE_ID.match(key)) for key in shared], bool)]
        if shared.empty:
            raise InputError(
                f"The genome builds differ: {declared}, and no rsids are shared. {_LIFT}, and "
                "match with on='position'."
            )
    if shared.empty:
        looks = "; ".join(f"{name} has {listing(ids[:2])}" for name, ids in keys.items())
        remedy = "match with on='position'" if on == "variant_id" else "check the genome builds"
        raise InputError(f"The tables share no variants: {looks}. Check the region, or {remedy}.")
    rows = {}
    for name, ids in keys.items():
        here = np.flatnonzero(ids.isin(shared))
        remedy = "keep one row of each, or split the table by gene"
        remedy += ", or match with on='position'" * (on == "variant_id")
        rows[name] = here[
            check_unique(ids[here], f"Variant ids in {name}", remedy).get_indexer(shared)
        ]
    parts = {name: table.iloc[rows[name]] for name, table in tables.items()}
    if evidence := declared or _moved(parts):
        agree = _alleles_agree(list(parts.values()))
        if not agree.any():
            raise InputError(
                f"The genome builds differ: {evidence}, and no alleles agree. {_LIFT}."
            )
        shared, rows = shared[agree], {name: at[agree] for name, at in rows.items()}
        message = (
            f"The genome builds differ: {evidence}. Matched {counted(len(shared), 'variant')} by "
            f"id and alleles, and left out {(~agree).sum():,} whose alleles differ."
        )
        if findings is not None:
            findings.append(notice("builds_differ", message, "converted", n=len(shared)))
    return keys, shared, rows


def builds_differ(builds: Mapping[str, str | None]) -> str:
    """Return which source is on which build if they disagree, and "" otherwise."""
    declared = {name: build for name, build in builds.items() if build}
    lower = (str(build).lower() for build in declared.values())
    if len({re.sub(r"^(grch|ncbi|b|build ?)|\.p\d+$", "", _BUILDS.get(b, b)) for b in lower}) < 2:
        return ""
    return ", ".join(f"{name} is on {build}" for name, build in declared.items())


def alleles_of(table: pd.DataFrame) -> list[list[str]]:
    """Return the effect alleles and the other alleles, with "" for unknown."""
    return [
        _tidy(table[column]) if column in table else [""] * len(table)
        for column in ("effect_allele", "other_allele")
    ]


def _tidy(alleles: pd.Series) -> list[str]:
    at, distinct = pd.factorize(alleles.to_numpy(object))
    return np.array([*(str(each).strip().upper() for each in distinct), ""], object)[at].tolist()


@lru_cache(maxsize=4096)
def compare_alleles(a1: str, a2: str, b1: str, b2: str) -> tuple[str, bool]:
    """Return how the alleles b relate to the alleles a, and whether they are palindromic."""
    coded = [{"I", "D"} & {x, y} != set() for x, y in ((a1, a2), (b1, b2))]
    if coded[0] != coded[1]:
        (x, y), codes = ((b1, b2), {a1, a2}) if coded[0] else ((a1, a2), {b1, b2})
        if codes != {"I", "D"} or not (x and y) or len(x.strip("-")) == len(y.strip("-")):
            return "indel_code", False
        as_codes = ("I", "D") if len(x.strip("-")) > len(y.strip("-")) else ("D", "I")
        return (
            compare_alleles(a1, a2, *as_codes) if coded[0] else compare_alleles(*as_codes, b1, b2)
        )
    symmetric = _COMPLEMENT.get(a1) == a2 or _COMPLEMENT.get(b1) == b2
    if not (a1 and b1) or a1 == a2 or b1 == b2:
        return "allele_mismatch", False
    if a1 == b1 and (a2 == b2 or not (a2 and b2)):
        return "same", symmetric
    if (a1 == b2 and a2 in (b1, "")) or (a2 == b1 and not b2):
        return "swapped", symmetric
    turned = (_COMPLEMENT.get(b1), _COMPLEMENT.get(b2))
    strands = {(a1, a2): "other_strand", (a2, a1): "other_strand_swapped"}
    return strands.get(turned, "allele_mismatch"), False  # type: ignore[arg-type]


def _id_keys(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.Index]:
    """Return the ids. A variant with ``other_ids`` takes the one that another table knows."""
    keys = {}
    for name, table in tables.items():
        _require(table, ["variant_id"], name)
        keys[name] = pd.Index(table["variant_id"].to_numpy(object), dtype=object).map(str, "ignore")
    for name, table in tables.items():
        if "other_ids" not in table or len(tables) < 2:
            continue
        known = {key for other in keys if other != name for key in keys[other]}
        ids, free = keys[name].to_numpy(object, copy=True), known - set(keys[name])
        for row in np.flatnonzero(table["other_ids"].notna().to_numpy() & ~keys[name].isin(known)):
            aliases = str(table["other_ids"].iloc[row]).split(",")
            ids[row] = next((alias for alias in aliases if alias in free), ids[row])
            free.discard(ids[row])
        keys[name] = pd.Index(ids, dtype=object)
    return keys


def _position_keys(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.Index]:
    """Return the place and the pair of alleles, in either order and on either strand.

    Where a table lists both the insertion and the deletion at a site, their order tells them apart.
    """
    for name, table in tables.items():
        _require(table, ["chrom", "position_bp"], name)
    chroms = {name: chromosome_names(table["chrom"]) for name, table in tables.items()}
    human = all(human_codes(set(names)) for names in chroms.values())
    keys, mirrored = {}, set()
    for name, table in tables.items():
        names = chromosome_names(chroms[name], human=human)
        places = zip(names, table["position_bp"], *alleles_of(table), strict=True)
        labels = [f"{c}:{at:.0f}:{_pair(a, b)}" if pd.notna(at) else None for c, at, a, b in places]
        keys[name] = pd.Index(labels, dtype=object)
        mirrored |= set(keys[name][keys[name].duplicated()].dropna())
    for name, table in tables.items() if mirrored else ():
        rows = zip(keys[name], *alleles_of(table), strict=True)
        labels = [f"{k}:{a}" if k in mirrored and len(a) != len(b) else k for k, a, b in rows]
        keys[name] = pd.Index(labels, dtype=object)
    return keys


def _require(table: pd.DataFrame, columns: list[str], name: str) -> None:
    if absent := [column for column in columns if column not in table]:
        raise ColumnError(f"{name} has no column {listing(absent)} to match variants on.")


def _pair(a: str, b: str) -> str:
    """Spell two alleles the same way in either order and on either strand."""
    other = (_COMPLEMENT[a], _COMPLEMENT[b]) if {a, b} <= _COMPLEMENT.keys() else (a, b)
    return ":".join(min(sorted((a, b)), sorted(other)))


def _moved(parts: Mapping[str, pd.DataFrame]) -> str:
    """Describe shared variants whose positions differ as they do between builds."""
    placed = {
        name: part["position_bp"].to_numpy(float, na_value=np.nan)
        for name, part in parts.items()
        if "position_bp" in part and part["position_bp"].notna().any()
    }
    for name, positions in list(placed.items())[1:]:
        first, ours = next(iter(placed.items()))
        distance = np.abs(positions - ours)
        moved = distance > 10  # the ends of an indel are placed in several ways
        if moved.sum() > 0.2 * np.isfinite(distance).sum():
            at = moved.argmax()
            return (
                f"{counted(moved.sum(), 'shared variant')} of {len(moved):,} moved between {first} "
                f"and {name}, such as '{parts[name]['variant_id'].iloc[at]}' from {ours[at]:,.0f} "
                f"to {positions[at]:,.0f}"
            )
    return ""


def _alleles_agree(parts: list[pd.DataFrame]) -> Array:
    """Mark the rows whose alleles match on either strand, or are not known."""
    agree = np.ones(len(parts[0]), bool)
    for part in parts[1:]:
        rows = zip(*alleles_of(parts[0]), *alleles_of(part), strict=True)
        agree &= [
            not (four[0] and four[2]) or compare_alleles(*four)[0] != "allele_mismatch"
            for four in rows
        ]
    return agree
