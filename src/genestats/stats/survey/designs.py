"""How a sample was drawn: weights, strata, clusters, finite populations and a second phase."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align, align_series
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_floats,
    as_mask,
    as_positive,
    check_choice,
    check_columns,
    check_size,
    counted,
    listing,
    reject,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import BLUE, Axes, axes, log_x
from genestats.core.results import Result
from genestats.stats.design import design_matrix
from genestats.stats.survey.calibration import Cells, Margins, cell_labels, match_cells
from genestats.stats.survey.variance import SecondPhase, Stage

Names = str | Sequence[str] | None
FRACTION_RULE = "a sampling fraction lies above 0 and at most 1; divide percentages by 100"
_MAX_RAKING_CELLS = 200_000_000


class SurveyDesign(Result):
    """A sample with the way that it was drawn. Make one with `survey_design`.

    Attributes
    ----------
    weights
        How many members of the population each row stands for; 0 outside a domain or subsample.
    """

    weights: pd.Series
    _data: pd.DataFrame
    _base: Array
    _stages: tuple[Stage, ...]
    _steps: tuple[Cells | Margins, ...] = ()
    _domain: Array | None = None
    _second: SecondPhase | None = None

    def to_frame(self) -> pd.DataFrame:
        """Return the rows, with their ``sampling_weight``."""
        return self._data.assign(sampling_weight=self.weights)

    @property
    def data(self) -> pd.DataFrame:
        """The rows, those without weight included."""
        return self._data

    @property
    def n(self) -> int:
        """The number of rows with weight."""
        return int(np.count_nonzero(self.weights))

    @property
    def effective_n(self) -> float:
        """Kish's effective sample size: the equally weighted sample that is as precise."""
        return float(self.weights.sum() ** 2 / (self.weights**2).sum())

    @property
    def df(self) -> int:
        """The design's degrees of freedom: first-stage units with weight, less their strata."""
        first, used = self._stages[0], self.weights.to_numpy() != 0
        units = np.bincount(first.unit[used], minlength=len(first.group)) > 0
        df = int(units.sum()) - np.count_nonzero(np.bincount(first.group[units]))
        if self._second is not None:
            strata = self._second.stratum[used[self._second.rows]]
            df = min(df, len(strata) - np.count_nonzero(np.bincount(strata)))
        return int(df)

    def subset(self, rows: Any) -> "SurveyDesign":
        """Restrict estimates to a domain, given as a flag per row or the name of a flag column.

        The other rows stay in the design, because the domain's size is random too.
        """
        domain = _flags(self._data, rows, "rows")
        if not self.weights[domain].any():
            raise InputError("The subset holds no row with weight.")
        domain = domain if self._domain is None else domain & self._domain
        return replace(self, weights=self.weights * domain, _domain=domain)

    def post_stratify(self, by: str | Sequence[str], totals: Mapping[Any, float]) -> "SurveyDesign":
        """Scale the weights to the population's count in each cell; tuples key several columns."""
        cells = match_cells(self._data, _names(by), totals)
        return self._adjusted(cells, f"Post-stratified by {listing(_names(by))}")

    def rake(self, margins: Mapping[str, Mapping[Any, float]]) -> "SurveyDesign":
        """Match the population's counts on each margin, given as ``{column: {level: count}}``."""
        cells = [match_cells(self._data, [name], totals) for name, totals in margins.items()]
        sizes = [float(margin.totals.sum()) for margin in cells]
        if not cells or not np.allclose(sizes, sizes[0], rtol=1e-10, atol=0):
            raise InputError(
                f"The margins {listing(margins)} must add up to one population, not to {sizes}."
            )
        totals = np.concatenate([margin.totals for margin in cells])
        what = "rows times margin levels"
        check_size(len(self._data) * len(totals), _MAX_RAKING_CELLS, what, "merge some levels")
        matrix = np.hstack([m.cell[:, None] == np.arange(len(m.totals)) for m in cells])
        return self._adjusted(Margins(matrix, totals, True), f"Raked on {listing(margins)}")

    def calibrate(
        self, formula: str, totals: Mapping[str, float], *, method: str = "linear"
    ) -> "SurveyDesign":
        """Match the population's total of each term of a formula, the intercept included.

        `method` is "linear", the regression estimator, or "raking", whose weights stay positive.
        """
        check_choice(method, ("linear", "raking"), "method")
        matrix, known = design_matrix(formula, self._data), pd.Series(totals)
        if set(known.index) != set(matrix.columns):
            raise InputError(
                f"totals needs exactly the terms {listing(matrix.columns, 30)}, "
                f"not {listing(known.index, 30)}."
            )
        targets = as_floats(known[matrix.columns], "totals")
        step = Margins(as_floats(matrix, "The calibration matrix"), targets, method == "raking")
        return self._adjusted(step, f"Calibrated on '{formula}'")

    def covariance(self, influence: Any) -> Array:
        """Return the design's covariance of the column totals of `influence`, rows by estimates.

        Each row holds its weighted contribution, as ``GLMFit.influence()`` does. With this any
        smooth estimator gets a design-based variance.
        """
        values = as_floats(align(influence, self._data.index, "influence"), "influence")
        values = values.reshape(len(self._data), -1)
        history = self._history(self._base)
        for at in reversed(range(len(self._steps))):
            after = history[at + 1][:, None]
            unweighted = np.divide(values, after, out=np.zeros(values.shape), where=after != 0)
            values = values - after * self._steps[at].explained(unweighted, history[at])
        total = np.sum([stage.covariance(values) for stage in self._stages], axis=0)
        if self._second is None:
            return total
        return self._second.shrink * (total + self._second.excess(values, self._stages))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the distribution of the weights."""
        ax, weights = axes(ax), self.weights[self.weights > 0]
        ax.hist(weights, np.geomspace(weights.min() / 1.1, weights.max() * 1.1, 40), color=BLUE)
        log_x(ax).set(xlabel="sampling weight", ylabel="rows")
        return ax

    def _history(self, base: Array) -> list[Array]:
        """Return the weights before any calibration, and after each."""
        history = [base]
        for step in self._steps:
            history.append(step.adjust(history[-1]))
        return history

    def _adjusted(self, step: Cells | Margins, what: str) -> "SurveyDesign":
        if self._domain is not None or self._second is not None:
            raise InputError("Calibrate the whole sample first; then take a subset or subsample.")
        weights = pd.Series(step.adjust(self.weights.to_numpy()), self._data.index, name="weight")
        ratio = weights / self.weights
        message = f"{what}: the weights changed by factors {ratio.min():.3g} to {ratio.max():.3g}."
        findings = [notice("calibrated", message, "adjusted", least=ratio.min(), most=ratio.max())]
        if n := int((weights < 0).sum()):
            message = f"{counted(n, 'weight')} fell below zero; method='raking' avoids that."
            findings.append(notice("negative_weights", message, doubtful=True, n=n))
        steps = (*self._steps, step)
        return replace(self, weights=weights, _steps=steps, findings=self.findings + findings)

    def _describe(self) -> str:
        first = self._stages[0]
        return (
            f"SurveyDesign: {counted(self.n, 'row')} for a population of {self.weights.sum():,.0f}"
            f"; {counted(len(first.group), 'first-stage unit')} in "
            f"{counted(len(first.scale), 'stratum', 'strata')}"
            + ("" if self._second is None else "; two phases")
        )


@public
def survey_design(
    data: pd.DataFrame,
    *,
    weights: Any = None,
    strata: Names = None,
    clusters: Names = None,
    population_size: Names = None,
    sampling_fraction: Names = None,
    lone_units: str = "error",
) -> SurveyDesign:
    """Describe how a sample was drawn.

    Parameters
    ----------
    data
        A row per sampled member.
    weights
        A column name, a value per row, or the result of `sampling_weights`. By default they
        follow from the population sizes, or are all 1.
    strata
        The columns whose combinations are the first stage's strata.
    clusters
        The column of sampling units at each stage, outermost first; by default the rows. Labels
        are read within their stratum or outer cluster.
    population_size, sampling_fraction
        A column per stage: the units there were to draw from, or the fraction drawn. Either makes
        the sampling without replacement. Without them only the first stage counts.
    lone_units
        For a stratum with one unit: "error", "centre" (measure it from the overall mean, which is
        conservative) or "certain" (it adds no variance).

    Returns
    -------
    SurveyDesign
        The design, for the ``survey_`` estimators.

    References
    ----------
    Särndal, Swensson and Wretman (1992). Model Assisted Survey Sampling. Springer.

    Examples
    --------
    >>> frame = pd.DataFrame({"site": list("aabb"), "size": [10, 10, 50, 50]})
    >>> survey_design(frame, strata="site", population_size="size")
    SurveyDesign: 4 rows for a population of 60; 4 first-stage units in 2 strata
    """
    if not isinstance(data, pd.DataFrame) or len(data) < 2:
        raise InputError("data must be a DataFrame of at least two rows.")
    check_choice(lone_units, ("error", "centre", "certain"), "lone_units")
    if population_size is not None and sampling_fraction is not None:
        raise InputError("Give population_size or sampling_fraction, not both.")
    levels, finite = _names(clusters), _names(population_size) or _names(sampling_fraction)
    check_columns(data, [*levels, *finite], "data")
    if finite and len(finite) > max(len(levels), 1):
        raise InputError(f"{listing(finite)} describe more stages than clusters= names.")
    if finite and weights is None and len(finite) < len(levels):
        raise InputError("Give weights=, or a population size or fraction for every stage.")
    keys, parent = _names(strata), _codes(data, _names(strata))
    stages, reach = [], np.ones(len(data))
    findings: list[Finding] = []
    for at in range(max(len(finite), 1)):
        unit = _codes(data, [*keys, levels[at]]) if levels else np.arange(len(data))
        group, first_row = np.zeros(unit.max() + 1, int), np.zeros(parent.max() + 1, int)
        group[unit], first_row[parent] = parent, np.arange(len(data))
        size = np.bincount(group)
        fraction = np.zeros(len(size))
        if finite:
            fraction = _fractions(data[finite[at]], parent, size, population_size is not None)
        scale = reach[first_row] * (1 - fraction) * size / np.maximum(size - 1, 1)
        if (lone := (size == 1) & (fraction < 1)).any():
            findings.append(_lone(data.iloc[first_row[lone]], keys, lone_units))
            scale[lone] *= lone_units == "centre"
        stages.append(Stage(unit, group, scale))
        keys, reach, parent = keys + levels[at : at + 1], reach * fraction[parent], unit
    if weights is None:
        base = 1 / reach if finite else np.ones(len(data))
    else:
        findings += getattr(weights, "findings", ())
        given = weights.weights if isinstance(weights, Result) else weights  # type: ignore[attr-defined]
        base = as_positive(_column(data, given, "weights"), "weights", ndim=1).copy()
    return SurveyDesign(
        weights=pd.Series(base, data.index, name="weight"),
        findings=findings,  # type: ignore[arg-type]
        _data=data.copy(deep=False),
        _base=base,
        _stages=tuple(stages),
    )


@public
def two_phase_design(
    first_phase: pd.DataFrame | SurveyDesign, *, sampled: Any, strata: Names = None
) -> SurveyDesign:
    """Describe a stratified subsample of a larger sample, such as the genotyped part of a cohort.

    The weights are each stratum's first-phase count over its second-phase count, and variances
    cover both phases (Särndal, Swensson and Wretman 1992, chapter 9).

    Parameters
    ----------
    first_phase
        Everyone, as a frame of independent rows or a design. Second-phase variables may be
        missing outside the subsample.
    sampled
        A flag per row, or the name of a flag column.
    strata
        The columns by which the subsample was drawn, such as case status.

    Returns
    -------
    SurveyDesign
        The design, with no weight for the rows outside the subsample.

    References
    ----------
    Särndal, Swensson and Wretman (1992). Model Assisted Survey Sampling. Springer.

    Examples
    --------
    >>> cohort = pd.DataFrame({"case": [1, 1, 0, 0, 0, 0], "typed": [1, 1, 1, 1, 0, 0]})
    >>> two_phase_design(cohort, sampled="typed", strata="case").weights.tolist()
    [1.0, 1.0, 2.0, 2.0, 0.0, 0.0]
    """
    design = first_phase if isinstance(first_phase, SurveyDesign) else survey_design(first_phase)
    if design._second is not None or design._domain is not None or design._steps:
        raise InputError("The first phase must be a whole, uncalibrated, one-phase design.")
    data, columns = design.data, _names(strata)
    chosen, stratum = _flags(data, sampled, "sampled"), _codes(data, columns)
    everyone, drawn = np.bincount(stratum), np.bincount(stratum, chosen)
    for bad, problem in ((drawn == 0, "matches no row"), (drawn < np.minimum(everyone, 2), None)):
        if bad.any():
            which = (
                cell_labels(data, columns, "data")[bad[stratum]].unique() if columns else ["all"]
            )
            raise EstimationError(
                f"The stratum {listing(which)} {problem or 'has a single row'} in the second "
                "phase: merge it with a neighbour."
            )
    shrink = 1.0 if design is first_phase else 1 - 1 / len(data)
    second = SecondPhase(np.flatnonzero(chosen), stratum[chosen], drawn / everyone, shrink)
    weights = design.weights * chosen / second.fraction[stratum]
    return replace(design, weights=weights, _base=weights.to_numpy(), _second=second)


def _names(names: Names) -> list[str]:
    if names is None or isinstance(names, str):
        return [] if names is None else [names]
    if not isinstance(names, list | tuple):
        raise InputError(f"Give a column name or a list of them, not a {type(names).__name__}.")
    return list(names)


def _column(data: pd.DataFrame, values: Any, name: str) -> Any:
    if isinstance(values, str):
        check_columns(data, [values], "data")
        return data[values]
    return align(values, data.index, name)


def _flags(data: pd.DataFrame, values: Any, name: str) -> Array:
    return as_mask(align_series(_column(data, values, name), data.index, name), name)


def _codes(data: pd.DataFrame, columns: list[str]) -> Array:
    codes = np.zeros(len(data), int)
    for column in columns:
        own, labels = pd.factorize(cell_labels(data, [column], "data"))
        codes = pd.factorize(codes * len(labels) + own)[0]
    return codes


def _fractions(column: pd.Series, group: Array, size: Array, counts: bool) -> Array:
    """Return each group's sampling fraction, from a column of fractions or of population sizes."""
    name = f"'{column.name}'"
    values, by_group = as_floats(column, name), np.zeros(len(size))
    if counts:
        rule = "a population holds at least the units drawn; for fractions use sampling_fraction="
        reject(values < size[group], column, name, rule)
    else:
        reject((values <= 0) | (values > 1), column, name, FRACTION_RULE)
    by_group[group] = values
    rule = "it must be the same throughout a stratum; for unequal chances use weights="
    reject(~np.isclose(values, by_group[group]), column, name, rule)
    return size / by_group if counts else by_group


def _lone(rows: pd.DataFrame, keys: list[str], policy: str) -> Finding:
    if not keys:
        raise EstimationError("The sample is a single cluster, which gives no variance.")
    which = cell_labels(rows, keys, "data")
    problem = f"Only one unit was sampled in {listing(which)} of {listing(keys)}"
    if policy == "error":
        raise EstimationError(f"{problem}: merge strata, or set lone_units='centre' or 'certain'.")
    return notice("lone_units", f"{problem}; used lone_units='{policy}'.", "adjusted", n=len(which))
