"""The shares of cell types in bulk expression or methylation."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align, is_unlabelled, positions
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_floats,
    as_positive,
    check_choice,
    check_integer,
    check_unique,
    counted,
    listing,
    reject,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice
from genestats.core.intervals import critical_value
from genestats.core.jit import in_threads, kernel_array
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.mixtures import engine
from genestats.mixtures.plots import stacked
from genestats.mixtures.read import read_matrix

METHODS = ("robust", "weighted", "least_squares")
_LARGEST_LOG, _MOST_UNEXPLAINED, _MOST_INFLATION = 30, 0.1, 200


class Deconvolution(Result):
    """Shares that add up to 1.

    Attributes
    ----------
    estimate, se
        Samples by components. The errors are the sandwich's over features, so they hold noise,
        and not a bias that the whole reference shares.
    unexplained
        By sample, the share of signal far above the fit, less that far below. For methylation, the
        root mean square residual.
    features
        Those that were used.
    """

    estimate: pd.DataFrame
    se: pd.DataFrame
    unexplained: pd.Series
    features: pd.Index

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return estimate, se, lower and upper, for each sample and component."""
        index = pd.MultiIndex.from_product(self.estimate.axes, names=["sample", "component"])
        share, se = self.estimate.to_numpy().ravel(), self.se.to_numpy().ravel()
        lower, upper = ((share + side * critical_value(level) * se).clip(0, 1) for side in (-1, 1))
        return pd.DataFrame({"estimate": share, "se": se, "lower": lower, "upper": upper}, index)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the shares as stacked bars."""
        return stacked(self.estimate, ax, "share")


@public
def deconvolve(
    mixed: Any,
    reference: Any,
    *,
    method: str = "robust",
    n_markers: int | str | None = "auto",
    rna_content: Any = None,
    log2: bool = False,
) -> Deconvolution:
    """Fit each sample as a non-negative mixture of the reference's profiles.

    Parameters
    ----------
    mixed, reference
        Samples, and components, by features: tables or their files. Tables that match only when
        transposed are transposed. Values that all lie between 0 and 1 are taken as methylation.
    method
        "weighted" takes expression's error as proportional to its level, and methylation's as
        binomial. "robust" adds Huber's weights. "least_squares" has neither.
    n_markers
        Keep, for each component, this many features that most set it apart; None for all. "auto"
        is 20 for expression, and all for methylation, whose references are chosen sites already.
    rna_content
        RNA in a cell of each type, in any unit. The shares are then of cells, and not of RNA.
    log2
        Both tables hold log2 values.

    Returns
    -------
    Deconvolution
        It warns of a component that the reference lacks, of components too alike, and of logs.

    References
    ----------
    Abbas et al. (2009). PLoS ONE 4, e6098.
    Teschendorff et al. (2017). BMC Bioinformatics 18, 105.
    """
    check_choice(method, METHODS, "method")
    mixed, read_mixed = read_matrix(mixed, "mixed")
    reference, read_reference = read_matrix(reference, "reference")
    mixed, reference, findings = _matched(mixed, reference)
    findings = read_mixed + read_reference + findings
    y, profiles = as_floats(mixed, "mixed", allow_nan=True), as_floats(reference, "reference")
    if log2:
        reject(profiles > _LARGEST_LOG, reference, "reference", "this is no log2 value")
        reject(y > _LARGEST_LOG, mixed, "mixed", "this is no log2 value")
        y, profiles = 2**y, 2**profiles
    for values, table, name in (y, mixed, "mixed"), (profiles, reference, "reference"):
        reject(values < 0, table, name, "levels cannot be negative; for logs, say log2=True")
    methylation = max(np.nanmax(y), profiles.max()) <= 1 and profiles.mean() > 0.1
    if not (log2 or methylation):
        findings += _find_logs({"mixed": y, "reference": profiles})
    used, k = profiles.any(axis=0), len(profiles)
    if n_markers == "auto":
        n_markers = None if methylation else 20
    if n_markers is not None:
        used &= _markers(profiles, check_integer(n_markers, "n_markers"), methylation)
    thin, blank = (y[:, used] > 0).sum(axis=1) <= k, ~profiles[:, used].any(axis=1)
    if thin.any() or blank.any():
        which = listing([*mixed.index[thin], *reference.index[blank]])
        raise EstimationError(f"{which} have too few features above zero for {k} components.")
    noise, floor = engine.PROPORTION, 0.05
    if not methylation:  # so that one floor serves samples of any depth
        y, noise = y * (profiles.mean() / np.nanmean(y, axis=1))[:, None], engine.RELATIVE
        floor = float(np.median(profiles[profiles > 0]))
    amounts, covariances = np.empty((len(y), k)), np.empty((len(y), k, k))
    noise = engine.EQUAL if method == "least_squares" else noise
    data = (
        kernel_array(y[:, used]),
        kernel_array(profiles[:, used]),
        noise,
        floor,
        method == "robust",
    )
    in_threads(engine.fit_levels, len(y), *data, amounts, covariances, grain=16)
    misfit = _unexplained(y, amounts @ profiles, None if methylation else floor)
    if (lacking := misfit > _MOST_UNEXPLAINED).any():
        message = (
            f"The reference does not explain {listing(mixed.index[lacking], 3)}: it lacks a "
            "component, or is from another platform. The shares are of what it does hold."
        )
        findings += [notice("component_missing", message, doubtful=True, n=lacking.sum())]
    content = (
        1.0
        if rna_content is None
        else as_positive(align(rna_content, reference.index, "rna_content"), "rna_content")
    )
    total = np.maximum((amounts / content).sum(axis=1, keepdims=True), 1e-300)
    shares = amounts / content / total
    slopes = (np.eye(k) - shares[:, :, None]) / content / total[:, :, None]
    se = np.sqrt(np.abs(((slopes @ covariances) * slopes).sum(axis=2)))
    alike = _find_alike(
        profiles / (1 if methylation else profiles.mean(axis=0) + floor), reference.index
    )
    message = "The intervals take the reference as exact. On real mixtures they are too narrow."
    findings += [notice("reference_taken_as_exact", message)]
    return Deconvolution(
        estimate=pd.DataFrame(shares, mixed.index, reference.index),
        se=pd.DataFrame(se, mixed.index, reference.index),
        unexplained=pd.Series(misfit, mixed.index),
        features=mixed.columns[used],
        findings=findings + alike,
    )


def _matched(
    mixed: pd.DataFrame, reference: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, Findings]:
    def shared(pair: tuple[pd.DataFrame, pd.DataFrame]) -> int:
        a, b = (table.columns for table in pair)
        return 0 if is_unlabelled(a) or is_unlabelled(b) else int(a.isin(b).sum())

    findings = Findings()
    pair = max(((a, b) for a in (mixed, mixed.T) for b in (reference, reference.T)), key=shared)
    if pair[0] is not mixed or pair[1] is not reference:
        findings += [notice("transposed", "The features were in rows.", "converted")]
    mixed, reference = pair
    if is_unlabelled(mixed.columns) or is_unlabelled(reference.columns):
        reference = align(reference.T.reset_index(drop=True), mixed.columns, "reference.T").T
    check_unique(reference.index, "The components")
    check_unique(reference.columns, "The reference's features")
    check_unique(mixed.columns, "The samples' features")
    reference = reference.dropna(axis=1)
    at = positions(reference.columns, mixed.columns)
    if (at >= 0).sum() <= len(reference) or len(reference) < 2:
        raise InputError(
            f"The tables share {counted(int((at >= 0).sum()), 'feature')} for {len(reference)} "
            f"components. One has {listing(mixed.columns, 2)}, "
            f"the other {listing(reference.columns, 2)}."
        )
    if n := int((at < 0).sum()):
        message = f"The samples lack {n:,} of the reference's {len(at):,} features."
        findings += [notice("features_absent", message, "dropped", doubtful=n > len(at) / 2, n=n)]
    return mixed.iloc[:, at[at >= 0]], reference.loc[:, at >= 0], findings


def _unexplained(y: Array, fitted: Array, floor: float | None) -> Array:
    if floor is None:
        return np.sqrt(np.nanmean((y - fitted) ** 2, axis=1))
    ratio = (y + floor) / (fitted + floor)
    return np.where((ratio > 2) | (ratio < 0.5), y - fitted, 0).sum(axis=1) / np.nansum(y, axis=1)


def _markers(profiles: Array, n: int, methylation: bool) -> Array:
    chosen = np.zeros(profiles.shape[1], bool)
    levels = profiles if methylation else np.log(profiles + np.median(profiles[profiles > 0]))
    for at, own in enumerate(levels):
        others = np.delete(levels, at, axis=0)
        chosen[np.argsort(others.max(axis=0) - own)[:n]] = True
        if methylation:  # sites of both directions, or else the amounts have no scale
            chosen[np.argsort(own - others.min(axis=0))[:n]] = True
    return chosen


def _find_logs(tables: dict[str, Array]) -> Findings:
    """Linear expression has a long upper tail, and its logarithm has none."""
    logs = [
        name
        for name, values in tables.items()
        if np.nanmax(values) < min(_LARGEST_LOG, 10 * np.nanmean(values[values > 0]))
    ]
    message = f"{listing(logs)} look like logs, which do not add up: undo them, or say log2=True."
    return Findings([notice("log_values", message, doubtful=True)] if logs else [])


def _find_alike(profiles: Array, names: pd.Index) -> Findings:
    unit = profiles / np.linalg.norm(profiles, axis=1, keepdims=True)
    inflation = np.diag(np.linalg.inv(unit @ unit.T + 1e-12 * np.eye(len(unit))))
    alike = names[inflation > _MOST_INFLATION]
    message = f"{listing(alike)} are nearly mixtures of other components: trust only their sum."
    return Findings([notice("components_alike", message, doubtful=True)] if len(alike) else [])
