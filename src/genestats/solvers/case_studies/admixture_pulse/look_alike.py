"""Look-alikes of the admixture-pulse case."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from genestats.solvers.case import Instance, pick

_MIN_CONTRAST = 0.15
_MIN_TRACT = 0.03
_TOLERANCES = {"1_A_fraction": 0.01, "1_t": 0.05, "2_A_fraction": 0.01, "2_t": 0.1}

Tract = tuple[float, float, bool]


def simulate(rng: np.random.Generator, *, scale: int = 1, traps: bool = True) -> Instance:
    """Simulate one person whose parents differ clearly in ancestry on every chromosome."""
    false_tracts, inversion, gaps = (rng.random(3) > 1 / 6) & traps
    lengths = rng.uniform(2.2, 3.5, 4 * scale).round(1)
    parents = [
        (rng.uniform(0.18, 0.35), rng.uniform(2.5, 4.5)),
        (rng.uniform(0.68, 0.82), rng.uniform(5, 8)),
    ]
    inverted = rng.integers(len(lengths)) if inversion else -1
    names, rows = rng.permutation(["h1", "h2"]), []
    called, switches = np.zeros((2, 2)), np.zeros(2)
    for number, length in enumerate(lengths):
        while True:
            pair = [_haplotype(rng, length, m, t, gaps) for m, t in parents]
            totals = np.array(
                [[sum(e - s for s, e, a in h if a or both) for both in (0, 1)] for h in pair]
            )
            if np.diff(totals[:, 0] / totals[:, 1])[0] >= _MIN_CONTRAST:
                break
        called += totals
        switches += [sum(one[2] != other[2] for one, other in pairwise(h)) for h in pair]
        places = _false_places(rng, pair, length) if false_tracts else []
        for name, haplotype in zip(names, pair, strict=True):
            for start, end, is_a, false in _interrupted(haplotype, places):
                label = "A" if is_a != (number == inverted) else "B"
                rows.append((f"chr{number + 1}", name, start, end, label, false))
    m = called[:, 0] / called[:, 1]
    t = switches / (2 * m * (1 - m) * lengths.sum())
    keys = {
        f"parent{k}": {"absolute_tolerance": v, "min_value": 0.0} for k, v in _TOLERANCES.items()
    }
    return Instance(
        {"segments.tsv.gz": _segments(rng, rows), "map_info.tsv.gz": _map(rng, lengths)},
        dict(zip(keys, [m[0], t[0], m[1], t[1]], strict=True)),
        {"type": "multi_numeric_tolerance", "config": {"keys": keys}},
    )


def _haplotype(
    rng: np.random.Generator, length: float, m: float, t: float, gaps: bool
) -> list[Tract]:
    start, stop = (0.03, round(length - rng.uniform(0.03, 0.08), 2)) if gaps else (0.0, length)
    tracts, is_a = [], bool(rng.random() < m)
    while start < stop - 0.01:
        end = round(
            min(start + max(rng.exponential(1 / (t * (1 - m if is_a else m))), _MIN_TRACT), stop), 6
        )
        gap = rng.uniform(0.02, 0.04) * gaps
        if gaps and end - start > 0.4 and rng.random() < 0.2:
            middle = round(rng.uniform(start + 0.1, end - 0.15), 6)
            tracts.append((start, middle, is_a))
            start = round(middle + gap, 6)
        tracts.append((start, end, is_a))
        start, is_a = round(end + gap * (rng.random() < 0.35), 6), not is_a
    return tracts


def _false_places(
    rng: np.random.Generator, pair: list[list[Tract]], length: float
) -> list[tuple[float, float]]:
    """Choose one or two places that lie well inside tracts of opposite ancestry."""
    places: list[tuple[float, float]] = []
    wanted = pick(rng, 1, 1, 2)
    for start in rng.uniform(0, length, 100).round(3):
        end = round(start + pick(rng, 0.03, 0.04, 0.05), 3)
        hosts = [a for h in pair for s, e, a in h if s + 0.04 < start and end < e - 0.04]
        if sorted(hosts) == [False, True] and all(abs(start - s) > 0.2 for s, _ in places):
            places.append((start, end))
    return sorted(places[:wanted])


def _interrupted(
    haplotype: list[Tract], places: list[tuple[float, float]]
) -> list[tuple[Any, ...]]:
    rows = []
    for start, end, is_a in haplotype:
        for left, right in places:
            if start < left and right < end:
                rows += [(start, left, is_a, False), (left, right, not is_a, True)]
                start = right
        rows.append((start, end, is_a, False))
    return rows


def _segments(rng: np.random.Generator, rows: list[tuple[Any, ...]]) -> pd.DataFrame:
    frame = pd.DataFrame(
        rows, columns=["chrom", "hap", "start_morgan", "end_morgan", "anc", "false"]
    )
    false, noise = (
        frame.pop("false"),
        pick(rng, 0, 0.005, 0.01) * rng.standard_normal((2, len(frame))),
    )
    posterior = rng.uniform(0.85, 0.99) - false * rng.uniform(0.12, 0.4) + noise[0]
    complexity = rng.uniform(0.05, 0.35) + false * rng.uniform(0.4, 0.6) + noise[1]
    frame["posterior"], frame["low_complexity_frac"] = (
        posterior.clip(0, 1).round(3),
        complexity.round(3),
    )
    return frame.sample(frac=1, random_state=rng)


def _map(rng: np.random.Generator, lengths: Any) -> pd.DataFrame:
    chrom = {pick(rng, "chrom", "chromosome", "chr"): [f"chr{n + 1}" for n in range(len(lengths))]}
    layout = pick(
        rng,
        {"length_morgan": lengths},
        {"length_cM": (lengths * 100).round(1)},
        {"start_morgan": 0.0, "end_morgan": lengths},
        {"length_bp": (lengths * 9e7).astype(int), "genetic_length": lengths},
    )
    return pd.DataFrame(chrom | layout).sample(frac=1, random_state=rng)
