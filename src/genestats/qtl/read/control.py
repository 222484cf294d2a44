"""The R/qtl2 cross format: a YAML or JSON control file that names the tables, perhaps zipped."""

import json
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import check_size, check_unique, counted, listing
from genestats.core.errors import FileFormatError
from genestats.core.findings import Finding, Findings, notice
from genestats.io import Table
from genestats.io.numbers import MISSING
from genestats.io.text import decode, existing_file, is_zip, open_bytes
from genestats.qtl.data import Cross
from genestats.qtl.hmm.designs import get_design
from genestats.qtl.read.build import make_cross
from genestats.qtl.read.tables import parse_cells, typed

_CODES = {"0": "missing", "1": "AA", "2": "AB", "3": "BB", "4": "not BB", "5": "not AA"}
_DEFAULT_NUMBERS = {"A": "1", "H": "2", "B": "3", "D": "4", "C": "5"}
_DEFAULT_SEXES = {"0": "female", "1": "male"}
_LABEL_COLUMNS = ("id", "ind", "marker")
_SUFFIXES = (".yaml", ".yml", ".json")
_MAX_MEMBER_BYTES = 4 << 30
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)

Reader = Callable[[str], bytes]


@public
def read_cross(
    path: PathLike, *, map_unit: str | None = None, codes: Mapping[Any, str] | None = None
) -> Cross:
    """Read a cross in the format of R/qtl2.

    Each entry of the control file may name one table or several, and tables may be transposed.
    Individuals and markers are matched by name. Separators and encodings are judged from the
    content. A physical map is in Mbp.

    Parameters
    ----------
    path
        A YAML or JSON control file, or a zip archive with one.
    map_unit, codes
        As in `make_cross`. These codes add to the control file's, and overrule them.

    Returns
    -------
    Cross
        The calls, map and traits, in one order.

    References
    ----------
    Broman et al. (2019). Genetics 211, 495.
    """
    path = existing_file(path)
    files = _Files(*(_open_archive(path) if is_zip(path) else _open_folder(path)))
    design = files.text("crosstype", required=True)
    plan = get_design(design)
    genotypes, founders = files.table("geno", required=True), files.table("founder_geno")
    tables = [genotypes] + [founders] * (founders is not None)
    codes = _genotype_codes(files, design, tables, codes or {})
    covariates = files.table("covar")
    cross = make_cross(
        genotypes,
        _genetic_map(files),
        design=design,
        founders=founders,
        phenotypes=files.table("pheno"),
        covariates=covariates,
        sex=_recoded(files, "sex", covariates),
        cross_info=_recoded(files, "cross_info", covariates),
        codes=codes,
        x_chrom=files.text("x_chr") or None if plan.x else None,
        map_unit=map_unit,
    )
    names = files.texts("alleles") or list(cross.founders.index)
    if plan.has_tester and len(names) == len(cross.founders) - 1:
        names.append("tester")
    if len(set(names)) != len(names) or len(names) != len(cross.founders):
        raise files.fault(f"alleles lists {listing(names, 20)}", "name each founder once")
    return replace(
        cross,
        founders=cross.founders.set_axis(pd.Index(names, dtype=object, name="founder")),
        findings=Findings(files.findings) + cross.findings,
    )


class _Files:
    """A control file's entries, all as text, and the tables that they name."""

    def __init__(self, name: str, read: Reader) -> None:
        self.findings: list[Finding] = []
        self._name, self._read = name, read
        self._labels: set[str] = set()
        text = decode(read(name), name)
        try:
            if text.lstrip().startswith("{"):
                entries = json.loads(text, parse_int=str, parse_float=str)
            else:  # the base loader makes text of every value, so a code such as "no" stays one
                entries = yaml.load(text, yaml.BaseLoader)
        except (ValueError, yaml.YAMLError, RecursionError) as error:
            problem = " ".join(str(error).split())
            raise FileFormatError(f"{name} is not valid YAML or JSON: {problem}") from None
        if not isinstance(entries, dict):
            raise FileFormatError(f"{name} is not a control file: give the YAML or JSON file.")
        self._entries = {key: value for key, value in entries.items() if value is not None}

    def fault(self, problem: str, remedy: str) -> FileFormatError:
        return FileFormatError(f"{self._name}: {problem}; {remedy}.")

    def texts(self, key: str, within: Mapping[str, Any] | None = None) -> list[str]:
        value = (self._entries if within is None else within).get(key, [])
        values = value if isinstance(value, list) else [value]
        if any(isinstance(item, list | dict) for item in values):
            raise self.fault(f"{key} is nested", "give a value or a list of values")
        return [str(item) for item in values if item != ""]

    def text(self, key: str, *, required: bool = False) -> str:
        values = self.texts(key)
        if len(values) > 1 or (required and not values):
            raise self.fault(f"{key} has {len(values)} values", "give it one")
        return values[0] if values else ""

    def mapping(self, key: str) -> dict[str, Any]:
        value = self._entries.get(key) or {}
        if isinstance(value, str) and key != "genotypes":
            return {"file": value}
        if not isinstance(value, dict):
            raise self.fault(f"{key} is not a mapping", "write it as 'name: value' lines")
        return {
            name: item if name in ("file", "covar") else str(item) for name, item in value.items()
        }

    def table(self, key: str, *, required: bool = False) -> Any:
        """Return the entry's tables as one, or None."""
        if required and not self.texts(key):
            raise self.fault(f"there is no entry '{key}'", "add it")
        transposed = self.text(f"{key}_transposed").lower() in ("true", "yes", "t", "1")
        return self.joined(self.texts(key), transposed)

    def joined(self, names: list[str], transposed: bool = False) -> Any:
        """Stack tables that have the same columns, and put others side by side."""
        frames = [self._indexed(name, transposed) for name in names]
        if len(frames) < 2:
            return frames[0] if frames else None
        stacked = all(set(frame.columns) == set(frames[0].columns) for frame in frames)
        whole = pd.concat(frames, axis=0 if stacked else 1).rename_axis("id")
        check_unique(whole.index if stacked else whole.columns, f"Labels across {listing(names)}")
        whole.attrs = frames[0].attrs
        return whole

    def _indexed(self, name: str, transposed: bool) -> pd.DataFrame:
        missing = self.texts("na.strings") if "na.strings" in self._entries else ["-", "NA"]
        comment = self.text("comment.char") or "#"
        data = self._read(posixpath.join(posixpath.dirname(self._name), name.replace("\\", "/")))
        cells, findings = parse_cells(data, name, missing=missing, comment=comment)
        self.findings += findings
        # The first column holds the labels, unless a spreadsheet has plainly moved them.
        named = [c for c in cells if c.lower() in _LABEL_COLUMNS and cells[c].is_unique]
        first = max(
            [cells.columns[0], *named],
            key=lambda c: (cells[c].is_unique, cells[c].isin(self._labels).sum()),
        )
        labels = check_unique(cells[first], f"{name}: the labels in column '{first}'")
        frame = cells.drop(columns=first).set_axis(labels)
        self._labels = self._labels or {*labels, *frame.columns}  # those of the genotypes
        return (frame.T if transposed else frame).rename_axis(index="id", columns=None)


def _genotype_codes(
    files: _Files, design: str, tables: list[pd.DataFrame], chosen: Mapping[Any, str]
) -> dict[str, str]:
    """Return the meaning of every call. As in R/qtl2, one that has no number is missing."""
    counts = pd.concat(pd.Series(t.to_numpy().ravel()).value_counts() for t in tables)
    counts = counts.groupby(level=0).sum()
    given = files.mapping("genotypes") or {n: n for n in _CODES} | _DEFAULT_NUMBERS
    numbers = {written: number.removesuffix(".0") for written, number in given.items()}
    for written, number in numbers.items():
        if number not in _CODES:
            raise files.fault(f"genotypes gives '{written}' the number {number}", "use 1 to 3")
    meanings = _CODES
    two_way_lines = design in ("riself", "risib", "dh", "haploid")
    if two_way_lines:
        # Lines have two genotypes, 1 and 2. If they are numbered like an F2, the second is 3.
        totals = counts.groupby(counts.index.map(numbers)).sum()
        second = "3" if totals.get("3", 0) > totals.get("2", 0) else "2"
        meanings = {"0": "missing", "1": "AA", second: "BB"}
    codes = {code: meanings[number] for code, number in numbers.items() if number in meanings}
    if two_way_lines and "H" in counts.index and "H" not in given and "H" not in chosen:
        message = f"Took {counted(counts['H'], 'call')} of 'H' as heterozygous. "
        message += "In inbred lines they favour neither parent."
        files.findings.append(notice("heterozygous_lines", message, "masked", n=counts["H"]))
        codes["H"] = "AB"
    codes |= {str(code): meaning for code, meaning in chosen.items()}
    called = counts[~counts.index.str.lower().isin(MISSING)]
    unlisted = called[~called.index.isin(list(codes))]
    if 0 < unlisted.sum() < called.sum() / 5:  # with more, make_cross names them in an error
        message = (
            f"Took {counted(unlisted.sum(), 'call')} of {listing(unlisted.index)} as missing: the "
            f"control file gives them no genotype of the design '{design}'."
        )
        files.findings.append(
            notice("unlisted_codes", message, "masked", doubtful=True, n=unlisted.sum())
        )
        codes |= dict.fromkeys(unlisted.index, "missing")
    return codes


def _genetic_map(files: _Files) -> Table:
    if not files.texts("gmap"):
        raise files.fault("there is no genetic map", "add the entry 'gmap', with positions in cM")
    maps = {}
    for key in ("gmap", "pmap"):
        if (cells := files.table(key)) is None:
            continue
        if cells.shape[1] < 2:
            raise files.fault(f"{key} has too few columns", "give it marker, chr and pos")
        chrom = next((name for name in cells if name.lower().startswith("chr")), cells.columns[0])
        place = "pos" if "pos" in cells else cells.columns.drop(chrom)[0]
        maps[key] = cells[chrom], typed(cells[[place]], cells.attrs)[place]
        if maps[key][1].dtype.kind != "f":
            odd = maps[key][1].dropna()
            odd = odd[pd.to_numeric(odd.str.replace(",", "."), errors="coerce").isna()]
            raise files.fault(f"{key} has the position {listing(odd, 3)}", "give numbers")
    table = pd.DataFrame({"chrom": maps["gmap"][0], "position_cm": maps["gmap"][1]})
    if "pmap" in maps:
        table["position_bp"] = (maps["pmap"][1] * 1e6).round()
    return Table(frame=table.rename_axis("marker_id").reset_index(), source="gmap")


def _recoded(files: _Files, key: str, covariates: pd.DataFrame | None) -> pd.DataFrame | None:
    """Return sex or cross information, from its own file or a covariate, with its codes applied."""
    entry = files.mapping(key)
    if not entry:
        return None
    names, cells = files.texts("covar", entry), files.joined(files.texts("file", entry))
    if cells is None:
        if not names or covariates is None or not set(names) <= set(covariates):
            raise files.fault(f"{key} names no file, and no column of covar", "give it either")
        cells = covariates[names]
    codes = {name: value for name, value in entry.items() if name not in ("file", "covar")}
    if key == "sex" and not codes and not cells.isin(["2"]).any(axis=None):
        codes = _DEFAULT_SEXES
    return cells.map(lambda cell: codes.get(cell, cell))


def _open_folder(path: Path) -> tuple[str, Reader]:
    def read(name: str) -> bytes:
        if not name.isprintable() or len(name) > 250:
            raise FileFormatError(f"{path} names the file {name[:60]!r}, which cannot exist.")
        with open_bytes(path.parent / name) as handle:
            return handle.read()

    return path.name, read


def _open_archive(path: Path) -> tuple[str, Reader]:
    def unzip(action: Callable[[zipfile.ZipFile], Any]) -> Any:
        try:
            with zipfile.ZipFile(path) as archive:
                return action(archive)
        except _DAMAGE as error:
            raise FileFormatError(f"{path} is damaged ({error}): download it again.") from None

    members = {item.filename: item for item in unzip(zipfile.ZipFile.infolist)}
    shown = [name for name in members if not posixpath.basename(name).startswith(".")]
    controls = [name for name in shown if name.lower().endswith(_SUFFIXES)]
    if len(controls) != 1:
        held = listing(controls) or "none"
        raise FileFormatError(f"{path} must hold one YAML or JSON control file, but has {held}.")

    def read(name: str) -> bytes:
        if (member := members.get(posixpath.normpath(name))) is None:
            raise FileFormatError(f"{path} lacks '{name}'; it holds {listing(shown, 12)}.")
        check_size(member.file_size, _MAX_MEMBER_BYTES, f"bytes of {name}", "split the table")
        return unzip(lambda archive: archive.read(member))

    return controls[0], read
