"""Whether a cohort can answer a question, and which of several answers it best."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import check_choice, check_unique, counted
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice, quietly
from genestats.core.results import Result
from genestats.expression.data import CONVENTIONS, Cohort, as_list, check_cohort
from genestats.expression.variables import FEWEST_IN_CLASS, resolve_variables
from genestats.stats.linear import residuals

_FEWEST_SAMPLES = 10
_MOST_CONFOUNDED = 0.9


class Usability(Result):
    """A verdict on a cohort.

    Attributes
    ----------
    usable, reasons
        The verdict, and everything that speaks against the cohort.
    n, n_genes
        Samples with the trait and the condition, and probes or genes that vary among them.
    effective_n
        The size of a balanced, unconfounded cohort with the same precision.
    """

    usable: bool
    reasons: tuple[str, ...]
    n: int = 0
    n_genes: int = 0
    effective_n: float = 0.0


@public
def assess_cohort(
    cohort: Cohort, trait: str, *, condition: Any = None, convention: str = "genestats"
) -> Usability:
    """Judge whether a cohort can show genes associated with `trait`, given `condition`.

    It needs expression values, a trait and conditions that vary, 10 samples, and 5 in each class
    of a binary trait; the condition must leave a tenth of the trait's variance. GenoTEX's
    `convention` has no least size or limit on confounding, and refuses a binary trait or
    condition only if its smaller class is under both 5 samples and a tenth of them.

    Returns
    -------
    Usability
        Whether the cohort is usable, and the reasons if it is not.

    Examples
    --------
    >>> from genestats.expression import simulate
    >>> assess_cohort(simulate(n_genes=50)[0], "trait", condition="smoking").reasons
    ("No characteristic 'smoking' in the simulated cohort; it has 'trait', 'age', 'sex', 'batch'.",)
    """
    lenient = check_choice(convention, CONVENTIONS, "convention") == "genotex"
    check_cohort(cohort)
    if not isinstance(trait, str):
        raise InputError("The trait is given by the name of a characteristic, such as 'status'.")
    try:
        with quietly():
            variables = resolve_variables(cohort, trait, condition)
    except (InputError, EstimationError) as error:
        return Usability(usable=False, reasons=(str(error),), findings=cohort.findings)
    y, n = variables.design[:, -1], len(variables.samples)
    values = cohort.expression.loc[variables.samples]
    n_genes = int((values.max() > values.min()).sum())
    left = np.var(residuals(y, variables.covariates)) / np.var(y)
    reasons = [] if n_genes else ["There are no expression values that vary."]
    for name in [trait, *(item for item in as_list(condition) if isinstance(item, str))]:
        counts = cohort.column(name).loc[variables.samples].value_counts()
        counts = counts[counts > 0]
        small = len(counts) == 2 and counts.min() < FEWEST_IN_CLASS
        if len(counts) == 1:
            reasons.append(f"'{name}' has one value in all samples.")
        elif small and (counts.min() < n / 10 if lenient else name == trait):
            reasons.append(f"The smaller class of '{name}' has {counted(counts.min(), 'sample')}.")
    if n < _FEWEST_SAMPLES and not lenient:
        reasons.append(f"There are only {n} complete samples.")
    if 1 - left > _MOST_CONFOUNDED and not lenient:
        reasons.append(f"The condition explains {1 - left:.0%} of the trait's variance.")
    balance = 4 * np.var(y == y[0]) if variables.binary else 1.0
    return Usability(
        usable=not reasons,
        reasons=tuple(reasons),
        n=n,
        n_genes=n_genes,
        effective_n=float(n * balance * left),
        findings=variables.findings,
    )


class CohortChoice(Result):
    """The best of several cohorts.

    Attributes
    ----------
    cohort, name
        The one chosen.
    ranking
        A row for each cohort, best first, with the fields of `Usability`.
    """

    cohort: Cohort
    name: str
    ranking: pd.DataFrame


@public
def choose_cohort(
    cohorts: Iterable[Cohort] | Mapping[str, Cohort],
    trait: str,
    *,
    condition: Any = None,
    convention: str = "genestats",
) -> CohortChoice:
    """Choose the usable cohort with the largest effective size, or for GenoTEX the most samples.

    The choice does not look at any association, so it leaves later tests valid.

    Returns
    -------
    CohortChoice
        The chosen cohort, and how all of them rank.
    """
    if not isinstance(cohorts, Mapping):
        listed = [check_cohort(cohort) for cohort in as_list(cohorts)]
        names = check_unique([c.name for c in listed], "The cohorts' names", "pass a dict of them")
        cohorts = dict(zip(names, listed, strict=True))
    verdicts = {
        name: assess_cohort(cohort, trait, condition=condition, convention=convention)
        for name, cohort in cohorts.items()
    }
    if not any(verdict.usable for verdict in verdicts.values()):
        reasons = [f"{name}: {verdict.reasons[0]}" for name, verdict in verdicts.items()]
        raise EstimationError(" ".join(["No cohort is usable.", *reasons[:10]]))
    ranking = pd.DataFrame(
        [(v.usable, v.n, v.effective_n, v.n_genes, " ".join(v.reasons)) for v in verdicts.values()],
        pd.Index(verdicts, name="cohort"),
        ["usable", "n", "effective_n", "n_genes", "reasons"],
    )
    size = "n" if convention == "genotex" else "effective_n"
    ranking = ranking.sort_index().sort_values(["usable", size, "n_genes"], ascending=False)
    name, n_usable = ranking.index[0], int(ranking["usable"].sum())
    message = f"Chose {name}; {n_usable} of {counted(len(ranking), 'cohort')} can be used."
    findings = cohorts[name].findings + [notice("cohort_chosen", message, name=name)]
    return CohortChoice(cohort=cohorts[name], name=name, ranking=ranking, findings=findings)
