"""A cohort with an inversion, a segment nested in it, and markers that tag each imperfectly."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from genestats.core.arguments import public
from genestats.core.checks import Array, Seed, as_floats, check_integer
from genestats.core.errors import InputError

ANCESTRIES = np.array(["AFR", "EAS", "EUR"], dtype=object)


class SimulatedInversion(NamedTuple):
    """Samples with their traits and measurements, and their tag dosages."""

    cohort: pd.DataFrame
    tags: pd.DataFrame


@public
def simulate(
    n: int = 2000,
    *,
    n_panel: int = 500,
    n_markers: int = 12,
    segment_effect: float = 0.3,
    outer_effect: float = -0.3,
    rng: Seed = 0,
) -> SimulatedInversion:
    """Simulate a cohort and its tags, `n_markers` for each variant, both indexed by sample.

    The cohort has ``ancestry``, ``age``, the true ``segment`` and ``outer`` copies, their noisy
    ``measured_`` versions in a panel of `n_panel`, a continuous ``trait`` and a ``case`` status.
    The effects are per copy, on the trait and on the log odds. Each marker's linkage varies by
    ancestry, and some change phase.

    Returns
    -------
    cohort, tags
        The samples with their traits and measurements, and their tag dosages.

    Examples
    --------
    >>> cohort, tags = simulate(600, n_panel=200)
    >>> int(cohort["measured_segment"].count()), tags.shape
    (200, (600, 24))
    """
    n, n_markers = check_integer(n, "n"), check_integer(n_markers, "n_markers")
    if check_integer(n_panel, "n_panel") > n:
        raise InputError(f"n_panel cannot exceed n, but {n_panel} > {n}.")
    effects = as_floats([segment_effect, outer_effect], "The effects")
    random = np.random.default_rng(rng)
    group = random.choice(3, n, p=[0.32, 0.24, 0.44])
    segment, outer = nested_haplotypes(random, group)
    samples = pd.Index([f"S{number:06d}" for number in range(n)], name="sample_id")
    blocks = [tag_dosages(random, truth, group, n_markers, 0.25) for truth in (segment, outer)]
    names = [f"{block}{number + 1:02d}" for block in "so" for number in range(n_markers)]
    copies = np.column_stack([segment.sum(axis=1), outer.sum(axis=1)])
    measured = copies + random.normal(0, 0.1, copies.shape)
    measured[random.permutation(n)[n_panel:]] = np.nan
    linear = copies @ effects + 0.2 * group
    cohort = {
        "ancestry": ANCESTRIES[group],
        "age": random.normal(60, 10, n),
        "segment": copies[:, 0],
        "outer": copies[:, 1],
        "measured_segment": measured[:, 0],
        "measured_outer": measured[:, 1],
        "trait": linear + random.normal(0, 0.5, n),
        "case": (random.random(n) < expit(linear - 0.7)).astype(int),
    }
    return SimulatedInversion(
        pd.DataFrame(cohort, samples), pd.DataFrame(np.hstack(blocks), samples, names)
    )


def nested_haplotypes(rng: np.random.Generator, group: Array) -> tuple[Array, Array]:
    """Return the segment and the orientation on two haplotypes; the segment is mostly inverted."""
    outer = rng.random((len(group), 2)) < rng.uniform(0.3, 0.5, 3)[group, None]
    within = rng.uniform(0.35, 0.55, 3)[group, None]
    return rng.random(outer.shape) < np.where(outer, within, 0.05), outer


def tag_dosages(
    rng: np.random.Generator, truth: Array, group: Array, n_markers: int, flipped: float
) -> Array:
    """Return noisy dosages of markers linked to `truth`; a share `flipped` swap phase by group."""
    error = rng.uniform(0.08, 0.28, (3, n_markers))
    phase = (rng.random(n_markers) < 0.5) ^ (rng.random((3, n_markers)) < flipped)
    chance = np.where(phase, 1 - error, error)[group, None, :]
    alleles = truth[:, :, None] ^ (rng.random((len(truth), 2, n_markers)) < chance)
    return (alleles.sum(axis=1) + rng.normal(0, 0.12, (len(truth), n_markers))).clip(0, 2)
