"""Simulated cohorts with known effects."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Seed, as_floats, as_fractions, check_integer
from genestats.expression.data import Cohort

_MODULE_SIZE = 20


class SimulatedCohort(NamedTuple):
    """A cohort, and each gene's true effect."""

    cohort: Cohort
    effects: pd.Series


@public
def simulate(
    *,
    n_samples: int = 60,
    n_genes: int = 2000,
    n_associated: int = 20,
    effect: float = 1.5,
    batch_sd: float = 0.0,
    confounding: float = 0.5,
    coexpression: float = 0.0,
    age_effect: float = 0.0,
    rng: Seed = 0,
) -> SimulatedCohort:
    """Simulate log2 expression in equal numbers of cases and controls.

    The characteristics are ``trait``, ``age``, ``sex`` and ``batch``. Genes differ in level and
    in noise, and all effects are in units of a gene's noise. The first ten genes follow age.

    Parameters
    ----------
    n_samples, n_genes
        The sizes.
    n_associated, effect
        How many genes differ between cases and controls, and by how much, up or down.
    batch_sd, confounding
        The spread over genes of the difference between two batches, and the correlation of
        batch with trait.
    coexpression
        The correlation of the noise within modules of 20 genes.
    age_effect
        How much older the cases are, in standard deviations.
    rng
        The seed.

    Returns
    -------
    cohort, effects
        The data, and each gene's true log2 fold change.

    Examples
    --------
    >>> cohort, effects = simulate(n_samples=30, n_genes=100)
    >>> cohort.expression.shape, int((effects != 0).sum())
    ((30, 100), 20)
    """
    n, p = check_integer(n_samples, "n_samples", minimum=2), check_integer(n_genes, "n_genes")
    n_associated = min(check_integer(n_associated, "n_associated", minimum=0), p)
    as_floats([effect, batch_sd, age_effect], "effect, batch_sd and age_effect")
    as_fractions([confounding, coexpression], "confounding and coexpression")
    generator = np.random.default_rng(rng)
    trait = generator.permutation(n) % 2
    batch = np.where(generator.random(n) < (1 + confounding) / 2, trait, 1 - trait)
    age = generator.normal(age_effect * (trait - 0.5))
    effects = np.zeros(p)
    associated = generator.choice(p, n_associated, replace=False)
    effects[associated] = effect * generator.choice([-1, 1], n_associated)
    modules = generator.normal(size=(n, p // _MODULE_SIZE + 1))[:, np.arange(p) // _MODULE_SIZE]
    values = np.sqrt(1 - coexpression) * generator.normal(size=(n, p))
    values += np.sqrt(coexpression) * modules + np.outer(trait, effects)
    values += np.outer(batch, batch_sd * generator.normal(size=p))
    values[:, :10] += age[:, None]
    noise = 0.4 * np.sqrt(8 / generator.chisquare(8, p))
    samples = pd.Index([f"S{i + 1:0{len(str(n))}}" for i in range(n)], name="sample")
    genes = pd.Index([f"G{j + 1:0{len(str(p))}}" for j in range(p)], name="gene")
    characteristics = {
        "trait": trait.astype(float),
        "age": np.round(55 + 10 * age),
        "sex": generator.choice(["female", "male"], n),
        "batch": np.array(["A", "B"])[batch],
    }
    cohort = Cohort(
        expression=pd.DataFrame(generator.uniform(4, 12, p) + noise * values, samples, genes),
        characteristics=pd.DataFrame(characteristics, samples),
        name="the simulated cohort",
    )
    return SimulatedCohort(cohort, pd.Series(noise * effects, genes, name="effect"))
