"""The variants near each gene, read once for a group of neighbouring genes."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from genestats.eqtl.study import Cohort, Gene
from genestats.genetics.genotypes.block import Block, joined
from genestats.genetics.genotypes.file import read_block
from genestats.genetics.regions import Region

_WINDOWS_READ_AHEAD = 8


def windows(
    genes: list[Gene], cohort: Cohort, width: int, tally: Counter[str] | None = None
) -> Iterator[tuple[Gene, Block]]:
    """Yield each gene, which are in genome order, with its variants in order of position."""
    held, reach = joined([], 0), ("", -1)
    for at, gene in enumerate(genes):
        start, end = max(gene.position_bp - width, 0), gene.position_bp + width
        if gene.chrom != reach[0] or end > reach[1]:
            limit = gene.position_bp + _WINDOWS_READ_AHEAD * width
            near = (g.position_bp for g in genes[at:] if g.chrom == gene.chrom)
            last = max(position for position in near if position <= limit) + width
            first = max(start, reach[1] + 1) if gene.chrom == reach[0] else start
            new = read_block(cohort.genotypes, Region(gene.chrom, first, last))
            if tally is not None:
                tally.update(new.tally, missing_dosages=int((new.n_samples - new.n_called).sum()))
            new = new.take(np.argsort(new.variants["position_bp"].to_numpy(), kind="stable"))
            kept = [_between(held, start, last)] if first > start else []
            held, reach = joined([*kept, new], new.n_samples), (gene.chrom, last)
        yield gene, _between(held, start, end)


def _between(block: Block, start: int, end: int) -> Block:
    return block.take(slice(*np.searchsorted(block.variants["position_bp"], [start, end + 1])))
