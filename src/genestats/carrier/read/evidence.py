"""Assay evidence: a row per sample and target, and what each target tests for."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from genestats.carrier.data import Evidence
from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import counted, listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Finding, notice
from genestats.io import Role, Table, read_table
from genestats.io.roles import binds, find_column, name_key, optional_role

MEASURES = {"sequence": "vaf", "haplotype": "vaf", "deletion": "log2_ratio"}
LOSS = -0.4
_KINDS = {
    "deletion": r"(?<!in)del|cnv|copy|dosage|loss",
    "haplotype": r"haplo|founder|marker|phase",
    "sequence": r"seq|sn[vp]|indel|small|point|substitution",
}
_UNPHASED = ["none", "unphased", "unknown", "missing", "no_phase", "0", "unresolved"]
_UNPHASED += ["no_call", "ambiguous", "undetermined", "not_phased", "failed"]
_TARGET = ["target", "assay_target", "probe", "probe_id", "locus", "locus_id", "assay_id", "marker"]
_SAMPLE = ["sample", "specimen", "specimen_id", "subject_id", "individual_id", "person_id", "iid"]
_LOT = ["batch", "reagent_lot", "assay_batch", "source_batch", "reagent", "kit", "run"]


def _describes_kinds(column: pd.Series) -> bool:
    return column.str.contains("|".join(_KINDS.values()), case=False).all()


def _numbered_names(column: pd.Series) -> bool:
    return column.is_unique and column.str.replace(r"\d+$", "", regex=True).nunique() == 1


def _names_samples(column: pd.Series) -> bool:
    sizes = column.value_counts()
    return column.dtype.kind == "O" and sizes.min() <= sizes.median() == sizes.max() < len(sizes)


def _names_lots(column: pd.Series) -> bool:
    return pd.Series(column.unique()).str.contains("lot|batch|kit|run", case=False).all()


_optional = partial(optional_role, missing=True)
ROLES = (
    Role("sample_id", "text", _SAMPLE, content=_names_samples),
    Role("target_id", "text", _TARGET),
    Role("lot", "text", _LOT, content=_names_lots, required=False),
    _optional("vaf", "fraction", "allele_fraction variant_allele_fraction alt_fraction"),
    _optional("alt_reads", "count", "alt_count alt_depth"),
    _optional("depth", "number", "dp read_depth total_reads"),
    _optional("log2_ratio", "number", "log2 log2r log2_copy_ratio log_ratio"),
    _optional("split_reads", "count", "split_read_count junction_reads"),
    _optional("segmental_dup_score", "number", "segdup segdup_score paralog_score"),
    _optional("phase_set", "text", "ps phase_block phase_id"),
)
TARGET_ROLES = (
    Role("target_id", "id", _TARGET, content=_numbered_names),
    Role("carrier_class", "text", ["reported_group", "class", "group", "variant_class"]),
    Role("kind", "text", ["type", "target_type"], content=_describes_kinds, required=False),
)


@public
@binds(*ROLES, *TARGET_ROLES[1:])
def read_evidence(
    observations: PathLike | pd.DataFrame | Table,
    targets: PathLike | pd.DataFrame | Table,
    *,
    columns: Mapping[str, str] | None = None,
) -> Evidence:
    """Read a carrier assay's measurements, and the list of its targets.

    Parameters
    ----------
    observations
        A row per ``sample_id`` and ``target_id``, or a row per sample with columns such as
        ``T01_vaf``. Sequence variants and haplotype markers need ``vaf``, or ``alt_reads`` and
        ``depth``; markers also ``phase_set``. Deletions need ``log2_ratio``, and use
        ``split_reads`` and ``segmental_dup_score`` if they are there. ``lot`` is optional.
    targets
        A row per ``target_id``, with its ``carrier_class``. Its ``kind`` is read from words such as
        "deletion" and "founder marker", and otherwise from the measurements.
    columns
        ``{role: name}``, for either table.

    Returns
    -------
    Evidence
        A row per sample and target, and what each target tests for.
    """
    listed, columns = read_table(targets), dict(columns or {})
    own = {role.name: columns.pop(role.name) for role in TARGET_ROLES[1:] if role.name in columns}
    if find_column(listed.frame, columns.get("target_id", "")):
        own["target_id"] = columns["target_id"]
    listed = listed.bind(*TARGET_ROLES, columns=own)
    if not (names := set(listed.frame["target_id"])):
        raise InputError(f"{listed.source} lists no targets.")
    table = _lengthen(read_table(observations), names)
    sample, target, *others = ROLES
    target = replace(target, content=lambda column: column.isin(names).mean() > 0.5)
    if "target_id" in own and not find_column(table.frame, own["target_id"]):
        del columns["target_id"]
    table = table.bind(sample, target, *others, columns=columns)
    frame = table.frame[[role.name for role in ROLES if role.name in table.frame]]
    findings = listed.findings + table.findings
    if not (known := frame["target_id"].isin(names)).all():
        stray = sorted(frame["target_id"][~known].unique())
        message = f"{table.source}: left out {listing(stray)}, which {listed.source} lacks."
        findings += [notice("unlisted_targets", message, "dropped", targets=stray)]
    if absent := sorted(names - set(frame["target_id"])):
        raise InputError(f"{table.source} has no rows for the target {listing(absent)}.")
    frame, repeats = _without_repeats(frame[known], table.source)
    if "vaf" not in frame and {"alt_reads", "depth"} <= set(frame):
        frame = frame.assign(vaf=frame["alt_reads"] / frame["depth"].where(frame["depth"] > 0))
    if "phase_set" in frame:
        unphased = frame["phase_set"].isna() | frame["phase_set"].map(name_key).isin(
            map(name_key, _UNPHASED)
        )
        frame = frame.assign(phase_set=frame["phase_set"].where(~unphased))
    kinds, inferred = _kinds(listed.frame.set_index("target_id").sort_index(), frame)
    for kind in kinds["kind"].unique():
        if (needed := MEASURES[kind]) not in frame:
            raise ColumnError(
                f"{table.source} has no column for '{needed}', which {kind} targets need. "
                f"Name it with --column {needed}=NAME."
            )
    frame = frame.sort_values(["sample_id", "target_id"], ignore_index=True)
    return Evidence(observations=frame, targets=kinds, findings=findings + repeats + inferred)


def _lengthen(table: Table, targets: set[str]) -> Table:
    """Turn columns that are named for a target and a measure into rows."""
    parts: dict[str, dict[str, str]] = {}
    for column in table.frame:
        key = name_key(column)
        for target in sorted(targets, key=len, reverse=True):
            measure = key.removeprefix(name_key(target)).removesuffix(name_key(target))
            if measure not in (key, ""):
                parts.setdefault(target, {})[column] = measure
                break
    if set(parts) != targets:
        return table
    shared = [c for c in table.frame if not any(c in part for part in parts.values())]
    blocks = [
        table.frame[[*shared, *part]].rename(columns=part).assign(target_id=target)
        for target, part in sorted(parts.items())
    ]
    finding = notice("wide_layout", f"{table.source}: read a column per target.", "converted")
    frame = pd.concat(blocks, ignore_index=True)
    return Table(frame=frame, source=table.source, findings=table.findings + [finding])


def _without_repeats(frame: pd.DataFrame, source: str) -> tuple[pd.DataFrame, list[Finding]]:
    keys = ["sample_id", "target_id"]
    if not frame.duplicated(keys).any():
        return frame, []
    distinct = frame.drop_duplicates()
    if (clash := distinct.duplicated(keys)).any():
        sample, target = distinct[keys][clash].iloc[0]
        raise InputError(f"{source} has different rows for '{sample}' at '{target}': keep one.")
    n = len(frame) - len(distinct)
    message = f"{source}: left out {counted(n, 'repeated row')}."
    return distinct, [notice("duplicate_rows", message, "dropped", n=n)]


def _kinds(targets: pd.DataFrame, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[Finding]]:
    """Return each target's class and kind. Phased variants that share a class are a haplotype."""
    words = targets["kind"] if "kind" in targets else pd.Series("", targets.index, dtype=object)
    said = np.select([words.str.contains(p, case=False) for p in _KINDS.values()], list(_KINDS), "")
    seen = frame.reindex(columns=["log2_ratio", "vaf", "phase_set"])
    signs = [seen["log2_ratio"] < LOSS, seen["vaf"] > 0.3, seen["phase_set"].notna()]
    lost, variant, phased = (s.groupby(frame["target_id"]).sum()[targets.index] for s in signs)
    deletion = (said == "deletion") | ((said == "") & (lost > variant))
    shared = (~deletion & (phased > 0)).groupby(targets["carrier_class"]).transform("sum") > 1
    haplotype = (said == "haplotype") | (shared & (words != "sequence"))
    kinds = np.select([deletion, haplotype], ["deletion", "haplotype"], "sequence")
    table = targets[["carrier_class"]].assign(kind=kinds)
    if not len(guessed := table["kind"][kinds != said]):
        return table, []
    text = ", ".join(f"'{target}' as {kind}" for target, kind in guessed.items())
    message = f"Read the target {text}, by the measurements."
    return table, [notice("target_kind_inferred", message, "inferred", kinds=guessed)]
