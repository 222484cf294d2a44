"""From a call's arguments to the model of a pedigree, its facts and its rates."""

import bisect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.carrier.data import Pedigree
from genestats.carrier.rates import Rate, as_rate
from genestats.carrier.read.pedigrees import decode
from genestats.carrier.relatives.inheritance import Disease, Fact, Model
from genestats.carrier.relatives.onset import Onset, as_curves, is_curve
from genestats.core.checks import Array, as_floats, as_fractions, check_choice, listing, reject
from genestats.core.errors import InputError

INHERITANCE = ("recessive", "x-linked", "dominant")


class Problem(NamedTuple):
    """A model with all that is known."""

    model: Model
    facts: tuple[Fact, ...]
    rates: dict[str, Rate]

    @property
    def means(self) -> dict[str, float]:
        """The value or posterior mean of each rate."""
        return {name: rate.mean for name, rate in self.rates.items()}

    def solve(self) -> tuple[Array, float]:
        """Return people x copies of pathogenic alleles, and the log-likelihood."""
        doses, loglik = self.model.doses(self.facts, self.means)
        if not np.isfinite(loglik[0]):
            raise self._impossible()
        return doses[:, 0], float(loglik[0])

    def _impossible(self) -> InputError:
        """Name the first fact, from the founders down, that those before it rule out."""

        def ruled_out(last: int) -> bool:
            return not np.isfinite(self.model.doses(self.facts[: last + 1], self.means)[1][0])

        at = bisect.bisect_left(range(len(self.facts)), True, key=ruled_out)
        person, fact = self.facts[at]
        remedy = "a mutation_rate or a lower penetrance"
        if self.model.disease.fitness == 0:
            remedy = "a reproductive_fitness above 0 or a lower penetrance"
        return InputError(
            f"The pedigree is impossible under this model: '{self.model.people.index[person]}' "
            f"cannot be {fact}, given what else is known. Check the records, or allow {remedy}."
        )


def pose(
    pedigree: Pedigree,
    disease: Disease,
    given: Mapping[str, Any],
    tests: Mapping[str, str] | None = None,
    likelihood_ratios: Mapping[str, Any] | None = None,
    ancestry: Any = None,
) -> Problem:
    """Check everything; `given` has the rates as the user wrote them."""
    check_choice(disease.inheritance, INHERITANCE, "inheritance")
    if not isinstance(pedigree, Pedigree):
        raise InputError("pedigree must come from read_pedigree.")
    people = pedigree.people
    if disease.inheritance == "x-linked" and len(unknown := people.index[people["sex"].isna()]):
        raise InputError(f"An X-linked condition needs the sex of {listing(unknown)}.")
    given = {"detection_rate": 1.0, "mutation_rate": 0.0, **given}
    curves = {
        name: as_curves(given[name], name)
        for name in ("penetrance", "phenocopy_rate")
        if is_curve(given[name])
    }
    mixtures = _mixtures(people, ancestry)
    rates = _rates({**given, **dict.fromkeys(curves, 0.0)}, mixtures)
    likelihoods = _likelihoods(people, likelihood_ratios or {})
    onset = None
    if curves:
        onset = Onset(people, curves.get("penetrance"), curves.get("phenocopy_rate"))
    disease = replace(disease, ancestry=mixtures, onset=onset, likelihoods=likelihoods)
    facts = _facts(people, tests or {})
    screened = any(fact in ("positive", "negative") for _, fact in facts)
    imperfect = any(rate.mean < 1 for name, rate in rates.items() if name.startswith("detection"))
    facts = tuple(sorted([*facts, *likelihoods], key=lambda fact: fact[0]))
    return Problem(Model(people, disease, screened and imperfect), facts, rates)


def numbers_of(people: pd.DataFrame, names: Any, argument: str) -> list[int]:
    """Return the rows of these people."""
    if strangers := [name for name in names if name not in people.index]:
        raise InputError(f"{argument} names {listing(strangers)}, who is not in the pedigree.")
    return [people.index.get_loc(name) for name in names]


def _rates(given: Mapping[str, Any], mixtures: Mapping[int, Any]) -> dict[str, Rate]:
    rates, wanted = {}, sorted({name for mixture in mixtures.values() for name in mixture})
    for name, value in given.items():
        if not isinstance(value, Mapping | pd.Series):
            rates[name] = as_rate(value, name)
        elif not wanted:
            raise InputError(f"{name} is given by ancestry: say whose is which with ancestry=.")
        elif absent := [group for group in wanted if group not in value]:
            raise InputError(f"{name} has no value for the ancestry {listing(absent)}.")
        else:
            rates |= {f"{name}:{g}": as_rate(value[g], f"{name} of {g}") for g in wanted}
    if any(rate.mean > 0.5 for name, rate in rates.items() if name.startswith("carrier")):
        raise InputError("carrier_frequency is above 0.5, which no allele frequency gives.")
    return rates


def _mixtures(people: pd.DataFrame, ancestry: Any) -> dict[int, dict[str, float]]:
    if ancestry is None:
        return {}
    founders = people.index[people["father"].isna()]
    ancestry = dict.fromkeys(founders, ancestry) if isinstance(ancestry, str) else dict(ancestry)
    numbers = numbers_of(people, ancestry, "ancestry")
    if differing := sorted(set(founders) ^ set(ancestry)):
        raise InputError(f"ancestry needs every founder and nobody else: see {listing(differing)}.")
    mixtures = {}
    for number, (person, value) in zip(numbers, ancestry.items(), strict=True):
        mixture = {value: 1.0} if isinstance(value, str) else dict(value)
        shares = as_fractions(list(mixture.values()), f"The ancestry of '{person}'")
        if abs(shares.sum() - 1) > 0.011:
            raise InputError(f"The ancestry of '{person}' adds up to {shares.sum():g}, not 1.")
        mixtures[number] = dict(zip(mixture, shares / shares.sum(), strict=True))
    return mixtures


def _facts(people: pd.DataFrame, tests: Mapping[str, str]) -> tuple[Fact, ...]:
    numbers_of(people, tests, "tests")
    results = people["test"].to_dict() | {k: decode(v, "test", k) for k, v in tests.items()}
    known = enumerate(zip(people["phenotype"], results.values(), strict=True))
    return tuple((at, fact) for at, pair in known for fact in pair if fact)


def _likelihoods(people: pd.DataFrame, ratios: Mapping[str, Any]) -> dict[Fact, Array]:
    found = {}
    numbers = numbers_of(people, ratios, "likelihood_ratios")
    for number, (person, tests) in zip(numbers, ratios.items(), strict=True):
        for test, ratio in (tests if isinstance(tests, Mapping) else {"test": tests}).items():
            name = f"The likelihood ratio of '{person}'"
            values = as_floats(ratio, name)
            reject(values < 0, values, name, "give the ratio, not its log")
            if values.shape not in ((), (3,)):
                raise InputError(f"{name} needs one number, or one for each of 0, 1 and 2 copies.")
            found[number, f"({test})"] = values if values.ndim else np.array([1, values, values])
    return found
