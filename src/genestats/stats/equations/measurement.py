"""Corrections for an imperfect assay, and for a truth that is checked in only some people."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_counts,
    as_floats,
    as_fractions,
    check_choice,
    check_columns,
    reject,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.intervals import Wald
from genestats.stats.design import design_matrix, resolve_design
from genestats.stats.equations.engine import StackedFit, maximum_likelihood, solve_equations
from genestats.stats.linear import column_basis

_MEANS = {"gaussian": lambda eta: eta, "binomial": special.expit, "poisson": np.exp}
_WEAK_R2 = 0.2


@public
def regression_calibration(
    formula: str,
    data: pd.DataFrame,
    *,
    calibration: str,
    validation: pd.DataFrame | None = None,
    family: str = "gaussian",
    calibration_family: str = "gaussian",
    keep_measured: bool = True,
) -> StackedFit:
    """Fit a model with one covariate replaced by its prediction from an imperfect measure.

    It is exact for a linear model, and close for a logistic one with a rare outcome or a modest
    effect. The error must not depend on the outcome, nor who is validated.

    Parameters
    ----------
    formula
        Such as ``"ill ~ true_level + age"``.
    calibration
        Such as ``"true_level ~ assay + age"``, with the other covariates of `formula`.
    validation
        A separate bridge sample. By default, the rows of `data` that have the true value.
    family, calibration_family
        "gaussian", "binomial" or "poisson". A binomial calibration suits a misclassified exposure.
    keep_measured
        Use the true value in the rows that have it.

    Returns
    -------
    StackedFit
        The coefficients of `formula`, with errors that include the calibration's.

    References
    ----------
    Rosner, Willett and Spiegelman (1989). Statistics in Medicine 8, 1051.
    """
    (outcome, _, terms), (name, _, predictors) = (
        map(str.strip, f.partition("~")) for f in (formula, calibration)
    )
    mean, predict = (
        _MEANS[check_choice(f, _MEANS, "A family")] for f in (family, calibration_family)
    )
    check_columns(data, [outcome], "data")
    check_columns(data if validation is None else validation, [name], "The validation sample")
    both = pd.concat([data, validation], ignore_index=True)
    n, truth = len(data), as_floats(both[name], name, allow_nan=True)
    known, z = ~np.isnan(truth), design_matrix(predictors, both).to_numpy()
    if known.sum() <= z.shape[1]:
        raise EstimationError(f"{known.sum()} rows have '{name}', which is too few to calibrate.")
    at_zero, at_one, at_two = (
        design_matrix(terms, both[:n].assign(**{name: v})) for v in (0.0, 1.0, 2.0)
    )
    base, change = at_zero.to_numpy(), (at_one - at_zero).to_numpy()
    if not change.any() or not np.allclose(at_two - at_one, change):
        raise InputError(f"The formula must be linear in '{name}', which calibration replaces.")
    y, truth, k = as_floats(data[outcome], outcome), np.nan_to_num(truth), z.shape[1]
    if family == "binomial":
        reject((y < 0) | (y > 1), data[outcome], outcome, "write 0 and 1")

    def first(gamma: Array) -> Array:
        return z * (known * (truth - predict(z @ gamma)))[:, None]

    def equations(theta: Array) -> Array:
        x = base + change * np.where(known & keep_measured, truth, predict(z @ theta[:k]))[:n, None]
        second = x * (y - mean(x @ theta[k:]))[:, None]
        return np.c_[first(theta[:k]), np.pad(second, ((0, len(z) - n), (0, 0)))]

    gamma = solve_equations(first, np.zeros(k)).estimate.to_numpy()
    start = pd.Series(np.r_[gamma, np.zeros(base.shape[1])], [*range(k), *at_zero.columns])
    fit, findings = solve_equations(equations, start), []
    r2 = 1 - np.var((truth - predict(z @ gamma))[known]) / np.var(truth[known])
    if r2 < _WEAK_R2:
        message = f"The calibration explains {r2:.0%} of '{name}', so the correction is unstable."
        findings.append(notice("weak_calibration", message, doubtful=True, r2=r2))
    return fit._part(at_zero.columns, method=f"regression calibration, {family}", findings=findings)


@public
def fit_misclassified(
    y: Any,
    design: Any = None,
    *,
    sensitivity: Any,
    specificity: Any,
    data: pd.DataFrame | None = None,
) -> StackedFit:
    """Fit a logistic regression to a true outcome of which `y` is an imperfect reading.

    Each rate is a known probability, or ``(right, tested)`` from a validation study, whose
    uncertainty is then included. The errors must not depend on the covariates.

    Returns
    -------
    StackedFit
        Log odds ratios for the true outcome.

    References
    ----------
    Magder and Hughes (1997). American Journal of Epidemiology 146, 195.
    """
    y, model = resolve_design(y, design, data)
    x, y = model.matrix, as_fractions(model.align(y, "y"), "y")
    given = {"sensitivity": sensitivity, "specificity": specificity}
    counts = {k: as_counts(v, k) + np.array([0.5, 1]) for k, v in given.items() if np.ndim(v)}
    rates = {
        k: float(as_fractions(np.divide(*counts[k]) if k in counts else v, k))
        for k, v in given.items()
    }
    if sum(rates.values()) <= 1:
        raise InputError("sensitivity and specificity add up to 1 or less, so y says nothing.")
    p, studies = x.shape[1], np.reshape(list(counts.values()), (-1, 2))

    def parts(theta: Array) -> tuple[Array, Array, dict[str, float]]:
        own, true = (
            rates | dict(zip(counts, special.expit(theta[p:]), strict=True)),
            special.expit(x @ theta[:p]),
        )
        return true, true * own["sensitivity"] + (1 - true) * (1 - own["specificity"]), own

    def loglik(theta: Array) -> float:
        seen = parts(theta)[1]
        checks = studies[:, 0] @ theta[p:] - studies[:, 1] @ np.logaddexp(0, theta[p:])
        return float(np.sum(special.xlogy(y, seen) + special.xlogy(1 - y, 1 - seen)) + checks)

    def scores(theta: Array) -> Array:
        true, seen, own = parts(theta)
        slopes = [
            (true if k == "sensitivity" else true - 1) * own[k] * (1 - own[k]) for k in counts
        ]
        by_row = np.column_stack(
            [x * (true * (1 - true) * (sum(own.values()) - 1))[:, None], *slopes]
        )
        checks = np.r_[np.zeros(p), studies[:, 0] - studies[:, 1] * special.expit(theta[p:])]
        return np.vstack([by_row * ((y - seen) / (seen * (1 - seen)))[:, None], checks])

    start = np.r_[np.zeros(p), [special.logit(rates[k]) for k in counts]]
    fit = maximum_likelihood(loglik, scores, start, [*model.terms, *range(len(counts))], False)
    return fit._part(
        model.terms,
        method="logistic, misclassified outcome",
        scale="log odds",
        findings=model.findings,
    )


@public
def verified_accuracy(
    data: pd.DataFrame, *, test: str, truth: str, covariates: str = "1"
) -> StackedFit:
    """Estimate a test's accuracy where its result decides whose `truth` gets checked.

    Those without a truth are missing in that column. The verified are weighted by the inverse of
    their chance of it, given the test and the `covariates`, which must hold all that decided it.

    Returns
    -------
    StackedFit
        Sensitivity, specificity and prevalence, with intervals on the logit scale.

    References
    ----------
    Begg and Greenes (1983). Biometrics 39, 207.
    Alonzo and Pepe (2005). Applied Statistics 54, 173.
    """
    check_columns(data, [test, truth], "data")
    t, d = as_fractions(data[test], test), as_floats(data[truth], truth, allow_nan=True)
    seen, d = ~np.isnan(d), as_fractions(np.nan_to_num(d), truth)
    if not (seen & (t == 0)).any() or not (seen & (t == 1)).any():
        raise EstimationError("Some with each result of the test must be verified.")
    certain = np.where(t == 1, seen[t == 1].all(), seen[t == 0].all())  # as when all positives are
    z = np.c_[design_matrix(covariates, data), t] * ~certain[:, None]
    z = column_basis(z) * np.sqrt(len(z)) if z.any() else z[:, :0]

    def chance(theta: Array) -> Array:
        return np.where(certain, 1, special.expit(z @ theta[3:]))

    def equations(theta: Array) -> Array:
        rates = np.c_[d * (t - theta[0]), (1 - d) * (1 - t - theta[1]), d - theta[2]]
        return np.c_[rates * (seen / chance(theta))[:, None], z * (seen - chance(theta))[:, None]]

    names = ["sensitivity", "specificity", "prevalence"]
    start = pd.Series([0.5] * 3 + [0.0] * z.shape[1], [*names, *range(z.shape[1])])
    fit, findings = solve_equations(equations, start), []
    if (missed := int((seen & (d == 1) & (t == 0)).sum())) < 5:
        message = f"The sensitivity rests on {missed} verified false negatives: trust it little."
        findings.append(notice("few_verified", message, doubtful=True, n=missed))
    fit = fit._part(names, method="inverse-probability weighting", findings=findings)
    return replace(fit, pvalue=fit.pvalue * np.nan, scale="probability", _interval=Wald("logit"))
