"""The marginal effect of a treatment, by weighting, standardisation or both."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.causal import diagnostics
from genestats.causal.estimation import inputs
from genestats.causal.estimation.cross_fitting import cross_fit
from genestats.causal.estimation.equations import Predictions, Problem, bootstrap_chunk, influence
from genestats.causal.estimation.inputs import PREDICTIONS, Covariates, Matrices
from genestats.causal.results import Effect, Uncertainty
from genestats.core.arguments import public
from genestats.core.batch import run_chunks
from genestats.core.checks import (
    Array,
    Seed,
    as_fractions,
    check_choice,
    check_columns,
    check_integer,
    check_unique,
    counted,
    listing,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, notice
from genestats.stats.design import FEW_CLUSTERS, Design
from genestats.stats.resampling import cluster_folds

METHODS = {
    "ipw": "normalised inverse-probability weighting",
    "standardisation": "standardisation",
    "aipw": "augmented inverse-probability weighting",
}
_CHUNK_CELLS = 200_000  # rows times replicates
_OVERLAP_REMEDY = "Use population='overlap' or trim=, or remove the covariate that fixes the arm."
_ASSESSMENT_REMEDY = "Simplify assessment_model, or restrict the population."


@public
def effect(
    data: pd.DataFrame,
    *,
    treatment: str,
    outcome: str,
    covariates: Covariates,
    method: str = "aipw",
    population: str = "everyone",
    treated: Any = None,
    assessed: str | None = None,
    outcome_model: str | None = None,
    assessment_model: str | None = None,
    propensity: str | None = None,
    trim: float = 0.0,
    clusters: str | None = None,
    learner: Any = None,
    n_folds: int = 5,
    n_bootstrap: int = 0,
    rng: Seed = 0,
    executor: Any = None,
) -> Effect:
    """Estimate the mean outcome had all been treated, less that had none been, all assessed.

    This assumes that the covariates hold every common cause of treatment and outcome, that
    assessment is at random given the assessment model's terms, and that each row could have been
    in either arm (Hernán and Robins 2020). Standard errors come from the stacked estimating
    equations, so they account for fitting every model. No row is dropped or clipped unasked.

    Parameters
    ----------
    data
        A row per person.
    treatment, treated
        The column with the two arms, and the label of the treated one unless they are 1 and 0.
    outcome
        A numeric column, NaN where not assessed. One of 0 and 1 gets a logistic model.
    covariates
        The right-hand side of a formula, or a list of columns: the logistic treatment model.
    method
        "ipw" is normalised weighting, and needs the treatment and assessment models to be right.
        "standardisation" averages the outcome model's predictions, and needs that one right.
        "aipw" combines them, and needs only one of the two.
    population
        "everyone", "treated", or "overlap", which weighs each row by e(1 - e) at propensity e.
    assessed
        A column of 1 and 0. By default a row is assessed if its outcome is not NaN.
    outcome_model, assessment_model
        Right-hand sides, in which the treatment is 1 or 0. Both default to the treatment plus the
        covariates. Standardisation uses censoring weights if `assessment_model` is given; without
        it the outcome model alone carries the assessed rows over to the others.
    propensity
        A column of known chances of treatment, as in a trial, in place of the treatment model.
    trim
        Leave out rows whose propensity is within this of 0 or 1, and refit. That changes the
        population; the interval takes the rows kept as given.
    clusters
        A column of labels, for rows that are not independent. Intervals then use Student's t.
    learner
        For AIPW, a scikit-learn estimator to use in place of every regression, or a dict of them
        by "treatment", "assessment" and "outcome". All models are then cross-fitted in `n_folds`
        folds, and the error is that of the efficient influence function.
    n_bootstrap
        Take the standard errors from this many refits to resampled rows or clusters.
    rng
        Seeds the folds, the learners and the bootstrap.
    executor
        Runs the bootstrap: a ``concurrent.futures.Executor`` or a Dask client.

    Returns
    -------
    Effect
        The difference in means, from which each arm, the ratios and the balance follow.

    References
    ----------
    Hernán and Robins (2020). Causal Inference: What If. Chapman & Hall.
    Robins, Rotnitzky and Zhao (1994). Journal of the American Statistical Association 89, 846.

    Examples
    --------
    >>> from genestats.causal import simulate
    >>> frame = simulate(5000)
    >>> terms = "age + severity + site"
    >>> fit = effect(frame, treatment="treated", outcome="benefit", covariates=terms)
    >>> lower, upper = fit.conf_int()
    >>> lower < frame.attrs["benefit_difference"] < upper
    True
    """
    _check_options(method, outcome_model, trim, learner, n_folds, n_bootstrap, executor)
    check_choice(population, ("everyone", "treated", "overlap"), "population")
    if not isinstance(data, pd.DataFrame) or data.empty:
        raise InputError("data must be a DataFrame with a row per person.")
    check_unique(data.columns, "The data's columns")
    named = [name for name in (treatment, outcome, assessed, propensity, clusters) if name]
    check_columns(data, named, "The data")
    a, labels = inputs.arms(data[treatment], treated)
    y, seen = inputs.outcomes(data, outcome, assessed)
    base = inputs.as_formula(covariates, data)
    used = inputs.variables(base, data)
    if wrong := {treatment, outcome} & set(used):
        raise InputError(f"covariates must not include {listing(wrong)}: they come before both.")
    formulas: dict[str, str | None] = {"treatment": base} if propensity is None else {}
    if not seen.all() and (method != "standardisation" or assessment_model):
        formulas["assessment"] = assessment_model
    if method != "ipw":
        formulas["outcome"] = outcome_model
    for formula in filter(None, (assessment_model, outcome_model)):
        used += inputs.variables(formula, data)
    if outcome in used:
        raise InputError(f"The outcome '{outcome}' cannot be a term of a model.")
    frame = data[list(dict.fromkeys(used))].assign(**{treatment: a.astype(int)})
    known = {}
    if propensity is not None:
        known["propensity"] = as_fractions(data[propensity], f"'{propensity}'")[:, None]
    problem = Problem(method, population, a, seen, y, {}, known)
    _check_arms(problem, labels, outcome)
    matrices = Matrices(frame, treatment, base)
    problem, findings = _with_models(problem, formulas, matrices), matrices.findings

    described = {"treated": "the treated", "overlap": "the overlap population"}.get(
        population, population
    )
    random = np.random.default_rng(rng)
    units = None if clusters is None else data[clusters]

    def predict() -> Predictions:
        if learner is None:
            predictions = problem.predict(np.ones((len(frame), 1)))
        else:
            folds = cluster_folds(problem.treated, _units(frame, units)[0], n_folds, random)
            predictions = cross_fit(problem, learner, matrices, formulas, folds, random)
        inputs.stop_unless_fitted(predictions, findings)
        return predictions

    predictions = predict()
    if trim and not (keep := np.abs(predictions["propensity"][:, 0] - 0.5) <= 0.5 - trim).all():
        described += f", with a propensity from {trim:g} to {1 - trim:g}"
        message = f"Trimmed {counted(int((~keep).sum()), 'row')}; the effect is in {described}."
        findings += [notice("trimmed", message, "dropped", n=(~keep).sum(), trim=trim)]
        frame, units = frame[keep], None if units is None else units[keep]
        known = {key: values[keep] for key, values in known.items()}
        problem = Problem(method, population, a[keep], seen[keep], y[keep], {}, known)
        _check_arms(problem, labels, outcome)
        matrices = Matrices(frame, treatment, base)
        problem, findings = _with_models(problem, formulas, matrices), findings + matrices.findings
        predictions = predict()
    findings += _diagnose(problem, predictions, frame.index, outcome)
    balance = diagnostics.balance(
        matrices.design(base),
        problem.treated,
        labels,
        predictions["propensity"][:, 0],
        _finite_weights(problem, predictions),
        problem.assessed / problem.assessment_chance(predictions)[:, 0],
        weighted=method != "standardisation",
    )
    means = problem.means(np.ones((len(frame), 1)), predictions)[:, 0]
    codes, names = _units(frame, units)
    if units is not None and len(names) < FEW_CLUSTERS:
        message = f"With {len(names)} clusters, the interval is likely too narrow."
        findings += [notice("few_clusters", message, doubtful=True, n=len(names))]
    pull = influence(problem, predictions, means, fitted=learner is None)
    arms = Uncertainty(
        np.column_stack([np.bincount(codes, arm) for arm in pull.T]), names, units is not None
    )
    if n_bootstrap:
        arms, failures = _bootstrap(problem, arms, codes, n_bootstrap, random, executor)
        findings += failures
    difference = arms.of([1.0, -1.0], lambda means: means[:, 0] - means[:, 1])
    binary = bool(np.isin(problem.outcome, (0, 1)).all())
    return Effect(
        estimate=float(means[0] - means[1]),
        se=difference.se,
        df=arms.df,
        method=("" if learner is None else "cross-fitted ") + METHODS[method],
        scale=f"{'risk' if binary else 'mean'} difference in {described}",
        means=pd.Series(means, ["treated", "control"], name=outcome),
        population=described,
        n=len(frame),
        n_assessed=int(problem.assessed.sum()),
        balance=balance,
        findings=findings + balance.findings,
        _uncertainty=difference,
        _arms=arms,
        _binary=binary,
    )


def _check_options(
    method: str,
    outcome_model: str | None,
    trim: float,
    learner: Any,
    n_folds: int,
    n_bootstrap: int,
    executor: Any,
) -> None:
    check_choice(method, METHODS, "method")
    check_integer(n_folds, "n_folds", minimum=2)
    if n_bootstrap:
        check_integer(n_bootstrap, "n_bootstrap", minimum=2)
    conflicts = {
        f"trim must be at least 0 and under 0.5, not {trim}.": as_fractions(trim, "trim") >= 0.5,
        "method='ipw' has no outcome model.": method == "ipw" and outcome_model is not None,
        "learner= needs method='aipw': only there do its errors cancel.": (
            learner is not None and method != "aipw"
        ),
        "A learner cannot be bootstrapped, because copies of a row would cross the folds.": (
            learner is not None and n_bootstrap
        ),
        "n_folds belongs to learner=.": learner is None and n_folds != 5,
        "executor= runs the bootstrap: set n_bootstrap.": executor is not None and not n_bootstrap,
    }
    for message, applies in conflicts.items():
        if applies:
            raise InputError(message)


def _check_arms(problem: Problem, labels: tuple[str, str], outcome: str) -> None:
    for arm, label in zip((1, 0), labels, strict=True):
        if (n := int(problem.assessed[problem.treated == arm].sum())) < 2:
            raise EstimationError(
                f"Arm '{label}' has {counted(n, 'row')} with '{outcome}' assessed: it needs two."
            )


def _with_models(problem: Problem, formulas: dict[str, str | None], matrices: Matrices) -> Problem:
    responses = {
        "treatment": problem.treated,
        "assessment": problem.assessed,
        "outcome": problem.outcome,
    }
    models = {
        name: matrices.model(formula, responses[name], PREDICTIONS[name])
        for name, formula in formulas.items()
    }
    if "outcome" in models and not problem.assessed.all():
        basis = models["outcome"].matrix
        if np.linalg.eigvalsh((basis.T * problem.assessed) @ basis)[0] < 1e-12:
            raise EstimationError(
                "The assessed rows do not identify the outcome model: some level of a covariate "
                "was never assessed. Merge it with another, or restrict the population."
            )
    return replace(problem, models=models)


def _units(frame: pd.DataFrame, clusters: pd.Series | None) -> tuple[Array, pd.Index]:
    if clusters is None:
        return np.arange(len(frame)), frame.index
    rows = Design(np.empty((len(frame), 0)), pd.Index([]), frame.index)
    codes, names = rows.codes(clusters, f"The cluster '{clusters.name}'")
    if len(names) < 2:
        raise EstimationError(f"'{clusters.name}' has one cluster only, which gives no variance.")
    return codes, names


def _finite_weights(problem: Problem, predictions: Predictions) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(problem.arm_weights(predictions)[:, 0], posinf=1e300)


def _diagnose(
    problem: Problem, predictions: Predictions, rows: pd.Index, outcome: str
) -> list[Finding]:
    propensity = predictions["propensity"][:, 0]
    chance = diagnostics.needed_chance(propensity, problem.population)
    if problem.method != "standardisation":
        diagnostics.check_positivity(chance, rows, "The propensity is 0 or 1", _OVERLAP_REMEDY)
    if (propensity * (1 - propensity)).max() < 1e-6:
        raise EstimationError("The covariates fix every row's arm, so the arms do not overlap.")
    findings = diagnostics.find_poor_overlap(chance, "poor_overlap", "one arm", _OVERLAP_REMEDY)
    if "assessed" in predictions:
        chance = predictions["assessed"][:, 0]
        problem_text = "The chance of assessment is 0"
        diagnostics.check_positivity(chance, rows, problem_text, _ASSESSMENT_REMEDY)
        findings += diagnostics.find_poor_overlap(
            chance, "rarely_assessed", "assessment", _ASSESSMENT_REMEDY
        )
    if n := int((problem.assessed == 0).sum()):
        how = "censoring weights" if "assessed" in predictions else "the outcome model"
        message = f"'{outcome}' was not assessed in {n:,} of {len(rows):,} rows; used {how}."
        findings.append(notice("not_assessed", message, "adjusted", n=n))
    for arm, name in ((1, "treated"), (0, "control")):
        if np.ptp(problem.outcome[(problem.treated == arm) & (problem.assessed == 1)]) == 0:
            message = f"'{outcome}' never varies in the {name} arm, so its error is understated."
            findings.append(notice("constant_outcome", message, doubtful=True, arm=name))
    return findings


def _bootstrap(
    problem: Problem, arms: Uncertainty, codes: Array, n: int, rng: np.random.Generator, pool: Any
) -> tuple[Uncertainty, list[Finding]]:
    seed, size, n = int(rng.integers(2**62)), max(1, _CHUNK_CELLS // len(codes)), int(n)
    chunks = [(seed, range(start, min(start + size, n))) for start in range(0, n, size)]
    if problem.method == "standardisation" and problem.population != "overlap":
        needed = {name: model for name, model in problem.models.items() if name != "treatment"}
        problem = replace(problem, models=needed)
    replicates = np.vstack(
        list(
            run_chunks(bootstrap_chunk, chunks, (problem, codes), executor=pool, label="Bootstrap")
        )
    )
    findings = []
    if failed := int((~np.isfinite(replicates).all(axis=1)).sum()):
        message = f"{failed:,} of {n:,} bootstrap samples could not be fitted, and were left out."
        findings.append(
            notice("bootstrap_failures", message, "dropped", doubtful=failed > 0.05 * n, n=failed)
        )
    return replace(arms, replicates=replicates, seed=seed), findings
