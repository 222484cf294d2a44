"""What the engine asks of each format, and the formats that are read by row number."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from genestats.core.batch import spans
from genestats.core.checks import Array
from genestats.core.findings import Finding
from genestats.genetics.genotypes.block import SITE_COLUMNS, Block, compact, empty_packed
from genestats.genetics.genotypes.data import Genotypes
from genestats.genetics.genotypes.sites import SiteIndex, site_table
from genestats.genetics.regions import Region

BLOCK_CALLS = 1 << 24
Part: TypeAlias = Region | range | Block
"""A piece of a file that a worker can read alone; or the calls themselves, where there is none."""


class Reader:
    """A format whose variants can be read by their row numbers.

    A subclass sets `samples`, and defines `site_tables` and `calls`.
    """

    samples: pd.Index
    findings: tuple[Finding, ...] = ()

    def site_tables(self) -> Iterable[pa.Table]:
        """Yield all variants in order, with the columns `SITE_COLUMNS`."""
        raise NotImplementedError

    def calls(self, rows: Array, tally: Counter[str]) -> Array:
        """Return the calls of these rows, which are in rising order, as `Block` holds them."""
        raise NotImplementedError

    @cached_property
    def sites(self) -> SiteIndex:
        """The variants, read at the first need."""
        return SiteIndex(self.site_tables())

    def chromosomes(self) -> list[str]:
        """Return the chromosomes, in the file's order."""
        return self.sites.chromosomes

    def parts(self, n_variants: int) -> Iterable[Part]:
        """Cut the file into pieces of about this many variants."""
        return [range(span.start, span.stop) for span in spans(len(self.sites), n_variants)]

    def blocks(self, where: Region | range | None, ids: Collection[str] | None) -> Iterator[Block]:
        """Yield the biallelic variants that were asked for, in the file's order."""
        n = len(self.samples)
        for sites in self.sites.select(where, ids):
            alleles = sites["effect_allele"]
            if several := [name for name in alleles.dropna().unique() if "," in name]:
                left_out, sites = alleles.isin(several).sum(), sites[~alleles.isin(several)]
                yield Block(sites[:0], empty_packed(0, n), n, Counter(multiallelic=int(left_out)))
            for span in spans(len(sites), max(BLOCK_CALLS // max(n, 1), 1)):
                tally: Counter[str] = Counter()
                yield Block(sites[span], self.calls(sites.index[span].to_numpy(), tally), n, tally)


class MemoryReader(Reader):
    """`Genotypes`, read like a file."""

    def __init__(self, genotypes: Genotypes) -> None:
        self._genotypes, self.samples = genotypes, genotypes.samples
        self.findings = genotypes.findings

    def site_tables(self) -> Iterable[pa.Table]:
        """Yield the variants. One without a position is in no region."""
        variants = self._genotypes.variants[SITE_COLUMNS]
        positions = np.nan_to_num(variants["position_bp"].to_numpy(float, na_value=-1), nan=-1)
        yield site_table(variants.assign(position_bp=positions.astype(np.int64)))

    def calls(self, rows: Array, tally: Counter[str]) -> Array:
        """Return some variants' calls."""
        return compact(self._genotypes.dosage.T[rows])


def runs_of(rows: Array) -> Iterator[tuple[int, int]]:
    """Yield where each run of consecutive numbers starts and stops in `rows`."""
    edges = np.r_[0, np.flatnonzero(np.diff(rows) != 1) + 1, len(rows)]
    return zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True)
