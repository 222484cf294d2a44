"""Reading tracts in any format and unit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from genestats.admixture.data import KEYS, ROLES, TOUCHING_CM, Tracts, in_order, merged, starts_of
from genestats.admixture.read import formats
from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import as_floats, counted, listing
from genestats.core.errors import ColumnError, FileFormatError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics import GeneticMap, read_genetic_map
from genestats.genetics.chromosomes import chromosome_names, human_codes
from genestats.genetics.map_units import CM_PER_UNIT, find_unit, named_unit
from genestats.io import Table, read_table
from genestats.io.roles import Role, binds, name_words

_WINDOW_GAP_CM = 5.0
_UNCALLED = {"unknown", "unk", "undet", "uncalled", "nocall", "centromere", "-1"}
_MAP_SLACK = 1.02
# Where a file declares its ancestries, "NA" is one of them.
_DECLARED_ROLES = [
    replace(role, missing=role.missing and role.name != "ancestry") for role in ROLES
]

Source: TypeAlias = PathLike | pd.DataFrame | Table


@public
@binds(*ROLES)
def read_tracts(
    source: Source | Sequence[Source],
    *,
    genetic_map: GeneticMap | Source | None = None,
    unit: str | None = None,
    max_gap_cm: float | None = None,
    columns: Mapping[str, str] | None = None,
    human: bool | None = None,
) -> Tracts:
    """Read local ancestry, and merge windows into tracts.

    Parameters
    ----------
    source
        One or several of: RFMix's ``.msp.tsv``; FLARE's ``.anc.vcf.gz``; a BED file of the tracts
        program, named as ``SAMPLE_A.bed``; a table with chrom, start, end and ancestry, and
        optionally sample, haplotype, posterior and low_complexity. A blank or "unknown" ancestry is
        uncalled.
    genetic_map
        Needed if positions are in base pairs only. It also gives the chromosomes' lengths.
    unit
        "bp", "cm" or "morgan", where the names of the columns do not say or are wrong.
    max_gap_cm
        Like neighbours are joined across a gap of up to this length. By default that is 5 for
        RFMix and BED, whose windows end at markers, and 0 otherwise.
    columns
        ``{role: name}`` for a table.
    human
        Whether chromosome 23 is X. If that is not said and it may be, there is a warning.

    Returns
    -------
    Tracts
        Sorted tracts in cM, with like neighbours joined.

    Examples
    --------
    >>> rows = {"start_cm": [0, 40, 70], "end_cm": [40, 70, 90], "ancestry": ["A", "A", "B"]}
    >>> read_tracts(pd.DataFrame(rows).assign(chrom="chr1")).frame["end_cm"].tolist()
    [70.0, 90.0]
    """
    if genetic_map is not None and not isinstance(genetic_map, GeneticMap):
        genetic_map = read_genetic_map(genetic_map)
    if max_gap_cm is not None and as_floats(max_gap_cm, "max_gap_cm", ndim=0) < 0:
        raise InputError("max_gap_cm cannot be negative.")
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("There is no file to read: check the pattern that lists them.")
    findings = Findings() if genetic_map is None else genetic_map.findings
    frames, window_cm = [], 0.0
    for item in sources:
        table, gap_cm, window, kind = _as_table(item, max_gap_cm)
        roles = _DECLARED_ROLES if kind in ("rfmix", "flare") else ROLES
        rows, noticed = _in_centimorgans(table, roles, genetic_map, unit, dict(columns or {}))
        rows, repeats = _checked(rows, table.source)
        frames.append(merged(rows, gap_cm))
        if not window and len(frames[-1]) < len(rows) / 2:
            window = float((rows["end_cm"] - rows["start_cm"]).mean())
        findings, window_cm = findings + noticed + repeats, max(window_cm, window)
    frame = frames[0]
    if len(frames) > 1:
        frame, repeats = _checked(pd.concat(frames, ignore_index=True), "The files together")
        frame, findings = merged(frame), findings + repeats
    groups = frame.groupby("chrom", observed=True)
    lengths = groups["end_cm"].max() - groups["start_cm"].min()
    lengths.index = lengths.index.astype(object)
    if genetic_map is not None:
        genetic_map.require(lengths.index)
        spans, lengths = lengths, genetic_map.lengths_cm[lengths.index]
        for name in spans.index[spans.to_numpy() > _MAP_SLACK * lengths.to_numpy()]:
            raise InputError(
                f"Tracts span {spans[name]:g} cM of chromosome {name}, but the genetic map gives "
                f"it {lengths[name]:g} cM. Check the units of both."
            )
    lengths = lengths.rename("length_cm")
    codes = {n: name for n, name in human_codes(lengths.index).items() if n in lengths.index}
    if codes and human:
        lengths = lengths.rename(codes)
        frame = in_order(frame.assign(chrom=chromosome_names(frame["chrom"], codes=codes)))
    elif "23" in codes and human is None:
        message = (
            "Chromosome 23 is taken as an autosome. If it is the human X, pass human=True or "
            "rename it; otherwise pass human=False."
        )
        findings += [notice("chromosome_23", message, doubtful=True)]
    return Tracts(frame=frame, lengths_cm=lengths, window_cm=window_cm, findings=findings)


def _as_table(source: Any, max_gap_cm: float | None) -> tuple[Table, float, float, str]:
    """Return a source's table, the gap to merge across, its windows' length and its format."""
    if not isinstance(source, str | pd.DataFrame | Table) and not hasattr(source, "__fspath__"):
        raise InputError(f"Tracts come from a file or a DataFrame, not {type(source).__name__}.")
    kind = (
        "table" if isinstance(source, pd.DataFrame | Table) else formats.find_format(Path(source))
    )
    if max_gap_cm is None:
        max_gap_cm = _WINDOW_GAP_CM if kind in ("rfmix", "bed") else 0.0
    if kind == "rfmix":
        table, window_cm = formats.read_rfmix(Path(source), max_gap_cm)
        return table, max_gap_cm, window_cm, kind
    reader: Any = {"flare": formats.read_flare, "bed": formats.read_bed}.get(kind)
    return (reader(Path(source)) if reader else read_table(source)), max_gap_cm, 0.0, kind


def _in_centimorgans(
    table: Table,
    roles: Sequence[Role],
    genetic_map: GeneticMap | None,
    unit: str | None,
    columns: dict[str, str],
) -> tuple[pd.DataFrame, Findings]:
    """Return the called rows, with standard labels and positions."""
    if table.frame.empty:
        raise FileFormatError(f"{table.source} holds no tracts.")
    columns = _position_columns(table, unit, columns)
    table = table.bind(*roles, columns=columns)
    frame, findings = table.frame, table.findings
    for bad, problem in (
        (frame["end"] < frame["start"], "is reversed: it ends before it starts"),
        (frame["start"] < 0, "has a negative position"),
    ):
        if bad.any():
            row = int(bad.to_numpy().argmax())
            span = f"{frame['start'].iloc[row]:g} to {frame['end'].iloc[row]:g}"
            raise InputError(f"{table.source}, data row {row + 1}: the tract {span} {problem}.")
    if len({named_unit(columns[side]) for side in ("start", "end")} - {None}) > 1:
        raise ColumnError(f"{table.source}: start and end are in different units.")
    unit, noticed = find_unit(frame["end"], columns["end"], table.source, unit)
    chrom, positions = chromosome_names(frame["chrom"]), frame[["start", "end"]].to_numpy().T
    if unit != "bp":
        positions = positions * CM_PER_UNIT[unit]
    elif genetic_map is None:
        raise InputError(f"{table.source} has positions in base pairs only: give a genetic map.")
    else:
        if n := int(np.isnan(genetic_map.to_cm([chrom] * 2, positions)).any(axis=0).sum()):
            message = f"{table.source}: cut {counted(n, 'tract')} at the ends of the genetic map."
            noticed.append(notice("beyond_map", message, "masked", n=n))
        positions = genetic_map.to_cm([chrom] * 2, positions, outside="clamp")
    absent = {name: "1" for name in ("sample", "haplotype") if name not in frame}
    frame = frame.assign(chrom=chrom, start_cm=positions[0], end_cm=positions[1], **absent)
    labels = [
        label for label in frame["ancestry"].dropna().unique() if label.lower() not in _UNCALLED
    ]
    frame = frame[frame["ancestry"].isin(labels) & (positions[1] > positions[0])]
    if frame.empty:
        raise InputError(f"{table.source} has no tract with an ancestry and a genetic length.")
    spellings = frame["ancestry"].value_counts().index  # the commonest first
    usual = {label.casefold(): label for label in spellings[::-1] if len(label) > 1}
    if odd := {n: usual[n.casefold()] for n in spellings if usual.get(n.casefold(), n) != n}:
        frame = frame.assign(ancestry=frame["ancestry"].replace(odd))
        message = f"{table.source}: read the ancestry {listing(odd)} as {listing(odd.values())}."
        noticed.append(
            notice("label_spellings", message, "converted", doubtful=True, labels=list(odd))
        )
    return frame, findings + noticed


def _position_columns(table: Table, unit: str | None, columns: dict[str, str]) -> dict[str, str]:
    """Choose start and end: in the unit given, or else genetic before physical."""
    order = [unit, "cm", "morgan", None, "bp", "other"][unit is None :]
    for role in ROLES:
        if role.name in ("start", "end") and role.name not in columns:
            names = [
                name
                for name in table.frame
                if {role.name, *role.synonyms} & set(name_words(name.replace("cM", "_cm")))
            ]
            ranks = [order.index(named_unit(name)) for name in names]
            if not names or ranks.count(min(ranks)) > 1:
                raise ColumnError(
                    f"{table.source} has {'several columns' if names else 'no column'} for "
                    f"'{role.name}'. Name it with --column {role.name}=NAME."
                )
            columns[role.name] = names[ranks.index(min(ranks))]
    return columns


def _checked(frame: pd.DataFrame, source: str) -> tuple[pd.DataFrame, list[Finding]]:
    """Sort rows, drop exact repeats and refuse overlaps."""

    def overlaps(frame: pd.DataFrame) -> Any:
        inside = frame["start_cm"] < frame["end_cm"].shift() - TOUCHING_CM
        return np.flatnonzero(inside & ~starts_of(frame, KEYS))

    frame = in_order(frame)
    if not len(overlaps(frame)):
        return frame, []
    distinct = frame.drop_duplicates(ignore_index=True)
    for at in overlaps(distinct)[:1]:
        before, row = distinct.iloc[at - 1], distinct.iloc[at]
        raise InputError(
            f"{source}: tracts overlap on chromosome {row['chrom']} of sample '{row['sample']}', "
            f"haplotype '{row['haplotype']}': {before['start_cm']:g} to {before['end_cm']:g} cM "
            f"and {row['start_cm']:g} to {row['end_cm']:g} cM. Check the sample and haplotype."
        )
    n = len(frame) - len(distinct)
    message = f"{source}: left out {counted(n, 'repeated row')}."
    return distinct, [notice("duplicate_rows", message, "dropped", n=n)]
