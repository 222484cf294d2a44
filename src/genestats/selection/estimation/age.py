"""When the counted allele arose, as one new copy."""

from dataclasses import field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from genestats.core.checks import Array
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.intervals import IntervalRule, Limits
from genestats.core.plotting import Axes
from genestats.core.results import Estimate
from genestats.selection import plots
from genestats.selection.hmm import kernels
from genestats.selection.hmm.chain import Chain
from genestats.selection.hmm.transitions import Transitions

if TYPE_CHECKING:
    from genestats.selection.estimation.results import SelectionFit

_LEAD = 3  # generations before the series, so that one step joins a lattice to itself
_POINTS = 15
_NEGLIGIBLE = np.log(1e-6)


def _limits(fit: "AlleleAge", level: float) -> Limits:
    lower, upper = _quantiles(fit.posterior, [0.5 - level / 2, 0.5 + level / 2])
    return lower, upper


class AlleleAge(Estimate[float]):
    """The posterior median of the generations from the mutation to the last sample with data.

    Attributes
    ----------
    posterior
        The probability of each age.
    """

    posterior: pd.Series
    _interval: IntervalRule = field(default=_limits)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the posterior, with its central 95% shaded."""
        return plots.age(self.posterior.loc[: self.conf_int(0.998).upper], self.conf_int(), ax)


def posterior_age(fit: "SelectionFit", most: int) -> AlleleAge:
    """Average over s, with a flat prior. Mutations arise in proportion to the population's size."""
    data, model = fit._data, fit._chain.model
    if len(data._replicate_rows()) > 1:
        raise InputError("An allele's age needs one population, not replicates.")
    model = replace(
        model,
        sizes=np.pad(model.sizes, (_LEAD, 0), "edge"),
        start_generation=model.start_generation - _LEAD,
        mutation=(0.0, 0.0),
        initial="uniform",
    )
    chain = Chain(data, model, np.zeros(1, int), fit._chain.depth)
    lower, upper = fit.conf_int(0.999)
    # A single copy that survives was likely pushed, so the posterior lies above the likelihood.
    grid = np.linspace(lower, min(upper + (upper - lower) / 2, fit._range[1]), _POINTS)
    logs = np.array([_log_posterior(chain, s, most) for s in grid])
    if not np.isfinite(logs.max()):
        raise EstimationError("No single mutation explains the data: check the error rate.")
    mass = np.exp(logs - logs.max()).sum(axis=0)
    posterior = pd.Series(mass / mass.sum(), pd.RangeIndex(most, name="age"), name="probability")
    ages, findings = posterior.index.to_numpy(), fit.findings
    if posterior.iloc[-(most // 10 + 1) :].sum() > 0.005:
        message = (
            f"The allele may be older than max_generations, {most:,}, so only the lower limit "
            "holds. An allele that is fixed, or common and neutral, says little about its age."
        )
        findings += [notice("age_unbounded", message, doubtful=True)]
    return AlleleAge(
        estimate=_quantiles(posterior, [0.5])[0],
        se=float(np.sqrt(np.cov(ages, aweights=posterior, ddof=0))),
        pvalue=np.nan,
        posterior=posterior.loc[: ages[mass > 0].max()],
        method="Wright-Fisher posterior",
        scale="allele age",
        units="in generations before the last sample",
        effect_allele=fit.effect_allele,
        findings=findings,
    )


def _quantiles(posterior: pd.Series, shares: list[float]) -> tuple[float, ...]:
    return tuple(np.searchsorted(posterior.cumsum(), shares).astype(float).tolist())


def _log_posterior(chain: Chain, s: float, most: int) -> Array:
    """Run the backward pass, and read the likelihood from one copy in each generation."""
    (course,) = chain.courses
    ends, gaps = chain.plan(course, [chain.model.fitness(s)], fine=True)
    steps = [step for gap in gaps for step in gap for _ in range(step.repeats)]
    transitions = Transitions(chain.model.ploidy, chain.model.mutation)
    last = course.generations[-1]
    samples = {last - at: here for at, here in zip(course.generations, course.samples, strict=True)}
    logs, absent = np.full(most, -np.inf), np.zeros(max(most, len(steps)))
    state, lattice, scale, best = np.ones(len(ends[-1])), ends[-1], 0.0, -np.inf
    with np.errstate(divide="ignore"):
        for age, here in samples.items():
            absent[:age] += sum(np.log(sample.table(lattice)[0, 0]) for sample in here)
        for age in range(most):
            for sample in samples.get(age, []):
                state = state * sample.table(lattice)[:, 0]
            if not (peak := state.max()) > 0:
                break
            state, scale = state / peak, scale + np.log(peak)
            one = np.interp(1, lattice.copies, state)
            logs[age] = scale + np.log(max(one, 0) * lattice.size) + absent[age]
            best = max(best, logs[age])
            if age > len(steps) and logs[age] < min(best + _NEGLIGIBLE, logs[age - 1]):
                break
            step = steps[max(len(steps) - 1 - age, 1)]
            matrix, lattice = transitions.matrix(step), step.source
            column, top = kernels.advance(*matrix, state[:, None].copy(), 0, 1, kernels.STATE_FLOOR)
            state = np.pad(column[:, 0], (top, matrix.n_rows - top - len(column)))
    return logs
