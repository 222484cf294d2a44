"""Selection that changes through time."""

from collections.abc import Callable
from itertools import combinations_with_replacement, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import Array, check_size, listing
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.results import Estimate
from genestats.selection.data.times import as_generations
from genestats.selection.hmm.chain import Chain
from genestats.stats import HypothesisTest

if TYPE_CHECKING:
    from genestats.selection.estimation.results import SelectionFit

_MAX_EPOCHS = 20
_STEP = 0.02  # of the finite differences, in rough standard errors


class EpochFit(Estimate[pd.Series]):
    """One selection coefficient per epoch, with Wald intervals and tests.

    Attributes
    ----------
    covariance
        Of the coefficients. Neighbouring epochs are usually negatively correlated.
    constant
        The likelihood-ratio test that all epochs share one s.
    status
        "ok", "at_bound", "flat" or "not_converged". Only "ok" has standard errors.
    """

    covariance: pd.DataFrame
    constant: HypothesisTest
    s_per_copy: pd.Series
    scheme: str
    approximation: str
    loglik: float
    status: str


def fit_epochs(whole: "SelectionFit", breaks: Any) -> EpochFit:
    """Maximise over one s per epoch, starting from the constant estimate."""
    from scipy.optimize import minimize

    model, data = whole._chain.model, whole._data
    inner = as_generations(np.atleast_1d(breaks), ordered=False).tolist()
    edges = [model.start_generation, *inner, int(data.generations[-1])]
    if (np.diff(edges) <= 0).any():
        raise InputError(
            f"breaks must rise, strictly between generations {edges[0]} and {edges[-1]}, "
            f"not {listing(inner)}."
        )
    check_size(len(inner) + 1, _MAX_EPOCHS, "epochs", "use fewer breaks")
    chain = Chain(data, model, np.arange(1), whole._chain.depth, inner)
    lower, upper = whole.conf_int(0.5)
    unit = max(upper - lower, 1e-9) * np.sqrt((edges[-1] - edges[0]) / np.diff(edges))
    box = np.array(whole._range) / unit[:, None]

    def cost(x: Array) -> float:
        s = np.clip(x * unit, *whole._range)
        return min(whole.loglik - chain.loglik([model.fitness(value) for value in s])[0], 1e6)

    def slope(x: Array) -> Array:
        return np.array([cost(x + step) - cost(x - step) for step in _STEP * np.eye(len(x))]) / (
            2 * _STEP
        )

    options = {"gtol": 1e-3, "ftol": 1e-9}
    found = minimize(cost, whole.estimate / unit, jac=slope, bounds=box, options=options)
    inside = np.minimum(found.x - box[:, 0], box[:, 1] - found.x) > 2 * _STEP
    covariance, status = np.full((len(unit), len(unit)), np.nan), "at_bound"
    if inside.all():
        information = _hessian(cost, found.x)
        status = "flat" if np.linalg.eigvalsh(information)[0] < 1e-3 else "not_converged"
        if status != "flat" and found.jac @ np.linalg.solve(information, found.jac) < 1e-3:
            covariance, status = np.linalg.inv(information) * np.outer(unit, unit), "ok"
    findings = whole.findings
    if status != "ok":
        message = (
            f"The fit by epoch is {status.replace('_', ' ')}, so it has no standard errors: "
            "use fewer epochs, each with samples at which the allele is polymorphic."
        )
        findings += [notice("epochs_not_identified", message, doubtful=True, status=status)]
    names = pd.Index([f"{a} to {b}" for a, b in pairwise(edges)], name="generations")
    estimate, statistic = pd.Series(found.x * unit, names), max(-2 * float(found.fun), 0.0)
    return EpochFit(
        estimate=estimate,
        se=pd.Series(np.sqrt(np.diag(covariance)), names),
        covariance=pd.DataFrame(covariance, names, names),
        constant=HypothesisTest(
            statistic=statistic,
            df=len(inner),
            pvalue=float(special.chdtrc(len(inner), statistic)),
            method="likelihood ratio",
        ),
        s_per_copy=model.per_copy(estimate),
        scheme=whole.scheme,
        approximation=whole.approximation,
        loglik=whole.loglik - float(found.fun),
        status=status,
        method="Wright-Fisher maximum likelihood, Wald interval",
        scale=whole.scale,
        units=whole.units,
        effect_allele=whole.effect_allele,
        findings=findings,
    )


def _hessian(cost: Callable[[Array], float], x: Array) -> Array:
    steps, matrix = _STEP * np.eye(len(x)), np.empty((len(x), len(x)))
    for i, j in combinations_with_replacement(range(len(x)), 2):
        along, across = steps[i] + steps[j], steps[i] - steps[j]
        change = cost(x + along) + cost(x - along) - cost(x + across) - cost(x - across)
        matrix[i, j] = matrix[j, i] = change / (2 * _STEP) ** 2
    return matrix
