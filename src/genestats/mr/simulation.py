"""Summary statistics of a region, with known causal effects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Seed, as_floats, check_integer, check_level
from genestats.core.errors import InputError
from genestats.genetics.ld.data import as_correlations, check_ld_size, factorise
from genestats.mr.data import MRData

_ALLELES = np.array([("A", "G"), ("C", "T"), ("G", "T"), ("C", "A")])


@public
def simulate(
    *,
    effects: Sequence[float] = (0.3, -0.2),
    ld: Any = 60,
    n_signals: int = 3,
    variance_explained: float = 0.06,
    n_x: int = 30_000,
    n_y: int = 100_000,
    exposure_correlation: Any = None,
    overlap: Any = 0.0,
    n_pleiotropic: int = 0,
    pleiotropy_z: float = 8.0,
    rng: Seed = 0,
) -> MRData:
    """Draw marginal effects as R g plus noise with covariance R / n, for traits of variance 1.

    Parameters
    ----------
    effects
        The direct effect of each exposure.
    ld
        A correlation matrix; or a number of variants, whose r then falls by 0.8 a step, with
        random signs.
    n_signals, variance_explained
        Each exposure has this many causal variants of equal effect, which explain about this share.
    n_x, n_y, exposure_correlation, overlap
        As in `MRData`.
    n_pleiotropic, pleiotropy_z
        This many random variants affect the outcome directly, by this many standard errors. The
        column ``pleiotropic`` of ``variants`` marks them.
    rng
        The seed.

    Returns
    -------
    MRData
        The region's effects and LD.
    """
    generator, theta = np.random.default_rng(rng), as_floats(effects, "effects", ndim=1)
    if np.ndim(ld) == 0:
        check_ld_size(check_integer(ld, "ld"))
        signs, steps = generator.choice([-1.0, 1.0], int(ld)), np.arange(int(ld))
        ld = 0.8 ** np.abs(steps - steps[:, None]) * signs * signs[:, None]
    p, k = len(ld), len(theta)
    ids = pd.Index([f"rs{j + 1}" for j in range(p)], name="variant_id")
    ld = as_correlations(ld, ids)
    if (
        max(
            check_integer(n_signals, "n_signals"),
            check_integer(n_pleiotropic, "n_pleiotropic", minimum=0),
        )
        > p
    ):
        raise InputError(f"n_signals and n_pleiotropic cannot exceed the {p} variants.")
    size = np.sqrt(check_level(variance_explained, "variance_explained") / n_signals)
    joint, direct = np.zeros((p, k)), np.zeros(p)
    for column in joint.T:
        column[generator.choice(p, n_signals, replace=False)] = generator.choice(
            [-size, size], n_signals
        )
    chosen = generator.choice(p, n_pleiotropic, replace=False)
    direct[chosen] = generator.choice([-1, 1], n_pleiotropic) * pleiotropy_z / np.sqrt(n_y)
    frequency, alleles = generator.uniform(0.05, 0.95, p), _ALLELES[generator.integers(4, size=p)]
    genotype_sd = np.sqrt(2 * frequency * (1 - frequency))[:, None]
    se = 1 / (genotype_sd * np.sqrt([check_integer(n_y, "n_y"), *[check_integer(n_x, "n_x")] * k]))
    variants = {
        "chrom": "1",
        "position_bp": 1_000_000 + 2000 * np.arange(p),
        "effect_allele": alleles[:, 0],
        "other_allele": alleles[:, 1],
        "effect_allele_frequency": frequency,
        "pleiotropic": direct != 0,
    }
    shared: dict[str, Any] = {"se_y": se[:, 0], "se_x": se[:, 1:], "overlap": overlap}
    shared["exposure_correlation"] = exposure_correlation
    errors = MRData(beta_x=joint, beta_y=direct, **shared)._error_correlation
    noise = (
        np.tril(factorise(ld, ids))
        @ generator.standard_normal((p, k + 1))
        @ np.linalg.cholesky(errors).T
    )
    beta = ld @ np.column_stack([joint @ theta + direct, joint]) / genotype_sd + noise * se
    return MRData(
        beta_x=beta[:, 1:],
        beta_y=beta[:, 0],
        ld=ld,
        n_x=n_x,
        n_y=n_y,
        variants=pd.DataFrame(variants, ids),
        units="SD",
        **shared,
    )
