"""The output of RFMix and FLARE, and the BED files of tracts, each as a plain table."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from genestats.core.errors import FileFormatError
from genestats.io import Table, read_table
from genestats.io.layout import find_separator
from genestats.io.text import is_zip, open_text, read_text

_BED_NAME = re.compile(r"(.+?)(?:_anc)?[_.-](?:hap|h)?([AB012])(?:[_.][a-z]+)*", re.IGNORECASE)
_BED_COLUMNS = ["chrom", "start_bp", "end_bp", "ancestry", "start_cm", "end_cm"]
_CODE = re.compile(r"([^\s,;<>=\"]+)=(\d+)")


def find_format(path: Path) -> str:
    """Return "flare", "rfmix", "bed" or "table"."""
    if is_zip(path):
        return "table"
    with open_text(path) as handle:
        head = handle.read(1 << 14)
    if "##fileformat=VCF" in head:
        return "flare"
    if "sgpos" in head.lower() and "egpos" in head.lower():
        return "rfmix"
    names_ancestry = re.search(r"\banc(estry)?\b", head, re.IGNORECASE)
    return "bed" if ".bed" in path.name.lower() and not names_ancestry else "table"


def read_bed(path: Path) -> Table:
    """Read one haplotype, named by its file as in ``NA19700_A.bed``. Headers may recur."""
    table = read_table(path, header=False)
    if (width := table.frame.shape[1]) < 4:
        raise FileFormatError(f"{path} needs the columns chromosome, start, end and ancestry.")
    names = _BED_COLUMNS if width >= len(_BED_COLUMNS) else _BED_COLUMNS[:4]
    frame = pd.DataFrame(
        {new: table.text(old) for new, old in zip(names, table.frame, strict=False)}
    )
    frame = frame[~frame["start_bp"].str.contains("start|begin", case=False)]
    stem = re.split(r"\.bed", path.name, flags=re.IGNORECASE)[0]
    sample, haplotype = named.groups() if (named := _BED_NAME.fullmatch(stem)) else (stem, "1")
    frame = frame.assign(sample=sample, haplotype=haplotype).reset_index(drop=True)
    return replace(table, frame=frame, _written=None)


def read_rfmix(path: Path, max_gap_cm: float) -> tuple[Table, float]:
    """Read an ``.msp.tsv``, joining each haplotype's windows; also return their mean length."""
    text = read_text(path)
    at = text.rfind("\n", 0, text.lower().find("sgpos")) + 1
    labels = {int(code): name for name, code in _CODE.findall(text[:at])}
    windows, haplotypes = _windows(re.sub("(?i)n snps", "n_snps", text[at:]), path)
    chrom, (start, end) = windows["chm"].to_numpy(object), windows[["sgpos", "egpos"]].to_numpy().T
    calls = windows[haplotypes].to_numpy()
    gap = start[1:] - end[:-1]
    joins = (chrom[1:] == chrom[:-1]) & (gap <= max_gap_cm) & (gap >= 0) & (end >= start)[1:]
    begins = np.r_[np.ones((1, calls.shape[1]), bool), (calls[1:] != calls[:-1]) | ~joins[:, None]]
    column, first = np.nonzero(begins.T)
    last = np.roll(first, -1) - 1
    names = [name.rpartition(".") for name in haplotypes]
    sample, _, haplotype = np.array(names, object)[column].T
    ancestry = [labels.get(code, str(code)) for code in calls[first, column].astype(int).tolist()]
    rows = {"sample": sample, "haplotype": haplotype, "chrom": chrom[first], "ancestry": ancestry}
    frame = pd.DataFrame(rows).assign(start_cm=start[first], end_cm=end[last])
    return Table(frame=frame, source=path.name), float(np.mean(end - start))


def _windows(body: str, path: Path) -> tuple[pd.DataFrame, list[str]]:
    """Return RFMix's sorted windows, and the names of their haplotype columns."""
    separator = find_separator(body)
    try:
        table = pd.read_csv(
            io.StringIO(body), sep=separator, decimal="," if separator == ";" else "."
        ).rename(columns=str.strip)
        haplotypes = [name for name in table if re.fullmatch(r".+\.[01]", name)]
        table = table.rename(columns=lambda n: n if n in haplotypes else n.lstrip("#").lower())
        table = table.dropna(how="all", subset=haplotypes or None).sort_values(["chm", "spos"])
        windows = table[["sgpos", "egpos", *haplotypes]].astype(float).assign(chm=table["chm"])
    except (ValueError, KeyError, TypeError) as error:
        raise FileFormatError(f"{path} is not laid out as RFMix writes it ({error}).") from None
    calls = windows[haplotypes].to_numpy()
    if not calls.size or not np.isfinite(calls).all() or (calls % 1).any():
        raise FileFormatError(
            f"{path} needs an ancestry code for each window, under SAMPLE.0 and SAMPLE.1."
        )
    return windows, haplotypes


def read_flare(path: Path) -> Table:
    """Stream FLARE's VCF. Ancestry changes midway between two markers."""
    labels: dict[str, str] = {}
    samples: list[str] = []
    rows: list[tuple[str, str, str, float, float, str]] = []
    chrom, position, calls, starts = "", 0.0, list[str](), list[float]()

    def close(at: int, end: float) -> None:
        haplotype, sample = divmod(at, len(samples))
        ancestry = labels.get(calls[at], calls[at])
        rows.append((samples[sample], str(haplotype + 1), chrom, starts[at], end, ancestry))

    with open_text(path) as handle:
        for number, line in enumerate(handle, start=1):
            if line.startswith("##ANCESTRY"):
                labels = {code: name for name, code in _CODE.findall(line)}
            elif line.startswith("#CHROM"):
                samples = line.rstrip().split("\t")[9:]
            elif line.strip() and not line.startswith("#"):
                name, here, now = _marker(line, len(samples), f"{path}, line {number}")
                if name != chrom:
                    for at in range(len(calls)):
                        close(at, position)
                    starts = [here] * len(now)
                elif here < position:
                    raise FileFormatError(f"{path}, line {number}: the markers are not sorted.")
                elif now != calls:
                    for at in [at for at, call in enumerate(now) if call != calls[at]]:
                        close(at, (position + here) / 2)
                        starts[at] = (position + here) / 2
                chrom, position, calls = name, here, now
    for at in range(len(calls)):
        close(at, position)
    names = ["sample", "haplotype", "chrom", "start_bp", "end_bp", "ancestry"]
    return Table(frame=pd.DataFrame(rows, columns=names), source=path.name)


def _marker(line: str, n_samples: int, where: str) -> tuple[str, float, list[str]]:
    """Return a record's chromosome, position, and AN1 of every sample followed by AN2."""
    cells = line.rstrip().split("\t", 9)
    if len(cells) < 10 or not (cells[1].isascii() and cells[1].isdigit()):
        raise FileFormatError(f"{where} is not a VCF record with samples; the file may be cut off.")
    keys, values = cells[8].split(":"), cells[9].replace("\t", ":").split(":")
    if not {"AN1", "AN2"} <= set(keys):
        raise FileFormatError(f"{where} has no AN1 and AN2: give FLARE's .anc.vcf.gz output.")
    if len(values) != len(keys) * n_samples:
        raise FileFormatError(f"{where} does not have all the fields of {n_samples} samples.")
    first, second = (values[keys.index(key) :: len(keys)] for key in ("AN1", "AN2"))
    return cells[0], float(cells[1]), first + second
