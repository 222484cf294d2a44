"""PLINK filesets: .bed with .bim and .fam, and .pgen with those or with .pvar and .psam."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.atomic import PathLike
from genestats.core.checks import Array
from genestats.core.errors import FileFormatError
from genestats.core.extras import require
from genestats.io.cells import TextTable, open_table
from genestats.io.columns import as_objects
from genestats.io.layout import WHITESPACE
from genestats.io.numbers import parse_numbers
from genestats.io.text import existing_file, first_lines

_BIM = {6: ["CHROM", "ID", "CM", "POS", "ALT", "REF"], 5: ["CHROM", "ID", "POS", "ALT", "REF"]}
_SITE_NAMES = {"variant_id": "ID", "chrom": "CHROM", "effect_allele": "ALT", "other_allele": "REF"}


def genotype_path(path: PathLike) -> Path:
    """Return the file of genotypes that a prefix, or another file of a fileset, stands for."""
    path = Path(path).expanduser()
    name = path.with_suffix("") if path.suffix == ".zst" else path
    if name.suffix in (".bim", ".fam", ".pvar", ".psam"):
        suffixes = (".bed", ".pgen") if name.suffix in (".bim", ".fam") else (".pgen",)
        choices = [name.with_suffix(suffix) for suffix in suffixes]
    else:
        choices = [path, Path(f"{path}.bed"), Path(f"{path}.pgen")]
    return existing_file(next(filter(Path.is_file, choices), choices[0]))


def companion(path: Path, kind: str) -> Path:
    """Return the "variants" or "samples" file of a fileset, which may be compressed."""
    suffixes = (".pvar", ".bim") if kind == "variants" else (".psam", ".fam")
    suffixes = suffixes[::-1] if path.suffix == ".bed" else suffixes
    choices = [path.with_suffix(suffix + end) for suffix in suffixes for end in ("", ".zst", ".gz")]
    return existing_file(next(filter(Path.is_file, choices), choices[0]))


def read_samples(path: Path) -> pd.Index:
    """Return the ids of a .fam or .psam: the IID, or FID_IID where that repeats."""
    rows = _open(path, None).read().table
    rows = rows.rename_columns(
        rows.column_names if "IID" in rows.column_names else _fam(rows, path)
    )
    ids = pd.Index(as_objects(rows["IID"]), dtype=object)
    if not ids.is_unique and "FID" in rows.column_names:
        return pd.Index(as_objects(rows["FID"]) + "_" + ids.to_numpy(), dtype=object)
    return ids


def read_sites(path: Path) -> pd.DataFrame:
    """Return the variants of a .bim or .pvar. The effect allele is ALT: column 5 of a .bim."""
    return sites_of(open_sites(path).read().table, path)


def open_sites(path: Path) -> TextTable:
    """Open a .bim or a .pvar, with the column names of the latter."""
    return _open(path, _BIM)


def sites_of(rows: Any, path: Path) -> pd.DataFrame:
    """Return the variants in rows of `open_sites`."""
    if absent := {"POS", *_SITE_NAMES.values()} - set(rows.column_names):
        raise FileFormatError(f"{path} is bad: it lacks the column {sorted(absent)[0]}.")
    positions, bad = parse_numbers(rows["POS"])
    if (bad := bad | ~(np.abs(positions) < 2**62)).any():
        raise FileFormatError(f"{path} is bad: '{rows['POS'][bad.argmax()]}' is not a position.")
    sites = pd.DataFrame({n: as_objects(rows[c]) for n, c in _SITE_NAMES.items()}, dtype=object)
    sites.insert(2, "position_bp", positions.astype(np.int64))
    return sites


def _open(path: Path, headless: dict[int, list[str]] | None) -> TextTable:
    """Open a table whose header, if it has one, is the last line that starts with "#"."""
    first = next((line for line in first_lines(path).split("\n") if line[:2] != "##"), "#")
    spaced = " " in first.strip() or "\t" not in first
    table = open_table(path, header=first[:1] == "#", separator=WHITESPACE if spaced else "\t")
    layout = replace(table.layout, quoted=False)
    if first[:1] != "#" and headless is not None:
        if layout.width not in headless:
            raise FileFormatError(f"{path} is bad: it must have the six columns of a .bim file.")
        layout = replace(layout, head=headless[layout.width])
    return replace(table, layout=layout)


def _fam(rows: Any, path: Path) -> list[str]:
    if rows.num_columns < 2 or rows.column_names[0] != "column_1":
        raise FileFormatError(f"{path} is bad: it lacks the column IID.")
    return ["FID", "IID", *rows.column_names[2:]]


def read_dosages(path: Path, n_samples: int, alts: pd.Series, chosen: Array) -> Array:
    """Return samples x the chosen variants, given the ALT alleles of every variant."""
    library = require("bed_reader" if path.suffix == ".bed" else "pgenlib", f"Reading {path.name}")
    try:
        if path.suffix == ".bed":
            with library.open_bed(path, iid_count=n_samples, sid_count=len(alts)) as bed:
                return bed.read(np.s_[:, chosen], dtype="float32")
        offsets = np.r_[0, (alts.str.count(",") + 2).cumsum()].astype(np.uintp)
        dosage = np.empty((len(chosen), n_samples), np.float32)
        with library.PgenReader(
            bytes(path), raw_sample_ct=n_samples, variant_ct=len(alts), allele_idx_offsets=offsets
        ) as reader:
            for row, variant in zip(dosage, chosen, strict=True):
                reader.read_dosages(variant, row)
    except (ValueError, RuntimeError, OSError) as error:
        raise FileFormatError(
            f"{path} is damaged, or does not match its variant and sample files ({error})."
        ) from None
    dosage[dosage < 0] = np.nan
    return dosage.T
