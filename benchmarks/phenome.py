"""Many small regions against one outcome, for the MR benchmarks and tests."""

import numpy as np
import pandas as pd

import genestats as gs


def simulate_phenome(n_regions, n_variants=12, seed=0):
    """Return each region's exposure table and LD, and one outcome table for all."""
    rng, steps = np.random.default_rng(seed), np.arange(n_variants)
    r = (-0.5) ** np.abs(steps - steps[:, None])
    root, regions, outcomes = np.linalg.cholesky(r), {}, []
    for at in range(n_regions):
        variants = {"variant_id": [f"rs{at * n_variants + j}" for j in steps], "chrom": "1"}
        variants |= {"position_bp": 1 + at * 10**5 + 1000 * steps}
        variants = pd.DataFrame(variants | {"effect_allele": "A", "other_allele": "G"})
        x = r @ (rng.normal(0, 0.12, n_variants) * (steps % 3 == 0))
        noise = 0.01 * root @ rng.normal(size=(n_variants, 2))
        exposure = variants.assign(beta=x + noise[:, 0], se=0.01, n=30_000)
        regions[f"protein{at}"] = exposure, gs.genetics.LDMatrix(r=r, variants=variants)
        outcomes.append(variants.assign(beta=0.2 * x + noise[:, 1], se=0.01, n=90_000))
    return regions, pd.concat(outcomes, ignore_index=True)
