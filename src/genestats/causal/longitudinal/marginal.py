"""Marginal structural models: the outcome's model in the weighted person-periods."""

from dataclasses import replace

import pandas as pd
from scipy import special

from genestats.causal.longitudinal.weights import TimeWeights
from genestats.core.alignment import align
from genestats.core.arguments import public
from genestats.core.checks import check_choice
from genestats.core.errors import InputError
from genestats.core.results import Estimate
from genestats.stats.design import design_matrix
from genestats.stats.equations.engine import solve_equations
from genestats.stats.glm.fitting import fit_glm
from genestats.stats.hazards.fit import columns_in, fit_cox
from genestats.stats.hazards.records import follow_up


@public
def marginal_structural(
    data: pd.DataFrame, formula: str, *, event: str, weights: TimeWeights, model: str = "cox"
) -> Estimate[pd.Series]:
    """Fit a weighted "cox" or pooled "logistic" model, with errors clustered by person.

    `formula` has the treatment and the numerator's covariates; a logistic one also needs terms in
    time. The errors take the weights as known, which as a rule makes them a little too large.

    Returns
    -------
    Estimate
        Log hazard ratios, as a `survival.CoxFit`; or log odds ratios by period.

    References
    ----------
    Hernán, Brumback and Robins (2000). Epidemiology 11, 561.
    """
    if not isinstance(weights, TimeWeights):
        raise InputError("weights must be the result of time_weights.")
    person, start, stop = weights._columns
    w = (
        weights.weights
        if data.index.equals(weights.weights.index)
        else align(weights.weights, data.index, "weights")
    )
    records = follow_up(
        data,
        stop,
        event,
        start=start,
        person=person,
        weights=w.to_numpy(),
        needed=columns_in(formula, data),
    )
    if check_choice(model, ("cox", "logistic"), "model") == "cox":
        cox = fit_cox(records, formula, "efron", True)
        return replace(cox, findings=weights.findings + cox.findings)
    design = design_matrix(formula, records.frame.reset_index(drop=True))
    first, x = (
        fit_glm(records.event, design, family="binomial", weights=records.weights),
        design.to_numpy(),
    )
    fit = solve_equations(
        lambda beta: x * (records.weights * (records.event - special.expit(x @ beta)))[:, None],
        first.estimate,
        clusters=records.clusters,
    )
    findings = weights.findings + records.findings + first.findings
    return replace(
        fit, method="weighted pooled logistic", scale="log odds ratio", findings=findings
    )
