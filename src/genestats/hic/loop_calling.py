"""Calling loops against four local backgrounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.batch import run_scan
from genestats.core.checks import (
    Array,
    as_floats,
    check_choice,
    check_integer,
    check_level,
    check_size,
    counted,
    reject,
)
from genestats.core.errors import EstimationError
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.hic import plots
from genestats.hic.background.decay import expected_cis
from genestats.hic.background.local import KERNELS, Scaling, check_radii, local_factors
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.pixels import Block
from genestats.hic.data.regions import Regions, bedpe

MAX_BAND = 10_000
_TILE_ROWS = 128
_STRATA_PER_DOUBLING = 3
_EXPECTED = [f"expected_{name}" for name in KERNELS]
_QVALUES = [f"qvalue_{name}" for name in KERNELS]
_MIN_FOLDS = np.array([1.75, 1.5, 1.5, 1.75])
_MIN_BEST_FOLD = 2.0
_MAX_LONE_QVALUES = 0.02


class Loops(Result):
    """Called loops.

    Attributes
    ----------
    loops
        A BEDPE row for the peak of each loop: observed, n_pixels in its cluster, qvalue (the
        largest of four), and expected and qvalue for each local background.
    pixels
        The same for every significant pixel, before clustering and filtering.
    n_tested
        How many pixels were tested.
    """

    loops: pd.DataFrame
    pixels: pd.DataFrame
    n_tested: int

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw enrichment against distance, for the significant pixels and the loops."""
        return plots.called_loops(self.pixels, self.loops, ax)


@dataclass(frozen=True)
class _Search:
    scaling: Scaling
    radii: tuple[int, int]
    band: int
    max_missing: int


@public
def call_loops(
    contacts: Contacts,
    *,
    fdr: float = 0.1,
    max_distance_bp: int = 2_000_000,
    weights: Any = "auto",
    regions: Any = None,
    radii: tuple[int, int] | None = None,
    max_missing: int = 0,
    cluster_radius_bp: int = 20_000,
    dispersion: float = 0.0,
    tail: str = "inclusive",
    chunk_size: int = 1_024,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> Loops:
    """Call loops by the method of HiCCUPS (Rao et al. 2014), on the sum of the replicates.

    A pixel must exceed each of four local backgrounds. Pixels of similar expected count are tested
    together, at the top of their range, with Benjamini and Hochberg's rule. Significant pixels are
    clustered. A cluster's highest count is a loop if it is 1.75 times the donut and the lower left,
    twice one of them, and 1.5 times the other two; a lone pixel's q-values must also total at most
    0.02.

    Parameters
    ----------
    fdr
        The false discovery rate among pixels, for each background.
    max_distance_bp
        Test anchors that are closer than this.
    weights, regions
        As in `expected_cis`.
    radii
        As in `enrichment`.
    max_missing
        How many masked or outside pixels a footprint may have.
    cluster_radius_bp
        The radius of a cluster.
    dispersion
        Tests counts as negative binomial instead of Poisson. `Enrichment.dispersion` estimates it.
    tail
        "inclusive" is the chance of the observed count or more. "strict" is that of more, as in
        cooltools; it makes p-values too small.
    chunk_size, executor, checkpoint
        Rows in a chunk; where the chunks run; a folder to keep them in and to resume from.

    Returns
    -------
    Loops
        The loops as BEDPE rows, and the significant pixels behind them.

    References
    ----------
    Rao et al. (2014). Cell 159, 1665.

    Examples
    --------
    >>> from genestats.hic import simulate
    >>> contacts = simulate(200, loops=[(50, 80, 5)], dispersion=0)
    >>> call_loops(contacts).loops[["start1", "start2"]].to_numpy().tolist()
    [[500000, 800000]]
    """
    check_contacts(contacts)
    contacts._require_counts("Loop calling")
    check_choice(tail, ("inclusive", "strict"), "tail")
    negative = as_floats(dispersion, "dispersion", ndim=0) < 0
    reject(negative, dispersion, "dispersion", "it cannot be negative")
    fdr, size = check_level(fdr, "fdr"), contacts._require_resolution("Loop calling")
    radius = check_integer(cluster_radius_bp, "cluster_radius_bp")
    band = min(check_integer(max_distance_bp, "max_distance_bp") // size, len(contacts.bins))
    check_size(band, MAX_BAND, "diagonals", "lower max_distance_bp, or use wider bins")
    radii, chunk_size = check_radii(radii, contacts), check_integer(chunk_size, "chunk_size")
    max_missing = check_integer(max_missing, "max_missing", minimum=0)
    decay = expected_cis(contacts, weights=weights, regions=regions)
    search = _Search(Scaling.of(contacts, decay, "mean"), radii, band, max_missing)

    def scan(work: Any, shared: Any, step: str) -> pd.DataFrame:
        return run_scan(
            work,
            _chunks(contacts, decay._regions, search, chunk_size),
            shared,
            executor=executor,
            checkpoint=None if checkpoint is None else Path(checkpoint, step),
            label=f"Loops: {step}",
        )

    histogram = scan(_count, search, "counts")
    if histogram.empty:
        raise EstimationError(
            "No pixel has a whole footprint to be tested against: raise max_distance_bp or "
            "max_missing, or use smaller radii."
        )
    tests = _qvalues(histogram, dispersion, tail)
    passed = tests[tests["qvalue"] <= fdr].groupby(["kernel", "stratum"])["count"].min()
    needed = np.full((len(KERNELS), tests["stratum"].max() + 1), np.inf)
    for (kernel, stratum), count in passed.items():
        needed[kernel, stratum] = count
    found = scan(_significant, (search, needed), "pixels").reset_index(drop=True)
    pixels = _annotate(contacts, found, tests)
    loops = _peaks(pixels, search.scaling.starts[found["i"]], radius)
    n_tested = int(tests["n"].sum() // len(KERNELS))
    message = (
        f"Of {counted(n_tested, 'pixel')} tested, {len(pixels):,} pass an FDR of {fdr:g} against "
        f"all four backgrounds, and form {counted(len(loops), 'loop')}."
    )
    finding = notice("loops_called", message, n_pixels=len(pixels), n_loops=len(loops))
    return Loops(loops=loops, pixels=pixels, n_tested=n_tested, findings=decay.findings + [finding])


def _chunks(contacts: Contacts, regions: Regions, search: _Search, size: int) -> Iterator[Any]:
    """Yield runs of rows with their margins, cut to the band that is searched."""
    margin, valid = search.radii[1], ~np.isnan(search.scaling.weights)
    for start, stop in zip(regions.starts.tolist(), regions.stops.tolist(), strict=True):
        for low in range(start, stop, size):
            high = min(low + size, stop)
            if valid[low:high].any():
                rows = contacts._pooled.rows(low - margin, high + margin)
                yield (
                    low,
                    high,
                    rows.where(rows.columns - rows.row_ids() < search.band + 2 * margin),
                )


def _tested(chunk: tuple[int, int, Block], search: _Search) -> Iterator[tuple[Array, ...]]:
    """Yield, a tile at a time, the tested pixels: i, j, count and the four local expecteds."""
    (low, high, block), scaling, margin = chunk, search.scaling, search.radii[1]
    for top in range(low, high, _TILE_ROWS):
        height = min(_TILE_ROWS, high - top)
        width = min(height + search.band, scaling.stops[top] - top)
        anchor, shape = np.array([top]), (height + 2 * margin, width + 2 * margin)
        tile = scaling.windows(block, anchor, anchor - margin, anchor - margin, shape)
        raw, balanced, expected = (values[0] for values in tile)
        factors, n_missing = local_factors(balanced, expected, search.radii)
        centres = slice(margin, -margin), slice(margin, -margin)
        distance = np.arange(width) - np.arange(height)[:, None]
        usable = (n_missing <= search.max_missing) & np.isfinite(factors)
        a, b = np.nonzero(usable.all(axis=0) & (expected[centres] > 0) & (distance < search.band))
        local = factors[:, a, b] * scaling.expected(a + top, b + top)
        yield a + top, b + top, raw[centres][a, b].astype(np.int64), local


def _strata(local: Array) -> Array:
    """Return k for an expected count up to ``2 ** (k / 3)``."""
    return np.ceil(_STRATA_PER_DOUBLING * np.log2(np.maximum(local, 1))).astype(np.int64)


def _count(chunk: tuple[int, int, Block], search: _Search) -> pd.DataFrame:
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
    if dispersion:
        pvalue = special.betainc(least, 1 / dispersion, 1 - 1 / (1 + dispersion * mean))
    else:
        pvalue = special.gammainc(least, mean)
    sizes = tests.groupby(family)["n"]
    at_least = sizes.transform("sum") - sizes.cumsum() + tests["n"]
    tests["qvalue"] = pvalue.where(least > 0, 1.0) * sizes.transform("sum") / at_least
    return tests.assign(qvalue=tests.groupby(family)["qvalue"].cummin().clip(upper=1))


def _significant(chunk: tuple[int, int, Block], shared: tuple[_Search, Array]) -> pd.DataFrame:
    (search, needed), parts = shared, []
    for i, j, counts, local in _tested(chunk, search):
        keep = (counts >= np.take_along_axis(needed, _strata(local), axis=1)).all(axis=0)
        parts.append([i[keep], j[keep], counts[keep], *local[:, keep]])
    columns = map(np.concatenate, zip(*parts, strict=True))
    return pd.DataFrame(dict(zip(["i", "j", "observed", *_EXPECTED], columns, strict=True)))


def _annotate(contacts: Contacts, found: pd.DataFrame, tests: pd.DataFrame) -> pd.DataFrame:
    lookup = tests.set_index(["kernel", "stratum", "count"])["qvalue"]
    qvalues = pd.DataFrame(index=found.index)
    for kernel, (name, expected) in enumerate(zip(_QVALUES, _EXPECTED, strict=True)):
        keys = [np.full(len(found), kernel), _strata(found[expected].to_numpy()), found["observed"]]
        qvalues[name] = lookup.reindex(pd.MultiIndex.from_arrays(keys)).to_numpy()
    places = bedpe(contacts.bins, found["i"].to_numpy(), found["j"].to_numpy())
    places = places.assign(observed=found["observed"], qvalue=qvalues.max(axis=1))
    return pd.concat([places, found[_EXPECTED], qvalues], axis=1)


def _peaks(pixels: pd.DataFrame, region: Array, radius: int) -> pd.DataFrame:
    """Cluster each region's pixels, and keep the peaks that pass the filters."""
    from sklearn.cluster import Birch

    cluster, places = np.zeros(len(pixels), int), pixels[["start1", "start2"]].to_numpy(float)
    for here in (region == code for code in np.unique(region)):
        cluster[here] = Birch(n_clusters=None, threshold=radius).fit_predict(places[here])
    clusters = pixels["observed"].groupby([region, cluster])
    peaks = pixels.copy()
    peaks.insert(peaks.columns.get_loc("qvalue"), "n_pixels", clusters.transform("size"))
    peaks = peaks.loc[np.sort(clusters.idxmax().to_numpy())]
    observed, expected = peaks[["observed"]].to_numpy(), peaks[_EXPECTED].to_numpy()
    keep = (observed > _MIN_FOLDS * expected).all(axis=1)
    keep &= (observed > _MIN_BEST_FOLD * expected[:, [0, 3]]).any(axis=1)
    keep &= (peaks["n_pixels"] > 1) | (peaks[_QVALUES].sum(axis=1) <= _MAX_LONE_QVALUES)
    return peaks[keep].reset_index(drop=True)
