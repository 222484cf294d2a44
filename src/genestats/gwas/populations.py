"""Differences between populations: Fst, and the f3, f4 and D statistics."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import text_labels
from genestats.core.arguments import public
from genestats.core.checks import Array, as_positive, check_choice, check_integer, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.results import Estimate, Result
from genestats.genetics.association.people import by_sample
from genestats.genetics.genotypes.file import GenotypeSource, as_cohort, findings_of, stream
from genestats.gwas.relationships import NOT_AUTOSOMES
from genestats.stats.resampling import ratio_jackknife

_FEW_BLOCKS = 20


class Frequencies(Result):
    """Allele frequencies by population, with the statistics that are made of them.

    Each statistic has its error from the block jackknife, and uses the variants that all its
    populations have.

    Attributes
    ----------
    frequency, n_alleles
        Variants by populations.
    blocks
        Each variant's jackknife block.
    """

    frequency: pd.DataFrame
    n_alleles: pd.DataFrame
    blocks: Array
    _heterozygous: pd.DataFrame

    def fst(
        self, method: str = "hudson", *, block_variants: int | None = None
    ) -> Estimate[pd.Series]:
        """Return each pair's Fst, as a ratio of sums, by "hudson" or "weir_cockerham".

        With `block_variants`, blocks hold that many of the pair's varying variants, as in PLINK.
        """
        check_choice(method, ("hudson", "weir_cockerham"), "method")
        found = {}
        for pair in combinations(self.frequency.columns, 2):
            (a, b), (n, m), rows = self._columns(pair, 2)
            if method == "hudson":
                top = (a - b) ** 2 - a * (1 - a) / (n - 1) - b * (1 - b) / (m - 1)
                bottom = a * (1 - b) + b * (1 - a)
            else:
                het = self._heterozygous[list(pair)].to_numpy()[rows].sum(axis=1)
                top, bottom = _weir_cockerham(a, b, n / 2, m / 2, het)
            blocks = self.blocks[rows][varies := bottom != 0]
            if block_variants is not None:
                blocks = np.arange(len(blocks)) // check_integer(block_variants, "block_variants")
            found[", ".join(pair)] = ratio_jackknife(top[varies], bottom[varies], blocks)
        return self._estimate(found, f"Fst, {method}")

    def f3(
        self, triples: Iterable[Sequence[str]], *, outgroup: bool = False
    ) -> Estimate[pd.Series]:
        """Return f3 for each (target, source, source). Below zero, the target is admixed.

        It is divided by the target's heterozygosity, unless the target is an `outgroup`.
        """
        found = {}
        for names in _groups(triples):
            (c, a, b), (n, *_), rows = self._columns(names, 3)
            if (self._heterozygous[names[0]] == 0).all():
                n = np.maximum(n / 2, 2)  # pseudo-haploid or inbred calls hold one allele each
            h = c * (1 - c) * n / (n - 1)
            bottom = np.ones(len(c)) if outgroup else 2 * h
            found[", ".join(names)] = ratio_jackknife(
                (c - a) * (c - b) - h / n, bottom, self.blocks[rows]
            )
        return self._estimate(found, "f3")

    def f4(self, quartets: Iterable[Sequence[str]]) -> Estimate[pd.Series]:
        """Return the mean of (w - x)(y - z), for each (w, x, y, z)."""
        return self._four(quartets, "f4")

    def d(self, quartets: Iterable[Sequence[str]]) -> Estimate[pd.Series]:
        """Return Patterson's D, which has the sign of f4, and so of BABA less ABBA."""
        return self._four(quartets, "D")

    def _four(self, quartets: Iterable[Sequence[str]], kind: str) -> Estimate[pd.Series]:
        found = {}
        for names in _groups(quartets):
            (w, x, y, z), _, rows = self._columns(names, 4)
            bottom = (w + x - 2 * w * x) * (y + z - 2 * y * z) if kind == "D" else np.ones(len(w))
            found[", ".join(names)] = ratio_jackknife((w - x) * (y - z), bottom, self.blocks[rows])
        return self._estimate(found, kind)

    def _columns(self, names: Sequence[str], size: int) -> tuple[Array, Array, Array]:
        if len(set(names)) != size or len(names) != size:
            raise InputError(f"Give {size} different populations, not {listing(names)}.")
        names = [check_choice(name, self.frequency.columns, "The population") for name in names]
        if not (rows := (self.n_alleles[names] > 0).all(axis=1).to_numpy()).any():
            raise EstimationError(f"No variant is called in all of {listing(names)}.")
        return (
            self.frequency[names].to_numpy()[rows].T,
            self.n_alleles[names].to_numpy()[rows].T,
            rows,
        )

    def _estimate(self, found: dict[str, tuple[float, float]], method: str) -> Estimate[pd.Series]:
        table = pd.DataFrame.from_dict(found, "index", columns=["estimate", "se"])
        return Estimate(
            estimate=table["estimate"], se=table["se"], method=method, findings=self.findings
        )


@public
def population_frequencies(
    genotypes: GenotypeSource, populations: Any, *, block_bp: float = 5_000_000
) -> Frequencies:
    """Count autosomal alleles in each population, once for any number of statistics.

    Parameters
    ----------
    populations
        Each sample's population: a Series, a table or a file.
    block_bp
        The length of the jackknife's blocks.

    Returns
    -------
    Frequencies
        With the methods `fst`, `f3`, `f4` and `d`.

    References
    ----------
    Patterson et al. (2012). Genetics 192, 1065.
    Bhatia et al. (2013). Genome Research 23, 1514.
    """
    file, length = as_cohort(genotypes), float(as_positive(block_bp, "block_bp"))
    table, findings = by_sample(populations, file.samples, "populations")
    if table.shape[1] != 1:
        raise InputError(f"populations needs one column of labels, not {listing(table.columns)}.")
    labels, tally, parts, sites = text_labels(table.iloc[:, 0]), Counter[str](), [], []
    if len(names := sorted(set(labels) - {""})) < 2:
        raise InputError("populations needs two groups or more.")
    for block in stream(file):
        tally += block.tally
        block = block.take(~block.variants["chrom"].isin(NOT_AUTOSOMES).to_numpy())
        groups = [block.of_samples(np.flatnonzero(labels == name)) for name in names]
        parts.append([(g.mean / 2, 2 * g.n_called, g.counts[:, 1]) for g in groups])
        sites.append(block.variants)
    variants = pd.concat(sites, ignore_index=True)
    frequency, n_alleles, heterozygous = (
        pd.DataFrame(values.T, variants["variant_id"], names)
        for values in np.concatenate(parts, axis=2).swapaxes(0, 1)
    )
    blocks, n_blocks = np.empty(len(variants), int), 0
    for _, own in variants.sort_values("position_bp").groupby("chrom"):
        places, start = own["position_bp"].to_numpy(), 0
        while start < len(places):
            stop = int(np.searchsorted(places, places[start] + length))
            blocks[own.index[start:stop]], n_blocks, start = n_blocks, n_blocks + 1, stop
    if n_blocks < _FEW_BLOCKS:
        message = f"With {n_blocks} jackknife blocks, the errors are rough: lower block_bp."
        findings += [notice("few_blocks", message, doubtful=True, n=n_blocks)]
    return Frequencies(
        frequency=frequency.where(n_alleles > 0),
        n_alleles=n_alleles,
        blocks=blocks,
        findings=findings + findings_of(file, tally),
        _heterozygous=heterozygous,
    )


def _groups(groups: Iterable[Any]) -> list[Sequence[str]]:
    """Take one group of populations as a list of one."""
    groups = list(groups)
    return [groups] if not groups or isinstance(groups[0], str) else groups


def _weir_cockerham(a: Array, b: Array, n: Array, m: Array, het: Array) -> tuple[Array, Array]:
    """Return the variance between two populations of n and m people, and the total."""
    size, p, h = (n + m) / 2, (n * a + m * b) / (n + m), het / (n + m)
    between = (n * (a - p) ** 2 + m * (b - p) ** 2) / size
    within, free = p * (1 - p) - between / 2, np.maximum(size - 1, 1e-9)
    top = size * (n + m) / (2 * n * m) * (between - (within - h / 4) / free)
    return top, top + size / free * (within - (2 * size - 1) / (4 * size) * h) + h / 2
