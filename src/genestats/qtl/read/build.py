"""Building a cross from tables and arrays: joining, sorting and checking them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import is_unlabelled
from genestats.core.arguments import public
from genestats.core.checks import as_floats, as_positive, check_choice, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics.chromosomes import (
    CHROM,
    chromosome_name,
    chromosome_names,
    chromosome_order,
)
from genestats.io import Role, Table, read_table
from genestats.io.roles import binds, name_key
from genestats.qtl.data import Cross
from genestats.qtl.hmm.designs import Design, flip_calls, get_design
from genestats.qtl.hmm.emissions import MISSING
from genestats.qtl.hmm.model import loglik, make_models
from genestats.qtl.read import individuals
from genestats.qtl.read.calls import encode
from genestats.qtl.read.tables import by_individual, by_marker, load

MAP_ROLES = (
    Role(
        "marker_id",
        "id",
        ["marker", "snp", "snp_id", "id", "name", "locus", "variant_id", "rsid", "column_1"],
        content=lambda column: column.dtype.kind == "O" and column.is_unique,
    ),
    replace(CHROM, missing=True),
    Role(
        "position_cm",
        "number",
        ["pos_cm", "cm", "pos", "position", "genetic_position", "map_position", "gpos"],
        content=lambda column: column.max() < _LONGEST_CM and (column % 1 > 0).any(),
        missing=True,
    ),
)
_PHYSICAL = {
    "positionbp": 1,
    "posbp": 1,
    "bp": 1,
    "positionmb": 1e6,
    "posmb": 1e6,
    "mb": 1e6,
    "mbp": 1e6,
}
_LONGEST_CM = 2_000
_SHORTEST_CM = 10
_MORGAN_LOD = 10


@public
@binds(*MAP_ROLES)
def make_cross(
    genotypes: Any,
    markers: Any,
    *,
    design: str,
    founders: Any = None,
    phenotypes: Any = None,
    covariates: Any = None,
    sex: Any = None,
    cross_info: Any = None,
    switch_rate: float | None = None,
    codes: Mapping[Any, str] | None = None,
    x_chrom: str | None = "X",
    map_unit: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Cross:
    """Build a cross from files, DataFrames or arrays, joined by id and sorted by position.

    Parameters
    ----------
    genotypes, founders
        Calls with markers in the rows or the columns, or long with a row per call. A plain array
        is individuals by markers, in the order of `markers`. An ``.npz`` file, or a dict of
        arrays, may hold the ids beside the matrix. Two-founder designs need no `founders`: their
        calls then name the parent, A or B.
    markers
        The map: a table with the roles marker_id, chrom and position_cm. A column position_bp,
        or Mb, is the physical map.
    design
        Any of R/qtl2's, such as "f2", "risib", "do" or "genail8", or "general". The guide lists
        them, with the cross information that each needs.
    phenotypes, covariates
        A row per individual. The ids are the index, or any column that holds them.
    sex, cross_info
        By individual, or the names of covariates. Sex is f, m, female or male. Cross information
        is a direction (0 or 1), a funnel order (founders numbered from 1), or a generation.
    switch_rate
        For "general" only: over d cM the founder changes with chance ``1 - exp(-switch_rate * d)``.
    codes
        What each call means: "AA", "AB", "BB", "missing", and in an F2 "not AA" or "not BB". By
        default A, H, B and 0, 1, 2 are understood, with -1 or -9 for missing; in inbred lines
        without a 2, the calls 0 and 1 are the two homozygotes.
    x_chrom
        The X chromosome, if the map has it; None to treat every chromosome as an autosome.
    map_unit
        "cM" or "M". By default positions are in cM, and a map that cannot be is refused.
    columns
        ``{role: name}`` for the map, where a column cannot be inferred.

    Returns
    -------
    Cross
        The calls, map and traits, in one order.

    Examples
    --------
    >>> markers = pd.DataFrame({"marker": ["b", "a"], "chr": 1, "pos": [12.0, 0.0]})
    >>> calls = pd.DataFrame({"id": ["x", "y"], "a": ["A", "H"], "b": ["B", "-"]})
    >>> make_cross(calls, markers, design="f2").genotypes.to_numpy().tolist()
    [[0, 2], [1, -1]]
    """
    plan = get_design(design)
    check_choice(map_unit, (None, "cM", "M"), "map_unit")
    if (design == "general") == (switch_rate is None):
        raise InputError("switch_rate, per cM, goes with the design 'general', and with no other.")
    if switch_rate is not None:
        switch_rate = float(as_positive(switch_rate, "switch_rate", ndim=0))
    findings: list[Finding] = []
    table = _read_map(markers, columns, findings)

    mapped, cells = (
        table.index,
        by_marker(load(genotypes, findings), table.index, "genotypes", findings),
    )
    table = _shared_map(table, cells.index, map_unit, findings)

    def read_calls(cells: pd.DataFrame, name: str, inbred: bool) -> pd.DataFrame:
        cells = cells.loc[table.index[table.index.isin(cells.index)]]
        calls = encode(cells, codes, name, findings, inbred=inbred)
        if calls.empty:
            raise InputError(f"{name} holds no calls.")
        if calls.to_numpy().max() > 2 and (design not in ("f2", "ail") or name == "founders"):
            raise InputError(
                f"{name} has dominant calls, which only the designs 'f2' and 'ail' take."
            )
        return calls

    calls, parents = read_calls(cells, "genotypes", plan.inbred), None
    if founders is not None:
        cells = by_marker(load(founders, findings), mapped, "founders", findings)
        parents = read_calls(cells, "founders", True)
    calls, parents = _with_founders(calls, parents, design, plan, findings)
    ids = calls.columns.rename("id")
    x_chrom = None if x_chrom is None else chromosome_name(x_chrom)
    if not (table["chrom"] == x_chrom).any():
        x_chrom = None
    elif plan.x is None:
        raise InputError(
            f"The design '{design}' has no model of the X chromosome: leave '{x_chrom}' out, or "
            "pass x_chrom=None to treat it as an autosome."
        )

    def join(source: Any, name: str) -> pd.DataFrame:
        if source is None:
            return pd.DataFrame(index=ids)
        return by_individual(load(source, findings), ids, name, findings)

    traits, others = join(phenotypes, "phenotypes"), join(covariates, "covariates")

    def look_up(source: Any, name: str) -> pd.DataFrame | None:
        names = [source] if isinstance(source, str) else source
        for frame in (others, traits):
            if isinstance(names, list) and all(isinstance(n, str) and n in frame for n in names):
                return frame[names]
        return None if source is None else join(source, name)

    on_x = x_chrom is not None
    cross = Cross(
        design=design,
        genotypes=pd.DataFrame(np.ascontiguousarray(calls).T, ids, table.index, copy=False),
        founders=parents.T.rename_axis(index="founder", columns="marker_id"),
        markers=table,
        phenotypes=traits,
        covariates=others,
        is_male=individuals.males(look_up(sex, "sex"), ids, on_x and not plan.inbred, findings),
        cross_info=individuals.cross_info(
            look_up(cross_info, "cross_info"), ids, design, on_x, findings
        ),
        x_chrom=x_chrom,
        switch_rate=switch_rate,
    )
    if map_unit is None:
        _refuse_morgans(cross)
    return replace(cross, findings=Findings(findings + individuals.impossible_calls(cross)))


def _read_map(source: Any, columns: Mapping[str, str] | None, findings: list[Finding]) -> Any:
    if isinstance(source, pd.DataFrame):
        text_index = not is_unlabelled(source.index) and source.index.dtype.kind == "O"
        source = source.rename_axis("marker") if text_index and not source.index.name else source
    elif not isinstance(source, str | Table) and not hasattr(source, "__fspath__"):
        raise InputError(
            "markers must be a table or a file, with each marker's chrom and position."
        )
    bound = read_table(source).bind(*MAP_ROLES, columns=columns)
    findings += [f for f in bound.findings if f.evidence.get("basis") != "synonym"]
    frame = bound.frame.set_index(pd.Index(bound.frame["marker_id"], dtype=object))
    frame = frame.assign(chrom=pd.Series(chromosome_names(frame["chrom"]), frame.index, object))
    if physical := [name for name in frame if name_key(name) in _PHYSICAL]:
        place = as_floats(frame[physical[0]], f"The map's '{physical[0]}'", allow_nan=True)
        frame["position_bp"] = (place * _PHYSICAL[name_key(physical[0])]).round()
    return frame[[name for name in ("chrom", "position_cm", "position_bp") if name in frame]]


def _shared_map(
    table: pd.DataFrame, typed: pd.Index, unit: str | None, findings: list[Finding]
) -> pd.DataFrame:
    """Return the genotyped markers in map order; markers at one position keep their order."""
    table = table.dropna(subset=["chrom", "position_cm"])
    if len(lost := typed[~typed.isin(table.index)]):
        message = f"{len(lost):,} of {len(typed):,} genotyped markers are missing from the map: "
        message += f"{listing(lost)}."
        if len(lost) > len(typed) / 2:
            raise InputError(f"{message} Use the map of this array, with the same marker names.")
        evidence: dict[str, Any] = {"n": len(lost), "markers": lost[:100]}
        message += " They are left out."
        findings.append(notice("markers_not_on_map", message, "dropped", doubtful=True, **evidence))
    if n := len(table) - len(typed) + len(lost):
        message = f"Left out {counted(n, 'marker')} of the map without genotypes."
        findings.append(notice("markers_not_genotyped", message, "dropped", n=n))
    table = table[table.index.isin(typed)]
    if unit == "M":
        table = table.assign(position_cm=table["position_cm"] * 100)
    elif unit is None and (far := table["position_cm"].abs().max()) > _LONGEST_CM:
        raise InputError(
            f"The map runs to {far:,.0f}, which is too far for cM: these look like base pairs or "
            "kilobases. Convert them to cM, or pass map_unit='cM' if they are right."
        )
    rank = {name: at for at, name in enumerate(sorted(set(table["chrom"]), key=chromosome_order))}
    return table.iloc[np.lexsort([table["position_cm"], table["chrom"].map(rank)])]


def _with_founders(
    calls: pd.DataFrame,
    parents: pd.DataFrame | None,
    design: str,
    plan: Design,
    findings: list[Finding],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Line the founders up with the calls. In a two-founder design, calls then name the parent."""
    two_way = plan.n_founders == 2 and plan.info != "frequencies"
    by_origin = pd.DataFrame(
        np.tile(np.array([0, 2], np.int8), (len(calls), 1)), calls.index, ["A", "B"]
    )
    if parents is None:
        if two_way:
            return calls, by_origin
        raise InputError(f"The design '{design}' needs the founders' genotypes.")
    if parents.shape[1] != (plan.n_founders or max(parents.shape[1], 2)):
        raise InputError(
            f"The design '{design}' has {plan.n_founders or 'at least 2'} founders, but there are "
            f"genotypes of {parents.shape[1]}: {listing(parents.columns, 20)}."
        )
    if n := int((~calls.index.isin(parents.index)).sum()):
        message = f"The founders have no calls at {counted(n, 'marker')}, which so say nothing."
        findings.append(notice("founders_not_typed", message, doubtful=n > len(calls) / 2, n=n))
    parents = parents.reindex(calls.index, fill_value=MISSING).astype(np.int8)
    alleles = parents.to_numpy()
    informative = (alleles == 0).any(axis=1) & (alleles == 2).any(axis=1)
    if not informative.any():
        raise InputError("No marker differs between the founders: check their calls and codes.")
    if n := int((~informative).sum()):
        message = f"The founders do not differ at {counted(n, 'marker')}, kept as positions only."
        findings.append(notice("uninformative_markers", message, n=n))
    if not two_way:
        return calls, parents
    values = calls.to_numpy()
    values = np.where(alleles[:, :1] == 2, flip_calls("f2", values), values)
    values[~informative] = MISSING
    return pd.DataFrame(values, calls.index, calls.columns), by_origin.set_axis(
        parents.columns, axis=1
    )


def _refuse_morgans(cross: Cross) -> None:
    """Raise if the map is very short, and the calls recombine as on one 100 times as long."""
    places = cross.markers.groupby("chrom")["position_cm"]
    if (longest := (places.max() - places.min()).max()) >= _SHORTEST_CM:
        return
    stretched = cross.markers.assign(position_cm=cross.markers["position_cm"] * 100)
    fits = [
        loglik(list(make_models(candidate, 0.01, "haldane")[0].values())).sum()
        for candidate in (cross, replace(cross, markers=stretched))
    ]
    if (lod := (fits[1] - fits[0]) / np.log(10)) > _MORGAN_LOD:
        raise InputError(
            f"The longest chromosome spans {longest:.3g}, and the genotypes fit a map 100 times as "
            f"long better (LOD {lod:.0f}): these look like Morgans. Multiply them by 100 or pass "
            "map_unit='M'; pass map_unit='cM' if they are right."
        )
