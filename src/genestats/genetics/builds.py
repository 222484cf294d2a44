"""Lifting variants from one genome build to another."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, check_columns, counted, listing
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Finding, notice
from genestats.genetics.chromosomes import chromosome_name, chromosome_names, human_codes
from genestats.genetics.genotypes.data import Genotypes
from genestats.genetics.ld.data import LDMatrix
from genestats.genetics.matching import builds_differ
from genestats.genetics.sumstats.data import SummaryStats
from genestats.io.text import read_text

Placed = TypeVar("Placed", SummaryStats, Genotypes, LDMatrix)

_COMPLEMENT = str.maketrans("ACGTacgt", "TGCAtgca")
_ALLELES = ["effect_allele", "other_allele"]
_LOST = {
    "unmapped": "that the chain does not map",
    "several": "that map to several places",
    "reversed_indel": "whose indel changes strand, and so needs the new reference to be placed",
}


@public
def liftover(data: Placed, chain: PathLike, *, build: str | None = None) -> Placed:
    """Move variants to another genome build, by a UCSC chain file.

    Where the new build has the other strand, alleles become their reverse complements; the effect
    allele is the same one, so effects and dosages stay. Ids stay too. Variants that map nowhere or
    to several places, and indels that change strand, are left out and reported.

    Parameters
    ----------
    data
        `SummaryStats`, `Genotypes` or an `LDMatrix`, with chromosomes and positions.
    chain
        A local file such as ``hg19ToHg38.over.chain.gz``. Nothing is downloaded.
    build
        The name of the new build. By default it is read from a name like the one above.

    Returns
    -------
    SummaryStats, Genotypes or LDMatrix
        The same kind of container, in the same order, on the new build.

    References
    ----------
    Hinrichs et al. (2006). Nucleic Acids Research 34, D590.
    """
    if not isinstance(data, SummaryStats | Genotypes | LDMatrix):
        kind = type(data).__name__
        raise InputError(f"data must be SummaryStats, Genotypes or an LDMatrix, not {kind}.")
    variants = data.table if isinstance(data, SummaryStats) else data.variants
    check_columns(variants, ["chrom", "position_bp"], "The variants")
    lifter, name = _open_chain(chain), Path(chain).name
    named = re.match(r"(hg\d+|mm\d+|GRC[hm]\d+)_?to_?(hg\d+|mm\d+|GRC[hm]\d+)", name, re.IGNORECASE)
    old = getattr(data, "build", None)
    if named and old and builds_differ({"data": old, "chain": named[1]}):
        raise InputError(f"The data are on {old}, but {name} starts from {named[1]}: use another.")
    lifted, status = _lift(variants, lifter)
    if not (kept := np.isin(status, ["ok", "reversed"])).any():
        raise InputError(
            f"{name} maps none of the variants: check that it starts from their build."
        )
    findings = data.findings + _findings(variants["variant_id"], status, name)
    build = build or (re.sub("^(Hg|Mm)", lambda m: m[0].lower(), named[2]) if named else None)
    if isinstance(data, SummaryStats):
        changes: Any = {"table": lifted[kept], "build": build}
        return replace(data, **changes, findings=findings)
    if isinstance(data, Genotypes):
        return replace(data, dosage=data.dosage[:, kept], variants=lifted[kept], findings=findings)
    r = data.r[np.ix_(kept, kept)]
    return replace(data, r=r, variants=lifted[kept], build=build, findings=findings)


def _open_chain(path: PathLike) -> Any:
    from liftover import ChainFile

    text = read_text(path)
    if not re.search(r"^chain\s", text, re.MULTILINE):
        raise FileFormatError(f"{path} is not a chain file: no line starts with 'chain'.")
    with tempfile.TemporaryDirectory() as folder:  # the library reads plain or gzipped ASCII only
        plain = Path(folder, "plain.chain")
        plain.write_text(text.rstrip() + "\n\n", encoding="utf-8", newline="\n")
        try:
            return ChainFile(str(plain), one_based=True)
        except (ValueError, RuntimeError, IndexError, OverflowError) as error:
            raise FileFormatError(f"{path} is truncated or damaged ({error}).") from None


def _lift(variants: pd.DataFrame, lifter: Any) -> tuple[pd.DataFrame, Array]:
    """Return the variants in their new places, and what became of each."""
    targets = {chromosome_name(name): lifter[name] for name in lifter.keys()}  # noqa: SIM118
    chroms = chromosome_names(variants["chrom"])
    numbered = {
        number: targets[n] for number, n in human_codes(set(chroms)).items() if n in targets
    }
    targets = numbered | targets
    positions = variants["position_bp"].to_numpy(float, na_value=np.nan, copy=True)
    alleles = variants.reindex(columns=_ALLELES).to_numpy(object, copy=True)
    status = np.full(len(variants), "unmapped", object)
    for row, (chrom, position) in enumerate(zip(chroms.tolist(), positions.tolist(), strict=True)):
        hits = targets[chrom][int(position)] if chrom in targets and position >= 1 else []
        if len(hits) != 1:
            status[row] = "several" if hits else "unmapped"
            continue
        (chroms[row], positions[row], strand), status[row] = hits[0], "ok"
        if strand == "-":
            known = [allele for allele in alleles[row] if isinstance(allele, str)]
            lengths = {len(allele) for allele in known} or {1}
            if len(lengths) > 1 or {"I", "D", "-"} & set(known):
                status[row] = "reversed_indel"
                continue
            positions[row] -= lengths.pop() - 1
            alleles[row] = [
                a.translate(_COMPLEMENT)[::-1] if isinstance(a, str) else a for a in alleles[row]
            ]
            status[row] = "reversed"
    changed = {name: alleles[:, at] for at, name in enumerate(_ALLELES) if name in variants}
    whole = np.nan_to_num(positions).astype(np.int64)
    return variants.assign(chrom=chromosome_names(chroms), position_bp=whole, **changed), status


def _findings(ids: pd.Series, status: Array, chain: str) -> list[Finding]:
    n, turned = int(np.isin(status, ["ok", "reversed"]).sum()), int((status == "reversed").sum())
    message = f"Lifted {counted(n, 'variant')} by {chain}; {turned:,} changed strand."
    findings = [notice("lifted", message, "converted", n=n, n_other_strand=turned)]
    for reason, what in _LOST.items():
        if len(lost := ids[status == reason]):
            message = f"Dropped {counted(len(lost), 'variant')} {what}: {listing(lost, 3)}."
            doubtful = len(lost) > 0.05 * len(ids)
            findings.append(
                notice("not_lifted", message, "dropped", doubtful=doubtful, n=len(lost), why=reason)
            )
    return findings
