"""Intervals from replicates, and tests between conditions, for any value that a map gives."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.core.checks import Array, check_level, counted
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice
from genestats.core.intervals import critical_value, wald_pvalue
from genestats.core.plotting import Axes, forest, volcano
from genestats.core.results import Estimate
from genestats.hic.data.contacts import Contacts
from genestats.stats import qvalues
from genestats.stats.moderation import moderate

_FEWEST_PLACES = 20
_UNREPLICATED_DF = 4  # real maps differ with heavy tails
_MOST_PRIOR_DF = 10  # neighbouring places vary together, which hides how their variances differ


class Measured(NamedTuple):
    """Places x replicates, and the variance that counting alone gives each value."""

    places: pd.DataFrame
    values: Array
    noise: Array
    scale: str


class Change(Estimate[pd.Series]):
    """The case less the control at each place, with a moderated t test.

    Attributes
    ----------
    qvalue
        Benjamini and Hochberg's false discovery rate, over the places.
    places
        Where each row is, and the two conditions' means, as ``case`` and ``control``.
    """

    qvalue: pd.Series
    places: pd.DataFrame

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return the places with estimate, se, lower, upper, pvalue and qvalue."""
        return pd.concat([self.places, super().to_frame(level), self.qvalue], axis=1)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each difference against its p-value, or a single one with its interval."""
        if len(self.estimate) == 1:
            return forest(self.to_frame(), ax, label=self.scale)
        return volcano(self.estimate, self.pvalue, self.qvalue < 0.05, ax, label=self.scale)


class Replicated:
    """The methods of a result that can be measured again in each replicate."""

    findings: Findings
    _contacts: Contacts | None

    def by_condition(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row per place and condition: the replicates' mean, with its interval."""
        contacts = self._maps()
        groups = list(contacts._members.values())
        if len(groups) == len(contacts.conditions):
            raise EstimationError("Intervals need a condition with two replicates or more.")
        measured = self._measure(contacts)
        means, variances, df = _fit(measured, groups)
        margins = critical_value(check_level(level), df) * np.sqrt(variances)
        tables = [
            measured.places.assign(condition=name, estimate=mean, se=np.sqrt(variance)).assign(
                lower=mean - margin, upper=mean + margin
            )
            for name, mean, variance, margin in zip(
                contacts._members, means, variances, margins, strict=True
            )
        ]
        return pd.concat(tables, ignore_index=True)

    def compare(self, case: str, control: str) -> Change:
        """Test two conditions, or two replicates, against the variation between replicates.

        With one map on each side, the test takes most places to be unchanged, and warns.
        """
        everything = self._maps()
        names = [everything.select(name).conditions.index for name in (case, control)]
        if len(names[0].intersection(names[1])):
            raise InputError(f"'{case}' and '{control}' share a replicate: choose two that do not.")
        contacts = everything.select(case, control)
        groups = [contacts.conditions.index.get_indexer(each) for each in names]
        measured, findings = self._measure(contacts), self.findings
        means, variances, df = _fit(measured, groups)
        if len(contacts.conditions) == 2:
            message = (
                "With one map on each side, the spread of the differences stands in for the noise. "
                "A change that is widespread is missed, and one library's quirk can pass for one."
            )
            findings += [notice("no_replicates", message, doubtful=True)]
        estimate = pd.Series(means[0] - means[1], measured.places.index)
        se = pd.Series(np.sqrt(variances.sum(axis=0)), estimate.index)
        return Change(
            estimate=estimate,
            se=se,
            df=df,
            qvalue=qvalues(wald_pvalue(estimate, se, df)).rename("qvalue"),
            places=measured.places.assign(case=means[0], control=means[1]),
            method="moderated t test",
            scale=f"{measured.scale}, {case} less {control}",
            findings=findings,
        )

    def _maps(self) -> Contacts:
        if self._contacts is None:
            raise InputError("This result was built by hand, and has no maps to measure.")
        return self._contacts

    def _measure(self, contacts: Contacts) -> Measured:
        raise NotImplementedError


def _fit(measured: Measured, groups: list[Array]) -> tuple[Array, Array, Any]:
    """Return each group's means and their variances, by place, and the degrees of freedom."""
    known = np.isfinite(measured.values + measured.noise).all(axis=1)
    values, noise = measured.values[known], measured.noise[known]
    n, df = len(values), float(values.shape[1] - len(groups))
    if not n or (not df and n < _FEWEST_PLACES):
        raise EstimationError(
            f"With {counted(n, 'value')} measured in every map, the noise cannot be estimated: "
            "give replicates, or more of the genome."
        )
    if df:
        spread = sum((len(g) - 1) * values[:, g].var(axis=1, ddof=1) for g in groups if len(g) > 1)
        excess = np.mean(spread / df - noise.mean(axis=1))
    else:
        difference = np.abs(values[:, 0] - values[:, 1])
        excess = ((np.median(difference) / 0.6745) ** 2 - np.median(noise.sum(axis=1))) / 2
    weights = 1 / np.maximum(noise + max(excess, 0), 1e-12)
    means = np.array([np.average(values[:, g], 1, weights[:, g]) for g in groups])
    scale = np.ones(n)
    if df:
        squares = [
            (values[:, g] - mean[:, None]) ** 2 * weights[:, g]
            for g, mean in zip(groups, means, strict=True)
        ]
        scale, prior = np.hstack(squares).sum(axis=1) / df, 0.0
        if n >= _FEWEST_PLACES:
            scale, prior = moderate(scale, df, np.log(weights).mean(axis=1), _MOST_PRIOR_DF)
        df += prior
    full = np.full((2, len(groups), len(known)), np.nan)
    full[:, :, known] = means, [scale / weights[:, g].sum(axis=1) for g in groups]
    return full[0], full[1], df or _UNREPLICATED_DF
