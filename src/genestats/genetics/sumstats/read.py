"""Reading summary statistics, with the right effect allele and scale."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import counted, listing
from genestats.core.errors import ColumnError, FileFormatError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics.chromosomes import PLINK_CODES, chromosome_names, human_codes
from genestats.genetics.regions import Region, parse_region
from genestats.genetics.sumstats.columns import (
    ROLES,
    bind_columns,
    find_columns,
    other_columns,
    own_copy,
    recognise,
    release,
)
from genestats.genetics.sumstats.data import FORMAT_VERSION, SummaryStats, adopt_sumstats
from genestats.genetics.sumstats.dialects import GENERIC, OWN, SUMSTATS_ROLES, Dialect
from genestats.genetics.sumstats.effects import convert_htp, fill_effects
from genestats.genetics.sumstats.files import (
    SAMPLE_ROWS,
    RowChoice,
    no_positions,
    read_metadata,
    read_rows,
)
from genestats.genetics.sumstats.gwas_vcf import read_gwas_vcf
from genestats.genetics.vcf.file import is_vcf, open_vcf
from genestats.io import Table, read_table
from genestats.io.columns import as_objects
from genestats.io.roles import binds, name_key
from genestats.io.table import cells_of
from genestats.io.text import existing_file

Statistics: TypeAlias = SummaryStats | pd.DataFrame | Table | PathLike

_ADDITIVE = re.compile(r"ADD(-WGR.*|-CONDTL)?", re.IGNORECASE)
_ALLELES = ("other_allele", "effect_allele")
_TWO_FACED = {"a1", "a2", "allele1", "allele2", "allele0", "ref", "alt", "refallele", "altallele"}


@public
@binds(*SUMSTATS_ROLES)
def read_sumstats(
    source: PathLike | pd.DataFrame | Table,
    *,
    region: str | None = None,
    variants: Collection[str] | None = None,
    dialect: str | None = None,
    columns: Mapping[str, str] | None = None,
    scale: str | None = None,
    build: str | None = None,
    human: bool | None = None,
) -> SummaryStats:
    """Read summary statistics, recognising the program that wrote them by its whole header.

    Odds and hazard ratios become logarithms, alleles become upper case, and an rsid is preferred
    to other ids. Columns without a role are kept.

    Parameters
    ----------
    source
        A file or a table. A GWAS-VCF gives a trait for each of its sample columns.
    region, variants
        Keep only a region such as "19:8100000-8300000", or only these ids. A region is read
        through a ``.tbi`` or ``.csi`` index, or Parquet's row groups. Any other file is streamed,
        and need not be sorted.
    dialect
        "genestats", "gwas_ssf", "gwas_catalog_legacy", "finngen", "plink1", "plink1_assoc",
        "plink2", "regenie" (also UKB-PPP), "regenie_htp", "bolt_lmm", "saige", "gemma", "fastgwa",
        "mtag", "metal", "metal_samplesize", "decode", "cojo", "merlin",
        "twosamplemr_exposure", "twosamplemr_outcome" or "generic". The last binds columns by
        name, and never takes ``A1``, ``Allele1`` or ``ALT`` for the effect allele unasked.
    columns
        ``{role: name}``, for the columns of `SummaryStats`, ``odds_ratio``, ``hazard_ratio``
        and ``z``.
    scale, build
        What beta is, such as "log odds", and the genome build, where the file does not say.
    human
        Whether chromosomes past 22 are X, Y and MT, by the dialect's own table. By default they
        are, unless the file has numbers that the table lacks, or both 23 and X.

    Returns
    -------
    SummaryStats
        A row per variant and trait, under the library's column names.

    Examples
    --------
    >>> table = pd.DataFrame({"SNP": ["rs1"], "EA": "a", "NEA": "g", "OR": 2.0, "SE": 0.1})
    >>> stats = read_sumstats(table)
    >>> stats.scale, stats.table["effect_allele"].item(), round(stats.table["beta"].item(), 3)
    ('log odds', 'A', 0.693)
    """
    span = None if region is None else parse_region(region)
    ids = None if variants is None else {str(variant) for variant in variants}

    def columns_of(sample: Table) -> dict[str, list[str]]:
        found = recognise(list(sample.frame), dialect, sample.source)
        return find_columns(sample, found, columns or {})[0]

    choice, declared, zero_based = RowChoice(span, ids, columns_of), None, False
    if isinstance(source, pd.DataFrame | Table):
        table = sample = own_copy(read_table(source))
    elif is_vcf(path := existing_file(source)):
        file = open_vcf(path)
        table = sample = read_gwas_vcf(file, span, ids)
        declared = file.build()
    else:
        (table, sample), (declared, zero_based) = read_rows(path, choice), read_metadata(path)
    if table.frame.empty and (span or ids is not None):
        raise _no_rows(table.source, span, ids)
    found, findings = recognise(list(table.frame), dialect, table.source), list(table.findings)
    if found is OWN:
        frame, own_scale, own_build = _read_own(table)
    else:
        frame, own_scale, own_build = _read_dialect(table, sample, found, columns or {}, findings)
        if zero_based and "position_bp" in frame:
            frame["position_bp"] += 1
            message = f"{table.source}: its metadata say 0-based, so added 1 to each position."
            findings.append(notice("zero_based", message, "converted"))
    codes = _name_chromosomes(frame, found, choice.seen, human)
    if found is not OWN:
        _fill_ids(frame, ids)
        frame = _usable_rows(frame, table.source, findings)
    if span is not None:
        if not {"chrom", "position_bp"} <= set(frame):
            raise no_positions(table.source)
        frame = frame[span.holds(frame, codes)].copy()
    if ids is not None:
        frame = frame[frame["variant_id"].isin(ids)].copy()
    if frame.empty and (found is not OWN or span or ids is not None):
        raise _no_rows(table.source, span, ids)
    build = build or declared or own_build
    return adopt_sumstats(frame, scale=scale or own_scale, build=build, findings=Findings(findings))


def as_sumstats(source: Statistics, name: str, trait: str | None = None) -> SummaryStats:
    """Return one trait's statistics from a container, a table or a file."""
    if not isinstance(source, SummaryStats | pd.DataFrame | Table | str | Path):
        kind = type(source).__name__
        raise InputError(f"{name} must be SummaryStats, a DataFrame or a path, not {kind}.")
    stats = source if isinstance(source, SummaryStats) else read_sumstats(source)
    return stats.one_trait(trait, name)


def _read_own(table: Table) -> tuple[pd.DataFrame, str, str | None]:
    """Return the rows, the scale and the build of a file that `SummaryStats.write` wrote."""
    about = ["scale", "build", "genestats_sumstats"]
    if absent := [name for name in (*about, "variant_id", "beta", "se") if name not in table.frame]:
        raise ColumnError(f"{table.source} has lost its columns {listing(absent)}.")
    version = table.numbers("genestats_sumstats").max()
    if version > FORMAT_VERSION:
        raise FileFormatError(
            f"{table.source} is in version {version:g} of the summary-statistics format, and this "
            f"release reads up to version {FORMAT_VERSION}: upgrade genestats."
        )
    scale, build = ("".join(cells_of(table, name)[:1].to_pylist()) for name in about[:2])
    for name in about:
        del table.frame[name]
    values = {}
    for name in sorted(OWN.columns.keys() & set(table.frame), key=lambda n: n == "variant_id"):
        if ROLES[name].kind == "text":
            cells = cells_of(table, name)
            objects = as_objects(cells, pc.equal(cells, ""))
            values[name] = pd.Series(objects, table.frame.index, object, copy=False)
        else:
            values[name] = table.numbers(name)
        release(table, name)
    values |= other_columns(table)
    frame = pd.DataFrame(values, copy=False)
    _make_whole(frame, "position_bp", "n")
    return frame, scale, build or None


def _read_dialect(
    table: Table,
    sample: Table,
    dialect: Dialect,
    chosen: Mapping[str, str],
    findings: list[Finding],
) -> tuple[pd.DataFrame, str, str | None]:
    """Return the rows under the library's names, with the scale and build that they show."""
    source, header = table.source, list(table.frame)
    candidates, inferred = find_columns(sample, dialect, chosen)
    findings += inferred
    unclear = [name for name in header if name_key(name) in _TWO_FACED]
    if "effect_allele" not in candidates and unclear:
        raise ColumnError(
            f"{source} is in no known dialect, and programs disagree on which of "
            f"{listing(unclear)} is the effect allele. Say so with --column effect_allele=NAME "
            "--column other_allele=NAME, or with columns=."
        )
    if "variant_id" not in candidates and not {"chrom", "position_bp"} <= set(candidates):
        raise ColumnError(
            f"{source} has no variant ids, nor chromosomes and positions, among "
            f"{listing(header, 15)}. Name them with --column variant_id=NAME, or columns=."
        )
    frame = bind_columns(table, candidates, findings)
    if "other_allele" not in frame and {"ref", "alt", "effect_allele"} <= set(frame):
        ref, alt = (_by_label(frame[name], str.upper) for name in ("ref", "alt"))
        frame["other_allele"] = alt.where(frame["effect_allele"] == ref, ref)
    if "variant_id" not in frame:
        frame["variant_id"] = pd.Series(np.nan, frame.index, object)
    scale = convert_htp(frame, source, findings) if dialect.name == "regenie_htp" else ""
    scale = fill_effects(frame, source, findings) or scale
    scale = scale or ("log odds" if dialect.is_binary(header) else "")
    if "n" not in frame and {"n_cases", "n_controls"} <= set(candidates):
        frame["n"] = frame["n_cases"] + frame["n_controls"]
    if "test" in candidates:
        additive = _by_label(frame["test"], _ADDITIVE.fullmatch).notna()
        frame = _without(
            frame, ~additive, "other_tests", "of tests other than ADD", source, findings
        )
    if dialect is not GENERIC:
        counted_in = candidates.get("effect_allele", ["no column"])[0]
        message = f"{source}: read as {dialect.name}, with the effect allele in {counted_in}."
        findings.append(notice("dialect", message, "inferred", dialect=dialect.name))
    first = frame["variant_id"].iloc[:SAMPLE_ROWS]
    from_ukb_ppp = len(first) and all(str(name).endswith(":imp:v1") for name in first)
    return frame, scale, "GRCh38" if from_ukb_ppp else dialect.build


def _name_chromosomes(
    frame: pd.DataFrame, dialect: Dialect, seen: set[str], human: bool | None
) -> Mapping[str, str]:
    """Name the chromosomes as the dialect does, and return the codes by which regions are read."""
    if "chrom" not in frame or human is False:
        return {}
    seen = seen | set(chromosome_names(frame["chrom"].unique()))
    codes = dialect.chromosome_codes or PLINK_CODES
    codes = codes if human else human_codes(seen, codes)
    renamed = codes if human or dialect.chromosome_codes else {}
    frame["chrom"] = pd.Series(chromosome_names(frame["chrom"], codes=renamed), frame.index, object)
    return codes


def _fill_ids(frame: pd.DataFrame, wanted: Collection[str] | None) -> None:
    """Name a variant without an id by its place, and one with several by the wanted or first."""
    ids = frame["variant_id"].to_numpy(object, copy=True)
    if {"chrom", "position_bp"} <= set(frame) and (unnamed := pd.isna(ids)).any():
        unnamed &= frame["chrom"].notna().to_numpy() & frame["position_bp"].notna().to_numpy()
        alleles = [frame.loc[unnamed, n].fillna("N") for n in _ALLELES if n in frame]
        places = zip(
            frame.loc[unnamed, "chrom"], frame.loc[unnamed, "position_bp"], *alleles, strict=True
        )
        ids[unnamed] = [f"{c}:{at:.0f}:{':'.join(sorted(a))}".rstrip(":") for c, at, *a in places]
    several = pc.match_substring(pa.array(ids, pa.string(), from_pandas=True), ",rs")
    if listed := [at for at in pc.indices_nonzero(several).to_pylist() if ids[at][:2] == "rs"]:
        others = np.full(len(ids), np.nan, object)
        for at in listed:
            first, *rest = sorted(ids[at].split(","), key=lambda name: name not in (wanted or ()))
            ids[at], others[at] = first, ",".join(rest)
        frame["other_ids"] = pd.Series(others, frame.index, object)
    frame["variant_id"] = pd.Series(ids, frame.index, object, copy=False)


def _usable_rows(frame: pd.DataFrame, source: str, findings: list[Finding]) -> pd.DataFrame:
    unnamed = frame["variant_id"].isna()
    frame = _without(frame, unnamed, "no_variant", "with no id and no position", source, findings)
    _make_whole(frame, "position_bp")
    return frame


def _without(
    frame: pd.DataFrame, bad: pd.Series, code: str, what: str, source: str, findings: list[Finding]
) -> pd.DataFrame:
    if not bad.any():
        return frame
    message = f"{source}: left out {counted(bad.sum(), 'row')} {what}."
    findings.append(notice(code, message, "dropped", n=bad.sum()))
    return pd.DataFrame({name: frame.pop(name)[~bad] for name in list(frame)}, copy=False)


def _make_whole(frame: pd.DataFrame, *names: str) -> None:
    for name in set(names) & set(frame):
        values = frame[name].to_numpy(float, na_value=np.nan)
        if ((np.abs(values) < 1e15) & (values == np.rint(values))).all():
            frame[name] = values.astype(np.int64)


def _by_label(cells: pd.Series, function: Callable[[str], Any]) -> pd.Series:
    """Apply a function once to each distinct label."""
    at, labels = pd.factorize(cells)
    return pd.Series(np.array([*map(function, labels), None], object)[at], cells.index, object)


def _no_rows(source: str, span: Region | None, ids: set[str] | None) -> InputError:
    if span is not None:
        return InputError(f"{source} has no variants in {span}: check the region and its build.")
    if ids is not None:
        return InputError(f"{source} has none of the variants {listing(sorted(ids), 3)}.")
    return FileFormatError(f"{source} has a header but no usable rows.")
