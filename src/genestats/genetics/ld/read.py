"""Reading LD from a matrix file, an npz archive or a genotype panel."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, check_choice, check_unique, counted, listing
from genestats.core.errors import ColumnError, FileFormatError, InputError
from genestats.core.findings import Findings, notice
from genestats.genetics.genotypes.block import Block, joined
from genestats.genetics.genotypes.data import Genotypes
from genestats.genetics.genotypes.file import (
    GenotypeFile,
    as_genotype_file,
    findings_of,
    name_of,
    stream,
)
from genestats.genetics.genotypes.plink import read_sites
from genestats.genetics.ld.data import (
    FORMAT_VERSION,
    VARIANT_COLUMNS,
    LDMatrix,
    check_ld_size,
    doubt_signs,
    ld_of_block,
    looks_unsigned,
)
from genestats.genetics.ld.plink_signs import signs_from_fileset
from genestats.genetics.regions import Region, parse_region
from genestats.genetics.sumstats.dialects import FREQUENCY, OPTIONAL_CHROM, POSITION, VARIANT_ID
from genestats.io import Role, Table, read_arrays, read_table
from genestats.io.cells import is_parquet, top_row
from genestats.io.numbers import standard_form
from genestats.io.roles import binds, match_roles, name_key
from genestats.io.text import existing_file

LDSource: TypeAlias = LDMatrix | Genotypes | GenotypeFile | pd.DataFrame | PathLike

_COUNTED = ["counted_allele", "coded_allele", "ea", "a1", "allele1", "alt", "alt_allele"]
_OTHER = ["non_effect_allele", "oa", "nea", "a2", "a0", "allele2", "allele0", "ref", "ref_allele"]
LD_ROLES = (
    replace(VARIANT_ID, required=True, missing=False),
    OPTIONAL_CHROM,
    POSITION,
    Role("effect_allele", "text", _COUNTED, required=False),
    Role("other_allele", "text", _OTHER, required=False, missing=True),
    FREQUENCY,
)
_PANEL = re.compile(r"\.(bed|bim|fam|pgen|pvar(\.zst)?|psam|bgen|bcf|vcf(\.b?gz)?)$", re.IGNORECASE)
_ALLELE = r"(?:[ACGT]+|[ID])"
_LABEL = re.compile(rf"(rs\d+|[^_]+:[^_]+)_({_ALLELE})(?:_({_ALLELE}))?")
_PLINK_TABLE = re.compile(r"\.(bim|pvar)(\.zst|\.gz)?$")


@public
@binds(*LD_ROLES)
def read_ld(
    source: PathLike | pd.DataFrame | Genotypes | GenotypeFile,
    variants: PathLike | pd.DataFrame | Table | None = None,
    *,
    region: str | None = None,
    columns: Mapping[str, str] | None = None,
    signed: bool = False,
    build: str | None = None,
    counted_allele: str = "auto",
    n_samples: int | None = None,
) -> LDMatrix:
    """Read signed LD, with the allele that it counts.

    Parameters
    ----------
    source
        A square matrix in a text file, an ``.npz`` or a DataFrame; or a panel, as `Genotypes` or
        a file for `open_genotypes`. Labels such as ``rs123_A_G`` or ``rs123_A`` give the counted
        allele first.
    variants
        A table or ``.bim`` with the ids and alleles, for a matrix that lacks them. It is joined by
        id, or by row if the matrix has no labels. Counting the other allele of *every* variant
        gives the same matrix, so either column of alleles will do.
    region
        Keep only a region such as "19:8100000-8300000".
    columns
        ``{role: name}`` for the columns of `variants`.
    signed
        Vouch that the matrix is r. Otherwise one with no negative entry gets a warning.
    build
        The genome build, if known.
    counted_allele
        For a matrix with a ``.bim`` or ``.pvar``. PLINK counts the minor or the major allele unless
        it is told otherwise, whatever that file lists. "auto" checks the signs against the
        genotypes beside the file, and warns if there are none. "listed" vouches for the file.
    n_samples
        The number of people that a matrix was computed from. Fine-mapping needs it.

    Returns
    -------
    LDMatrix
        The signed correlations, with each variant's counted allele.

    Examples
    --------
    >>> labels = ["rs1_A_G", "rs2_T_C"]
    >>> read_ld(pd.DataFrame([[1, -0.4], [-0.4, 1]], labels, labels)).variants
      variant_id effect_allele other_allele
    0        rs1             A            G
    1        rs2             T            C
    """
    if not isinstance(source, Genotypes | GenotypeFile | pd.DataFrame | str | os.PathLike):
        raise InputError(
            "source must be a file, a labelled DataFrame or Genotypes; for an array, use LDMatrix."
        )
    if not isinstance(source, pd.DataFrame) and is_panel(source):
        if variants is not None or columns:
            raise InputError(
                "A genotype panel has its own alleles: leave out variants and columns."
            )
        if n_samples is not None:
            raise InputError("A genotype panel has its own size: leave out n_samples.")
        ld = panel_ld(source, None if region is None else parse_region(region))
        object.__setattr__(ld, "build", build)
        return ld
    if isinstance(source, pd.DataFrame):
        name, (r, own) = "The LD", _from_frame(read_table(source.rename_axis("_label")))
    elif (path := existing_file(cast(PathLike, source))).suffix.lower() == ".npz":
        name, (r, own, stored_build, size) = path.name, _from_archive(path)
        build, n_samples = build or stored_build, n_samples or size
    else:
        name, (r, own) = path.name, _from_text(path)
    if variants is None:
        table = _described(own, columns, name)
    else:
        table = _variant_table(variants, columns)
        r, table = _join(r, own, table, name)
        trusted = check_choice(counted_allele, ("auto", "listed"), "counted_allele") == "listed"
        if _is_plink_table(variants) and not trusted:
            r, noticed = signs_from_fileset(r, table.frame["variant_id"], Path(variants))  # type: ignore[arg-type]
            table = replace(table, findings=table.findings + noticed)
    frame = table.frame[[column for column in VARIANT_COLUMNS if column in table.frame]]
    ld = LDMatrix(r=r, variants=frame, build=build, n_samples=n_samples, findings=table.findings)
    if signed and looks_unsigned(ld.r):
        finding = notice("ld_signed", "The LD has no negative entry, and is taken as signed r.")
        ld = replace(ld, findings=ld.findings + [finding])
    ld = replace(ld, findings=doubt_signs(ld)[1])
    return ld if region is None else ld.select(_ids_in(ld.variants, region))


def as_ld(source: LDSource) -> LDMatrix:
    """Return an `LDMatrix` as it is, and read anything else that carries its alleles."""
    if isinstance(source, LDMatrix):
        return source
    if not isinstance(source, Genotypes | GenotypeFile | pd.DataFrame | str | Path):
        raise InputError(
            f"ld is a {type(source).__name__}, which does not say which alleles it counts: "
            "pass genetics.LDMatrix(r=..., variants=...) or the result of genetics.read_ld."
        )
    return read_ld(source)


def panel_ld(
    source: Any, region: Region | None = None, ids: Collection[str] | None = None
) -> LDMatrix:
    """Return the LD of a genotype panel in a region, or at some variants."""
    return ld_of_block(*panel_block(source, region, ids, dense=True))


def panel_block(
    source: Any,
    region: Region | None = None,
    ids: Collection[str] | None = None,
    *,
    dense: bool = False,
) -> tuple[Block, Findings]:
    """Return a panel's calls, and what was noticed. `dense` says that a matrix will be formed."""
    file, blocks = as_genotype_file(source), []
    for block in stream(file, region, ids):
        blocks.append(block)
        check_ld_size(sum(map(len, blocks)) * dense)
    if not len(block := joined(blocks, len(file.samples))):
        which = f"variants in {region}" if ids is None else f"variant such as {listing(ids, 2)}"
        first = next(filter(len, stream(file)), block).variants["variant_id"]
        raise InputError(
            f"{name_of(file)} has no {which}; its ids look like {listing(first[:2])}. Check the "
            "ids, the region and its build."
        )
    return block, findings_of(file, block.tally)


def is_panel(path: Any) -> bool:
    """Say whether a source of LD is genotypes rather than a matrix."""
    if not isinstance(path, str | os.PathLike):
        return isinstance(path, Genotypes | GenotypeFile)
    prefixed = any(Path(f"{path}{suffix}").is_file() for suffix in (".bed", ".pgen"))
    return bool(_PANEL.search(str(path))) or (prefixed and not Path(path).is_file())


def _ids_in(variants: pd.DataFrame, region: str) -> pd.Series:
    span = parse_region(region)
    if "position_bp" not in variants:
        raise ColumnError("The LD has no positions, so it cannot be cut to a region.")
    inside = span.holds(variants if "chrom" in variants else variants.assign(chrom=span.chrom))
    if not inside.any():
        raise InputError(f"The LD has no variants in {region}: check the region and its build.")
    return variants["variant_id"][inside]


def _from_archive(path: Path) -> tuple[Array, pd.DataFrame, str | None, int | None]:
    arrays = read_arrays(path)
    version = arrays.pop("genestats_ld", np.array(0))
    if version.shape or version.dtype.kind not in "iu" or version > FORMAT_VERSION:
        raise FileFormatError(
            f"{path} is in version {version} of the LD format, and this release reads up to "
            f"version {FORMAT_VERSION}: upgrade genestats."
        )
    square = [key for key, a in arrays.items() if a.ndim == 2 and a.shape[0] == a.shape[1]]
    named = [key for key in square if name_key(key) in ("r", "ld", "corr", "correlation")]
    if len(named or square) != 1:
        raise FileFormatError(f"{path} must hold one square matrix; it has {listing(arrays, 10)}.")
    key = (named or square)[0]
    if name_key(key) in ("r2", "rsq", "rsquared"):
        raise InputError(f"{path} holds r squared ('{key}'), which has no signs: supply r.")
    r = arrays[key]
    own = pd.DataFrame({key: a for key, a in arrays.items() if a.shape == (len(r),)})
    texts = [key for key in own if arrays[key].dtype.kind == "U" and own[key].is_unique]
    if len(texts) == 1 and not match_roles(own, [VARIANT_ID], {}, path.name)[0]:
        own = own.rename(columns={texts[0]: "variant_id"})
    size = arrays.get("n_samples", np.array(0))
    n_samples = int(size) if not size.shape and size.dtype.kind in "iu" else None
    return r, own, str(arrays.get("build", "")) or None, n_samples or None


def _from_text(path: Path) -> tuple[Array, pd.DataFrame]:
    if is_parquet(path):
        return _from_frame(read_table(path))
    first = top_row(path)
    check_ld_size(len(first) - 1)
    if {"R2", "PHASED_R2", "UNPHASED_R2"} & set(first):
        raise InputError(f"{path} holds r squared, which has no signs: supply a matrix of r.")
    if not all(standard_form(cell, ".") or standard_form(cell, ",") for cell in first):
        return _from_frame(read_table(path))
    table = read_table(path, header=False)
    return _square(np.column_stack([table.numbers(name) for name in table.frame]), path.name, [])


def _from_frame(table: Table) -> tuple[Array, pd.DataFrame]:
    """Split a labelled matrix. Row labels, where it has them, set the order."""
    names = list(table.frame)
    if len(names) == len(table.frame) + 1:
        names, labels = names[1:], table.text(names[0]).tolist()
        if sorted(labels) == sorted(names):
            names = labels
        elif not all(label.isdecimal() for label in labels):
            odd = listing(sorted(set(labels) ^ set(names)))
            raise InputError(
                f"{table.source}: its rows and columns name different variants: {odd}."
            )
    r = np.column_stack([table.numbers(name) for name in names] or [np.empty((0, 0))])
    unlabelled = all(re.fullmatch(r"V?\d+", name) for name in names)
    return _square(r, table.source, [] if unlabelled else names)


def _square(r: Array, name: str, labels: list[str]) -> tuple[Array, pd.DataFrame]:
    if r.shape[0] != r.shape[1] or not r.size:
        raise FileFormatError(f"{name} is {r.shape[0]} x {r.shape[1]}, but LD is a square matrix.")
    return r, pd.DataFrame({"variant_id": labels} if labels else {})


def _split_labels(ids: pd.Series) -> pd.DataFrame | None:
    matches = [_LABEL.fullmatch(label) for label in ids]
    if not all(matches):
        return None
    columns = ["variant_id", "effect_allele", "other_allele"]
    return pd.DataFrame([match.groups() for match in matches if match], columns=columns)


def _described(own: pd.DataFrame, columns: Mapping[str, str] | None, name: str) -> Table:
    """Return the variants of a matrix that has to carry its own alleles."""
    table = Table(frame=own, source=name)
    if len(own.columns):
        table = table.bind(*LD_ROLES, columns=columns)
        if "effect_allele" in table.frame:
            return table
        if (split := _split_labels(table.frame["variant_id"])) is not None:
            return replace(table, frame=table.frame.assign(**split))
    raise InputError(
        f"{name} does not say which allele it counts, and its signs depend on that: "
        "give a table of its variants and alleles with variants= or --ld-variants."
    )


def _variant_table(
    source: PathLike | pd.DataFrame | Table, columns: Mapping[str, str] | None
) -> Table:
    if _is_plink_table(source):
        source = read_sites(Path(source))  # type: ignore[arg-type]
    table, columns = read_table(source), dict(columns or {})
    alleles = sorted(
        name
        for name, cells in table.frame.items()
        if not pd.api.types.is_numeric_dtype(cells)
        and cells.astype(str).str.fullmatch(_ALLELE, case=False).mean() > 0.9
    )
    if len(alleles) == 2 and not {"effect_allele", "other_allele"} & set(columns):
        counted_names = {name_key(name) for name in ("effect_allele", *_COUNTED)}
        alleles.sort(key=lambda name: name_key(name) not in counted_names)
        columns |= {"effect_allele": alleles[0], "other_allele": alleles[1]}
    roles = [replace(r, required=True) if r.name == "effect_allele" else r for r in LD_ROLES]
    return table.bind(*roles, columns=columns)


def _join(r: Array, own: pd.DataFrame, table: Table, name: str) -> tuple[Array, Table]:
    known = check_unique(table.frame["variant_id"], f"Variant ids in {table.source}")
    column = match_roles(own, [VARIANT_ID], {}, name)[0].get("variant_id")
    if column is None:
        if len(known) != len(r):
            raise InputError(
                f"{name} has {len(r):,} unlabelled rows, but {table.source} has {len(known):,} "
                "variants: list exactly its variants, in its order."
            )
        return r, table
    ids = own[column].astype(str)
    if not ids.isin(known).any() and _split_labels(ids) is not None:
        raise InputError(f"The labels of {name} already give its alleles: leave out variants.")
    at = known.get_indexer(check_unique(ids, f"Variant ids in {name}"))
    if (at < 0).all():
        raise InputError(
            f"{name} ({listing(ids[:2])}) and {table.source} ({listing(known[:2])}) "
            "share no variants: use the same ids in both."
        )
    findings = Findings()
    if (at < 0).any():
        message = f"Dropped {counted((at < 0).sum(), 'variant')} of the LD with no known allele."
        findings += [
            notice("ld_without_allele", message, "dropped", variants=list(ids[at < 0][:20]))
        ]
        r = r[np.ix_(at >= 0, at >= 0)]
    frame = table.frame.iloc[at[at >= 0]]
    return r, replace(table, frame=frame, findings=table.findings + findings)


def _is_plink_table(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and bool(_PLINK_TABLE.search(str(source)))
