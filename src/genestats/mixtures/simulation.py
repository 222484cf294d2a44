"""Bulk expression with known shares."""

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Seed, as_floats, check_integer
from genestats.core.results import Result


class SimulatedMixtures(Result):
    """Mixtures, and the truth.

    Attributes
    ----------
    mixed, reference
        Samples, and cell types, by genes.
    shares
        Samples by cell types.
    """

    mixed: pd.DataFrame
    reference: pd.DataFrame
    shares: pd.DataFrame


@public
def simulate(
    n: int = 12, *, n_genes: int = 500, n_types: int = 4, noise: float = 0.2, rng: Seed = 0
) -> SimulatedMixtures:
    """Mix cell types that each raise a tenth of the genes, with log-normal `noise`.

    Returns
    -------
    SimulatedMixtures
        The data and the true shares.
    """
    random, n = np.random.default_rng(rng), check_integer(n, "n")
    shape = check_integer(n_types, "n_types"), check_integer(n_genes, "n_genes")
    logs = (
        random.normal(4, 1.2, shape[1])
        + random.normal(0, 0.3, shape)
        + 2.5 * (random.random(shape) < 0.1)
    )
    reference = pd.DataFrame(np.exp(logs)).rename(index="type{}".format, columns="gene{}".format)
    shares = pd.DataFrame(random.dirichlet(np.full(shape[0], 2), n), columns=reference.index)
    shares = shares.rename(index="sample{}".format)
    mixed = shares @ reference * random.lognormal(0, as_floats(noise, "noise"), (n, shape[1]))
    return SimulatedMixtures(mixed=mixed, reference=reference, shares=shares)
