"""The first step of the two-step regression: a condition learnt in another cohort."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, Seed, check_choice, counted
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.expression.data import CONVENTIONS, Cohort, as_list
from genestats.expression.preparation import find_log_scale
from genestats.expression.variables import PredictedCondition, resolve_variables, usable_genes
from genestats.stats.linear import standardise
from genestats.stats.penalised.lasso import Path, Problem, held_out_predictions
from genestats.stats.resampling import balanced_folds

_GRID = np.geomspace(0.9, 0.01, 12)
_POOR_FIT = 0.5
_SOLVER_SEED = 42
"""GenoTEX's. liblinear stops near the minimum, at a point that depends on it."""

Fit = tuple[Array, float, Array, float]
"""Coefficients, intercept, predictions for the target cohort, and the held-out squared error."""


@public
def predict_condition(
    cohort: Cohort,
    source: Cohort,
    condition: str,
    *,
    genes: Iterable[str] | None = None,
    n_folds: int = 5,
    convention: str = "genestats",
    rng: Seed = 0,
) -> PredictedCondition:
    """Predict a condition that `cohort` did not record, from a `source` cohort that did.

    The model is the lasso, logistic for a binary condition, with the penalty of least held-out
    error. Each cohort is standardised alone, which assumes that the condition is about as common
    in both and acts on the genes alike. Passing the result as ``condition=`` is the second step.
    That removes only the predicted part of the confounding, and it cannot test the genes that the
    prediction uses.

    Parameters
    ----------
    cohort, source
        Both with the same names for genes.
    condition
        A characteristic of `source`.
    genes
        The candidates, such as the condition's known genes; by default all that both have.
    n_folds, rng
        The folds of the tuning.
    convention
        "genotex" does not tune: a binary condition gets C = 1, with an L1 penalty if there are
        more genes than samples and otherwise an L2 penalty.

    Returns
    -------
    PredictedCondition
        The predicted values, to pass as ``condition=``, and their held-out accuracy.

    References
    ----------
    Tibshirani (1996). Journal of the Royal Statistical Society B 58, 267.

    Examples
    --------
    >>> from genestats.expression import associate, simulate
    >>> cohort, source = (simulate(rng=seed, n_genes=200)[0] for seed in (1, 2))
    >>> age = predict_condition(cohort, source, "age")
    >>> bool(np.corrcoef(age.values, cohort.column("age"))[0, 1] > 0.7)
    True
    >>> "predictor" in associate(cohort, "trait", condition=age).status.values
    True
    """
    tune = check_choice(convention, CONVENTIONS, "convention") != "genotex"
    if not isinstance(condition, str):
        raise InputError("The condition is given by the name of a characteristic of source.")
    taught, target = (
        resolve_variables(source, condition, None),
        resolve_variables(cohort, None, None),
    )
    if not (tune or taught.binary):
        raise InputError("convention='genotex' is for a binary condition: leave it out.")
    known, status, findings = usable_genes(source, taught)
    new, new_status, _ = usable_genes(cohort, target)
    names, new_names = (s.index[s == "ok"] for s in (status, new_status))
    wanted = names if genes is None else pd.Index(as_list(genes)).unique()
    shared = wanted[wanted.isin(names) & wanted.isin(new_names)]
    if not len(shared):
        raise InputError(
            f"None of the {len(wanted):,} candidate genes is measured in both cohorts: "
            "map both to gene symbols, and impute them."
        )
    if find_log_scale(cohort).found != find_log_scale(source).found:
        message = "One cohort is on a log scale and the other is not: take logs of both."
        findings.append(notice("scales_differ", message, doubtful=True))
    x = standardise(known[:, names.get_indexer(shared)])
    new_x = standardise(new[:, new_names.get_indexer(shared)])
    y = taught.design[:, -1]
    folds = balanced_folds(y, n_folds, rng)
    if taught.binary:
        y = (y == y.max()).astype(float)
        fit = _logistic(x, y, new_x, folds, tune=tune)
    else:
        fit = _linear(x, y, new_x, folds)
    coefficients, intercept, predicted, error = fit
    r_squared, used = 1 - error / np.var(y), coefficients != 0
    if not used.any():
        raise EstimationError(f"No gene predicts '{condition}' in {source.name}: use other genes.")
    message = (
        f"Predicted '{condition}' from {used.sum():,} of {counted(len(shared), 'candidate gene')}; "
        f"held out, that explains {max(r_squared, 0):.0%} of its variance in {source.name}."
    )
    poor = bool(r_squared < _POOR_FIT)
    message += " Adjusting for it leaves most of any confounding." if poor else ""
    findings.append(
        notice("condition_predicted", message, "imputed", doubtful=poor, r_squared=r_squared)
    )
    return PredictedCondition(
        values=pd.Series(predicted, target.samples, name=f"predicted {condition}"),
        coefficients=pd.Series(coefficients[used], shared[used].rename("gene")),
        intercept=float(intercept),
        r_squared=float(r_squared),
        findings=taught.findings + findings,
    )


def _linear(x: Array, y: Array, new_x: Array, folds: list[Array]) -> Fit:
    problem = Problem(x, y, np.ones((len(y), 1)))
    path = Path(problem, np.arange(len(y)))
    grid = path.largest_penalty * _GRID
    misses = [held_out_predictions(fold, problem, grid) - y[fold, None] for fold in folds]
    errors = np.square(np.concatenate(misses)).mean(axis=0)
    path.solve(grid[errors.argmin()])
    coefficients = np.zeros(x.shape[1])
    coefficients[path.active] = path.coefficients
    return coefficients, y.mean(), y.mean() + new_x @ coefficients, errors.min()


def _logistic(x: Array, y: Array, new_x: Array, folds: list[Array], *, tune: bool) -> Fit:
    from sklearn.linear_model import LogisticRegression

    if any(np.ptp(np.delete(y, fold)) == 0 for fold in folds):
        raise EstimationError("A class of the condition is too small to learn: use another source.")
    sparse = tune or x.shape[1] > len(y)
    options: dict[str, Any] = {
        "solver": "liblinear",
        "random_state": _SOLVER_SEED,
        "max_iter": 1000,
    }
    if LogisticRegression().get_params().get("penalty") == "l2":  # scikit-learn before 1.8
        options["penalty"] = "l1" if sparse else "l2"
    else:
        options["l1_ratio"] = float(sparse)
    # liblinear penalises the intercept, less so when it is scaled up.
    options["intercept_scaling"] = 10 if tune else 1
    grid = 1 / (np.abs((y - y.mean()) @ x).max() * _GRID) if tune else np.ones(1)
    errors = np.zeros(len(grid))
    for fold in folds:
        training = np.delete(x, fold, axis=0), np.delete(y, fold)
        for at, strength in enumerate(grid):
            model = LogisticRegression(C=strength, **options).fit(*training)
            errors[at] += np.square(model.predict_proba(x[fold])[:, 1] - y[fold]).sum() / len(y)
    model = LogisticRegression(C=grid[errors.argmin()], **options).fit(x, y)
    return model.coef_[0], model.intercept_[0], model.predict_proba(new_x)[:, 1], errors.min()
