"""A cohort of carriers and non-carriers, followed from their age at recruitment."""

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Seed, as_floats, check_integer


@public
def simulate(n: int = 2000, *, log_hazard_ratio: float = 1.0, rng: Seed = 0) -> pd.DataFrame:
    """Simulate a disease whose hazard rises with age, and death as a competing event.

    Returns
    -------
    DataFrame
        carrier, sex (which does nothing), the ages entry and exit, the cause of the exit (0 for
        censored, 1 for disease, 2 for death), and ill, which is 1 for cause 1.
    """
    random, n = np.random.default_rng(rng), check_integer(n, "n")
    carrier, entry = random.integers(2, size=n), random.uniform(30, 60, n)
    ratio = np.exp(carrier * as_floats(log_hazard_ratio, "log_hazard_ratio", ndim=0))
    ages = [entry + random.uniform(5, 30, n)]
    for scale, shape, factor in (100, 4, ratio), (88, 7, 1):
        ages.append(
            scale * ((entry / scale) ** shape + random.exponential(size=n) / factor) ** (1 / shape)
        )
    cause = np.argmin(ages, axis=0)
    people = {"carrier": carrier, "sex": random.choice(["f", "m"], n), "entry": entry}
    return pd.DataFrame(
        {**people, "exit": np.min(ages, axis=0), "cause": cause, "ill": 1 * (cause == 1)}
    )
