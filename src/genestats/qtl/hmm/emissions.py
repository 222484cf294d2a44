"""The chance of each genotype call in each hidden state, as markers by calls by states.

A call counts copies of the second allele: 0, 1 or 2. A dominant marker's call is 3 (not 2) or 4
(not 0). A missing call is -1, and has chance 1 in every state.

A call that the design cannot produce says nothing about the state, whatever constant it gets.
`impossible` is that constant: 1 treats it as missing, and the error rate charges it as an error.
"""

from collections.abc import Sequence

import numpy as np

from genestats.core.checks import Array

MISSING = -1
N_CALLS = 5
_MEANING = ({0}, {1}, {2}, {0, 1}, {1, 2})


def homozygous(founders: Array, error: float, impossible: float) -> Array:
    """A state is one founder. A founder without a homozygous call explains any call."""
    table = np.ones((3, N_CALLS))
    table[0, :3] = 1 - error, impossible, error
    table[2, :3] = error, impossible, 1 - error
    return table[_allele(founders)].transpose(0, 2, 1)


def diploid(founders: Array, pairs: Array, error: float) -> Array:
    """A state is a pair of founders."""
    table = np.ones((3, 3, N_CALLS))
    for one in (0, 2):
        table[one, 1, :3] = table[1, one, :3] = (1 - error, 1, error)[:: 1 - one]
        for other in (0, 2):
            for call, meaning in enumerate(_MEANING):
                if (one + other) // 2 in meaning:
                    table[one, other, call] = 1 - error / len(meaning)
                else:
                    table[one, other, call] = error * len(meaning) / 2
    alleles = _allele(founders)
    return table[alleles[:, pairs[:, 0]], alleles[:, pairs[:, 1]]].transpose(0, 2, 1)


def either(
    n_markers: int, choices: Sequence[tuple[int, int]], error: float, impossible: float
) -> Array:
    """Each individual has two possible states. `choices` gives their genotypes, class by class."""
    table = np.ones((N_CALLS, 2 * len(choices)))
    for at, genotypes in enumerate(choices):
        for call, meaning in enumerate(_MEANING):
            fits = [genotype in meaning for genotype in genotypes]
            if not all(fits):
                chances = np.where(fits, 1 - error, error) if any(fits) else impossible
                table[call, 2 * at : 2 * at + 2] = chances
    return np.broadcast_to(table, (n_markers, *table.shape))


def _allele(founders: Array) -> Array:
    return np.where(founders == MISSING, 1, founders)
