"""The one way to genotypes: a file of any format, opened without reading it."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import (
    Array,
    as_fractions,
    check_choice,
    check_size,
    check_unique,
    counted,
)
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.genetics.chromosomes import human_codes
from genestats.genetics.genotypes import plink
from genestats.genetics.genotypes.bgen import BgenReader
from genestats.genetics.genotypes.block import Block, joined
from genestats.genetics.genotypes.data import Genotypes, locate
from genestats.genetics.genotypes.reader import MemoryReader, Part, Reader
from genestats.genetics.genotypes.vcf import VcfReader
from genestats.genetics.regions import parse_region
from genestats.io.text import existing_file

_MOST_CALLS_IN_MEMORY = 10**10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GenotypeFile:
    """Genotypes that are read a block at a time. `open_genotypes` makes one.

    It holds only paths and options, so each worker of a cluster opens the files for itself.
    """

    _source: tuple[Path, ...] | Genotypes  # the calls, then any files of variants and samples
    _chosen: tuple[str, ...] | None = None
    _min_maf: float = 0.0
    _max_missing: float = 1.0
    _haploid_dosage: int = 2
    _left_out: tuple[str, ...] = ()
    _renamed: tuple[tuple[str, str], ...] = ()  # chromosomes

    @property
    def samples(self) -> pd.Index:
        """The ids of the samples that are read, in order."""
        return self._reader.samples[self._columns]

    def select(self, *, samples: Iterable[str]) -> "GenotypeFile":
        """Return the file with only these samples, in the order given."""
        chosen = self.samples[locate(self.samples, samples, "samples")]
        file = replace(self, _chosen=tuple(check_unique(chosen, "The chosen samples")))
        file.__dict__["_reader"] = self._reader
        return file

    def without(self, variants: Iterable[str]) -> "GenotypeFile":
        """Return the file less the variants with these ids."""
        file = replace(self, _left_out=tuple(sorted({*self._left_out, *map(str, variants)})))
        file.__dict__["_reader"] = self._reader
        return file

    def blocks(
        self, region: str | None = None, *, variants: Collection[str] | None = None
    ) -> Iterator[Genotypes]:
        """Yield all variants, or those of a region or with these ids, in the file's order."""
        for block in stream(self, None if region is None else parse_region(region), variants):
            if len(block):
                yield self._genotypes([block])

    def read(
        self, region: str | None = None, *, variants: Collection[str] | None = None
    ) -> Genotypes:
        """Return the same as one `Genotypes`, at 4 bytes a call."""
        blocks, n_calls = [], 0
        for block in stream(self, None if region is None else parse_region(region), variants):
            blocks.append(block)
            n_calls += len(block) * block.n_samples
            remedy = "read a region, or stream the file with open_genotypes"
            check_size(n_calls, _MOST_CALLS_IN_MEMORY, "calls in memory", remedy)
        if not n_calls:
            where = f" in {region}; check its chromosome and build" if region else ""
            which = " with the ids given" * (variants is not None)
            if any(block.tally["variants_filtered"] for block in blocks):
                which += " that pass min_maf and max_missing"
            raise InputError(f"{name_of(self)} has no biallelic variants{which}{where}.")
        return self._genotypes(blocks)

    def __repr__(self) -> str:
        return f"GenotypeFile({name_of(self)}, {counted(len(self.samples), 'sample')})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reader"} | {
            "_is_copy": True
        }

    @cached_property
    def _reader(self) -> Reader:
        if isinstance(self._source, Genotypes):
            return MemoryReader(self._source)
        if "_is_copy" not in vars(self):
            return _open(self._source, self._haploid_dosage)
        files = [*map(existing_file, self._source)]  # a worker gets a copy with each task
        files += filter(Path.exists, (Path(f"{files[0]}.{kind}") for kind in ("tbi", "csi")))
        versions = tuple((s.st_ino, s.st_size, s.st_mtime_ns) for s in map(os.stat, files))
        return _open_once(self._source, self._haploid_dosage, versions)

    @cached_property
    def _columns(self) -> Array:
        known = self._reader.samples
        return np.arange(len(known))[locate(known, self._chosen, "samples")]

    @cached_property
    def _unwanted(self) -> pd.Index:
        return pd.Index(self._left_out, dtype=object)

    def _genotypes(self, blocks: list[Block]) -> Genotypes:
        block = joined(blocks, len(self._columns))
        findings = findings_of(self, block.tally)
        return Genotypes(
            dosage=block.dosages().T,
            samples=self.samples,
            variants=block.variants,
            findings=findings,
        )


GenotypeSource: TypeAlias = GenotypeFile | Genotypes | PathLike


@public
def open_genotypes(
    path: PathLike,
    *,
    samples: Iterable[str] | None = None,
    min_maf: float = 0.0,
    max_missing: float = 1.0,
    haploid_dosage: int = 2,
    sample_file: PathLike | None = None,
) -> GenotypeFile:
    """Open PLINK 1, PLINK 2, VCF, BCF or BGEN genotypes, and read nothing until asked.

    Scans, LD and clumping take the result, and hold a block of it at a time. The counted allele
    is column 5 of a ``.bim``, a BGEN's second allele, and ALT elsewhere. Variants with several ALT
    alleles are left out, and reported.

    Parameters
    ----------
    path
        The file, or a PLINK prefix. PLINK 2, BCF, BGEN and indexes need the ``genotypes`` extra.
    samples
        The ids to read, in this order. By default all.
    min_maf, max_missing
        Leave out variants with a rarer minor allele, or a larger share of missing calls, among
        the samples that are read.
    haploid_dosage
        What a haploid ALT call of a VCF or BGEN counts as: 2, as in PLINK's files, or 1.
    sample_file
        A BGEN's ``.sample`` file, if it is not beside it under the same name.

    Returns
    -------
    GenotypeFile
        It has ``samples``, and gives `Genotypes` by ``blocks(region)`` or ``read(region)``.
    """
    path = plink.genotype_path(path).absolute()
    others: list[Path] = []
    if path.suffix == ".bgen":
        beside = path.with_suffix(".sample")
        others = [existing_file(sample_file or beside)] if sample_file or beside.exists() else []
    elif sample_file is not None:
        raise InputError(f"sample_file= is for BGEN, and {path.name} has its own samples.")
    elif path.suffix in (".bed", ".pgen"):
        others = [plink.companion(path, "variants"), plink.companion(path, "samples")]
    file = GenotypeFile(
        _source=(path, *(other.absolute() for other in others)),
        _min_maf=float(as_fractions(min_maf, "min_maf")),
        _max_missing=float(as_fractions(max_missing, "max_missing")),
        _haploid_dosage=check_choice(haploid_dosage, (1, 2), "haploid_dosage"),
    )
    return file if samples is None else file.select(samples=samples)


@public
def read_genotypes(
    path: PathLike, *, region: str | None = None, haploid_dosage: int = 2
) -> Genotypes:
    """Read the genotypes of `open_genotypes` into memory, at 4 bytes a call.

    A VCF's DS field is preferred to its calls. A man's X dosage is 0 or 2 in every format.

    Parameters
    ----------
    path, haploid_dosage
        As for `open_genotypes`.
    region
        Such as "22" or "22:1000000-2000000", to hold only those variants in memory. A VCF's
        ``.tbi`` or ``.csi`` index is used.

    Returns
    -------
    Genotypes
        Dosages of samples by variants, with the allele that they count.
    """
    return open_genotypes(path, haploid_dosage=haploid_dosage).read(region)


def as_genotype_file(source: GenotypeSource, name: str = "genotypes") -> GenotypeFile:
    """Return a path, or genotypes in memory, as an opened file."""
    if isinstance(source, Genotypes):
        return GenotypeFile(_source=source)
    if not isinstance(source, GenotypeFile | str | os.PathLike):
        raise InputError(
            f"{name} must be a path, Genotypes or the result of open_genotypes, not "
            f"{type(source).__name__}."
        )
    return source if isinstance(source, GenotypeFile) else open_genotypes(source)


def as_cohort(source: GenotypeSource) -> GenotypeFile:
    """Return an opened file in which PLINK's chromosomes 23 to 26 are X, Y, XY and MT."""
    file = as_genotype_file(source)
    if isinstance(file._reader, VcfReader):  # its chromosomes are not known without reading it
        return file
    names = file._reader.chromosomes()
    cohort = replace(file, _renamed=tuple(p for p in human_codes(names).items() if p[0] in names))
    cohort.__dict__["_reader"] = file._reader
    return cohort


def stream(
    file: GenotypeFile, where: Part | None = None, ids: Collection[str] | None = None
) -> Iterator[Block]:
    """Yield blocks of the chosen samples, filtered. One may be empty, and only carry a tally."""
    wanted = None if ids is None else {str(name) for name in ids}
    for block in [where] if isinstance(where, Block) else file._reader.blocks(where, wanted):
        if file._left_out:
            block = block.take(file._unwanted.get_indexer(block.variants["variant_id"]) < 0)
        if file._renamed and block.variants["chrom"].isin(names := dict(file._renamed)).any():
            block = replace(block, variants=block.variants.replace({"chrom": names}))
        block = block.of_samples(file._columns)
        if file._min_maf > 0 or file._max_missing < 1:
            missing = 1 - block.n_called / block.n_samples
            keep = (block.maf >= file._min_maf - 1e-12) & (missing <= file._max_missing + 1e-12)
            block = block.take(keep, variants_filtered=int((~keep).sum()))
        yield block


def read_block(
    file: GenotypeFile, where: Part | None = None, ids: Collection[str] | None = None
) -> Block:
    """Return what `stream` yields as one block."""
    return joined(list(stream(file, where, ids)), len(file._columns))


def parts_of(file: GenotypeFile, n_variants: int) -> Iterable[Part]:
    """Cut a file into tasks of about this many variants, each of which `stream` takes."""
    return file._reader.parts(n_variants)


def chromosomes_of(file: GenotypeFile) -> list[str]:
    """Return a file's chromosomes."""
    return [dict(file._renamed).get(name, name) for name in file._reader.chromosomes()]


def pedigree_of(file: GenotypeFile) -> pd.DataFrame:
    """Return each sample's father, mother and sex (1 male, 2 female), as far as the file says."""
    if isinstance(file._reader, plink.BedReader | plink.PgenReader):
        return plink.read_pedigree(file._reader.sample_file).loc[file.samples]
    return pd.DataFrame({"father": None, "mother": None, "sex": 0}, file.samples)


def centimorgans_of(file: GenotypeFile) -> Array | None:
    """Return the map position of each row of a PLINK fileset that has them."""
    if isinstance(file._reader, plink.BedReader | plink.PgenReader):
        return plink.read_centimorgans(file._reader.variant_file)
    return None


def name_of(file: GenotypeFile) -> str:
    """Return what to call the genotypes in a message."""
    return "The genotypes" if isinstance(file._source, Genotypes) else file._source[0].name


def findings_of(file: GenotypeFile, tally: Counter[str]) -> Findings:
    """Return what was noticed in opening a file, and in reading the blocks of this tally."""
    name, findings = name_of(file), list(file._reader.findings)
    if file._renamed:
        pairs = ", ".join(f"{code} as {chrom}" for code, chrom in file._renamed)
        findings.append(
            notice("chromosome_codes", f"{name}: read chromosome {pairs}.", "converted")
        )
    if n := tally["multiallelic"]:
        message = (
            f"{name}: left out {counted(n, 'variant')} without exactly one ALT allele. Split them "
            "to keep them."
        )
        findings.append(notice("multiallelic", message, "dropped", n=n))
    if n := tally["haploid_calls"]:
        message = f"{name}: counted {counted(n, 'haploid call')} as 0 or {file._haploid_dosage}."
        findings.append(notice("haploid_calls", message, "converted", n=n))
    if n := tally["polyploid_calls"]:
        message = f"{name}: took {counted(n, 'variant')} with polyploid calls as missing."
        findings.append(notice("polyploid_calls", message, "masked", doubtful=True, n=n))
    if n := tally["variants_filtered"]:
        message = f"{name}: left out {counted(n, 'variant')} by min_maf or max_missing."
        findings.append(notice("variants_filtered", message, "dropped", n=n))
    return Findings(findings)


@lru_cache(maxsize=2)
def _open_once(paths: tuple[Path, ...], haploid_dosage: int, versions: object) -> Reader:
    """Open the files once in each process, and again if `versions` says that they changed."""
    return _open(paths, haploid_dosage)


def _open(paths: tuple[Path, ...], haploid_dosage: int) -> Reader:
    if paths[0].suffix == ".bed":
        return plink.BedReader(*paths)
    if paths[0].suffix == ".pgen":
        return plink.PgenReader(*paths)
    if paths[0].suffix == ".bgen":
        return BgenReader(paths[0], paths[1] if len(paths) > 1 else None, haploid_dosage)
    return VcfReader(paths[0], haploid_dosage)
