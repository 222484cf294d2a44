"""The output of RFMix and FLARE, and the BED files of tracts, each as a plain table."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from genestats.core.errors import FileFormatError
from genestats.genetics.vcf.file import is_vcf, open_vcf
from genestats.io import Table, read_table
from genestats.io.cells import is_parquet, table_in_text
from genestats.io.read import typed_table
from genestats.io.text import first_lines, is_zip, read_text

_BED_NAME = re.compile(r"(.+?)(?:_anc)?[_.-](?:hap|h)?([AB012])(?:[_.][a-z]+)*", re.IGNORECASE)
_BED_COLUMNS = ["chrom", "start_bp", "end_bp", "ancestry", "start_cm", "end_cm"]


def find_format(path: Path) -> str:
    """Return "flare", "rfmix", "bed" or "table"."""
    if is_zip(path) or is_parquet(path):
        return "table"
    if is_vcf(path):
        return "flare"
    head = first_lines(path)[: 1 << 14]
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
    return replace(table, frame=frame, _written={})


def read_rfmix(path: Path, max_gap_cm: float) -> tuple[Table, float]:
    """Read an ``.msp.tsv``, joining each haplotype's windows; also return their mean length."""
    text = read_text(path)
    at = text.rfind("\n", 0, text.lower().find("sgpos")) + 1
    labels = _legend(text[:at])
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


def _legend(text: str) -> dict[int, str]:
    """Return each code's ancestry. RFMix puts tabs between them, so a name may have spaces."""
    listed = re.sub(r"(?is).*codes:", "", text)
    if pairs := re.findall(r"(\d+):\s*([^\s,;]+)", listed):
        return {int(code): name for code, name in pairs}
    pairs = re.findall(r'([^\t\n,;<>="#]+)=(\d+)', listed)
    return {int(code): name.strip() for name, code in pairs}


def _windows(body: str, path: Path) -> tuple[pd.DataFrame, list[str]]:
    """Return RFMix's sorted windows, and the names of their haplotype columns."""
    table = typed_table(table_in_text(body, path.name).read())
    haplotypes = [name for name in table.frame if re.fullmatch(r".+\.[01]", name)]
    names = {name.lower(): name for name in table.frame}
    if absent := [name for name in ("chm", "spos", "sgpos", "egpos") if name not in names]:
        raise FileFormatError(f"{path} is not laid out as RFMix writes it: it lacks {absent[0]}.")
    columns = {name: table.numbers(names[name]) for name in ("spos", "sgpos", "egpos")}
    columns |= {name: table.numbers(name) for name in haplotypes}
    windows = pd.DataFrame(columns, dtype=float).assign(chm=table.text(names["chm"]))
    windows = windows.dropna(how="all", subset=haplotypes or None).sort_values(["chm", "spos"])
    calls = windows[haplotypes].to_numpy()
    if not calls.size or not np.isfinite(calls).all() or (calls % 1).any():
        raise FileFormatError(
            f"{path} needs an ancestry code for each window, under SAMPLE.0 and SAMPLE.1."
        )
    return windows, haplotypes


def read_flare(path: Path) -> Table:
    """Stream FLARE's VCF. Ancestry changes midway between two markers."""
    file = open_vcf(path)
    labels = _legend("".join(re.findall(r"^##ANCESTRY=(.*)", file.header, re.MULTILINE)))
    rows: list[tuple[str, str, str, float, float, str]] = []
    chrom, position, calls, starts = "", 0.0, np.empty(0), np.empty(0)

    def close(haplotypes: Iterable[int], end: float) -> None:
        for at in haplotypes:
            haplotype, sample = divmod(at, len(file.samples))
            code = int(calls[at])
            ancestry = labels.get(code, str(code))
            rows.append(
                (file.samples[sample], str(haplotype + 1), chrom, starts[at], end, ancestry)
            )

    for records in file.blocks():
        if not (records.has("AN1") & records.has("AN2")).all():
            raise FileFormatError(f"{path} has no AN1 and AN2: give FLARE's .anc.vcf.gz output.")
        codes = np.hstack([records.numbers(key)[..., 0] for key in ("AN1", "AN2")])
        places = zip(
            records.sites["chrom"], records.sites["position_bp"].astype(float), strict=True
        )
        for (name, here), now in zip(places, np.nan_to_num(codes, nan=-1), strict=True):
            if name != chrom:
                close(range(len(calls)), position)
                starts = np.full(len(now), here)
            elif here < position:
                raise FileFormatError(f"{path}: the markers are not sorted, at {name}:{here:.0f}.")
            else:
                close(changed := np.flatnonzero(now != calls), (position + here) / 2)
                starts[changed] = (position + here) / 2
            chrom, position, calls = name, here, now
    close(range(len(calls)), position)
    names = ["sample", "haplotype", "chrom", "start_bp", "end_bp", "ancestry"]
    return Table(frame=pd.DataFrame(rows, columns=names), source=path.name)
