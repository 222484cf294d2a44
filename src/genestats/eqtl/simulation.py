"""Simulated studies with known effects."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.ambient import CountMatrix
from genestats.core.arguments import public
from genestats.core.checks import Seed, as_fractions, check_integer
from genestats.eqtl.data import Pseudobulk
from genestats.genetics import Genotypes

_AMBIENT = pd.Series({"HBB": 0.07, "IFI6": 0.04, "ISG15": 0.03, "LST1": 0.01, "CXCL10": 0.05})
_RESTING = np.array([0, 0.0005, 0.0005, 0.06, 0.004])
_ACTIVATED = np.array([0, 0.06, 0.045, 0.003, 0.015])


@dataclass(frozen=True, eq=False)
class SimulatedStudy:
    """Cells with ``donor`` and their true ``activated``, empty droplets, and the donors.

    `donors` has the genotype ``g``, the true ``contamination`` and ``technical_group``.
    """

    cells: CountMatrix
    empty: CountMatrix
    donors: pd.DataFrame


@public
def simulate(
    *,
    effect: float = 0.4,
    resting_effect: float = 0.0,
    n_donors: int = 60,
    cells_per_donor: tuple[int, int] = (20, 120),
    contamination: tuple[float, float] = (0.1, 0.3),
    confounding: float = 0.35,
    group_effect: float = 0.0,
    composition_effect: float = 0.0,
    donor_sd: float = 0.15,
    state_sd: float = 0.0,
    n_empty: int = 1000,
    rng: Seed = 0,
) -> SimulatedStudy:
    """Simulate monocytes in which a variant changes CXCL10.

    HBB is ambient only. IFI6 and ISG15 mark activated cells, and LST1 resting ones.

    Parameters
    ----------
    effect, resting_effect
        Log rate ratios per allele, in activated and in resting cells.
    n_donors, cells_per_donor, n_empty
        A third of the donors has each genotype. Cell numbers are uniform in the range.
    contamination
        The mean ambient share outside and inside the technical group.
    confounding
        How the share of donors in that group, one half on average, changes per allele.
    group_effect
        The group's own log rate ratio on native CXCL10.
    composition_effect
        The change per allele in the log odds of being activated.
    donor_sd, state_sd
        The spread of log expression between donors, and of their response to activation.
    rng
        The seed.

    Returns
    -------
    SimulatedStudy
        The cells, the empty droplets, and the donors with their genotypes.
    """
    generator = np.random.default_rng(rng)
    g = np.arange(n_donors) % 3
    place = (np.arange(n_donors) // 3 + generator.random(3)[g]) / np.bincount(g)[g]
    group = place < 0.5 + confounding * (g - 1)
    level = as_fractions(contamination, "contamination")[group.astype(int)]
    level = level * generator.lognormal(0, 0.06, n_donors)
    donor = np.arange(n_donors).repeat(
        generator.integers(*cells_per_donor, n_donors, endpoint=True)
    )
    n = len(donor)
    activated = generator.logistic(composition_effect * (g[donor] - 1)) > 0
    share = np.minimum(level[donor] * generator.gamma(12, 1 / 12, n), 0.95)[:, None]
    native = np.where(activated[:, None], _ACTIVATED, _RESTING) * generator.gamma(10, 0.1, (n, 5))
    baseline = generator.normal(group_effect * group, donor_sd)
    response = generator.normal(effect * (g - 1), state_sd)
    by_state = np.where(activated, response[donor], resting_effect * (g[donor] - 1))
    native[:, -1] *= np.exp(baseline[donor] + by_state)
    names = pd.Index([f"D{d + 1:02d}" for d in range(n_donors)], name="donor")
    annotation = pd.DataFrame({"donor": names[donor], "activated": activated})

    def draw(mix: np.ndarray, totals: np.ndarray, cells: pd.DataFrame, prefix: str) -> CountMatrix:
        mix = mix / np.maximum(mix.sum(axis=1, keepdims=True) / 0.99, 1)
        counts = generator.multinomial(totals, np.column_stack([mix, 1 - mix.sum(axis=1)]))
        barcodes = pd.Index([f"{prefix}{i + 1:05d}" for i in range(len(totals))], name="barcode")
        return CountMatrix(
            counts=counts[:, :-1],
            cells=cells.set_axis(barcodes),
            genes=_AMBIENT.index,
            totals=totals,
        )

    ambient = _AMBIENT.to_numpy() * generator.uniform(0.85, 1.15, 5)
    cells = draw(
        share * ambient + (1 - share) * native, generator.integers(750, 1350, n), annotation, "C"
    )
    blank = pd.DataFrame(index=range(n_empty))
    empty = draw(np.tile(ambient, (n_empty, 1)), generator.poisson(180, n_empty), blank, "E")
    donors = pd.DataFrame({"g": g, "contamination": level, "technical_group": group}, names)
    return SimulatedStudy(cells, empty, donors)


class SimulatedCohort(NamedTuple):
    """The three inputs of `scan_cis`."""

    bulk: Pseudobulk
    genotypes: Genotypes
    genes: pd.DataFrame


@public
def simulate_cohort(
    *,
    n_donors: int = 150,
    n_genes: int = 30,
    variants_per_gene: int = 60,
    effect: float = 0.4,
    share_with_effect: float = 0.3,
    rng: Seed = 0,
) -> SimulatedCohort:
    """Simulate the three inputs of `scan_cis`, with LD and uneven depth.

    The genes' table also has each gene's ``causal_variant`` and its true ``effect``.

    Returns
    -------
    bulk, genotypes, genes
        The counts, the dosages, and each gene's position.
    """
    generator = np.random.default_rng(rng)
    n_variants = n_genes * variants_per_gene
    latent = generator.standard_normal((n_variants, 2, n_donors))
    for j in range(1, n_variants):
        latent[j] = 0.9 * latent[j - 1] + np.sqrt(1 - 0.9**2) * latent[j]
    dosage = (latent > generator.uniform(-1, 1, (n_variants, 1, 1))).sum(axis=1).T
    starts = 3_000_000 * np.arange(1, n_genes + 1)
    offsets = np.linspace(-900_000, 900_000, variants_per_gene).astype(int)
    ids = np.array([f"rs{j + 1}" for j in range(n_variants)], dtype=object)
    variants = pd.DataFrame({"variant_id": ids, "position_bp": (starts[:, None] + offsets).ravel()})
    variants = variants.assign(chrom="1", effect_allele="A", other_allele="G")
    causal = np.arange(n_genes) * variants_per_gene + variants_per_gene // 2
    effects = effect * (np.arange(n_genes) < share_with_effect * n_genes)
    depth = generator.lognormal(13, 0.5, n_donors).round()
    mean = depth[:, None] * np.exp(
        generator.uniform(-12, -8, n_genes) + dosage[:, causal] * effects
    )
    counts = generator.poisson(mean * generator.gamma(8, 1 / 8, mean.shape))
    donors = pd.Index([f"D{d + 1:04d}" for d in range(n_donors)], name="donor")
    genes = pd.DataFrame(
        {"chrom": "1", "position_bp": starts, "causal_variant": ids[causal], "effect": effects},
        pd.Index([f"gene{k + 1}" for k in range(n_genes)], name="gene"),
    )
    bulk = Pseudobulk(
        counts=pd.DataFrame(counts, donors, genes.index), depth=pd.Series(depth, donors)
    )
    return SimulatedCohort(bulk, Genotypes(dosage=dosage, samples=donors, variants=variants), genes)


class SimulatedCells(NamedTuple):
    """The inputs of `scan_cells`."""

    cells: CountMatrix
    genotypes: Genotypes
    genes: pd.DataFrame
    empty: CountMatrix


@public
def simulate_cells(
    *,
    n_donors: int = 60,
    n_genes: int = 120,
    cells_per_donor: int = 40,
    effect: float = 0.7,
    contamination: tuple[float, ...] = (0.05, 0.1, 0.2),
    rng: Seed = 0,
) -> SimulatedCells:
    """Simulate pooled single cells of the types B, NK and T, with eQTLs in T cells only.

    There is a pool for each value of `contamination`. The first tenth of the genes have an eQTL,
    and the last 30 mark one type each.

    Returns
    -------
    cells, genotypes, genes, empty
        The cells have ``donor``, ``cell_type`` and ``pool``; the genes are as in `simulate_cohort`.
    """
    generator, shares = (
        np.random.default_rng(rng),
        as_fractions(contamination, "contamination", ndim=1),
    )
    sizes = {"n_donors": n_donors, "n_genes": check_integer(n_genes, "n_genes", minimum=40)}
    _, genotypes, genes = simulate_cohort(
        **sizes, variants_per_gene=20, effect=effect, share_with_effect=0.1, rng=generator
    )
    marks = np.r_[np.full(n_genes - 30, -1), np.arange(30) % 3]
    levels = generator.lognormal(0, 0.8, n_genes) * np.where(marks < 0, 1, 2 * (marks == np.c_[:3]))
    levels = levels[:, None] * generator.lognormal(0, 0.2, (3, n_donors, n_genes))
    dosage = genotypes.select(variants=genes["causal_variant"]).dosage
    levels[2] *= np.exp((dosage - dosage.mean(axis=0)) * genes["effect"].to_numpy())
    donor = np.arange(n_donors).repeat(check_integer(cells_per_donor, "cells_per_donor"))
    kind, pool = generator.integers(3, size=len(donor)), donor % len(shares)
    native = (levels / levels.sum(axis=2, keepdims=True))[kind, donor]
    ambient = np.array([native[pool == at].mean(axis=0) for at in range(len(shares))])
    means = native + shares[pool, None] * (ambient[pool] - native)
    empty_pool = np.arange(600 * len(shares)) % len(shares)

    def draw(
        means: np.ndarray, umis: int, pool: np.ndarray, prefix: str, **labels: Any
    ) -> CountMatrix:
        barcodes = pd.Index([f"{prefix}{at + 1:05d}" for at in range(len(means))], name="barcode")
        annotation = pd.DataFrame(labels | {"pool": [f"pool{at + 1}" for at in pool]}, barcodes)
        return CountMatrix(
            counts=generator.poisson(umis * means), cells=annotation, genes=genes.index
        )

    labels = {
        "donor": genotypes.samples[donor],
        "cell_type": np.array(["B", "NK", "T"], object)[kind],
    }
    cells = draw(means, 400, pool, "C", **labels)
    return SimulatedCells(cells, genotypes, genes, draw(ambient[empty_pool], 40, empty_pool, "E"))
