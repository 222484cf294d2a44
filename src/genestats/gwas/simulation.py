"""A cohort from two populations, with a few causal variants."""

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Seed, as_fractions, check_integer
from genestats.core.results import Result
from genestats.genetics.genotypes.data import Genotypes


class SimulatedCohort(Result):
    """A cohort, and the truth.

    Attributes
    ----------
    people
        population, age, the trait height, and disease, which is 1 in the top fifth of a liability.
    effects
        Each variant's effect on height.
    """

    people: pd.DataFrame
    genotypes: Genotypes
    effects: pd.Series


@public
def simulate(
    n: int = 1000,
    *,
    n_variants: int = 4000,
    n_causal: int = 10,
    heritability: float = 0.3,
    fst: float = 0.02,
    rng: Seed = 0,
) -> SimulatedCohort:
    """Simulate four chromosomes with short-range LD. The populations also differ in height.

    Returns
    -------
    SimulatedCohort
        Genotypes, people and the true effects.
    """
    random, n, m = (
        np.random.default_rng(rng),
        check_integer(n, "n"),
        check_integer(n_variants, "n_variants"),
    )
    share, drift = as_fractions([heritability, fst], "heritability and fst")
    group, p = np.arange(n) % 2, random.uniform(0.05, 0.95, m)
    p = (p + random.normal(size=(2, m)) * np.sqrt(drift * p * (1 - p))).clip(0.01, 0.99)
    latent, link = (
        random.standard_normal((m, 2, n), np.float32),
        random.uniform(0, 1, m // 20 + 1) ** 0.2,
    )
    for j in range(1, m):
        r = link[j // 20] * (j % 20 > 0)
        latent[j] = r * latent[j - 1] + np.sqrt(1 - r * r) * latent[j]
    dosage = (latent < special.ndtri(p).T[:, None, group]).sum(axis=1, dtype=np.float32).T
    effects, k = np.zeros(m), min(check_integer(n_causal, "n_causal"), m)
    effects[random.choice(m, k, replace=False)] = random.normal(size=k)
    effects *= np.sqrt(share) / max((dosage @ effects).std(), 1e-12)
    height, liability = dosage @ effects + np.sqrt(1 - share) * random.normal(size=(2, n))
    ids, chrom = pd.Index([f"p{i:05}" for i in range(n)], name="IID"), 1 + np.arange(m) * 4 // m
    spacing = min(50_000, 10**9 // m)  # no chromosome is longer than 250 Mb
    variants = pd.DataFrame(
        {
            "variant_id": [f"rs{j + 1}" for j in range(m)],
            "chrom": chrom.astype(str),
            "position_bp": spacing * (1 + np.arange(m) - np.searchsorted(chrom, chrom)),
            "effect_allele": "A",
            "other_allele": "G",
        }
    )
    people = {
        "population": np.array(["north", "south"])[group],
        "age": random.integers(40, 70, n),
        "height": height + 0.6 * group,
        "disease": 1 * (liability > np.quantile(liability, 0.8)),
    }
    return SimulatedCohort(
        people=pd.DataFrame(people, ids),
        genotypes=Genotypes(dosage=dosage, samples=ids, variants=variants),
        effects=pd.Series(effects, variants["variant_id"]),
    )
