"""Exact carrier probabilities in a pedigree, and the Bayes table behind one person's."""

import bisect
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.carrier.data import Pedigree
from genestats.carrier.rates import Sampler, as_rate, one_in
from genestats.carrier.read.pedigrees import decode
from genestats.carrier.relatives.inheritance import Fact, Model
from genestats.carrier.screening import INHERITANCE, Risk
from genestats.core.arguments import public
from genestats.core.checks import Array, Seed, check_choice, check_size, listing
from genestats.core.errors import InputError
from genestats.core.intervals import Percentile
from genestats.core.plotting import Axes, forest
from genestats.core.results import Estimate

MAX_PERSON_DRAWS = 20_000_000


class PedigreeRisk(Estimate[pd.Series]):
    """Each person's chance of being a carrier: of having exactly one pathogenic allele of two.

    Attributes
    ----------
    affected
        Each person's chance of the affected genotype: two such alleles, or one on a male's X.
    loglik
        Of all phenotypes and tests.
    """

    affected: pd.Series
    loglik: float
    _model: Model
    _facts: tuple[Fact, ...]
    _rates: dict[str, float]
    _draws: Array | None

    def risk(self, person: str, *, affected: bool = False) -> Risk:
        """Return a person's chance of being a carrier, or of the `affected` genotype."""
        at = self._number(person)
        return Risk(
            estimate=float((self.affected if affected else self.estimate).iloc[at]),
            method=f"{person} {'has the affected genotype' if affected else 'is a carrier'}",
            findings=self.findings,
            _draws=None if self._draws is None else self._draws[at, :, 1 + affected],
        )

    def bayes_table(self, person: str) -> pd.DataFrame:
        """Return the rows prior, conditional, joint and posterior, with a column per genotype.

        The prior uses all that is known but the person's own test and their descendants. Each of
        those is a conditional row, given the genotype and the rows above it.
        """
        at, names = self._number(person), self.estimate.index
        line = {at}
        for child, *parents in self._model.scopes:
            if line.intersection(parents):
                line.add(child)
        own_phenotype = {(at, "affected"), (at, "unaffected")}
        later = [fact for fact in self._facts if fact[0] in line and fact not in own_phenotype]
        known = [fact for fact in self._facts if fact not in later]
        doses, loglik = self._model.doses(known, self._rates)
        rows = {"prior": doses[at, 0]}
        for fact in later:
            known.append(fact)
            before, scale = doses[at, 0], loglik[0]
            doses, loglik = self._model.doses(known, self._rates)
            ratio = doses[at, 0] * np.exp(loglik[0] - scale) / np.where(before > 0, before, 1)
            rows[f"conditional: {names[fact[0]]} {fact[1]}"] = ratio
        rows |= {"joint": np.prod(list(rows.values()), axis=0), "posterior": doses[at, 0]}
        table = pd.DataFrame(rows, ["non-carrier", "carrier", "affected"]).T.rename_axis("row")
        return table.loc[:, table.loc["prior"] > 0]

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return by person: estimate, se, lower, upper, risk ("1 in N") and affected."""
        frame = super().to_frame(level).drop(columns="pvalue")
        return frame.assign(risk=self.estimate.map(one_in), affected=self.affected)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each person's chance of being a carrier."""
        return forest(self.to_frame(), ax, label="chance of being a carrier")

    def _number(self, person: str) -> int:
        return self.estimate.index.get_loc(check_choice(person, self.estimate.index, "person"))


@public
def pedigree_risk(
    pedigree: Pedigree,
    *,
    carrier_frequency: Any,
    inheritance: str = "recessive",
    detection_rate: Any = 1.0,
    mutation_rate: Any = 0.0,
    penetrance: Any = 1.0,
    tests: Mapping[str, str] | None = None,
    n_draws: int = 2000,
    rng: Seed = 0,
) -> PedigreeRisk:
    """Return everyone's exact carrier probability, given all phenotypes and tests.

    Founders are unrelated and in Hardy-Weinberg proportions. Peeling (Elston and Stewart 1971)
    takes time linear in the size of a pedigree without loops, and is exact with consanguinity too.
    Whether the screen can see a variant is inherited with it: a negative child of a positive
    parent has not got that variant, and relatives' negative screens are not independent evidence.

    Rates take any form that `residual_risk` does. With counts, estimates are at the posterior mean
    rates and intervals run over their posterior; the pedigree does not update the rates, since
    families come to notice by being affected.

    Parameters
    ----------
    carrier_frequency
        Among founders; for an X-linked condition, among women. If affected males do not
        reproduce, it is four times the mutation rate.
    inheritance
        "recessive" or "x-linked".
    detection_rate
        The share of pathogenic alleles that the screen finds.
    mutation_rate
        Per gamete.
    penetrance
        Of the affected genotype.
    tests
        Results by person, over those in the pedigree; see `read_pedigree`.

    Returns
    -------
    PedigreeRisk
        Each person's chance of being a carrier, and of being affected.

    References
    ----------
    Elston and Stewart (1971). Human Heredity 21, 523.

    Examples
    --------
    >>> from genestats.carrier import read_pedigree
    >>> rows = [["ann", "dad", "mum", 2, 2], ["bob", "dad", "mum", 1, 1]]
    >>> rows += [["dad", 0, 0, 1, 1], ["mum", 0, 0, 2, 1]]
    >>> names = ["person", "father", "mother", "sex", "phenotype"]
    >>> family = read_pedigree(pd.DataFrame(rows, columns=names))
    >>> fit = pedigree_risk(
    ...     family, carrier_frequency="1 in 25", detection_rate=0.9, tests={"bob": "negative"}
    ... )
    >>> fit.bayes_table("bob").round(3)
                               non-carrier  carrier
    row
    prior                            0.333    0.667
    conditional: bob negative        1.000    0.100
    joint                            0.333    0.067
    posterior                        0.833    0.167
    """
    x_linked = check_choice(inheritance, INHERITANCE, "inheritance") == "x-linked"
    if not isinstance(pedigree, Pedigree):
        raise InputError("pedigree must come from read_pedigree.")
    people = pedigree.people
    given = {"carrier_frequency": carrier_frequency, "detection_rate": detection_rate}
    given |= {"mutation_rate": mutation_rate, "penetrance": penetrance}
    rates = {name: as_rate(value, name) for name, value in given.items()}
    means = {name: rate.mean for name, rate in rates.items()}
    if means["carrier_frequency"] > 0.5:
        raise InputError("carrier_frequency is above 0.5, which no allele frequency gives.")
    if x_linked and len(unknown := people.index[people["sex"].isna()]):
        raise InputError(f"An X-linked condition needs the sex of {listing(unknown)}.")
    facts = _facts(people, tests or {})
    screened = any(fact in ("positive", "negative") for _, fact in facts)
    model = Model(people, x_linked, screened and means["detection_rate"] < 1)
    doses, loglik = model.doses(facts, means)
    if not np.isfinite(loglik[0]):
        raise _impossible(model, facts, means, people.index)
    sampler, draws = Sampler(n_draws, rng), None
    if any(rate.uncertain for rate in rates.values()):
        size = len(people) * sampler.n_draws
        check_size(size, MAX_PERSON_DRAWS, "draws of a person", "lower n_draws")
        draws = model.doses(facts, {k: sampler.draw(rate, k) for k, rate in rates.items()})[0]
    return PedigreeRisk(
        estimate=pd.Series(doses[:, 0, 1], people.index),
        se=pd.Series(np.nan if draws is None else draws[..., 1].std(axis=1), people.index),
        pvalue=pd.Series(np.nan, people.index),
        affected=pd.Series(doses[:, 0, 2], people.index),
        loglik=float(loglik[0]),
        method=f"exact peeling, {inheritance}",
        scale="probability",
        findings=pedigree.findings,
        _model=model,
        _facts=facts,
        _rates=means,
        _draws=draws,
        _interval=Percentile(None if draws is None else draws[..., 1]),
    )


def _facts(people: pd.DataFrame, tests: Mapping[str, str]) -> tuple[Fact, ...]:
    if strangers := [name for name in tests if name not in people.index]:
        raise InputError(f"tests names {listing(strangers)}, who is not in the pedigree.")
    results = people["test"].to_dict() | {k: decode(v, "test", k) for k, v in tests.items()}
    known = enumerate(zip(people["phenotype"], results.values(), strict=True))
    return tuple((at, fact) for at, pair in known for fact in pair if fact)


def _impossible(
    model: Model, facts: tuple[Fact, ...], rates: dict[str, float], names: pd.Index
) -> InputError:
    """Name the first fact, from the founders down, that those before it rule out."""

    def ruled_out(last: int) -> bool:
        return not np.isfinite(model.doses(facts[: last + 1], rates)[1][0])

    person, fact = facts[bisect.bisect_left(range(len(facts)), True, key=ruled_out)]
    return InputError(
        f"The pedigree is impossible under this model: '{names[person]}' cannot be {fact}, given "
        "what else is known. Check the records, or allow a mutation_rate or a lower penetrance."
    )
