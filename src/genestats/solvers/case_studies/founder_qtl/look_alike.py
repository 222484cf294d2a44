"""Look-alikes of the founder-QTL case.

The truth comes from a dense HMM and generalised least squares that share no code with
`genestats.qtl`, applied to calls without the flips. As in the case's recipe, a draw is kept only
if that answer is the planted founder and is steady under other settings of the same analysis.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genestats.solvers.case import Instance, pick

_FOUNDERS, _LINES, _MARKERS = 8, 120, 110
_ERROR_RATE, _SWITCH_RATE = 0.01, 0.04
_OTHER_RATES = ((0.005, 0.02), (0.03, 0.07))
_STEADY_CM, _LEAST_LOD = 2.0, 5.5
_GRADER = {
    "type": "composite",
    "config": {
        "exact_match_keys": {"high_founder": {"case_sensitive": True, "required": True}},
        "numeric_keys": {
            "qtl_pos_cM": {"absolute_tolerance": 3.0, "min_value": 0.0, "max_value": 100.0}
        },
    },
}


@dataclass(frozen=True)
class _Draw:
    position: NDArray[Any]  # chromosomes by markers
    alleles: NDArray[Any]  # chromosomes by markers by founders
    calls: NDArray[Any]  # chromosomes by markers by lines
    y: NDArray[Any]
    batch: NDArray[Any]
    at: int
    high: int
    ordinary: NDArray[Any]  # the lines other than the outlier


def simulate(rng: np.random.Generator, *, scale: int = 1, traps: bool = True) -> Instance:
    """Draw 120 inbred lines from eight founders, typed on two chromosomes."""
    flips, confounded, rare, outlier = (rng.random(4) > 1 / 6) & traps
    layout = np.random.default_rng(rng.integers(2**32))
    while True:
        draw = _draw(rng, _LINES * scale, confounded, rare, outlier)
        if (position := _steady_peak(draw)) is not None:
            break
    alleles = draw.alleles.copy()
    near = np.arange(draw.at - 4, draw.at + 5)
    near = near[np.ptp(alleles[0, near], axis=1) > 0]
    alleles[0, rng.permutation(near)[: rng.integers(2, 5) * flips]] ^= 1
    truth = {"high_founder": f"F{draw.high + 1}", "qtl_pos_cM": position}
    return Instance(_files(draw, alleles, layout), truth, _GRADER)


def _draw(rng: np.random.Generator, n: int, confounded: bool, rare: bool, outlier: bool) -> _Draw:
    position = np.linspace(0, 100, _MARKERS) + rng.normal(0, 0.2, (2, _MARKERS))
    position = np.sort(position.clip(0, 100), axis=1)
    frequency = rng.uniform(0.08, 0.92, (2, _MARKERS, 1))
    alleles = (rng.random((2, _MARKERS, _FOUNDERS)) < frequency).astype(np.int8)
    change = -np.expm1(-_SWITCH_RATE * np.diff(position, prepend=0))[:, :, None]
    steps = (rng.random((2, _MARKERS, n)) < change) * rng.integers(1, _FOUNDERS, (2, _MARKERS, n))
    ancestry = (rng.integers(_FOUNDERS, size=(2, 1, n)) + steps.cumsum(axis=1)) % _FOUNDERS
    wrong = rng.random(steps.shape) < rng.uniform(0.005, 0.02)
    calls = np.take_along_axis(alleles, ancestry, axis=2) ^ wrong
    calls[rng.random(calls.shape) < rng.uniform(0.05, 0.06)] = -1

    at = int(rng.integers(20, _MARKERS - 20))
    counts = np.bincount(ancestry[0, at], minlength=_FOUNDERS)
    high = int(counts.argmin() if rare else rng.integers(_FOUNDERS))
    effects = rng.normal(0, 0.35, _FOUNDERS)
    effects[high] = rng.uniform(2.0, 3.2)
    background = rng.normal(0, 0.3, (4, _FOUNDERS))
    loci = rng.integers(_MARKERS, size=4)
    y = 2 + effects[ancestry[0, at]] + rng.normal(size=n)
    y += np.take_along_axis(background, ancestry[1, loci], axis=1).sum(axis=0)

    decoy = pick(rng, (0, (at + _MARKERS // 2) % _MARKERS), (1, rng.integers(_MARKERS)))
    favoured = np.isin(ancestry[decoy], rng.permutation(_FOUNDERS)[:4])
    batch = (rng.random(n) < (np.where(favoured, 0.93, 0.17) if confounded else 0.55)).astype(int)
    y += batch * (rng.uniform(1.8, 3.4) if confounded else rng.uniform(0, 0.5))
    ordinary = np.arange(n) != (rng.integers(n) if outlier else -1)
    y[~ordinary] += pick(rng, -1, 1) * rng.uniform(3.5, 5.5)
    return _Draw(position, alleles, calls, y, batch, at, high, ordinary)


def _steady_peak(draw: _Draw) -> float | None:
    """Return the reference estimator's position, if the recipe accepts this draw."""
    everyone = np.ones(len(draw.y), bool)
    probs = _posterior(draw, _ERROR_RATE, _SWITCH_RATE)
    whitener = _whitener(draw, probs[1], everyone)
    position, founder, lod = _peak(draw, probs[0], whitener)
    if founder != draw.high or lod < _LEAST_LOD:
        return None
    others = [_peak(draw, probs[0], np.eye(len(draw.y)))]
    others += [_peak(draw, _posterior(draw, *rates)[0], whitener) for rates in _OTHER_RATES]
    if not draw.ordinary.all():
        others.append(_peak(draw, probs[0], _whitener(draw, probs[1], draw.ordinary)))
    steady = all(f == founder and abs(p - position) <= _STEADY_CM for p, f, _ in others)
    return position if steady else None


def _posterior(draw: _Draw, error_rate: float, switch_rate: float) -> NDArray[Any]:
    """Return chromosomes by markers by lines by founders."""
    calls = draw.calls[..., None]
    emission = np.where(calls == draw.alleles[:, :, None], 1 - error_rate, error_rate)
    emission = np.where(calls < 0, 1.0, emission)
    change = -np.expm1(-switch_rate * np.diff(draw.position))[..., None, None]
    moves = np.where(np.eye(_FOUNDERS), 1 - change, change / (_FOUNDERS - 1))
    forward, backward = emission.copy(), np.ones(emission.shape)
    for at in range(1, _MARKERS):  # 110 steps cannot underflow
        forward[:, at] *= forward[:, at - 1] @ moves[:, at - 1]
        backward[:, -at - 1] = (backward[:, -at] * emission[:, -at]) @ moves[:, -at]
    joint = forward * backward
    return joint / joint.sum(axis=3, keepdims=True)


def _whitener(draw: _Draw, background: NDArray[Any], used: NDArray[Any]) -> NDArray[Any]:
    """Return the matrix that whitens the lines in use, at the REML heritability."""
    from scipy.optimize import minimize_scalar

    shares = np.hstack(list(background[:, used]))
    values, vectors = np.linalg.eigh(shares @ shares.T / _MARKERS)
    data = vectors.T @ np.column_stack([np.ones(len(draw.y)), draw.batch, draw.y])[used]

    def cost(h: float) -> float:
        variance = h * values + 1 - h
        log_pivots = np.log(np.diag(np.linalg.qr(data / np.sqrt(variance)[:, None], "r")) ** 2)
        return np.log(variance).sum() + log_pivots @ [1, 1, len(values) - 2]

    h = minimize_scalar(cost, bounds=(0, 0.999)).x
    whitener = np.zeros((len(values), len(used)))
    whitener[:, used] = (vectors / np.sqrt(h * values + 1 - h)).T
    return whitener


def _peak(draw: _Draw, probs: NDArray[Any], whitener: NDArray[Any]) -> tuple[float, int, float]:
    """Return the best marker's position, its highest founder and its LOD."""
    y, batch = whitener @ draw.y, whitener @ draw.batch
    states = np.split(whitener @ np.hstack(list(probs)), _MARKERS, axis=1)
    fits = [np.linalg.lstsq(np.column_stack([block, batch]), y)[:2] for block in states]
    rss = np.array([fit[1].sum() or np.inf for fit in fits])
    null = np.linalg.lstsq(np.column_stack([whitener.sum(axis=1), batch]), y)[1].sum()
    best = int(rss.argmin())
    lod = len(y) / 2 * np.log10(null / rss[best])
    return float(draw.position[0, best]), int(fits[best][0][:_FOUNDERS].argmax()), lod


def _files(draw: _Draw, alleles: NDArray[Any], rng: np.random.Generator) -> dict[str, object]:
    names = np.array([f"m{chrom}_{at:03d}" for chrom in (1, 2) for at in range(_MARKERS)])
    ids = np.array([f"RIL{line:03d}" for line in range(len(draw.y))])
    chrom = np.repeat([1, 2], _MARKERS)
    markers = pd.DataFrame({"marker_id": names, "chr": chrom, "pos_cM": draw.position.ravel()})
    markers = markers.sample(frac=1, random_state=rng)

    label = pick(rng, "F{}", "F{}", "founder_F{}", "founder{}", "allele_F{}")
    founders = pd.DataFrame(
        np.vstack(list(alleles)), columns=[label.format(n + 1) for n in range(_FOUNDERS)]
    )
    founders.insert(0, "marker_id", names)
    if rng.random() < 0.35:
        founder, allele = (
            pick(rng, "founder", "founder_id", "parent"),
            pick(rng, "allele", "genotype"),
        )
        founders = founders.melt("marker_id", var_name=founder, value_name=allele)

    keys = pick(
        rng,
        ("genotypes", "sample_ids", "marker_ids"),
        ("G", "sample_id", "marker_id"),
        ("geno", "samples", "markers"),
        ("calls", "ril_ids", "snps"),
    )
    named = rng.random() < 0.7
    rows, columns = (
        rng.permutation(len(ids)),
        rng.permutation(len(names)) if named else markers.index,
    )
    arrays = np.vstack(list(draw.calls)).T[np.ix_(rows, columns)], ids[rows], names[columns]
    phenotypes = pd.DataFrame({"sample_id": ids, "y": draw.y, "batch": draw.batch})
    return {
        "markers.tsv.gz": markers,
        "founders.tsv.gz": founders.sample(frac=1, random_state=rng),
        "ril_genotypes.npz": dict(list(zip(keys, arrays, strict=True))[: 2 + named]),
        "phenotypes.tsv.gz": phenotypes.sample(frac=1, random_state=rng),
    }
