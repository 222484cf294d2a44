"""Means, totals and generalised linear models under a sampling design."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_floats,
    check_choice,
    check_columns,
    check_size,
    counted,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice, quietly, repeated
from genestats.core.results import Estimate
from genestats.stats.design import resolve_design
from genestats.stats.glm.fitting import fit_glm, fit_glm_batch
from genestats.stats.glm.results import weighted_sum
from genestats.stats.resampling import jackknife_covariance
from genestats.stats.survey.calibration import cell_labels
from genestats.stats.survey.designs import SurveyDesign

_MAX_REPLICATES = 20_000
_MAX_CELLS = 200_000_000


class SurveyFit(Estimate[pd.Series]):
    """Design-based estimates by term, with Student's t on the design's degrees of freedom.

    Attributes
    ----------
    covariance
        Of the estimates, terms by terms.
    n
        Rows with weight.
    status
        As in `GLMFit`; "ok" for means and totals.
    """

    covariance: pd.DataFrame
    n: int
    status: str = "ok"

    def contrast(self, weights: Mapping[Any, float]) -> Estimate[float]:
        """Return a weighted sum of terms, with its standard error."""
        return weighted_sum(self, self.covariance, weights)


@public
def survey_mean(
    y: str | Sequence[str],
    design: SurveyDesign,
    *,
    by: str | None = None,
    variance: str = "linearisation",
) -> SurveyFit:
    """Estimate the population mean of columns, or of one column in each group of `by`.

    A text column gives the proportion in each of its levels. `variance` is "linearisation", or
    "jackknife", which leaves out each first-stage unit and repeats any calibration.

    Returns
    -------
    SurveyFit
        The means, with design-based errors.

    References
    ----------
    Särndal, Swensson and Wretman (1992). Model Assisted Survey Sampling. Springer.

    Examples
    --------
    >>> from genestats.stats import survey_design
    >>> frame = pd.DataFrame({"y": [1, 3, 10, 14], "site": list("aabb"), "size": [6, 6, 2, 2]})
    >>> fit = survey_mean("y", survey_design(frame, strata="site", population_size="size"))
    >>> fit.estimate.to_dict(), fit.se.round(3).to_dict()
    ({'y': 4.5}, {'y': 0.612})
    """
    values, member, terms = _responses(y, design, by)

    def means(weights: Array) -> Array:
        with np.errstate(invalid="ignore", divide="ignore"):
            return weights @ values / (weights @ member)

    weights = design.weights.to_numpy()
    estimate = means(weights)
    influence = weights[:, None] * (values - member * estimate) / (weights @ member)
    return _summary(design, pd.Series(estimate, terms), influence, means, variance, "mean")


@public
def survey_total(
    y: str | Sequence[str],
    design: SurveyDesign,
    *,
    by: str | None = None,
    variance: str = "linearisation",
) -> SurveyFit:
    """Estimate population totals (Horvitz and Thompson 1952), with the options of `survey_mean`.

    Returns
    -------
    SurveyFit
        The totals, with design-based errors.

    References
    ----------
    Horvitz and Thompson (1952). Journal of the American Statistical Association 47, 663.

    Examples
    --------
    >>> from genestats.stats import survey_design
    >>> design = survey_design(pd.DataFrame({"y": [1, 3], "w": [10, 20]}), weights="w")
    >>> survey_total("y", design).estimate.to_dict()
    {'y': 70.0}
    """
    values, _, terms = _responses(y, design, by)
    weights = design.weights.to_numpy()
    estimate, influence = pd.Series(weights @ values, terms), weights[:, None] * values
    return _summary(design, estimate, influence, lambda w: w @ values, variance, "total")


@public
def survey_glm(
    formula: str, design: SurveyDesign, *, family: str = "gaussian", variance: str = "linearisation"
) -> SurveyFit:
    """Estimate the coefficients that a generalised linear model would have in the population.

    The fit maximises the weighted likelihood, and its variance comes from the design (Binder
    1983), so it holds even where the model is wrong. `family` is "gaussian", "binomial" or
    "poisson"; `variance` is as in `survey_mean`.

    Returns
    -------
    SurveyFit
        The coefficients, with design-based errors.

    References
    ----------
    Binder (1983). International Statistical Review 51, 279.

    Examples
    --------
    >>> from genestats.stats import survey_design
    >>> frame = pd.DataFrame({"y": [0, 1, 0, 1, 1], "g": [0, 0, 1, 1, 1], "w": [9, 1, 3, 1, 2]})
    >>> fit = survey_glm("y ~ g", survey_design(frame, weights="w"), family="binomial")
    >>> fit.estimate.round(3).to_dict()
    {'Intercept': -2.197, 'g': 2.197}
    """
    check_choice(family, ("gaussian", "binomial", "poisson"), "family")
    if not (isinstance(formula, str) and formula.partition("~")[0].strip() and "~" in formula):
        raise InputError(f"formula needs a response and terms, as in 'y ~ x', not {formula!r}.")
    used = _used(design)
    weights = design.weights.to_numpy()[used]
    if (weights < 0).any():
        raise InputError("A model needs positive weights: calibrate with method='raking'.")
    mentioned = [name for name in design.data.columns if str(name) in formula]
    frame = design.data[mentioned] if 0 < 2 * len(mentioned) < design.data.shape[1] else design.data
    y, model = resolve_design(formula, None, frame if used.all() else frame[used])
    matrix = pd.DataFrame(model.matrix, model.rows, model.terms, copy=False)
    weights = weights / weights.mean()
    with quietly():
        fit = fit_glm(y, matrix, family=family, weights=weights)
    # The model's own variance is not used, so its overdispersion is no concern.
    findings = [*model.findings, *repeated(f for f in fit.findings if f.code != "overdispersed")]
    if fit.status not in ("ok", "separated"):
        raise EstimationError(" ".join(finding.message for finding in findings))
    with np.errstate(invalid="ignore"):
        inverse_information = np.nan_to_num(fit.covariance.to_numpy() / fit.dispersion)
    influence = (inverse_information @ model.matrix.T).T
    influence *= (weights * (np.asarray(y, float) - fit.predict(model.matrix)))[:, None]
    if not used.all():
        pull, influence = influence, np.zeros((len(used), len(model.terms)))
        influence[used] = pull

    def refit(weights: Array) -> Array:
        response = np.asarray(y, float)[:, None]
        with quietly():
            again = fit_glm_batch(response, model.matrix, family=family, weights=weights[used])
        return again.estimate.to_numpy()[0]

    spent = int(fit.estimate.count()) - 1
    return _summary(
        design, fit.estimate, influence, refit, variance, fit.scale, spent, findings, fit.status
    )


def _used(design: SurveyDesign) -> Array:
    if not isinstance(design, SurveyDesign):
        raise InputError(f"design must come from survey_design, not be a {type(design).__name__}.")
    return design.weights.to_numpy() != 0


def _responses(
    y: str | Sequence[str], design: SurveyDesign, by: str | None
) -> tuple[Array, Array, pd.Index]:
    """Return each term's values and the rows that it covers, both zero elsewhere."""
    used, names = _used(design), [y] if isinstance(y, str) else list(y)
    check_columns(design.data, names, "The design's data")
    if not names:
        raise InputError("y must name at least one column.")
    frame = design.data.loc[used, names]
    for name, n in frame.isna().sum().items():
        if n:
            raise InputError(
                f"'{name}' is missing in {counted(n, 'row')}. To leave them out, use "
                f"design.subset(design.data['{name}'].notna())."
            )
    text = [name for name in names if not pd.api.types.is_numeric_dtype(frame[name])]
    levels = sum(frame[name].nunique() for name in text) + len(names)
    labels = None if by is None else cell_labels(design.data[used], [by], "The design's data")
    size = len(used) * levels * (1 if labels is None else labels.nunique())
    check_size(size, _MAX_CELLS, "rows times terms", "estimate fewer groups at a time")
    frame = pd.get_dummies(frame, columns=text, prefix_sep="=", dtype=float)
    values, member = np.zeros((len(used), frame.shape[1])), used[:, None].astype(float)
    values[used] = as_floats(frame, "y")
    if labels is None:
        return values, member, frame.columns
    if frame.shape[1] > 1:
        raise InputError("by= takes one numeric column as y.")
    codes, groups = pd.factorize(labels, sort=True)
    member = np.zeros((len(used), len(groups)))
    member[np.flatnonzero(used), codes] = 1
    return values * member, member, pd.Index(groups, name=by)


def _summary(
    design: SurveyDesign,
    estimate: pd.Series,
    influence: Array,
    statistic: Callable[[Array], Array],
    variance: str,
    scale: str,
    spent: int = 0,
    findings: Sequence[Any] = (),
    status: str = "ok",
) -> SurveyFit:
    check_choice(variance, ("linearisation", "jackknife"), "variance")
    jackknife = variance == "jackknife"
    covariance = _jackknife(design, statistic) if jackknife else design.covariance(influence)
    unknown, df = estimate.isna().to_numpy(), design.df - spent
    covariance[unknown[:, None] | unknown] = np.nan
    findings = list(findings)
    if df < 1:
        message = (
            f"The design has {counted(design.df, 'degree')} of freedom, too few for "
            f"{counted(spent + 1, 'term')}, so there are no intervals."
        )
        findings.append(notice("no_degrees_of_freedom", message, doubtful=True))
    if jackknife and len(lost := estimate.index[np.isnan(np.diag(covariance)) & ~unknown]):
        message = f"{counted(len(lost), 'term')} cannot be estimated without some one unit."
        findings.append(notice("jackknife_failed", message, doubtful=True, terms=lost))
    return SurveyFit(
        estimate=estimate.rename("estimate"),
        se=pd.Series(np.sqrt(np.maximum(np.diag(covariance), 0)), estimate.index, name="se"),
        df=float(df) if df >= 1 else np.nan,
        method=f"design-based, by {variance}",
        scale=scale,
        covariance=pd.DataFrame(covariance, estimate.index, estimate.index),
        n=design.n,
        status=status,
        findings=Findings(design.findings + findings),
    )


def _jackknife(design: SurveyDesign, statistic: Callable[[Array], Array]) -> Array:
    """Leave out each first-stage unit, and give its weight to the rest of its stratum."""
    stage = design._stages[0]
    size, stratum = np.bincount(stage.group), stage.group[stage.unit]
    units = np.flatnonzero(stage.scale[stage.group] > 0)
    if design._second is not None or not len(units) or (size[stage.group[units]] == 1).any():
        raise EstimationError(
            "The jackknife needs one phase, and strata with several units of which not all were "
            "sampled: use variance='linearisation'."
        )
    check_size(len(units), _MAX_REPLICATES, "jackknife replicates", "use variance='linearisation'")
    replicates = []
    for unit in units:
        group = stage.group[unit]
        factor = np.where(stratum == group, size[group] / (size[group] - 1), 1.0)
        weights = design._history(design._base * factor * (stage.unit != unit))[-1]
        replicates.append(
            statistic(weights if design._domain is None else weights * design._domain)
        )
    scale = (stage.scale * (1 - 1 / size) ** 2)[stage.group[units]]
    return jackknife_covariance(np.array(replicates), scale=scale)
