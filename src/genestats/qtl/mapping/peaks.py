"""Peaks of a scan, and their intervals."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_floats,
    as_positive,
    check_choice,
    check_columns,
    check_level,
    listing,
)
from genestats.core.errors import InputError
from genestats.core.intervals import IntervalRule, Limits
from genestats.core.plotting import Axes
from genestats.core.results import Estimate, Result
from genestats.genetics import chromosome_name
from genestats.qtl import plots
from genestats.qtl.hmm.model import Model, chromosome_rows
from genestats.qtl.hmm.probabilities import Probabilities
from genestats.qtl.mapping.inputs import is_additive, prepare
from genestats.qtl.mapping.lod import Curves, scan_chromosomes
from genestats.qtl.mapping.permutations import Permutations
from genestats.qtl.mapping.scanning import Scan, locus_terms, method_of

_NUMBERS = [
    "position_cm",
    "lod",
    "drop_lower_cm",
    "drop_upper_cm",
    "bayes_lower_cm",
    "bayes_upper_cm",
    "lower_cm",
    "upper_cm",
]
_MEGABASES = ["position_mb", "lower_mb", "upper_mb"]


@public
def find_peaks(
    result: Scan,
    *,
    threshold: Any = 3.0,
    drop: float = 1.5,
    level: float = 0.95,
    peak_drop: float | None = None,
) -> pd.DataFrame:
    """List the peaks above a threshold, with intervals for each QTL's position.

    The interval to report runs from lower_cm to upper_cm. It is the Bayes interval with one more
    position on each side, since the QTL may lie between positions. The other two are R/qtl2's.
    The drop interval spans the positions within `drop` of the peak, and one more on each side.
    The Bayes interval treats ``10**LOD`` as a posterior density (Sen and Churchill 2001), and
    spans the highest positions that hold `level` of it. Both are widened to real markers.

    Parameters
    ----------
    result
        From `scan`.
    threshold
        A LOD, or ``permute(...).threshold()``, or its ``.thresholds()``. The default is a
        convention, and far too low for more than two founders.
    drop, level
        Of the intervals.
    peak_drop
        Two peaks on a chromosome are separate if each exceeds the valley between them by more
        than this; their intervals then stop at the valley. By default a chromosome has one peak.

    Returns
    -------
    DataFrame
        trait, chrom, marker_id, position_cm, lod, drop_lower_cm, drop_upper_cm, bayes_lower_cm,
        bayes_upper_cm, lower_cm and upper_cm; with a physical map, position_mb, lower_mb and
        upper_mb too. It is empty if nothing passes.

    References
    ----------
    Sen and Churchill (2001). Genetics 159, 371.
    """
    if not isinstance(result, Scan):
        raise InputError(f"find_peaks needs the result of scan, not a {type(result).__name__}.")
    limits = thresholds_of(threshold, result.status)
    finder, found = _Finder(limits, drop, level, peak_drop), []
    lod, traits = result.lod.to_numpy(), np.arange(len(limits))
    for chrom, rows in chromosome_rows(result.positions).items():
        place, typed = (result.positions[c].to_numpy()[rows] for c in ("position_cm", "is_marker"))
        peaks = finder.find(Curves(traits, 0.0, lod[rows]), place, typed, chrom == result._x_chrom)
        found += [(rows.start, *peak) for peak in peaks]
    return _peak_table(found, result.positions, result.lod.columns)


class PeakScan(Result):
    """The peaks of a scan, without its curves.

    Attributes
    ----------
    peaks
        As from `find_peaks`.
    n, status, method
        As in `Scan`.
    """

    peaks: pd.DataFrame
    n: pd.Series
    status: pd.Series
    method: str


@public
def scan_peaks(
    probs: Probabilities,
    phenotypes: Any,
    *,
    covariates: Any = None,
    kinship: Any = None,
    model: str = "auto",
    family: str = "gaussian",
    interactive: Any = None,
    weights: Any = None,
    transform: str | None = None,
    threshold: Any = 3.0,
    drop: float = 1.5,
    level: float = 0.95,
    peak_drop: float | None = None,
    executor: Any = None,
) -> PeakScan:
    """Run `scan` and `find_peaks` together, so that memory does not grow with traits by positions.

    Returns
    -------
    PeakScan
        The table of peaks, and each trait's status.

    References
    ----------
    Broman et al. (2019). Genetics 211, 495.
    """
    additive = is_additive(probs, model)
    inputs = prepare(
        probs.ids,
        phenotypes,
        covariates,
        locus_terms(probs, additive),
        family=family,
        interactive=interactive,
        weights=weights,
        transform=transform,
    )
    finder = _Finder(thresholds_of(threshold, inputs.status), drop, level, peak_drop)
    rows, found = chromosome_rows(probs.positions), []
    for chrom, parts in scan_chromosomes(probs, inputs, kinship, additive, executor, finder):
        found += [(rows[chrom].start, *peak) for peaks in parts for peak in peaks]
    return PeakScan(
        peaks=_peak_table(found, probs.positions, inputs.traits.columns),
        n=inputs.n,
        status=inputs.status,
        method=method_of(inputs, kinship),
        findings=probs.findings + inputs.findings,
    )


class _Finder:
    """Lists a chromosome's peaks as trait, LOD, and the rows of the top and the intervals' ends."""

    def __init__(
        self, limits: pd.DataFrame, drop: float, level: float, apart: float | None
    ) -> None:
        self._limits = limits.to_numpy()
        self._drop, self._level = float(as_positive(drop, "drop", ndim=0)), check_level(level)
        self._apart = np.inf if apart is None else float(as_positive(apart, "peak_drop", ndim=0))

    def __call__(self, curves: Curves, model: Model) -> list[tuple[Any, ...]]:
        return self.find(curves, model.position_cm, model.marker_at >= 0, model.on_x)

    def find(self, curves: Curves, place: Array, typed: Array, on_x: bool) -> list[tuple[Any, ...]]:
        limits, found = self._limits[curves.traits, int(on_x)], []
        for at in np.flatnonzero(curves.lod.max(axis=0) > limits):
            lod = curves.lod[:, at]
            for low, top, high in _summits(lod, limits[at], self._apart):
                part = slice(low, high + 1)
                near = low + np.flatnonzero(lod[part] > lod[top] - self._drop)
                likely = low + _credible(lod[part], place[part], self._level)
                first, last = likely.min(), likely.max()
                ends = (
                    *_widen(max(near[0] - 1, low), min(near[-1] + 1, high), typed),
                    *_widen(first, last, typed),
                    *_widen(max(first - 1, low), min(last + 1, high), typed),
                )
                found.append((curves.traits[at], lod[top], top, *ends))
        return found


def _peak_table(found: list[Any], positions: pd.DataFrame, traits: pd.Index) -> pd.DataFrame:
    """Name and place the peaks of `_Finder`, each led by its chromosome's first row."""
    numbers = np.array(found, float).reshape(-1, 10)
    numbers = numbers[np.lexsort(numbers[:, [3, 0, 1]].T)]
    rows = (numbers[:, :1] + numbers[:, 3:]).astype(int)
    cm, top = positions["position_cm"].to_numpy()[rows], positions.iloc[rows[:, 0]]
    labels = {"trait": traits[numbers[:, 1].astype(int)], "chrom": top["chrom"].to_numpy()}
    table = pd.DataFrame(labels | {"marker_id": top.index})
    table[_NUMBERS] = np.c_[cm[:, 0], numbers[:, 2], cm[:, 1:]]
    if "position_mb" in positions:
        mb = positions["position_mb"].to_numpy()
        inside = [(mb[row[0]], mb[row[-2] : row[-1] + 1]) for row in rows]
        table[_MEGABASES] = np.reshape(
            [(at, span.min(), span.max()) for at, span in inside], (-1, 3)
        )
    return table


def _credible_limits(fit: "Peak", level: float) -> Limits:
    """Return the Bayes interval, widened by a position and then to the next markers."""
    lod, position, typed = (fit._curve[c].to_numpy() for c in ("lod", "position_cm", "is_marker"))
    likely = _credible(lod, position, level)
    low, high = _widen(max(likely.min() - 1, 0), min(likely.max() + 1, len(lod) - 1), typed)
    inside = fit._curve[f"position_{fit.units}".lower()].to_numpy()[low : high + 1]
    return inside.min(), inside.max()


class Peak(Estimate[float]):
    """The position, in cM or Mb, of the highest LOD on a chromosome.

    Its interval is the Bayes interval of `find_peaks` with one more position on each side, since
    the QTL may lie between positions. `se` is the posterior's standard deviation. There is no
    p-value: see `permute`.

    Attributes
    ----------
    marker_id, chrom, lod
        Of the peak.
    posterior_mean
        The mean position under ``10**LOD``, which is steadier than the peak of a flat curve.
    """

    marker_id: str
    chrom: str
    lod: float
    posterior_mean: float
    _curve: pd.DataFrame
    _interval: IntervalRule = _credible_limits

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the LOD curve with the 95% interval."""
        ax = plots.curves(self._curve, self._curve[["lod"]], ax, unit=str(self.units))
        plots.interval(ax, self.estimate, self.conf_int(), "95% interval")
        return ax


@public
def locate_peak(result: Scan, chrom: Any, *, trait: Any = None, unit: str = "cM") -> Peak:
    """Estimate the position of the one QTL on a chromosome, for the only trait or a named one.

    Returns
    -------
    Peak
        The position in the `unit` "cM" or "Mb", with a credible interval.

    References
    ----------
    Sen and Churchill (2001). Genetics 159, 371.
    """
    rows, traits = chromosome_rows(result.positions), result.status.index[result.status == "ok"]
    chrom = check_choice(chromosome_name(chrom), rows, "The chromosome")
    trait = (
        traits[0] if trait is None and len(traits) == 1 else check_choice(trait, traits, "trait")
    )
    curve = result.positions.assign(lod=result.lod[trait]).iloc[rows[chrom]]
    lod, position = curve["lod"].to_numpy(), curve["position_cm"].to_numpy()
    mass = _posterior(lod, position)
    position = curve[plots.position_column(curve, unit)].to_numpy()
    mean = float(mass @ position)
    return Peak(
        estimate=float(position[lod.argmax()]),
        se=float(np.sqrt(mass @ (position - mean) ** 2)),
        pvalue=np.nan,
        method=result.method,
        scale=f"position on chromosome {chrom}",
        units=unit,
        marker_id=curve.index[lod.argmax()],
        chrom=chrom,
        lod=float(lod.max()),
        posterior_mean=mean,
        findings=result.findings,
        _curve=curve,
    )


def thresholds_of(threshold: Any, status: pd.Series) -> pd.DataFrame:
    """Return each trait's threshold on the "autosomes" and the "X"."""
    traits, parts = status.index, ["autosomes", "X"]
    if isinstance(threshold, Permutations):
        raise InputError("threshold is a LOD: pass the permutations' .threshold(alpha).")
    if isinstance(threshold, pd.Series):
        threshold = pd.DataFrame(dict.fromkeys(parts, threshold))
    if not isinstance(threshold, pd.DataFrame):
        return pd.DataFrame(float(as_floats(threshold, "threshold", ndim=0)), traits, parts)
    check_columns(threshold, parts, "threshold")
    limits = align(threshold[parts], traits, "threshold", partial=True).astype(float)
    if (absent := limits.isna().any(axis=1) & (status == "ok")).any():
        raise InputError(f"threshold has no value for {listing(traits[absent])}.")
    return limits


def _summits(lod: Array, threshold: float, apart: float) -> list[tuple[int, int, int]]:
    """Return each peak's index between those of the valleys, or chromosome ends, around it."""
    if not lod.max() > threshold:
        return []
    tops = [int(lod.argmax())]
    if np.isfinite(apart):
        from scipy.signal import find_peaks as local_maxima

        floor = lod.min() - 2 * apart  # so that a chromosome's end can be a peak
        beyond = {
            "height": np.nextafter(threshold, np.inf),
            "prominence": np.nextafter(apart, np.inf),
        }
        tops = (local_maxima(np.r_[floor, lod, floor], **beyond)[0] - 1).tolist()
    valleys = [left + int(lod[left:right].argmin()) for left, right in pairwise(tops)]
    return list(zip([0, *valleys], tops, [*valleys, len(lod) - 1], strict=True))


def _posterior(lod: Array, position: Array) -> Array:
    """Weigh each position by ``10**lod`` and by its width."""
    mass = 10 ** (lod - lod.max()) * (np.gradient(position) if np.ptp(position) else 1)
    return mass / mass.sum()


def _credible(lod: Array, position: Array, level: float) -> Array:
    """Return the highest positions that hold this share of the area under ``10**lod``."""
    order = np.argsort(-lod, kind="stable")
    area = _posterior(lod, position)[order].cumsum()
    return order[: np.searchsorted(area, level * area[-1]) + 1]


def _widen(low: int, high: int, typed: Array) -> tuple[int, int]:
    markers = np.flatnonzero(typed)
    return markers[markers <= low][-1], markers[markers >= high][0]
