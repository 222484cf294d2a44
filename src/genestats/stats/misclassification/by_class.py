"""Prevalence of several exclusive classes under misclassification, standardised to a roster."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    Seed,
    as_counts,
    check_choice,
    check_columns,
    check_integer,
    check_size,
    counted,
    listing,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import BLUE, GREY, Axes, axes, legend_above, literal
from genestats.stats.misclassification import class_model as model
from genestats.stats.misclassification.error_rates import NEGATIVE, ErrorRates, stratum_label
from genestats.stats.sampled import SampledEstimate

MAX_DRAWN_VALUES = 20_000_000
_METHODS = {"posterior": "posterior mean", "moments": "joint non-negative Rogan-Gladen"}


class ClassPrevalence(SampledEstimate):
    """The share of a roster that belongs to any class.

    Attributes
    ----------
    by_class
        The share in each class.
    cells
        By cell: n on the roster, tested, apparent (the share called), estimate, and status:
        "ok", "at_boundary" or "empty".
    among_negatives
        The share among those whose test is negative. Its draws pair with those of the estimate.
    """

    by_class: pd.Series
    cells: pd.DataFrame
    among_negatives: SampledEstimate

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the apparent and the corrected prevalence of each cell."""
        ax, cells = axes(ax), self.cells
        rows = np.arange(len(cells))
        ax.axvspan(*self.conf_int(), color=BLUE, alpha=0.12, lw=0, label="roster, 95% interval")
        ax.axvline(self.estimate, color=BLUE, linewidth=0.8)
        ax.plot(cells["apparent"], rows, "x", color=GREY, label="called")
        ax.plot(cells["estimate"], rows, "o", color=BLUE, label="corrected")
        names = [f"{stratum_label(c.Index)} ({c.tested}/{c.n} tested)" for c in cells.itertuples()]
        ax.set_yticks(rows, [literal(name) for name in names], fontsize="small")
        ax.set(xlabel="prevalence", ylim=(len(cells) - 0.5, -0.5))
        legend_above(ax)
        return ax


@public
def class_prevalence(
    calls: pd.DataFrame | Mapping[str, int],
    rates: ErrorRates,
    *,
    by: str | Sequence[str] = (),
    method: str = "posterior",
    n_draws: int = 4000,
    rng: Seed = 0,
) -> ClassPrevalence:
    """Estimate the prevalence of exclusive classes together, from an imperfect test.

    Class k is called at the rate ``p_k s_k + (1 - sum(p)) f_k``: members are called rightly or
    missed, and others may be called falsely. Each cell is solved on its tested people and weighted
    by all its people, so testing must be unrelated to class within a cell. A cell with nobody
    tested is left out and reported. The intervals carry the uncertainty of the calibration.

    Parameters
    ----------
    calls
        A row per person on the roster. The column ``call`` holds a class, "none", or a blank if
        untested; other columns give the cells and the strata of `rates`. Or, for one cell, the
        count of each call, "none" included.
    rates
        The test's calibration. A cell may mix strata.
    by
        The columns that define the cells.
    method
        "posterior" is the full Bayesian fit (Joseph, Gyorkos and Coupal 1995), with Jeffreys
        priors; several cells are pooled as far as they look alike, by a hierarchical prior.
        A cell that was tested far less than the rest is presumed to differ, and is hardly pooled.
        "moments" solves the equations at the observed rates; a class that would be negative is set
        to zero and its equation dropped. Its interval solves them on posterior draws of the
        rates, and holds only the total within 0 to 1.

    Returns
    -------
    ClassPrevalence
        The roster's prevalence, with that of each class and cell.

    References
    ----------
    Joseph, Gyorkos and Coupal (1995). American Journal of Epidemiology 141, 263.

    Examples
    --------
    >>> rates = ErrorRates.from_rates({"snv": (118, 130), "del": (78, 150)}, {"del": (9, 180)})
    >>> fit = class_prevalence({"snv": 10, "del": 31, "none": 359}, rates, method="moments")
    >>> fit.by_class.round(4).to_dict()
    {'snv': 0.0275, 'del': 0.0614}
    """
    check_choice(method, _METHODS, "method")
    n_draws, generator = check_integer(n_draws, "n_draws", minimum=2), np.random.default_rng(rng)
    data, roster = _count(calls, rates, [by] if isinstance(by, str) else list(by))
    size = n_draws * data.calls.size
    check_size(size, MAX_DRAWN_VALUES, "draws of a class in a cell", "use fewer cells or draws")
    seen = roster["tested"].to_numpy() > 0
    weights = (roster["n"][seen] / roster["n"][seen].sum()).to_numpy()
    called = data.by_cell(data.calls)
    tested = called.sum(axis=1, keepdims=True)
    q = called[:, :-1] / tested
    s = data.mixed(data.detected / (data.detected + data.missed))
    f = data.mixed(data.negatives / data.negatives.sum(axis=1, keepdims=True))[:, :-1]
    p = model.solve(q, s, f)
    if method == "moments":
        variance = weights[:, None] ** 2 / tested  # the cells share one prior, by their influence
        prior = model.jeffreys(p.shape[1]) * variance / variance.sum()
        drawn = model.propagate(data, prior, n_draws, generator)
    else:
        shortfall = np.maximum(1 - tested.ravel() / tested.sum() / weights, 0)
        drawn = model.posterior(data, shortfall**2, n_draws, generator)
    total, missed, negative = _totals(weights, drawn[0], data.mixed(drawn[1]), data.mixed(drawn[2]))
    if method == "moments":
        point = _totals(weights, p, s, f)
        clipped = (q < f * (1 - p.sum(axis=1, keepdims=True))).any(axis=1) | ((q / s).sum(1) > 1)
    else:
        point, p = (total.mean(), missed.mean(), negative.mean()), drawn[0].mean(axis=0)
        clipped = np.zeros(len(p), bool)
    cells = roster.assign(apparent=np.nan, estimate=np.nan, status="empty")
    cells.loc[seen, ["apparent", "estimate"]] = np.c_[q.sum(axis=1), p.sum(axis=1)]
    cells.loc[seen, "status"] = np.where(clipped, "at_boundary", "ok")
    labels: dict[str, Any] = {"method": _METHODS[method], "scale": "probability"}
    return ClassPrevalence(
        estimate=float(point[0]),
        by_class=pd.Series(weights @ p, rates.detected.columns),
        cells=cells,
        among_negatives=SampledEstimate(
            estimate=float(point[1] / point[2]), _draws=missed / negative, **labels
        ),
        findings=rates.findings + _cell_findings(cells, float(point[0])),
        _draws=total,
        **labels,
    )


def _totals(weights: Array, p: Array, s: Array, f: Array) -> tuple[Any, Any, Any]:
    """Return the roster's shares of members, of missed members, and of negative tests."""
    members, missed = p.sum(axis=-1), (p * (1 - s)).sum(axis=-1)
    negative = np.maximum((missed + (1 - members) * (1 - f.sum(axis=-1))) @ weights, 1e-300)
    return np.clip(members @ weights, 0, 1), np.clip(missed @ weights, 0, negative), negative


def _count(calls: Any, rates: ErrorRates, by: list[str]) -> tuple[model.Counts, pd.DataFrame]:
    """Return the counts of the tested, and each cell's n and tested."""
    strata = [name for name in rates.detected.index.names if name is not None]
    if isinstance(calls, pd.DataFrame):
        frame, people = calls.reset_index(drop=True), np.ones(len(calls))
    elif isinstance(calls, Mapping) and NEGATIVE in calls:
        frame = pd.DataFrame({"call": list(calls)})
        people = as_counts(pd.Series(calls), "calls")
    else:
        raise InputError(f"calls must be a table, or counts by call that include '{NEGATIVE}'.")
    check_columns(frame, ["call", *by, *strata], "calls")
    tested = frame["call"].notna().to_numpy() & (people > 0)
    if not tested.any():
        raise EstimationError("Nobody has a call, so there is no prevalence to estimate.")
    for column in [*by, *strata]:
        if blank := int((frame[column].isna() & (tested | (column in by))).sum()):
            raise InputError(f"calls has no '{column}' in {counted(blank, 'row')}: fill it in.")
    outcomes = pd.Index([*rates.detected.columns, NEGATIVE])
    outcome = outcomes.get_indexer(frame["call"][tested])
    if (outcome < 0).any():
        raise InputError(
            f"The call {listing(frame['call'][tested][outcome < 0].unique())} has no controls; "
            f"the calibration knows {listing(outcomes, 10)}."
        )
    cell, cells = _keys(frame, by).factorize(sort=True)
    stratum, used = _keys(frame[tested], strata).factorize(sort=True)
    groups, group = np.unique(cell[tested] * len(used) + stratum, return_inverse=True)
    table = np.zeros((len(groups), len(outcomes)))
    np.add.at(table, (group, outcome), people[tested])
    sizes = {"n": np.bincount(cell, people), "tested": np.bincount(cell, people * tested)}
    roster = pd.DataFrame(sizes, cells.set_names(by) if by else cells).astype(int)
    controls = _controls(rates, used if strata else rates.detected.index[:1])
    return model.Counts(table, groups // len(used), groups % len(used), *controls), roster


def _keys(frame: pd.DataFrame, columns: list[str]) -> pd.Index:
    if len(columns) > 1:
        return pd.MultiIndex.from_frame(frame[columns])
    return pd.Index(frame[columns[0]] if columns else ["all"] * len(frame))


def _controls(rates: ErrorRates, strata: pd.Index) -> tuple[Array, Array, Array]:
    """Return the controls of the strata in use, if they can calibrate the test there."""
    detected, controls, false, negatives = (
        table.reindex(strata, fill_value=0).to_numpy(float)
        for table in (
            rates.detected,
            rates.positive_controls,
            rates.false_calls,
            rates.negative_controls,
        )
    )
    classes = pd.Index([*rates.detected.columns, NEGATIVE])
    for at, name in enumerate(map(stratum_label, strata)):
        if len(lacking := classes[np.r_[controls[at], negatives[at]] == 0]):
            raise InputError(
                f"The stratum '{name}' has no controls of the class {listing(lacking)}: "
                "add some, or calibrate with fewer strata."
            )
        s, f = detected[at] / controls[at], false[at] / negatives[at]
        if (s <= f).any() or (f / s).sum() >= 1:
            worst = (s - f).argmin()
            raise InputError(
                f"The test is no better than chance in the stratum '{name}': '{classes[worst]}' "
                f"has sensitivity {s[worst]:.3g} and false-positive rate {f[worst]:.3g}. "
                "Check the controls' labels."
            )
    return detected, controls - detected, np.c_[false, negatives - false.sum(axis=1)]


def _cell_findings(cells: pd.DataFrame, estimate: float) -> list[Finding]:
    findings = []
    if len(empty := cells[cells["status"] == "empty"]):
        share, names = empty["n"].sum() / cells["n"].sum(), list(map(stratum_label, empty.index))
        bounds = [estimate * (1 - share), estimate * (1 - share) + share]
        message = (
            f"Nobody was tested in {counted(len(empty), 'cell')} ({listing(names)}), "
            f"{share:.1%} of the roster. The estimate is for the rest; for the whole roster it "
            f"could be anything from {bounds[0]:.3g} to {bounds[1]:.3g}."
        )
        evidence = {"cells": names, "share": share, "bounds": bounds}
        findings.append(notice("empty_cells", message, "dropped", doubtful=True, **evidence))
    if names := list(map(stratum_label, cells.index[cells["status"] == "at_boundary"])):
        message = f"A prevalence was held within 0 to 1 in {counted(len(names), 'cell')}."
        findings.append(notice("prevalence_at_boundary", message, "adjusted", cells=names))
    return findings
