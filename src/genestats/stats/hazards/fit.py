"""A fitted Cox model."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import Array, as_floats, check_choice, check_columns, listing
from genestats.core.errors import EstimationError
from genestats.core.findings import notice
from genestats.core.intervals import critical_value
from genestats.core.plotting import Axes, forest, log_x
from genestats.core.results import Estimate
from genestats.stats.design import FEW_CLUSTERS, Design, orthonormalise, resolve_design
from genestats.stats.glm.results import HypothesisTest
from genestats.stats.hazards.likelihood import Point, Steps, maximise
from genestats.stats.hazards.records import Records, RiskSets

_EVENTS_PER_TERM = 5


class CoxFit(Estimate[pd.Series]):
    """Log hazard ratios. A term that has no finite estimate has an infinite error.

    Attributes
    ----------
    covariance
        The model's, or the sandwich where there are weights or clusters.
    loglik, null_loglik
        The partial likelihood at the estimate, and at zero.
    score_test
        Of all terms, from the model's own information.
    status
        "ok" or "no_maximum".
    """

    covariance: pd.DataFrame
    loglik: float
    null_loglik: float
    score_test: HypothesisTest
    n: int
    n_events: int
    status: str
    _point: Point
    _records: Records
    _design: Design
    _centres: Array  # by stratum

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return each term's estimate, se, lower, upper and pvalue, and its hazard ratio."""
        return super().to_frame(level).assign(hazard_ratio=np.exp(self.estimate))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the hazard ratios with their 95% intervals."""
        table = np.exp(self.to_frame()[["estimate", "lower", "upper"]].clip(-20, 20))
        return log_x(forest(table, ax, label="hazard ratio", null=1.0))

    def residuals(self, kind: str = "martingale") -> Any:
        """Return "martingale" or "deviance" residuals, or by term "score" or "schoenfeld" ones."""
        check_choice(kind, ("martingale", "deviance", "score", "schoenfeld"), "kind")
        point, rows, died = self._point, self._records.frame.index, self._records.event
        if kind == "score":
            return pd.DataFrame(point.score_residuals(), rows, self.estimate.index)
        if kind == "schoenfeld":
            return pd.DataFrame(point.schoenfeld(), rows[point.steps.rows], self.estimate.index)
        left = died - point.expected
        if kind == "deviance":
            left = np.sign(left) * np.sqrt(-2 * (left + special.xlogy(died, point.expected)))
        return pd.Series(left, rows, name=kind)

    def test_proportional_hazards(self, transform: str = "km") -> pd.DataFrame:
        """Test each term, and all, for a trend in "km", "rank", "identity" or "log" time.

        It is the exact score test of Grambsch and Therneau (1994).
        """
        point, steps, p = self._point, self._point.steps, len(self.estimate)
        g = _transformed(self._records, transform)
        g = (g - g[steps.time].mean())[steps.time]
        score = (steps.weights[steps.rows] * g[steps.edges][steps.own_time]) @ point.schoenfeld()
        cross = point.information(g)
        variance = point.information(g**2) - cross @ np.linalg.lstsq(point.information(), cross)[0]
        each = np.r_[score**2 / np.diag(variance), score @ np.linalg.lstsq(variance, score)[0]]
        table = pd.DataFrame(
            {"statistic": each, "df": [1] * p + [p]}, [*self.estimate.index, "all"]
        )
        return table.assign(pvalue=special.chdtrc(table["df"], table["statistic"]))

    def baseline_hazard(self) -> pd.DataFrame:
        """Return stratum, time and the cumulative hazard where every covariate is zero."""
        sets = self._records.sets
        jumps = self._point.steps.by_time(self._point.hazard)
        jumps = jumps * np.exp(-self._centres @ self._point.beta)[sets.strata]
        table = {"stratum": self._records.labels[sets.strata].to_list(), "time": sets.times}
        return pd.DataFrame(table).assign(
            cumulative_hazard=pd.Series(jumps).groupby(sets.strata).cumsum()
        )

    def predict(
        self, data: pd.DataFrame, times: Any = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """Return each row's survival curve, with se, lower and upper, at the events or `times`."""
        records, point, tables = self._records, self._point, []
        x = self._design.new_rows(data)[:, self._design.terms.get_indexer(self.estimate.index)]
        strata = np.zeros(len(data), int)
        if names := [name for name in records.labels.names if name]:
            check_columns(data, names, "data")
            wanted = data.set_index(names).index
            strata = records.labels.get_indexer(wanted)
            check_choice(wanted[strata.argmin()], records.labels, "The stratum")
        for label, row, stratum in zip(data.index, x, strata, strict=True):
            own = records.sets.strata[point.steps.time] == stratum
            row, at = row - self._centres[stratum], records.sets.times[point.steps.time[own]]
            jumps = point.hazard[own] * np.exp(row @ point.beta)
            slopes = ((row - point.means[own]) * jumps[:, None]).cumsum(axis=0)
            variance = (jumps**2 / point.steps.weight[own]).cumsum()
            variance += np.einsum("tj,tj->t", slopes @ self.covariance.to_numpy(), slopes)
            when = np.unique(at) if times is None else np.atleast_1d(as_floats(times, "times"))
            place = np.searchsorted(at, when, "right")
            hazard, sd = np.r_[0, jumps.cumsum()][place], np.sqrt(np.r_[0, variance][place])
            margin, alive = critical_value(level) * sd, np.exp(-hazard)
            limits = {
                "lower": alive * np.exp(-margin),
                "upper": np.minimum(alive * np.exp(margin), 1),
            }
            tables.append(
                pd.DataFrame(
                    {"row": label, "time": when, "survival": alive, "se": alive * sd, **limits}
                )
            )
        return pd.concat(tables, ignore_index=True)


def columns_in(formula: str, data: Any) -> list[str]:
    """Return the columns that a formula names."""
    return [c for c in data if re.search(rf"(?<![\w.]){re.escape(str(c))}(?![\w.(])", formula)]


def fit_cox(records: Records, formula: Any, ties: str, robust: bool, extra: Any = None) -> CoxFit:
    """Fit a formula, or a table of terms. `extra(influence)` may change the sandwich's sum."""
    efron = check_choice(ties, ("efron", "breslow"), "ties") == "efron"
    design = resolve_design(pd.Series(0.0, records.frame.index), formula, records.frame)[1]
    terms = design.terms[design.terms != "Intercept"]
    x, centres = centred(design.matrix[:, design.terms != "Intercept"], records.strata)
    spread = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
    x[:, spread < 1e-10 * np.abs(centres).max(axis=0, initial=0)] = 0
    findings = records.findings + design.findings
    if not x.any():
        raise EstimationError("No covariate varies within the strata.")
    gram = x.T @ x / np.outer(*[np.maximum(spread, 1e-150)] * 2) / len(x)
    if np.linalg.eigvalsh(gram)[0] < 1e-9:
        kept, _, collinear = orthonormalise(x, terms)
        terms, centres, spread, findings = (
            terms[kept],
            centres[:, kept],
            spread[kept],
            findings + collinear,
        )
        x = np.ascontiguousarray(x[:, kept])
    steps = Steps(records, efron)
    null = Point(steps, x / spread, np.zeros(len(terms)))
    information = null.information()
    statistic = float(null.score @ np.linalg.lstsq(information, null.score)[0])
    best, information, left = maximise(null, information)
    point, covariance = (
        Point(steps, x, best.beta / spread),
        np.linalg.pinv(information, 1e-18, True),
    )
    endless = (np.abs(left) > 1e-3) | (np.diag(information) < 1e-9)
    covariance, df = covariance / np.outer(spread, spread), None
    if robust:
        influence = (point.score_residuals() * records.weights[:, None]) @ covariance
        if records.clusters is not None:
            influence = np.column_stack([np.bincount(records.clusters, own) for own in influence.T])
        covariance = influence.T @ influence if extra is None else extra(influence, covariance)
        if len(influence) < FEW_CLUSTERS:
            df = max(len(influence) - 1, 1)
            message = f"With {len(influence)} clusters, the intervals are likely too narrow."
            findings += [notice("few_clusters", message, doubtful=True, n=len(influence))]
    if endless.any():
        message = (
            f"The likelihood has no maximum in {listing(terms[endless])}, as when one group has no "
            "events. Merge that group, or compare loglik with and without the term."
        )
        findings += [notice("no_maximum", message, doubtful=True)]
    elif len(steps.rows) < _EVENTS_PER_TERM * len(terms):
        message = f"{len(steps.rows)} events are few for {len(terms)} terms: expect bias."
        findings += [notice("few_events", message, doubtful=True)]
    return CoxFit(
        estimate=pd.Series(point.beta, terms),
        se=pd.Series(np.where(endless, np.inf, np.sqrt(np.abs(np.diag(covariance)))), terms),
        df=df,
        covariance=pd.DataFrame(covariance, terms, terms),
        loglik=point.loglik,
        null_loglik=null.loglik,
        score_test=HypothesisTest(
            statistic=statistic,
            df=len(terms),
            pvalue=float(special.chdtrc(len(terms), statistic)),
            method="score",
        ),
        n=len(x),
        n_events=len(steps.rows),
        status="no_maximum" if endless.any() else "ok",
        method=f"Cox, {ties.title()}'s ties" + ", sandwich errors" * robust,
        scale="log hazard ratio",
        findings=findings,
        _point=point,
        _records=records,
        _design=design,
        _centres=centres,
    )


def centred(x: Array, strata: Array) -> tuple[Array, Array]:
    """Return the columns less their mean in each stratum, and those means."""
    sizes = np.maximum(np.bincount(strata), 1)
    means = np.reshape([np.bincount(strata, column) / sizes for column in x.T], (-1, len(sizes))).T
    return np.ascontiguousarray(x - means[strata]), means


def _transformed(records: Records, transform: str) -> Array:
    """Return the transform of each event time."""
    times = records.sets.times
    if check_choice(transform, ("km", "rank", "identity", "log"), "transform") == "km":
        pooled = RiskSets(records.start, records.stop, records.event > 0, 0 * records.strata)
        at_risk, events = pooled.sums(np.ones(len(records.stop)))
        return 1 - np.r_[1, np.cumprod(1 - events / at_risk)][np.searchsorted(pooled.times, times)]
    if transform == "rank":
        ordered = np.sort(records.stop)
        return (np.searchsorted(ordered, times) + np.searchsorted(ordered, times, "right")) / 2
    return times if transform == "identity" else np.log(np.maximum(times, 1e-300))
