"""What families say about a variant: whether it segregates with the disease, and its penetrance."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import field
from typing import Any

import numpy as np
import pandas as pd

from genestats.carrier.data import Pedigree
from genestats.carrier.relatives.inheritance import Disease, Fact
from genestats.carrier.relatives.setup import Problem, numbers_of, pose
from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.intervals import IntervalRule, drop_limits
from genestats.core.plotting import Axes, profile_curve
from genestats.core.results import Estimate, Result

_PHENOTYPES = ("affected", "unaffected")
_CARRIERS = ("positive", "carrier", "homozygous")


class Cosegregation(Result):
    """How much likelier the relatives' genotypes are if the variant causes the disease.

    Attributes
    ----------
    likelihood_ratio, lod
        The ratio, and its log10. `acmg.evidence_code` turns the ratio into PP1 or BS4.
    n_relatives
        Those genotyped, besides the probands.
    """

    likelihood_ratio: float
    lod: float
    n_relatives: int


class Penetrance(Estimate[float]):
    """The chance that someone with the genotype is affected. There is no p-value.

    Attributes
    ----------
    profile
        The conditional log-likelihood, by penetrance.
    """

    profile: pd.Series
    _interval: IntervalRule = field(default=drop_limits)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the likelihood, with the 95% interval."""
        return profile_curve(self.profile, self.conf_int(), ax)


@public
def cosegregation(
    pedigree: Pedigree,
    probands: str | Sequence[str],
    *,
    penetrance: Any,
    phenocopy_rate: Any,
    inheritance: str = "dominant",
    carrier_frequency: Any = 1e-5,
    tests: Mapping[str, str] | None = None,
) -> Cosegregation:
    """Compare a causal variant with a neutral one, given all phenotypes and the probands' tests.

    A pedigree may hold several families, each with the proband in whom the variant was found. The
    tests are for this variant; the other arguments are those of `pedigree_risk`.

    Returns
    -------
    Cosegregation
        The likelihood ratio over all the families.

    References
    ----------
    Thompson, Easton and Goldgar (2003). American Journal of Human Genetics 73, 652.
    """
    rates = {"penetrance": penetrance, "phenocopy_rate": phenocopy_rate}
    rates["carrier_frequency"] = carrier_frequency
    problem = pose(pedigree, Disease(inheritance), rates, tests)
    phenotypes, genotypes, first = _kinds_of_fact(problem, probands)

    def loglik(facts: Collection[Fact]) -> float:
        return problem._replace(facts=tuple(sorted(facts))).solve()[1]

    neutral = loglik(genotypes) - loglik(first)
    given = loglik(phenotypes + first)
    log_ratio = float(problem.model.doses(problem.facts, problem.means)[1][0]) - given - neutral
    findings = pedigree.findings
    if np.isinf(log_ratio):
        message = (
            "One relative rules the variant out, but only because the model allows no phenocopy or "
            "no unaffected carrier. Give a phenocopy_rate above 0 and a penetrance below 1."
        )
        findings += [notice("segregation_excluded", message, doubtful=True)]
    return Cosegregation(
        likelihood_ratio=float(np.exp(log_ratio)),
        lod=log_ratio / np.log(10),
        n_relatives=len(genotypes) - len(first),
        findings=findings,
    )


@public
def estimate_penetrance(
    pedigree: Pedigree,
    probands: str | Sequence[str],
    *,
    phenocopy_rate: Any = 0.0,
    ascertainment: str = "phenotypes",
    inheritance: str = "dominant",
    carrier_frequency: Any = 1e-5,
    tests: Mapping[str, str] | None = None,
) -> Penetrance:
    """Estimate penetrance from families, given what brought them to notice.

    Parameters
    ----------
    probands
        In each family, the person in whom the variant was found.
    phenocopy_rate
        The risk without the genotype. If it is by age, as in `pedigree_risk`, the genotype
        multiplies its hazard, and the estimate is the risk by its last age, in the sex with more.
    ascertainment
        "phenotypes" conditions on everyone's, so it holds for families chosen for many cases.
        "proband" is more precise, but holds only if the relatives had no part in the choice.

    Returns
    -------
    Penetrance
        The maximum of the conditional likelihood, with its profile interval.

    References
    ----------
    Carayol and Bonaïti-Pellié (2004). Genetic Epidemiology 27, 109.
    """
    check_choice(ascertainment, ("phenotypes", "proband"), "ascertainment")
    rates = {"penetrance": 0.5, "phenocopy_rate": phenocopy_rate}
    rates["carrier_frequency"] = carrier_frequency
    problem = pose(pedigree, Disease(inheritance), rates, tests)
    problem.solve()
    phenotypes, _, first = _kinds_of_fact(problem, probands)
    if ascertainment == "proband":
        phenotypes = [fact for fact in phenotypes if fact[0] in dict(first)]
    knots = np.sin(np.linspace(0.01, np.pi / 2 - 0.001, 200)) ** 2

    def loglik(facts: Collection[Fact]) -> Array:
        return problem.model.doses(facts, problem.means | {"penetrance": knots})[1]

    from scipy.interpolate import CubicSpline

    spline = CubicSpline(knots, loglik(problem.facts) - loglik(phenotypes + first))
    grid = pd.Index(np.linspace(0, 1, 10_001), name="penetrance")
    profile = pd.Series(spline(np.clip(grid, knots[0], knots[-1])), grid, name="loglik")
    if np.ptp(profile.to_numpy()) < 0.01:
        raise EstimationError("The families say nothing of penetrance: it needs tested relatives.")
    best = float(profile.idxmax())
    return Penetrance(
        estimate=best,
        se=float((-spline(best, 2)) ** -0.5) if knots[0] < best < 0.9999 else np.nan,
        pvalue=np.nan,
        profile=profile,
        method=f"likelihood given the {ascertainment}, profile interval",
        scale="penetrance",
        findings=pedigree.findings,
    )


def _kinds_of_fact(problem: Problem, probands: str | Sequence[str]) -> tuple[list[Fact], ...]:
    """Return the phenotypes, the genotypes, and the probands' genotypes."""
    from scipy.cluster.hierarchy import DisjointSet

    people = problem.model.people
    chosen = numbers_of(people, [probands] if isinstance(probands, str) else probands, "probands")
    genotypes = [fact for fact in problem.facts if fact[1] not in _PHENOTYPES]
    carriers = [person for person, fact in genotypes if fact in _CARRIERS]
    if untested := [people.index[at] for at in chosen if at not in carriers]:
        raise InputError(f"The proband {listing(untested)} needs a test that shows the variant.")
    families = DisjointSet(range(len(people)))
    for child, *parents in problem.model.scopes:
        for parent in parents:
            families.merge(child, parent)
    known = {families[at] for at in chosen}
    if apart := [people.index[at] for at in carriers if families[at] not in known]:
        raise InputError(f"The family of {listing(apart)} has no proband: name one in each.")
    phenotypes = [fact for fact in problem.facts if fact[1] in _PHENOTYPES]
    return phenotypes, genotypes, [fact for fact in genotypes if fact[0] in chosen]
