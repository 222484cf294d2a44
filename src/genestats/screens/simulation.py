"""A simulated pooled screen with known gene effects."""

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Seed, as_fractions, as_positive, check_integer
from genestats.core.errors import InputError
from genestats.core.results import Result
from genestats.screens.data import ScreenCounts

_DISPERSION = 0.05


class SimulatedScreen(Result):
    """A screen and its truth.

    Attributes
    ----------
    screen
        With the samples "T0", then "T1_1", "T1_2" and so on.
    effects
        By gene, the log2 fold change of a fully active guide.
    """

    screen: ScreenCounts
    effects: pd.Series

    def to_frame(self) -> pd.DataFrame:
        """Return each gene's true effect."""
        return self.effects.to_frame("effect")


@public
def simulate(
    *,
    n_genes: int = 2000,
    guides_per_gene: int = 4,
    n_controls: int = 100,
    n_replicates: int = 3,
    depleted: float = 0.1,
    enriched: float = 0.01,
    off_target: float = 0.03,
    reads_per_guide: float = 400,
    rng: Seed = 0,
) -> SimulatedScreen:
    """Simulate a knockout screen with negative binomial counts.

    `depleted` and `enriched` are the shares of genes with an effect. Guides vary in abundance and
    in activity, and the share `off_target` of all guides slows growth whatever its gene.

    Returns
    -------
    SimulatedScreen
        The counts, and each gene's true effect.

    Examples
    --------
    >>> simulate(n_genes=10, n_controls=2).screen.counts.shape
    (42, 4)
    """
    n_genes, size = (
        check_integer(n_genes, "n_genes"),
        check_integer(guides_per_gene, "guides_per_gene"),
    )
    n_controls = check_integer(n_controls, "n_controls", minimum=0)
    samples = ["T0"] + [f"T1_{r + 1}" for r in range(check_integer(n_replicates, "n_replicates"))]
    as_fractions([depleted, enriched, off_target], "depleted, enriched and off_target")
    if depleted + enriched > 1:
        raise InputError("depleted and enriched are shares of the genes, and cannot sum above 1.")
    random, n = np.random.default_rng(rng), n_genes * size + n_controls
    draw = random.random(n_genes)
    direction = np.select([draw < depleted, draw < depleted + enriched], [-1.0, 0.6], 0.0)
    names = pd.Index([f"GENE{g + 1}" for g in range(n_genes)], name="gene")
    effects = pd.Series(direction * random.uniform(0.5, 4, n_genes), names, name="effect")
    change = np.r_[effects.to_numpy().repeat(size), np.zeros(n_controls)] * random.beta(3, 1, n)
    change += random.normal(0, 0.15, n) - (random.random(n) < off_target) * random.exponential(
        1.5, n
    )
    abundance = as_positive(reads_per_guide, "reads_per_guide") * random.lognormal(-0.32, 0.8, n)
    growth = 2 ** np.outer(change, np.arange(len(samples)) > 0)
    mean = abundance[:, None] * growth * random.uniform(0.7, 1.4, len(samples))
    counts = random.poisson(random.gamma(1 / _DISPERSION, mean * _DISPERSION))
    guides = [f"{gene}_sg{k + 1}" for gene in names for k in range(size)]
    guides += [f"NTC_sg{k + 1}" for k in range(n_controls)]
    screen = ScreenCounts(
        counts=pd.DataFrame(counts, pd.Index(guides, name="guide"), samples),
        genes=pd.Series([*names.repeat(size), *["NTC"] * n_controls], guides, name="gene"),
    )
    return SimulatedScreen(screen=screen, effects=effects)
