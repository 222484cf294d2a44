"""Guide tests against an empirical null.

Guides of genes without an effect still differ: by off-target cutting, by bottlenecks, by their
abundance. A guide is therefore compared with guides like it that are known to be inert. Without
enough controls, those are the guides whose siblings (the gene's other guides) show nothing. The
choice never looks at a guide's own value, so the tails of the null are not trimmed.
"""

import numpy as np

from genestats.core.checks import Array

MIN_NULL = 20
_PSEUDOCOUNT = 5.0
_INERT_SHARE = 0.5
_GUIDES_PER_BIN = 150
_MAX_BINS = 40
_WINSOR = (0.025, 0.975)


def fold_changes(
    control: Array, treatment: Array, weights: Array | None = None
) -> tuple[Array, Array, Array]:
    """Return each guide's log2 abundance, its mean log2 fold change, and its relative error.

    The last is above 1 for a guide that lacks some replicates. `weights`, for the control samples
    and then the others, make the change a coefficient of a design.
    """
    if weights is not None:
        logs = np.log2(np.c_[control, treatment] + _PSEUDOCOUNT)
        return logs[:, : control.shape[1]].mean(axis=1), logs @ weights, np.ones(len(logs))
    start, end = (np.nanmean(np.log2(x + _PSEUDOCOUNT), axis=1) for x in (control, treatment))
    have = sum(1 / (~np.isnan(x)).sum(axis=1) for x in (control, treatment))
    return start, end - start, np.sqrt(have / (1 / control.shape[1] + 1 / treatment.shape[1]))


def inert_guides(z: Array, genes: Array, centre: float) -> Array:
    """Choose the half of the guides whose siblings lie closest to `centre`.

    `genes` holds a code for each guide, and -1 for a control.
    """
    size = np.bincount(genes + 1)[genes + 1]
    eligible = (genes >= 0) & (size > 1)
    siblings = np.bincount(genes + 1, z - centre)[genes + 1] - (z - centre)
    distance = np.abs(siblings) / np.sqrt(np.maximum(size - 1, 1))
    if not eligible.any():
        return eligible
    return eligible & (distance <= np.quantile(distance[eligible], _INERT_SHARE))


def trend(abundance: Array, change: Array, null: Array, pools: Array) -> tuple[Array, Array]:
    """Return the null's centre and spread at each guide's abundance, within its pool if large."""
    centre, spread = _curves(abundance, abundance[null], change[null])
    for pool in range(pools.max() + 1) if pools.any() else ():
        here = pools == pool
        if (known := here & null).sum() >= _GUIDES_PER_BIN:
            centre[here], spread[here] = _curves(abundance[here], abundance[known], change[known])
    return centre, spread


def lower_tail(z: Array, null: Array) -> Array:
    """Return each value's mid-rank among the null values and itself, as a share."""
    ordered = np.sort(z[null])
    below, through = (np.searchsorted(ordered, z, side) for side in ("left", "right"))
    return (below + through + ~null) / (2 * (len(ordered) + ~null))


def _curves(at: Array, abundance: Array, change: Array) -> tuple[Array, Array]:
    """Interpolate the median and a winsorised deviation between bins of abundance."""
    n_bins = int(np.clip(len(change) // _GUIDES_PER_BIN, 1, _MAX_BINS))
    edges = np.unique(np.quantile(abundance, np.linspace(0, 1, n_bins + 1)[1:-1]))
    bins = np.searchsorted(edges, abundance)
    members = [rows for b in range(len(edges) + 1) if (rows := bins == b).sum() >= MIN_NULL]
    members = members or [np.ones(len(change), dtype=bool)]
    places = [np.median(abundance[rows]) for rows in members]
    medians = [np.median(change[rows]) for rows in members]
    residual = change - np.interp(abundance, places, medians)
    spreads = np.array(
        [np.clip(residual[rows], *np.quantile(residual[rows], _WINSOR)).std() for rows in members]
    )
    spreads = np.maximum(spreads, 0.1 * residual.std() or 1.0)
    return np.interp(at, places, medians), np.interp(at, places, spreads)
