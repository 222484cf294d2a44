"""Generalised linear models, for one response or many."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align, align_columns
from genestats.core.arguments import public
from genestats.core.checks import as_floats, check_choice, counted, listing, reject
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, notice
from genestats.stats.design import resolve_design
from genestats.stats.glm.engine import FAMILIES, SCALES, Fits, fit_many, invalid_responses
from genestats.stats.glm.results import GLMBatch, GLMFit

_FAILURES = {
    "not_converged": "The fit did not converge, so it has no estimates.",
    "all_zero": "The response is zero everywhere, so no coefficient can be estimated.",
    "singular": "The observations with weight do not identify the coefficients.",
}


@public
def fit_glm(
    y: Any,
    design: Any = None,
    *,
    data: pd.DataFrame | None = None,
    family: str = "gaussian",
    offset: Any = None,
    weights: Any = None,
    background: Any = None,
    dispersion: float | None = None,
    covariance: str | None = None,
    clusters: Any = None,
) -> GLMFit:
    """Fit a generalised linear model by maximum likelihood.

    With ``eta = design @ beta + offset``, the mean is ``background + exp(eta)`` for counts,
    ``background + eta`` for the Gaussian, and ``background + (1 - background) * expit(eta)`` for
    the binomial. The negative binomial's variance is ``mean + dispersion * mean**2``.

    Parameters
    ----------
    y
        The response, a column of `data`, or a whole formula such as ``"y ~ g + age"``.
    design
        A matrix, used as given, or the right-hand side of a formula. Pandas inputs are matched
        by row label.
    data
        The frame that formulas and column names refer to.
    family
        "gaussian", "binomial", "poisson" or "negbin".
    offset, weights, background
        A value per observation, or a column name. Weights multiply the log-likelihood; for
        binomial proportions they are the trials.
    dispersion
        Fixes the negative binomial's dispersion, which is otherwise estimated.
    covariance
        "model" (the default) inverts the expected information at the fitted dispersion. "quasi"
        scales that by Pearson's statistic. "robust" is the sandwich, HC1 or with `clusters` CR1.
        "jackknife" leaves out each row or cluster in one Newton step, and holds its level better
        with few clusters. All but "model" use Student's t.
    clusters
        A label per observation. It makes "robust" the default.

    Returns
    -------
    GLMFit
        A term that is collinear, or runs to infinity under separation, is NaN and has a finding.

    References
    ----------
    Nelder and Wedderburn (1972). Journal of the Royal Statistical Society A 135, 370.

    Examples
    --------
    >>> frame = pd.DataFrame({"y": [2, 3, 4, 5, 7, 6], "g": [0, 0, 0, 1, 1, 1]})
    >>> fit_glm("y ~ g", frame, family="poisson").estimate.round(3).to_dict()
    {'Intercept': 1.099, 'g': 0.693}
    """
    check_choice(family, FAMILIES, "family")
    y, model = resolve_design(y, design, data)
    response = as_floats(y, "y", ndim=1)
    bad, rule = invalid_responses(response, family)
    reject(bad, y, "y", rule)
    fits = fit_many(
        response[None],
        model,
        family=family,
        offset=offset,
        weights=weights,
        background=background,
        dispersion=dispersion,
        covariance=covariance,
        clusters=clusters,
    )
    if not fits.n[0]:
        raise EstimationError("Every weight is zero, so there is nothing to fit.")
    matrix = pd.DataFrame(fits.covariance[0], index=model.terms, columns=model.terms)
    estimate = pd.Series(fits.estimate[0], index=model.terms, name="estimate")
    findings = _diagnose(fits, estimate, family, covariance is None and clusters is None)
    if family == "negbin" and dispersion is None and fits.dispersion[0] == 0:
        message = "The counts are not overdispersed: the dispersion is 0 and the fit is Poisson."
        findings.append(notice("no_overdispersion", message))
    if family == "poisson" and (response % 1 > 0).any():
        message = "The response has fractions, so this is a quasi-likelihood fit."
        findings.append(notice("fractional_counts", message))
    return GLMFit(
        estimate=estimate,
        se=pd.Series(np.sqrt(np.diag(matrix)), index=model.terms, name="se"),
        df=None if fits.df is None else float(fits.df[0]),
        method=f"{family} GLM",
        scale=SCALES[family],
        covariance=matrix,
        family=family,
        dispersion=float(fits.dispersion[0]),
        loglik=float(fits.loglik[0]),
        n=int(fits.n[0]),
        status=str(fits.status[0]),
        findings=fits.findings + findings,
        _response=response,
        _design=model,
        _fits=fits,
    )


@public
def fit_glm_batch(
    responses: Any,
    design: Any,
    *,
    data: pd.DataFrame | None = None,
    family: str = "gaussian",
    offset: Any = None,
    weights: Any = None,
    background: Any = None,
    dispersion: Any = None,
    covariance: str | None = None,
    clusters: Any = None,
) -> GLMBatch:
    """Fit the model of `fit_glm` to each column of `responses`, on all threads.

    `offset`, `weights` and `background` may also be matrices shaped like `responses`, and
    `dispersion` may have a value per response. A NaN leaves that observation out of its own
    column's fit. A column that cannot be fitted gets a status and spoils no other.

    Returns
    -------
    GLMBatch
        The estimates and errors, responses by terms, with a status for each response.

    References
    ----------
    Nelder and Wedderburn (1972). Journal of the Royal Statistical Society A 135, 370.

    Examples
    --------
    >>> counts = pd.DataFrame({"a": [1, 9, 2, 30], "b": [0, 0, 0, 0]})
    >>> fit_glm_batch(counts, np.ones((4, 1)), family="negbin").status.to_dict()
    {'a': 'ok', 'b': 'all_zero'}
    """
    check_choice(family, FAMILIES, "family")
    dense = responses.toarray() if hasattr(responses, "toarray") else responses
    dense, model = resolve_design(dense, design, data)
    try:
        values = np.asarray(dense, dtype=float)
    except (TypeError, ValueError):
        values = as_floats(dense, "responses", allow_nan=True)
    if values.ndim != 2:
        raise InputError(f"responses must be observations by responses, not shape {values.shape}.")
    names = dense.columns if isinstance(dense, pd.DataFrame) else pd.RangeIndex(values.shape[1])
    offset, weights, background = (
        align_columns(matrix, names, name)
        for name, matrix in (("offset", offset), ("weights", weights), ("background", background))
    )
    fits = fit_many(
        np.ascontiguousarray(values.T),
        model,
        family=family,
        offset=offset,
        weights=weights,
        background=background,
        dispersion=align(dispersion, names, "dispersion")
        if isinstance(dispersion, pd.Series)
        else dispersion,
        covariance=covariance,
        clusters=clusters,
    )
    if len(names) and (fits.status == "invalid").all():
        bad, rule = invalid_responses(values, family)
        reject(bad, dense, "responses", rule)
    findings = []
    for status in np.unique(fits.status[fits.status != "ok"]):
        which = names[fits.status == status]
        message = f"{counted(len(which), 'response')} with status '{status}': {listing(which)}."
        findings.append(notice(str(status), message, n=len(which)))
    if family == "negbin" and dispersion is None and (n := int((fits.dispersion == 0).sum())):
        message = f"{counted(n, 'response')} without overdispersion, fitted as Poisson."
        findings.append(notice("no_overdispersion", message, n=n))
    return GLMBatch(
        estimate=pd.DataFrame(fits.estimate, index=names, columns=model.terms),
        se=pd.DataFrame(np.sqrt(np.einsum("rjj->rj", fits.covariance)), names, model.terms),
        df=None if fits.df is None else pd.Series(fits.df, names),
        scale=SCALES[family],
        family=family,
        dispersion=pd.Series(fits.dispersion, names, name="dispersion"),
        loglik=pd.Series(fits.loglik, names, name="loglik"),
        n=pd.Series(fits.n, names, name="n"),
        status=pd.Series(fits.status, names, name="status"),
        findings=fits.findings + findings,
        _design=model,
        _fits=fits,
    )


def _diagnose(fits: Fits, estimate: pd.Series, family: str, model_based: bool) -> list[Finding]:
    status, pearson, df = str(fits.status[0]), fits.pearson[0], fits.df_resid[0]
    if status in _FAILURES:
        return [notice(status, _FAILURES[status], doubtful=True)]
    if status == "separated":
        terms = estimate.index[estimate.isna() & (fits.raw[0] != 0)]
        message = (
            f"Separation: the likelihood keeps rising as {listing(terms)} run to infinity, so "
            "they have no estimate. Merge sparse levels or drop the term."
        )
        return [notice("separated", message, doubtful=True, terms=terms)]
    if family == "poisson" and model_based and pearson > max(1.5, 1 + 5 * np.sqrt(2 / df)):
        message = (
            f"The counts vary {pearson:.1f} times as much as Poisson counts, so the errors are "
            "too small. Use family='negbin' or covariance='robust'."
        )
        return [notice("overdispersed", message, doubtful=True, pearson=pearson)]
    return []
