"""Stabilised weights for starting treatment and for dropping out."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, as_mask, check_choice, check_columns, check_level, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import BLUE, Axes, axes
from genestats.core.results import Result
from genestats.stats import fit_glm
from genestats.stats.hazards.fit import fit_cox
from genestats.stats.hazards.likelihood import Point, Steps
from genestats.stats.hazards.records import follow_up

_LEAST_EFFECTIVE_SHARE, _LARGEST_SHARE, _MEAN_WITHIN = 0.25, 0.05, 0.1


class TimeWeights(Result):
    """A weight for each person-period.

    Attributes
    ----------
    table
        By row of the data: treatment_weight, censoring_weight, and the weight to use.
    by_period
        The weights' mean, which should stay near 1, their extremes and the effective number.
    """

    table: pd.DataFrame
    by_period: pd.DataFrame
    _columns: tuple[str, str, str]  # person, start and stop

    @property
    def weights(self) -> pd.Series:
        """The product of the two, after any truncation."""
        return self.table["weight"]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the weights' mean and range in each period."""
        ax, table = axes(ax), self.by_period
        ax.vlines(table.index, table["min"], table["max"], color=BLUE, linewidth=1)
        ax.plot(table["mean"], "o", color=BLUE)
        ax.set(xlabel="end of the period", ylabel="weight: mean and range", yscale="log")
        return ax


@public
def time_weights(
    data: pd.DataFrame,
    *,
    person: str,
    start: str,
    stop: str,
    treatment: str,
    denominator: str,
    numerator: str = "1",
    censored: str | None = None,
    model: str = "logistic",
    stops: bool = False,
    truncate: float | None = None,
) -> TimeWeights:
    """Weigh each row by the inverse chance of its person's treatment and follow-up so far.

    Parameters
    ----------
    data
        A row for each person and period, as from `person_periods`.
    person, start, stop, treatment, censored
        Columns. `censored` is 1 in the period in which someone drops out.
    denominator, numerator
        Formulas: all confounders, and the baseline ones that the outcome's model will hold too.
        For the logistic model, put terms in time in both.
    model
        "logistic" or "cox", for the chance of starting, and of dropping out, in a period.
    stops
        Treatment can stop too, which then gets a model of its own.
    truncate
        Hold the weights within this quantile and its opposite, such as 0.01.

    Returns
    -------
    TimeWeights
        With warnings of weights that a few people dominate, and of immortal time.

    References
    ----------
    Robins, Hernán and Brumback (2000). Epidemiology 11, 550.
    Cole and Hernán (2008). American Journal of Epidemiology 168, 656.
    """
    check_choice(model, ("logistic", "cox"), "model")
    check_columns(data, [person, start, stop, treatment, *filter(None, [censored])], "data")
    order = data.reset_index(drop=True).sort_values([person, stop]).index
    rows = data.iloc[order].reset_index(drop=True)
    follow_up(rows.assign(_any=1), stop, "_any", start=start, person=person)
    who, treated = rows[person], pd.Series(as_mask(rows[treatment], f"'{treatment}'"))
    before, findings = treated.groupby(who).shift(fill_value=False), Findings()
    if not stops and (before & ~treated).any():
        raise InputError(
            f"{listing(who[before & ~treated].unique())} stop treatment: pass stops=True."
        )

    def ratio(at_risk: Any, happened: Any, as_if_not: bool = False) -> Array:
        nonlocal findings
        own, result = rows[at_risk].assign(_happened=1 * happened[at_risk]), np.ones(len(rows))
        for formula, power in ((numerator, 1), (denominator, -1)) if own["_happened"].any() else ():
            chance, noticed = _chances(own, formula, model, start, stop)
            result[at_risk] *= (
                np.where(own["_happened"] * (not as_if_not), chance, 1 - chance) ** power
            )
            findings += noticed
        return result

    table = pd.DataFrame(
        {
            "treatment_weight": ratio(~before, treated) * ratio(before, ~treated),
            "censoring_weight": 1.0,
        }
    )
    if censored is not None:
        left = as_mask(rows[censored], f"'{censored}'")
        table["censoring_weight"] = ratio(np.ones(len(rows), bool), left, as_if_not=True)
    table = table.groupby(who).cumprod()
    w = table.prod(axis=1)
    if truncate is not None:
        share = check_level(truncate, "truncate")
        w = w.clip(*w.quantile(sorted([share, 1 - share])))
    period = (
        rows[stop]
        if rows[stop].nunique() <= 200
        else rows[stop]
        .groupby(pd.qcut(rows[stop], 50, duplicates="drop"), observed=True)
        .transform("max")
    )
    summary = w.groupby(period).agg(["size", "mean", "min", "max"])
    summary["effective_n"] = w.groupby(period).sum() ** 2 / (w**2).groupby(period).sum()
    findings += _doubts(w, who, treated, before)
    table = table.assign(weight=w).set_axis(order).sort_index().set_axis(data.index)
    return TimeWeights(
        table=table, by_period=summary, findings=findings, _columns=(person, start, stop)
    )


def _chances(
    rows: pd.DataFrame, formula: str, model: str, start: str, stop: str
) -> tuple[Array, Findings]:
    if model == "logistic":
        logistic = fit_glm(f"_happened ~ {formula}", rows, family="binomial")
        return np.asarray(logistic.fitted), logistic.findings
    records = follow_up(rows, stop, "_happened", start=start)
    point = Point(Steps(records, True), np.empty((len(rows), 0)), np.zeros(0))
    findings = Findings()
    if formula.strip() != "1":
        fit = fit_cox(records, formula, "efron", False)
        point, findings = fit._point, fit.findings
    hazard = records.sets.over_follow_up(point.steps.by_time(point.hazard))
    return -np.expm1(-hazard * point.risk), findings


def _doubts(w: pd.Series, who: pd.Series, treated: pd.Series, before: pd.Series) -> list[Finding]:
    findings = []
    for arm, name in (True, "treated"), (False, "untreated"):
        own = w[treated == arm].groupby(who).agg(["sum", "size"])
        if len(own) < 2:
            continue
        effective, plain = (own[c].sum() ** 2 / (own[c] ** 2).sum() for c in own)
        largest = own["sum"].max() / own["sum"].sum()
        if effective < _LEAST_EFFECTIVE_SHARE * plain or largest > max(_LARGEST_SHARE, 8 / plain):
            message = (
                f"A few people dominate the {name} weights: {own['sum'].idxmax()} has "
                f"{largest:.0%} "
                f"of them, and {len(own):,} people count as {effective:.0f}. The interval is then "
                "too narrow. Check positivity, or use truncate=."
            )
            findings.append(
                notice("dominant_weights", message, doubtful=True, effective_n=effective)
            )
    if abs(w.mean() - 1) > _MEAN_WITHIN:
        message = (
            f"The weights average {w.mean():.2f}, not 1: a model is wrong, or positivity fails."
        )
        findings.append(notice("weights_off_centre", message, doubtful=True, mean=w.mean()))
    later = who.duplicated()
    if treated.any() and later.any() and not (treated & ~before & later).any():
        message = (
            "Everyone who is ever treated is so from their first row. If they began later, the "
            "time until then is immortal, and favours the treatment: "
            "build the rows with person_periods."
        )
        findings.append(notice("immortal_time", message, doubtful=True))
    return findings
