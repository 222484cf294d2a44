"""Calling loops against four local backgrounds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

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
from genestats.core.findings import notice
from genestats.hic.background.decay import expected_cis
from genestats.hic.background.local import (
    Scaling,
    check_radii,
)
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.regions import Regions, bedpe
from genestats.hic.loops.results import Loops
from genestats.hic.loops.testing import (
    EXPECTED,
    QVALUES,
    Search,
    by_pixel,
    by_strata,
    pixel_pvalues,
)

MAX_BAND = 10_000
_MIN_FOLDS = np.array([1.75, 1.5, 1.5, 1.75])
_MIN_BEST_FOLD = 2.0
_MAX_LONE_QVALUES = 0.02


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
    method: str = "pixel",
    chunk_size: int = 1_024,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> Loops:
    """Call loops by the method of HiCCUPS (Rao et al. 2014), on the sum of the replicates.

    A pixel must exceed each of four local backgrounds. Pixels of similar expected count are tested
    together, with Benjamini and Hochberg's rule. Significant pixels are clustered.
    A cluster's highest count is a loop if it is 1.75 times the donut and the lower left,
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
        cooltools; it makes p-values too small, and implies ``method="hiccups"``.
    method
        "pixel" tests each pixel by a mid-p against its own donut, or 0.6 of a smaller background if
        that is more, with a dispersion of at least 0.025. "hiccups" tests each background apart,
        at the top of a range of expected counts, which costs power.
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
    check_choice(method, ("pixel", "hiccups"), "method")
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
    search = Search(Scaling.of(contacts, decay, "mean"), radii, band, max_missing)

    def scan(work: Any, shared: Any, step: str) -> pd.DataFrame:
        return run_scan(
            work,
            _chunks(contacts, decay._regions, search, chunk_size),
            shared,
            executor=executor,
            checkpoint=None if checkpoint is None else Path(checkpoint, step),
            label=f"Loops: {step}",
        )

    if method == "hiccups" or tail == "strict":
        found, n_tested = by_strata(scan, search, fdr, dispersion, tail)
    else:
        found, n_tested = by_pixel(scan(pixel_pvalues, (search, dispersion), "tests"), fdr)
    places = bedpe(contacts.bins, found["i"].to_numpy(), found["j"].to_numpy())
    places = places.assign(observed=found["observed"], qvalue=found[QVALUES].max(axis=1))
    pixels = pd.concat([places, found[EXPECTED + QVALUES]], axis=1)
    loops = _peaks(pixels, search.scaling.starts[found["i"]], radius)
    message = (
        f"Of {counted(n_tested, 'pixel')} tested, {len(pixels):,} pass an FDR of {fdr:g} against "
        f"all four backgrounds, and form {counted(len(loops), 'loop')}."
    )
    finding = notice("loops_called", message, n_pixels=len(pixels), n_loops=len(loops))
    return Loops(
        loops=loops,
        pixels=pixels,
        n_tested=n_tested,
        findings=decay.findings + [finding],
        _contacts=contacts,
        _footprint=(decay._regions, radii),
    )


def _chunks(contacts: Contacts, regions: Regions, search: Search, size: int) -> Iterator[Any]:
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
    observed, expected = peaks[["observed"]].to_numpy(), peaks[EXPECTED].to_numpy()
    keep = (observed > _MIN_FOLDS * expected).all(axis=1)
    keep &= (observed > _MIN_BEST_FOLD * expected[:, [0, 3]]).any(axis=1)
    keep &= (peaks["n_pixels"] > 1) | (peaks[QVALUES].sum(axis=1) <= _MAX_LONE_QVALUES)
    return peaks[keep].reset_index(drop=True)
