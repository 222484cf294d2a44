"""Simulated screens with descriptions, for trying out rankers."""

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Seed, check_integer
from genestats.core.results import Result

_TREATMENTS = {
    "drug response": ["cisplatin", "olaparib", "trametinib", "venetoclax"],
    "infection": ["coronavirus", "influenza", "dengue"],
    "fitness": ["hypoxia", "galactose"],
}
_SCREENS_PER_STUDY = 3


class SimulatedTask(Result):
    """Screens and their results.

    Attributes
    ----------
    screens
        By screen: ``biogrid_phenotype``, ``phenotype``, ``cell_line`` and ``source_id``. The
        screens of a study are next to each other.
    relevance
        Genes by screens.
    """

    screens: pd.DataFrame
    relevance: pd.DataFrame


@public
def simulate(*, n_screens: int = 150, n_genes: int = 3000, rng: Seed = 0) -> SimulatedTask:
    """Simulate screens in which 2% of the genes are hits.

    A gene's effect is the sum of parts shared by all screens, by the phenotype, by the treatment
    and by the study, and of noise.

    Returns
    -------
    SimulatedTask
        The screens' descriptions, and the relevance of each gene in each.

    Examples
    --------
    >>> simulate(n_screens=6, n_genes=100).relevance.shape
    (100, 6)
    """
    n, n_genes = (
        check_integer(n_screens, "n_screens"),
        check_integer(n_genes, "n_genes", minimum=50),
    )
    random = np.random.default_rng(rng)
    pairs = np.array([(kind, name) for kind, names in _TREATMENTS.items() for name in names])
    study = np.arange(n) // _SCREENS_PER_STUDY
    kind, treatment = pairs[random.integers(len(pairs), size=study[-1] + 1)[study]].T
    screens = pd.DataFrame(
        {
            "biogrid_phenotype": kind,
            "phenotype": [f"changes survival under {name}" for name in treatment],
            "cell_line": random.choice(["HAP1", "K562", "A549", "HeLa"], n),
            "source_id": study,
        },
        index=pd.Index([f"screen{i + 1}" for i in range(n)], name="screen"),
    )
    effect = random.normal(0, 1.2, (n_genes, n))
    for labels, sd in ((np.zeros(n), 0.5), (kind, 0.6), (treatment, 0.8), (study, 0.6)):
        codes = pd.factorize(labels)[0]
        effect += random.normal(0, sd, (n_genes, codes.max() + 1))[:, codes]
    genes = pd.Index([f"GENE{g + 1}" for g in range(n_genes)], name="gene")
    share = pd.DataFrame(effect, genes, screens.index).rank(pct=True)
    return SimulatedTask(screens=screens, relevance=share.where(share > 0.98, 0.0))
