"""Checks of the markers: flipped alleles, and the genotyping error rate."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_level, counted, listing
from genestats.core.errors import EstimationError
from genestats.core.findings import notice
from genestats.core.intervals import Limits, critical_value
from genestats.core.plotting import Axes
from genestats.core.results import Detection, Estimate
from genestats.qtl import plots
from genestats.qtl.data import Cross, among
from genestats.qtl.hmm.designs import flip_calls
from genestats.qtl.hmm.emissions import MISSING, N_CALLS
from genestats.qtl.hmm.model import MIN_ERROR_RATE, Model, expect, loglik, make_models, posteriors
from genestats.stats.search import crossing, minimum

_NEIGHBOURS = 10
_MAX_ROUNDS = 100
_HIGH_ERROR_RATE = 0.1
_ROOT_RANGE = (MIN_ERROR_RATE**0.5, 0.5**0.5)  # the rate is searched by its square root


class FlippedMarkers(Detection):
    """Which markers have their alleles coded opposite to the founders'.

    Attributes
    ----------
    markers
        Those that are flipped, for `flip_markers`.
    table
        By marker: chrom, position_cm, lod (for a flip, with the other flips repaired) and status:
        "ok", "flipped", or "unreliable" where the calls do not follow ancestry under either coding.
    threshold
        The LOD that a flip must pass.
    """

    markers: list[str]
    table: pd.DataFrame
    threshold: float

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each marker's LOD."""
        marked = self.table.index.isin(self.markers)
        return plots.flagged(self.table, self.table["lod"].to_numpy(), marked, self.threshold, ax)

    def _flagged(self) -> Any:
        return self.markers


@public
def find_flipped_markers(
    cross: Cross, *, error_rate: float = 0.01, map_function: str = "haldane", alpha: float = 0.01
) -> FlippedMarkers:
    """Find markers whose alleles are exchanged between the founders and the other individuals.

    An HMM hides much of such a marker by changing founder around it, so its share of apparent
    errors can look modest. This instead predicts each marker from all the others, and takes the
    likelihood ratio of its two codings. The clearest flips are undone and the rest judged again,
    which separates neighbours. With two founders, a run of three or more flipped markers looks
    like a double crossover in everyone, and may be missed.

    Parameters
    ----------
    cross, error_rate, map_function
        As in `founder_probs`. Too high an error rate is safer than too low a one.
    alpha
        The chance of any false alarm in the cross. A likelihood ratio has mean 1 under the model,
        so a threshold of markers / alpha holds that rate at any sample size.

    Returns
    -------
    FlippedMarkers
        The markers to pass to `flip_markers`, and each marker's LOD.

    Examples
    --------
    >>> from genestats.qtl import simulate
    >>> cross = flip_markers(simulate(n=100, n_markers=300).cross, ["m2_030", "m2_031"])
    >>> find_flipped_markers(cross).markers
    ['m2_030', 'm2_031']
    """
    models, positions = make_models(cross, error_rate, map_function)
    threshold = float(np.log10(len(positions) / check_level(alpha, "alpha")))
    parts = [_search(replace(model, strict=True), threshold) for model in models.values()]
    lod, noise = np.hstack(parts)
    status = np.where(lod > threshold, "flipped", "ok").astype(object)
    status[noise > np.maximum(lod, 0) + threshold] = "unreliable"
    table = positions[["chrom", "position_cm"]].assign(lod=lod, status=status)
    flipped, unreliable = (list(table.index[status == kind]) for kind in ("flipped", "unreliable"))
    findings = []
    if flipped:
        message = (
            f"The alleles of {counted(len(flipped), 'marker')} are coded opposite to the founders' "
            f"(LOD {table['lod'][flipped].min():.0f} or more): {listing(flipped)}."
        )
        findings.append(notice("flipped_markers", message, markers=flipped, threshold=threshold))
    if unreliable:
        message = (
            f"The calls of {counted(len(unreliable), 'marker')} do not follow ancestry under "
            f"either coding, as if misplaced or failed: {listing(unreliable)}."
        )
        findings.append(notice("unreliable_markers", message, markers=unreliable))
    return FlippedMarkers(
        markers=flipped, table=table, threshold=threshold, findings=cross.findings + findings
    )


@public
def flip_markers(cross: Cross, markers: Any) -> Cross:
    """Return the cross with the alleles of these markers exchanged in all but the founders.

    Recoding keeps a marker's information, which dropping it would lose.

    Returns
    -------
    Cross
        The cross, recoded.
    """
    chosen = among(cross.markers.index, markers, "marker")
    if not chosen.any():
        return cross
    calls, names = cross.genotypes.to_numpy().T.copy(), cross.markers.index[chosen]
    on_x = (cross.markers["chrom"] == cross.x_chrom).to_numpy()[chosen]
    calls[chosen] = _flip(cross.design, calls[chosen], np.outer(on_x, cross.is_male))
    message = f"Recoded {counted(len(names), 'marker')} to the opposite alleles: {listing(names)}."
    return replace(
        cross,
        genotypes=pd.DataFrame(calls.T, cross.ids, cross.markers.index, copy=False),
        findings=cross.findings + [notice("markers_recoded", message, "flipped", markers=names)],
    )


class ErrorRate(Estimate[float]):
    """The chance that a genotype call is wrong.

    Its interval is from the profile likelihood, and `se` is half the width of the 68% one. There
    is no p-value.

    Attributes
    ----------
    n
        The calls that were made.
    """

    n: int


@public
def estimate_error_rate(cross: Cross, *, map_function: str = "haldane") -> ErrorRate:
    """Estimate one genotyping error rate for all markers, by maximum likelihood in the HMM.

    An error looks like a tight double crossover, so the estimate needs dense markers and relies
    on the map. Repair flipped markers first. A call that the design rules out, such as a
    heterozygous one in an inbred line, counts as an error.

    Returns
    -------
    ErrorRate
        The rate, with a profile interval.

    References
    ----------
    Lincoln and Lander (1992). Genomics 14, 604.

    Examples
    --------
    >>> from genestats.qtl import simulate
    >>> round(estimate_error_rate(simulate(error_rate=0.02).cross).estimate, 2)
    0.02
    """
    models = list(make_models(cross, 0.01, map_function)[0].values())
    n = int((cross.genotypes.to_numpy() != MISSING).sum())
    if not n:
        raise EstimationError("Every call is missing, so there is no error rate to estimate.")

    estimate = minimum(lambda root: _deviance(models, 0, root**2), _ROOT_RANGE, 1e-6) ** 2
    deviance = partial(_deviance, models, _deviance(models, 0, estimate))
    lower, upper = _profile_interval(deviance, estimate, 1.0)
    findings = cross.findings
    if lower > _HIGH_ERROR_RATE:
        message = (
            f"About {estimate:.0%} of calls contradict the founders and the map. Check the marker "
            "names and order, the genotype codes and the design."
        )
        findings += [notice("high_error_rate", message, doubtful=True, estimate=estimate)]
    return ErrorRate(
        estimate=estimate,
        se=(upper - lower) / 2,
        pvalue=np.nan,
        method="maximum likelihood",
        scale="genotyping error rate",
        n=n,
        findings=findings,
        _interval=partial(_rate_limits, deviance),
    )


def _deviance(models: list[Model], least: float, rate: float) -> float:
    fit = loglik([replace(model, error_rate=rate, strict=True) for model in models])
    return -2 * float(fit.sum()) - least


def _rate_limits(deviance: Callable[[float], float], fit: ErrorRate, level: float) -> Limits:
    return _profile_interval(deviance, fit.estimate, critical_value(level))


def _profile_interval(deviance: Callable[[float], float], estimate: float, z: float) -> Limits:
    def excess(root: float) -> float:  # on these scales the profile is nearly straight
        return np.sqrt(max(deviance(root**2), 0)) - z

    lower, upper = (crossing(excess, estimate**0.5, end, tolerance=1e-6) for end in _ROOT_RANGE)
    return 0.0 if lower == _ROOT_RANGE[0] else lower**2, min(upper**2, 0.5)


def _flip(design: str, calls: Array, hemizygous: Array) -> Array:
    """A backcross's calls are A or H, except that a male's one X is A or B."""
    return np.where(hemizygous, flip_calls("f2", calls), flip_calls(design, calls))


def _search(model: Model, threshold: float) -> Array:
    """Return each marker's LOD for a flip, and for calls unrelated to ancestry."""
    from scipy.ndimage import maximum_filter1d

    flipped, given = np.zeros(len(model.calls), bool), model.calls
    other = _flip(model.design, given, model.is_male & model.on_x)
    for round_number in range(_MAX_ROUNDS):
        calls = np.where(flipped[:, None], other, given)
        current = replace(model, calls=calls)
        change, noise = _evidence(current, np.where(flipped[:, None], given, other))
        lod, noise = np.where(flipped, -change, change), np.where(flipped, noise - change, noise)
        gain = np.where(flipped, threshold - lod, lod - threshold)
        if gain.max() <= 0:
            break
        # Distant changes hardly interact. One at a time is slower, but cannot cycle.
        window = 2 * _NEIGHBOURS + 1 if round_number < _NEIGHBOURS else 2 * len(gain) + 1
        flipped ^= (gain > 0) & (gain == maximum_filter1d(gain, window))
    return np.stack([lod, noise])


def _evidence(model: Model, other: Array) -> tuple[Array, Array]:
    """Return each marker's LOD for these other calls, and for calls unrelated to ancestry.

    The posterior over a marker's own emission is its prediction from all the other markers.
    """
    posterior, calls = posteriors([model])[0], model.calls
    emission = np.concatenate([chain.emission for chain in model.chains], axis=2)
    pairs = np.where(calls == MISSING, MISSING, calls * N_CALLS + other)
    ratios = (emission[:, None] / emission[:, :, None]).reshape(len(calls), N_CALLS**2, -1)
    counts = np.stack([(calls == call).sum(axis=1) for call in range(N_CALLS)], axis=1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    change = expect(posterior, pairs, ratios)
    noise = expect(posterior, calls, shares[:, :, None] / emission)
    return np.log10(change).sum(axis=1), np.log10(noise).sum(axis=1)
