"""The test of each pixel against its local backgrounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import (
    Array,
)
from genestats.core.errors import EstimationError
from genestats.hic.background.local import (
    KERNELS,
    Scaling,
    band_backgrounds,
)
from genestats.hic.data.pixels import Block

_TILE_ROWS = 64
_STRATA_PER_DOUBLING = 3
EXPECTED = [f"expected_{name}" for name in KERNELS]
QVALUES = [f"qvalue_{name}" for name in KERNELS]
_LEAST_MEAN = 0.5  # a footprint of a few contacts says little about its mean
_LEAST_DISPERSION = 0.025  # no real map is Poisson
_DISCOUNTS = np.array([1, 0.6, 0.6, 0.6])  # small footprints are noisy; the peaks' folds guard them


@dataclass(frozen=True)
class Search:
    """What to test: the map's scaling, the footprint and the band."""

    scaling: Scaling
    radii: tuple[int, int]
    band: int
    max_missing: int


def _tested(chunk: tuple[int, int, Block], search: Search) -> Iterator[tuple[Array, ...]]:
    """Yield, a tile at a time, the tested pixels: i, j, count and the four local expecteds."""
    (low, high, block), scaling, margin = chunk, search.scaling, search.radii[1]
    for top in range(low, high, _TILE_ROWS):
        height = min(_TILE_ROWS, high - top)
        band = int(min(search.band, scaling.stops[top] - top))
        raw, local, n_missing = band_backgrounds(scaling, block, top, height, band, search.radii)
        a, d = np.nonzero((n_missing <= search.max_missing) & np.isfinite(local.sum(axis=0)))
        counts = raw[a + margin, a + d + margin].astype(np.int64)
        yield a + top, a + d + top, counts, local.reshape(len(local), -1).take(a * band + d, 1)


def _strata(local: Array) -> Array:
    """Return k for an expected count up to ``2 ** (k / 3)``."""
    return np.ceil(_STRATA_PER_DOUBLING * np.log2(np.maximum(local, 1))).astype(np.int64)


def _count(chunk: tuple[int, int, Block], search: Search) -> pd.DataFrame:
    """Return how many pixels have each count, by kernel and stratum."""
    kernel = np.arange(len(KERNELS))[:, None]
    keys = [
        (n << 16 | _strata(local) << 2 | kernel).ravel() for *_, n, local in _tested(chunk, search)
    ]
    key, n = np.unique(np.concatenate(keys), return_counts=True)
    return pd.DataFrame(
        {"kernel": key & 3, "stratum": (key & 0xFFFF) >> 2, "count": key >> 16, "n": n}
    )


def _qvalues(histogram: pd.DataFrame, dispersion: float, tail: str) -> pd.DataFrame:
    family = ["kernel", "stratum"]
    tests = histogram.groupby([*family, "count"], as_index=False)["n"].sum()
    mean = (2 ** (tests["stratum"] / _STRATA_PER_DOUBLING)).round(3)  # rounded as in cooltools
    least = tests["count"] + (tail == "strict")
    pvalue = _tail(least, mean, dispersion)
    sizes = tests.groupby(family)["n"]
    at_least = sizes.transform("sum") - sizes.cumsum() + tests["n"]
    tests["qvalue"] = pvalue.where(least > 0, 1.0) * sizes.transform("sum") / at_least
    return tests.assign(qvalue=tests.groupby(family)["qvalue"].cummin().clip(upper=1))


def _significant(chunk: tuple[int, int, Block], shared: tuple[Search, Array]) -> pd.DataFrame:
    (search, needed), parts = shared, []
    for i, j, counts, local in _tested(chunk, search):
        keep = (counts >= np.take_along_axis(needed, _strata(local), axis=1)).all(axis=0)
        parts.append([i[keep], j[keep], counts[keep], *local[:, keep]])
    columns = map(np.concatenate, zip(*parts, strict=True))
    return pd.DataFrame(dict(zip(["i", "j", "observed", *EXPECTED], columns, strict=True)))


def by_strata(
    scan: Any, search: Search, fdr: float, dispersion: float, tail: str
) -> tuple[pd.DataFrame, int]:
    """Test as HiCCUPS does: find the count that each stratum needs, then the pixels with it."""
    histogram = scan(_count, search, "counts")
    tests = _qvalues(_require_tests(histogram), dispersion, tail)
    passed = tests[tests["qvalue"] <= fdr].groupby(["kernel", "stratum"])["count"].min()
    needed = np.full((len(KERNELS), tests["stratum"].max() + 1), np.inf)
    for (kernel, stratum), count in passed.items():
        needed[kernel, stratum] = count
    found = scan(_significant, (search, needed), "pixels").reset_index(drop=True)
    lookup = tests.set_index(["kernel", "stratum", "count"])["qvalue"]
    for kernel, (name, expected) in enumerate(zip(QVALUES, EXPECTED, strict=True)):
        keys = [np.full(len(found), kernel), _strata(found[expected].to_numpy()), found["observed"]]
        found[name] = lookup.reindex(pd.MultiIndex.from_arrays(keys)).to_numpy()
    return found, int(tests["n"].sum() // len(KERNELS))


def pixel_pvalues(chunk: tuple[int, int, Block], shared: tuple[Search, float]) -> pd.DataFrame:
    """Return the pixels with small p-values, and then a row per stratum with its size, n."""
    (search, dispersion), parts, sizes = shared, [], np.zeros(256, np.int64)
    for i, j, counts, local in _tested(chunk, search):
        highest = (local * _DISCOUNTS[:, None]).max(axis=0)
        sizes += np.bincount(_strata(highest) // _STRATA_PER_DOUBLING, minlength=len(sizes))
        keep = counts > highest + 2 * np.sqrt(highest)
        parts.append([i[keep], j[keep], counts[keep], *local[:, keep]])
    columns = map(np.concatenate, zip(*parts, strict=True))
    found = pd.DataFrame(dict(zip(["i", "j", "observed", *EXPECTED], columns, strict=True)))
    means, counts = found[EXPECTED].to_numpy() * _DISCOUNTS, found[["observed"]].to_numpy()
    null = np.maximum(means, _LEAST_MEAN), max(dispersion, _LEAST_DISPERSION)
    found[QVALUES] = (_tail(counts, *null) + _tail(counts + 1, *null)) / 2
    found["stratum"] = _strata(means.max(axis=1)) // _STRATA_PER_DOUBLING
    strata = pd.DataFrame({"stratum": np.flatnonzero(sizes), "n": sizes[sizes > 0]})
    return pd.concat([found[found[QVALUES].max(axis=1) < 0.02], strata], ignore_index=True)


def by_pixel(table: pd.DataFrame, fdr: float) -> tuple[pd.DataFrame, int]:
    """Apply Benjamini and Hochberg's rule to each pixel's largest p-value, within its stratum."""
    sizes = _require_tests(table).groupby("stratum")["n"].sum()
    found = table[table["n"].isna()].astype({"i": int, "j": int, "observed": int})
    found = found.reset_index(drop=True)
    largest = found[QVALUES].max(axis=1).clip(lower=1e-300).sort_values(ascending=False)
    strata = found["stratum"][largest.index]
    rank = largest.groupby(strata).rank(method="max")
    qvalue = (largest * strata.map(sizes) / rank).groupby(strata).cummin()
    found[QVALUES] = found[QVALUES].mul(qvalue / largest, axis=0)
    return found[qvalue.sort_index() <= fdr].reset_index(drop=True), int(sizes.sum())


def _require_tests(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise EstimationError(
            "No pixel has a whole footprint to be tested against: raise max_distance_bp or "
            "max_missing, or use smaller radii."
        )
    return table


def _tail(least: Any, mean: Any, dispersion: float) -> Any:
    """Return the chance of a count of `least` or more."""
    if dispersion:
        return special.betainc(least, 1 / dispersion, 1 - 1 / (1 + dispersion * mean))
    return special.gammainc(least, mean)
