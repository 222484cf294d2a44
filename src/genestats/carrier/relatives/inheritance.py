"""The genetic model of a pedigree, as factors for peeling.

Allele 0 is normal, 1 is pathogenic and on the screen, and 2 is pathogenic but not on it. A male's
single X is held as a homozygous pair. A germline mosaic is a normal pair whose gametes are not.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from genestats.carrier.relatives import peeling
from genestats.carrier.relatives.onset import Onset
from genestats.core.batch import spans
from genestats.core.checks import Array, check_size

MAX_TABLE_ENTRIES = 50_000_000
_ENTRIES_PER_PASS = 4_000_000

Fact = tuple[int, str]
"""A person's number, and their phenotype or the result of their test."""

Rates = Mapping[str, Any]
"""Each rate, or its draws. Those of one ancestry have its name after a colon."""


@dataclass(frozen=True)
class Disease:
    """What is assumed besides the rates. People go by number."""

    inheritance: str
    fitness: float | None = None
    male_mutation_ratio: float = 1.0
    mosaic_share: float = 0.0
    mosaic_transmission: float = 0.5
    ancestry: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    onset: Onset | None = None
    likelihoods: Mapping[Fact, Array] = field(default_factory=dict)  # by pathogenic alleles

    def mutation_at_equilibrium(self, carrier_frequency: Any) -> Any:
        """Return the rate in eggs that replaces the alleles which selection removes."""
        f, k = self.fitness or 0.0, self.male_mutation_ratio
        if self.inheritance == "x-linked":
            return carrier_frequency * (1 - f) / (2 * (1 + f + k))
        q = allele_frequency(carrier_frequency)
        return (1 - f) * (q if self.inheritance == "dominant" else q**2) * 2 / (1 + k)


def allele_frequency(carrier_frequency: Any) -> Any:
    """Solve 2 q (1 - q) for q."""
    frequency = np.minimum(carrier_frequency, 0.5)
    return frequency / (1 + np.sqrt(1 - 2 * frequency))


class Model:
    """A pedigree with its mode of inheritance, ready to condition on facts."""

    def __init__(self, people: pd.DataFrame, disease: Disease, hidden_alleles: bool) -> None:
        number = {name: at for at, name in enumerate(people.index)}
        parents = zip(people["father"], people["mother"], strict=True)
        self.scopes: list[tuple[int, ...]] = [
            (at,) if father is None else (at, number[father], number[mother])
            for at, (father, mother) in enumerate(parents)
        ]
        self.people, self.disease, self.male = people, disease, (people["sex"] == "male").to_numpy()
        self.hemizygous = self.male & (disease.inheritance == "x-linked")
        self.n_alleles = 3 if hidden_alleles else 2
        self.n_mosaics = self.n_alleles - 1 if disease.mosaic_share else 0
        pairs = list(combinations_with_replacement(range(self.n_alleles), 2))
        self.pairs = np.array(pairs + [(0, 0)] * self.n_mosaics)
        self.dose = (self.pairs > 0).sum(axis=1)
        self.at_risk = self.dose >= (1 if disease.inheritance == "dominant" else 2)
        self.steps = peeling.plan(self.scopes, len(people))
        self.size = sum(len(self.pairs) ** len(step.scope) for step in self.steps)
        alternative = "the pedigree has too many interlocking loops; leave out distant branches"
        check_size(self.size, MAX_TABLE_ENTRIES, "genotype combinations", alternative)

    def doses(self, facts: Collection[Fact], rates: Rates) -> tuple[Array, Array]:
        """Return people x draws x (0, 1, 2 pathogenic alleles), and each draw's log-likelihood."""
        columns = np.broadcast_arrays(*map(np.atleast_1d, rates.values()))
        by_dose = (self.dose[:, None] == np.arange(3)).astype(float)
        doses, logliks = [], []
        for part in spans(len(columns[0]), max(_ENTRIES_PER_PASS // self.size, 1)):
            chunk = {name: column[part] for name, column in zip(rates, columns, strict=True)}
            tables = self._genotypes(chunk)
            for person, chance in self._evidence(facts, chunk):
                shape = (-1, len(self.pairs), *[1] * (tables[person].ndim - 2))
                tables[person] = tables[person] * chance.reshape(shape)
            genotypes, loglik = peeling.marginals(self.steps, self.scopes, tables, len(tables[0]))
            doses.append(genotypes @ by_dose)
            logliks.append(loglik)
        return np.concatenate(doses, axis=1), np.concatenate(logliks)

    def _genotypes(self, rates: Rates) -> list[Array]:
        """Return each person's chance of each genotype: as a founder, or given their parents'."""
        first, second = self.pairs.T
        differ, disease = first != second, self.disease
        mixtures = list(disease.ancestry.values()) or [{"": 1.0}]
        pools = [self._pool(rates, mixture) for mixture in mixtures]
        new = np.mean([kinds for _, kinds in pools], axis=0)  # how new mutations divide
        in_eggs = rates["mutation_rate"][:, None]
        if disease.fitness is not None:
            frequency = 1 - np.mean([pool[:, :1] for pool, _ in pools], axis=0)
            in_eggs = disease.mutation_at_equilibrium(2 * frequency * (1 - frequency))
        mutation = {False: in_eggs * new, True: in_eggs * disease.male_mutation_ratio * new}
        egg, sperm = self._gametes(mutation[False]), self._gametes(mutation[True])
        both = sperm[:, first, :, None] * egg[:, second, None, :]
        both = both + sperm[:, second, :, None] * egg[:, first, None, :] * differ[:, None, None]
        son = np.broadcast_to((egg[:, first] * ~differ[:, None])[:, :, None], both.shape)
        founders = dict(zip(disease.ancestry, pools, strict=False))
        tables: list[Array] = []
        shared: dict[tuple[Any, ...], Array] = {}
        for (person, *parents), male in zip(self.scopes, self.male, strict=True):
            key = bool(parents), male, person if person in founders else None
            if key not in shared:
                pool, single = founders.get(person, pools[0])[0], self.hemizygous[person]
                if parents:
                    table = son if single else both
                elif single:  # at equilibrium, a founder too may have a new mutation
                    gain = mutation[False] * (disease.fitness is not None)
                    table = (pool + pool[:, :1] * _moved(gain))[:, first] * ~differ
                else:
                    table = pool[:, first] * pool[:, second] * (1 + differ)
                shared[key] = self._with_mosaics(table, mutation[bool(male)])
            tables.append(shared[key])
        return tables

    def _pool(self, rates: Rates, mixture: Mapping[str, float]) -> tuple[Array, Array]:
        """Return draws x alleles: their frequencies, and their shares of the pathogenic ones."""
        pool: Any = 0.0
        mean_kinds: Any = 0.0
        for name, share in mixture.items():
            frequency, found = (
                rates.get(f"{rate}:{name}", rates.get(rate))
                for rate in ("carrier_frequency", "detection_rate")
            )
            shares = [found, 1 - found] if self.n_alleles == 3 else [np.ones(len(found))]
            kinds = np.c_[0 * found, *shares]
            moved = _moved(allele_frequency(frequency)[:, None] * kinds)
            pool = pool + share * (np.eye(self.n_alleles)[0] + moved)
            mean_kinds = mean_kinds + share * kinds
        return pool, mean_kinds

    def _gametes(self, mutation: Array) -> Array:
        """Return draws x the allele passed on x the parent's genotype."""
        alleles, disease = np.eye(self.n_alleles), self.disease
        passed = alleles[self.pairs].mean(axis=1)
        if self.n_mosaics:
            passed[-self.n_mosaics :] += disease.mosaic_transmission * (alleles[1:] - alleles[0])
        sporadic = _moved(mutation * (1 - disease.mosaic_share))[:, None]
        return (passed + passed[:, :1] * sporadic).transpose(0, 2, 1)

    def _with_mosaics(self, table: Array, mutation: Array) -> Array:
        """Make so many normal people mosaic that they pass on their share of new mutations."""
        if not self.n_mosaics:
            return table
        mosaic = mutation[:, 1:] * self.disease.mosaic_share / self.disease.mosaic_transmission
        factors = np.ones(table.shape[:2])
        factors[:, 0], factors[:, -self.n_mosaics :] = 1 - mosaic.sum(axis=1), mosaic
        return table * factors.reshape(*factors.shape, *[1] * (table.ndim - 2))

    def _evidence(self, facts: Collection[Fact], rates: Rates) -> list[tuple[int, Array]]:
        """Return the chance of each fact by genotype, and of each parent's having children."""
        disease, flagged = self.disease, (self.pairs == 1).any(axis=1)
        risks = rates["penetrance"][:, None], rates["phenocopy_rate"][:, None]
        affected = np.where(self.at_risk, *risks)
        chances = {
            "affected": affected,
            "unaffected": 1 - affected,
            "positive": flagged,
            "negative": ~flagged,
            "carrier": self.dose == 1,
            "non-carrier": self.dose == 0,
            "homozygous": self.dose == 2,
        }
        found = []
        for person, fact in facts:
            if (person, fact) in disease.likelihoods:
                chance = disease.likelihoods[person, fact][self.dose]
            elif disease.onset is not None and fact.endswith("affected"):
                by_age = disease.onset.chances(person, fact == "affected", *risks)
                chance = np.where(self.at_risk, *by_age)
            else:
                single = fact == "carrier" and self.hemizygous[person]
                chance = chances["homozygous" if single else fact]
            found.append((person, chance))
        if disease.fitness is not None:
            parents = {parent for _, *both in self.scopes for parent in both}
            fertile = np.where(self.at_risk, disease.fitness, 1)
            found += [(parent, fertile) for parent in parents]
        return found


def _moved(gain: Array) -> Array:
    """Return the change in allele frequencies when `gain` is taken from the normal allele."""
    return np.c_[-gain.sum(axis=1), gain[:, 1:]]
