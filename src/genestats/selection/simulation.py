"""Time series from the Wright-Fisher model, for power and calibration."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Seed, as_counts, as_fractions, check_integer
from genestats.core.errors import InputError
from genestats.selection.data.series import TimeSeries
from genestats.selection.data.times import as_generations
from genestats.selection.hmm.model import build_model
from genestats.selection.hmm.transitions import next_frequency


@public
def simulate(
    *,
    s: Any,
    generations: Any,
    totals: Any,
    population_size: Any,
    ploidy: int,
    n_loci: int | None = None,
    initial: Any = None,
    dominance: float = 0.5,
    error_rate: Any = 0.0,
    pool_chromosomes: Any = None,
    mutation_rate: Any = 0.0,
    rng: Seed = 0,
) -> TimeSeries:
    """Simulate unlinked loci from the first of `generations` on, under the model of `loglik`.

    Parameters
    ----------
    s
        One value, one per locus, or steps x loci with a row for each generation after the first.
    totals
        One depth, one per sample, or samples x loci.
    n_loci
        By default as many as `s` or `initial` has.
    initial
        The first frequency, or one per locus. By default uniform from 0.1 to 0.9.

    Returns
    -------
    TimeSeries
        Its `variants` have each locus's ``initial_frequency`` and ``final_frequency``.

    Examples
    --------
    >>> simulate(s=0.05, generations=[0, 9], totals=50, population_size=500, ploidy=2, n_loci=3)
    TimeSeries of 3 loci in 2 samples, from generation 0 to 9
    """
    random, times = np.random.default_rng(rng), as_generations(generations, ordered=True)
    model = build_model(
        np.sort(times),
        population_size=population_size,
        ploidy=ploidy,
        dominance=dominance,
        mutation_rate=mutation_rate,
    )
    s = model.check_s(s, "s")
    start = None if initial is None else as_fractions(initial, "initial")
    if n_loci is None:
        n_loci = max(np.atleast_1d(s).shape[-1], 1 if start is None else start.size)
    n_loci = check_integer(n_loci, "n_loci")
    try:
        s = np.broadcast_to(s, (len(model.sizes) - 1, n_loci))
        p = random.uniform(0.1, 0.9, n_loci) if start is None else np.broadcast_to(start, n_loci)
    except ValueError:
        raise InputError(
            f"s and initial need one value, or one for each of {n_loci} loci."
        ) from None
    design = TimeSeries(
        counts=np.zeros((len(times), n_loci), np.int32),
        totals=as_counts(totals, "totals"),
        generations=times,
        error_rate=error_rate,
        pool_chromosomes=pool_chromosomes,
    )
    path, sampled = {model.start_generation: p}, set(times.tolist())
    for generation, (size, step) in enumerate(zip(model.sizes[1:], s, strict=True), min(path) + 1):
        expected = next_frequency(p, (step * model.dominance, step), ploidy, model.mutation)
        p = random.binomial(size, expected) / size
        if generation in sampled:
            path[generation] = p
    true = seen = np.array([path[generation] for generation in design.generations])
    if design.pool_chromosomes is not None:
        pools = design.pool_chromosomes[:, None]
        seen = random.binomial(pools, true) / pools
    lost, gained = design.error_rate
    return replace(
        design,
        counts=random.binomial(design.totals, seen * (1 - lost) + (1 - seen) * gained),
        variants=pd.DataFrame({"initial_frequency": true[0], "final_frequency": true[-1]}),
    )
