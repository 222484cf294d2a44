"""Reading summary statistics, with the right effect allele and scale."""

import re
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import check_choice, counted, listing, reject
from genestats.core.errors import ColumnError, FileFormatError, InputError
from genestats.core.extras import require
from genestats.core.findings import Finding, notice
from genestats.genetics.chromosomes import chromosome_name, chromosome_names
from genestats.genetics.genotypes.read import Region, parse_region
from genestats.genetics.sumstats import streaming
from genestats.genetics.sumstats.checks import (
    PvalueMismatch,
    find_pvalue_mismatch,
    repair_pvalue_mismatch,
)
from genestats.genetics.sumstats.data import (
    FORMAT_VERSION,
    SummaryStats,
    neg_log10_from_z,
    z_from_neg_log10,
)
from genestats.genetics.sumstats.dialects import (
    DIALECTS,
    EXTRA_ROLES,
    GENERIC,
    OWN,
    SUMSTATS_ROLES,
    Dialect,
    matching_dialects,
)
from genestats.genetics.sumstats.gwas_vcf import read_gwas_vcf, vcf_build, vcf_header
from genestats.io import Table, read_table
from genestats.io.roles import binds, match_roles, name_key
from genestats.io.text import existing_file, open_bytes, open_text, read_text

__all__ = ["PvalueMismatch", "find_pvalue_mismatch", "read_sumstats", "repair_pvalue_mismatch"]

Statistics: TypeAlias = SummaryStats | pd.DataFrame | Table | PathLike

_ROLES = {role.name: role for role in (*SUMSTATS_ROLES, *EXTRA_ROLES)}
_STREAM_FROM_BYTES = 1 << 18
_TWO_FACED = {"a1", "a2", "allele1", "allele2", "allele0", "ref", "alt", "refallele", "altallele"}
_RATIOS = {"odds_ratio": "log odds", "hazard_ratio": "log hazard"}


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
) -> SummaryStats:
    """Read summary statistics, recognising the program that wrote them by its whole header.

    Odds and hazard ratios become logarithms, alleles become upper case, and an rsid is preferred
    to other ids. Columns without a role are kept.

    Parameters
    ----------
    source
        A file or a table. A GWAS-VCF gives a trait for each of its sample columns.
    region, variants
        Keep only a region such as "19:8100000-8300000", or only these ids. A large file is then
        streamed, and need not be sorted.
    dialect
        "genestats", "gwas_ssf", "gwas_catalog_legacy", "finngen", "plink2", "regenie" (also
        UKB-PPP), "bolt_lmm", "saige", "metal", "metal_samplesize", "decode", "cojo", "merlin",
        "twosamplemr_exposure", "twosamplemr_outcome" or "generic". The last binds columns by
        name, and never takes ``A1``, ``Allele1`` or ``ALT`` for the effect allele unasked.
    columns
        ``{role: name}``, for the columns of `SummaryStats`, ``odds_ratio``, ``hazard_ratio``
        and ``z``.
    scale, build
        What beta is, such as "log odds", and the genome build, where the file does not say.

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
    columns = columns or {}
    if isinstance(source, pd.DataFrame | Table):
        table = read_table(source)
    elif header := vcf_header(existing_file(source)):
        table, build = read_gwas_vcf(existing_file(source), span, ids), build or vcf_build(header)
    else:
        table = _read_file(existing_file(source), span, ids, dialect, columns)
        build = build or _declared_build(existing_file(source))
    found = _recognise(list(table.frame), dialect, table.source)
    stats = _read_own(table) if found is OWN else _read_dialect(table, found, columns)
    rows = stats.table
    if span is not None:
        if not {"chrom", "position_bp"} <= set(rows):
            raise _no_positions(table.source)
        here = chromosome_names(rows["chrom"], human=True) == chromosome_name(span[0], human=True)
        rows = rows[here & rows["position_bp"].between(span[1], span[2])]
    if ids is not None:
        rows = rows[rows["variant_id"].isin(ids)]
    if rows.empty and (found is not OWN or len(stats)):
        raise _no_rows(table.source, span, ids)
    return replace(stats, table=rows, scale=scale or stats.scale, build=build or stats.build)


def as_sumstats(source: Statistics, name: str, trait: str | None = None) -> SummaryStats:
    """Return one trait's statistics from a container, a table or a file."""
    if not isinstance(source, SummaryStats | pd.DataFrame | Table | str | Path):
        kind = type(source).__name__
        raise InputError(f"{name} must be SummaryStats, a DataFrame or a path, not {kind}.")
    stats = source if isinstance(source, SummaryStats) else read_sumstats(source)
    return stats.one_trait(trait, name)


def _read_file(
    path: Path,
    span: Region | None,
    ids: set[str] | None,
    dialect: str | None,
    columns: Mapping[str, str],
) -> Table:
    with open_bytes(path) as handle:
        magic = handle.read(4)
    if magic == b"PAR1":
        arrow = require("pyarrow", f"Reading {path}")
        try:
            return replace(read_table(pd.read_parquet(path)), source=path.name)
        except (arrow.ArrowException, OSError) as error:
            raise FileFormatError(f"{path} is damaged ({error}): save it again.") from None
    whole = (span is None and ids is None) or path.stat().st_size < _STREAM_FROM_BYTES
    if whole or magic == b"PK\x03\x04":
        return read_table(path)
    with open_text(path) as text, tempfile.TemporaryDirectory() as folder:
        stream = streaming.LineStream(text, path.name)
        sample = pd.DataFrame(stream.sample, columns=stream.names, dtype=object)
        found = _recognise(stream.names, dialect, path.name)
        roles = _candidates(_with_numbers(sample), found, columns, path.name)[0]
        at = {role: [stream.names.index(name) for name in names] for role, names in roles.items()}
        if span is not None:
            if not {"chrom", "position_bp"} <= set(at):
                raise _no_positions(path.name)
            used = [at["chrom"][0], at["position_bp"][0]]
            wanted = streaming.in_region(span, *used)
        elif used := at.get("variant_id", []):
            wanted = streaming.among(ids or (), used)
        else:
            raise ColumnError(f"{path.name} has no column of variant ids: ask for a region.")
        part = Path(folder, path.name)
        with part.open("w", encoding="utf-8") as out:
            out.write(stream.header)
            start = out.tell()
            out.writelines(stream.select(wanted, max(used)))
            if out.tell() == start:
                raise _no_rows(path.name, span, ids)
        return read_table(part)


def _with_numbers(sample: pd.DataFrame) -> pd.DataFrame:
    numbers = sample.apply(pd.to_numeric, errors="coerce")
    return sample.assign(**{name: numbers[name] for name in sample if numbers[name].notna().any()})


def _recognise(header: list[str], name: str | None, source: str) -> Dialect:
    matches = matching_dialects(header)
    if name is None:
        if [match.name[:11] for match in matches] == ["twosamplemr"] * 2:
            raise ColumnError(
                f"{source} holds both an exposure and an outcome: pass "
                "dialect='twosamplemr_exposure' or dialect='twosamplemr_outcome'."
            )
        return matches[0] if matches else GENERIC
    known = {dialect.name: dialect for dialect in (*DIALECTS, GENERIC)}
    dialect = known[check_choice(name, known, "dialect")]
    if dialect is not GENERIC and dialect not in matches:
        needed = listing(dialect.marks.split(), 10)
        raise ColumnError(f"{source} is not in the dialect '{name}', which has {needed}.")
    return dialect


def _candidates(
    frame: pd.DataFrame, dialect: Dialect, chosen: Mapping[str, str], source: str
) -> tuple[dict[str, list[str]], list[Finding]]:
    """Return the columns that may fill each role, best first."""
    for role in chosen:
        check_choice(role, _ROLES, "A role of summary statistics")
    roles = [_ROLES[role] for role in chosen]
    if dialect is GENERIC:
        roles += [role for role in SUMSTATS_ROLES if role.name not in chosen]
        roles += [_ROLES["trait"]] * ("trait" in frame and "trait" not in chosen)
    bound, findings = match_roles(frame, roles, chosen, source)
    known = {
        r: [c for c in cs if c not in bound.values()] for r, cs in dialect.roles(frame).items()
    }
    found = known | {role: [column] for role, column in bound.items()}
    return {role: names for role, names in found.items() if names}, findings


def _bind(table: Table, candidates: Mapping[str, list[str]]) -> pd.DataFrame:
    """Return checked values by role, with the unused columns after them."""
    values: dict[str, pd.Series] = {}
    for name, columns in candidates.items():
        for column in columns:
            role = replace(_ROLES[name], name=column, required=True)
            one = replace(table, frame=table.frame[[column]])
            if name.endswith("_allele"):  # "-" is an allele, not a blank
                cells = one.text(column).str.upper()
                cells = cells.where(~cells.isin(["", ".", "NA", "#NA", "NAN"]))
            elif name == "neg_log10_pvalue":
                cells = one.numbers(column).astype(float).abs()
            else:
                bound = one.bind(role).frame
                cells = bound[column]
                if name == "pvalue":
                    values["_height"] = bound[f"neg_log10_{column}"]
            values[name] = (
                values[name].where(values[name].notna(), cells) if name in values else cells
            )
    used = {columns[0] for columns in candidates.values()}
    rest = table.frame[[column for column in table.frame if column not in used]]
    rest = rest.rename(columns=lambda name: f"{name}_unused" if name in _ROLES else name)
    return pd.concat([pd.DataFrame(values, index=table.frame.index), rest], axis=1)


def _read_own(table: Table) -> SummaryStats:
    about = ["scale", "build", "genestats_sumstats"]
    if absent := [name for name in (*about, "variant_id", "beta", "se") if name not in table.frame]:
        raise ColumnError(f"{table.source} has lost its columns {listing(absent)}.")
    version = table.numbers("genestats_sumstats").max()
    if version > FORMAT_VERSION:
        raise FileFormatError(
            f"{table.source} is in version {version:g} of the summary-statistics format, and this "
            f"release reads up to version {FORMAT_VERSION}: upgrade genestats."
        )
    frame = table.frame.drop(columns=about)
    for name in OWN.columns.keys() & set(frame):
        text = _ROLES[name].kind == "text"
        frame[name] = table.text(name).where(lambda c: c != "") if text else table.numbers(name)
    scale, build = (next(iter(table.text(name)), "") for name in about[:2])
    return SummaryStats(table=frame, scale=scale, build=build or None, findings=table.findings)


def _read_dialect(table: Table, dialect: Dialect, chosen: Mapping[str, str]) -> SummaryStats:
    source, header = table.source, list(table.frame)
    candidates, findings = _candidates(table.frame, dialect, chosen, source)
    unclear = [name for name in header if name_key(name) in _TWO_FACED]
    if "effect_allele" not in candidates and unclear:
        raise ColumnError(
            f"{source} is in no known dialect, and programs disagree on which of "
            f"{listing(unclear)} is the effect allele. Say so with --column effect_allele=NAME "
            "--column other_allele=NAME, or with columns=."
        )
    frame = _bind(table, candidates)
    if "chrom" in frame:
        frame["chrom"] = chromosome_names(frame["chrom"], human=dialect.codes_x_as_23)
    _fill_alleles_and_ids(frame, source)
    _fill_pvalues(frame)
    scale = _fill_effects(frame, source, findings)
    scale = scale or ("log odds" if dialect.is_binary(header) else "")
    if "n" not in frame and {"n_cases", "n_controls"} <= set(candidates):
        frame["n"] = frame["n_cases"] + frame["n_controls"]
    unusable = {"no_variant": ("with no id and no position", frame["variant_id"].isna())}
    if "test" in candidates:
        additive = frame["test"].str.upper().str.fullmatch(r"ADD(-WGR.*|-CONDTL)?", na=False)
        unusable["other_tests"] = ("of tests other than ADD", ~additive.astype(bool))
    for code, (what, bad) in unusable.items():
        if bad.any():
            message = f"{source}: left out {counted(bad.sum(), 'row')} {what}."
            findings.append(notice(code, message, "dropped", n=bad.sum()))
    frame = frame[~np.any([bad for _, bad in unusable.values()], axis=0)]
    if "position_bp" in frame and (frame["position_bp"].abs() < 1e15).all():
        frame = frame.astype({"position_bp": np.int64})
    from_ukb_ppp = len(frame) and frame["variant_id"].str.endswith(":imp:v1").all()
    if dialect is not GENERIC:
        counted_in = candidates.get("effect_allele", ["no column"])[0]
        message = f"{source}: read as {dialect.name}, with the effect allele in {counted_in}."
        findings.append(notice("dialect", message, "inferred", dialect=dialect.name))
    build = "GRCh38" if from_ukb_ppp else dialect.build
    return SummaryStats(table=frame, scale=scale, build=build, findings=table.findings + findings)


def _fill_alleles_and_ids(frame: pd.DataFrame, source: str) -> None:
    if "other_allele" not in frame and {"ref", "alt", "effect_allele"} <= set(frame):
        ref, alt = frame["ref"].str.upper(), frame["alt"].str.upper()
        frame["other_allele"] = alt.where(frame["effect_allele"] == ref, ref)
    ids = frame["variant_id"] if "variant_id" in frame else pd.Series(np.nan, frame.index, object)
    if {"chrom", "position_bp"} <= set(frame):
        place = frame[ids.isna() & frame["chrom"].notna() & frame["position_bp"].notna()]
        parts = [place["chrom"], [f"{at:.0f}" for at in place["position_bp"]]]
        parts += [
            place[name].fillna("N") for name in ("other_allele", "effect_allele") if name in place
        ]
        ids = ids.astype(object)
        ids[place.index] = [
            f"{c}:{at}:{':'.join(sorted(a))}".rstrip(":") for c, at, *a in zip(*parts, strict=True)
        ]
    elif "variant_id" not in frame:
        raise ColumnError(
            f"{source} has no variant ids, nor chromosomes and positions, among "
            f"{listing(frame.columns, 15)}. Name them with --column variant_id=NAME, or columns=."
        )
    frame["variant_id"] = ids.astype(object).str.replace(r"^(rs\d+),rs.*", r"\1", regex=True)


def _fill_pvalues(frame: pd.DataFrame) -> None:
    """Prefer a logarithmic column, and then the digits of the p-value, which do not underflow."""
    if "_height" in frame:
        height = frame.pop("_height").astype(float)
        frame["neg_log10_pvalue"] = frame.get("neg_log10_pvalue", height).fillna(height)


def _fill_effects(frame: pd.DataFrame, source: str, findings: list[Finding]) -> str:
    """Fill in beta and se from what the file has instead, and return the scale if that shows it."""

    def has(name: str) -> bool:
        return name in frame and (frame.empty or bool(frame[name].notna().any()))

    scale = next((scale for name, scale in _RATIOS.items() if has(name)), "")
    ratio = next((name for name in _RATIOS if has(name)), None)
    if not has("beta") and ratio:
        labelled = frame[ratio].set_axis(frame["variant_id"])
        reject(labelled < 0, labelled, f"{source}: {ratio}", "a ratio cannot be negative")
        frame["beta"] = np.log(frame[ratio].where(frame[ratio] > 0))
        message = f"{source}: took the logarithm of the {ratio.replace('_', ' ')}."
        findings.append(notice("log_ratio", message, "converted"))
    elif not has("beta") and has("z") and (has("se") or has("n")):
        if not has("se"):
            frame["se"], scale = frame["n"].where(frame["n"] > 0) ** -0.5, "correlation"
            message = f"{source} has only z-scores: beta is z / sqrt(n), a correlation."
            findings.append(notice("effects_from_z", message, "imputed"))
        frame["beta"] = frame["z"] * frame["se"]
    if has("beta") and not has("se") and (has("z") or has("neg_log10_pvalue")):
        z: Any = frame["z"] if has("z") else z_from_neg_log10(frame["neg_log10_pvalue"])
        frame["se"] = (frame["beta"] / z).abs().where(lambda se: np.isfinite(se) & (se > 0))
        message = f"{source} has no standard errors: worked them out from beta and its test."
        findings.append(notice("se_from_pvalue", message, "imputed"))
    for name in ("beta", "se"):
        if not has(name):
            raise ColumnError(
                f"{source} has no values for '{name}' among {listing(frame.columns, 15)}. "
                f"Name the column with --column {name}=NAME, or columns={{'{name}': 'NAME'}}."
            )
    if "neg_log10_pvalue" in frame:
        height = frame["neg_log10_pvalue"]
        from_z = neg_log10_from_z(frame["beta"] / frame["se"])
        frame["neg_log10_pvalue"] = height.where(np.isfinite(height), from_z)
    return scale


def _declared_build(path: Path) -> str | None:
    """Return the build in the ``-meta.yaml`` that accompanies a GWAS-SSF file."""
    meta = path.with_name(f"{path.name}-meta.yaml")
    text = read_text(meta) if meta.is_file() else ""
    match = re.search(r"^genome_?assembly:\s*['\"]?([\w.]+)", text, re.MULTILINE | re.IGNORECASE)
    return match[1] if match else None


def _no_positions(source: str) -> ColumnError:
    return ColumnError(f"{source} has no chromosomes and positions: ask for variants by id.")


def _no_rows(source: str, span: Region | None, ids: set[str] | None) -> InputError:
    if span is not None:
        where = span[0] + (f":{span[1]}-{span[2]}" if np.isfinite(span[2]) else "")
        return InputError(f"{source} has no variants in {where}: check the region and its build.")
    if ids is not None:
        return InputError(f"{source} has none of the variants {listing(sorted(ids), 3)}.")
    return FileFormatError(f"{source} has a header but no usable rows.")
