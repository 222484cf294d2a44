"""The roles in a table of counts, and its long and wide layouts."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from genestats.core.checks import Array, listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Findings
from genestats.genetics.chromosomes import CHROM
from genestats.io import Role, Table
from genestats.io.roles import name_key, optional_role
from genestats.io.table import require_rows
from genestats.selection.read.dates import DATE_ROLES, check_time_column


def _is_text(values: pd.Series) -> bool:
    return not is_numeric_dtype(values)


_COUNT = (
    "k alt_reads alt_count alt_counts alt_depth alt n_alt ac derived_reads derived_count counts"
)
_TOTAL = "n total_reads totals total_count depth coverage dp an sample_size n_reads n_total"
_OTHER = "ref_reads ref_count ref_counts ref_depth ref n_ref ancestral_reads ancestral_count"
_VARIANT_ROLES = (
    optional_role("variant_id", "text", "locus locus_id variant snp snp_id rsid marker id"),
    replace(CHROM, required=False),
    optional_role("position_bp", "count", "pos position bp"),
    optional_role(
        "effect_allele", "text", "alt_allele alternate_allele focal_allele", content=_is_text
    ),
    optional_role("other_allele", "text", "ref_allele reference_allele", content=_is_text),
    optional_role("outgroup_allele", "text", "outgroup ancestral_allele", missing=True),
)
SAMPLE_ROLES = (
    *DATE_ROLES,
    optional_role("replicate", "text", "rep"),
    optional_role("pool_chromosomes", "count"),
)
RATE_ROLES = (
    optional_role("error_rate", "fraction", "seq_error sequencing_error error err", missing=True),
    optional_role("focal_to_other", "fraction", missing=True),
    optional_role("other_to_focal", "fraction", missing=True),
)
_CELL_ROLES = (
    optional_role("count", "count", _COUNT, missing=True),
    optional_role("total", "count", _TOTAL, missing=True),
    optional_role("other_count", "count", _OTHER, missing=True),
)
COUNT_ROLES = (*_VARIANT_ROLES, *SAMPLE_ROLES, *RATE_ROLES, *_CELL_ROLES)

_WIDE = re.compile(r"(.+?)[_. ]?(?:(?<=[_. ])(?:gen|g|f|t)[_. ]?)?(-?\d+)(?:[_. ](\w+))?", re.I)


class Piece(NamedTuple):
    """Rows of a table. In a long one, `sites`, `samples` and `cells` all have an entry per row.

    In a wide one, `samples` has an entry per column of counts, and `cells` are sites x samples.
    """

    sites: pd.DataFrame
    samples: pd.DataFrame
    cells: dict[str, Array]
    findings: Findings


def unpack(table: Table, columns: Mapping[str, str], total: int | None, rows_before: int) -> Piece:
    """Bind a table's roles, in whichever layout it has."""
    require_rows(table)
    columns = _allele_columns(table.frame, columns) | dict(columns)
    if wide := _wide_columns(table, columns):
        keys = list(wide["count"])
        cell_roles = [Role(c, "count", missing=True) for by in wide.values() for c in by.values()]
        others = {role: name for role, name in columns.items() if role not in wide}
        table = table.bind(*cell_roles, *_VARIANT_ROLES, *RATE_ROLES, columns=others)
        samples = pd.DataFrame(keys, columns=["generation", "replicate"]).dropna(axis=1, how="all")
        cells = {
            r: table.frame[[by[key] for key in keys]].to_numpy(float) for r, by in wide.items()
        }
    else:
        table = table.bind(*COUNT_ROLES, columns=columns)
        check_time_column(table.findings, table.source)
        samples = _present(table, SAMPLE_ROLES)
        cells = {name: v.to_numpy(float) for name, v in _present(table, _CELL_ROLES).items()}
    cells = _counts_and_totals(cells, total, table)
    for name, rates in _present(table, RATE_ROLES).items():
        cells[name] = np.broadcast_to(rates.to_numpy(float), cells["count"].T.shape).T
    sites = _present(table, _VARIANT_ROLES)
    if "variant_id" not in sites:
        sites["variant_id"] = _made_ids(sites, rows_before if wide else None)
    return Piece(sites, samples, cells, table.findings)


def _present(table: Table, roles: tuple[Role, ...]) -> pd.DataFrame:
    names = [role.name for role in roles if role.name in table.frame]
    return table.frame[names].reset_index(drop=True)


def _allele_columns(frame: pd.DataFrame, chosen: Mapping[str, str]) -> dict[str, str]:
    """Tell ALT and REF that hold bases from ALT and REF that hold counts."""
    roles = {"alt": "effect_allele", "ref": "other_allele"}
    return {
        roles[name_key(name)]: name
        for name, values in frame.items()
        if name_key(name) in roles and name not in chosen.values() and _is_text(values)
        if not values.head(20).astype(str).str.isdigit().any()
    }


def _wide_columns(table: Table, chosen: Mapping[str, str]) -> dict[str, dict[Any, str]]:
    """Return, by role, the column of each (generation, replicate); nothing for a long table."""
    by_prefix: dict[str, dict[Any, str]] = {}
    for name in table.frame:
        if match := _WIDE.fullmatch(name):
            by_prefix.setdefault(name_key(match[1]), {})[int(match[2]), match[3]] = name
    wide = {}
    for role in _CELL_ROLES:
        names = [chosen[role.name]] if role.name in chosen else [role.name, *role.synonyms]
        found = [key for key in map(name_key, names) if len(by_prefix.get(key, ())) > 1]
        if len(found) > 1:
            raise ColumnError(
                f"{table.source}: the prefixes {listing(found)} all fit '{role.name}'. "
                f"Name one with --column {role.name}=PREFIX, or in columns=."
            )
        if found:
            wide[role.name] = dict(sorted(by_prefix[found[0]].items(), key=lambda x: x[0][0]))
    if "count" not in wide:
        return {}
    for by_sample in wide.values():
        if lone := [(by_sample | wide["count"])[key] for key in by_sample.keys() ^ wide["count"]]:
            raise ColumnError(f"{table.source}: {listing(sorted(lone))} needs its count or total.")
    return wide


def _counts_and_totals(
    cells: dict[str, Array], total: int | None, table: Table
) -> dict[str, Array]:
    sized = "total" in cells or "other_count" in cells
    if "count" not in cells or not (sized or total):
        role = "total" if "count" in cells else "count"
        raise ColumnError(
            f"{table.source} has no column for '{role}' among {listing(table.frame.columns, 15)}. "
            f"Name it with --column {role}=NAME, or columns={{'{role}': 'NAME'}}."
        )
    if sized and total:
        raise InputError(f"{table.source} has its own totals: leave out total={total}.")
    k = cells["count"]
    n = cells["total"] if "total" in cells else total or k + cells["other_count"]
    n = np.broadcast_to(n, k.shape)
    for bad, problem in ((k > n, "is above its total"), (n >= 2**31, "has too large a total")):
        if bad.any():
            at = tuple(np.argwhere(bad)[0])
            raise InputError(
                f"{table.source}, data row {at[0] + 1}: the count {k[at]:g} {problem}, {n[at]:g}. "
                "Totals count both alleles; check the two columns."
            )
    empty = np.isnan(k) | np.isnan(n)
    return {
        name: np.where(empty, 0, v).astype(np.int32) for name, v in (("count", k), ("total", n))
    }


def _made_ids(sites: pd.DataFrame, first_row: int | None) -> Any:
    if "position_bp" in sites:
        position = sites["position_bp"].astype(str)
        return sites["chrom"] + ":" + position if "chrom" in sites else position
    if first_row is None:
        return "locus"
    return np.char.add("row_", (np.arange(len(sites)) + first_row + 1).astype(str))
