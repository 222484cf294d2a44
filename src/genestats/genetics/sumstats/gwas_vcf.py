"""GWAS-VCF: summary statistics for the ALT allele, with a trait in each sample column."""

import re
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path

import pandas as pd

from genestats.core.errors import FileFormatError
from genestats.genetics.genotypes.read import Region
from genestats.genetics.sumstats import streaming
from genestats.io import Table
from genestats.io.text import open_text

_FIXED = {0: "chrom", 1: "position_bp", 2: "variant_id", 3: "other_allele", 4: "effect_allele"}
_FIELDS = {
    "ES": "beta",
    "SE": "se",
    "LP": "neg_log10_pvalue",
    "AF": "effect_allele_frequency",
    "SS": "n",
}
_FORMAT = 8


def vcf_header(path: Path) -> str:
    """Return the ``##`` lines of a VCF, and nothing for another file."""
    with open_text(path) as handle:
        if handle.read(16) != "##fileformat=VCF":
            return ""
        return "\n" + "".join(takewhile(lambda line: line[:2] in ("##", "v4"), handle))


def vcf_build(header: str) -> str | None:
    """Return the genome build that a VCF's contigs declare."""
    match = re.search(r"assembly=[^,>]*?(GRCh\d+|hg\d+)[\"']?[,>]", header, re.IGNORECASE)
    return match[1] if match else None


def read_gwas_vcf(path: Path, span: Region | None, ids: Collection[str] | None) -> Table:
    """Return a row for each trait and variant, as text under the standard names."""
    wanted = streaming.among(ids, [2]) if ids is not None else lambda _: True
    wanted = wanted if span is None else streaming.in_region(span, 0, 1)
    rows = []
    with open_text(path) as handle:
        stream = streaming.LineStream(handle, path.name)
        traits = stream.names[_FORMAT + 1 :]
        for line in stream.select(wanted, 2):
            cells = line.rstrip("\n").split("\t")
            if not traits or len(cells) != len(stream.names) or "ES" not in cells[_FORMAT]:
                raise FileFormatError(
                    f"{path.name} is not a whole GWAS-VCF: the line of {cells[0][:20]!r} lacks "
                    "the field ES for some trait."
                )
            fixed = [cells[at] for at in _FIXED]
            for trait, cell in zip(traits, cells[_FORMAT + 1 :], strict=True):
                values = dict(zip(cells[_FORMAT].split(":"), cell.split(":"), strict=False))
                rows.append([trait, *fixed, *(values.get(key, "") for key in _FIELDS)])
    columns = ["trait", *_FIXED.values(), *_FIELDS.values()]
    return Table(frame=pd.DataFrame(rows, columns=columns, dtype=object), source=path.name)
