"""Duplicates and relatives, by KING's estimator, which holds under population structure."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.batch import spans
from genestats.core.checks import Array, as_floats, counted
from genestats.core.findings import notice
from genestats.core.jit import in_threads, jit
from genestats.core.plotting import Axes, axes
from genestats.core.results import Detection
from genestats.genetics.genotypes.block import compact
from genestats.genetics.genotypes.file import GenotypeSource, as_cohort, findings_of
from genestats.genetics.genotypes.kernels import ones
from genestats.gwas.relationships import autosomes

SECOND_DEGREE, DUPLICATE = 2**-3.5, 2**-1.5
FEWEST_VARIANTS = 2000
_PAIRS_AT_ONCE = 50_000_000


class Relatives(Detection):
    """Related pairs. `flagged` are samples whose removal leaves no such pair.

    Attributes
    ----------
    pairs
        first, second, n_variants, ibs0 (the share of opposite homozygotes), kinship, and degree,
        which is 0 for duplicates and identical twins.
    """

    pairs: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw kinship against ibs0, which sets parents apart from siblings."""
        ax = axes(ax)
        ax.scatter(self.pairs["ibs0"], self.pairs["kinship"], s=8, rasterized=True)
        ax.set(xlabel="share of opposite homozygotes", ylabel="kinship")
        return ax

    def _flagged(self) -> Any:
        """Keep whoever has the fewest relatives left, and remove those relatives."""
        links: dict[str, set[str]] = {}
        for a, b in zip(self.pairs["first"], self.pairs["second"], strict=True):
            links.setdefault(a, set()).add(b)
            links.setdefault(b, set()).add(a)
        removed = []
        while links:
            for gone in sorted(links.pop(min(links, key=lambda name: len(links[name])))):
                removed.append(gone)
                for other in links.pop(gone) & links.keys():
                    links[other].discard(gone)
        return removed


@public
def find_relatives(genotypes: GenotypeSource, *, min_kinship: float = SECOND_DEGREE) -> Relatives:
    """Find the pairs with a kinship above `min_kinship`, by default of the second degree.

    Returns
    -------
    Relatives
        The pairs, and whom to remove. Time grows with the square of the samples; memory does not.

    References
    ----------
    Manichaikul et al. (2010). Bioinformatics 26, 2867.
    """
    file, least = as_cohort(genotypes), float(as_floats(min_kinship, "min_kinship"))
    n, parts = len(file.samples), []
    for span in spans(n, max(_PAIRS_AT_ONCE // n, 1)):
        counts = np.zeros((span.stop - span.start, span.stop, 5), np.int32)
        tally, n_variants = Counter[str](), 0
        for block in autosomes(file, tally=tally):
            packed = block.calls if block.is_packed else compact(np.rint(block.calls))
            planes, n_variants = _planes(packed, n), n_variants + len(block)
            in_threads(_count_pairs, len(counts), span.start, planes, counts, grain=64)
        for rows in spans(len(counts), 256):
            both, opposite, left, right, neither = np.moveaxis(counts[rows], 2, 0)
            with np.errstate(divide="ignore", invalid="ignore"):
                kin = 0.5 - (4.0 * opposite + left + right) / (4 * (both + np.minimum(left, right)))
            at = np.nonzero(kin > least)
            called = both[at] + left[at] + right[at] + neither[at]
            ids = file.samples[at[0] + span.start + rows.start], file.samples[at[1]]
            table = {"first": ids[0], "second": ids[1], "n_variants": called}
            parts.append(pd.DataFrame({**table, "ibs0": opposite[at] / called, "kinship": kin[at]}))
    pairs, findings = pd.concat(parts, ignore_index=True), findings_of(file, tally)
    pairs["degree"] = np.rint(-np.log2(2 * pairs["kinship"].where(pairs["kinship"] > 0))).abs()
    if n_variants < FEWEST_VARIANTS:
        message = f"{counted(n_variants, 'variant')} are too few to tell distant relatives."
        findings += [notice("few_variants", message, doubtful=True, n=n_variants)]
    return Relatives(pairs=pairs, findings=findings)


@jit
def _planes(packed: Array, n_samples: int) -> Array:
    """Return, by sample, a bit for each variant: heterozygous, homozygous, and the high bit."""
    n_words = (len(packed) + 63) // 64
    planes = np.zeros((n_samples, 3, n_words), np.uint64)
    low, high = np.empty((2, 4, packed.shape[1]), np.uint64)
    for word in range(n_words):
        low[:], high[:], used = 0, 0, np.uint64(0)
        for bit in range(min(64, len(packed) - 64 * word)):
            row, shift = packed[64 * word + bit], np.uint64(bit)
            used |= np.uint64(1) << shift
            for place in range(4):
                for byte in range(len(row)):
                    code = np.uint64(row[byte]) >> np.uint64(2 * place)
                    low[place, byte] |= (code & np.uint64(1)) << shift
                    high[place, byte] |= (code >> np.uint64(1) & np.uint64(1)) << shift
        for i in range(n_samples):
            a, b = low[i & 3, i >> 2], high[i & 3, i >> 2]
            planes[i, 0, word], planes[i, 1, word], planes[i, 2, word] = b & ~a, used & ~(a ^ b), b
    return planes


@jit
def _count_pairs(start: int, stop: int, first: int, planes: Array, counts: Array) -> None:
    for tile in range(start, stop, 32):
        for j in range(first + min(tile + 32, stop) - 1):
            for row in range(max(tile, j - first + 1), min(tile + 32, stop)):
                i = first + row
                both = opposite = left = right = neither = np.uint64(0)
                for w in range(planes.shape[2]):
                    homozygous = planes[i, 1, w] & planes[j, 1, w]
                    both += ones(planes[i, 0, w] & planes[j, 0, w])
                    opposite += ones(homozygous & (planes[i, 2, w] ^ planes[j, 2, w]))
                    left += ones(planes[i, 0, w] & planes[j, 1, w])
                    right += ones(planes[i, 1, w] & planes[j, 0, w])
                    neither += ones(homozygous)
                for k, count in enumerate((both, opposite, left, right, neither)):
                    counts[row, j, k] += count
