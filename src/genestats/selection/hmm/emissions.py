"""The probability of a sample's counts at each allele frequency."""

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import Array, check_size
from genestats.selection.hmm import kernels
from genestats.selection.hmm.lattice import Lattice

_MAX_POOL_ENTRIES = 100_000_000


class Emission:
    """One sample at many loci. Loci with the same counts and error rates share a column.

    Attributes
    ----------
    which
        The column of each locus.
    constant
        For each locus, the log of the factor that `table` leaves out.
    """

    def __init__(self, k: Array, n: Array, lost: Array, gained: Array, pool: int | None) -> None:
        key = n.astype(np.int64) * (int(n.max()) + 1) + k
        for rate in (lost, gained):
            if rate.min() < rate.max():
                key = pd.factorize(rate)[0] * len(k) + pd.factorize(key)[0]
        _, example, which = np.unique(key, return_index=True, return_inverse=True)
        k, n, lost, gained = (values[example].astype(float) for values in (k, n, lost, gained))
        best = np.clip(k / np.maximum(n, 1), gained, 1 - lost)
        self._samples = np.column_stack([k, n, lost, gained])
        self._peak = special.xlogy(k, best) + special.xlog1py(n - k, -best)
        self._pool = pool
        self._tables: dict[Lattice, Array] = {}
        self.which = which.astype(np.uint32)
        self.constant = (_log_choose(n, k) + self._peak)[which]

    def table(self, lattice: Lattice) -> Array:
        """Return nodes x columns. Only the last lattice's table is kept."""
        table = self._tables.get(lattice)
        if table is None:
            table = self._pooled(lattice, self._pool) if self._pool else self._at(lattice.frequency)
            self._tables = {lattice: table}
        return table

    def _at(self, frequency: Array) -> Array:
        return kernels.emissions(frequency, self._samples, self._peak)

    def _pooled(self, lattice: Lattice, pool: int) -> Array:
        check_size(
            (len(lattice) + len(self._samples)) * (pool + 1),
            _MAX_POOL_ENTRIES,
            "pool probabilities",
            "a pool so much larger than the read depth adds little noise, so leave out its size",
        )
        copies, p = np.arange(pool + 1.0), lattice.frequency[:, None]
        drawn = special.xlogy(copies, p) + special.xlog1py(pool - copies, -p)
        return np.exp(drawn + _log_choose(pool, copies)) @ self._at(copies / pool)


class GenotypeEmission:
    """One diploid's genotype likelihoods at many loci, under Hardy-Weinberg proportions."""

    def __init__(self, likelihoods: Array, lost: Array, gained: Array) -> None:
        peak = likelihoods.max(axis=1)
        none, one, two = (likelihoods / peak[:, None]).T
        self._by_genotype = np.array([  # each of the two copies is miscalled on its own
            none * (1 - a) * (1 - b) + one * (a + b - 2 * a * b) + two * a * b
            for a, b in ((gained, gained), (gained, 1 - lost), (1 - lost, 1 - lost))
        ])  # fmt: skip
        self._tables: dict[Lattice, Array] = {}
        self.which, self.constant = np.arange(len(peak), dtype=np.uint32), np.log(peak)

    def table(self, lattice: Lattice) -> Array:
        """Return nodes x loci. Only the last lattice's table is kept."""
        table = self._tables.get(lattice)
        if table is None:
            p = lattice.frequency
            table = np.column_stack([(1 - p) ** 2, 2 * p * (1 - p), p**2]) @ self._by_genotype
            self._tables = {lattice: table}
        return table


Sample = Emission | GenotypeEmission


def _log_choose(n: Array | int, k: Array) -> Array:
    return -np.log1p(n) - special.betaln(k + 1, n - k + 1)
