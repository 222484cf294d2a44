"""The likelihood of a selection coefficient."""

from typing import Any

import numpy as np

from genestats.core.arguments import public
from genestats.core.checks import as_floats, reject
from genestats.core.errors import InputError
from genestats.selection.data.series import as_series
from genestats.selection.hmm.chain import groups
from genestats.selection.hmm.model import build_model, find_long_drift


@public
def loglik(
    counts: Any,
    totals: Any = None,
    generations: Any = None,
    *,
    s: Any,
    population_size: Any,
    ploidy: int,
    dominance: float = 0.5,
    heterozygote_s: Any = None,
    error_rate: Any = None,
    pool_chromosomes: Any = None,
    mutation_rate: Any = 0.0,
    start_generation: int | None = None,
    initial: str | float = "uniform",
    method: str = "auto",
) -> Any:
    """Return the log-likelihood of each value of `s`, with the binomial coefficients.

    The true frequency follows a Wright-Fisher chain: in each generation selection, then mutation,
    then binomial drift. Samples are binomial draws from it, read with error. This is the hidden
    Markov model of Bollback, York and Nielsen (2008), on the discrete chain. It assumes one
    random-mating population, and treats each locus alone.

    Parameters
    ----------
    counts, totals, generations
        One locus, or samples x loci; see `TimeSeries`. A `TimeSeries` replaces all three.
    s
        One value or several. Fitnesses by copies of the counted allele are 1, 1+s for haploids and
        1, 1+hs, 1+s for diploids, so that s above zero favours the counted allele.
    population_size
        Individuals, each with `ploidy` chromosomes. One number; one for each generation from the
        start to the last sample; ``{first generation: size}``; or a table of epochs, as for
        `read_size_schedule`. The step into a generation has that generation's size.
    ploidy
        1 or 2.
    dominance
        h, for diploids.
    heterozygote_s
        Replaces hs, with one value or one for each `s`. It allows overdominance at s = 0.
    error_rate, pool_chromosomes
        As in `TimeSeries`, whose own values they replace. By default there is no error or pool.
    mutation_rate
        Per generation: one rate, or (focal to other, other to focal).
    start_generation
        When `initial` holds. By default the earliest generation given, even an empty one.
    initial
        "uniform" on 0 to 1, which gives loss and fixation half the weight of other counts;
        "uniform_counts", the same weight for every count; "new_mutation", one copy; or a frequency.
    method
        "exact" sums over every count. "lattice" sums over every count near loss and fixation and
        over fewer in between; within 5 units of the maximum it is within 0.05 of the exact value.
        "auto" is exact up to 1,000 chromosomes.

    Returns
    -------
    numpy.ndarray or float
        Values of `s` x loci, without the first axis for one `s` or the second for a vector of
        counts. It is ``-inf`` where the data are impossible, or too unlikely for a float.

    References
    ----------
    Bollback, York and Nielsen (2008). Genetics 179, 497.

    Examples
    --------
    >>> values = loglik([4, 9, 16], 20, [0, 10, 20], s=[0, 0.1], population_size=200, ploidy=1)
    >>> values.round(2).tolist()
    [-11.21, -7.72]
    """
    sampling = {"error_rate": error_rate, "pool_chromosomes": pool_chromosomes}
    data = as_series(counts, totals, generations, **sampling)
    model = build_model(
        data.generations,
        population_size=population_size,
        ploidy=ploidy,
        dominance=dominance,
        mutation_rate=mutation_rate,
        start_generation=start_generation,
        initial=initial,
        method=method,
    )
    two = model.check_s(s, "s")
    one = two * model.dominance
    if heterozygote_s is None:
        find_long_drift(data, model)
    else:
        one = as_floats(heterozygote_s, "heterozygote_s")
        if ploidy == 1 or dominance != 0.5:
            raise InputError("heterozygote_s needs ploidy=2, and takes the place of dominance.")
        if one.ndim and two.ndim and one.shape != two.shape:
            raise InputError(f"heterozygote_s has shape {one.shape}, but s has {two.shape}.")
        reject(
            one <= -1, one, "heterozygote_s", "the fitness 1 + heterozygote_s must be above zero"
        )
        one, two = np.broadcast_arrays(one, two)
    values = np.empty((two.size, data.n_loci))
    for loci, chain in groups(data, model):
        for row, fitness in enumerate(zip(one.ravel().tolist(), two.ravel().tolist(), strict=True)):
            values[row, loci] = chain.loglik([fitness])
    shaped = values.reshape(two.shape + (() if np.ndim(counts) == 1 else (data.n_loci,)))
    return shaped if shaped.ndim else float(shaped)
