"""Replicates that agree better with another kind than with their own, or with nothing."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align_series
from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, counted, listing
from genestats.core.findings import Finding
from genestats.stats.checks.columns import centre_and_spread
from genestats.stats.checks.results import Check, alarm, gathered

_NUMBER = re.compile(
    r"(?i)[\W_]*(?:(?<![a-z])r|rep|replicate|phase)[\W_]?(?:\d+|(?<=[\W_])[a-z](?![a-z]))"
)
_FEWEST = 20
_FAILED_FOLD = 4.0
_JACKPOT_SDS = 9.0


@public
def find_odd_replicates(values: pd.DataFrame, kinds: Any = None, *, z: float = 3.5) -> Check:
    """Ask whether each replicate agrees with its own kind better than with another.

    The distance between two is the variance of their difference, on logs for counts. A replicate
    is swapped if it is nearer another kind by `z` standard errors, and failed if it is four times
    as far from its kind as the others are from theirs. Single values nine deviations from their
    replicates are jackpots. Exchangeable replicates give an alarm in under 1% of studies.

    Parameters
    ----------
    values
        Features x replicates.
    kinds
        The condition of each. By default its name without a number such as "rep2".

    Returns
    -------
    Check
        Whose `flagged` has the replicates.

    References
    ----------
    Yang et al. (2017). Genome Research 27, 1939.
    """
    names = values.columns
    kinds = names.map(kind_of) if kinds is None else align_series(kinds, names, "kinds")
    kinds, x = np.asarray(kinds, str), as_floats(values, "values", allow_nan=True)
    rows = np.isfinite(x).all(axis=1)
    alarms: list[Finding] = []
    if rows.sum() >= _FEWEST:
        x = x[rows]
        weights = np.ones(len(x))
        if (x >= 0).all() and (x % 1 == 0).all():
            scaled = x / np.maximum(x.mean(axis=0), 1e-9) * x.mean()
            weights, x = 1 / np.sqrt(0.02 + 1 / (np.median(scaled, axis=1) + 1)), np.log(scaled + 1)
        x = (x - np.median(x - np.median(x, axis=1, keepdims=True), axis=0)) * weights[:, None]
        alarms = [*_disagreements(x, names, kinds, z)] or [*_jackpots(x, values[rows], kinds)]
    return gathered(alarms, f"agreement of {counted(len(names), 'replicate')} with their kinds")


def kind_of(name: Any) -> str:
    """Return a replicate's name without its number."""
    return _NUMBER.sub("", str(name)).strip("_ .-")


def _disagreements(x: Array, names: pd.Index, kinds: Array, z: float) -> Iterator[Finding]:
    nearest = np.full(len(names), np.nan)
    swapped = []
    for at, kind in enumerate(kinds):
        squares = (x - x[:, [at]]) ** 2
        if not (peers := (kinds == kind) & (np.arange(len(kinds)) != at)).any():
            continue
        own = squares[:, peers][:, squares[:, peers].mean(axis=0).argmin()]
        nearest[at] = own.mean()
        for other in np.unique(kinds[kinds != kind]):
            theirs = squares[:, kinds == other]
            closest = theirs[:, theirs.mean(axis=0).argmin()]
            gain = own - closest
            if gain.mean() > max(z * gain.std() / np.sqrt(len(x)), 0.5 * closest.mean()):
                swapped.append((names[at], other))
    if swapped:
        pairs = listing(f"{name} is nearer {other}" for name, other in swapped)
        message = f"Replicates agree better with another kind than with their own: {pairs}."
        yield alarm("swapped_replicates", message, swapped[0][0], [name for name, _ in swapped])
    elif (
        np.isfinite(nearest).any()
        and (
            failed := nearest > _FAILED_FOLD * np.nanmedian(np.sort(nearest)[: len(names) // 2 + 1])
        ).any()
    ):
        message = f"{listing(names[failed])} agree far less with their kind than the others do."
        yield alarm("failed_replicate", message, names[failed][0], names[failed])


def _jackpots(x: Array, values: pd.DataFrame, kinds: Array) -> Iterator[Finding]:
    for kind in np.unique(kinds):
        if len(own := np.flatnonzero(kinds == kind)) > 1:
            others = [np.median(x[:, np.setdiff1d(own, at)], axis=1) for at in own]
            gaps = x[:, own] - np.transpose(others)
            spread = np.maximum(
                centre_and_spread(gaps)[1], np.quantile(np.abs(gaps), 0.9, axis=0) / 1.64
            )
            if (far := gaps > _JACKPOT_SDS * np.maximum(spread, 1e-9)).any():
                name = values.columns[own[far.sum(axis=0).argmax()]]
                rows = values.index[far.any(axis=1)]
                message = f"In {name}, {listing(rows)} stand far above their replicates."
                yield alarm("jackpots", message, name, [name])
