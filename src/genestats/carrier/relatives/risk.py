"""Exact carrier probabilities in a pedigree, and the Bayes table behind one person's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.carrier.data import Pedigree
from genestats.carrier.rates import Sampler, as_rate, one_in
from genestats.carrier.relatives.drawing import draw_pedigree
from genestats.carrier.relatives.inheritance import Disease, Fact, Model
from genestats.carrier.relatives.setup import Problem, pose
from genestats.carrier.screening import Risk
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    Seed,
    as_fractions,
    as_positive,
    check_choice,
    check_level,
    check_size,
    listing,
)
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.core.intervals import Percentile
from genestats.core.plotting import Axes, forest
from genestats.core.results import Estimate

MAX_PERSON_DRAWS = 20_000_000
_USUAL_MUTATION_RATE = 1e-5
_MATERIAL = 0.05  # a change in someone's chance


class PedigreeRisk(Estimate[pd.Series]):
    """Each person's chance of being a carrier: of having exactly one pathogenic allele of two.

    Attributes
    ----------
    affected
        Each person's chance of the affected genotype: two such alleles, or one on a male's X.
        Under dominant inheritance it is one or two.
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
        at, draws = self._number(person), None
        if self._draws is not None:
            draws = _at_risk(self._draws[at], self._model) if affected else self._draws[at, :, 1]
        return Risk(
            estimate=float((self.affected if affected else self.estimate).iloc[at]),
            method=f"{person} {'has the affected genotype' if affected else 'is a carrier'}",
            findings=self.findings,
            _draws=draws,
        )

    def bayes_table(self, person: str) -> pd.DataFrame:
        """Return the rows prior, conditional, joint and posterior, with a column per genotype.

        The prior uses all that is known but the person's own test and their descendants. Each of
        those is a conditional row, given the genotype and the rows above it. So is the person's
        own phenotype, under dominant inheritance.
        """
        at, names = self._number(person), self.estimate.index
        line = {at}
        for child, *parents in self._model.scopes:
            if line.intersection(parents):
                line.add(child)
        dominant = self._model.disease.inheritance == "dominant"
        own_phenotype = set() if dominant else {(at, "affected"), (at, "unaffected")}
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
        genotypes = ["non-carrier", "carrier", "homozygous" if dominant else "affected"]
        table = pd.DataFrame(rows, genotypes).T.rename_axis("row")
        return table.loc[:, table.loc["prior"] > 0]

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return by person: estimate, se, lower, upper, risk ("1 in N") and affected."""
        frame = super().to_frame(level).drop(columns="pvalue")
        return frame.assign(risk=self.estimate.map(one_in), affected=self.affected)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each person's chance of being a carrier."""
        return forest(self.to_frame(), ax, label="chance of being a carrier")

    def plot_pedigree(self, ax: Axes | None = None, *, person: str | None = None) -> Axes:
        """Draw the family with each chance of being a carrier, beside a `person`'s Bayes table."""
        table = None if person is None else self.bayes_table(person).rename_axis(person)
        return draw_pedigree(self._model, self.estimate, table, ax)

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
    likelihood_ratios: Mapping[str, Any] | None = None,
    ancestry: Any = None,
    phenocopy_rate: Any = 0.0,
    reproductive_fitness: float | None = None,
    male_mutation_ratio: float = 1.0,
    mosaic_share: float = 0.0,
    mosaic_transmission: float = 0.1,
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
        Among founders; for an X-linked condition, among women.
    inheritance
        "recessive", "x-linked" or "dominant".
    detection_rate
        The share of pathogenic alleles that the screen finds.
    mutation_rate
        Per egg. Where zero decides the answer, there is a warning.
    penetrance, phenocopy_rate
        The chance of being affected with the genotype, and without it. Either may be cumulative,
        as ``{age: risk}`` or a table by age with the columns male and female. The pedigree then
        needs a column ``age``: at onset, or when last seen well.
    tests
        Results by person, over those in the pedigree; see `read_pedigree`.
    likelihood_ratios
        Any other test, as ``{person: ratio}`` or ``{person: {test: ratio}}``: the result's chance
        in a carrier over that in a non-carrier. Three numbers are its chances with 0, 1 and 2
        pathogenic alleles, where a male's one X counts as 2.
    ancestry
        ``{founder: name}`` or ``{founder: {name: share}}``. Then `carrier_frequency` and
        `detection_rate` may be ``{name: rate}``.
    reproductive_fitness
        The children of someone with the affected genotype, relative to others': 0 for Duchenne
        dystrophy. It gives the mutation rate at equilibrium, and makes parents less likely to have
        that genotype.
    male_mutation_ratio
        The mutation rate in sperm over that in eggs.
    mosaic_share, mosaic_transmission
        The share of new mutations that come from a parent with a mosaic germline, and the share of
        that parent's gametes that have it. Their product is the recurrence risk.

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
    fitness = None
    if reproductive_fitness is not None:
        fitness = float(as_fractions(reproductive_fitness, "reproductive_fitness", ndim=0))
        if as_rate(mutation_rate, "mutation_rate").mean:
            raise InputError("reproductive_fitness sets the mutation rate: give one or the other.")
    disease = Disease(
        inheritance,
        fitness,
        float(as_positive(male_mutation_ratio, "male_mutation_ratio", ndim=0)),
        as_rate(mosaic_share, "mosaic_share").mean,
        float(check_level(mosaic_transmission, "mosaic_transmission")),
    )
    given = {"carrier_frequency": carrier_frequency, "detection_rate": detection_rate}
    given |= {"mutation_rate": mutation_rate, "penetrance": penetrance}
    given |= {"phenocopy_rate": phenocopy_rate}
    problem = pose(pedigree, disease, given, tests, likelihood_ratios, ancestry)
    (model, facts, rates), people = problem, pedigree.people
    doses, loglik = problem.solve()
    sampler, draws = Sampler(n_draws, rng), None
    if any(rate.uncertain for rate in rates.values()):
        size = len(people) * sampler.n_draws
        check_size(size, MAX_PERSON_DRAWS, "draws of a person", "lower n_draws")
        draws = model.doses(facts, {k: sampler.draw(rate, k) for k, rate in rates.items()})[0]
    return PedigreeRisk(
        estimate=pd.Series(doses[:, 1], people.index),
        se=pd.Series(np.nan if draws is None else draws[..., 1].std(axis=1), people.index),
        pvalue=pd.Series(np.nan, people.index),
        affected=pd.Series(_at_risk(doses, model), people.index),
        loglik=loglik,
        method=f"exact peeling, {inheritance}",
        scale="probability",
        findings=pedigree.findings + _doubts(problem, doses),
        _model=model,
        _facts=facts,
        _rates=problem.means,
        _draws=draws,
        _interval=Percentile(None if draws is None else draws[..., 1]),
    )


def _at_risk(doses: Array, model: Model) -> Array:
    return doses[..., 2] + doses[..., 1] * (model.disease.inheritance == "dominant")


def _doubts(problem: Problem, doses: Array) -> list[Finding]:
    """Warn where the answer rests on there being no new mutations, or on affected fathers."""
    (model, facts, _), rates, names = problem, problem.means, problem.model.people.index
    if model.disease.fitness is not None or all(fact != "affected" for _, fact in facts):
        return []
    findings, x_linked = [], model.disease.inheritance == "x-linked"
    if not rates["mutation_rate"]:
        frequency = min(value for name, value in rates.items() if name.startswith("carrier"))
        trial = frequency / 4 if x_linked else min(frequency / 4, _USUAL_MUTATION_RATE)
        other = model.doses(facts, rates | {"mutation_rate": trial})[0][:, 0, 1]
        at = int(np.abs(other - doses[:, 1]).argmax())
        if abs(other[at] - doses[at, 1]) > _MATERIAL:
            message = (
                f"The answer rests on a mutation rate of zero: at {trial:.2g} a gamete, "
                f"'{names[at]}' is a carrier with chance {other[at]:.2f}, not {doses[at, 1]:.2f}. "
                "Give reproductive_fitness (0 for a lethal disease) or mutation_rate."
            )
            findings.append(notice("no_new_mutations", message, doubtful=True, person=names[at]))
    fathers = {scope[1] for scope in model.scopes if len(scope) > 1 and x_linked}
    unseen = sorted(at for at in fathers if (at, "affected") not in facts)
    if suspects := [names[at] for at in unseen if doses[at, 2] > _MATERIAL]:
        message = (
            f"The answer allows that the father {listing(suspects)} has the affected genotype. If "
            "such men seldom have children, give reproductive_fitness."
        )
        findings.append(notice("affected_fathers", message, doubtful=True, people=suspects))
    return findings
