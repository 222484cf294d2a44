"""Cox regression, for whole cohorts and for case-cohort samples."""

from dataclasses import replace
from typing import Any

import numpy as np

from genestats.core.arguments import public
from genestats.core.checks import Array, as_mask, check_columns, check_integer, listing
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.io.read import as_frame
from genestats.stats.hazards.fit import CoxFit, columns_in, fit_cox
from genestats.stats.hazards.records import event_codes, follow_up

_ALPHA = 0.001
_CHECKED_ROWS = 50_000  # beyond this a trivial trend is significant


@public
def cox(
    data: Any,
    formula: str,
    *,
    time: str,
    event: str,
    start: str | None = None,
    strata: Any = None,
    weights: Any = None,
    cluster: str | None = None,
    person: str | None = None,
    ties: str = "efron",
    robust: bool | None = None,
) -> CoxFit:
    """Fit proportional hazards by partial likelihood. Rows that lack a value are left out.

    Parameters
    ----------
    data
        A table or its file.
    formula
        The covariates, such as ``"age + sex + C(site)"``.
    time, event, start
        Columns. A row is at risk after `start`, up to and including `time`. The event is 1 against
        0, true against false, or 2 against 1.
    strata
        Columns whose groups each have their own baseline hazard.
    weights
        A column or values, taken as sampling weights.
    cluster, person
        A column whose rows are dependent. A `person`'s intervals must also not overlap.
    ties
        "efron" or "breslow".
    robust
        Use the sandwich. By default, where there are weights, clusters or persons.

    Returns
    -------
    CoxFit
        Log hazard ratios, with residuals and predictions. Up to 50,000 rows, hazards that are
        clearly not proportional (p < 0.001) draw a warning.

    References
    ----------
    Cox (1972). Journal of the Royal Statistical Society B 34, 187.
    Efron (1977). Journal of the American Statistical Association 72, 557.
    Lin and Wei (1989). Journal of the American Statistical Association 84, 1074.
    """
    frame, read = as_frame(data)
    design: dict[str, Any] = {
        "start": start,
        "strata": strata,
        "cluster": cluster,
        "person": person,
    }
    records = follow_up(
        frame, time, event, weights=weights, needed=columns_in(formula, frame), **design
    )
    robust = weights is not None or records.clusters is not None if robust is None else robust
    fit = fit_cox(records, formula, ties, robust)
    fit = replace(fit, findings=read + fit.findings)
    if fit.status == "ok" and not robust and fit.n <= _CHECKED_ROWS and len(records.sets.times) > 2:
        pvalue = fit.test_proportional_hazards()["pvalue"]
        if pvalue.iloc[-1] < _ALPHA:
            message = (
                f"The hazard ratio of {listing([pvalue.iloc[:-1].idxmin()])} changes with time "
                f"(p = {pvalue.iloc[-1]:.1g}), so it is an average. Stratify, or compare rmst."
            )
            doubt = notice("hazards_not_proportional", message, doubtful=True)
            fit = replace(fit, findings=fit.findings + [doubt])
    return fit


@public
def case_cohort(
    data: Any,
    formula: str,
    *,
    time: str,
    event: str,
    subcohort: str,
    cohort_size: int,
    start: str | None = None,
    strata: Any = None,
) -> CoxFit:
    """Fit a Cox model to all cases and a random `subcohort` of `cohort_size` people.

    The subcohort's non-cases stand for all non-cases. Other rows are ignored. The variance is the
    whole cohort's plus that of drawing the subcohort.

    Returns
    -------
    CoxFit
        As for `cox`.

    References
    ----------
    Lin and Ying (1993). Journal of the American Statistical Association 88, 1341.
    """
    frame, read = as_frame(data)
    check_columns(frame, [event, subcohort], "The data")
    case = event_codes(frame[event])[0] > 0
    drawn = as_mask(frame[subcohort], f"'{subcohort}'") & ~case
    others = check_integer(cohort_size, "cohort_size") - case.sum()
    if not 1 < drawn.sum() <= others:
        raise InputError(f"The subcohort has {drawn.sum():,} of the cohort's {others:,} non-cases.")
    used, share = frame[case | drawn], drawn.sum() / others
    design: dict[str, Any] = {
        "start": start,
        "strata": strata,
        "needed": columns_in(formula, frame),
    }
    records = follow_up(
        used, time, event, weights=np.where(case, 1, 1 / share)[case | drawn], **design
    )

    def variance(influence: Array, inverse: Array) -> Array:
        sampled = influence[records.event == 0]
        sampled = sampled - sampled.mean(axis=0)
        return inverse + (1 - share) * sampled.T @ sampled

    fit = fit_cox(records, formula, "efron", True, variance)
    return replace(fit, findings=read + fit.findings)
