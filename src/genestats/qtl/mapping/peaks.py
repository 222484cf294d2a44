"""Peaks of a scan, their intervals, and whether they survive adjustment."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align
from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, as_positive, check_choice, check_level, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.core.intervals import IntervalRule, Limits
from genestats.core.plotting import Axes
from genestats.core.results import Detection, Estimate
from genestats.genetics import chromosome_name
from genestats.qtl import plots
from genestats.qtl.hmm.model import chromosome_rows
from genestats.qtl.hmm.probabilities import Probabilities
from genestats.qtl.mapping.permutations import Permutations
from genestats.qtl.mapping.scanning import Scan, scan
from genestats.qtl.read.tables import by_individual

_NUMBERS = [
    "position_cm",
    "lod",
    "drop_lower_cm",
    "drop_upper_cm",
    "bayes_lower_cm",
    "bayes_upper_cm",
]


@public
def find_peaks(
    result: Scan,
    *,
    threshold: Any = 3.0,
    drop: float = 1.5,
    level: float = 0.95,
    peak_drop: float | None = None,
) -> pd.DataFrame:
    """List the peaks above a threshold, with two intervals for each QTL's position.

    The drop interval spans the positions within `drop` of the peak, and one more on each side.
    The Bayes interval treats ``10**LOD`` as a posterior density (Sen and Churchill 2001), and
    spans the highest positions that hold `level` of it. Both are widened to real markers.

    Parameters
    ----------
    result
        From `scan`.
    threshold
        A LOD, or a Series by trait such as ``permute(...).threshold()``. The default is a
        convention, and far too low for more than two founders.
    drop, level
        Of the two intervals.
    peak_drop
        Two peaks on a chromosome are separate if each exceeds the valley between them by more
        than this; their intervals then stop at the valley. By default a chromosome has one peak.

    Returns
    -------
    DataFrame
        trait, chrom, marker_id, position_cm, lod, drop_lower_cm, drop_upper_cm, bayes_lower_cm and
        bayes_upper_cm. It is empty if nothing passes.

    References
    ----------
    Sen and Churchill (2001). Genetics 159, 371.
    """
    if not isinstance(result, Scan):
        raise InputError(f"find_peaks needs the result of scan, not a {type(result).__name__}.")
    drop, level = float(as_positive(drop, "drop", ndim=0)), check_level(level)
    apart = np.inf if peak_drop is None else float(as_positive(peak_drop, "peak_drop", ndim=0))
    limits, rows = _thresholds(threshold, result), chromosome_rows(result.positions)
    position, typed = (result.positions[name].to_numpy() for name in ("position_cm", "is_marker"))
    found = []
    for trait, curve in zip(result.lod.columns, result.lod.to_numpy().T, strict=True):
        for chrom, span in rows.items():
            lod, place = curve[span], position[span]
            for low, top, high in _summits(lod, limits[trait], apart):
                part = slice(low, high + 1)
                near = low + np.flatnonzero(lod[part] > lod[top] - drop)
                likely = low + _credible(lod[part], place[part], level)
                ends = [
                    *_widen(max(near[0] - 1, low), min(near[-1] + 1, high), place, typed[span]),
                    *_widen(likely.min(), likely.max(), place, typed[span]),
                ]
                marker = result.positions.index[span.start + top]
                found.append((trait, chrom, marker, place[top], lod[top], *ends))
    table = pd.DataFrame(found, columns=["trait", "chrom", "marker_id", *_NUMBERS])
    return table.astype(dict.fromkeys(_NUMBERS, float))


def _credible_limits(fit: "Peak", level: float) -> Limits:
    """Return the Bayes interval, widened by a position and then to the next markers."""
    lod, position, typed = (fit._curve[c].to_numpy() for c in ("lod", "position_cm", "is_marker"))
    likely = _credible(lod, position, level)
    low, high = max(likely.min() - 1, 0), min(likely.max() + 1, len(lod) - 1)
    return _widen(low, high, position, typed)


class Peak(Estimate[float]):
    """The position, in cM, of the highest LOD on a chromosome.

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
        ax = plots.curves(self._curve, self._curve[["lod"]], ax)
        plots.interval(ax, self.estimate, self.conf_int(), "95% interval")
        return ax


@public
def locate_peak(result: Scan, chrom: Any, *, trait: Any = None) -> Peak:
    """Estimate the position of the one QTL on a chromosome, for the only trait or a named one.

    Returns
    -------
    Peak
        The position in cM, with a credible interval.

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
    mean = float(mass @ position)
    return Peak(
        estimate=float(position[lod.argmax()]),
        se=float(np.sqrt(mass @ (position - mean) ** 2)),
        pvalue=np.nan,
        method=result.method,
        scale=f"position on chromosome {chrom}",
        units="cM",
        marker_id=curve.index[lod.argmax()],
        chrom=chrom,
        lod=float(lod.max()),
        posterior_mean=mean,
        findings=result.findings,
        _curve=curve,
    )


class ConfoundedPeaks(Detection):
    """The peaks of an unadjusted scan, and what the covariates do to them.

    Attributes
    ----------
    peaks
        A row per unadjusted peak: trait, chrom, marker_id, position_cm, lod, adjusted_lod (the
        highest within its drop interval), confounded, and for a confounded peak the covariate that
        alone lowers it most.
    unadjusted, adjusted
        The two scans, of the same individuals.
    """

    peaks: pd.DataFrame
    unadjusted: Scan
    adjusted: Scan

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw both scans of the trait whose LOD falls most."""
        trait = (self.unadjusted.lod - self.adjusted.lod).max().idxmax()
        both = {"adjusted": self.adjusted.lod[trait], "unadjusted": self.unadjusted.lod[trait]}
        return plots.curves(self.adjusted.positions, pd.DataFrame(both), ax, f"LOD of {trait}")

    def _flagged(self) -> Any:
        return self.peaks["marker_id"][self.peaks["confounded"]]


@public
def find_confounded_peaks(
    probs: Probabilities,
    phenotypes: Any,
    covariates: Any,
    *,
    kinship: Any = None,
    model: str = "auto",
    threshold: Any = 3.0,
    executor: Any = None,
) -> ConfoundedPeaks:
    """Scan without and with covariates, and say which peaks go away.

    A peak goes away if, all through its drop interval, the adjusted LOD is below the threshold
    and below half of the peak. That happens where a batch follows ancestry. It also happens where
    the QTL acts through the covariate, which the data cannot tell apart. The arguments are those
    of `scan` and `find_peaks`.

    Returns
    -------
    ConfoundedPeaks
        The unadjusted peaks, whether each survives, and both scans.
    """
    options = {"kinship": kinship, "model": model, "executor": executor}
    adjusted = scan(probs, phenotypes, covariates=covariates, **options)
    others = by_individual(covariates, probs.ids, "covariates", [])
    traits = by_individual(phenotypes, probs.ids, "phenotypes", [])
    traits = traits.loc[others.notna().all(axis=1), adjusted.status.index[adjusted.status == "ok"]]
    traits = traits.reindex(probs.ids)
    unadjusted = scan(probs, traits, **options)
    peaks, limits = find_peaks(unadjusted, threshold=threshold), _thresholds(threshold, unadjusted)
    findings: list[Finding] = []
    outcomes = []
    for peak in peaks.itertuples():
        left = _highest(adjusted, peak)
        gone, cause = bool(left < min(limits[peak.trait], peak.lod / 2)), None
        if gone:
            part, y = probs.select(peak.chrom), traits[[peak.trait]]
            alone = {
                name: _highest(scan(part, y, covariates=others[[name]], **options), peak)
                for name in (others if others.shape[1] > 1 else [])
            }
            cause = min(others, key=lambda name: alone.get(name, 0))
            message = (
                f"The peak of '{peak.trait}' on chromosome {peak.chrom} at "
                f"{peak.position_cm:.1f} cM falls from LOD {peak.lod:.1f} to {left:.1f} once "
                f"'{cause}' is a covariate."
            )
            evidence = {"trait": peak.trait, "marker_id": peak.marker_id, "covariate": cause}
            findings.append(notice("confounded_peak", message, "adjusted", **evidence))
        outcomes.append((left, gone, cause))
    verdicts = pd.DataFrame(outcomes, columns=["adjusted_lod", "confounded", "covariate"])
    return ConfoundedPeaks(
        peaks=peaks.iloc[:, :5].join(verdicts.astype({"adjusted_lod": float, "confounded": bool})),
        unadjusted=unadjusted,
        adjusted=adjusted,
        findings=adjusted.findings + findings,
    )


def _highest(result: Scan, peak: Any) -> float:
    inside = result.positions["position_cm"].between(peak.drop_lower_cm, peak.drop_upper_cm)
    return float(
        result.lod.loc[inside & (result.positions["chrom"] == peak.chrom), peak.trait].max()
    )


def _thresholds(threshold: Any, result: Scan) -> pd.Series:
    traits = result.lod.columns
    if isinstance(threshold, Permutations):
        raise InputError("threshold is a LOD: pass the permutations' .threshold(alpha).")
    if not isinstance(threshold, pd.Series):
        return pd.Series(float(as_floats(threshold, "threshold", ndim=0)), traits)
    limits = align(threshold, traits, "threshold", partial=True).astype(float)
    if (absent := limits.isna() & (result.status == "ok")).any():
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


def _widen(low: int, high: int, position: Array, typed: Array) -> tuple[float, float]:
    markers = np.flatnonzero(typed)
    return position[markers[markers <= low][-1]], position[markers[markers >= high][0]]
