"""Opening a VCF or BCF, and streaming its records, through an index where there is one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from genestats.core.atomic import PathLike
from genestats.core.checks import check_unique
from genestats.core.errors import FileFormatError
from genestats.core.extras import require
from genestats.core.findings import Finding
from genestats.genetics.chromosomes import chromosome_name, chromosome_names, human_codes
from genestats.genetics.regions import Region
from genestats.genetics.vcf.records import Records
from genestats.io.tabix import IndexedText, find_index
from genestats.io.text import (
    decode,
    existing_file,
    find_encoding,
    open_bytes,
    starts_with,
    text_blocks,
)

_BLOCK_BYTES = 1 << 23
_SIGNATURE = b"##fileformat=VCF"


def is_vcf(path: PathLike) -> bool:
    """Say whether a file is a VCF or a BCF."""
    with open_bytes(path) as handle:
        start = handle.read(64)
    return start.startswith(b"BCF\x02") or _SIGNATURE in start.replace(b"\0", b"")


@dataclass(frozen=True)
class VcfFile:
    """A file's header. It holds nothing open, so it can be sent to another process."""

    path: Path
    header: str
    samples: list[str]

    def build(self) -> str | None:
        """Return the genome build that the contigs declare."""
        match = re.search(r"assembly=[^,>]*?(GRCh\d+|hg\d+)[\"']?[,>]", self.header, re.IGNORECASE)
        return match[1] if match else None

    def chromosomes(self) -> list[str]:
        """Return the contigs that the header declares."""
        return re.findall(r"^##contig=<(?:.*,)?ID=([^,>]+)", self.header, re.MULTILINE)

    def lengths(self) -> dict[str, int]:
        """Return the lengths that the header declares, by tidy chromosome name."""
        contigs = re.findall(
            r"^##contig=<.*?\bID=([^,>]+).*?\blength=([1-9]\d*)", self.header, re.M
        )
        return {chromosome_name(name): int(length) for name, length in contigs}

    def indexed_chromosomes(self) -> list[str]:
        """Return the chromosomes of a file that has an index."""
        index = find_index(self.path, [])
        if index is None or starts_with(self.path, b"BCF"):
            return self.chromosomes()
        return IndexedText(self.path, index).chromosomes

    def blocks(
        self, region: Region | None = None, findings: list[Finding] | None = None
    ) -> Iterator[Records]:
        """Yield the records, or those of a region, in blocks that are not empty."""
        index = region and find_index(self.path, [] if findings is None else findings)
        seen, above = set(chromosome_names(self.chromosomes())), 0
        for lines in self._lines(region, index, seen):
            records = Records.parse(lines, len(self.samples), self.path.name, above)
            above += len(records) + (not above) * self.header.count("\n")
            if region is not None:
                seen.update(chromosome_names(records.sites["chrom"].unique()))
                records = records.take(region.holds(records.sites, human_codes(seen)))
            if len(records):
                yield records

    def _lines(self, region: Region | None, index: Path | None, seen: set[str]) -> Iterator[bytes]:
        if starts_with(self.path, b"BCF"):
            yield from _bcf_lines(self.path, region if index else None)
        elif region and index:
            file = IndexedText(self.path, index)
            seen.update(chromosome_names(file.chromosomes))
            for chrom in np.array(file.chromosomes, object)[region.is_on(file.chromosomes)]:
                yield from (text.encode() for text in file.blocks(chrom, region.start, region.end))
        elif encoding := _unusual_text(self.path):
            yield from (text.encode() for text in text_blocks(self.path, encoding))
        else:
            with open_bytes(self.path) as handle:
                handle.readline()
                while lines := handle.read(_BLOCK_BYTES):
                    yield lines + handle.readline()


def open_vcf(path: PathLike) -> VcfFile:
    """Read the header of a local VCF or BCF that has samples."""
    path = existing_file(path)
    if not is_vcf(path):
        raise FileFormatError(f"{path} is not a VCF or BCF file.")
    if starts_with(path, b"BCF"):
        header = _open_bcf(path).raw_header
    elif encoding := _unusual_text(path):
        header = next(text_blocks(path, encoding))
    else:
        with open_bytes(path) as handle:
            lines = [handle.readline()]
            while lines[-1] and not lines[-1].startswith(b"#CHROM") and len(lines) < 1 << 22:
                lines.append(handle.readline())
                if lines[-1].strip() and not lines[-1].startswith(b"#"):
                    break
        header = decode(b"".join(lines), path)
    names = re.search(r"^#CHROM\t.*", header, re.MULTILINE)
    if names is None:
        raise FileFormatError(f"{path} has a damaged header: it lacks a tab-separated #CHROM line.")
    samples = names[0].rstrip().split("\t")[9:]
    if not samples:
        raise FileFormatError(f"{path} lists sites but no samples: use the file with genotypes.")
    check_unique(samples, f"The samples of {path.name}")
    return VcfFile(path, header[: names.end()] + "\n", samples)


def _unusual_text(path: Path) -> str | None:
    """Return the encoding of a file that an editor saved as UTF-16, or with lone returns."""
    with open_bytes(path) as handle:
        start = handle.read(32)
        plain = b"\0" not in start and b"\r#" not in start
        return None if plain else find_encoding(start + handle.readline(1 << 16), path)


def _open_bcf(path: Path) -> Any:
    cyvcf2 = require("cyvcf2", f"Reading {path.name}")
    try:
        return cyvcf2.VCF(str(path.resolve()))  # an absolute path is never taken for a URL
    except Exception as error:  # cyvcf2 raises a bare Exception
        raise FileFormatError(f"{path} has a damaged header: {error}") from None


def _bcf_lines(path: Path, region: Region | None) -> Iterator[bytes]:
    """Have htslib write the records as text, so that one decoder serves both formats."""
    reader = _open_bcf(path)
    step = max(_BLOCK_BYTES // (100 + 16 * len(reader.samples)), 1)
    try:
        parts = [reader]
        if region is not None:
            span = f":{max(region.start, 1)}-" + (f"{region.end}" if region.end < 2**31 else "")
            names = np.array(reader.seqnames, object)[region.is_on(reader.seqnames)]
            parts = [reader(name + span) for name in names]
        for records in parts:
            while lines := "".join(map(str, islice(records, step))):
                yield lines.encode()
    except Exception as error:  # cyvcf2 raises a bare Exception
        raise FileFormatError(f"{path} is truncated or damaged ({error}).") from None
    finally:
        reader.close()
