"""Loop strengths and their differences, with intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import Array, check_choice, check_level, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.intervals import IntervalRule, Limits, critical_value
from genestats.core.jit import in_threads, kernel_array
from genestats.core.plotting import Axes, forest, volcano
from genestats.core.results import Estimate
from genestats.hic.background.model import Background
from genestats.hic.data.replicates import find_control
from genestats.hic.strength import kernels
from genestats.stats import qvalues

_LN2 = np.log(2)
_MAX_DRAWN = 30


@dataclass(frozen=True)
class Evidence:
    """By pixel: counts by replicate, the dispersion, and what is uncertain about the background.

    `covariance` is that of the log expected counts, between conditions. A pixel that cannot be
    tested has NaN for expected. A `pseudocount` selects the mean of log ratios.
    """

    observed: Array
    expected: Array
    dispersion: Array
    dispersion_variance: Array
    covariance: Array
    members: dict[str, Array]
    pseudocount: float | None


@dataclass(frozen=True)
class Ratio:
    """The log2 ratio of one condition, or of one over a second, at each pixel."""

    evidence: Evidence
    conditions: tuple[str, ...]

    @cached_property
    def _inputs(self) -> tuple[Array, Array, Array, int, Array]:
        data = self.evidence
        groups = [data.members[name] for name in self.conditions]
        rows = np.flatnonzero((data.expected > 0).all(axis=1))
        y, e = (
            kernel_array(v[rows][:, np.concatenate(groups)]) for v in (data.observed, data.expected)
        )
        return rows, y, e, len(groups[0]), kernel_array(data.dispersion[rows].clip(1e-8))

    @cached_property
    def _fit(self) -> tuple[Array, Array, Array]:
        """The kernel's columns, the background's factor on the variance, and the df."""
        data, (rows, y, e, k, alpha) = self.evidence, self._inputs
        fits, signs = np.empty((len(rows), 4)), np.zeros(len(data.members))
        for name, sign in zip(self.conditions, (1, -1), strict=False):
            signs[list(data.members).index(name)] = sign
        shares = np.r_[np.full(k, 1 / k), -np.ones(y.shape[1] - k) / max(y.shape[1] - k, 1)]
        with np.errstate(divide="ignore", invalid="ignore"):
            if data.pseudocount is None:
                in_threads(kernels.fit_ratios, len(rows), y, e, k, alpha, fits)
            else:
                fits[:, 0] = np.log((y + data.pseudocount) / (e + data.pseudocount)) @ shares
                fits[:, 1] = (1 / (y + data.pseudocount) + alpha[:, None]) @ shares**2
                fits[:, 3] = np.abs(fits[:, 0]) / np.sqrt(fits[:, 1])
            inflation = 1 + signs @ data.covariance[rows] @ signs / fits[:, 1]
            df = (
                2
                * (fits[:, 1] * inflation / (shares @ shares)) ** 2
                / data.dispersion_variance[rows]
            )
        return fits, inflation, np.clip(df, 2, 1e9)

    def summary(self) -> Array:
        """Return the estimate, its standard error, the p-value and Satterthwaite's df."""
        fits, inflation, df = self._fit
        pvalue = 2 * special.stdtr(df, -fits[:, 3] / np.sqrt(inflation))
        return self._spread([fits[:, 0] / _LN2, np.sqrt(fits[:, 1] * inflation) / _LN2, pvalue, df])

    def bounds(self, level: float) -> Array:
        """Return the interval: by profile likelihood, or Wald's for a mean of log ratios."""
        (fits, inflation, df), (rows, *arguments) = self._fit, self._inputs
        critical, ends = critical_value(level, df) * np.sqrt(inflation), np.empty((len(rows), 2))
        if self.evidence.pseudocount is None:
            in_threads(kernels.find_bounds, len(rows), *arguments, fits, critical, ends)
        else:
            with np.errstate(invalid="ignore"):
                ends = fits[:, :1] + np.outer(critical * np.sqrt(fits[:, 1]), [-1, 1])
        return self._spread(ends.T / _LN2)

    def _spread(self, columns: Any) -> Array:
        full = np.full((len(columns), len(self.evidence.observed)), np.nan)
        full[:, self._inputs[0]] = columns
        return full


def estimates(ratios: list[Ratio], index: pd.Index) -> dict[str, Any]:
    """Return the fields of an Estimate whose rows run through `ratios` within each pixel."""
    columns = np.stack([ratio.summary() for ratio in ratios], axis=-1).reshape(4, -1)
    names = ("estimate", "se", "pvalue", "df")
    fields = {name: pd.Series(v, index, name=name) for name, v in zip(names, columns, strict=True)}
    return fields | {"_ratios": tuple(ratios)}


def _pixel_limits(fit: "_PixelEstimate", level: float) -> Limits:
    """Return the limits of each ratio, running through the ratios within each pixel."""
    lower, upper = np.stack([r.bounds(level) for r in fit._ratios], axis=-1).reshape(2, -1)
    return lower, upper


class _PixelEstimate(Estimate[pd.Series]):
    pixels: pd.DataFrame
    _ratios: tuple[Ratio, ...]
    _interval: IntervalRule = _pixel_limits

    def _table(self, level: float, **before: Any) -> pd.DataFrame:
        rows = self.pixels.loc[self.estimate.index.get_level_values(0)].set_axis(
            self.estimate.index
        )
        numbers = super().to_frame(check_level(level))
        if "condition" in before:
            families = self.pvalue.groupby(level="condition", sort=False)
            numbers["qvalue"] = families.transform(qvalues)
        else:
            numbers["qvalue"] = qvalues(self.pvalue)
        table = rows.drop(columns="status").assign(**before, **numbers, status=rows["status"])
        return table.reset_index(drop=True)


class Difference(_PixelEstimate):
    """The log2 ratio of two conditions' enrichments, by pixel; see `Enrichment.compare`.

    Attributes
    ----------
    case, control
        The estimate is the first less the second.
    """

    case: str
    control: str

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return BEDPE rows with both strengths, their difference, its interval and its FDR."""
        evidence = self._ratios[0].evidence
        case, control = (
            Ratio(evidence, (name,)).summary()[0] for name in (self.case, self.control)
        )
        return self._table(level, case_strength=case, control_strength=control)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the differences against their p-values; those at an FDR of 5% are in colour."""
        label = f"log2 enrichment, {self.case} less {self.control}"
        return volcano(self.estimate, self.pvalue, qvalues(self.pvalue) < 0.05, ax, label=label)


class Enrichment(_PixelEstimate):
    """Log2 observed over expected, indexed by pixel (its place in the list) and condition.

    A pixel without a contact in a condition has an estimate of minus infinity, and a finite upper
    bound.

    Attributes
    ----------
    pixels
        The BEDPE columns and a status: "ok"; "artefact" (in a masked block, but computed);
        or, with no estimate, "masked_bin", "outside_map", "outside_regions", "near_diagonal" or
        "no_background".
    observed, expected
        Raw counts, pixels by replicates.
    dispersion
        By pixel, between replicates.
    backgrounds
        The fitted model of each region, where the background is a model.
    """

    observed: pd.DataFrame
    expected: pd.DataFrame
    dispersion: pd.Series
    backgrounds: dict[str, Background]

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a BEDPE row for each pixel and condition, with counts summed over replicates."""
        members = self._ratios[0].evidence.members.values()
        totals = {
            name: np.transpose([counts.to_numpy()[:, own].sum(axis=1) for own in members]).ravel()
            for name, counts in (("observed", self.observed), ("expected", self.expected))
        }
        return self._table(level, condition=self.estimate.index.get_level_values(1), **totals)

    def compare(self, case: str | None = None, control: str | None = None) -> Difference:
        """Test whether each pixel's enrichment differs between two conditions.

        This is a likelihood-ratio test with the dispersion between replicates, so structure that
        the conditions share cancels. Of two conditions, one name is enough, or none where a name
        such as "control" or "wt" says which is which.
        """
        evidence = self._ratios[0].evidence
        names = list(evidence.members)
        if len(names) < 2:
            raise EstimationError(
                f"Every replicate is in the condition '{names[0]}', so none can be compared: "
                "give read_contacts conditions=."
            )
        if case is None and control is None:
            control = find_control(names)
        if len(names) == 2 and (case is None) != (control is None):
            other = next(name for name in names if name not in (case, control))
            case, control = (other, control) if case is None else (case, other)
        if case is None or control is None:
            raise InputError(f"Say which of {listing(names)} are the case= and the control=.")
        case = str(check_choice(case, names, "case"))
        control = str(check_choice(control, names, "control"))
        if case == control:
            raise InputError(f"case and control are both '{case}': name two conditions.")
        findings = self.findings
        if "no_replicates" in findings:
            message = (
                "No condition has two replicates, so this test cannot tell a difference between "
                "conditions from one between samples."
            )
            findings += [notice("unreplicated_test", message, doubtful=True)]
        return Difference(
            **estimates([Ratio(evidence, (case, control))], self.pixels.index),
            pixels=self.pixels,
            case=case,
            control=control,
            method=self.method,
            scale=f"log2 enrichment, {case} less {control}",
            findings=findings,
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each estimate with its 95% interval; for many pixels, against its p-value."""
        table = self.to_frame()
        if len(table) > _MAX_DRAWN:
            significant = table["qvalue"] < 0.05
            return volcano(table["estimate"], table["pvalue"], significant, ax, label=self.scale)
        labels = "{chrom1}:{start1:,} x {start2:,}  {condition}"
        table.index = pd.Index([labels.format(**row) for row in table.to_dict("records")])
        return forest(table, ax, label=self.scale)
