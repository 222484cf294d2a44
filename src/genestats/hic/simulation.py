"""Contact maps with known loops and artefacts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.core.arguments import public
from genestats.core.checks import (
    Seed,
    as_floats,
    as_positive,
    check_choice,
    check_integer,
    check_size,
    reject,
)
from genestats.core.errors import InputError
from genestats.hic.data.contacts import Contacts
from genestats.hic.data.masks import Mask
from genestats.hic.data.pixels import Pixels

MAX_SIMULATED_PIXELS = 50_000_000


@public
def simulate(
    n_bins: int = 200,
    *,
    replicates: Mapping[str, int] | int = 1,
    loops: Iterable[Sequence[Any]] = (),
    blocks: Iterable[Sequence[Any]] = (),
    low_mappability: Iterable[int] = (),
    depth: float = 300.0,
    dispersion: float = 0.02,
    bias_sd: float = 0.0,
    resolution: int = 10_000,
    max_distance: int = 500,
    rng: Seed = 0,
) -> Contacts:
    """Simulate one chromosome, with annotated bins and negative-binomial counts.

    The mean count is ``depth / distance``, times effects of each bin's GC content and restriction
    sites, and a factor of 0.7 to 1.3 for the replicate.

    Parameters
    ----------
    replicates
        How many there are in each condition, or in the one condition "sample".
    loops, blocks
        ``(i, j, fold)`` and ``(first1, last1, first2, last2, fold)``. A fold is a number, or a dict
        by condition.
    low_mappability
        Bins to give a low mappability and three times the contacts.
    bias_sd
        The standard deviation of a further log bias per bin, which the annotations do not explain.
    max_distance
        In bins; there are no contacts farther apart.

    Returns
    -------
    Contacts
        The maps of all replicates.

    Examples
    --------
    >>> simulate(50, replicates={"wt": 2, "ko": 1})
    Contacts on 50 bins of 10,000 bp
      wt: wt_1, wt_2
      ko: ko_1
    """
    n, random = check_integer(n_bins, "n_bins", minimum=2), np.random.default_rng(rng)
    sizes = dict(replicates) if isinstance(replicates, Mapping) else {"sample": replicates}
    band = min(check_integer(max_distance, "max_distance") + 1, n)
    check_size(n * band, MAX_SIMULATED_PIXELS, "simulated pixels", "lower n_bins or max_distance")
    depth, width = (
        float(as_positive(depth, "depth", ndim=0)),
        check_integer(resolution, "resolution"),
    )
    for name, value in (("dispersion", dispersion), ("bias_sd", bias_sd)):
        reject(as_floats(value, name, ndim=0) < 0, value, name, "it cannot be negative")
    raised = [(*box[:1], *box[:2], *box[1:]) for box in map(tuple, loops)] + [*map(tuple, blocks)]
    if not sizes or any(len(box) != 5 for box in raised):
        raise InputError(
            "Give at least one condition, loops as (i, j, fold), and blocks as "
            "(first1, last1, first2, last2, fold)."
        )
    Mask.of(n, blocks=[box[:4] for box in raised])  # refuses what lies outside the map
    low = Mask.of(n, bins=low_mappability).bins
    start = np.arange(n) * width
    bins = pd.DataFrame({"chrom": "chr1", "start": start, "end": start + width}).assign(
        gc=random.normal(0.45, 0.05, n).clip(0.2, 0.8),
        mappability=np.where(low, random.uniform(0.2, 0.45, n), random.uniform(0.7, 1, n)),
        sites=random.poisson(20, n).astype(float),
    )
    effect = 2 * (bins["gc"] - 0.45) + 0.02 * (bins["sites"] - 20) + random.normal(0, bias_sd, n)
    bias = np.exp(effect.to_numpy()) * np.where(low, 3, 1)
    i, distance = np.nonzero(np.arange(n)[:, None] + np.arange(band) < n)
    j, conditions, maps = i + distance, {}, []
    for condition, size in sizes.items():
        folds = np.ones((n, band))
        for a, b, c, d, fold in raised:
            for name in fold if isinstance(fold, Mapping) else ():
                check_choice(name, sizes, "The condition of a fold")
            rows, columns = np.ogrid[a : b + 1, c : d + 1]
            first, apart = np.minimum(rows, columns), np.abs(rows - columns)
            value = fold.get(condition, 1) if isinstance(fold, Mapping) else fold
            folds[first[apart < band], apart[apart < band]] *= as_positive(value, "A fold", ndim=0)
        mean = depth / np.maximum(distance, 0.5) * bias[i] * bias[j] * folds[i, distance]
        for number in range(1, check_integer(size, "replicates") + 1):
            noise = random.gamma(1 / dispersion, dispersion, len(i)) if dispersion else 1
            counts = random.poisson(mean * noise * random.uniform(0.7, 1.3))
            maps.append(Pixels.from_sparse(sparse.coo_array((counts, (i, j)), (n, n))))
            conditions[f"{condition}_{number}"] = str(condition)
    return Contacts(
        bins=bins.astype({"chrom": object}),
        conditions=pd.Series(conditions, dtype=object, name="condition").rename_axis("replicate"),
        resolution=width,
        mask=Mask.of(n),
        _maps=tuple(maps),
        _stored=({},) * len(maps),
    )
