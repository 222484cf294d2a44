"""Look-alikes of the Hi-C loop case: a small map with a loop, bad bins and a case-only stripe."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genestats.solvers.case import Instance, pick
from genestats.stats import fit_glm

_ANCHORS = (8, 17)
_WIDTH, _ORIGIN = 20_000, 400_000
_IS_CASE = np.array([0, 0, 1, 1])
_KEYS = ("case_loop_strength", "control_loop_strength", "delta_loop_strength")


def simulate(rng: np.random.Generator, *, scale: int = 1, traps: bool = True) -> Instance:
    """Simulate four replicates on 24 bins, or on enough for `scale` times the pixels."""
    n = 2 * round(12 * scale**0.5)
    has_low, has_stripe, differ = traps & (rng.random(3) > 1 / 6)
    bins, low = _bins(rng, n, has_low)
    i, j = np.triu_indices(n, 1)
    target, touched = (i == _ANCHORS[0]) & (j == _ANCHORS[1]), low[i] | low[j]
    stripe = _stripe(rng, i, j, target, touched) if has_stripe else np.zeros(len(i), bool)

    gc, sites = (bins[c].to_numpy()[i] + bins[c].to_numpy()[j] for c in ("gc_content", "re_sites"))
    slopes, gc_effects = rng.uniform(-1.75, -1.15, 2), rng.uniform(0, 3, 2)
    if not differ:
        slopes[1], gc_effects[1] = slopes[0], gc_effects[0]
    bias = rng.normal(0, rng.uniform(0, 0.1), n) + low * np.log(rng.uniform(2.2, 4))
    log_mean = (
        np.log(rng.uniform(130, 320) * rng.uniform(0.8, 1.25, 4))[:, None]
        + slopes[_IS_CASE, None] * np.log(j - i)
        + gc_effects[_IS_CASE, None] * (gc - 0.96)
        + rng.uniform(0.01, 0.05) * (sites - 9)
        + (bias[i] + bias[j])
        + np.log(2) * rng.uniform(-0.5, 2.2, 2)[_IS_CASE, None] * target
        + np.log(rng.uniform(2, 5)) * _IS_CASE[:, None] * stripe
    )
    alpha = rng.uniform(0.01, 0.08)
    counts = rng.poisson(np.exp(log_mean) * rng.gamma(1 / alpha, alpha, log_mean.shape))
    counts[:, target] = np.maximum(counts[:, target], 1)

    terms = [np.outer(c == _IS_CASE, x).ravel() for x in (np.log(j - i), gc) for c in (0, 1)]
    design = np.column_stack([np.eye(4).repeat(len(i), axis=0), *terms, np.tile(sites, 4)])
    train = np.tile(~(touched | stripe | target), 4)
    fit = fit_glm(counts.ravel()[train], design[train], family="negbin")
    ratios = np.log2(counts[:, target].ravel() / fit.predict(design[np.tile(target, 4)]))
    case, control = ratios[2:].mean(), ratios[:2].mean()
    return Instance(
        files=_files(rng, bins, i, j, counts),
        truth=dict(zip(_KEYS, (case, control, case - control), strict=True)),
        grader={
            "type": "multi_numeric_tolerance",
            "config": {"keys": {key: {"absolute_tolerance": 0.02} for key in _KEYS}},
        },
    )


def _bins(rng: np.random.Generator, n: int, has_low: bool) -> tuple[pd.DataFrame, NDArray[Any]]:
    floor, low = rng.uniform(0.5, 0.85), np.zeros(n, bool)
    if has_low:
        size, free = rng.integers(1, 4), np.delete(np.arange(n), _ANCHORS)
        first = rng.integers(len(free) - size + 1)
        low[pick(rng, free[first : first + size], rng.choice(free, size, replace=False))] = True
    gc, start = rng.normal(0.48, 0.05, n), _ORIGIN + _WIDTH * np.arange(n)
    gc[list(_ANCHORS)] = pick(rng, 0.58, 0.58, 0.41) + rng.normal(0, 0.015, 2)
    below = floor - rng.uniform(0.12, 0.3) - rng.uniform(0, 0.06, n)
    bins = {
        "bin_id": np.arange(n),
        "chrom": "chr8",
        "start": start,
        "end": start + _WIDTH,
        "gc_content": gc,
        "mappability": np.where(low, below, rng.uniform(floor, 1, n)),
        "re_sites": np.maximum(rng.poisson(4.5, n), 1),
    }
    return pd.DataFrame(bins), low


def _stripe(
    rng: np.random.Generator,
    i: NDArray[Any],
    j: NDArray[Any],
    target: NDArray[Any],
    touched: NDArray[Any],
) -> NDArray[Any]:
    """Draw a whole row, two rows, part of a row or a rectangle, of at least eight clean pixels."""
    n = j.max() + 1
    height, length = pick(
        rng, (1, n), (2, n), (1, rng.integers(8, 17)), (rng.integers(2, 5), rng.integers(4, 8))
    )
    while True:
        top, left = rng.integers(n - height + 1), rng.integers(n - length + 1)
        rows, columns = np.zeros((2, n), bool)
        rows[top : top + height] = columns[left : left + length] = True
        stripe = (rows[i] & columns[j]) | (rows[j] & columns[i])
        if (stripe & ~touched).sum() >= 8 and not stripe[target].any():
            return stripe


def _files(
    rng: np.random.Generator,
    bins: pd.DataFrame,
    i: NDArray[Any],
    j: NDArray[Any],
    counts: NDArray[Any],
) -> dict[str, pd.DataFrame]:
    control, case = pick(rng, ("ctrl", "case"), ("control", "case"), ("WT", "mutant"))
    pattern = pick(rng, "{}_r{}", "{}_rep{}", "{}{}", "{}-{}")
    conditions, numbers = np.array([control, case])[_IS_CASE], [1, 2, 1, 2]
    names = [pattern.format(*pair) for pair in zip(conditions, numbers, strict=True)]
    layout = pick(rng, "wide", "named", "numbered", "bare")
    prefix, count = pick(rng, "", "count_"), pick(rng, "count", "n_contacts", "observed", "reads")
    replicate, group = pick(rng, "replicate", "rep", "sample"), pick(rng, "condition", "group")

    def contacts(pixels: pd.DataFrame) -> pd.DataFrame:
        table = pixels.reset_index().eval("dist_bin = bin_j - bin_i")
        if layout == "wide":
            return table.rename(columns={name: prefix + name for name in names})
        table = table.melt(["bin_i", "bin_j", "dist_bin"], var_name=replicate, value_name=count)
        if layout != "bare":
            table[group] = conditions.repeat(len(pixels))
        if layout == "numbered":
            table[replicate] = np.repeat(numbers, len(pixels))
        return table.iloc[rng.permutation(len(table))]

    fine = pd.DataFrame(
        counts.T, pd.MultiIndex.from_arrays([i, j], names=["bin_i", "bin_j"]), names
    )
    coarse = fine.groupby([i // 2, j // 2]).sum().rename_axis(fine.index.names)
    merged = bins.groupby(bins.pop("bin_id") // 2).agg(
        {"chrom": "first", "start": "min", "end": "max"}
        | {"gc_content": "mean", "mappability": "mean", "re_sites": "sum"}
    )
    return {
        "bins_20kb.tsv.gz": bins.reset_index(names="bin_id"),
        "contacts_20kb.tsv.gz": contacts(fine),
        "bins_40kb.tsv.gz": merged.reset_index(),
        "contacts_40kb.tsv.gz": contacts(coarse.query("bin_i < bin_j")),
    }
