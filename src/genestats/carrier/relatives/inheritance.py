"""The genetic model of a pedigree, as factors for peeling.

Allele 0 is normal, 1 is pathogenic and on the screen, and 2 is pathogenic but not on it. A male's
single X is held as a homozygous pair.
"""

from collections.abc import Collection
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from genestats.carrier.relatives import peeling
from genestats.core.batch import spans
from genestats.core.checks import Array, check_size

MAX_TABLE_ENTRIES = 50_000_000
_ENTRIES_PER_PASS = 4_000_000

Fact = tuple[int, str]
"""A person's number, and their phenotype or the result of their test."""


class Model:
    """A pedigree with its mode of inheritance, ready to condition on facts."""

    def __init__(self, people: pd.DataFrame, x_linked: bool, hidden_alleles: bool) -> None:
        number = {name: at for at, name in enumerate(people.index)}
        parents = zip(people["father"], people["mother"], strict=True)
        self.scopes: list[tuple[int, ...]] = [
            (at,) if father is None else (at, number[father], number[mother])
            for at, (father, mother) in enumerate(parents)
        ]
        self.hemizygous = (people["sex"] == "male").to_numpy() & x_linked
        self.n_alleles = 3 if hidden_alleles else 2
        self.pairs = np.array(list(combinations_with_replacement(range(self.n_alleles), 2)))
        self.dose = (self.pairs > 0).sum(axis=1)
        self.steps = peeling.plan(self.scopes, len(people))
        self.size = sum(len(self.pairs) ** len(step.scope) for step in self.steps)
        alternative = "the pedigree has too many interlocking loops; leave out distant branches"
        check_size(self.size, MAX_TABLE_ENTRIES, "genotype combinations", alternative)

    def doses(self, facts: Collection[Fact], rates: dict[str, Any]) -> tuple[Array, Array]:
        """Return people x draws x (0, 1, 2 pathogenic alleles), and each draw's log-likelihood."""
        columns = np.broadcast_arrays(*map(np.atleast_1d, rates.values()))
        by_dose = (self.dose[:, None] == np.arange(3)).astype(float)
        doses, logliks = [], []
        for part in spans(len(columns[0]), max(_ENTRIES_PER_PASS // self.size, 1)):
            chunk = {name: column[part] for name, column in zip(rates, columns, strict=True)}
            tables = self._tables(facts, **chunk)
            genotypes, loglik = peeling.marginals(self.steps, self.scopes, tables, len(tables[0]))
            doses.append(genotypes @ by_dose)
            logliks.append(loglik)
        return np.concatenate(doses, axis=1), np.concatenate(logliks)

    def _tables(
        self,
        facts: Collection[Fact],
        carrier_frequency: Array,
        detection_rate: Array,
        mutation_rate: Array,
        penetrance: Array,
    ) -> list[Array]:
        first, second = self.pairs.T
        differ, alleles = first != second, np.eye(self.n_alleles)
        shares = [detection_rate, 1 - detection_rate]
        kinds = np.c_[0 * detection_rate, *(shares if self.n_alleles == 3 else [sum(shares)])]
        frequency = np.minimum(carrier_frequency, 0.5)
        q = (frequency / (1 + np.sqrt(1 - 2 * frequency)))[:, None]  # solves 2 q (1 - q)
        pool = (1 - q) * alleles[0] + q * kinds
        passed = (alleles[first] + alleles[second]) / 2
        mutated = (mutation_rate[:, None] * (kinds - alleles[0]))[:, None]
        gamete = (passed + passed[:, :1] * mutated).transpose(0, 2, 1)  # draws, allele, parent
        both = gamete[:, first, :, None] * gamete[:, second, None, :]
        son = np.broadcast_to((gamete[:, first] * ~differ[:, None])[:, :, None], both.shape)
        inherited = {
            (1, False): pool[:, first] * pool[:, second] * (1 + differ),
            (1, True): pool[:, first] * ~differ,
            (3, False): both + both.swapaxes(2, 3) * differ[:, None, None],
            (3, True): son,
        }
        affected, flagged = penetrance[:, None] * (self.dose == 2), (self.pairs == 1).any(axis=1)
        chances = {
            "affected": affected,
            "unaffected": 1 - affected,
            "positive": flagged,
            "negative": ~flagged,
            "carrier": self.dose > 0,
            "non-carrier": self.dose == 0,
        }
        people = zip(self.scopes, self.hemizygous, strict=True)
        tables = [inherited[len(scope), bool(single)] for scope, single in people]
        for person, fact in facts:
            chance = np.atleast_2d(chances[fact])
            if fact == "carrier" and not self.hemizygous[person]:
                chance = np.atleast_2d(self.dose == 1)
            tables[person] = tables[person] * (
                chance if tables[person].ndim == 2 else chance[:, :, None, None]
            )
        return tables
