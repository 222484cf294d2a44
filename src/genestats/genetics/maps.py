"""Genetic maps: the lengths of chromosomes, and base pairs to centimorgans."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, as_floats, check_choice, listing
from genestats.core.errors import ColumnError, FileFormatError, InputError
from genestats.core.results import Result
from genestats.genetics.chromosomes import (
    CHROM,
    chromosome_name,
    chromosome_names,
    chromosome_order,
)
from genestats.genetics.map_units import CM_PER_UNIT, find_unit, named_unit
from genestats.io import Role, Table, read_table
from genestats.io.cells import has_header
from genestats.io.roles import binds, find_column, name_words
from genestats.io.table import renamed, require_rows

__all__ = ["GeneticMap", "read_genetic_map"]

_HEADLESS = {
    2: ["chrom", "length"],
    3: ["chrom", "position_bp", "position_cm"],
    4: ["chrom", "marker", "position_cm", "position_bp"],
}
_CHROMOSOME = re.compile(r"(chr\w*?)?[_ ]?(\d+|[XYZW])", re.IGNORECASE)
_WORDS = {
    "length": {"length", "len", "l", "size", "span", "total"},
    "start": {"start", "begin", "from", "min", "left"},
    "end": {"end", "stop", "to", "max", "right"},
}
CHROM_BY_CONTENT = replace(
    CHROM,
    content=lambda column: pd.Series(column.unique()).str.fullmatch(_CHROMOSOME).all(),
)


ROLES = (
    CHROM_BY_CONTENT,
    *(Role(name, required=False) for name in ("position_bp", "position", *_WORDS)),
)


class GeneticMap(Result):
    """A genetic map. Chromosomes are named without a "chr" prefix.

    Attributes
    ----------
    lengths_cm
        By chromosome.
    points
        Sorted rows of chrom, position_bp and position_cm; none for a map of lengths only.
    """

    lengths_cm: pd.Series
    points: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """Return the length of each chromosome."""
        return self.lengths_cm.to_frame("length_cm")

    def to_cm(self, chrom: Any, position_bp: Any, *, outside: str = "nan") -> Array:
        """Interpolate positions on one chromosome, or on one for each position.

        A position beyond the map is NaN, or with ``outside="clamp"`` the nearest end of the map.
        """
        check_choice(outside, ("nan", "clamp"), "outside")
        if self.points.empty:
            raise InputError("This genetic map has no base-pair positions to convert from.")
        bp = np.atleast_1d(as_floats(position_bp, "position_bp"))
        if np.ndim(chrom) and np.shape(chrom) != bp.shape:
            raise InputError("chrom must be one name, or one for each position.")
        codes, names = pd.factorize(chromosome_names(np.broadcast_to(chrom, bp.shape).ravel()))
        self.require(names)
        result, beyond = np.full(bp.size, np.nan), np.nan if outside == "nan" else None
        known = self.points.groupby("chrom")
        for code, name in enumerate(names):
            x, y = known.get_group(name)[["position_bp", "position_cm"]].to_numpy().T
            result[codes == code] = np.interp(bp.ravel()[codes == code], x, y, beyond, beyond)
        return result.reshape(bp.shape)

    def require(self, chromosomes: Any) -> None:
        """Raise unless the map has all these chromosomes."""
        if absent := [c for c in chromosomes if chromosome_name(c) not in self.lengths_cm.index]:
            raise InputError(
                f"The genetic map has no chromosome {listing(absent)}; it has "
                f"{listing(self.lengths_cm.index, 8)}. Add it, or leave out its rows."
            )


@public
@binds(*ROLES)
def read_genetic_map(
    source: PathLike | pd.DataFrame | Table,
    *,
    chrom: str | None = None,
    unit: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> GeneticMap:
    """Read a genetic map, or a table of the genetic lengths of chromosomes.

    Without a header, the columns are PLINK's (chromosome, name, cM, bp) or RFMix's (chromosome, bp,
    cM). With one, as from HapMap, Eagle and SHAPEIT, they are found by name and by size.

    Parameters
    ----------
    chrom
        The chromosome, for a file that does not name it.
    unit
        "cm" or "morgan", where the column's name does not say or is wrong.
    columns
        ``{role: name}`` for chrom, position_bp, and the genetic position, length, start or end.

    Returns
    -------
    GeneticMap
        The chromosomes' lengths, and any points for converting base pairs to cM.

    Examples
    --------
    >>> table = pd.DataFrame({"chr": "chr1", "pos": [10**6, 3 * 10**6], "Map(cM)": [1.0, 31.0]})
    >>> read_genetic_map(table).to_cm("1", [2e6, 5e6])
    array([16., nan])
    """
    check_choice(unit, (None, *CM_PER_UNIT), "unit")
    table, chosen = _read(source), dict(columns or {})
    require_rows(table)
    if chrom is not None:
        if table.bind(replace(CHROM_BY_CONTENT, required=False)).frame.get("chrom") is not None:
            raise InputError(f"{table.source} names its chromosomes: leave out chrom=.")
        table = replace(table, frame=table.frame.assign(chrom=chrom))
    chosen = _choose_columns(table, chosen)
    table = table.bind(
        CHROM_BY_CONTENT, *(Role(name) for name in chosen if name != "chrom"), columns=chosen
    )
    main = next(name for name in ("length", "end", "position") if name in chosen)
    unit, findings = find_unit(table.frame[main], chosen[main], table.source, unit)
    if unit == "bp":
        raise InputError(f"{table.source}: '{chosen[main]}' is in base pairs, not a genetic unit.")
    frame = table.frame.assign(chrom=chromosome_names(table.frame["chrom"]))
    groups, points = frame.groupby("chrom"), pd.DataFrame()
    if main == "length":
        if (groups["length"].nunique() > 1).any():
            raise InputError(f"{table.source} gives a chromosome two lengths: keep one.")
        lengths = groups["length"].first()
    elif main == "end":
        lengths = groups["end"].max() - (groups["start"].min() if "start" in chosen else 0)
    elif (groups.size() == 1).all():
        lengths = groups["position"].first()
    else:
        lengths = groups["position"].max() - groups["position"].min()
        if "position_bp" in chosen:
            points = _points(frame, CM_PER_UNIT[unit], table.source)
    if len(flat := lengths.index[lengths <= 0]):
        raise InputError(f"{table.source}: the chromosome {listing(flat)} has no genetic length.")
    lengths = lengths[sorted(lengths.index, key=chromosome_order)] * CM_PER_UNIT[unit]
    return GeneticMap(
        lengths_cm=lengths.rename("length_cm"), points=points, findings=table.findings + findings
    )


def _read(source: Any) -> Table:
    """Return a table with named columns, and one row or more per chromosome."""
    if not isinstance(source, pd.DataFrame | Table) and not has_header(source):
        table = read_table(source, header=False)
        if table.frame.shape[1] not in _HEADLESS:
            raise FileFormatError(f"{table.source} needs a header to say what its columns are.")
        return renamed(table, _HEADLESS[table.frame.shape[1]])
    table = read_table(source)
    wide = [name for name in table.frame if _CHROMOSOME.fullmatch(name)]
    if wide and len(table.frame) == 1:
        lengths = [table.numbers(name).iloc[0] for name in wide]
        frame = pd.DataFrame({"chrom": wide, "length": lengths})
        return Table(frame=frame, source=table.source, findings=table.findings)
    return table


def _choose_columns(table: Table, chosen: dict[str, str]) -> dict[str, str]:
    """Add the base-pair column and the genetic ones to the user's choices."""
    for role in chosen:
        check_choice(role, [role.name for role in ROLES], "A role of a genetic map")
    taken = {find_column(table.frame, name) for name in chosen.values()}
    physical, genetic = [], []
    for name, values in table.frame.items():
        unit, about = named_unit(name), set(name_words(name))
        labels = about & {
            "chrom",
            *CHROM_BY_CONTENT.synonyms,
            "n",
            "id",
            "markers",
            "snps",
            "count",
        }
        if name in taken or unit == "other" or (unit is None and values.dtype.kind not in "if"):
            continue
        if unit == "bp" or (unit is None and values.max() > 10_000):
            physical.append(name)
        elif unit or not labels or any(about & meaning for meaning in _WORDS.values()):
            genetic.append(name)
    if len(physical) == 1:
        chosen.setdefault("position_bp", physical[0])
    if chosen.keys() & {"length", "end", "position"}:
        return chosen
    genetic = [name for name in genetic if named_unit(name)] or genetic
    fits = {role: [n for n in genetic if _WORDS[role] & set(name_words(n))] for role in _WORDS}
    role = "length" if fits["length"] else "end" if fits["end"] else "position"
    names = fits.get(role, genetic)
    if not names or len({named_unit(name) for name in names}) < len(names):  # one per unit
        problem = f"the columns {listing(names)} all fit" if names else "no column fits"
        raise ColumnError(
            f"{table.source}: {problem} a genetic {role}. Name it with --column {role}=NAME."
        )
    chosen[role] = min(names)
    if starts := [n for n in fits["start"] if named_unit(n) == named_unit(chosen[role])]:
        chosen.setdefault("start", starts[0])
    return chosen


def _points(frame: pd.DataFrame, scale: float, source: str) -> pd.DataFrame:
    points = frame[["chrom", "position_bp"]].assign(position_cm=frame["position"] * scale)
    points = points.sort_values(list(points.columns), ignore_index=True)
    if (falls := points.groupby("chrom")["position_cm"].diff() < 0).any():
        name, position = points[falls].iloc[0, :2]
        raise InputError(
            f"{source}: the genetic position falls at {position:,.0f} on chromosome {name}. "
            "Remove such points; they often come from a change of genome build."
        )
    return points
